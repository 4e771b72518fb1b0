import { describe, expect, test } from 'vitest';
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Service } from '../../../kube/objects.js';
import { abandoned, pendingCreate } from '../../../plan/service/load-balancer/abandoned.js';
import { groupOf } from '../../../plan/service/load-balancer/group.js';
import { needsLocations } from '../../../plan/service/load-balancer/location.js';
import { without } from '../../../plan/service/labels.js';
import { parseSpec } from '../../../plan/service/spec.js';
import type { World } from '../../../plan/service/world.js';
import { network, server } from '../node/fixtures.js';
import { balancer, node, plan, policy, recorded, service, worldWith } from './fixtures.js';

type Annotations = Record<string, string>;
const web = (annotations: Annotations = {}) => service({ type: 'small', name: 'front', ...annotations });
const none = { loadBalancers: [] };

describe('the location', () => {
  const locations = [
    { id: 1, name: 'fsn1', networkZone: 'eu-central' },
    { id: 3, name: 'hel1', networkZone: 'eu-central' },
    { id: 4, name: 'ash', networkZone: 'us-east' },
  ];
  const project = { ...none, locations, server: () => server({ location: 'fsn1' }) };
  const inNetwork = { ...project, network: network({ name: 'k8s', serverIds: [1] }) };

  test.each<[Annotations, Partial<World>, string]>([
    [{ location: 'fsn1-dc14' }, project, 'location is "fsn1-dc14": it must be one of fsn1, hel1, ash'],
    [{ location: 'ash' }, inNetwork, 'one of fsn1, hel1, for network "k8s" is in the zone eu-central'],
    [{ location: '', 'network-zone': 'europe' }, project, 'it must be one of eu-central, us-east'],
    [{ location: '', 'network-zone': 'us-east' }, inNetwork, 'it must be eu-central, for network'],
    [{}, { ...none, locations: locations.slice(1) }, 'HCLOUD_LOAD_BALANCERS_LOCATION is "fsn1"'],
    [{ location: 'hel 1' }, project, 'location is "hel 1"'],
    [{ location: '', 'network-zone': 'k8s_net' }, project, 'network-zone is "k8s_net"'],
  ])('%j is blocked, with the valid values', (annotations, world, message) => {
    expect(plan(web(annotations), world)).toMatchObject({
      writes: [],
      problems: [{ severity: 'blocked', message: expect.stringContaining(message) }],
    });
  });

  test.each<[Annotations, Partial<World>]>([
    [{ location: 'ash' }, project],
    [{ location: '3' }, inNetwork],
    [{ location: '', 'network-zone': 'eu-central' }, inNetwork],
  ])('%j is taken', (annotations, world) => {
    expect(plan(web(annotations), world).writes).toEqual([expect.stringMatching(/^create/)]);
  });

  test.each<[Annotations, string]>([
    [{}, 'hel1'],
    [{ 'node-selector': 'edge' }, 'nbg1'],
    [{ 'node-selector': 'nobody' }, 'hel1'],
  ])('is where most target Nodes are if none is given: %j', (annotations, location) => {
    const places = ['', 'nbg1', 'hel1', 'hel1'];
    const nodes = [node(1, { labels: { edge: '' } }), node(2), node(3)];
    const world = { ...none, nodes, server: (id: number) => server({ id, location: places[id] }) };
    const { changes } = plan(web({ location: '', ...annotations }), world);
    expect(changes.find(({ kind }) => kind === 'create')).toMatchObject({ loadBalancer: { location } });
  });

  test("is that of the Robot servers' data centre if there are no others", () => {
    const robotServers = [{ number: 6, name: 'n6', product: 'AX41', datacenter: 'HEL1-DC2', ipv4: '203.0.113.6' }];
    const world = { ...none, nodes: [node(6, { providerId: 'hrobot://6' })], robotServers };
    const { changes } = plan(web({ location: '' }), world);
    expect(changes.find(({ kind }) => kind === 'create')).toMatchObject({ loadBalancer: { location: 'hel1' } });
  });

  test('of a load balancer that exists may be malformed', () => {
    expect(plan(web({ location: 'hel 1' })).problems).toMatchObject([{ severity: 'warning' }]);
  });

  test('is looked up only for a create at a place where the project has nothing', () => {
    const needs = (location: string, rest: Partial<World>) => {
      const world = worldWith(web({ location }), rest);
      return needsLocations(groupOf(world.specs[0]!, world), world);
    };
    expect([needs('ash', inNetwork), needs('fsn1', inNetwork), needs('ash', {})]).toEqual([true, false, false]);
    expect(needs('fsn1', { ...inNetwork, network: { ...inNetwork.network, serverIds: [] } })).toBe(false);
  });
});

