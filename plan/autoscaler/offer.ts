// Holds the pools against what the project has.
import type { Offer } from '../../hetzner/offer.js';
import { quote, type Problem } from '../problem.js';
import { caution, refusal, type Groups, type Place, type Pool } from './pool.js';

export function checkOffer(groups: Groups, offer: Offer): Problem[] {
  return [
    ...checkSubnet(groups, 'defaultSubnetIPRange', groups.defaultSubnetIPRange, offer),
    ...groups.pools.flatMap((pool) => [
      ...checkServer(pool, offer).map((text) => refusal(pool, text)),
      ...checkSubnet(pool, 'subnetIPRange', pool.subnetIPRange, offer),
    ]),
  ];
}

function checkServer({ serverType, location, isKops }: Pool, { serverTypes, locations }: Offer): string[] {
  const [typeField, locationField] = isKops ? ['spec.machineType', 'spec.subnets[0]'] : ['serverType', 'location'];
  if (!locations.includes(location)) {
    return [`${locationField} is ${quote(location)}: it must be one of ${locations.join(', ')}`];
  }
  const offered = serverTypes.filter((type) => type.locations.includes(location)).map(({ name }) => name);
  if (offered.includes(serverType)) return [];
  return [`${typeField} is ${quote(serverType)}: in ${location} it must be one of ${offered.join(', ')}`];
}

function checkSubnet(place: Place, field: string, range: string | undefined, { network }: Offer): Problem[] {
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
