import type { Client, WorkflowOptions } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Wake } from '../activities/context.js';
import { addCauses, RESYNC } from '../lib/causes.js';
import { messageOf } from '../lib/errors.js';
import { metrics } from '../lib/metrics.js';
import { noteCriticalWork, yieldToCriticalWork } from '../lib/outages.js';
import { pause, SECOND } from '../lib/time.js';
import type { Priority } from '../lib/work.js';
import { parseWorkflowId, RUN_FORMAT, TASK_QUEUE } from '../lib/workflow-ids.js';
import type { WakeUp } from '../workflows/messages.js';

type Urgency = Parameters<Wake>[1];

interface Pending {
  urgency: Urgency;
  causes: string[];
}

const strength: Record<Urgency, number> = { drift: 0, targets: 1, change: 2, resync: 3 };

/** How many wake-ups are sent at once. Those that end an outage get as many senders again. */
const CONCURRENCY = 3;
/** In a burst, a sender lets the worker catch up after this many wake-ups. */
const BATCH_SIZE = 3;
const DEADLINE = 5 * SECOND;
const CATCH_UP_DEADLINE = 2 * SECOND;

export interface Subjects {
  /** For the Temporal UI. */
  summary: (workflowId: string) => string | undefined;
  revision: (workflowId: string) => string;
  priority: (workflowId: string) => Priority;
  /** Whether its object has been deleted. */
  isGone: (workflowId: string) => boolean;
}

/** Keeps each wake-up until Temporal has taken it. Several for one workflow become one. */
export class Waker {
  /** In the order in which they are served. */
  private readonly queues: Record<Priority | 'cleanUp', Map<string, Pending>> = {
    critical: new Map(),
    urgent: new Map(),
    // When hundreds of Nodes leave, each workflow should end while the worker still has it in memory.
    cleanUp: new Map(),
    normal: new Map(),
    background: new Map(),
  };
  private senders = 0;
  private isFailing = false;

  constructor(
    private readonly client: Client,
    private readonly subjects: Subjects,
    private readonly log: Logger,
    private readonly stop: AbortSignal,
  ) {}

  readonly wake: Wake = (id, urgency, cause = urgency === 'resync' ? RESYNC : undefined) => {
    this.enqueue(id, { urgency, causes: cause === undefined ? [] : [cause] });
    // The usual senders may all be waiting for Temporal to catch up.
    if (this.senders < (this.queues.critical.size > 0 ? 2 * CONCURRENCY : CONCURRENCY)) void this.sendAll();
  };

  private enqueue(id: string, next: Pending): void {
    // A Service whose targets or address must move may be ending an outage.
    const priority = next.urgency === 'targets' ? 'critical' : this.subjects.priority(id);
    const queue = this.queues[priority === 'normal' && this.subjects.isGone(id) ? 'cleanUp' : priority];
    // One that still waits from before the deletion would start a new run after the clean-up, for nothing.
    const earlier = queue === this.queues.cleanUp && !queue.has(id) ? this.queues.normal : queue;
    const waiting = earlier.get(id) ?? next;
    if (earlier !== queue) earlier.delete(id);
    const { urgency } = strength[waiting.urgency] > strength[next.urgency] ? waiting : next;
    queue.set(id, { urgency, causes: addCauses(waiting.causes, next.causes) });
  }

  private take(): [string, Pending] | undefined {
    const queues = Object.values(this.queues);
    const queue = queues.find(({ size }) => size > 0);
    const [next] = queue ?? [];
    if (next) queue?.delete(next[0]);
    if (queue === this.queues.critical) noteCriticalWork();
    metrics.pendingWakeUps.set(queues.reduce((sum, { size }) => sum + size, this.senders - (next ? 0 : 1)));
    return next;
  }

  private async sendAll(): Promise<void> {
    this.senders++;
    let sent = 0;
    for (let next = this.take(); next && !this.stop.aborted; next = this.take()) {
      try {
        await this.client.withDeadline(Date.now() + DEADLINE, () => this.send(...next));
        this.isFailing = false;
        if (this.queues.critical.size > 0) continue;
        if (this.senders > CONCURRENCY) break;
        const isBurst = this.queues.urgent.size + this.queues.cleanUp.size + this.queues.normal.size > 0;
        if (isBurst && ++sent % BATCH_SIZE === 0) await this.untilAwake(next[0]);
        if (isBurst) await yieldToCriticalWork();
      } catch (error) {
        if (!this.isFailing)
          this.log.warn({ workflowId: next[0], error: messageOf(error) }, 'Wake-ups are waiting for Temporal');
        this.isFailing = true;
        // It is queued again only afterwards, or one workflow that Temporal refuses would hold every sender.
        await pause(SECOND / 2, this.stop);
        this.enqueue(...next);
      }
    }
    this.senders--;
  }

  /**
   * Temporal takes signals much faster than the worker handles them, and its queues are first come, first served. So
   * a burst waits here instead, where a failover can overtake it. A query is answered only after the signal before it.
   */
  private async untilAwake(workflowId: string): Promise<void> {
    const query = (): Promise<unknown> => this.client.workflow.getHandle(workflowId).query('status');
    await this.client.withDeadline(Date.now() + CATCH_UP_DEADLINE, query).catch(() => undefined);
  }

  private async send(workflowId: string, { urgency, causes }: Pending): Promise<void> {
    const revision = this.subjects.revision(workflowId);
    const wakeUp: WakeUp = {
      revision,
      urgent: urgency === 'change',
      targetsDue: urgency === 'targets' || undefined,
      causes,
    };
    const workflow = { workflowId, summary: this.subjects.summary(workflowId) };
    await signalWithStart(this.client, workflow, 'wake', [wakeUp]);
    if (urgency === 'resync') await signalWithStart(this.client, workflow, 'resync', []);
  }
}

export async function signalWithStart(
  client: Client,
  { workflowId, summary }: { workflowId: string; summary?: string },
  signal: string,
  signalArgs: unknown[],
): Promise<void> {
  const options = { ...startOptions(workflowId, summary), signal, signalArgs };
  await client.workflow.signalWithStart(parseWorkflowId(workflowId).type, options);
}

export function startOptions(workflowId: string, summary?: string): WorkflowOptions {
  return {
    workflowId,
    taskQueue: TASK_QUEUE,
    memo: { format: RUN_FORMAT },
    staticSummary: summary,
    staticDetails: 'Send the signal `resync`, without input, to make it look again now.',
  };
}
