import pino from 'pino';
import { expect, test } from 'vitest';
import { MAX_QUEUED, NoRoom } from '../../activities/slots.js';
import { Task } from '../../activities/task.js';
import { Turns } from '../../activities/turns.js';
import { CloudError } from '../../hetzner/errors.js';

const newTask = (signal = new AbortController().signal) => new Task(pino({ enabled: false }), signal);
const resource = (name: string, goesFirst = false) => ({ locks: [name], name, goesFirst });

/** Turns in which one change holds `network` until it is ended. */
function held() {
  const turns = new Turns();
  let end!: (error?: Error) => void;
  const ended = new Promise<void>((resolve, reject) => (end = (error) => (error ? reject(error) : resolve())));
  const holder = turns.take(newTask(), resource('network'), () => ended).catch(() => undefined);
  return { turns, end, holder };
}

test('a full queue sends later changes back to their timers, one after the other, and holds up no other resource', async () => {
  const { turns, end } = held();
  const change = (name: string) => turns.take(newTask(), resource(name), async () => name);
  const queued = Array.from({ length: MAX_QUEUED }, () => change('network'));
  const [first, second] = await Promise.all([1, 2].map(() => change('network').catch((error) => error)));

  expect(first).toBeInstanceOf(NoRoom);
  expect(second.retryAt).toBeGreaterThan(first.retryAt);
  expect(await change('load balancer')).toBe('load balancer');
  end();
  expect(await Promise.all(queued)).toHaveLength(MAX_QUEUED);
});

test('a pressing change goes first, and one that nobody waits for any more is not made', async () => {
  const { turns, end } = held();
  const made: string[] = [];
  const timedOut = new AbortController();
  const waiting = newTask();
  const all = Promise.allSettled([
    turns.take(newTask(timedOut.signal), resource('network'), async () => made.push('timed out')),
    turns.take(waiting, resource('network'), async () => made.push('ordinary')),
    turns.take(newTask(), resource('network', true), async () => made.push('pressing')),
  ]);
  expect(waiting.stage.what).toBe('earlier changes to network');
  timedOut.abort();
  end();
  await all;
  expect(made).toEqual(['pressing', 'ordinary']);
});

test('an outage that one change meets ends the wait of those behind it', async () => {
  const { turns, end, holder } = held();
  const queued = turns.take(newTask(), resource('network'), async () => 'made');
  const queuedAt = Date.now();
  await expect.poll(Date.now).toBeGreaterThan(queuedAt);
  end(new CloudError('unreachable', 'no answer'));
  await expect(queued).rejects.toThrow('no answer');
  await holder;
  expect(await turns.take(newTask(), resource('network'), async () => 'made')).toBe('made');
});
