// Edits of a listener that can take its port down. No test here sets lotse/roll-back, but the one that turns it off.
import { expect, test } from 'vitest';
import { MINUTE, Site, type Probe } from './traffic-model.js';

const ONE_CHECK = MINUTE / 2;
const proxied = { 'uses-proxyprotocol': 'true' };
const withProxy = ({ listener }: Probe) => listener.proxyProtocol === true;
const listenerOf = (site: Site) => site.published.listeners[0]!;
const phaseOf = (site: Site) => site.record.edits?.[80]?.phase;
const broken = (before = {}) => new Site(before).running('a', 'b').failing(withProxy).edit(proxied);

test('an edit is undone as soon as the checks have failed, and stays undone', () => {
  const site = broken();
  expect([listenerOf(site).proxyProtocol, phaseOf(site)]).toEqual([true, 'watching']);
  expect([listenerOf(site.pass(ONE_CHECK)).proxyProtocol, phaseOf(site)]).toEqual([false, 'confirming']);
  expect([site.pass(20 * MINUTE).healthy.length, site.writes.length]).toEqual([2, 2]);
  expect(site.plan.problems).toMatchObject([{ severity: 'blocked', reason: 'ChangeRolledBack' }]);
  expect(site.state.services[0]!.ingress[0]?.ipMode).toBe('VIP');
});

test('taking an undone edit back writes nothing, and is forgotten', () => {
  const site = broken().pass(MINUTE).edit({ 'uses-proxyprotocol': null });
  expect([site.writes, site.reasons, site.record.edits]).toEqual([[], [], undefined]);
});

test('a harmless edit is watched in silence and then forgotten', () => {
  const site = new Site().edit({ 'health-check-port': '82' });
  expect([site.reasons, site.plan.watches?.map(({ wait }) => wait?.phase)]).toEqual([[], ['editListener: watching']]);
  expect([site.pass(2 * MINUTE).record.edits, site.writes.length]).toEqual([undefined, 1]);
});

test('a field that was unset is compared and restored too', () => {
  const site = new Site({ 'health-check-protocol': 'http' }).failing(({ listener }) => !!listener.checkDomain);
  site.edit({ 'health-check-http-domain': 'wrong.example.com' }).pass(2 * MINUTE);
  expect([site.healthy.length, site.reasons, site.writes.length]).toEqual([2, ['ChangeRolledBack'], 2]);
});

test('it is tried again once all pods have been replaced, although they have taken the port down meanwhile', () => {
  const site = broken().pass(MINUTE).running('b', 'c');
  expect(listenerOf(site).proxyProtocol).toBe(false);
  site.failing((probe) => !withProxy(probe)).pass(ONE_CHECK);
  expect([site.running('c', 'd').healthy, listenerOf(site).proxyProtocol]).toEqual([[], true]);
  expect([site.pass(3 * MINUTE).healthy.length, site.reasons, site.record.edits]).toEqual([2, [], undefined]);
});

test('it is tried again at most twice', () => {
  const site = broken().pass(MINUTE);
  for (const pod of ['c', 'd', 'e', 'f']) site.running(pod).pass(3 * MINUTE);
  expect([site.writes.length, site.healthy.length, site.reasons]).toEqual([6, 2, ['ChangeRolledBack']]);
});

test('pods that were replaced before the edit failed do not use up a try', () => {
  expect(
    broken()
      .running('c')
      .pass(10 * MINUTE).writes,
  ).toHaveLength(2);
});

test('it is made again if undoing does not help, and then left alone', () => {
  const site = broken().failing(() => true);
  expect([listenerOf(site.pass(20 * MINUTE)).proxyProtocol, site.writes.length]).toEqual([true, 3]);
  expect(site.plan.problems).toMatchObject([{ severity: 'warning', reason: 'PortUnhealthyAfterEdit' }]);
  expect([site.failing(() => false).pass(MINUTE).reasons, site.record.edits]).toEqual([[], undefined]);
});

test('a bad edit that an outage had hidden is undone once new pods run', () => {
  const site = broken().failing(() => true);
  site.pass(10 * MINUTE).failing(withProxy);
  expect([site.running('c').pass(5 * MINUTE).healthy.length, site.reasons]).toEqual([2, ['ChangeRolledBack']]);
});

test('a node port that the Service has lost is never restored', () => {
  const site = new Site().failing(({ listener }) => listener.destinationPort !== 30080);
  site.state.services[0]!.ports[0]!.nodePort = 31000;
  site.edit({}).pass(10 * MINUTE);
  expect([site.writes.length, site.reasons]).toEqual([1, ['PortUnhealthyAfterEdit']]);

  const both = new Site().failing(withProxy);
  both.state.services[0]!.ports[0]!.nodePort = 31000;
  expect(listenerOf(both.edit(proxied).pass(MINUTE))).toMatchObject({
    proxyProtocol: false,
    destinationPort: 31000,
    checkPort: 31000,
  });
});

test('nor is a healthCheckNodePort that it has lost', () => {
  const site = new Site();
  site.state.services[0]!.healthCheckNodePort = 9000;
  expect(listenerOf(site.edit({ 'lotse/local-traffic': 'true' }).pass(2 * MINUTE)).checkPort).toBe(9000);
  site.state.services[0]!.healthCheckNodePort = undefined;
  site.failing(({ listener }) => listener.checkPort !== 9000).edit({});
  expect([listenerOf(site.pass(MINUTE)).checkPort, site.writes.length]).toEqual([30080, 1]);
});

test('a check of /healthz on a port that an annotation named is restored', () => {
  const own = { 'health-check-protocol': 'http', 'health-check-http-path': '/healthz', 'health-check-port': '30254' };
  const site = new Site(own).failing(({ listener }) => listener.checkPort === 81).edit({ 'health-check-port': '81' });
  expect(listenerOf(site.pass(MINUTE)).checkPort).toBe(30254);
});

test('with lotse/roll-back "false" it is named at once, and stays', () => {
  const site = broken({ 'lotse/roll-back': 'false' }).pass(ONE_CHECK);
  expect(site.plan.problems).toMatchObject([
    { alarming: true, message: expect.stringContaining('uses-proxyprotocol from false to true') },
  ]);
  expect(listenerOf(site.running('c').pass(10 * MINUTE)).proxyProtocol).toBe(true);
  expect(site.edit({ 'uses-proxyprotocol': null }).pass(MINUTE).reasons).toEqual([]);
});
