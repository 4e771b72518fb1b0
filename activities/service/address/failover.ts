// Failover IPs, which only the `robot` workflow reads and switches. It also keeps Robot's limits.
import type { FailoverIp } from '../../../hetzner/robot.js';
import { blocked, failed, type Problem } from '../../../plan/problem.js';
import type { Assignment } from '../../../plan/service/address/changes.js';
import { annotations } from '../../../plan/service/annotations.js';
import type { Address } from '../../../plan/service/world.js';
import type { Clients, Context } from '../../context.js';
import { sendToRobot, type Delivery, type RobotWrite } from '../../robot/command.js';
import { failoverIps, failoverTarget, type Failovers } from '../../robot/failover.js';
import type { RobotView } from '../../robot/view.js';
import type { Task } from '../../task.js';

/** For a holder that is not in Robot's list of servers. No server has this number. */
const UNKNOWN_SERVER = 0;

const lastRead = new WeakMap<RobotView, Failovers | Problem>();

/** While Robot cannot be asked, the last list stands. A switch reads it anew by itself, and says what holds it up. */
export async function readFailoverIps({ robot }: Clients, since: number, isRoutine: boolean): Promise<void> {
  if (!robot) return;
  const read = await failoverIps(robot, since, isRoutine);
  if (!robot.last?.servers) {
    await robot.ask({ kind: 'list', since: 0 });
    await robot.snapshot();
  }
  const before = lastRead.get(robot);
  if ('ips' in read || !before || !('ips' in before)) lastRead.set(robot, read);
}

export function knownFailoverIps({ robot }: Clients): Address[] | Problem {
  if (!robot) {
    const message = `${annotations.failoverIp.key} needs Robot: set ROBOT_ENABLED=true, ROBOT_USER and ROBOT_PASSWORD`;
    return blocked('RobotDisabled', message);
  }
  const read = lastRead.get(robot);
  const servers = robot.last?.servers;
  if (read && !('ips' in read)) return read;
  if (!read || !servers) return failed('WaitingForRobot', 'Robot has not listed its servers: see "lotse status robot"');
  return read.ips.map((failover) => {
    const holder = servers.find((server) => failoverTarget(failover, server) === failover.holder);
    return {
      range: rangeOf(failover),
      holder: failover.holder === undefined ? undefined : (holder?.number ?? UNKNOWN_SERVER),
      busyUntil: read.switching.find(({ ip }) => ip === failover.ip)?.until,
    };
  });
}

/** Undefined if the address or the server is no longer listed. */
export async function switchFailoverIp(
  context: Context,
  task: Task,
  { address, server }: Assignment,
  write: RobotWrite,
): Promise<Delivery | undefined> {
  const read = context.robot && lastRead.get(context.robot);
  const failover = read && 'ips' in read ? read.ips.find((one) => rangeOf(one) === address.range) : undefined;
  const target = context.robot?.last?.servers?.find(({ number }) => number === server);
  const to = failover && target && failoverTarget(failover, target);
  if (!failover || !to) return undefined;
  return sendToRobot(context, task, { kind: 'switch', ip: failover.ip, from: failover.holder, to }, write);
}

function rangeOf({ ip, prefix }: FailoverIp): string {
  return `${ip}/${prefix}`;
}
