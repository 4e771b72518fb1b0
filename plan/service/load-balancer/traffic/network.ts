// A load balancer is in one network at a time, and loses its private targets as it leaves. So for another network or
// address, one server first becomes a public target, the bridge, which carries the traffic meanwhile.
//
// | Phase     | Changes                           | Waits for                 | If not in time |
// | --------- | --------------------------------- | ------------------------- | -------------- |
// | checking  | none, for no bridge is to be had  | targets' first checks     | moving         |
// | bridging  | the bridge becomes public         | the bridge                | stop           |
// | moving    | detach, attach, add the targets   | a private target          | returning      |
// | returning | the same, back to the old network | a private target          | stop           |
import type { LoadBalancer, Target } from '../../../../hetzner/load-balancer.js';
import { blocked, some } from '../../../problem.js';
import { annotations } from '../../annotations.js';
import type { Candidates } from '../candidates.js';
import { removalOf, targetKey, type Change } from '../../changes.js';
import type { AppliedRecord } from '../../record.js';
import type { World } from '../../world.js';
import { healthyPorts, isDispensable, isHealthy, isPrivate, isUndecided, serves } from './health.js';
import { describeTimeout, isOverdue, partOf, rollBack, waitSince, type Trial, type TrialPlan } from './trial.js';

type Phases = NonNullable<AppliedRecord['network']>;

export interface NetworkTrial extends TrialPlan {
  /** The detach must wait, and other changes of targets with it. */
  isHeld: boolean;
}

const WAIT = { operation: 'changeNetwork', condition: 'targetHealthy' } as const;

/** `changes` is what the attachment lacks. */
export function planNetworkTrial(
  loadBalancer: LoadBalancer,
  changes: Change[],
  world: World,
  trial: Trial,
  candidates: () => Candidates,
): NetworkTrial {
  const { targets, listeners } = loadBalancer;
  const isLeaving = changes.some(({ kind }) => kind === 'detach');
  const noted = trial.record.network;
  const begun = noted?.phase === 'checking' || (noted?.phase === 'bridging' && !isLeaving) ? undefined : noted;
  const phases = begun ?? (isLeaving ? begin(loadBalancer, world, trial) : undefined);
  const without = { changes, problems: [], record: { network: undefined }, isHeld: false };
  if (!phases) return without;
  if (!trial.leads) return { ...without, changes: [], isHeld: isLeaving };
  const held = !begun && phases.bridge === undefined && holdBack(loadBalancer, phases, trial, candidates());
  if (held) return held;

  const ports = phases.ports.filter((port) => listeners.some((listener) => listener.port === port));
  const publicTargets = targets.filter((target) => target.kind !== 'ip' && !target.private);
  if (phases.phase === 'bridging' && !serves(publicTargets, ports)) return planBridge(loadBalancer, phases, trial);

  const network = phases.phase === 'bridging' ? { ...phases, phase: 'moving' as const, since: trial.now } : phases;
  // An IP target stays through the detach, so its health says little about the new network.
  const awaited = [
    ...cloudTargets(targets, network.bridge),
    ...targets.filter(({ kind }) => kind === 'ip' && network.countsIps),
  ];
  const isDone = changes.length === 0 && serves(awaited, ports);
  if (isDone || (network.phase === 'returning' && isOverdue(trial, network.since))) return without;

  const message = 'The load balancer is changing its network or address there, and no private target is healthy yet';
  const plan = {
    problems: [waitSince(trial, network.since, WAIT, 'WaitingForHealth', message)],
    record: { network },
    isHeld: false,
  };
  if (!isOverdue(trial, network.since)) return { ...plan, changes: partOf('changeNetwork', changes) };
  const why = `No private target was healthy within ${describeTimeout(trial)} of the change of network or private address`;
  const step = rollBack(trial.record, 'changeNetwork', 'the change of network', {
    undone: { edit: trial.edit, why, network: network.from },
    network: { ...network, phase: 'returning', since: trial.now },
  });
  return { ...plan, changes: [step], isHeld: true };
}

