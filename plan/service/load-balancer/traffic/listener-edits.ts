// A listener is edited in one call, so a bad health check or PROXY setting hits all targets at once. Such an edit is
// watched until Hetzner's checks have had their say, and undone if they all fail.
import type { Listener, LoadBalancer } from '../../../../hetzner/load-balancer.js';
import { SECOND } from '../../../../lib/time.js';
import { warning, type Problem } from '../../../problem.js';
import { advance, type Progress, type Rollout, type Timer } from '../../../rollout.js';
import { annotations } from '../../annotations.js';
import type { Change } from '../../changes.js';
import type { AppliedRecord } from '../../record.js';
import { rollBackStep, rolledBack } from '../../roll-back.js';
import { forwardsTo, type Spec } from '../../spec.js';
import type { Group } from '../group.js';
import type { ListenerUpdate } from '../listener-settings.js';
import { silently, type RolloutContext, type RolloutPlan } from './context.js';
import { roundOfChecks, serves } from './health.js';
import {
  checksHealthPort,
  describeEdit,
  editedFields,
  isRisky,
  restorable,
  riskyPart,
  undoing,
} from './risky-fields.js';

/** How often an edit that failed is tried again because the pods have been replaced. */
const MAX_RETRIES = 2;
/** A sample of the pods is enough to tell when they are replaced, and the record must stay small. */
const MAX_PODS = 16;

type Edit = NonNullable<AppliedRecord['edits']>[string];

interface Situation {
  loadBalancer: LoadBalancer;
  current: Listener;
  /** The update that the Service asks for, and the one that undoes the edit. */
  asked: ListenerUpdate;
  undo: ListenerUpdate;
  edit: Edit;
  spec: Spec;
  /** Short IDs of the Service's ready pods. */
  pods: string[];
  context: RolloutContext;
}

type Phase = 'editing' | 'recovering' | 'watching' | 'failed' | 'undoing' | 'confirming' | 'undone' | 'kept';

/** A phase without steps leaves the listener as the Service asks for it. */
const editListener: Rollout<Situation, ListenerUpdate | Change, Phase> = {
  name: 'editListener',
  phases: {
    editing: { isDone: ({ asked }) => !isPending(asked), next: 'recovering' },
    // A port that was down before the edit shows as down for a round of checks, even if the edit has mended it.
    recovering: {
      timeout: ({ current }) => roundOfChecks(current),
      isDone: (situation) => !situation.edit.wasDown || isUp(situation) || !isEdited(situation),
      next: 'watching',
      onTimeout: 'failed',
      report: watchSilently,
    },
    watching: {
      timeout: ({ current }) => roundOfChecks(current),
      exitEarly: (situation, timer) => (isEdited(situation) && hasFailed(situation, timer) ? 'failed' : undefined),
      isDone: (situation, { isOverdue }) => isOverdue || !isEdited(situation),
      next: 'end',
      report: watchSilently,
    },
    failed: {
      timeout: () => 0,
      exitEarly: (situation) => (canUndo(situation) ? undefined : 'kept'),
      isDone: isUp,
      next: 'end',
      onTimeout: 'undoing',
      rollBack: giveUp,
    },
    undoing: {
      steps: ({ undo }) => [undo],
      isDone: ({ undo }) => !isPending(undo),
      next: 'confirming',
      report: reportUndone,
    },
    // If the port stays down, the edit was not the cause, or the pods need it by now. So it is made again.
    confirming: {
      steps: ({ undo }) => [undo],
      timeout: ({ current }) => roundOfChecks(current),
      isDone: isUp,
      next: 'undone',
      onTimeout: 'kept',
      report: (situation, timer) => {
        const { reason, message } = reportUndone(situation);
        return { ...timer.wait(reason, message), alarming: true };
      },
    },
    // `nextTry` begins anew from these two.
    undone: { steps: ({ undo }) => [undo], isDone: () => false, next: 'end', report: reportUndone },
    kept: {
      isDone: (situation) => !isPending(situation.asked) && (isUp(situation) || !isEdited(situation)),
      next: 'end',
      report: reportOutage,
    },
  },
};

export interface ListenerEdits {
  loadBalancer: LoadBalancer;
  updates: ListenerUpdate[];
  /** Each member of a shared load balancer makes and watches the risky edits of its own ports. */
  ownPorts: number[];
  group: Group;
  /** The IDs of the subject's ready pods. */
  pods: string[];
}

