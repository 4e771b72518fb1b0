import { expect, test } from 'vitest';
import { cloud, ended, newServer, outcome, serverTarget, sim, useSimulator } from './support.js';

useSimulator();

test('a seeded server is served as it was described', async () => {
  const network = sim.networks.add({ name: 'net' }).id;
  const networks = [{ network, ip: '10.0.3.3', aliasIps: ['10.0.3.4'] }];
  const seeded = sim.servers.add({ id: 42, name: 'a', ipv4: null, networks, extra: { novel: 1 } });
  const { server } = (await cloud('GET /servers/42')).body;
  expect(server).toEqual(seeded);
  expect(server).toMatchObject({ novel: 1, public_net: { ipv4: null }, private_net: [{ alias_ips: ['10.0.3.4'] }] });
  expect(server).not.toHaveProperty('datacenter');
});

test('a created server initialises, then runs', async () => {
  sim.settings.actionMs = 20;
  const network = sim.networks.add({ name: 'net' });
  const request = {
    ...newServer,
    user_data: 'join-secret',
    networks: [network.id],
    public_net: { enable_ipv6: false },
  };
  const { server, action } = (await cloud('POST /servers', request)).body;
  expect(server.id).toBeGreaterThan(2 ** 32);
  expect(server).toMatchObject({
    status: 'initializing',
    public_net: { ipv6: null },
    private_net: [{ ip: '10.0.0.2' }],
  });
  await ended(action);
  expect(sim.servers.get('pool-1').status).toBe('running');
  expect(sim.servers.userData('pool-1')).toBe('join-secret');
  expect(JSON.stringify(sim.log.requests())).not.toMatch(new RegExp(`join-secret|${sim.token}`));
});

test.each([
  [{ name: 'taken' }, '409 uniqueness_error'],
  [{ image: 'none' }, '422 invalid_input'],
  [{ ssh_keys: ['none'] }, '422 invalid_input'],
  [{ name: 'under_score' }, '422 invalid_input'],
  [{ labels: { a: 'x/y' } }, '422 invalid_input'],
  [{ labels: { 'hetzner.cloud/a': 'x' } }, '422 invalid_input'],
  [{ server_type: 'cax11', location: 'ash' }, '422 invalid_input'],
  [{ server_type: 'cpx11' }, '412 resource_unavailable'],
  [{ user_data: 'x'.repeat(32 * 1024 + 1) }, '422 invalid_input'],
])('creation is refused, case %#', async (changes, expected) => {
  sim.servers.add({ name: 'taken' });
  sim.catalog.serverTypes.find(({ name }) => name === 'cpx11')!.locations[0]!.available = false;
  expect(await outcome('POST /servers', { ...newServer, ...changes })).toBe(expected);
});

test('a rebuild keeps the ID and the addresses, and boots the new image with the new user data', async () => {
  const boots: object[] = [];
  sim.fleet.onBoot((boot) => boots.push(boot));
  const { id, public_net } = sim.servers.add({ name: 'a', image: 'debian-13', protected: true });
  const image = sim.fleet.addSnapshot().id;
  const rebuild = () => outcome(`POST /servers/${id}/actions/rebuild`, { image: String(image), user_data: 'new' });
  expect([await rebuild(), await outcome(`DELETE /servers/${id}`)]).toEqual(['423 protected', '423 protected']);
  sim.servers.update(id, { protected: false });
  expect(await rebuild()).toBe('201');
  expect(sim.servers.get('a')).toMatchObject({ id, public_net, status: 'running', image: { id: image } });
  expect(boots).toEqual([{ id, name: 'a', image, userData: 'new' }]);
});

test('a creation that fails after the 201 leaves a server that is off', async () => {
  sim.fleet.failedCreations.push({ code: 'placement_error', message: 'no host' });
  const { status, body } = await cloud('POST /servers', newServer);
  expect([status, body.action.error.code, sim.servers.get('pool-1').status]).toEqual([201, 'placement_error', 'off']);
});

test('PUT replaces all labels and keeps what it omits', async () => {
  const { id } = sim.servers.add({ name: 'a', labels: { old: '1' } });
  const { server } = (await cloud(`PUT /servers/${id}`, { labels: { new: '2' } })).body;
  expect([server.name, server.labels]).toEqual(['a', { new: '2' }]);
});

test('deleting a server removes its targets, leaves its routes and frees its address', async () => {
  const network = sim.networks.add({ name: 'net', routes: [{ destination: '10.244.0.0/24', gateway: '10.0.0.2' }] });
  const { id } = sim.servers.add({ name: 'a', networks: [network.id] });
  sim.loadBalancers.add({ name: 'web', targets: [serverTarget(id)] });
  expect(await outcome(`DELETE /servers/${id}`)).toBe('200');
  expect(sim.loadBalancers.get('web').targets).toEqual([]);
  expect(sim.networks.get('net').routes).toHaveLength(1);
  expect(sim.servers.add({ name: 'b', networks: [network.id] }).private_net[0]?.ip).toBe('10.0.0.2');
});
