// A Node or a pod leaves. Unless a test says otherwise, no annotation asks for any of this.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { SCALE_DOWN_TAINT, SHUTDOWN_TAINT } from '../../../plan/node/marks.js';
import { targetStateOf } from '../../../plan/service/load-balancer/node-target.js';
import { recordCondition } from '../../../plan/service/record.js';
import { service } from '../load-balancer/fixtures.js';
import { worldOf } from './balancer-model.js';
import { check } from './check.js';
import { MINUTE, Site } from './traffic-model.js';

const SECOND = 1000;
const ALL = ['1', '2', '3', '4'];
const fourNodes = { 'node-selector': '', type: 'lb21' };
const proxied = { 'uses-proxyprotocol': 'true' };
const cordoned = { cordoned: true };
const tainted = (key: string) => ({ taints: [{ key, effect: 'NoSchedule' }] });

const cluster = (annotations = {}) => new Site({ ...fourNodes, ...annotations });
function local(annotations = {}, pods = [1, 2, 3, 4]) {
  const site = new Site({ ...fourNodes, ...annotations }, { isLocal: true });
  site.failing(({ server }) => !site.state.world!.endpoints!('').includes(`n${server}`));
  site.state.world!.endpoints = () => pods.map((id) => `n${id}`);
  return site.pass(MINUTE).podsOn(pods);
}

/** As after a takeover from HCCM or an upgrade: Lotse has not looked at the cordons yet. */
function takenOver(site: Site) {
  site.state.services[0]!.conditions = [recordCondition({ ...site.record, drains: undefined })];
  return site;
}

describe('the check of a Local Service', () => {
  const checkOf = ({ published: { listeners } }: Site) => {
    const { checkProtocol, checkPort, checkInterval, checkRetries } = listeners[0]!;
    return [checkProtocol, checkPort, checkInterval, checkRetries];
  };

  test('is short and on the health port for a new load balancer, and stays so without the record', () => {
    const site = local();
    site.state.services[0]!.conditions = [];
    expect([checkOf(site.pass(MINUTE)), site.writes]).toEqual([['http', 32000, 3, 2], []]);
  });

  test('is short and on the node port with the PROXY protocol, and follows that setting', () => {
    const site = local(proxied);
    expect([checkOf(site), site.reasons]).toEqual([['tcp', 30080, 3, 2], []]);
    expect(checkOf(site.edit({ 'uses-proxyprotocol': null }))).toEqual(['http', 32000, 3, 2]);
  });

  test('stays as it is on a listener that exists', () => {
    const site = cluster();
    site.state.services[0]!.healthCheckNodePort = 32000;
    expect([checkOf(site.pass(MINUTE)), site.writes]).toEqual([['tcp', 30080, 15, 3], []]);
  });

  test.each([
    [{ 'health-check-interval': '20s' }, ['http', 32000, 20, 3]],
    [{ 'health-check-port': '81' }, ['tcp', 81, 3, 2]],
    [{ 'lotse/local-traffic': 'false' }, ['tcp', 30080, 15, 3]],
  ])('gives way to %j', (annotations, wanted) => {
    expect(checkOf(local(annotations))).toEqual(wanted);
  });
});

describe('a Node that loses its pods', () => {
  test('leaves at once, says why, and is put back with its next pod', () => {
    const site = local(proxied).podsOn([2, 3, 4], [1]);
    expect(site.writes).toEqual(['remove target server 1 (n1), because the Node has no ready pod']);
    expect([site.pass(10 * MINUTE).targets, site.reasons, site.plan.watches]).toEqual([['2', '3', '4'], [], []]);
    expect(site.podsOn([1, 2, 3, 4]).targets).toEqual(ALL);
    expect([site.pass(MINUTE).record.drains, site.writes.length]).toEqual([{}, 2]);
  });

  test('is left to a check that sees terminating pods, which cuts no connection', () => {
    const site = local().podsOn([2, 3, 4], [1]);
    expect(site.plan.watches).toMatchObject([{ wait: { phase: 'drainTarget: awaitingChecks' } }]);
    expect([site.pass(MINUTE).writes, site.record.drains]).toEqual([[], {}]);
  });

  test('leaves all the same once its pods stop answering, or the check has not noticed in 10 s', () => {
    expect(local().podsOn([2, 3, 4], [1]).podsOn([2, 3, 4]).targets).toEqual(['2', '3', '4']);
    const site = local().podsOn([2, 3, 4], [1]);
    expect([site.wait(9 * SECOND).targets, site.wait(SECOND).targets]).toEqual([ALL, ['2', '3', '4']]);
  });

  test('leaves at once if the check came too late for the Node before it', () => {
    expect(local().podsOn([2, 3, 4]).podsOn([1, 3, 4], [2]).targets).toEqual(['1', '3', '4']);
  });

  test('stays if it is unhealthy already, so a takeover writes nothing', () => {
    const site = takenOver(local({}, [2])).pass(MINUTE);
    expect([site.targets, site.writes]).toEqual([ALL, []]);
  });

  test('stays while the endpoints are unknown, or lotse/local-traffic is false', () => {
    const unknown = local();
    unknown.state.world!.endpointSlices = () => [];
    expect(unknown.wait(0).writes).toEqual([]);
    expect(local({ 'lotse/local-traffic': 'false' }).podsOn([2, 3, 4]).writes).toEqual([]);
    expect(cluster().podsOn([2]).writes).toEqual([]);
  });

  test('is left to the checks behind a label selector', () => {
    expect(local({ 'lotse/target-selector': 'side=left' }, [1, 2]).podsOn([2]).writes).toEqual([]);
  });

  test("is left to the checks once half of the Service's share of the budget is spent", () => {
    const site = local().podsOn([2, 3, 4]);
    site.state.world!.shareLeft = () => 0.4;
    expect([site.podsOn([3, 4]).targets, site.podsOn([1, 3, 4]).targets]).toEqual([['2', '3', '4'], ALL]);
  });
});

