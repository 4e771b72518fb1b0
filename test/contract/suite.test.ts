import { describe, expect, test } from 'vitest';
import { exitCode } from '../../testkit/contract/suite.js';
import { contents, hurryActions, only, output, run, sim, triedIds, useStoppedClock } from './support.js';

useStoppedClock();

const creations = (kind = '\\w+') => sim.log.requests({ method: 'POST', path: new RegExp(`^/${kind}$`) });
const oneOfEachKind = only('name-filter', 'certificate-in-use', 'primary-ip-survives');

test('the simulator bears out every guess, within the quote, with all labelled and nothing left', async () => {
  const findings = await run();

  const others = findings.filter(({ id, verdict }) => triedIds.includes(id) && verdict !== 'confirmed');
  expect(others).toEqual([]);
  expect(exitCode(findings)).toBe(0);
  expect(output.at(-1)).toBe(`${triedIds.length} confirmed, 0 refuted, ${findings.length - triedIds.length} not tried`);
  expect(output.join('\n')).toMatch(/^not tried +certificate-pending: .*\n +it needs a domain on Hetzner DNS$/m);

  expect(['servers', 'load_balancers', 'primary_ips'].map((kind) => creations(kind).length)).toEqual([2, 4, 2]);
  for (const { body } of creations()) expect(body).toHaveProperty(['labels', 'lotse/contract']);
  expect(contents(sim)).toEqual([]);
  expect(sim.log.requests({ api: 'robot' })).toEqual([]);
  expect(sim.log.requests().length).toBeLessThan(1000);
});

describe('before it writes', () => {
  test("it states the cost at the API's prices, and a refusal ends it", async () => {
    sim.catalog.currency = 'USD';
    const price = (types: { name: string; prices: { price_hourly: object }[] }[], name: string, gross: string) => {
      for (const one of types.find((type) => type.name === name)!.prices) one.price_hourly = { net: '0', gross };
    };
    price(sim.catalog.serverTypes, 'cx33', '0.0020');
    price(sim.catalog.serverTypes, 'cax11', '0.0001');
    sim.catalog.serverTypes.find(({ name }) => name === 'cax11')!.locations[0]!.available = false;
    price(sim.catalog.loadBalancerTypes, 'lb11', '0.0100');
    price(sim.catalog.loadBalancerTypes, 'lb21', '0.0300');

    let shown = '';
    const consents = async () => ((shown = output.join('\n')), false);
    await expect(run({ consents })).rejects.toThrow('Nothing was changed');
    expect(shown).toContain('2 x 0.0020 USD  server cx33');
    expect(shown).toContain('4 x 0.0100 USD  load balancer lb11');
    expect(shown).toContain('at most 0.0750 USD');
    expect(sim.log.writes()).toEqual([]);
  });

  const listed = (kind: string) => () =>
    sim.faults.editReply({ path: `/${kind}` }, (body) => body[kind].push({ id: 1, name: 'theirs', labels: {} }));

  test.each([
    ['servers', () => sim.servers.add({ name: 'theirs' })],
    ['networks', () => sim.networks.add({ name: 'theirs' })],
    ['load_balancers', () => sim.loadBalancers.add({ name: 'theirs', load_balancer_type: 'lb11', location: 'fsn1' })],
    ['certificates', () => sim.certificates.add({ name: 'theirs' })],
    ['primary_ips', () => sim.primaryIps.add({ name: 'theirs' })],
    ...['volumes', 'floating_ips', 'firewalls', 'placement_groups', 'ssh_keys', 'zones', 'images'].map(
      (kind) => [kind, listed(kind)] as const,
    ),
  ])('it refuses a project with %s', async (kind, fill) => {
    fill();
    await expect(run()).rejects.toThrow(`The project is not empty (${kind}: 1, such as theirs)`);
    expect(sim.log.writes()).toEqual([]);
  });

  test('it refuses a project that was filled while the question stood', async () => {
    const consents = async () => Boolean(sim.servers.add({ name: 'theirs' }));
    await expect(run({ consents })).rejects.toThrow('not empty');
    expect(sim.log.writes()).toEqual([]);
  });

  test.each([
    ['a list fails', () => void sim.faults.error({ path: '/volumes' }, { status: 404 }), /GET \/volumes.*not_found/],
    ['a price is missing', () => void (sim.catalog.loadBalancerTypes = []), /no load balancer type with a price/],
    ['the location is unknown', () => ({ location: 'mars' }), /--location mars is unknown. Take one of fsn1, /],
    ['the token is wrong', () => ({ token: 'wrong' }), /unauthorized.*CONTRACT_TOKEN/],
  ])('it stops if %s', async (_, arrange, message) => {
    await expect(run(arrange())).rejects.toThrow(message);
    expect(sim.log.writes()).toEqual([]);
  });
});

