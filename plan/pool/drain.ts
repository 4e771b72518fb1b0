// The phases that empty a Node. Every rollout goes through them before it erases or deletes a server.
import type { Pod } from '../../kube/workload.js';
import { MINUTE } from '../../lib/time.js';
import { some, warning, type Problem } from '../problem.js';
import { tolerates, whatIsLeft } from '../repair/drain.js';
import { memberBrake } from './brakes.js';
import type { PoolChange } from './change.js';
import { hasNeverJoined } from './members.js';
import { trafficOf, type Rolling, type SharedPhase } from './rolling.js';

/** Targets and addresses leave within seconds, unless their Service is in trouble, which must not hold the pool up. */
const TRAFFIC_PATIENCE = 2 * MINUTE;
const CORDON_TAINT = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

export type DrainPhase = 'cordon' | 'evict' | 'detach';

export function drainPhases<Next extends string>(
  next: Next,
): Record<DrainPhase, SharedPhase<DrainPhase | 'undo' | 'join' | Next>> {
  return {
    // New connections stop coming before the pods go.
    cordon: {
      steps: ({ node }) => (node && !node.cordoned ? [{ kind: 'cordon', node: node.name }] : []),
      exitEarly: interruptionOf,
      isDone: (it, { isOverdue }) => !it.node || (it.node.cordoned === true && (isOverdue || !isTrafficLeaving(it))),
      next: 'evict',
      timeout: () => TRAFFIC_PATIENCE,
      report: (it, timer) => timer.wait('Draining', `Waiting for traffic to leave Node ${it.node?.name}`),
    },

    // No deadline: a PodDisruptionBudget is obeyed for as long as it takes.
    evict: {
      steps: evictPods,
      exitEarly: (it) => interruptionOf(it) ?? (it.node && !it.node.cordoned ? 'cordon' : undefined),
      isDone: (it) => podsToGo(it).length === 0,
      next: 'detach',
      timeout: () => Infinity,
      report(it, timer) {
        const [refused] = it.refusedEvictions;
        if (refused)
          return timer.wait(
            'DrainHeldUp',
            `Pod ${refused[0]} holds up the drain of Node ${it.node?.name}: ${refused[1]}`,
          );
        const pods = some(podsToGo(it).map(({ key }) => key));
        return timer.wait('Draining', `Waiting for pod ${pods} to leave Node ${it.node?.name}`);
      },
    },

    // Under `externalTrafficPolicy: Local`, a target leaves only now that its pods have gone.
    detach: {
      exitEarly: (it) => interruptionOf(it) ?? (isEmpty(it) ? undefined : 'cordon'),
      isDone: (it, { isOverdue }) => !leftOnNode(it) && (isOverdue || !isTrafficLeaving(it)),
      next,
      timeout: () => TRAFFIC_PATIENCE,
      report: (it, timer) =>
        timer.wait('Draining', `Waiting for ${leftOnNode(it) ?? 'traffic'} to leave Node ${it.node?.name}`),
    },
  };
}

/** Where a phase that is about to erase or delete the server must go instead. Its step asks this after a fresh reading. */
export function lastCheck(it: Rolling): 'undo' | 'join' | 'cordon' | undefined {
  return interruptionOf(it) ?? (isEmpty(it) && !leftOnNode(it) ? undefined : 'cordon');
}

/** A successor that has died or gone since it joined gets the time to join once more, and the member is uncordoned. */
function interruptionOf(it: Rolling): 'undo' | 'join' | undefined {
  if (mustSpare(it)) return 'undo';
  return it.member && it.rollout.successor !== undefined && !it.successor?.node?.ready ? 'join' : undefined;
}

export function mustSpare(it: Rolling): boolean {
  const { member, rollout } = it;
  if (!member) return false;
  // A server that has lost its Node cannot be drained, and may still run pods. One that Lotse has erased runs none.
  const isErased = rollout.isUndo && rollout.method === 'rebuild';
  const isOutOfSight = !member.node && !hasNeverJoined(member) && !isErased;
  return !it.isWanted || member.hasLeft || isOutOfSight || memberBrake(member, it) !== undefined;
}

/** A target that cannot leave is reported, and not awaited. */
export function stayingTraffic(it: Rolling): Problem[] {
  const services = it.node?.cordoned ? trafficOf(it, it.node, 'staying') : [];
  const message = `Node ${it.node?.name} is being drained, but stays a target of Service ${some(services)}, whose health check has to take it out`;
  return services.length > 0 && podsToGo(it).length === 0 ? [warning('TargetStays', message)] : [];
}

/** Critical pods, such as DNS or a CSI controller, go last, because the others need them to shut down. */
function evictPods(it: Rolling): PoolChange[] {
  const all = podsToGo(it);
  const ordinary = all.filter(({ isCritical }) => !isCritical);
  const due = (ordinary.length > 0 ? ordinary : all).filter(
    ({ key, deleting }) => !deleting && !it.refusedEvictions.has(key),
  );
  return it.node && due.length > 0 ? [{ kind: 'evictPods', node: it.node.name, pods: due.map(({ key }) => key) }] : [];
}

function isTrafficLeaving(it: Rolling): boolean {
  return it.node !== undefined && (!it.traffic.has(it.node.name) || trafficOf(it, it.node, 'leaving').length > 0);
}

function isEmpty(it: Rolling): boolean {
  return !it.node || (it.node.cordoned === true && it.workloads.has(it.node.name) && podsToGo(it).length === 0);
}

function leftOnNode(it: Rolling): string | undefined {
  const workload = it.node && it.workloads.get(it.node.name);
  // A finished pod holds no volume, so its claims must not pass for the reason that one is still attached.
  const pods = workload?.pods.filter(({ isFinished }) => !isFinished) ?? [];
  return workload && whatIsLeft({ ...workload, pods }, (pod) => stays(pod, it));
}

function podsToGo(it: Rolling): Pod[] {
  return it.workloads.get(it.node?.name ?? '')?.pods.filter((pod) => !stays(pod, it)) ?? [];
}

function stays(pod: Pod, { node, rollout, now }: Rolling): boolean {
  if (pod.isMirror || pod.isFinished || pod.controller === 'DaemonSet') return true;
  // Its eviction was granted and its grace period is over, but a dead kubelet never confirms that.
  if (pod.deleting) return !node?.ready && now > (pod.graceEndsAt ?? Infinity);
  // A pod that tolerates the cordon may come back as often as it is evicted.
  return tolerates(pod.tolerations, CORDON_TAINT) && pod.createdAt > rollout.drainedFrom;
}
