// What Lotse has applied for a Service and cannot tell from the load balancer. It is kept in a status condition:
// that outlasts Temporal's database, costs no write to Hetzner, and cannot be forged by who may edit the Service.
import { z } from 'zod';
import type { Condition, Service } from '../../kube/objects.js';
import { printable } from '../../lib/text.js';

export const RECORD_CONDITION = 'lotse/Applied';

const attachment = z.object({ id: z.number(), ip: z.string().optional() });
const awaited = { ports: z.array(z.number()), bridge: z.number().optional(), since: z.number() };

const recordSchema = z.object({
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

  // The phases of the changes under ./traffic/, each noted before the step that it describes. Times are in ms since 1970.
  /** Since when, and for which edit, targets are kept for want of a healthy successor. */
  replacing: z.object({ since: z.number(), edit: z.string() }).optional(),
  /** Since when the switch of a port's only healthy target waits for the first checks of the others. */
  checkingSince: z.number().optional(),
  /** The target that is being switched, the ports that it must serve again, and the server that stands in for it. */
  switching: z.object({ target: z.string(), private: z.boolean(), ...awaited }).optional(),
  /** `countsIps`: besides the bridge, only IP targets served some port. */
  network: z
    .object({
      phase: z.enum(['checking', 'bridging', 'moving', 'returning']),
      from: attachment,
      countsIps: z.boolean().optional(),
      ...awaited,
    })
    .optional(),
  /** By port: the listener's fields before a risky edit, when that was made, and for which edit it was undone. */
  edits: z
    .record(
      z.string(),
      z.object({
        before: z.record(z.string(), z.unknown()),
        since: z.number().optional(),
        undone: z.string().optional(),
      }),
    )
    .optional(),
  /** The other of the two load balancers, and since when it is awaited or left over. */
  move: z.object({ partner: z.number().optional(), since: z.number(), wasPublished: z.boolean() }).optional(),
  /** What is kept as it was before `edit`, a hash of all that was asked for. A null selector stands for none. */
  undone: z
    .object({
      edit: z.string(),
      why: z.string(),
      target: z.string().optional(),
      private: z.boolean().optional(),
      selector: z.string().nullish(),
      network: attachment.optional(),
      move: z.literal(true).optional(),
    })
    .optional(),
});

export type AppliedRecord = z.infer<typeof recordSchema>;

export function readRecord(service: Service): AppliedRecord {
  const text = service.conditions.find(({ type }) => type === RECORD_CONDITION)?.message ?? '{}';
  try {
    return recordSchema.parse(JSON.parse(text));
  } catch {
    // Forgetting only makes Lotse remove less.
    return recordSchema.parse({});
  }
}

/** Equal records give equal text. */
export function recordCondition(record: AppliedRecord): Condition {
  const tidy = { ...record, targets: [...new Set(record.targets)].sort(), labels: [...new Set(record.labels)].sort() };
  const entries = Object.entries(recordSchema.parse(tidy)).filter(
    ([, value]) => !Array.isArray(value) || value.length > 0,
  );
  return {
    type: RECORD_CONDITION,
    status: 'True',
    reason: 'Recorded',
    message: printable(JSON.stringify(Object.fromEntries(entries))),
  };
}
