// What a write to Hetzner leaves in the record: a note before it goes out, and what Hetzner answered.
import type { Node } from '../../kube/objects.js';
import type { PoolChange } from './change.js';
import type { Order, PoolRecord, RolloutRecord } from './record.js';
import { choiceKey } from './stock.js';

/** A clear no from Hetzner, or an action that failed. */
export interface Denial {
  code: string;
  message: string;
  /** The creation got its 201, and failed after that. */
  hasLeftServer?: boolean;
  isPlacementGroupFull?: boolean;
}

type Creation = Extract<PoolChange, { kind: 'createServer' }>;

const SOLD_OUT_CODES = ['resource_unavailable', 'placement_error'];

export function beforeCreation(record: PoolRecord, { name }: Creation, now: number): PoolRecord {
  const noted = { ...editOrder(record, name, { sentAt: now }), refusal: undefined };
  return record.rollout?.successor === name ? editRollout(noted, { edit: record.edit }) : noted;
}

export function afterDeniedCreation(
  record: PoolRecord,
  change: Creation,
  denial: Denial,
  { now, script }: { now: number; script?: string },
): PoolRecord {
  const { code, message, hasLeftServer, isPlacementGroupFull } = denial;
  // An earlier request for this order has taken effect after all. The next look finds its server.
  if (code === 'uniqueness_error') return record;
  const isSoldOut = SOLD_OUT_CODES.includes(code) && !isPlacementGroupFull;
  const failure = `its creation failed: ${message}`;
  if (hasLeftServer && !isSoldOut && !isPlacementGroupFull) return withFailure(record, change.name, failure, script);

  const noted = editOrder(record, change.name, hasLeftServer ? { failure } : { sentAt: undefined });
  if (isSoldOut) return { ...noted, soldOutAt: { ...record.soldOutAt, [choiceKey(change)]: now } };
  const [reason, cure] = isPlacementGroupFull
    ? ['PlacementGroupFull', 'a placement group holds 10 servers, so take one out of it, or use another placementGroup']
    : code === 'resource_limit_exceeded'
      ? ['QuotaExceeded', "raise the project's limits in Hetzner's console, or delete what you do not need"]
      : ['ServerRefused', "check the pool's image, sshKeys, firewalls and placementGroup"];
  return { ...noted, refusal: { reason, message: `Hetzner refuses a new server with "${message}": ${cure}`, at: now } };
}

/** Marks a new server for deletion, and counts it. A new boot script starts the count anew. */
export function withFailure(record: PoolRecord, name: string, failure: string, script: string | undefined): PoolRecord {
  const earlier = record.failures?.script === script ? (record.failures?.count ?? 0) : 0;
  const failures = { count: earlier + 1, last: `${name} was deleted, because ${failure}`, script };
  return { ...editOrder(record, name, { failure }), failures };
}

export function beforeRebuild(record: PoolRecord, node: Node | undefined, lastAction: number, now: number): PoolRecord {
  const request = { at: now, after: lastAction, nodeUid: node?.uid, bootId: node?.bootId };
  return editRollout(record, { request, edit: record.edit });
}

export function afterRebuild(record: PoolRecord, refusal?: string): PoolRecord {
  const request = record.rollout?.request;
  return editRollout(record, { request: request && { ...request, isDone: refusal === undefined, refusal } });
}

function editOrder(record: PoolRecord, name: string, fields: Partial<Order>): PoolRecord {
  return { ...record, orders: record.orders.map((order) => (order.name === name ? { ...order, ...fields } : order)) };
}

function editRollout(record: PoolRecord, fields: Partial<RolloutRecord>): PoolRecord {
  return { ...record, rollout: record.rollout && { ...record.rollout, ...fields } };
}
