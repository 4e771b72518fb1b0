import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../../lib/time.js';
import { affectedByPass } from '../../../plan/service/address/claims.js';
import { orphanWarnings } from '../../../plan/service/address/release.js';
import { announcerRequirements, judgeAddresses } from '../../../plan/checkup/addresses.js';
import { serviceHandback } from '../../../plan/handback.js';
import { effectsOf } from '../../../plan/what-if/effects.js';
import { allowed, bought, named, Site } from './site.js';

const deleting = { deleting: true };

describe('auto', () => {
  it('buys one for each family, where the selected Nodes are, and no load balancer', () => {
    const site = new Site().editNode('n2', { labels: { edge: '' } });
    site.servers = { 2: { location: 'hel1' } };
    site.add('web', { 'floating-ip': 'auto', 'node-selector': 'edge' }, { ipFamilies: ['IPv4', 'IPv6'] }).settle();
    expect(site.floatingIps).toMatchObject([
      { name: 'default-web-uid-web-ipv4', location: 'hel1', server: 2 },
      { name: 'default-web-uid-web-ipv6', location: 'hel1', server: 2 },
    ]);
    expect(site.status('web')).toEqual([site.floatingIps[0]!.ip, site.floatingIps[1]!.ip.replace('/64', '1')]);
    expect(site.loadBalancers).toEqual([]);
  });

  it('finds its own again without the record, and without the labels', () => {
    const { site, own } = bought();
    expect(site.edit('web', { conditions: [], ingress: [] }).settle()).toEqual([]);
    own.labels = {};
    expect([site.settle(), site.status('web')]).toEqual([['labelAddress'], [own.ip]]);
  });

  it('buys nothing, and withdraws nothing, on doubt', () => {
    const { site, own } = bought();
    site.floatingIps = [];
    site.rest.projectConfirmed = false;
    expect([site.pass('web'), site.status('web')]).toEqual([['ProjectUnconfirmed'], [own.ip]]);
    site.rest = { addresses: { ...site.world.addresses!, isGone: () => false } };
    expect([site.settle(), site.status('web')]).toEqual([[], [own.ip]]);
    site.rest = {};
    expect(site.settle()).toEqual(['createAddress', 'assignAddress']);
  });

  it('keeps the finalizer for a create without a reply, but not for one that was refused', () => {
    for (const code of ['unknown', 'resource_limit_exceeded']) {
      const site = new Site().add('web', { 'floating-ip': 'auto' });
      site.refuses = ({ kind }) => (kind === 'createAddress' ? code : undefined);
      site.pass('web');
      site.edit('web', deleting).settle();
      expect(site.services).toHaveLength(code === 'unknown' ? 1 : 0);
      site.now += MINUTE;
      site.settle();
      expect(site.services).toEqual([]);
    }
  });
});

