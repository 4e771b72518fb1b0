// Which addresses a Service asks for, and whether it may have them.
import { isDeepStrictEqual } from 'node:util';
import type { Labels } from '../../../hetzner/resources.js';
import { annotations } from '../annotations.js';
import {
  byAge,
  CLUSTER_LABEL,
  isOwnedBy,
  NAMESPACE_LABEL,
  OWNER_LABEL,
  RETAINED_LABEL,
  SERVICE_LABEL,
  without,
} from '../load-balancer/ownership.js';
import { wantsLoadBalancer, type Spec } from '../spec.js';
import { SERVED_CONDITION } from '../status.js';
import type { World } from '../world.js';
import { blocked, failed, quote, type Problem } from '../../problem.js';
import { canonical, firstHost, isIp, isIpv4 } from '../../syntax/ip.js';
import {
  addressOf,
  announcerOf,
  CREATED_LABEL,
  entryOf,
  failoverAddresses,
  familyOf,
  floatingAddresses,
  isNamedBy,
  isNamedIn,
  isOfOtherCluster,
  labelsOf,
  mayClaim,
  nameOf,
  nodeWith,
  type Address,
  type Family,
} from './address.js';
import { refOf, type AddressChange } from './changes.js';

export const CONFLICT = 'AddressConflict';

const OWNER_LABELS = [CREATED_LABEL, OWNER_LABEL, NAMESPACE_LABEL, SERVICE_LABEL, RETAINED_LABEL];

export interface Claim {
  address: Address;
  /** The one address that clients use. */
  ip: string;
  auto?: true;
}

export interface Wanted {
  claims: Claim[];
  /** The families for which `auto` has yet to buy one. */
  toCreate: Family[];
  problems: Problem[];
}

export function wantedAddresses(spec: Spec, world: World): Wanted {
  const { floatingIp, failoverIp = [] } = spec.options;
  const wanted: Wanted = { claims: [], toCreate: [], problems: [] };
  const families = spec.service.ipFamilies?.map((family) => family.toLowerCase() as Family);
  if (floatingIp === 'auto') {
    for (const family of families ?? (['ipv4'] as const)) {
      const address = boughtFor(spec, family, world);
      if (address) wanted.claims.push(autoClaim(address));
      else wanted.toCreate.push(family);
    }
    return wanted;
  }

  const { key } = floatingIp ? annotations.floatingIp : annotations.failoverIp;
  const known = floatingIp ? floatingAddresses(world) : failoverAddresses(world);
  for (const text of floatingIp ?? failoverIp) {
    const address = known.find((one) => isNamedBy(one, text));
    const family = address && familyOf(address.range);
    const reject = (why: string): number => wanted.problems.push(blocked('InvalidAnnotation', `${key} names ${why}`));
    if (!address || !family) wanted.problems.push(notFound(key, text));
    else if (wanted.claims.some(({ ip }) => familyOf(ip) === family)) reject(`two of the family ${family}: keep one`);
    else if (families?.includes(family) === false)
      reject(`${nameOf(address)}, but the Service lacks the family ${family}: set its ipFamilies or ipFamilyPolicy`);
    else wanted.claims.push({ address, ip: hostIn(address, text) });
  }
  return wanted;
}

export function notFound(key: string, text: string): Problem {
  const home = key === annotations.floatingIp.key ? "the token's project" : 'the Robot account';
  return failed('AddressNotFound', `${key} names ${quote(text)}, which ${home} does not have: correct it`);
}

export function autoClaim(address: Address): Claim {
  return { address, ip: hostIn(address), auto: true };
}

/** Of a subnet, the address that the annotation gives, or else the first. */
function hostIn({ range }: Address, text = ''): string {
  const base = canonical(range.split('/')[0] ?? '');
  const ip = isIp(text) ? canonical(text) : base;
  return ip === base && !isIpv4(ip) ? firstHost(`${base}/64`) : ip;
}

export function isBoughtFor(spec: Spec, address: Address): boolean {
  const labels = labelsOf(address);
  return CREATED_LABEL in labels && isOwnedBy({ labels }, spec);
}

/** The one on record, else the one that a create without a reply has made, else one left by a Service of this name. */
function boughtFor(spec: Spec, family: Family, world: World): Address | undefined {
  const { namespace, name } = spec.service;
  const all = floatingAddresses(world).filter(({ range }) => familyOf(range) === family);
  const isLeft = (address: Address): boolean => {
    const labels = labelsOf(address);
    // Without a cluster label, only that it was retained shows that no other cluster's Service has it.
    const isOurs = CLUSTER_LABEL in labels ? !isOfOtherCluster(address, world) : RETAINED_LABEL in labels;
    return CREATED_LABEL in labels && isOurs && labels[NAMESPACE_LABEL] === namespace && labels[SERVICE_LABEL] === name;
  };
  return all.find((one) => entryOf(spec, one)?.auto) ?? all.find((one) => isBoughtFor(spec, one)) ?? all.find(isLeft);
}

export interface Sharing {
  /** The Services that have the address, the one with the most say first. */
  members: Spec[];
  /** Why the subject is not among them. */
  conflict?: Problem;
}

/** The Service that it was bought for goes first, and then the oldest. */
export function sharingOf(subject: Spec, claim: Claim, world: World): Sharing {
  const { address } = claim;
  const others = world.specs.flatMap((spec) => {
    const isActive = wantsLoadBalancer(spec.service, world.policy) && mayClaim(spec, world.policy);
    const ip = isActive && spec.service.uid !== subject.service.uid ? ipUsedBy(spec, address) : undefined;
    return ip ? { spec, ip } : [];
  });
  const users = [{ spec: subject, ip: claim.ip }, ...others].sort(
    ({ spec: a }, { spec: b }) => Number(isBoughtFor(b, address)) - Number(isBoughtFor(a, address)) || byAge(a, b),
  );

  const members: User[] = [];
  let conflict: Problem | undefined;
  for (const user of users) {
    const [clash] = members.flatMap((member) => clashOf(member, user) ?? []);
    if (!clash) members.push(user);
    else if (user.spec === subject) conflict = blocked(CONFLICT, `The ${nameOf(address)} serves ${clash}`);
  }
  return { members: members.map(({ spec }) => spec), conflict };
}

