// A list of locations adds `-<location>` to a pool's name, so an edit of `location` can rename the pool. Its servers
// would keep the old name in their label: the autoscaler would never remove them, and would buy new ones beside them.
import { quote, type Problem } from '../problem.js';
import { refusal, type Groups, type Pool } from './pool.js';

export interface Existing {
  /** The names of the pools that have servers, going by the label `hcloud/node-group`. */
  withServers: string[];
  /** The names of the pools before the edit. Where they are not known, those with servers stand in. */
  before?: string[];
}

/** Refuses a new pool that takes the place of one with servers. */
export function checkRename(pool: Pool, { pools }: Groups, { withServers, before = withServers }: Existing): Problem[] {
  if (before.includes(pool.name)) return [];
  const entry = pool.group ?? pool.name;
  const isOfEntry = (name: string): boolean =>
    name === entry || (name.startsWith(`${entry}-`) && isLocation(name.slice(entry.length + 1)));
  const former = withServers.find(
    (name) => before.includes(name) && isOfEntry(name) && !pools.some((other) => other.name === name),
  );
  if (former === undefined) return [];
  const cure = `change location back, or keep a pool named ${quote(former)} until it has no servers`;
  return [refusal(pool, `location renames the pool ${quote(former)}, whose servers would belong to no pool: ${cure}`)];
}

/** Hetzner's locations, such as fsn1 and ash. A pool called workers-gpu is not workers in another place. */
function isLocation(suffix: string): boolean {
  return /^([a-z]{3}\d|ash|hil|sin)$/.test(suffix);
}
