// Records histories of every workflow for the replay test: `npm run build && npx tsx scripts/record-histories.ts`.
// It replaces those of the version in package.json, and leaves those of other versions alone.
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { historyToJSON } from '@temporalio/common/proto-utils';
import type { Status } from '../workflows/messages.js';
import { groupsFile, poolEnv, poolValues, setGroups } from '../testkit/pools/groups.js';
import { isTainted, startStack, waitFor } from '../testkit/stack/index.js';

/** The server suggests continuing as new after this many events, which keeps the files small. */
const EVENTS_A_RUN = 60;
const patiently = { timeoutMs: 60_000, intervalMs: 200 };

const stack = await startStack({
  temporal: { args: [`--dynamic-config-value=limit.historyCount.suggestContinueAsNew=${EVENTS_A_RUN}`] },
  chartValues: poolValues,
  lotse: {
    env: {
      ROBOT_ENABLED: 'true',
      ROBOT_USER: '#ws+simulator',
      ROBOT_PASSWORD: 'simulator',
      LOTSE_ROBOT_HOUR: '6m',
      ...poolEnv,
    },
  },
});
const { sim, kube, network, temporal } = stack;
const workflows = temporal.client.workflow;

try {
  await stack.lotse.start();
  await stack.join('anchor');
  await Promise.all([lifeOfCloudNode(), lifeOfRobotNode(), configureAutoscaler()]);
  await lifeOfService();
  await sweepStrayRoute();
  for (const id of ['sweep', 'robot', 'autoscaler', 'pool/web']) await continueAsNew(id);
  await save([
    'node/cloud',
    'node/dedicated',
    'node/late',
    'service/default/web',
    'sweep',
    'robot',
    'autoscaler',
    'pool/web',
  ]);
} finally {
  await stack.stop();
}

async function lifeOfCloudNode(): Promise<void> {
  const podCIDR = '10.244.100.0/24';
  const refusal = sim.faults.failAction({
    path: '*/add_route',
    when: ({ body }) => JSON.stringify(body).includes(podCIDR),
  });
  await stack.join('cloud', { podCIDR });
  await reaches('node/cloud', 'failed');
  refusal.clear();
  await reaches('node/cloud', 'ready');
  await continueAsNew('node/cloud');
  sim.servers.update('cloud', { status: 'off' });
  await kube.setReady('cloud', 'Unknown');
  await waitFor(
    'the shutdown taint',
    async () => JSON.stringify(await kube.getNode('cloud')).includes('/shutdown'),
    patiently,
  );
  sim.servers.remove('cloud');
  await ends('node/cloud');
}

async function lifeOfRobotNode(): Promise<void> {
  const outage = sim.faults.error({ api: 'robot', times: 1 }, { status: 503 });
  const { server_number } = sim.robot.add({ server_name: 'dedicated' });
  await kube.createNode('dedicated');
  await outage.reached;
  await waitFor('the Robot Node', async () => !isTainted(await kube.getNode('dedicated')), patiently);
  sim.robot.remove(server_number);
  await kube.setReady('dedicated', 'Unknown');
  await ends('node/dedicated');
}

async function lifeOfService(): Promise<void> {
  const id = 'service/default/web';
  const refusal = sim.faults.error({ method: 'POST', path: '/load_balancers' }, { status: 503 });
  await kube.createService('web');
  await reaches(id, 'failed');
  refusal.clear();
  await reaches(id, 'ready');
  await hangingTarget();
  await kube.patchService('web', { metadata: { annotations: { 'load-balancer.hetzner.cloud/protocol': 'smtp' } } });
  await reaches(id, 'blocked');
  await continueAsNew(id);
  await kube.deleteService('web');
  await ends(id);
}

/** A Node that is woken while its target hangs. */
async function hangingTarget(): Promise<void> {
  const hanging = sim.faults.hold({ path: '*/add_target', times: 1 }, 'before');
  await stack.join('late');
  await hanging.reached;
  await workflows.getHandle('node/late').signal('resync');
  await waitFor('the resync', async () => (await statusOf('node/late'))?.lastResyncAt, patiently);
  hanging.clear();
  await reaches('node/late', 'ready');
}

async function configureAutoscaler(): Promise<void> {
  await reaches('autoscaler', 'waiting');
  await setGroups(stack, 'pools: 7');
  await reaches('autoscaler', 'blocked');
  // The pool's server never joins, so its workflow waits.
  await setGroups(stack, groupsFile({ name: 'web' }));
  await reaches('pool/web', 'waiting');
}

async function sweepStrayRoute(): Promise<void> {
  const outage = sim.faults.error({ path: '/servers' }, { status: 503 });
  await workflows.getHandle('sweep').signal('wake', { urgent: true });
  await reaches('sweep', 'failed');
  sim.networks.addRoute(network.id, { destination: '10.244.200.0/24', gateway: '10.0.0.200' });
  outage.clear();
  await waitFor('the stray route to go', () => sim.networks.get(network.id).routes.length === 2, patiently);
  await reaches('sweep', 'ready');
}

function statusOf(id: string): Promise<Status | undefined> {
  return workflows
    .getHandle(id)
    .query<Status>('status')
    .catch(() => undefined);
}

async function reaches(id: string, state: Status['state']): Promise<void> {
  await waitFor(`${id} to be ${state}`, async () => (await statusOf(id))?.state === state, patiently);
}

async function ends(id: string): Promise<void> {
  await waitFor(
    `${id} to end`,
    async () => (await workflows.getHandle(id).describe()).status.name === 'COMPLETED',
    patiently,
  );
}

async function continueAsNew(id: string): Promise<void> {
  const handle = workflows.getHandle(id);
  const hasContinued = async (): Promise<boolean> => {
    await handle.signal('wake', { urgent: true });
    const { runId, raw } = await handle.describe();
    return runId !== raw.workflowExecutionInfo?.firstRunId;
  };
  await waitFor(`${id} to continue as new`, hasContinued, patiently);
}

/** One file for each run, with one event on each line. */
async function save(ids: string[]): Promise<void> {
  const { version } = JSON.parse(await readFile(new URL('../package.json', import.meta.url), 'utf8')) as {
    version: string;
  };
  const dir = new URL(`../test/histories/${version}/`, import.meta.url);
  await rm(dir, { recursive: true, force: true });
  await mkdir(dir, { recursive: true });
  for (const id of ids) {
    for (const [index, events] of (await runsOf(id)).entries()) {
      const name = `${id.replaceAll('/', '-')}-${index + 1}.json`;
      await writeFile(
        new URL(name, dir),
        `{"events":[\n${events.map((event) => JSON.stringify(event, anonymous)).join(',\n')}\n]}\n`,
      );
      console.log(`${name}: ${events.length} events`);
    }
  }
}

async function runsOf(id: string): Promise<unknown[][]> {
  const runs = [];
  for await (const run of workflows.list({ query: `WorkflowId = '${id}'` })) runs.push(run);
  runs.sort((a, b) => a.startTime.getTime() - b.startTime.getTime());
  const histories = await Promise.all(runs.map(({ runId }) => workflows.getHandle(id, runId).fetchHistory()));
  return histories.map((history) => (JSON.parse(historyToJSON(history)) as { events: unknown[] }).events);
}

/** Workers name themselves and their sticky queues `<pid>@<host>`, and stack traces hold paths. */
function anonymous(key: string, value: unknown): unknown {
  if (key === 'stackTrace') return undefined;
  return typeof value === 'string' && /^\d+@/.test(value) ? 'lotse' : value;
}
