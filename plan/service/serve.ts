// Gets a Service served: asks each kind of frontend what it has, lets the hand-over choose, and puts the plans together.
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Ingress } from '../../kube/objects.js';
import { isRecent } from '../../lib/time.js';
import type { Problem } from '../problem.js';
import { announcerOf } from './address/address.js';
import { CREATE_MAY_ARRIVE_FOR } from './address/create.js';
import { offerAddresses } from './address/frontend.js';
import { annotations } from './annotations.js';
import { mergePlans, type Change, type Plan, type SyncProgress } from './changes.js';
import type { Frontend, FrontendPlan } from './frontend.js';
import { balancerRecordSchema } from './hand-over-record.js';
import { holdHandOver, isPartOf, planHandOver, type HandOver } from './hand-over.js';
import { offerLoadBalancers } from './load-balancer/frontend.js';
import type { Group } from './load-balancer/group.js';
import { annotationsToRecord } from './read-annotations.js';
import { agreedTime } from './retention.js';
import { asksForRetry, clockOf, editOf } from './roll-back.js';
import { asksForAddresses, type Spec } from './spec.js';
import { patchOfRecords, planRecords, type Holding, type Records } from './status.js';
import type { World } from './world.js';

export interface Serving extends Plan {
  /** Undefined leaves the addresses in the status alone. */
  ingress?: Ingress[];
  /** For when the status no longer shows what they retire. */
  afterwards: Change[];
  loadBalancer?: LoadBalancer;
  holdings: Holding[];
}

export function planServing(group: Group, world: World, pass: SyncProgress): Serving {
  const { subject: spec } = group;
  const offers = [offerAddresses(spec, world, pass), offerLoadBalancers(group, world, pass)];
  const present = offers.flatMap((offer) => offer.present);
  const successor = offers.find(({ wanted }) => wanted)?.wanted;
  const doubts = offers.flatMap((offer) => offer.doubts ?? []);

  const hasFormer = present.some((one) => !successor || !isPartOf(successor, one));
  const isUnsure = offers.some((offer) => offer.doubts) || (hasFormer && spec.invalid.length > 0);
  if (pass.nodesOnly || isUnsure || !successor) {
    // Nothing is decided here: what serves is looked after, and a hand-over stays in its phase.
    const held = holdHandOver(spec, present);
    const kept = held.kept.length === 0 && successor && !isUnsure ? [successor] : held.kept;
    const plans = kept.map((one) => (pass.nodesOnly ? one.followNodes() : one.ensure()));
    const { changes, problems } = combine(plans);
    return {
      ...describe(spec, { ...held, kept }),
      ...((held.shown.length === 0 || held.record) && { ingress: undefined }),
      changes: [...planRecords(spec, amendedRecords(spec, plans)), ...changes],
      problems: [...doubts, ...problems],
      afterwards: [],
    };
  }

  const { timeout, resumedAt = 0 } = clockOf(group, world);
  const clock = {
    timeout,
    now: agreedTime(world),
    resumedAt: agreedTime({ now: resumedAt, clockAhead: world.clockAhead }),
  };
  const timing = { clock, edit: () => editOf(group, world), isRetry: asksForRetry(pass) };
  const handOver = planHandOver(spec, { present, successor }, timing);
  const { kept, record, decision } = handOver;
  const keeping = kept.map((one) => one.ensure());
  const retiring = present
    .filter((one) => !kept.some((keeper) => isPartOf(keeper, one)))
    .map((one) => one.retire(isPartOf({ ids: record?.bought ?? [] }, one)));
  const records = newRecords(spec, handOver, [...keeping, ...retiring], world.now);
  const status = describe(spec, handOver);
  const onOwnClock = (problem: Problem): Problem =>
    problem.retryAt === undefined ? problem : { ...problem, retryAt: problem.retryAt + world.now - clock.now };
  const problems = [...combine([...keeping, ...retiring]).problems, ...handOver.problems.map(onOwnClock)];
  // One write, so that the overlap is counted from the moment of publication.
  if (decision) {
    const patch = {
      ...patchOfRecords(spec.service, records),
      ingress: decision.kind === 'switchOver' ? status.ingress : undefined,
    };
    return { ...status, changes: [{ ...decision, patch }], problems, ingress: undefined, afterwards: [] };
  }
  const changes = [...planRecords(spec, records), ...combine(keeping).changes];
  return { ...status, changes, problems, afterwards: combine(retiring).changes };
}

