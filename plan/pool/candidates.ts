// Which members are due for a rollout, and which of them is next.
import { architectureOf } from '../autoscaler/pool.js';
import { blocked, waiting, type Problem } from '../problem.js';
import { hasRepairGivenUp } from '../repair/brakes.js';
import { clusterBrake, heldBack, memberBrake } from './brakes.js';
import { refOf } from './change.js';
import { driftOf, type Member } from './members.js';
import type { RolloutRecord } from './record.js';
import { newServerName, type PoolPlan, type Situation } from './situation.js';

export type Method = RolloutRecord['method'];

/** What the pool's `rollout` would do to a member that is not surplus. */
export function renewalOf(member: Member, { pool, record }: Situation): 'replace' | 'rebuild' | undefined {
  const drifts = driftOf(member, pool, record);
  if (pool.rollout === 'replace') {
    return drifts.length > 0 || (member.node && hasRepairGivenUp(member.node)) ? 'replace' : undefined;
  }
  const hasImage = record.images[architectureOf(member.server.type)] !== undefined;
  return pool.rollout && hasImage && drifts.some((drift) => drift !== 'serverType') ? 'rebuild' : undefined;
}

/** A server without a Node does no work, so it makes no other one surplus. */
export function surplusOf({ pool, members, record }: Situation): number {
  const size = members.filter(({ counts, node, server }) => counts && node && server.name !== record.spare).length;
  return pool.rollout === 'replace' ? Math.max(size - pool.max, 0) : 0;
}

/** In the order in which they are taken. While there is a surplus, any member may be the one to go. */
export function candidatesOf(situation: Situation): { member: Member; method: Method }[] {
  const { pool, members, record } = situation;
  const spare = members.find(({ server }) => server.name === record.spare);
  const others = members.filter((member) => member !== spare);
  const isAwaited = usableSpare(situation) && others.some((member) => renewalOf(member, situation) === 'replace');
  const isSpareOver = spare && !isAwaited && others.filter(({ counts }) => counts).length >= pool.min;

  const hasSurplus = surplusOf(situation) > 0;
  const rank = (member: Member): number =>
    4 * Number(!renewalOf(member, situation)) +
    2 * Number(member.node?.ready) +
    Number(member.node?.name === situation.self.node);
  const due = others
    .flatMap((member) => {
      const method: Method | undefined = hasSurplus && member.counts ? 'remove' : renewalOf(member, situation);
      return member.node && method ? { member, method, rank: rank(member) } : [];
    })
    // The newest goes first, because an old server may have kept a lower price.
    .sort((a, b) => a.rank - b.rank || b.member.server.id - a.member.server.id);
  return isSpareOver ? [{ member: spare, method: 'remove' }, ...due] : due;
}

/** The spare's name, if it could take a member's place. One that a failed rollout has left must not fail the next. */
function usableSpare({ pool, members, record }: Situation): string | undefined {
  const spare = members.find(({ server }) => server.name === record.spare);
  return spare?.node?.ready && driftOf(spare, pool, record).length === 0 ? record.spare : undefined;
}

/** What keeps any rollout of this pool from starting now. */
export function startBrake(situation: Situation): Problem | undefined {
  const { pool, record, siblings, members, nodes, script } = situation;
  const [halted, { halt } = record] = [[pool.name, record] as const, ...siblings].find(([, one]) => one.halt) ?? [];
  if (halt !== undefined) {
    const cure = `put that right, and then edit the pool or run "lotse resync pool/${halted}"`;
    return blocked('RolloutHalted', `The rollout has halted, because ${halt}: ${cure}`);
  }
  if (script.problem) return script.problem;
  const busy = [...siblings].find(([, { rollout }]) => rollout)?.[0];
  const isJoining = members.some(({ server }) =>
    record.orders.some(({ name, failure }) => name === server.name && !failure),
  );
  // An image on which Nodes turn Ready and then die must not reach one server after another.
  const ailing = members.find(
    (member) => member.node?.ready === false && !renewalOf(member, situation) && surplusOf(situation) === 0,
  );
  const brake =
    clusterBrake(nodes) ??
    (busy && `pool ${busy} is rolling a server`) ??
    (ailing && `Node ${ailing.server.name} is up to date, but not Ready`) ??
    (isJoining && 'new servers are joining');
  return brake ? waiting({}, 'PoolHeldBack', `The rollout waits, because ${brake}`) : undefined;
}

/** Notes the next rollout in the record. A member that a brake holds is passed over. */
export function planStart(situation: Situation): PoolPlan {
  const { record, members, workloads, now } = situation;
  const candidates = candidatesOf(situation);
  // A spare that the pool has come to need is a member like any other.
  if (candidates.length === 0 && members.some(({ server }) => server.name === record.spare))
    return { record: { ...record, spare: undefined }, changes: [], problems: [] };
  const brake = candidates.length > 0 || record.halt !== undefined ? startBrake(situation) : undefined;
  if (brake) return { record, changes: [], problems: [brake], recheck: brake.reason === 'PoolHeldBack' };

  const held = new Map<string, string[]>();
  for (const { member, method } of candidates) {
    const reason = memberBrake(member, situation);
    if (reason) held.set(reason, [...(held.get(reason) ?? []), member.server.name]);
    if (reason || !workloads.has(member.node?.name ?? '')) continue;
    const { image } = member.server;
    const rollout: RolloutRecord = {
      method,
      server: refOf(member.server),
      phase: method === 'replace' ? 'create' : 'cordon',
      since: now,
      drainedFrom: now,
      edit: record.edit,
      successor: method === 'replace' ? (usableSpare(situation) ?? newServerName(situation)) : undefined,
      isUndo: member.server.name === record.spare || undefined,
      formerImage: method === 'rebuild' ? image : undefined,
    };
    const spare = rollout.isUndo || rollout.successor === record.spare ? undefined : record.spare;
    return { record: { ...record, rollout, spare }, changes: [], problems: [] };
  }
  const problems = [...held].map(([reason, names]) => heldBack(names, reason));
  return { record, changes: [], problems, recheck: held.size > 0 };
}
