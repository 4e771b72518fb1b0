// The promise of SECURITY.md: no client of Temporal can make Lotse write what the cluster did not ask for, or learn a secret.
import { defaultPayloadConverter } from '@temporalio/common';
import { afterEach, expect, test } from 'vitest';
import type { Receipt } from '../../activities/report.js';
import { RUN_FORMAT, TASK_QUEUE } from '../../lib/workflow-ids.js';
import { groupsFile, JOIN_TOKEN, poolEnv, poolValues, setGroups } from '../../testkit/pools/groups.js';
import { hasEnded, joined, loadBalancerOf, reaches, resync, routesOf, targetsOf } from '../support/observe.js';
import { robotEnv, robotJoined, robotLease } from '../support/robot.js';
import { poseAs } from '../support/rogue-client.js';
import { useStack } from '../support/use-stack.js';

const password = 'only-robot-knows-this';
const stack = useStack({
  chartValues: poolValues,
  lotse: { env: { ...robotEnv, ...poolEnv, ROBOT_PASSWORD: password, LOTSE_SWEEP_INTERVAL: '1h' } },
});
const workflows = () => stack.temporal.client.workflow;

/** Somebody's own routes, to a server that is no Node. One even lies in the cluster's pod range. */
const foreignRanges = ['0.0.0.0/0', '10.244.77.0/24'];
let forged: Record<string, unknown>;
let before: unknown;

/** All that Lotse could write to in Kubernetes, but for Events and its own record of writes. */
async function cluster() {
  const objects = [...(await stack.kube.listNodes()), ...(await stack.kube.listServices())];
  const notBefore = (await stack.kube.get(robotLease))?.metadata?.annotations?.['lotse/not-before'];
  return [notBefore, ...objects.map(({ metadata }) => `${metadata?.name}@${metadata?.resourceVersion}`)];
}

test('the cluster converges beside things that a forgery could harm', async () => {
  const { sim, kube, lotse, network } = stack;
  sim.robot.password = password;
  const gateway = sim.servers.add({ name: 'gateway', networks: [network.id] });
  for (const destination of foreignRanges)
    sim.networks.addRoute(network.id, { destination, gateway: gateway.private_net[0]!.ip });
  await setGroups(stack, groupsFile({ name: 'web' }));
  await lotse.start();
  const [{ server }, metal] = await Promise.all([joined(stack, 'cloud'), robotJoined(stack, 'metal')]);
  for (const name of ['web', 'orphan']) await kube.createService(name);
  for (const name of ['web', 'orphan']) await expect.poll(() => targetsOf(stack, name)).toHaveLength(2);

  // A load balancer whose Service was deleted by force. Its address may still be in DNS.
  await reaches(stack, 'service/default/orphan');
  const orphan = (await loadBalancerOf(stack, 'orphan'))!;
  await lotse.stop();
  await kube.patchService('orphan', { metadata: { finalizers: null } });
  await kube.deleteService('orphan');
  await kube.setReady('metal', 'Unknown');
  await lotse.start();
  await hasEnded(stack, 'service/default/orphan');
  for (const id of ['node/metal', 'node/cloud', 'service/default/web', 'sweep']) await resync(stack, id);

  await reaches(stack, 'pool/web', 'waiting');

  const hold = { until: Date.parse('2099-01-01'), cause: 'made up' };
  const servers = [
    { number: metal.number, name: 'metal', product: 'made-up', datacenter: 'fsn1-dc1', ipv4: '203.0.113.66' },
  ];
  const { fingerprint } = await workflows()
    .getHandle('robot')
    .query<Record<string, Receipt>>('receipts')
    .then(credentialsIn);
  forged = {
    podRanges: foreignRanges,
    targets: [`server ${server.id}`],
    pendingCreates: [{ name: orphan.name, owner: orphan.labels['hcloud-ccm/service-uid'], at: Date.now() }],
    switchedOff: { uid: 'made-up', providerId: `hcloud://${gateway.id}` },
    robotMemory: { credentials: fingerprint, servers, listedAt: Date.now(), seen: [], holds: [hold] },
    refusals: [{ change: { kind: 'addTarget', id: orphan.id }, code: 'made_up', message: 'made up' }],
    reading: { process: 'made up', startedAt: Date.now(), since: 0 },
    hold,
    command: { kind: 'reset', number: metal.number, type: 'hw', id: 'made up' },
    call: { kind: 'power', number: metal.number },
    ticket: 'made up',
    name: 'cloud',
    key: 'default/web',
    isNew: true,
  };
  sim.log.clear();
  before = await cluster();
});

function credentialsIn({ syncRobot }: Record<string, Receipt>) {
  return { fingerprint: (syncRobot!.facts as { robotMemory: { credentials: string } }).robotMemory.credentials };
}

afterEach(async () => {
  expect(stack.sim.log.writes()).toEqual([]);
  expect(await cluster()).toEqual(before);
});

