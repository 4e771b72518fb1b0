// What an edit of a pool, or a resync, does to its record. Nothing else makes a server out of date.
import { createHash } from 'node:crypto';
import { stringify } from 'yaml';
import { choicesOf } from '../autoscaler/fallback.js';
import { architectureOf, type Architecture, type Groups, type Pool } from '../autoscaler/pool.js';
import type { Member } from './members.js';
import type { PoolRecord } from './record.js';

/** The pool with what it takes from the top of the file. */
export function withDefaults(pool: Pool, groups: Groups): Pool {
  return {
    ...pool,
    imagesForArch: pool.imagesForArch ?? groups.imagesForArch,
    subnetIPRange: pool.subnetIPRange ?? groups.defaultSubnetIPRange,
    sshKeys: pool.sshKeys ?? groups.sshKeys,
    publicIPv4: pool.publicIPv4 ?? groups.publicIPv4,
    publicIPv6: pool.publicIPv6 ?? groups.publicIPv6,
  };
}

/** Servers that are there when Lotse first sees a pool count as built at its present revision. */
export function followEdit(found: PoolRecord | undefined, pool: Pool, members: Member[], cluster: string): PoolRecord {
  const stored = found?.cluster === cluster ? found : undefined;
  // Neither the order of the keys nor the name of the file is part of the pool.
  const edit = digestOf(stringify({ ...pool, file: undefined }, { sortMapEntries: true }));
  if (stored?.edit === edit) return stored;

  const revision = pool.revision === undefined ? undefined : digestOf(pool.revision);
  const builtAt = members.flatMap(({ server: { id } }) => {
    const built = stored && (stored.builtAt[id] ?? stored.revision ?? '');
    return built === undefined || revision === undefined || built === revision ? [] : [[id, built] as const];
  });
  const { orders = [], rollout, spare } = stored ?? {};
  const erased = members.map(({ server }) => server.id).filter((id) => stored?.erased.includes(id));
  const unfinished = { orders, rollout, spare, erased };
  return { cluster, edit, images: {}, revision, builtAt: Object.fromEntries(builtAt), soldOutAt: {}, ...unfinished };
}

/** A resync says that whatever stopped the pool has been put right. It resolves no image anew. */
export function afterResync(record: PoolRecord): PoolRecord {
  return { ...record, soldOutAt: {}, failures: undefined, refusal: undefined, halt: undefined };
}

/** The images that the pool needs and that have not been resolved since its last edit. */
export function unresolvedImages(
  pool: Pool,
  { images }: PoolRecord,
): { architecture: Architecture; reference: string }[] {
  const architectures = new Set(choicesOf(pool).map(({ serverType }) => architectureOf(serverType)));
  return [...architectures].flatMap((architecture) => {
    const reference = pool.imagesForArch?.[architecture];
    return reference === undefined || images[architecture] ? [] : { architecture, reference };
  });
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
