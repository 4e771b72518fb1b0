// Load balancers and Floating IPs that were retained for a time, that no Service has on record, and whose time is over.
import type { Labels } from '../../hetzner/resources.js';
import { entryOf, floatingAddresses, isNamedIn, labelsOf } from './address/address.js';
import { refOf, type AddressRef } from './address/changes.js';
import { describeChange, type BalancerChange } from './changes.js';
import {
  ADOPTED_LABEL,
  CLUSTER_LABEL,
  CREATED_LABEL,
  keptUntil,
  NAMESPACE_LABEL,
  SERVICE_LABEL,
  withoutOwner,
} from './labels.js';
import { agreedTime } from './retention.js';
import { recordAt } from './spec.js';
import type { World } from './world.js';

export type Leftover =
  Extract<BalancerChange, { kind: 'delete' | 'update' }> | { kind: 'deleteAddress'; address: Required<AddressRef> };

export interface Expiry {
  /** The key of the Service that it was kept for, whose workflow makes the change. */
  key: string;
  change: Leftover;
}

export function describeExpiry(change: Leftover): string {
  return `${describeChange(change)}, because the time for which it was retained is over`;
}

/** Whatever somebody has put to use or protected since then stays. */
export function planExpiries(world: World): Expiry[] {
  const { specs, clusterId } = world;
  const isOver = (labels: Labels): boolean =>
    (keptUntil(labels) ?? Infinity) <= agreedTime(world) && labels[CLUSTER_LABEL] === clusterId;
  const keyIn = (labels: Labels): string => `${labels[NAMESPACE_LABEL]}/${labels[SERVICE_LABEL]}`;

  const loadBalancers = world.loadBalancers.flatMap(
    ({ id, name, labels, listeners, protected: isProtected }): Expiry[] => {
      if (!isOver(labels) || listeners.length > 0 || specs.some((spec) => recordAt(spec, id))) return [];
      const key = keyIn(labels);
      if (ADOPTED_LABEL in labels) return [{ key, change: { kind: 'update', id, labels: withoutOwner(labels) } }];
      return isProtected ? [] : [{ key, change: { kind: 'delete', id, name } }];
    },
  );
  const floatingIps = floatingAddresses(world).flatMap((address): Expiry[] => {
    const labels = labelsOf(address);
    const { floatingIp } = address;
    if (!floatingIp || !isOver(labels) || !(CREATED_LABEL in labels)) return [];
    const neighbours = specs.filter(({ service }) => service.namespace === labels[NAMESPACE_LABEL]);
    const isUsed = specs.some((spec) => entryOf(spec, address)) || neighbours.some((spec) => isNamedIn(spec, address));
    if (isUsed || address.holder !== undefined || floatingIp.protected) return [];
    return [
      {
        key: keyIn(labels),
        change: { kind: 'deleteAddress', address: { ...refOf(address), floatingIp: floatingIp.id } },
      },
    ];
  });
  return [...loadBalancers, ...floatingIps];
}
