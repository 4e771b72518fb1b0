import { beforeAll, describe, expect, it } from 'vitest';
import { loadBalancerOf, resync } from '../../support/observe.js';
import { listenerOn, OWNER, portsOf, targetsOn, useLoadBalancers, workflowOf } from './support.js';

const { stack, user, servers } = useLoadBalancers({ lotse: { env: { LOTSE_SHARED_NAMESPACES: 'blue,green' } } });
const shared = { 'lotse/shared': 'edge' };
const guest = { 'lotse/guest': 'true', name: 'host' };
const move = { 'lotse/move': 'true', 'lotse/move-overlap': '0s' };
const retain = { 'lotse/retain': 'true' };
const allPorts = () => stack.sim.loadBalancers.list().map(portsOf);
const host = () => stack.sim.loadBalancers.get('host');

beforeAll(async () => {
  const names = ['blue', 'green', 'tenant'];
  await stack.kube.apply(names.map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })));
});

// Ages count whole seconds and the name breaks a tie, so Services are created in alphabetical order.
describe('a shared load balancer', () => {
  it("has each member's ports, refuses a taken one, and goes with its last member", async () => {
    const { id } = await user.serve('a', shared, { ports: [80, 443] });
    await user.serve('b', shared, { ports: [5432] });
    await user.create('c', shared, { ports: [443] });

    expect(await user.told('c', 'PortConflict')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('default/a'),
    });
    expect(allPorts()).toEqual([[80, 443, 5432]]);
    expect(await user.ingress('b')).toEqual(await user.ingress('a'));
    expect(await user.ingress('c')).toEqual([]);
    await user.remove('b');
    expect(allPorts()).toEqual([[80, 443]]);

    await user.remove('a');
    await user.told('c', 'Served');
    expect(await loadBalancerOf(stack, 'c')).toMatchObject({ id, labels: { 'lotse/service': 'c' } });
    expect(allPorts()).toEqual([[443]]);
    await user.remove('c');
    expect(allPorts()).toEqual([]);
  });

  it('is made once and deleted once when its members come and go together', async () => {
    const keys = ['a', 'b', 'c', 'd'];
    await Promise.all(keys.map((key, index) => user.create(key, shared, { ports: [8000 + index] })));
    for (const key of keys) await user.told(key, 'Served');
    expect(allPorts()).toEqual([[8000, 8001, 8002, 8003]]);

    await user.remove(...keys);
    expect(allPorts()).toEqual([]);
    expect(user.writes().filter((write) => /^(POST|DELETE)/.test(write))).toHaveLength(2);
  });

  it('lets the older Service win a setting, or a port with none of its former settings', async () => {
    await user.serve('a', { ...shared, 'algorithm-type': 'least_connections' });
    await user.create(
      'b',
      { ...shared, 'algorithm-type': 'round_robin', 'uses-proxyprotocol': 'true' },
      { ports: [81] },
    );
    expect(await user.told('b', 'SharedSettingConflict')).toMatchObject({ status: 'True' });

    await user.annotate('b', { 'algorithm-type': null });
    const { spec } = await user.setPorts('a', [80, 81]);
    await user.told('b', 'PortConflict');
    await expect
      .poll(async () => listenerOn(await loadBalancerOf(stack, 'a'), 81))
      .toMatchObject({ destination_port: spec?.ports?.[1]?.nodePort, proxyprotocol: false });
    expect((await loadBalancerOf(stack, 'a'))?.algorithm.type).toBe('least_connections');
  });

  it("keeps a member's listener while that member has a bad value", async () => {
    await user.serve('a', shared);
    await user.serve('b', shared, { ports: [81] });
    await user.annotate('b', { 'lotse/shared': 'not a name!' });
    await user.told('b', 'InvalidAnnotation');
    await user.setPorts('a', [80, 82]);

    await expect.poll(allPorts).toEqual([[80, 81, 82]]);
    await user.remove('a');
    expect(allPorts()).toEqual([[81]]);
    await user.remove('b');
    expect(allPorts()).toEqual([]);
  });

  it('starts from an existing Service at its address, and a joiner gives up its own only once it is served', async () => {
    const first = await user.serve('a');
    await user.serve('b', {}, { ports: [81] });
    await user.annotate('a', shared);
    await expect.poll(() => stack.sim.loadBalancers.get(first.id).labels).toMatchObject(shared);
    stack.sim.log.clear();
    await user.annotate('b', shared);
    await user.told('b', 'MoveRefused');
    await user.annotate('b', move);

    await expect.poll(allPorts).toEqual([[80, 81]]);
    expect(user.writes()).toEqual(['add_service', 'DELETE load_balancers']);
    for (const key of ['a', 'b']) expect(await user.address(key)).toBe(first.public_net.ipv4.ip);
  });

  it('leaves a joiner that lost its port on its own load balancer', async () => {
    await user.serve('a', shared);
    const own = await user.serve('b');
    await user.annotate('b', { ...shared, ...move });
    await user.told('b', 'PortConflict');
    await resync(stack, workflowOf('b'));

    expect(await user.address('b')).toBe(own.public_net.ipv4.ip);
    expect(allPorts()).toEqual([[80], [80]]);
  });

  it.each([
    ['a', 'b', [[81], [80]]],
    ['b', 'a', [[80], [81]]],
  ])('stays with the others when member %s stops sharing', async (leaver, other, ports) => {
    const { public_net } = await user.serve('a', shared);
    await user.serve('b', shared, { ports: [81] });
    await user.annotate(leaver, { 'lotse/shared': null });

    await expect.poll(allPorts).toEqual(ports);
    await expect.poll(() => user.address(leaver)).not.toBeOneOf([public_net.ipv4.ip, undefined]);
    expect(await user.address(leaver)).toBe(stack.sim.loadBalancers.list()[1]?.public_net.ipv4.ip);
    expect(await user.address(other)).toBe(public_net.ipv4.ip);
    await user.remove('a', 'b');
    expect(allPorts()).toEqual([]);
  });

  it('spans only the namespaces that the operator lists', async () => {
    const { name } = await user.serve('blue/a', shared);
    await user.serve('green/b', shared, { ports: [81] });
    await user.serve('tenant/c', shared, { ports: [82] });
    await user.create('tenant/d', { name, 'lotse/take-over': 'true' }, { ports: [83] });
    await user.create('tenant/e', { name, 'lotse/guest': 'true' }, { ports: [84] });

    for (const key of ['tenant/d', 'tenant/e']) await user.told(key, 'LoadBalancerConflict');
    expect(allPorts()).toEqual([[80, 81], [82]]);
  });
});

