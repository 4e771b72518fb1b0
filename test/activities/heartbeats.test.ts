import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { HeartbeatMonitor } from '../../activities/service/address/heartbeats.js';
import { HOUR, monotonicNow, SECOND } from '../../lib/time.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Nodes n0, n1 and so on, whose kubelets renew every 10 s, each a second after the one before it. */
function clusterOf(size: number) {
  const names = Array.from({ length: size }, (_, index) => `n${index}`);
  const renewedAt = new Map(names.map((name) => [name, monotonicNow()]));
  const seenAt = new Map(renewedAt);
  const state = { stopped: [] as string[], unwatched: [] as string[], notReady: [] as string[], isReachable: true };
  const leases = {
    all: names.map((name) => ({ key: name, name, duration: 40 * SECOND })),
    watchedSince: monotonicNow(),
    changedAt: (key: string) => seenAt.get(key)!,
    async refresh() {
      if (!state.isReachable) throw new Error('refused');
      for (const [name, at] of renewedAt) if (at > seenAt.get(name)!) seenAt.set(name, monotonicNow());
    },
  };
  const nodes = { get: (name: string) => ({ ready: !state.notReady.includes(name) }) };
  const monitor = new HeartbeatMonitor(leases as never, nodes as never);
  let second = 0;
  /** Every Node that was called silent within that time. */
  async function silentWithin(seconds: number) {
    const silent = new Set<string>();
    for (const end = second + seconds; second < end;) {
      vi.advanceTimersByTime(SECOND);
      second++;
      for (const name of names.filter((one, index) => index % 10 === second % 10 && !state.stopped.includes(one))) {
        renewedAt.set(name, monotonicNow());
        if (!state.unwatched.includes(name)) seenAt.set(name, monotonicNow());
      }
      for (const name of await monitor.check()) silent.add(name);
    }
    return [...silent];
  }
  return Object.assign(state, { names, leases, silentWithin });
}

it('calls a Node silent after two missed heartbeats and within 25 s, until it is heard again', async () => {
  const cluster = clusterOf(3);
  cluster.stopped = ['n0'];
  expect(await cluster.silentWithin(20)).toEqual([]);
  expect(await cluster.silentWithin(3)).toEqual(['n0']);
  cluster.stopped = [];
  await cluster.silentWithin(10);
  expect(await cluster.silentWithin(60)).toEqual([]);
});

it('does not go by the wall clock', async () => {
  const cluster = clusterOf(1);
  vi.setSystemTime(Date.now() + HOUR);
  expect(await cluster.silentWithin(30)).toEqual([]);
});

it('lists the Leases before it believes the watch', async () => {
  const cluster = clusterOf(3);
  cluster.unwatched = ['n0'];
  expect(await cluster.silentWithin(90)).toEqual([]);
});

it('calls no Node silent while the API server cannot be asked, or the watch is broken', async () => {
  const [unreachable, unwatched] = [clusterOf(3), clusterOf(3)];
  Object.assign(unreachable, { stopped: ['n0'], isReachable: false });
  expect(await unreachable.silentWithin(90)).toEqual([]);
  unwatched.stopped = ['n0'];
  unwatched.leases.watchedSince = Infinity;
  expect(await unwatched.silentWithin(90)).toEqual([]);
});

it('calls no Node silent when many are late, nor the last of them to come back', async () => {
  const cluster = clusterOf(10);
  await cluster.silentWithin(10);
  cluster.stopped = cluster.names;
  expect(await cluster.silentWithin(40)).toEqual([]);
  cluster.stopped = [];
  expect(await cluster.silentWithin(40)).toEqual([]);
});

it('does not count Nodes that are known to be dead among the late ones', async () => {
  const cluster = clusterOf(4);
  Object.assign(cluster, { stopped: ['n0', 'n1', 'n2'], notReady: ['n1', 'n2'] });
  expect(await cluster.silentWithin(25)).toEqual(['n0']);
});
