// The labels that say whose a load balancer is.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Labels } from '../../../hetzner/resources.js';
import type { Service } from '../../../kube/objects.js';
import type { LoadBalancerPolicy } from '../../policy.js';
import { FINALIZER, wantsLoadBalancer, type Spec } from '../spec.js';
import type { World } from '../world.js';

export const OWNER_LABEL = 'hcloud-ccm/service-uid';
export const CLUSTER_LABEL = 'lotse/cluster';
export const NAMESPACE_LABEL = 'lotse/namespace';
export const SERVICE_LABEL = 'lotse/service';
export const SHARED_LABEL = 'lotse/shared';
export const RETAINED_LABEL = 'lotse/retained';
/** On the second load balancer of a move: the ID of the first. */
export const REPLACES_LABEL = 'lotse/replaces';

export function defaultName({ uid }: Service): string {
  return `a${uid.replaceAll('-', '')}`.slice(0, 32);
}

export function isOwnedBy({ labels }: { labels: Labels }, { service }: Spec): boolean {
  return labels[OWNER_LABEL] === service.uid;
}

/** Whether Lotse created or adopted it. One that HCCM made gains no label unasked. */
export function hasLotseLabels({ labels }: LoadBalancer): boolean {
  return NAMESPACE_LABEL in labels || CLUSTER_LABEL in labels;
}

export function isOfCluster({ labels }: LoadBalancer, { clusterId }: Pick<World, 'clusterId'>): boolean {
  return clusterId !== undefined && labels[CLUSTER_LABEL] === clusterId;
}

/** `labels` with `owner` as the owner, and none of the labels that said otherwise. */
export function addOwnerLabels(labels: Labels, owner: Spec, { clusterId }: World): Labels {
  const { uid, namespace, name } = owner.service;
  const shared = owner.invalid.includes('shared') ? labels[SHARED_LABEL] : owner.options.shared;
  const stale = [SHARED_LABEL, RETAINED_LABEL, ...(isOwnedBy({ labels }, owner) ? [] : [CLUSTER_LABEL])];
  return {
    ...without(labels, stale),
    [OWNER_LABEL]: uid,
    [NAMESPACE_LABEL]: namespace,
    [SERVICE_LABEL]: name,
    ...(clusterId !== undefined && { [CLUSTER_LABEL]: clusterId }),
    ...(shared && { [SHARED_LABEL]: shared }),
  };
}

export function without(labels: Labels, keys: string[]): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}

/** Whether Services of these namespaces may use one load balancer. */
export function mayShare(a: string, b: string | undefined, { sharedNamespaces }: LoadBalancerPolicy): boolean {
  return a === b || sharedNamespaces.includes('*') || [a, b ?? ''].every((name) => sharedNamespaces.includes(name));
}

/** The Services that share under `name`, seen from `namespace`, oldest first. One counts once it has the finalizer. */
export function sharers(name: string, namespace: string | undefined, world: World): Spec[] {
  // A member whose annotation has become unreadable stays where it is.
  const nameOf = ({ options, invalid, record }: Spec): string | undefined =>
    invalid.includes('shared')
      ? world.loadBalancers.find(({ id }) => id === record.loadBalancer)?.labels[SHARED_LABEL]
      : options.shared;
  return world.specs
    .filter((spec) => nameOf(spec) === name && mayShare(spec.service.namespace, namespace, world.policy))
    .filter(({ service }) => wantsLoadBalancer(service, world.policy) && service.finalizers.includes(FINALIZER))
    .sort(byAge);
}

/** The Services that share this load balancer, by its labels. */
export function sharersOf({ labels }: LoadBalancer, world: World): Spec[] {
  const name = labels[SHARED_LABEL];
  return name === undefined ? [] : sharers(name, labels[NAMESPACE_LABEL], world);
}

/** The other of the two load balancers in a move. */
export function partnerOf(one: LoadBalancer, { loadBalancers }: World): LoadBalancer | undefined {
  const replaces = (second: LoadBalancer, first: LoadBalancer): boolean =>
    second.labels[REPLACES_LABEL] === String(first.id);
  return loadBalancers.find(
    (other) => (replaces(one, other) || replaces(other, one)) && other.labels[OWNER_LABEL] === one.labels[OWNER_LABEL],
  );
}

export function guestsOf({ id }: LoadBalancer, world: World): Spec[] {
  return world.specs.filter(({ record }) => record.guest && record.loadBalancer === id);
}

/** Creation times count whole seconds, so the name breaks a tie. */
export function byAge({ service: a }: Spec, { service: b }: Spec): number {
  return a.createdAt - b.createdAt || (a.key < b.key ? -1 : 1);
}

/** Load balancers of this cluster that no Service uses and that were not kept on purpose. */
export function orphans(world: World): LoadBalancer[] {
  return world.loadBalancers.filter(
    (loadBalancer) =>
      isOfCluster(loadBalancer, world) &&
      !(RETAINED_LABEL in loadBalancer.labels) &&
      !world.specs.some((spec) => isOwnedBy(loadBalancer, spec) || spec.record.loadBalancer === loadBalancer.id),
  );
}
