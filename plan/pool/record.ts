// What Lotse notes about a pool, under the pool's name in the ConfigMap `lotse-pools`. A rollout cannot be noted on the
// Node, which it deletes. Each note is stored before the write that needs it, so any leader can go on from it.
import { z } from 'zod';
import { progressSchema } from '../rollout.js';

export const RECORDS_CONFIG_MAP = 'lotse-pools';

const imageSchema = z.object({ id: z.number(), name: z.string().optional(), createdAt: z.number() });

/** A server that is to be created, or has yet to join. Hetzner allows a name only once, so a repeated request buys nothing. */
const orderSchema = z.object({
  name: z.string(),
  /** When the request may have gone out. */
  sentAt: z.number().optional(),
  /** Why its server is to be deleted. It completes "because". */
  failure: z.string().optional(),
});

const rolloutSchema = progressSchema.extend({
  method: z.enum(['replace', 'rebuild', 'remove']),
  /** The member that is drained. */
  server: z.object({ id: z.number(), name: z.string() }),
  /** When its drain began, or else the rollout. */
  drainedFrom: z.number(),
  /** The edit of the pool that a failure would be held against. */
  edit: z.string(),
  /** It takes back a rollout that has failed or is no longer wanted. */
  isUndo: z.boolean().optional(),
  /** The name of the server that replaces the member. */
  successor: z.string().optional(),
  /** What the member ran before its rebuild. */
  formerImage: imageSchema.optional(),
  /** The request to rebuild: when it was noted, the ID of the server's action before it, and the Node that it ends. */
  request: z
    .object({
      at: z.number(),
      after: z.number(),
      nodeUid: z.string().optional(),
      bootId: z.string().optional(),
      isDone: z.boolean().optional(),
      refusal: z.string().optional(),
    })
    .optional(),
});

const recordSchema = z.object({
  /** A record that a backup has brought into another cluster must not touch the first cluster's servers. */
  cluster: z.string(),
  /** A digest of the pool's entry in the groups file. */
  edit: z.string(),
  /** What the pool's images meant at that edit. */
  images: z.object({ amd64: imageSchema.optional(), arm64: imageSchema.optional() }),
  /** A digest of `revision`. */
  revision: z.string().optional(),
  /** By server ID, the revision of each member that was there when `revision` changed. */
  builtAt: z.record(z.string(), z.string()).default({}),
  orders: z.array(orderSchema).default([]),
  /** By `<server type>/<location>`, when Hetzner last had none. */
  soldOutAt: z.record(z.string(), z.number()).default({}),
  /** New servers in a row that did not join, and what became of the last. */
  failures: z.object({ count: z.number(), last: z.string(), script: z.string().optional() }).optional(),
  /** Hetzner's no to a new server, where no other type or location would help. */
  refusal: z.object({ reason: z.string(), message: z.string(), at: z.number() }).optional(),
  /** Why no further rollout starts. It completes "because". */
  halt: z.string().optional(),
  rollout: rolloutSchema.optional(),
  /** The name of a successor that its rollout has left over. The next rollout takes it and buys none, or else it is removed. */
  spare: z.string().optional(),
  /** The IDs of servers that a rebuild has left without a Node. They stay members, so that they are not forgotten. */
  erased: z.array(z.number()).default([]),
});

export type PoolRecord = z.infer<typeof recordSchema>;
export type Order = z.infer<typeof orderSchema>;
export type RolloutRecord = z.infer<typeof rolloutSchema>;
export type PinnedImage = z.infer<typeof imageSchema>;

/** One that has been damaged by hand counts as none. The labels on the servers then tell what is unfinished. */
export function parseRecord(text: string | undefined): PoolRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}

/** Equal records give equal texts, whatever the order of their keys. */
export function formatRecord(record: PoolRecord): string {
  return JSON.stringify(recordSchema.parse(record));
}
