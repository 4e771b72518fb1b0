// Brings an existing load balancer in line, in the order that keeps traffic flowing.
import type { LoadBalancer, LoadBalancerType } from '../../../hetzner/load-balancer.js';
import { blocked, warning, type Problem } from '../../problem.js';
import { refusalOf } from '../../step.js';
import { annotations, type Options } from '../annotations.js';
import { targetKey, type BalancerChange, type Change, type SyncProgress } from '../changes.js';
import { once } from '../frontend.js';
import { rolledBack } from '../roll-back.js';
import { mustNotBeOpened, staysPrivate } from '../source-ranges.js';
import type { BalancerView } from '../world.js';
import { findCandidates, type Candidates } from './candidates.js';
import type { Group } from './group.js';
import { fitListeners, listenerChanges } from './listeners.js';
import type { Ownership } from './locate.js';
import { askedAttachment, checkNetworkNeed, planNetwork, type NetworkPlan } from './network.js';
import { hasLotseLabels } from './ownership.js';
import { recordOf, type WantedListeners } from './ports.js';
import { customLabels, planIdentity, planSettings } from './settings.js';
import { chooseType } from './sizing.js';
import { planTargets, type TargetPlan } from './targets.js';
import { rolloutContext, type RolloutContext, type RolloutPlan } from './traffic/context.js';
import { planListenerEdits } from './traffic/listener-edits.js';
import { planNetworkChange } from './traffic/network.js';

export interface Situation extends SyncProgress {
  loadBalancer: LoadBalancer;
  ownership: Ownership;
  group: Group;
  world: BalancerView;
  /** It is the other of the two load balancers in a move, which gets only the changes that risk nothing. */
  isPartner?: boolean;
}

interface Update extends Situation {
  context: RolloutContext;
  candidates: () => Candidates;
}

/** After a roll-back, the options are those from before the edit. The ordinary planners then put things back. */
function updateOf(situation: Situation): Update {
  const { loadBalancer, group, world } = situation;
  const context = rolloutContext(loadBalancer, group, world, situation);
  const { selector, private: usePrivateIp = group.options.usePrivateIp } = context.undone ?? {};
  const targetSelector = selector === undefined ? group.options.targetSelector : (selector ?? undefined);
  const options = { ...group.options, targetSelector, usePrivateIp };
  const candidates = once(() => candidatesOf(situation, options, context));
  return { ...situation, group: { ...group, options }, context, candidates };
}

/** For when Nodes have changed, or a bad value holds up everything else. */
export function planTargetsOnly(situation: Situation): RolloutPlan {
  const { loadBalancer, ownership, group } = situation;
  // Nothing of a load balancer is touched before it has our label.
  if (ownership === 'adopt' || (group.isGuest && !group.subject.record.guest))
    return { changes: [], problems: [], record: {} };
  const update = updateOf(situation);
  const { leads, undone } = update.context;
  const { changes, problems, record } = targetsWithin(loadBalancer.type.maxTargets, update);
  return { changes, problems, record: { ...record, ...(leads && { undone }) } };
}

