// What Lotse must know about a kind of workflow. activities/kinds.ts lists them all.
import type { LoadBalancer } from '../hetzner/load-balancer.js';
import type { Price } from '../hetzner/prices.js';
import type { EventSubject } from '../kube/events.js';
import type { Node } from '../kube/objects.js';
import type { Priority } from '../lib/work.js';
import type { Change } from '../plan/service/changes.js';
import type { World } from '../plan/service/world.js';
import type { InputFile } from '../plan/syntax/documents.js';
import type { Problem } from '../plan/problem.js';
import type { ActivityRunner, Workflows } from './activity.js';
import type { Clients, Context } from './context.js';

export interface Kind<Activities extends object = object> {
  /** The name of its workflow, and the start of its IDs. */
  type: string;
  /** What follows the type in an ID, such as `namespace/name`. Without it, there is one workflow of the kind. */
  key?: string;
  /** For the Temporal UI. */
  summary: string;
  /** For a kind with one workflow: whether that is kept running. */
  isEnabled?: (clients: Clients) => boolean;
  activities: (context: Context, runner: ActivityRunner, kinds: readonly Kind[]) => Activities;
  /** Wakes its workflows until `stop`. Resolves once the objects are known. */
  watch?: (context: Context, stop: AbortSignal) => Promise<void> | void;
  /** What others write to an object and Lotse reads. A change of it cuts the wait after a failure short. */
  inputs?: (clients: Clients, key: string) => unknown;
  /** Decides the order in which objects are woken. It is `normal` by default. */
  priority?: (clients: Clients, key: string) => Priority;
  /** Whether the object has been deleted. The wake-up for its clean-up goes before other ordinary ones. */
  isGone?: (clients: Clients, key: string) => boolean;
  /** Adds what it would change, changing nothing. The sweep and `lotse plan` share it. */
  survey?: (clients: Clients, survey: Survey) => Promise<void>;
  /** Sets its own metrics after a sweep. */
  measure?: (survey: Survey) => void;
  /** Passes on what only a sweep sees, without waking anything. */
  publish?: (context: Context, survey: Survey, workflows: Workflows) => Promise<void>;
}

export interface PlannedChange {
  description: string;
  removal: boolean;
  /** Of a Service, for `lotse plan` to say what follows from it. */
  change?: Change;
  /** What the resource costs before the change, and after it. */
  monthlyPrice?: { from?: Price; to?: Price };
}

export interface Finding {
  /** The workflow that has the work. */
  workflowId: string;
  /** What `lotse plan` and the metrics call the object. */
  kind: string;
  key: string;
  subject?: EventSubject;
  changes: PlannedChange[];
  problems: Problem[];
  /** Only Lotse's own conditions are out of date. */
  needsNote?: boolean;
  /** Its changes are no drift, for it has never been in step. */
  isNew?: boolean;
  /** It has no condition that would change with a new problem, so the problem itself must wake it. */
  lacksCondition?: boolean;
  loadBalancer?: LoadBalancer;
}

/** One look at the whole cluster. Each kind adds to it, in the order of the list. */
export interface Survey {
  /** By `monotonicNow()`. */
  startedAt: number;
  priority: Priority;
  /** For `lotse plan`: also what follows from initialising and deleting Nodes, and what the sweep leaves to a watch. */
  looksAhead: boolean;
  /** For `lotse plan -f`: stands in for the groups file in the ConfigMap. */
  groupsFile?: InputFile;
  /** The Nodes that routes and targets are planned for. */
  nodes: Node[];
  findings: Finding[];
  /** Those of no single object. A failed one means that a part of the cluster could not be looked at. */
  problems: Problem[];
  /** Absent while load balancers are off, or could not be read. */
  world?: World;
}
