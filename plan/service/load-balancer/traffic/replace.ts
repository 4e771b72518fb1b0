// A target that is no longer wanted stays as long as it serves a port that no wanted target serves yet.
import type { Target } from '../../../../hetzner/load-balancer.js';
import { blocked, some, type Problem } from '../../../problem.js';
import { advance, describeTimeout, type Rollout } from '../../../rollout.js';
import { annotations } from '../../annotations.js';
import { targetKey, type Change } from '../../changes.js';
import { rollBackStep } from '../../roll-back.js';
import type { Candidate, Candidates } from '../candidates.js';
import type { RolloutContext, RolloutPlan } from './context.js';
import { healthyPorts, isDispensable, isHealthy, isPrivate, serves } from './health.js';

export interface Replacement {
  /** The targets that the load balancer is to have. */
  chosen: Candidate[];
  /** Those that it has, by key. */
  present: Map<string, Target>;
  holders: Candidates['holders'];
  context: RolloutContext;
}

interface Situation extends Replacement {
  /** The unwanted targets that must stay for now. */
  kept: Target[];
}

/** It has no steps of its own: it holds back removals that the plan for the targets would otherwise make. */
const replaceTargets: Rollout<Situation, Change, 'awaitingSuccessor' | 'keepingOld' | 'keepingLast'> = {
  name: 'replaceTargets',
  phases: {
    awaitingSuccessor: {
      exitEarly: (situation, { isOverdue }) => (isOverdue && !canRollBack(situation) ? 'keepingOld' : undefined),
      isDone: ({ kept }) => kept.length === 0,
      next: 'end',
      onTimeout: 'end',
      rollBack: returnToFormerKind,
      report: (situation, timer) =>
        timer.wait(
          'WaitingForHealth',
          `${namesOfKept(situation)}: stays a target until one of these is healthy: ${namesOfSuccessors(situation)}`,
        ),
    },
    // Nothing was taken away, so there is nothing to put back. The sweep notices if a successor turns healthy after all.
    keepingOld: { isDone: ({ kept }) => kept.length === 0, next: 'end', report: successorsUnhealthy },
    // No Node is selected at all. The targets that were healthy then stay, even through a restart of their pods.
    keepingLast: { isDone: ({ kept }) => kept.length === 0, next: 'end', report: nothingSelected },
  },
};

/** Those of the `surplus` that must stay for now. `keepsLast`: they also stay if no target at all is wanted. */
export function targetsToKeep(surplus: Target[], replacement: Replacement, keepsLast: boolean): Target[] {
  const { chosen, present, holders, context } = replacement;
  // A target that is about to be switched to its other address vouches for nothing.
  const successors = chosen.map(({ target }) => {
    const existing = present.get(targetKey(target));
    return existing && isPrivate(existing) === isPrivate(target) ? existing : undefined;
  });
  return surplus.filter((target) => {
    // The target of a Node that is deleted, or excluded from all load balancers, goes at once.
    if (!holders.has(targetKey(target)) && target.kind !== 'selector') return false;
    if (chosen.length > 0) return context.clock.timeout > 0 && !serves(successors, healthyPorts(target));
    const mayTurnHealthy = target.health?.some(({ status }) => status === 'unknown') === true;
    return keepsLast && (isHealthy(target) || mayTurnHealthy || context.record.replacing?.phase === 'keepingLast');
  });
}

/** At the type's limit, one of the kept targets makes room for the first of its successors. */
export function firstToMakeRoom(kept: Target[], { chosen, present }: Replacement): Target | undefined {
  const hasSuccessor = chosen.some(({ target }) => present.has(targetKey(target)));
  return hasSuccessor ? undefined : kept.find((target) => isDispensable(target, kept));
}

/** Says why targets are kept, and waits for their successors. `isRemoving`: other unwanted targets are about to go. */
export function planReplacement(kept: Target[], replacement: Replacement, isRemoving: boolean): RolloutPlan {
  const { leads, record, edit, clock } = replacement.context;
  if (!leads) return { changes: [], problems: [], record: {} };
  const first = replacement.chosen.length === 0 ? 'keepingLast' : 'awaitingSuccessor';
  const stored = record.replacing;
  const goesOn = stored?.edit === edit && (stored.phase === 'keepingLast') === (first === 'keepingLast');
  const start = goesOn ? stored : { phase: first, since: clock.now };
  const { progress, steps, problems } = advance(replaceTargets, start, { ...replacement, kept }, clock);
  // Once `keepingLast` is stored, every unwanted target stays, so the unhealthy ones must have gone by then.
  const isStored = progress && !(progress.phase === 'keepingLast' && isRemoving && stored?.phase !== 'keepingLast');
  return { changes: steps, problems, record: { replacing: isStored ? { ...progress, edit } : undefined } };
}

function nothingSelected(situation: Situation): Problem {
  const message = `${namesOfKept(situation)}: no longer selected, but the last healthy targets stay: correct ${annotations.nodeSelector.key}, or set ${annotations.allowEmpty.key} to "true"`;
  return blocked('LastTargetsKept', message);
}

function namesOfKept({ kept, holders }: Situation): string {
  return some(kept.map(targetKey).map((key) => holders.get(key) ?? key));
}

/** At the type's limit, not all successors have been added. */
function triedOf({ chosen, present }: Situation): Candidate[] {
  return chosen.filter(({ target }) => present.has(targetKey(target)));
}

function namesOfSuccessors(situation: Situation): string {
  const tried = triedOf(situation);
  return some((tried.length > 0 ? tried : situation.chosen).map(({ node, target }) => node ?? targetKey(target)));
}

function whyGivenUp(situation: Situation): string {
  return `${namesOfSuccessors(situation)}: not healthy within ${describeTimeout(situation.context.clock)}`;
}

/** Only a change to or from a label selector can be undone. Which Nodes a node selector used to match is not stored. */
function canRollBack({ kept, chosen, context }: Situation): boolean {
  const involvesSelector = [...kept, ...chosen.map(({ target }) => target)].some(({ kind }) => kind === 'selector');
  return involvesSelector && kept.some(({ kind }) => kind !== 'ip') && !context.undone;
}

function returnToFormerKind(situation: Situation): Change {
  const { kept, context } = situation;
  const why = whyGivenUp(situation);
  const selector = kept.find((target) => target.kind === 'selector')?.selector ?? null;
  const undone = { edit: context.edit, why, selector, private: kept.find((target) => target.kind !== 'ip')?.private };
  return rollBackStep(context.record, `the change of targets (${why})`, { undone, replacing: undefined });
}

function successorsUnhealthy(situation: Situation): Problem {
  const isFull = triedOf(situation).length < situation.chosen.length;
  const room = isFull ? `make room for the others with a larger ${annotations.type.key}, ` : '';
  const cure = `check their firewall and pods, ${room}or take the edit back`;
  return blocked('TargetsUnhealthy', `${whyGivenUp(situation)}, so ${namesOfKept(situation)} stays a target: ${cure}`);
}
