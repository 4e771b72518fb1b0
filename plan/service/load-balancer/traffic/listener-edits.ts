// A listener is edited in one call, so a bad health check, destination port or PROXY setting hits all targets at once.
// Such an edit is watched until Hetzner's checks have had their say.
import { isDeepStrictEqual } from 'node:util';
import type { Listener, LoadBalancer } from '../../../../hetzner/load-balancer.js';
import { SECOND } from '../../../../lib/time.js';
import { warning } from '../../../problem.js';
import { annotations } from '../../annotations.js';
import type { Group } from '../group.js';
import type { ListenerUpdate } from '../listener-settings.js';
import { forwardsTo } from '../../ports.js';
import type { AppliedRecord } from '../../record.js';
import { serves } from './health.js';
import { describeTimeout, isOverdue, rollBack, rolledBack, waitSince, type Trial, type TrialPlan } from './trial.js';

/** The fields that can make a port unhealthy, each with what sets it. */
const RISKY = {
  destinationPort: 'the node port',
  proxyProtocol: annotations.proxyProtocol.key,
  checkProtocol: annotations.checkProtocol.key,
  checkPort: annotations.checkPort.key,
  checkInterval: annotations.checkInterval.key,
  checkTimeout: annotations.checkTimeout.key,
  checkRetries: annotations.checkRetries.key,
  checkDomain: annotations.checkDomain.key,
  checkPath: annotations.checkPath.key,
  checkStatusCodes: annotations.checkStatusCodes.key,
  checkTls: annotations.checkTls.key,
} satisfies Partial<Record<keyof Listener, string>>;

type Edit = NonNullable<AppliedRecord['edits']>[string];

const WAIT = { operation: 'watchListenerEdit', condition: 'portHealthy' } as const;
const riskyFields = Object.keys(RISKY) as (keyof typeof RISKY)[];

export interface ListenerTrials extends TrialPlan {
  updates: ListenerUpdate[];
}

/** Each member of a shared load balancer makes and watches the risky edits of its own ports, `ownPorts`. */
export function planListenerTrials(
  loadBalancer: LoadBalancer,
  updates: ListenerUpdate[],
  ownPorts: number[],
  group: Group,
  trial: Trial,
): ListenerTrials {
  const plan: ListenerTrials = { updates: [], changes: [], problems: [], record: {} };
  const edits: AppliedRecord['edits'] = {};
  for (const update of updates) {
    const { port } = update.listener;
    const current = loadBalancer.listeners.find((listener) => listener.port === port);
    const isRisky = current !== undefined && update.differing.some((field) => field in RISKY);
    const isHealthy = serves(loadBalancer.targets, [port]);
    const noted = group.subject.record.edits?.[port];
    const wasAnothers = current && group.members.some((one) => one !== group.subject && forwardsTo(one, current));

    if (!ownPorts.includes(port)) {
      // The other load balancer of a move gets an edit once the published one has borne it.
      const isWatched = (isHealthy && !trial.isPartner) || group.members.some(({ record }) => record.edits?.[port]);
      plan.updates.push(isRisky && isWatched ? { ...update, differing: [] } : update);
    } else if (!current || wasAnothers || trial.timeout === 0) plan.updates.push(update);
    else if (noted?.undone === trial.edit && !trial.isRetry) {
      edits[port] = noted;
      plan.updates.push(putBack(update, current, noted));
      plan.problems.push(
        rolledBack(
          `Port ${port} had no healthy target for ${describeTimeout(trial)} after ${describeEdit(noted, update.listener)}`,
        ),
      );
    } else {
      plan.updates.push(update);
      // The clock starts once the edit is made.
      const edit = isRisky
        ? (noted || isHealthy) && { before: noted?.before ?? riskyPart(current) }
        : noted && watch(loadBalancer, current, noted, group, trial, plan);
      if (edit) edits[port] = edit;
    }
  }
  return { ...plan, record: { edits: Object.keys(edits).length > 0 ? edits : undefined } };
}

/** Adds to `plan`, and returns what is still to be remembered of the edit. */
function watch(
  loadBalancer: LoadBalancer,
  listener: Listener,
  noted: Edit,
  { subject }: Group,
  trial: Trial,
  plan: TrialPlan,
): Edit | undefined {
  const { port, checkInterval = 15, checkRetries = 3, checkTimeout = 10 } = listener;
  if (changedFields(noted, listener).length === 0) return undefined;
  const edit = { before: noted.before, since: noted.since ?? trial.now };
  const checks = loadBalancer.targets.flatMap(({ health = [] }) => health).filter((check) => check.port === port);
  const turnsWithin = { ...trial, timeout: (checkInterval * (checkRetries + 1) + checkTimeout) * SECOND };
  const hasTurned = isOverdue(turnsWithin, edit.since);
  // After that time, a target without a verdict has only just been added, and does not clear the edit.
  const verdicts = checks.filter(({ status }) => !hasTurned || status !== 'unknown');

  if (verdicts.length === 0 || verdicts.some(({ status }) => status !== 'unhealthy')) {
    if (hasTurned) return undefined;
    plan.problems.push({
      ...waitSince(turnsWithin, edit.since, WAIT, 'Watching', `Port ${port} was edited`),
      severity: 'warning',
      isSilent: true,
    });
    return edit;
  }

  const finding = `Port ${port} has no healthy target since ${describeEdit(edit, listener)}`;
  const undoes = subject.options.rollBack === true;
  const message = `${finding}: ${undoes ? `that is undone after ${describeTimeout(trial)}` : `take that back, or mend the targets. ${annotations.rollBack.key} would undo it`}`;
  const isOver = isOverdue(trial, edit.since);
  const wait = { ...waitSince(trial, edit.since, WAIT, 'PortUnhealthyAfterEdit', message), alarming: true };
  plan.problems.push(isOver && !undoes ? warning(wait.reason, message) : wait);
  if (isOver && undoes) {
    const edits = { ...subject.record.edits, [port]: { before: edit.before, undone: trial.edit } };
    plan.changes.push(rollBack(subject.record, 'watchListenerEdit', `the edit of port ${port}`, { edits }));
  }
  return edit;
}

function putBack({ listener, differing, applied }: ListenerUpdate, current: Listener, edit: Edit): ListenerUpdate {
  const harmless = Object.entries(listener).filter(([field]) => !(field in RISKY));
  return {
    listener: { ...Object.fromEntries(harmless), ...edit.before } as unknown as Listener,
    differing: [...differing.filter((field) => !(field in RISKY)), ...changedFields(edit, current)],
    applied,
  };
}

function riskyPart(listener: Listener): Edit['before'] {
  return Object.fromEntries(
    riskyFields.flatMap((field) => (listener[field] === undefined ? [] : [[field, listener[field]]])),
  );
}

function changedFields({ before }: Edit, listener: Listener): (keyof typeof RISKY)[] {
  return riskyFields.filter(
    (field) => field in before && listener[field] !== undefined && !isDeepStrictEqual(before[field], listener[field]),
  );
}

function describeEdit(edit: Edit, listener: Listener): string {
  const fields = changedFields(edit, listener);
  const edits = fields.map(
    (field) => `${RISKY[field]} from ${JSON.stringify(edit.before[field])} to ${JSON.stringify(listener[field])}`,
  );
  return `the change of ${edits.join(', and of ')}`;
}
