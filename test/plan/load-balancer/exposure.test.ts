import { describe, expect, test } from 'vitest';
import { isServiceChange } from '../../../plan/service/changes.js';
import { restrictsSources, SOURCE_RANGES_ANNOTATION } from '../../../plan/service/source-ranges.js';
import { balancer, listener, plan, server, service } from './fixtures.js';

const sourceRanges = ['203.0.113.0/24'];
const network = { id: 7, name: 'net', subnets: [{ type: 'cloud', range: '10.0.0.0/24' }], serverIds: [1], routes: [] };
const nothing = { loadBalancers: [], network };
const closed = { 'disable-public-network': 'true', 'use-private-ip': 'true' };
const privateBalancer = balancer({ public: false, networks: [{ id: 7, ip: '10.0.0.9' }], targets: [server(1, true)] });

function outcome(...args: Parameters<typeof plan>) {
  const { changes, problems } = plan(...args);
  return {
    writes: changes.filter((change) => !isServiceChange(change)).map(({ kind }) => kind),
    problems: problems.map(({ severity, reason }) => `${severity} ${reason}`),
  };
}

describe('source ranges', () => {
  test.each([
    [[], false],
    [['0.0.0.0/0'], false],
    [[' 0.0.0.0/0', '::/0', '10.0.0.0/8'], false],
    [['128.0.0.0/1', '0.0.0.0/2', '64.0.0.1/2'], false],
    [['0.0.0.0/1', '192.0.0.0/2'], true],
    [['::/0'], true],
    [['0.0.0.0/0', '2001:db8::/32'], true],
    [['everybody'], true],
  ])('%j keep somebody out: %s', (ranges, restricts) => {
    expect(restrictsSources(service({}, { sourceRanges: ranges }))).toBe(restricts);
    expect(restrictsSources(service({ [SOURCE_RANGES_ANNOTATION]: ranges.join() }))).toBe(restricts);
  });

  test('get no public load balancer, unless the Service lets every source in', () => {
    const refused = outcome(service({ type: 'small' }, { sourceRanges }), nothing);
    expect(refused.writes).toEqual([]);
    expect(refused.problems).toContain('blocked SourceRangesRefused');

    const allowed = service({ type: 'small', 'lotse/strict-source-ranges': 'false' }, { sourceRanges });
    expect(outcome(allowed, nothing)).toEqual({ writes: ['create'], problems: ['warning SourceRangesNotEnforced'] });
  });

  test('leave a listener that is open, and open no other', () => {
    const warned = ['warning SourceRangesNotEnforced'];
    expect(outcome(service({}, { sourceRanges }))).toEqual({ writes: [], problems: warned });
    expect(outcome(service({}, { sourceRanges, ports: [80, 81] }))).toEqual({
      writes: [],
      problems: ['blocked SourceRangesRefused', ...warned],
    });
  });

  test('close an open listener only for a Service that asks for that', () => {
    const strict = service({ 'lotse/strict-source-ranges': 'true' }, { sourceRanges });
    expect(outcome(strict).writes).toEqual(['removeListener']);
  });

  test('get a private load balancer, whose public interface then stays off', () => {
    expect(outcome(service({ type: 'small', ...closed }, { sourceRanges }), nothing).writes).toEqual(['create']);

    const opened = service({ ...closed, 'disable-public-network': 'false' }, { sourceRanges });
    const { writes, problems } = outcome(opened, { network, loadBalancers: [privateBalancer] });
    expect(writes).toEqual([]);
    expect(problems).toContain('blocked SourceRangesRefused');
  });

  test("get no listener as a guest, who has no say in the host's public interface", () => {
    const guest = service({ ...closed, 'lotse/guest': 'true', name: 'front' }, { sourceRanges });
    const host = { ...privateBalancer, labels: { 'lotse/allow': 'default' }, listeners: [listener(6443)] };
    const { writes, problems } = outcome(guest, { network, loadBalancers: [host] });
    expect(writes).not.toContain('addListener');
    expect(problems).toContain('blocked SourceRangesRefused');
  });
});

describe('a near miss of disable-public-network', () => {
  const misses = [
    'disable-public-netwrok',
    'disable-public-ip',
    'public-network-disabled',
    'private-only',
    'lotse/disable-public-network',
    'hetzner.cloud/disable-public-network',
    'loadbalancer.hetzner.cloud/disable-public-network',
  ];

  test.each(misses)('%s buys no public load balancer, and leaves one that serves alone', (key) => {
    const { writes, problems } = outcome(service({ type: 'small', [key]: 'true' }), nothing);
    expect(writes).toEqual([]);
    expect(problems).toContain('blocked InvalidAnnotation');

    const served = service({ [key]: 'true' }, { ingress: [{ ip: '192.0.2.1' }] });
    expect(outcome(served)).toEqual({ writes: [], problems: ['warning UnknownAnnotation'] });
  });

  test('nor does the right key under labels', () => {
    const labels = { 'load-balancer.hetzner.cloud/disable-public-network': 'true' };
    expect(outcome(service({ type: 'small' }, { labels }), nothing).writes).toEqual([]);
  });
});

test.each([{ ...closed, 'disable-private-ingress': 'true' }, { hostname: '' }])(
  '%j would leave the Service without an address, so it is blocked',
  (annotations) => {
    const { changes, problems } = plan(service({ type: 'small', ...annotations }), nothing);
    expect(problems).toMatchObject([{ severity: 'blocked', reason: 'InvalidAnnotation' }]);
    expect(changes).toMatchObject([{ patch: { setConditions: [{ type: 'lotse/Served', status: 'False' }] } }]);
  },
);

describe('a wish that Lotse will not meet', () => {
  test.each([
    service({ id: '42' }),
    service({ ipv4: '192.0.2.77' }),
    service({}, { loadBalancerIp: '192.0.2.77' }),
    service({}, { sessionAffinity: 'ClientIP' }),
    service({}, { ipFamilies: ['IPv6'] }),
    service({ 'service.beta.kubernetes.io/azure-load-balancer-internal': 'true' }),
    service({}, { labels: { 'lotse/retain': 'true' } }),
  ])('gets one Warning, before the purchase and after it (%#)', (web) => {
    expect(outcome(web)).toEqual({ writes: [], problems: ['warning SettingIgnored'] });
    const typed = { ...web, annotations: { ...web.annotations, 'load-balancer.hetzner.cloud/type': 'small' } };
    expect(outcome(typed, nothing)).toEqual({ writes: ['create'], problems: ['warning SettingIgnored'] });
  });

  test('gets none if it is true of the load balancer', () => {
    const web = service({ id: '1', ipv4: '192.0.2.1' }, { loadBalancerIp: '192.0.2.1', ipFamilies: ['IPv6', 'IPv4'] });
    expect(outcome(web).problems).toEqual([]);
  });
});
