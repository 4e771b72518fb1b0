// What becomes of a load balancer when a Service stops using it.
import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancer, Target } from '../../../hetzner/load-balancer.js';
import { quote, warning } from '../../problem.js';
import { annotations } from '../annotations.js';
import { removalOf, targetKey, type BalancerChange, type Plan } from '../changes.js';
import {
  addOwnerLabels,
  guestsOf,
  isOwnedBy,
  OWNER_LABEL,
  partnerOf,
  REPLACES_LABEL,
  RETAINED_LABEL,
  SHARED_LABEL,
  sharersOf,
} from './ownership.js';
import { forwardsTo, isListenerOf } from '../ports.js';
import type { Spec } from '../spec.js';
import type { World } from '../world.js';

/** Every load balancer that has the Service's label, or that it is known to have used. */
export function usedBy(spec: Spec, world: World): LoadBalancer[] {
  return world.loadBalancers.filter((one) => isOwnedBy(one, spec) || one.id === spec.record.loadBalancer);
}

export function planLeavingAll(loadBalancers: LoadBalancer[], spec: Spec, world: World): Plan {
  const plans = loadBalancers.map((loadBalancer) => planLeaving(loadBalancer, spec, world));
  return { changes: plans.flatMap(({ changes }) => changes), problems: plans.flatMap(({ problems }) => problems) };
}

/** A bad value or a misspelt key counts as true, for a deletion cannot be undone. */
export function isRetained({ options, invalid, misspelt }: Spec): boolean {
  return options.retain === true || invalid.includes('retain') || misspelt.includes('retain');
}

/** A bad value of `guest` is read the way that deletes nothing. */
function planLeaving(loadBalancer: LoadBalancer, spec: Spec, world: World): Plan {
  const { id, name, labels } = loadBalancer;
  const { options, invalid, record } = spec;
  const stays = (why: string, changes: BalancerChange[] = []): Plan => ({
    changes,
    problems: [warning('LoadBalancerKept', `Load balancer ${quote(name)} stays, and is still billed, because ${why}`)],
  });

  const isNamedHost = (options.guest === true || invalid.includes('guest')) && options.name === name;
  if (isNamedHost || (record.guest && record.loadBalancer === id)) {
    return { changes: leaveHost(loadBalancer, spec, world), problems: [] };
  }
  const remaining = besides(spec, sharersOf(loadBalancer, world));
  if (remaining.length > 0) return { changes: leaveToOthers(loadBalancer, spec, remaining, world), problems: [] };

  const isShared = SHARED_LABEL in labels;
  if (!isOwnedBy(loadBalancer, spec)) {
    // The owner of a shared one, another member on the way out, deletes it.
    return isShared
      ? { changes: removeListeners(loadBalancer, spec), problems: [] }
      : stays(`its label ${OWNER_LABEL} is not this Service's`);
  }
  // Of the two in a move, only the published one can be retained.
  const isSpare = record.loadBalancer === undefined ? REPLACES_LABEL in labels : record.loadBalancer !== id;
  if (isSpare && partnerOf(loadBalancer, world) && !loadBalancer.protected)
    return { changes: [{ kind: 'delete', id, name }], problems: [] };
  const hasTwin = world.loadBalancers.some(
    (other) => other.id !== id && isOwnedBy(other, spec) && !(SHARED_LABEL in other.labels),
  );
  if (hasTwin && !isShared && record.loadBalancer !== id) return stays('another has the same owner label');
  if (isRetained(spec)) {
    const why = options.retain
      ? 'the Service asked to retain it'
      : `the Service may have meant ${annotations.retain.key}`;
    return stays(why, retain(loadBalancer, spec, world));
  }
  if (loadBalancer.protected) return stays('it has delete protection');
  return { changes: [{ kind: 'delete', id, name }], problems: [] };
}

function leaveHost(loadBalancer: LoadBalancer, spec: Spec, world: World): BalancerChange[] {
  const borrowed = besides(spec, guestsOf(loadBalancer, world)).flatMap(({ record }) => record.targets);
  const own = spec.record.targets.filter((key) => !borrowed.includes(key));
  const isOwn = (target: Target): boolean => own.includes(targetKey(target));
  return [...removeListeners(loadBalancer, spec), ...removeTargets(loadBalancer, isOwn)];
}

/** The oldest of those who remain becomes the owner. */
function leaveToOthers(loadBalancer: LoadBalancer, spec: Spec, remaining: Spec[], world: World): BalancerChange[] {
  const { id, labels } = loadBalancer;
  const [heir] = remaining;
  const changes = removeListeners(loadBalancer, spec, remaining);
  if (heir && isOwnedBy(loadBalancer, spec))
    changes.push({ kind: 'update', id, labels: addOwnerLabels(labels, heir, world) });
  return changes;
}

function retain(loadBalancer: LoadBalancer, spec: Spec, world: World): BalancerChange[] {
  const { id, labels } = loadBalancer;
  const owner = { ...spec, options: { shared: labels[SHARED_LABEL] } };
  const kept = { ...addOwnerLabels(labels, owner, world), [RETAINED_LABEL]: 'true' };
  const isOwn = (target: Target): boolean =>
    target.kind !== 'selector' || spec.record.targets.includes(targetKey(target));
  return [
    ...(isDeepStrictEqual(kept, labels) ? [] : [{ kind: 'update', id, labels: kept } as const]),
    ...removeListeners(loadBalancer, spec),
    ...removeTargets(loadBalancer, isOwn),
  ];
}

function removeListeners({ id, listeners }: LoadBalancer, spec: Spec, remaining: Spec[] = []): BalancerChange[] {
  return listeners
    .filter((listener) => isListenerOf(spec, listener) && !remaining.some((other) => forwardsTo(other, listener)))
    .map(({ port }) => ({ kind: 'removeListener', id, port }));
}

function removeTargets({ id, targets }: LoadBalancer, isOwn: (target: Target) => boolean): BalancerChange[] {
  return targets.filter(isOwn).map((target) => removalOf(id, target));
}

function besides({ service }: Spec, specs: Spec[]): Spec[] {
  return specs.filter((other) => other.service.uid !== service.uid);
}
