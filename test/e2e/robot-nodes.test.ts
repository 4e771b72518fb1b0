import { beforeAll, expect, it } from 'vitest';
import { isTainted } from '../../testkit/stack/index.js';
import { eventReasons, joined, nextSweep, reaches, resync, routesOf, statusOf, targetsOf } from '../support/observe.js';
import { initialized, robotCalls, robotEnv, robotJoined } from '../support/robot.js';
import { sized, slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ lotse: { env: { ...robotEnv, HCLOUD_INSTANCES_ADDRESS_FAMILY: 'dualstack' } } });
const privateIp = { 'load-balancer.hetzner.cloud/use-private-ip': 'true' };
const addressesOf = async (name: string) =>
  (await stack.kube.getNode(name))?.status?.addresses?.map(({ type, address }) => `${type} ${address}`);

async function removeNodes(...names: string[]) {
  for (const name of names) await stack.kube.deleteNode(name);
}

async function removeService(name: string) {
  await stack.kube.deleteService(name);
  await expect.poll(() => stack.kube.getService(name)).toBeUndefined();
}

beforeAll(async () => {
  stack.sim.networks.edit(stack.network.id, (network) => void (network.subnets = []));
  stack.sim.networks.addSubnet(stack.network.id, { ip_range: '10.0.0.0/24' });
  stack.sim.networks.addSubnet(stack.network.id, { ip_range: '10.0.1.0/24', type: 'vswitch', vswitch_id: 1 });
  await stack.lotse.start();
});

it('takes an account without servers for ordinary', async () => {
  expect((await reaches(stack, 'robot')).problems).toEqual([]);
  expect(new Set(robotCalls(stack).map(({ status }) => status))).toEqual(new Set([404]));
  stack.sim.log.clear();
  await joined(stack, 'cloud-1');
  expect(robotCalls(stack)).toEqual([]);
});

it('initialises a new Robot Node after one early refresh, among servers with odd data', async () => {
  for (const server_name of ['', '', 'twin', 'twin'])
    stack.sim.robot.add({ server_name, server_ip: null, server_ipv6_net: null, dc: null });
  stack.sim.log.clear();
  const { server, node } = await robotJoined(stack, 'metal-1', { nodeIP: '10.0.1.2', podCIDR: '10.244.200.0/24' });

  expect(node.spec?.providerID).toBe(`hrobot://${server.server_number}`);
  expect(node.metadata?.labels).toMatchObject({
    'node.kubernetes.io/instance-type': 'AX41-NVMe',
    'topology.kubernetes.io/region': 'fsn1',
    'topology.kubernetes.io/zone': 'fsn1-dc14',
    'instance.hetzner.cloud/provided-by': 'robot',
  });
  expect(await addressesOf('metal-1')).toEqual([
    'InternalIP 10.0.1.2',
    'Hostname metal-1',
    `ExternalIP ${server.server_ipv6_net}1`,
    `ExternalIP ${server.server_ip}`,
  ]);
  await reaches(stack, 'node/metal-1');
  expect(robotCalls(stack).map(({ path }) => path)).toEqual(['/server']);
});

it('guesses no server for a repeated name, and takes a provider ID of the older form', async () => {
  await stack.kube.createNode('twin');
  expect((await reaches(stack, 'node/twin', 'failed')).problems[0]?.message).toContain('Several servers');
  const providerID = `hcloud://bm-${stack.sim.robot.list()[0]!.server_number}`;
  await stack.kube.createNode('bare', { providerID });
  expect((await initialized(stack, 'bare')).spec?.providerID).toBe(providerID);
  expect(await addressesOf('bare')).toEqual(['Hostname bare']);
  await removeNodes('twin', 'bare');
});

it('spends one call and one Event on a Node that never matches', async () => {
  stack.sim.log.clear();
  await stack.kube.createNode('stranger', { ready: false });
  const passes = new Set([(await reaches(stack, 'node/stranger', 'failed')).lastPassAt]);
  const countPasses = async () => passes.add((await reaches(stack, 'node/stranger', 'failed')).lastPassAt).size;
  await expect.poll(countPasses).toBeGreaterThanOrEqual(3);
  await nextSweep(stack);

  expect(robotCalls(stack)).toHaveLength(1);
  expect(await stack.kube.events('Node', 'stranger')).toMatchObject([
    { type: 'Warning', message: expect.stringContaining('lotse/server') as string },
  ]);
  expect(isTainted(await stack.kube.getNode('stranger'))).toBe(true);
  await removeNodes('stranger');
});

it("routes Cloud Nodes, and leaves a Robot Node's network condition to the CNI", async () => {
  await joined(stack, 'cloud-2');
  await reaches(stack, 'node/cloud-2');
  await resync(stack, 'node/metal-1');
  expect(Object.keys(routesOf(stack))).toEqual(['10.244.0.0/24', '10.244.1.0/24']);
  expect((await stack.kube.getNode('metal-1'))?.status?.conditions?.map(({ type }) => type)).toEqual(['Ready']);
  await removeNodes('cloud-1', 'cloud-2');
});

