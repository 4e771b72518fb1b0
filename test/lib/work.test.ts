import { setImmediate } from 'node:timers/promises';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { Budget } from '../../hetzner/budget.js';
import { Cached } from '../../lib/cached.js';
import { Locks } from '../../lib/locks.js';
import { HOUR, SECOND } from '../../lib/time.js';
import { currentWork, runAs, withPriority, type Priority } from '../../lib/work.js';

let budget: Budget;
const request = () => budget.admit(currentWork());
const forObject = <T>(object: string, run: () => T) => runAs({ object, priority: () => 'normal' }, run);

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  budget = new Budget();
});
afterEach(() => void vi.useRealTimers());

describe('while the budget is too low for ordinary work', () => {
  beforeEach(() => budget.observe(3600, 5, 0));

  async function endsWithinASecond(work: Promise<unknown>) {
    const ended = vi.fn();
    void work.then(ended);
    for (let tick = 0; tick < 10; tick++) await setImmediate(await vi.advanceTimersByTimeAsync(SECOND / 10));
    return ended.mock.calls.length > 0;
  }

  it('a request goes out once its work has become critical', async () => {
    let priority: Priority = 'normal';
    const waiting = runAs({ priority: () => priority }, request);
    expect(await endsWithinASecond(waiting)).toBe(false);
    priority = 'critical';
    expect(await endsWithinASecond(waiting)).toBe(true);
  });

  it('critical work is not stuck behind the holder of a lock', async () => {
    const locks = new Locks();
    expect(await endsWithinASecond(locks.hold(['a'], request))).toBe(false);
    expect(await endsWithinASecond(withPriority('critical', () => locks.hold(['a'], request)))).toBe(true);
  });

  it('critical work is not stuck behind a shared read', async () => {
    const cached = new Cached(request);
    expect(await endsWithinASecond(withPriority('background', () => cached.get(0)))).toBe(false);
    expect(await endsWithinASecond(withPriority('critical', () => cached.get(0)))).toBe(true);
  });
});

describe("an object's share of the budget", () => {
  it('is a quarter in the first hour and a twelfth from then on, and leaves the others theirs', async () => {
    const flapForAnHour = () => {
      let requests = 0;
      for (let second = 0; second < HOUR / SECOND; second++) {
        vi.advanceTimersByTime(SECOND);
        if (budget.shares.delayFor('flapping', 'critical') > 0) continue;
        for (let count = 0; count < 3; count++, requests++) void forObject('flapping', request);
      }
      return requests;
    };
    expect(flapForAnHour() / 3600).toBeCloseTo(1 / 4, 2);
    expect(flapForAnHour() / 3600).toBeCloseTo(1 / 12, 2);
    expect([budget.shares.left('flapping') < 0.01, budget.shares.left('quiet')]).toEqual([true, 1]);
  });

  it('keeps enough for a failover when other work has spent all that it may', () => {
    while (budget.shares.delayFor('flapping', 'urgent') === 0) void forObject('flapping', request);
    for (let count = 0; count < 20; count++) void forObject('flapping', request);
    expect(budget.shares.delayFor('flapping', 'critical')).toBe(0);
  });

  it('pays for a read of its own, but not for one that it shares', async () => {
    const [own, shared] = [new Cached(request), new Cached(request)];
    await Promise.all([
      forObject('a', () => own.get(0)),
      ...['b', 'c'].map((one) => forObject(one, () => shared.get(0))),
    ]);
    expect(['a', 'b', 'c'].map((one) => budget.shares.left(one) < 1)).toEqual([true, false, false]);
  });
});
