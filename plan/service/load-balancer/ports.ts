// Which member of a group gets which port, and what its listener should be.
import type { Listener } from '../../../hetzner/load-balancer.js';
import { blocked, failed, some, warning, type Problem } from '../../problem.js';
import { annotations } from '../annotations.js';
import type { AppliedRecord } from '../record.js';
import { mustNotBeOpened, restrictsSources } from '../source-ranges.js';
import {
  forwardsTo,
  isListenerOf,
  recordAt,
  SERVE_BY_ADDRESS,
  wantsLoadBalancer,
  type PortSpec,
  type Spec,
} from '../spec.js';
import type { BalancerView } from '../world.js';
import { certificatesFor, planManagedCertificate, type CertificatePlan } from './certificates.js';
import type { Group } from './group.js';
import { askedListener, mergeListener, optionalFields, type ListenerUpdate } from './listener-settings.js';

export interface WantedListeners {
  /** By port, older members first. */
  wanted: Map<number, ListenerUpdate>;
  /** Ports whose listener, if there is one, is not removed. */
  untouched: Set<number>;
  /** The ports that the subject has won. */
  subjectPorts: number[];
  record: AppliedRecord['ports'];
  problems: Problem[];
}

interface Allocation extends WantedListeners {
  group: Group;
  current: Listener[];
  world: BalancerView;
  /** Who has each port, in words. */
  holders: Map<number, string>;
}

/** One member's turn. Only the subject's findings are kept. */
interface Turn extends Pick<WantedListeners, 'subjectPorts' | 'record' | 'problems'> {
  member: Spec;
  managed: CertificatePlan;
  /** One of its listeners redirects port 80. */
  redirects: boolean;
}

export function wantedListeners(group: Group, current: Listener[], world: BalancerView): WantedListeners {
  const { subject, members, isGuest } = group;
  const result: WantedListeners = {
    wanted: new Map(),
    untouched: new Set(),
    subjectPorts: [],
    record: {},
    problems: [],
  };
  const allocation: Allocation = { ...result, group, current, world, holders: new Map() };
  const listenersOf = (member: Spec): Listener[] => current.filter((listener) => isListenerOf(member, listener));

  if (isGuest) {
    const own = listenersOf(subject);
    const foreign = current.filter((listener) => !own.includes(listener));
    reserve(allocation, foreign, 'a listener that Lotse did not make');
    // A guest must remember a listener until it has removed it.
    for (const { port } of own) result.record[port] = [];
  }
  for (const member of members) {
    const findings = member === subject ? result : { subjectPorts: [], record: {}, problems: [] };
    const turn = { ...findings, member, managed: planManagedCertificate(member, world), redirects: false };
    if (member.invalid.length > 0) reserve(allocation, listenersOf(member), titleOf(member));
    else for (const port of inTurn(portsToOpen(allocation, turn), current)) allocate(allocation, turn, port);
  }
  const leavers = leaversOf(group, world);
  for (const listener of current.filter(({ port }) => !allocation.holders.has(port))) {
    if (leavers.some((leaver) => forwardsTo(leaver, listener))) result.untouched.add(listener.port);
  }
  return result;
}

/** A public listener lets every source in. For a Service with source ranges, only those that it has already are kept. */
function portsToOpen({ group, current }: Allocation, { member, problems }: Turn): PortSpec[] {
  if (!restrictsSources(member.service)) return member.ports;
  // A guest has no say in its host's public interface.
  const isPrivate = group.options.disablePublicNetwork === true && !group.isGuest;
  const staysOpen = ({ port }: PortSpec): boolean =>
    member.options.strictSourceRanges === undefined &&
    current.some((listener) => listener.port === port && isListenerOf(member, listener));
  const refused = isPrivate || !mustNotBeOpened(member) ? [] : member.ports.filter((port) => !staysOpen(port));

  const fact = 'Hetzner cannot enforce loadBalancerSourceRanges';
  if (refused.length > 0) {
    const ports = `${refused.length > 1 ? 'ports' : 'port'} ${some(refused.map(({ port }) => String(port)))}`;
    const message = `${fact}, so no public listener is made for ${ports}: remove the ranges, ${SERVE_BY_ADDRESS}, or set ${annotations.strictSourceRanges.key} to "false" to let every source in`;
    problems.push(blocked('SourceRangesRefused', message));
  }
  if (refused.length < member.ports.length) {
    const message = `${fact}, so every source${isPrivate ? ' in the network' : ''} can connect: filter in the ingress controller or the application, or ${SERVE_BY_ADDRESS}`;
    problems.push(warning('SourceRangesNotEnforced', message));
  }
  return member.ports.filter((port) => !refused.includes(port));
}

