// Each workflow keeps a summary of its status in its memo, which Temporal returns when it lists workflows.
import type { Client } from '@temporalio/client';
import { z } from 'zod';
import { listRunning } from '../worker/temporal-client.js';
import type { StatusSummary } from '../workflows/messages.js';

/** Temporal sets this search attribute while a workflow's tasks keep failing. Its memo is out of date then. */
const REPORTED_PROBLEMS = 'TemporalReportedProblems';

const text = z.string();
const summarySchema: z.ZodType<StatusSummary> = z.object({
  state: z.enum(['working', 'ready', 'waiting', 'blocked', 'failed', 'paused']),
  server: text.optional(),
  phase: text.optional(),
  nextAttemptAt: text.optional(),
  problems: z.array(
    z.looseObject({
      severity: z.enum(['warning', 'blocked', 'waiting', 'failed', 'paused']),
      reason: text,
      message: text,
    }),
  ),
  targets: z.object({ healthy: z.number(), total: z.number() }).optional(),
  health: z
    .looseObject({ status: text, reason: text, message: text, since: text, checkedAt: text.optional() })
    .optional(),
});

/** By the ID of each running workflow. Undefined for one that is stalled, or has yet to finish its first pass. */
export async function listSummaries(client: Client): Promise<Map<string, StatusSummary | undefined>> {
  const entries = (await listRunning(client)).map(({ workflowId, memo, raw }) => {
    const isStalled = raw.searchAttributes?.indexedFields?.[REPORTED_PROBLEMS] !== undefined;
    return [workflowId, isStalled ? undefined : summarySchema.safeParse(memo?.status).data] as const;
  });
  return new Map(entries);
}
