import { describe, expect, test } from 'vitest';
import { recheckLater } from '../../activities/node/recheck.js';
import type { Problem, Report } from '../../activities/report.js';
import { inWorkflowTime } from '../../workflows/activity.js';
import { expire, finish, interrupt, newSync, nextTimer, start, wake } from '../../workflows/schedule.js';
import type { SyncState, Trigger } from '../../workflows/schedule.js';

const HOUR = 3_600_000;
const now = 100 * HOUR;
const failure: Problem = { severity: 'failed', reason: 'Refused', message: 'no luck' };
const report = (more: Partial<Report> = {}): Report => ({ changes: [], problems: [], ...more });
const run = (sync: SyncState, found: Partial<Report>, trigger: Trigger = 'timer') =>
  finish(start(sync, trigger), report(found), now);
const delayOf = (sync: SyncState) => (nextTimer([sync]) ?? NaN) - now;

function delays(found: Partial<Report>, count: number) {
  let sync = newSync;
  return Array.from({ length: count }, () => delayOf((sync = run(sync, found))) / 1000);
}

test('a sync that finds nothing to wait for has no timer', () => {
  expect(run(newSync, {}).schedule).toEqual({ is: 'idle' });
  expect(run(newSync, { problems: [{ ...failure, severity: 'blocked' }] }).schedule).toEqual({ is: 'idle' });
});

test('delays grow after failures and for rechecks, each up to its limit', () => {
  expect(delays({ problems: [failure] }, 11)).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
  expect(delays({ recheck: true }, 11)).toEqual([4, 4, 4, 8, 15, 30, 60, 120, 300, 600, 600]);
});

test('the more Nodes are not Ready, the less often each is checked', () => {
  const nodes = (count: number, ready: boolean, providerId = 'hcloud://1') =>
    Array(count).fill({ ready, providerId, labels: {} });
  const others = [...nodes(1000, true), ...nodes(1000, false, 'aws://1')];
  const delaysWith = (count: number) => delays(recheckLater([...nodes(count, false), ...others]), 9);
  expect(delaysWith(10)).toEqual([4, 4, 4, 8, 15, 30, 60, 120, 300]);
  expect(delaysWith(400)).toEqual([100, 100, 100, 100, 100, 100, 100, 120, 300]);
});

describe('the wait after a failure', () => {
  const failing = run({ ...newSync, failures: 9 }, { problems: [failure] });

  test.for(['timer', 'drift'] as const)('holds through %s', (trigger) => {
    expect(wake(failing, trigger)).toEqual(failing);
  });

  test.for(['change', 'resync'] as const)('ends at a %s, and the delays start again', (trigger) => {
    expect(wake(failing, trigger).schedule).toEqual({ is: 'due', trigger });
    expect(delayOf(run(failing, { problems: [failure] }, trigger))).toBe(1000);
  });

  test('is no longer than a problem asks', () => {
    expect(delayOf(run(failing, { problems: [{ ...failure, retryAt: now + 5000 }] }))).toBe(5000);
  });

  test('stops while the object is paused', () => {
    const paused = run(newSync, { problems: [{ ...failure, severity: 'paused', suspends: true }] });
    expect(nextTimer([failing, paused])).toBeUndefined();
  });
});

test('triggers during a run count as the strongest of them, once that run has ended', () => {
  const woken = (...triggers: Trigger[]) => triggers.reduce(wake, start(newSync, 'timer'));
  expect(finish(woken('resync', 'drift'), report(), now).schedule).toEqual({ is: 'due', trigger: 'resync' });
  expect(finish(woken('drift'), report({ problems: [failure] }), now).schedule.is).toBe('backingOff');
  expect(finish(woken('change'), report({ problems: [failure] }), now).schedule.is).toBe('due');
  expect(interrupt(woken('change')).schedule).toEqual({ is: 'due', trigger: 'change' });
});

describe('clocks', () => {
  const waiting = run(newSync, { nextAt: now + 10_000 });

  test('a wait ends at its time, or once its start lies in the future', () => {
    const states = [now + 9999, now + 10_000, now - 2 * HOUR].map((time) => expire(waiting, time).schedule.is);
    expect(states).toEqual(['waiting', 'due', 'due']);
  });

  test.for([-2 * HOUR, 2 * HOUR])("a wait of 10 s lasts 10 s if Lotse's clock is off by %i ms", (skew) => {
    const endedAt = now + skew;
    const found = report({ problems: [{ ...failure, retryAt: endedAt + 10_000 }] });
    const corrected = inWorkflowTime(
      report({ endedAt, nextAt: endedAt + 10_000, followUps: { routes: found } }),
      now,
      now,
    );
    expect([corrected.nextAt, corrected.followUps?.routes?.problems[0]?.retryAt]).toEqual([now + 10_000, now + 10_000]);
  });

  test('a report that only reaches its workflow late keeps its times', () => {
    const late = report({ endedAt: now, nextAt: now + 10_000 });
    expect(inWorkflowTime(late, now - 50, now + HOUR)).toEqual(late);
  });
});