export function planUpdate(asked: Situation, listeners: WantedListeners): RolloutPlan {
  const situation = updateOf(asked);
  const { loadBalancer, ownership, group, world, refusals, context } = situation;
  const problems: Problem[] = context.undone ? [rolledBack(context.undone.why)] : [];
  const isPending = (change: Change): boolean => !refusalOf(change, refusals);
  const identity = planIdentity(loadBalancer, ownership, group, world, problems);
  if (ownership === 'adopt' && !identity.every(isPending)) return { changes: identity, problems, record: {} };

  // A guest has no say in these, and another member's bad value leaves it unknown what they should be.
  const isSettable = !group.isGuest && !group.invalid.has('balancer');
  const options = isSettable ? group.options : {};
  const settings = planSettings(loadBalancer, options, world, problems);
  const attachment = planAttachment(situation, options, isSettable, problems);
  const network = planNetworkChange(
    { loadBalancer, pending: attachment.changes, server: world.server, wanted: () => situation.candidates().wanted },
    context,
  );
  const size = planSize(situation, options, listeners, problems);
  const fitting = fitListeners(listeners, loadBalancer.listeners, size.type.maxListeners, problems);
  const ownPorts = context.isPartner ? [] : listeners.subjectPorts;
  const pods = world.endpointSlices?.(group.subject.service.key)?.flatMap(({ readyPods = [] }) => readyPods) ?? [];
  const edits = planListenerEdits({ loadBalancer, updates: fitting, ownPorts, group, pods }, context);

  const networkWill = (kind: string): boolean => network.changes.some((one) => one.kind === kind && isPending(one));
  // Leaving a network takes the private targets with it, so targets are planned again after the move.
  const targets =
    network.isHeld || networkWill('detach')
      ? undefined
      : targetsWithin(size.type.maxTargets, situation, networkWill('attach'));
  problems.push(...network.problems, ...edits.problems, ...(targets?.problems ?? []));
  const exposure = planExposure(loadBalancer, options, loadBalancer.networks.length > 0 || networkWill('attach'));
  // A Service with source ranges gets listeners only without a public interface: add none until that is off, and keep it off.
  const restricted = group.members.find(mustNotBeOpened);
  const mustCloseFirst = loadBalancer.public && options.disablePublicNetwork && restricted !== undefined;
  if (restricted && exposure.open.splice(0).length > 0) problems.push(staysPrivate(restricted.service));
  // Until then, public targets may be all that serves, and a smaller type may have no room for them.
  const isSettled =
    targets?.isSettled === true && !context.undone && !network.record.network && !context.record.network;

  const changes = [
    ...identity,
    ...size.grow,
    ...exposure.open,
    ...network.changes,
    ...exposure.closeFirst,
    ...edits.changes,
    ...listenerChanges(loadBalancer, edits.updates, listeners.untouched, size.type.maxListeners).filter(
      ({ kind }) => kind !== 'addListener' || !mustCloseFirst,
    ),
    ...(targets?.changes ?? []),
    ...(isSettled ? [...exposure.closeLast, ...size.shrink] : []),
    ...settings,
  ];
  const record = {
    ports: recordOf(listeners, [...loadBalancer.listeners, ...fitting.map(({ listener }) => listener)]),
    labels: labelsToRecord(loadBalancer, group, identity.length > 0),
    refusedIp: attachment.refusedIp,
    // A switch that a change of network cuts short begins anew, or its time would run out meanwhile.
    ...(targets?.record ?? { switching: undefined }),
    ...edits.record,
    ...(context.leads && { ...network.record, undone: context.undone }),
  };
  return { changes, problems, record };
}

function planAttachment(situation: Update, options: Options, isSettable: boolean, problems: Problem[]): NetworkPlan {
  const { loadBalancer, group, world, refusals, retryNow, context } = situation;
  const hasNetwork = loadBalancer.networks.length > 0 || (isSettable && world.network !== undefined);
  problems.push(...checkNetworkNeed({ ...options, usePrivateIp: group.options.usePrivateIp }, hasNetwork));
  if (!isSettable) return { changes: [], problems: [] };
  if (!world.network && group.subject.annotated.privateSubnet) {
    const message = `${annotations.privateSubnet.key} has no effect without a network: set HCLOUD_NETWORK, or remove it`;
    problems.push(warning('AnnotationIgnored', message));
  }

  const records = group.members.map(({ record }) => record);
  const refusedBefore = retryNow ? undefined : records.find(({ refusedIp }) => refusedIp)?.refusedIp;
  const asked = askedAttachment(options, world);
  if (!asked) return { changes: [], problems: [] };
  const plan = planNetwork(loadBalancer, context.undone?.network ?? asked, options, refusals, refusedBefore);
  problems.push(...plan.problems);
  return plan;
}