describe('the brakes', () => {
  test('keep half of the targets that served, until those that came back are healthy', () => {
    const site = local(proxied).podsOn([2, 3, 4]).podsOn([1, 3, 4]).podsOn([1, 2, 4]);
    expect([site.targets, site.healthy.length]).toEqual([ALL, 2]);
    expect(site.plan.watches?.map(({ wait }) => wait?.phase)).toContain('drainTarget: leaving');
    expect(site.failing(() => false).pass(MINUTE / 2).targets).toEqual(['1', '2', '4']);
  });

  test('keep a single replica until the Node of its successor is healthy', () => {
    const site = local(proxied, [1]).podsOn([2], [1]);
    expect(site.writes).toEqual([]);
    expect(site.failing(({ server }) => server > 2).pass(MINUTE / 2).targets).toEqual(['2', '3', '4']);
  });

  test('leave it to the checks if most pods go at once, and do not poll for that', () => {
    const site = local(proxied).podsOn([4]);
    expect([site.writes, site.plan.watches]).toEqual([[], []]);
  });

  test('leave it to the checks if most Nodes are cordoned at once, and say so', () => {
    const site = cluster();
    for (const node of site.state.nodes.slice(1)) node.cordoned = true;
    expect([site.pass(MINUTE).writes, new Set(site.reasons)]).toEqual([[], new Set(['LastTargetsKept'])]);
  });

  test('hold however slowly Nodes are cordoned', () => {
    const site = cluster();
    for (const id of [1, 2, 3, 4]) site.editNode(id, cordoned).pass(10 * MINUTE);
    expect(site.targets).toEqual(['3', '4']);
  });

  test('bring a cordoned Node back when no other target is left', () => {
    const site = new Site().editNode(1, cordoned).failing(({ server }) => server === 2);
    expect([site.targets, site.pass(10 * MINUTE).targets, site.writes.length]).toEqual([['2'], ['1', '2'], 2]);
  });
});

