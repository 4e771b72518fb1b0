// How a workflow runs one activity.
import {
  ActivityFailure,
  ApplicationFailure,
  isCancellation,
  rootCause,
  scheduleActivity,
  type ActivityOptions,
} from '@temporalio/workflow';
import type { Activities } from '../activities/kinds.js';
import type { Report } from '../activities/report.js';
import { asSummary } from './show.js';

export type ActivityName = keyof Activities;

const defaults: ActivityOptions = {
  // An activity may queue behind a hundred routes, or wait for request budget. The heartbeat finds a dead one.
  startToCloseTimeout: '30 minutes',
  heartbeatTimeout: '4 seconds',
  // Only an attempt that lost its worker is retried here. Every other failure waits on a workflow timer.
  // A frozen worker's two open polls each swallow one, and it takes a retry to record what the first may have written.
  retry: { initialInterval: '100 ms', maximumAttempts: 5 },
};

/** Runs an activity as the row `summary` of the timeline. A failed one gives a report like any other. */
export async function runActivity(
  name: ActivityName,
  input: object,
  summary: string,
  options?: ActivityOptions,
): Promise<Report> {
  const scheduledAt = Date.now();
  const work = scheduleActivity<Report>(name, [input], { ...defaults, ...options, summary: asSummary(summary) });
  return inWorkflowTime(await work.catch(reportOfFailure), scheduledAt, Date.now());
}

function reportOfFailure(error: unknown): Report {
  // Any other error is a bug in the workflow, which should stall it in plain sight.
  if (!(error instanceof ActivityFailure) || isCancellation(error)) throw error;
  const report = error.cause instanceof ApplicationFailure ? error.cause.details?.[0] : undefined;
  if (report) return report as Report;
  const message = `${error.activityType}: ${rootCause(error) ?? error.message}`;
  return { changes: [], problems: [{ severity: 'failed', reason: 'ActivityFailed', message }], unfinished: true };
}

/**
 * A report's times are by Lotse's clock, and a timer goes by Temporal's. By Temporal's, the activity ended between
 * `scheduledAt` and `now`. If it claims otherwise, the clocks differ by at least that much, and its times are corrected.
 */
export function inWorkflowTime(report: Report, scheduledAt: number, now: number): Report {
  const { endedAt = now, nextAt, problems, followUps } = report;
  const offset = Math.min(Math.max(endedAt, scheduledAt), now) - endedAt;
  if (offset === 0) return report;
  const correct = (found: Report | null): Report | null =>
    found && inWorkflowTime({ ...found, endedAt }, scheduledAt, now);
  return {
    ...report,
    nextAt: nextAt && nextAt + offset,
    problems: problems.map((problem) => ({ ...problem, retryAt: problem.retryAt && problem.retryAt + offset })),
    followUps: followUps && Object.fromEntries(Object.entries(followUps).map(([name, one]) => [name, correct(one)])),
  };
}
