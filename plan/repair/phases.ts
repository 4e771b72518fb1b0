// A repair under way. Its phase is noted on the Node, and each phase is judged by what Hetzner shows.
//
//   poweringOff -> draining -> poweringOn -> booting -> the Node is Ready, or the attempt has failed
//   resetting -----------------------------> booting
import { MINUTE, SECOND } from '../../lib/time.js';
import { hasTaint } from '../node/marks.js';
import { advance, type Phase, type Rollout, type Timer } from '../rollout.js';
import { reasonToSpare, serverBrake } from './brakes.js';
import { leftOnNode } from './drain.js';
import { FENCE, isFenced, optOutOf } from './marks.js';
import type { RepairRecord } from './record.js';
import { SENT_WITHIN } from './server.js';
import { clockOf, readFirst, timeoutOf, type Reading, type RepairPlan, type Situation } from './situation.js';
import type { RepairStep, Result } from './change.js';
import { cutPower, endRepair, fence, liftTaint, noteServer, powerOn } from './steps.js';
import { waitFor, waitForPowerCut, waitForStart } from './waits.js';

/** A request times out after 15 s, so one that Hetzner does not show by then is not on its way either. */
const SHOWS_WITHIN = SENT_WITHIN + 15 * SECOND;
const LONGEST_RETRY_DELAY = 5 * MINUTE;
const MAX_PRESSES = 3;

interface Repair extends Situation, Reading {
  record: RepairRecord;
  /** The pods and volumes that have yet to leave the fenced Node, in words. */
  left?: string;
}

type Ending = 'ready' | 'notReady' | 'stayedOn' | 'offByAnother';
type Name = 'poweringOff' | 'resetting' | 'draining' | 'poweringOn' | 'booting' | Ending;

const repair: Rollout<Repair, RepairStep, Name> = {
  name: 'repair',
  phases: {
    poweringOff: {
      steps: repeatPowerCut,
      exitEarly({ server: { request, power, wasStarted } }, { isOverdue }) {
        if (request === 'notSent') return undefined;
        if (power === 'off' && wasStarted) return 'offByAnother';
        if (power !== 'running') return undefined;
        if (wasStarted) return 'booting';
        return request === 'failed' || isOverdue ? 'stayedOn' : undefined;
      },
      isDone: ({ server }) => server.request !== 'notSent' && server.power === 'off',
      next: 'draining',
      // It goes on past its deadline, because the server may yet go off, and must then be switched on.
      report: (it, timer) => waitForPowerCut(it, it.server, timer),
    },

    // For a Robot server that cannot be proved off, and so must not be fenced.
    resetting: {
      steps: repeatPowerCut,
      isDone: ({ server: { request } }, { isOverdue }) => request !== 'notSent' && (request !== undefined || isOverdue),
      next: 'booting',
      report: (it, timer) => waitForPowerCut(it, it.server, timer),
    },

    draining: {
      steps: (it) => (it.record.phase !== 'draining' && isWanted(it) ? [fence(it)] : []),
      exitEarly({ server: { power, wasStarted } }) {
        if (power === 'running') return 'booting';
        return power === 'off' && wasStarted ? 'offByAnother' : undefined;
      },
      isDone: (it, timer) => isDrainOver(it, timer) && mayStart(it),
      next: 'poweringOn',
      report: (it, timer) =>
        isDrainOver(it, timer) ? waitForStart(it, it.server, timer) : waitFor(it, timer, `${it.left} to go`),
    },

    poweringOn: {
      steps: (it) => (mayStart(it) && isStartDue(it) ? [powerOn(it, it.server, it.left)] : []),
      isDone: ({ server }) => server.power === 'running',
      next: 'booting',
      report: (it, timer) => waitForStart(it, it.server, timer),
    },

    booting: {
      steps: (it) => (it.record.phase === 'booting' && mayLiftFence(it) ? [liftTaint(it)] : []),
      isDone: (it) => it.node.ready && !mayLiftFence(it),
      next: 'ready',
      onTimeout: 'notReady',
      report: (it, timer) => waitFor(it, timer, 'the Node to turn Ready'),
    },

    ready: ending('recovered', 'the Node is Ready again'),
    notReady: ending('failed', 'the Node did not turn Ready in time'),
    stayedOn: ending('failed', 'its server did not go off'),
    offByAnother: ending('cancelled', 'somebody else has switched its server off, and it stays off'),
  },
};

