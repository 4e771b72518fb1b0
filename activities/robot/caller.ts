// Calls Robot, one call at a time, and remembers what it has said.
import { isDeepStrictEqual } from 'node:util';
import { Mutex } from 'async-mutex';
import type { RobotCall, RobotCommand, RobotServer } from '../../hetzner/robot.js';
import { Batcher } from '../../lib/batcher.js';
import { messageOf } from '../../lib/errors.js';
import { monotonicNow, pause, SECOND, toMonotonicTime, toWallTime } from '../../lib/time.js';
import { holdOnLimit, limitOf, type Hold } from '../../plan/robot-ledger.js';
import type { RobotTicket } from '../../workflows/messages.js';
import { callRobot, type RobotAccess } from './call.js';
import { conclude, dispatch, type DeliveryResult } from './deliver.js';
import { LedgerStore, type Outputs } from './ledger-store.js';
import { Tickets, type CallFailure } from './tickets.js';
import type { Delivery, Failovers, RobotQuestion, RobotReply, RobotSnapshot, RobotView } from './view.js';

/** Lists that Nodes ask for are this far apart, so that a burst of Nodes shares a few. */
const LIST_SPACING = SECOND;
const RETRY_AFTER = 10 * SECOND;

/** What the `robot` workflow keeps as its receipt, so that a restart costs no call and forgets no back-off. */
export interface RobotMemory {
  /** A fingerprint of the credentials that the list was read with. */
  credentials: string;
  servers?: RobotServer[];
  listedAt: number;
  /** Every server that these credentials have shown. */
  seen: number[];
  holds: Hold[];
}

export interface RobotWorkflow {
  call: (ticket: RobotTicket) => Promise<void>;
  wake: () => Promise<void>;
  /** Undefined unless its seal holds. */
  memory: () => Promise<RobotMemory | undefined>;
}

/** What one pair of credentials has shown. Its times are monotonic. */
type Account = Omit<RobotMemory, 'holds'> & { failovers?: Failovers };

export type FailedReply = RobotReply & { code?: string };

export class RobotCaller implements RobotView {
  readonly tickets: Tickets;
  /** Nodes have yet to learn that the list has changed, or that a back-off has ended. */
  hasNews = false;
  private readonly store: LedgerStore;
  /** Without it, a list that was being read when a switch ended would bring the address's old holder back. */
  private readonly turns = new Mutex();
  private readonly recalls = new Batcher<void, void>(async () => this.recall(await this.workflow.memory()));
  private known?: Account;
  private hasCalled = false;

  constructor(
    readonly access: RobotAccess,
    private readonly workflow: RobotWorkflow,
    outputs: Outputs,
  ) {
    this.store = new LedgerStore(access.lease, access.hour, outputs);
    this.tickets = new Tickets(workflow.call);
  }

  get holds(): Hold[] {
    return this.store.holds;
  }

  get last(): RobotSnapshot {
    const { servers, listedAt, failovers } = this.account;
    return {
      servers,
      listedAt: servers ? toWallTime(listedAt) : 0,
      failovers: failovers && { ...failovers, readAt: toWallTime(failovers.readAt) },
      hold: holdOnLimit(this.holds, 'server'),
    };
  }

  get memory(): RobotMemory {
    const { credentials, servers, seen } = this.account;
    return { credentials, servers, listedAt: this.last.listedAt, seen, holds: this.holds };
  }

  /** How long until the next routine list. */
  get listDueIn(): number {
    return this.account.listedAt + this.access.listInterval - monotonicNow();
  }

  /** If the workflow does not answer, what this process knows stands: Cloud Nodes must not wait for it. */
  async snapshot(): Promise<RobotSnapshot> {
    if (this.listDueIn <= 0) await this.recalls.submit().catch(() => undefined);
    return this.last;
  }

  /** Takes over what an earlier process, or another replica, has left with the workflow. */
  recall(memory?: RobotMemory): void {
    if (!this.hasCalled && memory) this.store.holds = memory.holds;
    const { account } = this;
    if (memory?.credentials !== account.credentials) return;
    account.seen = [...new Set([...account.seen, ...memory.seen])];
    // The age of a list from the future is unknown, so it counts as very old.
    const listedAt = memory.listedAt > Date.now() ? 1 : toMonotonicTime(memory.listedAt);
    if (memory.servers && listedAt > account.listedAt + SECOND)
      Object.assign(account, { servers: memory.servers, listedAt });
    account.servers ??= memory.servers;
  }

  async ask(question: RobotQuestion): Promise<RobotReply> {
    const call = callFor(question);
    const inTurn = async (): Promise<FailedReply> => {
      const known = this.knownReply(question);
      if (known) return known;
      if (question.kind === 'list') await pause(Math.max(this.account.listedAt + LIST_SPACING - monotonicNow(), 0));
      return this.read(call, question.kind !== 'list' && question.routine);
    };
    try {
      if (!this.hasCalled) await this.snapshot();
      const run = (): Promise<FailedReply> => this.tellingWorkflow(() => this.turns.runExclusive(inTurn));
      return this.knownReply(question) ?? (await this.tickets.run(summaryOf(call), run, failureOf));
    } catch (error) {
      const cause = `Robot could not be called (${messageOf(error)}): see "lotse status robot"`;
      return { kind: 'unknown', wait: { cause, until: Date.now() + RETRY_AFTER }, brief: true };
    }
  }

