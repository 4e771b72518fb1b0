import type { Problem } from '../plan/problem.js';

export type { Problem };

/** What an activity did and what it ran into, in words. Failures are reported, so that a workflow's timer can wait them out. */
export interface Report {
  changes: string[];
  problems: Problem[];
  /** The object is absent, and nothing of it is left to clean up. */
  absent?: boolean;
  /** Nothing is wrong, but the matter should be looked at again after a while. */
  recheck?: boolean;
  /** When the next routine pass is due. */
  nextAt?: number;
  /** Whether Temporal knows Lotse's search attributes. Setting an unknown one would stall the workflow. */
  searchable?: boolean;
}

export function emptyReport(): Report {
  return { changes: [], problems: [] };
}
