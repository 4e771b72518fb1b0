// What the rollouts of one load balancer go by.
import type { LoadBalancer } from '../../../../hetzner/load-balancer.js';
import type { Problem } from '../../../problem.js';
import type { Clock } from '../../../rollout.js';
import { targetKey, type SyncProgress, type Plan } from '../../changes.js';
import type { AppliedRecord } from '../../record.js';
import { asksForRetry, clockOf, editOf } from '../../roll-back.js';
import type { BalancerView } from '../../world.js';
import type { Group } from '../group.js';
import { isPrivate } from './health.js';

export interface RolloutContext {
  /** How far the rollouts have come. For a shared load balancer, its oldest member keeps that. */
  record: AppliedRecord;
  /** Only that member's whole passes begin, advance and undo a rollout. Others just keep out of its way. */
  leads: boolean;
  /** The same for drains, which also go on in passes that only follow Nodes. */
  keepsRecord: boolean;
  /** It is the unpublished one of two load balancers. */
  isPartner: boolean;
  clock: Clock;
  /** The hash of all that is asked for. */
  edit: string;
  /** An operator asks for another try. */
  isRetry: boolean;
  /** What was undone, as long as it is to stay so. */
  undone?: AppliedRecord['undone'];
}

/** With the fields of the record that must be stored before the changes are made. */
export interface RolloutPlan extends Plan {
  record: Partial<AppliedRecord>;
}

export function rolloutContext(
  { id, targets }: LoadBalancer,
  group: Group,
  world: Pick<BalancerView, 'now' | 'pauses' | 'policy' | 'network'>,
  pass: SyncProgress & { isPartner?: boolean },
): RolloutContext {
  const { subject, members } = group;
  // A Service that is still joining a shared load balancer may be the oldest member, but its record is about its own.
  const isJoining = pass.isPartner === true && members.length > 1;
  const settled = members.find((one) => one.record.loadBalancer === id && !(isJoining && one === subject));
  const { record, service } = settled ?? group.oldest;
  const { undone } = record;
  const edit = editOf(group, world);
  const isRetry = asksForRetry(pass);
  const { nodesOnly, isPartner = false } = pass;
  const isKeeper = service.uid === subject.service.uid && !isPartner;
  const leads = isKeeper && !nodesOnly;
  const keepsRecord = leads || (isKeeper && record.loadBalancer === id);

  // Another try must not begin while the last one's target is still broken, or it would break a second one.
  const isPuttingBack =
    record.network?.phase === 'returning' ||
    targets.some((one) => targetKey(one) === undone?.target && isPrivate(one) !== undone.private);
  // An edit with a bad value is no reason for another try.
  const staysUndone = isPuttingBack || group.invalid.size > 0 || (undone?.edit === edit && !(isRetry && leads));
  return {
    record,
    leads,
    keepsRecord,
    isPartner,
    clock: clockOf(group, world),
    edit,
    isRetry,
    undone: staysUndone ? undone : undefined,
  };
}

/** For a routine wait: the workflow looks again when it ends, but the Service does not show as waiting. */
export function silently(wait: Problem): Problem {
  return { ...wait, severity: 'warning', isSilent: true };
}
