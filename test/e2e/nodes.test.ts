import { beforeAll, describe, expect, test } from 'vitest';
import { isTainted } from '../../testkit/stack/index.js';
import { eventReasons, joined, nextSweep, reaches, resync, statusOf } from '../support/observe.js';
import { sized, slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ lotse: { env: { LOTSE_SERVER_LABELS: 'pool', HCLOUD_SERVER_CACHE_MAX_AGE: '1h' } } });

const providerId = async (name: string) => (await stack.kube.getNode(name))?.spec?.providerID;
const labels = async (name: string) => (await stack.kube.getNode(name))?.metadata?.labels;
const addresses = async (name: string) =>
  (await stack.kube.getNode(name))?.status?.addresses?.map(({ type, address }) => `${type} ${address}`);
const at = (ip: string, network = stack.network.id) => [{ network, ip }];

/** Waits until the Node's next retry is so far off that nothing but a wake-up explains an earlier pass. */
async function backsOff(name: string) {
  const timeLeft = async () => Date.parse((await statusOf(stack, `node/${name}`))?.nextAttemptAt ?? '') - Date.now();
  await expect.poll(timeLeft, { interval: 500 }).toBeGreaterThan(12_000);
  return reaches(stack, `node/${name}`, 'failed');
}

beforeAll(async () => {
  await stack.lotse.start();
  // A start may cause two sweeps, and one that meets a new Node wakes it.
  await nextSweep(stack);
  // These have no server. Their retry delays grow while the other tests run.
  for (const name of ['late-address', 'annotated']) await stack.kube.createNode(name);
});

describe('a new Node', () => {
  test('is initialised from a server without `datacenter` and with an unknown field', async () => {
    const server = { ipv4: '203.0.113.1', networks: at('10.0.0.2'), extra: { novelty: { a: 1 } } };
    const { node, server: created } = await joined(stack, 'plain', { server });
    expect(node.spec?.providerID).toBe(`hcloud://${created.id}`);
    expect(node.spec?.taints?.map(({ key }) => key)).toEqual(['node.kubernetes.io/not-ready']);
    expect(node.metadata?.labels).toMatchObject({
      'node.kubernetes.io/instance-type': 'cx23',
      'topology.kubernetes.io/region': 'fsn1',
      'topology.kubernetes.io/zone': 'fsn1-dc14',
      'instance.hetzner.cloud/provided-by': 'cloud',
    });
    expect(await addresses('plain')).toEqual(['Hostname plain', 'ExternalIP 203.0.113.1', 'InternalIP 10.0.0.2']);
    await reaches(stack, 'node/plain');
    expect(await eventReasons(stack, 'Node', 'plain')).toEqual(['Synced']);
  });

  test("is woken once: Lotse's own writes wake nothing", async () => {
    const { events } = await stack.temporal.client.workflow.getHandle('node/plain').fetchHistory();
    const signals = events!.map((event) => event.workflowExecutionSignaledEventAttributes?.signalName);
    expect(signals.filter((name) => name === 'wake')).toHaveLength(1);
  });

  test.each([
    ['worker-1', 'Worker-1.example.com', '10.0.1.1'],
    ['worker-2', 'quite-another-name', '203.0.113.22'],
  ])('%s finds server %s by its address %s', async (name, serverName, nodeIP) => {
    const address = nodeIP.startsWith('10.') ? { networks: at(nodeIP) } : { ipv4: nodeIP };
    const { node, server } = await joined(stack, name, { nodeIP, server: { name: serverName, ...address } });
    expect(node.spec?.providerID).toBe(`hcloud://${server.id}`);
  });

  test('with two equally good servers stays tainted, says so, and is not deleted', async () => {
    const elsewhere = stack.sim.networks.add({ name: 'elsewhere' });
    stack.sim.servers.add({ name: 'twin.example.org', networks: at('10.0.1.3', elsewhere.id) });
    const server = { name: 'Twin.example.com', networks: at('10.0.1.3') };
    await stack.join('twin', { nodeIP: '10.0.1.3', ready: false, server });
    await reaches(stack, 'node/twin', 'failed');
    await resync(stack, 'node/twin');
    await nextSweep(stack);
    expect(isTainted(await stack.kube.getNode('twin'))).toBe(true);
    expect(await stack.kube.events('Node', 'twin')).toMatchObject([
      { type: 'Warning', message: expect.stringMatching(/Twin\.example\.com.*twin\.example\.org.*lotse\/server/) },
    ]);
    await stack.kube.deleteNode('twin');
  });

  test('never gets a server that another Node has, until that Node leaves', async () => {
    const server = stack.sim.servers.add({ name: 'contested' });
    const annotations = { 'lotse/server': `hcloud://${server.id}` };
    const names = ['rival-a', 'rival-b'];
    await Promise.all(names.map((name) => stack.kube.createNode(name, { annotations })));
    const states = () => Promise.all(names.map(async (name) => (await statusOf(stack, `node/${name}`))?.state));
    await expect.poll(async () => (await states()).sort()).toEqual(['failed', 'ready']);
    const [winner, loser] = (await providerId('rival-a')) ? names : names.toReversed();
    expect(await providerId(loser!)).toBeUndefined();
    await stack.kube.deleteNode(winner!);
    await expect.poll(() => providerId(loser!)).toBe(`hcloud://${server.id}`);
  });

  test('a burst of Nodes that the cache does not know shares its look-ups', async () => {
    const names = Array.from({ length: sized(12, 20) }, (_, index) => `burst-${index}`);
    for (const name of names) stack.sim.servers.add({ name });
    const lookUps = { method: 'GET', path: '/servers*' } as const;
    stack.sim.log.clear();
    const slow = stack.sim.faults.hold(lookUps);
    await Promise.all(names.map((name) => stack.kube.createNode(name)));
    await expect.poll(() => statusOf(stack, `node/${names.at(-1)}`)).toBeDefined();
    slow.clear();
    await expect.poll(async () => (await Promise.all(names.map(providerId))).every(Boolean)).toBe(true);
    const forOthers = /late-address|annotated/;
    const requests = stack.sim.log.requests(lookUps).filter(({ query }) => !forOthers.test(JSON.stringify(query)));
    expect(requests.length).toBeLessThanOrEqual(6);
    await Promise.all(names.map((name) => stack.kube.deleteNode(name)));
  });
});

