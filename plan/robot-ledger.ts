// Decides whether a Robot call may go out. The ledger lives on a Lease, so it outlasts Temporal's database.
import { z } from 'zod';
import type { RobotAnswer, RobotCall, RobotCommand, RobotFailure } from '../hetzner/robot.js';

/** Robot's hourly limits. It counts `/server` and `/server/{n}` against one. */
export const LIMITS = ['server', 'reset', 'boot', 'failover', 'reset-post', 'failover-post'] as const;
export type Limit = (typeof LIMITS)[number];

export const holdSchema = z.object({
  until: z.number(),
  cause: z.string(),
  /** Set if other credentials lift the hold: a fingerprint of those that were refused. */
  credentials: z.string().optional(),
  /** Set if only the calls under this limit are held back. */
  limit: z.enum(LIMITS).optional(),
  /** A person has named this date, so it stays as it is when the clock is set. */
  isManual: z.boolean().optional(),
});

/** A back-off: a time before which no call goes out, or none under one limit. */
export type Hold = z.infer<typeof holdSchema>;

export const ledgerSchema = z.object({
  /** The widest hold: that on every call, else the first in the order of the limits. */
  hold: holdSchema.optional(),
  otherHolds: z.array(holdSchema).optional(),
  /** For each limit, the time by which the calls made so far are paid off. */
  paidAt: z.object({ server: z.number(), reset: z.number() }).catchall(z.number()).default({ server: 0, reset: 0 }),
  /** Logins that failed or may have. Each call is entered before it goes out, in case the process then dies. */
  failedLogins: z.array(z.object({ at: z.number(), credentials: z.string() })).default([]),
  /** The credentials that Robot last accepted. */
  accepted: z.string().optional(),
  /** Calls in a row that got no usable reply. */
  outages: z.number().default(0),
  /** The latest resets that went out, or may have. Without `done`, nobody knows what came of it. */
  resets: z.array(z.object({ id: z.string(), done: z.boolean().optional() })).optional(),
  /** Switches of failover IPs that Robot may be working on until the time given. */
  switches: z.array(z.object({ ip: z.string(), to: z.string(), until: z.number() })).optional(),
  /** When the ledger last changed, by the clock that gave all its other times. */
  writtenAt: z.number().optional(),
});

export type Ledger = z.infer<typeof ledgerSchema>;

export interface Attempt {
  call: RobotCall | RobotCommand;
  /** A routine call leaves half of the burst to those that a Node waits for. */
  routine: boolean;
  credentials: string;
  now: number;
  /** The length of Robot's hour. Every wait scales with it. */
  hour: number;
  rateLimitWait?: number;
}

export interface Refusal {
  wait: Hold;
  /** The wait is a back-off, and not merely Lotse's own pacing. */
  held: boolean;
}

export type Admission = { ledger: Ledger } & ({ admitted: true } | ({ admitted: false } & Refusal));

/** A full burst and an hour's pace add up to four fifths of what Robot allows in an hour. */
const limits: Record<Limit, { name: string; burst: number; pace: number }> = {
  server: { name: '/server', burst: 30, pace: 130 },
  reset: { name: '/reset', burst: 60, pace: 340 },
  boot: { name: '/boot', burst: 60, pace: 340 },
  failover: { name: '/failover', burst: 20, pace: 60 },
  'reset-post': { name: 'POST /reset', burst: 10, pace: 30 },
  'failover-post': { name: 'POST /failover', burst: 10, pace: 30 },
};

const limitByKind: Record<Attempt['call']['kind'], Limit> = {
  list: 'server',
  server: 'server',
  power: 'reset',
  boot: 'boot',
  failovers: 'failover',
  reset: 'reset-post',
  switch: 'failover-post',
};

/** Three failed logins in ten minutes make Robot block an address. The extra minute covers a request's travel. */
const LOGIN_WINDOW = 11 / 60;

export function limitOf({ kind }: Attempt['call']): Limit {
  return limitByKind[kind];
}

/** How many calls could go out at once. */
export function remaining({ paidAt }: Ledger, limit: Limit, now: number, hour: number): number {
  const { burst, pace } = limits[limit];
  return Math.max(0, Math.floor(burst - (Math.max(0, (paidAt[limit] ?? 0) - now) * pace) / hour));
}

export function longest(holds: Hold[]): Hold | undefined {
  return holds.toSorted((a, b) => b.until - a.until)[0];
}

function inForce(holds: (Hold | undefined)[], credentials: string, now: number): Hold[] {
  return holds
    .filter((hold) => hold !== undefined)
    .filter((hold) => hold.until > now && (hold.credentials ?? credentials) === credentials);
}

/** The longest of `holds` that is still in force. */
export function activeHold(holds: (Hold | undefined)[], credentials: string, now: number): Hold | undefined {
  return longest(inForce(holds, credentials, now));
}

/** Widest first. */
export function holdsOf({ hold, otherHolds = [] }: Pick<Ledger, 'hold' | 'otherHolds'>): Hold[] {
  return hold ? [hold, ...otherHolds] : otherHolds;
}

/** Keeps the longest of `holds` on every call, and the longest on each limit. */
export function withHolds(ledger: Ledger, holds: Hold[]): Ledger {
  const rank = ({ limit }: Hold): number => (limit ? LIMITS.indexOf(limit) : -1);
  const [hold, ...others] = holds
    .toSorted((a, b) => rank(a) - rank(b) || b.until - a.until)
    .filter((one, index, all) => index === all.findIndex(({ limit }) => limit === one.limit));
  return { ...ledger, hold, otherHolds: others.length > 0 ? others : undefined };
}