test('a private load balancer that could reach no Node is not created', () => {
  expect(plan(web({ 'disable-public-network': 'true' }), { ...none, network: network() })).toMatchObject({
    writes: [],
    reasons: ['PublicInterfaceDisabled'],
  });
});

test('a guest that would have no address to show is blocked', () => {
  const asked = web({ 'lotse/guest': 'true', 'disable-private-ingress': 'true', 'use-private-ip': 'true' });
  const targets = [{ kind: 'server' as const, id: 1, private: true }];
  const host = balancer({ labels: {}, public: false, networks: [{ id: network().id, ip: '10.0.0.9' }], targets });
  const world = { loadBalancers: [{ ...host, labels: { 'lotse/allow': 'default' } }], network: network() };
  const { changes, reasons } = plan(asked, world);
  expect(reasons).toContain('NoAddressToPublish');
  expect(changes.at(-1)).toMatchObject({ patch: { setConditions: [{ type: 'lotse/Served', status: 'False' }] } });
});

test.each([
  ['invalid_input', 'blocked'],
  ['no_subnet_available', 'blocked'],
  ['primary_ip_location_mismatch', 'blocked'],
  ['resource_limit_exceeded', 'failed'],
  ['primary_ip_assigned', 'failed'],
])('a create that is refused with %s is %s, and its record stays', (code, severity) => {
  const asked = recorded(web(), none);
  const refusals = [];
  for (let attempt = 0; attempt < 2; attempt++) {
    const change = plan(asked, none, { refusals }).changes.find(({ kind }) => kind === 'create')!;
    refusals.push({ change, code, message: 'no' });
  }
  const { changes, problems } = plan(asked, none, { refusals });
  expect(problems).toMatchObject([{ severity }]);
  expect(changes).toMatchObject([{ patch: { setConditions: [{ type: 'lotse/Served', status: 'False' }] } }]);
});

describe('a load balancer that arrives after its Service has gone', () => {
  const labels = { 'hcloud-ccm/service-uid': 'uid-web', 'lotse/cluster': 'ours', 'lotse/namespace': 'default' };
  const creating = recorded(web(), none);
  const deleted = (last: Service, rest: Partial<LoadBalancer> = {}, others: Service[] = []) => {
    const world = worldWith(others, { loadBalancers: [balancer({ labels, ...rest })] });
    return abandoned(world, [pendingCreate(parseSpec(last, policy)) ?? []].flat()).length === 1;
  };

  test("is deleted, also under HCCM's ClusterRole", () => {
    expect(deleted(creating)).toBe(true);
    expect(deleted(creating, { labels: without(labels, ['lotse/cluster']) })).toBe(true);
  });

  test.each<[string, Service]>([
    ['had seen it, and may have been served', recorded(creating)],
    ['was adopting it', recorded(creating, { loadBalancers: [balancer({ labels: {} })] })],
    ['has a record from 0.1.0', service({}, { record: { loadBalancer: undefined, ports: { 80: [] } } })],
    ['asked to retain it', recorded(web({ 'lotse/retain': 'true' }), none)],
    ['asked to protect it', recorded(web({ 'lotse/delete-protection': 'true' }), none)],
    [
      'had published its Primary IP',
      { ...recorded(web({ 'lotse/primary-ipv4': '7' }), none), ingress: [{ ip: '192.0.2.1' }] },
    ],
  ])('stays if the Service %s', (_, last) => expect(deleted(last)).toBe(false));

  test.each<Partial<LoadBalancer>>([
    { name: 'earlier' },
    { protected: true },
    { labels: { ...labels, 'lotse/retained': 'true' } },
    { labels: { ...labels, 'lotse/shared': 'edge' } },
    { labels: { ...labels, 'lotse/cluster': 'theirs' } },
    { labels: { ...labels, 'hcloud-ccm/service-uid': 'uid-other' } },
    { labels: { 'hcloud-ccm/service-uid': 'uid-web' } },
  ])('stays with %j', (rest) => expect(deleted(creating, rest)).toBe(false));

  test.each<[string, Service]>([
    ['is of type LoadBalancer again', service()],
    ['names it', service({ name: 'front' }, { name: 'next' })],
    ['has it on record', service({}, { name: 'next', record: { guest: true } })],
  ])('stays if a Service %s', (_, other) => expect(deleted(creating, {}, [other])).toBe(false));
});
