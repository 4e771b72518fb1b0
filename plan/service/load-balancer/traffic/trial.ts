// A change that could cost traffic is a trial: one piece is changed, Hetzner's health checks judge it, and it is undone
// if they have not passed in time. Its phase is in the Service's record, so any leader can finish it.
import { createHash } from 'node:crypto';
import { MINUTE, SECOND } from '../../../../lib/time.js';
import { ANY_SERVICE } from '../../../pause.js';
import { blocked, waiting, type Problem, type Wait } from '../../../problem.js';
import type { OperationName } from '../../../step.js';
import { annotations } from '../../annotations.js';
import { targetKey, type Change, type PassState, type Plan } from '../../changes.js';
import type { Group } from '../group.js';
import { recordCondition, type AppliedRecord } from '../../record.js';
import type { Situation } from '../update.js';
import type { World } from '../../world.js';
import { isPrivate } from './health.js';

const DEFAULT_TIMEOUT = 5 * MINUTE;

export interface Trial {
  /** The phases so far. For a shared load balancer, the oldest member keeps them. */
  record: AppliedRecord;
  /** Only that member's own passes begin, advance and undo a trial. Others just keep out of its way. */
  leads: boolean;
  /** It is about the other of the two load balancers in a move. */
  isPartner: boolean;
  /** Under `externalTrafficPolicy: Local`, a Node without a pod is unhealthy as a matter of course. */
  isLocal: boolean;
  now: number;
  /** Zero: change without waiting. */
  timeout: number;
  /** Stands for all that is asked for. What was undone is tried again once this differs. */
  edit: string;
  /** An operator asks for another try. */
  isRetry: boolean;
  /** What was undone, as long as that holds. */
  undone?: AppliedRecord['undone'];
}

type Clock = Pick<Trial, 'now' | 'timeout'>;

export interface TrialPlan extends Plan {
  record: Partial<AppliedRecord>;
}

export function trialOf(situation: Situation): Trial {
  const { loadBalancer, group, world, isPartner = false, ...pass } = situation;
  const { oldest, subject, members } = group;
  const edit = editOf(group, world);
  const isRetry = asksForRetry(pass);
  const leads = oldest.service.uid === subject.service.uid && !pass.targetsOnly && !isPartner;

  const pauseEnd = lastPauseEnd(group, world);
  const record = pauseEnd === undefined ? oldest.record : resumedAt(oldest.record, pauseEnd);
  const { undone } = record;
  // Another try must not begin while the last one's target is still broken, or it would cost a second.
  const isPuttingBack =
    record.network?.phase === 'returning' ||
    loadBalancer.targets.some((one) => targetKey(one) === undone?.target && isPrivate(one) !== undone.private);
  // A bad value is no reason for one either.
  const holds = isPuttingBack || group.invalid.size > 0 || (undone?.edit === edit && !(isRetry && leads));
  const timeout = timeoutOf(group);
  const isLocal = members.some(({ service }) => service.healthCheckNodePort !== undefined);
  return {
    record,
    leads,
    isPartner,
    isLocal,
    now: world.now,
    timeout,
    edit,
    isRetry,
    undone: holds ? undone : undefined,
  };
}

export function editOf({ members }: Group, world: World): string {
  const asked = [
    members.map(({ settings, service }) => [settings.filter(({ name }) => name !== 'paused'), service.ports]),
    world.policy.defaults,
    world.network?.id,
  ];
  return createHash('sha256').update(JSON.stringify(asked)).digest('hex').slice(0, 8);
}

export function asksForRetry({ retryNow, targetsOnly, done }: PassState): boolean {
  return retryNow && !targetsOnly && !done.some(({ kind }) => kind === 'rollBack');
}

export function timeoutOf({ options }: Group): number {
  return options.changeTimeout ?? DEFAULT_TIMEOUT;
}

