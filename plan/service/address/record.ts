// The movable addresses that Lotse has accepted for a Service.
import { z } from 'zod';
import type { Condition, Service } from '../../../kube/objects.js';
import { isIp } from '../../syntax/ip.js';
import { readStored, storedCondition } from '../stored.js';

export const ADDRESSES_CONDITION = 'lotse/Addresses';

export const ANNOUNCERS = ['metallb', 'cilium', 'kube-vip'] as const;
export type Announcer = (typeof ANNOUNCERS)[number];

// Times are in ms since 1970.
const entrySchema = z.object({
  /** The one address that clients use, also where a whole subnet moves. */
  ip: z.string().refine(isIp),
  /** The ID of the Floating IP. A failover IP has none. */
  floatingIp: z.number().optional(),
  /** It is the Service's by `auto`. */
  auto: z.literal(true).optional(),
  /** The Cloud server's ID or the Robot server's number where it was last seen. */
  server: z.number().optional(),
  /** A hash of the ports and the announcer with which the Service last had it. */
  terms: z.string().optional(),
  /** When somebody else took it from a good holder. */
  displacedAt: z.array(z.number()).optional(),
});

const recordSchema = z.object({
  addresses: z.array(entrySchema).default([]),
  follows: z.enum(ANNOUNCERS).optional(),
  /** From before a create is sent until its Floating IP is seen. */
  creatingAt: z.number().optional(),
});

export type AddressEntry = z.infer<typeof entrySchema>;
export type AddressRecord = z.infer<typeof recordSchema>;

export function readAddressRecord(service: Service): AddressRecord {
  return readStored(service, ADDRESSES_CONDITION, recordSchema) ?? { addresses: [] };
}

/** Equal records give equal text. */
export function addressCondition(record: AddressRecord): Condition {
  return storedCondition(ADDRESSES_CONDITION, recordSchema.parse(record));
}

export function isEmpty({ addresses, follows, creatingAt }: AddressRecord): boolean {
  return addresses.length === 0 && follows === undefined && creatingAt === undefined;
}
