// The loop that every workflow runs: make a pass, show the result, wait for a signal or a timer.
import {
  allHandlersFinished,
  condition,
  isCancellation,
  rootCause,
  setHandler,
  workflowInfo,
  ActivityFailure,
} from '@temporalio/workflow';
import type { Problem, Report } from '../activities/report.js';
import { recheckDelay, retryDelay } from './delays.js';
import { resyncSignal, statusQuery, wakeSignal, type Status } from './messages.js';
import { describeWait, show, stateOf } from './show.js';

const MAX_HISTORY_EVENTS = 500;
/** Keeps a clock that differs from the worker's from making a busy loop. */
const SHORTEST_WAIT_MS = 250;

/** All that the loop knows. It is handed to the next run whole, so that no wait ends early and no wake-up is lost. */
export interface LoopState {
  /** Set by signals, and cleared before each pass. */
  woken: boolean;
  urgent: boolean;
  fresh: boolean;
  revision?: string;
  /** Passes in a row that failed, and that asked to be repeated later. */
  failures: number;
  rechecks: number;
  nextPassAt?: number;
  status: Status;
}

export interface Occasion {
  /** False if only a timer has fired. */
  woken: boolean;
  /** The object or the settings have changed. */
  changed: boolean;
  /** Bypass caches. */
  fresh: boolean;
}

export type Outcome = Report & Pick<Status, 'server'>;

export function newLoop(): LoopState {
  return {
    woken: true,
    urgent: true,
    fresh: false,
    failures: 0,
    rechecks: 0,
    status: { state: 'working', problems: [], lastChanges: [] },
  };
}

/** Runs passes until the object is gone (true), or until the history is long and the caller should continue as new (false). */
export async function runLoop(loop: LoopState, pass: (occasion: Occasion) => Promise<Outcome>): Promise<boolean> {
  setHandler(statusQuery, () => loop.status);
  setHandler(resyncSignal, () => {
    loop.woken = loop.urgent = loop.fresh = true;
  });
  setHandler(wakeSignal, (wakeUp) => {
    loop.woken = true;
    loop.urgent ||= wakeUp?.urgent === true || wakeUp?.revision !== loop.revision;
    loop.revision = wakeUp?.revision;
  });
  show(loop.status, false);

  const isCalledFor = (): boolean => loop.urgent || (loop.woken && loop.failures === 0);
  const isHistoryLong = (): boolean =>
    workflowInfo().historyLength > MAX_HISTORY_EVENTS || workflowInfo().continueAsNewSuggested;
  for (;;) {
    const isDue = (): boolean => isCalledFor() || isHistoryLong();
    if (loop.nextPassAt === undefined) await condition(isDue);
    else if (!isDue() && loop.nextPassAt > Date.now())
      await condition(isDue, loop.nextPassAt - Date.now(), { summary: describeWait(loop.status) });
    if (isHistoryLong()) {
      await condition(allHandlersFinished);
      return false;
    }

    const occasion = { woken: loop.woken, changed: loop.urgent, fresh: loop.fresh };
    if (loop.urgent) loop.failures = loop.rechecks = 0;
    loop.woken = loop.urgent = loop.fresh = false;
    loop.status = { ...loop.status, state: 'working', nextAttemptAt: undefined };
    if (occasion.fresh) loop.status.lastResyncAt = new Date().toISOString();
    const outcome: Outcome = await attempt(pass(occasion));
    conclude(loop, outcome);
    show(loop.status, outcome.searchable === true);

    if (outcome.absent && loop.failures === 0) {
      await condition(allHandlersFinished);
      if (!isCalledFor()) return true;
    }
  }
}

/** Turns a failed activity into a report like any other. */
export async function attempt<R extends Report>(work: Promise<R>): Promise<R | Report> {
  try {
    return await work;
  } catch (error) {
    // Any other error is a bug in the workflow, which should stall it in plain sight.
    if (!(error instanceof ActivityFailure) || isCancellation(error)) throw error;
    const message = `${error.activityType}: ${rootCause(error) ?? error.message}`;
    return { changes: [], problems: [{ severity: 'failed', reason: 'ActivityFailed', message }] };
  }
}

function conclude(loop: LoopState, { changes, problems, recheck, nextAt, server }: Outcome): void {
  const now = Date.now();
  const state = stateOf(problems);
  const times = [nextAt, ...problems.map(({ retryAt }: Problem) => retryAt)].filter((time) => time !== undefined);
  if (state === 'failed') times.push(now + retryDelay(loop.failures));
  if (recheck && state !== 'waiting') times.push(now + recheckDelay(loop.rechecks++));
  loop.failures = state === 'failed' ? loop.failures + 1 : 0;
  loop.nextPassAt = times.length > 0 ? Math.max(Math.ceil(Math.min(...times)), now + SHORTEST_WAIT_MS) : undefined;
  loop.status = {
    ...loop.status,
    state,
    server: server ?? loop.status.server,
    problems,
    lastChanges: changes.length > 0 ? changes.slice(0, 30) : loop.status.lastChanges,
    lastPassAt: new Date(now).toISOString(),
    nextAttemptAt: loop.nextPassAt === undefined ? undefined : new Date(loop.nextPassAt).toISOString(),
  };
}
