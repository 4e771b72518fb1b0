// Pauses and observe mode. The tests share one cluster, and each leaves it converged.
import { expect, test } from 'vitest';
import { grantAccess } from '../../testkit/stack/access.js';
import { isTainted } from '../../testkit/stack/index.js';
import { runningWorkflows } from '../../worker/temporal-client.js';
import * as see from '../support/observe.js';
import { isServed, json, metric } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ lotse: { env: { LOTSE_DIRECT_PATH_AFTER: '5s' } } });
const web = 'service/default/web';
let admin: string;

const command = (...args: string[]) => stack.lotse.exec([...args, `--kubeconfig=${admin}`]);
const annotated = (value: string | null) => ({ metadata: { annotations: { 'lotse/paused': value } } });
const pauseCluster = (value: string | null) => stack.kube.patch('/api/v1/namespaces/kube-system', annotated(value));
const idOf = (name: string) => stack.sim.servers.get(name).id;
const portsOf = async () => (await see.loadBalancerOf(stack, 'web'))?.services.map((one) => one.listen_port).sort();
const about = (text: string) => expect.stringContaining(text);

/** Sorted, for a Node's route and targets are seen to side by side. */
async function heldFor(id: string) {
  const problems = (await see.statusOf(stack, id))?.problems ?? [];
  return problems.flatMap(({ heldBack = [] }) => heldBack.map(({ description }) => description)).sort();
}

async function removeRouteOf(name: string) {
  const destination = (await stack.kube.getNode(name))!.spec!.podCIDR!;
  stack.sim.networks.removeRoute(stack.network.id, { destination, gateway: see.routesOf(stack)[destination]! });
}

async function removeTargetOf(name: string) {
  const { id } = (await see.loadBalancerOf(stack, 'web'))!;
  stack.sim.loadBalancers.act(id, 'remove_target', { type: 'server', server: { id: idOf(name) } });
}

test('a cluster without a pause converges', async () => {
  admin = await stack.cluster.writeKubeconfig({});
  for (const name of ['n1', 'n2']) await stack.join(name);
  await stack.lotse.start();
  for (const name of ['n1', 'n2']) await isServed(stack, name);
  await stack.kube.createService('web');
  await see.reaches(stack, web);
});

test("a pause takes effect between two steps, and keeps a Node's workflow off the load balancer", async () => {
  const { sim, kube, lotse } = stack;
  const first = sim.faults.hold({ path: '*/add_service', times: 1 }, 'after');
  // Port 80 keeps its node port, or the edit of its listener would be watched on a timer.
  const [own] = (await kube.getService('web'))!.spec!.ports!;
  const ports = [own, { port: 81 }, { port: 82 }].map((one) => ({ ...one, name: `p${one!.port}` }));
  await kube.patchService('web', { spec: { ports } });
  await first.reached;
  expect((await command('pause', web)).code).toBe(0);
  await expect.poll(() => metric(lotse, 'lotse_paused', { kind: 'Service', name: 'default/web' })).toBe(1);
  first.clear();

  expect((await see.reaches(stack, web, 'paused')).nextAttemptAt).toBeUndefined();
  await stack.join('n3');
  await expect.poll(() => heldFor('node/n3')).toEqual([about('default/web: add target')]);
  await isServed(stack, 'n3');
  expect([await portsOf(), await see.targetsOf(stack, 'web')]).toEqual([
    [80, 81],
    [idOf('n1'), idOf('n2')],
  ]);
  expect(await lotse.exec(['status', web])).toMatchObject({ code: 2, stdout: about('held back: + add listener 82') });

  await kube.patchService('web', annotated('no'));
  await expect
    .poll(async () => (await kube.getService('web'))?.status?.conditions)
    .toContainEqual(expect.objectContaining({ reason: 'InvalidAnnotation', message: about('true or false') }));
  expect(await portsOf()).toEqual([80, 81]);

  expect((await command('resume', web)).code).toBe(0);
  for (const id of [web, 'node/n3']) await see.reaches(stack, id);
  expect([await portsOf(), (await see.targetsOf(stack, 'web'))?.length]).toEqual([[80, 81, 82], 3]);
  expect(await metric(lotse, 'lotse_paused')).toBeUndefined();
});

