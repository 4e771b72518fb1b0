import { expect, test } from 'vitest';
import { recheckDelay } from '../../workflows/schedule.js';
import {
  areListed,
  currentStatus,
  joined,
  nextSweep,
  reaches,
  resync,
  routesOf,
  runsOf,
  targetsOf,
} from '../support/observe.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const HOUR = 3_600_000;
/** At the default interval. This stack sweeps only when asked. */
const SWEEPS_AN_HOUR = 20;
const SHUTDOWN_TAINT = 'node.cloudprovider.kubernetes.io/shutdown';

const stack = useStack({ simulator: { actionMs: 0 }, lotse: { env: { LOTSE_SWEEP_INTERVAL: '1h' } } });
const nodes = Array.from({ length: 50 }, (_, index) => `node-${index}`);
const services = ['a', 'b', 'c', 'd', 'e'];
const slowly = { timeout: 240_000, interval: 250 };

const refill = () => stack.sim.budget.set({ limit: 3600, refillPerSecond: 1 });

// Each test goes on from where the one before it ended.
test(
  `${nodes.length} Nodes among 200 servers, and ${services.length} load balancers, converge`,
  { timeout: 600_000, ...slow },
  async () => {
    const { sim, kube, lotse } = stack;
    for (let index = 0; index < 200 - nodes.length; index++) sim.servers.add({ name: `other-${index}` });
    for (const name of nodes) await stack.join(name);
    await lotse.start();
    await expect.poll(() => Object.keys(routesOf(stack)), slowly).toHaveLength(nodes.length);
    const annotations = { 'load-balancer.hetzner.cloud/type': 'lb21' };
    for (const name of services) await kube.createService(name, { annotations });
    for (const name of services) await reaches(stack, `service/default/${name}`);
    for (const name of nodes) await reaches(stack, `node/${name}`);
    await areListed(stack, [
      ...nodes.map((name) => `node/${name}`),
      ...services.map((name) => `service/default/${name}`),
    ]);
    await nextSweep(stack);
  },
);

test('a 429 causes no removal, and each retry waits for the budget to refill', slow, async () => {
  const { sim, kube } = stack;
  sim.log.clear();
  const drain = () => (sim.budget.set({ remaining: 0 }), true);
  const refusal = sim.faults.error({ path: '/servers*', when: drain }, { status: 429 });
  await stack.temporal.client.workflow.getHandle('node/node-0').signal('resync');
  await kube.setReady('node-0', 'Unknown');
  await expect.poll(() => refusal.hits).toBeGreaterThanOrEqual(6);
  const times = sim.log.requests({ when: ({ status }) => status === 429 }).map(({ time }) => time);
  refusal.clear();
  refill();
  await kube.setReady('node-0', true);
  await reaches(stack, 'node/node-0');

  // The check of a failed target may use the last request, which takes a second to come back. Two may be under way.
  for (const [index, time] of times.slice(2).entries()) expect(time - times[index]!).toBeGreaterThan(1000);
  expect(await kube.listNodes()).toHaveLength(nodes.length);
  expect(sim.log.writes()).toEqual([]);
});

test('an hour with 10 of 200 servers switched off costs at most 300 requests', slow, async () => {
  const { sim, kube } = stack;
  const switchOff = async (name: string) => {
    sim.servers.update(name, { status: 'off' });
    await kube.setReady(name, 'Unknown');
  };
  const recheckTimes = async () => {
    const timers = (await runsOf(stack, 'node/node-1')).flat().filter((event) => event.timerFiredEventAttributes);
    return timers.map(({ eventTime }) => Number(eventTime!.seconds) * 1000 + Math.floor(eventTime!.nanos! / 1e6));
  };
  const requestsBetween = (from: number, to: number) =>
    sim.log.requests({ when: ({ time }) => time >= from && time < to });

  sim.log.clear();
  await switchOff('node-1');
  await expect.poll(async () => (await recheckTimes()).length, slowly).toBeGreaterThanOrEqual(2);
  const [second, third] = await recheckTimes();
  // Taking its targets out is a race with Hetzner's checks, and the benchmark counts what that costs.
  const firstPass = requestsBetween(0, second!).filter(({ path }) => !path.startsWith('/load_balancers')).length;
  const recheck = requestsBetween(second!, third!).length;

  const off = nodes.slice(1, 11);
  for (const name of off.slice(1)) await switchOff(name);
  const tainted = async () =>
    (await kube.listNodes()).filter(({ spec }) => spec?.taints?.some(({ key }) => key === SHUTDOWN_TAINT));
  await expect.poll(tainted).toHaveLength(10);

  // With every check over, what is left is the sweep's.
  for (const name of off) sim.servers.update(name, { status: 'running' });
  await nextSweep(stack);
  for (const name of off) await kube.setReady(name, true);
  await expect.poll(tainted).toHaveLength(0);
  for (const name of off) await reaches(stack, `node/${name}`);
  await nextSweep(stack);
  sim.log.clear();
  await nextSweep(stack);
  const sweep = sim.log.requests().length;

  let rechecks = 0;
  for (let elapsed = recheckDelay(0); elapsed <= HOUR; elapsed += recheckDelay(rechecks)) rechecks++;
  expect({ recheck, sweep }).toEqual({ recheck: 1, sweep: 6 });
  expect(SWEEPS_AN_HOUR * sweep + off.length * (firstPass + rechecks * recheck)).toBeLessThanOrEqual(300);
});

test('with 20 requests left, a new Node goes before the work that waits', slow, async () => {
  const { sim, kube, temporal } = stack;
  // A refill could keep pace with a Lotse that is slow.
  sim.budget.set({ remaining: 20, refillPerSecond: 0.01 });
  await resync(stack, 'node/node-0');
  const { lastPassAt } = await currentStatus(stack, 'sweep');
  await temporal.client.workflow.getHandle('sweep').signal('wake', { urgent: true });
  for (const name of nodes.slice(-20)) await temporal.client.workflow.getHandle(`node/${name}`).signal('resync');
  await expect.poll(() => sim.budget.remaining).toBeLessThanOrEqual(11);

  sim.log.clear();
  await joined(stack, 'newcomer');
  expect(await currentStatus(stack, 'sweep')).toMatchObject({ state: 'working', lastPassAt });
  expect(sim.log.requests({ when: ({ status }) => status === 429 })).toEqual([]);

  refill();
  for (const name of services) await expect.poll(() => targetsOf(stack, name)).toHaveLength(nodes.length + 1);
  await expect.poll(() => Object.keys(routesOf(stack))).toHaveLength(nodes.length + 1);
  expect(sim.log.writes().filter(({ path }) => !/add_(route|target)$/.test(path))).toEqual([]);

  sim.log.clear();
  expect(await nextSweep(stack)).toMatchObject({ state: 'ready' });
  for (const name of services) await resync(stack, `service/default/${name}`);
  expect(sim.log.writes()).toEqual([]);
  expect(await kube.listNodes()).toHaveLength(nodes.length + 1);
});
