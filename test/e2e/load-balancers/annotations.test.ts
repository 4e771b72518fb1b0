// The effect of every annotation, and of every variable that stands in for one.
import { beforeAll, describe, expect, it } from 'vitest';
import { declared } from '../../../plan/service/annotations.js';
import { waitFor, type ServiceOptions } from '../../../testkit/stack/index.js';
import { slow } from '../../support/scale.js';
import { useStack } from '../../support/use-stack.js';
import { inFull, OWNER, portsOf, roomyProject, targetsOn, userOf } from './support.js';

const stack = useStack({ simulator: roomyProject, lotse: { env: { ROBOT_ENABLED: 'true' } } });
const user = userOf(stack);
const ids = { n1: 101, n2: 102, certificates: [201, 202], primaryIpv4: 301, primaryIpv6: 302 };
const robotIps = { ipv4: '198.18.200.1', ipv6: '2001:db8:200::1' };

async function look(name: string) {
  const service = await stack.kube.getService(name);
  const uid = service?.metadata?.uid;
  const balancer = stack.sim.loadBalancers.list().find((one) => one.labels[OWNER] === uid || one.name === name);
  const listener = balancer?.services[0];
  const isOwn = ({ body }: { body: unknown }) => JSON.stringify(body).includes(uid!);
  const request = stack.sim.log.requests({ method: 'POST', path: '/load_balancers', when: isOwn })[0]?.body;
  return {
    balancer,
    listener,
    check: listener?.health_check,
    creation: request as Record<string, unknown> | undefined,
    certificate: stack.sim.certificates.find(listener?.http?.certificates?.[0] ?? 0),
    ingress: service?.status?.loadBalancer?.ingress,
    reason: service?.status?.conditions?.find(({ type }) => type === 'lotse/Served')?.reason,
  };
}

type View = Awaited<ReturnType<typeof look>>;

interface Setup {
  /** Annotations that the Service has from the start. */
  given?: Record<string, string>;
  service?: ServiceOptions;
  /** It is read only when the load balancer is made. */
  atCreation?: true;
}

type Case = [key: string, value: string, read: (view: View) => unknown, expected: unknown, setup?: Setup];

const http = { given: { protocol: 'http' } };
const https = { given: { protocol: 'https', 'http-certificates': 'first' } };
const httpCheck = { given: { 'health-check-protocol': 'http' } };
const managed = {
  given: { protocol: 'https', 'certificate-type': 'managed', 'http-managed-certificate-domains': 'a.example' },
};
const privately = { given: { 'use-private-ip': 'true' } };
const robot = { given: { 'node-selector': 'robot' } };
const atCreation = true;
const ports = (count: number) => ({ ports: Array.from({ length: count }, (_, index) => 80 + index) });
const areTargetsPrivate = ({ balancer }: View) => balancer?.targets.map((one) => 'server' in one && one.use_private_ip);
const shown = (part: string) => (view: View) => view.ingress?.some(({ ip }) => ip?.startsWith(part));
const privateIp = ({ balancer }: View) => balancer?.private_net[0]?.ip;

