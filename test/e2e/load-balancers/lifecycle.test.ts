import { describe, expect, it } from 'vitest';
import { eventReasons, loadBalancerOf, nextSweep, reaches, resync, targetsOf } from '../../support/observe.js';
import { slow } from '../../support/scale.js';
import { FINALIZER, listenerOn, OWNER, portsOf, targetsOn, useLoadBalancers, workflowOf } from './support.js';

const { stack, user, servers } = useLoadBalancers();
const creation = { method: 'POST', path: '/load_balancers' };
const web = () => loadBalancerOf(stack, 'web');

describe('creating', () => {
  it("uses HCCM's name, label, finalizer, status and Events, and undoes it all on deletion", async () => {
    const balancer = await user.serve('web', {}, { ports: [80, 443] });
    const { metadata, spec } = (await stack.kube.getService('web'))!;

    expect(balancer.name).toBe(`a${metadata!.uid!.replaceAll('-', '')}`.slice(0, 32));
    expect([80, 443].map((port) => listenerOn(balancer, port))).toMatchObject(
      spec!.ports!.map(({ port, nodePort }) => ({
        protocol: 'tcp',
        listen_port: port,
        destination_port: nodePort,
        health_check: { protocol: 'tcp', port: nodePort },
      })),
    );
    expect(targetsOn(balancer)).toEqual(servers);
    expect(metadata!.finalizers).toEqual([FINALIZER]);
    const ips = [balancer.public_net.ipv4.ip, balancer.public_net.ipv6.ip, balancer.private_net[0]!.ip];
    expect(await user.ingress('web')).toEqual(ips.map((ip) => ({ ip, ipMode: 'VIP' })));

    await user.remove('web');
    expect(user.writes()).toEqual(['POST load_balancers', 'DELETE load_balancers']);
    await expect
      .poll(async () => (await eventReasons(stack, 'Service', 'web')).sort())
      .toEqual([
        'DeletedLoadBalancer',
        'DeletingLoadBalancer',
        'EnsuredLoadBalancer',
        'EnsuringLoadBalancer',
        'LoadBalancerTypeUnconfigured',
      ]);
  });

  it('goes without targets when one spoils the call, and that one then fails alone', async () => {
    const [bad, good] = servers;
    const when = ({ body }: { body: unknown }) => JSON.stringify(body).includes(String(bad));
    const refusal = { status: 422, code: 'resolve_cloud_public_targets_error' };
    const fault = stack.sim.faults.error({ method: 'POST', path: /^\/load_balancers/, when }, refusal);
    await user.create('web');

    expect(await user.told('web', 'SyncLoadBalancerFailed')).toMatchObject({
      status: 'True',
      message: expect.stringContaining('(n1)'),
    });
    expect(await targetsOf(stack, 'web')).toEqual([good]);
    fault.clear();
    await user.told('web', 'Served');
    expect(await targetsOf(stack, 'web')).toEqual(servers);
  });

  it('buys nothing for a Service without a usable port', async () => {
    await user.create('dns', {}, { ports: [{ port: 53, protocol: 'UDP' }] });
    await user.create('direct', {}, { spec: { allocateLoadBalancerNodePorts: false } });

    expect((await user.told('dns', 'NoUsablePort')).message).toContain('53/UDP');
    expect(await user.told('direct', 'NoNodePort')).toMatchObject({ status: 'False' });
    await expect.poll(() => eventReasons(stack, 'Service', 'dns')).toContain('UnsupportedProtocolConfigured');
    expect(user.writes()).toEqual([]);
  });

  it("names the valid locations for one outside the network's zone, and buys nothing until it is corrected", async () => {
    await user.create('web', { location: 'ash' });

    expect((await user.told('web', 'InvalidLocation')).message).toMatch(/one of .*hel1.* zone eu-central/);
    expect(user.writes()).toEqual([]);
    await user.annotate('web', { location: 'hel1' });
    await user.told('web', 'Served');
  });

  it('closes the public interface of a private load balancer before it has a target', async () => {
    await user.serve('web', { 'disable-public-network': 'true', 'use-private-ip': 'true', 'private-ipv4': '10.0.9.9' });

    expect(user.writes().slice(1)).toEqual([
      'attach_to_network',
      'disable_public_interface',
      'add_target',
      'add_target',
    ]);
    expect(await user.ingress('web')).toEqual([{ ip: '10.0.9.9', ipMode: 'VIP' }]);
  });
});