describe('a Node', () => {
  test.each([
    ['cordoned', cordoned],
    ['shutting down', { ready: false, isShuttingDown: true }],
    ['off', { ready: false, ...tainted(SHUTDOWN_TAINT) }],
  ])('that is %s leaves, and comes back once it is Ready and uncordoned', (_, state) => {
    const site = cluster().editNode(1, state);
    expect([site.targets, site.reasons]).toEqual([['2', '3', '4'], []]);
    site.editNode(1, { ready: false, cordoned: false, isShuttingDown: false, taints: [] });
    expect([site.pass(MINUTE).targets, site.editNode(1, { ready: true }).targets]).toEqual([['2', '3', '4'], ALL]);
  });

  test('that is merely not Ready stays', () => {
    expect(cluster().editNode(1, { ready: false }).pass(MINUTE).writes).toEqual([]);
  });

  test.each([cordoned, tainted(SCALE_DOWN_TAINT)])('with %j leaves a Local Service only after its pods', (state) => {
    const site = local(proxied).editNode(1, state);
    expect([site.targets, site.podsOn([2, 3, 4], [1]).targets]).toEqual([ALL, ['2', '3', '4']]);
  });

  test('that the autoscaler removes leaves even if it is unhealthy, but not as the last healthy one', () => {
    const site = new Site().failing(({ server }) => server === 1).pass(MINUTE);
    expect(site.editNode(2, tainted(SCALE_DOWN_TAINT)).targets).toEqual(['1', '2']);
    expect(site.editNode(1, tainted(SCALE_DOWN_TAINT)).targets).toEqual(['2']);
  });

  test('that is cordoned at a takeover stays, until it is cordoned anew or lotse/drain-cordoned is set', () => {
    const [site, asked] = [cluster(), cluster()].map((one) => takenOver(one).editNode(1, cordoned).pass(MINUTE));
    expect(site!.writes).toEqual([]);
    expect(site!.editNode(1, { cordoned: false }).editNode(1, cordoned).targets).toEqual(['2', '3', '4']);
    expect(asked!.edit({ 'lotse/drain-cordoned': 'true' }).targets).toEqual(['2', '3', '4']);
  });

  test('stays with lotse/drain-cordoned "false"', () => {
    expect(cluster({ 'lotse/drain-cordoned': 'false' }).editNode(1, cordoned).writes).toEqual([]);
  });

  test('that is cordoned is no target of a new load balancer', () => {
    const site = cluster().editNode(1, cordoned);
    Object.assign(site.state, { loadBalancers: [], onChange: undefined });
    site.state.services[0]!.conditions = [];
    expect([site.wait(0).targets, site.pass(MINUTE).targets]).toEqual([ALL.slice(1), ALL.slice(1)]);
  });

  test('keeps its place in a full type while it is cordoned', () => {
    const site = new Site({ 'node-selector': '' }).editNode(1, cordoned);
    expect([site.targets, site.editNode(1, { cordoned: false }).targets]).toEqual([['2', '3'], ALL.slice(0, 3)]);
  });
});

test('an older Service that is still joining a shared load balancer does not stop its drains', () => {
  const site = cluster();
  const { state } = site;
  state.services.push(service({ 'lotse/shared': 'edge', type: 'lb21' }, { name: 'zoo', ports: [81], createdAt: 1 }));
  site.wait(0).pass(MINUTE);
  site.failing(({ loadBalancer, listener }) => loadBalancer.id === 2 && listener.port === 80);
  site.edit({ 'lotse/shared': 'edge', 'lotse/move': 'true' }).pass(MINUTE).editNode(1, cordoned).pass(MINUTE);
  expect(state.loadBalancers.map(({ targets }) => targets.length)).toEqual([3, 3]);
});

test('a pool learns where a Node stands', () => {
  const stateOf = (site: Site, id: number) => {
    const world = worldOf(site.state);
    const { changes } = site.plan;
    return targetStateOf(world.nodes[id - 1]!, world.specs[0]!, { loadBalancer: site.published, changes }, world);
  };
  const site = new Site().join(5);
  expect([1, 3, 5].map((id) => stateOf(site, id))).toEqual(['serving', undefined, 'joining']);
  site.state.nodes[0]!.cordoned = true;
  expect([stateOf(site, 1), stateOf(site.wait(0), 1)]).toEqual(['leaving', undefined]);
  expect(stateOf(site.editNode(2, cordoned), 2)).toBe('staying');
  expect(stateOf(new Site({ 'lotse/target-selector': 'side=left' }).editNode(1, cordoned), 1)).toBe('staying');
  expect(stateOf(local({}, [2]), 1)).toBeUndefined();
});

test('whatever leaves in whatever order, half of the targets keep serving, and all come back', () => {
  const event = fc.tuple(fc.constantFrom('pod', 'cordon', 'checks', 'wait'), fc.integer({ min: 1, max: 4 }));
  check(
    fc.tuple(fc.boolean(), fc.array(event, { maxLength: 12 })),
    ([isLocal, events]) => {
      // The checks never fail, so every missing healthy target is Lotse's doing.
      const site = (isLocal ? local(proxied) : cluster()).failing(() => false);
      let pods = [1, 2, 3, 4];
      for (const [kind, id] of events) {
        if (kind === 'pod') site.podsOn((pods = pods.includes(id) ? pods.filter((one) => one !== id) : [...pods, id]));
        else if (kind === 'cordon') site.editNode(id, { cordoned: !site.state.nodes[id - 1]!.cordoned });
        else if (kind === 'checks') site.pass(10 * SECOND);
        else site.wait(SECOND);
        expect(site.healthy.length).toBeGreaterThanOrEqual(2);
      }
      for (const node of site.state.nodes) node.cordoned = false;
      expect([site.podsOn([1, 2, 3, 4]).pass(MINUTE).targets, site.record.drains]).toEqual([ALL, {}]);
    },
    40,
  );
});
