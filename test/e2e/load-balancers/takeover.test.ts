// Lotse starts on what HCCM has converged, and writes nothing to Hetzner.
import { afterEach, beforeAll, expect, it } from 'vitest';
import { waitFor, type ServiceOptions } from '../../../testkit/stack/index.js';
import type { LoadBalancer, LoadBalancerSeed } from '../../../simulator/index.js';
import { reaches, resync } from '../../support/observe.js';
import { slow } from '../../support/scale.js';
import { useStack } from '../../support/use-stack.js';
import { FINALIZER, OWNER, userOf, workflowOf } from './support.js';

const stack = useStack();
const user = userOf(stack);
const servers = [101, 102];

interface Converged extends ServiceOptions {
  /** Laid over what HCCM makes without annotations. */
  balancer?: Partial<LoadBalancerSeed>;
  listener?: object | ((uid: string) => object);
  check?: object;
  usePrivateIp?: boolean;
  status?: (balancer: LoadBalancer) => object[];
}

const publicIps = ({ public_net }: LoadBalancer) => [public_net.ipv4.ip, public_net.ipv6.ip];
const entries = (ips: unknown[], ipMode = 'VIP') => ips.map((ip) => ({ ip, ipMode }));
const everyAddress = (balancer: LoadBalancer) => entries([...publicIps(balancer), balancer.private_net[0]?.ip]);

async function converged(name: string, annotations: Record<string, string>, state: Converged = {}) {
  const { balancer: seed, listener, check, usePrivateIp = false, status = everyAddress, ...options } = state;
  const { metadata, spec } = await user.create(name, annotations, options);
  const uid = metadata!.uid!;
  const settings = typeof listener === 'function' ? (listener(uid) as object) : listener;
  const balancer = stack.sim.loadBalancers.add({
    name: annotations.name ?? `a${uid.replaceAll('-', '')}`.slice(0, 32),
    network: stack.network.id,
    services: spec!
      .ports!.filter(({ protocol }) => protocol === 'TCP')
      .map(({ port, nodePort }) => ({
        protocol: 'tcp',
        listen_port: port,
        destination_port: nodePort,
        health_check: { protocol: 'tcp', port: nodePort, ...check },
        ...settings,
      })),
    ...seed,
    labels: { [OWNER]: uid, ...seed?.labels },
    targets: [
      ...(seed?.targets ?? []),
      ...servers.map((id) => ({ type: 'server', server: { id }, use_private_ip: usePrivateIp }) as const),
    ],
  });
  await stack.kube.patchService(name, { metadata: { finalizers: [FINALIZER] } });
  const path = `/api/v1/namespaces/default/services/${name}/status`;
  await stack.kube.patch(path, { status: { loadBalancer: { ingress: status(balancer) } } });
  return balancer;
}

async function expectSilentTakeover(env: NodeJS.ProcessEnv = {}) {
  const snapshot = async () =>
    (await stack.kube.listServices()).map(({ metadata, status }) => ({
      name: metadata!.name!,
      kept: [metadata?.annotations, metadata?.finalizers, status?.loadBalancer],
    }));
  const before = await snapshot();
  stack.sim.log.clear();
  const plan = await user.plan(env);
  expect(plan.changes).toEqual({});
  expect(plan.code).toBe(0);
  expect(plan.objects.flatMap(({ problems }) => problems).filter(({ severity }) => severity !== 'warning')).toEqual([]);

  await stack.lotse.start({ env });
  for (const { name } of before) {
    await reaches(stack, workflowOf(name));
    await resync(stack, workflowOf(name));
    expect(await user.condition(name)).toMatchObject({ status: 'True' });
  }
  await resync(stack, 'node/n1');
  expect(stack.sim.log.writes()).toEqual([]);
  expect(await snapshot()).toEqual(before);
}

beforeAll(async () => {
  await stack.join('n1', { server: { id: 101, labels: { role: 'agent' } } });
  await stack.join('n2', { server: { id: 102 } });
  await stack.lotse.start();
  await user.join();
  await waitFor('the routes', () => stack.sim.networks.get('cluster').routes.length === 2);
  await stack.lotse.stop();
});

afterEach(async () => {
  await user.remove(...(await stack.kube.listServices()).map(({ metadata }) => metadata!.name!));
  await stack.lotse.stop();
  for (const { id } of stack.sim.loadBalancers.list()) stack.sim.loadBalancers.remove(id);
});

