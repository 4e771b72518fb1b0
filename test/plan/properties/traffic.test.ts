import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { planService } from '../../../plan/service/plan.js';
import { converge, worldOf } from './balancer-model.js';
import { check } from './check.js';
import { MINUTE, Site, type Probe } from './traffic-model.js';

const TIMEOUT = 6 * MINUTE;
const privately = { 'use-private-ip': 'true' };
const toHelsinki = { location: 'hel1', 'lotse/move': 'true' };

describe('other Nodes', () => {
  test('are added, and the old ones go once one is healthy. At the limit they are swapped one at a time', () => {
    const site = new Site().edit({ 'node-selector': 'side=right' });
    expect([site.targets, site.reasons]).toEqual([['1', '2', '3'], ['WaitingForHealth']]);
    site.pass(MINUTE);
    expect([site.targets, site.reasons, site.gaps]).toEqual([['3', '4'], [], []]);
  });

  test('that stay unhealthy replace nothing, and the Service says so', () => {
    const site = new Site()
      .failing(({ server }) => server > 2)
      .edit({ 'node-selector': 'side=right' })
      .pass(TIMEOUT);
    expect([site.targets, site.reasons]).toEqual([['1', '2', '3'], ['TargetsUnhealthy']]);
    expect(site.failing(() => false).pass(MINUTE).targets).toEqual(['3', '4']);
  });

  test('are not waited for by a target that is unhealthy, excluded or deleted', () => {
    const site = new Site()
      .failing(({ server }) => server !== 1)
      .pass(MINUTE)
      .edit({ 'node-selector': 'side=right' });
    expect(site.targets).toEqual(['1', '3', '4']);
    site.state.nodes[0]!.labels['node.kubernetes.io/exclude-from-external-load-balancers'] = '';
    expect(site.pass(MINUTE).targets).toEqual(['3', '4']);

    const other = new Site().failing(({ server }) => server > 2).edit({ 'node-selector': 'side=right' });
    other.state.nodes.splice(0, 2);
    expect(other.pass(MINUTE).targets).toEqual(['3', '4']);
  });
});

describe('a selector that matches no Node', () => {
  const typo = { 'node-selector': 'side=lfet' };

  test('leaves the healthy targets, and names the cure', () => {
    const site = new Site().edit(typo);
    expect(site.targets).toEqual(['1', '2']);
    expect(site.plan.problems).toContainEqual(
      expect.objectContaining({ severity: 'blocked', message: expect.stringContaining('lotse/allow-empty') }),
    );
    expect(site.edit({ 'lotse/allow-empty': 'true' }).targets).toEqual([]);
  });

  test('keeps them through a restart of their pods, but not one that was unhealthy before', () => {
    const site = new Site().failing(({ server }) => server === 2);
    expect(site.pass(MINUTE).edit(typo).targets).toEqual(['1']);
    expect(
      site
        .failing(() => true)
        .pass(MINUTE)
        .edit({ 'lotse/labels': 'a=b' }).targets,
    ).toEqual(['1']);
    site.failing(() => false).edit({ 'node-selector': 'side=right' });
    expect([site.pass(MINUTE).targets, site.record.replacing]).toEqual([['3', '4'], undefined]);
  });

  test('empties the load balancer with LOTSE_KEEP_LAST_TARGETS=false', () => {
    expect(new Site({}, { keepLastTargets: false }).edit(typo).targets).toEqual([]);
  });
});

describe('use-private-ip', () => {
  test('switches one target, and the next once that is healthy', () => {
    const site = new Site().edit(privately);
    expect(site.targets).toEqual(['1 private', '2']);
    expect([site.pass(2 * MINUTE).targets, site.reasons, site.gaps]).toEqual([['1 private', '2 private'], [], []]);
  });

  test('is undone after the timeout, keeps the public interface, and is tried again only on an edit or resync', () => {
    const site = new Site()
      .failing(({ isPrivate }) => isPrivate)
      .edit({
        ...privately,
        'disable-public-network': 'true',
      });
    expect([site.pass(TIMEOUT).targets, site.reasons, site.gaps]).toEqual([['1', '2'], ['ChangeRolledBack'], []]);
    expect(site.pass(3 * TIMEOUT).writes).toHaveLength(4);

    const world = worldOf(site.state);
    const resync = { done: [], refusals: [], nodesOnly: false, retryNow: true };
    expect(planService(world.specs[0]!, world, resync).changes.map(({ kind }) => kind)).toContain('removeTarget');
    expect(site.edit({ 'lotse/change-timeout': '1m' }).targets).toEqual(['1 private', '2']);
  });

  test('switches all at once with a timeout of 0s, and nothing with a bad one', () => {
    expect(new Site().edit({ ...privately, 'lotse/change-timeout': '0s' }).targets).toEqual(['1 private', '2 private']);
    const site = new Site().edit({ ...privately, 'lotse/change-timeout': 'soon' });
    expect([site.writes, site.reasons]).toEqual([[], ['InvalidAnnotation']]);
  });

  test('switches a label selector behind one of its servers', () => {
    const site = new Site({ 'lotse/target-selector': 'side=left' }).edit(privately);
    expect(site.targets).toEqual(['1 private', 'side=left']);
    expect([site.pass(2 * MINUTE).targets, site.gaps]).toEqual([['side=left private'], []]);
  });
});

test.each([
  ['to', {}, 'side=right', ['1', '2']],
  ['from', { 'node-selector': 'side=right', 'lotse/target-selector': 'side=left' }, null, ['side=left']],
])('a change %s a label selector that does not turn healthy is undone', (_, before, selector, targets) => {
  const site = new Site(before).failing(({ server }) => server > 2).edit({ 'lotse/target-selector': selector });
  expect([site.pass(TIMEOUT).targets, site.reasons, site.gaps]).toEqual([targets, ['ChangeRolledBack'], []]);
});

