// How far a Service has come from one frontend to another. The condition exists only while that lasts.
import { z } from 'zod';
import type { Condition, Service } from '../../kube/objects.js';
import { progressSchema } from '../rollout.js';
import { ADDRESSES_CONDITION } from './address/record.js';
import { RECORD_CONDITION, recordSchema, tidied } from './record.js';
import { readStored, storedCondition } from './stored.js';

export const HAND_OVER_CONDITION = 'lotse/HandOver';

/** The part of the record that is about one load balancer, and not about the Service. */
export const balancerRecordSchema = recordSchema.pick({
  loadBalancer: true,
  guest: true,
  adopted: true,
  ports: true,
  nodePorts: true,
  targets: true,
  labels: true,
  creating: true,
});

// A frontend's ID is that of a load balancer, or an address.
const handOverSchema = progressSchema.extend({
  /** The successor. */
  to: z.array(z.string()),
  /** What clients may be using, because it has been published. */
  inUse: z.array(z.string()),
  /** What was bought for this hand-over. It is empty until Hetzner has created it. */
  bought: z.array(z.string()).optional(),
  /** A hash of the edit for which the hand-over was given up. */
  undoneEdit: z.string().optional(),
  /** The Service's other load balancers. `lotse/Applied` is about the one that is published. */
  others: z.array(balancerRecordSchema).default([]),
});

export type HandOverRecord = z.infer<typeof handOverSchema>;

export function readHandOver(service: Service): HandOverRecord | undefined {
  return readStored(service, HAND_OVER_CONDITION, handOverSchema) ?? readEarlierFormat(service);
}

/** Equal records give equal text. */
export function handOverCondition(record: HandOverRecord): Condition {
  return storedCondition(HAND_OVER_CONDITION, handOverSchema.parse({ ...record, others: record.others.map(tidied) }));
}

/** Whether the successor has been published. */
export function hasSwitched(record: { phase: string } | undefined): boolean {
  return ['overlap', 'confirm', 'retire'].includes(record?.phase ?? '');
}

const earlierMove = z.object({
  loadBalancer: z.number().optional(),
  move: z.object({ partner: z.number().optional(), since: z.number(), wasPublished: z.boolean() }).optional(),
  undone: z.object({ edit: z.string(), move: z.literal(true).optional() }).optional(),
});

const earlierChangeOfAddress = z.object({
  addresses: z.array(z.object({ ip: z.string(), replacedAt: z.number().optional() })).default([]),
  balancerReplacedAt: z.number().optional(),
  balancerAwaitedAt: z.number().optional(),
  balancerOnTrial: z.literal(true).optional(),
  undoneEdit: z.string().optional(),
});

/** Release 0.2.0 kept the same facts in the frontends' own conditions. They go from there with the next write. */
function readEarlierFormat(service: Service): HandOverRecord | undefined {
  const { loadBalancer, move, undone } = readStored(service, RECORD_CONDITION, earlierMove) ?? {};
  const { addresses, ...change } = readStored(service, ADDRESSES_CONDITION, earlierChangeOfAddress) ?? {
    addresses: [],
  };
  const idsOf = (...ids: (number | undefined)[]): string[] => ids.flatMap((id) => id?.toString() ?? []);
  const [balancer, partner, ips] = [idsOf(loadBalancer), idsOf(move?.partner), addresses.map(({ ip }) => ip)];
  const at = (phase: string, since: number, to: string[], inUse: string[], more = {}): HandOverRecord => ({
    ...{ phase, since, to, inUse, others: [] },
    ...more,
  });

  if (undone?.move) return at('undone', 0, partner, balancer, { undoneEdit: undone.edit });
  if (move?.wasPublished) return at('overlap', move.since, balancer, [...balancer, ...partner]);
  if (move) return at('bringUp', move.since, partner, balancer, { bought: partner });

  const { balancerReplacedAt, balancerAwaitedAt, balancerOnTrial, undoneEdit } = change;
  const trial = balancerOnTrial && { bought: balancer };
  const inUse = balancerOnTrial ? ips : [...ips, ...balancer];
  if (undoneEdit) return at('undone', 0, balancer, ips, { ...trial, undoneEdit });
  if (balancerAwaitedAt ?? balancerOnTrial)
    return at('bringUp', balancerAwaitedAt ?? Number.MAX_SAFE_INTEGER, balancer, inUse, trial);
  const replacedAt = [balancerReplacedAt, ...addresses.map((entry) => entry.replacedAt)].flatMap((time) => time ?? []);
  if (replacedAt.length === 0) return undefined;
  const staying = addresses.filter((entry) => entry.replacedAt === undefined).map(({ ip }) => ip);
  return at('overlap', Math.max(...replacedAt), staying.length > 0 ? staying : balancer, inUse);
}
