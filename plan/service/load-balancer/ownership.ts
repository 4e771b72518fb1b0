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
  SHARED_LABEL,
  without,
} from '../labels.js';
import { byAge, FINALIZER, recordAt, wantsLoadBalancer, type PortSpec, type Spec } from '../spec.js';
import type { OwnershipView } from '../world.js';

export function defaultName({ uid }: Service): string {
  return `a${uid.replaceAll('-', '')}`.slice(0, 32);
}

/** Whether Lotse created or adopted it. One that HCCM made gains no label unasked. */
export function hasLotseLabels({ labels }: LoadBalancer): boolean {
  return NAMESPACE_LABEL in labels || CLUSTER_LABEL in labels;
}

/** Whether somebody else made it. The record says so too, because Terraform removes labels that it does not know. */
export function isAdopted({ id, labels }: LoadBalancer, users: Spec[]): boolean {
  return ADOPTED_LABEL in labels || users.some((user) => recordAt(user, id)?.adopted);
}

/** `labels` with `owner` as the owner, and none of the labels that said otherwise. */
export function addOwnerLabels(labels: Labels, owner: Spec, { clusterId }: Pick<OwnershipView, 'clusterId'>): Labels {
  const shared = owner.invalid.includes('shared') ? labels[SHARED_LABEL] : owner.options.shared;
  const stale = [SHARED_LABEL, ...RETENTION_LABELS, ...(isOwnedBy({ labels }, owner) ? [] : [CLUSTER_LABEL])];
  return {
    ...without(labels, stale),
    ...ownerLabels(owner.service, clusterId),
    ...(shared && { [SHARED_LABEL]: shared }),
  };
}

/** Whether this load balancer already serves the Service, by Lotse's record or by the status that HCCM wrote. */
export function isServedBy(spec: Spec, loadBalancer: LoadBalancer, world: Pick<OwnershipView, 'network'>): boolean {
  if (recordAt(spec, loadBalancer.id)) return true;
  // The status alone is no proof, because an announcer such as kube-vip writes any address that a Service asks it for.
  const { annotations: given, ports } = spec.service;
  const isAnnounced = annotations.addressFollows.key in given || spec.addressRecord.follows;
  const forwards = loadBalancer.listeners.some((one) => ports.some(({ nodePort }) => nodePort === one.destinationPort));
  return forwards && !isAnnounced && isInStatus(spec, loadBalancer, world);
}

export function isInStatus(
  { service, record, ports }: Spec,
  loadBalancer: LoadBalancer,
  world: Pick<OwnershipView, 'network'>,
): boolean {
  const { id, ipv4, ipv6, networks, listeners } = loadBalancer;
  const isOnRecord = record.loadBalancer === id;
  // Another network may have the same private addresses.
  const attached = networks.filter((network) => isOnRecord || network.id === world.network?.id);
  const ips = [ipv4, ipv6, ...attached].map(({ ip }) => ip);
  if (service.ingress.some(({ ip }) => ip !== undefined && ips.includes(ip))) return true;
  if (!service.ingress.some(({ hostname }) => hostname)) return false;
  // A host name gives no address to go by, so the node ports must do. A Service can choose both, so that counts only
  // until Lotse has served it.
  if (record.loadBalancer !== undefined) return isOnRecord;
  const isForwarded = ({ port, nodePort }: PortSpec): boolean =>
    listeners.some((one) => one.port === port && one.destinationPort === nodePort);
  return ports.length > 0 && ports.every(isForwarded);
}

/** Whether Services of these namespaces may use one load balancer. */
export function mayShare(a: string, b: string | undefined, { sharedNamespaces }: LoadBalancerPolicy): boolean {
  return a === b || sharedNamespaces.includes('*') || [a, b ?? ''].every((name) => sharedNamespaces.includes(name));
}

/** The Services that share under `name`, seen from `namespace`, oldest first. One counts once it has the finalizer. */
export function sharers(name: string, namespace: string | undefined, world: OwnershipView): Spec[] {
  // A member whose annotation has become unreadable stays where it is.
  const nameOf = ({ options, invalid, record }: Spec): string | undefined =>
    invalid.includes('shared')
      ? world.loadBalancers.find(({ id }) => id === record.loadBalancer)?.labels[SHARED_LABEL]
      : options.shared;
  return world.specs
    .filter((spec) => nameOf(spec) === name && mayShare(spec.service.namespace, namespace, world.policy))
    .filter(({ service }) => wantsLoadBalancer(service, world.policy) && service.finalizers.includes(FINALIZER))
    .filter((spec) => !isHeldBack(spec, name, world))
    .sort(byAge);
}

/** A Service that is served elsewhere would change its address by joining. Until it may, it has no say. */
function isHeldBack(
  spec: Spec,
  name: string,
  { loadBalancers, policy }: Pick<OwnershipView, 'loadBalancers' | 'policy'>,
): boolean {
  const { options, handOver, addressRecord, service } = spec;
  if (handOver?.phase === 'undone') return true;
  if (options.move) return false;
  const isShared = ({ labels }: LoadBalancer): boolean =>
    labels[SHARED_LABEL] === name && mayShare(service.namespace, labels[NAMESPACE_LABEL], policy);
  const shared = loadBalancers.filter(isShared);
  if (shared.some(({ id }) => id === spec.record.loadBalancer || handOver?.inUse.includes(String(id)))) return false;
  const hasOther = usedBy(spec, { loadBalancers }).some((one) => !isShared(one) && !(RETAINED_LABEL in one.labels));
  return addressRecord.addresses.length > 0 || (shared.length > 0 && hasOther);
}

/** Every load balancer that has the Service's label, or that it is known to have used. */
export function usedBy(spec: Spec, { loadBalancers }: Pick<OwnershipView, 'loadBalancers'>): LoadBalancer[] {
  return loadBalancers.filter((one) => isOwnedBy(one, spec) || recordAt(spec, one.id));
}

/** The Services that share this load balancer, by its labels. */
export function sharersOf({ labels }: LoadBalancer, world: OwnershipView): Spec[] {
  const name = labels[SHARED_LABEL];
  return name === undefined ? [] : sharers(name, labels[NAMESPACE_LABEL], world);
}

/** The other of the two load balancers in a move. */
export function partnerOf(
  one: LoadBalancer,
  { loadBalancers }: Pick<OwnershipView, 'loadBalancers'>,
): LoadBalancer | undefined {
  const replaces = (second: LoadBalancer, first: LoadBalancer): boolean =>
    second.labels[REPLACES_LABEL] === String(first.id);
  return loadBalancers.find(
    (other) => (replaces(one, other) || replaces(other, one)) && other.labels[OWNER_LABEL] === one.labels[OWNER_LABEL],
  );
}

/** Each with its record of this load balancer. */
export function guestsOf({ id }: LoadBalancer, { specs }: Pick<OwnershipView, 'specs'>): Spec[] {
  const guests: Spec[] = [];
  for (const spec of specs) {
    const record = recordAt(spec, id);
    if (record?.guest) guests.push({ ...spec, record });
  }
  return guests;
}

/** Load balancers of this cluster that no Service uses and that were not kept on purpose. */
export function orphans(world: OwnershipView): LoadBalancer[] {
  return world.loadBalancers.filter(
    (loadBalancer) =>
      isOfCluster(loadBalancer, world) &&
      !(RETAINED_LABEL in loadBalancer.labels) &&
      !world.specs.some((spec) => isOwnedBy(loadBalancer, spec) || recordAt(spec, loadBalancer.id)),
  );
}
