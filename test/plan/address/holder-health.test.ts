import { describe, expect, it } from 'vitest';
import type { Node } from '../../../kube/objects.js';
import { HOUR } from '../../../lib/time.js';
import { addressPriority } from '../../../activities/service/address/priority.js';
import { addressHealth } from '../../../plan/service/address/health.js';
import { node } from '../load-balancer/fixtures.js';
import { named, Site } from './site.js';

const healthOf = ({ world }: Site) => addressHealth(world.specs[0]!, world).condition.status;
const tell = (site: Site, facts: object) => void (site.rest.addresses = { ...site.world.addresses!, ...facts });
const off = (site: Site) =>
  tell(site, { whyDown: ({ name }: Node) => (name === 'n1' ? 'its server is off' : undefined) });
const notReady = (site: Site) => void site.editNode('n1', { ready: false });

describe.each([
  ['not Ready', notReady],
  ['Ready, but off', off],
])('a holder that is %s', (_, fail) => {
  it('is not healthy, makes the work critical, and is left', () => {
    const { site, edge } = named();
    const priority = () => addressPriority(site.world.specs[0], () => site.world);
    expect([healthOf(site), priority()]).toEqual(['True', 'urgent']);
    fail(site);
    expect([healthOf(site), priority()]).toEqual(['False', 'critical']);
    expect(site.settle()).toEqual(['assignAddress']);
    expect([edge.server === 1, healthOf(site)]).toEqual([false, 'True']);
  });

  it.each(['metallb', 'cilium', 'kube-vip'])('is not healthy, and raises the alarm, while %s names it', (announcer) => {
    const { site, edge } = named({ 'address-follows': announcer });
    site.announced.web = 'n1';
    expect([site.edit('web', { ingress: [{ ip: edge.ip }] }).pass('web'), healthOf(site)]).toEqual([[], 'True']);
    fail(site);
    expect([site.pass('web'), healthOf(site)]).toEqual([['AnnouncedNodeDown'], 'False']);
    site.announced.web = 'n2';
    expect([site.pass('web'), healthOf(site), edge.server]).toEqual([[], 'True', 2]);
  });
});

describe('a new holder', () => {
  it('has the fewest addresses, even away from their home', () => {
    const site = new Site();
    const ids = [1, 2, 3, 4, 5, 6];
    site.nodes = ids.map((id) => node(id, { ready: true }));
    site.servers = { 6: { location: 'hel1' } };
    for (const id of ids) site.add(`web${id}`, { 'floating-ip': 'auto' });
    for (const id of ids) site.pass(`web${id}`);
    expect(site.floatingIps.map(({ server }) => server).sort()).toEqual(ids);
  });

  it.each([2, 3])('is not the Node that another address is on its way to: %i', (taken) => {
    const { site, edge } = named();
    const other = site.buy('other');
    tell(site, { movingTo: (range: string) => (range === other.ip ? taken : undefined) });
    site.editNode('n1', { ready: false }).settle();
    expect(edge.server).toBe(5 - taken);
  });
});

it('does not warn of source ranges that keep nobody out', () => {
  const site = new Site();
  site.add(
    'web',
    { 'floating-ip': site.buy('edge', { family: 'ipv6', labels: { 'lotse/allow': 'default' } }).name },
    { sourceRanges: ['0.0.0.0/0'] },
  );
  expect([site.pass('web'), site.floatingIps[0]!.server !== undefined]).toEqual([[], true]);
});

it('does not count moves by others whose times a clock step has put in the future', () => {
  const { site, edge } = named();
  site.editNode('n3', { cordoned: true });
  const displace = () => ((edge.server = 3), site.settle().length);
  expect([displace(), displace(), displace(), displace()]).toEqual([1, 1, 1, 0]);
  site.now -= 2 * HOUR;
  expect(site.settle()).toEqual(['assignAddress']);
});
