// Brings an existing load balancer in line, in the order that keeps traffic flowing.
import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import { warning, type Problem } from '../problem.js';
import { findCandidates } from './candidates.js';
import type { BalancerChange, Plan, Refusal } from './changes.js';
import type { Group } from './group.js';
import { fitListeners, listenerChanges, type WantedListeners } from './listeners.js';
import type { Tenure } from './locate.js';
import { checkNetworkNeed, planNetwork } from './network.js';
import { isBranded } from './ownership.js';
import type { AppliedRecord } from './record.js';
import { customLabels, planIdentity, planSettings } from './settings.js';
import { chooseType } from './sizing.js';
import { planTargets, type TargetPlan } from './targets.js';
import type { World } from './world.js';

export interface UpdatePlan extends Plan {
  record: Partial<AppliedRecord>;
}

export interface Situation {
  loadBalancer: LoadBalancer;
  tenure: Tenure;
  group: Group;
  world: World;
  refusals: Refusal[];
  retryNow: boolean;
}

/** For when Nodes have changed, or a bad value holds up everything else. */
export function planTargetsOnly(situation: Situation): UpdatePlan {
  const { loadBalancer, tenure, group } = situation;
  // Nothing of a load balancer is touched before it has our label.
  if (tenure === 'adopt' || (group.isGuest && !group.subject.record.guest))
    return { changes: [], problems: [], record: {} };
  const { changes, record, problems } = targetsWithin(loadBalancer.type.maxTargets, situation);
  return { changes, problems, record: { targets: record } };
}

export function planUpdate(situation: Situation, listeners: WantedListeners): UpdatePlan {
  const { loadBalancer, tenure, group, world, refusals } = situation;
  const { id } = loadBalancer;
  const { subject } = group;
  const problems: Problem[] = [];
  const isRefused = (change: BalancerChange): boolean =>
    refusals.some((refusal) => isDeepStrictEqual(refusal.change, change));

  const identity = planIdentity(loadBalancer, tenure, group, world, problems);
  if (tenure === 'adopt' && identity.some(isRefused)) return { changes: identity, problems, record: {} };
  if (tenure === 'inherited') {
    const message =
      'The load balancer has the owner label of an earlier Service, so it will outlive this one: set lotse/take-over to "true" to relabel it';
    problems.push(warning('StaleOwnerLabel', message));
  }

  // A guest has no say in these, and another member's bad value leaves it unknown what they should be.
  const isSettable = !group.isGuest && !group.invalid.has('balancer');
  const options = isSettable ? group.options : {};
  const settings = planSettings(loadBalancer, options, world, problems);
  const refusedBefore = situation.retryNow
    ? undefined
    : group.members.find(({ record }) => record.refusedIp)?.record.refusedIp;
  const network = isSettable ? planNetwork(loadBalancer, options, world, refusals, refusedBefore) : undefined;
  const hasNetwork = loadBalancer.networks.length > 0 || (isSettable && world.network !== undefined);
  problems.push(
    ...(network?.problems ?? []),
    ...checkNetworkNeed({ ...options, usePrivateIp: group.options.usePrivateIp }, hasNetwork),
  );

  const demand = {
    targets: candidatesOf(situation).wanted.length,
    listeners: new Set([...listeners.wanted.keys(), ...listeners.untouched]).size,
  };
  const wantedType = chooseType(options, loadBalancer.type, demand, world, problems) ?? loadBalancer.type;
  const resize: BalancerChange[] =
    wantedType.id === loadBalancer.type.id ? [] : [{ kind: 'changeType', id, type: wantedType.name }];
  // Nothing that serves is dropped to fit a smaller type: Hetzner refuses that change, and the Service says so.
  const grows = wantedType.maxTargets > loadBalancer.type.maxTargets;
  const type = grows && !resize.some(isRefused) ? wantedType : loadBalancer.type;

  const updates = fitListeners(listeners, loadBalancer.listeners, type.maxListeners, problems);
  // Leaving a network takes the private targets with it, so targets are planned again after the move.
  const isMoving = network?.changes.some((change) => !isRefused(change) && change.kind === 'detach');
  const attached = network?.changes.some((change) => change.kind === 'attach' && !isRefused(change));
  const targets = isMoving ? undefined : targetsWithin(type.maxTargets, situation, attached);
  problems.push(...(targets?.problems ?? []));

  const isPublic = options.disablePublicNetwork === undefined ? loadBalancer.public : !options.disablePublicNetwork;
  const changes: BalancerChange[] = [
    ...identity,
    ...(grows ? resize : []),
    ...(isPublic && !loadBalancer.public ? [{ kind: 'enablePublic', id } as const] : []),
    ...(network?.changes ?? []),
    ...listenerChanges(loadBalancer, updates, listeners.untouched, type.maxListeners),
    ...(targets?.changes ?? []),
    ...(!isPublic && loadBalancer.public && hasNetwork ? [{ kind: 'disablePublic', id } as const] : []),
    ...(grows ? [] : resize),
    ...settings,
  ];
  const labels = [
    ...Object.keys(customLabels(subject.annotated)),
    ...subject.record.labels.filter((key) => key in loadBalancer.labels && identity.length > 0),
  ];
  const record = {
    targets: targets?.record ?? subject.record.targets,
    labels: group.isGuest ? [] : labels,
    refusedIp: network?.refusedIp,
  };
  return { changes, problems, record };
}

function candidatesOf({ loadBalancer, tenure, group, world }: Situation): ReturnType<typeof findCandidates> {
  return findCandidates(group.options, world, tenure !== 'adopt' && tenure !== 'guest' && !isBranded(loadBalancer));
}

function targetsWithin(limit: number, situation: Situation, willBeAttached = false): TargetPlan {
  const { loadBalancer, group, world, refusals } = situation;
  const lacksNetwork = group.options.usePrivateIp && loadBalancer.networks.length === 0 && !willBeAttached;
  if (lacksNetwork || group.invalid.has('targets'))
    return { changes: [], problems: [], record: group.subject.record.targets };
  const candidates = candidatesOf(situation);
  const plan = planTargets(loadBalancer, candidates, limit, group, world, refusals);
  return { ...plan, problems: [...candidates.problems, ...plan.problems] };
}
