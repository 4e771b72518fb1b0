import { expect, test } from 'vitest';
import { cloud, ended, installed, managed, outcome, selfSigned, sim, useSimulator } from './support.js';

useSimulator();

test('issuance waits, fails and is retried under the control of the test', async () => {
  sim.settings.issuance = 'pending';
  const { certificate, action } = (await cloud('POST /certificates', managed)).body;
  const retry = `POST /certificates/${certificate.id}/actions/retry`;
  expect(certificate).toMatchObject({ status: { issuance: 'pending' }, fingerprint: null });
  expect(await outcome(retry)).toBe('422 invalid_input');

  sim.certificates.fail('site');
  expect((await ended(action)).error.code).toBe('dns_zone_not_found');
  expect(sim.certificates.get('site').status?.issuance).toBe('failed');

  const retried = (await cloud(retry)).body.action;
  expect(sim.certificates.complete('site').status).toEqual({
    issuance: 'completed',
    renewal: 'scheduled',
    error: null,
  });
  expect((await ended(retried)).status).toBe('success');
  expect(await outcome('POST /certificates', managed)).toBe('409 uniqueness_error');
});

test('a certificate in use cannot be deleted, and outlives its load balancer', async () => {
  const { id } = sim.certificates.add({ name: 'site' });
  const user = sim.loadBalancers.add({ name: 'web', services: [{ protocol: 'https', http: { certificates: [id] } }] });
  expect(sim.certificates.get(id).used_by).toEqual([{ id: user.id, type: 'load_balancer' }]);
  expect(await outcome(`DELETE /certificates/${id}`)).toBe('422 service_error');
  sim.loadBalancers.remove('web');
  expect(await outcome(`DELETE /certificates/${id}`)).toBe('204');
});

test.skipIf(!installed('openssl'))('an upload needs the matching key, which is not logged', async () => {
  const upload = { name: 'site', ...selfSigned('a.example') };
  const { private_key } = selfSigned('b.example');
  expect(await outcome('POST /certificates', { ...upload, private_key })).toBe('422 invalid_input');
  expect((await cloud('POST /certificates', upload)).body).toMatchObject({
    certificate: { domain_names: ['a.example'], status: null },
    action: null,
  });
  expect(JSON.stringify(sim.log.requests())).not.toContain('PRIVATE KEY');
});
