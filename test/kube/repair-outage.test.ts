import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import { nodeSchema } from '../../kube/objects.js';
import { Store } from '../../kube/store.js';
import { SECOND } from '../../lib/time.js';

vi.mock('../../lib/time.js', async (original) => ({ ...(await original()), pause: async () => {} }));

it.for([
  ['a watch that is cut', 5, 0, false],
  ['a watch that is cut, and a list that fails', 5, 1, true],
  ['a watch that has long been silent', 20, 0, true],
] as const)('tells an outage from a hiccup after %s', async ([, seconds, failures, isOutage]) => {
  vi.useFakeTimers({ toFake: ['Date', 'performance'], now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const stop = new AbortController();
  let [lists, watches] = [0, 0];
  const api = {
    async list() {
      if (++lists > 1 && lists <= 1 + failures) throw new Error('refused');
      return { metadata: { resourceVersion: '1' }, items: [] };
    },
    async watch() {
      if (++watches > 1) stop.abort();
      else vi.advanceTimersByTime(seconds * SECOND);
      throw new Error('reset');
    },
    dropIdleConnections() {},
  };
  const store = new Store(api as never, '/api/v1/nodes', nodeSchema, pino({ level: 'silent' }));
  await store.watch(stop.signal);
  expect(store.watchedSince).toBe(isOutage ? seconds * SECOND : 0);
});