  /** The workflow's own list. During a back-off this calls nobody, and only finds out whether that has been lifted. */
  list(routine: boolean): Promise<FailedReply> {
    return this.turns.runExclusive(() => this.read({ kind: 'list' }, routine));
  }

  /** `onSent` is called if the command goes out. */
  send(command: RobotCommand, isWanted: () => boolean, onSent: () => void): Promise<Delivery> {
    if (this.access.isReadOnly) throw new Error('A write was refused, for LOTSE_MODE is observe');
    const deliver = async (): Promise<Delivery> => {
      const sent = await this.turns.runExclusive(async () => {
        const result = await dispatch(this.access, this.store, command, isWanted);
        this.hasCalled = true;
        return 'delivery' in result ? this.learn(result) : result;
      });
      if ('kind' in sent) return sent;
      onSent();
      // A switch takes minutes, in which other calls go on. A refused login is entered before any of them that waits.
      const reply = await sent.reply;
      return this.turns.runExclusive(async () => this.learn(await conclude(this.store, sent, reply)), 1);
    };
    const failureOfCommand = (delivery: Delivery): CallFailure | undefined =>
      delivery.kind !== 'done' && delivery.code ? { code: delivery.code, message: delivery.cause } : undefined;
    return this.tickets.run(summaryOf(command), () => this.tellingWorkflow(deliver), failureOfCommand);
  }

  /** Other credentials may be another account's, so nothing that the old ones have shown still counts. */
  private get account(): Account {
    const { fingerprint } = this.access.credentials();
    if (this.known?.credentials !== fingerprint) this.known = { credentials: fingerprint, listedAt: 0, seen: [] };
    return this.known;
  }

  private knownReply(question: RobotQuestion): RobotReply | undefined {
    const { servers, listedAt, failovers } = this.last;
    if (question.kind === 'list' && servers && listedAt >= question.since) return { kind: 'list', servers };
    if (question.kind === 'failovers' && failovers && failovers.readAt >= question.since)
      return { kind: 'failovers', failovers };
    const hold = holdOnLimit(this.holds, limitOf(callFor(question)));
    const isHeld = hold && hold.until > Date.now() && !this.store.hasClockStepped;
    return isHeld ? { kind: 'unknown', wait: hold } : undefined;
  }

  private async read(call: RobotCall, routine: boolean): Promise<FailedReply> {
    const [account, calledAt, holds] = [this.account, monotonicNow(), this.holds];
    const result = await callRobot(this.access, this.store, call, routine);
    this.hasCalled = true;
    this.noteEndedHolds(holds);
    if ('wait' in result) return { kind: 'unknown', wait: result.wait, brief: !result.held, code: result.code };

    const { answer, switches } = result;
    if (answer.kind === 'gone') return { kind: 'gone', seen: account.seen };
    if (answer.kind === 'failovers') {
      account.failovers = { ips: answer.ips, switching: switches, readAt: calledAt };
      return { kind: 'failovers', failovers: { ...account.failovers, readAt: toWallTime(calledAt) } };
    }
    if (answer.kind === 'list') {
      // The remembered list has been through JSON, which drops undefined fields.
      this.hasNews ||= JSON.stringify(answer.servers) !== JSON.stringify(account.servers);
      account.seen = [...new Set([...account.seen, ...answer.servers.map(({ number }) => number)])];
      Object.assign(account, { servers: answer.servers, listedAt: calledAt });
    }
    return answer;
  }

  private learn({ delivery, failover }: DeliveryResult): Delivery {
    const { account } = this;
    if (failover === null) account.failovers = undefined;
    if (failover && account.failovers) {
      const { ips, switching, readAt } = account.failovers;
      account.failovers = {
        ips: ips.map((one) => (one.ip === failover.ip ? failover : one)),
        switching: switching.filter(({ ip }) => ip !== failover.ip),
        readAt,
      };
    }
    return delivery;
  }

  private noteEndedHolds(before: Hold[]): void {
    this.hasNews ||= before.some(({ limit }) => !this.holds.some((hold) => hold.limit === limit));
  }

  /** The workflow shows a new back-off and waits it out, and tells the Nodes any news. */
  private async tellingWorkflow<T>(call: () => Promise<T>): Promise<T> {
    const before = this.holds;
    const result = await call();
    this.noteEndedHolds(before);
    // If this is lost, the workflow's next routine list catches up.
    if (this.hasNews || !isDeepStrictEqual(before, this.holds)) this.workflow.wake().catch(() => undefined);
    return result;
  }
}

export function failureOf(reply: FailedReply): CallFailure | undefined {
  return reply.kind === 'unknown' && reply.code ? { code: reply.code, message: reply.wait.cause } : undefined;
}

function callFor(question: RobotQuestion): RobotCall {
  return 'number' in question ? { kind: question.kind, number: question.number } : { kind: question.kind };
}

function summaryOf(call: RobotCall | RobotCommand): string {
  if (call.kind === 'reset') return `reset server ${call.number} (${call.type})`;
  if (call.kind === 'switch') return `switch ${call.ip} to ${call.to}`;
  if (!('number' in call)) return call.kind === 'list' ? 'list servers' : 'list failover IPs';
  const what = { server: 'look up server', power: 'power state of', boot: 'boot configuration of' };
  return `${what[call.kind]} ${call.number}`;
}
