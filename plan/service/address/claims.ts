// Which addresses a Service asks for, and whether it may have them.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { blocked, failed, quote, type Problem } from '../../problem.js';
import { canonical, contains, firstHost, isIp, isIpv4 } from '../../syntax/ip.js';
import { annotations } from '../annotations.js';
import {
  CLUSTER_LABEL,
  CREATED_LABEL,
  isOwnedBy,
  keptUntil,
  NAMESPACE_LABEL,
  ownerLabels,
  RETAINED_LABEL,
  RETENTION_LABELS,
  SERVICE_LABEL,
  without,
  withoutOwner,
} from '../labels.js';
import { retainedForEver } from '../retention.js';
import { mustNotBeOpened } from '../source-ranges.js';
import { byAge, wantsLoadBalancer, type Spec } from '../spec.js';
import { SERVED_CONDITION } from '../status.js';
import type { Address, AddressView } from '../world.js';
import {
  addressOf,
  announcerOf,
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
  type Family,
} from './address.js';
import { refOf, type AddressChange } from './changes.js';
import { CONFLICT, whyNotAllowed } from './consent.js';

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

export function wantedAddresses(spec: Spec, world: AddressView): Wanted {
  const { floatingIp, failoverIp = [] } = spec.options;
  const wanted: Wanted = { claims: [], toCreate: [], problems: [] };
  const families = spec.service.ipFamilies?.map((family) => family.toLowerCase() as Family);
  if (floatingIp === 'auto') {
    for (const family of families ?? (['ipv4'] as const)) {
      const address = boughtFor(spec, family, world);
      const exposure = whyExposed(spec, family, address);
      if (exposure) wanted.problems.push(exposure);
      else if (address) wanted.claims.push(autoClaim(address));
      else wanted.toCreate.push(family);
    }
    return wanted;
  }

  const { key } = floatingIp ? annotations.floatingIp : annotations.failoverIp;
  const known = floatingIp ? floatingAddresses(world) : failoverAddresses(world);
  for (const text of floatingIp ?? failoverIp) {
    const address = known.find((one) => isNamedBy(one, text));
    const family = address && familyOf(address.range);
    const exposure = family && whyExposed(spec, family, address);
    const reject = (why: string): number => wanted.problems.push(blocked('InvalidAnnotation', `${key} names ${why}`));
    if (!address || !family) wanted.problems.push(notFound(key, text));
    else if (wanted.claims.some(({ ip }) => familyOf(ip) === family)) reject(`two of the family ${family}: keep one`);
    else if (families?.includes(family) === false)
      reject(`${nameOf(address)}, but the Service lacks the family ${family}: set its ipFamilies or ipFamilyPolicy`);
    else if (exposure) wanted.problems.push(exposure);
    else wanted.claims.push({ address, ip: hostIn(address, text) });
  }
  return wanted;
}

