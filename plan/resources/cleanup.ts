// What `lotse cleanup` deletes, and why it leaves the rest.
import type { Resource } from './inventory.js';

export interface CleanupPlan {
  toDelete: Resource[];
  /** Unused, but not to be deleted. */
  skipped: (Resource & { reason: string })[];
}

export function planCleanup(resources: Resource[], { includeKept = false }: { includeKept?: boolean }): CleanupPlan {
  const plan: CleanupPlan = { toDelete: [], skipped: [] };
  for (const resource of resources.filter(({ status }) => status !== 'in use')) {
    const reason = whySkipped(resource, includeKept);
    if (reason === undefined) plan.toDelete.push(resource);
    else plan.skipped.push({ ...resource, reason });
  }
  return plan;
}

function whySkipped(resource: Resource, includeKept: boolean): string | undefined {
  const { kind, id, status, owners } = resource;
  if (resource.isClaimed) return `${owners.join(', ')} still holds it`;
  if (!resource.createdByLotse) {
    return `it is not marked as created by Lotse. If nobody needs it, run: hcloud ${kind} delete ${id}`;
  }
  if (resource.protected) {
    // Hetzner changes a server's two protections only together.
    const protections = kind === 'server' ? 'delete rebuild' : 'delete';
    return `it has delete protection. To lift that, run: hcloud ${kind} disable-protection ${id} ${protections}`;
  }
  return status === 'kept' && !includeKept ? 'it was kept on purpose. Pass --include-kept to delete it' : undefined;
}
