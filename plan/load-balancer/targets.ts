import type { LoadBalancer, Target } from '../../hetzner/load-balancer.js';
import { blocked, some, type Problem } from '../problem.js';
import { annotations } from './annotations.js';
import type { Candidate, Candidates } from './candidates.js';
import { targetKey, type BalancerChange, type Refusal } from './changes.js';
import type { Group } from './group.js';
import { guestsOf, isBranded } from './ownership.js';
import { followsEndpoints } from './spec.js';
import type { World } from './world.js';

export interface TargetPlan {
  changes: BalancerChange[];
  record: string[];
  problems: Problem[];
}

/**
 * The candidates that `room` allows. Nodes with ready endpoints go first, then those that are targets
 * already, so that a target makes way only for one that can serve.
 */
export function chooseTargets(
  candidates: Candidate[],
  current: Target[],
  room: number,
  group: Group,
  world: World,
  problems: Problem[],
): Candidate[] {
  if (candidates.length <= room) return candidates;
  const present = new Set(current.map(targetKey));
  const serving = new Set(
    group.members.filter(followsEndpoints).flatMap(({ service }) => world.endpoints(service.key)),
  );
  const rank = ({ node, target, alternatives }: Candidate): number =>
    (node === undefined || serving.has(node) ? 0 : 2) +
    ([targetKey(target), ...alternatives].some((key) => present.has(key)) ? 0 : 1);
  const ranked = candidates.toSorted((a, b) => rank(a) - rank(b));
  const left = ranked.splice(Math.max(room, 0)).flatMap(({ node }) => node ?? []);
  const message = `The type has no room for ${some(left.sort())}: set a larger ${annotations.type.key} or ${annotations.maxType.key}, or narrow ${annotations.nodeSelector.key}`;
  problems.push(blocked('MaxTargetsReached', message));
  return ranked;
}

/** Adds before it removes, unless the limit forces the other order. */
export function planTargets(
  loadBalancer: LoadBalancer,
  candidates: Candidates,
  limit: number,
  group: Group,
  world: World,
  refusals: Refusal[],
): TargetPlan {
  const { id, targets: current } = loadBalancer;
  const { subject, isGuest } = group;
  const problems: Problem[] = [];
  const present = new Map(current.map((target) => [targetKey(target), target]));
  const recorded = new Set(group.members.flatMap(({ record }) => (record.loadBalancer === id ? record.targets : [])));
  const otherGuests = guestsOf(loadBalancer, world).filter(({ service }) => service.uid !== subject.service.uid);
  const borrowed = new Set(otherGuests.flatMap(({ record }) => record.targets));
  const refused = new Set(
    refusals.flatMap(({ change }) => (change.kind === 'addTarget' ? targetKey(change.target) : [])),
  );

  const isRemovable = (target: Target): boolean => {
    const key = targetKey(target);
    if (candidates.untouched.has(key) || borrowed.has(key)) return false;
    if (target.kind === 'ip' && candidates.robotInDoubt) return false;
    return isGuest || target.kind === 'selector' ? recorded.has(key) : true;
  };

  // A Node keeps its old target until the new one is accepted. HCCM leaves both, and what it left stays.
  const spared = new Set<string>();
  for (const { target, alternatives } of candidates.wanted) {
    const key = targetKey(target);
    const isLeftByHccm = present.has(key) && !recorded.has(key) && !isBranded(loadBalancer);
    if (refused.has(key) || isLeftByHccm) for (const other of alternatives) spared.add(other);
    if (refused.has(key) && target.kind === 'selector') {
      for (const [other, { kind }] of present) if (kind !== 'ip') spared.add(other);
    }
  }

  const wantedKeys = new Set(candidates.wanted.map(({ target }) => targetKey(target)));
  const staying = [...present].filter(
    ([key, target]) => !wantedKeys.has(key) && (!isRemovable(target) || spared.has(key)),
  );
  const chosen = chooseTargets(candidates.wanted, current, limit - staying.length, group, world, problems);
  const kept = new Set([...staying.map(([key]) => key), ...chosen.map(({ target }) => targetKey(target))]);
  const surplus = current.filter((target) => !kept.has(targetKey(target)) && isRemovable(target));

  const changes: BalancerChange[] = [];
  const remove = (target: Target, node?: string): void =>
    void changes.push({ kind: 'removeTarget', id, target: { ...target, health: undefined }, node });
  const removeSurplus = (index: number): number => surplus.splice(index, 1).map((target) => remove(target)).length;
  let count = current.length;
  const missing = chosen.filter(({ target }) => !present.has(targetKey(target)));
  for (const { target, node, alternatives } of missing) {
    const key = targetKey(target);
    const old = surplus.findIndex((other) => alternatives.includes(targetKey(other)));
    const wasFull = count >= limit && !refused.has(key);
    if (wasFull) count -= removeSurplus(Math.max(old, 0));
    changes.push({ kind: 'addTarget', id, target, node });
    if (!refused.has(key)) count++;
    if (!wasFull && old >= 0) count -= removeSurplus(old);
  }
  while (surplus.length > 0) removeSurplus(0);

  // There is no call that switches a target, so each is out for a moment. After one refusal the rest stay in.
  for (const { target, node } of refused.size === 0 ? chosen : []) {
    const existing = present.get(targetKey(target));
    if (
      existing &&
      isPrivate(existing) !== isPrivate(target) &&
      (isRemovable(existing) || (!isGuest && existing.kind === 'selector'))
    ) {
      remove(existing, node);
      changes.push({ kind: 'addTarget', id, target, node });
    }
  }

  const isWorthRecording = ({ target }: Candidate): boolean => isGuest || target.kind !== 'server';
  const claimed = chosen.filter(isWorthRecording).map(({ target }) => targetKey(target));
  const record = [
    ...claimed.filter((key) => !present.has(key) || borrowed.has(key)),
    // A target that another guest also holds becomes that guest's alone once this one has no use for it.
    ...[...recorded].filter((key) => present.has(key) && (claimed.includes(key) || !borrowed.has(key))),
  ];
  return { changes, record, problems };
}

function isPrivate(target: Target): boolean {
  return target.kind !== 'ip' && target.private;
}
