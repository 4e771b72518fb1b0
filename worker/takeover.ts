// Temporal learns that a worker is gone only from timeouts. A new leader knows it already.
import type { Client } from '@temporalio/client';
import type { temporal } from '@temporalio/proto';
import { SECOND } from '../lib/time.js';
import { millisecondsOf } from './timestamps.js';
import { promptly, runningWorkflows } from './temporal-client.js';

/** The heartbeat timeout that the workflows give their activities. */
const HEARTBEAT_TIMEOUT = 4 * SECOND;
/** An attempt that is this close to its timeout is left to it, or the next attempt might be the one that is failed. */
const MARGIN = SECOND / 2;
const CONCURRENCY = 8;

type PendingActivity = temporal.api.workflow.v1.IPendingActivityInfo;

/**
 * Fails the attempts that were under way in a process that had died by `diedBy`, so that Temporal retries them now.
 * Returns how many. Whatever this misses still times out.
 */
export async function retryOrphans(client: Client, diedBy: number): Promise<number> {
  const isWorthwhile = (): boolean => Date.now() < diedBy + HEARTBEAT_TIMEOUT - MARGIN;
  if (!isWorthwhile()) return 0;
  const { namespace } = client.options;
  const service = client.workflowService;
  const failure = { message: 'Its worker has died', applicationFailureInfo: { type: 'WorkerDied' } };
  const ids = [...(await runningWorkflows(client)).keys()];
  let count = 0;
  const retryAll = async (): Promise<void> => {
    for (let workflowId = ids.shift(); workflowId !== undefined && isWorthwhile(); workflowId = ids.shift()) {
      const found = await service.describeWorkflowExecution({ namespace, execution: { workflowId } });
      const runId = found.workflowExecutionInfo?.execution?.runId;
      for (const activity of found.pendingActivities) {
        if (!isOrphan(activity, diedBy, Date.now())) continue;
        const { activityId } = activity;
        // The call names no attempt, so it must not outlast this one, as it could in a queue or through gRPC's retries.
        await client.withDeadline(Date.now() + MARGIN, () =>
          service.respondActivityTaskFailedById({ namespace, workflowId, runId, activityId, failure }),
        );
        count++;
      }
    }
  };
  await promptly(client, () => Promise.allSettled(Array.from({ length: CONCURRENCY }, retryAll)));
  return count;
}

/** A last attempt, as each call to Robot is, has no retry to hasten. */
export function isOrphan(activity: PendingActivity, diedBy: number, now: number): boolean {
  const startedAt = millisecondsOf(activity.lastStartedTime) ?? Infinity;
  const aliveAt = Math.max(startedAt, millisecondsOf(activity.lastHeartbeatTime) ?? 0);
  const hasRetry = (activity.attempt ?? 0) < (activity.maximumAttempts ?? 0);
  return hasRetry && aliveAt < diedBy && now < aliveAt + HEARTBEAT_TIMEOUT - MARGIN;
}
