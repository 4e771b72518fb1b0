// Floating and failover IPs as a frontend.
import { blocked, quote, warning, type Problem } from '../../problem.js';
import { canonical } from '../../syntax/ip.js';
import { annotations, type AnnotationName } from '../annotations.js';
import { mergePlans, type SyncProgress } from '../changes.js';
import { once, type Frontend, type FrontendPlan, type Offer, type Successor } from '../frontend.js';
import { RETAINED_LABEL } from '../labels.js';
import { asksForAddresses, usesAddresses, type Spec } from '../spec.js';
import { isShownServed } from '../status.js';
import type { AddressView } from '../world.js';
import { addressOf, entryOf, floatingAddresses, labelsOf, mayClaim, nameOf, usesFloatingIps } from './address.js';
import { autoClaim, isBoughtFor, termsOf, wantedAddresses, type Claim } from './claims.js';
import { NOT_ALLOWED } from './consent.js';
import { planPurchases } from './create.js';
import { whyInDoubt } from './doubt.js';
import { holdingsOf, isInStatus } from './health.js';
import type { AddressEntry } from './record.js';
import { planRelease, wouldBeDeleted } from './release.js';
import { planUse } from './use.js';

/** With a bad value in one of these, what the Service has stays, and nothing is added. */
const DECISIVE: AnnotationName[] = ['floatingIp', 'failoverIp', 'addressFollows', 'nodeSelector', 'moveOverlap'];

export function offerAddresses(spec: Spec, world: AddressView, pass: SyncProgress): Offer {
  if (!usesAddresses(spec)) return { present: [] };
  const doubt = whyInDoubt(spec, world);
  if (doubt) return { present: [lastSeen(spec, world, pass)], doubts: [doubt] };

  const isAllowed = mayClaim(spec, world.policy);
  const present = isAllowed ? presentClaims(spec, world).map((claim) => frontendOf([claim], spec, world, pass)) : [];
  if (isAllowed && DECISIVE.some((name) => spec.invalid.includes(name))) return { present, doubts: [] };
  return { present, wanted: asksForAddresses(spec) ? successorOf(spec, world, pass) : undefined };
}

function frontendOf(claims: Claim[], spec: Spec, world: AddressView, pass: SyncProgress): Frontend {
  const ensure = once((): FrontendPlan & { addresses: AddressEntry[] } => {
    const uses = claims.map((claim) => planUse(spec, claim, world, pass));
    return {
      ...mergePlans(uses),
      addresses: uses.flatMap(({ entry }) => (entry ? { ...entry, terms: termsOf(spec) } : [])),
    };
  });
  const holdings = once(() => holdingsOf(spec, ensure().addresses, world));
  return {
    kind: 'address',
    ids: claims.map(({ ip }) => ip),
    name: claims.map(({ address }) => nameOf(address)).join(' and the ') || 'new address',
    isPublished: claims.some(({ address }) => isInStatus(spec, address)),
    mayBeInUse: true,
    isLostWhenRetired: claims.some(({ address }) => wouldBeDeleted(spec, address, world)),
    ensure,
    followNodes: () => ({ ...ensure(), changes: ensure().changes.filter(({ kind }) => kind !== 'labelAddress') }),
    // kube-proxy serves an address on every port.
    serves: () => claims.length > 0 && holdings().filter(({ fault }) => !fault).length === claims.length,
    ingress: () => ensure().addresses.map(({ ip }) => ({ ip, ipMode: 'VIP' })),
    retire() {
      const { addresses } = ensure();
      // A Service that has lost an address to another has nothing to release.
      const held = claims.filter((claim) => addresses.some(({ ip }) => ip === claim.ip));
      const changes = held.flatMap(({ address }) => planRelease(spec, address, world).changes);
      return { changes, problems: [], addresses: changes.length > 0 ? addresses : [] };
    },
    holdings,
  };
}

function successorOf(spec: Spec, world: AddressView, pass: SyncProgress): Successor {
  const { key } = spec.options.failoverIp ? annotations.failoverIp : annotations.floatingIp;
  const message = `Namespace ${spec.service.namespace} may not use ${key}: remove it, or have the namespace listed in LOTSE_ADDRESS_NAMESPACES`;
  const obstacle = mayClaim(spec, world.policy) ? undefined : blocked(NOT_ALLOWED, message);
  const wanted = obstacle ? { claims: [], toCreate: [], problems: [obstacle] } : wantedAddresses(spec, world);
  const frontend = frontendOf(wanted.claims, spec, world, pass);
  const ensure = once((): FrontendPlan => {
    const { creatingAt, ...purchases } = planPurchases(spec, wanted, world, pass);
    const { changes, problems, addresses } = frontend.ensure();
    return {
      changes: [...changes, ...purchases.changes],
      problems: [...wanted.problems, ...problems, ...purchases.problems, ...ignoredIp(spec, key, frontend.ids)],
      addresses,
      purchase: { creatingAt },
    };
  });
  const isWhole = wanted.toCreate.length + wanted.problems.length === 0;
  return {
    ...frontend,
    askedBy: key,
    obstacle,
    ensure,
    // A new claim is a matter for a whole pass.
    followNodes: () => ({ changes: [], problems: [] }),
    isComplete: () => isWhole && ensure().changes.length === 0 && frontend.serves([]),
  };
}

/** While Hetzner's answer cannot be believed, the addresses on record stay as they are, and so does the status. */
function lastSeen(spec: Spec, world: AddressView, pass: SyncProgress): Frontend {
  const ids = spec.addressRecord.addresses.map(({ ip }) => ip);
  const holdings = isShownServed(spec.service) ? ids.map((ip) => ({ ip })) : [];
  const isPublished = ids.length > 0;
  return { ...frontendOf([], spec, world, pass), ids, isPublished, ingress: () => undefined, holdings: () => holdings };
}

/** Those on record that still exist, and any that a create without a reply has bought. */
function presentClaims(spec: Spec, world: AddressView): Claim[] {
  const recorded = spec.addressRecord.addresses.flatMap((entry) => {
    const address = addressOf(entry, world);
    return address ? { address, ip: entry.ip, auto: entry.auto } : [];
  });
  const unrecorded = (usesFloatingIps(spec) ? floatingAddresses(world) : []).filter(
    (one) => isBoughtFor(spec, one) && !(RETAINED_LABEL in labelsOf(one)) && !entryOf(spec, one),
  );
  return [...recorded, ...unrecorded.map(autoClaim)];
}

function ignoredIp({ service: { loadBalancerIp: ip } }: Spec, key: string, ips: string[]): Problem[] {
  if (!ip || ips.length === 0 || ips.includes(canonical(ip))) return [];
  const message = `spec.loadBalancerIP is ${quote(ip)}, but it does not choose the address: remove it, and name that address in ${key}`;
  return [warning('SettingIgnored', message)];
}
