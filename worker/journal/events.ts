// Reads what Temporal has stored. That needs no worker.
import { defaultPayloadConverter, isGrpcServiceError, type Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { z } from 'zod';
import type { WriteRecord } from '../../activities/report.js';
import { MINUTE } from '../../lib/time.js';
import { promptly } from '../temporal-client.js';
import { millisecondsOf } from '../timestamps.js';

type Reply = Awaited<ReturnType<Client['workflowService']['getWorkflowExecutionHistoryReverse']>>;
export type HistoryEvent = NonNullable<NonNullable<Reply['history']>['events']>[number];

const GRPC_NOT_FOUND = 5;
/** Between the server's clock, which dates events, and Lotse's, which dates records. */
const CLOCK_SKEW = MINUTE;

const text = z.string();
const recordSchema: z.ZodType<WriteRecord> = z.object({
  id: text,
  at: z.iso.datetime(),
  object: text,
  change: text,
  cause: text,
  result: text,
  also: text.optional(),
});
const holderSchema = z.object({ records: z.array(recordSchema) });

/** The events of a run, newest first, back to about `since`. A run that Temporal has dropped has none. */
export async function* eventsSince(
  client: Client,
  { workflowId, runId }: { workflowId: string; runId: string },
  since: number,
  maximumPageSize: number,
): AsyncGenerator<HistoryEvent> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize };
  let nextPageToken: Uint8Array | undefined;
  do {
    const reply = await promptly(client, () =>
      client.workflowService.getWorkflowExecutionHistoryReverse({ ...request, nextPageToken }),
    ).catch((error: unknown) => {
      if (!isGrpcServiceError(error) || error.code.valueOf() !== GRPC_NOT_FOUND) throw error;
    });
    for (const event of reply?.history?.events ?? []) {
      if ((millisecondsOf(event.eventTime) ?? 0) < since - CLOCK_SKEW) return;
      yield event;
    }
    nextPageToken = reply?.nextPageToken;
  } while (nextPageToken?.length);
}

/** Those of a batch or of an activity's report. Anything else has none. */
export function recordsIn(holder: { payloads?: Payload[] | null } | null | undefined): WriteRecord[] {
  const payload = holder?.payloads?.[0];
  return (payload && holderSchema.safeParse(defaultPayloadConverter.fromPayload(payload)).data?.records) ?? [];
}
