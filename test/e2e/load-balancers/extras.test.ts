import { describe, expect, it } from 'vitest';
import { loadBalancerOf, nextSweep, reaches, resync, statusOf, targetsOf } from '../../support/observe.js';
import { slow } from '../../support/scale.js';
import { FINALIZER, listenerOn, portsOf, useLoadBalancers, workflowOf } from './support.js';

const { stack, user } = useLoadBalancers({ lotse: { env: { LOTSE_LOAD_BALANCER_CLASS: 'lotse/hetzner' } } });

describe('certificates', () => {
  const DOMAINS = 'http-managed-certificate-domains';
  const managed = { 'lotse/port.443.protocol': 'https', 'certificate-type': 'managed', [DOMAINS]: 'a.example' };
  const web = () => loadBalancerOf(stack, 'web');
  const serving = async () => listenerOn(await web(), 443)?.http?.certificates;
  const certificates = () => stack.sim.certificates.list();

  it('serves other ports and follows Nodes while a certificate is issued, and deletes it with the Service', async () => {
    stack.sim.settings.issuance = 'pending';
    await user.create('web', managed, { ports: [22, 443] });
    expect(await user.told('web', 'CertificatePending')).toMatchObject({ status: 'True' });
    await user.join('n5');
    await expect.poll(() => targetsOf(stack, 'web')).toHaveLength(3);
    expect(portsOf(await web())).toEqual([22]);

    const { id } = stack.sim.certificates.complete(certificates()[0]!.id);
    await expect.poll(serving).toEqual([id]);
    await user.remove('web');
    expect(certificates()).toEqual([]);
  });

  it('lets the old certificate serve, across a kill -9, until the one for new domains is ready', slow, async () => {
    await user.serve('web', managed, { ports: [443] });
    const old = certificates()[0]!;
    stack.sim.settings.issuance = 'pending';
    await user.annotate('web', { [DOMAINS]: 'a.example,b.example' });
    await reaches(stack, workflowOf('web'), 'waiting');
    await stack.lotse.kill();
    await stack.lotse.start();
    expect(await serving()).toEqual([old.id]);

    const { id } = stack.sim.certificates.complete(certificates()[1]!.id);
    await expect.poll(certificates).toMatchObject([{ id, name: old.name, domain_names: ['a.example', 'b.example'] }]);
    expect(await serving()).toEqual([id]);
    expect(user.writes().filter((write) => write === 'POST certificates')).toHaveLength(2);
  });

  it("keeps the old certificate when issuing fails, shows Hetzner's reason, and backs off", async () => {
    await user.serve('web', managed, { ports: [443] });
    const old = await serving();
    stack.sim.settings.issuance = 'failed';
    await user.annotate('web', { [DOMAINS]: 'b.example' });

    expect((await user.told('web', 'CertificateFailed')).message).toContain('DNS zone not found');
    const nextAttempt = async () => Date.parse((await statusOf(stack, workflowOf('web')))?.nextAttemptAt ?? '');
    await expect.poll(nextAttempt).toBeGreaterThan(Date.now() + 10 * 60_000);
    await user.annotate('web', { 'health-check-retries': '5', 'health-check-protocol': 'tcp' });
    await expect.poll(async () => listenerOn(await web(), 443)?.health_check.retries).toBe(5);
    expect(await serving()).toEqual(old);
    expect(user.writes()).not.toContain('retry');

    stack.sim.settings.issuance = 'completed';
    await resync(stack, workflowOf('web'));
    await expect.poll(certificates).toMatchObject([{ domain_names: ['b.example'] }]);
  });

  it('requests one certificate despite a lost reply', async () => {
    const fault = stack.sim.faults.drop({ method: 'POST', path: '/certificates', times: 1 }, 'after');
    await user.serve('web', managed, { ports: [443] });
    expect(fault.hits).toBe(1);
    expect(await serving()).toEqual(certificates().map(({ id }) => id));
  });

  it('serves the other ports while an uploaded certificate is missing, and never deletes one', async () => {
    const annotations = { 'lotse/port.443.protocol': 'https', 'http-certificates': '77' };
    await user.create('web', annotations, { ports: [22, 443] });
    expect(await user.told('web', 'CertificateNotFound')).toMatchObject({ status: 'True' });

    stack.sim.certificates.add({ name: 'bought', id: 77 });
    await resync(stack, workflowOf('web'));
    expect(await serving()).toEqual([77]);
    await user.remove('web');
    expect(certificates()).toHaveLength(1);
  });

  it('gives each port its protocol, certificate and PROXY setting, and port 80 to a redirect and back', async () => {
    const { id } = stack.sim.certificates.add({ name: 'bought' });
    const annotations = {
      'lotse/port.80.protocol': 'http',
      'lotse/port.tcp-443.protocol': 'https',
      'lotse/port.443.http-certificates': 'bought',
      'lotse/port.443.uses-proxyprotocol': 'true',
    };
    const balancer = await user.serve('web', annotations, { ports: [80, 443, 22] });
    const summary = [22, 80, 443]
      .map((port) => listenerOn(balancer, port))
      .map((one) => [one?.protocol, one?.proxyprotocol, one?.http?.certificates]);
    expect(summary).toEqual([
      ['tcp', false, undefined],
      ['http', false, undefined],
      ['https', true, [id]],
    ]);
    expect((await user.ingress('web'))[0]?.ipMode).toBe('Proxy');

    stack.sim.log.clear();
    await user.annotate('web', { 'http-redirect-http': 'true', hostname: 'www.example' });
    await expect.poll(() => user.ingress('web')).toEqual([{ hostname: 'www.example' }]);
    expect(portsOf(await web())).toEqual([22, 443]);
    expect(listenerOn(await web(), 443)?.http?.redirect_http).toBe(true);
    await user.annotate('web', { 'http-redirect-http': null });
    await expect.poll(async () => portsOf(await web())).toEqual([22, 80, 443]);
    expect(user.writes()).toEqual(['delete_service', 'update_service', 'update_service', 'add_service']);
  });
});

