// Whether a Service may use an address. Annotations are no consent, because any tenant can write them.
//
// | The address                                       | The Service needs                                          |
// | ------------------------------------------------- | ---------------------------------------------------------- |
// | is on its record, or on that of a neighbour       | nothing                                                    |
// | was bought by `auto` for its namespace            | nothing                                                    |
// | is a Floating IP that nobody uses                 | the label lotse/allow, or LOTSE_ADDRESS_NAMESPACES         |
// | is any other Floating IP                          | the label lotse/allow                                      |
// | is a failover IP, which cannot have labels        | LOTSE_ADDRESS_NAMESPACES                                   |
//
// One that another cluster has labelled, or that is on a server outside the cluster, needs lotse/take-over as well.
import type { LoadBalancerPolicy } from '../../policy.js';
import { blocked, type Problem } from '../../problem.js';
import { annotations } from '../annotations.js';
import { allowCommand, CREATED_LABEL, isAllowedFor, NAMESPACE_LABEL } from '../labels.js';
import type { Spec } from '../spec.js';
import type { Address, AddressView } from '../world.js';
import { entryOf, isOfOtherCluster, labelsOf, mayClaim, nameOf, nodeWith } from './address.js';

export const CONFLICT = 'AddressConflict';
export const NOT_ALLOWED = 'AddressNotAllowed';

/** `members` are the Services that share the address with this one, and this one itself. */
export function whyNotAllowed(spec: Spec, address: Address, members: Spec[], world: AddressView): Problem | undefined {
  const labels = labelsOf(address);
  const isOnRecord = members.some((member) => entryOf(member, address));
  // Under HCCM's ClusterRole, Lotse does not know its own cluster's label.
  const isForeign = isOfOtherCluster(address, world) && !(world.clusterId === undefined && isOnRecord);
  const isOutside = isHeldOutside(address, members, world);
  const madeFor = labels[NAMESPACE_LABEL];
  const isOfNamespace = madeFor === spec.service.namespace;
  const isGranted = address.floatingIp ? isAllowedFor({ labels }, spec) : isListed(spec, world.policy);
  // Another cluster's is this namespace's own only if that cluster is gone, and with it the server that held it.
  const isOwn = CREATED_LABEL in labels && isOfNamespace && !(isForeign && isOutside);
  const allow = address.floatingIp
    ? `have its owner allow this namespace with "${allowCommand('floating-ip', address.floatingIp.id, spec.service)}"`
    : `have namespace ${spec.service.namespace} listed in LOTSE_ADDRESS_NAMESPACES`;
  const refuse = (reason: string, why: string, cures: string[]): Problem =>
    blocked(reason, `The ${nameOf(address)} ${why}: name another, or ${cures.join(' and ')}`);

  if (isForeign || isOutside) {
    const cures = [
      ...(spec.options.takeOver ? [] : [`set ${annotations.takeOver.key} to "true"`]),
      ...(isGranted || isOwn ? [] : [allow]),
    ];
    const why = isForeign ? 'belongs to another cluster' : 'is assigned to a server outside the cluster';
    return cures.length > 0 ? refuse(CONFLICT, why, cures) : undefined;
  }
  if (isGranted || isOwn || isOnRecord) return undefined;
  if (CREATED_LABEL in labels && madeFor) return refuse(CONFLICT, `was bought for namespace ${madeFor}`, [allow]);
  const isUnused = address.holder === undefined || isOfNamespace;
  return isUnused && isListed(spec, world.policy)
    ? undefined
    : refuse(NOT_ALLOWED, 'is not for this namespace', [allow]);
}

/** Whether the operator has set LOTSE_ADDRESS_NAMESPACES, and the Service's namespace is among them. */
export function isListed(spec: Spec, policy: LoadBalancerPolicy): boolean {
  return policy.addressNamespaces !== undefined && mayClaim(spec, policy);
}

/** A server whose Node has left while it held the address is no stranger. */
export function isHeldOutside(address: Address, users: Spec[], world: AddressView): boolean {
  const { holder } = address;
  const isFormerNode = users.some((user) => entryOf(user, address)?.server === holder);
  return holder !== undefined && !nodeWith(holder, address, world) && !isFormerNode;
}
