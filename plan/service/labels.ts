// The Hetzner labels that say whose a load balancer or Floating IP is.
import type { Labels } from '../../hetzner/resources.js';
import type { Service } from '../../kube/objects.js';

/** HCCM's label: the UID of the Service. */
export const OWNER_LABEL = 'hcloud-ccm/service-uid';
export const CLUSTER_LABEL = 'lotse/cluster';
export const NAMESPACE_LABEL = 'lotse/namespace';
export const SERVICE_LABEL = 'lotse/service';
export const SHARED_LABEL = 'lotse/shared';
/** Lotse bought it. This label is never restored, so removing it from a Floating IP rules a deletion out. */
export const CREATED_LABEL = 'lotse/created';
/** Somebody else made this load balancer, so Lotse never deletes it. */
export const ADOPTED_LABEL = 'lotse/adopted';
/** A person's consent that the Services of one namespace use it. Lotse never adds, copies or removes this label. */
export const ALLOW_LABEL = 'lotse/allow';
/** On the second load balancer of a move: the ID of the first. */
export const REPLACES_LABEL = 'lotse/replaces';
/** It is kept on purpose: for ever, or for the time that the next two labels give. */
export const RETAINED_LABEL = 'lotse/retained';
export const RETAINED_SINCE_LABEL = 'lotse/retained-since';
export const RETAINED_UNTIL_LABEL = 'lotse/retained-until';

export const RETENTION_LABELS = [RETAINED_LABEL, RETAINED_SINCE_LABEL, RETAINED_UNTIL_LABEL];

interface Labelled {
  labels: Labels;
}

export function ownerLabels({ uid, namespace, name }: Service, clusterId: string | undefined): Labels {
  return {
    [OWNER_LABEL]: uid,
    [NAMESPACE_LABEL]: namespace,
    [SERVICE_LABEL]: name,
    ...(clusterId !== undefined && { [CLUSTER_LABEL]: clusterId }),
  };
}

export function isOwnedBy({ labels }: Labelled, { service }: { service: Service }): boolean {
  return labels[OWNER_LABEL] === service.uid;
}

export function isOfCluster({ labels }: Labelled, { clusterId }: { clusterId?: string }): boolean {
  return clusterId !== undefined && labels[CLUSTER_LABEL] === clusterId;
}

export function isAllowedFor({ labels }: Labelled, { service }: { service: Service }): boolean {
  return labels[ALLOW_LABEL] === service.namespace;
}

/** What a person runs to give consent. The ID stands in for the name, which could hold anything that a shell reads. */
export function allowCommand(
  kind: 'load-balancer' | 'floating-ip' | 'primary-ip',
  id: number,
  { namespace }: Service,
): string {
  return `hcloud ${kind} add-label --overwrite ${id} ${ALLOW_LABEL}=${namespace}`;
}

export function without(labels: Labels, keys: string[]): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}

/** Everything that Lotse or HCCM wrote goes. A person's consent stays. */
export function withoutOwner(labels: Labels): Labels {
  const isOurs = (key: string): boolean => key === OWNER_LABEL || (key.startsWith('lotse/') && key !== ALLOW_LABEL);
  return without(labels, Object.keys(labels).filter(isOurs));
}

/** When a limited retention ends, in ms since 1970. A value that cannot be read sets no limit. */
export function keptUntil(labels: Labels): number | undefined {
  return RETAINED_LABEL in labels ? parseTime(labels[RETAINED_UNTIL_LABEL]) : undefined;
}

/** A label's value cannot hold a colon, so times are written like 20270101T090000Z. */
export function formatTime(time: number): string {
  return new Date(time).toISOString().replace(/[-:]|\.\d+/g, '');
}

export function parseTime(text = ''): number | undefined {
  const iso = text.replace(/^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/, '$1-$2-$3T$4:$5:$6Z');
  return iso === text ? undefined : Date.parse(iso) || undefined;
}
