import { setImmediate } from 'node:timers/promises';
import { inspect } from 'node:util';
import { pino } from 'pino';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Project } from '../../hetzner/project.js';
import { Transport } from '../../hetzner/transport.js';
import { monotonicNow } from '../../lib/time.js';
import { withPriority } from '../../lib/work.js';
import { startSimulator, type Simulator } from '../../simulator/index.js';

let sim: Simulator;
let project: Project;
let networkId: number;

const open = (network: string, token = sim.token) =>
  new Project(new Transport(sim.cloudUrl, token, pino({ enabled: false })), { network, listServersOnBursts: true });
const addServers = (count: number) => Array.from({ length: count }, (_, n) => sim.servers.add({ name: `server-${n}` }));
const addRoute = (n: number) =>
  project.write({
    path: `/networks/${networkId}/actions/add_route`,
    body: { destination: `10.244.${n}.0/24`, gateway: '10.0.0.2' },
  });
const requests = (path: string) => sim.log.requests({ path });

beforeEach(async () => {
  sim = await startSimulator();
  networkId = sim.networks.add({ name: '42' }).id;
  project = open('42');
});
afterEach(() => sim.close());

describe('reading', () => {
  test('a listing has every page, and unknown fields do no harm', async () => {
    addServers(120);
    sim.servers.add({ name: 'odd', ipv4: null, extra: { novelty: [1] } });
    expect(await project.servers.all(monotonicNow())).toHaveLength(121);
    expect(requests('/servers')).toHaveLength(3);
  });

  test('the pages after the first are asked for side by side, ten at a time, and keep their order', async () => {
    const servers = addServers(620);
    const later = sim.faults.hold({ when: ({ query }) => query.page?.[0] !== '1' });
    const listing = project.servers.all(monotonicNow());
    await expect.poll(() => later.hits).toBe(10);
    later.clear();
    expect((await listing).map(({ id }) => id)).toEqual(servers.map(({ id }) => id));
    expect(requests('/servers')).toHaveLength(13);
  });

  test.each([null, 2, 5, 'many'])('a listing is whole although it gives %s as its last page', async (lastPage) => {
    addServers(120);
    sim.faults.editReply({}, ({ meta: { pagination } }) => (pagination.last_page = lastPage));
    expect(await project.servers.all(monotonicNow())).toHaveLength(120);
  });

  test.each([
    ['stands still', () => 1, 1, 'page 1 names 1 as the next'],
    ['stops at the second page', () => 2, 2, 'page 2 names 2 as the next'],
    ['goes round', (page: number) => (page % 3) + 1, 3, 'page 3 names 1 as the next'],
    ['never ends', (page: number) => page + 1, 200, 'it has over 200 pages'],
  ])('a listing whose next page %s is an error', async (_, next, cost, fault) => {
    sim.faults.editReply({}, ({ meta: { pagination } }) => (pagination.next_page = next(pagination.page)));
    await expect(project.servers.all(monotonicNow())).rejects.toThrow(
      `the listing of /servers does not end, for ${fault}`,
    );
    expect(requests('/servers')).toHaveLength(cost);
  });

  test('a server that a listing misses is asked for by ID, not taken for gone', async () => {
    const servers = addServers(60);
    sim.faults.shiftList({ path: '/servers' });
    const since = monotonicNow();
    expect(await project.servers.all(since)).toHaveLength(59);
    expect(await project.servers.byId(servers[50]!.id, since)).toMatchObject({ name: 'server-50' });
  });

  test('a new server is found although the cache is fresh, with one request', async () => {
    addServers(120);
    await project.servers.all(monotonicNow());
    sim.servers.add({ name: 'a&b=c' });
    sim.log.clear();
    expect(await project.servers.byName('a&b=c', 0)).toMatchObject({ name: 'a&b=c' });
    expect(sim.log.requests()).toHaveLength(1);
  });

  test('a burst of misses shares one listing', async () => {
    const servers = addServers(100);
    const since = monotonicNow();
    const found = await Promise.all(servers.map(({ name }) => project.servers.byName(name, since)));
    expect(found.map((server) => server?.id)).toEqual(servers.map(({ id }) => id));
    expect(sim.log.requests()).toHaveLength(2);
  });

  test('misses that no earlier listing could have served cost one request each', async () => {
    const servers = addServers(100);
    await project.servers.all(monotonicNow());
    sim.log.clear();
    for (const { id } of servers.slice(0, 10)) await project.servers.byId(id, monotonicNow());
    expect(sim.log.requests().map(({ path }) => path)).toEqual(servers.slice(0, 10).map(({ id }) => `/servers/${id}`));
  });

  test('look-ups of the same server, in a row or at once, are no burst', async () => {
    const [first, second] = addServers(200);
    await project.servers.all(monotonicNow());
    const since = monotonicNow();
    sim.log.clear();
    for (let count = 0; count < 10; count++) await project.servers.byId(first!.id, monotonicNow());
    await Promise.all(Array.from({ length: 10 }, () => project.servers.byId(second!.id, since)));
    expect(requests('/servers')).toEqual([]);
  });

  test("a new Node's look-up passes one that waits for budget", async () => {
    const [old] = addServers(2);
    sim.budget.set({ remaining: 5 });
    await project.verify();
    const waiting = project.servers.byId(old!.id, monotonicNow());
    await setImmediate();
    await withPriority('urgent', () => project.servers.byName('server-1', monotonicNow()));
    expect(requests('/servers*').map(({ path }) => path)).toEqual(['/servers']);
    sim.budget.set({ remaining: 3600 });
    await withPriority('urgent', () => project.transport.send({ path: '/locations' }, z.unknown()));
    expect(await waiting).toMatchObject({ id: old!.id });
  });

  test("only Hetzner's own not_found means gone", async () => {
    expect(await project.servers.byId(7, 0)).toBeUndefined();
    sim.faults.error({ path: '/servers*' }, { status: 404, envelope: false });
    await expect(project.servers.reload(8)).rejects.toThrow('HTTP 404');
    expect(project.servers.peek(8)).toBeUndefined();
  });

  test('a read is repeated after an outage', async () => {
    addServers(1);
    sim.faults.error({ path: '/servers', times: 1 }, { status: 502, envelope: false });
    sim.faults.drop({ path: '/servers', times: 1 });
    expect(await project.servers.all(monotonicNow())).toHaveLength(1);
  });

  test('a burst that meets an empty budget is refused once, and then keeps to the refill', async () => {
    const [{ id }] = addServers(1);
    sim.budget.set({ remaining: 0, refillPerSecond: 0 });
    const refusals = () => sim.log.requests({ when: ({ status }) => status === 429 });
    const replies = sim.faults.hold({}, 'after');
    const reads = Promise.all(
      Array.from({ length: 50 }, () => withPriority('urgent', () => project.servers.reload(id))),
    );
    await expect.poll(refusals).toHaveLength(50);
    sim.budget.set({ refillPerSecond: 40 });
    replies.clear();
    await reads;
    expect(refusals().length).toBeLessThan(55);
  });

  test('a network is tried as an ID and then as a name', async () => {
    expect(await project.network?.get(0)).toMatchObject({ id: networkId });
    expect(await open(String(networkId)).network?.get(0)).toMatchObject({ name: '42' });
    await expect(open('other').verify()).rejects.toThrow('HCLOUD_NETWORK is "other"');
  });

  test('an error does not hold the token', async () => {
    const token = 'b'.repeat(64);
    sim.faults.drop({});
    const error = await open('42', token)
      .verify()
      .catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ code: 'unreachable' });
    expect(inspect(error, { depth: null })).not.toContain(token);
  });
});

