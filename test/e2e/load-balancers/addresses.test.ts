import { readFileSync } from 'node:fs';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import {
  clusterVersions,
  eventReasons,
  loadBalancerOf,
  nextSweep,
  reaches,
  resync,
  statusOf,
  timeline,
} from '../../support/observe.js';
import { json, metric } from '../../support/operate.js';
import { robotEnv, robotJoined } from '../../support/robot.js';
import { slow } from '../../support/scale.js';
import { useLoadBalancers, workflowOf } from './support.js';

const { stack, user, servers } = useLoadBalancers({
  chartValues: { addresses: { metallbNamespace: 'metallb-system', ciliumNamespace: 'kube-system' } },
  lotse: { env: { ...robotEnv, LOTSE_ADDRESS_NAMESPACES: 'default' } },
});

const udp = { ports: [{ port: 53, protocol: 'UDP' }] };
const floatingIps = { path: '/floating_ips*' };
const only = () => stack.sim.floatingIps.list()[0]!;
const holder = (): string | undefined => ['n1', 'n2'][servers.indexOf(only()?.server ?? 0)];
const other = (node?: string) => (node === 'n1' ? 'n2' : 'n1');
const effects = () =>
  stack.sim.log.effects(floatingIps).map(({ method, path }) => /actions\/(\w+)/.exec(path)?.[1] ?? method);
const addresses = async (key: string) => (await user.ingress(key)).map(({ ip }) => ip);

beforeEach(async () => {
  for (const { id } of stack.sim.floatingIps.list()) stack.sim.floatingIps.remove(id);
  for (const name of ['n1', 'n2']) await stack.kube.setReady(name, true);
});

it('asks nothing about addresses for a Service that has none, and names them as the cure for UDP', async () => {
  await user.serve('plain', {}, { ports: [80, ...udp.ports] });
  await nextSweep(stack);
  expect((await user.condition('plain'))?.message).toContain('lotse/floating-ip');
  expect(stack.sim.log.requests({ path: /^\/(floating_ips|failover)/ })).toEqual([]);
});

it('buys one Floating IP despite a lost reply, keeps it on a healthy Node, and deletes it with the Service', async () => {
  stack.sim.faults.drop({ method: 'POST', path: '/floating_ips', times: 1 }, 'after');
  await user.serve('dns', { 'lotse/floating-ip': 'auto' }, udp);
  expect(await user.ingress('dns')).toEqual([{ ip: only().ip, ipMode: 'VIP' }]);
  expect(stack.sim.loadBalancers.list()).toEqual([]);

  const first = holder()!;
  await stack.kube.setReady(first, 'Unknown');
  await expect.poll(holder).toBe(other(first));
  await stack.kube.setReady(first, true);
  await resync(stack, workflowOf('dns'));
  expect(holder()).toBe(other(first));

  stack.sim.floatingIps.update(only().id, { server: null });
  await nextSweep(stack);
  await expect.poll(holder).toBeDefined();
  await expect.poll(() => eventReasons(stack, 'Service', 'dns')).toContain('AddressAssigned');

  await user.remove('dns');
  expect(effects()).toEqual(['POST', 'assign', 'assign', 'assign', 'unassign', 'DELETE']);
});

describe('an announcer', () => {
  const announced = (announcer: string) => ({ 'lotse/floating-ip': 'edge', 'lotse/address-follows': announcer });
  const publish = (name: string) =>
    stack.kube.patch(`/api/v1/namespaces/default/services/${name}/status`, {
      status: { loadBalancer: { ingress: [{ ip: only().ip }] } },
    });

  it('is followed: MetalLB, which keeps its class and the status', async () => {
    const fixture = new URL('../../fixtures/addresses/service-l2-status.yaml', import.meta.url);
    await stack.kube.apply(readFileSync(process.env.METALLB_CRD_FILE ?? fixture, 'utf8'));
    const path = '/apis/metallb.io/v1beta1/namespaces/metallb-system/servicel2statuses';
    await expect.poll(() => stack.kube.get(path)).toBeDefined();
    const announce = async (node: string) => {
      const object = { apiVersion: 'metallb.io/v1beta1', kind: 'ServiceL2Status', metadata: { name: `l2-${node}` } };
      await stack.kube.request('POST', path, object);
      const status = { node, serviceName: 'voice', serviceNamespace: 'default' };
      await stack.kube.patch(`${path}/l2-${node}/status`, { status });
    };

    stack.sim.floatingIps.add({ name: 'edge' });
    await user.create('voice', announced('metallb'), { ...udp, spec: { loadBalancerClass: 'metallb' } });
    await user.told('voice', 'NoAddressHolder');
    await announce('n2');
    await user.told('voice', 'AddressNotAnnounced');
    expect([holder(), await user.ingress('voice')]).toEqual(['n2', []]);
    await publish('voice');
    await user.told('voice', 'Served');

    // The object of a speaker that has died stays.
    await announce('n1');
    await expect.poll(holder).toBe('n1');
    await user.remove('voice');
    expect([holder(), only().labels]).toEqual(['n1', { 'lotse/namespace': 'default' }]);
  });

  it('is followed: Cilium', slow, async () => {
    const lease = (holderIdentity: string) => ({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'cilium-l2announce-default-voice', namespace: 'kube-system' },
      spec: { holderIdentity, renewTime: new Date().toISOString().replace('Z', '000Z') },
    });
    stack.sim.floatingIps.add({ name: 'edge' });
    await user.create('voice', announced('cilium'), udp);
    for (const node of ['n1', 'n2']) {
      await stack.kube.apply([lease(node)]);
      await expect.poll(holder).toBe(node);
    }
  });

  it('is followed: kube-vip', slow, async () => {
    stack.sim.floatingIps.add({ name: 'edge' });
    await user.create('voice', announced('kube-vip'), udp);
    for (const node of ['n1', 'n2']) {
      await user.annotate('voice', { 'kube-vip.io/vipHost': node });
      await expect.poll(holder).toBe(node);
    }
  });
});

