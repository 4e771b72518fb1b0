// The settings of an existing load balancer as a whole. One that nobody set is left alone.
import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Labels } from '../../../hetzner/resources.js';
import { blocked, failed, quote, warning, type Problem } from '../../problem.js';
import { annotations, type Options } from '../annotations.js';
import type { BalancerChange } from '../changes.js';
import {
  ADOPTED_LABEL,
  CREATED_LABEL,
  isAllowedFor,
  isOwnedBy,
  NAMESPACE_LABEL,
  REPLACES_LABEL,
  SHARED_LABEL,
  without,
  withoutOwner,
} from '../labels.js';
import { recordAt, type Spec } from '../spec.js';
import type { BalancerView } from '../world.js';
import { askForConsent, claimAsOwner, type Ownership } from './consent.js';
import type { Group } from './group.js';
import { addOwnerLabels, hasLotseLabels, isAdopted, isServedBy, mayShare, partnerOf } from './ownership.js';

export function customLabels(options: Options): Labels {
  return Object.fromEntries(options.labels ?? []);
}

/** The name and the labels. */
export function planIdentity(
  loadBalancer: LoadBalancer,
  ownership: Ownership,
  group: Group,
  world: BalancerView,
  problems: Problem[],
): BalancerChange[] {
  const { id, labels: current } = loadBalancer;
  if (ownership === 'inherited') {
    const message = `The load balancer has the owner label of an earlier Service, so it will outlive this one: set ${annotations.takeOver.key} to "true" to relabel it`;
    problems.push(warning('StaleOwnerLabel', message));
  }
  const labels = wantedLabels(loadBalancer, ownership, group, world);
  // During a move the name may be the other one's.
  let name =
    !partnerOf(loadBalancer, world) && group.options.name && group.options.name !== loadBalancer.name
      ? group.options.name
      : undefined;
  const namesake = world.loadBalancers.find((other) => other.name === name);
  if (namesake) {
    // If the Service may use that one, the hand-over takes it there, and this is not reached.
    const claim = claimAsOwner(namesake, group, world);
    const obstacle =
      typeof claim === 'string'
        ? `cannot replace a shared load balancer: choose another ${annotations.name.key}`
        : claim.obstacle;
    const message = `Load balancer ${quote(loadBalancer.name)} cannot be renamed, because another is called ${quote(namesake.name)}. That one ${obstacle}`;
    problems.push(failed('LoadBalancerConflict', message));
    name = undefined;
  }
  if (isDeepStrictEqual(labels, current)) return name === undefined ? [] : [{ kind: 'update', id, name }];
  return [{ kind: 'update', id, name, labels }];
}

function wantedLabels(loadBalancer: LoadBalancer, ownership: Ownership, group: Group, world: BalancerView): Labels {
  const { labels } = loadBalancer;
  // A Service that turns guest gives up its claim, so that nothing can delete the load balancer for it.
  if (ownership === 'guest') return isOwnedBy(loadBalancer, group.subject) ? withoutOwner(labels) : labels;
  const hasMoved = REPLACES_LABEL in labels && !partnerOf(loadBalancer, world);
  const withdrawn = [...group.members.flatMap(({ record }) => record.labels), ...(hasMoved ? [REPLACES_LABEL] : [])];
  const custom = { ...without(labels, withdrawn), ...customLabels(group.options) };
  const isShared = Boolean(group.options.shared) || SHARED_LABEL in labels;
  if (ownership !== 'adopt' && !hasLotseLabels(loadBalancer) && !isShared) return custom;
  const marked = isAdoption({ loadBalancer, ownership, group, world })
    ? { ...without(custom, [CREATED_LABEL]), [ADOPTED_LABEL]: 'true' }
    : custom;
  return addOwnerLabels(marked, group.members.find((member) => isOwnedBy(loadBalancer, member)) ?? group.oldest, world);
}

/** Whether the group uses, or is about to use, a load balancer that neither Lotse nor HCCM made for its namespace. */
export function isAdoption(use: {
  loadBalancer: LoadBalancer;
  ownership: Ownership;
  group: Group;
  world: BalancerView;
}): boolean {
  const { loadBalancer, ownership, group, world } = use;
  if (ownership === 'guest') return false;
  if (isAdopted(loadBalancer, group.members)) return true;
  const namespace = loadBalancer.labels[NAMESPACE_LABEL];
  const wasOwn = (member: Spec): boolean =>
    (!member.record.guest && isServedBy(member, loadBalancer, world)) ||
    (namespace !== undefined && mayShare(member.service.namespace, namespace, world.policy));
  return ownership === 'adopt' && !group.members.some(wasOwn);
}

export function planSettings(
  loadBalancer: LoadBalancer,
  options: Options,
  world: BalancerView,
  problems: Problem[],
): BalancerChange[] {
  const { id } = loadBalancer;
  const changes: BalancerChange[] = [];
  if (options.deleteProtection !== undefined && options.deleteProtection !== loadBalancer.protected) {
    // The protection of an adopted one may be its maker's, and an annotation is no consent to lift that.
    const users = world.specs.filter((spec) => isOwnedBy(loadBalancer, spec) || recordAt(spec, id));
    const [user] = users;
    if (!options.deleteProtection && user && isAdopted(loadBalancer, users) && !isAllowedFor(loadBalancer, user)) {
      const message = `Load balancer ${quote(loadBalancer.name)} keeps its delete protection, because Lotse did not make it: remove ${annotations.deleteProtection.key}, or ${askForConsent(loadBalancer, user)}`;
      problems.push(blocked('LoadBalancerConflict', message));
    } else changes.push({ kind: 'changeProtection', id, protect: options.deleteProtection });
  }
  if (options.algorithm && options.algorithm !== loadBalancer.algorithm) {
    changes.push({ kind: 'changeAlgorithm', id, algorithm: options.algorithm });
  }
  for (const [{ ip, reverseDns }, name] of [
    [loadBalancer.ipv4, options.ipv4ReverseDns],
    [loadBalancer.ipv6, options.ipv6ReverseDns],
  ] as const) {
    if (ip && name && name.toLowerCase() !== reverseDns?.toLowerCase())
      changes.push({ kind: 'changeReverseDns', id, ip, name });
  }
  problems.push(...fixedAtCreation(loadBalancer, options, world));
  return changes;
}

/** A load balancer is not made anew for a Primary IP: that would cost its addresses. */
function fixedAtCreation(loadBalancer: LoadBalancer, options: Options, world: BalancerView): Problem[] {
  const problems: Problem[] = [];
  const cure = 'Only a new Service gets a new load balancer, with new addresses';
  for (const [name, { primaryIpId }] of [
    ['primaryIpv4', loadBalancer.ipv4],
    ['primaryIpv6', loadBalancer.ipv6],
  ] as const) {
    const reference = options[name];
    if (reference !== undefined && resolvePrimaryIp(reference, world) !== (primaryIpId ?? 0)) {
      const message = `${annotations[name].key} is ${quote(reference)}, but a Primary IP can only be given at creation. ${cure}`;
      problems.push(blocked('PrimaryIPImmutable', message));
    }
  }
  return problems;
}

function resolvePrimaryIp(reference: string, world: BalancerView): number | undefined {
  return /^\d+$/.test(reference) ? Number(reference) : world.primaryIp(reference)?.id;
}
