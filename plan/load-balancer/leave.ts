// What becomes of a load balancer when a Service stops using it.
import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import { quote, warning } from '../problem.js';
import { targetKey, type BalancerChange, type Plan } from './changes.js';
import { isListenerOf } from './listeners.js';
import { brand, guestsOf, isOwnedBy, OWNER_LABEL, RETAINED_LABEL, SHARED_LABEL, sharersOf } from './ownership.js';
import type { Spec } from './spec.js';
import type { World } from './world.js';

/** Every load balancer that has the Service's label, or that it is known to have used. */
export function usedBy(spec: Spec, world: World): LoadBalancer[] {
  return world.loadBalancers.filter((one) => isOwnedBy(one, spec) || one.id === spec.record.loadBalancer);
}

export function planLeaving(loadBalancer: LoadBalancer, spec: Spec, world: World): Plan {
  const { id, name, labels } = loadBalancer;
  const { options, invalid, record, service } = spec;
  const others = (specs: Spec[]): Spec[] => specs.filter((other) => other.service.uid !== service.uid);
  const stays = (why: string, changes: BalancerChange[] = []): Plan => ({
    changes,
    problems: [warning('LoadBalancerKept', `Load balancer ${quote(name)} stays, and is still billed, because ${why}`)],
  });
  const removeListeners = (keep: (port: number) => boolean): BalancerChange[] =>
    loadBalancer.listeners
      .filter((listener) => isListenerOf(spec, listener) && !keep(listener.port))
      .map(({ port }) => ({ kind: 'removeListener', id, port }));
  const removeTargets = (which: (key: string, kind: string) => boolean): BalancerChange[] =>
    loadBalancer.targets
      .filter((target) => which(targetKey(target), target.kind))
      .map((target) => ({ kind: 'removeTarget', id, target: { ...target, health: undefined } }));

  // A bad value of these two annotations is read the way that deletes nothing.
  const isNamedHost = (options.guest === true || invalid.includes('guest')) && options.name === name;
  if (isNamedHost || (record.guest && record.loadBalancer === id)) {
    const borrowed = others(guestsOf(loadBalancer, world)).flatMap((guest) => guest.record.targets);
    const targets = removeTargets((key) => record.targets.includes(key) && !borrowed.includes(key));
    return { changes: [...removeListeners(() => false), ...targets], problems: [] };
  }

  const remaining = others(sharersOf(loadBalancer, world));
  const [heir] = remaining;
  if (heir) {
    const isWanted = (port: number): boolean => remaining.some(({ ports }) => ports.some((one) => one.port === port));
    const handOver: BalancerChange[] = isOwnedBy(loadBalancer, spec)
      ? [{ kind: 'update', id, labels: brand(labels, heir, world) }]
      : [];
    return { changes: [...removeListeners(isWanted), ...handOver], problems: [] };
  }

  if (!isOwnedBy(loadBalancer, spec)) {
    // The owner of a shared one, another member on the way out, deletes it.
    return SHARED_LABEL in labels
      ? { changes: [], problems: [] }
      : stays(`its label ${OWNER_LABEL} is not this Service's`);
  }
  const twin = world.loadBalancers.some(
    (other) => other.id !== id && isOwnedBy(other, spec) && !(SHARED_LABEL in other.labels),
  );
  if (twin && !(SHARED_LABEL in labels) && record.loadBalancer !== id) return stays('another has the same owner label');

  if (options.retain || invalid.includes('retain')) {
    const shared = labels[SHARED_LABEL];
    const kept = { ...brand(labels, { ...spec, options: { shared } }, world), [RETAINED_LABEL]: 'true' };
    return stays('the Service asked to retain it', [
      ...(isDeepStrictEqual(kept, labels) ? [] : [{ kind: 'update', id, labels: kept } as const]),
      ...removeListeners(() => false),
      ...removeTargets((key, kind) => kind !== 'selector' || record.targets.includes(key)),
    ]);
  }
  if (loadBalancer.protected) return stays('it has delete protection');
  return { changes: [{ kind: 'delete', id, name }], problems: [] };
}
