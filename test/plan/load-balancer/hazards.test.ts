// Plans that would expose a private Service, or cost a listener, a target or the network.
import { expect, test } from 'vitest';
import { isHandled } from '../../../plan/load-balancer/spec.js';
import { network } from '../node/fixtures.js';
import { balancer, listener, node, plan, policy, server, service } from './fixtures.js';

const net = network({ subnets: [{ type: 'cloud', range: '10.0.0.0/24' }] });
const attached = { networks: [{ id: net.id, ip: '10.0.0.9' }], targets: [server(1, true)] };
const older = service({ 'lotse/shared': 'edge' }, { name: 'a', record: {} });
const sharedLabels = {
  'hcloud-ccm/service-uid': 'uid-a',
  'lotse/shared': 'edge',
  'lotse/cluster': 'ours',
  'lotse/namespace': 'default',
  'lotse/service': 'a',
};

test('one that is to be private gets no target while it is still public', () => {
  const web = service({ type: 'small', 'disable-public-network': 'true', 'private-ipv4': '10.0.0.9' });
  const { changes } = plan(web, { network: net, loadBalancers: [] });
  expect(changes.find(({ kind }) => kind === 'create')).toMatchObject({ loadBalancer: { public: true, targets: [] } });
});

test("a guest leaves the host's listener on a port that it had only meant to use", () => {
  const record = { guest: true as const, ports: { 443: [] }, nodePorts: [30443] };
  const loadBalancers = [balancer({ labels: {}, listeners: [listener(443, { destinationPort: 6443 })] })];
  const asked = { name: 'front', 'lotse/guest': 'true' };
  expect(plan(service(asked, { ports: [443], record }), { loadBalancers })).toMatchObject({
    writes: [],
    reasons: ['PortConflict'],
  });
  expect(plan(service(asked, { ports: [443], record, deleting: true }), { loadBalancers }).writes).toEqual([]);
});

test('an address in a range that is no subnet causes no detach', () => {
  const web = service({
    'use-private-ip': 'true',
    'private-ipv4': '10.0.5.9',
    'private-subnet-ip-range': '10.0.5.0/24',
  });
  expect(plan(web, { network: net, loadBalancers: [balancer(attached)] })).toMatchObject({
    writes: [],
    reasons: ['InvalidAnnotation'],
  });
});

test('a private target is not removed for a public one that cannot be added', () => {
  const loadBalancers = [balancer({ ...attached, public: false })];
  expect(plan(service(), { network: net, loadBalancers })).toMatchObject({
    writes: [],
    reasons: ['PublicInterfaceDisabled'],
  });
});

test('a Service whose old load balancer holds its name still completes its move to a shared one', () => {
  const joiner = service({ 'lotse/shared': 'edge', name: 'old' }, { ports: [81], createdAt: 1, record: {} });
  const loadBalancers = [
    balancer({ labels: sharedLabels, listeners: [listener(80), listener(81)] }),
    balancer({ id: 2, name: 'old', listeners: [listener(81)] }),
  ];
  expect(plan([joiner, older], { loadBalancers }).writes).toEqual(['delete load balancer "old"']);
});

test.each<Record<string, string>>([{ 'lotse/shared': 'edge' }, { 'lotse/guest': 'true', name: 'missing' }])(
  'while a move by %j is held up, the targets of the old load balancer follow the Nodes',
  (asked) => {
    const mover = service(asked, { createdAt: 1, ingress: [{ ip: '192.0.2.2' }], record: {} });
    const loadBalancers = [
      balancer({ labels: sharedLabels, targets: [server(2)] }),
      balancer({ id: 2, name: 'old', ipv4: { ip: '192.0.2.2' } }),
    ];
    for (const targetsOnly of [true, false]) {
      const { changes } = plan([mover, older], { loadBalancers, nodes: [node(2)] }, { targetsOnly });
      expect(changes.filter((change) => 'id' in change && change.id === 2)).toMatchObject([
        { kind: 'addTarget', target: server(2) },
        { kind: 'removeTarget', target: server(1) },
      ]);
    }
  },
);

test('a name of its own frees a Service from what an unknown cluster retained', () => {
  const labels = {
    'hcloud-ccm/service-uid': 'gone',
    'lotse/retained': 'true',
    'lotse/namespace': 'default',
    'lotse/service': 'web',
  };
  const world = { clusterId: undefined, loadBalancers: [balancer({ labels })] };
  expect(plan(service({ type: 'small' }), world).reasons).toEqual(['LoadBalancerConflict']);
  expect(plan(service({ type: 'small', name: 'mine' }), world).writes).toEqual([
    expect.stringContaining('create load balancer "mine"'),
  ]);
});

test('a Service that lost its class with its type is cleaned up if Lotse had begun on it', () => {
  const classOnly = { ...policy, className: 'lotse/hetzner', classOnly: true };
  expect(isHandled(service({}, { type: 'ClusterIP', record: { loadBalancer: undefined } }), classOnly)).toBe(true);
  expect(isHandled(service({}, { type: 'ClusterIP' }), classOnly)).toBe(false);
});
