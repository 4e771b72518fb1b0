// A Cloud or Robot server, as far as fencing and repair are concerned.
import type { ServerAction } from '../../hetzner/power.js';
import type { Server } from '../../hetzner/resources.js';
import type { Node } from '../../kube/objects.js';
import { MINUTE, SECOND } from '../../lib/time.js';
import type { Problem } from '../problem.js';
import { recordOf } from './record.js';

export interface ServerFacts {
  /** Only `off` is proof that nothing runs. `unreported`: a Robot server that cannot tell. */
  power: 'running' | 'off' | 'changing' | 'unreported' | 'unknown';
  /** How it can be restarted, if at all. */
  restart?: 'powerOff' | 'reset';
  /** Why its power must be left alone. Completes "its server". */
  obstacle?: string;
  /** Why its power is unknown. */
  problem?: Problem;
  /** What became of the power action that is noted on the Node. */
  request?: 'notSent' | 'underWay' | 'done' | 'failed' | 'unconfirmed';
  /** Somebody has switched it on since that note. */
  wasStarted?: boolean;
  /** When it was last started or restarted through the API. */
  bootedAt?: number;
  lastAction?: number;
}

/** Lotse sends no Cloud action later than this after its note, so a much later `poweroff` is somebody else's. */
export const SENT_WITHIN = 15 * SECOND;
/** For two clocks that differ, and for a person's way from one command to the next. */
const LEEWAY = 5 * MINUTE;

/** Hetzner disarms a rescue system that has not been booted by then. */
const RESCUE_ARMED_FOR = 60 * MINUTE;

const BOOTS = ['start_server', 'reset_server', 'reboot_server', 'rebuild_server'];

/** `actions` are the server's newest, newest first. `noteAge` is the time since the power action was noted on the Node. */
export function cloudFacts(node: Node, server: Server, actions: ServerAction[], noteAge = Infinity): ServerFacts {
  const { phase, request } = recordOf(node) ?? {};
  // Hetzner dates its actions, and Lotse its notes. The note's age tells even if their clocks are hours apart.
  const isSoonAfterNote = (startedAt: number): boolean => noteAge < LEEWAY || startedAt < (request?.at ?? 0) + LEEWAY;
  const sinceNote = actions.filter(({ id }) => id > (request?.after ?? Infinity));
  const isOurs = ({ power, startedAt }: ServerAction): boolean =>
    phase === 'poweringOn' ? power === 'powerOn' : power === 'powerOff' && isSoonAfterNote(startedAt);
  // A server that is about to start may still show as off.
  const isChanging = actions.some(({ power, status }) => power && status === 'running');
  const { status } = server;
  return {
    power: !isChanging && (status === 'running' || status === 'off') ? status : 'changing',
    restart: 'powerOff',
    obstacle: cloudObstacle(node, server, actions),
    request: outcomeOf(sinceNote.filter(isOurs)),
    wasStarted: sinceNote.some(({ power, status }) => power === 'powerOn' && status !== 'error'),
    bootedAt: actions.find(({ command }) => BOOTS.includes(command))?.startedAt,
    lastAction: Math.max(0, ...actions.map(({ id }) => id)),
  };
}

function outcomeOf(actions: ServerAction[]): ServerFacts['request'] {
  if (actions.length === 0) return 'notSent';
  if (actions.some(({ status }) => status === 'success')) return 'done';
  return actions.some(({ status }) => status === 'running') ? 'underWay' : 'failed';
}

function cloudObstacle(node: Node, server: Server, actions: ServerAction[]): string | undefined {
  if (server.status !== 'running' && server.status !== 'off') return `is ${server.status}`;
  if (server.locked === undefined || server.rescueEnabled === undefined)
    return 'does not show whether it is locked or armed for rescue';
  if (server.locked) return 'is locked';
  if (server.rescueEnabled) return 'is armed for rescue';
  // It would boot an installer instead of its disk.
  if (server.hasIso) return 'has an ISO attached';
  // The flag clears as the rescue system boots, which then looks like any server whose Node is dead.
  const rescue = actions.find(({ command }) => command === 'enable_rescue' || command === 'disable_rescue');
  const wasArmedAtDeath =
    rescue?.command === 'enable_rescue' && deadSince(node) < rescue.startedAt + RESCUE_ARMED_FOR + LEEWAY;
  return wasArmedAtDeath && server.status === 'running' ? 'may be running the rescue system' : undefined;
}

export function robotFacts(
  reset: { off: boolean; running: boolean; canPowerOff: boolean; resetTypes: string[] },
  press: 'done' | 'unconfirmed' | undefined,
): ServerFacts {
  return {
    power: reset.off ? 'off' : reset.running ? 'running' : 'unreported',
    restart: reset.canPowerOff ? 'powerOff' : reset.resetTypes.includes('hw') ? 'reset' : undefined,
    request: press ?? 'notSent',
  };
}

/** A boot starts what is armed, and an installation erases the disks. */
export function robotObstacle({
  rescue,
  installation,
}: Record<'rescue' | 'installation', boolean>): string | undefined {
  return installation ? 'is armed for an installation' : rescue ? 'is armed for rescue' : undefined;
}

export function deadSince(node: Node): number {
  return node.notReadySince ?? node.createdAt;
}
