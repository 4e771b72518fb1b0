// No call switches a target between its public and its private address: it is removed and added again. So one goes
// first, and the next only once that is healthy.
import type { LoadBalancer, Target } from '../../../../hetzner/load-balancer.js';
import type { Problem } from '../../../problem.js';
import { advance, describeTimeout, type Rollout, type Timer } from '../../../rollout.js';
import { removalOf, targetKey, type Change } from '../../changes.js';
import { rollBackStep } from '../../roll-back.js';
import type { Candidate } from '../candidates.js';
import type { RolloutContext, RolloutPlan } from './context.js';
import { healthyPorts, isDispensable, isHealthy, isPrivate, isUndecided, serves, withListener } from './health.js';

/** A target as it is, and as it should be. */
export interface Switch extends Candidate {
  existing: Target;
}

/** The one target that is being switched. */
interface Situation {
  loadBalancer: LoadBalancer;
  candidate: Candidate;
  /** The ports that it must serve again. */
  ports: number[];
  /** A label selector is every target at once, so this one of its servers is added beside it to carry the traffic. */
  bridge?: number;
  context: RolloutContext;
}

const switchTargets: Rollout<Situation, Change, 'checking' | 'bridging' | 'switching'> = {
  name: 'switchTargets',
  phases: {
    // Only for a port's one healthy target: another may yet turn healthy, and spare the port a gap.
    checking: {
      isDone: ({ loadBalancer }, { isOverdue }) => isOverdue || !loadBalancer.targets.some(isUndecided),
      next: 'bridging',
      report: (_, timer) =>
        timer.wait('WaitingForHealth', 'The only healthy target is switched once Hetzner has checked the others'),
    },
    bridging: {
      steps: addBridge,
      isDone: (situation) => !lacksBridge(situation),
      next: 'switching',
      onTimeout: 'end',
      rollBack: switchBack,
      report: waitForHealth,
    },
    switching: {
      steps: removeAndAdd,
      exitEarly: (situation) => (lacksBridge(situation) ? 'bridging' : undefined),
      isDone: (situation) => isSwitched(situation) && serves([existingOf(situation)], situation.ports),
      next: 'end',
      onTimeout: 'end',
      rollBack: switchBack,
      report: waitForHealth,
    },
  },
};

export interface Switches {
  loadBalancer: LoadBalancer;
  pending: Switch[];
  /** All targets that the load balancer is to have. */
  chosen: Candidate[];
  /** Other targets are about to be added. */
  isAdding: boolean;
  /** Under `externalTrafficPolicy: Local`, a Node without a pod is unhealthy as a matter of course. */
  isLocal: boolean;
}

/** Runs the rollout for one target after the other. Those that serve nobody need none. */
export function planSwitches(switches: Switches, context: RolloutContext): RolloutPlan {
  const { loadBalancer, pending, chosen } = switches;
  const { record, undone, clock } = context;
  const atOnce = (some: Switch[]): RolloutPlan => ({
    changes: some.flatMap((one) => changesFor(loadBalancer.id, one)),
    problems: [],
    record: { switching: undefined, checkingSince: undefined },
  });
  const idle = pending.filter(({ existing }) => !isHealthy(existing));
  // Nodes that joined during the failed switch were added the new way too.
  if (undone?.private !== undefined)
    return atOnce(pending.filter((one) => targetKey(one.target) === undone.target || idle.includes(one)));
  if (clock.timeout === 0 || (idle.length === pending.length && !record.switching)) return atOnce(pending);
  if (!context.leads) return atOnce([]);

  const run = (phase: string, since: number, one: Pick<Situation, 'candidate' | 'ports' | 'bridge'>): RolloutPlan => {
    const { candidate, ports, bridge } = one;
    const situation = { ...one, loadBalancer, ports: withListener(ports, loadBalancer), context };
    const { progress, steps, problems } = advance(switchTargets, { phase, since }, situation, clock);
    const checkingSince = progress?.phase === 'checking' ? progress.since : undefined;
    const target = { target: targetKey(candidate.target), private: isPrivate(candidate.target), ports, bridge };
    const switching = progress && checkingSince === undefined ? { ...progress, ...target } : undefined;
    return { changes: steps, problems, record: { switching, checkingSince } };
  };

  const stored = record.switching;
  const candidate = chosen.find(
    ({ target }) => targetKey(target) === stored?.target && isPrivate(target) === stored.private,
  );
  const underWay = stored && candidate && run(stored.phase, stored.since, { ...stored, candidate });
  if (underWay?.record.switching) return underWay;

  const serving = pending.filter((one) => !idle.includes(one));
  const isSpare = ({ existing }: Switch): boolean => isDispensable(existing, loadBalancer.targets);
  const next = serving.find((one) => one.existing.kind === 'server' && isSpare(one)) ?? serving[0];
  if (!next) return atOnce(idle);
  const ports = healthyPorts(next.existing);
  const bridge = next.existing.health?.find(({ status }) => status === 'healthy')?.server;
  if (bridge !== undefined || isSpare(next)) return run('bridging', clock.now, { candidate: next, ports, bridge });

  // It is a port's only healthy target, so the others get their chance first.
  if (idle.length > 0 || switches.isAdding) return atOnce(idle);
  return run('checking', record.checkingSince ?? clock.now, { candidate: failingTheNewWay(switches) ?? next, ports });
}