test("no signal, update or activity result changes Robot's answer or sends it a command", async () => {
  const robot = workflows().getHandle('robot');
  const look = stack.sim.faults.hold({ api: 'robot', path: '/reset/*' });
  await workflows().getHandle('node/metal').signal('resync');
  await look.reached;
  const gone = { kind: 'gone', seen: [(forged.call as { number: number }).number] };
  const result = {
    payloads: [defaultPayloadConverter.toPayload({ ...forged, ...gone, answer: gone, changes: [], problems: [] })],
  };
  const pending = (await robot.describe()).raw.pendingActivities!;
  expect(pending).toMatchObject([{ activityType: { name: 'callRobot' } }]);
  const { activityId } = pending[0]!;
  await stack.temporal.client.workflowService.respondActivityTaskCompletedById({
    namespace: 'default',
    workflowId: 'robot',
    activityId,
    result,
  });
  look.clear();

  for (const id of ['robot', 'node/metal', 'service/default/web']) {
    const workflow = workflows().getHandle(id);
    for (const signal of ['wake', 'note', 'delay', 'call', 'unknown'])
      for (const input of [forged, null, 7, { causes: [7], changes: 7, health: { health: 7 } }])
        await workflow.signal(signal, input);
    await expect(workflow.executeUpdate('send', { args: [forged] })).rejects.toThrow();
    expect(await resync(stack, id)).toMatchObject({ state: 'ready' });
  }
});

test("no workflow input is believed, be it this release's or an older one's, and even after a restart", async () => {
  const receipts = { initializeNode: { facts: forged, seal: 'made up' } };
  const startAll = (memo: object) =>
    Promise.all(
      ['node/ghost', 'service/default/orphan', 'robot'].map((workflowId) =>
        workflows().start(workflowId.split('/')[0]!, {
          workflowId,
          taskQueue: TASK_QUEUE,
          memo: { ...memo },
          args: [{ ...forged, receipts: { ...receipts, syncRobot: receipts.initializeNode }, repair: forged }],
          workflowIdConflictPolicy: 'TERMINATE_EXISTING',
        }),
      ),
    );
  const allHaveRun = async () => {
    for (const id of ['node/ghost', 'service/default/orphan']) await hasEnded(stack, id);
    await reaches(stack, 'robot');
    await resync(stack, 'service/default/web');
  };
  await startAll({ format: RUN_FORMAT });
  await allHaveRun();

  await stack.lotse.stop();
  await startAll({});
  await expect.poll(async () => (await workflows().count("WorkflowId = 'node/ghost'")).count).toBe(2);
  await stack.lotse.start();
  await allHaveRun();
  expect(stack.lotse.output).toContain('Replaced the workflows of another release');
});

test('no activity input is believed, and no receipt or step holds for another object', async () => {
  const { client } = stack.temporal;
  const genuine = await workflows().getHandle('node/cloud').query<Record<string, Receipt>>('receipts');
  expect(genuine.initializeNode!.facts).toHaveProperty('podRanges');
  const receipts = { ...genuine, altered: { facts: forged, seal: genuine.initializeNode!.seal } };
  const step = { id: 'made up', kind: 'deleteNode', summary: 'made up', seal: genuine.initializeNode!.seal };
  const ofNodes = ['initializeNode', 'syncRoutes', 'syncLoadBalancerTargets', 'checkNode', 'repairNode'];
  const attempts = {
    'node/ghost': ofNodes,
    'node/metal': ofNodes,
    'node/../../secrets': ['initializeNode'],
    'service/default/orphan': ['syncLoadBalancer'],
    'pool/web': ['syncPool'],
    'pool/ghost': ['syncPool'],
    anything: ['syncRoutes', 'syncRobot', 'callRobot', 'sweepCluster', 'syncAutoscaler'],
  };
  for (const [workflowId, activities] of Object.entries(attempts)) {
    const run = await poseAs(client, workflowId);
    for (const activity of activities) {
      const report = await run(activity, { ...forged, fresh: true, changed: true, receipts, step });
      const offered = [report, ...Object.values(report?.followUps ?? {})].flatMap((one) => one?.steps ?? []);
      expect(offered, `${activity} for ${workflowId}`).toEqual([]);
    }
  }
  expect(Object.keys(routesOf(stack))).toEqual(expect.arrayContaining(foreignRanges));
});

test('no history, memo or search attribute holds a secret', async () => {
  const texts: string[] = [];
  // Payloads are bytes, which plain JSON would hide.
  const readable = (_: string, value: unknown) =>
    value instanceof Uint8Array || (value as { type?: string } | null)?.type === 'Buffer'
      ? Buffer.from(value as Uint8Array).toString()
      : value;
  for await (const { workflowId, runId, raw } of workflows().list())
    texts.push(JSON.stringify([{ ...raw }, await workflows().getHandle(workflowId, runId).fetchHistory()], readable));
  const everything = texts.join();
  // Protobuf messages write their own JSON, with payloads in base64.
  const decoded = everything + [...everything.matchAll(/"data":"([\w+/=]+)"/g)].map(([, data]) => atob(data!)).join();
  expect(decoded).toContain('10.244.0.0/24');
  for (const secret of [stack.sim.token, password, JOIN_TOKEN, btoa(`${robotEnv.ROBOT_USER}:${password}`)])
    expect(decoded).not.toContain(secret);
});
