// Turns a function that reports into a Temporal activity.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { ApplicationFailure, Context as ActivityContext } from '@temporalio/activity';
import { UNKNOWN_CAUSE } from '../lib/causes.js';
import { messageOf } from '../lib/errors.js';
import { noteCriticalWork } from '../lib/outages.js';
import { MINUTE, monotonicNow, SECOND } from '../lib/time.js';
import { currentWork, runAs, type Priority } from '../lib/work.js';
import { parseWorkflowId } from '../lib/workflow-ids.js';
import { waiting } from '../plan/problem.js';
import type { Delay, Note, Status } from '../workflows/messages.js';
import type { Context } from './context.js';
import type { Report, StepRef, StepRequest } from './report.js';
import { NoRoom, ORDINARY_SLOTS, ShareSpent } from './slots.js';
import { Task } from './task.js';

/** A wait shows in the status once nothing has moved for this long, or after three times that in a moving queue. */
const TELL_AFTER = 5 * SECOND;
const TELL_AGAIN_AFTER = 30 * SECOND;
/** Longer than any one request or action may take. Unless the budget holds it up, Temporal then times the activity out. */
const STUCK_AFTER = 4 * MINUTE;

/** What the activities need of Temporal's client. */
export interface Workflows {
  /** By ID, with the pauses and held steps that each shows. */
  running: () => Promise<Map<string, string[]>>;
  isSearchable: () => boolean;
  tellDelay: (workflowId: string, delay: Delay) => Promise<void>;
  tell: (workflowId: string, note: Note) => Promise<void>;
  statusOf: (workflowId: string) => Promise<Status>;
}

export class ActivityRunner {
  private ordinary = 0;

  constructor(
    private readonly context: Context,
    readonly workflows: Workflows,
  ) {}

  /**
   * An activity that ran into an error fails with that error's code, and with its report as the details. It is not
   * retried here: that is the workflow's job, where the wait can be seen and cut short.
   *
   * `priorityOf` gives the priority of the whole activity, with its reads, locks and polls. It is asked again while the
   * activity waits, so it should answer from what the watches know.
   */
  reporting<Request extends StepRequest, R extends Report>(
    run: (request: Request, task: Task) => Promise<R>,
    priorityOf: (request: Request) => Priority = () => 'normal',
  ): (request: Request) => Promise<R | Report> {
    return this.plain(async (request: Request, task) => {
      const work = { priority: () => priorityOf(request), object: payingObject() };
      const isCritical = work.priority() === 'critical';
      if (isCritical) noteCriticalWork();
      const found = await runAs(work, () => this.admit(() => run(request, task))).catch((error: unknown) =>
        unfinished(error, task),
      );
      if (isCritical) noteCriticalWork();
      if (request.step && mayHaveBeenMade(request.step, found, task))
        task.recordLost(request.step.audit ?? { change: request.step.summary });
      const report = {
        ...found,
        changes: [...task.changes, ...found.changes],
        records: task.records.length > 0 ? task.records : undefined,
        searchable: this.workflows.isSearchable(),
      };
      const failure = task.failure ?? (request.step ? undefined : deadEnd(report));
      if (!failure) return report;
      throw ApplicationFailure.nonRetryable(failure.message, failure.code, report);
    });
  }

  plain<Request extends object | undefined, Result>(
    run: (request: Request, task: Task) => Promise<Result>,
  ): (request: Request) => Promise<Result> {
    return async (request) => {
      const { info, cancellationSignal: signal } = ActivityContext.current();
      const { activityType, workflowExecution } = info;
      const log = this.context.log.child({ workflowId: workflowExecution?.workflowId, activityType });
      const { step, cause = UNKNOWN_CAUSE } = (request ?? {}) as Partial<StepRequest>;
      const task = new Task(log, signal, {
        id: createHash('sha256')
          .update(`${workflowExecution?.runId}/${info.activityId}`)
          .digest('base64url')
          .slice(0, 10),
        attempt: info.attempt,
        parts: step?.audit?.parts,
        object: workflowExecution?.workflowId ?? '',
        cause,
        keep: this.context.keep,
      });
      const watching = this.watch(task, step?.id);
      // A shutdown need not wait for a request under way: the next worker reads what came of it.
      const abandoned = once(signal, 'abort').then(() => Promise.reject(signal.reason as Error));
      try {
        return await Promise.race([run(request, task), abandoned]);
      } catch (error) {
        if (error instanceof ApplicationFailure) throw error;
        // Work that a shutdown interrupted goes on at once on the next worker.
        throw ApplicationFailure.create({ message: messageOf(error), nonRetryable: !signal.aborted });
      } finally {
        clearInterval(watching);
      }
    };
  }