/**
 * The Services for which a pass may have left work on an address. A pass that changed nothing has left none: two
 * Services that both wait for Robot would otherwise wake each other without end.
 */
export function affectedByPass(before: Spec, after: Spec | undefined, hasWritten: boolean, world: World): Spec[] {
  if (!hasWritten && isDeepStrictEqual(before.addressRecord, after?.addressRecord)) return [];
  const entries = [before, after].flatMap((spec) => spec?.addressRecord.addresses ?? []);
  const addresses = entries.flatMap((entry) => addressOf(entry, world) ?? []);
  return world.specs.filter(
    (spec) =>
      spec.service.uid !== before.service.uid && addresses.some((one) => entryOf(spec, one) ?? isNamedIn(spec, one)),
  );
}

interface User {
  spec: Spec;
  ip: string;
}

/** A Service that was refused the address has no say. One that has yet to be looked at has, so that two cannot race. */
function ipUsedBy(spec: Spec, address: Address): string | undefined {
  const { service, options } = spec;
  const recorded = entryOf(spec, address)?.ip;
  if (recorded || service.conditions.some(({ type }) => type === SERVED_CONDITION)) return recorded;
  const texts = address.floatingIp ? options.floatingIp : options.failoverIp;
  const text = Array.isArray(texts) ? texts.find((one) => isNamedBy(address, one)) : undefined;
  return text && hostIn(address, text);
}

function clashOf(first: User, second: User): string | undefined {
  const [{ service }, { service: other }] = [first.spec, second.spec];
  if (service.namespace !== other.namespace)
    return `Service ${service.key}, and is shared only within a namespace: name another`;
  if (announcerOf(first.spec) !== announcerOf(second.spec))
    return `Service ${service.key}, whose ${annotations.addressFollows.key} differs: make them agree`;
  const taken = service.ports.find((a) => other.ports.some((b) => a.port === b.port && a.protocol === b.protocol));
  return taken && first.ip === second.ip
    ? `Service ${service.key} on port ${taken.port}/${taken.protocol}: use another port, or another address`
    : undefined;
}

/** What Hetzner shows against taking it. A server whose Node has left while it held the address is no stranger. */
export function obstacleTo(subject: Spec, address: Address, members: Spec[], world: World): Problem | undefined {
  const labels = labelsOf(address);
  const isConsented = subject.options.takeOver === true;
  const refuse = (why: string): Problem => blocked(CONFLICT, `The ${nameOf(address)} ${why}`);
  const cure = `name another, or set ${annotations.takeOver.key} to "true"`;

  // Under HCCM's ClusterRole, Lotse does not know its own cluster's label.
  const isKnownOurs = world.clusterId === undefined && entryOf(subject, address) !== undefined;
  if (isOfOtherCluster(address, world) && !isKnownOurs)
    return isConsented ? undefined : refuse(`belongs to another cluster: ${cure}`);
  const keptFor = CREATED_LABEL in labels ? labels[NAMESPACE_LABEL] : undefined;
  if (keptFor !== undefined && keptFor !== subject.service.namespace)
    return refuse(`was bought for namespace ${keptFor}: name another, or have its label ${CREATED_LABEL} removed`);
  return isHeldOutside(address, members, world) && !isConsented
    ? refuse(`is assigned to a server outside the cluster: unassign it, ${cure}`)
    : undefined;
}

export function isHeldOutside(address: Address, users: Spec[], world: World): boolean {
  const { holder } = address;
  const isFormerNode = users.some((user) => entryOf(user, address)?.server === holder);
  return holder !== undefined && !nodeWith(holder, address, world) && !isFormerNode;
}

export function ownerLabels({ service }: Spec, { clusterId }: World): Labels {
  return {
    [CREATED_LABEL]: 'true',
    [OWNER_LABEL]: service.uid,
    [NAMESPACE_LABEL]: service.namespace,
    [SERVICE_LABEL]: service.name,
    ...(clusterId !== undefined && { [CLUSTER_LABEL]: clusterId }),
  };
}

/** A Floating IP that a Service names gets only the cluster's label, which keeps other clusters off. */
export function planLabels(spec: Spec, { address, auto }: Claim, world: World): AddressChange[] {
  if (!address.floatingIp) return [];
  const current = labelsOf(address);
  // What another cluster bought is not this one's to delete, and must no longer be the other's.
  const isTakenOver = spec.options.takeOver && isOfOtherCluster(address, world) && !isBoughtFor(spec, address);
  let labels = isTakenOver ? without(current, [...OWNER_LABELS, CLUSTER_LABEL]) : current;
  if (auto && CREATED_LABEL in labels && !isOwnedBy({ labels }, spec))
    labels = { ...without(labels, OWNER_LABELS), ...ownerLabels(spec, world) };
  // Whoever names the address that `auto` bought has come to rely on it.
  const isPinned = !auto && isBoughtFor(spec, address);
  labels = {
    ...labels,
    ...(isPinned && { [RETAINED_LABEL]: 'true' }),
    ...(world.clusterId !== undefined && { [CLUSTER_LABEL]: world.clusterId }),
  };
  if (isDeepStrictEqual(labels, current)) return [];
  return [{ kind: 'labelAddress', address: refOf(address), labels, purpose: isPinned ? 'keep' : 'claim' }];
}
