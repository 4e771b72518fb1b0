// What becomes of an address when a Service stops using it. Only one that `auto` bought is ever deleted.
import { isDeepStrictEqual } from 'node:util';
import type { Labels } from '../../../hetzner/resources.js';
import { SECOND } from '../../../lib/time.js';
import { waiting, warning, type Problem } from '../../problem.js';
import { annotations } from '../annotations.js';
import { mergePlans, type Change, type Plan } from '../changes.js';
import {
  CLUSTER_LABEL,
  CREATED_LABEL,
  isAllowedFor,
  keptUntil,
  NAMESPACE_LABEL,
  OWNER_LABEL,
  RETAINED_LABEL,
  without,
} from '../labels.js';
import { isRetainedForEver, reportRetention, retainedForEver, retentionOf } from '../retention.js';
import { wantsLoadBalancer, type Spec } from '../spec.js';
import { planRecords } from '../status.js';
import type { Address, AddressView } from '../world.js';
import {
  entryOf,
  floatingAddresses,
  isNamedIn,
  isOfOtherCluster,
  labelsOf,
  mayClaim,
  nameOf,
  usesFloatingIps,
} from './address.js';
import { refOf } from './changes.js';
import { autoClaim, isBoughtFor, wantedAddresses } from './claims.js';
import { isHeldOutside, isListed } from './consent.js';
import { CREATE_MAY_ARRIVE_FOR } from './create.js';

const KEPT = 'AddressKept';

/** For a Service that is deleted, or is no longer Lotse's. `isOver` once nothing but these changes keeps its finalizer. */
export function planReleaseAll(spec: Spec, world: AddressView): Plan & { isOver: boolean } {
  const { addresses, creatingAt } = spec.addressRecord;
  const used = (usesFloatingIps(spec) ? floatingAddresses(world) : []).filter(
    (address) => entryOf(spec, address) ?? isBoughtFor(spec, address),
  );
  const plan = mergePlans(used.map((address) => planRelease(spec, address, world)));
  if (creatingAt === undefined || world.now >= creatingAt + CREATE_MAY_ARRIVE_FOR) return { ...plan, isOver: true };

  const arrived = used.filter((address) => !entryOf(spec, address)).map(autoClaim);
  if (arrived.length > 0) {
    const entries = arrived.map(({ ip, address }) => ({ ip, floatingIp: address.floatingIp?.id }));
    const addressRecord = { ...spec.addressRecord, addresses: [...addresses, ...entries], creatingAt: undefined };
    return { ...plan, changes: [...planRecords(spec, { addressRecord }), ...plan.changes], isOver: true };
  }
  // Once the Service is gone, nothing would delete what that create buys.
  const message = 'Hetzner has not answered a request for a Floating IP, which may still be created';
  const wait = waiting({}, 'Creating', message, world.now + Math.max((world.now - creatingAt) / 3, SECOND));
  return { ...plan, problems: [...plan.problems, wait], isOver: false };
}

/** One that stays for good also stays assigned, because whoever uses it next may rely on that. */
export function planRelease(spec: Spec, address: Address, world: AddressView): Plan {
  const [ref, current] = [refOf(address), labelsOf(address)];
  const relabel = (labels: Labels, purpose: 'keep' | 'leave'): Change[] =>
    isDeepStrictEqual(labels, current) ? [] : [{ kind: 'labelAddress', address: ref, labels, purpose }];
  if (!isBoughtFor(spec, address))
    return { changes: relabel(labelsAfterUse(spec, address, world), 'leave'), problems: [] };

  const what = `The ${nameOf(address)}`;
  const why = whyKept(spec, address, world);
  if (why !== undefined) {
    const problem = warning(KEPT, `${what} stays, and is still billed, because ${why}`);
    return { changes: relabel(retainedForEver(current), 'keep'), problems: [problem] };
  }
  const unassign: Change[] = address.holder === undefined ? [] : [{ kind: 'unassignAddress', address: ref }];
  const retention = retentionOf(spec, current, world);
  if (!retention) return { changes: [...unassign, { kind: 'deleteAddress', address: ref }], problems: [] };
  return {
    changes: [...relabel(retention.labels, 'keep'), ...unassign],
    problems: [reportRetention(spec, KEPT, what, retention)],
  };
}

/** A Floating IP that Lotse did not buy loses the cluster's label with its last user. */
function labelsAfterUse(spec: Spec, address: Address, world: AddressView): Labels {
  const labels = labelsOf(address);
  const isUsed = othersThan(spec, world).some(
    (other) => wantsLoadBalancer(other.service, world.policy) && entryOf(other, address),
  );
  if (isUsed || isOfOtherCluster(address, world) || CREATED_LABEL in labels || !address.floatingIp) return labels;
  // It stays assigned. Without this note, it would look assigned by hand to the namespace's next Service.
  const needsNote = isListed(spec, world.policy) && !isAllowedFor({ labels }, spec);
  return { ...without(labels, [CLUSTER_LABEL]), ...(needsNote && { [NAMESPACE_LABEL]: spec.service.namespace }) };
}

export function wouldBeDeleted(spec: Spec, address: Address, world: AddressView): boolean {
  return isBoughtFor(spec, address) && whyKept(spec, address, world) === undefined;
}

/** Why a Floating IP that was bought for this Service is never to be deleted. */
function whyKept(spec: Spec, address: Address, world: AddressView): string | undefined {
  const { service } = spec;
  const labels = labelsOf(address);
  // A Service that would be refused the address has no say in this. With a bad value, it may have meant this one.
  const isHeir = (other: Spec): boolean =>
    wantsLoadBalancer(other.service, world.policy) &&
    mayClaim(other, world.policy) &&
    (other.invalid.includes('floatingIp')
      ? isNamedIn(other, address)
      : wantedAddresses(other, world).claims.some((claim) => claim.address.range === address.range)) &&
    other.service.namespace === service.namespace;
  const user = isNamedIn(spec, address)
    ? spec
    : othersThan(spec, world).find((other) => entryOf(other, address) ?? isHeir(other));
  const isLeftToAnnouncer =
    service.type === 'LoadBalancer' && !service.deleting && !wantsLoadBalancer(service, world.policy);
  const reasons: [unknown, string][] = [
    [isRetainedForEver(spec), `the Service has, or may have meant, ${annotations.retain.key}`],
    [user, `Service ${user?.service.key} uses it`],
    [isLeftToAnnouncer, 'the Service may still use it'],
    [address.floatingIp?.protected, 'it has delete protection'],
    [isHeldOutside(address, [spec], world), 'it is assigned to a server outside the cluster'],
    [world.clusterId !== undefined && isOfOtherCluster(address, world), "it has another cluster's label"],
    [RETAINED_LABEL in labels && keptUntil(labels) === undefined, `it has the label ${RETAINED_LABEL}`],
  ];
  return reasons.find(([applies]) => applies)?.[1];
}

function othersThan({ service }: Spec, { specs }: Pick<AddressView, 'specs'>): Spec[] {
  return specs.filter((other) => other.service.uid !== service.uid);
}

/** Those that this cluster bought, that no Service uses, and that were not kept on purpose. */
export function orphanedAddresses(world: AddressView): Address[] {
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

export function orphanWarnings(world: AddressView): Problem[] {
  return orphanedAddresses(world).map((address) => {
    const message = `The ${nameOf(address)} serves no Service and is still billed: delete it, or name it in a Service`;
    return warning('OrphanedFloatingIp', message);
  });
}
