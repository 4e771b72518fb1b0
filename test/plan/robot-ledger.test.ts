import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { hasRecorded, readLedger, withLedger } from '../../activities/robot/lease.js';
import type { RobotAnswer, RobotCall, RobotFailure } from '../../hetzner/robot.js';
import { HOUR, MINUTE, SECOND } from '../../lib/time.js';
import {
  admit,
  describeHold,
  holdsOf,
  ledgerSchema,
  limitOf,
  remaining,
  settle,
  type Attempt,
} from '../../plan/robot-ledger.js';

const start = Date.UTC(2030, 0, 1);
const empty = ledgerSchema.parse({});
const list: RobotCall = { kind: 'list' };
const power: RobotCall = { kind: 'power', number: 1 };
const lookUp: RobotCall = { kind: 'server', number: 1 };
const answered: RobotAnswer = { kind: 'gone' };
const refused: RobotFailure = { kind: 'unauthorized' };
const limited: RobotFailure = { kind: 'rate-limited' };
const lost: RobotFailure = { kind: 'unavailable', reason: 'no reply', lost: true };
const maintenance: RobotFailure = { kind: 'unavailable', reason: 'maintenance', lost: false };

function attempt(changes: Partial<Attempt> = {}): Attempt {
  return { call: list, routine: false, credentials: 'a', now: start, hour: HOUR, ...changes };
}

function after(reply: RobotAnswer | RobotFailure, changes?: Partial<Attempt>, ledger = empty) {
  const admission = admit(ledger, attempt(changes));
  expect(admission.admitted).toBe(true);
  return settle(admission.ledger, attempt(changes), reply);
}

/** For how long the list, a look-up and a power check must wait. */
function waits(ledger: typeof empty, changes?: Partial<Attempt>) {
  return [list, lookUp, power].map((call) => {
    const admission = admit(ledger, attempt({ call, ...changes }));
    return admission.admitted ? 0 : admission.wait.until - start;
  });
}

function spend(changes: Partial<Attempt>, ledger = empty) {
  let calls = 0;
  for (; admit(ledger, attempt(changes)).admitted; calls++) ledger = after(answered, changes, ledger);
  return { calls, ledger };
}

describe('the budget', () => {
  it('keeps half of a burst from routine calls', () => {
    const routine = spend({ routine: true });
    expect([routine.calls, spend({}, routine.ledger).calls]).toEqual([14, 15]);
  });

  it('counts the two limits apart, and both kinds of /server call together', () => {
    const { ledger } = spend({});
    expect(admit(ledger, attempt({ call: { kind: 'server', number: 1 } }))).toMatchObject({ held: false });
    expect([remaining(ledger, 'server', start, HOUR), remaining(ledger, 'reset', start, HOUR)]).toEqual([0, 60]);
  });

  it('names the first moment at which a refused call is admitted', () => {
    const { ledger } = spend({ call: power });
    const refusal = admit(ledger, attempt({ call: power }));
    const until = refusal.admitted ? NaN : refusal.wait.until;
    expect([until - 1, until].map((now) => admit(ledger, attempt({ call: power, now })).admitted)).toEqual([
      false,
      true,
    ]);
  });
});

