// The two halves of a reset or a switch: sending it, and entering Robot's reply. Other calls go on in between.
import type { CommandReply, FailoverIp, RobotAnswer, RobotCall, RobotCommand } from '../../hetzner/robot.js';
import { metrics } from '../../lib/metrics.js';
import {
  admitCommand,
  lookAgainAt,
  outcomeOfReset,
  settleCommand,
  strikeOut,
  switchesUnderWay,
  switchTime,
  type CommandAttempt,
} from '../../plan/robot-commands.js';
import { holdOn, limitOf, withHolds, type Hold, type Ledger } from '../../plan/robot-ledger.js';
import { attemptAt, callRobot, failureTypes, type RobotAccess } from './call.js';
import type { LedgerStore } from './ledger-store.js';
import type { Delivery } from './view.js';

export interface DeliveryResult {
  delivery: Delivery;
  /** The address as it is routed now. Null if that is in doubt, and absent if nothing was learnt. */
  failover?: FailoverIp | null;
}

/** A command that has gone out. */
interface Dispatch {
  attempt: CommandAttempt;
  /** The ledger with the command in it. */
  entered: Ledger;
  /** As it was routed just before. */
  failover?: FailoverIp;
  reply: Promise<CommandReply>;
}

/** `isWanted` is asked last at the very moment that the command would go out. */
export async function dispatch(
  current: RobotAccess,
  store: LedgerStore,
  command: RobotCommand,
  isWanted: () => boolean,
): Promise<Dispatch | DeliveryResult> {
  // The command must use the very credentials that the read below proves.
  const credentials = current.credentials();
  const access = { ...current, credentials: () => credentials };
  const { hour } = access;
  const withdrawn = notSent({ cause: 'It was no longer wanted when its turn came', until: Date.now() });
  if (!isWanted()) return withdrawn;

  // No read is spent on a command that cannot follow it.
  const before = await store.read();
  const earlier = repeatOf(before.ledger, command, hour);
  if (earlier) return { delivery: earlier };
  const prospect = admitCommand(before.ledger, attemptAt(access, store, command, false), ...before.lost);
  if (!prospect.admitted) return notSent(prospect.wait);

  // This read also proves the login, so that commands that are under way together cannot add up to Robot's block.
  const call: RobotCall = command.kind === 'reset' ? { kind: 'power', number: command.number } : { kind: 'failovers' };
  const look = await callRobot(access, store, call, false);
  if ('wait' in look) return notSent(look.wait);
  const { delivery, failover } = judge(command, look.answer, hour);
  if (delivery) return { delivery, failover };

  // The command is on the Lease before it goes out. If that cannot be written, there is no command.
  const [{ ledger }, attempt] = [await store.read(), attemptAt(access, store, command, false)];
  const admission = admitCommand(ledger, attempt);
  if (!admission.admitted) return notSent(admission.wait);
  await store.write(admission.ledger);
  if (!isWanted()) {
    await store.writeOutcome(strikeOut(admission.ledger, command));
    return withdrawn;
  }
  const reply = access.client.send(command, credentials, command.kind === 'switch' ? switchTime(hour) : 0);
  return { attempt, entered: admission.ledger, failover: failover ?? undefined, reply };
}

/** What became of a reset that has gone out before. */
function repeatOf(ledger: Ledger, command: RobotCommand, hour: number): Delivery | undefined {
  const kind = command.kind === 'reset' ? outcomeOfReset(ledger, command.id) : undefined;
  if (kind !== 'unconfirmed') return kind && { kind };
  return {
    kind,
    cause: 'This reset has gone out before, and Robot did not confirm it',
    retryAt: lookAgainAt(Date.now(), hour),
  };
}

/** Has a `delivery` if what was just read makes the command needless or wrong. */
function judge(command: RobotCommand, answer: RobotAnswer, hour: number): Partial<DeliveryResult> {
  const because = (cause: string): DeliveryResult => notSent({ cause, until: lookAgainAt(Date.now(), hour) });
  if (command.kind === 'reset') {
    if (answer.kind !== 'power' || !answer.resetTypes.includes(command.type))
      return because(`Robot offers no reset of type ${command.type} for server ${command.number}`);
    // The short press is meant to start a server, and would shut down one that somebody has started meanwhile.
    return command.type === 'power' && !answer.off ? because(`Server ${command.number} is no longer off`) : {};
  }
  const failover = answer.kind === 'failovers' ? answer.ips.find(({ ip }) => ip === command.ip) : undefined;
  if (!failover) return { ...because(`Robot lists no failover IP ${command.ip}`), failover: null };
  if (failover.holder === command.to) return { delivery: { kind: 'done' }, failover };
  if (failover.holder === command.from) return { failover };
  const cause = `${command.ip} has since been routed to ${failover.holder ?? 'no server'}`;
  return { ...notSent({ cause, until: Date.now() }), failover };
}

export async function conclude(store: LedgerStore, sent: Dispatch, reply: CommandReply): Promise<DeliveryResult> {
  const { call: command } = sent.attempt;
  metrics.robotRequests.inc({ limit: limitOf(command), outcome: reply.kind });
  const before = await store.read().catch(() => ({ ledger: withHolds(sent.entered, store.holds) }));
  const attempt = { ...sent.attempt, now: store.now };
  const ledger = settleCommand(before.ledger, attempt, reply);
  await store.writeOutcome(ledger);

  const delivery = deliveryOf(reply, ledger, attempt);
  if (command.kind === 'reset' || !sent.failover) return { delivery };
  const holder = reply.kind === 'done' ? command.to : sent.failover.holder;
  return { delivery, failover: reply.kind === 'unconfirmed' ? null : { ...sent.failover, holder } };
}

function deliveryOf(reply: CommandReply, ledger: Ledger, { call: command, now, hour }: CommandAttempt): Delivery {
  const soon = lookAgainAt(now, hour);
  switch (reply.kind) {
    case 'done':
      return reply;
    case 'refused':
      return { kind: 'not-sent', cause: `Robot refused it with ${reply.reason}`, retryAt: soon, code: reply.code };
    case 'unconfirmed': {
      const own = switchesUnderWay(ledger, now).find(({ ip }) => command.kind === 'switch' && ip === command.ip);
      const cause = `Robot did not confirm it: ${reply.reason}`;
      return { kind: 'unconfirmed', cause, retryAt: own?.until ?? soon, code: reply.code ?? 'UNCONFIRMED' };
    }
    default: {
      const { cause, until } = holdOn(ledger, command) as Hold; // Each of these failures leaves one.
      return { kind: 'not-sent', cause, retryAt: until, code: reply.code ?? failureTypes[reply.kind] };
    }
  }
}

function notSent({ cause, until }: Hold): DeliveryResult {
  return { delivery: { kind: 'not-sent', cause, retryAt: until } };
}
