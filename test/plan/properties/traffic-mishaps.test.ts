// A second thing happens while a change is under way.
import { describe, expect, test } from 'vitest';
import { service } from '../load-balancer/fixtures.js';
import { converge, newLoadBalancer } from './balancer-model.js';
import { MINUTE, Site } from './traffic-model.js';

const TIMEOUT = 6 * MINUTE;
const privately = { 'use-private-ip': 'true' };
const toHelsinki = { location: 'hel1', 'lotse/move': 'true', 'lotse/move-overlap': '5m' };
const places = ({ state }: Site) => state.loadBalancers.map(({ location }) => location);

test('two changes of one edit that both fail are both given up', () => {
  const site = new Site().failing(({ isPrivate, loadBalancer }) => isPrivate || loadBalancer.location === 'hel1');
  site.edit({ ...privately, ...toHelsinki }).pass(4 * TIMEOUT);
  expect([site.state.lastId, places(site), site.targets, site.reasons]).toEqual([
    2,
    ['fsn1'],
    ['1', '2'],
    ['ChangeRolledBack', 'ChangeRolledBack'],
  ]);
});

test('a bad value does not try again what was undone', () => {
  const site = new Site().failing(({ isPrivate }) => isPrivate);
  site.edit(privately).pass(TIMEOUT);
  expect(site.edit({ 'lotse/roll-back': 'maybe' }).writes).toEqual([]);
});

test('a Node that joined during a switch is put back with it', () => {
  const site = new Site().failing(({ isPrivate }) => isPrivate);
  expect(site.edit(privately).join(5).pass(TIMEOUT).targets).toEqual(['1', '2', '5']);
});

test('a switch does not wait for ever for a target that Hetzner never judges', () => {
  const site = new Site().failing(({ server }) => server === 2).pass(MINUTE);
  site.state.services[0]!.healthCheckNodePort = 32000;
  expect(site.edit(privately).targets).toEqual(['1', '2 private']);
  site.state.world!.now! += TIMEOUT;
  expect(site.edit({}).targets).toEqual(['1 private', '2 private']);
});

test('the only healthy target is not switched while another fails the new way', () => {
  const site = new Site().failing(({ server, isPrivate }) => isPrivate || server === 2).pass(MINUTE);
  site.edit(privately).pass(TIMEOUT);
  expect([site.targets, site.reasons, site.gaps]).toEqual([['1', '2'], ['ChangeRolledBack'], []]);
});

test('a new private address waits for a target that is being switched', () => {
  const site = new Site(privately).edit({ 'use-private-ip': 'false' }).edit({ 'private-ipv4': '10.0.3.3' });
  expect([site.pass(3 * MINUTE).published.networks[0]?.ip, site.gaps]).toEqual(['10.0.3.3', []]);
});

test('a switch is not undone for the time that a new private address took', () => {
  const site = new Site({ 'lotse/change-timeout': '1m' }).edit(privately).pass(MINUTE / 2);
  site.edit({ 'private-ipv4': '10.0.3.3' }).pass(4 * MINUTE);
  expect([site.targets, site.reasons, site.gaps]).toEqual([['1 private', '2 private'], [], []]);
});

test('a new private address does not drop a target that is only kept', () => {
  const site = new Site(privately).failing(({ server }) => server !== 1).pass(MINUTE);
  site.edit({ 'node-selector': 'side=right', 'private-ipv4': '10.0.3.3' }).pass(TIMEOUT);
  expect([site.targets[0], site.gaps]).toEqual(['1 private', []]);
});

test('an edit after targets stayed unhealthy gets a timeout of its own', () => {
  const site = new Site({ type: 'lb21' }).failing(({ server }) => server > 2);
  site.edit({ 'node-selector': 'side=right' }).pass(TIMEOUT);
  site.edit({ 'lotse/target-selector': 'side=left' });
  expect([site.pass(MINUTE).targets, site.reasons, site.gaps]).toEqual([['side=left'], [], []]);
});

test('a Node that joins does not make Lotse forget the edit that broke a port', () => {
  const site = new Site({ 'lotse/roll-back': 'true' }).failing(({ listener }) => listener.checkPort === 81);
  site.edit({ 'health-check-port': '81' }).pass(2 * MINUTE);
  site.join(5).published.targets[2]!.health = [{ port: 80, status: 'unknown' }];
  expect(site.edit({}).pass(TIMEOUT).published.listeners[0]?.checkPort).toBe(30080);
});

test("at the limit, a pod's new Node takes the place of a target that does not serve", () => {
  const site = new Site({ 'node-selector': '' }).failing(({ server }) => server !== 3).pass(MINUTE);
  site.state.services[0]!.healthCheckNodePort = 32000;
  site.state.world!.endpoints = () => ['n4'];
  expect(site.edit({ 'lotse/local-traffic': 'true' }).targets).toEqual(['1', '3', '4']);
});

