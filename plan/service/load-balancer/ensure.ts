// Creates a load balancer, or brings one in line with its Services. Each plan says what must be on record first.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Labels } from '../../../hetzner/resources.js';
import type { Ingress } from '../../../kube/objects.js';
import { SECOND } from '../../../lib/time.js';
import { blocked, quote, stateOf, waiting } from '../../problem.js';
import { annotations } from '../annotations.js';
import { targetKey, type SyncProgress } from '../changes.js';
import type { FrontendPlan } from '../frontend.js';
import { lookUpKey } from '../keys.js';
import { annotationsToRecord } from '../read-annotations.js';
import type { AppliedRecord } from '../record.js';
import { isListenerOf, type PortSpec, type Spec } from '../spec.js';
import { NO_ADDRESS } from '../status.js';
import type { BalancerView } from '../world.js';
import { planManagedCertificate } from './certificates.js';
import { planCreation } from './create.js';
import type { Group } from './group.js';
import { recordOf, wantedListeners } from './ports.js';
import { isAdoption } from './settings.js';
import { planTargetsOnly, planUpdate, type Situation } from './update.js';

export interface Upkeep extends FrontendPlan {
  /** Undefined leaves the status as it is. */
  ingress?: Ingress[];
}

export interface Purchase {
  name: string;
  /** In a move, the load balancer whose labels and listener settings the new one takes over. */
  replaces?: { labels: Labels; listeners: LoadBalancer['listeners'] };
}

export function planNew(
  { name, replaces }: Purchase,
  group: Group,
  world: BalancerView,
  pass: SyncProgress,
): FrontendPlan {
  const { subject } = group;
  if (group.invalid.size > 0) return { changes: [], problems: [], applied: subject.record };
  const meant = subject.misspelt.find((one) => one === 'floatingIp' || one === 'failoverIp');
  // Under HCCM's prefix such a key may be old, and has never kept a load balancer from being made.
  if (meant && Object.keys(subject.service.annotations).some((key) => key.startsWith('lotse') && !lookUpKey(key))) {
    const message = `No load balancer is created, for the Service may have meant ${annotations[meant].key}: correct the key, or remove it`;
    return { changes: [], problems: [blocked('InvalidAnnotation', message)], applied: subject.record };
  }
  const listeners = wantedListeners(group, replaces?.listeners ?? [], world);
  const { changes, problems } = planCreation(
    { name, labels: replaces?.labels },
    group,
    listeners,
    world,
    pass.refusals,
  );
  const wanted = changes.find((change) => change.kind === 'create')?.loadBalancer;
  const applied: AppliedRecord = {
    ports: wanted ? recordOf(listeners, wanted.listeners) : subject.record.ports,
    annotations: annotationsToRecord(subject.settings),
    creating: wanted ? name : subject.record.creating,
    labels: [],
    targets: wanted?.targets.filter(({ kind }) => kind !== 'server').map(targetKey) ?? subject.record.targets,
    certificate: subject.record.certificate,
    primaryIps: subject.record.primaryIps,
  };
  return { changes, problems: [...listeners.problems, ...problems], applied };
}

/** For when Nodes have changed, or a bad value holds up everything else. */
export function planTargetsOf(situation: Situation): FrontendPlan {
  const { record } = situation.group.subject;
  const { changes, problems, record: changed } = planTargetsOnly(situation);
  const isRecorded = record.loadBalancer === situation.loadBalancer.id;
  return { changes, problems, applied: isRecorded ? { ...record, ...changed } : record };
}

export function planUpkeep(situation: Situation): Upkeep {
  const { loadBalancer, group, world, isPartner } = situation;
  const { subject } = group;
  if (subject.invalid.length > 0) return planTargetsOf(situation);
  if (loadBalancer.public && !loadBalancer.ipv4.ip && !loadBalancer.ipv6.ip) {
    const problem = waiting({}, 'Creating', 'Hetzner is creating the load balancer', world.now + SECOND);
    return { changes: [], problems: [problem], applied: subject.record };
  }

  // The certificate is the Service's, and is seen to only once.
  const certificate = isPartner
    ? { changes: [], problems: [], record: subject.record.certificate }
    : planManagedCertificate(subject, world, situation);
  const listeners = wantedListeners(group, loadBalancer.listeners, world);
  const update = planUpdate(situation, listeners);
  const applied: AppliedRecord = {
    ...subject.record,
    loadBalancer: loadBalancer.id,
    guest: group.isGuest || undefined,
    adopted: isAdoption(situation) || undefined,
    ports: listeners.record,
    annotations: annotationsToRecord(subject.settings),
    creating: undefined,
    primaryIps: primaryIpsOf(loadBalancer, group),
    nodePorts: group.isGuest ? nodePortsOf(subject, loadBalancer) : undefined,
    certificate: certificate.record,
    ...update.record,
  };

  const problems = [...listeners.problems, ...certificate.problems, ...update.problems];
  if (subject.ports.length === 0 && stateOf(subject.problems) === 'ready')
    problems.push(blocked('NoUsablePort', 'No port can be served: add a TCP port, or change the type of the Service'));
  const ingress = ingressOf(loadBalancer, subject);
  if (ingress.length === 0 && update.changes.length === 0 && stateOf(problems) === 'ready') {
    const { disablePrivateIngress, hostname } = annotations;
    const message = `Load balancer ${quote(loadBalancer.name)} has no address that the Service may show: set ${disablePrivateIngress.key} to "false", or set ${hostname.key}`;
    problems.push(blocked(NO_ADDRESS, message));
  }
  const hasLostEveryPort = subject.ports.length > 0 && listeners.subjectPorts.length === 0;
  const changes = [...update.changes, ...certificate.changes];
  return { changes, problems, applied, ingress: hasLostEveryPort ? [] : ingress };
}

/** Those that the Services have asked for. They may ask for them again if the load balancer is lost. */
function primaryIpsOf({ ipv4, ipv6 }: LoadBalancer, { options, isGuest }: Group): number[] | undefined {
  const ids = [options.primaryIpv4 && ipv4.primaryIpId, options.primaryIpv6 && ipv6.primaryIpId].flatMap(
    (id) => id || [],
  );
  return ids.length > 0 && !isGuest ? ids : undefined;
}

/** Those of its ports, and those that its listeners still forward to. */
function nodePortsOf(spec: Spec, { listeners }: LoadBalancer): number[] {
  const inUse = listeners.filter((listener) => isListenerOf(spec, listener)).map((one) => one.destinationPort);
  return [...new Set([...spec.ports.map(({ nodePort }) => nodePort), ...inUse])].sort((a, b) => a - b);
}

function ingressOf(loadBalancer: LoadBalancer, { options, ports, record }: Spec): Ingress[] {
  if (options.hostname !== undefined) return [options.hostname ? { hostname: options.hostname } : {}];
  const ips = [
    ...(loadBalancer.public ? [loadBalancer.ipv4.ip, options.disableIpv6 ? undefined : loadBalancer.ipv6.ip] : []),
    ...(options.disablePrivateIngress ? [] : loadBalancer.networks.map(({ ip }) => ip)),
  ];
  // Under VIP, kube-proxy takes a short cut past the load balancer, and so past its PROXY header.
  const isProxied = ({ port, options }: PortSpec): unknown => {
    const edit = record.edits?.[port];
    return edit?.undone ? edit.before.proxyProtocol : options.proxyProtocol;
  };
  const proxied = ports.length > 0 ? ports.some(isProxied) : options.proxyProtocol;
  return ips.flatMap((ip) => (ip ? { ip, ipMode: proxied ? 'Proxy' : 'VIP' } : []));
}