/** Returns the updates as they are to be made. */
export function planListenerEdits(
  { loadBalancer, updates, ownPorts, group, pods }: ListenerEdits,
  context: RolloutContext,
): RolloutPlan & { updates: ListenerUpdate[] } {
  const { subject: spec, members } = group;
  const changes: Change[] = [];
  const problems: Problem[] = [];
  const edits: AppliedRecord['edits'] = {};

  const planPort = (asked: ListenerUpdate): ListenerUpdate => {
    const { port } = asked.listener;
    const current = loadBalancer.listeners.find((listener) => listener.port === port);
    if (!current) return asked;
    if (!ownPorts.includes(port)) {
      // An unpublished load balancer gets an edit after the live one has stayed healthy with it.
      const isWatched = members.some(({ record }) => record.edits?.[port]);
      const isLive = !context.isPartner || members.length > 1;
      const mustWait = isWatched || (isLive && serves(loadBalancer.targets, [port]));
      return isPending(asked) && mustWait ? { ...asked, differing: [] } : asked;
    }
    const wasAnothers = members.some((member) => member !== spec && forwardsTo(member, current));
    if (wasAnothers || context.clock.timeout === 0) return asked;

    const facts = { loadBalancer, current, asked, spec, pods: pods.map((id) => id.slice(-8)), context };
    const edit = nextTry(facts, spec.record.edits?.[port]);
    if (!edit) return asked;
    const undo = undoing(asked, current, restorable(edit, asked.listener, spec.service));
    const { progress, steps, problems: found } = advance(editListener, edit, { ...facts, edit, undo }, context.clock);
    const update = steps.find((step) => 'differing' in step);
    if (progress) edits[port] = { ...edit, ...progress, undone: update && context.edit };
    changes.push(...steps.filter((step) => 'kind' in step));
    problems.push(...found);
    return update ?? asked;
  };
  const planned = updates.map(planPort);
  return { updates: planned, changes, problems, record: { edits: Object.keys(edits).length > 0 ? edits : undefined } };
}

/** The stored try, or a new one. Undefined if there is nothing to watch. */
function nextTry(facts: Omit<Situation, 'edit' | 'undo'>, stored: Edit | undefined): Edit | undefined {
  const { asked, current, spec, pods, context } = facts;
  const sample = pods.length > 0 ? pods.slice(0, MAX_PODS) : undefined;
  const start = (retries?: number, since = context.clock.now): Edit => ({
    phase: 'editing',
    since,
    before: stored?.before ?? riskyPart(current),
    checkedHealthPort: stored ? stored.checkedHealthPort : checksHealthPort(current, spec.record) || undefined,
    edit: context.edit,
    wasDown: isUp(facts) ? undefined : true,
    retries,
    pods: sample,
  });
  if (!stored) return isPending(asked) && isUp(facts) ? start() : undefined;
  if (stored.phase === 'editing' && isPending(asked)) return start(stored.retries, stored.since);

  const isAskedAnew = stored.edit !== context.edit || context.isRetry;
  if (isAskedAnew && isPending(asked)) return start();
  if (isAskedAnew && stored.undone) return undefined;

  // Pods may follow an edit late, such as those that are to expect the PROXY protocol.
  const { retries = 0, pods: former = sample } = stored;
  const hasGivenUp = stored.undone !== undefined || (stored.phase === 'kept' && !isUp(facts));
  const areReplaced = pods.length > 0 && !former?.some((pod) => pods.includes(pod));
  if (hasGivenUp && areReplaced && retries < MAX_RETRIES) return start(retries + 1);
  return { ...stored, edit: context.edit, pods: former };
}

function isPending({ differing }: ListenerUpdate): boolean {
  return differing.some(isRisky);
}

function isEdited({ edit, current }: Situation): boolean {
  return editedFields(edit.before, current).length > 0;
}

function isUp({ loadBalancer, current }: Pick<Situation, 'loadBalancer' | 'current'>): boolean {
  return serves(loadBalancer.targets, [current.port]);
}

function hasFailed({ loadBalancer, current }: Situation, { isOverdue }: Timer): boolean {
  const checks = loadBalancer.targets.flatMap(({ health = [] }) => health).filter(({ port }) => port === current.port);
  // After a whole round, a target without a verdict has only just been added, and does not clear the edit.
  const verdicts = checks.filter(({ status }) => !isOverdue || status !== 'unknown');
  return verdicts.length > 0 && verdicts.every(({ status }) => status === 'unhealthy');
}

function canUndo({ spec, undo }: Situation): boolean {
  return spec.options.rollBack !== false && isPending(undo);
}

function giveUp({ spec: { record }, current: { port }, edit, pods, context }: Situation, following?: Progress): Change {
  // If the edit has failed with new pods already, another try waits for newer ones.
  const areSame = edit.pods?.some((pod) => pods.includes(pod));
  const undone = { ...edit, ...following, undone: context.edit, pods: areSame ? edit.pods : pods.slice(0, MAX_PODS) };
  return rollBackStep(record, `the edit of port ${port}`, { edits: { ...record.edits, [port]: undone } });
}

/** Looks several times between two checks, since the port is down from their failure until Lotse sees it. */
function watchSilently({ current: { port, checkInterval = 15 }, context }: Situation, timer: Timer): Problem {
  const wait = timer.wait('Watching', `Port ${port} was edited`);
  const retryAt = Math.min(wait.retryAt ?? Infinity, context.clock.now + (checkInterval * SECOND) / 3);
  return silently({ ...wait, retryAt });
}

function reportUndone({ asked: { listener }, edit }: Situation): Problem {
  return rolledBack(`Port ${listener.port} had no healthy target after ${describeEdit(edit.before, listener)}`);
}

function reportOutage({ asked: { listener }, edit, spec }: Situation, timer: Timer): Problem {
  const cure =
    spec.options.rollBack === false
      ? `${annotations.rollBack.key} is "false", so take that back yourself, or mend the targets`
      : "undoing that does not help, so check the Service's pods and the Nodes' firewall";
  const message = `Port ${listener.port} has no healthy target since ${describeEdit(edit.before, listener)}: ${cure}`;
  if (timer.isOverdue) return warning('PortUnhealthyAfterEdit', message);
  return { ...timer.wait('PortUnhealthyAfterEdit', message), alarming: true };
}
