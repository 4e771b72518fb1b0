// What Lotse itself has seen of each Node's health.
import type { Cluster } from '../../kube/cluster.js';
import type { Node } from '../../kube/objects.js';
import { monotonicNow, toWallTime } from '../../lib/time.js';
import { nodeHealth } from '../../plan/node/health.js';
import { hasTaint, serverOf, SHUTDOWN_TAINT } from '../../plan/node/marks.js';
import type { Clients } from '../context.js';
import type { HealthNote } from '../report.js';

/** When each Node last arrived, turned Ready or stopped being Ready, by name and on the monotonic clock. */
const turns = new WeakMap<Cluster, Map<string, number>>();

export function followReadiness({ cluster }: Clients): void {
  const turnedAt = new Map<string, number>();
  turns.set(cluster, turnedAt);
  cluster.nodes.onChange((before, after) => {
    if (!after) turnedAt.delete(before?.name ?? '');
    else if (before?.ready !== after.ready || before.uid !== after.uid) turnedAt.set(after.name, monotonicNow());
  });
}

/**
 * Since when Lotse has seen the Node as Ready or not Ready as it is now, without a break. It does not rest on the Node's
 * own `lastTransitionTime`, which comes from the kubelet's clock. Undefined in a command, which watches nothing.
 */
export function seenUnchangedSince({ cluster }: Clients, { name }: Node): number | undefined {
  const { watchedSince } = cluster.nodes;
  if (watchedSince === 0) return undefined;
  const since = Math.max(watchedSince, turns.get(cluster)?.get(name) ?? 0);
  return Math.min(toWallTime(since), Date.now());
}

export function healthNote(clients: Clients, node: Node, isServerOff: boolean): HealthNote {
  const now = Date.now();
  const since = new Date(seenUnchangedSince(clients, node) ?? now).toISOString();
  return { health: { ...nodeHealth(node, isServerOff), since, checkedAt: new Date(now).toISOString() } };
}

/** Costs a request only if the last answer about a Cloud server contradicts a Node that is Ready. */
export async function isServerKnownOff({ project }: Clients, node: Node): Promise<boolean> {
  const ref = serverOf(node);
  const { servers } = project();
  const known = ref?.kind === 'cloud' ? servers.peek(ref.id) : undefined;
  if (typeof known !== 'object') return !node.ready && hasTaint(node, SHUTDOWN_TAINT);
  if (known.status !== 'off' || !node.ready) return known.status === 'off';
  const fresh = await servers.byId(known.id, monotonicNow()).catch(() => undefined);
  return fresh?.status === 'off';
}
