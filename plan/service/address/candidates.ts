// Which Nodes can hold an address, and which of them is best.
import { createHash } from 'node:crypto';
import type { Node } from '../../../kube/objects.js';
import { annotations } from '../annotations.js';
import { isExpelled } from '../load-balancer/candidates.js';
import type { Spec } from '../spec.js';
import type { World } from '../world.js';
import { hasTaint, isUnmanaged, SCALE_DOWN_TAINT } from '../../node/marks.js';
import { some } from '../../problem.js';
import { isBeingRepaired } from '../../repair/record.js';
import { selects } from '../../syntax/labels.js';
import { parseProviderId } from '../../syntax/provider-id.js';
import { familyOf, serverFor, type Address, type Family } from './address.js';

/** Says what speaks against a Node, if anything. */
export type Objection = (node: Node) => string | undefined;

export const whyUnfit: Objection = (node) => {
  if (!node.ready) return 'not Ready';
  if (node.deleting || hasTaint(node, SCALE_DOWN_TAINT)) return 'being removed';
  if (isBeingRepaired(node)) return 'being repaired';
  return node.cordoned ? 'cordoned' : undefined;
};

/** All of a Node that bears on its holding an address. */
export function holderInputs(node: Node | undefined): unknown {
  return node && [node.uid, node.providerId, node.labels, whyUnfit(node)];
}

export function whyOutOfReach(address: Address, world: World): Objection {
  const { floatingIp, range, holder } = address;
  const why = floatingIp ? whyOutOfCloudReach(floatingIp, world) : whyOutOfRobotReach(familyOf(range), world);
  // That it has the address proves that it can, whatever is known of its server.
  return (node) => (holder !== undefined && serverFor(address, node) === holder ? undefined : why(node));
}

/** Without a zone, for a Floating IP that is yet to be created. */
export function whyOutOfCloudReach(
  { family, networkZone }: { family: Family; networkZone?: string },
  world: World,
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

function whyOutOfRobotReach(family: Family, { robotServers }: World): Objection {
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
export function whyNoPod({ service }: Spec, world: World): Objection {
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

export function locationOf({ providerId }: Node, world: World): string | undefined {
  const ref = parseProviderId(providerId);
  const server = ref?.kind === 'cloud' ? world.server(ref.id) : undefined;
  return typeof server === 'object' ? server.location : undefined;
}

/**
 * The best first: one that is not excluded from load balancers, then one at `home`, where routing is best. A hash of
 * `seed` spreads the addresses over the rest, and gives every Service and every plan the same answer.
 */
export function ranked(nodes: Node[], seed: string, home: string | undefined, world: World): Node[] {
  const rankOf = (node: Node): string => {
    const hash = createHash('sha256').update(`${seed} ${node.name}`).digest('hex');
    return `${Number(isExpelled(node))}${Number(locationOf(node, world) !== home)}${hash}`;
  };
  return nodes
    .map((node) => ({ node, rank: rankOf(node) }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1))
    .map(({ node }) => node);
}
