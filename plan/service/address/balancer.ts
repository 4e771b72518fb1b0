// The load balancer of a Service that moves to addresses, or away from them.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { PassState, Plan } from '../changes.js';
import type { Group } from '../load-balancer/group.js';
import { planLeavingAll, usedBy } from '../load-balancer/leave.js';
import type { Location } from '../load-balancer/locate.js';
import { isServedBy } from '../load-balancer/ownership.js';
import { annotationsToRecord } from '../read-annotations.js';
import { planServing, type Serving } from '../load-balancer/serve.js';
import type { Spec } from '../spec.js';
import { planRecord } from '../status.js';
import { serves } from '../load-balancer/traffic/health.js';
import { partOf } from '../load-balancer/traffic/trial.js';
import type { World } from '../world.js';
import { asksForAddresses } from './address.js';
import { hasEnded, type Goal } from './goal.js';
import { OPERATION } from './handover.js';
import { isOnTrial } from './trial.js';

interface Progress {
  goal: Goal;
  hasBalancer: boolean;
  addressesServe: boolean;
}

export interface BalancerPlan extends Serving {
  /** There is one, or is to be, and no address has replaced it. */
  isInUse: boolean;
  /** It is what the Service asks for, and is healthy. */
  serves: boolean;
  replacedAt?: number;
  onTrial: boolean;
}

export function planBalancer(
  group: Group,
  location: Location,
  progress: Progress,
  world: World,
  pass: PassState,
): BalancerPlan {
  const { subject: spec } = group;
  const { goal, hasBalancer, addressesServe } = progress;
  const onTrial = isOnTrial(spec, goal, location);
  const replacedAt = whenReplaced(spec, progress, world);
  const isUnwanted = goal.by === 'addresses' || goal.isCalledOff;
  // Nobody uses one on trial, so it needs no overlap, and is not worth retaining.
  if (hasBalancer && !onTrial ? addressesServe && hasEnded(replacedAt, spec, world) : isUnwanted) {
    const leaver = onTrial ? { ...spec, options: { ...spec.options, retain: false } } : spec;
    const { changes, problems } = planRetiring(leaver, world);
    const afterwards = partOf(OPERATION, changes);
    return { changes: [], afterwards, problems, isInUse: false, serves: false, replacedAt, onTrial };
  }

  const isAskedFor = goal.by === 'balancer' && !asksForAddresses(spec);
  const serving = (isAskedFor ? planServing : planKeeping)(group, location, world, pass);
  const isServing = goal.by === 'balancer' && isReady(spec, ownBalancer(spec, location, world), serving);
  return {
    ...serving,
    isInUse: (hasBalancer || isAskedFor) && replacedAt === undefined,
    serves: isServing,
    replacedAt,
    onTrial: onTrial && !isServing,
  };
}

/** One that the Service merely names, and that has never served it, is not its own. */
export function ownBalancer(spec: Spec, location: Location, world: World): LoadBalancer | undefined {
  if (location.kind !== 'found') return undefined;
  const { loadBalancer } = location;
  return usedBy(spec, world).includes(loadBalancer) || isServedBy(spec, loadBalancer, world) ? loadBalancer : undefined;
}

/** Keeps the load balancer that there is in step, but buys none, and revives none that was retained. */
export function planKeeping(group: Group, location: Location, world: World, pass: PassState): Serving {
  const { subject } = group;
  const own = ownBalancer(subject, location, world);
  const isRetired = subject.addressRecord.balancerReplacedAt !== undefined && own?.listeners.length === 0;
  return own && !isRetired ? planServing(group, location, world, pass) : { changes: [], problems: [] };
}

function whenReplaced(spec: Spec, { goal, hasBalancer, addressesServe }: Progress, { now }: World): number | undefined {
  const { balancerReplacedAt } = spec.addressRecord;
  if (goal.by === 'unchanged') return balancerReplacedAt;
  if (goal.by === 'balancer' || !hasBalancer) return undefined;
  return balancerReplacedAt ?? (addressesServe ? now : undefined);
}

/** Once nothing is left of it, the record keeps only the annotations, for when a key is misspelt later. */
function planRetiring(spec: Spec, world: World): Plan {
  const leaving = planLeavingAll(usedBy(spec, world), spec, world);
  if (leaving.changes.length + leaving.problems.length > 0) return leaving;
  const record = { ports: {}, targets: [], labels: [], annotations: annotationsToRecord(spec.settings) };
  return { changes: planRecord(spec, record), problems: [] };
}

/** Whether it has its listeners, and a healthy target on each. */
function isReady(spec: Spec, loadBalancer: LoadBalancer | undefined, { ingress, changes }: Serving): boolean {
  const ports = spec.ports
    .map(({ port }) => port)
    .filter((port) => loadBalancer?.listeners.some((one) => one.port === port));
  const isWhole = !!ingress?.length && ports.length > 0 && !changes.some(({ kind }) => kind === 'addListener');
  return isWhole && (spec.options.changeTimeout === 0 || serves(loadBalancer?.targets ?? [], ports));
}
