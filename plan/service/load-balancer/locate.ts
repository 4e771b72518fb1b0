// Finds the load balancer of a group, and decides whether it may be used.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import { failed, quote, type Problem } from '../../problem.js';
import { annotations } from '../annotations.js';
import {
  CLUSTER_LABEL,
  isOfCluster,
  isOwnedBy,
  NAMESPACE_LABEL,
  OWNER_LABEL,
  RETAINED_LABEL,
  SERVICE_LABEL,
  SHARED_LABEL,
} from '../labels.js';
import type { Spec } from '../spec.js';
import type { OwnershipView } from '../world.js';
import { claimAsGuest, claimAsOwner, type Ownership } from './consent.js';
import type { Group } from './group.js';
import { defaultName, isServedBy, mayShare, partnerOf, sharersOf } from './ownership.js';

export type { Ownership };

export type Location =
  | { kind: 'found'; loadBalancer: LoadBalancer; ownership: Ownership }
  | { kind: 'absent'; name: string }
  | { kind: 'refused'; problem: Problem }
  | { kind: 'unknown' };

const CONFLICT = 'LoadBalancerConflict';

export function locate(group: Group, world: OwnershipView): Location {
  // With a bad value it is unknown where the Service belongs, so it stays where it is.
  if (group.invalid.has('identity')) return { kind: 'unknown' };
  const name = group.options.name || defaultName(group.oldest.service);
  const named = world.loadBalancers.find((loadBalancer) => loadBalancer.name === name);
  if (group.isGuest) return locateHost(group.subject, name, named, world);

  const owned = ownedBy(group, world);
  const [first] = owned;
  if (first) {
    // The oldest member's record comes first, for in a move the others follow it.
    const [recorded] = group.members.flatMap(({ record }) => owned.filter(({ id }) => id === record.loadBalancer));
    const loadBalancer =
      owned.length === 1
        ? first
        : (recorded ??
          owned.find((one) => group.members.some((member) => isServedBy(member, one, world))) ??
          owned.find((one) => partnerOf(one, world)));
    if (loadBalancer) return { kind: 'found', loadBalancer, ownership: 'owned' };
    const names = owned.map((one) => quote(one.name)).join(' and ');
    return refuse(
      `Load balancers ${names} all have the label ${OWNER_LABEL} of this Service: remove it from all but one`,
    );
  }

  // A stripped or stale owner label must not cause a second load balancer, even if the first was renamed.
  const remembered = world.loadBalancers.find(
    (one) =>
      group.members.some(({ record }) => record.loadBalancer === one.id && !record.guest) &&
      (!(OWNER_LABEL in one.labels) || typeof claimAsOwner(one, group, world) === 'string'),
  );
  const left = world.loadBalancers.filter((one) => wasLeftFor(group, one, world));
  // A member may also have left one behind from before it joined.
  const leftByGroup = left.find(({ labels }) => labels[SHARED_LABEL] === group.options.shared);
  const candidate = remembered ?? named ?? leftByGroup ?? left[0];
  if (!candidate) return { kind: 'absent', name };
  const claim = claimAsOwner(candidate, group, world);
  if (typeof claim === 'string') return { kind: 'found', loadBalancer: candidate, ownership: claim };
  // Another cluster may have retained one for a Service of this name. Setting `name` gets a new one instead.
  if (group.options.name && !remembered && !named) return { kind: 'absent', name };
  // The Service has stopped sharing its first load balancer, which keeps the default name, so this one needs another.
  if (!group.options.name && sharersOf(candidate, world).length > 0)
    return { kind: 'absent', name: `${name}-${candidate.id}` };
  return refuse(`Load balancer ${quote(candidate.name)} ${claim.obstacle}`);
}

/** The group's shared load balancer if it has one, else that of its oldest member that has any. */
function ownedBy({ members, options, subject }: Group, world: OwnershipView): LoadBalancer[] {
  const isMember = (spec: Spec): boolean => members.some(({ service }) => service.uid === spec.service.uid);
  const usable = world.loadBalancers.filter((loadBalancer) => sharersOf(loadBalancer, world).every(isMember));
  const shared = usable.filter(
    (loadBalancer) =>
      options.shared &&
      loadBalancer.labels[SHARED_LABEL] === options.shared &&
      mayShare(subject.service.namespace, loadBalancer.labels[NAMESPACE_LABEL], world.policy) &&
      // Its owner may be on the way out, but must be of this cluster.
      world.serviceWithUid(loadBalancer.labels[OWNER_LABEL] ?? '') !== undefined,
  );
  const own = members.map((member) => usable.filter((loadBalancer) => isOwnedBy(loadBalancer, member)));
  return [shared, ...own].find((found) => found.length > 0) ?? [];
}

/** Whether it was kept for a Service of this name, or is this group's and has lost its owner. */
function wasLeftFor({ subject, options }: Group, loadBalancer: LoadBalancer, world: OwnershipView): boolean {
  const { labels } = loadBalancer;
  const { namespace, name } = subject.service;
  const isRetained = RETAINED_LABEL in labels && mayBeOfCluster(loadBalancer, world);
  if (!(isRetained || isOfCluster(loadBalancer, world)) || world.serviceWithUid(labels[OWNER_LABEL] ?? ''))
    return false;
  if (options.shared && labels[SHARED_LABEL] === options.shared)
    return mayShare(namespace, labels[NAMESPACE_LABEL], world.policy);
  const isKept = isRetained || loadBalancer.protected;
  return isKept && labels[NAMESPACE_LABEL] === namespace && labels[SERVICE_LABEL] === name;
}

/** Under HCCM's ClusterRole, Lotse does not know its cluster's ID and leaves that label out. */
function mayBeOfCluster(loadBalancer: LoadBalancer, world: OwnershipView): boolean {
  return !(CLUSTER_LABEL in loadBalancer.labels) || isOfCluster(loadBalancer, world);
}

function locateHost(subject: Spec, name: string, host: LoadBalancer | undefined, world: OwnershipView): Location {
  if (!host) {
    const message = `There is no load balancer ${quote(name)} to be a guest on: create it, or correct ${annotations.name.key}`;
    return { kind: 'refused', problem: failed('LoadBalancerNotFound', message) };
  }
  const claim = claimAsGuest(host, subject, world);
  if (typeof claim === 'string') return { kind: 'found', loadBalancer: host, ownership: claim };
  return refuse(`Load balancer ${quote(name)} ${claim.obstacle}`);
}

function refuse(message: string): Location {
  return { kind: 'refused', problem: failed(CONFLICT, message) };
}
