// What this process knows about addresses that neither Kubernetes nor Hetzner shows. `lotse plan` knows none of it.
import type { Cluster } from '../../../kube/cluster.js';

export interface AddressMemory {
  /** The names of the Nodes that are Ready but have stopped renewing their Leases. */
  silentNodes: string[];
  /** When each Node was last seen to boot or to turn Ready, by `monotonicNow()`. */
  cameUpAt: Map<string, number>;
  /** The server to which each address is being assigned at this moment, by its range. */
  movingTo: Map<string, number>;
}

const memories = new WeakMap<Cluster, AddressMemory>();

export function addressMemoryOf(cluster: Cluster): AddressMemory {
  const memory = memories.get(cluster) ?? {
    silentNodes: [],
    cameUpAt: new Map<string, number>(),
    movingTo: new Map<string, number>(),
  };
  memories.set(cluster, memory);
  return memory;
}
