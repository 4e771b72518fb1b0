import type { LoadBalancer, Target } from '../../../hetzner/load-balancer.js';
import { blocked, some, type Problem } from '../../problem.js';
import { annotations } from '../annotations.js';
import { removalOf, targetKey, type BalancerChange, type Refusal } from '../changes.js';
import { isOwnedBy } from '../labels.js';
import { followsEndpoints } from '../spec.js';
import type { BalancerView } from '../world.js';
import type { Candidate, Candidates } from './candidates.js';
import type { Group } from './group.js';
import { guestsOf, hasLotseLabels } from './ownership.js';
import type { RolloutContext, RolloutPlan } from './traffic/context.js';
import { planDrains } from './traffic/drain.js';
import { isHealthy, isPrivate } from './traffic/health.js';
import { firstToMakeRoom, planReplacement, targetsToKeep } from './traffic/replace.js';
import { planSwitches, type Switch } from './traffic/switch.js';

export interface TargetPlan extends RolloutPlan {
  /** Once the changes are made, every target is as it should be. */
  isSettled: boolean;
}

/**
 * The candidates that `room` allows. Nodes with ready endpoints go first, then those that are targets
 * already, the healthy before the rest, so that a target makes way only for one that can serve.
 */
export function chooseTargets(
  candidates: Candidate[],
  current: Target[],
  room: number,
  group: Group,
  world: Pick<BalancerView, 'endpoints'>,
  problems: Problem[],
): Candidate[] {
  if (candidates.length <= room) return candidates;
  const present = new Set(current.map(targetKey));
  const healthy = new Set(current.filter(isHealthy).map(targetKey));
  const serving = new Set(
    group.members.filter(followsEndpoints).flatMap(({ service }) => world.endpoints(service.key)),
  );
  const rank = ({ node, target, alternatives }: Candidate): number =>
    (node === undefined || serving.has(node) ? 0 : 3) +
    [present, healthy].filter((keys) => ![targetKey(target), ...alternatives].some((key) => keys.has(key))).length;
  const ranked = candidates.toSorted((a, b) => rank(a) - rank(b));
  const left = ranked.splice(Math.max(room, 0)).flatMap(({ node }) => node ?? []);
  const message = `The type has no room for ${some(left.sort())}: set a larger ${annotations.type.key} or ${annotations.maxType.key}, or narrow ${annotations.nodeSelector.key}`;
  problems.push(blocked('MaxTargetsReached', message));
  return ranked;
}

/** What the steps of a target plan look at. All sets hold target keys. */
interface Targets {
  loadBalancer: LoadBalancer;
  candidates: Candidates;
  group: Group;
  present: Map<string, Target>;
  /** Added for this group. */
  recorded: Set<string>;
  /** Held by other guests. */
  borrowed: Set<string>;
  /** Hetzner's error codes for those that this pass could not add. */
  refused: Map<string, string>;
}

export interface TargetSituation {
  loadBalancer: LoadBalancer;
  group: Group;
  world: BalancerView;
  refusals: Refusal[];
}

