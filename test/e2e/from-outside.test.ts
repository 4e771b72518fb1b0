// The commands as a laptop or a CI job runs them, with a kubeconfig and little else.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { serviceSchema, type Service } from '../../kube/objects.js';
import { applyManifests } from '../../plan/what-if/apply.js';
import type { ServiceManifest } from '../../plan/what-if/manifests.js';
import { groupsFile, poolEnv, setGroups } from '../../testkit/pools/groups.js';
import { createLotse } from '../../testkit/stack/lotse.js';
import { reservePort } from '../../testkit/stack/ports.js';
import { startKubelet } from '../support/kubelet.js';
import { accountWith, json } from '../support/operate.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ embedded: true });
const prefix = 'load-balancer.hetzner.cloud/';
const http = { name: 'http', port: 80 };

function service(name: string, spec: object, annotations = {}) {
  const metadata = { name, annotations };
  return { apiVersion: 'v1', kind: 'Service', metadata, spec: { type: 'LoadBalancer', ports: [http], ...spec } };
}

function reader(name: string, resources: string[]) {
  return accountWith(stack, name, [{ apiGroups: ['*'], resources, verbs: ['get', 'list'] }]);
}

beforeAll(async () => {
  await stack.join('n1');
  await stack.kube.apply([service('web', {})]);
  await stack.lotse.start();
  const patience = { timeout: 60_000, interval: 300 };
  await vi.waitUntil(async () => (await stack.kube.getService('web'))?.status?.loadBalancer?.ingress, patience);
  await vi.waitUntil(async () => (await stack.lotse.exec(['plan', ...stack.lotse.args])).code === 0, patience);
});