describe('a back-off', () => {
  it.each([
    ["the reply's interval", 90 * SECOND, undefined, 90 * SECOND],
    ['an hour without one', undefined, undefined, HOUR],
    ['ROBOT_RATE_LIMIT_WAIT_TIME', 90 * SECOND, 5 * SECOND, 5 * SECOND],
  ])('after a rate limit lasts %s, whatever the credentials', (_, interval, rateLimitWait, wait) => {
    const ledger = after({ kind: 'rate-limited', interval }, { rateLimitWait });
    const at = (now: number) => admit(ledger, attempt({ credentials: 'b', now }));
    expect(at(start + wait - 1)).toMatchObject({ held: true, wait: { until: start + wait } });
    expect(at(start + wait).admitted).toBe(true);
  });

  it.each([
    [list, [HOUR, HOUR, 0], '/server'],
    [lookUp, [HOUR, HOUR, 0], '/server'],
    [power, [0, 0, HOUR], '/reset'],
  ])('after a rate limit on %j bars only the calls that share that limit', (call, expected, path) => {
    const ledger = after(limited, { call });
    expect(waits(ledger)).toEqual(expected);
    expect(describeHold(ledger.hold!)).toBe(
      `Robot's rate limit is exceeded on ${path}. The next call to ${path} is at 2030-01-01T01:00:00.000Z`,
    );
  });

  it.each([
    [answered, [0, 0, HOUR]],
    [{ kind: 'rate-limited', interval: MINUTE } as const, [MINUTE, MINUTE, HOUR]],
    [refused, [11 * MINUTE, 11 * MINUTE, HOUR]],
    [maintenance, [10 * SECOND, 10 * SECOND, HOUR]],
  ])('on /reset outlasts the reply %j to a list', (reply, expected) => {
    const ledger = after(reply, {}, after(limited, { call: power }));
    expect(waits(ledger)).toEqual(expected);
    expect(waits(ledger, { now: start + 20 * MINUTE })).toEqual([0, 0, HOUR]);
    // `lotse plan` reports `hold` as the reason why it got no list.
    expect(ledger.hold!.until - start).toBe(expected[0] || HOUR);
  });

  it.each([list, power].flatMap((call) => [refused, maintenance, lost].map((reply) => ({ call, reply }))))(
    'after $reply.kind on $call.kind bars every call',
    ({ call, reply }) => {
      expect(waits(after(reply, { call }))).not.toContain(0);
    },
  );

  it('on one limit is restored to an empty ledger by a call under the other', () => {
    const admission = admit(empty, attempt(), ...holdsOf(after(limited, { call: power })));
    expect(waits(settle(admission.ledger, attempt(), answered))).toEqual([0, 0, HOUR]);
  });

  it('after a refused login lasts eleven minutes, or until the credentials change', () => {
    const ledger = after(refused);
    expect(admit(ledger, attempt())).toMatchObject({ wait: { until: start + 11 * MINUTE } });
    expect(admit(ledger, attempt({ credentials: 'b' })).admitted).toBe(true);
  });

  it('after two refused logins holds for new credentials too', () => {
    const ledger = after(refused, { credentials: 'b', now: start + MINUTE }, after(refused));
    const third = admit(ledger, attempt({ credentials: 'c', now: start + 2 * MINUTE }));
    expect(third).toMatchObject({ held: true, wait: { until: start + 11 * MINUTE } });
  });

  it.each([maintenance, lost])('after $reason doubles up to ten minutes, and an answer resets it', (reply) => {
    let [ledger, now] = [after(answered), start];
    const lengths = Array.from({ length: 8 }, () => {
      ledger = after(reply, { now }, ledger);
      const wait = ledger.hold!.until - now;
      now += wait;
      expect(admit(ledger, attempt({ now })).admitted).toBe(true);
      return wait / SECOND;
    });
    expect(lengths).toEqual([10, 20, 40, 80, 160, 320, 600, 600]);
    expect(after(reply, { now }, after(answered, { now }, ledger)).hold?.until).toBe(now + 10 * SECOND);
  });

  it('that the workflow knows is restored to an empty ledger', () => {
    const hold = { until: start + 1, cause: 'known' };
    expect(admit(empty, attempt(), hold)).toMatchObject({ admitted: false, ledger: { hold } });
  });
});

describe('the Lease', () => {
  const ledger = after(refused);
  const lease = withLedger({ metadata: { annotations: { other: 'kept' } }, spec: {} }, ledger);
  const edited = (annotations: Record<string, string>) => ({ metadata: { annotations }, spec: {} });
  const recorded = { 'lotse/ledger': lease.metadata.annotations!['lotse/ledger']! };

  it('holds the ledger beside other annotations', () => {
    expect(readLedger(lease)).toEqual(ledger);
    expect(lease.metadata.annotations).toMatchObject({ other: 'kept', 'lotse/not-before': '2030-01-01T00:11:00.000Z' });
  });

  it("takes a person's time, for any credentials", () => {
    const { hold } = readLedger(edited({ ...recorded, 'lotse/not-before': '2030-01-01T02:00:00+01:00' }));
    expect(hold).toEqual({ until: start + HOUR, cause: 'the Lease lotse-robot says to wait', isManual: true });
  });

  it('tells a lifted hold from a lost one, and keeps the failed logins', () => {
    expect(readLedger(edited(recorded))).toEqual({ ...ledger, hold: undefined });
    expect([recorded, {}].map((left) => hasRecorded(edited(left), ledger.hold!))).toEqual([true, false]);
  });

  describe('with a hold on each limit', () => {
    const both = after({ kind: 'rate-limited', interval: MINUTE }, {}, after(limited, { call: power }));
    const annotations = withLedger(edited({}), both).metadata.annotations!;

    it('keeps both, and shows the later end', () => {
      expect(readLedger(edited(annotations))).toEqual(both);
      expect(annotations['lotse/not-before']).toBe('2030-01-01T01:00:00.000Z');
    });

    it('lets a person lift both, and the workflow does not bring them back', () => {
      const lifted = edited({ 'lotse/ledger': annotations['lotse/ledger']! });
      expect(waits(readLedger(lifted))).toEqual([0, 0, 0]);
      expect(holdsOf(both).map((hold) => hasRecorded(lifted, hold))).toEqual([true, true]);
    });

    it.each([
      ['2030-01-01T00:00:01Z', SECOND],
      ['2030-01-01T02:00:00Z', 2 * HOUR],
    ])("puts a person's time %s in their place, for every call", (time, wait) => {
      expect(waits(readLedger(edited({ ...annotations, 'lotse/not-before': time })))).toEqual([wait, wait, wait]);
    });

    it('bars every call if the ledger is damaged', () => {
      expect(waits(readLedger(edited({ ...annotations, 'lotse/ledger': '{' })))).toEqual([HOUR, HOUR, HOUR]);
    });
  });

  it('as 0.1.0 wrote it is read whole, and its rate limit, which names no path, bars every call', () => {
    const annotations = {
      'lotse/not-before': '2030-01-01T01:00:00.000Z',
      'lotse/ledger': `{"paidAt":{"server":0,"reset":1893456010589},"failedLogins":[],"accepted":"6d2c18d5","outages":0,"hold":{"until":1893459600000,"cause":"Robot's rate limit is exceeded"}}`,
    };
    const old = readLedger(edited(annotations));
    expect(old).toEqual(JSON.parse(annotations['lotse/ledger']));
    expect(waits(old)).toEqual([HOUR, HOUR, HOUR]);
    expect(waits(old, { now: start + HOUR })).toEqual([0, 0, 0]);
    expect(readLedger(withLedger(edited(annotations), admit(old, attempt()).ledger))).toEqual(old);
  });

  it.each(['tomorrow', '', '1', '2030-01-01', '2030-13-01T00:00:00Z'])('refuses the time %j', (time) => {
    expect(() => readLedger(edited({ 'lotse/not-before': time }))).toThrow(`lotse-robot is "${time}"`);
  });

  it.each(['{', 'null', '{"paidAt":3}'])('keeps the time beside the damaged ledger %s', (text) => {
    const damaged = edited({ ...lease.metadata.annotations, 'lotse/ledger': text });
    expect(readLedger(damaged).hold?.until).toBe(start + 11 * MINUTE);
  });
});