describe('what says nothing about a guess', () => {
  test.each([429, 500, 503])('HTTP %i is no refutation', async (status) => {
    sim.faults.error({ path: '*/delete_route' }, { status });
    const findings = await run(only('route-missing', 'page-size'));
    expect(findings.map(({ verdict }) => verdict)).toEqual(['not tried', 'confirmed']);
    expect(findings[0]!.detail).toContain('delete_route');
    expect(exitCode(findings)).toBe(1);
  });

  test('an action that ends at once settles nothing about locks', async () => {
    hurryActions();
    const findings = await run(only('busy-network'));
    expect(findings).toMatchObject([{ verdict: 'not tried', detail: 'the action ended too soon' }]);
    expect(exitCode(findings)).toBe(0);
  });

  test('a server that never answers settles nothing about health', async () => {
    sim.loadBalancers.failChecks(() => true);
    expect(await run(only('health-after-update'))).toMatchObject([{ verdict: 'not tried' }]);
  });

  test('a token that may not write ends the run at its first write', async () => {
    sim.faults.error({ method: 'POST' }, { status: 403 });
    await expect(run()).rejects.toThrow('a token that may read and write');
    expect(sim.log.writes()).toHaveLength(1);
  });
});

describe('the clean-up', () => {
  test.each(['networks', 'servers', 'load_balancers', 'certificates', 'primary_ips'])(
    'follows an interrupt during the creation of %s',
    async (kind) => {
      const interrupt = new AbortController();
      sim.log.onEffect(({ path }) => path === `/${kind}` && interrupt.abort(new Error('interrupted')));
      await expect(run({ ...oneOfEachKind, signal: interrupt.signal })).rejects.toThrow('interrupted');
      expect(creations().at(-1)).toMatchObject({ path: `/${kind}`, tookEffect: true });
      expect(contents(sim)).toEqual([]);
    },
  );

  test('finds a server whose creation got no reply, which is not repeated', async () => {
    sim.faults.drop({ method: 'POST', path: '/servers' }, 'after');
    const findings = await run(only('name-filter', 'target-missing'));
    expect(findings).toMatchObject([{ failed: true }, { failed: true }]);
    expect(creations('servers')).toMatchObject([{ tookEffect: true }]);
    expect(contents(sim)).toEqual([]);
  });

  test('sits out failed requests and failed actions', async () => {
    sim.faults.error({ method: 'DELETE', path: '/networks/*', times: 3 }, { status: 503 });
    sim.faults.failAction({ method: 'DELETE', path: '/servers/*', times: 1 });
    await run(oneOfEachKind);
    expect(contents(sim)).toEqual([]);
  });

  test('names what it cannot remove, and removes the rest', async () => {
    sim.faults.error({ method: 'DELETE', path: '/servers/*' }, { status: 423, code: 'protected' });
    await expect(run(oneOfEachKind)).rejects.toThrow(/may still cost money: servers\/\d+ \(.*\): protected.*"clean"/);
    expect(contents(sim)).toEqual([sim.servers.list()[0]!.name]);
  });

  test("leaves what is not this run's, even if the API ignores the label selector", async () => {
    sim.log.onEffect(() => {
      if (sim.servers.find('theirs')) return;
      sim.servers.add({ name: 'theirs' });
      sim.servers.add({ name: 'other-run', labels: { 'lotse/contract': 'other' } });
      sim.faults.editReply({ path: '/servers' }, (body) => (body.servers = sim.servers.list()));
    });
    await run(only('route-missing'));
    expect(contents(sim)).toEqual(['theirs', 'other-run']);
  });
});
