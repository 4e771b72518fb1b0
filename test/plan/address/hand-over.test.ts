// One hand-over for every pairing of frontends.
import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/time.js';
import { noPauses } from '../../../plan/pause.js';
import { editOf } from '../../../plan/service/roll-back.js';
import { balancer, listener, server } from '../load-balancer/fixtures.js';
import { allowed, Site } from './site.js';

const NAME = 'load-balancer.hetzner.cloud/name';
const LOCATION = 'load-balancer.hetzner.cloud/location';

const places: Record<string, Record<string, string>> = {
  'its own load balancer': {},
  'a shared load balancer': { shared: 'edge' },
  'a host': { guest: 'true', [NAME]: 'host' },
  'an empty load balancer': { [NAME]: 'empty' },
  'a Floating IP that it buys': { 'floating-ip': 'auto' },
  'a Floating IP that it names': { 'floating-ip': 'given' },
};

function servedBy(place: Record<string, string>) {
  const site = new Site();
  const theirs = { labels: { ...allowed }, targets: [] };
  site.loadBalancers.push(
    balancer({ ...theirs, id: 7, name: 'host', ipv4: { ip: '192.0.2.77' }, listeners: [listener(6443)] }),
    balancer({ ...theirs, id: 8, name: 'empty', ipv4: { ip: '192.0.2.88' }, listeners: [] }),
  );
  site.buy('given');
  site.add('first', { shared: 'edge' }, { ports: [53] }).settle();
  site.add('web', place).settle();
  return site.heal();
}

/** Whether a client that connects to this address on port 80 reaches a Node. */
function answers(site: Site, ip: string | undefined): boolean {
  const one = site.loadBalancers.find(({ ipv4 }) => ipv4.ip === ip);
  if (one) return one.listeners.some(({ port }) => port === 80) && one.targets.length > 0;
  return site.status('web').includes(ip) && site.floatingIps.some((given) => given.ip === ip && given.server);
}

const edit = (from: Record<string, string>, to: Record<string, string>) => ({
  ...Object.fromEntries(Object.keys(from).map((key) => [key, null])),
  ...to,
});
const phaseOf = (site: Site) => site.world.specs.find(({ service }) => service.name === 'web')?.handOver?.phase;

const names = Object.keys(places);
// Dropping the name of a load balancer that the Service has adopted asks for no other.
const pairings = names
  .flatMap((from) => names.map((to) => [from, to] as const))
  .filter(([from, to]) => from !== to && !(from === names[3] && to === names[0]));

describe.each(pairings)('from %s to %s', (from, to) => {
  const asked = edit(places[from]!, places[to]!);

  it('the old address answers until the overlap has ended, whichever step is the last before a crash', () => {
    const site = servedBy(places[from]!);
    const [old] = site.status('web');
    site.annotate('web', { ...asked, move: 'true' });
    for (let step = 0; step < 30; step++) {
      site.pass('web', {}, 1);
      site.pass('first');
      expect([answers(site, old), answers(site, site.status('web')[0])]).toEqual([true, true]);
      if (step === 20) site.heal();
    }
    const [next] = site.status('web');
    expect([phaseOf(site), next === old]).toEqual(['overlap', false]);

    site.now += HOUR;
    site.settle();
    expect([site.status('web'), answers(site, old), answers(site, next)]).toEqual([[next], false, true]);
    expect([phaseOf(site), site.condition('web')?.reason]).toEqual([undefined, 'Served']);
  });

  it('taking the edit back during the overlap returns to the old address', () => {
    const site = servedBy(places[from]!);
    const [old] = site.status('web');
    site.annotate('web', { ...asked, move: 'true' }).settle();
    site.heal().settle();
    // An adopted load balancer is the Service's own by then, so the way back is by name too.
    const own = site.loadBalancers.find(({ ipv4 }) => ipv4.ip === old);
    const back = from === names[0] && to === names[3] ? { [NAME]: own!.name } : edit(places[to]!, places[from]!);
    site.annotate('web', back).settle();
    site.heal().settle();
    site.now += HOUR;
    site.settle();
    expect([site.status('web'), answers(site, old), phaseOf(site)]).toEqual([[old], true, undefined]);
  });
});

