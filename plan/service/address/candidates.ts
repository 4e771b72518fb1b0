// Which Nodes can hold an address, and which of them is best.
import { createHash } from 'node:crypto';
import type { Node } from '../../../kube/objects.js';
import { hasTaint, isExpelled, isUnmanaged, SCALE_DOWN_TAINT } from '../../node/marks.js';
import { some } from '../../problem.js';
import { isBeingRepaired } from '../../repair/record.js';
import { selects } from '../../syntax/labels.js';
import { parseProviderId } from '../../syntax/provider-id.js';
import { annotations } from '../annotations.js';
import type { Spec } from '../spec.js';
import type { Address, AddressView } from '../world.js';
import { failoverAddresses, familyOf, floatingAddresses, serverFor, type Family } from './address.js';

/** Says what speaks against a Node, if anything. */
export type Objection = (node: Node) => string | undefined;

export const whyUnfit: Objection = (node) => {
  if (!node.ready) return 'not Ready';
  if (node.deleting || hasTaint(node, SCALE_DOWN_TAINT)) return 'being removed';
  if (isBeingRepaired(node)) return 'being repaired';
  return node.cordoned ? 'cordoned' : undefined;
};

/** Why a Node serves nothing at all. One that is only cordoned or being removed still does. */
export function whyDown({ addresses }: Pick<AddressView, 'addresses'>): Objection {
  return (node) => (node.ready ? addresses?.whyDown?.(node) : 'not Ready');
}

/** All of a Node that bears on its holding an address. */
export function holderInputs(node: Node | undefined): unknown {
  return node && [node.uid, node.providerId, node.labels, whyUnfit(node)];
}

export function whyOutOfReach(address: Address, world: AddressView): Objection {
  const { floatingIp, range, holder } = address;
  const why = floatingIp ? whyOutOfCloudReach(floatingIp, world) : whyOutOfRobotReach(familyOf(range), world);
  // That it has the address proves that it can, whatever is known of its server.
  return (node) => (holder !== undefined && serverFor(address, node) === holder ? undefined : why(node));
}

/** Without a zone, for a Floating IP that is yet to be created. */
export function whyOutOfCloudReach(
  { family, networkZone }: { family: Family; networkZone?: string },
  world: AddressView,
): Objection {
  return (node) => {
    const ref = parseProviderId(node.providerId);
    if (ref?.kind !== 'cloud') return 'no Cloud server';
    if (isUnmanaged(node)) return 'unmanaged or paused';
    const server = world.server(ref.id);
    if (typeof server !== 'object') return 'its server is not found';
    if (networkZone && (server.networkZone ?? networkZone) !== networkZone) return `not in the zone ${networkZone}`;
    return (family === 'ipv4' ? server.ipv4 : server.ipv6Range) ? undefined : `no public ${family} address`;
  };
}

function whyOutOfRobotReach(family: Family, { robotServers }: Pick<AddressView, 'robotServers'>): Objection {
  return (node) => {
    const ref = parseProviderId(node.providerId);
    if (ref?.kind !== 'robot') return 'no Robot server';
    if (isUnmanaged(node)) return 'unmanaged or paused';
    const server = Array.isArray(robotServers) ? robotServers.find(({ number }) => number === ref.id) : undefined;
    if (!server) return 'its server is not found';
    return (family === 'ipv4' ? server.ipv4 : server.ipv6Range) ? undefined : `no public ${family} address`;
  };
}

export function whyNotSelected({ options: { nodeSelector = [] } }: Spec): Objection {
  return ({ labels }) =>
    selects(nodeSelector, labels) ? undefined : `not selected by ${annotations.nodeSelector.key}`;
}

/** Under `externalTrafficPolicy: Local`, kube-proxy drops what reaches a Node without a ready pod. */
export function whyNoPod({ service }: Spec, world: AddressView): Objection {
  const withPods = service.healthCheckNodePort === undefined ? undefined : new Set(world.endpoints(service.key));
  return ({ name }) => (withPods?.has(name) === false ? 'no ready pod of the Service' : undefined);
}

export function anyOf(...objections: Objection[]): Objection {
  return (node) => objections.reduce<string | undefined>((found, objection) => found ?? objection(node), undefined);
}

/** Such as "n1, n2: not Ready. n3: cordoned". */
export function explain(nodes: Node[], objection: Objection): string {
  const names = new Map<string, string[]>();
  for (const node of nodes.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const why = objection(node);
    if (why) names.set(why, [...(names.get(why) ?? []), node.name]);
  }
  return [...names].map(([why, list]) => `${some(list)}: ${why}`).join('. ') || 'Add a Node';
}

export function locationOf({ providerId }: Node, world: AddressView): string | undefined {
  const ref = parseProviderId(providerId);
  const server = ref?.kind === 'cloud' ? world.server(ref.id) : undefined;
  return typeof server === 'object' ? server.location : undefined;
}

/**
 * The best first. In order of weight, a Node should not be excluded from load balancers, should have the fewest other
 * addresses, and should be at `home`, where routing is best. A hash of `range` settles ties, and gives every Service
 * and every plan the same answer.
 */
export function ranked(nodes: Node[], range: string, home: string | undefined, world: AddressView): Node[] {
  const counts = countOtherAddresses(range, world);
  return nodes
    .map((node) => {
      const server = parseProviderId(node.providerId);
      return {
        node,
        excluded: Number(isExpelled(node)),
        addresses: counts.get(`${server?.kind}/${server?.id}`) ?? 0,
        away: Number(locationOf(node, world) !== home),
        hash: createHash('sha256').update(`${range} ${node.name}`).digest('hex'),
      };
    })
    .sort(
      (a, b) => a.excluded - b.excluded || a.addresses - b.addresses || a.away - b.away || (a.hash < b.hash ? -1 : 1),
    )
    .map(({ node }) => node);
}

/** By server. An address that is on its way counts at its goal, or addresses that move together would all pick one Node. */
function countOtherAddresses(except: string, world: AddressView): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { range, holder, floatingIp } of [...floatingAddresses(world), ...failoverAddresses(world)]) {
    const id = world.addresses?.movingTo?.(range) ?? holder;
    const server = `${floatingIp ? 'cloud' : 'robot'}/${id}`;
    if (range !== except && id !== undefined) counts.set(server, (counts.get(server) ?? 0) + 1);
  }
  return counts;
}
