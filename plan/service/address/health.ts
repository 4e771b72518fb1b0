// Where a Service's addresses are, and whether traffic gets through there.
import { contains } from '../../syntax/ip.js';
import type { Spec } from '../spec.js';
import { describeHolding, HEALTHY_CONDITION, type Health, type Holding } from '../status.js';
import type { Address, AddressView } from '../world.js';
import { addressOf, announcerOf, nodeWith } from './address.js';
import { whyDown, whyNoPod } from './candidates.js';
import { announcedNode } from './holder.js';
import type { AddressEntry } from './record.js';

export function holdingsOf(spec: Spec, entries: AddressEntry[], world: AddressView): Holding[] {
  return entries.flatMap((entry) => {
    const address = addressOf(entry, world);
    return address ? holdingOf(spec, entry.ip, address, world) : [];
  });
}

/** Whether an address on record is on no Node or on one that is down. One that has not been read yet may well be. */
export function isAnyAddressStranded({ addressRecord }: Spec, world: AddressView): boolean {
  return addressRecord.addresses.some((entry) => {
    const address = addressOf(entry, world);
    const node = address && nodeWith(address.holder, address, world);
    return !node || whyDown(world)(node) !== undefined;
  });
}

function holdingOf(spec: Spec, ip: string, address: Address, world: AddressView): Holding {
  const node = nodeWith(address.holder, address, world);
  if (!node) return { ip, fault: 'is on no Node' };
  const announcer = announcerOf(spec);
  const on = (trouble?: string | false): Holding => ({
    ip,
    node: node.name,
    ...(trouble && { fault: `is on Node ${node.name} (${trouble})` }),
  });
  const down = whyDown(world)(node);
  if (down) return on(down);
  if (!announcer) return on(whyNoPod(spec, world)(node));
  const name = world.addresses?.announcedOn(announcer, spec.service);
  if (typeof name !== 'string' || announcedNode(name, world) !== node)
    return on(`${announcer} is not announcing there`);
  return on(!isInStatus(spec, address) && `${announcer} has not put it in the Service's status`);
}

export function isInStatus({ service }: Spec, { range }: Address): boolean {
  return service.ingress.some(({ ip }) => ip !== undefined && contains(range, ip));
}

/** In the terms of a load balancer's health: each address is one target. */
export function addressHealth(spec: Spec, world: AddressView): Health {
  const holdings = holdingsOf(spec, spec.addressRecord.addresses, world);
  const healthy = holdings.filter(({ fault }) => !fault).length;
  const [status, reason] =
    holdings.length === 0
      ? ['Unknown', 'NoAddress']
      : healthy < holdings.length
        ? ['False', 'AddressNotHeld']
        : ['True', 'AddressHeld'];
  const message = holdings.map(describeHolding).join(', and ') || 'No address of the Service is known';
  return {
    targets: { healthy, total: holdings.length },
    condition: { type: HEALTHY_CONDITION, status, reason, message },
    up: [],
    down: [],
  };
}
