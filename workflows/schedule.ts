// When a sync runs. A workflow has one such state machine for each of its syncs.
//
//   idle, waiting --- any trigger -------------------> due --> running --> idle, waiting or backingOff
//   backingOff ------ its timer, a change, a resync -> due
//
// A trigger that comes while the sync runs is kept, and applied to the state in which that run ends.
import type { Problem, Report, Wait } from '../activities/report.js';

/** Why a sync runs, from the weakest reason to the strongest. Triggers that meet count as the strongest of them. */
const TRIGGERS = ['timer', 'drift', 'change', 'resync'] as const;
export type Trigger = (typeof TRIGGERS)[number];

export type Schedule =
  | { is: 'idle' }
  | { is: 'due'; trigger: Trigger }
  | { is: 'running'; trigger: Trigger; next?: Trigger }
  /** For Hetzner, for a phase of a rollout, or for the next routine look. */
  | { is: 'waiting'; since: number; until: number }
  /** After a failure. Drift does not cut this short, or each sweep would repeat the failure. */
  | { is: 'backingOff'; since: number; until: number };

export interface SyncState {
  schedule: Schedule;
  /** How many runs in a row have failed, and how many have asked for a later look. Both delays grow with them. */
  failures: number;
  rechecks: number;
  /** What the last run found. */
  problems: Problem[];
  waits: Wait[];
}

export const newSync: SyncState = { schedule: { is: 'idle' }, failures: 0, rechecks: 0, problems: [], waits: [] };

const SECOND = 1000;
/** Keeps a time that has already passed from making a busy loop. */
const SHORTEST_WAIT = SECOND / 4;
/** For a Node that is not Ready. Close together at first, because a server is often deleted just after its kubelet stops. */
const RECHECK_SECONDS = [4, 4, 4, 8, 15, 30, 60, 120, 300];

export function retryDelay(earlierFailures: number): number {
  return Math.min(2 ** earlierFailures, 300) * SECOND;
}

export function recheckDelay(earlierRechecks: number): number {
  return (RECHECK_SECONDS[earlierRechecks] ?? 600) * SECOND;
}

/** Whether the cause of a failure may have gone: the object or the settings have changed, or a person asks. */
export function isUrgent(trigger: Trigger): boolean {
  return trigger === 'change' || trigger === 'resync';
}

export function wake(sync: SyncState, trigger: Trigger): SyncState {
  const { schedule } = sync;
  switch (schedule.is) {
    case 'running':
      return { ...sync, schedule: { ...schedule, next: stronger(trigger, schedule.next) } };
    case 'due':
      return { ...sync, schedule: { is: 'due', trigger: stronger(trigger, schedule.trigger) } };
    case 'backingOff':
      return isUrgent(trigger) ? { ...sync, schedule: { is: 'due', trigger } } : sync;
    default:
      return { ...sync, schedule: { is: 'due', trigger } };
  }
}

/** Ends a wait whose time has come. One that began in the future ends too: the clock was set back, by an unknown time. */
export function expire(sync: SyncState, now: number): SyncState {
  const { schedule } = sync;
  const isOver = 'until' in schedule && (schedule.until <= now || schedule.since > now + SECOND);
  return isOver ? { ...sync, schedule: { is: 'due', trigger: 'timer' } } : sync;
}

export function start(sync: SyncState, trigger: Trigger): SyncState {
  return { ...sync, ...(isUrgent(trigger) && { failures: 0, rechecks: 0 }), schedule: { is: 'running', trigger } };
}

export function finish(sync: SyncState, report: Report, now: number): SyncState {
  const { problems, waits = [], nextAt, recheck, leastRecheckDelay = 0 } = report;
  const hasFailed = problems.some(({ severity }) => severity === 'failed');
  const needsRecheck = recheck === true && !problems.some(({ severity }) => severity === 'waiting');
  const times = [
    nextAt,
    ...problems.map(({ retryAt }) => retryAt),
    hasFailed ? now + retryDelay(sync.failures) : undefined,
    needsRecheck ? now + Math.max(recheckDelay(sync.rechecks), leastRecheckDelay) : undefined,
  ].filter((time) => time !== undefined);
  const until = Math.max(Math.ceil(Math.min(...times)), now + SHORTEST_WAIT);

  const ended: SyncState = {
    schedule: times.length === 0 ? { is: 'idle' } : { is: hasFailed ? 'backingOff' : 'waiting', since: now, until },
    failures: hasFailed ? sync.failures + 1 : 0,
    rechecks: sync.rechecks + Number(needsRecheck),
    problems,
    waits: [...problems.flatMap(({ wait }) => wait ?? []), ...waits],
  };
  const next = sync.schedule.is === 'running' ? sync.schedule.next : undefined;
  return next ? wake(ended, next) : ended;
}

/** For a run that ends before its sync does. The next run starts that sync again. */
export function interrupt(sync: SyncState): SyncState {
  const { schedule } = sync;
  if (schedule.is !== 'running') return sync;
  return { ...sync, schedule: { is: 'due', trigger: stronger(schedule.trigger, schedule.next) } };
}

export function isAtWork({ schedule }: SyncState): boolean {
  return schedule.is === 'due' || schedule.is === 'running';
}

/** Whether the sync has made every change that it can. A blocked one has, for only an edit would give it more to do. */
export function isSettled(sync: SyncState): boolean {
  return !isAtWork(sync) && sync.problems.every(({ severity }) => severity === 'warning' || severity === 'blocked');
}

/** When the first wait ends. A pause of the whole object stops all timers, and its end is a change that wakes them. */
export function nextTimer(syncs: SyncState[]): number | undefined {
  if (syncs.some(({ problems }) => problems.some(({ suspends }) => suspends))) return undefined;
  const times = syncs.flatMap(({ schedule }) => ('until' in schedule ? schedule.until : []));
  return times.length > 0 ? Math.min(...times) : undefined;
}

function stronger(one: Trigger, other: Trigger = 'timer'): Trigger {
  return TRIGGERS.indexOf(one) > TRIGGERS.indexOf(other) ? one : other;
}
