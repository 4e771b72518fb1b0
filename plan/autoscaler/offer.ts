// Holds the pools against what the project has.
import type { Offer } from '../../hetzner/offer.js';
import { quote, type Problem } from '../problem.js';
import { furtherGroups } from './fallback.js';
import { caution, refusal, type Groups, type Place, type Pool } from './pool.js';
import { checkRename } from './rename.js';

/** `before` names the pools that the autoscaler has now, if they are known. */
export function checkOffer(groups: Groups, offer: Offer, before?: string[]): Problem[] {
  return [
    ...checkSubnet(groups, 'defaultSubnetIPRange', groups.defaultSubnetIPRange, offer),
    ...groups.pools.flatMap((pool) => [
      ...checkServer(pool, offer),
      ...furtherGroups(pool).flatMap((group) => checkServer({ ...group, fallback: pool.fallback }, offer)),
      ...checkRename(pool, groups, { withServers: offer.nodeGroups, before }),
      ...checkSubnet(pool, 'subnetIPRange', pool.subnetIPRange, offer),
    ]),
  ];
}

function checkServer(pool: Pool, { serverTypes, unreadableTypes, locations, readAt }: Offer): Problem[] {
  const { serverType, location, isKops } = pool;
  const [typeField, locationField] = isKops ? ['spec.machineType', 'spec.subnets[0]'] : ['serverType', 'location'];
  if (!locations.includes(location)) {
    return [refusal(pool, `${locationField} is ${quote(location)}: it must be one of ${locations.join(', ')}`)];
  }
  const setting = `${typeField} is ${quote(serverType)}`;
  if (unreadableTypes.includes(serverType)) {
    return [caution(pool, `${setting}, which was not checked, for Hetzner's record of it cannot be read`)];
  }
  const here = serverTypes.flatMap(({ name, locations: all }) =>
    all.filter((one) => one.location === location).map((one) => ({ name, ...one })),
  );
  const offered = here.filter(({ unavailableAfter = Infinity }) => unavailableAfter > readAt);
  const names = (types: typeof here): string => types.map(({ name }) => name).join(', ');
  const choices = `in ${location} it must be one of ${names(offered)}`;

  const type = here.find(({ name }) => name === serverType);
  if (!type) return [refusal(pool, `${setting}: ${choices}`)];
  const end =
    type.unavailableAfter === undefined ? undefined : new Date(type.unavailableAfter).toISOString().slice(0, 10);
  if (!offered.includes(type)) return [refusal(pool, `${setting}, which Hetzner withdrew on ${end}: ${choices}`)];

  // Stock comes and goes by the hour, and a refusal would hold back the change that adds a pool to fall back on.
  const others = names(offered.filter(({ inStock, unavailableAfter }) => inStock && unavailableAfter === undefined));
  const another = others ? `one of ${others}` : 'another location';
  const doubts = [
    !type.inStock &&
      !pool.fallback?.length &&
      `which is unavailable in ${location} for now, so the pool cannot grow: wait, or add a pool with ${another}`,
    end && `which Hetzner withdraws from ${location} on ${end}: change to ${another}`,
  ];
  return doubts.flatMap((doubt) => (doubt ? caution(pool, `${setting}, ${doubt}`) : []));
}

export function checkSubnet(
  place: Place,
  field: string,
  range: string | undefined,
  { network }: Pick<Offer, 'network'>,
): Problem[] {
  if (range === undefined) return [];
  if (!network) {
    return [
      caution(place, `${field} was not checked, and the autoscaler ignores it without a network: set HCLOUD_NETWORK`),
    ];
  }
  const ranges = network.subnets.filter(({ type }) => type !== 'vswitch').map((subnet) => subnet.range);
  if (ranges.includes(range)) return [];
  const cure = `it must be a subnet of network ${quote(network.name)}, which has ${ranges.join(', ') || 'none'}`;
  return [refusal(place, `${field} is ${quote(range)}: ${cure}`)];
}
