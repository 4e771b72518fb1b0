import type { Priority } from '../../../lib/work.js';
import { isAnyAddressStranded } from '../../../plan/service/address/health.js';
import { hasOnlyAddresses, type Spec } from '../../../plan/service/spec.js';
import type { World } from '../../../plan/service/world.js';

/**
 * The priority of all work on a Service. While one of its addresses is on a dead Node, that work is a failover. An
 * address may also have to follow a pod or leave a drained Node, so it never waits behind ordinary work.
 */
export function addressPriority(spec: Spec | undefined, world: () => World): Priority {
  if (!spec || spec.addressRecord.addresses.length === 0) return 'normal';
  if (isAnyAddressStranded(spec, world())) return 'critical';
  return hasOnlyAddresses(spec) ? 'urgent' : 'normal';
}
