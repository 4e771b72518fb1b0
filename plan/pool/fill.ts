// Keeps a pool at its minimum. Each new server is an order in the record, from before its creation until it has joined.
import { describeTimeout } from '../rollout.js';
import { some, waiting, warning, type Problem } from '../problem.js';
import { clusterBrake, heldBack, memberBrake } from './brakes.js';
import { refOf, type PoolChange } from './change.js';
import { JOINED_LABEL } from './marks.js';
import { hasNeverJoined, type Member } from './members.js';
import { withFailure } from './outcomes.js';
import type { Order, PoolRecord } from './record.js';
import { joinTimeoutOf, newServerName, type PoolPlan, type Situation } from './situation.js';
import { nextChoice } from './stock.js';

export function planFill(given: Situation): PoolPlan {
  const reviewed = { ...given, record: reviewOrders(given) };
  const { record, held } = adjustOrders(reviewed);
  const situation = { ...reviewed, record };
  const byName = membersByName(situation);

  const changes: PoolChange[] = situation.members
    .filter(({ isMadeByLotse, node, server }) => isMadeByLotse && node && !(JOINED_LABEL in server.labels))
    .map(({ server }) => ({ kind: 'noteJoined', server: refOf(server) }));
  const joining: Order[] = [];
  const choice = nextChoice(situation);
  for (const order of record.orders) {
    const member = byName.get(order.name);
    if (!member && !('severity' in choice)) changes.push({ kind: 'createServer', name: order.name, ...choice });
    // A rollout that takes its new server back deletes that itself.
    if (!member || !hasNeverJoined(member) || member.server.id === record.rollout?.server.id) continue;
    const server = refOf(member.server);
    const brake = order.failure === undefined ? undefined : memberBrake(member, situation);
    if (brake) held.push(heldBack([server.name], brake));
    else if (order.failure !== undefined) changes.push({ kind: 'deleteServer', server, why: order.failure });
    else if (member.server.status === 'off') changes.push({ kind: 'startServer', server });
    else joining.push(order);
  }

  const isRefused = 'severity' in choice && record.orders.some(({ name }) => !byName.has(name));
  const problems = [
    ...(isRefused ? [choice] : []),
    ...held,
    ...waitForJoining(situation, joining),
    ...withoutNode(situation),
  ];
  return { record, changes, problems, recheck: held.length > 0 || (isRefused && record.refusal !== undefined) };
}

/** How many servers the pool lacks, not counting those that are only ordered. A member on its way out is as good as gone. */
export function shortfall({ pool, members, record: { rollout } }: Situation): number {
  const leaving = rollout?.method === 'rebuild' ? undefined : rollout?.server.id;
  return pool.min - members.filter(({ counts, server }) => counts && server.id !== leaving).length;
}

/** Closes the orders whose server has joined or has been deleted, and fails those that have run out of time. */
function reviewOrders(situation: Situation): PoolRecord {
  const { pool, members, script, now } = situation;
  const byName = membersByName(situation);
  // The record may have been lost, and the server's labels are then all that tells.
  const known = new Set(situation.record.orders.map(({ name }) => name));
  const forgotten = members.filter((member) => hasNeverJoined(member) && !known.has(member.server.name));
  const orders: Order[] = [
    ...situation.record.orders,
    ...forgotten.map(({ server }) => ({ name: server.name, sentAt: now })),
  ];

  const hasJoined = ({ name }: Order): boolean => JOINED_LABEL in (byName.get(name)?.server.labels ?? {});
  let record: PoolRecord = {
    ...situation.record,
    orders: orders.filter((order) => !hasJoined(order) && (order.failure === undefined || byName.has(order.name))),
    erased: situation.record.erased.filter((id) => !members.some(({ server, node }) => server.id === id && node)),
    failures: orders.some(hasJoined) ? undefined : situation.record.failures,
  };
  const failure = `it did not join within ${describeTimeout({ timeout: joinTimeoutOf(pool) })}`;
  for (const order of record.orders) {
    const member = byName.get(order.name);
    if (member && hasNeverJoined(member) && order.failure === undefined && now >= deadlineOf(order, situation))
      record = withFailure(record, order.name, failure, script.version);
  }
  return record;
}

/** Orders what is missing, and takes back what is no longer needed and has not been created. */
function adjustOrders(situation: Situation): { record: PoolRecord; held: Problem[] } {
  const { record, nodes } = situation;
  const byName = membersByName(situation);
  const successor = record.rollout?.phase === 'create' ? record.rollout.successor : undefined;
  const created = record.orders.filter(({ name }) => byName.has(name));
  const open = record.orders.filter(({ name }) => !byName.has(name) && name !== successor);
  const forRollout =
    successor === undefined || byName.has(successor)
      ? []
      : [record.orders.find(({ name }) => name === successor) ?? { name: successor }];

  const needed = Math.max(shortfall(situation) - forRollout.length, 0);
  const lacking = Math.max(needed - open.length, 0);
  const brake = lacking > 0 ? clusterBrake(nodes) : undefined;
  const added = Array.from({ length: brake ? 0 : lacking }, () => ({ name: newServerName(situation) }));
  return {
    record: { ...record, orders: [...created, ...forRollout, ...open.slice(0, needed), ...added] },
    held: brake
      ? [waiting({}, 'PoolHeldBack', `The pool is ${lacking} short of its minimum, and waits because ${brake}`)]
      : [],
  };
}

function waitForJoining(situation: Situation, orders: Order[]): Problem[] {
  if (orders.length === 0) return [];
  const deadline = Math.min(...orders.map((order) => deadlineOf(order, situation)));
  const message = `Waiting for the Node of ${some(orders.map(({ name }) => name))} to register`;
  // The Node's arrival wakes the pool.
  return [waiting({ phase: 'fill: join', deadline }, 'Joining', message, deadline)];
}

function withoutNode({ members, record }: Situation): Problem[] {
  const names = members
    .filter((member) => !member.node && !hasNeverJoined(member) && member.server.id !== record.rollout?.server.id)
    .map(({ server }) => server.name);
  const message = `Server ${some(names)} has been a Node and is none now, but still counts towards the pool: restart its kubelet, or delete the server`;
  return names.length > 0 ? [warning('ServerWithoutNode', message)] : [];
}

function deadlineOf({ sentAt }: Order, { pool, dateOf, now, resumedAt = 0 }: Situation): number {
  // During a pause nobody notes a joining, so the time starts anew after it.
  return Math.max(sentAt === undefined ? now : dateOf(sentAt), resumedAt) + joinTimeoutOf(pool);
}

function membersByName({ members }: Situation): Map<string, Member> {
  return new Map(members.map((member) => [member.server.name, member]));
}
