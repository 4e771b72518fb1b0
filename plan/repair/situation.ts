// What goes into the plan for a dead Node, and what comes out.
import type { Node } from '../../kube/objects.js';
import type { Workload } from '../../kube/workload.js';
import { MINUTE } from '../../lib/time.js';
import type { Pauses } from '../pause.js';
import type { Problem } from '../problem.js';
import type { Clock } from '../rollout.js';
import type { RepairStep } from './change.js';
import type { ServerFacts } from './server.js';

/** A part whose threshold is absent is off. */
export interface RepairPolicy {
  fenceAfter?: number;
  repairAfter?: number;
  /** The deadline of each wait. */
  timeout: number;
  /** Where Lotse runs: the name of its Node, if it was told, and its host name, which is its pod's or its Node's. */
  self: { node?: string; host: string };
}

export const DEFAULT_TIMEOUT = 10 * MINUTE;

export interface Situation {
  node: Node;
  nodes: Node[];
  /** Absent with both parts off. What was begun before that is still brought to an end. */
  policy?: RepairPolicy;
  pauses: Pauses;
  now: number;
  /** Since when Lotse itself has seen the Node as Ready, or as not Ready, without a break. Absent in `lotse plan`. */
  watchedSince?: number;
  /** Corrects a stored date for any setting of the clock since. */
  dateOf: (stored: number) => number;
  /** Hetzner's no to cutting the power, in this pass. */
  refusal?: string;
  /** Absent until a plan has asked for it. */
  reading?: Reading;
}

export interface Reading {
  server: ServerFacts;
  /** Absent with both parts off, when Lotse has no right to list it. */
  workload?: Workload | { error: string };
}

export interface RepairPlan {
  step?: RepairStep;
  problems: Problem[];
  /** The plan depends on the server: read it, and plan again. */
  needsReading?: boolean;
  /** The next threshold. */
  due?: { at: number; notice?: Problem };
}

export const nothing: RepairPlan = { problems: [] };
export const readFirst: RepairPlan = { problems: [], needsReading: true };

export function timeoutOf({ policy }: Situation): number {
  return policy?.timeout ?? DEFAULT_TIMEOUT;
}

export function clockOf(situation: Situation): Clock {
  return { now: situation.now, timeout: timeoutOf(situation) };
}
