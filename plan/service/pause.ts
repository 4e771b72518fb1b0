// The load balancer's steps as far as no pause holds them back.
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Node } from '../../kube/objects.js';
import { rememberLast } from '../../lib/memo.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { UNMANAGED_LABEL } from '../node/marks.js';
import { generalPause, holdBack, holding, nodePause, noPauses, ownPause, pauseOn } from '../pause.js';
import type { Problem } from '../problem.js';
import { stepFor, type Step } from '../step.js';
import { contains } from '../syntax/ip.js';
import { isAddressChange } from './address/changes.js';
import { describeChange, targetKey, type Change, type SyncProgress } from './changes.js';
import { targetKeysOf } from './load-balancer/roster.js';
import { groupOf } from './load-balancer/group.js';
import { usedBy } from './load-balancer/ownership.js';
import { healthyPorts, isPrivate, serves } from './load-balancer/traffic/health.js';
import { firstLook } from './plan.js';
import type { Spec } from './spec.js';
import { planStatus, SERVED_CONDITION, servedCondition } from './status.js';
import { planServiceSteps, planTargetSteps, type ServiceSteps, type TargetOwner } from './steps.js';
import type { World } from './world.js';

/** For the Service's workflow. Its steps rest on one another, so what holds one back holds them all. */
export function planServiceUnlessPaused(spec: Spec, world: World, pass: SyncProgress = firstLook): ServiceSteps {
  const { pauses = noPauses } = world;
  const plan = planServiceSteps(spec, world, pass);
  const own = ownPause('Service', spec.service);
  if (own) return { ...holdBack(plan, own), steps: pauses.observing ? [] : noteOnValue(spec, plan, own) };

  const kinds = new Set(plan.steps.map(({ change }) => change.kind));
  const pause = generalPause(pauses, ...kinds) ?? pauseOfOtherUser(spec, plan, world);
  if (!pause) return aroundPausedNodes(spec, plan, world, pass);
  // A wait whose start cannot be noted would begin anew with each look, a second after the last.
  const isWaiting = plan.problems.some(({ wait }) => wait?.phase);
  return holdBack(plan, { ...pause, suspends: isWaiting || [...kinds].some((kind) => kind !== 'note') });
}

/** For a Node's workflow. */
export function planTargetsUnlessPaused(
  spec: Spec,
  world: World,
  pass: SyncProgress,
  owner: TargetOwner,
): ServiceSteps {
  const plan = planTargetSteps(spec, world, pass, owner);
  if (plan.steps.length === 0) return plan;
  const node = world.nodes.find(({ name }) => name === owner.name);
  const pause =
    nodePause(world.pauses ?? noPauses, node, 'addTarget') ??
    pauseOn('Service', spec.service) ??
    pauseOfOtherUser(spec, plan, world);
  const steps = plan.steps.map((step) => ({ ...step, description: inService(spec.service.key, step.description) }));
  return pause ? holdBack({ ...plan, steps }, pause) : plan;
}

/** A step on a load balancer, in a list that is not its Service's own. */
export function inService(key: string, description: string): string {
  return `${key}: ${description}`;
}

/** The one write for a paused Service: its condition tells of a bad value, and stops once that is corrected. */
function noteOnValue(spec: Spec, { loadBalancer, holdings }: ServiceSteps, pause: Problem): Step<Change>[] {
  const shown = spec.service.conditions.find(({ type }) => type === SERVED_CONDITION)?.reason;
  if (![pause.reason, shown].includes('InvalidAnnotation')) return [];
  return planStatus(spec.service, servedCondition(spec, loadBalancer, [pause], holdings)).map((change) =>
    stepFor<Change>(change, { owner: serviceWorkflowId(spec.service.key), description: describeChange(change) }),
  );
}

/** Whoever pauses a Service means its load balancer or address, whichever Services share it or are guests on it. */
function pauseOfOtherUser(spec: Spec, { steps }: ServiceSteps, world: World): Problem | undefined {
  const changed = new Set(steps.flatMap(({ change }) => ('id' in change ? change.id : [])));
  const isCreating = steps.some(({ change }) => change.kind === 'create');
  const ranges = steps.flatMap(({ change }) =>
    isAddressChange(change) && 'address' in change ? change.address.range : [],
  );
  const user = world.specs.find(
    (other) =>
      pauseOn('Service', other.service) &&
      (usedBy(other, world).some(({ id }) => changed.has(id)) ||
        other.addressRecord.addresses.some(({ ip }) => ranges.some((range) => contains(range, ip))) ||
        (isCreating && groupOf(spec, world).members.includes(other))),
  );
  return pauseOn('Service', user?.service);
}

const pausedAmong = rememberLast((nodes: Node[]) => nodes.filter((node) => pauseOn('Node', node)));

