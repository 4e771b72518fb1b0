import { expect, test } from 'vitest';
import { parseSpec } from '../../../plan/service/spec.js';
import { balancer, listener, plan, policy, service } from './fixtures.js';

type Annotations = Record<string, string>;
const problemsOf = (annotations: Annotations, ports = [80]) =>
  parseSpec(service(annotations, { ports }), policy).problems;
const managed = { 'certificate-type': 'managed', 'http-managed-certificate-domains': 'a.example' };

test.each<[Annotations, string]>([
  [managed, 'protocol to https'],
  [{ 'certificate-type': 'managed' }, 'protocol to https'],
  [{ protocol: 'http', 'http-redirect-http': 'true', 'http-certificates': '1' }, 'protocol to https'],
  [{ protocol: 'https', 'http-managed-certificate-name': 'site' }, 'certificate-type to managed'],
  [{ protocol: 'https', ...managed, 'http-certificates': '1' }, 'beside a managed certificate'],
  [{ protocol: 'https', 'certificate-type': 'Managed', 'http-certificates': '1' }, 'exactly "managed"'],
  [{ 'http-sticky-sessions': 'true', 'http-timeout-idle': '60' }, 'to http or https'],
  [{ protocol: 'http', 'http-sticky-sessions': 'false', 'http-cookie-name': 'a' }, 'without sticky sessions'],
  [{ 'health-check-http-path': '/up', 'http-status-codes': '200' }, 'health-check-protocol to http'],
  [{ 'health-check-protocol': 'https', 'health-check-http-validate-certificate': 'false' }, 'switches TLS off'],
  [{ 'network-zone': 'eu-central' }, 'cancels HCLOUD_LOAD_BALANCERS_LOCATION'],
  [{ 'lotse/guest': 'true', name: 'host', type: 'large', 'lotse/labels': 'a=b' }, 'for a guest'],
  [{ 'lotse/local-traffic': 'true' }, 'set that to Local'],
  [{ 'lotse/target-selector': 'a=b', 'node-selector': 'c=d' }, 'except on Robot Nodes'],
  [{ 'lotse/robot-target-family': 'ipv6' }, 'ROBOT_ENABLED'],
  [{ protocol: 'http', 'lotse/port.80.protocol': 'tcp' }, 'has its own'],
])('%j gets one warning with the cure', (annotations, cure) => {
  expect(problemsOf(annotations)).toMatchObject([{ severity: 'warning', message: expect.stringContaining(cure) }]);
});

test.each<Annotations>([
  { hostname: 'a.example', 'ipv6-disabled': 'true', 'disable-private-ingress': 'true' },
  { 'disable-public-network': 'true', 'ipv6-disabled': 'true' },
])('%j says one thing twice, which is worth no warning', (annotations) => {
  expect(problemsOf(annotations)).toEqual([]);
});

test('a subnet without a network gets one too', () => {
  expect(plan(service({ 'private-subnet-ip-range': '10.0.0.0/24' })).reasons).toEqual(['AnnotationIgnored']);
});

test.each<Annotations>([
  { ...managed, 'lotse/port.443.protocol': 'https', 'http-redirect-http': 'true', 'http-sticky-sessions': 'true' },
  { 'http-redirect-http': 'false', 'certificate-type': 'uploaded', 'network-zone': '' },
  { location: '', 'network-zone': 'eu-central' },
])('%j has an effect on some port, or asks for none', (annotations) => {
  expect(problemsOf(annotations, [80, 443])).toEqual([]);
});

test.each<Annotations>([
  { location: 'fsn1', 'network-zone': 'k8s_net' },
  { 'http-cookie-lifetime': '1d' },
  { 'health-check-http-path': 'two words' },
  { 'http-managed-certificate-domains': 'no domain' },
  { id: '1'.repeat(40_000) },
])('a bad value that is not used only warns (%#)', (annotations) => {
  const { writes, problems } = plan(service({ type: 'small', ...annotations }), { loadBalancers: [] });
  expect(writes).toEqual([expect.stringMatching(/^create/)]);
  expect(problems).toMatchObject([{ severity: 'warning', reason: 'InvalidAnnotation' }]);
});

test('a bad value blocks once a port uses it, and then nothing is called ineffective', () => {
  const used = { 'lotse/port.443.protocol': 'http', 'http-cookie-lifetime': '1d', 'http-redirect-http': 'true' };
  expect(problemsOf(used, [80, 443])).toMatchObject([{ severity: 'blocked' }]);
});

test.each(['tcp', 'https'])(
  'an HTTPS check is sent as HTTP with TLS, also over a check that is %s',
  (checkProtocol) => {
    const loadBalancers = [balancer({ listeners: [listener(80, { checkProtocol })] })];
    expect(plan(service({ 'health-check-protocol': 'https' }), { loadBalancers }).changes).toContainEqual(
      expect.objectContaining({ listener: expect.objectContaining({ checkProtocol: 'http', checkTls: true }) }),
    );
  },
);
