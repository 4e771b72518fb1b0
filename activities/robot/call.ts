// One read from Robot, if the ledger allows it.
import type { RobotAnswer, RobotCall, RobotClient, RobotCredentials, RobotFailure } from '../../hetzner/robot.js';
import { metrics } from '../../lib/metrics.js';
import { switchesUnderWay, type Switch } from '../../plan/robot-commands.js';
import { admit, holdOn, limitOf, settle, type Attempt, type Hold, type Refusal } from '../../plan/robot-ledger.js';
import type { LedgerLease } from './lease.js';
import type { LedgerStore } from './ledger-store.js';

export interface RobotAccess {
  client: RobotClient;
  lease: LedgerLease;
  credentials: () => RobotCredentials & { fingerprint: string };
  /** The length of Robot's hour. */
  hour: number;
  rateLimitWait?: number;
  listInterval: number;
  /** Set in observe mode. */
  isReadOnly?: boolean;
}

export type RobotResult =
  | { answer: RobotAnswer; switches: Switch[] }
  /** `code` is set if the call went out and failed. */
  | (Refusal & { code?: string });

/** For a failure without a code of Robot's, such as maintenance or a lost reply. */
export const failureTypes: Record<RobotFailure['kind'], string> = {
  'rate-limited': 'RATE_LIMIT_EXCEEDED',
  unauthorized: 'UNAUTHORIZED',
  unavailable: 'UNAVAILABLE',
  unusable: 'UNEXPECTED_REPLY',
};

/** A `routine` call is one that no Node waits for. */
export function attemptAt<Call extends Attempt['call']>(
  { credentials, hour, rateLimitWait }: RobotAccess,
  { now }: LedgerStore,
  call: Call,
  routine: boolean,
): Attempt & { call: Call } {
  return { call, routine, credentials: credentials().fingerprint, now, hour, rateLimitWait };
}

export async function callRobot(
  access: RobotAccess,
  store: LedgerStore,
  call: RobotCall,
  routine: boolean,
): Promise<RobotResult> {
  const { ledger: before, lost } = await store.read();
  const [credentials, attempt] = [access.credentials(), attemptAt(access, store, call, routine)];
  const admission = admit(before, attempt, ...lost);
  if (!admission.admitted) {
    await store.writeOutcome(admission.ledger);
    return { wait: admission.wait, held: admission.held };
  }

  // The call is on the Lease before it goes out. If that cannot be written, there is no call.
  await store.write(admission.ledger);
  const reply = await access.client.call(call, credentials);
  metrics.robotRequests.inc({ limit: limitOf(call), outcome: reply.kind });
  const ledger = settle(admission.ledger, { ...attempt, now: store.now }, reply);
  await store.writeOutcome(ledger);
  if (!isFailure(reply)) return { answer: reply, switches: switchesUnderWay(ledger, attempt.now) };

  const subject = 'number' in call ? 'this server' : 'the failover IPs';
  const wait =
    reply.kind === 'unusable'
      ? { cause: `Robot gave ${reply.reason} for ${subject}`, until: Math.ceil(Date.now() + access.hour / 60) }
      : (holdOn(ledger, call) as Hold); // Every other failure leaves one.
  return { wait, held: reply.kind !== 'unusable', code: reply.code ?? failureTypes[reply.kind] };
}

function isFailure(reply: RobotAnswer | RobotFailure): reply is RobotFailure {
  return reply.kind in failureTypes;
}