/** Former members that still want a load balancer and have no other yet. Each removes its own listeners when it goes. */
function leaversOf({ members, options }: Group, world: BalancerView): Spec[] {
  const isMember = ({ service }: Spec): boolean => members.some((member) => member.service.uid === service.uid);
  const places = options.shared ? members.flatMap(({ record }) => record.loadBalancer ?? []) : [];
  if (places.length === 0) return [];
  return world.specs.filter(
    (spec) =>
      places.some((id) => recordAt(spec, id)) && wantsLoadBalancer(spec.service, world.policy) && !isMember(spec),
  );
}

/** The part of the record that is about `listeners`. A port without a listener has nothing to remember. */
export function recordOf({ record }: WantedListeners, listeners: Listener[]): AppliedRecord['ports'] {
  return Object.fromEntries(
    Object.entries(record).filter(([key]) => listeners.some(({ port }) => String(port) === key)),
  );
}

export function takesPort80({ port, redirectHttp }: Listener): boolean {
  return port === 80 || redirectHttp === true;
}

function titleOf({ service }: Spec): string {
  return `the older Service ${service.key}`;
}

/** Keeps listeners as they are, and their ports from everyone who comes later. */
function reserve({ holders, untouched }: Allocation, listeners: Listener[], holder: string): void {
  for (const { port, redirectHttp } of listeners.filter(({ port }) => !holders.has(port))) {
    holders.set(port, holder);
    untouched.add(port);
    if (redirectHttp && !holders.has(80)) holders.set(80, `the redirect of ${holder}`);
  }
}

/** A listener that redirects goes on doing so. Port 80 comes last, so that a redirect can take it first. */
function inTurn(ports: PortSpec[], current: Listener[]): PortSpec[] {
  const rank = ({ port }: PortSpec): number =>
    port === 80 ? 2 : Number(!current.some((listener) => listener.port === port && listener.redirectHttp));
  return ports.toSorted((a, b) => rank(a) - rank(b));
}

/** The documents suggest that only one listener can take port 80. Where Hetzner has accepted more, they stay. */
function isPort80Shared({ current }: Allocation): boolean {
  return current.filter(takesPort80).length > 1;
}

function allocate(allocation: Allocation, turn: Turn, spec: PortSpec): void {
  const { holders, current, group } = allocation;
  const { port } = spec;
  const existing = current.find((listener) => listener.port === port);
  if (port === 80 && turn.redirects) {
    if (!existing || !isPort80Shared(allocation)) return;
  } else if (holders.has(port)) {
    // No Service changes when a host's listener goes, so only a retry can notice that.
    const problem = group.isGuest ? failed : blocked;
    turn.problems.push(problem('PortConflict', `Port ${port} is taken by ${holders.get(port)}: choose another port`));
    return;
  }
  turn.subjectPorts.push(port);
  const update = planListener(allocation, turn, spec, existing);
  holders.set(port, titleOf(turn.member));
  turn.record[port] = update?.applied ?? turn.member.record.ports[port] ?? [];
  if (update) allocation.wanted.set(port, update);
  else allocation.untouched.add(port);
}

/** Undefined while the port lacks a certificate. */
function planListener(
  allocation: Allocation,
  turn: Turn,
  spec: PortSpec,
  existing: Listener | undefined,
): ListenerUpdate | undefined {
  const { member, problems } = turn;
  // A port that passes from one member to another brings neither settings nor certificates along.
  const changesHands = existing && allocation.group.members.some((one) => one !== member && forwardsTo(one, existing));
  const appliedBefore = changesHands ? optionalFields : (member.record.ports[spec.port] ?? []);
  const asked = askedListener(member, spec, problems, existing);

  if (asked.protocol === 'https') {
    const named = certificatesFor(spec, turn.managed, allocation.world, problems);
    const serving = existing?.protocol === 'https' && !changesHands ? existing.certificates : undefined;
    asked.certificates = Array.isArray(named) ? named : serving;
    if (!asked.certificates?.length) {
      const message = `Port ${spec.port} is HTTPS but has no certificate: set ${annotations.certificates.key}, or ${annotations.certificateType.key} to managed`;
      if (named !== 'later') problems.push(blocked('CertificateMissing', message));
      return undefined;
    }
  }

  const update = mergeListener(asked, existing, appliedBefore);
  if (!update.listener.redirectHttp || claimRedirect(allocation, turn, spec.port, existing)) return update;
  return mergeListener({ ...asked, redirectHttp: false }, existing, appliedBefore);
}

function claimRedirect(allocation: Allocation, turn: Turn, port: number, existing: Listener | undefined): boolean {
  const holder = allocation.holders.get(80);
  if (port !== 80 && holder === undefined) {
    allocation.holders.set(80, `the redirect of ${titleOf(turn.member)}`);
    turn.redirects = true;
    return true;
  }
  if (existing?.redirectHttp && (port === 80 || isPort80Shared(allocation))) return true;
  if (port !== 80 && !turn.redirects) {
    const message = `Port ${port} gets no redirect, for port 80 is taken by ${holder}: give up one of the two`;
    turn.problems.push(blocked('PortConflict', message));
  }
  return false;
}
