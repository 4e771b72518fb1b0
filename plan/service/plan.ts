// The Service planner: all changes for one Service, in order. After each, the plan is made anew.
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import { failed, summarize, waiting, wrongProject, type Problem } from '../problem.js';
import { refusalOf } from '../step.js';
import { announcerOf } from './address/address.js';
import { ADDRESSES_CONDITION } from './address/record.js';
import { planReleaseAll } from './address/release.js';
import { describeChange, mergePlans, type Change, type Plan, type Refusal, type SyncProgress } from './changes.js';
import { HAND_OVER_CONDITION } from './hand-over-record.js';
import { isOwnedBy } from './labels.js';
import { deleteUnused } from './load-balancer/certificates.js';
import { groupOf } from './load-balancer/group.js';
import { planLeaving } from './load-balancer/leave.js';
import { usedBy } from './load-balancer/ownership.js';
import { RECORD_CONDITION } from './record.js';
import { RETAINED } from './retention.js';
import { planServing } from './serve.js';
import { FINALIZER, usesAddresses, wantsLoadBalancer, type Spec } from './spec.js';
import {
  HEALTHY_CONDITION,
  isShownServed,
  planRecords,
  planStatus,
  SERVED_CONDITION,
  servedCondition,
  type Holding,
} from './status.js';
import { unmetLoadBalancerWishes } from './wishes.js';
import type { World } from './world.js';

export interface ServicePlan extends Plan {
  loadBalancer?: LoadBalancer;
  holdings?: Holding[];
  /** In a pass that only follows Nodes: those of the problems that are refusals. */
  refused?: Problem[];
  /** Waits that nobody is told of. */
  watches?: Problem[];
}

export const firstLook: SyncProgress = { done: [], refusals: [], nodesOnly: false, retryNow: false };

export function planService(spec: Spec, world: World, pass: SyncProgress = firstLook): ServicePlan {
  const { service } = spec;
  const isClaimed = service.finalizers.includes(FINALIZER);
  const isWanted = wantsLoadBalancer(service, world.policy);
  if (pass.nodesOnly && !(isWanted && isClaimed)) return { changes: [], problems: [] };
  if (!isWanted) return planRelease(spec, world, pass.refusals);

  const group = groupOf(spec, world);
  const serving = planServing(group, world, pass);
  const { loadBalancer, holdings } = serving;
  if (pass.nodesOnly) {
    const { changes, problems: refused } = withoutRefused(
      { ...serving, problems: [] },
      pass.refusals,
      'UpdateLoadBalancerFailed',
    );
    return { changes, problems: [...serving.problems, ...refused], refused, loadBalancer, holdings };
  }

  const work = withoutRefused(serving, pass.refusals, 'SyncLoadBalancerFailed');
  const afterwards = withoutRefused(
    { changes: serving.afterwards, problems: [] },
    pass.refusals,
    'DeleteLoadBalancerFailed',
  );
  const wishes =
    usesAddresses(spec) || group.invalid.has('identity') ? [] : unmetLoadBalancerWishes(spec, loadBalancer);
  const found = [...spec.problems, ...wishes, ...group.problems, ...work.problems, ...afterwards.problems];
  const problems = summarize(found.filter(({ isSilent }) => !isSilent));
  const watches = found.filter(({ isSilent }) => isSilent);
  // The finalizer goes on before anything is bought.
  const claim: Change[] = isClaimed ? [] : [{ kind: 'claim', patch: { addFinalizer: FINALIZER } }];
  const condition = servedCondition(spec, loadBalancer, problems, holdings);
  const status = planStatus(service, condition, serving.ingress);
  // A switch at Robot takes minutes, in which the condition must not say that the Service is served.
  const isOutage =
    holdings.length > 0 && condition.status === 'False' && status[0]?.kind === 'note' && isShownServed(service);
  const changes = isOutage ? [...status, ...work.changes] : [...work.changes, ...status];
  return { changes: [...claim, ...changes, ...afterwards.changes], problems, watches, loadBalancer, holdings };
}

/** A bad annotation never stands in the way of this. */
function planRelease(spec: Spec, world: World, refusals: Refusal[]): Plan {
  const used = usedBy(spec, world);
  if (!world.projectConfirmed && !used.some((one) => isOwnedBy(one, spec)))
    return { changes: [], problems: [wrongProject] };

  const leaving = mergePlans(used.map((loadBalancer) => planLeaving(loadBalancer, spec, world)));
  const addresses = planReleaseAll(spec, world);
  const problems = [...addresses.problems, ...leaving.problems];
  // While something is kept for the Service's return, so are its certificate and its finalizer.
  const isRetaining = problems.some(({ reason }) => reason === RETAINED);
  const certificates = world.certificates.filter((certificate) => certificate.managed && isOwnedBy(certificate, spec));
  const changes = [...addresses.changes, ...leaving.changes, ...(isRetaining ? [] : deleteUnused(certificates))];
  const plan = withoutRefused({ changes, problems }, refusals, 'DeleteLoadBalancerFailed');
  if (plan.changes.length < changes.length || !addresses.isOver) return plan;
  if (isRetaining) return { ...plan, changes: [...changes, ...noteRetention(spec, problems)] };
  const removeConditions = [
    SERVED_CONDITION,
    HEALTHY_CONDITION,
    RECORD_CONDITION,
    ADDRESSES_CONDITION,
    HAND_OVER_CONDITION,
  ];
  const patch = { removeFinalizer: FINALIZER, ingress: announcerOf(spec) ? undefined : [], removeConditions };
  return { ...plan, changes: [...changes, { kind: 'release', patch }] };
}

/** Says that the Service is not served, and forgets its health and any rollout, whose clock would run out meanwhile. */
function noteRetention(spec: Spec, problems: Problem[]): Change[] {
  const { service, record, addressRecord } = spec;
  const { loadBalancer, adopted, ports, targets, labels, annotations, certificate, primaryIps } = record;
  const addresses = addressRecord.addresses.map(({ ip, floatingIp, auto }) => ({ ip, floatingIp, auto }));
  const showsHealth = service.conditions.some(({ type }) => type === HEALTHY_CONDITION);
  return [
    ...planRecords(spec, {
      record: { loadBalancer, adopted, ports, targets, labels, annotations, certificate, primaryIps },
      addressRecord: { addresses, follows: addressRecord.follows },
      handOver: undefined,
    }),
    ...(showsHealth ? [{ kind: 'note' as const, patch: { removeConditions: [HEALTHY_CONDITION] } }] : []),
    ...planStatus(service, servedCondition(spec, undefined, problems), announcerOf(spec) ? undefined : []),
  ];
}

/** Turns each change that was already refused into a problem. */
function withoutRefused({ changes, problems }: Plan, refusals: Refusal[], reason: string): Plan {
  const plan: Plan = { changes: [], problems: [...problems] };
  for (const change of changes) {
    const refusal: Refusal | undefined = refusalOf(change, refusals);
    const isFull = change.kind === 'addTarget' && refusal?.code === 'resource_limit_exceeded';
    const message = refusal && `Could not ${describeChange(change)}: ${refusal.message}`;
    if (!message) plan.changes.push(change);
    else if (refusal.retryAt === undefined) plan.problems.push(failed(isFull ? 'MaxTargetsReached' : reason, message));
    else {
      const wait = waiting({}, 'WaitingForRobot', message, refusal.retryAt);
      plan.problems.push({ ...wait, alarming: true });
    }
  }
  return plan;
}
