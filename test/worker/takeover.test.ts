import { AsyncLocalStorage } from 'node:async_hooks';
import proto from '@temporalio/proto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isOrphan, retryOrphans } from '../../worker/takeover.js';

const timestamp = (ms: number) =>
  proto.google.protobuf.Timestamp.fromObject({ seconds: Math.floor(ms / 1000), nanos: (ms % 1000) * 1e6 });

const diedBy = 100_000;
const running = { attempt: 1, maximumAttempts: 3, lastStartedTime: timestamp(diedBy - 1000) };
const old = { ...running, lastStartedTime: timestamp(diedBy - 60_000) };

test.each([
  ['began before the death', running, true],
  ['began long before it, and had a heartbeat since', { ...old, lastHeartbeatTime: timestamp(diedBy - 1000) }, true],
  ['is about to time out', { ...old, lastHeartbeatTime: timestamp(diedBy - 2800) }, false],
  ['has not begun', { ...running, lastStartedTime: null }, false],
  ['began after the death', { ...running, lastStartedTime: timestamp(diedBy + 1) }, false],
  ['has had a heartbeat after it', { ...running, lastHeartbeatTime: timestamp(diedBy + 1) }, false],
  ['is the last', { ...running, maximumAttempts: 1 }, false],
])('is an attempt failed, so that it is retried, if it %s', (_, activity, expected) => {
  expect(isOrphan(activity, diedBy, diedBy + 1000)).toBe(expected);
});

test('the call that fails an attempt ends before Temporal would start the next one', async () => {
  vi.useFakeTimers({ now: diedBy + 2400, toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const deadline = new AsyncLocalStorage<number>();
  const deadlines: unknown[] = [];
  const client = {
    options: {},
    withDeadline: (at: number, call: () => unknown) => deadline.run(at, call),
    workflow: { list: () => [{ workflowId: 'sweep' }] },
    workflowService: {
      describeWorkflowExecution: () => ({ pendingActivities: [running] }),
      respondActivityTaskFailedById: () => deadlines.push(deadline.getStore()),
    },
  };

  expect(await retryOrphans(client as never, diedBy)).toBe(1);
  expect(deadlines[0]).toBeLessThanOrEqual(diedBy - 1000 + 4000);
});
