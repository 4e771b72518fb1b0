// Gets a Service served at the place that `locate` found, and away from any place it was before.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Ingress } from '../../../kube/objects.js';
import { blocked, quote, stateOf, waiting, wrongProject } from '../../problem.js';
import { refusalOf } from '../../step.js';
import { annotations } from '../annotations.js';
import { planManagedCertificate } from './certificates.js';
import { targetKey, type Change, type PassState, type Plan } from '../changes.js';
import { planCreation } from './create.js';
import { groupOf, withRecord, type Group } from './group.js';
import { lookUpKey } from '../keys.js';
import { planLeavingAll, usedBy } from './leave.js';
import type { Location } from './locate.js';
import { isAdoption } from './settings.js';
import { isOwnedBy, isServedBy, partnerOf, sharersOf } from './ownership.js';
import { isListenerOf, recordOf, wantedListeners } from '../ports.js';
import { annotationsToRecord } from '../read-annotations.js';
import type { AppliedRecord } from '../record.js';
import type { Spec } from '../spec.js';
import { ingressOf, NO_ADDRESS, planRecord } from '../status.js';
import { planMove, withPartners } from './traffic/move.js';
import { trialOf } from './traffic/trial.js';
import { planTargetsOnly, planUpdate, type Situation } from './update.js';
import type { World } from '../world.js';

export interface Serving extends Plan {
  /** Undefined leaves the addresses in the status alone. */
  ingress?: Ingress[];
  /** For when the status shows the new addresses. */
  afterwards?: Change[];
}

/** Every port can serve despite these. A name conflict may be with the very load balancer that the Service is leaving. */
const NO_BAR_TO_SERVING = ['MaxTargetsReached', 'LoadBalancerConflict', 'LocationImmutable', 'MoveRefused'];

export function planServing(group: Group, location: Location, world: World, pass: PassState): Serving {
  const { subject } = group;
  if (location.kind === 'unknown') return { changes: [], problems: [] };
  const situation = location.kind === 'found' ? { ...location, group, world, ...pass } : undefined;
  // Our own label proves the project as well as a Node's server does.
  if (!world.projectConfirmed && situation?.ownership !== 'owned') return { changes: [], problems: [wrongProject] };

  const partner = situation && partnerOf(situation.loadBalancer, world);
  const former = usedBy(subject, world).filter((one) => one !== situation?.loadBalancer && one !== partner);
  const isHostedBy = ({ id }: LoadBalancer): boolean =>
    subject.record.guest === true && subject.record.loadBalancer === id;
  // An address that no longer serves the Service may be given to a stranger.
  const withdrawn = former.some((one) => isOwnedBy(one, subject) || isHostedBy(one)) ? undefined : [];
  const meanwhile = followNodesUntilMoved(former, subject, world, pass);
  if (location.kind === 'refused') return { changes: meanwhile, problems: [location.problem], ingress: withdrawn };
  if (pass.targetsOnly || subject.invalid.length > 0) {
    if (!situation) return { changes: [], problems: [], ingress: withdrawn };
    const { changes, problems } = followNodes(situation);
    return { changes: [...changes, ...meanwhile], problems };
  }

  // Leave a host or a shared load balancer first, while the record still says which listeners there are ours.
  // One that the Service has to itself is deleted only once the new one serves.
  const usedByOthers = former.filter((one) => isHostedBy(one) || sharersOf(one, world).length > 0);
  const departure = planLeavingAll(usedByOthers, subject, world);
  if (location.kind === 'absent') {
    const creation = create(location.name, group, world, pass);
    if (departure.changes.length === 0) return { ...creation, ingress: withdrawn };
    // It stays where it is until it has somewhere to go.
    return creation.changes.some(({ kind }) => kind === 'create') ? departure : { ...creation, changes: [] };
  }
  if (departure.changes.length > 0) return departure;

  const { isWhole, ...serving } = maintain({ ...location, group, world, ...pass }, pass);
  const own = former.filter((one) => !usedByOthers.includes(one));
  if (!isWhole && own.some((one) => isOwnedBy(one, subject) && one.listeners.length > 0)) {
    return { ...serving, changes: [...serving.changes, ...meanwhile], ingress: undefined };
  }
  const { changes: afterwards, problems } = planLeavingAll(own, subject, world);
  return { ...serving, afterwards, problems: [...serving.problems, ...problems] };
}

function followNodes(situation: Situation): Plan {
  const { subject } = situation.group;
  const { changes, problems, record } = planTargetsOnly(situation);
  const isRecorded = subject.record.loadBalancer === situation.loadBalancer.id;
  const partner = partnerSituation(situation);
  const lacks = partner && planTargetsOnly(partner);
  const notes = isRecorded ? planRecord(subject, withPartners({ ...subject.record, ...record }, lacks?.record)) : [];
  return { changes: [...notes, ...changes, ...(lacks?.changes ?? [])], problems };
}

/** During a move both load balancers serve, so both follow the Service and the Nodes. */
function partnerSituation(situation: Situation): Situation | undefined {
  const { group, world } = situation;
  const loadBalancer = partnerOf(situation.loadBalancer, world);
  const record = { ...group.subject.record, loadBalancer: loadBalancer?.id, switching: undefined, network: undefined };
  // Protection would keep the one that is to go from being deleted.
  const options = { ...group.options, ...(group.options.deleteProtection && { deleteProtection: undefined }) };
  return (
    loadBalancer && { ...situation, loadBalancer, group: withRecord({ ...group, options }, record), isPartner: true }
  );
}

