// How activities learn about Robot: only ever from the `robot` workflow.
import type { Client } from '@temporalio/client';
import type { RobotAnswer, RobotServer } from '../hetzner/robot.js';
import { Batcher } from '../lib/batcher.js';
import { messageOf } from '../lib/errors.js';
import { SECOND } from '../lib/time.js';
import { waiting, type Problem } from '../plan/problem.js';
import { describeHold, type Hold } from '../plan/robot-ledger.js';

export type { Hold, RobotServer };

export interface RobotSnapshot {
  /** A fingerprint of the credentials that the list was read with. */
  credentials?: string;
  servers?: RobotServer[];
  listedAt: number;
  hold?: Hold;
}

/** A list is fetched only if the one at hand is older than `since`. */
export type RobotQuestion = { kind: 'list'; since: number } | { kind: 'server' | 'power'; number: number };

export type RobotReply =
  | Exclude<RobotAnswer, { kind: 'gone' }>
  /** `seen`: the numbers of all servers that these credentials have shown. */
  | { kind: 'gone'; seen: number[] }
  | { kind: 'unknown'; wait: Hold };

export interface RobotView {
  /** The last snapshot that was read. */
  readonly last?: RobotSnapshot;
  snapshot(): Promise<RobotSnapshot | undefined>;
  /** Never waits out a back-off, and never fails: it answers `unknown`, with a time to ask again. */
  ask(question: RobotQuestion): Promise<RobotReply>;
}

export function waitingForRobot(reply: RobotReply): Problem {
  const wait = reply.kind === 'unknown' ? reply.wait : soon(`Robot gave the wrong kind of answer (${reply.kind})`);
  return waiting('WaitingForRobot', describeHold(wait), wait.until);
}

export function soon(cause: string): Hold {
  return { cause, until: Date.now() + 10 * SECOND };
}

const QUERY_TIMEOUT = 3 * SECOND;
const UPDATE_TIMEOUT = 40 * SECOND;

export class RobotWorkflowView implements RobotView {
  last?: RobotSnapshot;
  private readonly queries = new Batcher<void, void>(() => this.query());

  constructor(
    private readonly client: Client,
    private readonly credentials: () => string,
  ) {}

  async snapshot(): Promise<RobotSnapshot | undefined> {
    await this.queries.submit();
    return this.last;
  }

  async ask(question: RobotQuestion): Promise<RobotReply> {
    try {
      const update = (): Promise<RobotReply> =>
        this.client.workflow.getHandle('robot').executeUpdate('ask', { args: [question] });
      return await this.client.withDeadline(Date.now() + UPDATE_TIMEOUT, update);
    } catch (error) {
      return { kind: 'unknown', wait: soon(`the robot workflow did not answer (${messageOf(error)})`) };
    }
  }

  /** If the workflow does not answer, the last snapshot stands: Cloud Nodes must not wait for it. */
  private async query(): Promise<void> {
    const query = (): Promise<RobotSnapshot> => this.client.workflow.getHandle('robot').query('snapshot');
    const snapshot = await this.client.withDeadline(Date.now() + QUERY_TIMEOUT, query).catch(() => this.last);
    this.last = snapshot?.credentials === this.credentials() ? snapshot : undefined;
  }
}
