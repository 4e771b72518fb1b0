// Hetzner cannot move a load balancer, so a second one is made at the new location. Once it is healthy, its address is
// published. The old one serves on while DNS follows, and is then deleted.
//
// Both have the Service's owner label, and the second says which one it replaces. So even without the Service's
// record, neither is forgotten. Taking the edit back only swaps their parts.
import type { LoadBalancer } from '../../../../hetzner/load-balancer.js';
import { HOUR } from '../../../../lib/time.js';
import { blocked, quote, waiting, type Problem } from '../../../problem.js';
import { annotations } from '../../annotations.js';
import type { Change, Plan } from '../../changes.js';
import { ADOPTED_LABEL, ALLOW_LABEL, without } from '../../labels.js';
import { planCreation } from '../create.js';
import type { Group } from '../group.js';
import { misplacement, unreadablePlace } from '../location.js';
import { defaultName, isAdopted, isOwnedBy, partnerOf, REPLACES_LABEL, SHARED_LABEL } from '../ownership.js';
import { wantedListeners } from '../../ports.js';
import { recordCondition, type AppliedRecord } from '../../record.js';
import { ingressOf } from '../../status.js';
import type { Situation } from '../update.js';
import { healthyPorts, isHealthy, serves } from './health.js';
import {
  describeTimeout,
  isOverdue,
  nextLook,
  partOf,
  rollBack,
  waitSince,
  type Trial,
  type TrialPlan,
} from './trial.js';

const DEFAULT_OVERLAP = HOUR;
const OPERATION = 'moveLoadBalancer';

/** `situation` has the load balancer whose address is published. `partnerLacks` is what the other has yet to get. */
export function planMove(situation: Situation, trial: Trial, partnerLacks?: Plan): TrialPlan {
  const lacks = { changes: partnerLacks?.changes ?? [], problems: partnerLacks?.problems ?? [] };
  const { loadBalancer: published, group, world } = situation;
  const partner = partnerOf(published, world);
  if (!partner) return { ...planSecond(situation, trial), record: { move: undefined } };
  if (!trial.leads) return { ...lacks, record: {} };
  const unreadable = unreadablePlace(group);
  if (unreadable) return { ...lacks, problems: [...lacks.problems, unreadable], record: {} };

  const [old, second] =
    partner.labels[REPLACES_LABEL] === String(published.id) ? [published, partner] : [partner, published];
  // Once the second is published, a third place waits for this move to end.
  const isFit = second === published || (group.options.move === true && !misplacement(second, group));
  const isWanted = isFit && misplacement(old, group) !== undefined && !trial.undone?.move;
  const goal = isWanted ? second : old;
  // With the record lost, the partner may well have been published.
  const known = trial.record.move ?? { since: trial.now, wasPublished: old === partner };
  const move = { ...known, wasPublished: known.wasPublished || isInStatus(partner, group) };
  const record = { move: { ...move, partner: partner.id } };
  if (goal === published) return { ...planLeaving(partner, move, situation, trial, lacks), record };

  const isWhole =
    lacks.changes.length === 0 &&
    published.listeners.every(({ port }) => goal.listeners.some((one) => one.port === port) || !hasPort(group, port));
  const ingress = ingressOf(goal, group.subject);
  // While the first is down, that the second is no worse proves nothing.
  const isProven =
    serves(goal.targets, healthyPorts(...published.targets)) && (goal === old || goal.targets.some(isHealthy));
  if (isWhole && ingress.length > 0 && (trial.timeout === 0 || isProven)) {
    // One write, so that the overlap is counted from the moment of publication.
    const noted = {
      ...trial.record,
      loadBalancer: goal.id,
      move: { since: trial.now, wasPublished: true, partner: published.id },
    };
    const patch = { ingress, setConditions: [recordCondition(noted)] };
    const what = `load balancer ${quote(goal.name)} in ${goal.location}`;
    return { changes: [{ kind: 'switchOver', operation: OPERATION, what, patch }], problems: [], record };
  }

  const message = `Load balancer ${quote(goal.name)} in ${goal.location} takes over once it has a healthy target on every port`;
  const wait = { operation: OPERATION, condition: 'replacementHealthy' } as const;
  // The way back to one that was published has no deadline, for clients may still use it.
  if (goal === old || move.wasPublished)
    return {
      ...lacks,
      problems: [...lacks.problems, waiting(wait, 'Moving', message, nextLook(trial, move.since))],
      record,
    };
  const problems = [...lacks.problems, waitSince(trial, move.since, wait, 'Moving', message)];
  if (!isOverdue(trial, move.since) || trial.timeout === 0) return { changes: lacks.changes, problems, record };
  const why = `The load balancer in ${goal.location} did not serve every port within ${describeTimeout(trial)}`;
  return {
    changes: [
      rollBack(trial.record, OPERATION, `the move to ${goal.location}`, {
        undone: { edit: trial.edit, why, move: true },
      }),
    ],
    problems,
    record,
  };
}

/** What Lotse has applied stays on record until it is gone from both load balancers. */
export function withPartners(record: AppliedRecord, partners: Partial<AppliedRecord> = {}): AppliedRecord {
  const { targets = [], labels = [] } = partners;
  const ports = { ...record.ports };
  for (const [port, fields] of Object.entries(partners.ports ?? {}))
    ports[port] = [...new Set([...(ports[port] ?? []), ...fields])];
  return { ...record, ports, targets: [...record.targets, ...targets], labels: [...record.labels, ...labels] };
}

