import type { Network, Route, Server } from '../hetzner/resources.js';
import type { RouteWrite } from '../hetzner/writes.js';
import type { Condition, Node } from '../kube/objects.js';
import { isSelfInitialized, isUnmanaged, serverOf } from './node/marks.js';
import { hasAddressOf } from './node/match.js';
import { failed, quote, waiting, warning, type Problem } from './problem.js';
import { overlapFinder } from './range-index.js';
import { contains, isIpv4 } from './syntax/ip.js';

export interface RouteWorld {
  network: Network;
  nodes: Node[];
  /** Undefined where nothing is known. */
  server: (id: number) => Server | 'gone' | undefined;
  /** The known Cloud servers that are named like the Node. */
  namesakes: (node: Node) => Server[];
  clusterCidr: string;
  /** Pod ranges of Nodes that have left. */
  released: string[];
}

export interface RouteChange extends RouteWrite {
  /** The Node that the change makes way for or serves. */
  node?: string;
  /** For the removal that corrects a route: the gateway that it is to have. */
  newGateway?: string;
}

export interface RoutePlan {
  /** Removals come first, for they free slots and ranges. */
  changes: RouteChange[];
  problems: Map<string, Problem[]>;
}

interface Wanted extends Route {
  node: string;
}

export function podRanges(node: Node): string[] {
  return node.podCidrs.filter(isIpv4);
}

/**
 * The Cloud server that a Node's pod ranges are routed to. Hetzner cannot route through a vSwitch address, so a Robot
 * Node has none. For a Node that will never have a provider ID, name and address must agree on a server in the network.
 */
export function routedServerId(node: Node, world?: RouteWorld): number | undefined {
  const server = serverOf(node);
  if (server) return server.kind === 'cloud' ? server.id : undefined;
  if (!world || !isSelfInitialized(node)) return undefined;
  const [match, ...others] = world
    .namesakes(node)
    .filter((one) => gatewayOf(one, world.network) !== undefined && hasAddressOf(node, one, world.network.id));
  return others.length === 0 ? match?.id : undefined;
}

/** Without `world`, only a provider ID counts. */
export function isRouted(node: Node, world?: RouteWorld): boolean {
  return podRanges(node).length > 0 && routedServerId(node, world) !== undefined;
}

export function planRoutes(world: RouteWorld): RoutePlan {
  const problems = new Map<string, Problem[]>();
  const report = (node: string, problem: Problem): void =>
    void problems.set(node, [...(problems.get(node) ?? []), problem]);
  const wanted = wantedRoutes(world, report);
  const { routes } = world.network;

  const isWanted = (route: Route): boolean => wanted.get(route.destination)?.gateway === route.gateway;
  const present = new Set(routes.filter(isWanted).map(({ destination }) => destination));
  const missing = [...wanted.values()].filter(({ destination }) => !present.has(destination));

  const changes: RouteChange[] = [];
  const staying: Route[] = [];
  const planRemoval = removalPlanner(missing, world);
  for (const route of routes) {
    const removal = isWanted(route) ? undefined : planRemoval(route);
    if (removal) changes.push(removal);
    else staying.push(route);
  }
  const findObstacle = overlapFinder(staying.filter(({ destination }) => destination !== '0.0.0.0/0'));
  for (const route of missing) {
    const obstacle = findObstacle(route.destination);
    if (obstacle) {
      const message = `Pod range ${route.destination} overlaps the route to ${obstacle.destination} via ${obstacle.gateway}, which is not Lotse's to remove: delete that route, or give the Node another range`;
      report(route.node, failed('FailedToCreateRoute', message));
    } else changes.push({ kind: 'addRoute', ...route });
  }
  return { changes, problems };
}

function wantedRoutes(world: RouteWorld, report: (node: string, problem: Problem) => void): Map<string, Wanted> {
  const { network, clusterCidr } = world;
  const wanted = new Map<string, Wanted>();
  const gateways = new Map(network.routes.map(({ destination, gateway }) => [destination, gateway]));
  for (const node of world.nodes) {
    const server = routedServer(node, world);
    if (!server) continue;
    const gateway = gatewayOf(server, network);
    if (gateway === undefined) {
      const message = `Server ${quote(server.name)} is not in network ${quote(network.name)}, so its pods get no route: attach it`;
      report(node.name, failed('FailedToCreateRoute', message));
      continue;
    }
    for (const destination of podRanges(node)) {
      if (!contains(clusterCidr, destination)) {
        const message = `Pod range ${destination} is outside --cluster-cidr=${clusterCidr}: set the flag to the range that Nodes are given theirs from`;
        report(node.name, warning('ClusterCIDRMisconfigured', message));
      }
      // Of two Nodes with one range, the one that has the route keeps it.
      const route = { node: node.name, destination, gateway };
      const rival = wanted.get(destination);
      const [winner, loser] = rival && gateways.get(destination) !== gateway ? [rival, route] : [route, rival];
      wanted.set(destination, winner);
      if (loser && loser.gateway !== winner.gateway) {
        const message = `Node ${winner.node} has pod range ${destination} too: delete one of the two Nodes`;
        report(loser.node, failed('FailedToCreateRoute', message));
      }
    }
  }
  return wanted;
}

