import { setImmediate } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Waker } from '../../starter/waker.js';

it('keeps a burst out of Temporal until the worker catches up, and lets a failover overtake it', async () => {
  const signalled: string[] = [];
  let catchUp = () => {};
  const caughtUp = new Promise<void>((resolve) => (catchUp = resolve));
  const client = {
    withDeadline: (_: number, call: () => unknown) => call(),
    workflow: {
      signalWithStart: async (_: string, { workflowId }: { workflowId: string }) => signalled.push(workflowId),
      getHandle: () => ({ query: () => caughtUp }),
    },
  };
  const subjects = {
    summary: () => undefined,
    revision: () => '',
    priority: () => 'urgent' as const,
    isGone: () => false,
  };
  const { wake } = new Waker(client as never, subjects, pino({ enabled: false }), new AbortController().signal);

  for (let index = 0; index < 100; index++) wake(`node/n${index}`, 'change');
  await setImmediate();
  const before = signalled.length;
  expect(before).toBeLessThanOrEqual(10);

  const stoppedClock = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
  wake('service/default/dns', 'targets');
  await setImmediate();
  expect(signalled.slice(before)).toEqual(['service/default/dns']);

  catchUp();
  await setImmediate();
  expect(signalled.length, 'the burst stands back while the failover is under way').toBe(before + 1);
  stoppedClock.mockRestore();
  await expect.poll(() => new Set(signalled).size).toBe(101);
});

/** Nodes are ordinary, except for `node/new` and those in `deleted`. Temporal refuses every signal to `node/refused`. */
function wakerOf(deleted: string[], stop = new AbortController().signal) {
  const signalled: string[] = [];
  const client = {
    withDeadline: (_: number, call: () => unknown) => call(),
    workflow: {
      async signalWithStart(_: string, { workflowId }: { workflowId: string }) {
        if (workflowId === 'node/refused') throw new Error('busy');
        signalled.push(workflowId);
      },
      getHandle: () => ({ query: () => Promise.resolve() }),
    },
  };
  const subjects = {
    summary: () => undefined,
    revision: () => '',
    priority: (id: string) => (id === 'node/new' ? ('urgent' as const) : ('normal' as const)),
    isGone: (id: string) => deleted.includes(id),
  };
  return { signalled, wake: new Waker(client as never, subjects, pino({ enabled: false }), stop).wake };
}

it('wakes a deleted Node once, after new Nodes, but before the rest of a burst', async () => {
  const deleted: string[] = [];
  const { wake, signalled } = wakerOf(deleted);
  // The first three go out at once.
  for (const name of ['a', 'b', 'c', 'd', 'old', 'e', 'new']) wake(`node/${name}`, 'change');
  deleted.push('node/old');
  wake('node/old', 'change');
  await expect.poll(() => signalled.slice(3)).toEqual(['node/new', 'node/old', 'node/d', 'node/e']);
});

it('goes on with the others while Temporal refuses one wake-up', async () => {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const { wake, signalled } = wakerOf(['node/refused'], stop.signal);
  wake('node/refused', 'change');
  await setImmediate();
  for (let index = 0; index < 20; index++) wake(`node/n${index}`, 'change');
  await expect.poll(() => signalled).toHaveLength(20);
});