describe('plan -f', () => {
  test('shows old and new, traffic, addresses and prices, with read access alone', async () => {
    const { lotse, sim, kube } = stack;
    const args = [...lotse.args, `--kubeconfig=${await reader('ci', ['nodes', 'services'])}`, '--context=lotse-stack'];
    const dir = join(stack.dir, 'manifests');
    mkdirSync(join(dir, 'shared'), { recursive: true });
    const write = (name: string, content: object) => writeFileSync(join(dir, name), JSON.stringify(content));
    write('web.json', service('web', {}));
    expect(await lotse.exec(['plan', '-f', dir, ...args])).toMatchObject({ code: 0 });

    const edits = { type: 'lb21', 'uses-proxyprotocol': 'true', hostname: 'web.example' };
    write('web.json', service('web', {}, Object.fromEntries(Object.entries(edits).map(([k, v]) => [prefix + k, v]))));
    for (const port of [81, 82]) {
      write(`shared/${port}.yml`, service(`s${port}`, { ports: [{ port }] }, { 'lotse/shared': 'edge' }));
    }
    const before = await kube.listServices();
    sim.log.clear();
    const { code, stdout } = await lotse.exec(['plan', '-f', dir, ...args]);
    expect(stdout).toMatch(/type to lb21\n +type: lb11 -> lb21\n +price: 7\.50 -> [\d.]+ EUR a month/);
    expect(stdout).toMatch(/update listener 80: .*\[COSTS TRAFFIC\]\n +proxyProtocol: false -> true/);
    expect(stdout).toMatch(/\[CHANGES ADDRESS\]\n +addresses: .+ -> web\.example/);
    expect(stdout).toMatch(/service\/default\/s81\n.*create .* 2 listeners.*\n( {6}.*\n)+ +price: 0\.00 -> 7\.50 EUR/);
    expect(stdout).toMatch(
      /port 82: tcp to node port (\d+)\n +health check: tcp on port \1.*\n +targets.*: n1 \(server/,
    );
    // One lb11 comes, for both who share it, and one becomes an lb21.
    expect(stdout).toContain(`Price: +${/7\.50 -> ([\d.]+)/.exec(stdout)![1]} EUR a month`);
    expect(code).toBe(2);

    const chart = new URL('../fixtures/what-if/chart.yaml', import.meta.url).pathname;
    expect((await json(lotse, ['plan', '-f', chart, '-n', 'shop', ...args])).data).toMatchObject({
      cluster: { context: 'lotse-stack' },
      currency: 'EUR',
      objects: [
        {
          key: 'shop/shop',
          changes: [
            { removal: false },
            { monthlyPrice: { loadBalancer: 'shop' }, creates: { listeners: [{ port: 443 }, { port: 80 }] } },
          ],
        },
      ],
    });
    expect(sim.log.writes()).toEqual([]);
    expect(await kube.listServices()).toEqual(before);
  });

  test('exits 1 if a Service that it was given is blocked', async () => {
    const file = join(stack.dir, 'blocked.json');
    writeFileSync(file, JSON.stringify(service('web', {}, { [`${prefix}algorithm-type`]: 'random' })));
    expect(await json(stack.lotse, ['plan', '-f', file, ...stack.lotse.args])).toMatchObject({
      code: 1,
      data: { refused: ['service/default/web'] },
    });
  });

  test('refuses an empty pipe', async () => {
    expect(await stack.lotse.exec(['plan', '-f', '-', ...stack.lotse.args])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no Kubernetes object in standard input'),
    });
  });

  test('keeps and hands out the node ports that the API server does', async () => {
    const balanced = { loadBalancerClass: 'example.com/other' };
    const edits = [
      { type: 'ClusterIP' },
      { ...balanced, allocateLoadBalancerNodePorts: false },
      { ...balanced, ports: [http, { name: 'tls', port: 443 }], externalTrafficPolicy: 'Local' },
      { ...balanced, ports: [http, { name: 'tls', port: 8443 }], externalTrafficPolicy: 'Local' },
      {
        ...balanced,
        ports: [
          { name: 'renamed', port: 80 },
          { name: 'dns', port: 53, protocol: 'UDP' },
        ],
      },
      { ...balanced, ports: [{ name: 'other', port: 8080 }] },
    ];
    let live: Service[] = [];
    const portsOf = ({ ports, healthCheckNodePort }: Service) => [
      ...ports.map((one) => one.nodePort),
      healthCheckNodePort,
    ];
    for (const edit of edits) {
      const manifest = service('ports', edit);
      const [planned] = applyManifests([{ ...manifest, file: '' } as ServiceManifest], live, 'default', 0).services;
      const stored = serviceSchema.parse((await stack.kube.apply([manifest]))[0]);
      const fates = (one: Service) =>
        portsOf(one).map((port) => port && (live.flatMap(portsOf).includes(port) ? port : 'new'));
      expect(fates(planned!), JSON.stringify(edit)).toEqual(fates(stored));
      live = [stored];
    }
  });
});