describe('writing', () => {
  test('a write is repeated while its resource is busy', async () => {
    await Promise.all([addRoute(1), addRoute(2)]);
    expect(sim.networks.get(networkId).routes).toHaveLength(2);
  });

  test('a write whose reply is lost is not repeated', async () => {
    sim.faults.drop({ method: 'POST', times: 1 }, 'after');
    await expect(addRoute(1)).rejects.toMatchObject({ isOutage: true });
    expect(sim.log.writes()).toHaveLength(1);
  });

  test('a read-only token is named as the cause, under either of its codes', async () => {
    const refusal = { affectsEveryRequest: true, message: expect.stringContaining('HCLOUD_TOKEN has the permission') };
    project = open('42', sim.addToken({ readOnly: true }));
    await expect(addRoute(1)).rejects.toMatchObject({ ...refusal, code: 'forbidden' });
    sim.faults.error({}, { status: 401, code: 'token_readonly' });
    await expect(addRoute(1)).rejects.toMatchObject({ ...refusal, code: 'token_readonly' });
  });

  test('a failed action is an error with its code', async () => {
    sim.faults.failAction({ method: 'POST' }, { code: 'action_failed', message: 'no luck' });
    await expect(addRoute(1)).rejects.toThrow('add_route failed: no luck (action_failed)');
  });

  test('a guard stops a repeat that is no longer wanted', async () => {
    sim.faults.error({ method: 'POST' }, { status: 423, code: 'locked' });
    const guard = () => {
      if (sim.log.writes().length > 0) throw new Error('superseded');
    };
    const body = { destination: '10.244.1.0/24', gateway: '10.0.0.2' };
    await expect(project.write({ path: `/networks/${networkId}/actions/add_route`, body, guard })).rejects.toThrow(
      'superseded',
    );
    expect(sim.log.writes()).toHaveLength(1);
  });

  test('a detach is waited for until it shows', async () => {
    const server = sim.servers.add({ name: 'node', networks: [networkId] });
    const targets = [{ type: 'server' as const, server, use_private_ip: true }];
    const { id } = sim.loadBalancers.add({ name: 'web', network: networkId, targets });
    Object.assign(sim.settings, { actionMs: 0, detachLagMs: 60_000 });
    await project.write({ path: `/load_balancers/${id}/actions/detach_from_network`, body: { network: networkId } });
    expect(sim.loadBalancers.get(id)).toMatchObject({ private_net: [], targets: [] });

    const waiting = project.awaitDetached(id, networkId);
    await expect.poll(() => requests(`/load_balancers/${id}`).length).toBeGreaterThan(1);
    expect(project.loadBalancers.peek(id)).toMatchObject({
      networks: [{ id: networkId }],
      targets: [{ id: server.id }],
    });
    sim.loadBalancers.edit(id, (balancer) => delete balancer.detached);
    await waiting;
    expect(project.loadBalancers.peek(id)).toMatchObject({ networks: [], targets: [] });
  });

  test('an action that cannot be read holds up no other', async () => {
    sim.faults.editReply({ path: '/actions' }, ({ actions }) => actions.unshift({ id: 1, status: null }));
    await addRoute(1);
    expect(requests('/actions')).not.toEqual([]);
  });

  test('polls are batched, 25 IDs at most', async () => {
    const ids = Array.from(
      { length: 30 },
      (_, n) => sim.loadBalancers.add({ name: `lb-${n}`, load_balancer_type: 'lb11', location: 'fsn1' }).id,
    );
    const body = { type: 'least_connections' };
    await Promise.all(ids.map((id) => project.write({ path: `/load_balancers/${id}/actions/change_algorithm`, body })));
    const sizes = requests('/actions').map(({ query }) => query.id!.length);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(25);
    expect(sizes.length).toBeLessThan(10);
  });
});
