// The steps of fencing and repair.
import type { NodePatch } from '../../kube/cluster.js';
import { nodeWorkflowId } from '../../lib/workflow-ids.js';
import { hasTaint } from '../node/marks.js';
import { stepFor } from '../step.js';
import { MAX_ATTEMPTS } from './brakes.js';
import type { RepairChange, RepairStep, Result } from './change.js';
import { FENCE, isOurFence, NO_SCALE_DOWN_ANNOTATION, OWNS_NO_SCALE_DOWN_ANNOTATION } from './marks.js';
import { isBeingRepaired, RECORD_ANNOTATION, recordOf, recordPatch, type Phase, type RepairRecord } from './record.js';
import type { ServerFacts } from './server.js';
import type { Situation } from './situation.js';

/** Begins an attempt, or makes up for a request that never reached Hetzner. */
export function cutPower(situation: Situation, server: ServerFacts): RepairStep {
  const { node } = situation;
  const [kind, phase, verb] =
    server.restart === 'reset'
      ? (['reset', 'resetting', 'reset'] as const)
      : (['powerOff', 'poweringOff', 'power off'] as const);
  const description = `${verb} server ${node.providerId} to repair the Node`;
  const request = nextRequest(situation, phase, server);
  if (isBeingRepaired(node)) return step(situation, description, { kind, patch: note(situation, phase, { request }) });

  const attempts = (recordOf(node)?.attempts ?? 0) + 1;
  // The autoscaler removes a Node that has not been Ready for 20 minutes, and would do so in mid-repair.
  const noted = note(situation, phase, { request, attempts });
  const patch = NO_SCALE_DOWN_ANNOTATION in node.annotations ? noted : withNoScaleDown(noted, 'true');
  const message = `Node ${node.name} is not Ready, so Lotse is going to ${verb} its server ${node.providerId} (attempt ${attempts} of ${MAX_ATTEMPTS})`;
  return step(situation, description, { kind, patch, event: { type: 'Warning', reason: 'RepairStarted', message } });
}

/** The caller has just read that the server is off. Another's taint does the same work, and stays theirs. */
export function fence(situation: Situation): RepairStep {
  const { node } = situation;
  const { request } = recordOf(node) ?? {};
  const patch = isBeingRepaired(node) ? note(situation, 'draining', { request }) : note(situation, 'off');
  if (hasTaint(node, FENCE.key)) return step(situation, 'note that the server is off', { kind: 'noteServer', patch });
  const message = `Node ${node.name} gets the taint ${FENCE.key}, because its server ${node.providerId} is off: its pods and volumes are free to move`;
  return step(situation, 'fence the Node with the out-of-service taint', {
    kind: 'fence',
    patch: { ...patch, taints: [...node.taints, FENCE] },
    event: { type: 'Warning', reason: 'NodeFenced', message },
  });
}

/** `left` is what has not left the Node. */
export function powerOn(situation: Situation, server: ServerFacts, left?: string): RepairStep {
  const { providerId } = situation.node;
  const request = nextRequest(situation, 'poweringOn', server);
  const message = `Lotse is going to power on server ${providerId}${left ? `, without waiting longer for ${left}` : ''}`;
  return step(situation, `power on server ${providerId}`, {
    kind: 'powerOn',
    patch: note(situation, 'poweringOn', { request }),
    event: request.tries > 1 ? undefined : { type: left ? 'Warning' : 'Normal', reason: 'PoweringOn', message },
  });
}

export function noteServer(situation: Situation, phase: 'off' | 'running' | 'draining' | 'booting'): RepairStep {
  const patch = note(situation, phase, phase === 'draining' ? { request: recordOf(situation.node)?.request } : {});
  return step(situation, `note that the server is ${phase === 'draining' ? 'off' : phase}`, {
    kind: 'noteServer',
    patch,
  });
}

export function liftTaint(situation: Situation): RepairStep {
  const { node } = situation;
  const noted = isBeingRepaired(node) || recordOf(node)?.phase === 'recovered' ? {} : note(situation, 'running');
  const message = `Node ${node.name} loses the taint ${FENCE.key}, because its server ${node.providerId} runs again`;
  return step(situation, 'lift the out-of-service taint', {
    kind: 'liftTaint',
    patch: { ...noted, taints: node.taints.filter((taint) => !isOurFence(taint)) },
    event: { type: 'Normal', reason: 'FenceLifted', message },
  });
}

const ENDINGS = {
  recovered: { type: 'Normal', reason: 'NodeRepaired', verb: 'end' },
  failed: { type: 'Warning', reason: 'RepairFailed', verb: 'give up' },
  cancelled: { type: 'Normal', reason: 'RepairCancelled', verb: 'cancel' },
} as const;

export function endRepair(situation: Situation, result: Result, why: string): RepairStep {
  const { node } = situation;
  const { attempts = 1 } = recordOf(node) ?? {};
  const { verb, ...event } = ENDINGS[result];
  const counted = { attempts: result === 'cancelled' ? Math.max(attempts - 1, 0) : attempts };
  const noted = note(situation, result === 'recovered' ? 'recovered' : 'running', counted);
  return step(situation, `${verb} the repair, because ${why}`, {
    kind: 'endRepair',
    patch: allowingScaleDown(situation, noted),
    event: { ...event, message: `Attempt ${attempts} to repair Node ${node.name} is over, because ${why}` },
    result,
  });
}

export function forget(situation: Situation): RepairStep {
  const result = recordOf(situation.node)?.phase === 'recovered' ? 'repaired' : undefined;
  const patch = allowingScaleDown(situation, recordPatch(null));
  return step(situation, 'remove the notes of fencing and repair', { kind: 'noteServer', patch, result });
}

function allowingScaleDown({ node }: Situation, patch: NodePatch): NodePatch {
  return OWNS_NO_SCALE_DOWN_ANNOTATION in node.annotations ? withNoScaleDown(patch, null) : patch;
}

function withNoScaleDown(patch: NodePatch, value: 'true' | null): NodePatch {
  const both = { [NO_SCALE_DOWN_ANNOTATION]: value, [OWNS_NO_SCALE_DOWN_ANNOTATION]: value };
  return { ...patch, annotations: { ...patch.annotations, ...both } };
}

/** A phase that goes on keeps its start, and so its deadline. */
function note({ node, now }: Situation, phase: Phase, fields: Partial<RepairRecord> = {}): NodePatch {
  const old = recordOf(node);
  const since = old?.phase === phase ? old.since : now;
  return recordPatch({ phase, since, attempts: old?.attempts ?? 0, uid: node.uid, ...fields });
}

function nextRequest(
  { node, now }: Situation,
  phase: Phase,
  server: ServerFacts,
): NonNullable<RepairRecord['request']> {
  const old = recordOf(node);
  const tries = old?.phase === phase ? (old.request?.tries ?? 0) : 0;
  return { at: now, tries: tries + 1, after: server.lastAction };
}

function step({ node }: Situation, description: string, change: RepairChange): RepairStep {
  const details = { owner: nodeWorkflowId(node.name), description };
  const removal = ['powerOff', 'reset', 'fence'].includes(change.kind);
  // Each step changes the note or the taints, so a step that was made is never planned again under its ID.
  return stepFor(change, { ...details, removal }, [node.uid, description, node.annotations[RECORD_ANNOTATION]]);
}
