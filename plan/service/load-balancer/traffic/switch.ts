// No call switches a target between its public and its private address: it is removed and added again. So one goes
// first, and the next only once that is healthy.
import type { LoadBalancer, Target } from '../../../../hetzner/load-balancer.js';
import type { Candidate } from '../candidates.js';
import { removalOf, targetKey, type Change } from '../../changes.js';
import type { AppliedRecord } from '../../record.js';
import { healthyPorts, isDispensable, isHealthy, isPrivate, isUndecided, serves } from './health.js';
import { describeTimeout, isOverdue, partOf, rollBack, waitSince, type Trial, type TrialPlan } from './trial.js';

/** A target as it is, and as it should be. */
export interface Switch extends Candidate {
  existing: Target;
}

type Switching = NonNullable<AppliedRecord['switching']>;

const WAIT = { operation: 'switchTargets', condition: 'targetHealthy' } as const;

/** `isAdding`: other targets are about to be added. */
export function planSwitches(
  loadBalancer: LoadBalancer,
  switches: Switch[],
  chosen: Candidate[],
  trial: Trial,
  isAdding: boolean,
): TrialPlan {
  const { id, targets } = loadBalancer;
  const { record, undone, now } = trial;
  const atOnce = (some: Switch[]): TrialPlan => ({
    changes: some.flatMap((one) => changesFor(id, one)),
    problems: [],
    record: { switching: undefined },
  });
  if (undone?.private !== undefined) {
    // Nodes that joined meanwhile were added the new way too.
    const plan = atOnce(
      switches.filter(({ target, existing }) => targetKey(target) === undone.target || !isHealthy(existing)),
    );
    return trial.leads ? { ...plan, changes: partOf('switchTargets', plan.changes) } : plan;
  }
  const serving = switches.filter(({ existing }) => isHealthy(existing));
  const idle = switches.filter((one) => !serving.includes(one));
  if (trial.timeout === 0 || (serving.length === 0 && !record.switching)) return atOnce(switches);
  if (!trial.leads) return atOnce([]);

  const { switching } = record;
  const piece = chosen.find(
    ({ target }) => targetKey(target) === switching?.target && isPrivate(target) === switching.private,
  );
  const underWay = switching && piece && planPiece(loadBalancer, piece, switching, trial);
  if (underWay) return underWay;

  const next =
    serving.find(({ existing }) => existing.kind === 'server' && isDispensable(existing, targets)) ?? serving[0];
  if (!next) return atOnce(idle);
  // A selector is every target at once, so one of its servers is added beside it, and carries the traffic meanwhile.
  const bridge = next.existing.health?.find(({ status }) => status === 'healthy')?.server;
  let first: Candidate = next;
  if (bridge === undefined && !isDispensable(next.existing, targets)) {
    // It is a port's only healthy target, so others get their chance first.
    if (idle.length > 0 || isAdding) return atOnce(idle);
    const since = record.checkingSince ?? now;
    if (targets.some(isUndecided) && !isOverdue(trial, since)) return holdBack(next, trial, since);
    // A server that is unhealthy the new way is the trial. Only without such a one is the gap forced.
    const isWitness = ({ target }: Candidate): boolean =>
      target.kind === 'server' &&
      targets.some(
        (one) => targetKey(one) === targetKey(target) && isPrivate(one) === target.private && !isHealthy(one),
      );
    if (!trial.isLocal) first = chosen.find(isWitness) ?? next;
  }
  const begun = {
    target: targetKey(first.target),
    private: isPrivate(first.target),
    ports: healthyPorts(next.existing),
    bridge,
    since: now,
  };
  return planPiece(loadBalancer, first, begun, trial) ?? atOnce([]);
}

/** Undefined once the target is healthy at its new address. */
function planPiece(
  { id, targets, listeners }: LoadBalancer,
  piece: Candidate,
  switching: Switching,
  trial: Trial,
): TrialPlan | undefined {
  const ports = switching.ports.filter((port) => listeners.some((listener) => listener.port === port));
  const existing = targets.find((target) => targetKey(target) === switching.target);
  const isSwitched = existing !== undefined && isPrivate(existing) === switching.private;
  if (isSwitched && serves([existing], ports)) return undefined;

  const { bridge: server, private: isToBePrivate } = switching;
  const bridge = targets.find((target) => target.kind === 'server' && target.id === server);
  const awaitsBridge =
    server !== undefined && existing !== undefined && !isSwitched && !(bridge && serves([bridge], ports));
  const changes: Change[] = [];
  if (awaitsBridge && !bridge)
    changes.push({ kind: 'addTarget', id, target: { kind: 'server', id: server, private: isToBePrivate } });
  // One that is missing is added like any other.
  if (existing && !isSwitched && !awaitsBridge) changes.push(...changesFor(id, { ...piece, existing }));

  // The selector's own checks begin only after the bridge's.
  const since = switching.since + (server === undefined || awaitsBridge ? 0 : trial.timeout);
  const [name, way] = [piece.node ?? switching.target, isToBePrivate ? 'private' : 'public'];
  const message = `Targets are switched to their ${way} addresses one at a time, and ${name} is not yet healthy there`;
  const problems = [waitSince(trial, since, WAIT, 'WaitingForHealth', message)];
  if (!isOverdue(trial, since)) return { changes: partOf('switchTargets', changes), problems, record: { switching } };

  const cause = isToBePrivate ? "a firewall or the network's routes" : 'a firewall';
  const why = `${name} was not healthy at its ${way} address within ${describeTimeout(trial)}, perhaps for ${cause}`;
  const undone = { edit: trial.edit, why, target: switching.target, private: !isToBePrivate };
  const step = rollBack(trial.record, 'switchTargets', `the switch of ${name} to its ${way} address`, {
    undone,
    switching: undefined,
  });
  return { changes: [step], problems, record: { switching } };
}

function holdBack({ node, target }: Switch, trial: Trial, since: number): TrialPlan {
  const message = `${node ?? targetKey(target)} is the only healthy target, so it is switched once the others have been checked`;
  return {
    changes: [],
    problems: [waitSince(trial, since, WAIT, 'WaitingForHealth', message)],
    record: { switching: undefined, checkingSince: since },
  };
}

function changesFor(id: number, { existing, target, node }: Switch): Change[] {
  return [removalOf(id, existing, node), { kind: 'addTarget', id, target, node }];
}
