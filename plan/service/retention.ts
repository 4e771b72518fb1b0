// How long a load balancer or Floating IP is kept once its Service stops using it.
//
// | lotse/retain     | The Service is deleted | Its type changes | It moves to another address |
// | ---------------- | ---------------------- | ---------------- | --------------------------- |
// | unset or "false" | not at all             | an hour          | not at all                  |
// | a duration       | that long              | that long        | that long                   |
// | "true"           | for ever               | for ever         | for ever                    |
//
// The time is kept in Hetzner's labels, because it must outlast the Service.
import type { Labels } from '../../hetzner/resources.js';
import { HOUR, SECOND } from '../../lib/time.js';
import { waiting, warning, type Problem } from '../problem.js';
import { annotations } from './annotations.js';
import {
  formatTime,
  keptUntil,
  parseTime,
  RETAINED_LABEL,
  RETAINED_SINCE_LABEL,
  RETAINED_UNTIL_LABEL,
  RETENTION_LABELS,
  without,
} from './labels.js';
import type { Spec } from './spec.js';
import type { ServiceView } from './world.js';

/** A change of type is often a mistake, such as a Helm value that was left out. */
const AFTER_CHANGE_OF_TYPE = HOUR;

/** The reason of the wait that keeps the finalizer on a Service whose type has changed. */
export const RETAINED = 'Retained';

export interface Retention {
  /** The resource's labels, with those that say how long it is kept. */
  labels: Labels;
  /** Absent if it is kept for ever. */
  until?: number;
  /** The same moment on Lotse's own clock. */
  endsAt?: number;
}

/** A bad value or a misspelt key counts as true, because a deletion cannot be undone. */
export function isRetainedForEver({ options, invalid, misspelt }: Spec): boolean {
  return options.retain === true || invalid.includes('retain') || misspelt.includes('retain');
}

/** Undefined if the resource with these labels is to go now. */
export function retentionOf(
  spec: Spec,
  labels: Labels,
  clock: Pick<ServiceView, 'now' | 'clockAhead'>,
): Retention | undefined {
  if (isRetainedForEver(spec)) return { labels: retainedForEver(labels) };
  const duration = durationFor(spec, labels);
  if (duration === 0) return undefined;

  const now = agreedTime(clock);
  // Rounded, so that plans made shortly after one another agree on the write.
  const unit = Math.ceil(duration / 60 / SECOND) * SECOND;
  const start = Math.ceil(now / unit) * unit;
  const stored = RETAINED_LABEL in labels ? parseTime(labels[RETAINED_SINCE_LABEL]) : undefined;
  // A start in the future was written by a clock that ran ahead.
  const since = Math.min(stored ?? start, start);
  const until = since + Math.ceil(duration / SECOND) * SECOND;
  const times = { [RETAINED_SINCE_LABEL]: formatTime(since), [RETAINED_UNTIL_LABEL]: formatTime(until) };
  return now < until
    ? { labels: { ...retainedForEver(labels), ...times }, until, endsAt: until + clock.now - now }
    : undefined;
}

/** The time for waits that end in a deletion. If Lotse's clock has stepped, Hetzner's decides. */
export function agreedTime({ now, clockAhead = 0 }: Pick<ServiceView, 'now' | 'clockAhead'>): number {
  return now - clockAhead;
}

export function retainedForEver(labels: Labels): Labels {
  return { ...without(labels, RETENTION_LABELS), [RETAINED_LABEL]: 'true' };
}

function durationFor({ service, options }: Spec, labels: Labels): number {
  if (typeof options.retain === 'number') return options.retain;
  if (service.deleting) return 0;
  // The hour goes on if the type is changed back and the Service then asks for another address.
  return service.type !== 'LoadBalancer' || keptUntil(labels) !== undefined ? AFTER_CHANGE_OF_TYPE : 0;
}

/** `what` names the resource. A Service whose type has changed waits, so that deleting it can still end the retention. */
export function reportRetention(spec: Spec, reason: string, what: string, { until, endsAt }: Retention): Problem {
  const { service, options } = spec;
  const { key } = annotations.retain;
  if (until === undefined) {
    const why = options.retain === true ? 'the Service asked to retain it' : `the Service may have meant ${key}`;
    return warning(reason, `${what} stays, and is still billed, because ${why}`);
  }
  const message = `${what} is kept empty, and is billed, until ${new Date(until).toISOString()}`;
  if (service.deleting || service.type === 'LoadBalancer') return warning(reason, message);
  const cure = `change the type back to LoadBalancer to get the same address, or set ${key} to "0s" to give it up now`;
  return waiting({ deadline: endsAt }, RETAINED, `${message}: ${cure}`, endsAt);
}
