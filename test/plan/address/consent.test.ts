// Who may use an address, with LOTSE_ADDRESS_NAMESPACES unset unless a test says otherwise.
import { describe, expect, it } from 'vitest';
import type { FloatingIp } from '../../../hetzner/floating-ips.js';
import { node } from '../load-balancer/fixtures.js';
import { allowed, bought, named, Site } from './site.js';

function unconfigured(site = new Site(), addressNamespaces?: string[]): Site {
  site.policy = { ...site.policy, addressNamespaces };
  return site;
}

const theirs = { 'lotse/cluster': 'theirs', 'lotse/created': 'true', 'lotse/namespace': 'default' };

describe.each<[string, Partial<FloatingIp>, boolean]>([
  ['that nobody uses', {}, true],
  ['that was assigned by hand', { server: 1 }, false],
  ['on a server outside the cluster', { server: 99 }, false],
  ['that another cluster uses', { server: 99, labels: theirs }, false],
])('a Floating IP %s', (_, state, isFree) => {
  const claim = (site: Site) => {
    const edge = site.buy('edge', { labels: {}, ...structuredClone(state) });
    site.add('web', { 'floating-ip': 'edge', 'take-over': 'true' }).settle();
    return edge;
  };

  it('needs the label that the refusal names', () => {
    const site = unconfigured();
    const edge = claim(site);
    expect([site.writes, site.status('web')]).toEqual([[], []]);
    expect(site.condition('web')?.message).toContain(
      `floating-ip add-label --overwrite ${edge.id} lotse/allow=default`,
    );
    Object.assign(edge.labels, allowed);
    site.settle();
    expect(site.status('web')).toEqual([edge.ip]);
  });

  it(`is ${isFree ? '' : 'not '}covered by LOTSE_ADDRESS_NAMESPACES`, () => {
    const site = unconfigured(new Site(), ['default']);
    const edge = claim(site);
    expect(site.status('web')).toEqual(isFree ? [edge.ip] : []);
  });
});

it('gives a listed namespace back the Floating IP that its last Service left assigned', () => {
  const site = unconfigured(new Site(), ['default', 'other']);
  const edge = site.buy('edge', { labels: {} });
  site.add('web', { 'floating-ip': 'edge' }).settle();
  site.edit('web', { deleting: true }).settle();
  site.add('thief', { 'floating-ip': 'edge' }, { namespace: 'other' }).add('web', { 'floating-ip': 'edge' }).settle();
  expect([site.status('thief'), site.status('web')]).toEqual([[], [edge.ip]]);
});

it("gives a rebuilt cluster its namespace's Floating IP by take-over alone", () => {
  const site = unconfigured();
  const edge = site.buy('edge', { labels: { ...theirs } });
  site.add('web', { 'floating-ip': 'edge', 'take-over': 'true' }).settle();
  expect(site.status('web')).toEqual([edge.ip]);
});

it('lets a failover IP be used only by a listed namespace, and keeps a claim that is on record', () => {
  const site = unconfigured();
  site.nodes = [node(1, { ready: true, providerId: 'hrobot://1' })];
  site.failoverIps = [{ range: '198.51.100.9/32', holder: 1 }];
  site.add('mail', { 'failover-ip': '198.51.100.9' }).settle();
  expect([site.condition('mail')?.reason, site.status('mail')]).toEqual(['AddressNotAllowed', []]);
  unconfigured(site, ['default']).settle();
  expect([unconfigured(site).settle(), site.status('mail')]).toEqual([[], ['198.51.100.9']]);
});

it('keeps a claim on a Floating IP that is on record, and leaves auto open', () => {
  const { site, edge } = named();
  delete edge.labels['lotse/allow'];
  expect([unconfigured(site).settle(), site.status('web')]).toEqual([[], [edge.ip]]);
  expect(site.add('dns', { 'floating-ip': 'auto' }).settle()).toEqual(['createAddress', 'assignAddress']);
});

describe('a refused claim', () => {
  it.each(['default', 'other'])('by an older Service in namespace %s evicts nobody', (namespace) => {
    const { site, edge } = named();
    unconfigured(site).add('old', { 'floating-ip': 'edge' }, { namespace, createdAt: 0 });
    expect([site.pass('web'), site.settle()]).toEqual([[], []]);
    expect([site.status('web'), site.status('old')]).toEqual([[edge.ip], []]);
  });

  it('by an older Service that shares the address and takes the port evicts nobody', () => {
    const { site, edge } = named();
    site.add('dns', { 'floating-ip': 'edge' }, { ports: [53] }).settle();
    site.edit('web', { ports: site.get('dns').ports }).settle();
    expect([site.status('dns'), site.condition('web')?.reason]).toEqual([[edge.ip], 'AddressConflict']);
  });

  it('does not hold up the Service that has consent', () => {
    const site = unconfigured();
    site.buy('edge');
    site.add('old', { 'floating-ip': 'edge' }, { namespace: 'other' }).add('web', { 'floating-ip': 'edge' });
    expect(site.pass('web')).toEqual([]);
  });

  it('by a neighbour that lacks the family keeps nothing either', () => {
    const { site, own } = bought();
    site.add('six', { 'floating-ip': own.ip }, { ipFamilies: ['IPv6'] }).settle();
    expect(site.edit('web', { deleting: true }).settle()).toEqual(['unassignAddress', 'deleteAddress']);
  });

  it("does not make the owner's address outlive it", () => {
    const { site, own } = bought();
    unconfigured(site).add('thief', { 'floating-ip': own.ip }, { namespace: 'other' }).settle();
    expect(site.edit('web', { deleting: true }).settle()).toEqual(['unassignAddress', 'deleteAddress']);
  });
});

describe('source ranges', () => {
  const dualStack = { ipFamilies: ['IPv4', 'IPv6'], sourceRanges: ['10.0.0.0/8'] };

  it('keep a family that has none from getting an address', () => {
    const site = unconfigured().add('web', { 'floating-ip': 'auto' }, dualStack);
    site.settle();
    expect(site.floatingIps).toMatchObject([{ family: 'ipv4' }]);
    expect(site.condition('web')).toMatchObject({ status: 'True', reason: 'SourceRangesRefused' });
    site.annotate('web', { 'strict-source-ranges': 'false' }).settle();
    expect(site.status('web')).toHaveLength(2);
  });

  it('restrict nothing if they cover everything', () => {
    const site = unconfigured().add('web', { 'floating-ip': 'auto' }, { ...dualStack, sourceRanges: ['0.0.0.0/0'] });
    site.settle();
    expect(site.status('web')).toHaveLength(2);
  });

  it('leave an address that is open already, with a Warning', () => {
    const { site, edge } = named();
    site.edit('web', { sourceRanges: ['2001:db8::/32'] });
    expect([site.pass('web'), site.status('web')]).toEqual([['SourceRangesNotEnforced'], [edge.ip]]);
  });
});

it('warns of a spec.loadBalancerIP that is none of its addresses', () => {
  const { site, edge } = named();
  expect(site.edit('web', { loadBalancerIp: edge.ip }).pass('web')).toEqual([]);
  expect(site.edit('web', { loadBalancerIp: '192.0.2.77' }).pass('web')).toEqual(['SettingIgnored']);
});
