// Where each selected Node stands in a load balancer: whether its target must leave, and whether it may.
import type { LoadBalancer, Target } from '../../../../hetzner/load-balancer.js';
import { MINUTE, SECOND } from '../../../../lib/time.js';
import type { Progress } from '../../../rollout.js';
import { targetKey } from '../../changes.js';
import type { Spec } from '../../spec.js';
import type { BalancerView } from '../../world.js';
import type { Candidate } from '../candidates.js';
import type { Group } from '../group.js';
import { servedBefore, withinBrakes, type Served } from './brakes.js';
import type { RolloutContext } from './context.js';
import { FAULTS, faultWithPods, localPodsOf, mostLookBad, type Fault } from './fitness.js';
import { isHealthy, isUndecided } from './health.js';

/** How long Hetzner's checks get to see that a pod is terminating. Pods that wait 15 s before they stop outlast it. */
export const CHECKS_GRACE = 10 * SECOND;
/** Below this much of its share of the request budget, a Service's targets are left to Hetzner's checks. */
export const LEAST_SHARE = 1 / 2;
/** After this time a Node without a pod no longer counts as one that served: the pods have moved for good. */
const PODS_SETTLE = 5 * MINUTE;

interface Member {
  key: string;
  node: string;
  isReady: boolean;
  fault?: Fault;
  /** Absent while it is no target. */
  existing?: Target;
  /** How far its drain has come. */
  progress?: Progress;
}

export interface Standing extends Member {
  /** It has a fault, and gets traffic. */
  mustLeave: boolean;
  /** Its pods still answer, and Hetzner's checks will soon see that they are terminating. */
  checksWillNotice: boolean;
  brakesAllow: boolean;
}

export interface Standings {
  /** Those that have a fault, or whose drain is under way. */
  nodes: Standing[];
  /** Most Nodes look bad, so Hetzner's checks decide. */
  isLeftToChecks: boolean;
  /** Every target is unhealthy, or on a Node that is not Ready. */
  isDown: boolean;
  /** A fit Node is yet to turn healthy, which may release the brakes. */
  awaitsRelief: boolean;
  spared: string[];
  served: Served;
}

export interface Drains {
  loadBalancer: LoadBalancer;
  /** The wanted targets that Lotse may also remove. */
  candidates: Candidate[];
  group: Group;
  world: Pick<BalancerView, 'endpointSlices' | 'shareLeft'>;
}

export function standingsOf({ loadBalancer, candidates, group, world }: Drains, context: RolloutContext): Standings {
  const { listeners, targets } = loadBalancer;
  const { record, clock } = context;
  const spared = sparedOf(candidates, targets, group, context);
  const selected = membersOf(candidates, targets, spared, context);
  // That most Nodes have no pod is normal, so pods count only from here on.
  const isLeftToChecks = mostLookBad(selected);
  const pods = localPodsOf(group.members, listeners, world);
  const members = selected.map((one) => ({ ...one, fault: faultWithPods(one.node, one.fault, pods) }));

  const onUnreadyNodes = new Set(members.filter(({ isReady }) => !isReady).map(({ existing }) => existing));
  const reliable = targets.filter((target) => !onUnreadyNodes.has(target));
  const mayBegin = context.keepsRecord && (world.shareLeft?.(group.oldest.service.key) ?? 1) >= LEAST_SHARE;
  const leaving = members.filter((one) => getsTraffic(one, reliable) && (mayBegin || one.progress));
  const missing = members.filter((one) => isMissing(one, clock.now)).length;
  const served = servedBefore(loadBalancer, record.drains?.served ?? {}, missing);

  // A switch or a change of network has counted on the targets that are healthy now.
  const isHeld = isLeftToChecks || record.switching !== undefined || record.network !== undefined;
  const inTurn = leaving.toSorted((a, b) => urgency(a) - urgency(b)).flatMap(({ existing }) => existing ?? []);
  const allowed = isHeld ? inTurn.filter((one) => !isHealthy(one)) : withinBrakes(inTurn, loadBalancer, served);
  // If Lotse had to remove an earlier target, the pods do not wait for the checks, and neither will the next ones.
  const checksSeePods = missing === 0 && checksSeeTerminatingPods(loadBalancer, group.members);

  const concerned = members.filter(({ fault, progress }) => fault !== undefined || progress !== undefined);
  const nodes = concerned.map((one) => ({
    ...one,
    mustLeave: leaving.includes(one),
    checksWillNotice: checksSeePods && pods.serving.has(one.node) && !pods.ready.has(one.node),
    brakesAllow: allowed.some((target) => target === one.existing),
  }));
  return {
    nodes,
    isLeftToChecks,
    isDown: !reliable.some((target) => isHealthy(target) || isUndecided(target)),
    awaitsRelief: members.some(
      ({ fault, isReady, existing }) => !fault && isReady && !(existing && isHealthy(existing)),
    ),
    spared,
    served,
  };
}

/** A label selector has no Node, and is left to Hetzner's checks. */
function membersOf(candidates: Candidate[], targets: Target[], spared: string[], context: RolloutContext): Member[] {
  const present = new Map(targets.map((target) => [targetKey(target), target]));
  const stored = context.record.drains?.targets;
  const hasNode = (one: Candidate): one is Candidate & { node: string } => one.node !== undefined;
  return candidates.filter(hasNode).map(({ node, target, fault, isReady = true }) => {
    const key = targetKey(target);
    const isSpared = fault === 'cordoned' && spared.includes(key);
    return {
      key,
      node,
      isReady,
      fault: isSpared ? undefined : fault,
      existing: present.get(key),
      progress: stored?.[key],
    };
  });
}

/** The targets whose cordon does not count. One that was cordoned before Lotse took over may have been so for months. */
function sparedOf(
  candidates: Candidate[],
  targets: Target[],
  { options }: Group,
  { record }: RolloutContext,
): string[] {
  const cordoned = candidates.filter(({ isCordoned }) => isCordoned).map(({ target }) => targetKey(target));
  if (options.drainCordoned !== undefined) return options.drainCordoned ? [] : cordoned;
  const before = record.drains ? (record.drains.spared ?? []) : targets.map(targetKey);
  return cordoned.filter((key) => before.includes(key));
}

/** A target that is unhealthy gets none, and stays. Only one that the autoscaler removes has no future. */
function getsTraffic({ fault, existing }: Member, others: Target[]): boolean {
  if (!fault || !existing) return false;
  // One that has yet to be checked would turn healthy, unless it lacks a pod. But it may be the only hope.
  const isAboutTo = fault !== 'noPod' && isUndecided(existing) && others.some(isHealthy);
  return fault === 'scalingDown' || isHealthy(existing) || isAboutTo;
}

/** Whether Lotse has taken it out, and it has neither come back nor gone for good. */
function isMissing({ fault, existing, progress }: Member, now: number): boolean {
  if (!progress || (existing && isHealthy(existing))) return false;
  return fault !== 'noPod' || now < progress.since + PODS_SETTLE;
}

/** Targets that lose connections already go before those that only will. */
function urgency({ fault }: Member): number {
  return Object.keys(FAULTS).indexOf(fault ?? '');
}

/** kube-proxy's health port fails once a Node's pods are terminating, while its node port still reaches them. */
function checksSeeTerminatingPods({ listeners }: LoadBalancer, members: Spec[]): boolean {
  return listeners.every(
    ({ checkPort, checkInterval = 15, checkRetries = 3 }) =>
      checkInterval * checkRetries * SECOND < CHECKS_GRACE &&
      members.some(({ service }) => service.healthCheckNodePort === checkPort),
  );
}