// prettier-ignore
const cases: Case[] = [
  ['name', 'front', (v) => v.balancer?.name, 'front'],
  ['type', 'LB21', (v) => v.balancer?.load_balancer_type.name, 'lb21'],
  ['location', 'hel1', (v) => v.balancer?.location.name, 'hel1', { atCreation }],
  ['network-zone', 'eu-central', (v) => v.creation?.network_zone ?? v.reason, 'eu-central', { atCreation, given: { location: '' } }],
  ['algorithm-type', 'Least_Connections', (v) => v.balancer?.algorithm.type, 'least_connections'],
  ['disable-public-network', 'true', (v) => v.balancer?.public_net.enabled, false, privately],
  ['private-ipv4', '10.0.5.5', privateIp, '10.0.5.5'],
  ['private-subnet-ip-range', '10.0.200.0/24', (v) => privateIp(v)?.slice(0, 9), '10.0.200.', { atCreation }],
  ['ipv4-rdns', 'four.example', (v) => v.balancer?.public_net.ipv4.dns_ptr, 'four.example'],
  ['ipv6-rdns', 'six.example', (v) => v.balancer?.public_net.ipv6.dns_ptr, 'six.example'],
  ['use-private-ip', 'True', areTargetsPrivate, [true, true]],
  ['node-selector', 'kubernetes.io/hostname in (n2, n9)', (v) => targetsOn(v.balancer), [ids.n2]],
  ['hostname', 'www.example', (v) => v.ingress, [{ hostname: 'www.example' }]],
  ['disable-private-ingress', '1', shown('10.'), false],
  ['ipv6-disabled', 'true', shown('2001:'), false],
  ['http-managed-certificate-name', 'site', (v) => v.certificate?.name, 'site', managed],
  ['http-managed-certificate-domains', 'b.example, A.example', (v) => v.certificate?.domain_names, ['a.example', 'b.example'], managed],
  ['http-managed-certificate-acme-staging', 'true', (v) => v.certificate?.labels['HC-Use-Staging-CA'], 'true', managed],
  ['protocol', 'HTTP', (v) => v.listener?.protocol, 'http'],
  ['uses-proxyprotocol', 'true', (v) => [v.listener?.proxyprotocol, v.ingress?.[0]?.ipMode], [true, 'Proxy']],
  ['http-cookie-name', 'crumb', (v) => v.listener?.http?.cookie_name, 'crumb', http],
  ['http-cookie-lifetime', '1h', (v) => v.listener?.http?.cookie_lifetime, 3600, http],
  ['http-timeout-idle', '120', (v) => v.listener?.http?.timeout_idle, 120, http],
  ['http-sticky-sessions', 'true', (v) => v.listener?.http?.sticky_sessions, true, http],
  ['http-redirect-http', 'true', (v) => v.listener?.http?.redirect_http, true, https],
  ['certificate-type', 'managed', (v) => v.certificate?.type, 'managed', { given: { ...https.given, 'http-managed-certificate-domains': 'c.example' } }],
  ['http-certificates', 'first, 202', (v) => v.listener?.http?.certificates, ids.certificates, https],
  ['health-check-protocol', 'https', (v) => [v.check?.protocol, v.check?.http?.tls], ['http', true]],
  ['health-check-port', '8081', (v) => v.check?.port, 8081],
  ['health-check-interval', '5s', (v) => v.check?.interval, 5],
  ['health-check-timeout', '4', (v) => v.check?.timeout, 4],
  ['health-check-retries', '5', (v) => v.check?.retries, 5],
  ['health-check-http-domain', 'check.example', (v) => v.check?.http?.domain, 'check.example', httpCheck],
  ['health-check-http-path', '/ready', (v) => v.check?.http?.path, '/ready', httpCheck],
  ['health-check-http-validate-certificate', 'true', (v) => v.check?.http?.tls, true, httpCheck],
  ['http-status-codes', '200, 4??', (v) => v.check?.http?.status_codes, ['200', '4??'], httpCheck],
  ['id', '1', (v) => v.reason, 'SettingIgnored', { atCreation }],
  ['ipv4', '192.0.2.1', (v) => [v.reason, shown('192.0.2.1')(v)], ['SettingIgnored', false], { atCreation }],
  ['ipv6', 'fd00::1', (v) => [v.reason, shown('fd00')(v)], ['SettingIgnored', false], { atCreation }],

  ['lotse/shared', 'edge', (v) => v.balancer?.labels['lotse/shared'], 'edge'],
  ['lotse/guest', 'true', (v) => [v.balancer?.labels, v.reason], [{}, 'Served'], { given: { name: 'lotse-guest' } }],
  ['lotse/take-over', 'true', (v) => v.reason, 'Served', { given: { name: 'lotse-take-over' } }],
  ['lotse/delete-protection', 'true', (v) => v.balancer?.protection.delete, true],
  ['lotse/primary-ipv4', 'four', (v) => v.balancer?.public_net.ipv4.id, ids.primaryIpv4, { atCreation }],
  ['lotse/primary-ipv6', '302', (v) => v.balancer?.public_net.ipv6.id, ids.primaryIpv6, { atCreation }],
  ['lotse/labels', 'team=web, tier = 1', (v) => [v.balancer?.labels.team, v.balancer?.labels.tier], ['web', '1']],
  ['lotse/max-type', 'lb31', (v) => [v.balancer?.load_balancer_type.name, v.balancer?.services.length], ['lb21', 6], { service: ports(6) }],
  ['lotse/target-selector', 'role=ingress', (v) => targetsOn(v.balancer), ['role=ingress']],
  ['lotse/robot-target-family', 'ipv6', (v) => targetsOn(v.balancer), [robotIps.ipv6], robot],
  ['lotse/local-traffic', 'false', (v) => [v.check?.protocol, v.check?.http?.path], ['tcp', undefined], { atCreation, service: { spec: { externalTrafficPolicy: 'Local' } } }],
  ['lotse/strict-source-ranges', 'false', (v) => [v.reason, portsOf(v.balancer)], ['SourceRangesNotEnforced', [443]], { service: { spec: { loadBalancerSourceRanges: ['192.0.2.0/24'] } } }],
];

const nameFor = (key: string) => key.toLowerCase().replace(/[/_]/g, '-');
const scopeOf = (key: string) => declared.find(([, one]) => one.key in inFull({ [key]: '' }))?.[1].scope;

async function create(name: string, annotations: Record<string, string>, { given, service }: Setup = {}) {
  await user.create(name, { 'node-selector': '!robot', ...given, ...annotations }, { ports: [443], ...service });
}

