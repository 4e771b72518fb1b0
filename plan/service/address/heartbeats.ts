// Which Nodes have stopped renewing their Leases. Kubernetes takes 40 to 50 s to call such a Node not Ready, and a
// Floating IP on it serves nobody for all that time.
import { SECOND } from '../../../lib/time.js';

/** The Lease of a Node that Kubernetes calls Ready. Both times are in milliseconds. */
export interface Heartbeat {
  node: string;
  /** The Lease's duration, 40 s by default. A kubelet renews it after a quarter of that. */
  duration: number;
  /** For how long Lotse has watched the Lease without seeing it renewed. No Node's clock plays a part. */
  age: number;
}

/** For a renewal to reach Lotse, and for the kubelet's jitter. */
const LEEWAY = SECOND;
const MOST_LATE = 1 / 5;

/** The Nodes that have missed two renewals in a row: 21 s by default. */
export function silentNodes(heartbeats: Heartbeat[]): string[] {
  return heartbeats.filter((heartbeat) => hasMissed(heartbeat, 2)).map(({ node }) => node);
}

/**
 * If many Nodes are late at once, the fault is probably the control plane's, and the Nodes still serve. Their renewals
 * are spread over the interval, so when the first has missed two, the others may have missed only one.
 */
export function areManyLate(heartbeats: Heartbeat[]): boolean {
  const late = heartbeats.filter((heartbeat) => hasMissed(heartbeat, 1)).length;
  return late >= 2 && late > heartbeats.length * MOST_LATE;
}

function hasMissed({ age, duration }: Heartbeat, renewals: number): boolean {
  return age > (renewals * duration) / 4 + LEEWAY;
}
