// One address of one Service: whether it may have it, and what that takes.
import { annotations } from '../annotations.js';
import type { SyncProgress, Plan } from '../changes.js';
import { restrictsSources } from '../source-ranges.js';
import { type Spec } from '../spec.js';
import type { AddressView } from '../world.js';
import { blocked, warning, type Problem } from '../../problem.js';
import { announcerOf, entryOf, familyOf, nameOf } from './address.js';
import { planLabels, sharingOf, type Claim } from './claims.js';
import { whyNotAllowed } from './consent.js';
import { isInStatus } from './health.js';
import { CONTESTED, planHolder } from './holder.js';
import type { AddressEntry } from './record.js';

export interface Use extends Plan {
  /** Absent if the Service may not have the address. */
  entry?: AddressEntry;
}

export function planUse(spec: Spec, claim: Claim, world: AddressView, progress: SyncProgress): Use {
  const { address, ip, auto } = claim;
  const { members, conflict } = sharingOf(spec, claim, world);
  if (conflict) return { changes: [], problems: [conflict] };
  // One that was accepted stays published: withdrawn, it would also go from DNS, and whoever took it may give it back.
  const obstacle = whyNotAllowed(spec, address, members, world);
  if (obstacle) return { entry: entryOf(spec, address), changes: [], problems: [obstacle] };

  const { seen, changes, problems } = planHolder(spec, address, members, world, progress);
  const isPlaced = changes.length + problems.length === 0;
  // Two clusters that both take it over would otherwise relabel it in turns.
  const keepsLabels = problems.some(({ reason }) => reason === CONTESTED);
  return {
    entry: { ip, floatingIp: address.floatingIp?.id, auto, ...seen },
    changes: [...(keepsLabels ? [] : planLabels(spec, claim, world)), ...changes],
    problems: [...problems, ...(isPlaced ? unpublished(spec, claim) : []), ...warningsAbout(spec, claim)],
  };
}

function unpublished(spec: Spec, { address }: Claim): Problem[] {
  const announcer = announcerOf(spec);
  if (!announcer || isInStatus(spec, address)) return [];
  const message = `${announcer} has not put the ${nameOf(address)} in the Service's status: have it give the Service that address, or remove ${annotations.addressFollows.key}`;
  return [blocked('AddressNotAnnounced', message)];
}

function warningsAbout({ service }: Spec, { address, ip }: Claim): Problem[] {
  const family = familyOf(ip);
  // kube-proxy reads the spec alone, and each family by itself.
  const isOpen = restrictsSources(service) && !service.sourceRanges.some((range) => familyOf(range) === family);
  const open = `spec.loadBalancerSourceRanges has no ${family} range, so every source can connect to ${ip}: add one there`;
  const isBlocked = `Hetzner has blocked the ${nameOf(address)}: ask Hetzner's support`;
  return [
    ...(isOpen ? [warning('SourceRangesNotEnforced', open)] : []),
    ...(address.floatingIp?.blocked ? [warning('AddressBlocked', isBlocked)] : []),
  ];
}
