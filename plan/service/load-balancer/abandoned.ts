// A create can reach Hetzner after its Service has gone. Nothing else would ever delete that load balancer.
//
// Labels cannot tell it from one that served until its Service was force-deleted, and whose address is still in DNS.
// So the proof is taken from the Service's record as the Service goes, and its workflow keeps it.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import { CLUSTER_LABEL, isOfCluster, OWNER_LABEL, RETAINED_LABEL, SHARED_LABEL } from '../labels.js';
import { isRetainedForEver } from '../retention.js';
import { recordAt, type Spec } from '../spec.js';
import type { OwnershipView } from '../world.js';
import { hasLotseLabels } from './ownership.js';

/** A create that was perhaps sent, and whose load balancer no Service has shown as its address. */
export interface PendingCreate {
  name: string;
  /** The UID in its owner label. */
  owner: string;
}

/**
 * `spec` must be the last state of a Service that is released or gone. The record names a load balancer before it is
 * adopted or its address is published, so one that still says `creating` has done neither.
 */
export function pendingCreate(spec: Spec): PendingCreate | undefined {
  const { record, options, service } = spec;
  // With a Primary IP, a second load balancer has the address that the first one published.
  const mayHaveServed = service.ingress.length > 0 && (options.primaryIpv4 ?? options.primaryIpv6) !== undefined;
  const isToStay = isRetainedForEver(spec) || options.deleteProtection === true;
  if (record.creating === undefined || record.loadBalancer !== undefined || mayHaveServed || isToStay) return undefined;
  return { name: record.creating, owner: service.uid };
}

/** The load balancers that `pending` creates have made and nobody has come to use. They are safe to delete. */
export function abandoned(world: OwnershipView, pending: PendingCreate[]): LoadBalancer[] {
  return world.loadBalancers.filter((loadBalancer) => {
    const { id, name, labels } = loadBalancer;
    const owner = labels[OWNER_LABEL];
    const isLateArrival = pending.some((create) => create.name === name && create.owner === owner);
    // Under HCCM's ClusterRole there is no cluster label, and the Service's UID has to do.
    const isOurs = CLUSTER_LABEL in labels ? isOfCluster(loadBalancer, world) : hasLotseLabels(loadBalancer);
    // Another member may have published the address of a shared one, which this Service's record would not show.
    const isKept = loadBalancer.protected || RETAINED_LABEL in labels || SHARED_LABEL in labels;
    const isWanted = world.specs.some(
      (spec) => spec.service.uid === owner || recordAt(spec, id) !== undefined || spec.options.name === name,
    );
    return isLateArrival && isOurs && !isKept && !isWanted;
  });
}
