// What goes into the plan for a pool, and what comes out.
import type { ServerAction } from '../../hetzner/power.js';
import type { Network } from '../../hetzner/resources.js';
import type { ServerType } from '../../hetzner/server-types.js';
import type { Node } from '../../kube/objects.js';
import type { Volume } from '../../kube/volumes.js';
import type { Workload } from '../../kube/workload.js';
import { MINUTE } from '../../lib/time.js';
import type { Pool } from '../autoscaler/pool.js';
import type { Problem } from '../problem.js';
import type { PoolChange } from './change.js';
import type { Member } from './members.js';
import type { PoolRecord } from './record.js';

/** Where a Node stands in the load balancer of one Service, or with one of its addresses. */
export interface Traffic {
  service: string;
  /** `staying`: the Node is cordoned, but Lotse's rules for traffic keep it in use. */
  state: 'joining' | 'serving' | 'leaving' | 'staying';
}

export interface Situation {
  /** With the defaults of its file. */
  pool: Pool;
  record: PoolRecord;
  /** The records of the other pools that its entry makes with a list of locations, by name. */
  siblings: Map<string, PoolRecord>;
  members: Member[];
  nodes: Node[];
  serverTypes: ServerType[];
  network?: Network;
  hasRoutes: boolean;
  /** The version of the boot script's Secret, or why the script cannot be used. */
  script: { version?: string; problem?: Problem };
  /** Where Lotse runs: the name of its Node, if it was told, and its host name, which is its pod's or its Node's. */
  self: { node?: string; host: string };

  /** These two are read only for the Nodes that a plan depends on. They go by the Node's name. */
  workloads: Map<string, Workload>;
  traffic: Map<string, Traffic[]>;
  volumes: Volume[];
  /** The newest actions of a server whose rebuild has no known outcome. */
  actions?: ServerAction[];
  /** What the API server has just answered to an eviction that it refused, by pod. */
  refusedEvictions: Map<string, string>;

  now: number;
  /** Corrects a stored date for any setting of the clock since. */
  dateOf: (stored: number) => number;
  /** When the last pause ended. */
  resumedAt?: number;
  /** Sixteen random hex digits, for a server's name. */
  randomSuffix: () => string;
}

export interface PoolPlan {
  /** To be stored before any of the changes is made. */
  record: PoolRecord;
  changes: PoolChange[];
  problems: Problem[];
  /** Something holds work back that may pass without a sign, such as a quota or a pod without a controller. */
  recheck?: boolean;
}

export const DEFAULT_JOIN_TIMEOUT = 15 * MINUTE;

export function joinTimeoutOf({ joinTimeout = DEFAULT_JOIN_TIMEOUT }: Pool): number {
  return joinTimeout;
}

/** As the autoscaler names them. A kubelet registers its host name in lower case. */
export function newServerName({ pool, randomSuffix }: Situation): string {
  return `${pool.name.toLowerCase()}-${randomSuffix()}`;
}
