import { describe, expect, test } from 'vitest';
import type { FloatingIp } from '../../../hetzner/floating-ips.js';
import { planCleanup } from '../../../plan/resources/cleanup.js';
import { listResources, totalPrice, type ProjectState } from '../../../plan/resources/inventory.js';
import type { ClusterState } from '../../../plan/resources/users.js';
import { balancer, node, server as target, service, small } from '../load-balancer/fixtures.js';
import { server } from '../node/fixtures.js';

const now = Date.parse('2027-01-01T09:00:00Z');
const price = (net: number) => ({ net, gross: 2 * net });
const ours = { 'lotse/cluster': 'c1', 'lotse/created': 'true', 'hcloud-ccm/service-uid': 'gone' };
const web = service();

const loadBalancer = (labels: Record<string, string>, rest = {}) =>
  balancer({ labels, type: { ...small, monthlyPrices: { fsn1: price(5.39) } }, ...rest });
const floatingIp = (rest: Partial<FloatingIp> = {}): FloatingIp => ({
  ...{ id: 9, name: 'edge', labels: ours, family: 'ipv4', ip: '192.0.2.9' },
  ...{ location: 'fsn1', networkZone: 'eu-central', blocked: false, protected: false },
  ...rest,
});

function list(project: Partial<ProjectState>, cluster: Partial<ClusterState> = {}) {
  const pricing = {
    currency: 'EUR',
    floatingIps: { ipv4: { fsn1: price(3.1) } },
    primaryIps: { ipv4: { fsn1: price(0.5) } },
  };
  return listResources(
    { servers: [], loadBalancers: [], floatingIps: [], certificates: [], pricing, ...project },
    { id: 'c1', nodes: [], services: [], pools: [], ...cluster },
    now,
  );
}

test("lists what the cluster uses or has labelled, with prices, and nothing of anybody else's", () => {
  const resources = list(
    {
      loadBalancers: [
        loadBalancer({ 'hcloud-ccm/service-uid': web.uid }),
        loadBalancer({ ...ours, 'lotse/cluster': 'c2' }, { id: 2 }),
      ],
      floatingIps: [floatingIp({ labels: { ...ours, 'lotse/namespace': 'shop', 'lotse/service': 'dns' } })],
      servers: [server({ id: 1, monthlyPrice: price(4.1) }), server({ id: 2, name: 'database' })],
    },
    { services: [web], nodes: [node(1)] },
  );
  expect(resources).toMatchObject([
    { kind: 'load-balancer', id: 1, status: 'in use', owners: ['service/default/web'], createdByLotse: false },
    { kind: 'floating-ip', status: 'orphaned', owners: ['service/shop/dns'], monthlyPrice: price(3.1) },
    { kind: 'server', id: 1, status: 'in use', owners: ['node/n1'], monthlyPrice: price(4.6) },
  ]);
  expect(totalPrice(resources)).toEqual(price(13.09));
});

describe('cleanup', () => {
  const fateOf = (project: Partial<ProjectState>, cluster?: Partial<ClusterState>, includeKept = false) => {
    const { toDelete, skipped } = planCleanup(list(project, cluster), { includeKept });
    return toDelete.length > 0 ? 'deleted' : skipped.length > 0 ? 'skipped' : 'left';
  };
  const kept = { ...ours, 'lotse/retained': 'true' };

  test.each([
    ['an orphan', loadBalancer(ours), 'deleted'],
    ['one that is not marked as created', loadBalancer({ 'lotse/cluster': 'c1' }), 'skipped'],
    ['a protected one', loadBalancer(ours, { protected: true }), 'skipped'],
    ['one that is kept', loadBalancer(kept), 'skipped'],
    [
      'one that is kept for another hour',
      loadBalancer({ ...kept, 'lotse/retained-until': '20270101T100000Z' }),
      'skipped',
    ],
    ['one whose time is up', loadBalancer({ ...kept, 'lotse/retained-until': '20270101T080000Z' }), 'deleted'],
    ["another cluster's", loadBalancer({ ...ours, 'lotse/cluster': 'c2' }), 'left'],
  ])('%s', (_, one, fate) => {
    expect(fateOf({ loadBalancers: [one] })).toBe(fate);
  });

  test('deletes what is kept only when asked to, and never while its Service still holds it', () => {
    expect(fateOf({ loadBalancers: [loadBalancer(kept)] }, {}, true)).toBe('deleted');
    const held = loadBalancer({ ...kept, 'hcloud-ccm/service-uid': web.uid });
    expect(fateOf({ loadBalancers: [held] }, { services: [{ ...web, type: 'ClusterIP' }] }, true)).toBe('skipped');
  });

  test.each([
    [{ name: 'front' }, { loadBalancers: [loadBalancer(ours)] }],
    [{ 'lotse/shared': 'edge' }, { loadBalancers: [loadBalancer({ ...ours, 'lotse/shared': 'edge' })] }],
    [{ 'lotse/floating-ip': 'other, edge' }, { floatingIps: [floatingIp()] }],
    [{ 'lotse/floating-ip': '2001:db8::1' }, { floatingIps: [floatingIp({ ip: '2001:db8::/64' })] }],
  ])('leaves what a Service asks for with %j', (annotations, project) => {
    expect([fateOf(project), fateOf(project, { services: [service(annotations)] })]).toEqual(['deleted', 'left']);
  });

  test('leaves a server without a Node to its pool', () => {
    const servers = [server({ labels: { ...ours, 'hcloud/node-group': 'workers' } })];
    expect(fateOf({ servers }, { pools: ['workers'] })).toBe('left');
    expect(fateOf({ servers }, { pools: 'unknown' })).toBe('left');
    expect(fateOf({ servers }, { pools: ['other'] })).toBe('deleted');
  });

  test('leaves a server whose Node has registered, but has no provider ID yet', () => {
    const servers = [server({ name: 'n1', labels: ours })];
    expect(fateOf({ servers }, { nodes: [node(1, { providerId: undefined })] })).toBe('left');
  });

  test('notices what may still serve', () => {
    const checked = (status: string) => [{ ...target(1), health: [{ port: 80, status }] }];
    const signs = (health: string, status: string) =>
      list({
        loadBalancers: [loadBalancer(ours, { targets: checked(health) })],
        floatingIps: [floatingIp({ server: 1 })],
        servers: [server({ id: 1, status, labels: ours })],
      }).map(({ signOfLife }) => signOfLife !== undefined);
    expect(signs('healthy', 'running')).toEqual([true, true, true]);
    expect(signs('unhealthy', 'off')).toEqual([false, false, false]);
  });
});
