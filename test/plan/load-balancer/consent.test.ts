// A Service cannot give itself consent. No test here sets an option of Lotse's.
import { describe, expect, it } from 'vitest';
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import { Site } from '../address/site.js';
import { balancer, listener, server } from './fixtures.js';

const NAME = 'load-balancer.hetzner.cloud/name';
const OWNER = 'hcloud-ccm/service-uid';
const healthy = { ...server(9), health: [{ port: 80, status: 'healthy' as const }] };
const tenant = { namespace: 'tenant' };

function projectWith(rest: Partial<LoadBalancer>) {
  const site = new Site();
  const theirs = balancer({ id: 7, name: 'theirs', labels: {}, listeners: [], targets: [], ...rest });
  site.loadBalancers.push(theirs);
  return { site, theirs };
}

const controlPlane = { listeners: [listener(6443, { destinationPort: 6443 })], protected: true };
const leftBy = (namespace: string, cluster: string) => ({
  [OWNER]: 'gone',
  'lotse/created': 'true',
  'lotse/cluster': cluster,
  'lotse/namespace': namespace,
  'lotse/service': 'old',
});

describe.each<[string, Partial<LoadBalancer>]>([
  ["the control plane's load balancer", controlPlane],
  ["another HCCM's", { labels: { [OWNER]: 'unknown' } }],
  ["another namespace's orphan", { labels: leftBy('shop', 'ours') }],
  ["another namespace's in another cluster", { labels: leftBy('shop', 'theirs') }],
  ['one that serves this namespace in another cluster', { labels: leftBy('tenant', 'theirs'), targets: [healthy] }],
])('%s', (_, state) => {
  it.each<Record<string, string>>([{}, { 'take-over': 'true' }, { guest: 'true' }, { 'delete-protection': 'false' }])(
    'is not touched for %o',
    (annotations) => {
      const { site } = projectWith(structuredClone(state));
      expect(site.add('web', { [NAME]: 'theirs', ...annotations }, tenant).settle()).toEqual([]);
      expect(site.condition('web')).toMatchObject({ status: 'False', reason: 'LoadBalancerConflict' });
      expect(site.edit('web', { deleting: true }).settle()).toEqual([]);
    },
  );

  it('is adopted once the command in the refusal has been run', () => {
    const { site, theirs } = projectWith(structuredClone(state));
    site.add('web', { [NAME]: 'theirs', 'take-over': 'true' }, tenant).settle();
    expect(site.condition('web')?.message).toContain('hcloud load-balancer add-label --overwrite 7 lotse/allow=tenant');
    theirs.labels['lotse/allow'] = 'default';
    expect(site.settle()).toEqual([]);
    theirs.labels['lotse/allow'] = 'tenant';
    site.settle();
    expect([theirs.labels[OWNER], site.status('web')]).toEqual(['uid-web', ['192.0.2.1']]);
  });
});

describe('an empty load balancer without an owner', () => {
  const adopted = (rest: Partial<LoadBalancer> = {}, annotations = {}) => {
    const made = projectWith({ labels: { made: 'by-terraform' }, ...rest });
    made.site.add('web', { [NAME]: 'theirs', ...annotations }).settle();
    return made;
  };

  it('is adopted, and given back as it was', () => {
    const { site, theirs } = adopted();
    expect(theirs).toMatchObject({ labels: { 'lotse/adopted': 'true' }, listeners: [{ port: 80 }] });
    site.edit('web', { deleting: true }).settle();
    expect([site.services, site.loadBalancers]).toEqual([[], [theirs]]);
    expect([theirs.labels, theirs.listeners, theirs.targets]).toEqual([{ made: 'by-terraform' }, [], []]);
  });

  it.each([{}, { [OWNER]: 'uid-web' }])('is not deleted after Terraform has reset its labels to %o', (labels) => {
    const { site, theirs } = adopted();
    theirs.labels = labels;
    site.settle();
    site.edit('web', { deleting: true }).settle();
    expect(site.loadBalancers).toMatchObject([{ listeners: [] }]);
  });

  it('is not deleted whichever step the adoption had reached', () => {
    for (let steps = 0; steps < 6; steps++) {
      const { site } = projectWith({});
      site.add('web', { [NAME]: 'theirs' }).pass('web', {}, steps);
      site.edit('web', { deleting: true }).settle();
      expect(site.loadBalancers).toMatchObject([{ listeners: [], targets: [] }]);
    }
  });

  it("keeps its maker's delete protection", () => {
    const { site, theirs } = adopted({ protected: true }, { 'delete-protection': 'false' });
    expect([theirs.protected, site.condition('web')?.reason]).toEqual([true, 'LoadBalancerConflict']);
    theirs.labels['lotse/allow'] = 'default';
    expect(site.settle()).toEqual(['changeProtection']);
  });

  it('takes several guests, none of which can take it once the host has a listener', () => {
    const { site, theirs } = adopted({}, { guest: 'true' });
    site.add('dns', { [NAME]: 'theirs', guest: 'true' }, { ports: [53] }).settle();
    expect(theirs.listeners.map(({ port }) => port)).toEqual([80, 53]);
    site.edit('dns', { deleting: true }).settle();
    theirs.listeners.push(...controlPlane.listeners);
    expect(site.annotate('web', { guest: null, 'take-over': 'true' }).settle()).toEqual([]);
  });
});

