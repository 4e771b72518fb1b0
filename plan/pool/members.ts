// Which servers belong to a pool, and which of them are out of date.
import type { Image, Server } from '../../hetzner/resources.js';
import type { Node } from '../../kube/objects.js';
import { choicesOf, furtherGroups } from '../autoscaler/fallback.js';
import { architectureOf, NODE_GROUP_LABEL, type Pool } from '../autoscaler/pool.js';
import { selector, selects } from '../syntax/labels.js';
import { parseProviderId } from '../syntax/provider-id.js';
import { isMadeByCluster, JOINED_LABEL } from './marks.js';
import type { PinnedImage, PoolRecord } from './record.js';

export interface Member {
  server: Server;
  node?: Node;
  isMadeByLotse: boolean;
  /** False for a server in one of the groups that the autoscaler gets for fallbacks, which have sizes of their own. */
  counts: boolean;
  /** Somebody has taken the pool's label off the server in the middle of its rollout. */
  hasLeft: boolean;
}

export interface Inventory {
  clusterId: string;
  servers: Server[];
  nodes: Node[];
}

/**
 * The label is not scoped to a cluster, so a server with it is a member only if it is a Node here or Lotse made it.
 * A server that a rebuild has robbed of its Node stays one, by the record.
 */
export function membersOf(pool: Pool, { clusterId, servers, nodes }: Inventory, record?: PoolRecord): Member[] {
  const rolling = record?.rollout?.server.id;
  const isOnRecord = ({ id }: Server): boolean => id === rolling || record?.erased.includes(id) === true;
  const names = [pool, ...furtherGroups(pool)].map(({ name }) => name);
  const hasLabel = ({ labels }: Server): boolean => names.includes(labels[NODE_GROUP_LABEL] ?? '');
  const nodeOf = nodeFinder(nodes);
  return servers
    .filter((server) => hasLabel(server) || server.id === rolling)
    .map((server) => ({
      server,
      node: nodeOf(server),
      isMadeByLotse: isMadeByCluster(server, clusterId),
      counts: server.labels[NODE_GROUP_LABEL] === pool.name,
      hasLeft: !hasLabel(server),
    }))
    .filter(({ server, node, isMadeByLotse }) => node !== undefined || isMadeByLotse || isOnRecord(server));
}

/** A Node that has just registered has no provider ID yet, and its name is its server's, perhaps with a domain. */
export function nodeFinder(nodes: Node[]): (server: Pick<Server, 'id' | 'name'>) => Node | undefined {
  const index = new Map<number | string, Node>();
  const hostOf = (name: string): string => name.toLowerCase().replace(/\..*/, '');
  // Of two Nodes with one server, the one that is Ready is the live one.
  for (const node of nodes.toSorted((a, b) => Number(a.ready) - Number(b.ready))) {
    const ref = parseProviderId(node.providerId);
    if (ref?.kind === 'cloud') index.set(ref.id, node);
    else if (node.providerId === undefined) index.set(node.name, node).set(hostOf(node.name), node);
  }
  return ({ id, name }) => index.get(id) ?? index.get(name.toLowerCase());
}

/** The only kind of server that is deleted without a drain. */
export function hasNeverJoined({ server, node, isMadeByLotse }: Member): boolean {
  return isMadeByLotse && !node && !(JOINED_LABEL in server.labels);
}

export type Drift = 'image' | 'serverType' | 'revision';

/** A changed boot script is no drift, because join tokens rotate. */
export function driftOf({ server }: Member, pool: Pool, record: PoolRecord): Drift[] {
  const architecture = architectureOf(server.type);
  const drifts: Record<Drift, boolean> = {
    image: !isCurrent(server.image, record.images[architecture], pool.imagesForArch?.[architecture] ?? ''),
    serverType: !choicesOf(pool).some(({ serverType }) => serverType === server.type),
    revision: server.id in record.builtAt,
  };
  return (['image', 'serverType', 'revision'] as const).filter((drift) => drifts[drift]);
}

export function hasRetiredType({ server }: Member, now: number): boolean {
  return (server.typeUnavailableAfter ?? Infinity) <= now;
}

/** The autoscaler resolves a selector for each new server, so its servers may have a newer snapshot than the pool's. */
function isCurrent(image: Image | undefined, pinned: PinnedImage | undefined, reference: string): boolean {
  if (!image || !pinned || image.id === pinned.id || image.name === reference) return true;
  const requirements = selector.parse(reference);
  return image.createdAt > pinned.createdAt && requirements !== undefined && selects(requirements, image.labels);
}
