// When a workflow makes a pass: on a signal, or when a wait is over.
import { allHandlersFinished, condition, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Report } from '../activities/report.js';
import { RESYNC } from '../lib/causes.js';
import { attempt } from './activities.js';
import { keepCausesIn, noteCauses, takeCauses, type Causes } from './causes.js';
import { recheckDelay, retryDelay } from './delays.js';
import { delaySignal, noteSignal, resyncSignal, statusQuery, wakeSignal, type Note, type Status } from './messages.js';
import { mergePauses } from './pauses.js';
import { describeWait, show, stateOf } from './show.js';
import { delays, noteDelay } from './under-way.js';
import { isNewRevision } from './upgrade.js';

const MAX_HISTORY_EVENTS = 500;
const MAX_CHANGES_SHOWN = 30;
/** Keeps a clock that differs from the worker's from making a busy loop. */
const SHORTEST_WAIT_MS = 250;

/** All that the loop knows. It is handed to the next run whole, so that no wait ends early and no wake-up is lost. */
export interface LoopState {
  /** Set by signals, and cleared before each pass. */
  woken: boolean;
  urgent: boolean;
  fresh: boolean;
  targetsDue?: boolean;
  /** Set when work that outlasted its pass has ended. */
  hasResults?: boolean;
  revision?: string;
  causes?: Causes;
  /** The last pass left an operation waiting, which the state need not show. */
  hasWaits?: boolean;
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
  /** No whole pass is due. This one only sees to targets, or only reports on work that has ended. */
  only?: 'targets' | 'results';
}

export interface Outcome extends Report, Pick<Status, 'server'> {
  /** Some of the pass's activities are still running. */
  isUnderWay?: boolean;
}

/** Ends a pass that was waiting, because a new one is due. */
class Interrupted extends Error {}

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

/**
 * Runs passes until the object is gone (true), or until the history is long and the caller should continue as new (false).
 * While `isBusy`, a handler may take minutes, so passes go on in this run rather than wait for it.
 */
export async function runLoop(
  loop: LoopState,
  pass: (occasion: Occasion) => Promise<Outcome>,
  isBusy = (): boolean => false,
): Promise<boolean> {
  listen(loop);
  show(loop.status, false);
  for (;;) {
    await untilDue(loop, isBusy);
    if (isHistoryLong() && !isBusy()) {
      await condition(() => allHandlersFinished() || isBusy());
      if (isBusy()) continue;
      return false;
    }

    const occasion = begin(loop);
    const outcome: Outcome | undefined = await attempt(pass(occasion)).catch((error: unknown) => {
      if (error instanceof Interrupted) return undefined;
      throw error;
    });
    if (!outcome) continue;
    if (occasion.only === 'targets') noteChanges(loop, outcome);
    else conclude(loop, outcome, occasion.only === 'results');
    show(loop.status, outcome.searchable === true);

    if (outcome.absent && loop.failures === 0) {
      await condition(allHandlersFinished);
      if (!isCalledFor(loop)) return true;
    }
  }
}

/**
 * Waits in the middle of a pass, on a timer for the earliest wait in `outcome`. If a signal, a retry or a long history
 * calls for a new pass instead, this one ends here.
 */
export async function rest(loop: LoopState, outcome: Outcome): Promise<void> {
  conclude(loop, outcome);
  show(loop.status, outcome.searchable === true);
  await untilDue(loop);
  if (isCalledFor(loop) || isHistoryLong() || loop.failures > 0) throw new Interrupted();
  begin(loop);
}

/** Whether a signal asks for a pass now. After a failure, only a change or `resync` does. */
export function isCalledFor({ urgent, woken, targetsDue = false, failures }: LoopState): boolean {
  return urgent || targetsDue || (woken && failures === 0);
}

function listen(loop: LoopState): void {
  const status = (): Status => ({ ...loop.status, problems: [...delays(), ...loop.status.problems] });
  keepCausesIn(loop);
  setHandler(statusQuery, status);
  setHandler(resyncSignal, () => {
    loop.woken = loop.urgent = loop.fresh = true;
    noteCauses([RESYNC]);
  });
  setHandler(wakeSignal, (wakeUp) => {
    loop.woken = true;
    loop.urgent ||= wakeUp?.urgent === true || isNewRevision(loop.revision, wakeUp?.revision);
    loop.targetsDue ||= wakeUp?.targetsDue;
    loop.revision = wakeUp?.revision;
    noteCauses(wakeUp?.causes);
  });
  setHandler(noteSignal, (note) => {
    const { lastChanges } = loop.status;
    if (Array.isArray(note?.changes))
      loop.status.lastChanges = [...lastChanges, ...note.changes.map(String)].slice(-MAX_CHANGES_SHOWN);
    noteHealth(loop, note);
    show(status(), false);
  });
  setHandler(delaySignal, (delay) => {
    if (typeof delay?.message === 'string') noteDelay(delay);
    show(status(), false);
  });
}