export function planTargets(
  { loadBalancer, group, world, refusals }: TargetSituation,
  found: Candidates,
  limit: number,
  context: RolloutContext,
): TargetPlan {
  const candidates = withoutBridges(found, context);
  const targets = describeTargets(loadBalancer, candidates, group, world, refusals);
  const current = loadBalancer.targets;
  const problems: Problem[] = [];
  const isOurs = ({ target }: Candidate): boolean =>
    !targets.present.has(targetKey(target)) || isRemovable(targets, target);
  const drains = planDrains({ loadBalancer, candidates: candidates.wanted.filter(isOurs), group, world }, context);
  const wanted = new Set(candidates.wanted.map(keyOf));
  const spared = keptUntilReplaced(targets);
  const staying = current.filter(
    (target) => !wanted.has(targetKey(target)) && (!isRemovable(targets, target) || spared.has(targetKey(target))),
  );
  // A target that is out only to be switched or drained keeps its place.
  const away = candidates.wanted
    .filter((one) => keyOf(one) === context.record.switching?.target || drains.out.has(keyOf(one)))
    .map(({ target }) => target);
  const fit = candidates.wanted.filter((one) => !drains.unfit.has(keyOf(one)));
  const placed = chooseTargets(fit, [...current, ...away], limit - staying.length, group, world, problems);
  const chosen = placed.filter((one) => !drains.out.has(keyOf(one)));
  const kept = new Set([...staying.map(targetKey), ...chosen.map(keyOf)]);
  const surplus = current.filter((target) => !kept.has(targetKey(target)) && isRemovable(targets, target));

  const replacement = { chosen, present: targets.present, holders: candidates.holders, context };
  const keepsLast = world.policy.keepLastTargets !== false && !group.options.allowEmpty;
  const guarded = targetsToKeep(surplus, replacement, keepsLast);
  const free = surplus.filter((target) => !guarded.includes(target));
  const makesRoom = free.length === 0 && current.length >= limit && chosen.length > 0;
  const first = makesRoom ? firstToMakeRoom(guarded, replacement) : undefined;
  const exchanges = addAndRemove(targets, chosen, first ? [first] : free, limit);
  const waiting = planReplacement(guarded, replacement, free.length > 0);

  const switches = switchesOf(targets, chosen);
  const isAdding = exchanges.some(({ kind }) => kind === 'addTarget');
  // A target that was removed and cannot come back must not be followed by another.
  const isHeld = (targets.refused.size > 0 && !context.undone) || drains.changes.length > 0;
  const isLocal = group.members.some(({ service }) => service.healthCheckNodePort !== undefined);
  const switching = planSwitches({ loadBalancer, pending: isHeld ? [] : switches, chosen, isAdding, isLocal }, context);
  // A guest removes only what it has on record, and that includes the server that stands in for its selector.
  const bridges = switching.changes.flatMap((change) =>
    group.isGuest && change.kind === 'addTarget' ? keyOf(change) : [],
  );
  const phases = { ...waiting.record, ...switching.record };
  return {
    changes: [
      ...drains.changes.filter((change) => 'target' in change && kept.has(keyOf(change))),
      ...waiting.changes,
      ...exchanges,
      ...switching.changes,
    ],
    record: { targets: [...toRecord(targets, chosen), ...bridges], ...drains.record, ...(context.leads && phases) },
    problems: [...problems, ...drains.problems, ...waiting.problems, ...switching.problems],
    isSettled:
      guarded.length === 0 && switching.problems.length === 0 && switching.changes.length === 2 * switches.length,
  };
}

/** A server that carries the traffic through a change is left to that change. */
function withoutBridges(candidates: Candidates, { record }: RolloutContext): Candidates {
  const keys = [record.switching, record.network].flatMap((phase) => (phase?.bridge ? `server ${phase.bridge}` : []));
  return {
    ...candidates,
    wanted: candidates.wanted.filter((one) => !keys.includes(keyOf(one))),
    untouched: new Set([...candidates.untouched, ...keys]),
  };
}

function describeTargets(
  loadBalancer: LoadBalancer,
  candidates: Candidates,
  group: Group,
  world: BalancerView,
  refusals: Refusal[],
): Targets {
  const { id, targets } = loadBalancer;
  const present = new Map(targets.map((target) => [targetKey(target), target]));
  const otherGuests = guestsOf(loadBalancer, world).filter(({ service }) => service.uid !== group.subject.service.uid);
  // A record made for the creation names no load balancer yet.
  const records = group.members.map(({ record }) => record).filter((record) => (record.loadBalancer ?? id) === id);
  // A write whose reply was lost may have taken effect.
  const refused = refusals.flatMap(({ change, code }) =>
    change.kind === 'addTarget' && change.id === id && !present.has(targetKey(change.target))
      ? [[keyOf(change), code] as const]
      : [],
  );
  return {
    loadBalancer,
    candidates,
    group,
    present,
    recorded: new Set(records.flatMap((record) => record.targets)),
    borrowed: new Set(otherGuests.flatMap(({ record }) => record.targets)),
    refused: new Map(refused),
  };
}

