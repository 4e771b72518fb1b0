// The built workflows on a real Temporal. The activities are stubs that take notes, so that each can be accounted for.
import { fileURLToPath } from 'node:url';
import { Context } from '@temporalio/activity';
import { defaultPayloadConverter } from '@temporalio/common';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { ActivityInput, Report } from '../../activities/report.js';
import { RUN_FORMAT } from '../../lib/workflow-ids.js';
import { startTemporal, type Temporal } from '../../testkit/stack/temporal.js';
import type { Status } from '../../workflows/messages.js';
import { retryDelay } from '../../workflows/schedule.js';
import { afterFailures } from '../support/loop-state.js';
import { sized, slow } from '../support/scale.js';

const taskQueue = 'stubs';
const done: Report = { changes: [], problems: [] };
const failure: Report = { changes: [], problems: [{ severity: 'failed', reason: 'Refused', message: 'no luck' }] };
const withStep = (summary: string): Report => ({ ...done, steps: [{ id: summary, kind: 'any', summary }] });

interface Call extends ActivityInput {
  name: string;
  at: number;
  runId?: string;
}
type Stub = (call: Call) => object | undefined | Promise<object | undefined>;

let temporal: Temporal;
let stopWorker: () => Promise<void>;
/** By workflow ID, for an earlier test's workflow may still have work to do. */
const stubs = new Map<string, Stub>();

