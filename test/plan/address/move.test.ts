import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/time.js';
import { noPauses } from '../../../plan/pause.js';
import { sized } from '../../support/scale.js';
import { balancer, small } from '../load-balancer/fixtures.js';
import { check } from '../properties/check.js';
import { allowed, bought, named, Site } from './site.js';

const BALANCER = '192.0.2.1';

function balanced() {
  const site = new Site();
  site.add('web', {}).settle();
  return site.heal();
}

describe('from a load balancer to an address', () => {
  it('needs lotse/move, and the load balancer follows Nodes meanwhile', () => {
    const site = balanced().annotate('web', { 'floating-ip': 'auto' });
    site.nodes.pop();
    expect([site.settle(), site.status('web')]).toEqual([['removeTarget'], [BALANCER]]);
    expect(site.condition('web')).toMatchObject({ status: 'True', reason: 'MoveRefused' });
  });

  it('publishes the address once it is held, and deletes the load balancer after the overlap', () => {
    const site = balanced().annotate('web', { 'floating-ip': 'auto', move: 'true' });
    const healthy = site.nodes;
    site.nodes = healthy.map((one) => ({ ...one, cordoned: true }));
    site.now += 2 * HOUR;
    expect([site.settle(), site.status('web')]).toEqual([['createAddress'], [BALANCER]]);

    site.nodes = healthy;
    expect([site.settle(), site.status('web')]).toEqual([['assignAddress'], [site.floatingIps[0]!.ip]]);
    expect(site.plan('web').problems).toMatchObject([
      { wait: { phase: 'handOver: overlap' }, retryAt: site.now + HOUR },
    ]);
    site.now += HOUR;
    expect(site.plan('web').steps.at(-1)).toMatchObject({ change: { kind: 'delete' }, needs: { freshReading: true } });
    expect([site.settle(), site.condition('web')?.reason]).toEqual([['delete'], 'Served']);
  });

  it('keeps the load balancer past the overlap while the address has no holder', () => {
    const site = balanced().annotate('web', { 'floating-ip': 'auto', move: 'true' });
    site.settle();
    site.nodes = site.nodes.map((one) => ({ ...one, ready: false }));
    site.now += HOUR;
    expect(site.settle()).toEqual([]);
  });

  it('empties a retained load balancer, and does not return to it unasked', () => {
    const site = balanced().annotate('web', { 'floating-ip': 'auto', move: 'true', retain: 'true' });
    site.settle();
    site.now += HOUR;
    expect(site.settle()).toEqual(['update', 'removeListener', 'removeTarget', 'removeTarget', 'removeTarget']);
    expect(site.annotate('web', { 'floating-ip': null, move: null }).settle()).toEqual([]);
    expect(site.condition('web')?.reason).toBe('MoveRefused');
  });

  it.each(['a', 'b'])('leaves a shared one only after the overlap, and to the others: %s', (name) => {
    const site = new Site();
    site
      .add('a', { shared: 'front' })
      .add('b', { shared: 'front' }, { ports: [53] })
      .settle();
    site.annotate(name, { shared: null, 'floating-ip': 'auto' }).settle();
    expect(site.condition(name)).toMatchObject({ status: 'True', reason: 'MoveRefused' });
    expect(site.annotate(name, { move: 'true' }).settle()).toEqual(['createAddress', 'assignAddress']);
    site.now += HOUR;
    expect(site.settle()).toEqual(['removeListener']);
    expect(site.condition(name)?.message).toMatch(/^203\S+ is on Node n\d$/);
  });

  it('is taken back with the edit', () => {
    const site = balanced().annotate('web', { 'floating-ip': 'auto', move: 'true' });
    site.settle();
    site.annotate('web', { 'floating-ip': null, move: null }).settle();
    expect(site.status('web')).toEqual([BALANCER, site.floatingIps[0]!.ip]);
    site.now += HOUR;
    expect([site.settle(), site.status('web')]).toEqual([['unassignAddress', 'deleteAddress'], [BALANCER]]);
  });
});

