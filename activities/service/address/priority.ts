import type { Priority } from '../../../lib/work.js';
import { hasAddressOutage } from '../../../plan/service/address/health.js';
import { hasOnlyAddresses, type Spec } from '../../../plan/service/spec.js';
import type { World } from '../../../plan/service/world.js';

/**
 * The priority of all work on a Service. While one of its addresses serves nobody, that work is a failover. An address
 * that still serves may be on a Node that is being drained, so it does not wait behind ordinary work either.
 */
export function addressPriority(spec: Spec | undefined, world: () => World): Priority {
  if (!spec || spec.addressRecord.addresses.length === 0) return 'normal';
  if (hasAddressOutage(spec, world())) return 'critical';
  return hasOnlyAddresses(spec) ? 'urgent' : 'normal';
}
