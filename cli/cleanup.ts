// `lotse cleanup`.
import { writeFloatingIp } from '../hetzner/floating-ips.js';
import type { Project } from '../hetzner/project.js';
import { deleteServer } from '../hetzner/servers.js';
import { writeChange } from '../hetzner/writes.js';
import { messageOf } from '../lib/errors.js';
import { quote } from '../plan/problem.js';
import { planCleanup, type CleanupPlan } from '../plan/resources/cleanup.js';
import { totalPrice, type Resource } from '../plan/resources/inventory.js';
import { withInventory, type Inventory, type InventoryOptions } from './inventory.js';
import { perMonth, print, remark } from './output.js';
import { showProgress } from './progress.js';
import { resourceTable } from './resources.js';

export interface CleanupOptions extends InventoryOptions {
  yes?: boolean;
  force?: boolean;
  includeKept?: boolean;
}

interface Outcome extends CleanupPlan {
  deleted: Resource[];
  /** Why something in `toDelete` is still there. */
  errors: string[];
}

export function cleanup(flags: string[], options: CleanupOptions): Promise<number> {
  return withInventory(flags, options, async (inventory) => {
    const plan = planCleanup(inventory.resources, options);
    const outcome = options.yes ? await carryOut(plan, inventory, options) : { ...plan, deleted: [], errors: [] };
    const { clusterId, currency } = inventory;
    print({ clusterId, currency, ...outcome }, options, () => render(outcome, currency));
    for (const error of outcome.errors) remark(`lotse: ${error}`);
    return outcome.errors.length > 0 ? 1 : outcome.toDelete.length > 0 ? 2 : 0;
  });
}

async function carryOut(plan: CleanupPlan, inventory: Inventory, options: CleanupOptions): Promise<Outcome> {
  // One sign of life stops everything, for it suggests that the cluster is not gone after all.
  const refusal = whyRefused(plan.toDelete, options);
  if (refusal) return { ...plan, deleted: [], errors: [`nothing was deleted, because ${refusal}`] };

  const outcome: Outcome = { toDelete: [], skipped: plan.skipped, deleted: [], errors: [] };
  for (const [index, resource] of plan.toDelete.entries()) {
    showProgress(`Deleting ${titleOf(resource)} (${index + 1} of ${plan.toDelete.length})`);
    try {
      // Minutes can pass between the listing and a deletion, and a Service may have claimed it meanwhile.
      const fresh = await inventory.reread(resource);
      const { toDelete, skipped } = planCleanup(fresh ? [fresh] : [], options);
      outcome.skipped.push(...skipped);
      if (toDelete.length === 0) continue;
      const lateRefusal = whyRefused(toDelete, options);
      if (lateRefusal) throw new Error(lateRefusal);
      await remove(inventory.project, resource);
      outcome.deleted.push(resource);
    } catch (error) {
      outcome.toDelete.push(resource);
      outcome.errors.push(`${titleOf(resource)} could not be deleted: ${messageOf(error)}`);
    }
  }
  return outcome;
}

function whyRefused(resources: Resource[], { force }: CleanupOptions): string | undefined {
  const signs = resources.flatMap((one) => (one.signOfLife ? `${titleOf(one)} ${one.signOfLife}` : []));
  return force || signs.length === 0
    ? undefined
    : `${signs.join(', and ')}. If you are sure that nobody needs any of that, add --force`;
}

async function remove(project: Project, { kind, id, name }: Resource): Promise<void> {
  const unguarded = (): void => undefined;
  switch (kind) {
    case 'load-balancer':
      return writeChange(project, { kind: 'delete', id, name }, unguarded);
    case 'server':
      return deleteServer(project, id, unguarded);
    case 'floating-ip': {
      // Hetzner refuses to delete one that is assigned.
      const current = project.floatingIps.peek(id);
      const isAssigned = typeof current === 'object' && current.server !== undefined;
      if (isAssigned) await writeFloatingIp(project, { kind: 'unassign', id }, unguarded);
      return writeFloatingIp(project, { kind: 'delete', id }, unguarded);
    }
    case 'certificate':
      // It has no label for its cluster, so it is listed only while it is in use.
      throw new Error('a certificate is never an orphan');
  }
}

function render({ toDelete, deleted, skipped, errors }: Outcome, currency?: string): string[] {
  const section = (title: string, resources: Resource[]): string[] => {
    const heading = `${title}, which saves ${totalPrice(resources).net.toFixed(2)} ${perMonth(currency)}:`;
    return resources.length > 0 ? [heading, ...resourceTable(resources), ''] : [];
  };
  const ending =
    toDelete.length === 0
      ? 'Nothing is left to delete.'
      : errors.length === 0 && 'Nothing was deleted. Add --yes to do so.';
  return [
    ...section('Deleted', deleted),
    ...section('To delete', toDelete),
    ...skipped.map((one) => `Skipped ${titleOf(one)}: ${one.reason}`),
    ...(ending ? [ending] : []),
  ];
}

function titleOf({ kind, name }: Resource): string {
  return `${kind} ${quote(name)}`;
}
