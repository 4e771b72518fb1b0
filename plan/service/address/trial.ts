// A load balancer that is bought to replace addresses is on trial: unless it serves in time, it is deleted again.
import type { Change, PassState, Plan } from '../changes.js';
import type { Group } from '../load-balancer/group.js';
import type { Location } from '../load-balancer/locate.js';
import type { Spec } from '../spec.js';
import {
  asksForRetry,
  describeTimeout,
  editOf,
  isOverdue,
  lastPauseEnd,
  nextLook,
  rolledBack,
  timeoutOf,
  waitSince,
} from '../load-balancer/traffic/trial.js';
import type { World } from '../world.js';
import { waiting, type Problem } from '../../problem.js';
import type { Goal } from './goal.js';
import { OPERATION } from './handover.js';
import { addressCondition, type AddressRecord } from './record.js';
import { othersInStatus } from './status.js';

/** Never one that was adopted or published, or that has a Primary IP: somebody relies on its addresses. */
export function isOnTrial(spec: Spec, goal: Goal, location: Location): boolean {
  const { primaryIpv4, primaryIpv6, deleteProtection } = spec.options;
  if (othersInStatus(spec).length > 0 || primaryIpv4 || primaryIpv6 || deleteProtection) return false;
  if (location.kind === 'absent') return goal.by === 'balancer' && goal.former.length > 0;
  return location.kind === 'found' && location.ownership === 'owned' && spec.addressRecord.balancerOnTrial === true;
}

/** The wait for a load balancer to take over, and the step that gives it up. */
export function planAwaiting(group: Group, record: AddressRecord, world: World): Plan {
  const { addresses, balancerAwaitedAt, balancerOnTrial } = record;
  if (balancerAwaitedAt === undefined) return { changes: [], problems: [] };
  const message = `The load balancer takes over from ${addresses.map(({ ip }) => ip).join(' and ')} once it has a healthy target on every port`;
  const wait = { operation: OPERATION, condition: 'replacementHealthy' } as const;
  const clock = { now: world.now, timeout: timeoutOf(group) };
  if (!balancerOnTrial || clock.timeout === 0)
    return { changes: [], problems: [waiting(wait, 'Moving', message, nextLook(clock, balancerAwaitedAt))] };

  const since = Math.max(balancerAwaitedAt, lastPauseEnd(group, world) ?? 0);
  const undone = addressCondition({ ...record, balancerAwaitedAt: undefined, undoneEdit: editOf(group, world) });
  const what = 'the move to a load balancer';
  const rollBack: Change = { kind: 'rollBack', operation: OPERATION, what, patch: { setConditions: [undone] } };
  return {
    changes: isOverdue(clock, since) ? [rollBack] : [],
    problems: [waitSince(clock, since, wait, 'Moving', message)],
  };
}

/** A move that was given up stays so until the Service is edited, or an operator asks for another try. */
export function whyUndone(group: Group, world: World, pass: PassState): Problem | undefined {
  if (group.subject.addressRecord.undoneEdit !== editOf(group, world) || asksForRetry(pass)) return undefined;
  const timeout = describeTimeout({ timeout: timeoutOf(group) });
  return rolledBack(`The new load balancer did not serve every port within ${timeout}`);
}