describe('a guest', () => {
  function addHost() {
    const controlPlane = stack.sim.servers.find('control-plane') ?? stack.sim.servers.add({ name: 'control-plane' });
    return stack.sim.loadBalancers.add({
      name: 'host',
      labels: { terraform: 'true', 'lotse/allow': 'default' },
      network: (stack.sim.networks.find('other') ?? stack.sim.networks.add({ name: 'other' })).id,
      services: [{ protocol: 'tcp', listen_port: 6443, destination_port: 6443 }],
      targets: [
        { type: 'ip', ip: { ip: stack.sim.robot.add({}).server_ip! } },
        { type: 'server', server: { id: controlPlane.id } },
        { type: 'server', server: { id: servers[0]! } },
      ],
    });
  }

  it('leaves its host exactly as it found it, even with a wiped Temporal', async () => {
    const before = addHost();
    await user.serve('a', { ...guest, type: 'lb21' }, { ports: [80, 443] });
    expect(portsOf(host())).toEqual([80, 443, 6443]);
    expect(host().targets).toHaveLength(4);
    expect(await user.address('a')).toBe(before.public_net.ipv4.ip);

    await user.setPorts('a', [80, 6443]);
    await user.told('a', 'PortConflict');
    await expect.poll(() => portsOf(host())).toEqual([80, 6443]);
    await stack.lotse.kill();
    await stack.temporal.wipe();
    await stack.lotse.start();
    await user.remove('a');
    expect(host()).toEqual(before);
  });

  it('shares targets with another guest, and the last one takes them along', async () => {
    const before = addHost();
    await user.serve('a', guest);
    await user.serve('b', guest, { ports: [81] });
    await user.create('tenant/c', guest, { ports: [82] });
    expect((await user.told('tenant/c', 'LoadBalancerConflict')).message).toContain('LOTSE_SHARED_NAMESPACES');
    await user.remove('tenant/c');

    const [third] = await user.join('n3');
    await expect.poll(() => targetsOn(host())).toContain(third);
    await user.leave('n3');
    await expect.poll(() => targetsOn(host())).not.toContain(third);
    await user.remove('a');
    expect(targetsOn(host())).toContain(servers[1]);
    await user.remove('b');
    expect(host()).toEqual(before);
  });

  it('does not become the owner by losing its annotation', async () => {
    const before = addHost();
    await user.serve('a', guest);
    await user.annotate('a', { 'lotse/guest': null });

    expect((await user.told('a', 'LoadBalancerConflict')).message).toContain('would lose its other listeners');
    await user.remove('a');
    expect(host()).toEqual(before);
  });

  it('moves to a load balancer of its own and back', async () => {
    const before = addHost();
    await user.serve('a', guest);
    await user.annotate('a', { 'lotse/guest': null, name: null });
    await expect.poll(allPorts).toEqual([[6443], [80]]);
    await expect.poll(host).toEqual(before);

    await user.annotate('a', { ...guest, ...move });
    await expect.poll(allPorts).toEqual([[80, 6443]]);
    expect(await user.address('a')).toBe(before.public_net.ipv4.ip);
  });

  it('can be a former owner, which gives up its labels and still looks after its targets', async () => {
    await user.serve('a', { name: 'host' });
    await user.annotate('a', guest);
    await expect.poll(() => host().labels).toEqual({});
    await user.annotate('a', { 'node-selector': 'kubernetes.io/hostname=n1' });
    await expect.poll(() => targetsOn(host())).toEqual([servers[0]]);

    await user.remove('a');
    expect(host()).toMatchObject({ services: [], targets: [] });
  });

  it('creates no host', async () => {
    await user.create('a', guest);
    await user.told('a', 'LoadBalancerNotFound');
    expect(user.writes()).toEqual([]);
  });
});

describe('a retained load balancer', () => {
  it('waits without listeners for a Service of the same name, and for no tenant', async () => {
    const { id, name, public_net } = await user.serve('a', retain);
    await user.remove('a');
    expect(stack.sim.loadBalancers.get(id)).toMatchObject({ services: [], targets: [] });
    await user.create('tenant/a', { name, 'lotse/take-over': 'true' });
    expect((await user.told('tenant/a', 'LoadBalancerConflict')).message).toContain('kept for namespace default');

    const again = await user.serve('a');
    expect(await user.address('a')).toBe(public_net.ipv4.ip);
    expect(again.labels).not.toHaveProperty('lotse/retained');
    expect(again.labels[OWNER]).toBe((await stack.kube.getService('a'))?.metadata?.uid);
    expect(targetsOn(again)).toEqual(servers);
  });

  it('that was shared goes to the next Service that shares under its name', async () => {
    const { id } = await user.serve('a', { ...shared, ...retain });
    await user.serve('b', { ...shared, ...retain }, { ports: [81] });
    await user.remove('a', 'b');
    expect(allPorts()).toEqual([[]]);

    expect(await user.serve('c', shared, { ports: [82] })).toMatchObject({ id });
  });
});
