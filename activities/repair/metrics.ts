import type { Node } from '../../kube/objects.js';
import { metrics } from '../../lib/metrics.js';
import { hasRepairGivenUp } from '../../plan/repair/brakes.js';
import type { RepairChange } from '../../plan/repair/change.js';
import { isFenced } from '../../plan/repair/marks.js';
import { isBeingRepaired, mayBeSwitchedOff } from '../../plan/repair/record.js';

/** The provider IDs of Nodes that were deleted while a repair had their server off, by name, while it stays off. */
export const abandoned = new Map<string, string | undefined>();

export function countStep({ kind, result }: Pick<RepairChange, 'kind' | 'result'>): void {
  if (kind === 'fence') metrics.fencings.inc();
  if (result && result !== 'recovered') metrics.repairs.inc({ result });
}

/** From the Node alone, so that the alerts hold while Hetzner or Temporal is away. `node` is absent once it is deleted. */
export function measureNode(name: string, node?: Node): void {
  const states = {
    fenced: node && isFenced(node),
    repairing: node && isBeingRepaired(node),
    powered_off: abandoned.has(name) || (node && mayBeSwitchedOff(node)),
    given_up: node && hasRepairGivenUp(node),
  };
  for (const [state, holds] of Object.entries(states)) {
    if (holds) metrics.repairState.set({ name, state }, 1);
    else metrics.repairState.remove({ name, state });
  }
}
