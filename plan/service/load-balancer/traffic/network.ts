// A load balancer is in one network at a time, and loses its private targets as it leaves. So for another network or
// private address, one server first becomes a public target, the bridge, which carries the traffic meanwhile.
import type { LoadBalancer, Target } from '../../../../hetzner/load-balancer.js';
import { blocked, some, type Problem } from '../../../problem.js';
import { advance, describeTimeout, type Progress, type Rollout, type Timer } from '../../../rollout.js';
import { annotations } from '../../annotations.js';
import { removalOf, targetKey, type Change } from '../../changes.js';
import type { AppliedRecord } from '../../record.js';
import { rollBackStep } from '../../roll-back.js';
import type { BalancerView } from '../../world.js';
import type { Candidate } from '../candidates.js';
import type { RolloutContext, RolloutPlan } from './context.js';
import { healthyPorts, isDispensable, isHealthy, isPrivate, isUndecided, serves, withListener } from './health.js';

type Stored = NonNullable<AppliedRecord['network']>;

interface Situation extends Omit<Stored, keyof Progress> {
  loadBalancer: LoadBalancer;
  /** The detach and the attach that are still to be made. After a roll-back they lead to the old network. */
  pending: Change[];
  context: RolloutContext;
}

const changeNetwork: Rollout<Situation, Change, 'checking' | 'bridging' | 'moving' | 'returning'> = {
  name: 'changeNetwork',
  phases: {
    // No target can be the bridge, but one that Hetzner has yet to check may become it.
    checking: {
      isDone: ({ bridge, loadBalancer }, { isOverdue }) =>
        bridge !== undefined || isOverdue || !loadBalancer.targets.some(isUndecided),
      next: 'bridging',
      report: (_, timer) =>
        timer.wait('WaitingForHealth', 'The load balancer changes its network or address once its targets are checked'),
    },
    bridging: {
      steps: makeBridgePublic,
      exitEarly: ({ pending }) => (isLeaving(pending) ? undefined : 'end'),
      isDone: (situation) => situation.bridge === undefined || aPublicTargetIsHealthy(situation),
      next: 'moving',
      onTimeout: 'end',
      rollBack: stayInOldNetwork,
      report: waitForBridge,
    },
    moving: {
      steps: ({ pending }) => pending,
      isDone: aPrivateTargetIsHealthy,
      next: 'end',
      onTimeout: 'returning',
      rollBack: returnToOldNetwork,
      report: waitForPrivateTarget,
    },
    returning: {
      steps: ({ pending }) => pending,
      isDone: aPrivateTargetIsHealthy,
      next: 'end',
      onTimeout: 'end',
      report: waitForPrivateTarget,
    },
  },
};

export interface NetworkChange {
  loadBalancer: LoadBalancer;
  pending: Change[];
  server: BalancerView['server'];
  /** The targets that Lotse would add again after a detach. */
  wanted: () => Candidate[];
}

export interface NetworkRolloutPlan extends RolloutPlan {
  /** The detach must wait, and other changes of targets with it. */
  isHeld: boolean;
}

export function planNetworkChange(change: NetworkChange, context: RolloutContext): NetworkRolloutPlan {
  const { loadBalancer, pending } = change;
  const noted = context.record.network;
  const hasBegun = noted !== undefined && noted.phase !== 'checking';
  const stored = hasBegun ? noted : begin(change, context);
  const atOnce = { changes: pending, problems: [], record: { network: undefined }, isHeld: false };
  if (!stored) return atOnce;
  if (!context.leads) return { ...atOnce, changes: [], isHeld: isLeaving(pending) };
  const refusal = !hasBegun && stored.bridge === undefined && refuseToLoseTargets(change, stored.ports);
  if (refusal) return { ...atOnce, changes: [], problems: [refusal] };

  const situation = { ...stored, ports: withListener(stored.ports, loadBalancer), loadBalancer, pending, context };
  const { progress, steps, problems } = advance(changeNetwork, stored, situation, context.clock);
  if (!progress) return atOnce;
  const isHeld = progress.phase === 'bridging' || steps.some(({ kind }) => kind === 'rollBack');
  return { changes: steps, problems, record: { network: { ...stored, ...progress } }, isHeld };
}

