// Load balancers as frontends: the ones that a Service has, and the one that it asks for.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import { quote, wrongProject, type Problem } from '../../problem.js';
import { annotations, type Options } from '../annotations.js';
import type { SyncProgress } from '../changes.js';
import { once, type Frontend, type FrontendPlan, type Offer, type Successor } from '../frontend.js';
import { isOwnedBy, REPLACES_LABEL, RETAINED_LABEL } from '../labels.js';
import type { AppliedRecord } from '../record.js';
import { clockOf } from '../roll-back.js';
import { asksForAddresses, forwardsTo, recordAt, type Spec } from '../spec.js';
import type { BalancerView } from '../world.js';
import type { Ownership } from './consent.js';
import { planNew, planTargetsOf, planUpkeep, type Upkeep } from './ensure.js';
import { groupOf, withRecord, type Group } from './group.js';
import { planLeaving } from './leave.js';
import { locate } from './locate.js';
import { chooseDestination, type Destination } from './move.js';
import { isAdopted, isInStatus, isServedBy, partnerOf, sharersOf, usedBy } from './ownership.js';
import { healthyPorts } from './traffic/health.js';

interface Context {
  group: Group;
  world: BalancerView;
  pass: SyncProgress;
  /** The one that `lotse/Applied` is about. Risky changes are tried on it alone. */
  leading: LoadBalancer | undefined;
}

/** How the Service uses a load balancer. */
interface Use {
  group: Group;
  ownership: Ownership;
}

const NOTHING = { changes: [], problems: [] };

export function offerLoadBalancers(group: Group, world: BalancerView, pass: SyncProgress): Offer {
  const { subject } = group;
  const location = locate(group, world);
  const found = location.kind === 'found' ? location.loadBalancer : undefined;
  const partner = found && partnerOf(found, world);
  // If a shared one moves, its owner sees to both, and the other members just follow.
  const used = usedBy(subject, world).filter((one) => one !== partner || isOwnedBy(one, subject));
  if (found && !used.includes(found) && isServedBy(subject, found, world)) used.push(found);
  const leading =
    used.find(({ id }) => id === subject.record.loadBalancer) ?? used.find((one) => isInStatus(subject, one, world));
  const context = { group, world, pass, leading };

  const isAsking = !asksForAddresses(subject);
  const destination: Destination = isAsking ? chooseDestination(location, group, world) : location;
  const chosen = destination.kind === 'found' ? destination.loadBalancer : undefined;
  // Our own label proves the project as well as a Node's server does.
  const isUnconfirmed =
    !world.projectConfirmed &&
    ![...used, found].some((one) => one && group.members.some((member) => isOwnedBy(one, member)));
  const useOf = (one: LoadBalancer): Use | undefined => {
    if (isUnconfirmed) return undefined;
    const isLeftByName = one === found && chosen !== undefined && chosen !== found && chosen !== partner;
    if (location.kind === 'found' && !isLeftByName && (one === found || one === partner))
      return { group, ownership: location.ownership };
    return formerUse(one, subject, world);
  };
  const present = used
    .sort((a, b) => Number(b === leading) - Number(a === leading))
    .map((one) => frontendOf(one, useOf(one), context));

  if (!isAsking) return { present };
  if (destination.kind === 'unknown') return { present, doubts: destination.problems ?? [] };
  return isUnconfirmed ? { present, doubts: [wrongProject] } : { present, wanted: successorOf(destination, context) };
}

/**
 * A load balancer that the Service no longer asks for is looked after as before the edit. Undefined for a shared one,
 * where the remaining members do that.
 */
function formerUse(loadBalancer: LoadBalancer, subject: Spec, world: BalancerView): Use | undefined {
  const guest = recordAt(subject, loadBalancer.id)?.guest;
  const isAlone = sharersOf(loadBalancer, world).every(({ service }) => service.uid === subject.service.uid);
  if (!guest && !(isOwnedBy(loadBalancer, subject) && isAlone)) return undefined;
  const asBefore = (options: Options): Options => ({ ...options, shared: undefined, name: undefined, guest });
  const spec = { ...subject, options: asBefore(subject.options), annotated: asBefore(subject.annotated) };
  return { group: groupOf(spec, world), ownership: guest ? 'guest' : 'owned' };
}