describe('from an address to a load balancer', () => {
  it.each([{}, { 'floatin-ip': 'auto' }])('needs lotse/move, and the address follows Nodes meanwhile: %o', (typo) => {
    const { site, own } = bought();
    site.annotate('web', { 'floating-ip': null, ...typo }).editNode(`n${own.server}`, { ready: false });
    expect([site.settle(), site.status('web')]).toEqual([['assignAddress'], [own.ip]]);
    expect(site.condition('web')?.reason).toBe('floatin-ip' in typo ? 'UnknownAnnotation' : 'MoveRefused');
  });

  it('gets an emptied status back while the move is refused', () => {
    const { site, own } = bought();
    site.annotate('web', { 'floating-ip': null }).edit('web', { ingress: [] }).settle();
    expect(site.status('web')).toEqual([own.ip]);
  });

  it('publishes the load balancer once it is healthy, and keeps the address in the status for the overlap', () => {
    const { site, own } = bought();
    site.annotate('web', { 'floating-ip': null, move: 'true', 'move-overlap': '10m' });
    site.now += HOUR;
    expect([site.settle(), site.status('web')]).toEqual([['create'], [own.ip]]);
    expect(site.plan('web').problems).toMatchObject([{ wait: { phase: 'handOver: bringUp' } }]);
    expect([site.heal().settle(), site.status('web')]).toEqual([[], [BALANCER, own.ip]]);
    site.now += 10 * MINUTE;
    expect([site.settle(), site.status('web')]).toEqual([['unassignAddress', 'deleteAddress'], [BALANCER]]);
    expect(site.get('web').conditions.map(({ type }) => type)).not.toContain('lotse/Addresses');
  });

  it('is taken back with the edit, and a load balancer that was never published goes at once', () => {
    const { site, own } = bought();
    site.annotate('web', { 'floating-ip': null, move: 'true' }).settle();
    expect(site.annotate('web', { 'floating-ip': 'auto', move: null }).settle()).toEqual(['delete']);
    expect(site.status('web')).toEqual([own.ip]);
  });

  it('is called off if lotse/move goes before the load balancer is published', () => {
    const { site, own } = bought();
    site.annotate('web', { 'floating-ip': null, move: 'true' }).settle();
    expect(site.annotate('web', { move: null }).heal().settle()).toEqual(['delete']);
    expect([site.status('web'), site.condition('web')?.reason]).toEqual([[own.ip], 'MoveRefused']);
  });

  it.each([{}, { retain: 'true' }])('is undone after lotse/change-timeout, until a resync or an edit: %o', (more) => {
    const { site, own } = bought(more);
    site.annotate('web', { 'floating-ip': null, move: 'true' }).settle();
    expect(site.plan('web').problems).toMatchObject([{ wait: { deadline: site.now + 5 * MINUTE } }]);
    site.now += 5 * MINUTE;
    expect(site.plan('web').steps[0]).toMatchObject({ change: { kind: 'rollBack' }, needs: { freshReading: true } });
    expect([site.settle(), site.status('web')]).toEqual([['delete'], [own.ip]]);
    expect(site.condition('web')).toMatchObject({ status: 'True', reason: 'ChangeRolledBack' });

    site.editNode(`n${own.server}`, { ready: false }).pass('web', { nodesOnly: true });
    expect([site.writes, site.settle()]).toEqual([['delete', 'assignAddress'], []]);
    expect([site.pass('web', { retryNow: true }), site.writes]).toEqual([['Moving'], ['create']]);
    site.now += 5 * MINUTE;
    expect(site.settle()).toEqual(['delete']);
    expect(site.annotate('web', { 'change-timeout': '10m' }).settle()).toEqual(['create']);
  });

  it('counts that time from the end of a pause', () => {
    const { site } = bought();
    site.annotate('web', { 'floating-ip': null, move: 'true' }).settle();
    site.now += HOUR;
    site.rest.pauses = { ...noPauses, endedAt: new Map([['default/web', site.now]]) };
    expect(site.settle()).toEqual([]);
  });

  it('never gives up a load balancer that it adopted, or that was published', () => {
    const adopting = bought().site;
    adopting.loadBalancers.push(balancer({ name: 'front', labels: allowed, type: small }));
    adopting.annotate('web', { 'floating-ip': null, move: 'true', 'load-balancer.hetzner.cloud/name': 'front' });
    const returning = balanced().annotate('web', { 'floating-ip': 'auto', move: 'true' });
    returning.settle();
    for (const target of returning.loadBalancers[0]!.targets) target.health = [];
    returning.annotate('web', { 'floating-ip': null });

    for (const site of [adopting, returning]) {
      site.settle();
      site.now += 2 * HOUR;
      expect([site.settle(), site.condition('web')?.reason]).toEqual([[], 'TargetsUnhealthy']);
      expect(site.annotate('web', { 'floating-ip': 'auto' }).settle()).not.toContain('delete');
    }
  });
});

