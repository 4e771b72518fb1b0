import { Connection, WorkflowNotFoundError, type Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Wake } from '../activities/context.js';
import { messageOf } from '../lib/errors.js';
import { MINUTE, monotonicNow, pause, SECOND } from '../lib/time.js';
import { SEARCH_ATTRIBUTES } from '../lib/workflow-ids.js';
import { hasSearchAttributes, promptly, succeeds } from './temporal-client.js';

const KEYWORD = 2;
const PROBE_INTERVAL = 5 * SECOND;
const DEEP_PROBE_INTERVAL = 30 * SECOND;
/** Temporal repeats a failed workflow task for ever. One or two attempts may only have lost their worker. */
const STALLED_AT_ATTEMPT = 3;
/** If the new workflow stalls too, replacing it at once would only spend Hetzner's requests. */
const REPLACEMENT_INTERVAL = 5 * MINUTE;

/** Finds out whether Temporal and the worker answer, and restarts the workflows that must always run if they end or stall. */
export class TemporalMonitor {
  /** Since when Temporal has not answered. It has not at the start. */
  unreachableSince?: number = monotonicNow();
  isSearchable = false;
  workerAnsweredAt = monotonicNow();
  private deepProbeAt = 0;
  private lastError?: string;
  private readonly replacedAt = new Map<string, number>();

  constructor(
    private readonly client: Client,
    private readonly singletons: string[],
    private readonly wake: Wake,
    private readonly log: Logger,
    /** Fails unless the namespace is this cluster's. Until it passes, Temporal counts as unreachable. */
    private readonly checkClaim: () => Promise<void>,
  ) {}

  async run(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const startedAt = monotonicNow();
      try {
        await this.probe();
        this.lastError = undefined;
      } catch (error) {
        this.unreachableSince ??= startedAt;
        this.deepProbeAt = 0;
        const message = messageOf(error);
        if (message !== this.lastError) this.log.warn({ error: message }, 'Temporal is unreachable');
        this.lastError = message;
      }
      await pause(this.unreachableSince === undefined ? PROBE_INTERVAL : SECOND / 4, stop);
    }
  }

  private async probe(): Promise<void> {
    await this.checkClaim();
    const running = await Promise.all(this.singletons.map((id) => this.isRunning(id)));
    if (this.unreachableSince !== undefined) {
      this.log.info('Temporal is reachable');
      this.workerAnsweredAt = monotonicNow();
    }
    // A missing workflow may mean a new database, which lacks the search attributes too.
    const isDeep = running.includes(false) || monotonicNow() - this.deepProbeAt > DEEP_PROBE_INTERVAL;
    if (isDeep) this.isSearchable = await this.ensureSearchAttributes();
    this.unreachableSince = undefined;
    for (const [index, id] of this.singletons.entries()) if (!running[index]) this.wake(id, 'change');
    if (!isDeep) return;
    this.deepProbeAt = monotonicNow();
    void this.probeWorker();
  }

  /** Only a worker can answer a query. */
  private async probeWorker(): Promise<void> {
    const query = (): Promise<unknown> => this.client.workflow.getHandle('sweep').query('status');
    if (await succeeds(this.client, query)) this.workerAnsweredAt = monotonicNow();
  }

  /** Ends a workflow that has stalled. */
  private async isRunning(id: string): Promise<boolean> {
    try {
      const { status, runId, raw } = await promptly(this.client, () => this.client.workflow.getHandle(id).describe());
      if (status.name !== 'RUNNING') return false;
      const isStalled = (raw.pendingWorkflowTask?.attempt ?? 0) >= STALLED_AT_ATTEMPT;
      if (!isStalled || monotonicNow() - (this.replacedAt.get(id) ?? 0) < REPLACEMENT_INTERVAL) return true;
      await promptly(this.client, () => this.client.workflow.getHandle(id, runId).terminate('Its task keeps failing'));
      this.replacedAt.set(id, monotonicNow());
      this.log.warn({ workflowId: id, runId }, 'A workflow has stalled, and is replaced');
      return false;
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return false;
      throw error;
    }
  }

  /** Temporal Cloud and locked-down servers refuse to register them, and then Lotse does without. */
  private async ensureSearchAttributes(): Promise<boolean> {
    const { client } = this;
    const { connection, options } = client;
    if (await hasSearchAttributes(client)) return true;
    if (!(connection instanceof Connection)) return false;
    for (const name of SEARCH_ATTRIBUTES) {
      const request = { namespace: options.namespace, searchAttributes: { [name]: KEYWORD } };
      await succeeds(client, () => connection.operatorService.addSearchAttributes(request));
    }
    return hasSearchAttributes(client);
  }
}
