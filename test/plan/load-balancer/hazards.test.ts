// Plans that would expose a private Service, or cost a listener, a target or the network.
import { expect, test } from 'vitest';
import type { Target } from '../../../hetzner/load-balancer.js';
import { without } from '../../../plan/service/labels.js';
import { isHandled } from '../../../plan/service/spec.js';
import { network, server as cloudServer } from '../node/fixtures.js';
import { balancer, listener, node, plan, policy, recorded, server, service } from './fixtures.js';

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
  const web = service({
    type: 'small',
    'disable-public-network': 'true',
    'use-private-ip': 'true',
    'private-ipv4': '10.0.0.9',
  });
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
  const atOnce = { 'lotse/change-timeout': '0s', 'lotse/move-overlap': '0s' };
  const joiner = service({ 'lotse/shared': 'edge', name: 'old', ...atOnce }, { ports: [81], createdAt: 1, record: {} });
  const loadBalancers = [
    balancer({ labels: sharedLabels, listeners: [listener(80), listener(81)] }),
    balancer({ id: 2, name: 'old', listeners: [listener(81)] }),
  ];
  const switched = recorded([joiner, older], { loadBalancers });
  expect(plan([switched, older], { loadBalancers }).writes).toEqual(['delete load balancer "old"']);
});

test.each<Record<string, string>>([{ 'lotse/shared': 'edge' }, { 'lotse/guest': 'true', name: 'missing' }])(
  'while a move by %j is held up, the targets of the old load balancer follow the Nodes',
  (asked) => {
    const mover = service(asked, { createdAt: 1, ingress: [{ ip: '192.0.2.2' }], record: {} });
    const loadBalancers = [
      balancer({ labels: sharedLabels, targets: [server(2)] }),
      balancer({ id: 2, name: 'old', ipv4: { ip: '192.0.2.2' } }),
    ];
    for (const nodesOnly of [true, false]) {
      const { changes } = plan([mover, older], { loadBalancers, nodes: [node(2)] }, { nodesOnly });
      expect(changes.filter((change) => 'id' in change && change.id === 2)).toMatchObject([
        { kind: 'addTarget', target: server(2) },
        { kind: 'removeTarget', target: server(1) },
      ]);
    }
  },
);

test('a target that the host refused still needs room on the load balancer that is being left', () => {
  const mover = service({ 'lotse/guest': 'true', name: 'host' }, { ingress: [{ ip: '192.0.2.2' }], record: {} });
  const loadBalancers = [
    balancer({ name: 'host', labels: { 'lotse/allow': 'default' } }),
    balancer({ id: 2, name: 'old', ipv4: { ip: '192.0.2.2' }, targets: [server(3), server(4), server(5)] }),
  ];
  const refusals = [{ change: { kind: 'addTarget', id: 1, target: server(2) } as const, code: 'unknown', message: '' }];
  const { changes } = plan(mover, { loadBalancers, nodes: [node(2)] }, { refusals, nodesOnly: true });
  expect(changes.find((change) => 'id' in change && change.id === 2)?.kind).toBe('removeTarget');
});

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

const leftBy = (name: string) => ({
  'hcloud-ccm/service-uid': 'gone',
  'lotse/cluster': 'ours',
  'lotse/namespace': 'default',
  'lotse/service': name,
});

test("a load balancer that a cluster under HCCM's ClusterRole has taken over is not taken back", () => {
  const taken = balancer({ labels: without(leftBy('web'), ['lotse/cluster']), targets: [server(9)] });
  const { writes, reasons } = plan(service({ name: 'front' }, { record: {} }), { loadBalancers: [taken] });
  expect([writes, reasons]).toEqual([[], ['LoadBalancerConflict']]);
});

test('a load balancer with a stale label survives a change of its name', () => {
  const loadBalancers = [balancer({ labels: { 'hcloud-ccm/service-uid': 'gone' } })];
  expect(plan(service({}, { record: {} }), { loadBalancers }).writes).toEqual([]);
  const { changes } = plan(service({ name: 'new' }, { record: {} }), { loadBalancers });
  expect(changes.filter(({ kind }) => kind === 'create' || kind === 'update')).toEqual([
    { kind: 'update', id: 1, name: 'new' },
  ]);
});

test('a re-created Service gets back what delete protection kept, whether or not it asks for that', () => {
  const loadBalancers = [balancer({ labels: leftBy('web'), protected: true })];
  const first = (asked: Record<string, string>) =>
    plan(service({ type: 'small', ...asked }), { loadBalancers }).changes.find(({ kind }) => kind !== 'note')?.kind;
  expect([first({ 'lotse/delete-protection': 'true' }), first({})]).toEqual(['update', 'update']);
});

test("a re-created member gets the group's retained load balancer, not the one it had before it joined", () => {
  const retained = { ...leftBy('web'), 'lotse/retained': 'true' };
  const loadBalancers = [
    balancer({ labels: retained }),
    balancer({ id: 2, name: 'shared', labels: { ...retained, 'lotse/shared': 'edge' } }),
  ];
  const { changes } = plan(service({ 'lotse/shared': 'edge' }), { loadBalancers });
  expect(changes.filter(({ kind }) => kind === 'update')).toMatchObject([{ id: 2 }]);
});

test('a member that leaves keeps its listener until it can have a load balancer of its own', () => {
  const leaver = (asked = {}) => service({ type: 'small', ...asked }, { ports: [81], createdAt: 1, record: {} });
  const world = { loadBalancers: [balancer({ labels: sharedLabels, listeners: [listener(80), listener(81)] })] };
  const homeless = leaver({ location: '' });
  expect(plan([homeless, older], world)).toMatchObject({ writes: [], reasons: ['LocationMissing'] });
  expect(plan([older, homeless], world).writes).toEqual([]);
  expect(plan([leaver(), older], world).writes).toEqual([expect.stringMatching(/^create/)]);
});

test('a selector that matches no Node replaces no target, and a Service with no other is not served', () => {
  const web = service({ 'lotse/target-selector': 'role=ingres' }, { record: { targets: ['selector role=old'] } });
  const selector = (text: string) => ({ kind: 'selector', selector: text, private: false, health: [] }) as const;
  const planWith = (role: string, ...targets: Target[]) =>
    plan(web, { server: () => cloudServer({ labels: { role } }), loadBalancers: [balancer({ targets })] });
  const present = [server(1), selector('role=old'), selector('role=ingres')];
  expect(planWith('ingress', ...present)).toMatchObject({ writes: [], reasons: ['UnAvailableLoadBalancer'] });
  expect(planWith('ingres', ...present).writes).toHaveLength(2);
  expect(JSON.stringify(planWith('ingress', selector('role=ingres')).changes)).toContain('"status":"False"');
});

test('strict source ranges open no port until the public interface is closed', () => {
  const asked = { 'lotse/strict-source-ranges': 'true', 'disable-public-network': 'true', 'use-private-ip': 'true' };
  const web = service(asked, { ports: [80, 81], sourceRanges: ['10.0.0.0/8'], record: {} });
  const writesOn = (isPublic: boolean) =>
    plan(web, { network: net, loadBalancers: [balancer({ ...attached, public: isPublic })] }).writes;
  expect(writesOn(true)).toEqual([expect.stringMatching(/public/)]);
  expect(writesOn(false)).toEqual([expect.stringMatching(/^add listener 81/)]);
});
