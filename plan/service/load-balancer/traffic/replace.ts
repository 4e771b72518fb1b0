// A target that is no longer wanted stays as long as it serves a port that no wanted target serves yet.
import type { Target } from '../../../../hetzner/load-balancer.js';
import { blocked, some, warning } from '../../../problem.js';
import { annotations, type Options } from '../../annotations.js';
import type { Candidate, Candidates } from '../candidates.js';
import { targetKey } from '../../changes.js';
import type { World } from '../../world.js';
import { healthyPorts, isDispensable, isPrivate, serves } from './health.js';
import { describeTimeout, isOverdue, rollBack, waitSince, type Trial, type TrialPlan } from './trial.js';

export interface Replacement {
  /** The targets that are no longer wanted. */
  surplus: Target[];
  chosen: Candidate[];
  present: Map<string, Target>;
  candidates: Candidates;
}

/** Those of the surplus that must stay for now. */
export function protectedOf(scene: Replacement, options: Options, world: World, trial: Trial): Target[] {
  const { surplus, chosen, candidates } = scene;
  const keepsLast = world.policy.keepLastTargets === true && !options.allowEmpty;
  const successors = arrived(scene);
  return surplus.filter((target) => {
    const holder = candidates.holders.get(targetKey(target));
    // The target of a Node that is deleted, or excluded from all load balancers, goes at once.
    if (!holder && target.kind !== 'selector') return false;
    const isGuarded = holder?.isDraining === true || (chosen.length === 0 ? keepsLast : trial.timeout > 0);
    return isGuarded && !serves(successors, healthyPorts(target));
  });
}

/** At the type's limit, one of the protected makes room for the first of its successors. */
export function firstToMakeRoom(kept: Target[], scene: Replacement): Target | undefined {
  const hasSuccessor = scene.chosen.some(({ target }) => scene.present.has(targetKey(target)));
  return hasSuccessor ? undefined : kept.find((target) => isDispensable(target, kept));
}

/** Says why targets are kept, and waits for their successors. `isClearingUp`: some that were kept can go now. */
export function planWaiting(kept: Target[], scene: Replacement, trial: Trial, isClearingUp: boolean): TrialPlan {
  const { chosen, candidates } = scene;
  const { leads, record, now } = trial;
  const plan: TrialPlan = {
    changes: [],
    problems: [],
    record: { replacing: isClearingUp ? record.replacing : undefined },
  };
  if (kept.length === 0 || !leads) return plan;

  const holders = kept.map((target) => candidates.holders.get(targetKey(target)));
  const old = some(kept.map((target, index) => holders[index]?.node ?? targetKey(target)));
  const draining = warning('LastTargetsKept', `${old}: cordoned, but no other target is healthy, so it stays a target`);
  const isDraining = holders.every((holder) => holder?.isDraining);
  if (chosen.length === 0) {
    const message = `${old}: no longer selected, but the last healthy targets stay: correct ${annotations.nodeSelector.key}, or set ${annotations.allowEmpty.key} to "true"`;
    return { ...plan, problems: [isDraining ? draining : blocked('LastTargetsKept', message)] };
  }

  const since = record.replacing?.edit === trial.edit ? record.replacing.since : now;
  // At the type's limit, the others have not been tried.
  const tried = chosen.filter(({ target }) => scene.present.has(targetKey(target)));
  const successors = some((tried.length > 0 ? tried : chosen).map(({ node, target }) => node ?? targetKey(target)));
  const message = `${old}: stays a target until one of these is healthy: ${successors}`;
  const wait = waitSince(
    trial,
    since,
    { operation: 'replaceTargets', condition: 'targetHealthy' },
    'WaitingForHealth',
    message,
  );
  plan.record.replacing = { since, edit: trial.edit };
  if (!isOverdue(trial, since)) return { ...plan, problems: [wait] };

  const why = `${successors}: not healthy within ${describeTimeout(trial)}`;
  const [former] = kept.filter((target) => target.kind !== 'ip');
  const hasChangedKind =
    former && [...kept, ...chosen.map(({ target }) => target)].some(({ kind }) => kind === 'selector');
  if (hasChangedKind && !trial.undone) {
    const selector = kept.find((target) => target.kind === 'selector')?.selector ?? null;
    const undone = { edit: trial.edit, why, selector, private: isPrivate(former) };
    const step = rollBack(record, 'replaceTargets', `the change of targets, for ${why}`, {
      undone,
      replacing: undefined,
    });
    return { ...plan, changes: [step], problems: [wait] };
  }
  // Nothing was taken away, so there is nothing to put back. The sweep notices if a successor turns healthy after all.
  const room = tried.length < chosen.length ? `make room for the others with a larger ${annotations.type.key}, ` : '';
  const cure = `check their firewall and pods, ${room}or take the edit back`;
  return {
    ...plan,
    problems: [isDraining ? draining : blocked('TargetsUnhealthy', `${why}, so ${old} stays a target: ${cure}`)],
  };
}

/** The wanted targets that are there, and are not about to be switched. */
function arrived({ chosen, present }: Replacement): (Target | undefined)[] {
  return chosen.map(({ target }) => {
    const existing = present.get(targetKey(target));
    return existing && isPrivate(existing) === isPrivate(target) ? existing : undefined;
  });
}
