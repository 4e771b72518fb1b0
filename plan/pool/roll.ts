// Runs the rollout that is noted in the record, and decides what follows it.
import { architectureOf } from '../autoscaler/pool.js';
import { advance, describeTimeout } from '../rollout.js';
import { isHeldOnlyByPod } from './brakes.js';
import { renewalOf, surplusOf } from './candidates.js';
import { refOf } from './change.js';
import { stayingTraffic } from './drain.js';
import { nodeFinder } from './members.js';
import { rebuildServer, requestOf } from './rebuild.js';
import type { PoolRecord, RolloutRecord } from './record.js';
import { replaceServer } from './replace.js';
import { awaitedOf, type Rolling } from './rolling.js';
import { joinTimeoutOf, type PoolPlan, type Situation } from './situation.js';

export function rollingOf(situation: Situation, rollout: RolloutRecord): Rolling {
  const member = situation.members.find(({ server }) => server.id === rollout.server.id);
  const successor = situation.members.find(({ server }) => server.name === rollout.successor);
  const isDue =
    rollout.method === 'remove' ? surplusOf(situation) > 0 : member && renewalOf(member, situation) === rollout.method;
  const node = nodeFinder(situation.nodes)(rollout.server);
  return { ...situation, rollout, member, node, successor, isWanted: rollout.isUndo === true || isDue === true };
}

export function planRollout(situation: Situation, rollout: RolloutRecord): PoolPlan {
  const { record, now, resumedAt, dateOf } = situation;
  const it = rollingOf(situation, rollout);
  const stored = { phase: rollout.phase, since: dateOf(rollout.since) };
  const clock = { now, resumedAt, timeout: Infinity };
  const { progress, steps, problems } =
    rollout.method === 'rebuild'
      ? advance(rebuildServer, stored, it, clock)
      : advance({ ...replaceServer, name: `${rollout.method}Server` }, stored, it, clock);

  if (!progress) return { record: finished(it), changes: [], problems: [] };
  const { member, successor } = it;
  // Deleting the successor for a pod that soon ends would buy another, as often as such a pod comes.
  if (progress.phase === 'undo' && member && successor && it.isWanted && isHeldOnlyByPod(member, it))
    return { record: { ...record, rollout: undefined, spare: successor.server.name }, changes: [], problems: [] };
  if (progress.phase === 'undo' || progress.phase === 'halt') {
    const halt = progress.phase === 'halt' ? haltOf(it) : record.halt;
    const left = { erased: erasedAfter(it), spare: leftOver(it) ?? record.spare };
    return { record: { ...record, halt, ...left, rollout: undoOf(it) }, changes: [], problems: [] };
  }
  const drainedFrom = rollout.phase === 'join' ? now : rollout.drainedFrom;
  // The server's actions are read only in the phase `rebuild`.
  const request = rollout.request && requestOf(it) === 'done' ? { ...rollout.request, isDone: true } : rollout.request;
  const noted = progress.phase === rollout.phase ? rollout : { ...rollout, ...progress, drainedFrom, request };
  return { record: { ...record, rollout: noted }, changes: steps, problems: [...problems, ...stayingTraffic(it)] };
}

/** A server that has been rebuilt no longer predates the revision. */
function finished({ record, rollout }: Rolling): PoolRecord {
  const builtAt = Object.entries(record.builtAt).filter(([id]) => rollout.isUndo ?? id !== String(rollout.server.id));
  return { ...record, builtAt: Object.fromEntries(builtAt), rollout: undefined };
}

function erasedAfter({ record: { erased }, rollout, node }: Rolling): number[] {
  return rollout.method === 'rebuild' && !node ? [...new Set([...erased, rollout.server.id])] : erased;
}

/** The name of a successor that no rollout will remove. As a spare, it is used or removed as soon as that is possible. */
function leftOver({ record, rollout, member, successor }: Rolling): string | undefined {
  // A brake has stopped its removal.
  if (rollout.isUndo && rollout.method === 'remove') return member?.server.name;
  // Its creation got no answer, so it may yet appear.
  const order = successor ? undefined : record.orders.find(({ name }) => name === rollout.successor);
  return order?.sentAt !== undefined && order.failure === undefined ? order.name : undefined;
}

/** A failure is not held against an edit that came after it. */
function haltOf(it: Rolling): string | undefined {
  const { record, rollout } = it;
  if (rollout.isUndo) {
    const failure = `server ${rollout.server.name} could not go back to its former image (${failureOf(it)})`;
    return record.halt === undefined ? failure : `${record.halt}, and ${failure}`;
  }
  return rollout.edit === record.edit ? failureOf(it) : undefined;
}

function failureOf(it: Rolling): string {
  const { pool, rollout, actions } = it;
  const { name } = rollout.server;
  if (rollout.request?.refusal !== undefined)
    return `Hetzner refused to rebuild server ${name} with "${rollout.request.refusal}"`;
  if (requestOf(it) === 'failed') {
    return `the rebuild of server ${name} failed with "${actions?.find(({ command }) => command === 'rebuild_server')?.error}"`;
  }
  const joiner = rollout.method === 'rebuild' ? it.member : it.successor;
  if (!joiner) return `the new server ${rollout.successor} was deleted before it served`;
  return `Lotse waited ${describeTimeout({ timeout: joinTimeoutOf(pool) })} in vain for ${awaitedOf(it, joiner)}`;
}

/** The rollout that takes this one back, if there is more to do than to lift the cordon. */
function undoOf(it: Rolling): RolloutRecord | undefined {
  const { rollout, record, member, successor, now } = it;
  if (rollout.isUndo) return undefined;
  const start = { phase: 'cordon', since: now, drainedFrom: now, edit: rollout.edit, isUndo: true };
  if (successor) return { ...start, method: 'remove', server: refOf(successor.server) };

  const { server, formerImage } = rollout;
  const isErased = requestOf(it) === 'done' || requestOf(it) === 'failed';
  const isSameImage =
    rollout.edit === record.edit && formerImage?.id === record.images[architectureOf(member?.server.type ?? '')]?.id;
  return isErased && formerImage && !isSameImage ? { ...start, method: 'rebuild', server, formerImage } : undefined;
}
