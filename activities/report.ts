// What passes between a workflow and its activities. None of it says what is wanted: an activity plans for itself.
import type { Problem, Wait } from '../plan/problem.js';
import type { Change, AuditEntry, Refusal } from '../plan/step.js';

export type { Problem, Refusal, Wait };

/** A step as a workflow knows it. */
export interface StepRef {
  id: string;
  kind: string;
  summary: string;
  audit?: AuditEntry;
  /** Proves that an activity has offered this step to this workflow. */
  seal?: string;
}

/**
 * Facts that an activity has found, and that its workflow hands to later activities, such as the pod range of a Node
 * that may since have been deleted. The seal proves that no client of Temporal has made them up.
 */
export interface Receipt {
  facts: object;
  seal: string;
}

/** What a workflow gives to an activity. boundary.ts makes the activity's request from it. */
export interface ActivityInput {
  /** Bypass caches. Only the signal `resync` asks for that. */
  fresh: boolean;
  /** Only a timer has fired since the last time. */
  repeated: boolean;
  cause: string;
  /** The step to take. Without one, the activity only looks. */
  step?: StepRef;
  /** The latest receipt of each activity, by its name. */
  receipts: Record<string, Receipt>;
  /** For `initializeNode`: the workflow knows of no server yet. */
  isNew?: boolean;
  /** For `syncLoadBalancerTargets`: the key of one Service. */
  service?: string;
  /** For `syncLoadBalancer`: only targets and addresses follow the Nodes. */
  nodesOnly?: boolean;
  /** For `syncRobot`: the settings or the credentials have changed. */
  changed?: boolean;
}

/** How new a pass's knowledge of Hetzner must be. The activities of one pass hand it on, and so share their reads. */
export interface Reading {
  startedAt: number;
  since: number;
}

/** Without a step, the activity only looks. With one, it makes that step if the plan still has it, and looks again. */
export interface StepRequest<C extends Change = Change> {
  /** Bypass caches. */
  fresh: boolean;
  step?: StepRef;
  /** How often this pass has made that very step already. */
  repeats?: number;
  /** The first steps that this pass has made, and the first of each kind. */
  done?: StepRef[];
  refusals?: Refusal<C>[];
  reading?: Reading;
  /** Why the pass is made. It only goes on record. */
  cause?: string;
  /** The workflow holds receipts that the present token has not sealed. */
  hasOldReceipts?: boolean;
}

/** One write, for `lotse history` and the log. */
export interface WriteRecord {
  /** The same in every copy of the record. */
  id: string;
  /** When the write ended. */
  at: string;
  /** The ID of the workflow that made it. */
  object: string;
  change: string;
  cause: string;
  /** `done`, or `refused` or `unconfirmed` with the reason. */
  result: string;
  /** For a target, the ID of the other workflow that it concerns: its Node's or its Service's. */
  also?: string;
}

/** Whether an object does its job. This is apart from its state, which says whether Lotse has work left. */
export interface Health {
  /** `True`, `False` or `Unknown`, as in a Service's condition `lotse/Healthy`. */
  status: string;
  reason: string;
  message: string;
  /** When Lotse first saw it so. */
  since: string;
  /** When Lotse last read it. */
  checkedAt?: string;
  /** A Service's ports that have no healthy target. */
  portsDown?: number[];
}

export interface HealthNote {
  health: Health;
  /** Only a Service has these. */
  targets?: { healthy: number; total: number };
}

/** What an activity did and found. A failed activity carries its report as the failure's details. */
export interface Report {
  /** The writes that it made, in words. */
  changes: string[];
  /** The same in full, with those that failed. */
  records?: WriteRecord[];
  /** After a crash, the record of writes takes `records` from the history only if this seal holds. */
  recordsSeal?: string;
  problems: Problem[];
  /** The steps that can be taken now. The workflow takes the first. */
  steps?: StepRef[];
  /** Waits that are no problem, and so are in none of `problems`. */
  waits?: Wait[];
  reading?: Reading;
  /** What became of the step that was asked for. Neither is set if it was no longer wanted. */
  made?: boolean;
  refusal?: Refusal;
  /** The activity did not get as far as a plan. */
  unfinished?: boolean;
  /** The object is absent, and nothing of it is left to clean up. */
  absent?: boolean;
  /** Nothing is wrong, but the matter should be looked at again after a while. */
  recheck?: boolean;
  /** The shortest delay before that, in milliseconds. */
  leastRecheckDelay?: number;
  /** When the next routine pass is due. */
  nextAt?: number;
  /**
   * Other syncs of the same workflow that have work, by name. Each comes with what this activity has found on its
   * behalf, or with null if it must look for itself.
   */
  followUps?: Record<string, Report | null>;
  receipt?: Receipt;
  /** When the activity ended, by the clock that also gave `nextAt` and each `retryAt`. */
  endedAt?: number;
  /** Whether the object does its job. Its workflow shows the latest. */
  health?: HealthNote;
  /** Whether Temporal knows Lotse's search attributes. Setting an unknown one would stall the workflow. */
  searchable?: boolean;
}

export function emptyReport(): Report {
  return { changes: [], problems: [] };
}
