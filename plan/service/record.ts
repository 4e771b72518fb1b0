// What Lotse has applied for a Service and cannot tell from the load balancer.
//
// Lotse 0.2.0 drops keys that it does not know, but forgets the whole record if one that it knows has another shape. So
// that a roll-back loses nothing, keys are only ever added. What 0.1.0 and 0.2.0 stored lacks most phases, and the
// schema infers them.
import { z } from 'zod';
import type { Condition, Service } from '../../kube/objects.js';
import { progressSchema } from '../rollout.js';
import { readStored, storedCondition } from './stored.js';

export const RECORD_CONDITION = 'lotse/Applied';

const attachment = z.object({ id: z.number(), ip: z.string().optional() });
/** The ports that must be served again, and the server that carries their traffic meanwhile. */
const awaited = { ports: z.array(z.number()), bridge: z.number().optional() };

/** `edit`, here and below, is the hash of all that was asked for when the rollout began. */
const replacing = progressSchema.extend({ phase: z.string().default('awaitingSuccessor'), edit: z.string() });

const switching = progressSchema
  .extend({ phase: z.string().optional(), target: z.string(), private: z.boolean(), ...awaited })
  .transform(({ phase, ...rest }) => ({
    phase: phase ?? (rest.bridge === undefined ? 'switching' : 'bridging'),
    ...rest,
  }));

/** `countsIps`: besides the bridge, only IP targets served some port. */
const network = progressSchema.extend({ from: attachment, countsIps: z.boolean().optional(), ...awaited });

const listenerEdit = progressSchema
  .partial()
  .extend({
    /** The listener's risky fields before the edit. */
    before: z.record(z.string(), z.unknown()),
    edit: z.string().optional(),
    /** The port in `before` that is checked was the Service's `healthCheckNodePort`. */
    checkedHealthPort: z.literal(true).optional(),
    /** The same as `edit`, while the listener is to be as it was before. */
    undone: z.string().optional(),
    /** The port had no healthy target when this try began. */
    wasDown: z.literal(true).optional(),
    retries: z.number().optional(),
    /** Some of the pods that this try was made with. */
    pods: z.array(z.string()).optional(),
  })
  .transform(({ phase, since, before, edit, ...rest }) => ({
    phase: phase ?? (rest.undone ? 'undone' : since === undefined ? 'editing' : 'watching'),
    since: since ?? 0,
    before,
    edit: edit ?? rest.undone,
    ...rest,
  }));

/** All but `served` is by target key. The object is there, if empty, once Lotse has looked at the Nodes' cordons. */
const drains = z.object({
  /** Those that were cordoned already at that first look. */
  spared: z.array(z.string()).optional(),
  targets: z.record(z.string(), progressSchema).optional(),
  /** By port, how many targets served before the last removal. */
  served: z.record(z.string(), z.number()).optional(),
});

export const recordSchema = z.object({
  loadBalancer: z.number().optional(),
  guest: z.literal(true).optional(),
  /** Lotse did not make the load balancer, and so never deletes it. Terraform may remove the label that says so. */
  adopted: z.literal(true).optional(),
  /** Our listeners by port, each with the settings that annotations gave it. */
  ports: z.record(z.string(), z.array(z.string())).default({}),
  /** For a guest, where its listeners forward to. The host may put a listener of its own on one of `ports`. */
  nodePorts: z.array(z.number()).optional(),
  /** Targets that we added, where the kind of target does not say so. */
  targets: z.array(z.string()).default([]),
  /** The Primary IPs that the load balancer was given, which the Service may use again without new consent. */
  primaryIps: z.array(z.number()).optional(),
  /** Keys from `lotse/labels`. */
  labels: z.array(z.string()).default([]),
  /** Present while the Service has a managed certificate. `retryAt` is set after a failed issue. */
  certificate: z.object({ failures: z.number(), retryAt: z.number().optional() }).optional(),
  /** A `private-ipv4` that Hetzner refused, and that is not worth another detach. */
  refusedIp: z.string().optional(),
  /** The annotations in force, for when a key is misspelt later. Null stands for a value that is too long to keep. */
  annotations: z.record(z.string(), z.string().nullable()).optional(),
  /** The name of a load balancer, from before its create is sent until it is seen. */
  creating: z.string().optional(),

  // The rollouts under load-balancer/traffic/. One that cannot be read is forgotten, and begins anew.
  replacing: replacing.optional().catch(undefined),
  /** Since when the next switch has been in its phase `checking`, in which its target is not yet chosen for good. */
  checkingSince: z.number().optional(),
  switching: switching.optional().catch(undefined),
  network: network.optional().catch(undefined),
  drains: drains.optional().catch(undefined),
  /** By port. */
  edits: z.record(z.string(), listenerEdit).optional().catch(undefined),
  /** What is kept as it was before `edit`, a hash of all that was asked for. A null selector stands for none. */
  undone: z
    .object({
      edit: z.string(),
      why: z.string(),
      target: z.string().optional(),
      private: z.boolean().optional(),
      selector: z.string().nullish(),
      network: attachment.optional(),
    })
    // 0.2.0 also noted an undone move here, which has none of these and is now the hand-over's to remember.
    .refine((undone) => ['private', 'selector', 'network'].some((field) => field in undone))
    .optional()
    .catch(undefined),
});

export type AppliedRecord = z.infer<typeof recordSchema>;

export function readRecord(service: Service): AppliedRecord {
  // Forgetting only makes Lotse remove less.
  return readStored(service, RECORD_CONDITION, recordSchema) ?? recordSchema.parse({});
}

/** Whether a rollout waits for Hetzner's health checks, which must then be read anew for each plan. */
export function isUnderWay(record: AppliedRecord): boolean {
  const { replacing, checkingSince, switching, network, edits } = record;
  const rollouts = [replacing, checkingSince, switching, network, edits];
  return isDraining(record) || rollouts.some((rollout) => rollout !== undefined);
}

/** Whether a target is on its way out or back. */
export function isDraining({ drains }: AppliedRecord): boolean {
  return Object.values(drains?.targets ?? {}).some(({ phase }) => phase !== 'out');
}

/** Equal records give equal text. */
export function recordCondition(record: AppliedRecord): Condition {
  const entries = Object.entries(recordSchema.parse(tidied(record))).filter(
    ([, value]) => !Array.isArray(value) || value.length > 0,
  );
  return storedCondition(RECORD_CONDITION, Object.fromEntries(entries));
}

/** Its lists are sets. A plan may name a member twice, and a record that grew with each plan would never hold still. */
export function tidied<Lists extends Pick<AppliedRecord, 'targets' | 'labels'>>(record: Lists): Lists {
  return { ...record, targets: [...new Set(record.targets)].sort(), labels: [...new Set(record.labels)].sort() };
}
