// What becomes of a load balancer when a Service stops using it.
import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancer, Target } from '../../../hetzner/load-balancer.js';
import type { Labels } from '../../../hetzner/resources.js';
import { quote, warning } from '../../problem.js';
import { removalOf, targetKey, type BalancerChange, type Plan } from '../changes.js';
import {
  ADOPTED_LABEL,
  isOfCluster,
  isOwnedBy,
  keptUntil,
  OWNER_LABEL,
  ownerLabels,
  REPLACES_LABEL,
  RETAINED_LABEL,
  SHARED_LABEL,
  withoutOwner,
} from '../labels.js';
import { isRetainedForEver, reportRetention, retainedForEver, retentionOf } from '../retention.js';
import { forwardsTo, isListenerOf, recordAt, type Spec } from '../spec.js';
import type { OwnershipView } from '../world.js';
import { addOwnerLabels, guestsOf, hasLotseLabels, isAdopted, partnerOf, sharersOf } from './ownership.js';

const KEPT = 'LoadBalancerKept';

export function planLeavingAll(loadBalancers: LoadBalancer[], spec: Spec, world: OwnershipView): Plan {
  const plans = loadBalancers.map((loadBalancer) => planLeaving(loadBalancer, spec, world));
  return { changes: plans.flatMap(({ changes }) => changes), problems: plans.flatMap(({ problems }) => problems) };
}

/** A bad value of `guest` is read the way that deletes nothing. */
export function planLeaving(loadBalancer: LoadBalancer, leaver: Spec, world: OwnershipView): Plan {
  const { id, name, labels } = loadBalancer;
  const spec = { ...leaver, record: recordAt(leaver, id) ?? leaver.record };
  const { options, invalid, record } = spec;
  const stays = (why: string, changes: BalancerChange[] = []): Plan => ({
    changes,
    problems: [warning(KEPT, `Load balancer ${quote(name)} stays, and is still billed, because ${why}`)],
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
    if (isShared) return { changes: removeListeners(loadBalancer, spec), problems: [] };
    if (isAdopted(loadBalancer, [spec]) && !(OWNER_LABEL in labels))
      return stays('Lotse did not make it', empty(loadBalancer, spec));
    // HCCM served it under a stale label. Once the Service is gone, only Lotse's labels can lead the next one to it.
    const isInherited = !hasLotseLabels(loadBalancer) && !world.serviceWithUid(labels[OWNER_LABEL] ?? '');
    const kept = { ...ownerLabels(spec.service, world.clusterId), ...labels, [ADOPTED_LABEL]: 'true' };
    const changes = isInherited && loadBalancer.protected ? relabel(loadBalancer, retainedForEver(kept)) : [];
    return stays(`its label ${OWNER_LABEL} is not this Service's`, changes);
  }
  // Of the two in a move, only the published one can be retained.
  const published = leaver.record.loadBalancer;
  const isSpare = published === undefined ? REPLACES_LABEL in labels : published !== id;
  if (isSpare && partnerOf(loadBalancer, world) && !loadBalancer.protected && !isAdopted(loadBalancer, [spec]))
    return { changes: [{ kind: 'delete', id, name }], problems: [] };
  const hasTwin = world.loadBalancers.some(
    (other) => other.id !== id && isOwnedBy(other, spec) && !(SHARED_LABEL in other.labels),
  );
  if (hasTwin && !isShared && record.loadBalancer !== id && !(RETAINED_LABEL in labels))
    return stays('another has the same owner label');

  const isForeign = isAdopted(loadBalancer, [spec]);
  // One that HCCM made gets Lotse's labels now, so that a Service of the same name finds it again.
  const own = {
    ...labels,
    ...ownerLabels(spec.service, world.clusterId),
    ...(isForeign && { [ADOPTED_LABEL]: 'true' }),
  };
  if (loadBalancer.protected && !isForeign && !isRetainedForEver(spec)) {
    const isFindable = isOfCluster(loadBalancer, world) && keptUntil(labels) === undefined;
    return stays('it has delete protection', isFindable ? [] : relabel(loadBalancer, retainedForEver(own)));
  }
  const retention = retentionOf(spec, own, world);
  if (retention) {
    return {
      changes: [...relabel(loadBalancer, retention.labels), ...empty(loadBalancer, spec)],
      problems: [reportRetention(spec, KEPT, `Load balancer ${quote(name)}`, retention)],
    };
  }
  // The labels go last. Without them, nothing would say that the listeners are still to be removed.
  if (isForeign)
    return stays('Lotse did not make it', [
      ...empty(loadBalancer, spec),
      ...relabel(loadBalancer, withoutOwner(labels)),
    ]);
  return { changes: [{ kind: 'delete', id, name }], problems: [] };
}

function leaveHost(loadBalancer: LoadBalancer, spec: Spec, world: OwnershipView): BalancerChange[] {
  const borrowed = besides(spec, guestsOf(loadBalancer, world)).flatMap(({ record }) => record.targets);
  const own = spec.record.targets.filter((key) => !borrowed.includes(key));
  const isOwn = (target: Target): boolean => own.includes(targetKey(target));
  return [...removeListeners(loadBalancer, spec), ...removeTargets(loadBalancer, isOwn)];
}

/** The oldest of those who remain becomes the owner. */
function leaveToOthers(
  loadBalancer: LoadBalancer,
  spec: Spec,
  remaining: Spec[],
  world: OwnershipView,
): BalancerChange[] {
  const { id, labels } = loadBalancer;
  const [heir] = remaining;
  const changes = removeListeners(loadBalancer, spec, remaining);
  if (heir && isOwnedBy(loadBalancer, spec))
    changes.push({ kind: 'update', id, labels: addOwnerLabels(labels, heir, world) });
  return changes;
}

function relabel({ id, labels: current }: LoadBalancer, labels: Labels): BalancerChange[] {
  return isDeepStrictEqual(labels, current) ? [] : [{ kind: 'update', id, labels }];
}

/** Removes the Service's listeners and targets. A label selector that somebody else added stays. */
function empty(loadBalancer: LoadBalancer, spec: Spec): BalancerChange[] {
  const isOwn = (target: Target): boolean =>
    target.kind !== 'selector' || spec.record.targets.includes(targetKey(target));
  return [...removeListeners(loadBalancer, spec), ...removeTargets(loadBalancer, isOwn)];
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