describe('exactly one load balancer results from', () => {
  async function expectOne() {
    await user.told('web', 'Served');
    expect(stack.sim.log.effects(creation)).toHaveLength(1);
    expect(stack.sim.loadBalancers.list().map(({ public_net }) => public_net.ipv4.ip)).toEqual([
      await user.address('web'),
    ]);
  }

  it('a lost reply', async () => {
    const fault = stack.sim.faults.drop({ ...creation, times: 1 }, 'after');
    await user.create('web');
    await expectOne();
    expect(fault.hits).toBe(1);
  });

  it('kill -9 during the create', slow, async () => {
    const fault = stack.sim.faults.hold({ ...creation, times: 1 }, 'after');
    await user.create('web');
    await fault.reached;
    await stack.lotse.kill();
    await stack.lotse.start();
    await expectOne();
  });

  it('a wiped Temporal, with the first request arriving after the second', async () => {
    const fault = stack.sim.faults.hold({ ...creation, times: 1 }, 'before');
    await user.create('web');
    const late = await fault.reached;
    await stack.lotse.kill();
    await stack.temporal.wipe();
    await stack.lotse.start();
    await user.told('web', 'Served');
    fault.clear();
    await expect.poll(() => late.errorCode).toBe('uniqueness_error');
    await expectOne();
  });

  it('labels stripped by another tool, even along with a new name', async () => {
    const { id, labels } = await user.serve('web', { 'lotse/labels': 'team=web' });
    const cluster = await stack.kube.get('/api/v1/namespaces/kube-system');
    expect(labels).toEqual({
      [OWNER]: (await stack.kube.getService('web'))?.metadata?.uid,
      'lotse/cluster': cluster?.metadata?.uid,
      'lotse/created': 'true',
      'lotse/namespace': 'default',
      'lotse/service': 'web',
      team: 'web',
    });
    stack.sim.loadBalancers.update(id, { name: 'renamed', labels: { theirs: 'yes' } });
    await nextSweep(stack);

    const restored = { ...labels, 'lotse/created': undefined, theirs: 'yes' };
    await expect.poll(() => stack.sim.loadBalancers.get(id).labels).toEqual(restored);
    await expectOne();
  });

  it('a listing that misses it', async () => {
    const { id } = await user.serve('web');
    stack.sim.faults.hideFromList({ path: '/load_balancers' }, id);
    await resync(stack, workflowOf('web'));
    await expectOne();
  });
});

describe('deleting', () => {
  it('in the console brings a new one, and the status follows', async () => {
    const old = await user.serve('web');
    stack.sim.loadBalancers.remove(old.id);
    await nextSweep(stack);

    await expect.poll(() => user.address('web')).not.toBeOneOf([old.public_net.ipv4.ip, undefined]);
    expect(await user.address('web')).toBe((await web())?.public_net.ipv4.ip);
    expect(await targetsOf(stack, 'web')).toEqual(servers);
  });

  it('a Service whose create got no reply leaks nothing', async () => {
    const fault = stack.sim.faults.hold({ ...creation, times: 1 }, 'after');
    await user.create('web');
    await fault.reached;
    await stack.kube.deleteService('web');
    await stack.lotse.kill();
    await stack.temporal.wipe();
    await stack.lotse.start();

    await expect.poll(() => stack.kube.getService('web')).toBeUndefined();
    expect(user.writes()).toEqual(['POST load_balancers', 'DELETE load_balancers']);
  });

  it('waits an hour after a change of type, so that changing back gives the same address', async () => {
    const { id, labels, public_net } = await user.serve('web');
    await stack.kube.patchService('web', { spec: { type: 'NodePort' } });
    await user.told('web', 'Retained');
    expect(stack.sim.loadBalancers.get(id)).toMatchObject({ services: [], targets: [] });
    expect(await reaches(stack, workflowOf('web'), 'waiting')).toMatchObject({ targets: { healthy: 0, total: 0 } });

    await stack.kube.patchService('web', { spec: { type: 'LoadBalancer' } });
    await user.told('web', 'Served');
    expect([await user.address('web'), (await web())?.labels]).toEqual([public_net.ipv4.ip, labels]);

    await stack.kube.patchService('web', { spec: { type: 'NodePort' } });
    await user.told('web', 'Retained');
    await user.annotate('web', { 'lotse/retain': '2s' });
    await expect.poll(async () => (await stack.kube.getService('web'))?.metadata?.finalizers).toBeUndefined();
    expect((await stack.kube.getService('web'))?.status).toEqual({ loadBalancer: {} });
    expect(stack.sim.loadBalancers.list()).toEqual([]);
    await user.remove('web');
  });

  it('is left to the sweep if the Service asked to retain its load balancer for a time', async () => {
    const { id } = await user.serve('web', { 'lotse/retain': '1h' });
    await user.remove('web');
    await nextSweep(stack);
    const { labels } = stack.sim.loadBalancers.get(id);

    stack.sim.loadBalancers.update(id, { labels: { ...labels, 'lotse/retained-until': '20200101T000000Z' } });
    await nextSweep(stack);
    await expect.poll(() => stack.sim.loadBalancers.list()).toEqual([]);
  });

  it('leaves a protected load balancer whole, and says so', async () => {
    const { id } = await user.serve('web');
    const before = stack.sim.loadBalancers.act(id, 'change_protection', { delete: true });
    await user.remove('web');

    expect(stack.sim.loadBalancers.get(id)).toEqual(before);
    await expect.poll(() => eventReasons(stack, 'Service', 'web')).toContain('LoadBalancerKept');
  });

  it('keeps the finalizer until Hetzner has agreed', async () => {
    await user.serve('web');
    const fault = stack.sim.faults.error({ method: 'DELETE' }, { status: 503 });
    await stack.kube.deleteService('web');
    await reaches(stack, workflowOf('web'), 'failed');
    expect(portsOf(await web())).toEqual([80]);

    fault.clear();
    await expect.poll(() => stack.kube.getService('web')).toBeUndefined();
    expect(stack.sim.loadBalancers.list()).toEqual([]);
  });
});