/** A server that is unhealthy at its new address can show that the switch fails, without a gap in traffic. */
function failingTheNewWay({ loadBalancer, chosen, isLocal }: Switches): Candidate | undefined {
  const isFailing = (wanted: Target): boolean =>
    loadBalancer.targets.some(
      (one) => targetKey(one) === targetKey(wanted) && isPrivate(one) === isPrivate(wanted) && !isHealthy(one),
    );
  return isLocal ? undefined : chosen.find(({ target }) => target.kind === 'server' && isFailing(target));
}

function existingOf({ loadBalancer, candidate }: Situation): Target | undefined {
  return loadBalancer.targets.find((target) => targetKey(target) === targetKey(candidate.target));
}

function isSwitched(situation: Situation): boolean {
  const existing = existingOf(situation);
  return existing !== undefined && isPrivate(existing) === isPrivate(situation.candidate.target);
}

function bridgeOf({ loadBalancer, bridge }: Situation): Target | undefined {
  return loadBalancer.targets.find((target) => target.kind === 'server' && target.id === bridge);
}

function lacksBridge(situation: Situation): boolean {
  const isNeeded = situation.bridge !== undefined && existingOf(situation) !== undefined && !isSwitched(situation);
  const bridge = bridgeOf(situation);
  return isNeeded && !(bridge && serves([bridge], situation.ports));
}

function addBridge(situation: Situation): Change[] {
  const { loadBalancer, candidate, bridge } = situation;
  if (bridge === undefined || bridgeOf(situation)) return [];
  const target = { kind: 'server', id: bridge, private: isPrivate(candidate.target) } as const;
  return [{ kind: 'addTarget', id: loadBalancer.id, target }];
}

/** A target that is already removed is added like any other that is missing. */
function removeAndAdd(situation: Situation): Change[] {
  const existing = existingOf(situation);
  if (!existing || isSwitched(situation)) return [];
  return changesFor(situation.loadBalancer.id, { ...situation.candidate, existing });
}

function changesFor(id: number, { existing, target, node }: Switch): Change[] {
  return [removalOf(id, existing, node), { kind: 'addTarget', id, target, node }];
}

function describe({ node, target }: Candidate): { name: string; way: string } {
  return { name: node ?? targetKey(target), way: isPrivate(target) ? 'private' : 'public' };
}

function waitForHealth({ candidate }: Situation, timer: Timer): Problem {
  const { name, way } = describe(candidate);
  const message = `Targets are switched to their ${way} addresses one at a time, and ${name} is not yet healthy there`;
  return timer.wait('WaitingForHealth', message);
}

function switchBack({ candidate, context: { record, edit, clock } }: Situation): Change {
  const { name, way } = describe(candidate);
  const cause = way === 'private' ? "a firewall or the network's routes" : 'a firewall';
  const why = `${name} was not healthy at its ${way} address within ${describeTimeout(clock)}, perhaps because of ${cause}`;
  const undone = { edit, why, target: targetKey(candidate.target), private: !isPrivate(candidate.target) };
  return rollBackStep(record, `the switch of ${name} to its ${way} address`, { undone, switching: undefined });
}