describe('whatever the calls, replies, crashes and credentials', () => {
  const step = fc.record({
    call: fc.constantFrom<RobotCall>(list, power, { kind: 'server', number: 1 }),
    routine: fc.boolean(),
    credentials: fc.constantFrom('right', 'also right', 'wrong', 'also wrong', 'right until revoked'),
    fate: fc.constantFrom('reply', 'reply', 'reply', 'crash', 'lost', 'maintenance', 'rate limit'),
    pause: fc.oneof(fc.constant(0), fc.nat(12 * MINUTE)),
    travel: fc.nat(15 * SECOND),
    /** A caller that comes back at the very moment it is told to is the hardest on the limits. */
    repeats: fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 500 })),
  });
  type Step = typeof step extends fc.Arbitrary<infer T> ? T : never;

  function play(steps: Step[], revokedAt: number) {
    const seen = { server: [] as number[], reset: [] as number[], failedLogins: [] as number[] };
    let [ledger, now] = [empty, start];
    for (const { call, routine, credentials, fate, pause, travel, repeats } of steps) {
      now += pause;
      for (let i = 0; i < repeats; i++) {
        const admission = admit(ledger, attempt({ call, routine, credentials, now }));
        ledger = admission.ledger;
        if (!admission.admitted) {
          now = admission.wait.until;
          continue;
        }
        seen[limitOf(call) as 'server' | 'reset'].push(now);
        if (repeats <= 4) now += travel;
        const isRevoked = credentials === 'right until revoked' && now > start + revokedAt;
        const isRefused = fate !== 'maintenance' && (isRevoked || credentials.endsWith('wrong'));
        if (isRefused) seen.failedLogins.push(now);
        if (fate === 'crash') continue;

        let reply: RobotAnswer | RobotFailure =
          fate === 'rate limit' ? { kind: 'rate-limited', interval: 1 } : answered;
        if (isRefused) reply = refused;
        if (fate === 'maintenance') reply = maintenance;
        // The one thing that the ledger assumes: the refusal of credentials that used to work is not lost.
        if (fate === 'lost' && !isRevoked) reply = lost;
        ledger = settle(ledger, attempt({ call, routine, credentials, now }), reply);
      }
    }
    return seen;
  }

  /** The most of `times` in any window of that length. */
  function peak(times: number[], window: number) {
    let first = 0;
    return times.reduce((most, time, index) => {
      while (times[first]! < time - window) first++;
      return Math.max(most, index - first + 1);
    }, 0);
  }

  const histories = fc.tuple(fc.array(step, { maxLength: 25, size: 'max' }), fc.nat(3 * HOUR));

  it('no hour has more than 160 server or 400 reset calls', () => {
    fc.assert(
      fc.property(histories, (history) => {
        const { server, reset } = play(...history);
        expect(peak(server, HOUR)).toBeLessThanOrEqual(160);
        expect(peak(reset, HOUR)).toBeLessThanOrEqual(400);
      }),
      { numRuns: 300 },
    );
  });

  it('no ten minutes have three failed logins', () => {
    fc.assert(
      fc.property(histories, (history) => {
        expect(peak(play(...history).failedLogins, 10 * MINUTE)).toBeLessThan(3);
      }),
      { numRuns: 300 },
    );
  });

  it('an eager caller gets nearly all of its share', () => {
    const eager = { routine: false, credentials: 'right', fate: 'reply', pause: 0, travel: 0, repeats: 2000 } as const;
    const { server, reset } = play(
      [list, power].map((call) => ({ ...eager, call })),
      0,
    );
    expect([peak(server, HOUR), peak(reset, HOUR)]).toEqual([159, 399]);
  });
});
