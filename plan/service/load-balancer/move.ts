// The two edits by which a Service asks for another load balancer than its own: a new location, and the name of one
// that exists. The hand-over does the rest.
//
// Hetzner cannot move a load balancer, so a second one is made at the new location. Both have the Service's owner
// label, and the second says which one it replaces. So even without the Service's conditions, neither is forgotten.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import { blocked, type Problem } from '../../problem.js';
import { annotations } from '../annotations.js';
import { ADOPTED_LABEL, ALLOW_LABEL, isOwnedBy, REPLACES_LABEL, SHARED_LABEL, without } from '../labels.js';
import type { OwnershipView } from '../world.js';
import { claimAsOwner } from './consent.js';
import type { Purchase } from './ensure.js';
import type { Group } from './group.js';
import type { Location } from './locate.js';
import { misplacement, unreadablePlace } from './location.js';
import { defaultName, isAdopted, partnerOf } from './ownership.js';

/** With what the load balancer is to take over from the one that it replaces, and why it is not where it should be. */
export type Destination = Location & { group?: Group; replaces?: Purchase['replaces']; problems?: Problem[] };

export function chooseDestination(location: Location, group: Group, world: OwnershipView): Destination {
  if (location.kind !== 'found') return location;
  const { loadBalancer: published } = location;
  const partner = partnerOf(published, world);
  if (!partner) return byName(published, group, world) ?? byLocation(location, group);
  if (!isOwnedBy(published, group.subject)) return location;
  const unreadable = unreadablePlace(group);
  if (unreadable) return { kind: 'unknown', problems: [unreadable] };

  const isFirst = partner.labels[REPLACES_LABEL] === String(published.id);
  const [first, second] = isFirst ? [published, partner] : [partner, published];
  // Once the second is published, a third place waits for this move to end.
  const isFit = second === published || (group.options.move === true && !misplacement(second, group));
  return { ...location, loadBalancer: isFit && misplacement(first, group) ? second : first };
}

/** A name that no other load balancer has just renames the Service's own. */
function byName(own: LoadBalancer, group: Group, world: OwnershipView): Destination | undefined {
  const { name, shared } = group.options;
  if (!name || name === own.name || shared) return undefined;
  const named = world.loadBalancers.find((one) => one.name === name);
  if (!named) return undefined;
  const claim = isOwnedBy(named, group.subject) ? 'owned' : claimAsOwner(named, group, world);
  return typeof claim === 'string' ? { kind: 'found', loadBalancer: named, ownership: claim } : undefined;
}

function byLocation(location: Extract<Location, { kind: 'found' }>, group: Group): Destination {
  const { loadBalancer: old } = location;
  const place = misplacement(old, group);
  const hasSay = !group.invalid.has('balancer') && (!group.isGuest || group.options.move);
  if (!place || !hasSay) return location;
  const problem = whyImmovable(old, group, place);
  if (problem) return { ...location, problems: [problem] };

  // What nobody has set is left as it is, so the second takes it from the first.
  const type = (!group.options.maxType && group.options.type) || old.type.name;
  const options = {
    algorithm: old.algorithm as 'round_robin',
    disablePublicNetwork: !old.public,
    ...group.options,
    type,
  };
  const labels = { ...without(old.labels, [ADOPTED_LABEL, ALLOW_LABEL]), [REPLACES_LABEL]: String(old.id) };
  return {
    kind: 'absent',
    name: `${(group.options.name || defaultName(group.subject.service)).slice(0, 100)}-${place}`,
    group: { ...group, options },
    replaces: { labels, listeners: old.listeners },
  };
}

function whyImmovable(loadBalancer: LoadBalancer, group: Group, place: string): Problem | undefined {
  const { options, subject } = group;
  const { location, move } = annotations;
  const stay = `set ${location.key} to ${loadBalancer.location}`;
  const isAt = options.location ? loadBalancer.location : loadBalancer.networkZone;
  if (!options.move) {
    const message = `The load balancer is in ${isAt}, and its location cannot change to ${place}: ${stay}, or set ${move.key} to "true" for a new one there, with new addresses`;
    return blocked('LocationImmutable', message);
  }
  const obstacles: [unknown, string][] = [
    [group.isGuest, 'the Service is only a guest on it'],
    [options.shared ?? loadBalancer.labels[SHARED_LABEL], 'it is shared with other Services'],
    [!isOwnedBy(loadBalancer, subject), `it lacks this Service's owner label (see ${annotations.takeOver.key})`],
    [isAdopted(loadBalancer, [subject]), 'Lotse did not make it'],
    [options.primaryIpv4 ?? options.primaryIpv6, 'a Primary IP is bound to its location'],
    [options.privateIpv4, `two load balancers cannot both have the ${annotations.privateIpv4.key}`],
    [loadBalancer.protected || options.deleteProtection, 'it has delete protection'],
  ];
  const [, why] = obstacles.find(([applies]) => applies) ?? [];
  return why === undefined
    ? undefined
    : blocked('MoveRefused', `The load balancer cannot move to ${place}, because ${why}: change that, or ${stay}`);
}