it('takes over from HCCM', async () => {
  await converged('plain', {}, { ports: [80, 443, { port: 53, protocol: 'UDP' }] });
  await converged(
    'local',
    {},
    { spec: { externalTrafficPolicy: 'Local', loadBalancerSourceRanges: ['192.0.2.0/24'] } },
  );
  const stale = { balancer: { labels: { [OWNER]: 'of-a-service-long-gone' } } };
  const inherited = await converged('stale', { name: 'stale' }, stale);
  const hostname = { name: 'stale-hostname', hostname: 'www.example' };
  await converged('stale-hostname', hostname, { ...stale, status: () => [{ hostname: 'www.example' }] });
  await converged(
    'by-hand',
    { protocol: 'http', 'health-check-http-path': '/ignored-by-hccm' },
    {
      balancer: { location: 'hel1', load_balancer_type: 'lb21', algorithm: { type: 'least_connections' } },
      listener: { protocol: 'http', proxyprotocol: true, http: { sticky_sessions: true, cookie_name: 'mine' } },
      check: { interval: 7, timeout: 5, retries: 1 },
    },
  );
  await converged(
    'managed',
    {
      protocol: 'https',
      'certificate-type': 'managed',
      'http-managed-certificate-domains': 'b.example,a.example',
      'http-redirect-http': 'true',
      'health-check-protocol': 'http',
      'health-check-interval': '20s',
    },
    {
      ports: [443],
      check: { protocol: 'http', interval: 20 },
      listener(uid) {
        const name = `ccm-managed-certificate-${uid}`;
        const seed = { name, labels: { [OWNER]: uid }, domain_names: ['b.example', 'a.example'] };
        const { id } = stack.sim.certificates.add({ ...seed, type: 'managed' });
        return { protocol: 'https', http: { certificates: [id], redirect_http: true } };
      },
    },
  );
  await converged(
    'internal',
    { 'disable-public-network': 'true', 'use-private-ip': 'true' },
    { usePrivateIp: true, balancer: { public_interface: false }, status: (one) => entries([one.private_net[0]?.ip]) },
  );
  await expectSilentTakeover();

  // As with HCCM, one with a stale label follows Nodes, and outlives its Service.
  await user.told('stale', 'StaleOwnerLabel');
  await user.annotate('stale', { 'node-selector': 'kubernetes.io/hostname=n1' });
  await expect.poll(() => stack.sim.loadBalancers.get(inherited.id).targets).toHaveLength(1);
  await user.remove('stale');
  expect(stack.sim.loadBalancers.get(inherited.id).labels).toMatchObject({
    ...inherited.labels,
    'lotse/service': 'stale',
  });
});

const ingressAnnotations = {
  name: 'ingress',
  location: 'nbg1',
  type: 'lb11',
  'use-private-ip': 'true',
  'disable-private-ingress': 'true',
  'disable-public-network': 'false',
  'ipv6-disabled': 'false',
  'uses-proxyprotocol': 'true',
  'health-check-retries': '3',
};
const terraformed = { ports: [80, 443], usePrivateIp: true, listener: { proxyprotocol: true } };
const privateDefaults = {
  HCLOUD_LOAD_BALANCERS_LOCATION: 'nbg1',
  HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP: 'true',
  HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS: 'true',
};

it('takes over what Terraform made for kube-hetzner', slow, async () => {
  const checks = { 'algorithm-type': 'round_robin', 'health-check-interval': '15s', 'health-check-timeout': '10s' };
  const { id } = await converged(
    'traefik',
    { ...ingressAnnotations, ...checks },
    {
      ...terraformed,
      balancer: {
        location: 'nbg1',
        labels: { provisioner: 'terraform', engine: 'k3s' },
        protection: { delete: true },
        targets: [{ type: 'label_selector', label_selector: { selector: 'role=agent' }, use_private_ip: true }],
      },
      status: (balancer) => entries(publicIps(balancer), 'Proxy'),
    },
  );
  stack.sim.loadBalancers.edit(id, ({ attachment }) => (attachment!.ip = '10.0.255.254'));
  await expectSilentTakeover({ ...privateDefaults, HCLOUD_NETWORK: 'cluster' });
});

it('takes over what Terraform made for hcloud-k8s', slow, async () => {
  const checks = { 'algorithm-type': 'least_connections', 'health-check-interval': '3s', 'health-check-timeout': '3s' };
  stack.sim.loadBalancers.add({
    name: 'kube-api',
    services: [{ protocol: 'tcp', listen_port: 6443, destination_port: 6443 }],
  });
  await converged(
    'nginx',
    { ...ingressAnnotations, ...checks, hostname: 'static.example' },
    {
      ...terraformed,
      balancer: { location: 'nbg1', labels: { role: 'ingress' }, algorithm: { type: 'least_connections' } },
      check: { interval: 3, timeout: 3 },
      status: () => [{ hostname: 'static.example' }],
    },
  );
  await expectSilentTakeover({
    ...privateDefaults,
    HCLOUD_LOAD_BALANCERS_ENABLED: 'true',
    HCLOUD_LOAD_BALANCERS_TYPE: 'lb11',
    HCLOUD_LOAD_BALANCERS_ALGORITHM_TYPE: 'least_connections',
    HCLOUD_LOAD_BALANCERS_DISABLE_IPV6: 'false',
    HCLOUD_LOAD_BALANCERS_DISABLE_PUBLIC_NETWORK: 'false',
    HCLOUD_LOAD_BALANCERS_USES_PROXYPROTOCOL: 'false',
    HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_INTERVAL: '3s',
    HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_TIMEOUT: '3s',
    HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES: '3',
    HCLOUD_LOAD_BALANCERS_PRIVATE_SUBNET_IP_RANGE: '10.0.64.0/25',
  });
});