/** Addresses go first, because a failover must not wait for a load balancer. */
function combine(plans: FrontendPlan[]): Plan {
  return mergePlans(plans.toSorted((a, b) => Number(!a.addresses) - Number(!b.addresses)));
}

/** What the status and the conditions are to say. */
function describe(spec: Spec, { kept, shown }: HandOver): Pick<Serving, 'ingress' | 'loadBalancer' | 'holdings'> {
  const showsBalancer = shown.some(({ kind }) => kind === 'loadBalancer');
  const hasAnnouncer = annotations.addressFollows.key in spec.service.annotations || announcerOf(spec) !== undefined;
  const isAnnounced = hasAnnouncer && (asksForAddresses(spec) || !showsBalancer);
  const parts = shown.map((one) => one.ingress());
  const holdings = (isAnnounced ? kept : shown).flatMap((one) => one.holdings?.() ?? []);
  const balancerAmong = (frontends: Frontend[]): LoadBalancer | undefined =>
    frontends.find(({ loadBalancer }) => loadBalancer)?.loadBalancer;
  return {
    ingress: isAnnounced || parts.includes(undefined) ? undefined : parts.flatMap((part) => part ?? []),
    loadBalancer: balancerAmong(shown) ?? (holdings.length === 0 ? balancerAmong(kept) : undefined),
    holdings,
  };
}

/** What the plans return, and nothing else. */
function newRecords(spec: Spec, { record, shown }: HandOver, plans: FrontendPlan[], now: number): Records {
  const published = shown.find(({ kind }) => kind === 'loadBalancer')?.loadBalancer?.id;
  const balancers = plans.flatMap(({ applied }) => applied ?? []);
  const applied = balancers.find(({ loadBalancer }) => loadBalancer === published) ?? balancers[0];
  const others = balancers.filter((one) => one !== applied).map((one) => balancerRecordSchema.parse(one));

  const addresses = plans.flatMap((plan) => plan.addresses ?? []);
  const { creatingAt } = spec.addressRecord;
  const isCreating = creatingAt !== undefined && isRecent(creatingAt, CREATE_MAY_ARRIVE_FOR, now);
  const purchase = plans.find((plan) => plan.purchase)?.purchase ?? (isCreating ? { creatingAt } : {});
  const follows = asksForAddresses(spec) || addresses.length > 0 ? announcerOf(spec) : undefined;
  return {
    // Without a load balancer the annotations are still kept, for when a key is misspelt later.
    record: applied ?? { ports: {}, targets: [], labels: [], annotations: annotationsToRecord(spec.settings) },
    addressRecord: { addresses, follows, ...purchase },
    handOver: record && { ...record, others },
  };
}

/** The present records with what the plans return. Nothing is forgotten. */
function amendedRecords({ record, addressRecord, handOver }: Spec, plans: FrontendPlan[]): Records {
  const balancers = plans.flatMap(({ applied }) => applied ?? []);
  const newer = (id: number | undefined): Records['record'] | undefined =>
    balancers.find(({ loadBalancer }) => loadBalancer === id);
  const entries = [...addressRecord.addresses, ...plans.flatMap((plan) => plan.addresses ?? [])];
  const others = handOver?.others.map((one) => balancerRecordSchema.parse(newer(one.loadBalancer) ?? one)) ?? [];
  return {
    record: newer(record.loadBalancer) ?? record,
    addressRecord: { ...addressRecord, addresses: [...new Map(entries.map((entry) => [entry.ip, entry])).values()] },
    handOver: handOver && { ...handOver, others },
  };
}
