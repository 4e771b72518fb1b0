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

export function planLeaving(loadBalancer: LoadBalancer, leaver: Spec, world: OwnershipView): Plan {
  const { id, name, labels } = loadBalancer;
  const spec = { ...leaver, record: recordAt(leaver, id) ?? leaver.record };
  const { options, invalid, record } = spec;
  // A bad value of `guest` is read the way that deletes nothing.
  const isNamedHost = (options.guest === true || invalid.includes('guest')) && options.name === name;
  if (isNamedHost || (record.guest && record.loadBalancer === id)) return only(leaveHost(loadBalancer, spec, world));

  // Of the two in a move to another location, only the published one is worth keeping.
  const published = leaver.record.loadBalancer;
  const isSpare =
    (published === undefined ? REPLACES_LABEL in labels : published !== id) && partnerOf(loadBalancer, world);
  if (isSpare && isOwnedBy(loadBalancer, spec) && !loadBalancer.protected) return only([{ kind: 'delete', id, name }]);

  const remaining = besides(spec, sharersOf(loadBalancer, world));
  if (remaining.length > 0) return only(leaveToOthers(loadBalancer, spec, remaining, world));
  if (isOwnedBy(loadBalancer, spec)) return giveUpOwn(loadBalancer, spec, world);
  // The owner of a shared one, another member on the way out, deletes it.
  if (SHARED_LABEL in labels) return only(removeListeners(loadBalancer, spec));
  if (isAdopted(loadBalancer, [spec]) && !(OWNER_LABEL in labels))
    return stays(loadBalancer, 'Lotse did not make it', empty(loadBalancer, spec));

  // HCCM served it under a stale label. Once the Service is gone, only Lotse's labels can lead the next one to it.
  const isUnclaimed = !hasLotseLabels(loadBalancer) || (RETAINED_LABEL in labels && isOfCluster(loadBalancer, world));
  const isInherited = isUnclaimed && !world.serviceWithUid(labels[OWNER_LABEL] ?? '');
  const kept = retainedForEver({ ...ownerLabels(spec.service, world.clusterId), ...labels, [ADOPTED_LABEL]: 'true' });
  const changes = isInherited ? [...relabel(loadBalancer, kept), ...closeAfterChangeOfType(loadBalancer, spec)] : [];
  return stays(loadBalancer, `its label ${OWNER_LABEL} is not this Service's`, changes);
}

/** Deletes it, unless it is protected, is to be retained, or was adopted. */
function giveUpOwn(loadBalancer: LoadBalancer, spec: Spec, world: OwnershipView): Plan {
  const { id, name, labels } = loadBalancer;
  const hasTwin = world.loadBalancers.some(
    (other) => other.id !== id && isOwnedBy(other, spec) && !(SHARED_LABEL in other.labels),
  );
  const isKnown = spec.record.loadBalancer === id || SHARED_LABEL in labels || RETAINED_LABEL in labels;
  if (hasTwin && !isKnown) return stays(loadBalancer, 'another has the same owner label', []);

  const isForeign = isAdopted(loadBalancer, [spec]);
  // One that HCCM made gets Lotse's labels now, so that a Service of the same name finds it again.
  const own = { ...labels, ...ownerLabels(spec.service, world.clusterId) };
  if (loadBalancer.protected && !isForeign && !isRetainedForEver(spec)) {
    const isFindable = isOfCluster(loadBalancer, world) && keptUntil(labels) === undefined;
    const labelling = isFindable ? [] : relabel(loadBalancer, retainedForEver(own));
    return stays(loadBalancer, 'it has delete protection', [
      ...labelling,
      ...closeAfterChangeOfType(loadBalancer, spec),
    ]);
  }
  const retention = retentionOf(spec, isForeign ? { ...own, [ADOPTED_LABEL]: 'true' } : own, world);
  if (retention) {
    return {
      changes: [...relabel(loadBalancer, retention.labels), ...empty(loadBalancer, spec)],
      problems: [reportRetention(spec, KEPT, `Load balancer ${quote(name)}`, retention)],
    };
  }
  if (!isForeign) return only([{ kind: 'delete', id, name }]);
  // The labels go last. Without them, nothing would say that the listeners are still to be removed.
  const changes = [...empty(loadBalancer, spec), ...relabel(loadBalancer, withoutOwner(labels))];
  return stays(loadBalancer, 'Lotse did not make it', changes);
}

/** The Service has lost its node ports, which Kubernetes may give to another. */
function closeAfterChangeOfType(loadBalancer: LoadBalancer, spec: Spec): BalancerChange[] {
  return spec.service.type === 'LoadBalancer' ? [] : empty(loadBalancer, spec);
}

function only(changes: BalancerChange[]): Plan {
  return { changes, problems: [] };
}

function stays({ name }: LoadBalancer, why: string, changes: BalancerChange[]): Plan {
  return {
    changes,
    problems: [warning(KEPT, `Load balancer ${quote(name)} stays, and is still billed, because ${why}`)],
  };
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