it('switches a failover IP through Robot when its Node is cordoned', async () => {
  const { failovers } = stack.sim.robot;
  failovers.switchHours = 0;
  const [r1, r2] = [await robotJoined(stack, 'r1'), await robotJoined(stack, 'r2')];
  const { ip } = failovers.add({ server: r1.number });
  await user.serve('mail', { 'lotse/failover-ip': ip }, udp);
  expect(await user.ingress('mail')).toEqual([{ ip, ipMode: 'VIP' }]);

  await stack.kube.patchNode('r1', { spec: { unschedulable: true } });
  await expect.poll(() => failovers.holder(ip)).toBe(r2.number);
  await expect.poll(async () => (await user.condition('mail'))?.message).toBe(`${ip} is on Node r2`);
  expect(stack.sim.log.writes({ api: 'robot' })).toHaveLength(1);
});

describe('over time', slow, () => {
  it('moves from a load balancer and back, only with lotse/move and across an empty Temporal', async () => {
    const first = await user.serve('web');
    await user.annotate('web', { 'lotse/floating-ip': 'auto' });
    await user.told('web', 'MoveRefused');
    expect(stack.sim.floatingIps.list()).toEqual([]);

    await user.annotate('web', { 'lotse/move': 'true' });
    await user.told('web', 'Moving');
    await expect.poll(() => addresses('web')).toEqual([only().ip]);
    await stack.lotse.stop();
    await stack.temporal.wipe();
    await stack.lotse.start();
    await reaches(stack, workflowOf('web'), 'waiting');
    expect((await loadBalancerOf(stack, 'web'))?.id).toBe(first.id);
    const before = holder()!;
    await stack.kube.setReady(before, false);
    await expect.poll(holder).toBe(other(before));
    await user.annotate('web', { 'lotse/move-overlap': '2s' });
    await expect.poll(() => stack.sim.loadBalancers.list()).toEqual([]);
    await expect.poll(async () => (await user.condition('web'))?.message).toMatch(/^\S+ is on Node n\d$/);

    const { ip } = only();
    await user.annotate('web', { 'lotse/floating-ip': null, 'lotse/move': null, 'lotse/move-overlap': null });
    await user.told('web', 'MoveRefused');
    await user.annotate('web', { 'lotse/move': 'true' });
    await expect.poll(async () => (await addresses('web')).length).toBeGreaterThan(1);
    expect((await addresses('web')).at(-1)).toBe(ip);
    await user.annotate('web', { 'lotse/move-overlap': '2s' });
    await expect.poll(() => stack.sim.floatingIps.list()).toEqual([]);
    await user.told('web', 'Served');
    expect(await addresses('web')).not.toContain(ip);
  });

  it('deletes a load balancer that does not turn healthy, and keeps the address', async () => {
    onTestFinished(stack.sim.loadBalancers.failChecks(() => true).clear);
    await user.serve('web', { 'lotse/floating-ip': 'auto' });
    await user.annotate('web', { 'lotse/floating-ip': null, 'lotse/move': 'true', 'lotse/change-timeout': '2s' });
    await user.told('web', 'ChangeRolledBack');
    await reaches(stack, workflowOf('web'), 'blocked');
    const writes = stack.sim.log.effects({ path: '/load_balancers*' }).map(({ method }) => method);
    expect([writes, await addresses('web')]).toEqual([['POST', 'DELETE'], [only().ip]]);
  });

  it('deletes a Floating IP that arrives after its Service was deleted', async () => {
    const lost = stack.sim.faults.hold({ method: 'POST', path: '/floating_ips' });
    await user.create('brief', { 'lotse/floating-ip': 'auto' }, udp);
    await lost.reached;
    await stack.lotse.kill();
    await stack.kube.deleteService('brief');
    await stack.temporal.wipe();
    await stack.lotse.start();
    await reaches(stack, workflowOf('brief'), 'waiting');
    lost.clear();
    await expect.poll(() => stack.kube.getService('brief')).toBeUndefined();
    expect(effects()).toEqual(['POST', 'DELETE']);
  });

  it('gives an address to the older of two Services, and to the other once that has gone', async () => {
    const { ip } = stack.sim.floatingIps.add({ name: 'edge' });
    await Promise.all(['a', 'b'].map((name) => user.create(name, { 'lotse/floating-ip': 'edge' }, udp)));
    const both = async () => [await addresses('a'), await addresses('b')];
    await expect
      .poll(async () => [(await user.condition('a'))?.reason, (await user.condition('b'))?.reason].sort())
      .toEqual(['AddressConflict', 'Served']);
    const [winner, loser] = (await user.condition('a'))?.reason === 'Served' ? ['a', 'b'] : ['b', 'a'];
    await expect.poll(async () => (await both()).flat()).toEqual([ip]);
    await user.remove(winner!);
    await user.told(loser!, 'Served');
    expect(effects().filter((one) => one !== 'PUT')).toEqual(['assign']);
  });

  it('follows the pods under externalTrafficPolicy Local', async () => {
    await user.create('game', { 'lotse/floating-ip': 'auto' }, { ...udp, spec: { externalTrafficPolicy: 'Local' } });
    await user.told('game', 'NoAddressHolder');
    for (const nodeName of ['n2', 'n1']) {
      const metadata = { name: 'game-1', labels: { 'kubernetes.io/service-name': 'game' } };
      const endpoints = [{ addresses: ['10.244.0.9'], nodeName }];
      await stack.kube.apply([
        { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', metadata, addressType: 'IPv4', endpoints },
      ]);
      await expect.poll(holder).toBe(nodeName);
    }
  });

  it('sends a switch once although its reply is lost, and shows a failover IP in plan', async () => {
    const { failovers } = stack.sim.robot;
    failovers.switchHours = 0;
    const [r3, r4] = [await robotJoined(stack, 'r3'), await robotJoined(stack, 'r4')];
    const { ip } = failovers.add({ server: r3.number });
    await user.create('mail', { 'lotse/failover-ip': ip }, udp);
    await user.told('mail', 'Served');
    expect((await user.plan()).changes).toEqual({});
    stack.sim.faults.drop({ api: 'robot', method: 'POST' }, 'after');
    await stack.kube.setReady('r3', false);
    await user.told('mail', 'AddressMoving');
    await stack.lotse.kill();
    await stack.temporal.wipe();
    await stack.lotse.start();
    await reaches(stack, workflowOf('mail'), 'waiting');
    expect([failovers.holder(ip), stack.sim.log.writes({ api: 'robot' }).length]).toEqual([r4.number, 1]);
  });

  it('unassigns first where Hetzner refuses a direct move', async () => {
    stack.sim.settings.directReassign = false;
    await user.serve('dns', { 'lotse/floating-ip': 'auto' }, udp);
    const first = holder()!;
    await stack.kube.setReady(first, false);
    await expect.poll(holder).toBe(other(first));
    stack.sim.settings.directReassign = true;
  });

  it('shows in plan, status, history, doctor and the metrics, holds under a pause, and is silent at rest', async () => {
    const { lotse } = stack;
    await user.serve('dns', { 'lotse/floating-ip': 'auto' }, udp);
    const [first, { ip }] = [holder()!, only()];
    // The first may still tell the workflow what it has found.
    await nextSweep(stack);
    await nextSweep(stack);
    await reaches(stack, workflowOf('dns'));
    const [versions, rows] = [await clusterVersions(stack), await timeline(stack, workflowOf('dns'))];
    await nextSweep(stack);
    expect([await clusterVersions(stack), await timeline(stack, workflowOf('dns'))]).toEqual([versions, rows]);
    expect(await metric(lotse, 'lotse_address_held', { address: ip, node: first })).toBe(1);
    expect((await lotse.exec(['status', 'service/default/dns'])).stdout).toContain(`${ip} is on Node ${first}`);
    expect((await lotse.exec(['doctor', ...lotse.args])).stdout).toContain(`default/dns: ${ip} is on Node ${first}`);

    await user.annotate('dns', { 'lotse/paused': 'true' });
    await reaches(stack, workflowOf('dns'), 'paused');
    await stack.kube.setReady(first, false);
    const move = expect.stringContaining(`from ${first} to ${other(first)}`);
    const heldBack = async () => (await statusOf(stack, workflowOf('dns')))?.problems[0]?.heldBack;
    await expect.poll(heldBack).toMatchObject([{ description: move }]);
    await lotse.stop();
    await user.annotate('dns', { 'lotse/paused': null });
    const { data } = await json(lotse, ['plan', ...lotse.args]);
    expect(data.objects).toMatchObject([{ key: 'default/dns', changes: [{ description: move }] }]);
    expect(JSON.stringify(data.handback)).toContain('make a load balancer for this Service');
    expect(holder()).toBe(first);

    await lotse.start();
    await expect.poll(holder).toBe(other(first));
    const history = async () => (await lotse.exec(['history', 'service/default/dns'])).stdout;
    await expect.poll(history).toEqual(move);
  });
});