beforeAll(async () => {
  temporal = await startTemporal();
  Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
  const connection = await NativeConnection.connect({ address: temporal.address });
  const names = [
    'syncLoadBalancer',
    'initializeNode',
    'syncRoutes',
    'syncLoadBalancerTargets',
    'checkNode',
    'repairNode',
  ];
  const activity = (name: string) => async (input: ActivityInput) => {
    const { info, heartbeat } = Context.current();
    const { workflowId, runId } = info.workflowExecution!;
    const beating = setInterval(heartbeat, 500);
    try {
      return (await stubs.get(workflowId)!({ ...input, name, runId, at: Date.now() })) ?? done;
    } finally {
      clearInterval(beating);
    }
  };
  const worker = await Worker.create({
    connection,
    taskQueue,
    maxHeartbeatThrottleInterval: '1 second',
    shutdownForceTime: '5 seconds',
    workflowBundle: { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) },
    activities: Object.fromEntries(names.map((name) => [name, activity(name)])),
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

async function start(workflowId: string, stub: Stub, input?: object) {
  const calls: Call[] = [];
  stubs.set(workflowId, (call) => (calls.push(call), stub(call)));
  const type = workflowId.split('/')[0]!;
  const memo = { format: RUN_FORMAT };
  const handle = await temporal.client.workflow.start(type, {
    workflowId,
    taskQueue,
    memo,
    args: input ? [input] : [],
  });
  const wake = (wakeUp: object = {}) => handle.signal('wake', { revision: 'first', ...wakeUp });
  const status = () => handle.query<Status>('status');
  return {
    handle,
    calls,
    wake,
    status,
    names: () => calls.map(({ name }) => name),
    reaches: (state: Status['state']) => expect.poll(status).toMatchObject({ state }),
    hasContinued: async () => (await handle.describe()).runId !== handle.firstExecutionRunId,
    async flood(signals: number) {
      const sender = async () => {
        while (signals-- > 0) await wake();
      };
      await Promise.all(Array.from({ length: 16 }, sender));
    },
  };
}

/** An activity that hangs until the test lets it go. */
function gate() {
  let open = () => {};
  const opened = new Promise<undefined>((resolve) => (open = () => resolve(undefined)));
  return { open, opened };
}

describe('a Node', () => {
  test('is initialised, routed and made a target, and is cleaned up after by its receipts', async () => {
    const receipt = { facts: { podRanges: ['10.244.0.0/24'] }, seal: 'sealed' };
    let isDeleted = false;
    const node = await start('node/life', ({ name }) => {
      if (name !== 'initializeNode') return { ...done, made: true, changes: [name] };
      const followUps = { routes: withStep('route'), 'targets/default/web': withStep('target') };
      return { ...done, followUps, ...(isDeleted ? { absent: true } : { receipt, providerId: 'hcloud://1' }) };
    });
    await node.reaches('ready');
    expect(node.calls[0]).toMatchObject({ name: 'initializeNode', isNew: true, fresh: false });
    expect(node.calls.slice(1).sort((a, b) => a.name.localeCompare(b.name))).toMatchObject([
      { name: 'syncLoadBalancerTargets', service: 'default/web', step: { id: 'target' } },
      { name: 'syncRoutes', step: { id: 'route' } },
    ]);
    expect((await node.status()).recentChanges).toHaveLength(2);
    expect((await node.handle.describe()).memo).toMatchObject({ status: { state: 'ready', server: 'hcloud://1' } });

    isDeleted = true;
    await node.wake({ urgent: true });
    await node.handle.result();
    const cleanUp = node.calls.slice(3);
    expect(cleanUp.map(({ receipts }) => Object.values(receipts).at(-1))).toEqual([receipt, receipt, receipt]);
  });

  test('forgets a pod range only once its route is gone', async () => {
    let [seal, routes] = ['old', done];
    const node = await start('node/renumbered', () => ({
      ...done,
      receipt: { facts: {}, seal },
      followUps: { routes },
    }));
    const sealsAtNextLook = async () => {
      const count = node.calls.length;
      await node.wake({ urgent: true });
      await expect.poll(() => node.calls.length).toBeGreaterThan(count);
      await node.reaches(routes === done ? 'ready' : 'waiting');
      return [...new Set(Object.values(node.calls[count]!.receipts).map((one) => one.seal))].sort();
    };
    await node.reaches('ready');
    [seal, routes] = ['new', { ...done, problems: [{ severity: 'waiting', reason: 'Queued', message: 'later' }] }];
    expect(await sealsAtNextLook()).toEqual(['old']);
    routes = done;
    expect(await sealsAtNextLook()).toEqual(['new', 'old']);
    expect(await sealsAtNextLook()).toEqual(['new']);
  });

  test('repeats on a timer only the sync that asked for it', async () => {
    let tries = 0;
    const node = await start('node/retried', ({ name }) => {
      if (name === 'initializeNode') return { ...done, followUps: { routes: null, check: null } };
      return name === 'syncRoutes' && ++tries === 1 ? failure : done;
    });
    await expect.poll(() => tries).toBe(2);
    await node.reaches('ready');
    expect(node.names().sort()).toEqual(['checkNode', 'initializeNode', 'syncRoutes', 'syncRoutes']);
    const [first, second] = node.calls.filter(({ name }) => name === 'syncRoutes');
    expect([first!.repeated, second!.repeated, second!.at - first!.at >= retryDelay(0)]).toEqual([false, true, true]);
  });

  test('is powered on while a load balancer hangs, however long its history is', async () => {
    const loadBalancer = gate();
    let needsRepair = false;
    const node = await start('node/stuck', ({ name, step }) => {
      if (name === 'syncLoadBalancerTargets' && step) return loadBalancer.opened;
      if (name !== 'initializeNode') return done;
      return { ...done, followUps: needsRepair ? { repair: null } : { 'targets/default/web': withStep('hangs') } };
    });
    await node.flood(520);
    needsRepair = true;
    await node.wake({ urgent: true });
    await expect.poll(node.names).toContain('repairNode');
    expect(await node.hasContinued()).toBe(false);

    // What the hanging step has done is unknown, so its sync looks again, here in the next run.
    const count = node.calls.length;
    loadBalancer.open();
    await expect.poll(node.hasContinued).toBe(true);
    await node.reaches('ready');
    expect(node.calls.slice(count)).toContainEqual(expect.objectContaining({ name: 'syncLoadBalancerTargets' }));
    expect((await node.handle.describe()).memo).toMatchObject({ format: RUN_FORMAT });
  });

  test('that is deleted keeps its workflow while its server is off', async () => {
    let isOff = true;
    const node = await start('node/off', ({ name }) => {
      if (name === 'initializeNode') return { ...done, absent: true, followUps: { repair: null } };
      return { ...done, nextAt: isOff ? Date.now() : undefined };
    });
    await expect.poll(() => node.calls.length).toBeGreaterThan(2);
    isOff = false;
    await node.handle.result();
  });
});

describe('a Service', () => {
  const SIGNALS = sized(600, 10_000);

  test(`keeps a bounded history and loses no wake-up under ${SIGNALS} signals`, { timeout: 600_000 }, async () => {
    let [version, seen] = [0, 0];
    const service = await start('service/default/flooded', () => void (seen = version));
    // The last signal of each burst is the only news of its version, and meets the workflow in whatever state it is in.
    for (let burst = 0; burst < SIGNALS / 200; burst++) {
      await service.flood(199);
      version++;
      await service.wake();
      await expect.poll(() => seen, { interval: 5 }).toBe(version);
    }

    const signalsInHistory = async () => {
      let signals = 0;
      for (let runId: string | null | undefined = (await service.handle.describe()).runId; runId;) {
        const { events } = await temporal.client.workflow.getHandle(service.handle.workflowId, runId).fetchHistory();
        expect(events!.length).toBeLessThan(1500);
        signals += events!.filter((event) => event.workflowExecutionSignaledEventAttributes).length;
        runId = events![0]!.workflowExecutionStartedEventAttributes!.continuedExecutionRunId;
      }
      return signals;
    };
    // A signal that meets a running workflow task enters the history only when that task ends.
    await expect.poll(signalsInHistory).toBeGreaterThanOrEqual(SIGNALS);
    expect(service.calls.length).toBeLessThan(SIGNALS / 2);
  });

  test('waits out a failure under signals and across runs, until the object changes', async () => {
    let tries = 0;
    const input = afterFailures(9, 'first');
    const service = await start('service/default/failing', () => (++tries === 1 ? failure : done), input);
    await service.reaches('failed');
    const waiting = await service.status();

    await service.flood(520);
    await expect.poll(service.hasContinued).toBe(true);
    expect([await service.status(), tries]).toEqual([waiting, 1]);

    await service.wake({ revision: 'second' });
    await service.reaches('ready');
  });

  test.for(['during', 'before'])('retries a failed failover that comes %s a long back-off', async (when) => {
    const mainLook = gate();
    let failovers = 0;
    const stub: Stub = async ({ nodesOnly }) => {
      if (nodesOnly) return ++failovers === 1 ? failure : done;
      await mainLook.opened;
      return failure;
    };
    const service = await start(`service/default/${when}`, stub, afterFailures(9, 'first'));
    await expect.poll(service.names).toHaveLength(1);
    if (when === 'before') await service.wake({ targetsDue: true });
    mainLook.open();
    await service.reaches('failed');
    if (when === 'during') await service.wake({ targetsDue: true });
    await expect.poll(() => failovers).toBe(2);
    expect(service.calls).toHaveLength(3);
  });

  test("shows a rollout's phase, names its timer for it, and bypasses caches only for the resync itself", async () => {
    const phase = 'changeNetwork: bridge';
    const service = await start('service/default/rolling', ({ fresh }) => {
      const problem = { severity: 'waiting', reason: 'Waiting', message: 'for health', wait: { phase } };
      return { ...done, problems: [{ ...problem, retryAt: Date.now() + (fresh ? 0 : 60_000) }] };
    });
    await expect.poll(service.status).toMatchObject({ state: 'waiting', phase });
    const timer = (await service.handle.fetchHistory()).events!.find((event) => event.timerStartedEventAttributes)!;
    expect(defaultPayloadConverter.fromPayload(timer.userMetadata!.summary!)).toBe(phase);

    await service.handle.signal('resync');
    await expect.poll(() => service.calls.map(({ fresh }) => fresh)).toEqual([false, true, false]);
  });

  test('gives up on a plan that never holds still', slow, async () => {
    const service = await start('service/default/restless', () => withStep('never made'), afterFailures(9, 'first'));
    await expect.poll(service.status, { interval: 500 }).toMatchObject({ problems: [{ reason: 'NoProgress' }] });
  });
});
