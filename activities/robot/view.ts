// What activities, the sweep and `lotse plan` can ask about Robot. caller.ts answers it.
import type { FailoverIp, RobotAnswer, RobotServer } from '../../hetzner/robot.js';
import { waiting, type Problem } from '../../plan/problem.js';
import type { Switch } from '../../plan/robot-commands.js';
import { describeHold, type Hold } from '../../plan/robot-ledger.js';

export interface Failovers {
  ips: FailoverIp[];
  /** Those that may have been under way when the list was read. */
  switching: Switch[];
  readAt: number;
}

export interface RobotSnapshot {
  servers?: RobotServer[];
  listedAt: number;
  /** A back-off that bars the list. */
  hold?: Hold;
  /** Absent until somebody asks for them. */
  failovers?: Failovers;
}

export type RobotQuestion =
  /** A list is fetched only if the one at hand is older than `since`. */
  | { kind: 'list'; since: number }
  /** `routine`: it has been asked before, so it gives way to first questions when the budget is short. */
  | { kind: 'server' | 'power' | 'boot'; number: number; routine: boolean }
  | { kind: 'failovers'; since: number; routine: boolean };

export type RobotReply =
  | Exclude<RobotAnswer, { kind: 'gone' | 'failovers' }>
  | { kind: 'failovers'; failovers: Failovers }
  /** `seen`: the numbers of all servers that these credentials have shown. */
  | { kind: 'gone'; seen: number[] }
  /** `brief`: there is no back-off. The budget is short, or the Lease could not be used. */
  | { kind: 'unknown'; wait: Hold; brief?: boolean };

export type Delivery =
  | { kind: 'done' }
  /** `not-sent` surely had no effect, and `unconfirmed` may have had one. `code` is set if it went out and failed. */
  | { kind: 'not-sent' | 'unconfirmed'; cause: string; retryAt: number; code?: string };

export interface RobotView {
  /** The last snapshot that was read. */
  readonly last?: RobotSnapshot;
  snapshot(): Promise<RobotSnapshot | undefined>;
  /** Never waits out a back-off, and never fails: it answers `unknown`, with a time to ask again. */
  ask(question: RobotQuestion): Promise<RobotReply>;
}

export function waitingForRobot(reply: RobotReply): Problem {
  if (reply.kind !== 'unknown') throw new Error(`Robot gave the wrong kind of answer (${reply.kind})`);
  // A time in the message of a brief wait would make a new Event of every attempt.
  const { wait, brief } = reply;
  return waiting({}, 'WaitingForRobot', brief ? wait.cause : describeHold(wait), wait.until);
}