function isRemovable({ candidates, borrowed, recorded, group }: Targets, target: Target): boolean {
  const key = targetKey(target);
  if (candidates.untouched.has(key) || borrowed.has(key)) return false;
  if (target.kind === 'ip' && candidates.robotInDoubt) return false;
  if (target.kind === 'selector' && candidates.selectorInDoubt) return false;
  return group.isGuest || target.kind === 'selector' ? recorded.has(key) : true;
}

/** A Node keeps its old target until the new one is accepted. HCCM leaves both, and what it left stays. */
function keptUntilReplaced({ loadBalancer, candidates, present, recorded, refused }: Targets): Set<string> {
  const keysOf = (...kinds: Target['kind'][]): string[] =>
    loadBalancer.targets.filter(({ kind }) => kinds.includes(kind)).map(targetKey);
  const keys = candidates.wanted.flatMap(({ target, alternatives }) => {
    const key = targetKey(target);
    const isLeftByHccm = present.has(key) && !recorded.has(key) && !hasLotseLabels(loadBalancer);
    if (!refused.has(key)) return isLeftByHccm ? alternatives : [];
    if (target.kind === 'selector') return keysOf('server', 'selector');
    // The matches of a selector use up the limit, so then it has to make way.
    const isFull = refused.get(key) === 'resource_limit_exceeded';
    return target.kind === 'server' && !isFull ? [...alternatives, ...keysOf('selector')] : alternatives;
  });
  return new Set(keys);
}

/** Adds before it removes, unless the limit forces the other order. */
function addAndRemove(targets: Targets, chosen: Candidate[], surplus: Target[], limit: number): BalancerChange[] {
  const { loadBalancer, present, refused } = targets;
  const { id } = loadBalancer;
  const changes: BalancerChange[] = [];
  const left = new Set(surplus);
  let count = present.size;
  const remove = (target: Target | undefined): void => {
    if (!target || !left.delete(target)) return;
    changes.push(removalOf(id, target));
    count--;
  };

  for (const { target, node, alternatives } of chosen.filter((candidate) => !present.has(keyOf(candidate)))) {
    const predecessor = [...left].find((other) => alternatives.includes(targetKey(other)));
    const needsRoom = !refused.has(targetKey(target));
    if (needsRoom && count >= limit) remove(predecessor ?? [...left][0]);
    // The room is still taken by targets that serve.
    if (needsRoom && count >= limit) continue;
    changes.push({ kind: 'addTarget', id, target, node });
    if (needsRoom) count++;
    remove(predecessor);
  }
  left.forEach(remove);
  return changes;
}

/** The targets that reach their server by the wrong one of its two addresses. */
function switchesOf(targets: Targets, chosen: Candidate[]): Switch[] {
  const { loadBalancer, present, group } = targets;
  // A public target cannot come back before the public interface is open.
  const possible = chosen.filter(({ target }) => loadBalancer.public || isPrivate(target));
  return possible.flatMap((candidate) => {
    const existing = present.get(keyOf(candidate));
    if (!existing || isPrivate(existing) === isPrivate(candidate.target)) return [];
    const isOurs = isRemovable(targets, existing) || (!group.isGuest && existing.kind === 'selector');
    return isOurs ? { ...candidate, existing } : [];
  });
}

/** The targets that are ours, where the kind of target does not say so. One is recorded before it is added. */
function toRecord({ loadBalancer, group, present, recorded, borrowed }: Targets, chosen: Candidate[]): string[] {
  const claimed = chosen.filter(({ target }) => group.isGuest || target.kind !== 'server');
  const turnsGuest = group.isGuest && isOwnedBy(loadBalancer, group.subject);
  const isOurs = (candidate: Candidate): boolean =>
    !present.has(keyOf(candidate)) ||
    borrowed.has(keyOf(candidate)) ||
    recorded.has(keyOf(candidate)) ||
    (turnsGuest && candidate.node !== undefined);
  // A target that another guest also holds becomes that guest's alone once this one has no use for it.
  const awaitingRemoval = [...recorded].filter((key) => present.has(key) && !borrowed.has(key));
  return [...claimed.filter(isOurs).map(keyOf), ...awaitingRemoval];
}

function keyOf({ target }: { target: Target }): string {
  return targetKey(target);
}
