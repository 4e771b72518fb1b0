import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { MIB } from '../../../plan/syntax/documents.js';
import { applyManifests } from '../../../plan/what-if/apply.js';
import { readManifests } from '../../../plan/what-if/manifests.js';
import { service } from '../load-balancer/fixtures.js';

const chart = readFileSync(new URL('../../fixtures/what-if/chart.yaml', import.meta.url), 'utf8');
const [secret, , shop] = parseAllDocuments(chart).map((document) => document.toJS());

function read(input: string | Buffer | object) {
  const errors: string[] = [];
  const bytes = Buffer.isBuffer(input) ? input : Buffer.from(typeof input === 'string' ? input : JSON.stringify(input));
  return { services: readManifests({ name: 'a.yaml', bytes }, errors).services, errors };
}

describe('manifests', () => {
  it.each([
    ['CRLF in UTF-16', Buffer.from(`\uFEFF${chart.replaceAll('\n', '\r\n')}`, 'utf16le')],
    ['a List', { apiVersion: 'v1', kind: 'List', items: [secret, shop] }],
    ['a ServiceList', { apiVersion: 'v1', kind: 'ServiceList', items: [{ metadata: shop.metadata, spec: shop.spec }] }],
    ['a repeated key', chart.replace('  type: LoadBalancer', '  type: NodePort\n  type: LoadBalancer')],
    ["Knative's Service", `${chart}---\napiVersion: serving.knative.dev/v1\nkind: Service\n`],
    ["what Helm says of a pull, and a chart's values", `Pulled: shop:1\n${chart}---\nreplicas: 2\n`],
  ])('give the same Service with %s', (_, input) => {
    expect(read(input)).toEqual({ services: read(chart).services, errors: [] });
    expect(read(input).services).toMatchObject([{ spec: { ports: [{ port: 80 }, { port: 443 }] } }]);
  });

  const bomb = Array.from({ length: 20 }, (_, n) => `k${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join('\n');
  it.each([
    [chart.replace('  password', '\tpassword'), 'line 8, column 1 is not valid YAML'],
    [chart.replace("'true'", 'true'), 'uses-proxyprotocol"] is true: it must be text, in quotes'],
    [chart.replace("'true'", 'on'), 'is true: it must be text, in quotes'],
    [chart.replace('port: 80', 'port: "80"'), 'Service "shop": spec.ports[0].port is "80": it must be a port number'],
    [chart.replace('port: 80', 'port: 80000'), 'spec.ports[0].port is 80000: it must be'],
    [chart.replace('LoadBalancer', 'Loadbalancer'), 'spec.type is "Loadbalancer": it must be one of'],
    [chart.replace('  type: Load', '  Type: Load'), 'spec has the unknown field "Type": write type'],
    [chart.replace('annotations:', 'annotation:'), 'metadata has the unknown field "annotation": write annotations'],
    [
      chart.replace('  type: Load', '  loadBalancerSourceRange: [192.0.2.0/24]\n  type: Load'),
      'spec has the unknown field "loadBalancerSourceRange": write loadBalancerSourceRanges',
    ],
    [chart.replace('port: 80', 'port: 80\n      nodeport: 30080'), 'spec.ports[0] has the unknown field "nodeport"'],
    [chart.replace('kind: Service', 'kind: Service\nports: []'), 'it has the unknown field "ports": remove it'],
    [chart.replace('kind: Service', 'kind: service'), 'must have exactly apiVersion: v1 and kind: Service'],
    [chart.replace('apiVersion: v1\nkind: Service', 'kind: Service'), 'must have exactly apiVersion: v1'],
    [chart.replace('kind: Service', 'Kind: Service'), 'has no kind'],
    ['apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n', 'run "kustomize build"'],
    [`k0: &a0 x\n${bomb}`, 'aliases expand to too much'],
    ['&a { kind: List, items: [*a] }', 'a List holds another List'],
    ['#'.repeat(3 * MIB + 1), 'larger than 3 MiB'],
    ['#\n'.repeat(MIB), 'too many entries'],
    ['}'.repeat(MIB), 'too many entries'],
    ['}'.repeat(1000), 'line 1, column 1 is not valid YAML'],
    [`a: "${'\\"'.repeat(MIB)}x`, 'a quote, comma, colon or bracket is missing'],
    [Buffer.from(chart.replace('shop', 'shöp'), 'latin1'), 'is not UTF-8: save the file as UTF-8'],
    [Buffer.from(chart, 'utf16le'), 'line 1 is not UTF-8'],
  ])('are refused, with no word of a Secret (%#)', (input, message) => {
    const { errors } = read(input);
    expect(errors).toEqual([expect.stringContaining(message)]);
    expect(errors[0]).toMatch(/^a\.yaml: /);
    expect(errors[0]).not.toContain('do-not-print');
  });
});