it('takes a Primary IP only with consent, or if its load balancer had it before', () => {
  const site = new Site();
  const ip = { id: 5, name: 'front', labels: {} as Record<string, string> };
  site.rest.primaryIp = () => ip;
  expect(site.add('web', { 'primary-ipv4': '5' }).settle()).toEqual([]);
  expect(site.condition('web')?.message).toContain('hcloud primary-ip add-label --overwrite 5 lotse/allow=default');
  ip.labels = { 'lotse/allow': 'default' };
  expect(site.settle()).toEqual(['create']);

  site.loadBalancers[0]!.ipv4.primaryIpId = 5;
  site.settle();
  [ip.labels, site.loadBalancers] = [{}, []];
  expect(site.settle()).toEqual(['create']);
});

it('marks what it creates, and deletes that', () => {
  const site = new Site();
  site.add('web', {}).settle();
  expect(site.loadBalancers).toMatchObject([{ labels: { 'lotse/created': 'true' } }]);
  expect(site.edit('web', { deleting: true }).settle()).toEqual(['delete']);
});

it('gives a rebuilt cluster its own back by take-over alone, and deletes it with the Service', () => {
  const { site } = projectWith({ labels: leftBy('default', 'before'), listeners: [listener(80)] });
  expect(site.add('web', { [NAME]: 'theirs' }).settle()).toEqual([]);
  expect(site.annotate('web', { 'take-over': 'true' }).settle()).toContain('update');
  expect(site.edit('web', { deleting: true }).settle()).toEqual(['delete']);
});

it('takes no status that an announcer wrote as proof that a load balancer serves the Service', () => {
  const { site } = projectWith(controlPlane);
  const announced = { [NAME]: 'theirs', 'floating-ip': 'none', 'address-follows': 'kube-vip' };
  expect(site.add('web', announced, { ingress: [{ ip: '192.0.2.1' }] }).settle()).toEqual([]);
});

it("takes no status as proof if nothing forwards to the Service's node ports", () => {
  const { site } = projectWith(controlPlane);
  expect(site.add('web', { [NAME]: 'theirs' }, { ingress: [{ ip: '192.0.2.1' }] }).settle()).toEqual([]);
});

it('tells a served Service that names a load balancer in use how to get consent', () => {
  const { site } = projectWith({ ...controlPlane, ipv4: { ip: '192.0.2.77' } });
  site.add('web', {}).settle();
  expect(site.annotate('web', { [NAME]: 'theirs', move: 'true' }).settle()).toEqual([]);
  expect(site.condition('web')?.message).toContain('add-label --overwrite 7 lotse/allow=default');
});

describe.each<[string, Partial<LoadBalancer>]>([
  ['has a stale label', { labels: { [OWNER]: 'stale' } }],
  ['is protected', { labels: { [OWNER]: 'uid-web' }, protected: true }],
])('a load balancer from HCCM that %s', (_, state) => {
  it('is emptied by a change of type, and serves again when that is taken back', () => {
    const { site, theirs } = projectWith({ ...balancer(), name: 'theirs', ...structuredClone(state) });
    site.add('web', { [NAME]: 'theirs' }, { ingress: [{ ip: '192.0.2.1' }] }).settle();
    site.edit('web', { type: 'ClusterIP', ingress: [] }).settle();
    expect(theirs).toMatchObject({ listeners: [], targets: [] });
    site.edit('web', { type: 'LoadBalancer' }).settle();
    expect([site.status('web'), site.condition('web')?.status]).toEqual([['192.0.2.1'], 'True']);
    expect(site.edit('web', { deleting: true }).settle()).not.toContain('delete');
  });
});

describe.each(['uid-web', 'stale'])('a protected load balancer that HCCM served under the label %s', (owner) => {
  it.each([{}, { [NAME]: 'theirs' }])('goes back to its Service when that is made again with %o', (again) => {
    const { site, theirs } = projectWith({
      ...balancer(),
      name: 'theirs',
      labels: { [OWNER]: owner },
      protected: true,
    });
    site.add('web', { [NAME]: 'theirs' }, { ingress: [{ ip: '192.0.2.1' }] }).settle();
    expect(site.edit('web', { deleting: true }).settle()).toEqual(['update']);
    expect(site.add('web', again, { uid: 'second' }).settle()).toEqual(['update']);
    expect([theirs.labels[OWNER], site.status('web')]).toEqual(['second', ['192.0.2.1']]);
  });
});