describe('an initialised Node', () => {
  test('has the allowed server labels as its taint goes, and follows their changes', async () => {
    const server = { labels: { pool: 'db', other: 'x', 'hcloud/node-group': 'big' } };
    const { node } = await joined(stack, 'labelled', { server });
    expect(node.metadata?.labels).toMatchObject({ pool: 'db', 'hcloud/node-group': 'big' });

    stack.sim.servers.update('labelled', { labels: { ...server.labels, pool: 'web' } });
    await nextSweep(stack);
    await expect.poll(() => labels('labelled')).toMatchObject({ pool: 'web' });
    expect(await labels('labelled')).not.toHaveProperty('other');

    stack.sim.servers.update('labelled', { labels: {} });
    await resync(stack, 'node/labelled');
    expect(await labels('labelled')).not.toHaveProperty('pool');
  });

  test('follows the type and the addresses of its server, and keeps its zone', async () => {
    await joined(stack, 'moving');
    const changes = { type: 'cx33', location: 'nbg1', ipv4: '203.0.113.50', networks: at('10.0.1.50') };
    stack.sim.servers.update('moving', changes);
    await nextSweep(stack);
    await expect
      .poll(() => labels('moving'))
      .toMatchObject({ 'node.kubernetes.io/instance-type': 'cx33', 'topology.kubernetes.io/zone': 'fsn1-dc14' });
    await expect
      .poll(() => addresses('moving'))
      .toEqual(['Hostname moving', 'ExternalIP 203.0.113.50', 'InternalIP 10.0.1.50']);
  });

  test('keeps its addresses, and says why, when its server loses the node IP', async () => {
    await joined(stack, 'pinned', { nodeIP: '203.0.113.60', server: { ipv4: '203.0.113.60' } });
    await nextSweep(stack);
    stack.sim.servers.update('pinned', { ipv4: '203.0.113.61' });
    await nextSweep(stack);
    await expect.poll(() => eventReasons(stack, 'Node', 'pinned')).toContain('InvalidNodeIP');
    expect(await addresses('pinned')).toContain('ExternalIP 203.0.113.60');
    await stack.kube.deleteNode('pinned');
  });
});

