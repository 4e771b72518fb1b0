// A rollout is a change of several steps with waits between them, written as a table of phases:
//
//   const replaceServer: Rollout<Situation, Change, 'create' | 'drain' | 'undo'> = {
//     name: 'replaceServer',
//     phases: {
//       create: { steps: createSuccessor, isDone: successorIsReady, next: 'drain', onTimeout: 'undo', report: ... },
//       drain: { steps: evictPods, isDone: nodeIsEmpty, next: 'end', report: ... },
//       undo: { steps: deleteSuccessor, isDone: successorIsGone, next: 'end' },
//     },
//   };
//
// `advance` runs such a table. It keeps nothing: the planner stores the returned progress on the Kubernetes object
// before it takes the returned steps, so any leader can go on from there, even with an empty Temporal.
import { z } from 'zod';
import { MINUTE, SECOND } from '../lib/time.js';
import { waiting, type Problem } from './problem.js';

export interface Rollout<Situation, Step, Name extends string> {
  name: string;
  phases: Record<Name, Phase<Situation, Step, Name>>;
}

/** The three ways out of a phase are tried in this order: `exitEarly`, `isDone`, `onTimeout`. */
export interface Phase<Situation, Step, Name extends string> {
  /** What is still to be done in this phase. Each plan asks anew, so a step that has been made must not come back. */
  steps?: (situation: Situation, timer: Timer) => Step[];
  /** Where to go at once, if the phase has failed or is no longer wanted. */
  exitEarly?: (situation: Situation, timer: Timer) => Name | 'end' | undefined;
  /** Asked before `steps`, so a phase whose goal is already reached is skipped. */
  isDone: (situation: Situation, timer: Timer) => boolean;
  next: Name | 'end';
  /** In ms, where it differs from the clock's. `Infinity` means that there is no deadline. */
  timeout?: (situation: Situation) => number;
  /** The phase that rolls back. Without one, this phase goes on past its deadline, and `report` can raise an alarm. */
  onTimeout?: Name | 'end';
  /**
   * Makes giving up a step of its own, which a pause holds back and the history shows. At the deadline the rollout then
   * stays in this phase with only that step, which must store `following`, the start of `onTimeout`.
   */
  rollBack?: (situation: Situation, following: Progress<Name> | undefined) => Step;
  /** For a wait that no held-back step can have prolonged, such as the time that DNS needs. */
  runsDuringPause?: true;
  /** What the object shows meanwhile. Only `timer.wait` makes the workflow look again by itself. */
  report?: (situation: Situation, timer: Timer) => Problem | undefined;
}

/** The stored phase is any text, so that a new phase changes no schema. Extend this with what a rollout must remember. */
export const progressSchema = z.object({ phase: z.string(), since: z.number() });

export interface Progress<Name extends string = string> {
  phase: Name;
  /** When the phase began, in ms since 1970. */
  since: number;
}

export interface Clock {
  now: number;
  /** How long a phase may last, in ms. */
  timeout: number;
  /** When the object's last pause ended. The pause may have held the phase's steps back, so its time starts anew. */
  resumedAt?: number;
}

/** The time of the present phase. */
export interface Timer {
  since: number;
  deadline: number;
  isOverdue: boolean;
  /** A wait that names the phase. It ends at `retryAt`, by default after a growing delay, and at the deadline at the latest. */
  wait: (reason: string, message: string, retryAt?: number) => Problem;
}

export interface Outcome<Step, Name extends string> {
  /** To be stored before any of the steps is taken. Absent once the rollout has ended. */
  progress?: Progress<Name>;
  steps: Step[];
  problems: Problem[];
  /** The phase that was left because it ran out of time, if it has no `rollBack` step. */
  timedOut?: Name;
}

/**
 * Goes from the stored phase through all that are over, and plans the first that is not. To begin a rollout, pass its
 * first phase and the present time. A phase that the table lacks, as a later release may have stored, ends the rollout.
 */
export function advance<Situation, Step, Name extends string>(
  rollout: Rollout<Situation, Step, Name>,
  stored: Progress,
  situation: Situation,
  clock: Clock,
): Outcome<Step, Name> {
  const visited = new Set<Name>();
  let { phase: name, since } = stored;
  let timedOut: Name | undefined;

  while (hasPhase(rollout, name)) {
    const phase = rollout.phases[name];
    const timer = startTimer(`${rollout.name}: ${name}`, since, {
      now: clock.now,
      timeout: phase.timeout?.(situation) ?? clock.timeout,
      resumedAt: phase.runsDuringPause ? undefined : clock.resumedAt,
    });
    const exit = phase.exitEarly?.(situation, timer) ?? (phase.isDone(situation, timer) ? phase.next : undefined);
    const following = exit ?? (timer.isOverdue ? phase.onTimeout : undefined);
    const progress = { phase: name, since: timer.since };
    const stay = (steps: Step[]): Outcome<Step, Name> => {
      const problem = phase.report?.(situation, timer);
      return { progress, steps, problems: problem ? [problem] : [], timedOut };
    };

    // A table may loop. Coming back to a phase with nothing changed in between would never end, so it stays there.
    if (following === undefined || visited.has(name)) return stay(phase.steps?.(situation, timer) ?? []);
    if (exit === undefined && phase.rollBack)
      return stay([
        phase.rollBack(situation, following === 'end' ? undefined : { phase: following, since: clock.now }),
      ]);
    visited.add(name);
    if (exit === undefined) timedOut ??= name;
    [name, since] = [following, clock.now];
  }
  return { steps: [], problems: [], timedOut };
}

/** Whether `name` is a phase of this table. It narrows a stored phase to the table's names. */
export function hasPhase<Name extends string>(rollout: { phases: Record<Name, unknown> }, name: string): name is Name {
  return Object.hasOwn(rollout.phases, name);
}

function startTimer(phase: string, began: number, { now, timeout, resumedAt = began }: Clock): Timer {
  // After the clock has stepped back, either time may lie in the future, which would put the deadline out of reach.
  const since = Math.min(Math.max(began, resumedAt <= now ? resumedAt : began), now);
  const deadline = since + timeout;
  const isOverdue = now >= deadline;
  // After a third of the time that has passed, so that a wait of five minutes costs some twenty readings.
  const nextLook = now + Math.min(Math.max((now - since) / 3, SECOND), MINUTE);
  const wait = { phase, ...(Number.isFinite(deadline) && { deadline }) };
  return {
    since,
    deadline,
    isOverdue,
    wait: (reason, message, retryAt = nextLook) =>
      waiting(wait, reason, message, isOverdue ? retryAt : Math.min(retryAt, deadline)),
  };
}

/** A timeout as annotations give it, for messages. */
export function describeTimeout({ timeout }: Pick<Clock, 'timeout'>): string {
  return timeout % MINUTE === 0 ? `${timeout / MINUTE}m` : `${timeout / SECOND}s`;
}