interface Size {
  /** The type whose limits hold for this plan. */
  type: LoadBalancerType;
  grow: BalancerChange[];
  shrink: BalancerChange[];
}

/** Nothing that serves is dropped to fit a smaller type: Hetzner refuses that change, and the Service says so. */
function planSize(situation: Update, options: Options, listeners: WantedListeners, problems: Problem[]): Size {
  const { loadBalancer, world, refusals } = situation;
  const { id, type: current, targets } = loadBalancer;
  const selectors = targets.filter(({ kind }) => kind === 'selector');
  const demand = {
    targets: new Set([...situation.candidates().wanted.map(({ target }) => target), ...selectors].map(targetKey)).size,
    listeners: new Set([...listeners.wanted.keys(), ...listeners.untouched]).size,
  };
  const type = chooseType(options, current, demand, world, problems) ?? current;
  const change = { kind: 'changeType', id, type: type.name } as const;
  if (type.maxTargets <= current.maxTargets) {
    return { type: current, grow: [], shrink: type.id === current.id ? [] : [change] };
  }
  return { type: refusalOf(change, refusals) ? current : type, grow: [change], shrink: [] };
}

/** A new load balancer closes its public interface before it has a target. Otherwise its public targets must go first. */
function planExposure(
  { id, public: isPublic, targets }: LoadBalancer,
  { disablePublicNetwork }: Options,
  isAttached: boolean,
): Record<'open' | 'closeFirst' | 'closeLast', BalancerChange[]> {
  const open = !isPublic && disablePublicNetwork === false ? [{ kind: 'enablePublic', id } as const] : [];
  const close = isPublic && disablePublicNetwork && isAttached ? [{ kind: 'disablePublic', id } as const] : [];
  return targets.length === 0 ? { open, closeFirst: close, closeLast: [] } : { open, closeFirst: [], closeLast: close };
}

/** A withdrawn key is remembered until its label is gone. */
function labelsToRecord({ labels }: LoadBalancer, { subject, isGuest }: Group, isRelabelling: boolean): string[] {
  const lingering = isRelabelling ? subject.record.labels.filter((key) => key in labels) : [];
  return isGuest ? [] : [...Object.keys(customLabels(subject.options)), ...lingering];
}

function candidatesOf(
  { loadBalancer, ownership, world }: Situation,
  options: Options,
  context: RolloutContext,
): Candidates {
  const { nodes, server, robotServers, policy } = world;
  return findCandidates(
    options,
    { nodes, server, robotServers, policy, network: context.undone?.network ?? world.network },
    ownership !== 'adopt' && ownership !== 'guest' && !hasLotseLabels(loadBalancer),
    loadBalancer.targets,
  );
}

function targetsWithin(limit: number, situation: Update, willBeAttached = false): TargetPlan {
  const { loadBalancer, group } = situation;
  const unchanged = { changes: [], problems: [], record: {}, isSettled: true };
  // A load balancer that is to be private is public until it has a network. A target now would expose the Service.
  const { usePrivateIp, disablePublicNetwork } = group.options;
  const needsNetwork = usePrivateIp || (disablePublicNetwork && !group.isGuest && loadBalancer.targets.length === 0);
  const lacksNetwork = needsNetwork && loadBalancer.networks.length === 0 && !willBeAttached;
  if (lacksNetwork || group.invalid.has('targets')) return unchanged;
  const isPrivateOnly = !loadBalancer.public && (group.isGuest || disablePublicNetwork !== false);
  if (isPrivateOnly && !usePrivateIp && loadBalancer.targets.some((one) => one.kind !== 'ip' && one.private)) {
    const message = `Without a public interface the targets must stay private, and do not follow Nodes for now: set ${annotations.usePrivateIp.key} to "true"`;
    return { ...unchanged, problems: [blocked('PublicInterfaceDisabled', message)] };
  }
  const candidates = situation.candidates();
  const plan = planTargets(situation, candidates, limit, situation.context);
  return { ...plan, problems: [...candidates.problems, ...plan.problems] };
}