/**
 * The ledger after the clock was set by `step` milliseconds. Every wait keeps what was left of it. Otherwise a step back
 * would bar calls for hours, and a step forward would end the wait that keeps a third failed login from going out.
 */
export function afterClockStep(ledger: Ledger, step: number): Ledger {
  const moved = <T extends { until: number }>(one: T): T => ({ ...one, until: one.until + step });
  const paidAt = Object.entries(ledger.paidAt).map(([limit, at]): [string, number] => [limit, at + step]);
  return {
    ...withHolds(
      ledger,
      holdsOf(ledger).map((hold) => (hold.isManual ? hold : moved(hold))),
    ),
    paidAt: { ...ledger.paidAt, ...Object.fromEntries(paidAt) },
    failedLogins: ledger.failedLogins.map((login) => ({ ...login, at: login.at + step })),
    switches: ledger.switches?.map(moved),
    writtenAt: ledger.writtenAt && ledger.writtenAt + step,
  };
}

/** The longest of `holds` that bars the calls under `limit`. It may be over. */
export function holdOnLimit(holds: Hold[], limit: Limit): Hold | undefined {
  return longest(holds.filter((hold) => (hold.limit ?? limit) === limit));
}

/** The longest hold that bars `call`. */
export function holdOn(ledger: Ledger, call: Attempt['call']): Hold | undefined {
  return holdOnLimit(holdsOf(ledger), limitOf(call));
}

/** `known` are the holds that Lotse remembers, which restore a deleted Lease. */
export function admit(stored: Ledger, attempt: Attempt, ...known: Hold[]): Admission {
  const { credentials, now, hour } = attempt;
  const failedLogins = stored.failedLogins.filter(({ at }) => at + LOGIN_WINDOW * hour > now);
  const secondLast = failedLogins.at(-2);
  const loginGuard = secondLast && {
    until: Math.ceil(secondLast.at + LOGIN_WINDOW * hour),
    cause: 'two logins failed or went unanswered, and a third would make Robot block this address',
  };
  const ledger = withHolds(stored, inForce([...holdsOf(stored), ...known, loginGuard], credentials, now));
  const hold = holdOn(ledger, attempt.call);
  if (hold) return { admitted: false, wait: hold, held: true, ledger };

  const limit = limitOf(attempt.call);
  const { name, burst, pace } = limits[limit];
  // No ledger can rightly owe more than a whole burst. One that does was written by a clock that has since been set back.
  const owedUntil = Math.min(stored.paidAt[limit] ?? 0, Math.ceil(now + (burst * hour) / pace));
  const paidAt = Math.ceil(Math.max(owedUntil, now) + hour / pace);
  const affordableAt = Math.ceil(paidAt - ((attempt.routine ? burst / 2 : burst) * hour) / pace);
  if (affordableAt > now) {
    const wait = { until: affordableAt, cause: `Lotse has spent its share of the hourly limit on ${name}` };
    return {
      admitted: false,
      wait,
      held: false,
      ledger: { ...ledger, paidAt: { ...stored.paidAt, [limit]: owedUntil } },
    };
  }
  return {
    admitted: true,
    ledger: {
      ...ledger,
      paidAt: { ...stored.paidAt, [limit]: paidAt },
      failedLogins: [...failedLogins, { at: now, credentials }],
    },
  };
}

/** Enters the reply to the call that `ledger` last admitted. `attempt.now` is when it came. */
export function settle(ledger: Ledger, attempt: Attempt, reply: RobotAnswer | RobotFailure): Ledger {
  const { credentials, now, hour } = attempt;
  const earlier = ledger.failedLogins.slice(0, -1);
  const failedLogins = [...earlier, { at: now, credentials }];
  const heldFor = (ms: number, hold: Omit<Hold, 'until'>): Ledger =>
    withHolds(ledger, [{ until: Math.ceil(now + ms), ...hold }, ...holdsOf(ledger)]);

  switch (reply.kind) {
    case 'unauthorized': {
      const cause = 'Robot refused the login; correct ROBOT_USER and ROBOT_PASSWORD';
      return { ...heldFor(LOGIN_WINDOW * hour, { cause, credentials }), failedLogins, accepted: undefined, outages: 0 };
    }
    case 'rate-limited': {
      const limit = limitOf(attempt.call);
      const wait = attempt.rateLimitWait ?? reply.interval ?? hour;
      const cause = `Robot's rate limit is exceeded on ${limits[limit].name}`;
      return { ...heldFor(wait, { cause, limit }), failedLogins: earlier, outages: 0 };
    }
    case 'unavailable': {
      const wait = Math.min((hour / 360) * 2 ** ledger.outages, hour / 6);
      return {
        ...heldFor(wait, { cause: `Robot is unavailable: ${reply.reason}` }),
        // Counting lost replies to accepted credentials would turn every short outage into eleven minutes, in which no
        // failover IP can move. The price is a block if they have just been revoked and two refusals in a row are lost.
        failedLogins: reply.lost && ledger.accepted !== credentials ? failedLogins : earlier,
        outages: ledger.outages + 1,
      };
    }
    case 'unusable':
      return { ...ledger, failedLogins: earlier };
    default:
      return { ...ledger, failedLogins: earlier, accepted: credentials, outages: 0 };
  }
}

export function describeHold({ cause, until, limit }: Hold): string {
  return `${cause}. The next ${limit ? `call to ${limits[limit].name}` : 'Robot call'} is at ${new Date(until).toISOString()}`;
}
