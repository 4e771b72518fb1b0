import { describe, expect, test } from 'vitest';
import type { Node, Service } from '../../kube/objects.js';
import { needsPassAtStart, nodeChangeMatters, succeeds } from '../../plan/node/relevance.js';
import { serviceChangeMatters } from '../../plan/service/relevance.js';
import { newNode, node, taint, withNodeIp } from './node/fixtures.js';

const internal = (address: string) => ({ addresses: [{ type: 'InternalIP', address }] });
const robot = { providerId: 'hrobot://321' };

describe('a change to a Node', () => {
  test.each<[string, Partial<Node>]>([
    ['readiness', { ready: false }],
    ['a pod range', { podCidrs: ['10.244.0.0/24'] }],
    ['a label', { labels: { role: 'ingress' } }],
    ['the node IP', withNodeIp('10.0.0.2')],
    ['lotse/server', { annotations: { 'lotse/server': 'hcloud://2' } }],
    ["the autoscaler's taint", { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] }],
    ['the uninitialized taint', { taints: [taint] }],
    ['a deletion under way', { deleting: true }],
    ['a successor of the same name', { uid: 'other' }],
  ])('matters: %s', (_, change) => {
    expect(nodeChangeMatters(node(), node(change))).toBe(true);
  });

  test.each<[string, Partial<Node>]>([
    ['a heartbeat', { resourceVersion: '2' }],
    ["another tool's annotation", { annotations: { 'example.com/x': 'y' } }],
    ["another tool's taint", { taints: [{ key: 'dedicated', effect: 'NoSchedule' }] }],
    ['the type', { labels: { 'node.kubernetes.io/instance-type': 'cx43' } }],
    ['a copied label', { labels: { pool: 'db' }, annotations: { 'lotse/server-labels': 'pool' } }],
    ["a Cloud Node's addresses", internal('10.0.0.2')],
    ['the condition', { networkUnavailable: { type: 'NetworkUnavailable', status: 'False', reason: '', message: '' } }],
  ])('does not matter: %s', (_, change) => {
    expect(nodeChangeMatters(node(), node(change))).toBe(false);
  });

  test('its arrival matters, and its initialisation does not', () => {
    expect(nodeChangeMatters(undefined, newNode())).toBe(true);
    expect(nodeChangeMatters(newNode(), node({ labels: { 'topology.kubernetes.io/zone': 'fsn1-dc14' } }))).toBe(false);
  });

  test('a provider ID from elsewhere, and a lost zone, matter', () => {
    expect(nodeChangeMatters(newNode(), newNode({ providerId: 'hcloud://1' }))).toBe(true);
    expect(nodeChangeMatters(node({ labels: { 'topology.kubernetes.io/zone': 'fsn1-dc14' } }), node())).toBe(true);
  });

  test.each([
    ['an unmatched', newNode()],
    ['a Robot', node(robot)],
  ])("%s Node's new address matters unless Lotse wrote it", (_, before) => {
    const after = { ...before, ...internal('10.0.1.2') };
    expect(nodeChangeMatters(before, after)).toBe(true);
    expect(nodeChangeMatters(before, after, true)).toBe(false);
  });
});

test('a Node that leaves makes way for those that wanted its range or its server', () => {
  const addresses = [...internal('10.0.0.2').addresses, { type: 'Hostname', address: 'renamed' }];
  const gone = node({ name: 'old', podCidrs: ['10.244.1.0/24'], addresses });
  const nodes = [
    node({ name: 'same-range', podCidrs: ['10.244.1.0/24'] }),
    node({ name: 'other-range', podCidrs: ['10.244.2.0/24'], ...internal('10.0.0.2') }),
    newNode({ name: 'renamed' }),
    newNode({ name: 'same-address', ...withNodeIp('10.0.0.2') }),
    newNode({ name: 'annotated', annotations: { 'lotse/server': 'hcloud://1' } }),
    newNode({ name: 'unrelated' }),
  ];
  const woken = nodes.filter((one) => succeeds(one, gone)).map(({ name }) => name);
  expect(woken).toEqual(['same-range', 'renamed', 'same-address', 'annotated']);
});

test('a start wakes tainted Nodes, and Robot Nodes that are not Ready', () => {
  const woken = [newNode(), node({ ...robot, ready: false })];
  const left = [node(), node(robot), node({ ready: false }), newNode({ labels: { 'lotse/unmanaged': 'true' } })];
  expect([...woken, ...left].filter(needsPassAtStart)).toEqual(woken);
});

describe('a change to a Service', () => {
  const service = (changes: Partial<Service> = {}): Service => ({
    ...node(),
    namespace: 'default',
    type: 'LoadBalancer',
    finalizers: ['service.kubernetes.io/load-balancer-cleanup'],
    ports: [],
    sourceRanges: [],
    ingress: [],
    conditions: [],
    ...changes,
  });

  test.each<[string, Partial<Service>, boolean]>([
    ['a port', { ports: [{ protocol: 'TCP', port: 80 }] }, true],
    ['the type', { type: 'ClusterIP' }, true],
    ["Hetzner's annotation", { annotations: { 'load-balancer.hetzner.cloud/type': 'lb21' } }, true],
    ["Lotse's annotation", { annotations: { 'lotse/retain': 'true' } }, true],
    ['a deletion under way', { deleting: true }, true],
    ['a stripped finalizer', { finalizers: [] }, true],
    ["another tool's annotation", { annotations: { 'example.com/x': 'y' } }, false],
    ['the status', { ingress: [{ ip: '203.0.113.1' }] }, false],
  ])('%s', (_, change, matters) => {
    expect(serviceChangeMatters(service(), service(change))).toBe(matters);
  });

  test('its going matters unless Lotse released it', () => {
    expect(serviceChangeMatters(service(), undefined)).toBe(true);
    expect(serviceChangeMatters(service({ deleting: true }), undefined)).toBe(false);
  });
});
