import type { Reference } from './actions.js';
import type { Location } from './catalog.js';
import { ApiError } from './errors.js';
import type { Project } from './project.js';
import type { PrimaryIpRecord } from './records.js';
import type { Kind } from './resource-endpoints.js';

export interface PrimaryIp extends PrimaryIpRecord {
  assignee_id: number | null;
  assignee_type: string;
  dns_ptr: never[];
  protection: { delete: boolean };
}

function assigneeOf(project: Project, { id, type }: PrimaryIpRecord): Reference | undefined {
  const loadBalancer = project.loadBalancers.all().find(({ publicNet }) => publicNet[type].id === id);
  if (loadBalancer) return { id: loadBalancer.id, type: 'load_balancer' };
  const server = project.servers.all().find((candidate) => candidate[type]?.id === id);
  return server && { id: server.id, type: 'server' };
}

export const primaryIps: Kind<PrimaryIpRecord, PrimaryIp> = {
  name: 'primary_ip',
  of: (project) => project.primaryIps,
  view(project, primaryIp) {
    const assignee = assigneeOf(project, primaryIp);
    const assignment = { assignee_id: assignee?.id ?? null, assignee_type: assignee?.type ?? 'server' };
    return { ...primaryIp, ...assignment, dns_ptr: [], protection: { delete: false } };
  },
};

export function assignablePrimaryIp(
  project: Project,
  id: number,
  type: 'ipv4' | 'ipv6',
  location: Location,
): PrimaryIpRecord {
  const primaryIp = project.primaryIps.get(id);
  if (primaryIp.type !== type) throw new ApiError('primary_ip_version_mismatch', `Primary IP ${id} is not ${type}`);
  if (assigneeOf(project, primaryIp)) throw new ApiError('primary_ip_assigned', `Primary IP ${id} is assigned`);
  if (primaryIp.blocked) throw new ApiError('primary_ip_blocked', `Primary IP ${id} is blocked`);
  if (primaryIp.location.id !== location.id) {
    throw new ApiError('primary_ip_location_mismatch', `Primary IP ${id} is in ${primaryIp.location.name}`);
  }
  return primaryIp;
}

/** Of a deleted resource's addresses, the Primary IPs with `auto_delete` go with it. */
export function releasePrimaryIps(project: Project, addresses: ({ id: number | null } | null)[]): void {
  for (const { id, auto_delete } of project.primaryIps.all()) {
    if (auto_delete && addresses.some((address) => address?.id === id)) project.primaryIps.remove(id);
  }
}
