// Sends the power action that has just been noted on a Node.
import { CloudError } from '../../hetzner/errors.js';
import { writePower } from '../../hetzner/power.js';
import type { Node } from '../../kube/objects.js';
import { messageOf } from '../../lib/errors.js';
import { monotonicNow, SECOND, toMonotonicTime } from '../../lib/time.js';
import { nodePause } from '../../plan/pause.js';
import { reasonToSpare } from '../../plan/repair/brakes.js';
import type { PowerKind } from '../../plan/repair/change.js';
import { recordOf } from '../../plan/repair/record.js';
import { SENT_WITHIN } from '../../plan/repair/server.js';
import { timeoutOf } from '../../plan/repair/situation.js';
import type { ServerRef } from '../../plan/syntax/provider-id.js';
import type { Context } from '../context.js';
import { sendToRobot } from '../robot/command.js';
import { Superseded } from '../steps.js';
import { correctedDate } from '../stored-times.js';
import type { Task } from '../task.js';
import { pressId, situationOf } from './read.js';

/** An action that takes longer is left to the workflow's timers, which keep the deadline. */
const PATIENCE = 30 * SECOND;

const BUTTONS = { powerOff: 'power_long', powerOn: 'power', reset: 'hw' } as const;

export interface PowerRequest {
  /** With the note. */
  node: Node;
  server: ServerRef;
  kind: PowerKind;
  description: string;
}

export interface PowerFailure {
  message: string;
  /** Set if Hetzner clearly said no. Otherwise the action may have taken effect. */
  refusedWith?: string;
}

export async function sendPower(
  context: Context,
  request: PowerRequest,
  task: Task,
): Promise<PowerFailure | undefined> {
  const { node, server, kind, description } = request;
  const isWanted = (): boolean => !task.signal.aborted && isStillWanted(context, request);
  if (server.kind === 'robot') {
    const command = { kind: 'reset', number: server.id, type: BUTTONS[kind], id: pressId(node) ?? '' } as const;
    const delivery = await sendToRobot(context, task, command, { description, isWanted });
    if (delivery.kind === 'unconfirmed') return { message: delivery.cause };
    return delivery.kind === 'not-sent' && delivery.code
      ? { message: delivery.cause, refusedWith: delivery.code }
      : undefined;
  }

  const sendBy = toMonotonicTime(correctedDate(recordOf(node)?.request?.at ?? 0)) + SENT_WITHIN;
  const guard = (): void => {
    if (!isWanted() || monotonicNow() > sendBy) throw new Superseded();
  };
  const change = { kind: kind === 'powerOn' ? kind : ('powerOff' as const), server: server.id };
  const patience = Math.min(PATIENCE, timeoutOf(situationOf(context, node)));
  try {
    await task.write(description, () => writePower(context.project(), change, guard, patience));
    return undefined;
  } catch (error) {
    if (error instanceof Superseded) return undefined;
    task.fail(error, description);
    const isRefusal = error instanceof CloudError && error.status !== undefined && !error.isOutage && !error.isOfRead;
    return { message: messageOf(error), refusedWith: isRefusal ? error.code : undefined };
  }
}

/** Asked at the last instant, for a request may wait for budget, or be tried again while the server is locked. */
function isStillWanted(context: Context, { node: noted, kind }: PowerRequest): boolean {
  const node = context.cluster.nodes.get(noted.name);
  // A server whose Node has just been deleted is better running than forgotten.
  if (node?.uid !== noted.uid) return kind === 'powerOn';
  const situation = situationOf(context, node);
  if (pressId(node) !== pressId(noted) || nodePause(situation.pauses, node, kind)) return false;
  return kind === 'powerOn' || !reasonToSpare(situation);
}