describe('when its Service goes, a Floating IP', () => {
  it.each([deleting, { type: 'ClusterIP' }])('that auto bought is deleted, on a fresh reading: %o', (change) => {
    const { site } = bought('type' in change ? { retain: '0s' } : {});
    const { steps } = site.edit('web', change).plan('web');
    expect(steps.map(({ needs }) => needs.freshReading)).toEqual([true, true, true]);
    expect(site.settle()).toEqual(['unassignAddress', 'deleteAddress']);
    expect(site.services.flatMap(({ conditions, ingress }) => [...conditions, ...ingress])).toEqual([]);
  });

  it.each<[string, (made: ReturnType<typeof bought>) => unknown]>([
    ['is retained', ({ site }) => site.annotate('web', { retain: 'true' })],
    ['may be retained', ({ site }) => site.annotate('web', { retain: 'yes' })],
    ['has a misspelt retain', ({ site }) => site.annotate('web', { retian: 'true' })],
    ['is protected', ({ own }) => (own.protected = true)],
    ['has lost the label that Lotse made it', ({ own }) => delete own.labels['lotse/created']],
    ['was given to a server outside the cluster', ({ own }) => (own.server = 99)],
    ['is now named by the Service itself', ({ site, own }) => site.annotate('web', { 'floating-ip': own.ip })],
    ['is shared', ({ site, own }) => site.add('dns', { 'floating-ip': own.name }, { ports: [53] }).settle()],
    ['has just been named by another Service', ({ site, own }) => site.add('dns', { 'floating-ip': String(own.id) })],
    ['is named within a bad value', ({ site, own }) => site.add('dns', { 'floating-ip': `a, ${own.ip}, b` })],
  ])('stays if it %s', (_, prepare) => {
    const made = bought();
    prepare(made);
    made.site.edit('web', deleting).pass('web');
    expect([made.site.get('web'), made.site.floatingIps]).toEqual([undefined, [made.own]]);
    expect(made.own.server).toBeDefined();
  });

  it('that was retained returns to a Service of that name, and to no other namespace', () => {
    const { site, own } = bought({ retain: 'true' });
    site.edit('web', deleting).settle();
    site.add('thief', { 'floating-ip': own.ip, 'take-over': 'true' }, { namespace: 'other' });
    expect(site.pass('thief')).toEqual(['AddressConflict']);
    expect(site.add('web', { 'floating-ip': 'auto' }, { uid: 'second' }).settle()).toEqual(['labelAddress']);
    expect(site.status('web')).toEqual([own.ip]);
  });

  it("that it named loses only the cluster's label, and that only with its last user", () => {
    const { site, edge } = named();
    edge.labels.team = 'x';
    site.add('dns', { 'floating-ip': 'edge' }, { ports: [53] }).settle();
    expect(site.edit('web', deleting).settle()).toEqual([]);
    site.edit('dns', deleting).settle();
    expect(edge).toMatchObject({ server: 1 });
    expect(edge.labels).toEqual({ ...allowed, team: 'x' });
  });

  it('keeps the finalizer if Hetzner refuses the deletion', () => {
    const { site } = bought();
    site.refuses = ({ kind }) => (kind === 'deleteAddress' ? 'locked' : undefined);
    expect(site.edit('web', deleting).pass('web')).toEqual(['DeleteLoadBalancerFailed']);
  });

  it('is reported if the finalizer was stripped', () => {
    const { site, own } = bought();
    site.services = [];
    site.add('other', { 'floating-ip': 'auto' }).settle();
    expect(orphanWarnings(site.world)).toMatchObject([{ message: expect.stringContaining(own.ip) }]);
  });
});

describe('two Services', () => {
  it('share an address on different ports or protocols, on a Node that suits both', () => {
    const { site, edge } = named();
    site.add('quic', { 'floating-ip': 'edge' }, { healthCheckNodePort: 31000 });
    site.edit('quic', { ports: [{ port: 80, protocol: 'UDP' }] }).pods['default/quic'] = ['n3'];
    expect(site.settle()).toEqual(['assignAddress']);
    expect([edge.server, site.status('web'), site.status('quic')]).toEqual([3, [edge.ip], [edge.ip]]);

    site
      .editNode('n2', { labels: { edge: '' } })
      .annotate('web', { 'node-selector': 'edge' })
      .settle();
    expect([edge.server, site.pass('web'), site.pass('quic')]).toEqual([2, [], ['NoAddressHolder']]);
  });

  it.each([
    ['one port', {}, {}],
    ['two namespaces', {}, { namespace: 'other', ports: [53] }],
    ['two announcers', { 'address-follows': 'cilium' }, { ports: [53] }],
  ])('with %s leave it to the older, even if the newer is looked at first', (_, annotations, rest) => {
    const site = new Site();
    const edge = site.buy('edge');
    site.add('old', { 'floating-ip': 'edge' }).add('new', { 'floating-ip': edge.ip, ...annotations }, rest);
    expect([site.pass('new'), site.writes]).toEqual([['AddressConflict'], []]);
    site.settle();
    expect([site.status('old'), site.status('new')]).toEqual([[edge.ip], []]);
  });

  it('leave one that auto bought to its buyer, whatever their age', () => {
    const { site, own } = bought();
    site.add('old', { 'floating-ip': own.ip }, { createdAt: 0 }).settle();
    expect([site.status('web'), site.status('old')]).toEqual([[own.ip], []]);
  });

  it('wake each other only for a change to an address that both want', () => {
    const { site, edge } = named();
    site.add('rival', { 'floating-ip': edge.ip }).add('apart', { 'floating-ip': 'auto' }).settle();
    const { world } = site;
    const web = world.specs[0]!;
    const woken = (after: typeof web | undefined, hasWritten: boolean) =>
      affectedByPass(web, after, hasWritten, world).map(({ service }) => service.name);
    expect([woken(web, false), woken(web, true), woken(undefined, false)]).toEqual([[], ['rival'], ['rival']]);
  });

  it('may use one port on two addresses of an IPv6 /64', () => {
    const site = new Site();
    site.buy('six', { family: 'ipv6', ip: '2001:db8:1::/64' });
    site.add('a', { 'floating-ip': 'six' }).add('b', { 'floating-ip': '2001:DB8:1:0::2' }).settle();
    expect([site.status('a'), site.status('b')]).toEqual([['2001:db8:1::1'], ['2001:db8:1::2']]);
  });
});

