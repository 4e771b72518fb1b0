// Each workflow keeps a summary of its status in its memo, which Temporal returns when it lists workflows.
import type { Client } from '@temporalio/client';
import { z } from 'zod';
import { SECOND } from '../lib/time.js';
import { TASK_QUEUE } from '../lib/workflow-ids.js';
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
export function listSummaries(client: Client): Promise<Map<string, StatusSummary | undefined>> {
  return client.withDeadline(Date.now() + 30 * SECOND, async () => {
    const summaries = new Map<string, StatusSummary | undefined>();
    const query = `TaskQueue = '${TASK_QUEUE}' AND ExecutionStatus = 'Running'`;
    for await (const { workflowId, memo, raw } of client.workflow.list({ query })) {
      const isStalled = raw.searchAttributes?.indexedFields?.[REPORTED_PROBLEMS] !== undefined;
      summaries.set(workflowId, isStalled ? undefined : summarySchema.safeParse(memo?.status).data);
    }
    return summaries;
  });
}
