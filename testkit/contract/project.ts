// What a project holds, and how the suite's part of it is removed.
import { z } from 'zod';
import { messageOf } from '../../lib/errors.js';
import { MINUTE } from '../../lib/time.js';
import { ACCEPTED, AccessDenied, type Api } from './api.js';

/** On all that the suite makes. Its value tells one run from another. */
export const LABEL = 'lotse/contract';

/** In the order of removal: a load balancer holds on to certificates and Primary IPs. */
const ownKinds = ['load_balancers', 'servers', 'certificates', 'primary_ips', 'networks'] as const;
const otherKinds = ['volumes', 'floating_ips', 'firewalls', 'placement_groups', 'ssh_keys', 'zones', 'images'];

export type OwnKind = (typeof ownKinds)[number];

export const resource = z.object({
  id: z.int(),
  name: z.string().nullable(),
  labels: z.record(z.string(), z.string()),
});

export async function requireEmpty(api: Api): Promise<void> {
  const found: string[] = [];
  let hasLeftovers = false;
  for (const kind of [...ownKinds, ...otherKinds]) {
    // Every project sees Hetzner's own images.
    const items = await api.list(kind, resource, kind === 'images' ? 'type=snapshot&type=backup' : '');
    const [first] = items;
    if (first) found.push(`${kind}: ${items.length}, such as ${first.name ?? first.id}`);
    hasLeftovers ||= items.some(({ labels }) => LABEL in labels);
  }
  if (found.length === 0) return;
  const cure = hasLeftovers
    ? 'The command "clean" removes what an earlier run has left.'
    : 'Create a project for this suite alone, and give its token.';
  throw new Error(`The project is not empty (${found.join('; ')}). Nothing was changed. ${cure}`);
}

/** Removes what one run has made or, without `run`, any. Throws if it cannot see all of that gone. */
export async function cleanUp(api: Api, print: (line: string) => void, run?: string): Promise<void> {
  const selector = run === undefined ? LABEL : `${LABEL}=${run}`;
  const printed = new Set<string>();

  /** Gives what it has found, removed or not: only a later look proves that it is gone. */
  async function remove(kind: OwnKind): Promise<string[]> {
    const listed = await api.list(kind, resource, `label_selector=${selector}`);
    // How selectors match is among the guesses, so no deletion rests on one.
    const ours = listed.filter(({ labels }) => LABEL in labels && (run === undefined || labels[LABEL] === run));
    const found: string[] = [];
    for (const { id, name } of ours) {
      const outcome = await api.finish(await api.send(`DELETE /${kind}/${id}`));
      found.push(`${kind}/${id} (${name ?? ''}): ${outcome === ACCEPTED ? 'removed' : outcome}`);
    }
    return found;
  }

  async function pass(): Promise<string[]> {
    const found: string[] = [];
    for (const kind of ownKinds) {
      const lines = await remove(kind).catch((error: unknown) => {
        if (error instanceof AccessDenied) throw error;
        return [messageOf(error)];
      });
      for (const line of lines.filter((one) => !printed.has(one))) {
        printed.add(line);
        print(`  ${line}`);
      }
      found.push(...lines);
    }
    return found;
  }

  print(`Removing all that has the label ${selector}`);
  const left = await api
    .poll(pass, (found) => found.length === 0, 5 * MINUTE)
    .catch((error: unknown) => [messageOf(error)]);
  if (left.length > 0) {
    const cure = `Run the command "clean", or delete what has the label ${LABEL} in Hetzner's console.`;
    throw new Error(`What is left may still cost money: ${left.join('; ')}. ${cure}`);
  }
  print('Nothing is left.');
}