function isInStatus(loadBalancer: LoadBalancer, { subject }: Group): boolean {
  const ips = ingressOf(loadBalancer, subject).flatMap(({ ip }) => ip ?? []);
  return subject.service.ingress.some(({ ip }) => ip !== undefined && ips.includes(ip));
}

function hasPort({ subject }: Group, port: number): boolean {
  return subject.ports.some((one) => one.port === port);
}

function planLeaving(
  partner: LoadBalancer,
  move: { since: number; wasPublished: boolean },
  { loadBalancer: published, group }: Situation,
  { now, timeout }: Trial,
  lacks: Plan,
): Plan {
  const { id, name, location } = partner;
  const until = move.since + (group.options.moveOverlap ?? DEFAULT_OVERLAP);
  if (move.wasPublished && now < until) {
    // A status with a host name does not show them.
    const addresses = published.public ? [published.ipv4, published.ipv6] : published.networks;
    const message = `Load balancer ${quote(name)} in ${location} serves on until ${new Date(until).toISOString()}, so that DNS can follow to ${addresses.flatMap(({ ip }) => ip ?? []).join(' and ')}`;
    return {
      ...lacks,
      problems: [
        ...lacks.problems,
        waiting({ operation: OPERATION, condition: 'overlapEnded' }, 'Moving', message, until),
      ],
    };
  }
  const ports = healthyPorts(...partner.targets).filter((port) => hasPort(group, port));
  if (move.wasPublished && timeout > 0 && !serves(published.targets, ports)) {
    const message = `Load balancer ${quote(name)} in ${location} stays, for it serves a port on which ${quote(published.name)} has no healthy target: check the targets' firewall, or take the edit back`;
    return { ...lacks, problems: [...lacks.problems, blocked('TargetsUnhealthy', message)] };
  }
  if (!partner.protected) return { changes: [{ kind: 'delete', id, name, operation: OPERATION }], problems: [] };
  const message = `Load balancer ${quote(name)} in ${location} is left over from a move, and has delete protection: lift that, and send resync`;
  return { changes: lacks.changes, problems: [blocked('MoveRefused', message)] };
}

/** The create, if a move is asked for and safe. */
function planSecond(situation: Situation, { undone }: Trial): Plan {
  const { loadBalancer: old, group, world, refusals } = situation;
  const place = misplacement(old, group);
  const hasSay = !group.invalid.has('balancer') && (!group.isGuest || group.options.move);
  if (!place || !hasSay || undone?.move) return { changes: [], problems: [] };
  const problem = refusal(situation, place);
  if (problem) return { changes: [], problems: [problem] };

  // What nobody has set is left as it is, so the second takes it from the first.
  const type = group.options.type || old.type.name;
  const options = {
    algorithm: old.algorithm as 'round_robin',
    disablePublicNetwork: !old.public,
    ...group.options,
    type,
  };
  const inherited: Group = { ...group, options: group.options.maxType ? { ...options, type: old.type.name } : options };
  const name = `${(group.options.name || defaultName(group.subject.service)).slice(0, 100)}-${place}`;
  const { changes, problems } = planCreation(
    name,
    inherited,
    wantedListeners(inherited, old.listeners, world),
    world,
    refusals,
  );
  const labelled = (change: Change): Change => {
    if (change.kind !== 'create') return change;
    const labels = {
      ...without(old.labels, [ADOPTED_LABEL, ALLOW_LABEL]),
      ...change.loadBalancer.labels,
      [REPLACES_LABEL]: String(old.id),
    };
    return { ...change, loadBalancer: { ...change.loadBalancer, labels } };
  };
  return { changes: partOf(OPERATION, changes.map(labelled)), problems };
}

function refusal({ loadBalancer, group }: Situation, place: string): Problem | undefined {
  const { options, subject } = group;
  const { location, move } = annotations;
  const stay = `set ${location.key} to ${loadBalancer.location}`;
  const isAt = options.location ? loadBalancer.location : loadBalancer.networkZone;
  if (!options.move) {
    const message = `The load balancer is in ${isAt}, and its location cannot change to ${place}: ${stay}, or set ${move.key} to "true" for a new one there, with new addresses`;
    return blocked('LocationImmutable', message);
  }
  const obstacles: [unknown, string][] = [
    [group.isGuest, 'the Service is only a guest on it'],
    [options.shared ?? loadBalancer.labels[SHARED_LABEL], 'it is shared with other Services'],
    [!isOwnedBy(loadBalancer, subject), `it lacks this Service's owner label (see ${annotations.takeOver.key})`],
    [isAdopted(loadBalancer, [subject]), 'Lotse did not make it'],
    [options.primaryIpv4 ?? options.primaryIpv6, 'a Primary IP is bound to its location'],
    [options.privateIpv4, `two load balancers cannot both have the ${annotations.privateIpv4.key}`],
    [loadBalancer.protected || options.deleteProtection, 'it has delete protection'],
  ];
  const [, why] = obstacles.find(([applies]) => applies) ?? [];
  return why === undefined
    ? undefined
    : blocked('MoveRefused', `The load balancer cannot move to ${place}, for ${why}: change that, or ${stay}`);
}
