// The plan for one pool: fill it to its minimum, and roll its members one at a time.
import { blocked, quote, some, warning, type Problem } from '../problem.js';
import { planStart } from './candidates.js';
import type { PoolChange } from './change.js';
import { unresolvedImages } from './edits.js';
import { planFill } from './fill.js';
import { DRAINED_BY_ANNOTATION } from './marks.js';
import { driftOf, hasRetiredType, nodeFinder, type Drift } from './members.js';
import { planRollout } from './roll.js';
import type { PoolPlan, Situation } from './situation.js';

/**
 * A plan whose record differs from the situation's is only a step on the way: store the record, read what it calls for,
 * and plan again. The changes of a plan count once its record holds still.
 */
export function planPool(situation: Situation): PoolPlan {
  const fill = planFill(situation);
  const filled = { ...situation, record: fill.record };
  const roll = fill.record.rollout ? planRollout(filled, fill.record.rollout) : planStart(filled);
  const missingImages = checkImages(situation);
  return {
    record: roll.record,
    changes: [...fill.changes, ...liftCordons(filled), ...roll.changes],
    problems: [...missingImages, ...fill.problems, ...roll.problems, ...driftWarnings(situation)],
    recheck: missingImages.length > 0 || fill.recheck === true || roll.recheck,
  };
}

/** However a rollout has ended, even by the loss of its record, no cordon of Lotse's stays behind. */
function liftCordons({ pool, nodes, record: { rollout } }: Situation): PoolChange[] {
  const draining = rollout && rollout.phase !== 'join' ? nodeFinder(nodes)(rollout.server) : undefined;
  return nodes
    .filter((node) => node.annotations[DRAINED_BY_ANNOTATION] === pool.name && node !== draining)
    .map(({ name }) => ({ kind: 'uncordon', node: name }));
}

export function checkImages({ pool, record }: Situation): Problem[] {
  return unresolvedImages(pool, record).map(({ architecture, reference }) =>
    blocked(
      'ImageNotFound',
      `The project has no ${architecture} image ${quote(reference)}: give the pool the ID, the name or a label selector of one`,
    ),
  );
}

const DRIFT_WORDS: Record<Drift, string> = {
  image: 'The image is out of date on',
  serverType: 'The server type is no longer allowed on',
  revision: 'The revision is out of date on',
};

export function driftWarnings({ pool, record, members, now }: Situation): Problem[] {
  const drifts = members.map((member) => ({ name: member.server.name, drifts: driftOf(member, pool, record) }));
  const outdated = (['image', 'serverType', 'revision'] as const).flatMap((drift) => {
    const names = drifts.filter((one) => one.drifts.includes(drift)).map(({ name }) => name);
    return names.length > 0
      ? warning('OutOfDate', `${DRIFT_WORDS[drift]} ${some(names)}${cureFor(drift, pool.rollout)}`)
      : [];
  });
  const retired = members
    .filter((member) => hasRetiredType(member, now))
    .map(({ server }) => `${server.name} (${server.type})`);
  const message = `Hetzner has retired the type of ${some(retired)}, so no such server can be created again: change the pool's serverType`;
  return retired.length > 0 ? [...outdated, warning('RetiredServerType', message)] : outdated;
}

function cureFor(drift: Drift, rollout: Situation['pool']['rollout']): string {
  if (drift === 'serverType' && rollout !== 'replace') return ': a rebuild cannot change that, so set rollout: replace';
  return rollout ? '' : ': set rollout to replace or rebuild, and Lotse sees to that';
}
