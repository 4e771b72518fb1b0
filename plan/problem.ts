/**
 * - `warning`: worth knowing; the work is done.
 * - `blocked`: only an edit helps, so no timer runs.
 * - `waiting`: Hetzner needs time; look again at `retryAt`.
 * - `failed`: try again, with a growing delay.
 */
export type Severity = 'warning' | 'blocked' | 'waiting' | 'failed';

/** Why an object is not as it should be. The message names the cause and the cure. */
export interface Problem {
  severity: Severity;
  reason: string;
  message: string;
  retryAt?: number;
  /** A wait that follows a failure, and so deserves a Warning Event. */
  alarming?: boolean;
}

export function warning(reason: string, message: string): Problem {
  return { severity: 'warning', reason, message };
}

export function blocked(reason: string, message: string): Problem {
  return { severity: 'blocked', reason, message };
}

export function waiting(reason: string, message: string, retryAt: number): Problem {
  return { severity: 'waiting', reason, message, retryAt };
}

export function failed(reason: string, message: string): Problem {
  return { severity: 'failed', reason, message };
}

/** The most serious severity among `problems`, or `ready` if they are all warnings. */
export function stateOf(problems: Problem[]): Exclude<Severity, 'warning'> | 'ready' {
  const ranked = ['failed', 'blocked', 'waiting'] as const;
  return ranked.find((severity) => problems.some((problem) => problem.severity === severity)) ?? 'ready';
}

export const wrongProject: Problem = failed(
  'ProjectUnconfirmed',
  "HCLOUD_TOKEN shows none of this cluster's servers, so removals and new load balancers are paused: check that the token belongs to the cluster's project",
);

/** Quotes text from users, so that its limits and any odd characters show. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 120 ? `${text.slice(0, 120)}…` : text);
}

/** The first few of `names`, for a message that must stay short. */
export function some(names: string[]): string {
  return names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
}
