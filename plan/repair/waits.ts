// What a Node shows while a repair waits. Past the deadline, a wait for the server's power turns into an alarm.
import { MINUTE, SECOND } from '../../lib/time.js';
import { serverOf } from '../node/marks.js';
import type { Problem } from '../problem.js';
import type { Timer } from '../rollout.js';
import { isBeingRepaired, RECORD_ANNOTATION } from './record.js';
import type { ServerFacts } from './server.js';
import { timeoutOf, type Situation } from './situation.js';

export const LEFT_OFF = 'ServerLeftOff';

const CURE = `No other Node is repaired until you power it on, or remove the annotation ${RECORD_ANNOTATION}`;

/** `what` completes "Waiting for". `alarm` takes its place after the deadline. */
export function waitFor(
  situation: Situation,
  timer: Timer,
  what: string,
  alarm?: Pick<Problem, 'reason' | 'message'>,
): Problem {
  const { node, now } = situation;
  // Robot's calls are scarce.
  const least = serverOf(node)?.kind === 'robot' ? Math.min(10 * SECOND, timeoutOf(situation) / 10) : SECOND;
  const retryAt = now + Math.min(Math.max((now - timer.since) / 4, least), MINUTE);
  if (timer.isOverdue && alarm) return { ...timer.wait(alarm.reason, alarm.message, retryAt), alarming: true };
  return timer.wait(isBeingRepaired(node) ? 'Repairing' : 'Fenced', `Waiting for ${what}`, retryAt);
}

export function waitForPowerCut(situation: Situation, server: ServerFacts, timer: Timer): Problem {
  const name = `server ${situation.node.providerId}`;
  const message = `Lotse has asked to power off ${name}, and cannot tell yet whether it stays on${detail(server)}. ${CURE}`;
  const what = `the power of ${name} to be cut${detail(server)}`;
  return waitFor(situation, timer, what, { reason: 'RepairStuck', message });
}

export function waitForStart(situation: Situation, server: ServerFacts, timer: Timer): Problem {
  const name = `server ${situation.node.providerId}`;
  const message = `Lotse has powered off ${name}, and has not got it running again${detail(server)}. ${CURE}`;
  return waitFor(situation, timer, `${name} to run${detail(server)}`, { reason: LEFT_OFF, message });
}

function detail({ problem, obstacle }: ServerFacts): string {
  if (problem) return ` (${problem.message})`;
  return obstacle ? ` (it ${obstacle})` : '';
}
