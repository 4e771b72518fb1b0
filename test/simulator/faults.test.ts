import { beforeEach, expect, test } from 'vitest';
import { cloud, ended, newBalancer, outcome, sim, useSimulator } from './support.js';

useSimulator();
beforeEach(() => void sim.networks.add({ id: 1, name: 'net' }));

const route = { destination: '10.244.0.0/24', gateway: '10.0.0.2' };
const match = { method: 'POST', path: '/networks/*/add_route' };
const addRoute = () => cloud('POST /networks/1/actions/add_route', route);
const routeCount = () => sim.networks.get(1).routes.length;
const phases = [
  ['before', 0],
  ['after', 1],
] as const;

test('the log tells attempts from effects, and the hook sees the new state', async () => {
  const seen: number[] = [];
  sim.log.onEffect(() => seen.push(routeCount()));
  await cloud('GET /networks?name=net');
  await addRoute();
  await addRoute();
  expect(seen).toEqual([1]);
  expect(sim.log.requests()[0]).toMatchObject({ api: 'cloud', path: '/networks', query: { name: ['net'] } });
  expect(sim.log.writes()).toMatchObject([
    { body: route, status: 201, tookEffect: true },
    { status: 422, errorCode: 'invalid_input', tookEffect: false },
  ]);
  expect(sim.log.effects()).toHaveLength(1);
});

test('an error hits matching requests as often as asked', async () => {
  sim.faults.error({ path: '/servers', times: 1 }, { status: 429 });
  const gateway = sim.faults.error({ when: ({ path }) => path === '/servers' }, { status: 502, envelope: false });
  expect(await outcome('GET /networks')).toBe('200');
  expect(await outcome('GET /servers')).toBe('429 rate_limit_exceeded');
  expect(await outcome('GET /servers')).toBe('502');
  gateway.clear();
  expect(await outcome('GET /servers')).toBe('200');
});

test.each(phases)('an error %s handling leaves %i routes', async (phase, count) => {
  sim.faults.error(match, { status: 504 }, phase);
  expect([(await addRoute()).body.error.code, routeCount()]).toEqual(['timeout', count]);
});

test.each(phases)('a connection dropped %s handling leaves %i routes', async (phase, count) => {
  sim.faults.drop(match, phase);
  await expect(addRoute()).rejects.toThrow('fetch failed');
  expect(routeCount()).toBe(count);
  expect(sim.log.writes()).toMatchObject([{ dropped: true, tookEffect: count === 1 }]);
});

test.each(phases)('a request held %s handling shows %i routes meanwhile', async (phase, count) => {
  const hold = sim.faults.hold(match, phase);
  const reply = addRoute();
  await hold.reached;
  expect(routeCount()).toBe(count);
  hold.clear();
  expect([(await reply).status, routeCount()]).toEqual([201, 1]);
});

test('latency and a delay add up', async () => {
  sim.settings.latencyMs = 40;
  sim.faults.delay(match, 40);
  const start = performance.now();
  await addRoute();
  expect(performance.now() - start).toBeGreaterThan(75);
});

test('a failed action changes nothing', async () => {
  sim.settings.actionMs = 10;
  sim.faults.failAction({});
  for (const { body } of [await addRoute(), await cloud('POST /load_balancers', newBalancer)]) {
    expect(await ended(body.action)).toMatchObject({ status: 'error', error: { code: 'action_failed' } });
  }
  expect([routeCount(), sim.loadBalancers.list(), sim.log.effects()]).toEqual([0, [], []]);
});

test('a list can lose a live item', async () => {
  for (const id of [1, 2, 3, 4]) sim.servers.add({ id, name: `node-${id}` });
  const page = async (n: number) =>
    (await cloud(`GET /servers?per_page=2&page=${n}`)).body.servers.map(({ id }: { id: number }) => id);
  sim.faults.shiftList({ times: 1 });
  expect([await page(1), await page(2)]).toEqual([[1, 2], [4]]);
  sim.faults.hideFromList({}, 1);
  expect([await page(1), await outcome('GET /servers/1')]).toEqual([[2], '200']);
});
