// A Node may be deleted while a repair has its server off. The server is billed all the same, so the alarm goes on.
import { monotonicNow } from '../../lib/time.js';
import type { Problem } from '../../plan/problem.js';
import { leftOff } from '../../plan/repair/plan.js';
import { parseProviderId } from '../../plan/syntax/provider-id.js';
import type { Context } from '../context.js';
import { reportProblems } from '../events.js';
import { abandoned, countStep, measureNode } from './metrics.js';

/** A server that a repair may have switched off. The workflow remembers it, because the note goes with the Node. */
export interface SwitchedOff {
  uid: string;
  providerId?: string;
  /** Its Node's deletion has been noticed, and the attempt counted as failed. */
  isAbandoned?: boolean;
}

/** The alarm, until the server runs or is gone. */
export async function checkAbandoned(
  context: Context,
  name: string,
  server: SwitchedOff,
): Promise<Problem | undefined> {
  if (!server.isAbandoned) countStep({ kind: 'endRepair', result: 'failed' });
  const isOff = await mayBeOff(context, server).catch(() => true);
  if (isOff) abandoned.set(name, server.providerId);
  else abandoned.delete(name);
  measureNode(name, context.cluster.nodes.get(name));
  if (!isOff) return undefined;

  const alarm = leftOff(server.providerId, 'its Node was deleted');
  await reportProblems(context, { apiVersion: 'v1', kind: 'Node', name, uid: server.uid }, [alarm]);
  return { ...alarm, severity: 'blocked' };
}

/** After a sweep, from its listing. The Node's workflow may never have learnt that the server was off. */
export function clearAbandoned({ cluster, project }: Context): void {
  for (const [name, providerId] of abandoned) {
    const ref = parseProviderId(providerId);
    const server = ref?.kind === 'cloud' ? project().servers.peek(ref.id) : undefined;
    if (ref?.kind !== 'cloud' || (typeof server === 'object' && server.status !== 'running')) continue;
    abandoned.delete(name);
    measureNode(name, cluster.nodes.get(name));
  }
}

async function mayBeOff({ project, robot }: Context, { providerId }: SwitchedOff): Promise<boolean> {
  const ref = parseProviderId(providerId);
  if (ref?.kind === 'cloud') {
    const server = await project().servers.byId(ref.id, monotonicNow());
    return server !== undefined && server.status !== 'running';
  }
  const reply = ref && (await robot?.ask({ kind: 'power', number: ref.id, routine: true }));
  return reply?.kind === 'power' ? !reply.running : reply?.kind === 'unknown';
}
