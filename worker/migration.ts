// Replaces the runs of other releases, older or newer, by runs of this one. So workflow code never replays another
// release's history, and needs no branches for one.
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { Semaphore } from 'async-mutex';
import type { Logger } from 'pino';
import type { Kind } from '../activities/kind.js';
import type { Seals } from '../activities/seals.js';
import { isKubeError } from '../kube/api.js';
import type { Lease } from '../kube/lease.js';
import { parseWorkflowId, RUN_FORMAT } from '../lib/workflow-ids.js';
import { startOptions } from '../starter/waker.js';
import type { LoopState } from '../workflows/state.js';
import { backOffOf, receiptsOf, unsealedFactsOf } from './handover.js';
import { listRunning, promptly } from './temporal-client.js';

/** It exists once a release that seals its receipts has run in this cluster. */
export const MIGRATION_LEASE = 'lotse-workflows';

const AT_ONCE = 8;

export interface MigrationParts {
  kinds: readonly Pick<Kind, 'type' | 'summary'>[];
  seals: Seals;
  /** Absent for an observer, which writes nothing and has nothing to clean up. */
  lease?: Pick<Lease, 'read' | 'write'>;
  log: Logger;
}

/** Each run is replaced in one call, so after a crash the next start goes on with those that are left. */
export async function migrateRuns(client: Client, parts: MigrationParts): Promise<void> {
  const { lease, log } = parts;
  // 0.1.0 and 0.2.0 sealed nothing. What their runs say is believed at the first start after them, and never again, or
  // any client of Temporal could pose as such a run.
  const [running, mark] = await Promise.all([listRunning(client), lease?.read().catch(unlessRefused)]);
  // The role of 0.2.0 may create the Lease but not read it. Creating it then tells whether it was there.
  const isFirstStart = mark ? mark.metadata.uid === undefined : await create(lease);
  const foreign = running.filter(({ memo }) => memo?.format !== RUN_FORMAT);
  const turns = new Semaphore(AT_ONCE);
  await Promise.all(foreign.map((run) => turns.runExclusive(() => replace(client, run, isFirstStart, parts))));
  if (foreign.length > 0) log.info({ count: foreign.length }, 'Replaced the workflows of another release');
  // Last, so that a start after a crash still believes the runs that are left.
  if (isFirstStart && mark) await create(lease);
}

async function replace(
  client: Client,
  { workflowId, runId }: WorkflowExecutionInfo,
  believesUnsealed: boolean,
  { kinds, seals }: MigrationParts,
): Promise<void> {
  // The listing may lag, and show a run that has been replaced or has ended.
  const { status, memo } = await promptly(client, () => client.workflow.getHandle(workflowId, runId).describe());
  if (status.name !== 'RUNNING') return;
  const run = client.workflow.getHandle(workflowId, runId);
  const kind = kinds.find(({ type }) => type === parseWorkflowId(workflowId).type);
  if (!kind) {
    await promptly(client, () => run.terminate('This release of Lotse has no such workflow'));
    return;
  }

  const events = (await promptly(client, () => run.fetchHistory())).events ?? [];
  const receipts = receiptsOf(events);
  for (const [activity, facts] of Object.entries(believesUnsealed ? unsealedFactsOf(events) : {}))
    receipts[activity] = seals.seal(workflowId, facts);
  const main = backOffOf(events, memo);
  const input: Partial<LoopState> = { receipts, ...(main && { syncs: { main } }) };
  await promptly(client, () =>
    client.workflow.start(kind.type, {
      ...startOptions(workflowId, kind.summary),
      args: [input],
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    }),
  );
}

async function create(lease: MigrationParts['lease']): Promise<boolean> {
  return (await lease?.write({ metadata: {}, spec: {} }).catch(unlessRefused)) !== undefined;
}

/** Neither a role that was written for an older release nor a Lease that exists must keep Lotse from starting. */
function unlessRefused(error: unknown): undefined {
  if (!isKubeError(error, 403, 409)) throw error;
  return undefined;
}