/** Undefined if no traffic depends on the network. */
function begin(
  { loadBalancer, pending, server }: NetworkChange,
  { record, clock }: RolloutContext,
): Stored | undefined {
  const { targets, networks } = loadBalancer;
  const [from] = networks;
  const serving = targets.filter((target) => isPrivate(target) && isHealthy(target));
  if (!from || !isLeaving(pending) || serving.length === 0 || clock.timeout === 0) return undefined;

  const ports = healthyPorts(...serving);
  const hasPublicAddress = (id: number): boolean => {
    const found = server(id);
    return typeof found === 'object' && found.ipv4 !== undefined;
  };
  const bridge = serving.flatMap((target) => possibleBridges(target, ports, targets)).find(hasPublicAddress);
  const countsIps = !serves(cloudTargets(targets, bridge), ports);
  return { phase: 'checking', since: record.network?.since ?? clock.now, from, bridge, countsIps, ports };
}

/** A selector's server is added beside it. A target of its own is out while it is switched, so others must serve. */
function possibleBridges(target: Target, ports: number[], all: Target[]): number[] {
  if (target.kind === 'server') return serves([target], ports) && isDispensable(target, all) ? [target.id] : [];
  return (target.health ?? []).flatMap(({ status, server }) => (status === 'healthy' ? (server ?? []) : []));
}

/** Without a bridge there is a gap in traffic, which is only acceptable if the targets that serve will come back. */
function refuseToLoseTargets(
  { loadBalancer: { targets }, wanted }: NetworkChange,
  ports: number[],
): Problem | undefined {
  const comeBack = new Set(wanted().map(({ target }) => targetKey(target)));
  const lost = targets.filter((target) => isPrivate(target) && !comeBack.has(targetKey(target)));
  const rest = targets.filter((target) => !lost.includes(target));
  if (serves(rest, ports)) return undefined;
  const message = `Leaving the network would drop ${some(lost.map(targetKey))} for good, and no other target is healthy: mend the others, or set ${annotations.changeTimeout.key} to "0s"`;
  return blocked('NetworkMoveRefused', message);
}

function isLeaving(pending: Change[]): boolean {
  return pending.some(({ kind }) => kind === 'detach');
}

function cloudTargets(targets: Target[], bridge: number | undefined): Target[] {
  return targets.filter((target) => target.kind === 'selector' || (target.kind === 'server' && target.id !== bridge));
}

function makeBridgePublic({ loadBalancer: { id, targets }, bridge = 0 }: Situation): Change[] {
  const existing = targets.find((target) => target.kind === 'server' && target.id === bridge);
  const target = { kind: 'server', id: bridge, private: false } as const;
  const add: Change = { kind: 'addTarget', id, target, isBridge: true };
  if (!existing) return [add];
  return isPrivate(existing) ? [removalOf(id, existing), add] : [];
}

function aPublicTargetIsHealthy({ loadBalancer, ports }: Situation): boolean {
  const publicTargets = loadBalancer.targets.filter((target) => target.kind !== 'ip' && !target.private);
  return serves(publicTargets, ports);
}

function aPrivateTargetIsHealthy({ loadBalancer: { targets }, pending, bridge, countsIps, ports }: Situation): boolean {
  // An IP target stays through the detach, so its health says little about the new network.
  const ips = countsIps ? targets.filter(({ kind }) => kind === 'ip') : [];
  return pending.length === 0 && serves([...cloudTargets(targets, bridge), ...ips], ports);
}

function waitForBridge({ bridge }: Situation, timer: Timer): Problem {
  const message = `Server ${bridge} is to carry the traffic at its public address while the load balancer changes its network, and is not yet healthy there`;
  return timer.wait('WaitingForHealth', message);
}

function waitForPrivateTarget(_: Situation, timer: Timer): Problem {
  const message = 'The load balancer is changing its network or address there, and no private target is healthy yet';
  return timer.wait('WaitingForHealth', message);
}

function stayInOldNetwork({ bridge, from, context: { record, edit, clock } }: Situation): Change {
  const why = `Server ${bridge} was not healthy at its public address within ${describeTimeout(clock)}, perhaps because of a firewall, and no other way carries the traffic through a change of network`;
  return rollBackStep(record, 'the change of network', { undone: { edit, why, network: from }, network: undefined });
}

function returnToOldNetwork({ from, context: { record, edit, clock } }: Situation, following?: Progress): Change {
  const why = `No private target was healthy within ${describeTimeout(clock)} of the change of network or private address`;
  const network = record.network && { ...record.network, ...following };
  return rollBackStep(record, 'the change of network', { undone: { edit, why, network: from }, network });
}
