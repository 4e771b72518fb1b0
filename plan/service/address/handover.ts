// What serves goes only once its successor serves, and after an overlap in which DNS can follow.
import type { Change, PassState } from '../changes.js';
import type { Spec } from '../spec.js';
import type { World } from '../world.js';
import { waiting, type Problem } from '../../problem.js';
import { announcerOf } from './address.js';
import type { Claim } from './claims.js';
import { endOfOverlap, hasEnded, type Goal } from './goal.js';
import { isInStatus } from './health.js';
import type { AddressEntry, AddressRecord } from './record.js';
import { planRelease } from './release.js';
import { planUse, type Use } from './use.js';

export const OPERATION = 'changeAddress';

export interface Former extends Use {
  isOver: boolean;
  /** For when the status no longer shows it. */
  release: Change[];
}

/** An address that is no longer asked for follows Nodes until it is over, and stays on record until it is released. */
export function planFormer(
  spec: Spec,
  claim: Claim,
  goal: Goal,
  isReplaced: boolean,
  world: World,
  pass: PassState,
): Former {
  const use = planUse(spec, claim, world, pass);
  if (!use.entry) return { changes: [], problems: [], isOver: true, release: [] };
  const overlaps = (spec.options.move === true || goal.by === 'balancer') && isInStatus(spec, claim.address);
  const entry = { ...use.entry, replacedAt: use.entry.replacedAt ?? (isReplaced && overlaps ? world.now : undefined) };
  const isOver = isReplaced && (entry.replacedAt === undefined || hasEnded(entry.replacedAt, spec, world));
  if (!isOver) return { ...use, entry, isOver, release: [] };

  const { changes: release } = planRelease(spec, claim.address, world);
  const isDone = release.length === 0 && (!isInStatus(spec, claim.address) || announcerOf(spec) !== undefined);
  return { changes: [], problems: [], entry: isDone ? undefined : entry, isOver, release };
}

/** Since when the addresses have waited for a load balancer. A pass that only follows Nodes cannot tell. */
export function awaitedSince(
  { addressRecord }: Spec,
  isAwaited: boolean,
  { now }: World,
  pass: PassState,
): number | undefined {
  if (pass.targetsOnly) return addressRecord.balancerAwaitedAt;
  return isAwaited ? (addressRecord.balancerAwaitedAt ?? now) : undefined;
}

export function overlapsOf(spec: Spec, record: AddressRecord, staying: AddressEntry[], world: World): Problem[] {
  const replaced = [
    { what: 'The load balancer', at: record.balancerReplacedAt },
    ...staying.map(({ ip, replacedAt }) => ({ what: ip, at: replacedAt })),
  ];
  return replaced.flatMap(({ what, at }) => {
    if (at === undefined || hasEnded(at, spec, world)) return [];
    const until = endOfOverlap(at, spec);
    const message = `${what} serves on until ${new Date(until).toISOString()}, so that DNS can follow`;
    return waiting({ operation: OPERATION, condition: 'overlapEnded' }, 'Moving', message, until);
  });
}
