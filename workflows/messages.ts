// The signals and queries of the workflows. None carries desired state: a signal at most means "look again".
import { defineQuery, defineSignal } from '@temporalio/workflow';
import type { HealthNote, Problem, Receipt } from '../activities/report.js';

export type { HealthNote };

export interface WakeUp {
  /** A hash of the object and the settings. A new one cuts the wait after a failure short. */
  revision?: string;
  /** Cuts that wait short whatever the revision. */
  urgent?: boolean;
  /** A Service has target work, which goes on even while it waits out a failure. */
  targetsDue?: boolean;
  /** They only go on record. */
  causes?: string[];
}

/** What a Service's workflow shows, but did not find or do itself. It starts no pass. */
export interface Note {
  health?: HealthNote;
  /** Those that Nodes have made to their targets. */
  changes?: string[];
}

/** What an activity that takes long is waiting for. It is only shown, and decides nothing. */
export interface Delay {
  activityType: string;
  stepId?: string;
  message: string;
}

export interface TimedChange {
  at: string;
  change: string;
}

export interface Status extends Partial<HealthNote> {
  state: 'working' | 'ready' | 'waiting' | 'blocked' | 'failed' | 'paused';
  /** A Node's provider ID. */
  server?: string;
  problems: Problem[];
  /** The rollout that is under way and its phase, such as `changeNetwork: bridge`. */
  phase?: string;
  /** The latest writes, oldest first. A Service also shows those that Nodes have made to its targets. */
  recentChanges?: TimedChange[];
  /** The texts of `recentChanges`. */
  lastChanges: string[];
  lastPassAt?: string;
  /** When the last pass that `resync` asked for began. */
  lastResyncAt?: string;
  nextAttemptAt?: string;
}

/** The memo `status`, so that one listing shows all workflows. It has only the first few problems. */
export type StatusSummary = Pick<
  Status,
  'state' | 'server' | 'problems' | 'phase' | 'nextAttemptAt' | 'targets' | 'health'
>;

/** A call to Robot that waits in Lotse's memory. Its content, and Robot's answer, never pass through Temporal. */
export interface RobotTicket {
  ticket: string;
  /** For its row in the timeline. */
  summary: string;
}

/** From an operator: bypasses caches and any wait but a Robot back-off. Its input, if any, is ignored. */
export const resyncSignal = defineSignal('resync');
export const wakeSignal = defineSignal<[WakeUp?]>('wake');
export const delaySignal = defineSignal<[Delay?]>('delay');
export const noteSignal = defineSignal<[Note?]>('note');
export const statusQuery = defineQuery<Status>('status');
export const receiptsQuery = defineQuery<Record<string, Receipt>>('receipts');
export const callSignal = defineSignal<[RobotTicket?]>('call');
