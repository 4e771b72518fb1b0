// The Nodes as every load balancer sees them. Each plan of each Service needs this, and it changes only with a Node.
import type { RobotServer } from '../../../hetzner/robot.js';
import type { Node } from '../../../kube/objects.js';
import { rememberLast } from '../../../lib/memo.js';
import { addressesOf, hasTaint, isExpelled, isUnmanaged, SCALE_DOWN_TAINT } from '../../node/marks.js';
import { firstHost } from '../../syntax/ip.js';
import { parseProviderId, type ServerRef } from '../../syntax/provider-id.js';
import type { NodeView } from '../world.js';

export interface RosterEntry {
  node: Node;
  server?: ServerRef;
  /** The keys of the targets that would reach it. */
  keys: string[];
  isUnmanaged: boolean;
  isExpelled: boolean;
  isScalingDown: boolean;
}

export interface Roster {
  /** Oldest first. */
  entries: RosterEntry[];
  /** By target key. Of two Nodes with one address, the newer. */
  nodeNames: ReadonlyMap<string, string>;
  /** Those of them that may stay a target, because Kubernetes does not keep them out of load balancers. */
  holders: ReadonlyMap<string, string>;
}

type RobotServers = Pick<NodeView, 'robotServers'>;

export function rosterOf({ nodes, robotServers }: Pick<NodeView, 'nodes' | 'robotServers'>): Roster {
  return rosterWith(Array.isArray(robotServers) ? robotServers : [])(nodes);
}

const rosterWith = rememberLast((robotServers: RobotServer[]) =>
  rememberLast((nodes: Node[]): Roster => {
    const entries = nodes
      .toSorted((a, b) => a.createdAt - b.createdAt || (a.name < b.name ? -1 : 1))
      .map((node) => ({
        node,
        server: parseProviderId(node.providerId),
        keys: targetKeysOf(node, { robotServers }),
        isUnmanaged: isUnmanaged(node),
        isExpelled: isExpelled(node),
        isScalingDown: hasTaint(node, SCALE_DOWN_TAINT),
      }));
    return { entries, nodeNames: namesByKey(entries), holders: namesByKey(entries.filter((one) => !one.isExpelled)) };
  }),
);

function namesByKey(entries: RosterEntry[]): Map<string, string> {
  return new Map(entries.flatMap(({ node, keys }) => keys.map((key) => [key, node.name])));
}

/** The keys of the targets that would reach this Node. */
export function targetKeysOf(node: Node, world: RobotServers): string[] {
  const server = parseProviderId(node.providerId);
  if (server?.kind === 'cloud') return [`server ${server.id}`];
  const ips = [...(listedIps(server?.id, world) ?? []), ...addressesOf(node, 'InternalIP', 'ExternalIP')];
  return ips.map((ip) => `ip ${ip}`);
}

/** The public addresses that Robot lists for a server. */
export function listedIps(number: number | undefined, { robotServers }: RobotServers): string[] | undefined {
  const server = Array.isArray(robotServers) ? robotServers.find((one) => one.number === number) : undefined;
  return server && [server.ipv4, server.ipv6Range && firstHost(server.ipv6Range)].filter((ip) => ip !== undefined);
}
