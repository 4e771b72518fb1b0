// Whether a Node that is not Ready is fenced or repaired now, later or not at all.
import { hasTaint, SHUTDOWN_TAINT } from '../node/marks.js';
import { blocked, warning, type Problem } from '../problem.js';
import { generalBrake, hasRepairGivenUp, MAX_ATTEMPTS, repairBrake, serverBrake } from './brakes.js';
import { RECORD_ANNOTATION, recordOf } from './record.js';
import { deadSince } from './server.js';
import { nothing, readFirst, type Reading, type RepairPlan, type RepairPolicy, type Situation } from './situation.js';
import { cutPower, fence, noteServer } from './steps.js';

const gaveUp = blocked(
  'RepairGaveUp',
  `${MAX_ATTEMPTS} attempts to repair the Node did not help, so Lotse has stopped: look at its server's console, or remove the annotation ${RECORD_ANNOTATION} to allow more`,
);

export function planStart(situation: Situation, policy: RepairPolicy): RepairPlan {
  const { node, now, watchedSince } = situation;
  // A kubelet with a wrong clock, or an outage of Lotse or the API server, can make a healthy Node look long dead.
  const since = watchedSince ?? deadSince(node);
  const fenceAt = since + (policy.fenceAfter ?? Infinity);
  const repairAt = since + (policy.repairAfter ?? Infinity);
  const hasGivenUp = policy.repairAfter !== undefined && hasRepairGivenUp(node);

  const plan = whenDue(situation, policy, now >= fenceAt, now >= repairAt && !hasGivenUp);
  const thresholds = [
    plan.due,
    dueAt(fenceAt, 'fenced', 'is off'),
    hasGivenUp ? undefined : dueAt(repairAt, 'repaired', 'runs'),
  ].flatMap((due) => (due && due.at > now ? due : []));
  const [due] = thresholds.sort((a, b) => a.at - b.at);
  return { ...plan, due, problems: hasGivenUp ? [gaveUp, ...plan.problems] : plan.problems };
}

function whenDue(situation: Situation, policy: RepairPolicy, isFenceDue: boolean, isRepairDue: boolean): RepairPlan {
  const { node, reading } = situation;
  if (!isFenceDue && !isRepairDue) return nothing;
  const general = generalBrake(situation);
  if (general) return { problems: [heldBack('neither fenced nor repaired', general)] };
  const brake = isRepairDue ? repairBrake(situation) : undefined;
  const problems = brake ? [heldBack('not repaired', brake)] : [];
  if (brake && !isFenceDue) return { problems };
  if (!reading) return { ...readFirst, problems };

  const { power, problem } = reading.server;
  if (power === 'unknown') return { problems: problem ? [...problems, problem] : problems };
  if (power === 'off' && isFenceDue) return { step: fence(situation), problems: [] };
  if (!isRepairDue || brake) return { problems };
  if (power !== 'off') return planAttempt(situation, policy.repairAfter ?? Infinity, reading);
  return recordOf(node)?.phase === 'off' ? nothing : { step: noteServer(situation, 'off'), problems: [] };
}

/** A server that has just been started gets the whole time to bring its Node back, however long that has been dead. */
function planAttempt(situation: Situation, repairAfter: number, reading: Reading): RepairPlan {
  const { node, now } = situation;
  const { server } = reading;
  const brake =
    serverBrake(situation, reading) ?? (server.power === 'changing' && 'its server is starting or stopping');
  if (brake) return { problems: [heldBack('not repaired', brake)] };

  const record = recordOf(node);
  const wasOff = record ? record.phase === 'off' : hasTaint(node, SHUTDOWN_TAINT);
  if (wasOff) return { step: noteServer(situation, 'running'), problems: [] };
  const at =
    Math.max(...[record?.since, server.bootedAt].map((date) => (date ? situation.dateOf(date) : 0))) + repairAfter;
  if (now < at) return { problems: [], due: dueAt(at, 'repaired', 'runs') };
  return { step: cutPower(situation, server), problems: [] };
}

function heldBack(outcome: string, reason: string): Problem {
  return warning('RepairHeldBack', `The Node is ${outcome}, because ${reason}`);
}

function dueAt(at: number, verb: string, condition: string): RepairPlan['due'] {
  if (at === Infinity) return undefined;
  const time = new Date(at).toISOString().replace(/\.\d+Z/, 'Z');
  const message = `Unless the Node turns Ready, it is due to be ${verb} at ${time} if its server ${condition}`;
  return { at, notice: warning('NodeNotReady', message) };
}
