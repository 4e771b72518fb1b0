// Fencing and repair of one Node: at most one step, and what stands in its way.
import type { Node } from '../../kube/objects.js';
import { serverOf, UNMANAGED_LABEL } from '../node/marks.js';
import { holding, nodePause } from '../pause.js';
import { warning, type Problem } from '../problem.js';
import { advance, type Rollout } from '../rollout.js';
import { leftOnNode } from './drain.js';
import { FENCE, isFenced, OWNS_NO_SCALE_DOWN_ANNOTATION } from './marks.js';
import { continueRepair } from './phases.js';
import { DIGEST_LABEL, isBeingRepaired, mayBeSwitchedOff, recordOf, type RepairRecord } from './record.js';
import { clockOf, nothing, readFirst, type RepairPlan, type RepairPolicy, type Situation } from './situation.js';
import { planStart } from './start.js';
import { endRepair, forget, liftTaint, noteServer } from './steps.js';
import { LEFT_OFF, waitFor } from './waits.js';

/** An attempt has helped once the Node has stayed Ready for this many times LOTSE_REPAIR_AFTER: an hour by default. */
const PROBATION_FACTOR = 6;

/** False for a Node whose plan is surely empty. */
export function concernsRepair(node: Node, policy: RepairPolicy | undefined): boolean {
  if (isFenced(node) || hasNotes(node)) return true;
  return policy !== undefined && !node.ready && serverOf(node) !== undefined;
}

export function planRepair(situation: Situation): RepairPlan {
  const { node, pauses, reading } = situation;
  if (!serverOf(node))
    return { problems: mayBeSwitchedOff(node) ? [leftOff(node.providerId, `the Node has ${UNMANAGED_LABEL}`)] : [] };

  const { step, ...plan } = planUnpaused(situation);
  const pause = step && nodePause(pauses, node, step.change.kind);
  const isStranded =
    mayBeSwitchedOff(node) &&
    reading?.server.power !== 'running' &&
    nodePause({ ...pauses, observing: false }, node, 'powerOn') !== undefined;
  const problems = [
    ...(pause ? [holding(pause, [step])] : []),
    ...(isStranded ? [leftOff(node.providerId, 'of a pause')] : []),
    ...plan.problems,
  ];
  return { ...plan, step: pause ? undefined : step, problems };
}

/** `reason` completes "because". */
export function leftOff(providerId: string | undefined, reason: string): Problem {
  const message = `Server ${providerId} may be off for a repair, and Lotse does not power it on, because ${reason}: power it on yourself if you need it`;
  return warning(LEFT_OFF, message);
}

function hasNotes({ labels, annotations }: Node): boolean {
  return DIGEST_LABEL in labels || OWNS_NO_SCALE_DOWN_ANNOTATION in annotations;
}

function planUnpaused(situation: Situation): RepairPlan {
  const { node, policy } = situation;
  const record = recordOf(node);
  // The note has been removed or edited, or belongs to an earlier Node of this name.
  if (!record && hasNotes(node)) return { step: forget(situation), problems: [] };
  if (record && isBeingRepaired(node)) return continueRepair(situation, record);
  if (record?.phase === 'recovered' && !node.ready)
    return { step: endRepair(situation, 'failed', 'the Node did not stay Ready'), problems: [] };
  if (isFenced(node)) return whileFenced(situation);
  if (node.ready) return record ? whileReady(situation, record) : nothing;
  return policy ? planStart(situation, policy) : nothing;
}

/** A Node that is Ready for a moment after each boot must use up its attempts like one that never is. */
function whileReady(situation: Situation, { attempts, since }: RepairRecord): RepairPlan {
  const { now, policy, watchedSince = since } = situation;
  const at = watchedSince + (attempts > 0 ? PROBATION_FACTOR * (policy?.repairAfter ?? 0) : 0);
  return now < at ? { problems: [], due: { at } } : { step: forget(situation), problems: [] };
}

/**
 * Hetzner or a person may start the server at any time. The taint then stays until the old pods are gone, for it is
 * what keeps them from running beside their replacements.
 */
function whileFenced(situation: Situation): RepairPlan {
  const { node, reading } = situation;
  if (!reading) return readFirst;
  const { power, problem } = reading.server;
  // Only a running server makes a Node Ready again, so an outage of Hetzner's API need not keep it empty.
  const runs = power === 'running' || (node.ready && power !== 'off' && power !== 'changing');
  const { phase, since = situation.now } = recordOf(node) ?? {};
  if (!runs) {
    if (power === 'off' && phase !== 'off') return { step: noteServer(situation, 'off'), problems: [] };
    const message = `The Node has the taint ${FENCE.key} until its server ${node.providerId} runs: power it on, or delete it`;
    return { problems: [warning('Fenced', message), ...(problem ? [problem] : [])] };
  }

  const left = leftOnNode(reading);
  if (!left) return { step: liftTaint(situation), problems: [] };
  if (phase !== 'running' && phase !== 'recovered') return { step: noteServer(situation, 'running'), problems: [] };
  const progress = { phase: 'draining', since: situation.dateOf(since) };
  return { problems: advance(keepFence, progress, { ...situation, left }, clockOf(situation)).problems };
}

const keepFence: Rollout<Situation & { left: string }, never, 'draining'> = {
  name: 'fence',
  phases: {
    draining: {
      isDone: () => false,
      next: 'end',
      report(it, timer) {
        const message = `The server runs, but the Node keeps the taint ${FENCE.key} for ${it.left}: see why they stay, or remove the taint`;
        return waitFor(it, timer, `${it.left} to go`, { reason: 'FenceKept', message });
      },
    },
  },
};
