import type { Listener, LoadBalancer } from '../../hetzner/load-balancer.js';
import { blocked, failed, type Problem } from '../problem.js';
import { annotations } from './annotations.js';
import { certificatesFor, planManagedCertificate } from './certificates.js';
import type { BalancerChange } from './changes.js';
import type { Group } from './group.js';
import { askedListener, mergeListener, type ListenerUpdate } from './listener-settings.js';
import type { AppliedRecord } from './record.js';
import type { PortSpec, Spec } from './spec.js';
import type { World } from './world.js';

export interface WantedListeners {
  /** By port, older members first. */
  wanted: Map<number, ListenerUpdate>;
  /** Ports whose listener, if there is one, stays as it is. */
  untouched: Set<number>;
  /** The ports that the subject has won. */
  subjectPorts: number[];
  record: AppliedRecord['ports'];
  problems: Problem[];
}

export function wantedListeners(group: Group, current: Listener[], world: World): WantedListeners {
  const { subject, isGuest } = group;
  const result: WantedListeners = {
    wanted: new Map(),
    untouched: new Set(),
    subjectPorts: [],
    record: {},
    problems: [],
  };
  const holders = new Map<number, string>();
  const at = (port: number): Listener | undefined => current.find((listener) => listener.port === port);

  if (isGuest) {
    for (const { port } of current.filter((listener) => !isListenerOf(subject, listener))) {
      holders.set(port, 'a listener that Lotse did not make');
      result.untouched.add(port);
    }
    if (current.some((listener) => listener.redirectHttp && result.untouched.has(listener.port))) {
      holders.set(80, 'the redirect of a listener that Lotse did not make');
    }
  }

  for (const member of group.members) {
    const problems = member === subject ? result.problems : [];
    const managed = planManagedCertificate(member, world);
    const name = `the older Service ${member.service.key}`;
    if (member.invalid.length > 0) {
      for (const { port } of current.filter(
        (listener) => isListenerOf(member, listener) && !holders.has(listener.port),
      )) {
        holders.set(port, name);
        result.untouched.add(port);
      }
      continue;
    }

    let redirects = false;
    // Port 80 comes last, so that a redirect can take it first.
    for (const port of member.ports.toSorted((a, b) => Number(a.port === 80) - Number(b.port === 80))) {
      const existing = at(port.port);
      // Where Hetzner has accepted both a redirect and a listener on 80, both stay.
      if (port.port === 80 && redirects && !(existing && current.some((one) => one.redirectHttp))) continue;
      const holder = holders.get(port.port);
      if (holder !== undefined && !(port.port === 80 && redirects)) {
        problems.push(
          (isGuest ? failed : blocked)('PortConflict', `Port ${port.port} is taken by ${holder}: choose another port`),
        );
        continue;
      }
      holders.set(port.port, name);
      if (member === subject) result.subjectPorts.push(port.port);

      const asked = askedListener(member, port, existing, problems);
      const certificates = asked.protocol === 'https' ? certificatesFor(port, managed, world, problems) : undefined;
      const appliedBefore = member.record.ports[port.port] ?? [];
      if (certificates === 'later' || lacksCertificate(asked, certificates ?? existing?.certificates, port, problems)) {
        result.untouched.add(port.port);
        if (member === subject) result.record[port.port] = appliedBefore;
        // What does not depend on the certificate still follows, while the old one serves.
        if (existing?.protocol !== 'https') continue;
      } else if (certificates) asked.certificates = certificates;

      if (asked.redirectHttp && !existing?.redirectHttp && (port.port === 80 || holders.has(80))) {
        asked.redirectHttp = false;
        if (port.port !== 80 && !redirects) {
          problems.push(
            blocked('PortConflict', `Port ${port.port} gets no redirect, for port 80 is taken by ${holders.get(80)}`),
          );
        }
      }
      const update = mergeListener(asked, existing, appliedBefore);
      if (update.listener.redirectHttp && !holders.has(80)) {
        holders.set(80, `the redirect of ${name}`);
        redirects = true;
      }
      result.wanted.set(port.port, update);
      if (member === subject) result.record[port.port] = update.applied;
    }
  }

  // A guest must remember a listener until it has removed it.
  for (const { port } of current.filter((listener) => isGuest && isListenerOf(subject, listener)))
    if (!(port in result.record)) result.record[port] = [];
  return result;
}

/** Node ports are unique in a cluster, so a listener that forwards to one of the Service's is its own. */
export function isListenerOf({ service, record }: Spec, { port, destinationPort }: Listener): boolean {
  return port in record.ports || service.ports.some((own) => own.port === port && own.nodePort === destinationPort);
}

function lacksCertificate(
  asked: Listener,
  certificates: number[] | undefined,
  { port }: PortSpec,
  problems: Problem[],
): boolean {
  if (asked.protocol !== 'https' || certificates?.length) return false;
  const message = `Port ${port} is HTTPS but has no certificate: set ${annotations.certificates.key}, or ${annotations.certificateType.key} to managed`;
  problems.push(blocked('CertificateMissing', message));
  return true;
}

/** The wanted listeners that the type has room for. Those that exist come first, so the choice is stable. */
export function fitListeners(
  { wanted, untouched, subjectPorts }: WantedListeners,
  current: Listener[],
  limit: number,
  problems: Problem[],
): ListenerUpdate[] {
  const exists = (port: number): boolean => current.some((listener) => listener.port === port);
  let room = limit - current.filter(({ port }) => wanted.has(port) || untouched.has(port)).length;
  return [...wanted.values()].filter(({ listener: { port } }) => {
    if (exists(port) || room-- > 0) return true;
    const message = `Port ${port} is not served, for the type allows ${limit} listeners: set a larger ${annotations.type.key}, or ${annotations.maxType.key}`;
    if (subjectPorts.includes(port)) problems.push(blocked('MaxListenersReached', message));
    return false;
  });
}

/** Adds before it removes, unless the limit or port 80 forces the other order. */
export function listenerChanges(
  { id, listeners: current }: LoadBalancer,
  updates: ListenerUpdate[],
  untouched: Set<number>,
  limit: number,
): BalancerChange[] {
  const surplus = current.filter(
    ({ port }) => !untouched.has(port) && !updates.some(({ listener }) => listener.port === port),
  );
  const changes: BalancerChange[] = [];
  let count = current.length;
  const remove = (index: number): void => {
    for (const { port } of index < 0 ? [] : surplus.splice(index, 1)) {
      changes.push({ kind: 'removeListener', id, port });
      count--;
    }
  };

  // Whatever gives up port 80 goes before whatever takes it.
  const takes80 = ({ listener }: ListenerUpdate): boolean => listener.port === 80 || listener.redirectHttp === true;
  for (const update of updates.toSorted((a, b) => Number(takes80(a)) - Number(takes80(b)))) {
    const { listener, differing } = update;
    const exists = current.some(({ port }) => port === listener.port);
    if (exists && differing.length === 0) continue;
    if (takes80(update)) remove(surplus.findIndex((other) => other.port === 80 || other.redirectHttp));
    if (exists) changes.push({ kind: 'updateListener', id, listener, fields: differing });
    else {
      if (count >= limit) remove(0);
      changes.push({ kind: 'addListener', id, listener });
      count++;
    }
  }
  while (surplus.length > 0) remove(0);
  return changes;
}
