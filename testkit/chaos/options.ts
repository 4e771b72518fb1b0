// What a chaos run is given, and what it gives back.
import type { FaultContext, FaultKind } from './faults/fault.js';
import type { Begin, Operation } from './operations/operation.js';
import type { Tally } from './tally.js';

export interface ScriptContext extends FaultContext {
  perform: (begin: Begin) => Promise<unknown>;
  converge: () => Promise<unknown>;
}

export interface ChaosOptions {
  seed: number;
  /** At least this many faults strike, and each kind at least once. */
  faults: number;
  /** The faults end after this long, however few have struck. */
  limitMs?: number;
  /** How long Lotse may take to converge after the faults. */
  patienceMs?: number;
  /** The length of Robot's hour, for Lotse and the simulator alike. */
  robotHourMs?: number;
  /** Each replica runs its own Temporal. */
  embedded?: boolean;
  /** All kinds by default. */
  kinds?: FaultKind[];
  operations?: Operation[];
  /** Runs on the converged cluster, in place of random operations and faults. */
  script?: (run: ScriptContext) => Promise<unknown>;
  /** The program to run as Lotse, in place of the one in dist/. */
  entry?: string;
  /** The run ends early once it has found this many. 1 by default. */
  maxViolations?: number;
  signal?: AbortSignal;
  /** Is told of each operation, fault, write and violation as it happens. */
  note?: (line: string) => void;
}

export interface ChaosResult {
  faults: Tally;
  operations: Tally;
  /** The requests that changed something. */
  writes: Tally;
  /** What the run is meant to bring about, such as roll-backs, moves and repairs. */
  outcomes: Tally;
  excused: Tally;
  violations: string[];
  requests: number;
  /** From the end of the last fault. Unset if Lotse did not converge. */
  convergedAfterMs?: number;
  /** One for each replica. */
  logs: string[];
}
