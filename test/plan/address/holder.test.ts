import { describe, expect, it } from 'vitest';
import type { Announcement } from '../../../kube/announcers.js';
import type { Node } from '../../../kube/objects.js';
import { HOUR, MINUTE } from '../../../lib/time.js';
import { chosenNode } from '../../../plan/service/address/announcers.js';
import { addressesOnHost } from '../../../plan/service/address/on-host.js';
import { blocked } from '../../../plan/problem.js';
import { recordPatch } from '../../../plan/repair/record.js';
import { node, service } from '../load-balancer/fixtures.js';
import { named, Site } from './site.js';

const repair = recordPatch({
  phase: 'draining',
  since: 1,
  attempts: 1,
  uid: 'uid',
}) as Partial<Node>;

describe('the holder', () => {
  it.each([1, 2, 3])('is kept at takeover, whichever it is: %i', (server) => {
    const site = new Site();
    const edge = site.buy('edge', { server });
    expect(site.add('web', { 'floating-ip': edge.ip }).settle()).toEqual(['labelAddress']);
    expect(site.get('web').ingress).toEqual([{ ip: edge.ip, ipMode: 'VIP' }]);
    expect(site.condition('web')).toMatchObject({ status: 'True', message: `${edge.ip} is on Node n${server}` });
  });

  it.each<[string, Partial<Node>]>([
    ['not Ready', { ready: false }],
    ['cordoned', { cordoned: true }],
    ['being repaired', repair],
    ['scaled down', { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] }],
    ['no longer selected', { labels: { inner: '' } }],
  ])('is left when it is %s, and not returned to', (_, change) => {
    const { site, edge } = named({ 'node-selector': '!inner' });
    const healthy = site.nodes;
    expect(site.editNode('n1', change).settle()).toEqual(['assignAddress']);
    expect(edge.server).not.toBe(1);
    site.nodes = healthy;
    expect(site.settle()).toEqual([]);
  });

  it('is left when its Node is deleted, although its server is then outside the cluster', () => {
    const { site } = named();
    site.nodes = site.nodes.slice(1);
    expect(site.settle()).toEqual(['assignAddress']);
  });

  it('is changed even while the Service waits out a failure, or has a bad value', () => {
    const { site, edge } = named();
    site.annotate('web', { 'floating-ip': 'a,b,c' }).editNode('n1', { ready: false });
    site.pass('web', { nodesOnly: true });
    expect(edge.server).not.toBe(1);
    expect([site.pass('web'), site.status('web')]).toEqual([['InvalidAnnotation'], [edge.ip]]);
  });

  it('must be in reach, and stays with a condition if no Node is', () => {
    const { site, edge } = named();
    site.servers = { 2: { networkZone: 'us-east' }, 3: { ipv4: undefined } };
    site.nodes.push(node(4, { ready: true, providerId: 'hrobot://4' }));
    expect(site.editNode('n1', { ready: false }).settle()).toEqual([]);
    expect(site.status('web')).toEqual([edge.ip]);
    expect(site.condition('web')).toMatchObject({
      status: 'False',
      reason: 'NoAddressHolder',
      message: expect.stringContaining(
        'n1: not Ready. n2: not in the zone eu-central. n3: no public ipv4 address. n4: no Cloud server',
      ),
    });
  });

  it.each([2, 3])('is at home, and not excluded from load balancers, if it can be: %i', (best) => {
    const worse = best === 2 ? 3 : 2;
    const [far, excluded] = [named(), named()];
    far.site.servers = { [worse]: { location: 'hel1' } };
    excluded.site.editNode(`n${worse}`, { labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' } });
    for (const { site } of [far, excluded]) site.editNode('n1', { ready: false }).settle();
    expect([far.edge.server, excluded.edge.server]).toEqual([best, best]);
  });

  it('has a ready pod under externalTrafficPolicy Local', () => {
    const { site, edge } = named({}, { healthCheckNodePort: 31000 });
    expect(site.condition('web')).toMatchObject({ status: 'False', reason: 'NoAddressHolder' });
    site.pods['default/web'] = ['n3'];
    site.settle();
    expect(edge.server).toBe(3);
  });

  it.each([2, 3])('is another Node if Hetzner refuses one: %i', (locked) => {
    const { site, edge } = named();
    site.refuses = (change) => (change.kind === 'assignAddress' && change.server === locked ? 'locked' : undefined);
    expect(site.editNode('n1', { ready: false }).pass('web')).toEqual([]);
    expect(edge.server).toBe(5 - locked);
  });

  it('is changed in two steps if Hetzner wants the address unassigned first', () => {
    const { site, edge } = named();
    site.refuses = ({ kind }) => (kind === 'assignAddress' && edge.server ? 'floating_ip_assigned' : undefined);
    expect(site.editNode('n1', { ready: false }).settle()).toEqual(['unassignAddress', 'assignAddress']);
  });
});

describe('somebody else who moves the address', () => {
  it('is not fought over a candidate', () => {
    const { site, edge } = named();
    edge.server = 2;
    expect(site.settle()).toEqual([]);
  });

  it('is corrected three times in an hour, and then reported until a resync or the end of that hour', () => {
    const { site, edge } = named();
    site.editNode('n3', { cordoned: true });
    const displace = () => ((edge.server = 3), (site.now += MINUTE), site.settle().length);
    expect([displace(), displace(), displace(), displace(), displace()]).toEqual([1, 1, 1, 0, 0]);
    expect(site.condition('web')?.reason).toBe('AddressContested');
    expect(site.pass('web', { retryNow: true })).toEqual([]);
    expect(displace()).toBe(0);
    site.now += HOUR;
    expect(site.settle()).toEqual(['assignAddress']);
  });

  it('is not suspected when Nodes fail one after another', () => {
    const { site, edge } = named();
    for (let count = 0; count < 6; count++) {
      const name = `n${edge.server}`;
      expect(site.editNode(name, { ready: false }).settle()).toEqual(['assignAddress']);
      site.editNode(name, { ready: true });
    }
  });
});

describe('a pause', () => {
  const paused = { annotations: { 'lotse/paused': 'true' } };
  const held = (site: Site) =>
    site.plan('web').problems.flatMap(({ heldBack = [] }) => heldBack.map((one) => one.description));

  it.each<[string, (site: Site) => unknown]>([
    ['the Service', (site) => site.annotate('web', { paused: 'true' })],
    [
      'a Service that shares the address',
      (site) => site.annotate('dns', { paused: 'true' }).edit('dns', { createdAt: 999 }),
    ],
    ['the holder', (site) => site.editNode('n1', paused)],
    ['the cluster', (site) => (site.rest.pauses = { observing: false, kubeSystem: node(9, paused) })],
    ['observe mode', (site) => (site.rest.pauses = { observing: true })],
  ])('of %s holds a move back', (_, pause) => {
    const { site } = named();
    site.add('dns', { 'floating-ip': 'edge' }, { ports: [53] }).settle();
    pause(site);
    expect(site.editNode('n1', { ready: false }).settle()).toEqual([]);
    expect(held(site)).toEqual([expect.stringMatching(/^move Floating IP "edge" .* from n1 to n[23]$/)]);
  });

  it.each([2, 3])('of another Node sends the address past it: %i', (id) => {
    const { site, edge } = named();
    site.editNode(`n${id}`, paused).editNode('n1', { ready: false }).settle();
    expect(edge.server).toBe(5 - id);
  });
});

describe('an announcer', () => {
  it('is followed whatever the class, and keeps the status', () => {
    const { site, edge } = named({ 'address-follows': 'metallb' }, { loadBalancerClass: 'metallb' });
    expect([site.pass('web'), site.status('web')]).toEqual([['NoAddressHolder'], []]);
    site.announced.web = 'n2';
    expect([site.editNode('n2', { cordoned: true }).pass('web'), edge.server]).toEqual([['AddressNotAnnounced'], 2]);
    expect(site.edit('web', { ingress: [{ ip: edge.ip }] }).pass('web')).toEqual([]);

    site.annotate('web', { 'address-follows': null, 'floating-ip': null }).settle();
    expect(site.get('web')).toMatchObject({ ingress: [{ ip: edge.ip }], conditions: [], finalizers: [] });
    expect(site.loadBalancers).toEqual([]);
  });

  it('is not followed out of reach, nor overruled', () => {
    const { site } = named({ 'address-follows': 'cilium' });
    site.servers = { 2: { networkZone: 'us-east' } };
    site.announced.web = 'n2';
    expect(site.editNode('n1', { ready: false }).settle()).toEqual([]);
    expect(site.condition('web')?.message).toContain('cilium has chosen "n2", where');
  });

  it('is read from the newest object with a Node, or from a Lease that is kept up', () => {
    const web = service();
    const one = (rest: Partial<Announcement>) => ({ ...node(1), service: 'default/web', ...rest });
    const statuses = [one({ node: 'old' }), one({ node: 'new', resourceVersion: '2' }), one({ createdAt: 9 })];
    expect(chosenNode(web, [...statuses, one({ node: 'x', service: 'other/web', createdAt: 9 })], 0)).toBe('new');
    const lease = one({ service: undefined, name: 'cilium-l2announce-default-web', node: 'n1', renewedAt: 0 });
    expect([15_000, 2 * MINUTE].map((now) => chosenNode(web, [lease], now))).toEqual(['n1', undefined]);
  });
});

describe('a failover IP', () => {
  function robotSite() {
    const site = new Site();
    const address = {
      range: '198.51.100.9/32',
      holder: 7 as number | undefined,
      busyUntil: undefined as number | undefined,
    };
    site.failoverIps = [address];
    site.nodes.push(...[7, 8].map((id) => node(id, { ready: true, providerId: `hrobot://${id}` })));
    site.rest.robotServers = [7, 8].map(
      (number) => ({ number, name: '', type: '', ipv4: `198.51.100.${number}` }) as never,
    );
    site.add('mail', { 'failover-ip': '198.51.100.9' }).settle();
    return { site, address };
  }

  it('goes only to a Robot Node, and the outage is told before the slow switch', () => {
    const { site, address } = robotSite();
    expect(site.status('mail')).toEqual(['198.51.100.9']);
    site.editNode('n7', { ready: false }).pass('mail', {}, 1);
    expect([site.condition('mail')?.status, address.holder]).toEqual(['False', 7]);
    site.settle();
    expect([site.condition('mail')?.status, address.holder]).toEqual(['True', 8]);
  });

  it("waits for a switch under way, and for Robot's limits", () => {
    const { site, address } = robotSite();
    const { change } = site.editNode('n7', { cordoned: true }).plan('mail').steps[0]!;
    const refusals = [{ change, code: 'not-sent', message: 'no switch is left', retryAt: 5 }];
    expect(site.plan('mail', { refusals }).problems).toMatchObject([{ severity: 'waiting', retryAt: 5 }]);
    address.busyUntil = site.now + MINUTE;
    expect([site.settle(), site.condition('mail')?.reason]).toEqual([[], 'AddressMoving']);
  });

  it.each([[[]], [blocked('RobotDisabled', 'off')]])('stays published while Robot does not show it', (shown) => {
    const { site } = robotSite();
    site.failoverIps = shown;
    expect(site.pass('mail')).toHaveLength(1);
    expect(site.status('mail')).toEqual(['198.51.100.9']);
  });
});

it('tells hosts only of addresses that were accepted, and only those that may hold them', () => {
  const { site, edge } = named({ 'node-selector': '!inner' });
  site.add('forged', { 'floating-ip': '192.0.2.99' }).settle();
  site
    .editNode('n1', { labels: { inner: '' } })
    .editNode('n2', { ready: false })
    .editNode('n3', { labels: { inner: '' } });
  const robot = node(4, { providerId: 'hrobot://4' });
  expect([...site.nodes, robot].map((one) => addressesOnHost(one, site.services))).toEqual([
    [edge.ip],
    [edge.ip],
    [],
    [],
  ]);
  site.annotate('web', { 'address-follows': 'metallb' }).settle();
  expect(addressesOnHost(site.nodes[1]!, site.services)).toEqual([]);
});
