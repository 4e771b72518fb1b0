import { describe, expect, it, onTestFinished } from 'vitest';
import { eventReasons, loadBalancerOf, nextSweep, reaches, resync, targetsOf } from '../../support/observe.js';
import { listenerOn, OWNER, portsOf, targetsOn, useLoadBalancers, workflowOf } from './support.js';

const { stack, user, servers } = useLoadBalancers();
const web = () => loadBalancerOf(stack, 'web');
const targets = () => targetsOf(stack, 'web');
const privateTargets = async () => (await web())?.targets.filter((one) => 'server' in one && one.use_private_ip).length;
const EXCLUDE = 'node.kubernetes.io/exclude-from-external-load-balancers';
const label = (node: string, labels: object) => stack.kube.patchNode(node, { metadata: { labels } });

describe('targets', () => {
  it('follow Nodes that join, leave, are relabelled or are about to be scaled down', async () => {
    await user.serve('web', { 'node-selector': '!database' });
    const [third] = await user.join('n3');
    const all = [...servers, third];
    await expect.poll(targets).toEqual(all);

    const scaleDown = { key: 'ToBeDeletedByClusterAutoscaler', value: '1', effect: 'NoSchedule' };
    for (const [out, back] of [
      [{ spec: { taints: [scaleDown] } }, { spec: { taints: [] } }],
      [{ metadata: { labels: { [EXCLUDE]: '' } } }, { metadata: { labels: { [EXCLUDE]: 'false' } } }],
      [{ metadata: { labels: { database: 'yes' } } }, { metadata: { labels: { database: null } } }],
    ] as const) {
      await stack.kube.patchNode('n3', out);
      await expect.poll(targets).toEqual(servers);
      await stack.kube.patchNode('n3', back);
      await expect.poll(targets).toEqual(all);
    }
    await user.leave('n3');
    await expect.poll(targets).toEqual(servers);
  });

  it('stay when a server is renamed, or its Node is not Ready', async () => {
    const [id] = await user.join('n4');
    await user.serve('web');
    stack.sim.log.clear();
    stack.sim.servers.update(id!, { name: 'renamed' });
    await stack.kube.setReady('n4', false);
    await resync(stack, 'node/n4');
    await resync(stack, workflowOf('web'));

    expect(user.writes()).toEqual([]);
    expect(await targets()).toContain(id);
  });

  it('are missed in a condition that names the label, and their health shows in a gauge', async () => {
    for (const node of ['n1', 'n2']) await label(node, { [EXCLUDE]: 'true' });
    await user.create('web');
    expect(await user.told('web', 'UnAvailableLoadBalancer')).toMatchObject({
      status: 'False',
      message: expect.stringContaining(EXCLUDE),
    });
    for (const node of ['n1', 'n2']) await label(node, { [EXCLUDE]: null });
    await expect.poll(targets).toEqual(servers);
    await user.told('web', 'Served');

    stack.sim.loadBalancers.setHealth((await web())!.id, { status: 'unhealthy' });
    await nextSweep(stack);
    const metrics = await (await fetch(`${stack.lotse.url}/metrics`)).text();
    const gauge = 'lotse_load_balancer_targets{namespace="default",service="web",port="80"';
    expect(metrics).toContain(`${gauge},health="unhealthy"} 2`);
    expect(metrics).toContain(`${gauge},health="healthy"} 0`);
  });
});

