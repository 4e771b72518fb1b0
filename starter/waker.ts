import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Wake } from '../activities/context.js';
import { messageOf } from '../lib/errors.js';
import { metrics } from '../lib/metrics.js';
import { pause, SECOND } from '../lib/time.js';
import { parseWorkflowId, TASK_QUEUE } from '../lib/workflow-ids.js';
import type { WakeUp } from '../workflows/messages.js';

type Cause = Parameters<Wake>[1];

const strength: Record<Cause, number> = { drift: 0, change: 1, resync: 2 };

/** More at once only delays the first activity of a burst. */
const CONCURRENCY = 10;
const DEADLINE = 5 * SECOND;

/** For the Temporal UI, by type of workflow. */
const summaries: Partial<Record<string, string>> = {
  node: 'Initialises this Node, keeps its routes and load balancer targets, and cleans up after it.',
  service: "Creates, updates and deletes this Service's load balancer.",
  robot: "Makes every call to Robot, within Robot's limits.",
  sweep: 'Looks for drift, and wakes the workflows that have work.',
  autoscaler: "Keeps the cluster-autoscaler's configuration current.",
};

export interface Subjects {
  revision: (workflowId: string) => string;
  /** Whether this wake-up goes before all others. */
  isPressing: (workflowId: string) => boolean;
}

/** Keeps each wake-up until Temporal has taken it. Several for one workflow become one. */
export class Waker {
  private readonly pressing = new Map<string, Cause>();
  private readonly ordinary = new Map<string, Cause>();
  private senders = 0;
  private isFailing = false;

  constructor(
    private readonly client: Client,
    private readonly subjects: Subjects,
    private readonly log: Logger,
    private readonly stop: AbortSignal,
  ) {}

  readonly wake: Wake = (id, cause) => {
    this.enqueue(id, cause);
    if (this.senders < CONCURRENCY) void this.sendAll();
  };

  private enqueue(id: string, cause: Cause): void {
    const queue = this.subjects.isPressing(id) ? this.pressing : this.ordinary;
    const waiting = queue.get(id) ?? cause;
    queue.set(id, strength[waiting] > strength[cause] ? waiting : cause);
  }

  private take(): [string, Cause] | undefined {
    const queue = this.pressing.size > 0 ? this.pressing : this.ordinary;
    const [next] = queue;
    if (next) queue.delete(next[0]);
    metrics.pendingWakeUps.set(this.pressing.size + this.ordinary.size + this.senders - (next ? 0 : 1));
    return next;
  }

  private async sendAll(): Promise<void> {
    this.senders++;
    for (let next = this.take(); next && !this.stop.aborted; next = this.take()) {
      try {
        await this.client.withDeadline(Date.now() + DEADLINE, () => this.send(...next));
        this.isFailing = false;
      } catch (error) {
        if (!this.isFailing)
          this.log.warn({ workflowId: next[0], error: messageOf(error) }, 'Wake-ups are waiting for Temporal');
        this.isFailing = true;
        this.enqueue(...next);
        await pause(SECOND / 2, this.stop);
      }
    }
    this.senders--;
  }

  private async send(workflowId: string, cause: Cause): Promise<void> {
    const wakeUp: WakeUp = { revision: this.subjects.revision(workflowId), urgent: cause === 'change' };
    await signalWithStart(this.client, workflowId, 'wake', [wakeUp]);
    if (cause === 'resync') await signalWithStart(this.client, workflowId, 'resync', []);
  }
}

export async function signalWithStart(
  client: Client,
  workflowId: string,
  signal: string,
  signalArgs: unknown[],
): Promise<void> {
  const { type } = parseWorkflowId(workflowId);
  await client.workflow.signalWithStart(type, {
    workflowId,
    taskQueue: TASK_QUEUE,
    staticSummary: summaries[type],
    staticDetails: 'Send the signal `resync`, without input, to make it look again now.',
    signal,
    signalArgs,
  });
}
