import { expect, it } from 'vitest';
import { loadBalancerOf, reaches, resync, statusOf, targetsOf } from '../../support/observe.js';
import { listenerOn, portsOf, useLoadBalancers, workflowOf } from './support.js';

const { stack, user } = useLoadBalancers();
const DOMAINS = 'http-managed-certificate-domains';
const managed = { 'lotse/port.443.protocol': 'https', 'certificate-type': 'managed', [DOMAINS]: 'a.example' };
const web = () => loadBalancerOf(stack, 'web');
const serving = async () => listenerOn(await web(), 443)?.http?.certificates;
const certificates = () => stack.sim.certificates.list();

it('serves other ports and follows Nodes while a certificate is issued, and deletes it with the Service', async () => {
  stack.sim.settings.issuance = 'pending';
  await user.create('web', managed, { ports: [22, 443] });
  expect(await user.told('web', 'CertificatePending')).toMatchObject({ status: 'True' });
  await user.join('n3');
  await expect.poll(() => targetsOf(stack, 'web')).toHaveLength(3);
  expect(portsOf(await web())).toEqual([22]);

  const { id } = stack.sim.certificates.complete(certificates()[0]!.id);
  await expect.poll(serving).toEqual([id]);
  await user.remove('web');
  expect(certificates()).toEqual([]);
});

it('lets the old certificate serve, across a kill -9, until the one for new domains is ready', async () => {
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
