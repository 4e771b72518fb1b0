// Whether a new load balancer can be where its Service wants it.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Node } from '../../../kube/objects.js';
import { cloudServerIds, serverOf } from '../../node/marks.js';
import { blocked, failed, quote, type Problem } from '../../problem.js';
import { annotations, type Options } from '../annotations.js';
import type { NewLoadBalancer } from '../changes.js';
import type { Candidate } from './candidates.js';
import type { Group } from './group.js';
import { locate } from './locate.js';
import { describeBadValue } from '../read-annotations.js';
import type { BalancerView } from '../world.js';

/** Whether the plan needs `world.locations`: a create is due, at a place where the project has nothing yet. */
export function needsLocations(group: Group, world: BalancerView): boolean {
  const { location, networkZone } = group.options;
  if (group.invalid.size > 0 || !(location || networkZone)) return false;
  const found = locate(group, world);
  const isMoving = found.kind === 'found' && group.options.move && misplacement(found.loadBalancer, group);
  if (found.kind !== 'absent' && !isMoving) return false;
  for (const one of neighboursIn(world))
    if (location ? one.location === location : one.networkZone === networkZone) return false;
  return true;
}

/** The location or zone that an annotation asks for, if the load balancer is elsewhere. */
export function misplacement(loadBalancer: LoadBalancer, { options, annotated }: Group): string | undefined {
  const place = options.location ? 'location' : 'networkZone';
  const wanted = options[place];
  // The operator's default is for new load balancers, and says nothing about those that exist.
  return wanted && annotated[place] && wanted !== loadBalancer[place] && !/^\d+$/.test(wanted) ? wanted : undefined;
}

/** A bad value must not fall back on the operator's default, nor count as taking a move back. */
export function unreadablePlace({ subject, options }: Group): Problem | undefined {
  const names = options.location ? ['location'] : ['location', 'networkZone'];
  const bad = subject.settings.find((one) => one.value === undefined && names.includes(one.name));
  return bad && blocked('InvalidAnnotation', describeBadValue(bad));
}

/** The problem, if it is plain beforehand that the load balancer cannot be created there. */
export function checkLocation(group: Group, world: BalancerView): Problem | undefined {
  const { options, annotated } = group;
  const unreadable = unreadablePlace(group);
  if (unreadable) return unreadable;
  const name = options.location ? 'location' : 'networkZone';
  const wanted = options[name];
  if (!wanted) return undefined;

  const { locations, network } = world;
  if (!locations) return undefined;
  // All subnets of a network lie in one zone, so whatever is attached to it shows which.
  const attached = network ? Array.from(neighboursIn(world), ({ location }) => location) : [];
  const zone = locations.find((one) => attached.includes(one.name))?.networkZone;
  const possible = locations.filter(({ networkZone }) => zone === undefined || networkZone === zone);
  const valid = [...new Set(possible.map((one) => (name === 'location' ? one.name : one.networkZone)))];
  if (valid.includes(wanted) || (name === 'location' && possible.some(({ id }) => String(id) === wanted)))
    return undefined;

  const setting = annotated[name] === undefined ? annotations[name].variable : annotations[name].key;
  const why = network && zone ? `, for network ${quote(network.name)} is in the zone ${zone}` : '';
  const choices = valid.length > 1 ? `one of ${valid.join(', ')}` : valid.join();
  return blocked('InvalidLocation', `${setting} is ${quote(wanted)}: it must be ${choices}${why}`);
}

/** Where to create a load balancer: as asked, or else where most of its target Nodes are. */
export function choosePlace(
  { location, networkZone }: Options,
  targets: Candidate[],
  world: Pick<BalancerView, 'nodes' | 'server' | 'robotServers'>,
): Pick<NewLoadBalancer, 'location' | 'networkZone'> | undefined {
  if (location) return { location };
  if (networkZone) return { networkZone };
  // A label selector names no Nodes, and a Service may come before the Nodes that it selects.
  const names = new Set(targets.flatMap(({ node }) => node ?? []));
  const nodes = world.nodes.filter(({ name }) => names.size === 0 || names.has(name));
  const counts = new Map<string, number>();
  for (const place of nodes.flatMap((node) => locationOfNode(node, world) ?? []).sort())
    counts.set(place, (counts.get(place) ?? 0) + 1);
  const [best] = [...counts].sort(([, a], [, b]) => b - a);
  return best && { location: best[0] };
}

/** No edit is needed, for a Node that joins cures it. So it is tried again by itself. */
export const noPlace: Problem = failed(
  'LocationMissing',
  `No Node's location is known yet, so the load balancer has no place: wait for a Node, or set ${annotations.location.key} or ${annotations.location.variable}`,
);

function locationOfNode(
  node: Node,
  { server, robotServers }: Pick<BalancerView, 'server' | 'robotServers'>,
): string | undefined {
  const ref = serverOf(node);
  if (ref?.kind === 'cloud') {
    const found = server(ref.id);
    return typeof found === 'object' ? found.location : undefined;
  }
  const found = Array.isArray(robotServers) ? robotServers.find(({ number }) => number === ref?.id) : undefined;
  // Robot names a data centre such as FSN1-DC14.
  return found?.datacenter.split('-')[0]?.toLowerCase();
}

/** The known servers and load balancers in HCLOUD_NETWORK. Without that, the Nodes' servers and all load balancers. */
function* neighboursIn(world: BalancerView): Generator<{ location: string; networkZone?: string }> {
  const { network } = world;
  const isInNetwork = ({ networks }: { networks: { id: number }[] }): boolean =>
    !network || networks.some(({ id }) => id === network.id);
  for (const loadBalancer of world.loadBalancers) if (isInNetwork(loadBalancer)) yield loadBalancer;
  // The network was perhaps last read before the Nodes' servers joined it.
  for (const server of [...(network?.serverIds ?? []), ...cloudServerIds(world.nodes)].map(world.server))
    if (typeof server === 'object' && isInNetwork(server)) yield server;
}