  /** Sends heartbeats while the task makes progress, and says what it waits for if that takes long. */
  private watch(task: Task, stepId?: string): NodeJS.Timeout {
    const current = ActivityContext.current();
    const { activityType, workflowExecution } = current.info;
    const workflowId = workflowExecution?.workflowId ?? '';
    let told = { what: '', message: '', at: 0 };

    return setInterval(() => {
      const now = monotonicNow();
      const { what, since, movedAt } = task.stage;
      const stillFor = now - Math.max(since, movedAt());
      const { obstacle } = this.context.project().transport;
      const message = `Waiting for ${what}${obstacle ? ` (${obstacle})` : ''}`;
      if (stillFor < STUCK_AFTER || obstacle) current.heartbeat(message);

      const isSlow = stillFor >= TELL_AFTER || now - since >= 3 * TELL_AFTER;
      const isNews = what !== told.what || (message !== told.message && now - told.at >= TELL_AGAIN_AFTER);
      if (!isSlow || !isNews) return;
      told = { what, message, at: now };
      this.context.log.info({ workflowId, activityType }, message);
      // It is only for show, so one that is lost is not sent again.
      this.workflows.tellDelay(workflowId, { activityType, stepId, message }).catch(() => undefined);
    }, SECOND);
  }

  /** Throws `NoRoom` if the object has spent its share of the request budget, or the slots for its priority are taken. */
  private async admit<R>(work: () => Promise<R>): Promise<R> {
    const { priority, object } = currentWork();
    const { budget } = this.context.project().transport;
    // A repair has brakes of its own, and must never leave a server off.
    const isLimited = object !== undefined && ActivityContext.current().info.activityType !== 'repairNode';
    const delay = isLimited ? budget.shares.delayFor(object, priority()) : 0;
    if (delay > 0) throw new ShareSpent(budget.limit, Date.now() + delay);

    if (object === undefined || priority() === 'critical' || priority() === 'urgent') return work();
    if (this.ordinary >= ORDINARY_SLOTS) {
      const cause = this.context.project().transport.obstacle ?? 'much has changed at once';
      throw new NoRoom(`Other work is waiting too, for ${cause}`, Date.now() + (10 + 20 * Math.random()) * SECOND);
    }
    this.ordinary++;
    return work().finally(() => this.ordinary--);
  }
}

/** The sweep and the other workflows without a key work for the whole cluster, and their intervals bound them. */
function payingObject(): string | undefined {
  const workflowId = ActivityContext.current().info.workflowExecution?.workflowId ?? '';
  return parseWorkflowId(workflowId).key ? workflowId : undefined;
}

function unfinished(error: unknown, task: Task): Report {
  const problem =
    error instanceof NoRoom
      ? waiting({}, error.reason, error.message, error.retryAt)
      : task.problemFrom('ActivityFailed', error);
  return { changes: [], problems: [problem], unfinished: true };
}

/**
 * Temporal retries only an attempt that lost its worker. If the step has gone since, that attempt probably made it. So it
 * may have if Hetzner now refuses the step, because its slow action has ended in the meantime.
 */
function mayHaveBeenMade({ id }: StepRef, { made, steps = [] }: Report, task: Task): boolean {
  return task.isRetry && !made && !steps.some((step) => step.id === id);
}

/** A look that finds nothing to do about a failure, such as a Node without a server, is a failed activity too. */
function deadEnd({ changes, steps = [], problems }: Report): Task['failure'] {
  const problem = changes.length + steps.length === 0 && problems.find(({ severity }) => severity === 'failed');
  return problem ? { code: problem.reason, message: problem.message } : undefined;
}
