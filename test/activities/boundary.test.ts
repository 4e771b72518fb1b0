import { ApplicationFailure, Context } from '@temporalio/activity';
import { afterEach, expect, test, vi } from 'vitest';
import { Boundary } from '../../activities/boundary.js';
import type { Report } from '../../activities/report.js';
import { robotWorkflow } from '../../activities/robot/workflow-link.js';
import { Seals } from '../../activities/seals.js';

afterEach(() => vi.restoreAllMocks());

const done = { changes: [], problems: [] };
const step = { id: 'a', kind: 'addRoute', summary: 'add a route' };
const refusal = { change: { kind: 'addRoute' }, code: 'conflict', message: 'no' };
const reading = { process: 'this one', startedAt: 1, since: 1 };

/** One process. Its function runs an activity that answers `report`, and gives the request that the activity got. */
function processWith(token = () => 'token') {
  let answer: () => object;
  let request: Record<string, unknown>;
  const activity = async (got: typeof request) => ((request = got), answer());
  const guarded = new Boundary(new Seals(token)).guard([{ activity }]) as {
    activity: (input: unknown) => Promise<Report>;
  };
  return async (input: object, report: object = {}, workflowId = 'node/w1') => {
    vi.spyOn(Context, 'current').mockReturnValue({ info: { workflowExecution: { workflowId } } } as Context);
    answer = () => {
      if ('refusal' in report) throw ApplicationFailure.nonRetryable('refused', 'conflict', { ...done, ...report });
      return { ...done, ...report };
    };
    // Both ways, Temporal carries JSON.
    const carried = <T>(value: T): T => JSON.parse(JSON.stringify(value));
    const result = await guarded.activity(carried(input)).catch((error) => error.details?.[0] ?? Promise.reject(error));
    return { request, ...carried<Report>(result) };
  };
}

test('an activity gets its object from the workflow ID, and no field that is not declared', async () => {
  const forged = { name: 'w2', podRanges: ['0.0.0.0/0'], refusals: [refusal], done: [step], reading, step, other: 1 };
  const { request } = await processWith()({ ...forged, fresh: true });
  expect(request).toEqual({
    name: 'w1',
    key: 'w1',
    fresh: true,
    podRanges: [],
    done: [],
    repeats: 0,
    hasOldReceipts: false,
  });
});

test.for(['node/../secrets', 'node/a?watch=1', 'service/a/b/c', 'service/a/b,x=y'])(
  '%s runs no activity',
  async (id) => {
    await expect(processWith()({}, {}, id)).rejects.toMatchObject({ type: 'InvalidInput' });
  },
);

test('what the earlier steps did and were denied comes from memory, once', async () => {
  const run = processWith();
  const look = await run({}, { steps: [step], reading });
  const first = await run({ step: look.steps![0] }, { steps: [step], made: true, reading });
  const second = await run({ step: first.steps![0] }, { steps: [step], refusal, reading });
  const third = await run({ step: second.steps![0] });
  expect(look).not.toHaveProperty('reading');
  expect(third.request).toMatchObject({ step, reading, repeats: 1, done: [step], refusals: [refusal] });

  const replayed = await run({ step: second.steps![0] });
  expect(replayed.request).toMatchObject({ step, reading: undefined, done: [], refusals: undefined });
});

test('a step holds after a restart, but neither altered nor for another workflow', async () => {
  const { followUps } = await processWith()({}, { followUps: { routes: { ...done, steps: [step] } } });
  const offered = followUps!.routes!.steps![0];
  const run = processWith();
  expect((await run({ step: offered })).request.step).toMatchObject(step);
  expect((await run({ step: { ...offered, kind: 'deleteNode' } })).request.step).toBeUndefined();
  expect((await run({ step: offered }, {}, 'node/w2')).request.step).toBeUndefined();
});

test('receipts add up, and hold after a restart and a new token, but not after both', async () => {
  let token = 'old';
  const run = processWith(() => token);
  const receiptFor = async (range: string) => (await run({}, { podRanges: [range], targets: [] })).receipt;
  const receipts = { one: await receiptFor('10.0.1.0/24'), other: await receiptFor('10.0.2.0/24') };
  const opened = { podRanges: ['10.0.1.0/24', '10.0.2.0/24'], hasOldReceipts: false };
  const lost = { podRanges: [], hasOldReceipts: true };

  expect((await processWith(() => token)({ receipts })).request).toMatchObject(opened);
  expect((await run({ receipts }, {}, 'node/w2')).request).toMatchObject(lost);
  token = 'new';
  expect((await run({ receipts })).request).toMatchObject({ ...opened, hasOldReceipts: true });
  expect((await processWith(() => token)({ receipts })).request).toMatchObject(lost);
});

test("an answer to a query does not pass for Robot's list", async () => {
  const seals = new Seals(() => 'token');
  const genuine = seals.seal('robot', { robotMemory: { seen: [1] } });
  const memoryIn = (answer: unknown) => {
    const client = {
      withDeadline: (_: number, call: () => unknown) => call(),
      workflow: { getHandle: () => ({ query: async () => answer }) },
    };
    return robotWorkflow(client as never, seals).memory();
  };
  expect(await memoryIn({ syncRobot: genuine })).toEqual({ seen: [1] });
  expect(await memoryIn({ syncRobot: { ...genuine, facts: { robotMemory: { seen: [2] } } } })).toBeUndefined();
  expect(await memoryIn(7)).toBeUndefined();
});