describe('from one address to another', () => {
  it('takes effect once the new one is held, so that a typing error costs nothing', () => {
    const { site, edge } = named();
    const next = site.buy('next');
    expect([site.annotate('web', { 'floating-ip': 'nxet' }).settle(), site.status('web')]).toEqual([[], [edge.ip]]);
    site.annotate('web', { 'floating-ip': 'next' }).settle();
    expect([site.status('web'), edge.labels]).toEqual([[next.ip], allowed]);
  });

  it('needs lotse/move if it would delete one', () => {
    const { site, own } = bought();
    const next = site.buy('next');
    expect(site.annotate('web', { 'floating-ip': 'next' }).settle()).toEqual([]);
    expect(site.condition('web')?.reason).toBe('MoveRefused');
    site.annotate('web', { move: 'true' }).settle();
    expect(site.status('web')).toEqual([next.ip, own.ip]);
    site.now += HOUR;
    site.settle();
    expect([site.status('web'), site.floatingIps]).toEqual([[next.ip], [next]]);
  });

  it('retains the one that auto bought once the Service names it', () => {
    const { site, own } = bought();
    site.annotate('web', { 'floating-ip': own.ip }).settle();
    site.annotate('web', { 'floating-ip': 'auto' }).settle();
    expect(site.edit('web', { deleting: true }).settle()).toEqual([]);
  });
});

it('settles after any edits, however passes interleave, and deletes a Floating IP only with consent', () => {
  const name = fc.constantFrom('a', 'b');
  const value = (...values: string[]) => fc.constantFrom(null, ...values);
  const event = fc.oneof(
    fc.record({ name, floating: value('auto', 'edge', 'next', 'default-a-uid-a-ipv4', 'missing', '') }),
    fc.record({ name, move: value('true') }),
    fc.record({ name, steps: fc.nat(4) }),
    fc.record({ node: fc.constantFrom('n1', 'n2', 'n3'), ready: fc.boolean() }),
    fc.record({ minutes: fc.constantFrom(1, 61) }),
    fc.record({ settle: fc.constant(true) }),
  );
  const story = fc.tuple(fc.boolean(), fc.array(event, { maxLength: 30, size: 'max' }));
  check(
    story,
    ([isApart, events]) => {
      const site = new Site();
      const given = [site.buy('edge'), site.buy('next')];
      site
        .add('a', { 'floating-ip': 'auto' })
        .add('b', {}, { ports: [isApart ? 53 : 80] })
        .settle();
      const first = site.floatingIps[2]!;
      let hasConsented = false;
      site.refuses = (change) => {
        if (change.kind !== 'deleteAddress') return undefined;
        const address = site.floatingIps.find(({ id }) => id === change.address.floatingIp)!;
        expect(given).not.toContain(address);
        expect(site.services.map(({ annotations }) => annotations['lotse/floating-ip'])).not.toContain(address.name);
        expect(site.services.flatMap(({ name }) => site.status(name))).not.toContain(address.ip);
        if (address === first) expect(hasConsented).toBe(true);
      };
      for (const one of events) {
        if ('floating' in one) site.annotate(one.name, { 'floating-ip': one.floating });
        else if ('move' in one)
          hasConsented ||= !!site.annotate(one.name, { move: one.move }).get('a').annotations['lotse/move'];
        else if ('steps' in one) site.pass(one.name, {}, one.steps);
        else if ('node' in one) site.editNode(one.node, { ready: one.ready });
        else if ('minutes' in one) site.heal().now += one.minutes * MINUTE;
        else site.settle();
      }
      site.settle();
      const shared = site.status('a').filter((ip) => ip !== BALANCER && site.status('b').includes(ip));
      if (!isApart) expect(shared).toEqual([]);
      expect(site.status('a')).not.toEqual([]);
    },
    sized(30, 500),
  );
});