describe.each(['a shared load balancer', 'a host', 'an empty load balancer'])('going from its own to %s', (to) => {
  it('needs lotse/move, and changes nothing without it', () => {
    const site = servedBy({});
    const before = site.status('web');
    site.annotate('web', places[to]!).writes = [];
    expect([site.pass('first'), site.writes, site.settle(), site.status('web')]).toEqual([[], [], [], before]);
    expect(site.condition('web')).toMatchObject({ status: 'True', reason: 'MoveRefused' });
    site.nodes.pop();
    expect(site.settle()).toEqual(['removeTarget', 'removeTarget']);
  });

  it('keeps its own for as long as its port is unhealthy there', () => {
    const site = servedBy({});
    const before = site.status('web');
    site.annotate('web', { ...places[to], move: 'true' }).settle();
    site.now += 2 * HOUR;
    expect([site.settle(), site.status('web'), phaseOf(site)]).toEqual([[], before, 'bringUp']);
    expect(site.plan('web').problems).toMatchObject([{ severity: 'blocked', reason: 'TargetsUnhealthy' }]);
  });
});

it("does not end an overlap because Lotse's clock has stepped forwards", () => {
  const site = servedBy({});
  site.annotate('web', { 'floating-ip': 'auto', move: 'true' }).settle();
  site.now += 2 * HOUR;
  site.rest.clockAhead = 2 * HOUR;
  expect([site.settle(), site.plan('web').problems]).toMatchObject([[], [{ retryAt: site.now + HOUR }]]);
});

it('fails an address over while HCCM runs and has overwritten the status', () => {
  const site = servedBy({ 'floating-ip': 'auto' });
  site.rest.pauses = { ...noPauses, hccmPod: 'kube-system/hccm' };
  site.edit('web', { ingress: [{ ip: '192.0.2.99' }] }).editNode(`n${site.floatingIps[1]!.server}`, { ready: false });
  expect(site.settle()).toEqual(['assignAddress']);
});

it('lets no older Service take a port on a shared load balancer that it may not join', () => {
  const site = servedBy({ shared: 'edge' });
  site.add('old', {}, { createdAt: 0 }).settle();
  site.annotate('old', { shared: 'edge' });
  expect([site.pass('web'), site.settle()]).toEqual([[], []]);
});

it('lets a Service leave a shared load balancer without lotse/move, once its own is healthy', () => {
  const site = servedBy({ shared: 'edge' });
  const [old] = site.status('web');
  expect([site.annotate('web', { shared: null }).settle(), site.status('web')]).toEqual([['create'], [old]]);
  expect([site.heal().settle(), answers(site, old), phaseOf(site)]).toEqual([['removeListener'], false, undefined]);
});

