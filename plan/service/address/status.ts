// What the status of a Service with addresses shows.
//
// | From          | To        | Until the successor serves | During the overlap                                          |
// | ------------- | --------- | -------------------------- | ----------------------------------------------------------- |
// | nothing       | addresses | the addresses              |                                                             |
// | load balancer | addresses | the load balancer          | the addresses: the load balancer needs only the node ports  |
// | addresses     | either    | the old addresses          | the successor, and the old: kube-proxy serves no others     |
import type { Ingress } from '../../../kube/objects.js';
import { annotations } from '../annotations.js';
import type { Spec } from '../spec.js';
import { asksForAddresses } from './address.js';
import type { BalancerPlan } from './balancer.js';
import type { AddressEntry, AddressRecord } from './record.js';

interface Ways {
  wanted: AddressEntry[];
  /** No longer asked for, but not yet over. */
  staying: AddressEntry[];
  addressesServe: boolean;
  balancer: BalancerPlan;
}

export interface Publication {
  /** Undefined leaves the status to the announcer. */
  ingress?: Ingress[];
  /** The addresses that clients are to use. */
  shown: AddressEntry[];
}

export function planPublication(spec: Spec, record: AddressRecord, ways: Ways): Publication {
  const { service } = spec;
  const { wanted, staying, addressesServe, balancer } = ways;
  const isPublished = ({ ip }: AddressEntry): boolean => service.ingress.some((one) => one.ip === ip);
  // A status that somebody has emptied gets them back.
  const old = staying.filter((one) => isPublished(one) || service.ingress.length === 0);
  const hasPredecessor = balancer.isInUse || old.length > 0;
  const shown = [...wanted.filter((one) => addressesServe || !hasPredecessor || isPublished(one)), ...old];

  const others = othersInStatus(spec);
  const showsBalancer = balancer.isInUse && (balancer.serves || shown.length === 0 || others.length > 0);
  const hasAnnouncer = annotations.addressFollows.key in service.annotations || record.follows !== undefined;
  if (hasAnnouncer && (asksForAddresses(spec) || !showsBalancer)) return { shown: [...wanted, ...staying] };
  const ingress = [
    ...(showsBalancer ? (balancer.ingress ?? others) : []),
    ...shown.map(({ ip }) => ({ ip, ipMode: 'VIP' })),
  ];
  return { ingress, shown };
}

/** The status without the addresses that are on record. */
export function othersInStatus({ service, addressRecord }: Spec): Ingress[] {
  return service.ingress.filter(({ ip }) => !addressRecord.addresses.some((entry) => entry.ip === ip));
}