async function settled(name: string): Promise<View> {
  const passing = [undefined, 'CertificatePending', 'Creating'];
  await waitFor(name, async () => !passing.includes((await look(name)).reason), {
    timeoutMs: 150_000,
    intervalMs: 200,
  });
  return look(name);
}

beforeAll(async () => {
  const { sim } = stack;
  sim.budget.set({ limit: 100_000, remaining: 100_000 });
  sim.networks.edit(stack.network.id, ({ subnets }) => (subnets[0]!.ip_range = '10.0.0.0/17'));
  for (const third of [200, 201, 202]) sim.networks.addSubnet(stack.network.id, { ip_range: `10.0.${third}.0/24` });
  sim.certificates.add({ name: 'first', id: ids.certificates[0] });
  sim.certificates.add({ name: 'second', id: ids.certificates[1] });
  sim.primaryIps.add({ name: 'four', id: ids.primaryIpv4, labels: { 'lotse/allow': 'default' } });
  sim.primaryIps.add({ name: 'six', id: ids.primaryIpv6, type: 'ipv6', labels: { 'lotse/allow': 'default' } });
  sim.loadBalancers.add({ name: 'lotse-take-over', labels: { [OWNER]: 'unknown', 'lotse/allow': 'default' } });

  const { server_number } = sim.robot.add({ server_ip: robotIps.ipv4, server_ipv6_net: '2001:db8:200::' });
  const addresses = Object.values(robotIps).map((address) => ({ type: 'ExternalIP', address }));
  const node = { providerID: `hrobot://${server_number}`, tainted: false, labels: { robot: 'yes' }, addresses };
  await stack.kube.createNode('r1', node);
  for (const name of ['n1', 'n2'] as const)
    await stack.join(name, { server: { id: ids[name], labels: { role: 'ingress' } } });
  await stack.lotse.start();
  await user.join();
});

describe('the annotation', () => {
  const before = new Map<string, View>();

  beforeAll(async () => {
    for (const [key, value, , , setup] of cases)
      await create(nameFor(key), setup?.atCreation ? { [key]: value } : {}, setup);
    for (const [key] of cases) before.set(key, await settled(nameFor(key)));
    for (const [key, value] of cases) await user.annotate(nameFor(key), { [key]: value });
  });

  it.each(cases)('%s: "%s" has its effect', async (key, _value, read, expected, setup) => {
    if (!setup?.atCreation) expect(read(before.get(key)!)).not.toEqual(expected);
    await expect.poll(async () => read(await look(nameFor(key)))).toEqual(expected);
  });

  it('lotse/retain keeps the load balancer', async () => {
    const { id } = await user.serve('retained', { 'lotse/retain': 'true', 'node-selector': '!robot' });
    await user.remove('retained');
    expect(stack.sim.loadBalancers.get(id).services).toEqual([]);
  });

  it('has a case here, whichever is declared', () => {
    // These act on a change under way, so traffic.test.ts has their cases, as pause.test.ts has its own.
    const overTime = ['change-timeout', 'allow-empty', 'drain-cordoned', 'roll-back', 'move', 'move-overlap'];
    // These replace the load balancer, and have their cases in addresses.test.ts.
    const addresses = ['floating-ip', 'failover-ip', 'address-follows'];
    const keys = [
      ...cases.map(([key]) => key),
      ...['retain', 'paused', ...overTime, ...addresses].map((name) => `lotse/${name}`),
    ];
    const tested = inFull(Object.fromEntries(keys.map((key) => [key, ''])));
    expect(Object.keys(tested).sort()).toEqual(declared.map(([, { key }]) => key).sort());
    expect(Object.keys(tested).filter((key) => !key.startsWith('lotse/'))).toHaveLength(39);
  });

  describe('once removed,', () => {
    // An HTTPS listener cannot be without certificates, so they have no default to return to.
    const undone = cases.filter(([key]) => scopeOf(key) === 'listener' && key !== 'http-certificates');
    undone.push(
      ...cases.filter(([key]) => ['lotse/labels', 'lotse/target-selector', 'lotse/local-traffic'].includes(key)),
    );
    const kept = cases.filter(([key]) => ['type', 'disable-public-network', 'algorithm-type', 'name'].includes(key));

    beforeAll(async () => {
      for (const [key] of undone) await user.annotate(nameFor(key), { [key]: null });
    });

    it.each(undone)('%s is undone', async (key, _value, read) => {
      await expect.poll(async () => read(await look(nameFor(key)))).toEqual(read(before.get(key)!));
    });

    it.each(kept)('%s stays', async (key, _value, read, expected) => {
      await user.annotate(nameFor(key), { [key]: null, hostname: 'later.example' });
      await expect.poll(() => user.ingress(nameFor(key))).toEqual([{ hostname: 'later.example' }]);
      expect(read(await look(nameFor(key)))).toEqual(expected);
    });
  });
});