/** A Service that cannot yet join a shared load balancer or a host is still served by its own, which needs its targets. */
function followNodesUntilMoved(former: LoadBalancer[], subject: Spec, world: World, pass: PassState): Change[] {
  const { shared, guest, ...options } = subject.options;
  if (!shared && !guest) return [];
  const loadBalancer = former.find(
    (one) => isOwnedBy(one, subject) && isServedBy(subject, one, world) && sharersOf(one, world).length === 0,
  );
  const group = groupOf({ ...subject, options }, world);
  return loadBalancer ? planTargetsOnly({ loadBalancer, ownership: 'owned', group, world, ...pass }).changes : [];
}

function create(name: string, group: Group, world: World, pass: PassState): Plan {
  if (group.invalid.size > 0) return { changes: [], problems: [] };
  const { subject } = group;
  const meant = subject.misspelt.find((one) => one === 'floatingIp' || one === 'failoverIp');
  // Under HCCM's prefix such a key may be old, and has never kept a load balancer from being made.
  if (meant && Object.keys(subject.service.annotations).some((key) => key.startsWith('lotse') && !lookUpKey(key))) {
    const message = `No load balancer is created, for the Service may have meant ${annotations[meant].key}: correct the key, or remove it`;
    return { changes: [], problems: [blocked('InvalidAnnotation', message)] };
  }
  const listeners = wantedListeners(group, [], world);
  const { changes, problems } = planCreation(name, group, listeners, world, pass.refusals);
  const wanted = changes.find((change) => change.kind === 'create')?.loadBalancer;
  const record: AppliedRecord = {
    ports: wanted ? recordOf(listeners, wanted.listeners) : subject.record.ports,
    annotations: annotationsToRecord(subject.settings),
    creating: wanted ? name : subject.record.creating,
    labels: [],
    targets: wanted?.targets.filter(({ kind }) => kind !== 'server').map(targetKey) ?? subject.record.targets,
    certificate: subject.record.certificate,
  };
  return { changes: [...planRecord(subject, record), ...changes], problems: [...listeners.problems, ...problems] };
}

/** `isWhole`: once the changes are made, every port is served. */
function maintain(situation: Situation, pass: PassState): Serving & { isWhole: boolean } {
  const { loadBalancer, world } = situation;
  if (loadBalancer.public && !loadBalancer.ipv4.ip && !loadBalancer.ipv6.ip) {
    const problem = waiting(
      { condition: 'addressAssigned' },
      'Creating',
      'Hetzner is creating the load balancer',
      world.now + 1000,
    );
    return { changes: [], problems: [problem], isWhole: false };
  }

  const group = arrivedAt(loadBalancer, situation.group);
  const { subject } = group;
  const certificate = planManagedCertificate(subject, world, pass);
  const listeners = wantedListeners(group, loadBalancer.listeners, world);
  const update = planUpdate({ ...situation, group }, listeners);
  const partner = partnerSituation({ ...situation, group });
  const lacks = partner && planUpdate(partner, wantedListeners(partner.group, partner.loadBalancer.listeners, world));
  const move = planMove({ ...situation, group }, trialOf({ ...situation, group }), lacks);
  const record: AppliedRecord = {
    ...subject.record,
    loadBalancer: loadBalancer.id,
    guest: group.isGuest || undefined,
    adopted: isAdoption(situation) || undefined,
    ports: listeners.record,
    annotations: annotationsToRecord(subject.settings),
    creating: undefined,
    nodePorts: group.isGuest ? nodePortsOf(subject, loadBalancer) : undefined,
    certificate: certificate.record,
    ...update.record,
    ...move.record,
  };
  const problems = [...listeners.problems, ...certificate.problems, ...update.problems, ...move.problems];
  if (subject.ports.length === 0 && stateOf(subject.problems) === 'ready') {
    problems.push(blocked('NoUsablePort', 'No port can be served: add a TCP port, or change the type of the Service'));
  }
  const ingress = ingressOf(loadBalancer, subject);
  if (ingress.length === 0 && update.changes.length === 0 && stateOf(problems) === 'ready') {
    const { disablePrivateIngress, hostname } = annotations;
    const message = `Load balancer ${quote(loadBalancer.name)} has no address that the Service may show: set ${disablePrivateIngress.key} to "false", or set ${hostname.key}`;
    problems.push(blocked(NO_ADDRESS, message));
  }
  const hasLostEveryPort = subject.ports.length > 0 && listeners.subjectPorts.length === 0;
  return {
    changes: [
      ...planRecord(situation.group.subject, withPartners(record, lacks?.record)),
      ...update.changes,
      ...certificate.changes,
      ...move.changes,
    ],
    problems,
    ingress: hasLostEveryPort ? [] : ingress,
    isWhole:
      !update.changes.some((change) => refusalOf(change, pass.refusals)) &&
      stateOf(problems.filter(({ reason }) => !NO_BAR_TO_SERVING.includes(reason))) === 'ready',
  };
}

/** Those of its ports, and those that its listeners still forward to. */
function nodePortsOf(spec: Spec, { listeners }: LoadBalancer): number[] {
  const inUse = listeners.filter((listener) => isListenerOf(spec, listener)).map((one) => one.destinationPort);
  return [...new Set([...spec.ports.map(({ nodePort }) => nodePort), ...inUse])].sort((a, b) => a - b);
}

/** After a move, start with an empty record: the old one would claim listeners and targets that are someone else's here. */
function arrivedAt({ id }: LoadBalancer, group: Group): Group {
  const { loadBalancer: before, certificate } = group.subject.record;
  const isSamePlace = before === id || (before === undefined && !group.isGuest);
  return isSamePlace ? group : withRecord(group, { ports: {}, targets: [], labels: [], certificate });
}
