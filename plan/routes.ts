import type { Network, Route, Server } from '../hetzner/resources.js';
import type { Condition, Node } from '../kube/objects.js';
import { holdsPrivately } from './node/machine.js';
import { isUnmanaged, serverOf } from './node/marks.js';
import { failed, quote, waiting, warning, type Problem } from './problem.js';
import { contains, isIpv4, overlaps } from './syntax/ip.js';

export interface RouteWorld {
  network: Network;
  nodes: Node[];
  /** Undefined where nothing is known. */
  server: (id: number) => Server | 'gone' | undefined;
  clusterCidr: string;
  /** Pod ranges of Nodes that have left. */
  released: string[];
}

export interface RouteChange extends Route {
  kind: 'addRoute' | 'removeRoute';
  /** The Node that the change makes way for or serves. */
  node?: string;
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

/** Hetzner cannot route through a vSwitch address, so only Cloud Nodes get routes. */
export function isRouted(node: Node): boolean {
  return serverOf(node)?.kind === 'cloud' && podRanges(node).length > 0;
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
  for (const route of routes) {
    const removal = isWanted(route) ? undefined : planRemoval(route, missing, world);
    if (removal) changes.push(removal);
    else staying.push(route);
  }
  for (const route of missing) {
    const obstacle = staying.find(
      (other) => other.destination !== '0.0.0.0/0' && overlaps(other.destination, route.destination),
    );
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
  for (const node of world.nodes.filter(isRouted)) {
    const server = world.server(serverOf(node)?.id ?? 0);
    if (typeof server !== 'object') continue;
    const gateway = server.networks.find(({ id }) => id === network.id)?.ip;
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
      const [winner, loser] = rival && !hasRoute(network, route) ? [rival, route] : [route, rival];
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
function planRemoval(route: Route, missing: Wanted[], world: RouteWorld): RouteChange | undefined {
  const { destination } = route;
  const removal = { kind: 'removeRoute', ...route } as const;
  const holders = world.nodes.filter((node) => node.podCidrs.includes(destination));
  if (holders.some((node) => isInDoubt(node, world))) return undefined;

  const replacement = missing.find((wanted) => wanted.destination === destination);
  if (replacement) return { ...removal, node: replacement.node };
  // The route of a current Cloud Node stays even if its server is gone: it goes with the Node.
  if (holders.some(isRouted)) return undefined;
  // A Robot Node that inherits a range has no use for the route to its last holder.
  const isUnused = holders.every((node) => serverOf(node)?.kind === 'robot');
  if (isUnused && world.released.includes(destination)) return removal;

  if (!contains(world.clusterCidr, destination)) return undefined;
  const displacing = missing.find((wanted) => overlaps(wanted.destination, destination));
  if (displacing && holders.length === 0) return { ...removal, node: displacing.node };
  return isDeadEnd(route.gateway, world) ? removal : undefined;
}

/** Whether this Node's route, whatever it is, may be the right one. */
function isInDoubt(node: Node, world: RouteWorld): boolean {
  const server = serverOf(node);
  if (server?.kind === 'cloud') return world.server(server.id) === undefined;
  return node.providerId === undefined || isUnmanaged(node);
}

/** True only if every server in the network is known, and none holds the address. */
function isDeadEnd(gateway: string, { network, server: lookUp }: RouteWorld): boolean {
  return network.serverIds
    .map(lookUp)
    .every((server) => server === 'gone' || (server && !holdsPrivately(server, gateway, network.id)));
}

function hasRoute({ routes }: Network, { destination, gateway }: Route): boolean {
  return routes.some((route) => route.destination === destination && route.gateway === gateway);
}

/** The Node's NetworkUnavailable condition, if it has to change. `problems` are those of its routes. */
export function planNetworkCondition(node: Node, world: RouteWorld, problems: Problem[]): Condition | undefined {
  const server = isRouted(node) ? world.server(serverOf(node)?.id ?? 0) : undefined;
  if (typeof server !== 'object') return undefined;
  const gateway = server.networks.find(({ id }) => id === world.network.id)?.ip ?? '';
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
  return { ...waiting('FailedToCreateRoute', message, now + delay), alarming: true };
}

export function vSwitchWarning(network: Network): Problem | undefined {
  if (network.exposesRoutesToVSwitch || !network.subnets.some(({ type }) => type === 'vswitch')) return undefined;
  const message = `Network ${quote(network.name)} has a vSwitch subnet, but expose_routes_to_vswitch is off, so Robot servers cannot reach pods on Cloud Nodes through it: run "hcloud network expose-routes-to-vswitch ${network.id}"`;
  return warning('RoutesNotExposedToVSwitch', message);
}

export function describeRouteChange({ kind, destination, gateway }: RouteChange): string {
  return `${kind === 'addRoute' ? 'add' : 'remove'} the route to ${destination} via ${gateway}`;
}

export function describeCondition({ type, status }: Condition): string {
  return `set ${type} to ${status}`;
}
