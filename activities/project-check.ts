// A token for the wrong project makes every server look gone.
import { MINUTE } from '../lib/time.js';
import { cloudServerIds } from '../plan/node/marks.js';
import type { Sides } from './context.js';

/** Whether this token has shown the server of any Node. A cluster without Cloud Nodes has nothing to go by. */
export function isProjectConfirmed({ cluster, project }: Sides): boolean {
  const ids = cloudServerIds(cluster.nodes.all);
  return ids.length === 0 || ids.some((id) => project().seenServers.has(id));
}

export async function confirmProject(sides: Sides): Promise<boolean> {
  if (!isProjectConfirmed(sides)) await sides.project().servers.all(Date.now() - MINUTE);
  return isProjectConfirmed(sides);
}