export function lastPauseEnd({ members }: Group, { pauses }: World): number | undefined {
  const keys = [ANY_SERVICE, ...members.map(({ service }) => service.key)];
  const ends = keys.flatMap((key) => pauses?.endedAt?.get(key) ?? []);
  return ends.length > 0 ? Math.max(...ends) : undefined;
}

/** A pause may have kept the piece on trial from being changed at all, so its time starts anew. A move's overlap goes on. */
function resumedAt(record: AppliedRecord, time: number): AppliedRecord {
  const restarted = <Phase extends { since: number }>(phase: Phase | undefined): Phase | undefined =>
    phase && { ...phase, since: Math.max(phase.since, time) };
  const { replacing, switching, network, move } = record;
  return {
    ...record,
    replacing: restarted(replacing),
    switching: restarted(switching),
    network: restarted(network),
    move: move?.wasPublished ? move : restarted(move),
  };
}

/** The situation as if what was undone had never been asked for. The ordinary planners then put things back. */
export function withoutUndone(situation: Situation, { undone }: Trial): Situation {
  if (!undone) return situation;
  const { group, world } = situation;
  const options = { ...group.options };
  if (undone.selector !== undefined) options.targetSelector = undone.selector ?? undefined;
  options.usePrivateIp = undone.private ?? options.usePrivateIp;
  if (!undone.network || !world.network) return { ...situation, group: { ...group, options } };

  const { id, ip } = undone.network;
  const network = { ...world.network, id, subnets: ip ? [{ type: 'cloud', range: `${ip}/32` }] : [], serverIds: [] };
  return {
    ...situation,
    group: { ...group, options: { ...options, privateIpv4: ip, privateSubnet: undefined } },
    world: { ...world, network },
  };
}

/** Whether health must be read anew for each plan. */
export function isUnderWay({ replacing, checkingSince, switching, network, edits, move }: AppliedRecord): boolean {
  return [replacing, checkingSince, switching, network, edits, move].some((phase) => phase !== undefined);
}

export function isOverdue({ now, timeout }: Clock, since: number): boolean {
  return now >= since + timeout;
}

/** Looks again after a third of the time that has passed, so a wait of five minutes costs some twenty readings. */
export function nextLook({ now }: { now: number }, since: number): number {
  return now + Math.min(Math.max((now - since) / 3, SECOND), MINUTE);
}

export function waitSince(trial: Clock, since: number, wait: Wait, reason: string, message: string): Problem {
  const deadline = since + trial.timeout;
  const isOver = isOverdue(trial, since);
  return waiting(
    { ...wait, deadline, isOver },
    reason,
    message,
    isOver ? undefined : Math.min(nextLook(trial, since), deadline),
  );
}

/** The step that gives a trial up. It only notes that: the plans after it put things back. */
export function rollBack(
  record: AppliedRecord,
  operation: OperationName,
  what: string,
  phases: Partial<AppliedRecord>,
): Change {
  // One edit may ask for several changes. If one took the other's place in the record, they would be retried in turns.
  const [earlier, latest] = [record.undone, phases.undone];
  const both = earlier && latest && { undone: { ...earlier, ...latest, why: `${earlier.why}. ${latest.why}` } };
  const patch = { setConditions: [recordCondition({ ...record, ...phases, ...both })] };
  return { kind: 'rollBack', operation, what, patch };
}

export function rolledBack(why: string): Problem {
  const force = `To change without waiting, set ${annotations.changeTimeout.key} to "0s"`;
  return blocked(
    'ChangeRolledBack',
    `${why}, so that was undone: mend it and send resync, or edit the Service. ${force}`,
  );
}

export function partOf(operation: OperationName, changes: Change[]): Change[] {
  return changes.map((change) => ({ ...change, operation }));
}

/** For messages. */
export function describeTimeout({ timeout }: Pick<Trial, 'timeout'>): string {
  return timeout % MINUTE === 0 ? `${timeout / MINUTE}m` : `${timeout / SECOND}s`;
}
