// The built workflows on a real Temporal. The activities only take notes, so that each pass can be accounted for.
import { fileURLToPath } from 'node:url';
import { Context } from '@temporalio/activity';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startTemporal, type Temporal } from '../../testkit/stack/temporal.js';
import { retryDelay } from '../../workflows/delays.js';
import { newLoop } from '../../workflows/loop.js';
import type { Status } from '../../workflows/messages.js';
import { sized } from '../support/scale.js';

const taskQueue = 'signals';
const done = { changes: [], problems: [] };
const failure = { changes: [], problems: [{ severity: 'failed', reason: 'Refused', message: 'no luck' }] };

let temporal: Temporal;
let stopWorker: () => Promise<void>;
/** By workflow ID, for an earlier test's workflow may still have a pass to make. */
const onActivity = new Map<string, (name: string) => object | Promise<object>>();

beforeAll(async () => {
  temporal = await startTemporal();
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
  const connection = await NativeConnection.connect({ address: temporal.address });
  const names = ['syncLoadBalancer', 'initializeNode', 'syncRoutes'];
  const answer = (name: string) => onActivity.get(Context.current().info.workflowExecution!.workflowId)!(name);
  const worker = await Worker.create({
    connection,
    taskQueue,
    maxHeartbeatThrottleInterval: '1 second',
    workflowBundle: { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) },
    activities: Object.fromEntries(names.map((name) => [name, async () => answer(name)])),
  });
  const running = worker.run();
  stopWorker = async () => {
    worker.shutdown();
    await running;
    await connection.close();
  };
});
afterAll(async () => {
  await stopWorker?.();
  await temporal?.close();
});

const handle = (workflowId: string) => temporal.client.workflow.getHandle(workflowId);
const statusOf = (workflowId: string) => handle(workflowId).query<Status>('status');
const wake = (workflowId: string, revision = 'first') => handle(workflowId).signal('wake', { revision });

async function flood(workflowId: string, signals: number) {
  const sender = async () => {
    while (signals-- > 0) await wake(workflowId);
  };
  await Promise.all(Array.from({ length: 16 }, sender));
}

/** As a run that follows so many failures would begin, with its next attempt due. */
const afterFailures = (failures: number) => ({
  ...newLoop(),
  urgent: false,
  revision: 'first',
  failures,
  nextPassAt: 0,
});

const SIGNALS = sized(600, 10_000);

test(`${SIGNALS} signals leave the history bounded and lose no wake-up`, { timeout: 600_000 }, async () => {
  const id = 'service/default/flooded';
  let [version, seen, passes] = [0, 0, 0];
  onActivity.set(id, () => {
    seen = version;
    passes++;
    return done;
  });
  await temporal.client.workflow.start('service', { workflowId: id, taskQueue });
  // The last signal of each burst is the only news of its version, and meets the workflow in whatever state it is in.
  for (let burst = 0; burst < SIGNALS / 200; burst++) {
    await flood(id, 199);
    version++;
    await wake(id);
    await expect.poll(() => seen, { interval: 5 }).toBe(version);
  }

  const signalsInHistory = async () => {
    let signals = 0;
    for (let runId: string | null | undefined = (await handle(id).describe()).runId; runId;) {
      const events = (await temporal.client.workflow.getHandle(id, runId).fetchHistory()).events!;
      expect(events.length).toBeLessThan(1500);
      signals += events.filter((event) => event.workflowExecutionSignaledEventAttributes).length;
      runId = events[0]!.workflowExecutionStartedEventAttributes!.continuedExecutionRunId;
    }
    return signals;
  };
  // A signal that meets a running workflow task enters the history only when that task ends.
  await expect.poll(signalsInHistory).toBeGreaterThanOrEqual(SIGNALS);
  expect(passes).toBeLessThan(SIGNALS / 2);
});

test('the wait after a failure holds under signals and across runs, until the object changes', async () => {
  const id = 'service/default/failing';
  let passes = 0;
  onActivity.set(id, () => (++passes === 1 ? failure : done));
  const args = [{ loop: afterFailures(9) }];
  const { firstExecutionRunId } = await temporal.client.workflow.start('service', { workflowId: id, taskQueue, args });
  await expect.poll(() => statusOf(id)).toMatchObject({ state: 'failed' });
  const waiting = await statusOf(id);

  await flood(id, 600);
  await expect.poll(async () => (await handle(id).describe()).runId).not.toBe(firstExecutionRunId);
  expect(await statusOf(id)).toEqual(waiting);
  expect(passes).toBe(1);

  await wake(id, 'second');
  await expect.poll(() => statusOf(id)).toMatchObject({ state: 'ready' });
});

test('a wake-up that must wait is acted on by the next run, once the wait is over', async () => {
  const id = 'node/failing';
  const calls: { name: string; at: number; runId?: string }[] = [];
  let failedAt = Infinity;
  onActivity.set(id, async (name) => {
    calls.push({ name, at: Date.now(), runId: Context.current().info.workflowExecution?.runId });
    if (name === 'initializeNode') return { ...done, podRanges: ['10.244.0.0/24'] };
    if (calls.length > 2) return done;
    // Signals that come during the failing pass make the history long just as the wait begins.
    const heartbeat = setInterval(Context.current().heartbeat, 500);
    await flood(id, 520).finally(() => clearInterval(heartbeat));
    failedAt = Date.now();
    return failure;
  });
  const state = { loop: afterFailures(1), podRanges: [], currentRanges: [], reports: {} };
  await temporal.client.workflow.start('node', { workflowId: id, taskQueue, args: [state] });

  // The timer alone would repeat only the step that failed.
  const pass = ['initializeNode', 'syncRoutes'];
  await expect.poll(() => calls.map(({ name }) => name)).toEqual([...pass, ...pass]);
  expect(calls[2]!.runId).not.toBe(calls[0]!.runId);
  expect(calls[2]!.at).toBeGreaterThanOrEqual(failedAt + retryDelay(1));
});
