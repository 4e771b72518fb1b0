import type { Logger } from 'pino';
import type { Project } from '../hetzner/project.js';
import type { Cluster } from '../kube/cluster.js';
import type { Events } from '../kube/events.js';
import { monotonicNow } from '../lib/time.js';
import type { AutoscalerPolicy } from '../plan/autoscaler/sources.js';
import type { LoadBalancerPolicy, NodePolicy } from '../plan/policy.js';
import type { RepairPolicy } from '../plan/repair/situation.js';
import type { WriteRecord } from './report.js';
import type { RobotCaller } from './robot/caller.js';
import type { RobotView } from './robot/view.js';
import type { Turns } from './turns.js';

/** What is switched on, and how. A part that is absent is off. */
export interface EnabledControllers {
  initializeNodes: boolean;
  nodeLifecycle: boolean;
  nodes: NodePolicy;
  routes?: { clusterCidr: string };
  loadBalancers?: LoadBalancerPolicy;
  autoscaler?: AutoscalerPolicy;
  /** Where the groups file is, and where Lotse itself runs. */
  pools?: { namespace: string; configMap: string; self: RepairPolicy['self'] };
  repair?: RepairPolicy;
  /** Set in observe mode, in which nothing is written. */
  observe?: { callsRobot: boolean };
  /** How old a remembered answer from the Cloud API may be. */
  cacheMaxAge: number;
  sweepInterval: number;
}

/** Kubernetes and Hetzner, and how to treat them. This much is all that `lotse plan` has. */
export interface Clients {
  controllers: EnabledControllers;
  cluster: Cluster;
  /** A new one after the token has changed. */
  project: () => Project;
  /** Absent without Robot credentials. */
  robot?: RobotView;
}

/**
 * `drift` wakes a workflow unless it is waiting out a failure, and `change` cuts that wait short. `targets` lets a Service's
 * targets follow pods and Nodes during that wait. `cause` goes on record with the writes that follow.
 */
export type Wake = (workflowId: string, urgency: 'drift' | 'targets' | 'change' | 'resync', cause?: string) => void;

export interface Context extends Clients {
  events: Pick<Events, 'record' | 'report'>;
  log: Logger;
  wake: Wake;
  /** Takes the record of a write for `lotse history`. */
  keep: (record: WriteRecord) => void;
  turns: Turns;
  /** The same as `robot`, with what only the leader can do: commands, and the `robot` workflow's own activities. */
  robotCaller?: RobotCaller;
}

/** The monotonic time after which the Cloud API must have been asked, for an answer about something that happened at `eventAt`. */
export function oldestUsable({ cacheMaxAge }: EnabledControllers, fresh: boolean, eventAt = 0): number {
  return fresh ? monotonicNow() : Math.max(monotonicNow() - cacheMaxAge, eventAt);
}
