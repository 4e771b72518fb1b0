import type { Receipt } from '../activities/report.js';
import type { Status } from './messages.js';
import { newSync, wake, type SyncState } from './schedule.js';

/** All that a workflow knows. A run hands it to the next one whole, so that no wait ends early and no wake-up is lost. */
export interface LoopState {
  /** By name, such as `routes` or `targets/default/web`. */
  syncs: { main: SyncState } & Record<string, SyncState>;
  receipts: Record<string, Receipt>;
  /** The hash of the object and the settings that came with the last wake-up. */
  revision?: string;
  /** Why the work under way is done, and why the workflow has been woken since it began. They only go on record. */
  causes: string[];
  newCauses: string[];
  /** A Service's targets or addresses must follow the Nodes, and `main` has not seen to that yet. */
  hasTargetWork?: boolean;
  /** When the last sync ended, all of them had made every change that they could. */
  isSettled?: boolean;
  /** The last report of `main` said that the object is gone. */
  isAbsent?: boolean;
  /** Whether Temporal knows Lotse's search attributes. */
  isSearchable?: boolean;
  /** The part of the status that does not follow from `syncs`. */
  status: Omit<Status, 'state' | 'problems' | 'phase' | 'nextAttemptAt' | 'lastChanges'>;
}

/** Without input, a run begins with a look at its object. */
export function initialState(input?: Partial<LoopState>): LoopState {
  return { syncs: { main: wake(newSync, 'change') }, receipts: {}, causes: [], newCauses: [], status: {}, ...input };
}