describe('an upgrade from 0.2.0', () => {
  const stored = (type: string, value: object) => ({
    type: `lotse/${type}`,
    status: 'True',
    reason: 'Recorded',
    message: JSON.stringify(value),
  });
  const labels = {
    'hcloud-ccm/service-uid': 'uid-web',
    'lotse/cluster': 'ours',
    'lotse/namespace': 'default',
    'lotse/service': 'web',
  };
  const targets = [server(1), server(2), server(3)];
  const applied = (loadBalancer: number, more = {}) => stored('Applied', { loadBalancer, ports: { 80: [] }, ...more });
  const [FIRST, SECOND] = ['192.0.2.11', '192.0.2.12'];

  /** A Service with the conditions and the status that 0.2.0 has left, two minutes into a phase. */
  function upgraded(
    annotations: Record<string, string>,
    state: (since: number, address: object) => object[],
    shown: string[],
  ) {
    const site = new Site();
    site.loadBalancers.push(balancer({ labels, targets, ipv4: { ip: FIRST } }));
    if (LOCATION in annotations) {
      const second = { id: 2, name: 'second', location: 'hel1', labels: { ...labels, 'lotse/replaces': '1' } };
      site.loadBalancers.push(balancer({ ...second, targets, ipv4: { ip: SECOND } }));
    }
    const ownLabels = LOCATION in annotations ? {} : { ...labels, 'lotse/created': 'true' };
    const { id, ip } = site.buy('own', { ip: '203.0.113.9', server: 1, labels: ownLabels });
    const conditions = state(site.now - 2 * MINUTE, { ip, floatingIp: id, auto: true, server: 1 });
    const seed = { conditions, ingress: shown.map((one) => ({ ip: one, ipMode: 'VIP' })) };
    return site.add('web', { ...annotations, move: 'true' }, seed as never);
  }
  const toHelsinki = { [LOCATION]: 'hel1' };
  const ADDRESS = '203.0.113.9';

  it.each<[string, Site, string[], string]>([
    [
      'a move',
      upgraded(toHelsinki, (since) => [applied(2, { move: { partner: 1, since, wasPublished: true } })], [SECOND]),
      ['delete', 'update'],
      SECOND,
    ],
    [
      'a change to an address',
      upgraded(
        { 'floating-ip': 'auto' },
        (since, address) => [applied(1), stored('Addresses', { addresses: [address], balancerReplacedAt: since })],
        [ADDRESS],
      ),
      ['delete'],
      ADDRESS,
    ],
    [
      'a change to a load balancer',
      upgraded(
        {},
        (since, address) => [applied(1), stored('Addresses', { addresses: [{ ...address, replacedAt: since }] })],
        [FIRST, ADDRESS],
      ),
      ['unassignAddress', 'deleteAddress'],
      FIRST,
    ],
  ])('in the overlap of %s writes nothing until that ends on time', (_, site, writes, shown) => {
    const before = site.status('web');
    expect([site.heal().settle(), site.status('web')]).toEqual([[], before]);
    site.now += 58 * MINUTE - 1;
    expect(site.settle()).toEqual([]);
    site.now += 1;
    expect([site.settle(), site.status('web'), phaseOf(site)]).toEqual([writes, [shown], undefined]);
  });

  describe.each<[string, () => Site, string, string]>([
    [
      'a move',
      () =>
        upgraded(toHelsinki, (since) => [applied(1, { move: { partner: 2, since, wasPublished: false } })], [FIRST]),
      FIRST,
      SECOND,
    ],
    [
      'a change to a load balancer',
      () =>
        upgraded(
          {},
          (since, address) => [
            applied(1),
            stored('Addresses', { addresses: [address], balancerAwaitedAt: since, balancerOnTrial: true }),
          ],
          [ADDRESS],
        ),
      ADDRESS,
      FIRST,
    ],
  ])('while %s waits for health', (_, start, old, next) => {
    it('publishes the successor once it is healthy', () => {
      const site = start();
      expect([site.settle(), site.status('web')]).toEqual([[], [old]]);
      expect([site.heal().settle(), site.status('web')[0], phaseOf(site)]).toEqual([[], next, 'overlap']);
    });

    it('gives it up at the deadline that 0.2.0 had', () => {
      const site = start();
      site.settle();
      site.now += 3 * MINUTE;
      expect([site.settle(), site.status('web'), phaseOf(site)]).toEqual([['delete'], [old], 'undone']);
    });
  });

  it('does not try again a move that was given up', () => {
    const site = upgraded(toHelsinki, () => [], [FIRST]);
    site.loadBalancers.pop();
    const undone = { edit: editOf({ members: site.world.specs }, site.world), why: 'It did not serve', move: true };
    site.edit('web', { conditions: [applied(1, { undone })] });
    expect([site.settle(), site.condition('web')?.reason]).toEqual([[], 'ChangeRolledBack']);
  });
});
