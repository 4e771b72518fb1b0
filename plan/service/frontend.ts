// A frontend is a way to serve a Service: a load balancer, or movable addresses. The hand-over knows only this interface.
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Ingress } from '../../kube/objects.js';
import type { Problem } from '../problem.js';
import type { AddressEntry } from './address/record.js';
import type { Plan } from './changes.js';
import type { AppliedRecord } from './record.js';
import type { Holding } from './status.js';

export interface Frontend {
  kind: 'loadBalancer' | 'address';
  /** Names each of its resources at Hetzner. It is empty while they have yet to be bought. */
  ids: string[];
  /** For messages. */
  name: string;
  /** The Service's status shows it. */
  isPublished: boolean;
  /** Clients may be using it. While a hand-over is on record, that record decides instead. */
  mayBeInUse: boolean;
  /** Retiring it gives its address up for good. */
  isLostWhenRetired: boolean;

  /** Creates it, or brings it in line with the Service. */
  ensure: () => FrontendPlan;
  /** Only what a change of Nodes calls for: targets join and leave, an address fails over. */
  followNodes: () => FrontendPlan;
  /** Whether traffic gets through on all of these ports. With no port given, on any. */
  serves: (ports: number[]) => boolean;
  /** Its part of the Service's status. Undefined leaves the whole status as it is. */
  ingress: () => Ingress[] | undefined;
  /** Deletes it, or takes the Service off it. One that was bought in vain is not worth retaining. */
  retire: (wasBoughtInVain: boolean) => FrontendPlan;

  /** What the Service's conditions describe. */
  loadBalancer?: LoadBalancer;
  holdings?: () => Holding[];
}

/** With what must be on record before the changes are made. What no plan returns is forgotten. */
export interface FrontendPlan extends Plan {
  applied?: AppliedRecord;
  addresses?: AddressEntry[];
  purchase?: { creatingAt?: number };
}

/** The frontend that the Service asks for. */
export interface Successor extends Frontend {
  /** The annotation that asks for it, if any. */
  askedBy?: string;
  /** Why the Service cannot have it. */
  obstacle?: Problem;
  /** Others use it too, so the Service would join them. */
  isJoined?: boolean;
  /** If the hand-over buys it and it does not turn healthy, it may be deleted again. */
  isDisposable?: boolean;
  /** Nothing is left to do but to wait for health. */
  isComplete: () => boolean;
}

/** What one kind of frontend has for a Service. */
export interface Offer {
  /** Those that the Service has now, each with one resource. */
  present: Frontend[];
  /** Absent if the Service asks for another kind. */
  wanted?: Successor;
  /** It is not certain what the Service has or wants, so nothing is bought or given up. These say why, if anything. */
  doubts?: Problem[];
}

/** A plan is asked for by several rows of the hand-over's table, and is made once. */
export function once<T>(compute: () => T): () => T {
  let result: { value: T } | undefined;
  return () => (result ??= { value: compute() }).value;
}