describe('a retry delay', () => {
  test('outlasts a restart, and the sweep after it', async () => {
    const { lastPassAt, nextAttemptAt } = await backsOff('annotated');
    await stack.lotse.kill();
    await stack.lotse.start();
    await nextSweep(stack);
    const status = await reaches(stack, 'node/annotated', 'failed');
    // On a slow machine the timer itself may have fired by now.
    const ranEarly = status.lastPassAt !== lastPassAt && status.lastPassAt! < nextAttemptAt!;
    expect(ranEarly).toBe(false);
  });

  test.each([
    ['annotated', '', (id: number) => ({ metadata: { annotations: { 'lotse/server': `hcloud://${id}` } } })],
    [
      'late-address',
      '/status',
      (_: number, address?: string) => ({ status: { addresses: [{ type: 'InternalIP', address }] } }),
    ],
  ])('is cut short when Node %s is corrected', async (name, subresource, correction) => {
    const server = stack.sim.servers.add({ name: `server-of-${name}` });
    await nextSweep(stack);
    const { nextAttemptAt } = await backsOff(name);
    await stack.kube.patch(`/api/v1/nodes/${name}${subresource}`, correction(server.id, server.public_net.ipv4?.ip));
    const { lastPassAt, server: found } = await reaches(stack, `node/${name}`);
    expect(found).toBe(`hcloud://${server.id}`);
    expect(Date.parse(lastPassAt!)).toBeLessThan(Date.parse(nextAttemptAt!));
  });
});

describe('other settings', () => {
  test('IPv6, no network, a server domain, and node IPs that Hetzner does not know', async () => {
    const env = {
      HCLOUD_INSTANCES_ADDRESS_FAMILY: 'ipv6',
      HCLOUD_NETWORK: undefined,
      LOTSE_SERVER_DOMAIN: 'example.com',
      LOTSE_NODE_IP_RANGES: '172.16.0.0/12',
    };
    await stack.lotse.restart({ env });
    const server = { name: 'wireguard.example.com', ipv6: '2001:db8:aa::/64', networks: [] };
    await joined(stack, 'wireguard', { nodeIP: '172.16.5.2', server });
    await resync(stack, 'node/wireguard');
    expect(await addresses('wireguard')).toEqual([
      'InternalIP 172.16.5.2',
      'Hostname wireguard.example.com',
      'ExternalIP 2001:db8:aa::1',
    ]);

    await joined(stack, 'private', { nodeIP: '10.0.1.70', server: { networks: at('10.0.1.70') } });
    expect(await addresses('private')).toContain('InternalIP 10.0.1.70');
  });

  test('dual stack', slow, async () => {
    await stack.lotse.restart({ env: { HCLOUD_INSTANCES_ADDRESS_FAMILY: 'dualstack' } });
    const server = { ipv4: '203.0.113.80', ipv6: '2001:db8:bb::/64', networks: at('10.0.1.80') };
    await joined(stack, 'dual', { server, podCIDR: ['fd00:80::/64', '10.244.80.0/24'] });
    expect((await resync(stack, 'node/dual')).problems).toEqual([]);
    expect(await addresses('dual')).toEqual([
      'Hostname dual',
      'ExternalIP 203.0.113.80',
      'ExternalIP 2001:db8:bb::1',
      'InternalIP 10.0.1.80',
    ]);
    const { routes } = stack.sim.networks.get(stack.network.id);
    expect(routes.filter(({ gateway }) => gateway === '10.0.1.80')).toEqual([
      { destination: '10.244.80.0/24', gateway: '10.0.1.80' },
    ]);
  });
});
