// The fields of a listener that can make its port unhealthy, and how an edit of them is taken back.
import type { Listener } from '../../../../hetzner/load-balancer.js';
import type { Service } from '../../../../kube/objects.js';
import { annotations } from '../../annotations.js';
import type { AppliedRecord } from '../../record.js';
import { differingFields, withDefaults, type ListenerUpdate } from '../listener-settings.js';

/** Each with what sets it. */
const RISKY = {
  destinationPort: 'the node port',
  proxyProtocol: annotations.proxyProtocol.key,
  checkProtocol: annotations.checkProtocol.key,
  checkPort: annotations.checkPort.key,
  checkInterval: annotations.checkInterval.key,
  checkTimeout: annotations.checkTimeout.key,
  checkRetries: annotations.checkRetries.key,
  checkDomain: annotations.checkDomain.key,
  checkPath: annotations.checkPath.key,
  checkStatusCodes: annotations.checkStatusCodes.key,
  checkTls: annotations.checkTls.key,
} satisfies Partial<Record<keyof Listener, string>>;

type RiskyField = keyof typeof RISKY;
export type RiskyPart = Partial<Pick<Listener, RiskyField>>;

export function isRisky(field: string): field is RiskyField {
  return field in RISKY;
}

export function riskyPart(listener: Listener): RiskyPart {
  return Object.fromEntries(Object.entries(listener).filter(([field, value]) => isRisky(field) && value !== undefined));
}

/** `listener` with the risky fields of `before`. One that was unset then gets Hetzner's default again. */
function asBefore(listener: Listener, before: RiskyPart): Listener {
  const harmless = Object.fromEntries(Object.entries(listener).filter(([field]) => !isRisky(field)));
  const restored = { ...harmless, ...before } as Listener;
  return { ...restored, ...riskyPart(withDefaults(restored)) };
}

export function editedFields(before: RiskyPart, listener: Listener): RiskyField[] {
  return differingFields(withDefaults(listener), asBefore(listener, before)).filter(isRisky);
}

export function describeEdit(before: RiskyPart, listener: Listener): string {
  const [from, to] = [asBefore(listener, before), withDefaults(listener)];
  const edits = editedFields(before, listener).map(
    (field) => `${RISKY[field]} from ${JSON.stringify(from[field] ?? null)} to ${JSON.stringify(to[field])}`,
  );
  return `the change of ${edits.join(', and of ')}`;
}

/**
 * As much of `before` as may be restored. Kubernetes may have given a node port that the Service has lost to another
 * Service, whose pods would then get the traffic or answer the checks.
 */
export function restorable(
  { before, checkedHealthPort }: { before: RiskyPart; checkedHealthPort?: true },
  wanted: Listener,
  { healthCheckNodePort }: Service,
): RiskyPart {
  const { destinationPort } = wanted;
  if (before.checkPort === before.destinationPort) return { ...before, destinationPort, checkPort: destinationPort };
  if (!checkedHealthPort || before.checkPort === healthCheckNodePort) return { ...before, destinationPort };
  return { ...riskyPart(wanted), proxyProtocol: before.proxyProtocol ?? false };
}

/** The Service may have lost that port by now, but any other would have been named in an annotation that is on record. */
export function checksHealthPort(
  { checkPort, checkPath }: Listener,
  { annotations: inForce = {} }: AppliedRecord,
): boolean {
  return checkPath === '/healthz' && !Object.values(inForce).includes(String(checkPort));
}

/** The update that makes the harmless part of `update`, and restores the rest. */
export function undoing(update: ListenerUpdate, current: Listener, before: RiskyPart): ListenerUpdate {
  const listener = asBefore(update.listener, before);
  return { ...update, listener, differing: differingFields(listener, current) };
}