describe('opt-in features', () => {
  const local = { 'lotse/local-traffic': 'true' };
  const localPolicy = { spec: { externalTrafficPolicy: 'Local' } };
  const ofClass = (loadBalancerClass: string) => ({ spec: { loadBalancerClass } });
  const labelServer = () => {
    stack.sim.servers.update(stack.sim.servers.list()[0]!.id, { labels: { role: 'ingress', pool: 'a' } });
    return nextSweep(stack);
  };

  it('local traffic checks healthCheckNodePort until the policy is Cluster', async () => {
    await user.serve('web', local, { spec: { ...localPolicy.spec, healthCheckNodePort: 32000 } });
    const check = async () => listenerOn(await loadBalancerOf(stack, 'web'), 80)?.health_check;
    expect(await check()).toMatchObject({ protocol: 'http', port: 32000, http: { path: '/healthz' } });

    const { spec } = await stack.kube.patchService('web', { spec: { externalTrafficPolicy: 'Cluster' } });
    await expect.poll(check).toMatchObject({ protocol: 'tcp', port: spec?.ports?.[0]?.nodePort });
  });

  it('a label selector is the only target, and a joining Node causes no write', async () => {
    await labelServer();
    const targets = [{ type: 'label_selector', label_selector: { selector: 'role=ingress' } } as const];
    stack.sim.loadBalancers.add({ name: 'front', network: stack.network.id, targets });
    await user.serve('web', { name: 'front', 'lotse/target-selector': 'role=ingress' });
    await user.join('n3');
    await resync(stack, 'node/n3');

    expect(await targetsOf(stack, 'web')).toEqual(['role=ingress']);
    expect(user.writes()).toEqual(['PUT load_balancers', 'add_service']);
  });

  it('a changed selector replaces the one that the load balancer was made with', async () => {
    await labelServer();
    await user.serve('web', { 'lotse/target-selector': 'role=ingress' });
    await user.annotate('web', { 'lotse/target-selector': 'pool=a' });
    await expect.poll(() => targetsOf(stack, 'web')).toEqual(['pool=a']);
  });

  it('Primary IPs give a load balancer that was deleted in the console its address back', async () => {
    const { ip } = stack.sim.primaryIps.add({ name: 'front', labels: { 'lotse/allow': 'default' } });
    const { id } = await user.serve('web', { 'lotse/primary-ipv4': 'front' });
    stack.sim.loadBalancers.remove(id);
    await nextSweep(stack);

    await expect.poll(async () => (await loadBalancerOf(stack, 'web'))?.public_net.ipv4.ip).toBe(ip);
    await expect.poll(() => user.address('web')).toBe(ip);
  });

  it('lotse plan shows each feature before it is applied, and nothing afterwards', slow, async () => {
    const edits = {
      first: { 'lotse/shared': 'edge' },
      'per-port': { 'lotse/port.80.uses-proxyprotocol': 'true' },
      protect: { 'lotse/delete-protection': 'true' },
      local,
      selector: { 'lotse/target-selector': 'role=ingress' },
      grow: { 'lotse/max-type': 'lb31' },
      retain: { 'lotse/retain': 'true' },
    };
    // A new listener would check the health port from the start.
    const before = (key: string) => (key === 'local' ? { 'lotse/local-traffic': 'false' } : undefined);
    await Promise.all(Object.keys(edits).map((key) => user.serve(key, { ...before(key) }, localPolicy)));
    await stack.lotse.stop();
    for (const [key, annotations] of Object.entries(edits)) await user.annotate(key, annotations);
    await user.setPorts('grow', [80, 81, 82, 83, 84, 85]);
    await stack.kube.deleteService('retain');
    stack.sim.loadBalancers.add({ name: 'host' });
    const primaryIp = stack.sim.primaryIps.add({ name: 'kept', labels: { 'lotse/allow': 'default' } });
    await user.create('guest', { 'lotse/guest': 'true', name: 'host' });
    await user.create('joiner', edits.first, { ports: [81] });
    await user.create('classy', { 'lotse/primary-ipv4': 'kept' }, ofClass('lotse/hetzner'));
    stack.sim.log.clear();

    const { code, changes } = await user.plan();
    const showing = (text: string) => expect.arrayContaining([expect.stringContaining(text)]);
    expect(changes).toMatchObject({
      first: showing('lotse/shared=edge'),
      joiner: showing('add listener 81'),
      guest: showing('add listener 80'),
      'per-port': showing('update listener 80: proxyProtocol'),
      protect: ['switch delete protection on'],
      local: showing('checkPort'),
      selector: showing('add target selector role=ingress'),
      grow: showing('change the type to lb21'),
      retain: showing('lotse/retained=true'),
      classy: showing(`Primary IP ${primaryIp.id}`),
    });
    expect([code, user.writes()]).toEqual([2, []]);

    await stack.lotse.start();
    for (const key of ['guest', 'joiner', 'classy']) await user.told(key, 'Served');
    await expect.poll(async () => (await user.plan()).changes).toEqual({});
  });

  it('serves its own class, and Services without one unless told not to', slow, async () => {
    const finalizers = async (key: string) => (await stack.kube.getService(key))?.metadata?.finalizers;
    await stack.lotse.restart({ env: { LOTSE_LOAD_BALANCER_CLASS_ONLY: 'true' } });
    await user.create('theirs', {}, ofClass('example.com/other'));
    await user.create('classless');
    await user.serve('ours', {}, ofClass('lotse/hetzner'));
    await nextSweep(stack);
    expect(await Promise.all(['ours', 'theirs', 'classless'].map(finalizers))).toEqual([
      [FINALIZER],
      undefined,
      undefined,
    ]);
    expect(stack.sim.loadBalancers.list()).toHaveLength(1);

    await stack.lotse.restart({ env: {} });
    await user.told('classless', 'Served');
    expect(await finalizers('theirs')).toBeUndefined();
  });

  it('HCLOUD_LOAD_BALANCERS_ENABLED=false leaves Services alone, finalizers included', slow, async () => {
    await user.serve('old');
    await stack.lotse.restart({ env: { HCLOUD_LOAD_BALANCERS_ENABLED: 'false' } });
    stack.sim.log.clear();
    await stack.kube.deleteService('old');
    await user.create('new');
    await user.join('n4');
    await nextSweep(stack);

    const services = await stack.kube.listServices();
    expect(services.map(({ metadata }) => metadata?.finalizers)).toEqual([undefined, [FINALIZER]]);
    expect(user.writes()).toEqual([]);
    await stack.lotse.restart({ env: {} });
  });
});
