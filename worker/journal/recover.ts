// Finds in Temporal the records that Kubernetes lacks. A record is in its activity's result before the journal stores it,
// so a crash in between loses nothing. Lotse 0.2.0 kept all records there, as signals to workflows that never ran.
import { defaultPayloadConverter, isGrpcServiceError, type Client } from '@temporalio/client';
import type { temporal } from '@temporalio/proto';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { WriteRecord } from '../../activities/report.js';
import type { Seals } from '../../activities/seals.js';
import { isKubeError } from '../../kube/api.js';
import type { Lease } from '../../kube/lease.js';
import { messageOf } from '../../lib/errors.js';
import { MINUTE, pause, SECOND } from '../../lib/time.js';
import { until } from '../until.js';
import { TASK_QUEUE } from '../../lib/workflow-ids.js';
import { listRuns, promptly } from '../temporal-client.js';
import { millisecondsOf } from '../timestamps.js';
import type { Journal, Saved } from './journal.js';
import { byTime, recordSchema } from './records.js';

/** The task queue of the workflows in which 0.2.0 kept its records. */
const OLD_STORE = 'lotse-history';
/** Between Temporal's clock, which dates events, and the others. */
const CLOCK_SKEW = MINUTE;
/** Most runs have been idle since the last record, which their last event shows. */
const EVENTS_AT_ONCE = 20;
const GRPC_NOT_FOUND = 5;
const RECOVERY_ATTEMPTS = 3;
/** After this, records are stored without waiting for Temporal. */
const RECOVERY_PATIENCE = 20 * SECOND;

/** The seal is of the records as they were sent, so they are checked before they are parsed. */
const holderSchema = z.object({ records: z.array(z.unknown()), recordsSeal: z.string().default('') });

export interface Sources {
  client: Client;
  isReachable: () => boolean;
  seals: Seals;
  /** Made at the first start of a release that seals its records. */
  migrationLease: Pick<Lease, 'read'>;
}

/** Whether records that a run holds since `at` are Lotse's. Any client of Temporal could have put them there. */
type Check = (run: Run, holder: z.infer<typeof holderSchema>, at: number) => boolean;

interface Run {
  workflowId: string;
  runId: string;
}

/** What an earlier process left in Temporal is stored first, because a later search for it starts at the last stored record. */
export async function keepJournal(journal: Journal, sources: Sources, log: Logger, stop: AbortSignal): Promise<void> {
  const { isReachable } = sources;
  let saved: Saved | undefined;
  const recover = async (): Promise<void> => {
    for (let attempt = 1; attempt <= RECOVERY_ATTEMPTS && !stop.aborted; attempt++) {
      try {
        saved ??= await journal.lastSaved();
        await until(isReachable, stop);
        if (isReachable()) await recoverRecords(sources, journal, saved);
        return;
      } catch (error) {
        log.warn({ error: messageOf(error), attempt }, 'Could not look for records of writes in Temporal');
        await pause(5 * SECOND, stop);
      }
    }
  };
  await Promise.race([recover(), pause(RECOVERY_PATIENCE, stop)]);
  await journal.run(stop);
}

async function recoverRecords(sources: Sources, journal: Journal, saved: Saved): Promise<void> {
  const { client } = sources;
  const isGenuine = await checkBy(sources);
  const oldestListed = Date.now() - journal.retention;
  const since = Math.max(0, oldestListed, saved.until - CLOCK_SKEW);
  const closed = `CloseTime >= '${new Date(since).toISOString()}'`;
  const runs = await listRuns(client, `TaskQueue = '${TASK_QUEUE}' AND (ExecutionStatus = 'Running' OR ${closed})`);
  const oldStore = await listRuns(client, `TaskQueue = '${OLD_STORE}' AND ExecutionStatus = 'Running'`);

  const found = [
    ...(await recordsOf(client, runs, since, isGenuine)),
    ...(await recordsOf(client, oldStore, oldestListed, isGenuine)),
  ];
  const keyOf = ({ id, at }: WriteRecord): string => `${id} ${at}`;
  const savedKeys = new Set(saved.records.map(keyOf));
  const isMissing = (record: WriteRecord): boolean =>
    !savedKeys.has(keyOf(record)) && Date.parse(record.at) >= oldestListed;
  journal.addEarlier(found.filter(isMissing).sort(byTime));

  if (oldStore.length === 0 || !(await journal.save())) return;
  for (const { workflowId, runId } of oldStore)
    await promptly(client, () => client.workflow.getHandle(workflowId, runId).terminate('Moved to Kubernetes'));
}

/** 0.2.0 sealed nothing, so what is older than the first start after it is believed. */
async function checkBy({ seals, migrationLease }: Sources): Promise<Check> {
  const lease = await migrationLease.read().catch((error: unknown) => {
    if (!isKubeError(error, 403)) throw error;
  });
  // Kubernetes cuts the time to whole seconds.
  const sealedSince = Date.parse(String(lease?.metadata.creationTimestamp)) + SECOND || performance.timeOrigin;
  return ({ workflowId }, { records, recordsSeal }, at) =>
    at < sealedSince || seals.isGenuine(workflowId, { facts: records, seal: recordsSeal });
}

async function recordsOf(client: Client, runs: Run[], since: number, isGenuine: Check): Promise<WriteRecord[]> {
  const records: WriteRecord[] = [];
  for (const run of runs) {
    for await (const event of eventsSince(client, run, since)) {
      const carrier =
        event.activityTaskCompletedEventAttributes?.result ??
        event.activityTaskFailedEventAttributes?.failure?.applicationFailureInfo?.details ??
        event.workflowExecutionSignaledEventAttributes?.input;
      const payload = carrier?.payloads?.[0];
      const holder = payload && holderSchema.safeParse(decode(payload)).data;
      if (holder && isGenuine(run, holder, millisecondsOf(event.eventTime) ?? Infinity))
        records.push(...holder.records.flatMap((record) => recordSchema.safeParse(record).data ?? []));
    }
  }
  return records;
}

/** A client can send a payload in any encoding. */
function decode(payload: temporal.api.common.v1.IPayload): unknown {
  try {
    return defaultPayloadConverter.fromPayload(payload);
  } catch {
    return undefined;
  }
}

/** Newest first. A run that Temporal has dropped meanwhile has none. */
async function* eventsSince(
  client: Client,
  execution: Run,
  since: number,
): AsyncGenerator<temporal.api.history.v1.IHistoryEvent> {
  const request = { namespace: client.options.namespace, execution, maximumPageSize: EVENTS_AT_ONCE };
  let nextPageToken: Uint8Array | undefined;
  do {
    const reply = await promptly(client, () =>
      client.workflowService.getWorkflowExecutionHistoryReverse({ ...request, nextPageToken }),
    ).catch((error: unknown) => {
      if (!isGrpcServiceError(error) || error.code.valueOf() !== GRPC_NOT_FOUND) throw error;
    });
    for (const event of reply?.history?.events ?? []) {
      if ((millisecondsOf(event.eventTime) ?? 0) < since) return;
      yield event;
    }
    nextPageToken = reply?.nextPageToken;
  } while (nextPageToken?.length);
}
