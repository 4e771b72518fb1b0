// What Lotse notes on a Node that it fences or repairs. The note comes before the step, so any leader can go on from it.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { NodePatch } from '../../kube/cluster.js';
import type { Node } from '../../kube/objects.js';

export const RECORD_ANNOTATION = 'lotse/repair-state';
/**
 * Holds the annotation's digest. A kubelet may write its Node's annotations, but no label with this prefix. Otherwise a
 * server that its owner has switched off could have claimed beforehand that Lotse did, and be switched on again.
 */
export const DIGEST_LABEL = 'node-restriction.kubernetes.io/lotse-repair-state';

/** The phases in which Lotse may have switched the server off, and not yet on again. */
const MAY_BE_OFF = ['poweringOff', 'draining', 'poweringOn'] as const;
const UNDER_WAY = [...MAY_BE_OFF, 'resetting', 'booting'] as const;

const time = z.int().min(0).max(8e15);

const recordSchema = z.object({
  /** Outside a repair, `off` and `running` say how the server was last seen, and `recovered` that an attempt seems to have helped. */
  phase: z.enum([...UNDER_WAY, 'off', 'running', 'recovered']),
  since: time,
  /** Since the Node last stayed Ready for a good while, the present one included. */
  attempts: z.int().min(0),
  /** A Node that is restored from a backup must not inherit a repair. */
  uid: z.string(),
  /** The power action of this phase: when it was last noted, how often, and the ID of the Cloud action before it. */
  request: z.object({ at: time, tries: z.int(), after: z.int().optional() }).optional(),
});

export type RepairRecord = z.infer<typeof recordSchema>;
export type Phase = RepairRecord['phase'];

export function recordOf(node: Node): RepairRecord | undefined {
  const text = node.annotations[RECORD_ANNOTATION];
  if (text === undefined || node.labels[DIGEST_LABEL] !== digestOf(text)) return undefined;
  try {
    const record = recordSchema.parse(JSON.parse(text));
    return record.uid === node.uid ? record : undefined;
  } catch {
    return undefined;
  }
}

/** Null removes it. */
export function recordPatch(record: RepairRecord | null): NodePatch {
  const text = record && JSON.stringify(record);
  return { annotations: { [RECORD_ANNOTATION]: text }, labels: { [DIGEST_LABEL]: text && digestOf(text) } };
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}

/** From just before the power goes until the Node is Ready again, or the attempt has run out of time. */
export function isBeingRepaired(node: Node): boolean {
  return isIn(UNDER_WAY, node);
}

export function mayBeSwitchedOff(node: Node): boolean {
  return isIn(MAY_BE_OFF, node);
}

function isIn(phases: readonly Phase[], node: Node): boolean {
  const record = recordOf(node);
  return record !== undefined && phases.includes(record.phase);
}
