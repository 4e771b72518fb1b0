// What a workflow knows of its object, for the query `status`.
import type { HealthNote, Problem, Report } from '../activities/report.js';
import type { Status, TimedChange } from './messages.js';
import { isAtWork, nextTimer } from './schedule.js';
import type { LoopState } from './state.js';

const MAX_CHANGES_SHOWN = 30;
/** A sweep's note and an activity's report may overtake each other, but not by more than this. */
const MAX_OVERTAKING = 60_000;

/** `delays` are what the activities under way have said that they wait for. */
export function statusOf({ syncs, status }: LoopState, delays: string[] = []): Status {
  const all = Object.values(syncs);
  const ofEnded = stateOf(all.filter((sync) => !isAtWork(sync)).flatMap(({ problems }) => problems));
  const isWorking = isAtWork(syncs.main) || (ofEnded === 'ready' && all.some(isAtWork));
  const until = isWorking ? undefined : nextTimer(all);
  const delayed = delays.map((message): Problem => ({ severity: 'waiting', reason: 'Delayed', message }));
  return {
    ...status,
    state: isWorking ? 'working' : ofEnded,
    problems: merge([...delayed, ...all.flatMap(({ problems }) => problems)]),
    phase: all.flatMap(({ waits }) => waits).find(({ phase }) => phase)?.phase,
    nextAttemptAt: until === undefined ? undefined : new Date(until).toISOString(),
    lastChanges: status.recentChanges?.map(({ change }) => change) ?? [],
  };
}

/** Keeps what an activity has found, as far as it outlasts the activity's sync. */
export function noteReport(state: LoopState, activity: string, report: Report & { providerId?: string }): void {
  const { records, changes, receipt, providerId, health, searchable } = report;
  if (!report.unfinished) {
    const others = Object.entries(state.receipts).filter(([name]) => name !== activity);
    state.receipts = { ...Object.fromEntries(others), ...(receipt && { [activity]: receipt }) };
  }
  state.isSearchable = searchable ?? state.isSearchable;
  state.status.server = providerId ?? state.status.server;
  noteHealth(state, health);
  // A record says more than the text of a change, such as which Node a target is.
  const writes = records?.filter(({ result }) => result === 'done').map(({ at, change }) => ({ at, change }));
  noteChanges(state, writes ?? madeNow(changes));
}

export function madeNow(changes: string[]): TimedChange[] {
  return changes.map((change) => ({ at: new Date().toISOString(), change }));
}

export function noteChanges({ status }: LoopState, changes: TimedChange[]): void {
  status.recentChanges = [...(status.recentChanges ?? []), ...changes].slice(-MAX_CHANGES_SHOWN);
}

export function noteHealth({ status }: LoopState, note?: Partial<HealthNote>): void {
  const { health, targets } = note ?? {};
  if (!health) return;
  const timeOf = ({ checkedAt, since }: HealthNote['health']): number => Date.parse(checkedAt ?? since);
  const lag = status.health ? timeOf(status.health) - timeOf(health) : 0;
  // A larger lag means that the clock was set back, and the health on show is then the older one.
  if (!(lag > 0 && lag < MAX_OVERTAKING)) Object.assign(status, { health, targets });
}

function stateOf(problems: Problem[]): Status['state'] {
  if (problems.some(({ suspends }) => suspends)) return 'paused';
  const ranked = ['failed', 'paused', 'blocked', 'waiting'] as const;
  return ranked.find((severity) => problems.some((problem) => problem.severity === severity)) ?? 'ready';
}

/** Several syncs may meet one problem. It is shown once, and a pause with all the steps that it holds back. */
function merge(problems: Problem[]): Problem[] {
  const byMessage = new Map<string, Problem>();
  for (const problem of problems) {
    const known = byMessage.get(problem.message);
    const heldBack =
      problem.severity === 'paused' ? [...(known?.heldBack ?? []), ...(problem.heldBack ?? [])] : undefined;
    byMessage.set(problem.message, { ...known, ...problem, heldBack });
  }
  const isPause = ({ severity }: Problem): number => Number(severity === 'paused');
  return [...byMessage.values()].sort((one, other) => isPause(other) - isPause(one));
}
