import { describe, expect, test } from 'vitest';
import type { Service } from '../../../kube/objects.js';
import { declared } from '../../../plan/service/annotations.js';
import { parseSpec } from '../../../plan/service/spec.js';
import { serviceChangeMatters } from '../../../plan/service/relevance.js';
import { balancer, listener, node, plan, policy, recorded, service } from './fixtures.js';

const H = 'load-balancer.hetzner.cloud/';
const edited = (before: Service, annotations: Record<string, string>) => ({
  ...before,
  annotations: service(annotations).annotations,
});
const proxied = { loadBalancers: [balancer({ listeners: [listener(80, { proxyProtocol: true })] })] };

describe.each([
  [`${H}uses-proxyprotocol`, `${H}use-proxyprotocol`],
  [`${H}uses-proxyprotocol`, `${H}proxy-protocol`],
  [`${H}uses-proxyprotocol`, `${H}Uses_ProxyProtocol`],
  [`${H}uses-proxyprotocol`, 'load-balancer.hetzner.com/uses-proxyprotocol'],
  [`${H}uses-proxyprotocol`, 'loadbalancer.hetzner.cloud/uses-proxyprotocol'],
  [`${H}uses-proxyprotocol`, 'lotse/uses-proxyprotocol'],
  ['lotse/port.80.uses-proxyprotocol', 'lotse/port.80.use-proxyprotocol'],
  ['lotse/port.80.uses-proxyprotocol', 'lotse/ports.80.uses-proxyprotocol'],
  ['lotse/port.80.uses-proxyprotocol', 'lotse/port.800.uses-proxyprotocol'],
  ['lotse/port.80.uses-proxyprotocol', 'lotse.io/port.80.uses-proxyprotocol'],
])('%s, retyped as %s,', (right, wrong) => {
  const before = recorded(service({ [right]: 'true' }), proxied);
  const after = edited(before, { [wrong]: 'false' });

  test('keeps its last value, pass after pass, and names the cure', () => {
    const { writes, changes, problems } = plan(after, proxied);
    expect(writes).toEqual([]);
    expect(changes).toMatchObject([{ kind: 'publish', patch: { ingress: [{ ipMode: 'Proxy' }] } }]);
    expect(problems).toMatchObject([
      { severity: 'warning', message: expect.stringContaining(`rename it to ${right}`) },
    ]);
  });

  test('is undone once that key goes too, which wakes the Service', () => {
    expect(serviceChangeMatters(after, edited(after, {}))).toBe(true);
    expect(plan(edited(after, {}), proxied).writes).toEqual(['update listener 80: proxyProtocol']);
  });
});

const samples = [
  'true',
  '45',
  '3',
  'http',
  'managed',
  'round_robin',
  'ipv6',
  '10.0.0.5',
  '10.0.0.0/24',
  '90s',
  'cilium',
];

test.each(declared.filter(([name]) => !name.startsWith('unused')))(
  '%s outlasts a doubled letter',
  (name, annotation) => {
    const { key, parser } = annotation;
    const text = samples.find((sample) => parser.parse(sample) !== undefined)!;
    const before = service({}, { record: { annotations: { [key.replace(H, '')]: text } } });
    expect(parseSpec(edited(before, { [key + key.at(-1)]: text }), policy).options[name]).toEqual(parser.parse(text));
  },
);

test('a misspelt node-selector goes on choosing the targets', () => {
  const nodes = [node(1, { labels: { role: 'edge' } }), node(2), node(3, { labels: { role: 'edge' } })];
  const after = edited(recorded(service({ 'node-selector': 'role=edge' })), { nodeselector: 'role=edge' });
  expect(plan(after, { nodes }).writes).toEqual(['add target server 3 (n3)']);
});

test('a value too long for the record blocks while its key is misspelt', () => {
  const selector = `a in (${Array.from({ length: 900 }, (_, index) => `value-number-${index}`).join()})`;
  const before = recorded(service({ 'node-selector': selector }));
  expect(before.conditions[0]?.message.length).toBeLessThan(200);
  const after = edited(before, { 'node-selectr': selector });
  expect(plan(after, { nodes: [node(2)] })).toMatchObject({ writes: [], reasons: ['InvalidAnnotation'] });
});

describe('only warns:', () => {
  const before = recorded(service({ 'uses-proxyprotocol': 'true' }), proxied);
  test.each<[string, Record<string, string>]>([
    ['a near miss beside the right key', { 'uses-proxyprotocol': 'false', 'use-proxyprotocol': 'true' }],
    ['a far-off key', { comment: 'true' }],
    ['a near miss of another key', { 'use-privat-ip': 'true' }],
    ['a far-off key under a misspelt prefix', { 'lotse.io/comment': 'true' }],
  ])('%s', (_, annotations) => {
    expect(plan(edited(before, annotations), proxied)).toMatchObject({
      writes: ['update listener 80: proxyProtocol'],
      reasons: ['UnknownAnnotation'],
    });
  });

  test('a near miss of a key that was never in force', () => {
    const stray = service({ type: 'small', 'use-proxyprotocol': 'true', nodeselector: 'a=b', 'lotse/gest': 'true' });
    expect(plan(stray, { nodes: [node(1), node(2)] }).writes).toEqual(['add target server 2 (n2)']);
    expect(plan(stray, { loadBalancers: [] }).writes).toEqual([expect.stringContaining('1 listener and 1 target')]);
  });
});

test.each(['instance.hetzner.cloud/name', 'loki/retain', 'metallb.io/protocol', 'retain'])('%s is not ours', (key) => {
  expect(plan({ ...service(), annotations: { [key]: 'true' } }).problems).toEqual([]);
});

test.each(['lotse/retian', 'lotse/retained', 'lotse.io/retain', 'lotes/retain', 'retain'])(
  'a Service that is deleted with %s keeps its load balancer',
  (key) => {
    const deletes = (text: string) =>
      plan(service({ [key]: text }, { deleting: true })).writes.includes('delete load balancer "front"');
    expect([deletes('true'), deletes('false')]).toEqual([false, true]);
  },
);

test('a member with a misspelt lotse/shared stays, and the owner does not delete the load balancer under it', () => {
  const labels = { 'hcloud-ccm/service-uid': 'uid-a', 'lotse/shared': 'edge', 'lotse/namespace': 'default' };
  const world = { loadBalancers: [balancer({ labels, listeners: [listener(80), listener(81)] })] };
  const record = { annotations: { 'lotse/shared': 'edge' } };
  const member = service({ 'lotse/share': 'edge' }, { ports: [81], createdAt: 1, record });
  const owner = service({ 'lotse/shared': 'edge' }, { name: 'a', record });
  expect(plan([member, owner], world).writes.filter((write) => !write.startsWith('set labels'))).toEqual([]);
  expect(plan([{ ...owner, deleting: true }, member], world).writes).toEqual([
    'remove listener 80',
    expect.stringContaining('uid-web'),
  ]);
});

test('a Service that meant to be a guest does not adopt its host', () => {
  const world = { loadBalancers: [balancer({ labels: {}, listeners: [listener(443)] })] };
  expect(plan(service({ name: 'front', 'lotse/gest': 'true' }), world)).toMatchObject({
    writes: [],
    reasons: ['UnknownAnnotation', 'LoadBalancerConflict'],
  });
});
