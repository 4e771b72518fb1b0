import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Lease, LeaseObject } from '../../kube/lease.js';
import { HOUR } from '../../lib/time.js';
import { Leadership } from '../../worker/leadership.js';
import { isOtherCluster } from '../../worker/namespace-claim.js';

const machine = vi.hoisted(() => ({ uptime: 100 }));
vi.mock('node:os', async (original) => ({ ...(await original<object>()), uptime: () => machine.uptime }));

const settings = { name: 'lease', leaseDuration: 1500, renewDeadline: 1000, retryPeriod: 200 };

/** A leader on a Lease in memory. */
async function lead() {
  const server = { lease: { metadata: {}, spec: {} } as LeaseObject, isDown: false, writes: 0 };
  const lease = {
    read: async () => (server.isDown ? Promise.reject(new Error('down')) : server.lease),
    write: async (next: LeaseObject) => void Object.assign(server, { lease: next, writes: server.writes + 1 }),
  } as unknown as Lease;
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const onLost = vi.fn(() => stop.abort() as never);
  const leadership = new Leadership(lease, settings, pino({ enabled: false }), onLost);
  await leadership.acquire(stop.signal);
  void leadership.keep(stop.signal);
  return { server, leadership, onLost };
}

test('time spent suspended, which no timer sees, counts against the deadline for writes', async () => {
  const { leadership } = await lead();
  machine.uptime += 0.9;
  expect(() => leadership.checkDeadline()).not.toThrow();
  machine.uptime += 0.2;
  expect(() => leadership.checkDeadline()).toThrow('late in renewing');
});

test('a leader that was stalled past its deadline writes again once it has renewed, and does not exit', async () => {
  const { server, leadership, onLost } = await lead();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, settings.leaseDuration);
  machine.uptime += settings.leaseDuration / 1000;
  expect(() => leadership.checkDeadline()).toThrow();
  await expect.poll(() => server.writes).toBeGreaterThan(1);
  expect(() => leadership.checkDeadline()).not.toThrow();
  expect(onLost).not.toHaveBeenCalled();
});

test.each([
  ['its renewals fail', { isDown: true }],
  ['another has the Lease', { lease: { metadata: {}, spec: { holderIdentity: 'other', leaseDurationSeconds: 15 } } }],
])('a leader gives up when %s', async (_, change) => {
  const { server, onLost } = await lead();
  Object.assign(server, change);
  await expect.poll(() => onLost).toHaveBeenCalled();
});

test.each([-2 * HOUR, 2 * HOUR])('a step of the clock by %i ms does not end the lead', async (step) => {
  const { server, leadership, onLost } = await lead();
  vi.useFakeTimers({ now: Date.now() + step, toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  expect(() => leadership.checkDeadline()).not.toThrow();
  await expect.poll(() => server.writes).toBeGreaterThan(1);
  expect(onLost).not.toHaveBeenCalled();
});

test.each([
  ['a Service that was made anew', { kubeSystem: 'a', kubernetesService: 'new' }, false],
  ['another kube-system', { kubeSystem: 'b', kubernetesService: 's' }, true],
  ["the same cluster under HCCM's role", { kubernetesService: 's' }, false],
  ["another cluster under HCCM's role", { kubernetesService: 't' }, true],
  ['a role that may read neither', {}, false],
])('is it another cluster: %s', (_, ours, isOther) => {
  expect(isOtherCluster(ours, { kubeSystem: 'a', kubernetesService: 's' })).toBe(isOther);
});