it.each([
  ['pools: [{ name: workers }]', true],
  ['apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup', true],
  ['pools: { enabled: true }', false],
  [chart, false],
])('tells a groups file from values and manifests (%#)', (text, isGroupsFile) => {
  expect(readManifests({ name: 'a.yaml', bytes: Buffer.from(text) }, [])).toMatchObject({ isGroupsFile });
});

describe('applying', () => {
  const manifest = (spec: object, metadata = {}) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web', ...metadata },
    spec: { type: 'LoadBalancer', ports: [{ port: 80 }], ...spec },
  });
  const apply = (manifests: object[], live = [service()]) =>
    applyManifests(read(manifests).services, live, 'default', 0);

  it('keeps what identifies a Service, and gives a new one free node ports', () => {
    const live = service({}, { ingress: [{ ip: '192.0.2.1' }], ports: [2767] });
    const { services, warnings } = apply([manifest({}), manifest({}, { namespace: 'shop' })], [live]);
    expect(services).toMatchObject([
      { uid: live.uid, ingress: live.ingress, finalizers: live.finalizers, ports: [{ port: 80, nodePort: 32767 }] },
      { key: 'shop/web', finalizers: [], ports: [{ protocol: 'TCP', nodePort: 32766 }] },
    ]);
    expect(warnings).toEqual(['Service shop/web gets random node ports, which are shown as 32766']);
  });

  it('carries the fields for which Lotse warns that it cannot meet them', () => {
    const edit = manifest({ loadBalancerIP: '192.0.2.7', sessionAffinity: 'ClientIP' }, { labels: { team: 'shop' } });
    expect(apply([edit]).services).toMatchObject([
      { loadBalancerIp: '192.0.2.7', sessionAffinity: 'ClientIP', labels: { team: 'shop' } },
    ]);
  });

  it('removes what kubectl applied before, and keeps what was added by hand', () => {
    const last = manifest({ type: undefined, ports: [{ port: 80 }, { port: 81 }] }, { annotations: { 'a/old': '1' } });
    const note = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(last) };
    const edit = manifest({ type: undefined, ports: [{ name: 'a', port: 80 }] }, { annotations: { 'a/new': '1' } });
    const live = service({ ...note, 'a/old': '1', 'a/hand': '1' }, { ports: [80, 81, 82] });
    const [after] = apply([edit], [live]).services;
    expect(after).toMatchObject({ type: 'LoadBalancer', ports: [{ nodePort: 30080 }, { nodePort: 30082 }] });
    expect(after!.annotations).toEqual({ ...note, 'a/hand': '1', 'a/new': '1' });
    expect(apply([edit], [service({ 'a/hand': '1' })]).services[0]!.annotations).toEqual({ 'a/new': '1' });
  });

  it.each([
    [[manifest({}), manifest({})], 'it is also in a.yaml'],
    [[manifest({ loadBalancerClass: 'a/b' })], 'loadBalancerClass cannot change'],
    [[manifest({ ports: null })], 'spec.ports is empty'],
    [[manifest({ ports: [{ port: 80 }, { port: 80 }] })], 'has a port twice'],
    [[manifest({ ports: [{ port: 80 }, { port: 81 }] })], 'give each a name'],
    [[manifest({ ports: [{ port: 80, nodePort: 30080 }] }, { name: 'b' })], 'belongs to Service default/web'],
  ])('refuses what the API server would (%#)', (manifests, message) => {
    expect(apply(manifests).errors).toEqual([expect.stringContaining(message)]);
  });
});

it('gives a Service that requires both families both, and so two Floating IPs', () => {
  const { services } = read({ ...shop, spec: { ...shop.spec, ipFamilyPolicy: 'RequireDualStack' } });
  expect(applyManifests(services, [], 'default', 0).services).toMatchObject([{ ipFamilies: ['IPv4', 'IPv6'] }]);
});