export function continueRepair(situation: Situation, record: RepairRecord): RepairPlan {
  const { node } = situation;
  if (!situation.reading && (record.phase !== 'booting' || isFenced(node))) return readFirst;
  const reading = situation.reading ?? { server: { power: 'unknown' } };
  const left = hasTaint(node, FENCE.key) ? leftOnNode(reading) : undefined;

  const stored = { phase: record.phase, since: situation.dateOf(record.since) };
  const { progress, steps, problems } = advance(
    repair,
    stored,
    { ...situation, ...reading, record, left },
    clockOf(situation),
  );
  // Each step notes its own phase. A phase that begins with a wait needs a step for that.
  const begun = (['draining', 'booting'] as const).find((phase) => phase === progress?.phase && phase !== record.phase);
  const step = steps[0] ?? (begun && noteServer(situation, begun));
  return { step, problems: step ? [] : problems };
}

/** Its one step takes the repair off the Node. */
function ending(result: Result, why: string): Phase<Repair, RepairStep, Name> {
  return { steps: (it) => [endRepair(it, result, why)], isDone: () => false, next: 'end' };
}

/** For a request that was noted, but never reached Hetzner: Lotse was interrupted, held back or refused. */
function repeatPowerCut(it: Repair, timer: Timer): RepairStep[] {
  const { server, refusal } = it;
  if (server.request !== 'notSent') return [];
  if (refusal) return [endRepair(it, 'failed', `Hetzner refused: ${refusal}`)];
  if (!isRetryDue(it, timer.isOverdue ? 0 : LONGEST_RETRY_DELAY)) return [];
  if (server.power === 'off') return repair.phases.offByAnother.steps?.(it, timer) ?? [];
  const isTooLate = timer.isOverdue || server.power === 'changing';
  const reason = reasonToSpare(it) ?? serverBrake(it, it) ?? (isTooLate && 'the power could not be cut in time');
  return [reason ? endRepair(it, 'cancelled', reason) : cutPower(it, server)];
}

/** A pod that does not go in time keeps the taint on the Node, but not the server off. */
function isDrainOver(it: Repair, { isOverdue }: Timer): boolean {
  return !isWanted(it) || (it.record.phase === 'draining' && (!it.left || isOverdue));
}

/** A repair that is switched off or opted out of halfway only gives the server its power back. */
function isWanted({ node, policy }: Situation): boolean {
  return policy?.repairAfter !== undefined && optOutOf(node) === undefined;
}

function mayStart({ server }: Repair): boolean {
  return server.power === 'off' && !server.obstacle;
}

function mayLiftFence({ node, server, left }: Repair): boolean {
  return isFenced(node) && server.power === 'running' && !left;
}

/** Only a request that surely did nothing is repeated, or a press of Robot's button that has left the server off for minutes. */
function isStartDue(it: Repair): boolean {
  const { phase, request } = it.record;
  if (phase !== 'poweringOn' || !request) return true;
  if (it.server.request === 'unconfirmed')
    return request.tries < MAX_PRESSES && it.now >= it.dateOf(request.at) + timeoutOf(it) / 2;
  return (it.server.request === 'notSent' || it.server.request === 'failed') && isRetryDue(it, LONGEST_RETRY_DELAY);
}

/** The delay doubles with each try. */
function isRetryDue(it: Repair, longest: number): boolean {
  const { since, request } = it.record;
  const at = it.dateOf(request?.at ?? since);
  const least = Math.min(SHOWS_WITHIN, timeoutOf(it) / 2);
  return it.now >= at + Math.max(Math.min(at - it.dateOf(since), longest), least);
}
