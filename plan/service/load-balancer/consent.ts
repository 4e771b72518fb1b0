// Whether a Service may use a load balancer that does not have its owner label. Annotations are no consent, because
// whoever may create a Service in any namespace can write them.
//
// | The load balancer                                  | The Service needs                                |
// | -------------------------------------------------- | ------------------------------------------------ |
// | already serves it                                  | nothing                                          |
// | has no owner and no listener                       | nothing: installers make one like that           |
// | was left in this cluster by the same namespace     | nothing                                          |
// | was the same namespace's in another cluster        | lotse/take-over, if it has no healthy target     |
// | belongs to a live Service of this cluster          | to share it; it cannot be taken                  |
// | any other                                          | Hetzner's label lotse/allow=<its namespace>      |
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import { annotations } from '../annotations.js';
import {
  allowCommand,
  CLUSTER_LABEL,
  isAllowedFor,
  isOfCluster,
  isOwnedBy,
  NAMESPACE_LABEL,
  OWNER_LABEL,
} from '../labels.js';
import { isListenerOf, recordAt, type Spec } from '../spec.js';
import type { OwnershipView } from '../world.js';
import type { Group } from './group.js';
import { guestsOf, hasLotseLabels, isServedBy, mayShare, sharersOf } from './ownership.js';
import { isHealthy } from './traffic/health.js';

/**
 * - `owned`: it has a member's owner label.
 * - `adopt`: it is to get one.
 * - `inherited`: HCCM served it under another Service's label, which is left alone.
 */
export type Ownership = 'owned' | 'adopt' | 'inherited' | 'guest';

/** Completes a sentence that begins with the load balancer's name. */
export interface Obstacle {
  obstacle: string;
}

const CHOOSE = `choose another ${annotations.name.key}`;
const TAKE_OVER = `set ${annotations.takeOver.key} to "true"`;

export function claimAsOwner(loadBalancer: LoadBalancer, group: Group, world: OwnershipView): Ownership | Obstacle {
  const { subject, members } = group;
  const { id, labels, listeners } = loadBalancer;
  const takeOver = members.some(({ options }) => options.takeOver);
  const isAllowed = members.some((member) => isAllowedFor(loadBalancer, member));
  const allow = askForConsent(loadBalancer, subject);

  const guests = guestsOf(loadBalancer, world);
  const guest = guests.find(({ service }) => service.uid !== subject.service.uid);
  if (guest) return { obstacle: `has Service ${guest.service.key} as a guest: ${CHOOSE}, or be a guest too` };
  if (guests.length > 0) {
    const hasConsent = isAllowed || listeners.every((listener) => guests.some((one) => isListenerOf(one, listener)));
    const cure = hasConsent ? TAKE_OVER : `${TAKE_OVER} and ${allow}`;
    if (!takeOver || !hasConsent)
      return { obstacle: `would lose its other listeners: restore ${annotations.guest.key}, or ${cure}` };
  }

  const ownerUid = labels[OWNER_LABEL];
  const user = world.specs.find((spec) => !members.includes(spec) && recordAt(spec, id));
  const isOnRecord = members.some((member) => recordAt(member, id));
  const owner =
    ownerUid === undefined ? !isOnRecord && user?.service.key : (world.serviceWithUid(ownerUid) ?? user?.service.key);
  if (owner)
    return { obstacle: `belongs to Service ${owner}: ${CHOOSE}, or give both the same ${annotations.shared.key}` };

  const isServing = members.some((member) => isServedBy(member, loadBalancer, world));
  if (ownerUid !== undefined && !hasLotseLabels(loadBalancer) && isServing) return takeOver ? 'adopt' : 'inherited';

  // Under HCCM's ClusterRole, Lotse knows no cluster's ID. Any owner that it cannot find may then be another cluster's.
  const mayBeForeign = ownerUid !== undefined || (CLUSTER_LABEL in labels && world.clusterId !== undefined);
  const namespace = labels[NAMESPACE_LABEL];
  const isOfNamespace = namespace !== undefined && mayShare(subject.service.namespace, namespace, world.policy);
  if (mayBeForeign && !isOfCluster(loadBalancer, world)) {
    const isLeftBehind = namespace === subject.service.namespace && !loadBalancer.targets.some(isHealthy);
    const hasConsent = isAllowed || isLeftBehind;
    if (takeOver && hasConsent) return 'adopt';
    const cure = [...(takeOver ? [] : [TAKE_OVER]), ...(hasConsent ? [] : [allow])].join(' and ');
    return { obstacle: `is labelled for a Service that may be another cluster's: ${CHOOSE}, or ${cure}` };
  }

  if (!isOnRecord && ownerUid === undefined && subject.misspelt.includes('guest'))
    return { obstacle: `would lose its other listeners: correct the misspelt ${annotations.guest.key}, or remove it` };
  if (isServing || isAllowed || (isOfNamespace && isOfCluster(loadBalancer, world))) return 'adopt';
  if (namespace !== undefined && !isOfNamespace)
    return { obstacle: `is kept for namespace ${namespace}: ${CHOOSE}, or ${allow}` };
  if (listeners.length === 0) return 'adopt';
  return { obstacle: `has listeners that somebody else made, which this Service would remove: ${CHOOSE}, or ${allow}` };
}

export function claimAsGuest(host: LoadBalancer, subject: Spec, world: OwnershipView): Ownership | Obstacle {
  const guests = guestsOf(host, world);
  const isGuest = guests.some(({ service }) => service.uid === subject.service.uid);
  const stranger = guests.find(({ service }) => !mayShare(subject.service.namespace, service.namespace, world.policy));
  if (stranger && !isGuest)
    return { obstacle: `serves namespace ${stranger.service.namespace}: have both listed in LOTSE_SHARED_NAMESPACES` };
  if (CLUSTER_LABEL in host.labels && world.clusterId && !isOfCluster(host, world))
    return { obstacle: `belongs to another cluster: ${CHOOSE}` };
  const isOwn = isOwnedBy(host, subject);
  if ((OWNER_LABEL in host.labels && !isOwn) || sharersOf(host, world).length > 0) {
    const cure = `remove its label ${OWNER_LABEL} if that Service is gone`;
    return { obstacle: `has an owner, which would remove a guest's listeners: ${cure}` };
  }

  // A guest's targets get the traffic of every listener, so the host's consent matters although nothing is removed.
  const hasOnlyGuests = host.listeners.every((listener) => guests.some((guest) => isListenerOf(guest, listener)));
  const isAllowed = [subject, ...guests].some((guest) => isAllowedFor(host, guest));
  if (isOwn || hasOnlyGuests || isAllowed || isServedBy(subject, host, world)) return 'guest';
  return { obstacle: `has listeners that somebody else made: ${CHOOSE}, or ${askForConsent(host, subject)}` };
}

export function askForConsent({ id }: LoadBalancer, { service }: Spec): string {
  return `have its owner allow this namespace with "${allowCommand('load-balancer', id, service)}"`;
}