/** Without `use`, the Service may only leave it. */
function frontendOf(loadBalancer: LoadBalancer, use: Use | undefined, context: Context): Frontend {
  const { world, pass, leading } = context;
  const { subject } = context.group;
  const { id, labels, listeners, targets } = loadBalancer;
  const isPartner = leading !== undefined && leading !== loadBalancer;
  const record = recordFor(loadBalancer, context);
  const situation = use && {
    ...pass,
    ...use,
    loadBalancer,
    world,
    isPartner,
    group: groupFor(use.group, record, isPartner),
  };
  const ensure = once((): Upkeep => (situation ? planUpkeep(situation) : { ...NOTHING, applied: record }));

  const retire = (wasBoughtInVain: boolean): FrontendPlan => {
    const leaver = wasBoughtInVain ? { ...subject, options: { ...subject.options, retain: 0 } } : subject;
    const plan = planLeaving(loadBalancer, leaver, world);
    return { ...plan, applied: plan.changes.length > 0 ? record : undefined };
  };
  const ownPorts = listeners.filter((listener) => forwardsTo(subject, listener)).map(({ port }) => port);
  const isOurs = isOwnedBy(loadBalancer, subject) || ownPorts.length > 0;
  const isShared = (): boolean => sharersOf(loadBalancer, world).length > 0 || record.guest === true;
  const addresses = loadBalancer.public ? [loadBalancer.ipv4, loadBalancer.ipv6] : loadBalancer.networks;
  return {
    kind: 'loadBalancer',
    ids: [String(id)],
    name: `load balancer ${quote(loadBalancer.name)} in ${loadBalancer.location} (${addresses.flatMap(({ ip }) => ip ?? []).join(', ')})`,
    isPublished: isOurs && isInStatus(subject, loadBalancer, world),
    get mayBeInUse() {
      if (!isOurs || RETAINED_LABEL in labels) return false;
      return loadBalancer === leading || (!(REPLACES_LABEL in labels) && retire(false).changes.length > 0);
    },
    get isLostWhenRetired() {
      return !isShared();
    },
    ensure,
    followNodes: () => (situation ? planTargetsOf(situation) : NOTHING),
    serves(ports) {
      const healthy = clockOf(context.group, world).timeout === 0 ? ownPorts : healthyPorts(...targets);
      const served = ownPorts.filter((port) => healthy.includes(port));
      return served.length > 0 && ports.every((port) => served.includes(port));
    },
    ingress: () => ensure().ingress,
    retire,
    loadBalancer,
  };
}

function successorOf(destination: Exclude<Destination, { kind: 'unknown' }>, context: Context): Successor {
  const { group, world, pass, leading } = context;
  const { subject, options } = group;
  const askedBy = (['shared', 'guest', 'name'] as const).flatMap((name) =>
    options[name] ? annotations[name].key : [],
  )[0];
  // Somebody relies on the address of a Primary IP, and on whatever is to be protected.
  const isDisposable = !options.primaryIpv4 && !options.primaryIpv6 && !options.deleteProtection;
  if (destination.kind === 'refused') {
    const obstacle = destination.problem;
    return { ...absent(() => ({ changes: [], problems: [obstacle] })), obstacle };
  }
  if (destination.kind === 'absent') {
    const asked = withRecord(destination.group ?? group, leading ? recordFor(undefined, context) : subject.record);
    return { ...absent(once(() => planNew(destination, asked, world, pass))), askedBy, isDisposable };
  }

  const { loadBalancer, ownership, problems: extra = [] } = destination;
  const frontend = frontendOf(loadBalancer, { group, ownership }, context);
  const isJoined = group.isGuest || (!isOwnedBy(loadBalancer, subject) && group.members.length > 1);
  const lacksPort = ({ reason }: Problem): boolean =>
    reason === 'PortConflict' || (isJoined && reason === 'MaxListenersReached');
  const { ensure, ingress } = frontend;
  return Object.assign(frontend, {
    askedBy,
    isJoined,
    isDisposable: isDisposable && ownership === 'owned' && !isJoined && !isAdopted(loadBalancer, [subject]),
    ensure: () => ({ ...ensure(), problems: [...ensure().problems, ...extra] }),
    isComplete: () => ensure().changes.length === 0 && !ensure().problems.some(lacksPort) && !!ingress()?.length,
  });
}

function absent(ensure: () => FrontendPlan): Successor {
  return {
    ...{ kind: 'loadBalancer', ids: [], name: 'new load balancer' },
    ...{ isPublished: false, mayBeInUse: false, isLostWhenRetired: false },
    ensure,
    followNodes: () => NOTHING,
    serves: () => false,
    // An address that no longer serves the Service may be given to a stranger.
    ingress: () => [],
    retire: () => NOTHING,
    isComplete: () => false,
  };
}

/** What Lotse has applied to this load balancer, or has asked for in the create of a new one. */
function recordFor(loadBalancer: LoadBalancer | undefined, { group, world, leading }: Context): AppliedRecord {
  const { record, handOver } = group.subject;
  const others = handOver?.others ?? [];
  const named = others.find((one) => one.loadBalancer === loadBalancer?.id);
  // A record that names no load balancer was made for a create. It is not about one that the Service is leaving.
  const isOfCreate = record.loadBalancer === undefined && !group.isGuest && !named;
  if (loadBalancer?.id === record.loadBalancer || isOfCreate) return record;
  const own = named ?? others.find((one) => !group.isGuest && one.loadBalancer === undefined);
  // The second of a move is a copy of the first, so an edit that was undone there must not be made here.
  if (loadBalancer && leading && partnerOf(loadBalancer, world) === leading)
    return { ...record, switching: undefined, network: undefined, ...own, loadBalancer: loadBalancer.id };
  // Any other starts afresh. The old record would claim listeners and targets that are somebody else's here.
  const { certificate, annotations: inForce, edits } = record;
  // While a listener's edit is watched on the published one, the other waits with it.
  return { ports: {}, targets: [], labels: [], certificate, annotations: inForce, ...(leading && { edits }), ...own };
}

/** Delete protection is for the one that is published. It would keep the other from going. */
function groupFor(group: Group, record: AppliedRecord, isPartner: boolean): Group {
  const mustWait = isPartner && group.options.deleteProtection === true && group.members.length === 1;
  return withRecord(
    mustWait ? { ...group, options: { ...group.options, deleteProtection: undefined } } : group,
    record,
  );
}
