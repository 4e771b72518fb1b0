import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { serverTarget, sim, tcp, useSimulator } from './support.js';

useSimulator();

/** Hetzner's default check: 15 s and 3 retries. */
const TURN = 45_000;
let a: number;

const connect = (options = {}) => sim.loadBalancers.connect('web', { perSecond: 100, durationMs: 1000, ...options });

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['Date', 'setInterval', 'clearInterval'] });
  const ids = ['a', 'b'].map((name) => sim.servers.add({ name }).id);
  a = ids[0]!;
  sim.loadBalancers.add({ name: 'web', services: [tcp(80)], targets: ids.map((id) => serverTarget(id)) });
  sim.settings.healthSecondMs = 1000;
});
afterEach(() => vi.useRealTimers());

test('a target that stops answering refuses its share until its checks have failed', () => {
  const stream = connect();
  vi.advanceTimersByTime(1000);
  expect(stream.count).toMatchObject({ total: 100, failed: 0 });
  sim.loadBalancers.failChecks(({ server }) => server?.id === a);
  vi.advanceTimersByTime(2 * TURN);
  expect(stream.stop()).toMatchObject({ total: 9100, refused: 2250, failed: 2250 });
});

test('a server that stops breaks its open connections, and fails its checks', () => {
  const stream = connect();
  vi.advanceTimersByTime(2000);
  sim.servers.update(a, { status: 'rebuilding' });
  vi.advanceTimersByTime(2 * TURN);
  expect(stream.stop()).toMatchObject({ broken: 49, refused: 2250, cut: 0 });
});

test.each([
  [true, 49],
  [false, 0],
])('with removalCutsConnections %s, removing a target cuts %i', (removalCutsConnections, cut) => {
  sim.settings.removalCutsConnections = removalCutsConnections;
  const stream = connect();
  vi.advanceTimersByTime(2000);
  sim.loadBalancers.act('web', 'remove_target', serverTarget(a));
  vi.advanceTimersByTime(2000);
  expect(stream.stop()).toMatchObject({ cut, failed: cut });
});

test('all are refused without a healthy target, and none for a failed check while the target still answers', () => {
  const [plain, answering] = [connect({ port: 81 }), connect({ answers: () => true })];
  sim.loadBalancers.failChecks(({ server }) => server?.id === a);
  vi.advanceTimersByTime(1000);
  expect([plain.stop().refused, answering.stop().failed]).toEqual([100, 0]);
});