test("a paused Node's route and target stay as they were left, and sweeps do not wake it", async () => {
  const { sim, kube, lotse, temporal } = stack;
  await kube.patchNode('n1', annotated('true'));
  await see.reaches(stack, 'node/n1', 'paused');
  for (const name of ['n1', 'n2']) await removeTargetOf(name);
  await removeRouteOf('n1');
  sim.log.clear();

  await see.nextSweep(stack);
  await expect.poll(() => heldFor('node/n1')).toEqual([about('add the route'), about('default/web: add target')]);
  await expect.poll(() => see.targetsOf(stack, 'web')).toEqual([idOf('n2'), idOf('n3')]);
  await see.reaches(stack, web, 'paused');
  expect(sim.log.writes()).toHaveLength(1);
  expect(await lotse.exec(['plan', ...lotse.args])).toMatchObject({
    code: 0,
    stdout: about('Held back by a pause: 2.'),
  });

  const passes = () => Promise.all([web, 'node/n1'].map(async (id) => (await see.currentStatus(stack, id)).lastPassAt));
  await expect.poll(async () => (await temporal.client.workflow.count("LotseState = 'paused'")).count).toBe(2);
  // The sweep goes by the held steps on Temporal's list of workflows, which lags.
  for (const id of [web, 'node/n1'])
    await expect
      .poll(async () => (await runningWorkflows(temporal.client)).get(id))
      .toContainEqual(about('add target'));
  const before = await passes();
  await see.nextSweep(stack);
  expect(await passes()).toEqual(before);

  await kube.patchNode('n1', annotated(null));
  await isServed(stack, 'n1');
  for (const id of [web, 'node/n1']) await see.reaches(stack, id);
  expect(await see.targetsOf(stack, 'web')).toHaveLength(3);
});

test('a pause of the cluster outlasts a restart and binds the direct path, while new Nodes are initialised', async () => {
  const { sim, kube, lotse, temporal } = stack;
  expect(await json(lotse, ['pause', `--kubeconfig=${admin}`])).toMatchObject({ code: 0, data: { confirmed: true } });
  const leaving = (await kube.getNode('n3'))!.spec!.podCIDR!;
  sim.log.clear();
  await kube.deleteNode('n3');
  await expect.poll(() => heldFor('node/n3')).toEqual([about('default/web: remove target'), about('remove the route')]);

  await Promise.all([lotse.kill(), temporal.kill()]);
  sim.servers.remove('n2');
  await kube.setReady('n2', 'Unknown');
  await stack.join('n4', { podCIDR: '10.244.40.0/24' });
  await lotse.start();
  await expect
    .poll(async () => (await kube.getNode('n4'))?.status?.conditions)
    .toContainEqual(expect.objectContaining({ type: 'NetworkUnavailable', status: 'True' }));
  expect(isTainted(await kube.getNode('n4'))).toBe(false);

  await temporal.start();
  await expect.poll(() => heldFor('node/n2')).toContainEqual(about('delete the Node'));
  for (const id of ['sweep', 'node/n4']) await see.reaches(stack, id, 'paused');
  expect(sim.log.writes()).toEqual([]);

  await pauseCluster(null);
  await isServed(stack, 'n4');
  await expect.poll(() => kube.getNode('n2')).toBeUndefined();
  await expect.poll(() => Object.keys(see.routesOf(stack))).toHaveLength(2);
  expect(see.routesOf(stack)).not.toHaveProperty([leaving]);
  await expect.poll(() => see.targetsOf(stack, 'web')).toEqual([idOf('n1'), idOf('n4')]);
  for (const id of [web, 'node/n4']) await see.reaches(stack, id);
});

