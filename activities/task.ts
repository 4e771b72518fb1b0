import type { Logger } from 'pino';
import { CloudError } from '../hetzner/errors.js';
import { UNREADABLE } from '../hetzner/records.js';
import { KubeError } from '../kube/api.js';
import { messageOf } from '../lib/errors.js';
import { monotonicNow } from '../lib/time.js';
import { failed, shortened, type Problem } from '../plan/problem.js';
import type { AuditEntry } from '../plan/step.js';
import type { WriteRecord } from './report.js';
import { NoRoom } from './slots.js';
import { Superseded } from './steps.js';

export const DONE = 'done';
const REFUSED = 'refused';
export const LOST_WORKER = 'unconfirmed: Lotse was interrupted while it made this change';

/** Labels and annotations can make a text of any length. */
const MAX_RECORDED_LENGTH = 1000;

/** On whose behalf a task writes. */
export interface Origin extends Pick<WriteRecord, 'object' | 'cause'> {
  /** The same for every attempt at one activity. */
  id: string;
  attempt: number;
  /** The `parts` of the step that it was asked to make. */
  parts?: string[];
  keep: (record: WriteRecord) => void;
}

/** What a task is waiting for at the moment. */
export interface Stage {
  /** Completes "Waiting for". */
  what: string;
  since: number;
  /** When whatever it waits for last moved on, such as a queue. */
  movedAt: () => number;
}

/** One run of an activity, or of the direct path. Every write goes through it, and so is on record. */
export class Task {
  /** The writes that it has made, in words. */
  readonly changes: string[] = [];
  readonly records: WriteRecord[] = [];
  /** What makes the activity a failed one. */
  failure?: { code: string; message: string };
  stage = stageOf('an answer from Hetzner or Kubernetes');
  private hasRecordedStep = false;

  constructor(
    private readonly log: Logger,
    /** Aborts once nobody waits for the result. No write may begin after that. */
    readonly signal: AbortSignal,
    private readonly origin: Origin,
  ) {}

  get isRetry(): boolean {
    return this.origin.attempt > 1;
  }

  async waitFor<T>(what: string, work: () => Promise<T>, movedAt?: () => number): Promise<T> {
    const outer = this.stage;
    this.stage = stageOf(what, movedAt);
    try {
      return await work();
    } finally {
      this.stage = { ...outer, since: monotonicNow() };
    }
  }

  /** `send` resolves once the change has taken effect. */
  async write<T>(description: string, send: () => Promise<T>, audit: AuditEntry = { change: description }): Promise<T> {
    this.signal.throwIfAborted();
    const result = await this.waitFor(`the end of: ${description}`, send).catch((error: unknown) => {
      if (!(error instanceof Superseded)) this.record(`Could not ${description}`, audit, resultOf(error));
      throw error;
    });
    this.changes.push(description);
    this.record(description, audit, DONE);
    return result;
  }

  /** For a step that an attempt was asked to make before it lost its worker, and that is no longer planned. */
  recordLost(audit: AuditEntry): void {
    for (const change of audit.parts ?? [audit.change]) {
      // This is the ID of the lost attempt's own record. If that record was kept after all, it replaces this one.
      const id = `${this.origin.id}.1.${this.partName(change) ?? 0}`;
      this.record(`May have been made: ${change}`, { ...audit, change }, LOST_WORKER, id);
    }
  }

  /** Marks the activity as failed. It may still go on to report. A cancellation or `NoRoom` is thrown instead. */
  fail(error: unknown, attempt?: string): void {
    this.signal.throwIfAborted();
    if (error instanceof NoRoom) throw error;
    const message = attempt === undefined ? messageOf(error) : `Could not ${attempt}: ${messageOf(error)}`;
    this.failure ??= { code: errorCode(error), message };
  }

  /** The same, for an error that ends the work. */
  problemFrom(reason: string, error: unknown): Problem {
    this.fail(error);
    return failed(reason, messageOf(error));
  }

  /**
   * The write that may have made the step gets the number 0, which `recordLost` uses too. A note or a refusal gets
   * another number, so that it cannot replace the record of a write that was lost with its worker.
   */
  private nextId({ change, isNote }: AuditEntry, result: string): string {
    const mayBeStep = !isNote && !result.startsWith(REFUSED);
    const stepName = mayBeStep ? (this.partName(change) ?? (this.hasRecordedStep ? undefined : 0)) : undefined;
    this.hasRecordedStep ||= mayBeStep;
    return `${this.origin.id}.${this.origin.attempt}.${stepName ?? this.records.length + 1}`;
  }

  /** The parts of a step end in any order, so each has a name that does not depend on it. */
  private partName(change: string): string | undefined {
    const index = this.origin.parts?.indexOf(change) ?? -1;
    return index < 0 ? undefined : `part${index}`;
  }

  private record(message: string, audit: AuditEntry, result: string, id = this.nextId(audit, result)): void {
    const { change, concerns = [] } = audit;
    const { object, cause, keep } = this.origin;
    const cut = (text: string): string => shortened(text, MAX_RECORDED_LENGTH);
    const fields = {
      at: new Date().toISOString(),
      object,
      change: cut(change),
      cause: cut(cause),
      result: cut(result),
    };
    const record = { id, ...fields, also: concerns.find((other) => other !== object) };
    this.log.info(fields, message);
    this.records.push(record);
    keep(record);
  }
}

/** Without a clear no, a write may have taken effect all the same. Hetzner's message ends in its code. */
function resultOf(error: unknown): string {
  const isRefused =
    error instanceof CloudError
      ? !error.isOutage && !error.isOfRead && !['timeout', 'bad_reply', UNREADABLE].includes(error.code)
      : error instanceof KubeError && (error.status ?? 500) < 500;
  return `${isRefused ? REFUSED : 'unconfirmed'}: ${messageOf(error)}`;
}

function stageOf(what: string, movedAt: () => number = () => 0): Stage {
  return { what, since: monotonicNow(), movedAt };
}

function errorCode(error: unknown): string {
  if (error instanceof CloudError) return error.code;
  return error instanceof KubeError ? `kubernetes_${error.status ?? 'unreachable'}` : 'error';
}