/** kube-proxy enforces the ranges in the spec alone, and lets everybody in on a family that has none there. */
function whyExposed(spec: Spec, family: Family, address: Address | undefined): Problem | undefined {
  const { service } = spec;
  if (!mustNotBeOpened(spec) || service.sourceRanges.some((range) => familyOf(range) === family)) return undefined;
  // One that is open already stays, with a Warning.
  const isPublished = service.ingress.some(({ ip }) => ip && address && contains(address.range, ip));
  if (address && (entryOf(spec, address) ?? isPublished)) return undefined;
  const message = `The Service gets no ${family} address, because spec.loadBalancerSourceRanges has no ${family} range and every source could connect: add one there, or set ${annotations.strictSourceRanges.key} to "false"`;
  return blocked('SourceRangesRefused', message);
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
function boughtFor(spec: Spec, family: Family, world: AddressView): Address | undefined {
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

/** Those that the address serves keep it. Among them, and among newcomers, its buyer goes first and then the oldest. */
export function sharingOf(subject: Spec, claim: Claim, world: AddressView): Sharing {
  const { address } = claim;
  const others = world.specs.flatMap((spec) => {
    const isActive = wantsLoadBalancer(spec.service, world.policy) && mayClaim(spec, world.policy);
    const ip = isActive && spec.service.uid !== subject.service.uid ? ipUsedBy(spec, address, world) : undefined;
    return ip ? { spec, ip } : [];
  });
  const rankOf = (spec: Spec): number => {
    const entry = entryOf(spec, address);
    // Of two that have it, one that was just edited to clash with the other must not evict that.
    const isUnchanged = entry && (entry.terms ?? termsOf(spec)) === termsOf(spec);
    return (isUnchanged ? 4 : 0) + (entry ? 2 : 0) + Number(isBoughtFor(spec, address));
  };
  const users = [{ spec: subject, ip: claim.ip }, ...others].sort(
    ({ spec: a }, { spec: b }) => rankOf(b) - rankOf(a) || byAge(a, b),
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
export function affectedByPass(before: Spec, after: Spec | undefined, hasWritten: boolean, world: AddressView): Spec[] {
  if (!hasWritten && isDeepStrictEqual(before.addressRecord, after?.addressRecord)) return [];
  const entries = [before, after].flatMap((spec) => spec?.addressRecord.addresses ?? []);
  const addresses = entries.flatMap((entry) => addressOf(entry, world) ?? []);
  return world.specs.filter(
    (spec) =>
      spec.service.uid !== before.service.uid && addresses.some((one) => entryOf(spec, one) ?? isNamedIn(spec, one)),
  );
}

/** All of a Service that can clash with another on the same address. */
export function termsOf(spec: Spec): string {
  const terms = [spec.service.ports.map(({ port, protocol }) => [port, protocol]), announcerOf(spec)];
  return createHash('sha256').update(JSON.stringify(terms)).digest('hex').slice(0, 8);
}

interface User {
  spec: Spec;
  ip: string;
}

/** A Service that was refused the address has no say. One that has yet to be looked at has, so that two cannot race. */
function ipUsedBy(spec: Spec, address: Address, world: AddressView): string | undefined {
  const { service, options } = spec;
  const recorded = entryOf(spec, address)?.ip;
  if (recorded || service.conditions.some(({ type }) => type === SERVED_CONDITION)) return recorded;
  const texts = address.floatingIp ? options.floatingIp : options.failoverIp;
  const text = Array.isArray(texts) ? texts.find((one) => isNamedBy(address, one)) : undefined;
  return text && !whyNotAllowed(spec, address, [spec], world) ? hostIn(address, text) : undefined;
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

/** A Floating IP that a Service names gets only the cluster's label, which keeps other clusters off. */
export function planLabels(spec: Spec, { address, auto }: Claim, world: AddressView): AddressChange[] {
  if (!address.floatingIp) return [];
  const current = labelsOf(address);
  // What another cluster bought is not this one's to delete, and must no longer be the other's.
  const isTakenOver = spec.options.takeOver && isOfOtherCluster(address, world) && !isBoughtFor(spec, address);
  let labels = isTakenOver ? withoutOwner(current) : current;
  const isTimed = keptUntil(labels) !== undefined;
  if (auto && CREATED_LABEL in labels && (isTimed || !isOwnedBy({ labels }, spec)))
    labels = { ...without(labels, RETENTION_LABELS), ...ownerLabels(spec.service, world.clusterId) };
  // Whoever names an address that `auto` bought has come to rely on it.
  const isPinned = !auto && (isTimed || isBoughtFor(spec, address));
  if (isPinned) labels = retainedForEver(labels);
  if (world.clusterId !== undefined) labels = { ...labels, [CLUSTER_LABEL]: world.clusterId };
  if (isDeepStrictEqual(labels, current)) return [];
  return [{ kind: 'labelAddress', address: refOf(address), labels, purpose: isPinned ? 'keep' : 'claim' }];
}
