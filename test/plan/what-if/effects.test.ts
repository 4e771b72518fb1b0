import { expect, it } from 'vitest';
import type { Service } from '../../../kube/objects.js';
import type { Change } from '../../../plan/service/changes.js';
import type { World } from '../../../plan/service/world.js';
import { effectsOf } from '../../../plan/what-if/effects.js';
import { bought, Site } from '../address/site.js';
import { balancer, large, node, plan, server, service, small, worldWith } from '../load-balancer/fixtures.js';

const price = (net: number) => ({ net, gross: net * 1.19 });
const types = [
  { ...small, monthlyPrices: { fsn1: price(5), hel1: price(6), ash: price(9) } },
  { ...large, monthlyPrices: { fsn1: price(20) } },
];
const published = { ingress: [{ ip: '192.0.2.1', ipMode: 'VIP' }] };

/** Of the plan's first change of this kind. */
function effects(kind: Change['kind'], subject: Service, rest: Partial<World> = {}) {
  const { changes } = plan(subject, { types, ...rest });
  const change = changes.find((one) => one.kind === kind)!;
  return effectsOf(change, changes, subject, worldWith(subject, { types, ...rest }));
}

it('prices a new, a resized and a deleted load balancer', () => {
  const created = effects('create', service({ type: 'small', name: 'new' }), { loadBalancers: [] });
  expect(created).toEqual({ changesAddress: false, monthlyPrice: { loadBalancer: 'new', from: null, to: price(5) } });
  expect(effects('changeType', service({ type: 'large' }))).toEqual({
    differences: [{ field: 'type', from: 'small', to: 'large' }],
    monthlyPrice: { loadBalancer: 'front', from: price(5), to: price(20) },
  });
  expect(effects('delete', service({ 'lotse/retain': '0s' }, { type: 'ClusterIP' }))).toMatchObject({
    costsTraffic: 'all its ports close',
    changesAddress: true,
    monthlyPrice: { from: price(5), to: null },
  });
});

it('prices a Floating IP that is bought, and one that is deleted', () => {
  const pricing = { currency: 'EUR', floatingIps: { ipv4: { fsn1: price(3) } }, primaryIps: {} };
  const priceOf = (kind: Change['kind'], site: Site) => {
    const changes = site.plan('web').steps.map(({ change }) => change);
    const change = changes.find((one) => one.kind === kind)!;
    return effectsOf(change, changes, site.get('web'), site.world, pricing).monthlyPrice;
  };
  expect(priceOf('createAddress', new Site().add('web', { 'floating-ip': 'auto' }))).toMatchObject({
    from: null,
    to: price(3),
  });
  expect(priceOf('deleteAddress', bought().site.edit('web', { deleting: true }))).toMatchObject({
    from: price(3),
    to: null,
  });
});

it('takes the dearest location of a zone, and makes up no price', () => {
  const zones = { fsn1: 'eu-central', hel1: 'eu-central', ash: 'us-east' };
  const locations = Object.entries(zones).map(([name, networkZone], id) => ({ id, name, networkZone }));
  const create = (annotations: Record<string, string>) =>
    effects('create', service(annotations), { loadBalancers: [], locations }).monthlyPrice?.to;
  expect(create({ type: 'small', location: '', 'network-zone': 'eu-central' })).toEqual(price(6));
  expect(create({ type: 'small', location: '2' })).toEqual(price(9));
  expect(create({ type: 'large', location: 'ash' })).toBeUndefined();
});

it('marks the edits of a listener that cost traffic, if it has any', () => {
  const proxied = service({ 'uses-proxyprotocol': 'true' });
  expect(effects('updateListener', proxied).costsTraffic).toContain('until the pods expect');
  expect(
    effects('updateListener', proxied, { loadBalancers: [balancer({ targets: [] })] }).costsTraffic,
  ).toBeUndefined();
  expect(effects('updateListener', service({ 'health-check-port': '8080' }))).toEqual({
    differences: [{ field: 'checkPort', from: 30080, to: 8080 }],
  });
  expect(effects('removeListener', service({}, { ports: [443] })).costsTraffic).toBe('port 80 closes');
});

it('marks the removal of a target only if it leaves a gap', () => {
  const remove = (id: number): Change => ({ kind: 'removeTarget', id: 1, target: server(id) });
  const add = (id: number): Change => ({ kind: 'addTarget', id: 1, target: server(id, true) });
  const world = worldWith(service(), { loadBalancers: [balancer({ targets: [server(1), server(2)] })] });
  const gap = (...others: Change[]) => effectsOf(remove(1), [remove(1), ...others], service(), world).costsTraffic;
  expect([gap(), gap(remove(2), add(3))]).toEqual([undefined, undefined]);
  expect(gap(remove(2))).toBe('no target is left');
  expect(gap(add(1))).toContain('until it is back');
});

it('does not mark a switch of one target while another is healthy', () => {
  const targets = [1, 2].map((id) => ({ ...server(id), health: [{ port: 80, status: 'healthy' as const }] }));
  const world = worldWith(service(), { loadBalancers: [balancer({ targets })] });
  const remove: Change = { kind: 'removeTarget', id: 1, target: server(1) };
  const add: Change = { kind: 'addTarget', id: 1, target: server(1, true) };
  expect(effectsOf(remove, [remove, add], service(), world).costsTraffic).toBeUndefined();
});

it("marks the removal of a port's last healthy target, though others stay", () => {
  const checked = (id: number, status: 'healthy' | 'unhealthy') => ({ ...server(id), health: [{ port: 80, status }] });
  const edited = service({ 'node-selector': 'edge', 'lotse/change-timeout': '0s' });
  const gap = (other: 'healthy' | 'unhealthy') =>
    effects('removeTarget', edited, {
      nodes: [node(1), node(2, { labels: { edge: '' } })],
      loadBalancers: [balancer({ targets: [checked(1, 'healthy'), checked(2, other)] })],
    }).costsTraffic;
  expect([gap('unhealthy'), gap('healthy')]).toEqual(['a port loses its last healthy target', undefined]);
});

it('marks a change of network on the public target with which it begins', () => {
  const add: Change = { kind: 'addTarget', id: 1, target: server(1) };
  const of = (change: Change) => effectsOf(change, [change], service(), worldWith(service())).changesAddress;
  expect([of({ ...add, isBridge: true }), of(add)]).toEqual([true, undefined]);
});

it('marks a status that changes its addresses, and not a first one', () => {
  expect(effects('publish', service({ hostname: 'shop.example' }, published))).toEqual({
    differences: [{ field: 'addresses', from: ['192.0.2.1'], to: ['shop.example'] }],
    changesAddress: true,
  });
  expect(effects('publish', service()).changesAddress).toBe(false);
  expect(effects('publish', service({ 'uses-proxyprotocol': 'true' }, published))).toEqual({
    differences: [{ field: 'ipMode', from: 'VIP', to: 'Proxy' }],
  });
});
