// Reads from the history of a run that this build cannot replay what its successor must know.
//
// Every release since 0.3.0 keeps to one contract, so that each can take over from any other, older or newer: the memo
// has `status.problems`, a run's input and each activity's have `receipts`, and each report has its `receipt`.
import { defaultPayloadConverter, type WorkflowHandle } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { z } from 'zod';
import { receiptsSchema } from '../activities/boundary.js';
import type { Problem, Receipt } from '../activities/report.js';
import { SECOND } from '../lib/time.js';
import { SEVERITIES } from '../plan/problem.js';
import type { SyncState } from '../workflows/schedule.js';

export type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

const texts = z.array(z.string()).optional().catch(undefined);
const anyObject = z.record(z.string(), z.unknown());
const problemsSchema = z
  .array(z.object({ severity: z.enum(SEVERITIES), reason: z.string(), message: z.string() }))
  .catch([]);
const statusSchema = z.object({ problems: problemsSchema }).optional().catch(undefined);

/** What matters of a run's input, an activity's input or a report, in whichever release. */
const payloadSchema = z.object({
  receipts: receiptsSchema.optional(),
  receipt: receiptsSchema.unwrap().valueType.optional().catch(undefined),
  problems: problemsSchema,
  unfinished: z.boolean().optional().catch(undefined),
  // The rest is as 0.1.0 and 0.2.0 had it.
  loop: z.object({ status: statusSchema }).optional().catch(undefined),
  podRanges: texts,
  targets: texts,
  pendingCreates: z.array(anyObject).optional().catch(undefined),
  switchedOff: anyObject.optional().catch(undefined),
  repair: z.object({ switchedOff: anyObject.optional() }).optional().catch(undefined),
});
type Data = z.infer<typeof payloadSchema>;

/** A run's input, or an activity's input or report. */
interface Entry {
  activity?: string;
  isReport: boolean;
  data: Data;
}

/** The receipts that the run held when it stopped. */
export function receiptsOf(events: HistoryEvent[]): Record<string, Receipt> {
  let receipts: Record<string, Receipt | undefined> = {};
  for (const { activity = '', isReport, data } of entriesOf(events)) {
    if (!isReport) receipts = data.receipts ?? receipts;
    else if (!data.unfinished) receipts = { ...receipts, [activity]: data.receipt };
  }
  return Object.fromEntries(Object.entries(receipts).filter((entry): entry is [string, Receipt] => !!entry[1]));
}

/** What a run of 0.1.0 or 0.2.0 had yet to clean up, by the activity whose receipt says that today. */
export function unsealedFactsOf(events: HistoryEvent[]): Record<string, object> {
  let { podRanges, targets, pendingCreates, switchedOff }: Partial<Data> = {};
  const union = (one: string[] = [], other: string[] = []): string[] => [...new Set([...one, ...other])];
  for (const { activity, isReport, data } of entriesOf(events)) {
    // An input has all that the workflow held. A report has what the Node has now.
    podRanges = isReport ? union(podRanges, data.podRanges) : (data.podRanges ?? podRanges);
    targets = isReport ? union(targets, data.targets) : (data.targets ?? targets);
    pendingCreates = data.pendingCreates ?? pendingCreates;
    if (activity === undefined) switchedOff = data.repair?.switchedOff;
    else if (activity === 'repairNode' && !data.unfinished) switchedOff = data.switchedOff;
  }
  return {
    ...((podRanges?.length || targets?.length) && { initializeNode: { podRanges, targets } }),
    ...(pendingCreates?.length && { syncLoadBalancer: { pendingCreates } }),
    ...(switchedOff && { repairNode: { switchedOff } }),
  };
}

/**
 * The wait after a failure, if the run was in one. No other wait needs handing over: the deadline of a rollout is on its
 * object and Robot's back-off is on its Lease, where the new run's first look finds them.
 */
export function backOffOf(events: HistoryEvent[], memo: Record<string, unknown> = {}): SyncState | undefined {
  const lastEnd = events.findLastIndex((one) => one.timerFiredEventAttributes ?? one.timerCanceledEventAttributes);
  const timer = events.slice(lastEnd + 1).findLast((one) => one.timerStartedEventAttributes);
  if (!timer) return undefined;
  // Without a memo, the problems are those of the reports since the last wait, or else those that the run began with.
  const entries = entriesOf(events, lastEnd);
  const reported = entries.length > 1 ? entries.flatMap(({ data }) => data.problems) : undefined;
  const problems: Problem[] =
    statusSchema.parse(memo.status)?.problems ?? reported ?? entries[0]?.data.loop?.status?.problems ?? [];
  if (!problems.some(({ severity }) => severity === 'failed')) return undefined;

  const since = millisecondsOf(timer.eventTime);
  const delay = millisecondsOf(timer.timerStartedEventAttributes?.startToFireTimeout);
  // The delays double from one second, so the last one tells how many failures there were.
  const failures = Math.max(Math.round(Math.log2(delay / SECOND)), 0) + 1;
  return { schedule: { is: 'backingOff', since, until: since + delay }, failures, rechecks: 0, problems, waits: [] };
}

/** The run's input, and the inputs and reports of the activities after the event at `afterIndex`. */
function entriesOf(events: HistoryEvent[], afterIndex = 0): Entry[] {
  const names = new Map(
    events.map((one) => [String(one.eventId), one.activityTaskScheduledEventAttributes?.activityType?.name]),
  );
  return events.flatMap((event, index): Entry[] => {
    const { workflowExecutionStartedEventAttributes: started, activityTaskScheduledEventAttributes: scheduled } = event;
    const { activityTaskCompletedEventAttributes: completed, activityTaskFailedEventAttributes: failed } = event;
    if (started) return [{ isReport: false, data: dataIn(started.input) }];
    if (index <= afterIndex) return [];
    const activity = names.get(String((completed ?? failed)?.scheduledEventId ?? event.eventId)) ?? undefined;
    if (scheduled) return [{ activity, isReport: false, data: dataIn(scheduled.input) }];
    if (completed) return [{ activity, isReport: true, data: dataIn(completed.result) }];
    if (!failed) return [];
    const details = failed.failure?.applicationFailureInfo?.details;
    const problem = { severity: 'failed', reason: 'ActivityFailed', message: failed.failure?.message ?? '' } as const;
    return [
      {
        activity,
        isReport: true,
        data: details?.payloads?.length ? dataIn(details) : { problems: [problem], unfinished: true },
      },
    ];
  });
}

function dataIn(holder?: { payloads?: Payload[] | null } | null): Data {
  const [payload] = holder?.payloads ?? [];
  try {
    return payloadSchema.parse(payload && defaultPayloadConverter.fromPayload(payload));
  } catch {
    // A payload that cannot be read must not keep Lotse from starting.
    return { problems: [] };
  }
}

/** Of a protobuf Timestamp or Duration. */
function millisecondsOf(time: HistoryEvent['eventTime']): number {
  return Number(time?.seconds ?? 0) * SECOND + Math.round((time?.nanos ?? 0) / 1e6);
}