/** Undefined if no traffic depends on the network. */
function begin({ targets, networks: [from] }: LoadBalancer, world: World, { timeout, now }: Trial): Phases | undefined {
  const serving = targets.filter((target) => isPrivate(target) && isHealthy(target));
  if (!from || serving.length === 0 || timeout === 0) return undefined;

  const ports = healthyPorts(...serving);
  const isBridge = (id: number | undefined): boolean => {
    const server = id === undefined ? undefined : world.server(id);
    return typeof server === 'object' && server.ipv4 !== undefined;
  };
  // A selector's server is added beside it. A target of its own is out while it is switched, so others must serve.
  const bridge = serving.flatMap((target) => serversOf(target, ports, targets)).find(isBridge);
  const countsIps = !serves(cloudTargets(targets, bridge), ports);
  return { phase: bridge === undefined ? 'moving' : 'bridging', from, bridge, countsIps, ports, since: now };
}

/** Without a bridge the gap is forced, but only as a last resort, and only if what serves will come back. */
function holdBack(
  { targets }: LoadBalancer,
  phases: Phases,
  trial: Trial,
  { wanted }: Candidates,
): NetworkTrial | undefined {
  const comeBack = new Set(wanted.map(({ target }) => targetKey(target)));
  const lost = targets.filter((target) => isPrivate(target) && !comeBack.has(targetKey(target)));
  const plan = { changes: [], record: { network: undefined }, isHeld: false };
  const rest = targets.filter((target) => !lost.includes(target));
  if (!serves(rest, phases.ports)) {
    const message = `Leaving the network would drop ${some(lost.map(targetKey))} for good, and no other target is healthy: mend the others, or set ${annotations.changeTimeout.key} to "0s"`;
    return { ...plan, problems: [blocked('NetworkMoveRefused', message)] };
  }

  const since = trial.record.network?.since ?? trial.now;
  if (!targets.some(isUndecided) || isOverdue(trial, since)) return undefined;
  const message = 'The load balancer changes its network or address once its targets have been checked';
  const wait = waitSince(trial, since, { ...WAIT, condition: 'bridgeHealthy' }, 'WaitingForHealth', message);
  return { ...plan, problems: [wait], record: { network: { ...phases, phase: 'checking', since } } };
}

function cloudTargets(targets: Target[], bridge: number | undefined): Target[] {
  return targets.filter((target) => target.kind === 'selector' || (target.kind === 'server' && target.id !== bridge));
}

function serversOf(target: Target, ports: number[], all: Target[]): (number | undefined)[] {
  if (target.kind === 'server') return serves([target], ports) && isDispensable(target, all) ? [target.id] : [];
  return (target.health ?? []).filter(({ status }) => status === 'healthy').map(({ server }) => server);
}

function planBridge({ id, targets }: LoadBalancer, network: Phases, trial: Trial): NetworkTrial {
  const { bridge = 0, since, from } = network;
  const existing = targets.find((target) => target.kind === 'server' && target.id === bridge);
  const add: Change = { kind: 'addTarget', id, target: { kind: 'server', id: bridge, private: false } };
  const changes = !existing ? [add] : isPrivate(existing) ? [removalOf(id, existing), add] : [];
  const message = `Server ${bridge} is to carry the traffic at its public address while the load balancer changes its network, and is not yet healthy there`;
  const plan = {
    problems: [waitSince(trial, since, { ...WAIT, condition: 'bridgeHealthy' }, 'WaitingForHealth', message)],
    record: { network },
    isHeld: true,
  };
  if (!isOverdue(trial, since)) return { ...plan, changes: partOf('changeNetwork', changes) };

  const why = `Server ${bridge} was not healthy at its public address within ${describeTimeout(trial)}, perhaps for a firewall, and no other way carries the traffic through a change of network`;
  const phases = { undone: { edit: trial.edit, why, network: from }, network: undefined };
  return { ...plan, changes: [rollBack(trial.record, 'changeNetwork', 'the change of network', phases)] };
}