type Variable = [name: string, value: string, expected: unknown, annotated: string, overridden: unknown];

// prettier-ignore
const variables: Variable[] = [
  ['HCLOUD_LOAD_BALANCERS_TYPE', 'lb21', 'lb21', '', 'lb11'],
  ['HCLOUD_LOAD_BALANCERS_LOCATION', 'nbg1', 'nbg1', 'hel1', 'hel1'],
  ['HCLOUD_LOAD_BALANCERS_ALGORITHM_TYPE', ' Least_Connections ', 'least_connections', 'round_robin', 'round_robin'],
  ['HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP', 'true', [true, true], 'false', [false, false]],
  ['HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS', 'true', false, 'false', true],
  ['HCLOUD_LOAD_BALANCERS_DISABLE_IPV6', 'true', false, 'false', true],
  ['HCLOUD_LOAD_BALANCERS_USES_PROXYPROTOCOL', 'true', [true, 'Proxy'], 'false', [false, 'VIP']],
  ['HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_INTERVAL', '20s', 20, '30s', 30],
  ['HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_TIMEOUT', '7s', 7, '8s', 8],
  ['HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES', '2', 2, '4', 4],
  ['HCLOUD_LOAD_BALANCERS_PRIVATE_SUBNET_IP_RANGE', '10.0.201.0/24', '10.0.201.', '10.0.202.0/24', '10.0.202.'],
  ['LOTSE_LOAD_BALANCERS_ROBOT_TARGET_FAMILY', 'ipv6', [robotIps.ipv6], 'ipv4', [robotIps.ipv4]],
];

// These would get in the way of the ones above.
// prettier-ignore
const otherVariables: Variable[] = [
  // The network is in eu-central, so the annotation shows by being refused.
  ['HCLOUD_LOAD_BALANCERS_NETWORK_ZONE', 'eu-central', 'eu-central', 'us-east', 'InvalidLocation'],
  ['HCLOUD_LOAD_BALANCERS_DISABLE_PUBLIC_NETWORK', 'true', false, 'false', true],
  ['LOTSE_LOAD_BALANCERS_LOCAL_TRAFFIC', 'false', ['tcp', undefined], 'true', ['http', '/healthz']],
  ['LOTSE_LOAD_BALANCERS_MAX_TYPE', 'lb31', ['lb21', 6], '', ['lb11', 5]],
  ['LOTSE_LOAD_BALANCERS_STRICT_SOURCE_RANGES', 'false', ['SourceRangesNotEnforced', [443]], 'true', ['SourceRangesRefused', undefined]],
];

function caseOf(variable: string): Case {
  const { key } = declared.find(([, one]) => one.variable === variable)![1];
  return cases.find(([short]) => key in inFull({ [short]: '' }))!;
}

async function startAnewWith(env: NodeJS.ProcessEnv) {
  await stack.lotse.stop();
  for (const { metadata } of await stack.kube.listServices()) {
    await stack.kube.patchService(metadata!.name!, { metadata: { finalizers: null } });
    await stack.kube.deleteService(metadata!.name!);
  }
  await stack.temporal.wipe();
  await stack.lotse.start({ env: { HCLOUD_LOAD_BALANCERS_LOCATION: undefined, ...env } });
}

describe.each([
  { group: variables, common: {} },
  { group: otherVariables, common: { 'disable-public-network': 'false' } },
])('the variable', slow, ({ group, common }) => {
  beforeAll(async () => {
    await startAnewWith(Object.fromEntries(group.map(([name, value]) => [name, value])));
    for (const [name, , , annotated] of group) {
      const [key, , , , setup] = caseOf(name);
      const given = Object.fromEntries(
        Object.entries({ ...common, ...setup?.given }).filter(([other]) => other !== key),
      );
      await create(nameFor(name), {}, { ...setup, given });
      await create(`${nameFor(name)}-beaten`, { [key]: annotated }, { ...setup, given });
    }
  });

  it.each(group)(
    '%s is the default, and the annotation beats it',
    async (name, _value, expected, _text, overridden) => {
      const read = caseOf(name)[2];
      expect(read(await settled(nameFor(name)))).toEqual(expected);
      expect(read(await settled(`${nameFor(name)}-beaten`))).toEqual(overridden);
    },
  );
});

// All of Lotse's own are made in one way, which test/plan/load-balancer/spec.test.ts tries for each.
it("has a case for every one of HCCM's variables", () => {
  const ofHccm = (names: string[]) => names.filter((name) => name.startsWith('HCLOUD_')).sort();
  const tested = [...variables, ...otherVariables].map(([name]) => name);
  expect(ofHccm(tested)).toEqual(ofHccm(declared.flatMap(([, { variable }]) => variable ?? [])));
});
