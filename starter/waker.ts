import type { Client, WorkflowOptions } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Wake } from '../activities/context.js';
import { addCauses, RESYNC } from '../lib/causes.js';
import { messageOf } from '../lib/errors.js';
import { metrics } from '../lib/metrics.js';
import { pause, SECOND } from '../lib/time.js';
import { parseWorkflowId, RUN_FORMAT, TASK_QUEUE } from '../lib/workflow-ids.js';
import type { WakeUp } from '../workflows/messages.js';

type Urgency = Parameters<Wake>[1];

interface Pending {
  urgency: Urgency;
  causes: string[];
}

const strength: Record<Urgency, number> = { drift: 0, targets: 1, change: 2, resync: 3 };

/** More at once only delays the first activity of a burst. */
const CONCURRENCY = 10;
const DEADLINE = 5 * SECOND;

export interface Subjects {
  /** For the Temporal UI. */
  summary: (workflowId: string) => string | undefined;
  revision: (workflowId: string) => string;
  /** Whether this wake-up goes before the ordinary ones. */
  goesFirst: (workflowId: string) => boolean;
}

/** Keeps each wake-up until Temporal has taken it. Several for one workflow become one. */
export class Waker {
  /** In the order in which they are served. A Service whose targets or address must move may be ending an outage. */
  private readonly queues = {
    targets: new Map<string, Pending>(),
    pressing: new Map<string, Pending>(),
    ordinary: new Map<string, Pending>(),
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
    if (this.senders < CONCURRENCY) void this.sendAll();
  };

  private enqueue(id: string, next: Pending): void {
    const { targets, pressing, ordinary } = this.queues;
    const queue = next.urgency === 'targets' ? targets : this.subjects.goesFirst(id) ? pressing : ordinary;
    const waiting = queue.get(id) ?? next;
    const { urgency } = strength[waiting.urgency] > strength[next.urgency] ? waiting : next;
    queue.set(id, { urgency, causes: addCauses(waiting.causes, next.causes) });
  }

  private take(): [string, Pending] | undefined {
    const queues = Object.values(this.queues);
    const queue = queues.find(({ size }) => size > 0);
    const [next] = queue ?? [];
    if (next) queue?.delete(next[0]);
    metrics.pendingWakeUps.set(queues.reduce((sum, { size }) => sum + size, this.senders - (next ? 0 : 1)));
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