describe('--from-cluster', () => {
  const bare = { HCLOUD_TOKEN: undefined, HCLOUD_NETWORK: undefined, HCLOUD_LOAD_BALANCERS_LOCATION: undefined };
  const key = (name: string, optional = false) => ({ secretKeyRef: { name: 'hcloud', key: name, optional } });
  const admin = () => ['--from-cluster', `--kubeconfig=${stack.cluster.kubeconfig}`];

  function deploy(name: string, container: object, { replicas = 1, volumes = [] as object[] } = {}) {
    const labels = { app: name };
    const template = { metadata: { labels }, spec: { containers: [{ name, image: name, ...container }], volumes } };
    const spec = { replicas, selector: { matchLabels: labels }, template };
    const stringData = { token: stack.sim.token, network: 'cluster' };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'hcloud' }, stringData };
    const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
    return stack.kube.apply([secret, deployment], { namespace: 'kube-system' });
  }
  const hccm = (network = 'network', replicas = 1) => {
    const env = [
      { name: 'HCLOUD_TOKEN', valueFrom: key('token') },
      { name: 'HCLOUD_NETWORK', valueFrom: key(network) },
      { name: 'ROBOT_USER', valueFrom: key('robot-user', true) },
      { name: 'PODS', value: '10.244.0.0/16' },
    ];
    const command = ['/bin/hcloud-cloud-controller-manager', '--kubeconfig', '/etc/none', '--cluster-cidr=$(PODS)'];
    return deploy('hcloud-cloud-controller-manager', { command, env }, { replicas });
  };

  test("takes HCCM's flags, variables and Secret over this machine's", async () => {
    await hccm();
    const { code, data } = await json(stack.lotse, ['doctor', ...admin()], { ...bare, HCLOUD_TOKEN: 'another' });
    const levels = Object.fromEntries(data.map((one: { check: string; level: string }) => [one.check, one.level]));
    expect(levels).toMatchObject({ token: 'ok', network: 'ok', 'cluster-cidr': 'warning', rbac: 'warning' });
    expect({ code, hccm: levels.hccm }).toEqual({ code: 2, hccm: 'failed' });
  });

  test('needs the values of a Secret that it may not read from this machine', async () => {
    const kubeconfig = await reader('no-secrets', ['nodes', 'services', 'deployments', 'daemonsets']);
    const args = ['plan', '--from-cluster', `--kubeconfig=${kubeconfig}`];
    expect(await stack.lotse.exec(args, bare)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('HCLOUD_TOKEN comes from the key "token" of "hcloud"'),
    });
    expect(await stack.lotse.exec(args)).toMatchObject({ code: 0 });
  });

  test.each(['plan', 'doctor'])('%s shows no token that has got into another variable', async (command) => {
    await hccm('token');
    const { stdout, stderr } = await stack.lotse.exec([command, ...admin()], bare);
    expect(stdout + stderr).toContain('HCLOUD_NETWORK is <token of Secret hcloud>');
    expect(stdout + stderr).not.toContain(stack.sim.token);
  });

  test('is the default of `kubectl lotse`, which never starts a controller by itself', async () => {
    await hccm();
    const entry = join(stack.dir, 'kubectl-lotse');
    symlinkSync(fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url)), entry);
    const plugin = await createLotse(stack.dir, stack.lotse, { entry, env: bare });
    expect(await plugin.exec(['plan', `--kubeconfig=${stack.cluster.kubeconfig}`])).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Settings from deployment/hcloud-cloud-controller-manager'),
    });
    expect(await plugin.exec([])).toMatchObject({ code: 1, stderr: expect.stringMatching(/^Usage: kubectl lotse /) });
  });

  test('prefers a running Lotse to a stopped HCCM, and reads its mounted credentials', async () => {
    await hccm('token', 0);
    const env = [
      { name: 'HCLOUD_TOKEN_FILE', value: '/etc/lotse/HCLOUD_TOKEN' },
      { name: 'HCLOUD_NETWORK', value: 'cluster' },
    ];
    const sources = [{ secret: { name: 'hcloud', items: [{ key: 'token', path: 'HCLOUD_TOKEN' }] } }];
    const volumeMounts = [{ name: 'credentials', mountPath: '/etc/lotse' }];
    const volumes = [{ name: 'credentials', projected: { sources } }];
    await deploy('lotse', { args: ['run', '--cluster-cidr=10.244.0.0/16'], env, volumeMounts }, { volumes });
    expect(await stack.lotse.exec(['plan', ...admin()], bare)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Settings from deployment/lotse in kube-system'),
    });
  });
});