describe('the order of changes', () => {
  it('removes a listener or a target only once Hetzner has finished adding its replacement', async () => {
    const { id } = await user.serve('web', { 'node-selector': 'kubernetes.io/hostname=n1' });
    const { log, faults, loadBalancers } = stack.sim;
    log.clear();
    const states: unknown[] = [];
    onTestFinished(
      log.onEffect(() => states.push([portsOf(loadBalancers.find(id)), targetsOn(loadBalancers.find(id))])),
    );

    async function replace(addition: string, edit: () => Promise<unknown>) {
      const stalled = faults.stallAction({ path: `*/${addition}` });
      await edit();
      const { time: since } = await stalled.reached;
      const polls = () => log.requests({ method: 'GET', path: '*/actions*', when: ({ time }) => time >= since });
      await expect.poll(() => polls().length).toBeGreaterThanOrEqual(2);
      expect(user.writes().at(-1)).toBe(addition);
      stalled.clear();
    }
    await replace('add_service', () => user.setPorts('web', [8080]));
    await expect.poll(async () => portsOf(await web())).toEqual([8080]);
    await replace('add_target', () => user.annotate('web', { 'node-selector': 'kubernetes.io/hostname=n2' }));
    await expect.poll(targets).toEqual([servers[1]]);

    expect(states).toEqual([
      [[80, 8080], [servers[0]]],
      [[8080], [servers[0]]],
      [[8080], servers],
      [[8080], [servers[1]]],
    ]);
    expect(user.writes()).toEqual(['add_service', 'delete_service', 'add_target', 'remove_target']);
  });

  it('switches targets to private addresses one at a time, and then closes the public interface', async () => {
    await user.serve('web');
    stack.sim.log.clear();
    await user.annotate('web', { 'use-private-ip': 'true', 'disable-public-network': 'true' });
    await expect.poll(() => user.ingress('web')).toHaveLength(1);

    const oneTarget = ['remove_target', 'add_target'];
    expect(user.writes()).toEqual([...oneTarget, ...oneTarget, 'disable_public_interface']);
    expect(await privateTargets()).toBe(2);
  });

  it('stops switching while Hetzner refuses the first private target', async () => {
    await user.serve('web');
    const fault = stack.sim.faults.error({ path: '*/add_target' }, { status: 422 });
    await user.annotate('web', { 'use-private-ip': 'true' });
    await expect.poll(() => fault.hits).toBeGreaterThan(1);
    expect(await targets()).toEqual([servers[1]]);

    fault.clear();
    await expect.poll(privateTargets).toBe(2);
  });

  it('goes on switching after a lost reply', async () => {
    await user.serve('web');
    stack.sim.faults.drop({ path: '*/add_target', times: 1 }, 'after');
    await user.annotate('web', { 'use-private-ip': 'true' });
    await expect.poll(privateTargets).toBe(2);
  });

  it('moves the private address, and brings the private targets back', async () => {
    await user.serve('web', { 'use-private-ip': 'true' });
    stack.sim.log.clear();
    await user.annotate('web', { 'private-ipv4': '10.0.7.7' });

    await expect.poll(async () => (await user.ingress('web')).at(-1)?.ip).toBe('10.0.7.7');
    // One target carries the traffic at its public address meanwhile.
    const switched = ['remove_target', 'add_target'];
    const writes = [...switched, 'detach_from_network', 'attach_to_network', 'add_target', ...switched];
    await expect.poll(user.writes).toEqual(writes);
    await reaches(stack, workflowOf('web'));
    expect(user.writes()).toEqual(writes);
    expect(await privateTargets()).toBe(2);
  });

  it('does not detach for an address that is taken, nor twice for one that Hetzner refused', async () => {
    await user.serve('web', { 'use-private-ip': 'true' });
    stack.sim.log.clear();
    await user.annotate('web', { 'private-ipv4': stack.sim.servers.get('n1').private_net[0]!.ip });
    await user.told('web', 'PrivateIPUnavailable');
    expect(user.writes()).toEqual([]);

    const when = ({ body }: { body: unknown }) => JSON.stringify(body).includes('10.0.7.8');
    stack.sim.faults.error({ path: '*/attach_to_network', when }, { status: 422, code: 'ip_not_available' });
    await user.annotate('web', { 'private-ipv4': '10.0.7.8' });
    await expect.poll(async () => (await user.condition('web'))?.message).toContain('Hetzner refused');
    await user.annotate('web', { 'algorithm-type': 'least_connections' });
    await expect.poll(user.writes).toContain('change_algorithm');
    await expect.poll(privateTargets).toBe(2);
    expect(user.writes().filter((write) => write === 'detach_from_network')).toHaveLength(1);
  });
});