describe('an address that is not free', () => {
  const foreign = { ...allowed, 'lotse/cluster': 'theirs', 'lotse/created': 'true', 'hcloud-ccm/service-uid': 'x' };

  it.each([{ server: 99 }, { labels: foreign }])('is taken only with take-over, and never deleted: %o', (state) => {
    const site = new Site();
    const edge = site.buy('edge', state);
    expect(site.add('web', { 'floating-ip': 'edge' }).settle()).toEqual([]);
    expect([site.condition('web')?.reason, site.status('web')]).toEqual(['AddressConflict', []]);
    expect(site.annotate('web', { 'take-over': 'true' }).settle()).toEqual(['labelAddress', 'assignAddress']);
    expect(edge.labels).toEqual({ ...allowed, 'lotse/cluster': 'ours' });
    expect(site.edit('web', deleting).settle()).toEqual(['labelAddress']);
  });

  it('is neither taken nor deleted once take-over is gone, although Lotse has seen it on that server', () => {
    const { site, own } = bought({ 'take-over': 'true' });
    own.server = 99;
    site.pass('web', {}, 1);
    expect(site.annotate('web', { 'take-over': null }).settle()).toEqual([]);
    expect([site.edit('web', deleting).settle(), own.server]).toEqual([['labelAddress'], 99]);
  });

  it('is left, labels and all, to another cluster that keeps taking it over', () => {
    const { site, edge } = named({ 'take-over': 'true' });
    const lose = () => (Object.assign(edge, { server: 99, labels: foreign }), site.settle().length);
    expect([lose(), lose(), lose(), lose(), lose()]).toEqual([2, 2, 2, 0, 0]);
  });

  it('is not taken back from a server outside the cluster, but stays published', () => {
    const { site, edge } = named();
    edge.server = 99;
    expect([site.settle(), site.status('web')]).toEqual([[], [edge.ip]]);
    expect(site.condition('web')).toMatchObject({ status: 'False', reason: 'AddressConflict' });
  });
});

