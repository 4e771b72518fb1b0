import { beforeAll, describe, expect, test } from 'vitest';
import { waitFor } from '../../testkit/stack/index.js';
import { eventReasons, hasEnded, joined, nextSweep, reaches, resync, routesOf, targetsOf } from '../support/observe.js';
import { sized, slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

// The stack's cluster CIDR is 10.244.0.0/16.
const stack = useStack({ simulator: { actionMs: 0 } });

const routeWrites = () => stack.sim.log.writes({ path: '/networks/*' });
const condition = async (name: string) =>
  (await stack.kube.getNode(name))?.status?.conditions?.find(({ type }) => type === 'NetworkUnavailable');

async function routed(name: string, podCIDR: string, ip: string) {
  const result = await joined(stack, name, { podCIDR, server: { networks: [{ network: stack.network.id, ip }] } });
  await expect.poll(() => routesOf(stack)[podCIDR]).toBe(ip);
  await reaches(stack, `node/${name}`);
  return result;
}

beforeAll(() => stack.lotse.start());

describe('with one routed Node', () => {
  const route = { destination: '10.244.1.0/24', gateway: '10.0.0.2' };

  test('it gets its route, and its network is available', async () => {
    await routed('anchor', route.destination, route.gateway);
    expect(await condition('anchor')).toMatchObject({ status: 'False', reason: 'RouteCreated' });
  });

  test("renaming its server changes no route and no target, with its address in another network's use too", async () => {
    const other = stack.sim.networks.add({ name: 'other' });
    stack.sim.servers.add({ name: 'double', networks: [{ network: other.id, ip: route.gateway }] });
    await stack.kube.createService('web');
    await reaches(stack, 'service/default/web');
    expect(await targetsOf(stack, 'web')).toEqual([stack.sim.servers.get('anchor').id]);

    stack.sim.log.clear();
    stack.sim.servers.update('anchor', { name: 'renamed' });
    stack.sim.servers.update('double', { name: 'anchor' });
    for (let round = 0; round < sized(1, 3); round++) {
      await nextSweep(stack);
      await resync(stack, 'node/anchor');
      await resync(stack, 'service/default/web');
    }
    expect(stack.sim.log.writes()).toEqual([]);
    await stack.kube.deleteService('web');
    await expect.poll(() => stack.kube.getService('web')).toBeUndefined();
  });

  test.each([
    ['node/anchor', []],
    ['node/anchor', ['--input', '{"any":"thing"}']],
    ['sweep', []],
  ])('`temporal workflow signal` on %s with %j restores the route', async (id, input) => {
    stack.sim.networks.removeRoute(stack.network.id, route);
    const signal = await stack.temporal.cli(['workflow', 'signal', '--workflow-id', id, '--name', 'resync', ...input]);
    expect(signal.code).toBe(0);
    await expect.poll(() => routesOf(stack)[route.destination]).toBe(route.gateway);
    await reaches(stack, 'node/anchor');
  });

  test("the sweep corrects its route and removes a dead end, and leaves other people's routes", async () => {
    stack.sim.servers.add({ name: 'gateway', networks: [{ network: stack.network.id, ip: '10.0.0.9' }] });
    const foreign = { '0.0.0.0/0': '10.0.0.9', '192.168.0.0/24': '10.0.0.99', '10.244.200.0/24': '10.0.0.9' };
    const drifted = { [route.destination]: '10.0.0.9', '10.244.201.0/24': '10.0.0.99' };
    stack.sim.networks.removeRoute(stack.network.id, route);
    for (const [destination, gateway] of Object.entries({ ...foreign, ...drifted })) {
      stack.sim.networks.addRoute(stack.network.id, { destination, gateway });
    }
    await nextSweep(stack);
    await expect.poll(() => routesOf(stack)).toEqual({ ...foreign, [route.destination]: route.gateway });
    for (const [destination, gateway] of Object.entries(foreign)) {
      stack.sim.networks.removeRoute(stack.network.id, { destination, gateway });
    }
  });

  test("the route follows its server's address", async () => {
    stack.sim.servers.update('renamed', { networks: [{ network: stack.network.id, ip: '10.0.0.3' }] });
    await nextSweep(stack);
    await expect.poll(() => routesOf(stack)).toEqual({ [route.destination]: '10.0.0.3' });
  });
});

describe('reuse', () => {
  test('a pod range passes to the next Node as soon as its holder leaves', async () => {
    await routed('first', '10.244.2.0/24', '10.0.0.20');
    const server = { networks: [{ network: stack.network.id, ip: '10.0.0.21' }] };
    await joined(stack, 'second', { podCIDR: '10.244.2.0/24', server });
    await expect
      .poll(() => condition('second'))
      .toMatchObject({ status: 'True', message: expect.stringContaining('Node first has') });
    expect(routesOf(stack)['10.244.2.0/24']).toBe('10.0.0.20');

    await stack.kube.deleteNode('first');
    await expect.poll(() => condition('second')).toMatchObject({ status: 'False' });
    await hasEnded(stack, 'node/first');
    expect(routesOf(stack)['10.244.2.0/24']).toBe('10.0.0.21');
  });

  test("a private address passes to the next Node, and only the leaving Node's route goes", async () => {
    stack.sim.servers.remove('second');
    await routed('third', '10.244.3.0/24', '10.0.0.21');
    await stack.kube.deleteNode('second');
    await hasEnded(stack, 'node/second');
    expect(routesOf(stack)).toEqual({ '10.244.1.0/24': '10.0.0.3', '10.244.3.0/24': '10.0.0.21' });
  });

  test('a route stays if its range and address pass to a new Node while its removal is under way', async () => {
    stack.sim.log.clear();
    const reading = stack.sim.faults.hold({ method: 'GET', path: '/networks/*' });
    stack.sim.servers.remove('third');
    await stack.kube.deleteNode('third');
    await reading.reached;
    const server = { networks: [{ network: stack.network.id, ip: '10.0.0.21' }] };
    await stack.join('fourth', { podCIDR: '10.244.3.0/24', server });
    reading.clear();
    await hasEnded(stack, 'node/third');
    await expect.poll(() => condition('fourth')).toMatchObject({ status: 'False' });
    expect(routeWrites()).toEqual([]);
  });

  test('a Node that returns under its name with another range has only the new route', async () => {
    await stack.kube.deleteNode('fourth');
    await stack.kube.createNode('fourth', { podCIDR: '10.244.4.0/24' });
    await expect.poll(() => routesOf(stack)).toEqual({ '10.244.1.0/24': '10.0.0.3', '10.244.4.0/24': '10.0.0.21' });
  });
});

describe('more Nodes than routes, with pod ranges outside the cluster CIDR', { timeout: 400_000 }, () => {
  const slowly = { timeout: 300_000, interval: 250 };
  // Hetzner's limit is 100.
  const limit = sized(5, 100);
  const names = Array.from({ length: limit + sized(3, 20) }, (_, index) => `many-${index}`);
  const next = names[limit]!;
  const rangeOf = (name: string) => `10.42.${names.indexOf(name)}.0/24`;
  const join = (name: string) => stack.join(name, { podCIDR: rangeOf(name) });
  const routeCount = () => Object.keys(routesOf(stack)).length;

  beforeAll(async () => {
    for (const node of await stack.kube.listNodes()) await stack.kube.deleteNode(node.metadata!.name!);
    await waitFor('an empty network', () => routeCount() === 0);
    stack.sim.settings.maxRoutes = limit;
    stack.sim.log.clear();
  });

  test('fill the network, and the next one says so and gets the first free slot', async () => {
    await Promise.all(names.slice(0, limit).map(join));
    await expect.poll(routeCount, slowly).toBe(limit);
    expect(routeWrites()).toHaveLength(limit);

    await join(next);
    await expect
      .poll(() => condition(next))
      .toMatchObject({
        status: 'True',
        reason: 'NoRouteCreated',
        message: expect.stringContaining(`limit of ${limit} routes`),
      });
    await expect.poll(() => eventReasons(stack, 'Node', next)).toContain('FailedToCreateRoute');

    await stack.kube.deleteNode('many-0');
    await expect.poll(() => condition(next)).toMatchObject({ status: 'False' });
    expect(routesOf(stack)).toHaveProperty([rangeOf(next)]);
  });

  test('leave no route behind, whether they had one or were waiting', async () => {
    await Promise.all(names.slice(limit + 1).map(join));
    await expect.poll(() => condition(names.at(-1)!)).toMatchObject({ status: 'True' });
    await Promise.all(names.slice(1).map((name) => stack.kube.deleteNode(name)));
    await expect.poll(routeCount, slowly).toBe(0);
    for (const name of names) await hasEnded(stack, `node/${name}`);
    expect(routesOf(stack)).toEqual({});
    expect(routeWrites().filter(({ errorCode }) => errorCode === 'conflict')).toEqual([]);
  });
});

// These need a cluster without other Nodes.
describe('provider IDs that are missing or no longer true', () => {
  test('a Node without taint and provider ID has its route added, corrected and removed', async () => {
    const { sim, kube, network } = stack;
    const route = { destination: '10.244.7.0/24', gateway: '10.0.7.7' };
    sim.servers.add({ name: 'w2', networks: [{ network: network.id, ip: route.gateway }] });
    const addresses = [{ type: 'InternalIP', address: route.gateway }];
    await kube.createNode('w2', { tainted: false, podCIDR: route.destination, addresses });
    await expect.poll(() => routesOf(stack)).toEqual({ [route.destination]: route.gateway });
    await reaches(stack, 'node/w2');
    expect(await eventReasons(stack, 'Node', 'w2')).toEqual(['ProviderIDMissing']);

    sim.networks.removeRoute(network.id, route);
    sim.networks.addRoute(network.id, { ...route, gateway: '10.0.0.99' });
    await nextSweep(stack);
    await expect.poll(() => routesOf(stack)).toEqual({ [route.destination]: route.gateway });
    expect((await kube.getNode('w2'))?.spec?.providerID).toBeUndefined();

    await kube.deleteNode('w2');
    await expect.poll(() => routesOf(stack)).toEqual({});
  });

  test('after a restore from snapshots, a Node that joins again is initialised and the others are told to', async () => {
    const { sim, kube, network, lotse } = stack;
    const before = [(await joined(stack, 'a')).server, (await joined(stack, 'b')).server];
    await reaches(stack, 'node/b');
    await lotse.stop();
    const [a] = before.map(({ name, public_net, private_net }) => {
      const [ipv4, networks] = [public_net.ipv4!.ip, [{ network: network.id, ip: private_net[0]!.ip }]];
      sim.servers.remove(name);
      return sim.servers.add({ name, ipv4, networks });
    });
    await kube.deleteNode('a');
    await kube.createNode('a', { addresses: [{ type: 'InternalIP', address: a!.private_net[0]!.ip }] });

    // Without its network, under which the Node keeps the InternalIP that its kubelet reports.
    await lotse.start({ env: { HCLOUD_NETWORK: undefined } });
    await expect.poll(async () => (await kube.getNode('a'))?.spec?.providerID).toBe(`hcloud://${a!.id}`);
    expect((await kube.getNode('a'))?.status?.addresses).toContainEqual({
      type: 'InternalIP',
      address: a!.private_net[0]!.ip,
    });
    await nextSweep(stack);
    await expect.poll(() => eventReasons(stack, 'Node', 'b')).toContain('ServerNotFound');
  });

  test(
    'with Robot Nodes only, a token that shows no published Service buys nothing until the status is cleared',
    slow,
    async () => {
      const { sim, kube, lotse } = stack;
      for (const name of ['a', 'b']) await kube.deleteNode(name);
      await lotse.stop();
      const addresses = [{ type: 'ExternalIP', address: '198.51.100.1' }];
      await kube.createNode('metal', { providerID: 'hrobot://1', tainted: false, addresses });
      await kube.createService('web');
      const status = '/api/v1/namespaces/default/services/web/status';
      await kube.patch(status, { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } });

      await lotse.start({ env: { ROBOT_ENABLED: 'true', HCLOUD_NETWORK: undefined } });
      const { problems } = await reaches(stack, 'service/default/web', 'failed');
      expect(problems).toMatchObject([{ reason: 'ProjectUnconfirmed' }]);
      expect(sim.loadBalancers.list()).toEqual([]);

      await kube.patch(status, { status: { loadBalancer: null } }, 'strategic');
      await expect.poll(() => sim.loadBalancers.list()).toHaveLength(1);
    },
  );
});
