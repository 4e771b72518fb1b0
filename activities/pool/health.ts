// What `lotse status` and the metrics show of a pool.
import { metrics } from '../../lib/metrics.js';
import { driftOf, hasNeverJoined, hasRetiredType, type Member } from '../../plan/pool/members.js';
import type { Situation } from '../../plan/pool/situation.js';
import { hasStopped } from '../../plan/pool/stock.js';
import type { HealthNote } from '../report.js';

const SERVER_STATES = {
  ready: ({ node }) => node?.ready === true,
  joining: hasNeverJoined,
  not_ready: (member) => !member.node?.ready && !hasNeverJoined(member),
  out_of_date: (member, { pool, record }) => driftOf(member, pool, record).length > 0,
  retired_type: (member, { now }) => hasRetiredType(member, now),
} satisfies Record<string, (member: Member, situation: Situation) => boolean>;

const POOL_STATES = {
  below_min: (situation) => readyCount(situation) < situation.pool.min,
  rolling: ({ record }) => record.rollout !== undefined,
  draining: ({ record }) => ['cordon', 'evict', 'detach'].includes(record.rollout?.phase ?? ''),
  halted: (situation) => situation.record.halt !== undefined || hasStopped(situation),
} satisfies Record<string, (situation: Situation) => boolean>;

/** By pool, since when its health has been what it is. */
const seen = new Map<string, { reason: string; since: string }>();

export function healthOf(situation: Situation): HealthNote {
  const { name, min } = situation.pool;
  const [status, reason] = POOL_STATES.below_min(situation) ? ['False', 'BelowMinimum'] : ['True', 'AtMinimum'];
  const checkedAt = new Date(situation.now).toISOString();
  const before = seen.get(name);
  const since = before?.reason === reason ? before.since : checkedAt;
  seen.set(name, { reason, since });
  return {
    health: { status, reason, message: `Ready Nodes: ${readyCount(situation)}, of at least ${min}`, since, checkedAt },
  };
}

export function measurePool(situation: Situation): void {
  const pool = situation.pool.name;
  for (const [state, isIn] of Object.entries(SERVER_STATES))
    metrics.poolServers.set({ pool, state }, situation.members.filter((member) => isIn(member, situation)).length);
  for (const [state, isIn] of Object.entries(POOL_STATES))
    metrics.poolState.set({ pool, state }, Number(isIn(situation)));
}

export function forgetPool(pool: string): void {
  seen.delete(pool);
  for (const state of Object.keys(SERVER_STATES)) metrics.poolServers.remove({ pool, state });
  for (const state of Object.keys(POOL_STATES)) metrics.poolState.remove({ pool, state });
}

function readyCount({ members }: Situation): number {
  return members.filter(({ node }) => node?.ready).length;
}
