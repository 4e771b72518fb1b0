import { pino } from 'pino';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Project } from '../../hetzner/project.js';
import { Transport } from '../../hetzner/transport.js';
import { withPriority, type Priority } from '../../lib/work.js';
import { startSimulator, type Simulator } from '../../simulator/index.js';

let sim: Simulator;
let project: Project;
let transport: Transport;
let logged: string[];

const read = (priority: Priority = 'normal') =>
  withPriority(priority, () => transport.send({ path: '/locations' }, z.unknown()));
const protect = () => {
  const { id } = sim.loadBalancers.add({ name: 'web' });
  return project.write({ path: `/load_balancers/${id}/actions/change_protection`, body: { delete: true } });
};
const obstacle = () => expect.poll(() => transport.obstacle, { interval: 5 });

beforeEach(async () => {
  sim = await startSimulator();
  logged = [];
  const log = pino({ level: 'warn' }, { write: (line) => logged.push(...[JSON.parse(line).reason ?? []].flat()) });
  transport = new Transport(sim.cloudUrl, sim.token, log);
  project = new Project(transport, { listServersOnBursts: true });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
});
afterEach(async () => {
  vi.useRealTimers();
  await sim.close();
});

test('requests that are answered at once meet no obstacle and log nothing', async () => {
  const reading = read();
  expect(transport.obstacle).toBeUndefined();
  await reading;
  vi.advanceTimersByTime(60_000);
  expect(logged).toEqual([]);
});

test('many requests behind a spent budget say until when, in one log line', async () => {
  sim.budget.set({ remaining: 2, refillPerSecond: 1 });
  await read();
  const reads = Promise.all([read(), read(), read()]);
  const [, until] = /^the project's budget of 3600 requests an hour is nearly spent, so requests wait until (.*)$/.exec(
    transport.obstacle!,
  )!;
  expect(Date.parse(until!)).toBeGreaterThan(Date.now() + 5000);
  vi.advanceTimersByTime(6000);
  expect(logged).toEqual([expect.stringContaining('nearly spent')]);

  sim.budget.set({ remaining: 3600 });
  await read('urgent');
  await reads;
  expect(transport.obstacle).toBeUndefined();
});

test('a 429 is named', async () => {
  sim.faults.error({ times: 1 }, { status: 429 });
  const reading = read();
  await obstacle().toMatch(/^Hetzner answered 429, for the project's budget .* is spent, so requests wait until 20/);
  vi.advanceTimersByTime(6000);
  expect(logged).toEqual([expect.stringContaining('429')]);
  transport.budget.observe(3600, 3600, 0);
  await reading;
});

test('a budget that holds back only the sweep says so', async () => {
  sim.budget.set({ remaining: 50, refillPerSecond: 1 });
  await read();
  const reading = read('background');
  expect(transport.obstacle).toContain('so the sweep waits until');
  transport.budget.observe(3600, 3600, 0);
  await reading;
});

test.each([
  [{ status: 423 }, protect, /^another change holds the resource, so POST \S+protection is being retried.*locked/],
  [{ status: 503 }, read, /^the Cloud API is failing, so GET \/locations is being retried.*unavailable/],
])('a retry after %j is named, and logged once', async (reply, request, reason) => {
  const fault = sim.faults.error({}, reply);
  const done = request();
  await obstacle().toMatch(reason);
  vi.advanceTimersByTime(6000);
  fault.clear();
  await done;
  expect(logged).toEqual([expect.stringMatching(reason)]);
  expect(transport.obstacle).toBeUndefined();
});

test('a reply that is late is named', async () => {
  const fault = sim.faults.hold({});
  const reading = read();
  await fault.reached;
  expect(transport.obstacle).toBeUndefined();
  vi.advanceTimersByTime(6000);
  expect([transport.obstacle, ...logged]).toEqual(Array(2).fill('the Cloud API has yet to answer GET /locations'));
  fault.clear();
  await reading;
});

test('an action that does not end is logged once', async () => {
  const fault = sim.faults.stallAction({});
  const begin = vi.spyOn(transport.waits, 'begin');
  const writing = protect();
  await expect.poll(() => begin.mock.calls.some(([{ cause }]) => cause.startsWith('action'))).toBe(true);
  vi.advanceTimersByTime(60_000);
  fault.clear();
  await writing;
  expect(logged.filter((line) => /^action \d+ \(change_protection\) is still running$/.test(line))).toHaveLength(1);
});