describe('odd replies', () => {
  const setAlgorithm = (id: number, type: unknown) =>
    stack.sim.loadBalancers.edit(id, (balancer) => Object.assign(balancer.algorithm, { type }));
  const unreadable = expect.stringContaining('cannot be read');

  it('an unreadable load balancer is not made again or let go of, and holds up no other Service or Node', async () => {
    await user.serve('odd');
    const { id } = (await loadBalancerOf(stack, 'odd'))!;
    stack.sim.loadBalancers.update(id, { name: 'renamed' });
    setAlgorithm(id, null);
    stack.sim.log.clear();
    expect(JSON.stringify(await resync(stack, workflowOf('odd')))).toEqual(unreadable);
    await stack.kube.deleteService('odd');
    await expect
      .poll(async () => JSON.stringify(await resync(stack, workflowOf('odd'))))
      .toContain('DeleteLoadBalancerFailed');
    expect(stack.sim.log.writes()).toEqual([]);

    await user.serve('web');
    expect(await nextSweep(stack)).toMatchObject({ state: 'ready' });
    expect(await resync(stack, 'node/n1')).toMatchObject({ state: 'ready' });
    expect(await stack.kube.getService('odd')).toBeDefined();

    setAlgorithm(id, 'round_robin');
    await stack.temporal.client.workflow.getHandle(workflowOf('odd')).signal('resync');
    await expect.poll(() => stack.kube.getService('odd')).toBeUndefined();
    expect(stack.sim.loadBalancers.find(id)).toBeUndefined();
  });

  it('an unreadable server keeps its target, and holds up neither the sweep nor a Service', async () => {
    await user.serve('web');
    stack.sim.servers.update('n1', { extra: { location: null } });
    stack.sim.log.clear();
    expect(await nextSweep(stack)).toMatchObject({ state: 'ready' });
    expect(await resync(stack, workflowOf('web'))).toMatchObject({ state: 'ready' });
    expect(await targetsOf(stack, 'web')).toEqual(servers);
    expect(stack.sim.log.writes()).toEqual([]);
    stack.sim.servers.update('n1', { extra: {} });
    await nextSweep(stack);
  });

  it('a detach that is slow to show is sent once', async () => {
    const certificate = stack.sim.certificates.add({ name: 'site' }).name;
    const https = { protocol: 'https', 'http-certificates': certificate, 'health-check-protocol': 'https' };
    await user.serve('web', { ...https, 'use-private-ip': 'true' });
    stack.sim.settings.detachLagMs = 600;
    stack.sim.log.clear();
    await user.annotate('web', { 'private-ipv4': '10.0.7.7', 'lotse/change-timeout': '0s' });
    await expect.poll(async () => (await user.ingress('web')).at(-1)?.ip).toBe('10.0.7.7');
    await reaches(stack, workflowOf('web'));
    expect(user.writes()).toEqual(['detach_from_network', 'attach_to_network', 'add_target', 'add_target']);
  });
});
