// What every activity that takes steps does in the same way.
import { CloudError } from '../hetzner/errors.js';
import { monotonicNow, SECOND } from '../lib/time.js';
import type { Change, Refusal, Step } from '../plan/step.js';
import type { Reading, StepRef, StepRequest } from './report.js';

/** How long a reading counts as fresh for the removals that follow it. */
const FRESH_FOR = 2 * SECOND;
/** After this many writes that met an outage, the reconcile gives up and its workflow waits. */
const MAX_FAILED_WRITES = 3;

/** Thrown in place of a write that, by the time it could go out, was no longer planned. */
export class Superseded extends Error {}

/** The reading of the reconcile under way, or a new one that accepts whatever was read after `since`. */
export function readingFor({ reading }: Pick<StepRequest, 'reading'>, since: number): Reading {
  return reading ? { ...reading } : { startedAt: monotonicNow(), since };
}

/** Whether this activity is the first of its reconcile in this process. */
export function isFirstLook({ reading }: Pick<StepRequest, 'reading'>): boolean {
  return reading === undefined;
}

/** For a step with `needs.freshReading`: makes older answers count as stale for the rest of the reconcile. */
export function freshen(reading: Reading): number {
  reading.since = Math.max(reading.since, reading.startedAt, monotonicNow() - FRESH_FOR);
  return reading.since;
}

export function refTo({ id, change, summary, audit }: Step): StepRef {
  return { id, kind: change.kind, summary, audit };
}

/** A refusal that lets the reconcile go on with its other steps. Throws `error` if they would fare no better. */
export function refusalFrom<C extends Change>(error: unknown, change: C, earlier: Refusal[]): Refusal<C> {
  if (!(error instanceof CloudError)) throw error;
  const failedWrites = earlier.filter(({ code }) => code === 'unknown').length;
  if (error.isOutage ? failedWrites >= MAX_FAILED_WRITES : error.affectsEveryRequest) throw error;
  return { change, code: error.isOutage ? 'unknown' : error.code, message: error.message };
}

/** For a step that is still planned after it was made. Making it again and again would only spend the budget. */
export function notShown(): CloudError {
  return new CloudError('unknown', 'Hetzner agreed to it, but does not show it');
}