/**
 * The planner leaves an unmanaged Node's target as it is and plans the rest around it, which is just what a paused Node
 * needs. What `whole`, the plan without any pause, has for that Node is what is held back.
 */
function aroundPausedNodes(spec: Spec, whole: ServiceSteps, world: World, pass: SyncProgress): ServiceSteps {
  const paused = pausedAmong(world.nodes);
  if (paused.length === 0) return whole;
  const asUnmanaged = (node: Node): Node => ({ ...node, labels: { ...node.labels, [UNMANAGED_LABEL]: 'true' } });
  const nodes = world.nodes.map((node) => (paused.includes(node) ? asUnmanaged(node) : node));
  let plan = planServiceSteps(spec, { ...world, nodes }, pass);

  for (const node of paused) {
    const pause = pauseOn('Node', node) as Problem;
    const keys = targetKeysOf(node, world);
    const isAbout = ({ change }: Step<Change>): boolean =>
      change.kind === 'assignAddress'
        ? [change.node, change.from].includes(node.name)
        : 'target' in change && keys.includes(targetKey(change.target));
    const held = whole.steps.filter(isAbout);
    const isAwaited = held.some(({ change }) => change.kind === 'addTarget') && leavesNoTarget(plan);
    const index = plan.steps.findIndex(
      (step) =>
        isAbout(step) ||
        (step.change.kind === 'removeTarget' && isAwaited) ||
        (step.change.kind === 'detach' && hasPrivateTarget(plan.loadBalancer, keys)),
    );
    // A safe change that cannot go on without this Node stands still as a whole, and so does its clock.
    const isStuck = index >= 0 && isChangingTargets(spec, whole, world);
    if (isStuck || isOnTrial(keys, spec, whole, world) || costsTraffic(plan, whole) || lacksOnlyThem(plan, whole))
      return holdBack(whole, { ...pause, suspends: true });
    if (index >= 0) plan = holdBack(plan, pause, index);
    const unlisted = held.filter(({ description }) => !isListed(plan, description));
    if (unlisted.length > 0) plan = { ...plan, problems: [holding(pause, unlisted), ...plan.problems] };
  }
  return plan;
}

/** Whether a switch between public and private targets, or a change of network, is under way or about to begin. */
function isChangingTargets(spec: Spec, { problems }: ServiceSteps, world: World): boolean {
  const { switching, network } = groupOf(spec, world).oldest.record;
  const rollouts = problems.map(({ wait }) => wait?.phase ?? '');
  return !!(switching ?? network) || rollouts.some((name) => /^(switchTargets|changeNetwork)/.test(name));
}

/** Whether one of these targets is being switched, and has yet to turn healthy at its new address. */
function isOnTrial(keys: string[], spec: Spec, { loadBalancer }: ServiceSteps, world: World): boolean {
  const { switching } = groupOf(spec, world).oldest.record;
  if (!switching || spec.service.deleting || !keys.includes(switching.target)) return false;
  const target = loadBalancer?.targets.find((one) => targetKey(one) === switching.target);
  return !target || isPrivate(target) !== switching.private || !serves([target], switching.ports);
}

/** Planned around a paused Node, a target may go that only serves until that Node does. */
function costsTraffic(around: ServiceSteps, whole: ServiceSteps): boolean {
  const removedBy = ({ steps }: ServiceSteps): string[] =>
    steps.flatMap(({ change }) => (change.kind === 'removeTarget' ? targetKey(change.target) : []));
  const [removed, anyway] = [removedBy(around), removedBy(whole)];
  const targets = around.loadBalancer?.targets ?? [];
  const rest = targets.filter((target) => !removed.includes(targetKey(target)));
  return removed.some((key) => !anyway.includes(key)) && !serves(rest, healthyPorts(...targets));
}

/** Whether the paused Nodes are all that the selector matches, so that the plan around them would find no Node. */
function lacksOnlyThem(around: ServiceSteps, whole: ServiceSteps): boolean {
  const findsNone = ({ problems }: ServiceSteps): boolean =>
    problems.some(({ reason }) => reason === 'LastTargetsKept');
  return findsNone(around) && !findsNone(whole);
}

function isListed({ problems }: ServiceSteps, description: string): boolean {
  return problems.some(({ heldBack }) => heldBack?.some((step) => step.description === description));
}

/** As when a selector has moved to a paused Node, whose target cannot be added. */
function leavesNoTarget({ steps, loadBalancer }: ServiceSteps): boolean {
  const count = (kind: Change['kind']): number => steps.filter(({ change }) => change.kind === kind).length;
  return count('addTarget') === 0 && count('removeTarget') >= (loadBalancer?.targets.length ?? 0);
}

/** Leaving a network takes the private targets with it. */
function hasPrivateTarget(loadBalancer: LoadBalancer | undefined, keys: string[]): boolean {
  return !!loadBalancer?.targets.some((one) => one.kind === 'server' && one.private && keys.includes(targetKey(one)));
}
