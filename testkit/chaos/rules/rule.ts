import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import type { Stack } from '../../stack/index.js';
import type { Bystanders } from '../bystanders.js';
import type { Intent } from '../intent.js';

/**
 * Hetzner has no conditional writes, so the world can change between Lotse's last look and its write. A write is judged
 * by what has held for this long.
 */
export const RACE_MS = 5000;

/** What a rule compares, and where it says what it found. */
export interface Court {
  stack: Stack;
  intent: Intent;
  bystanders: Bystanders;
  report: (violation: string) => void;
  /** Counts something that would be a violation, had Lotse been able to see it coming. */
  excuse: (what: string) => void;
  /** Counts something that the run is meant to bring about. */
  witness: (what: string) => void;
}

export interface Rule {
  /** Follows each change that Lotse did not make, and the passing of time. */
  look?: (balancers: LoadBalancer[]) => void;
  /** Follows each of Lotse's writes before the next request is handled, and is itself followed by `look`. */
  judge?: (write: LoggedRequest, balancers: LoadBalancer[]) => void;
}

/** Tells how long things have been so. */
export class Spells<Key> {
  private readonly spells = new Map<Key, { since: number; endedAt?: number }>();

  /** `keys` are those that are so now. Without `mayBegin`, no new spell does. */
  update(keys: Key[], mayBegin = true): void {
    const now = Date.now();
    const current = new Set(keys);
    for (const [key, spell] of this.spells) {
      if (!current.has(key)) spell.endedAt ??= now;
      if (now - (spell.endedAt ?? now) > RACE_MS) this.spells.delete(key);
    }
    if (mayBegin) for (const key of keys) if (!this.holds(key)) this.spells.set(key, { since: now });
  }

  holds(key: Key): boolean {
    return this.spells.has(key) && this.spells.get(key)?.endedAt === undefined;
  }

  /** Lotse cannot have seen it otherwise. */
  isSteady(key: Key): boolean {
    return this.holds(key) && Date.now() - (this.spells.get(key)?.since ?? Infinity) >= RACE_MS;
  }

  /** Those that Lotse may have seen so. */
  get recent(): Key[] {
    return [...this.spells.keys()];
  }

  forget(key: Key): void {
    this.spells.delete(key);
  }
}

/** For an address that has just been deleted. The checker's own view of the status may lag, so it asks. */
export async function checkUnpublished(court: Court, owner: string | undefined, ip: string | null): Promise<void> {
  const exposure = court.intent.exposed.find(({ uid, hasLeft }) => uid === owner && !hasLeft);
  const service = exposure && (await court.stack.kube.getService(exposure.name).catch(() => undefined));
  if (!exposure?.hasLeft && service?.status?.loadBalancer?.ingress?.some((one) => one.ip === ip))
    court.report(`The address ${ip} was deleted while Service ${exposure?.name} had it in its status`);
}

export function describe({ method, path }: LoggedRequest): string {
  return `${method} ${path}`;
}

/** The ID in the path, if the request is about a resource of this kind. */
export function idIn({ path }: LoggedRequest, kind: string): number | undefined {
  const [, collection, id] = path.split('/');
  return collection === kind && id ? Number(id) : undefined;
}