describe('a new network', () => {
  function moved(site: Site) {
    const network = { ...worldOf(site.state).network!, id: 8 };
    const { server } = site.state.world!;
    const inBoth = (id: number) => ({
      ...(server!(id) as object),
      networks: [7, 8].map((one) => ({ id: one, ip: `10.0.0.${id}`, aliases: [] })),
    });
    Object.assign(site.state.world!, { network, server: inBoth });
    return site.pass(3 * TIMEOUT);
  }

  test('is entered behind a public target', () => {
    const site = moved(new Site(privately));
    expect([site.published.networks[0]?.id, site.targets, site.gaps]).toEqual([8, ['1 private', '2 private'], []]);
  });

  test.each([
    [
      'no target is healthy in it',
      ({ isPrivate, loadBalancer }: Probe) => isPrivate && loadBalancer.networks[0]?.id === 8,
    ],
    ['the public way is shut', ({ isPrivate }: Probe) => !isPrivate],
  ])('is given up if %s', (_, fails) => {
    const site = new Site(privately).failing(fails);
    const { networks } = site.published;
    moved(site);
    expect([site.published.networks, site.targets, site.reasons, site.gaps]).toEqual([
      networks,
      ['1 private', '2 private'],
      ['ChangeRolledBack'],
      [],
    ]);
  });
});

describe('a move', () => {
  const places = ({ state }: Site) => state.loadBalancers.map(({ location }) => location);

  test('publishes the second once it is healthy, and deletes the first after the overlap', () => {
    const site = new Site({ name: 'front', type: 'lb21' }).edit({ ...toHelsinki, type: null });
    expect([places(site), site.published.location]).toEqual([['fsn1', 'hel1'], 'fsn1']);
    expect([places(site.pass(59 * MINUTE)), site.published.location]).toEqual([['fsn1', 'hel1'], 'hel1']);
    expect([places(site.pass(2 * MINUTE)), site.reasons, site.gaps]).toEqual([['hel1'], [], []]);
    expect(site.published).toMatchObject({ name: 'front', type: { name: 'lb21' } });
    expect(site.published.labels).not.toHaveProperty(['lotse/replaces']);
  });

  test('returns to the first if the edit is taken back, before or after the second is published', () => {
    expect(places(new Site().edit(toHelsinki).edit({ location: null }))).toEqual(['fsn1']);
    const site = new Site().edit(toHelsinki).pass(MINUTE).edit({ location: 'fsn1' });
    expect([places(site), site.published.location]).toEqual([['fsn1', 'hel1'], 'fsn1']);
    expect([places(site.pass(61 * MINUTE)), site.gaps]).toEqual([['fsn1'], []]);
  });

  test('is given up if the second stays unhealthy', () => {
    const site = new Site().failing(({ loadBalancer }) => loadBalancer.location === 'hel1').edit(toHelsinki);
    expect([places(site.pass(2 * TIMEOUT)), site.reasons]).toEqual([['fsn1'], ['ChangeRolledBack']]);
  });

  test('forgets neither load balancer if the record is lost or the Service is deleted', () => {
    const site = new Site().edit(toHelsinki).pass(MINUTE);
    site.state.services[0]!.conditions = [];
    expect(places(site.pass(59 * MINUTE))).toHaveLength(2);
    expect(places(site.pass(2 * MINUTE))).toEqual(['hel1']);

    const { state } = new Site().edit(toHelsinki);
    state.services[0]!.deleting = true;
    state.onChange = undefined;
    converge(state);
    expect([state.services, state.loadBalancers]).toEqual([[], []]);
  });

  test.each([
    [{ 'private-ipv4': '10.0.3.3' }, 'private-ipv4'],
    [{ 'lotse/shared': 'edge' }, 'shared'],
    [{ 'lotse/move': 'false' }, 'set lotse/move to "true"'],
  ])('is refused with %j', (before, why) => {
    const site = new Site(before).edit({ ...toHelsinki, ...before });
    expect(places(site)).toEqual(['fsn1']);
    expect(site.plan.problems).toMatchObject([{ severity: 'blocked', message: expect.stringContaining(why) }]);
  });
});

test("random edits never take a port's last healthy target, and come to an end", () => {
  const edits = fc.record(
    {
      'node-selector': fc.constantFrom('side=left', 'side=right', 'side=neither', null),
      'use-private-ip': fc.constantFrom('true', 'false'),
      'lotse/target-selector': fc.constantFrom('side=left', 'side=right', null, null),
      location: fc.constantFrom('fsn1', 'hel1', null),
    },
    { requiredKeys: [] },
  );
  const faults: ((probe: Probe) => boolean)[] = [
    () => false,
    ({ isPrivate }) => isPrivate,
    ({ server }) => server > 2,
    ({ loadBalancer }) => loadBalancer.location === 'hel1',
  ];
  const story = fc.array(fc.tuple(edits, fc.constantFrom(0, 0.5, 1, 6)), { minLength: 1, maxLength: 4 });
  check(
    fc.tuple(story, fc.nat(faults.length - 1)),
    ([rounds, fault]) => {
      const site = new Site({ 'lotse/move': 'true', 'lotse/move-overlap': '2m', 'lotse/change-timeout': '2m' }).failing(
        faults[fault]!,
      );
      for (const [edit, minutes] of rounds) site.edit({ ...edit }).pass(minutes * MINUTE);
      site.pass(14 * MINUTE);
      expect(site.gaps).toEqual([]);
      expect(site.plan.problems.filter(({ severity }) => severity === 'waiting' || severity === 'failed')).toEqual([]);
      expect(site.state.loadBalancers).toHaveLength(1);
    },
    30,
  );
});
