import { printable } from '../lib/text.js';

/**
 * - `warning`: worth knowing; the work is done.
 * - `blocked`: only an edit helps, so no timer runs.
 * - `waiting`: Hetzner needs time; look again at `retryAt`.
 * - `failed`: try again, with a growing delay.
 * - `paused`: `lotse/paused` or observe mode holds writes back, so no timer runs.
 */
export type Severity = 'warning' | 'blocked' | 'waiting' | 'failed' | 'paused';

/** The most serious first. */
export const SEVERITIES: Severity[] = ['failed', 'paused', 'blocked', 'waiting', 'warning'];

/** What a problem of severity `waiting` waits for. */
export interface Wait {
  /** The rollout and the phase that wait, such as `changeNetwork: bridging`. Timers and `lotse status` show it. */
  phase?: string;
  /** When to give up. Without one, the wait lasts as long as it takes. */
  deadline?: number;
}

/** Why an object is not as it should be. The message names the cause and the cure. */
export interface Problem {
  severity: Severity;
  reason: string;
  message: string;
  wait?: Wait;
  /** When to look again. */
  retryAt?: number;
  /** A wait that follows a failure, or a pause by a bad value. It deserves a Warning Event. */
  alarming?: boolean;
  /** Nothing is amiss, and nobody is told. Only its wait counts. */
  isSilent?: boolean;
  /** The steps that a pause holds back. */
  heldBack?: HeldStep[];
  /** This pause stops all work on the object, so its other problems are neither retried nor waited for. */
  suspends?: boolean;
}

export interface HeldStep {
  description: string;
  removal: boolean;
}

export function warning(reason: string, message: string): Problem {
  return { severity: 'warning', reason, message: printable(message) };
}

export function blocked(reason: string, message: string): Problem {
  return { severity: 'blocked', reason, message: printable(message) };
}

export function waiting(wait: Wait, reason: string, message: string, retryAt?: number): Problem {
  return { severity: 'waiting', reason, message: printable(message), wait, retryAt };
}

export function failed(reason: string, message: string): Problem {
  return { severity: 'failed', reason, message: printable(message) };
}

/** The most serious severity among `problems`, or `ready` if they are all warnings. */
export function stateOf(problems: Problem[]): Exclude<Severity, 'warning'> | 'ready' {
  if (problems.some(({ suspends }) => suspends)) return 'paused';
  const worst = SEVERITIES.find((severity) => problems.some((problem) => problem.severity === severity));
  return worst === undefined || worst === 'warning' ? 'ready' : worst;
}

export const wrongProject: Problem = failed(
  'ProjectUnconfirmed',
  "HCLOUD_TOKEN shows none of this cluster's servers and load balancers, so removals and new load balancers are paused: check that the token belongs to the cluster's project",
);

/** Quotes text from users, so that its limits and any odd characters show. */
export function quote(text: string): string {
  return printable(JSON.stringify(shortened(text, 120)));
}

/** The first few of `names`, for a message that must stay short. */
export function some(names: string[], most = 3): string {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');
}

/** Up to this many problems of one reason are each told in full. */
const MAX_PER_REASON = 5;
/** What an Event can hold. */
const MAX_MESSAGE_LENGTH = 1024;

/** Each message once, and many problems of one reason as one, for each becomes an Event and part of a status. */
export function summarize(problems: Problem[]): Problem[] {
  const groups = new Map<string, Problem[]>();
  for (const problem of new Map(problems.map((one) => [one.message, one])).values()) {
    const key = `${problem.severity} ${problem.reason}`;
    const group = groups.get(key) ?? [];
    group.push(problem);
    groups.set(key, group);
  }
  return [...groups.values()].flatMap((group) => {
    const isMany = group.length > MAX_PER_REASON;
    const more = isMany ? ` (and ${group.length - 1} more like this)` : '';
    // The wait that ends first must not be lost.
    const told = isMany ? group.toSorted((a, b) => (a.retryAt ?? 0) - (b.retryAt ?? 0)).slice(0, 1) : group;
    return told.map((one) => ({
      ...one,
      message: shortened(one.message, MAX_MESSAGE_LENGTH - more.length - 1) + more,
    }));
  });
}

export function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}