test('import --from-cluster puts the boot scripts into a Secret, and never replaces one', async () => {
  const { kube, lotse, cluster } = stack;
  const script = '#!/bin/sh\njoin --token do-not-print\n';
  const deploy = (env: object[]) => {
    const command = ['./cluster-autoscaler', '--nodes=0:5:cpx32:hel1:workers'];
    const containers = [{ name: 'main', image: 'registry.k8s.io/autoscaling/cluster-autoscaler:v1', command, env }];
    const labels = { app: 'scaler' };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
    const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'scaler' }, spec };
    return kube.apply([deployment], { namespace: 'kube-system' });
  };
  const run = () => lotse.exec(['autoscaler-config', 'import', '--from-cluster', `--kubeconfig=${cluster.kubeconfig}`]);

  const config = { imagesForArch: { amd64: 'debian-12' }, nodeConfigs: { workers: { cloudInit: script } } };
  await deploy([{ name: 'HCLOUD_CLUSTER_CONFIG', value: btoa(JSON.stringify(config)) }]);
  const { code, stdout, stderr } = await run();
  expect(parse(stdout).pools, stderr).toMatchObject([
    { name: 'workers', cloudInitSecret: 'lotse-boot-scripts/workers' },
  ]);
  expect(stdout + stderr).not.toContain('do-not-print');
  expect(code).toBe(0);

  await deploy([{ name: 'HCLOUD_CLOUD_INIT', value: btoa(`${script}reboot\n`) }]);
  expect(await run()).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('another script for workers'),
  });
  const secret = await kube.get('/api/v1/namespaces/kube-system/secrets/lotse-boot-scripts');
  expect(secret).toMatchObject({ data: { workers: btoa(script) } });
});

test('a groups file is planned with its price, and a pool is paused by name', async () => {
  const { lotse, kube, cluster } = stack;
  await setGroups(stack, groupsFile({ name: 'workers', min: 0 }));
  const file = join(stack.dir, 'groups.yaml');
  writeFileSync(file, groupsFile({ name: 'workers', min: 2 }));
  const admin = `--kubeconfig=${cluster.kubeconfig}`;
  const { code, data } = await json(lotse, ['plan', '-f', file, ...lotse.args, admin], poolEnv);
  const purchase = { removal: false, monthlyPrice: { from: null, to: { net: expect.any(Number) } } };
  expect(data.objects.find(({ kind }: { kind: string }) => kind === 'Pool')).toMatchObject({
    changes: [purchase, purchase],
  });
  expect(code).toBe(2);

  writeFileSync(file, groupsFile({ name: 'workers', min: 9 }));
  expect(await lotse.exec(['plan', '-f', file, ...lotse.args], poolEnv)).toMatchObject({ code: 1, stdout: '' });

  expect(await lotse.exec(['pause', 'pool/wrokers', admin], poolEnv)).toMatchObject({ code: 1 });
  expect(await lotse.exec(['pause', 'pool/workers', admin], poolEnv)).toMatchObject({ code: 0 });
  const configMap = await kube.get('/api/v1/namespaces/kube-system/configmaps/autoscaler-groups');
  expect(configMap?.metadata?.annotations).toEqual({ 'lotse/paused.workers': 'true' });
});

test('resources prices what the cluster has, and cleanup deletes only orphans, when told to', async () => {
  const { sim, lotse } = stack;
  const { data } = await json(lotse, ['resources', ...lotse.args]);
  expect(data.resources).toMatchObject([
    { kind: 'load-balancer', owners: ['service/default/web'], status: 'in use', monthlyPrice: { net: 7.5 } },
    { kind: 'server', owners: ['node/n1'], status: 'in use', monthlyPrice: { net: expect.any(Number) } },
  ]);

  const labelsOf = (cluster: string) => ({ 'lotse/cluster': cluster, 'lotse/created': 'true' });
  sim.floatingIps.add({ name: 'lost', labels: labelsOf(data.clusterId) });
  const names = () =>
    [...sim.loadBalancers.list(), ...sim.floatingIps.list(), ...sim.servers.list()].map(({ name }) => name);
  const before = names();
  const listed = await json(lotse, ['cleanup', ...lotse.args]);
  expect(listed).toMatchObject({ code: 2, data: { toDelete: [{ name: 'lost', monthlyPrice: {} }], deleted: [] } });
  expect(names()).toEqual(before);
  expect(await json(lotse, ['cleanup', '--yes', ...lotse.args])).toMatchObject({ code: 0 });
  const remaining = before.filter((name) => name !== 'lost');
  expect(names()).toEqual(remaining);

  // A cluster that is gone has left a running server behind, with an address on it.
  const { id } = sim.servers.add({ name: 'left', labels: labelsOf('gone') });
  sim.floatingIps.add({ name: 'left-ip', labels: labelsOf('gone'), server: id });
  sim.loadBalancers.add({ name: 'left-lb', labels: labelsOf('gone') });
  const gone = (...flags: string[]) => json(lotse, ['cleanup', '--cluster-id=gone', ...flags]);
  expect(await gone('--yes')).toMatchObject({ code: 1, data: { deleted: [] } });
  expect(names()).toHaveLength(remaining.length + 3);
  expect(await gone('--yes', '--force')).toMatchObject({ code: 0, data: { toDelete: [], errors: [] } });
  expect(names()).toEqual(remaining);
});