test('nothing is written while an HCCM without a Lease runs on a Ready Node, from the first moment on', async () => {
  const { sim, kube, lotse } = stack;
  const metadata = { name: 'hccm', namespace: 'kube-system' };
  const container = {
    name: 'hccm',
    image: 'hetznercloud/hcloud-cloud-controller-manager:v1',
    args: ['--leader-elect=false'],
  };
  const spec = { nodeName: 'n4', serviceAccountName: 'lotse', containers: [container] };
  const setPhase = (phase: string) =>
    kube.patch('/api/v1/namespaces/kube-system/pods/hccm/status', { status: { phase } });
  await lotse.stop();
  await kube.apply([{ apiVersion: 'v1', kind: 'Pod', metadata, spec }]);
  await setPhase('Running');
  await removeRouteOf('n1');
  sim.log.clear();
  await lotse.start();

  const { problems } = await see.reaches(stack, 'node/n1', 'paused');
  expect(problems).toMatchObject([{ reason: 'HccmIsRunning', message: about('kube-system/hccm') }]);
  expect(await metric(lotse, 'lotse_hccm_running')).toBe(1);
  expect(sim.log.writes()).toEqual([]);

  await kube.setReady('n4', 'Unknown');
  await isServed(stack, 'n1');
  await kube.setReady('n4', true);
  await expect.poll(() => metric(lotse, 'lotse_hccm_running')).toBe(1);
  await setPhase('Succeeded');
  await expect.poll(() => metric(lotse, 'lotse_hccm_running')).toBe(0);
  for (const id of [web, 'node/n1', 'node/n4']) await see.reaches(stack, id);
});

test("an observer keeps out of a leader's namespace, attempts no write, and logs a lasting difference once", async () => {
  const { sim, kube, cluster, lotse } = stack;
  const serviceAccount = await grantAccess(kube, { chartValues: { mode: 'observe' } });
  const robot = { ROBOT_ENABLED: 'true', ROBOT_USER: sim.robot.user, ROBOT_PASSWORD: sim.robot.password };
  const env = { ...robot, LOTSE_MODE: 'observe', HCLOUD_TOKEN: sim.addToken({ readOnly: true }) };
  const args = [`--kubeconfig=${await cluster.writeKubeconfig({ serviceAccount })}`, '--leader-elect=true'];
  const beside = await lotse.exec(['run', ...lotse.args, ...args], { ...env, HCLOUD_METRICS_ENABLED: 'false' });
  expect(beside).toMatchObject({ code: 1, stdout: about('its own TEMPORAL_NAMESPACE') });

  await lotse.stop();
  await removeRouteOf('n1');
  await stack.join('n5');
  await kube.createService('api');
  sim.log.clear();
  const versions = await see.clusterVersions(stack);
  await lotse.start({ env, args });

  await expect.poll(() => heldFor('node/n5')).toContainEqual(about('initialise as'));
  await expect.poll(() => heldFor('node/n1')).toEqual([about('add the route')]);
  await expect.poll(() => heldFor('service/default/api')).toContainEqual(about('create load balancer'));
  for (let sweeps = 0; sweeps < 3; sweeps++) await see.nextSweep(stack);
  expect(lotse.output.match(/Lotse would add the route/g)).toHaveLength(1);
  expect(await metric(lotse, 'lotse_held_back_changes', { kind: 'Node' })).toBeGreaterThan(1);
  expect(await metric(lotse, 'lotse_leader')).toBe(0);
  expect(sim.log.requests({ api: 'robot' })).toEqual([]);

  // As HCCM would.
  const gateway = sim.servers.get('n1').private_net[0]!.ip;
  sim.networks.addRoute(stack.network.id, { destination: (await kube.getNode('n1'))!.spec!.podCIDR!, gateway });
  await see.nextSweep(stack);
  await see.reaches(stack, 'node/n1');
  expect(await see.clusterVersions(stack)).toEqual(versions);
  expect(sim.log.writes()).toEqual([]);
  expect(lotse.output).not.toMatch(/A write was refused|forbidden/);
});

test('an observer calls Robot on request, and still attempts no write', slow, async () => {
  const { sim, lotse } = stack;
  const versions = await see.clusterVersions(stack);
  await lotse.restart({ env: { ...lotse.env, LOTSE_OBSERVE_ROBOT: 'true' }, args: lotse.args });
  await see.reaches(stack, 'robot');
  expect(sim.log.requests({ api: 'robot' })).not.toEqual([]);
  expect(await see.clusterVersions(stack)).toEqual(versions);
  expect(sim.log.writes()).toEqual([]);
  expect(lotse.output).not.toMatch(/A write was refused|forbidden/);
});

test('a leader takes the namespace back, and does what the observer has shown', async () => {
  await stack.lotse.restart({ env: {} });
  await isServed(stack, 'n5');
  await see.reaches(stack, 'service/default/api');
});
