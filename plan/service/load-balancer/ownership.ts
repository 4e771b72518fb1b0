// The labels that say whose a load balancer is.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Labels } from '../../../hetzner/resources.js';
import type { Service } from '../../../kube/objects.js';
import type { LoadBalancerPolicy } from '../../policy.js';
import { annotations } from '../annotations.js';
import {
  ADOPTED_LABEL,
  CLUSTER_LABEL,
  isOfCluster,
  isOwnedBy,
  NAMESPACE_LABEL,
  OWNER_LABEL,
  ownerLabels,
  REPLACES_LABEL,
  RETAINED_LABEL,
  RETENTION_LABELS,
  SERVICE_LABEL,
  SHARED_LABEL,
  without,
} from '../labels.js';
import { FINALIZER, wantsLoadBalancer, type Spec } from '../spec.js';
import type { World } from '../world.js';

export {
  CLUSTER_LABEL,
  isOfCluster,
  isOwnedBy,
  NAMESPACE_LABEL,
  OWNER_LABEL,
  REPLACES_LABEL,
  RETAINED_LABEL,
  SERVICE_LABEL,
  SHARED_LABEL,
  without,
};

export function defaultName({ uid }: Service): string {
  return `a${uid.replaceAll('-', '')}`.slice(0, 32);
}

/** Whether Lotse created or adopted it. One that HCCM made gains no label unasked. */
export function hasLotseLabels({ labels }: LoadBalancer): boolean {
  return NAMESPACE_LABEL in labels || CLUSTER_LABEL in labels;
}

/** Whether somebody else made it. The record says so too, because Terraform removes labels that it does not know. */
export function isAdopted({ id, labels }: LoadBalancer, users: Spec[]): boolean {
  return ADOPTED_LABEL in labels || users.some(({ record }) => record.loadBalancer === id && record.adopted);
}

/** `labels` with `owner` as the owner, and none of the labels that said otherwise. */
export function addOwnerLabels(labels: Labels, owner: Spec, { clusterId }: Pick<World, 'clusterId'>): Labels {
  const shared = owner.invalid.includes('shared') ? labels[SHARED_LABEL] : owner.options.shared;
  const stale = [SHARED_LABEL, ...RETENTION_LABELS, ...(isOwnedBy({ labels }, owner) ? [] : [CLUSTER_LABEL])];
  return {
    ...without(labels, stale),
    ...ownerLabels(owner.service, clusterId),
    ...(shared && { [SHARED_LABEL]: shared }),
  };
}

/** Whether this load balancer already serves the Service, by Lotse's record or by the status that HCCM wrote. */
export function isServedBy(spec: Spec, loadBalancer: LoadBalancer, world: Pick<World, 'network'>): boolean {
  const { service, record, ports } = spec;
  const { id, ipv4, ipv6, networks, listeners } = loadBalancer;
  if (record.loadBalancer === id) return true;
  // An announcer such as kube-vip puts any address in the status that the Service asks it for.
  if (annotations.addressFollows.key in service.annotations || spec.addressRecord.follows) return false;
  const ips = [ipv4.ip, ipv6.ip, networks.find((network) => network.id === world.network?.id)?.ip];
  if (service.ingress.some(({ ip }) => ip !== undefined && ips.includes(ip))) return true;
  // A host name gives no address to go by, so the node ports must do. A Service can choose both, so that counts only
  // until Lotse has served it.
  const forwards = ports.map(({ port, nodePort }) =>
    listeners.some((one) => one.port === port && one.destinationPort === nodePort),
  );
  const showsHostname = record.loadBalancer === undefined && service.ingress.some(({ hostname }) => hostname);
  return showsHostname && forwards.length > 0 && forwards.every(Boolean);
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
