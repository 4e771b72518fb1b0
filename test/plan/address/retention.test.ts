import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/time.js';
import { planExpiries } from '../../../plan/service/expired.js';
import { Site } from './site.js';

describe.each<[string, Record<string, string>, string]>([
  ['a load balancer', {}, 'delete'],
  ['a Floating IP that auto bought', { 'floating-ip': 'auto' }, 'deleteAddress'],
])('%s', (_, annotations, deletion) => {
  function served(more: Record<string, string> = {}) {
    const site = new Site();
    site.add('web', { ...annotations, ...more }).settle();
    const resource = [...site.loadBalancers, ...site.floatingIps][0]!;
    return { site, resource, status: site.status('web') };
  }
  const toClusterIp = (site: Site) => site.edit('web', { type: 'ClusterIP', ingress: [] }).settle();

  it('is kept empty for an hour after a change of type, and is then deleted', () => {
    const { site, resource } = served();
    toClusterIp(site);
    expect(resource).toMatchObject('listeners' in resource ? { listeners: [], targets: [] } : { server: undefined });
    expect(site.condition('web')).toMatchObject({ status: 'False', reason: 'Retained' });
    const until = site.plan('web').problems[0]!.retryAt!;
    expect(Math.floor((until - site.now) / MINUTE)).toBe(60);

    site.now = until - 1;
    expect(site.settle()).toEqual([]);
    site.now = until;
    expect(site.settle()).toEqual([deletion]);
    expect(site.get('web')).toMatchObject({ finalizers: [], conditions: [] });
  });

  it('serves at the same address when the type is changed back, and gets a whole hour the next time', () => {
    const { site, resource, status } = served();
    const labels = { ...resource.labels };
    for (let round = 0; round < 5; round++) {
      expect(toClusterIp(site)).not.toContain(deletion);
      site.now += 50 * MINUTE;
      site.edit('web', { type: 'LoadBalancer' }).settle();
      expect([site.status('web'), resource.labels, site.condition('web')?.status]).toEqual([status, labels, 'True']);
    }
  });

  it('is deleted at once with its Service, also within that hour', () => {
    const { site } = served();
    toClusterIp(site);
    expect([site.edit('web', { deleting: true }).settle(), site.services]).toEqual([[deletion], []]);
  });

  it('is kept longer if lotse/retain is raised within that hour', () => {
    const { site } = served();
    toClusterIp(site);
    site.annotate('web', { retain: '3h' }).settle();
    site.now += 2 * HOUR;
    expect(site.settle()).toEqual([]);
  });

  it('is not kept for hours more when the clock steps back', () => {
    const { site } = served();
    toClusterIp(site);
    site.now -= 2 * HOUR;
    site.settle();
    site.now += HOUR + MINUTE;
    expect(site.settle()).toEqual([deletion]);
  });

  it.each([2 * HOUR, -2 * HOUR])("keeps its hour by Hetzner's clock while Lotse's is %d ms ahead", (step) => {
    const { site } = served();
    const shift = (ms: number) => ((site.now += ms), (site.rest.clockAhead = (site.rest.clockAhead ?? 0) + ms));
    shift(-step);
    toClusterIp(site);
    shift(2 * step);
    expect(site.settle()).toEqual([]);
    expect(Math.floor((site.plan('web').problems[0]!.retryAt! - site.now) / MINUTE)).toBe(60);
  });

  it('outlives its Service for the duration in lotse/retain', () => {
    const { site } = served({ retain: '24h' });
    site.edit('web', { deleting: true }).settle();
    site.now += 23 * HOUR;
    expect([site.services, planExpiries(site.world)]).toEqual([[], []]);
    site.now += 2 * HOUR;
    expect(planExpiries(site.world)).toMatchObject([{ key: 'default/web', change: { kind: deletion } }]);
    expect(planExpiries({ ...site.world, clusterId: 'another' })).toEqual([]);
  });

  it('no longer expires once a Service of the same name has taken it back', () => {
    const { site, status } = served({ retain: '24h' });
    site.edit('web', { deleting: true }).settle();
    site.add('web', annotations, { uid: 'second' }).settle();
    site.now += 48 * HOUR;
    expect([site.status('web'), planExpiries(site.world), site.settle()]).toEqual([status, [], []]);
  });

  it.each<[string, (resource: { protected: boolean; labels: Record<string, string> }) => unknown]>([
    ['is protected', (resource) => (resource.protected = true)],
    ['has lost its end', ({ labels }) => delete labels['lotse/retained-until']],
    ['has an end that cannot be read', ({ labels }) => (labels['lotse/retained-until'] = '1')],
  ])('never expires if it %s', (_, prepare) => {
    const { site, resource } = served({ retain: '1h' });
    site.edit('web', { deleting: true }).settle();
    prepare(resource);
    site.now += 2 * HOUR;
    expect(planExpiries(site.world)).toEqual([]);
  });
});
