// What becomes of an address when a Service stops using it. Only one that `auto` bought is ever deleted.
import { annotations } from '../annotations.js';
import type { Plan } from '../changes.js';
import { isRetained } from '../load-balancer/leave.js';
import { CLUSTER_LABEL, OWNER_LABEL, RETAINED_LABEL, without } from '../load-balancer/ownership.js';
import { wantsLoadBalancer, type Spec } from '../spec.js';
import { nextLook } from '../load-balancer/traffic/trial.js';
import type { World } from '../world.js';
import { waiting, warning, type Problem } from '../../problem.js';
import {
  CREATED_LABEL,
  entryOf,
  floatingAddresses,
  isNamedIn,
  isOfOtherCluster,
  labelsOf,
  nameOf,
  usesFloatingIps,
  type Address,
} from './address.js';
import { planAddressRecord, refOf } from './changes.js';
import { autoClaim, isBoughtFor, isHeldOutside } from './claims.js';
import { CREATE_MAY_ARRIVE_FOR } from './create.js';

/** For a Service that is deleted, or is no longer Lotse's. `isOver` once nothing but these changes keeps its finalizer. */
export function planReleaseAll(spec: Spec, world: World): Plan & { isOver: boolean } {
  const { addresses, creatingAt } = spec.addressRecord;
  const used = (usesFloatingIps(spec) ? floatingAddresses(world) : []).filter(
    (address) => entryOf(spec, address) ?? isBoughtFor(spec, address),
  );
  const plans = used.map((address) => planRelease(spec, address, world));
  const plan = {
    changes: plans.flatMap(({ changes }) => changes),
    problems: plans.flatMap(({ problems }) => problems),
  };
  if (creatingAt === undefined || world.now >= creatingAt + CREATE_MAY_ARRIVE_FOR) return { ...plan, isOver: true };

  const arrived = used.filter((address) => !entryOf(spec, address)).map(autoClaim);
  if (arrived.length > 0) {
    const entries = arrived.map(({ ip, address }) => ({ ip, floatingIp: address.floatingIp?.id }));
    const record = { ...spec.addressRecord, addresses: [...addresses, ...entries], creatingAt: undefined };
    return { ...plan, changes: [...planAddressRecord(spec, record), ...plan.changes], isOver: true };
  }
  // Once the Service is gone, nothing would delete what that create buys.
  const message = 'Hetzner has not answered a request for a Floating IP, which may still be created';
  const wait = waiting({ condition: 'objectCreated' }, 'Creating', message, nextLook(world, creatingAt));
  return { ...plan, problems: [...plan.problems, wait], isOver: false };
}

/** One that stays also stays assigned: whoever uses it next may rely on that. */
export function planRelease(spec: Spec, address: Address, world: World): Plan {
  const [ref, labels] = [refOf(address), labelsOf(address)];
  if (!isBoughtFor(spec, address)) {
    const isUsed = othersThan(spec, world).some(
      (other) => wantsLoadBalancer(other.service, world.policy) && entryOf(other, address),
    );
    const isMarked = CLUSTER_LABEL in labels && !isOfOtherCluster(address, world) && !(CREATED_LABEL in labels);
    if (isUsed || !isMarked) return { changes: [], problems: [] };
    const unmarked = without(labels, [CLUSTER_LABEL]);
    return { changes: [{ kind: 'labelAddress', address: ref, labels: unmarked, purpose: 'leave' }], problems: [] };
  }

  const why = whyKept(spec, address, world);
  if (why === undefined) {
    const kinds = address.holder === undefined ? [] : (['unassignAddress'] as const);
    return { changes: [...kinds, 'deleteAddress' as const].map((kind) => ({ kind, address: ref })), problems: [] };
  }
  const kept = { ...labels, [RETAINED_LABEL]: 'true' };
  return {
    changes: RETAINED_LABEL in labels ? [] : [{ kind: 'labelAddress', address: ref, labels: kept, purpose: 'keep' }],
    problems: [warning('AddressKept', `The ${nameOf(address)} stays, and is still billed, because ${why}`)],
  };
}

export function wouldBeDeleted(spec: Spec, address: Address, world: World): boolean {
  return isBoughtFor(spec, address) && whyKept(spec, address, world) === undefined;
}

function whyKept(spec: Spec, address: Address, world: World): string | undefined {
  const { service } = spec;
  const user = [spec, ...othersThan(spec, world)].find(
    (one) => isNamedIn(one, address) || (one !== spec && entryOf(one, address)),
  );
  const isLeftToAnnouncer =
    service.type === 'LoadBalancer' && !service.deleting && !wantsLoadBalancer(service, world.policy);
  const reasons: [unknown, string][] = [
    [isRetained(spec), `the Service has, or may have meant, ${annotations.retain.key}`],
    [user, `Service ${user?.service.key} uses it`],
    [isLeftToAnnouncer, 'the Service may still use it'],
    [address.floatingIp?.protected, 'it has delete protection'],
    [isHeldOutside(address, [spec], world), 'it is assigned to a server outside the cluster'],
    [world.clusterId !== undefined && isOfOtherCluster(address, world), "it has another cluster's label"],
    [RETAINED_LABEL in labelsOf(address), `it has the label ${RETAINED_LABEL}`],
  ];
  return reasons.find(([applies]) => applies)?.[1];
}

function othersThan({ service }: Spec, { specs }: World): Spec[] {
  return specs.filter((other) => other.service.uid !== service.uid);
}

/** Those that this cluster bought, that no Service uses, and that were not kept on purpose. */
export function orphanedAddresses(world: World): Address[] {
  // Without such a Service they are not listed, and what is known of them may be old.
  if (!world.specs.some(usesFloatingIps)) return [];
  return floatingAddresses(world).filter((address) => {
    const labels = labelsOf(address);
    const isOurs = CREATED_LABEL in labels && CLUSTER_LABEL in labels && !isOfOtherCluster(address, world);
    const isUsed = (spec: Spec): boolean =>
      entryOf(spec, address) !== undefined || (spec.service.uid === labels[OWNER_LABEL] && usesFloatingIps(spec));
    return isOurs && !(RETAINED_LABEL in labels) && !world.specs.some(isUsed);
  });
}

export function orphanWarnings(world: World): Problem[] {
  return orphanedAddresses(world).map((address) => {
    const message = `The ${nameOf(address)} serves no Service and is still billed: delete it, or name it in a Service`;
    return warning('OrphanedFloatingIp', message);
  });
}
