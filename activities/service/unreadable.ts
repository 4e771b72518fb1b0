// The planner sees only the records that could be read, and would take any other for absent.
import type { Project } from '../../hetzner/project.js';
import type { Unreadable } from '../../hetzner/records.js';
import { isOwnedBy, NAMESPACE_LABEL, SERVICE_LABEL, SHARED_LABEL } from '../../plan/service/labels.js';
import type { Group } from '../../plan/service/load-balancer/group.js';
import { defaultName } from '../../plan/service/load-balancer/ownership.js';

/** Throws if a load balancer or certificate that may be this group's is unreadable. Other Services go on. */
export function requireOwnRecordsReadable({ loadBalancers, certificates }: Project, group: Group): void {
  const odd =
    loadBalancers.unreadable.find((record) => mayServe(record, group)) ??
    certificates.unreadable.find((record) => group.members.some((member) => isOwnedBy(record, member)));
  if (odd) throw odd.error;
}

/** By every way in which a group finds its load balancer: owner, recorded ID, name, sharing, or having been kept. */
function mayServe(record: Unreadable, { members, options, oldest }: Group): boolean {
  const { id, name, labels } = record;
  if (name === (options.name || defaultName(oldest.service))) return true;
  if (options.shared && labels[SHARED_LABEL] === options.shared) return true;
  return members.some(
    (member) =>
      isOwnedBy(record, member) ||
      (id !== undefined && member.record.loadBalancer === id) ||
      (labels[NAMESPACE_LABEL] === member.service.namespace && labels[SERVICE_LABEL] === member.service.name),
  );
}
