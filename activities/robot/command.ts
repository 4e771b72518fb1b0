// How an activity resets a Robot server or switches a failover IP.
import { CloudError } from '../../hetzner/errors.js';
import type { RobotCommand } from '../../hetzner/robot.js';
import { messageOf } from '../../lib/errors.js';
import { monotonicNow, SECOND } from '../../lib/time.js';
import { outcomeOfReset } from '../../plan/robot-commands.js';
import type { AuditEntry } from '../../plan/step.js';
import type { Context } from '../context.js';
import { Superseded } from '../steps.js';
import type { Task } from '../task.js';
import { readLedger } from './lease.js';
import type { Delivery } from './view.js';

export type { Delivery };

export interface RobotWrite {
  description: string;
  audit?: AuditEntry;
  /** Asked last at the very moment that the command would go out. */
  isWanted?: () => boolean;
}

/** How long a command waits for its turn. After that, the reading that it was planned on is too old. */
const PATIENCE = 40 * SECOND;
const RETRY_AFTER = 10 * SECOND;

/**
 * Sends the command at most once, and only while this call waits for it. If it goes out, it is a write of `task`,
 * and fails that unless it is done. Never waits out a back-off.
 */
export async function sendToRobot(
  { robotCaller }: Pick<Context, 'robotCaller'>,
  task: Task,
  command: RobotCommand,
  { description, audit, isWanted = () => true }: RobotWrite,
): Promise<Delivery> {
  if (!robotCaller) return notSent('Robot is off');
  task.signal.throwIfAborted();
  const deadline = monotonicNow() + PATIENCE;
  const mayGoOut = (): boolean => !task.signal.aborted && monotonicNow() < deadline && isWanted();
  let wasSent = false;
  // Only what comes before the sending can throw, such as a Lease that cannot be written.
  const outcome = robotCaller
    .send(command, mayGoOut, () => (wasSent = true))
    .catch((error: unknown) => notSent(`Robot could not be called (${messageOf(error)})`));

  const write = async (): Promise<void> => {
    const delivery = await outcome;
    if (!wasSent) throw new Superseded();
    if (delivery.kind === 'done') return;
    // The record tells a refusal from a write in doubt by the status.
    throw new CloudError(delivery.code ?? 'UNCONFIRMED', delivery.cause, delivery.kind === 'not-sent' ? 400 : 500);
  };
  await task.write(description, write, audit).catch((error: unknown) => {
    if (!(error instanceof Superseded)) task.fail(error, description);
  });
  return outcome;
}

/** What became of the reset `id`, by the Lease. Undefined if it has had no effect. */
export async function earlierReset(
  { robotCaller }: Pick<Context, 'robotCaller'>,
  id: string,
): Promise<'done' | 'unconfirmed' | undefined> {
  return robotCaller && outcomeOfReset(readLedger(await robotCaller.access.lease.read()), id);
}

function notSent(cause: string): Delivery {
  return { kind: 'not-sent', cause, retryAt: Date.now() + RETRY_AFTER };
}