it('makes a Robot Node one target of the family asked for, or of its vSwitch address', async () => {
  const server = stack.sim.robot.list().find(({ server_name }) => server_name === 'metal-1')!;
  const annotate = (annotations: object) => stack.kube.patchService('web', { metadata: { annotations } });
  const ingress = async () => (await stack.kube.getService('web'))?.status?.loadBalancer?.ingress;
  await stack.kube.createService('web');
  await reaches(stack, 'service/default/web');
  expect(await targetsOf(stack, 'web')).toEqual([server.server_ip]);
  const published = await ingress();
  expect(published?.some(({ ip }) => ip?.includes(':'))).toBe(true);

  await annotate({ 'lotse/robot-target-family': 'ipv6' });
  await expect.poll(() => targetsOf(stack, 'web')).toEqual([`${server.server_ipv6_net}1`]);
  await reaches(stack, 'service/default/web');
  expect(await ingress()).toEqual(published);

  await annotate(privateIp);
  await expect.poll(() => targetsOf(stack, 'web')).toEqual(['10.0.1.2']);
  await removeService('web');
});

it('does not give a Node the server that had its name in the last list', async () => {
  const old = stack.sim.robot.add({ server_name: 'heir' });
  await resync(stack, 'robot');
  stack.sim.robot.update(old.server_number, { server_name: 'retired' });
  const { server, node } = await robotJoined(stack, 'heir');
  expect(node.spec?.providerID).toBe(`hrobot://${server.server_number}`);
  await removeNodes('heir');
});

it('does not give a Node that has moved to Robot its old Cloud server, which is off', async () => {
  const old = stack.sim.servers.add({ name: 'moved' });
  stack.sim.servers.update(old.id, { status: 'off' });
  const { server_number } = stack.sim.robot.add({ server_name: 'moved' });
  await stack.kube.createNode('moved');
  expect((await reaches(stack, 'node/moved', 'failed')).problems[0]?.message).toMatch(/^Several servers/);
  stack.sim.servers.remove(old.id);
  await resync(stack, 'node/moved');
  expect((await stack.kube.getNode('moved'))?.spec?.providerID).toBe(`hrobot://${server_number}`);
  await removeNodes('moved');
});

it('shares a few lists among the Nodes of a burst', async () => {
  const names = Array.from({ length: sized(8, 15) }, (_, index) => `rack-${index}`);
  stack.sim.log.clear();
  const start = Date.now();
  await Promise.all(names.map((name) => robotJoined(stack, name)));
  // At most one a second, however far a busy machine spreads the burst.
  expect(robotCalls(stack).length).toBeLessThanOrEqual(1 + (Date.now() - start) / 1000);
  expect(await eventReasons(stack, 'Node', names.at(-1)!)).not.toContain('WaitingForRobot');
  await removeNodes(...names);
});

it('writes the older provider ID on request', slow, async () => {
  await stack.lotse.restart({ env: { LOTSE_ROBOT_PROVIDER_ID_FORMAT: 'hcloud-bm' } });
  const { number, node } = await robotJoined(stack, 'metal-2', { nodeIP: '10.0.1.3' });
  expect(node.spec?.providerID).toBe(`hcloud://bm-${number}`);
});

it('has warned once, through sweeps and a restart, that routes are not exposed to the vSwitch', slow, async () => {
  expect((await nextSweep(stack)).problems).toMatchObject([{ reason: 'RoutesNotExposedToVSwitch' }]);
  const events = await stack.kube.list<{ reason?: string }>('/api/v1/events');
  expect(events.filter(({ reason }) => reason === 'RoutesNotExposedToVSwitch')).toHaveLength(1);
  stack.sim.networks.edit(stack.network.id, (network) => void (network.expose_routes_to_vswitch = true));
  expect((await nextSweep(stack)).problems).toEqual([]);
});

it(
  'without credentials, makes vSwitch addresses targets and neither calls Robot nor deletes its Nodes',
  slow,
  async () => {
    await stack.lotse.restart({ env: { ROBOT_USER: undefined, ROBOT_PASSWORD: undefined } });
    stack.sim.log.clear();
    await stack.kube.createService('private', { annotations: privateIp });
    await expect.poll(() => targetsOf(stack, 'private')).toEqual(['10.0.1.2', '10.0.1.3']);

    await stack.kube.setReady('metal-1', false);
    await resync(stack, 'node/metal-1');
    expect(await statusOf(stack, 'node/metal-1')).toMatchObject({ problems: [] });
    expect(await stack.kube.getNode('metal-1')).toBeDefined();
    expect(robotCalls(stack)).toEqual([]);
  },
);