describe('a Service gets nothing, and is told why,', () => {
  it.each<[Record<string, string>, string, string]>([
    [{ 'floating-ip': 'egde' }, 'AddressNotFound', '"egde"'],
    [{ 'floating-ip': '' }, 'InvalidAnnotation', 'it must be auto, or'],
    [{ 'floating-ip': 'auto,edge' }, 'InvalidAnnotation', 'it must be auto, or'],
    [{ 'floating-ip': 'six' }, 'InvalidAnnotation', 'lacks the family ipv6'],
    [{ 'failover-ip': 'edge' }, 'InvalidAnnotation', 'the address of a failover IP'],
    [{ 'floating-ip': 'edge', 'failover-ip': '198.51.100.9' }, 'InvalidAnnotation', 'exclude each other'],
    [{ 'floating-ip': 'edge', shared: 'x' }, 'InvalidAnnotation', 'exclude each other'],
    [{ 'floating-ip': 'edge', 'address-follows': 'calico' }, 'InvalidAnnotation', 'metallb, cilium, kube-vip'],
    [{ 'floating-ips': 'edge' }, 'InvalidAnnotation', 'may have meant lotse/floating-ip'],
  ])('for %o', (annotations, reason, words) => {
    const site = new Site();
    site.buy('edge');
    site.buy('six', { family: 'ipv6' });
    expect(site.add('web', annotations, { ipFamilies: ['IPv4'] }).settle()).toEqual([]);
    expect(site.condition('web')).toMatchObject({ status: 'False', reason, message: expect.stringContaining(words) });
  });

  it('outside LOTSE_ADDRESS_NAMESPACES, and loses what it had without a deletion', () => {
    const { site } = bought();
    site.policy = { ...site.policy, addressNamespaces: ['edge'] };
    expect([site.settle(), site.status('web'), site.condition('web')?.reason]).toEqual([[], [], 'AddressNotAllowed']);
  });
});

it('warns of what kube-proxy will not enforce, of settings without effect, and of nothing else', () => {
  const ports = [{ port: 53, protocol: 'UDP' }];
  const { site } = named({}, { sourceRanges: ['10.0.0.0/8'] });
  expect(site.edit('web', { ports }).pass('web')).toEqual([]);
  expect(site.edit('web', { sourceRanges: ['2001:db8::/32'] }).pass('web')).toEqual(['SourceRangesNotEnforced']);
  site.edit('web', { sourceRanges: [] }).annotate('web', { 'load-balancer.hetzner.cloud/type': 'lb21' });
  expect(site.pass('web')).toEqual(['AnnotationIgnored']);
});

it('tells doctor and the hand-back notes', () => {
  const { site, edge } = named();
  site.add('lost', { 'floating-ip': 'gone' }).add('mail', { 'failover-ip': '198.51.100.9' });
  expect(judgeAddresses(site.world, false)).toMatchObject([
    { level: 'ok', message: `Service default/web: ${edge.ip} is on Node n1` },
    { level: 'failed', message: expect.stringContaining('"gone"') },
    { level: 'failed', message: expect.stringContaining('ROBOT_ENABLED') },
  ]);
  expect(serviceHandback(site.world.specs[0]!, site.policy)).toEqual([expect.stringContaining('make a load balancer')]);
});

it('has doctor check the permissions of only the announcers in use', () => {
  const { site } = named();
  site.add('vip', { 'floating-ip': 'a', 'address-follows': 'kube-vip' });
  expect(announcerRequirements(site.world)).toEqual([]);
  for (const name of ['b', 'c']) site.add(name, { 'floating-ip': name, 'address-follows': 'metallb' });
  const objects = { group: 'metallb.io', resource: 'servicel2statuses', namespace: 'metallb-system' };
  expect(announcerRequirements(site.world)).toEqual(['list', 'watch'].map((verb) => ({ verb, ...objects })));
});

it('tells plan what a move and a deletion cost', () => {
  const { site, own } = bought();
  const effects = () =>
    site.plan('web').steps.map(({ change }) => effectsOf(change, [change], site.get('web'), site.world));
  site.editNode(`n${own.server}`, { cordoned: true });
  expect(effects()[0]).toMatchObject({
    costsTraffic: 'open connections end',
    differences: [{ from: `n${own.server}` }],
  });
  site.edit('web', deleting);
  expect(effects()[1]).toMatchObject({ changesAddress: true, differences: [{ from: [own.ip], to: [] }] });
});
