import { pino } from 'pino';
import { beforeEach, describe, expect, test } from 'vitest';
import { Project } from '../../hetzner/project.js';
import { Transport } from '../../hetzner/transport.js';
import { managed, sim, useSimulator } from '../simulator/support.js';

useSimulator();

let project: Project;
let network: number;
let logged: string[];

const open = (name?: string) => {
  const log = pino({ level: 'warn' }, { write: (line) => logged.push(JSON.parse(line).reason) });
  return new Project(new Transport(sim.cloudUrl, sim.token, log), { network: name, listServersOnBursts: true });
};
const unreadable = { code: 'unreadable_record' };
const soon = () => Date.now() + 1;

beforeEach(async () => {
  logged = [];
  network = sim.networks.add({ name: 'cluster' }).id;
  project = open('cluster');
  await project.verify();
});

describe('an unreadable server', () => {
  let odd: number;
  beforeEach(() => {
    sim.servers.add({ name: 'fine' });
    odd = sim.servers.add({ name: 'odd', extra: { location: null } }).id;
  });

  test('is left out of a listing, and logged once', async () => {
    await project.servers.all(soon());
    expect(await project.servers.all(soon())).toMatchObject([{ name: 'fine' }]);
    expect(project.servers.unreadable).toMatchObject([{ id: odd, name: 'odd' }]);
    expect(logged).toEqual([expect.stringContaining(`record of server ${odd} "odd" cannot be read (location: `)]);
    expect(project.servers.seen).toContain(odd);
  });

  test.each([true, false])('is neither gone nor free of its name (listed before: %s)', async (isListed) => {
    if (isListed) await project.servers.all(soon());
    await expect(project.servers.byName('odd', 0)).rejects.toMatchObject(unreadable);
    await expect(project.servers.byId(odd, 0)).rejects.toMatchObject(unreadable);
    await expect(project.servers.byId(odd, soon())).rejects.toMatchObject(unreadable);
    await project.servers.load(odd, soon());
    expect(project.servers.peek(odd)).toBeUndefined();
  });

  test('fails no look-up that shares its listing', async () => {
    const found = await Promise.allSettled(['odd', 'fine'].map((name) => project.servers.byName(name, 0)));
    expect(found).toMatchObject([{ reason: unreadable }, { value: { name: 'fine' } }]);
    expect(sim.log.requests({ path: '/servers*' })).toHaveLength(1);
  });

  test('replaces what was known of it, until it is readable again or gone', async () => {
    const look = async (extra: Record<string, unknown>) => {
      sim.servers.update(odd, { extra });
      await project.servers.load(odd, soon());
      return [project.servers.known.some(({ id }) => id === odd), project.servers.unreadable.length];
    };
    expect(await look({})).toEqual([true, 0]);
    expect(await look({ status: 7 })).toEqual([false, 1]);
    expect(await look({})).toEqual([true, 0]);
    await look({ id: null });
    expect(project.servers.peek(odd)).toBeUndefined();
    sim.servers.remove(odd);
    expect(await project.servers.byId(odd, soon())).toBeUndefined();
    expect(project.servers.unreadable).toEqual([]);
  });
});

test('an unreadable load balancer fails the search for its label, even without an ID', async () => {
  sim.loadBalancers.add({ name: 'odd', labels: { owner: 'a' } });
  sim.loadBalancers.add({ name: 'fine', labels: { owner: 'b' } });
  sim.faults.editReply({ path: '/load_balancers' }, ({ load_balancers: [first] }) => {
    if (first.name === 'odd') delete first.id;
  });
  expect(await project.loadBalancers.all(soon())).toMatchObject([{ name: 'fine' }]);
  expect(project.loadBalancers.unreadable).toMatchObject([{ name: 'odd', labels: { owner: 'a' } }]);
  await expect(project.loadBalancers.search({ label_selector: 'owner=a' })).rejects.toMatchObject(unreadable);
  expect(await project.loadBalancers.search({ label_selector: 'owner=b' })).toHaveLength(1);
});

test('an unreadable network or Primary IP does not count as missing', async () => {
  sim.primaryIps.add({ name: 'kept' });
  sim.faults.editReply({ path: '/primary_ips' }, ({ primary_ips: [ip] }) => delete ip.id);
  sim.faults.editReply({ path: '/networks/*' }, (body) => delete body.network.routes);
  await expect(project.primaryIp('kept').get(0)).rejects.toMatchObject(unreadable);
  await expect(project.network!.get(soon())).rejects.toMatchObject(unreadable);
});

test('an unreadable load balancer type leaves the others', async () => {
  sim.faults.editReply({}, ({ load_balancer_types: types }) => delete types[2].max_targets);
  expect(await project.loadBalancerTypes.get(0)).toMatchObject([{ name: 'lb11' }, { name: 'lb21' }]);
});

describe('what the OpenAPI document lets Hetzner leave out', () => {
  test("an attachment's address matters only in the cluster's network", async () => {
    const attached = (name: string, ...private_net: object[]) => sim.servers.add({ name, extra: { private_net } });
    attached('elsewhere', { network: 7 }, { network, ip: '10.0.0.2' });
    attached('here', { network });
    attached('somewhere', { ip: '10.0.0.3' });
    expect(await project.servers.all(soon())).toMatchObject([
      { name: 'elsewhere', networks: [{ id: network, ip: '10.0.0.2', aliases: [] }] },
    ]);
    expect(project.servers.unreadable).toMatchObject([{ name: 'here' }, { name: 'somewhere' }]);
    expect(await open().servers.all(soon())).toHaveLength(3);
  });

  test("a subnet's range", async () => {
    const { subnets } = project.network!.last!;
    sim.faults.editReply({}, (body) => body.network.subnets.push({ type: 'cloud' }));
    expect((await project.network!.get(soon())).subnets).toEqual(subnets);
  });

  test.each([
    [{ status: {}, certificate: 'PEM' }, { state: 'ready' }],
    [{ status: {}, certificate: null }, { state: 'pending' }],
    [
      { status: { error: {} }, certificate: null },
      { state: 'failed', error: 'no reason given (unknown)' },
    ],
    [{ status: { issuance: 'pending' }, certificate: 'PEM' }, { state: 'pending' }],
  ])("the parts of a certificate's status: %j", async (fields, expected) => {
    await project.createCertificate(managed, () => undefined);
    sim.faults.editReply({}, ({ certificates: [one] }) => Object.assign(one, fields));
    expect(await project.certificates.all(soon())).toMatchObject([expected]);
  });
});
