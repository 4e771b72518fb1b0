import type { NewFloatingIp } from '../../../hetzner/floating-ips.js';
import type { Labels } from '../../../hetzner/resources.js';
import { quote } from '../../problem.js';
import type { Address } from '../world.js';
import { nameOf } from './address.js';

export interface AddressRef {
  /** In words. */
  name: string;
  range: string;
  /** The ID of a Floating IP. */
  floatingIp?: number;
}

export interface Assignment {
  kind: 'assignAddress';
  address: AddressRef;
  server: number;
  node: string;
  /** The Node that has it now. */
  from?: string;
}

export type AddressChange =
  | { kind: 'createAddress'; wanted: NewFloatingIp }
  | Assignment
  | { kind: 'labelAddress'; address: AddressRef; labels: Labels; purpose: 'claim' | 'keep' | 'leave' }
  | { kind: 'unassignAddress' | 'deleteAddress'; address: AddressRef };

const KINDS: string[] = ['createAddress', 'assignAddress', 'labelAddress', 'unassignAddress', 'deleteAddress'];

export function isAddressChange(change: { kind: string }): change is AddressChange {
  return KINDS.includes(change.kind);
}

export function refOf(address: Address): AddressRef {
  return { name: nameOf(address), range: address.range, floatingIp: address.floatingIp?.id };
}

export function describeAddressChange(change: AddressChange): string {
  if (change.kind === 'createAddress') {
    const { name, family, location } = change.wanted;
    return `create Floating IP ${quote(name)} (${family}, ${location})`;
  }
  const { name } = change.address;
  switch (change.kind) {
    case 'assignAddress':
      return change.from ? `move ${name} from ${change.from} to ${change.node}` : `assign ${name} to ${change.node}`;
    case 'labelAddress':
      return {
        claim: `label ${name} as this cluster's`,
        keep: `label ${name} as retained, so that it stays and is billed`,
        leave: `remove this cluster's label from ${name}`,
      }[change.purpose];
    case 'unassignAddress':
      return `unassign ${name}`;
    case 'deleteAddress':
      return `delete ${name}`;
  }
}