test("status and resync reach the leader's Temporal through the API server", async () => {
  const { kube, lotse } = stack;
  const Port = await startKubelet({ 'kube-system/lotse-b:7300': Number(lotse.env.LOTSE_TEMPORAL_PORT) });
  // The API server dials this Node's only address.
  const addresses = [{ type: 'InternalIP', address: '127.0.0.1' }];
  await kube.createNode('host', { tainted: false, addresses, labels: { 'lotse/unmanaged': 'true' } });
  await kube.patch('/api/v1/nodes/host/status', { status: { daemonEndpoints: { kubeletEndpoint: { Port } } } });

  const list = { apiGroups: [''], resources: ['pods'], verbs: ['list'] };
  const forward = { apiGroups: [''], resources: ['pods/portforward'], verbs: ['get', 'create'] };
  const laptop = {
    KUBECONFIG: await accountWith(stack, 'operator', [list, forward]),
    LOTSE_STATE_DIR: join(stack.dir, 'laptop'),
    LOTSE_TEMPORAL_PORT: String(await reservePort()),
  };
  const failure = async (args: string[] = []) => {
    const { code, stderr } = await lotse.exec(['status', ...args], laptop);
    expect(code).toBe(1);
    return stderr;
  };
  const addPod = (name: string) => {
    const containers = [{ name: 'lotse', image: 'lotse', env: [{ name: 'LOTSE_TEMPORAL_PORT', value: '7300' }] }];
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: { nodeName: 'host', containers } };
    return kube.apply([account, pod], { namespace: 'kube-system' });
  };

  expect(await failure()).toContain('no pod of Lotse runs in the namespace "kube-system"');
  await addPod('lotse-a');
  expect(await failure()).toMatch(/connection refused.* kubectl -n kube-system exec lotse-a -- lotse status/);
  await addPod('lotse-b');
  // Without the right to port-forward, as in a standby's pod, the command says what to run instead.
  const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'cloud-controller-manager' } };
  await kube.apply([{ ...lease, spec: { holderIdentity: 'lotse-b_1234' } }], { namespace: 'kube-system' });
  const readLease = { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get'] };
  const refusal = await failure(['n1', '--kubeconfig', await accountWith(stack, 'viewer', [list, readLease])]);
  expect(refusal).toMatch(/pods\/portforward.* kubectl -n kube-system exec lotse-b -- lotse status n1\n$/);

  const { stdout, stderr } = await lotse.exec(['status', '--context', 'lotse-stack'], laptop);
  expect(stderr).toMatch(/^Looking at context "lotse-stack" .*\nThe leader is pod kube-system\/lotse-b\n$/);
  expect(stdout).toMatch(/^service\/default\/web +ready/m);
  expect(await json(lotse, ['resync', 'n1', '--wait'], laptop)).toMatchObject({ code: 0, data: [{ state: 'ready' }] });
});
