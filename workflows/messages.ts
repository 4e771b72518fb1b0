// The signals and the query that every workflow takes. None carries desired state: each only means "look again".
import { defineQuery, defineSignal } from '@temporalio/workflow';
import type { Problem } from '../activities/report.js';

export interface WakeUp {
  /** A hash of the object and the settings. A new one cuts the wait after a failure short. */
  revision?: string;
  /** Cuts that wait short whatever the revision. */
  urgent?: boolean;
}

export interface Status {
  state: 'working' | 'ready' | 'waiting' | 'blocked' | 'failed';
  /** A Node's provider ID. */
  server?: string;
  problems: Problem[];
  /** What the last pass that changed anything did. */
  lastChanges: string[];
  lastPassAt?: string;
  /** When the last pass that `resync` asked for began. */
  lastResyncAt?: string;
  nextAttemptAt?: string;
}

/** From an operator: bypasses caches and any wait but a Robot back-off. Its input, if any, is ignored. */
export const resyncSignal = defineSignal('resync');
export const wakeSignal = defineSignal<[WakeUp?]>('wake');
export const statusQuery = defineQuery<Status>('status');