function isHistoryLong(): boolean {
  return workflowInfo().historyLength > MAX_HISTORY_EVENTS || workflowInfo().continueAsNewSuggested;
}

async function untilDue(loop: LoopState, isBusy?: () => boolean): Promise<void> {
  const isDue = (): boolean => isCalledFor(loop) || loop.hasResults === true || (isHistoryLong() && !isBusy?.());
  if (loop.nextPassAt === undefined) await condition(isDue);
  else if (!isDue() && loop.nextPassAt > Date.now())
    await condition(isDue, loop.nextPassAt - Date.now(), { summary: describeWait(loop.status) });
}

/** Clears the flags, so that a signal from now on calls for another pass. */
function begin(loop: LoopState): Occasion {
  const { woken, urgent, fresh, targetsDue, hasResults, failures, nextPassAt = Infinity } = loop;
  const isDue = urgent || (woken && failures === 0) || nextPassAt <= Date.now();
  const only = isDue ? undefined : targetsDue ? 'targets' : hasResults ? 'results' : undefined;
  loop.targetsDue = loop.hasResults = false;
  takeCauses(!woken || loop.hasWaits === true || !['ready', 'blocked'].includes(loop.status.state));
  if (!only) {
    if (urgent) loop.failures = loop.rechecks = 0;
    loop.woken = loop.urgent = loop.fresh = false;
    loop.status = { ...loop.status, state: 'working', nextAttemptAt: undefined };
    if (fresh) loop.status.lastResyncAt = new Date().toISOString();
  }
  return { woken, changed: urgent, fresh, only };
}

/** `isAmendment`: this pass has been concluded once already, and has had its share of the growing delays. */
function conclude(loop: LoopState, outcome: Outcome, isAmendment = false): void {
  const { recheck, nextAt, server, isUnderWay } = outcome;
  const problems = mergePauses(outcome.problems);
  const now = Date.now();
  const state = stateOf(problems);
  const [failures = 0, rechecks = 0] = [loop.failures, loop.rechecks].map((count) =>
    Math.max(count - Number(isAmendment), 0),
  );
  const times = [nextAt, ...problems.map(({ retryAt }) => retryAt)].filter((time) => time !== undefined);
  if (state === 'failed') times.push(now + retryDelay(failures));
  if (recheck && state !== 'waiting') {
    times.push(now + recheckDelay(rechecks));
    loop.rechecks = rechecks + 1;
  }
  if (problems.some(({ suspends }) => suspends)) times.length = 0;
  // Work that is being tried again may yet fail again, and its delay must then go on growing.
  loop.failures = state === 'failed' || (isUnderWay && failures > 0) ? failures + 1 : 0;
  loop.nextPassAt = times.length > 0 ? Math.max(Math.ceil(Math.min(...times)), now + SHORTEST_WAIT_MS) : undefined;
  loop.status = {
    ...loop.status,
    state: isUnderWay && state === 'ready' ? 'working' : state,
    server: server ?? loop.status.server,
    problems,
    phase: [...problems.map(({ wait }) => wait), ...(outcome.waits ?? [])].find((wait) => wait?.phase)?.phase,
    lastPassAt: new Date(now).toISOString(),
    nextAttemptAt: loop.nextPassAt === undefined ? undefined : new Date(loop.nextPassAt).toISOString(),
  };
  noteChanges(loop, outcome);
  noteHealth(loop, outcome);
  loop.hasWaits = Boolean(outcome.waits?.length);
}

/** A pass and a sweep may overtake each other. */
function noteHealth({ status }: LoopState, note?: Pick<Note, 'health'>): void {
  const { targets, health } = note?.health ?? {};
  if (health && (health.checkedAt ?? health.since) >= (status.health?.checkedAt ?? status.health?.since ?? ''))
    Object.assign(status, { targets, health });
}

function noteChanges({ status }: LoopState, { changes }: Outcome): void {
  if (changes.length > 0) status.lastChanges = changes.slice(0, MAX_CHANGES_SHOWN);
}
