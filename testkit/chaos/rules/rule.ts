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
export interface RuleContext {
  stack: Stack;
  intent: Intent;
  bystanders: Bystanders;
  report: (violation: string) => void;
  /** Counts something that would be a violation, had Lotse been able to see it coming. */
  excuse: (what: string) => void;
  /** Counts something that the run is meant to bring about. */
  count: (what: string) => void;
}

export interface Rule {
  /** Follows each change that Lotse did not make, and the passing of time. */
  observe?: (balancers: LoadBalancer[]) => void;
  /** Follows each of Lotse's writes before the next request is handled, and is itself followed by `observe`. */
  checkWrite?: (write: LoggedRequest, balancers: LoadBalancer[]) => void;
}

/** Tracks for how long each of some conditions has held. A key stands for one condition. */
export class Timeline<Key> {
  private readonly periods = new Map<Key, { since: number; endedAt?: number }>();

  /** `keys` are the conditions that hold now. Without `mayBegin`, no new period does. */
  update(keys: Key[], mayBegin = true): void {
    const now = Date.now();
    const current = new Set(keys);
    for (const [key, period] of this.periods) {
      if (!current.has(key)) period.endedAt ??= now;
      if (now - (period.endedAt ?? now) > RACE_MS) this.periods.delete(key);
    }
    if (mayBegin) for (const key of keys) if (!this.holds(key)) this.periods.set(key, { since: now });
  }

  holds(key: Key): boolean {
    return this.periods.has(key) && this.periods.get(key)?.endedAt === undefined;
  }

  /** Whether it has held for so long that Lotse must know. */
  isSteady(key: Key): boolean {
    return this.holds(key) && Date.now() - (this.periods.get(key)?.since ?? Infinity) >= RACE_MS;
  }

  /** The conditions that hold, or that Lotse may still believe to hold. */
  get recent(): Key[] {
    return [...this.periods.keys()];
  }

  forget(key: Key): void {
    this.periods.delete(key);
  }
}

/** For an address that has just been deleted. The checker's own view of the status may lag, so it asks. */
export async function checkUnpublished(
  context: RuleContext,
  owner: string | undefined,
  ip: string | null,
): Promise<void> {
  const exposure = context.intent.exposed.find(({ uid, leftAt }) => uid === owner && !leftAt);
  const service = exposure && (await context.stack.kube.getService(exposure.name).catch(() => undefined));
  if (!exposure?.leftAt && service?.status?.loadBalancer?.ingress?.some((one) => one.ip === ip))
    context.report(`The address ${ip} was deleted while Service ${exposure?.name} had it in its status`);
}

export function describe({ method, path }: LoggedRequest): string {
  return `${method} ${path}`;
}

/** The ID in the path, if the request is about a resource of this kind. */
export function idIn({ path }: LoggedRequest, kind: string): number | undefined {
  const [, collection, id] = path.split('/');
  return collection === kind && id ? Number(id) : undefined;
}