describe('what cannot be done', () => {
  it('a bad value changes nothing, while targets follow Nodes and the Service can be deleted', async () => {
    await user.serve('web');
    stack.sim.log.clear();
    await user.annotate('web', { 'uses-proxyprotocol': 'yes please', 'algorithm-type': 'least_connections' });

    expect(await user.told('web', 'InvalidAnnotation')).toMatchObject({
      status: 'True',
      message: expect.stringContaining('uses-proxyprotocol is "yes please": it must be true or false'),
    });
    await user.join('n5');
    await expect.poll(targets).toHaveLength(3);
    await expect.poll(() => eventReasons(stack, 'Service', 'web')).toContain('SyncLoadBalancerFailed');
    await user.remove('web');
    expect(user.writes()).toEqual(['add_target', 'DELETE load_balancers']);
  });

  it('a bad value buys nothing, and its correction acts at once', async () => {
    await user.create('web', { 'health-check-interval': 'often', algorithm: 'least_connections' });
    const { message } = await user.told('web', 'InvalidAnnotation');
    expect(message).toContain('did you mean load-balancer.hetzner.cloud/algorithm-type?');
    expect(user.writes()).toEqual([]);

    await user.annotate('web', { 'health-check-interval': '20' });
    await expect.poll(async () => listenerOn(await web(), 80)?.health_check.interval).toBe(20);
  });

  it('a new location is explained, while PROXY goes off with its annotation', async () => {
    const { id } = await user.serve('web', { location: 'fsn1', 'uses-proxyprotocol': 'true' });
    await user.annotate('web', { location: 'hel1', 'uses-proxyprotocol': null });

    expect((await user.told('web', 'LocationImmutable')).message).toContain('is in fsn1');
    await expect.poll(web).toMatchObject({ id, services: [{ proxyprotocol: false }] });
    await expect.poll(async () => (await user.ingress('web'))[0]?.ipMode).toBe('VIP');
  });

  it('source ranges get no listener, unless the Service lets every source in', async () => {
    const spec = { loadBalancerSourceRanges: ['203.0.113.0/24'] };
    await user.serve('web', { 'lotse/strict-source-ranges': 'false' }, { spec });
    await user.told('web', 'SourceRangesNotEnforced');
    await user.create('strict', {}, { spec });

    expect(await user.told('strict', 'SourceRangesRefused')).toMatchObject({ status: 'False' });
    expect(stack.sim.loadBalancers.list()).toHaveLength(1);
  });

  it('hiding the private and IPv6 addresses from the status writes nothing to Hetzner', async () => {
    const { public_net } = await user.serve('web');
    stack.sim.log.clear();
    await user.annotate('web', { 'disable-private-ingress': 'true', 'ipv6-disabled': 'true' });

    await expect.poll(() => user.ingress('web')).toEqual([{ ip: public_net.ipv4.ip, ipMode: 'VIP' }]);
    expect(user.writes()).toEqual([]);
  });
});

describe('ownership', () => {
  it('gives a second Service that names a load balancer a conflict, and no say', async () => {
    await Promise.all([
      user.create('web', { name: 'front' }),
      user.create('rival', { name: 'front' }, { ports: [81] }),
    ]);
    const reasons = () => Promise.all(['web', 'rival'].map(async (key) => (await user.condition(key))?.reason));
    await expect.poll(async () => (await reasons()).sort()).toEqual(['LoadBalancerConflict', 'Served']);
    const loser = (await reasons())[0] === 'Served' ? 'rival' : 'web';

    await user.annotate(loser, { 'lotse/take-over': 'true' });
    await resync(stack, workflowOf(loser));
    expect(await user.ingress(loser)).toEqual([]);
    await user.remove(loser);
    expect(user.writes()).toEqual(['POST load_balancers']);
  });

  it("never changes or deletes another cluster's load balancer", async () => {
    stack.sim.loadBalancers.add({ name: 'theirs', labels: { [OWNER]: 'their-service', 'lotse/cluster': 'theirs' } });
    await user.create('web', { name: 'theirs' });

    expect((await user.told('web', 'LoadBalancerConflict')).message).toContain('lotse/take-over');
    await user.remove('web');
    expect(user.writes()).toEqual([]);
  });

  it('gives a rebuilt cluster its old load balancer once it claims it', async () => {
    const dead = stack.sim.servers.add({ name: 'of-the-old-cluster' });
    const old = stack.sim.loadBalancers.add({
      name: 'front',
      labels: { [OWNER]: 'dead-service', team: 'web', 'lotse/allow': 'default' },
      services: [{ protocol: 'tcp', listen_port: 80, destination_port: 29999 }],
      targets: [{ type: 'server', server: { id: dead.id } }],
    });
    await user.create('web', { name: 'front' });
    await user.told('web', 'LoadBalancerConflict');
    await user.annotate('web', { 'lotse/take-over': 'true' });
    await user.told('web', 'Served');
    await reaches(stack, workflowOf('web'));

    expect(await user.address('web')).toBe(old.public_net.ipv4.ip);
    expect(await web()).toMatchObject({ id: old.id, labels: { team: 'web' } });
    expect(await targets()).toEqual(servers);
  });
});