test('a Robot target does not vouch for a new private address', () => {
  const site = new Site(privately).join(6).pass(MINUTE);
  const { networks } = site.published;
  site.failing(({ isPrivate, loadBalancer }) => isPrivate && loadBalancer.networks[0]?.ip === '10.0.3.3');
  site.edit({ 'private-ipv4': '10.0.3.3' }).pass(2 * TIMEOUT);
  expect([site.published.networks, site.healthy.length]).toEqual([networks, 3]);
});

test('a guest takes away the server that stood in for its selector', () => {
  const site = new Site();
  const host = { name: 'host', labels: {}, type: 'lb11', public: true, network: 7, listeners: [], targets: [] };
  site.state.loadBalancers.push(newLoadBalancer(++site.state.lastId, host));
  site.edit({ name: 'host', 'lotse/guest': 'true', 'lotse/target-selector': 'side=left' }).pass(MINUTE);
  expect(site.edit(privately).pass(3 * MINUTE).targets).toEqual(['side=left private']);
});

describe('during a move', () => {
  const overlapping = (before = {}) => new Site(before).edit(toHelsinki).pass(MINUTE);

  test('the first stays beyond the overlap while only it serves', () => {
    const site = overlapping().failing(({ loadBalancer }) => loadBalancer.location === 'hel1');
    expect([places(site.pass(TIMEOUT)), site.reasons]).toEqual([['fsn1', 'hel1'], ['TargetsUnhealthy']]);
    expect(places(site.failing(() => false).pass(MINUTE))).toEqual(['hel1']);
  });

  test.each(['hel 1', 'hel2'])('the location %j does not bring the old address back', (location) => {
    const site = overlapping().edit({ location });
    expect([site.published.location, site.writes]).toEqual(['hel1', []]);
  });

  test('an outage of the first does not get an unhealthy second published', () => {
    const site = new Site().failing(() => true).edit(toHelsinki);
    expect(site.pass(MINUTE).published.location).toBe('fsn1');
  });

  test('a bad location does not delete the second', () => {
    expect(new Site().edit(toHelsinki).edit({ location: 'hel 1' }).writes).toEqual([]);
  });

  test('both follow an edit of the PROXY protocol, and its removal', () => {
    const site = overlapping().edit({ 'lotse/move-overlap': '1h', 'uses-proxyprotocol': 'true' });
    const proxied = () => site.pass(2 * MINUTE).state.loadBalancers.map(({ listeners }) => listeners[0]?.proxyProtocol);
    expect(proxied()).toEqual([true, true]);
    site.edit({ 'uses-proxyprotocol': null });
    expect(proxied()).toEqual([false, false]);
  });

  test('the second loses a selector and a label that are withdrawn', () => {
    const site = new Site({ 'lotse/target-selector': 'side=left', 'lotse/labels': 'team=a' });
    site.failing(({ loadBalancer }) => loadBalancer.location === 'hel1').edit(toHelsinki);
    site.edit({ 'lotse/target-selector': 'side=right', 'lotse/labels': null }).pass(MINUTE);
    site.failing(() => false).pass(2 * TIMEOUT);
    expect([places(site), site.targets, site.published.labels.team]).toEqual([['hel1'], ['side=right'], undefined]);
  });

  test('delete protection is for the one that stays', () => {
    const site = overlapping().edit({ 'lotse/delete-protection': 'true' }).pass(TIMEOUT);
    expect([places(site), site.published.protected]).toEqual([['hel1'], true]);
  });

  test('a Service that joins follows the switch-over', () => {
    const site = new Site().edit(toHelsinki).edit({ 'lotse/shared': 'edge' });
    site.state.services.push(service({ 'lotse/shared': 'edge' }, { name: 'zoo', ports: [81] }));
    converge(site.state);
    site.pass(2 * TIMEOUT);
    const [web, zoo] = site.state.services.map(({ ingress }) => ingress);
    expect([places(site), zoo]).toEqual([['hel1'], web]);
  });

  test('targets follow Nodes despite a bad lotse/shared', () => {
    const site = overlapping().edit({ 'lotse/shared': 'not a name' }).join(5);
    expect(site.state.loadBalancers.map(({ targets }) => targets.length)).toEqual([3, 3]);
  });

  test('a second go at it gets a timeout of its own', () => {
    const site = overlapping().edit({ location: 'fsn1', 'lotse/move-overlap': '1h' }).pass(TIMEOUT);
    site.edit({ location: 'hel1', 'algorithm-type': 'least_connections' });
    expect([site.published.location, site.reasons]).toEqual(['hel1', ['Moving']]);
  });

  test('a Service with a host name is told the new address', () => {
    const { plan, state } = new Site({ hostname: 'www.example.com' }).edit(toHelsinki).pass(MINUTE);
    expect(plan.problems[0]?.message).toContain(state.loadBalancers[1]!.ipv4.ip);
  });
});