/** Routes carry no labels, so whether one is ours to remove must be told from where it leads. */
function removalPlanner(missing: Wanted[], world: RouteWorld): (route: Route) => RouteChange | undefined {
  const holdersOf = new Map(world.network.routes.map(({ destination }): [string, Node[]] => [destination, []]));
  for (const node of world.nodes) for (const range of node.podCidrs) holdersOf.get(range)?.push(node);
  const replacements = new Map(missing.map((wanted) => [wanted.destination, wanted]));
  const findDisplacing = overlapFinder(missing);
  const released = new Set(world.released);
  const held = heldAddresses(world);

  return (route) => {
    const { destination } = route;
    const removal = { kind: 'removeRoute', ...route } as const;
    const holders = holdersOf.get(destination) ?? [];
    if (holders.some((node) => isInDoubt(node, world))) return undefined;

    const replacement = replacements.get(destination);
    if (replacement) return { ...removal, node: replacement.node, newGateway: replacement.gateway };
    // The route of a current Cloud Node stays even if its server is gone: it goes with the Node.
    if (holders.some((node) => isRouted(node, world))) return undefined;
    // A Robot Node that inherits a range has no use for the route to its last holder.
    const isUnused = holders.every((node) => serverOf(node)?.kind === 'robot');
    if (isUnused && released.has(destination)) return removal;

    if (!contains(world.clusterCidr, destination)) return undefined;
    const displacing = findDisplacing(destination);
    if (displacing && holders.length === 0) return { ...removal, node: displacing.node };
    const isDeadEnd = held !== undefined && !held.has(route.gateway);
    return isDeadEnd ? removal : undefined;
  };
}

/** Whether this Node's route, whatever it is, may be the right one. */
function isInDoubt(node: Node, world: RouteWorld): boolean {
  const id = routedServerId(node, world);
  if (id !== undefined) return world.server(id) === undefined;
  return node.providerId === undefined || isUnmanaged(node);
}

/** Every address that a server has in the network. Undefined unless all of its servers are known. */
function heldAddresses({ network, server: lookUp }: RouteWorld): Set<string> | undefined {
  const servers = network.serverIds.map(lookUp);
  if (servers.includes(undefined)) return undefined;
  const attachments = servers.flatMap((server) => (typeof server === 'object' ? server.networks : []));
  return new Set(attachments.flatMap(({ id, ip, aliases }) => (id === network.id ? [ip, ...aliases] : [])));
}

function routedServer(node: Node, world: RouteWorld): Server | undefined {
  const id = podRanges(node).length > 0 ? routedServerId(node, world) : undefined;
  const server = id === undefined ? undefined : world.server(id);
  return server === 'gone' ? undefined : server;
}

function gatewayOf({ networks }: Server, network: Network): string | undefined {
  return networks.find(({ id }) => id === network.id)?.ip;
}

function hasRoute({ routes }: Network, { destination, gateway }: Route): boolean {
  return routes.some((route) => route.destination === destination && route.gateway === gateway);
}

/** The Node's NetworkUnavailable condition, if it has to change. `problems` are those of its routes. */
export function planNetworkCondition(node: Node, world: RouteWorld, problems: Problem[]): Condition | undefined {
  const server = routedServer(node, world);
  if (!server) return undefined;
  const gateway = gatewayOf(server, world.network) ?? '';
  const type = 'NetworkUnavailable';
  const current = node.networkUnavailable;

  if (podRanges(node).every((destination) => hasRoute(world.network, { destination, gateway }))) {
    // The reason is not compared: Cilium would put its own back after every write.
    const isSet = current?.status === 'False';
    return isSet ? undefined : { type, status: 'False', reason: 'RouteCreated', message: 'Lotse created a route' };
  }
  const problem = problems.find(({ severity }) => severity !== 'warning');
  if (!problem || (current?.status === 'True' && current.message === problem.message)) return undefined;
  return { type, status: 'True', reason: 'NoRouteCreated', message: problem.message };
}

/** A slot can be freed by hand at any time, so the look-ups only thin out to one a minute. */
export function routeLimitReached({ name, routes }: Network, since: number, now: number): Problem {
  const message = `Network ${quote(name)} has reached its limit of ${routes.length} routes: delete a route that is not needed, or set HCLOUD_NETWORK_ROUTES_ENABLED=false and then let the CNI carry pod traffic`;
  const delay = Math.min(Math.max((now - since) / 4, 2000), 60_000);
  return { ...waiting({}, 'FailedToCreateRoute', message, now + delay), alarming: true };
}

export function vSwitchWarning(network: Network): Problem | undefined {
  if (network.exposesRoutesToVSwitch || !network.subnets.some(({ type }) => type === 'vswitch')) return undefined;
  const message = `Network ${quote(network.name)} has a vSwitch subnet, but expose_routes_to_vswitch is off, so Robot servers cannot reach pods on Cloud Nodes through it: run "hcloud network expose-routes-to-vswitch ${network.id}"`;
  return warning('RoutesNotExposedToVSwitch', message);
}

export function describeRouteChange({ kind, destination, gateway, newGateway }: RouteChange): string {
  const correction = newGateway === undefined ? '' : `, to correct it: ${gateway} -> ${newGateway}`;
  return `${kind === 'addRoute' ? 'add' : 'remove'} the route to ${destination} via ${gateway}${correction}`;
}

export function describeCondition({ type, status }: Condition): string {
  return `set ${type} to ${status}`;
}
