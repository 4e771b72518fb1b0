// The commands that need neither Temporal nor a running Lotse.
import { readFileSync } from 'node:fs';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { clusterVersions } from '../support/observe.js';
import { accountWith, json } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ embedded: true });
const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
const robot = { ROBOT_ENABLED: 'true', ROBOT_USER: '#ws+simulator', ROBOT_PASSWORD: 'simulator' };
let readOnly: string[];

beforeAll(async () => {
  const resources = ['nodes', 'services', 'namespaces', 'leases', 'endpointslices'];
  const kubeconfig = await accountWith(stack, 'reader', [{ apiGroups: ['*'], resources, verbs: ['get', 'list'] }]);
  readOnly = [...stack.lotse.args, `--kubeconfig=${kubeconfig}`];
});

afterEach(() => {
  expect(stack.sim.log.writes()).toEqual([]);
});

test('--version and --help', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await stack.lotse.exec(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
  const { code, stdout } = await stack.lotse.exec(['--help']);
  for (const command of ['run', 'plan', 'doctor', 'status', 'resync']) expect(stdout).toContain(`\n  ${command} `);
  expect(code).toBe(0);
  expect((await stack.lotse.exec(['doctor', '--help'])).stdout).toMatch(/--json.*--cluster-cidr.*HCLOUD_TOKEN_FILE/s);
});

test('a mistyped command is named as such, and `version` is one', async () => {
  const stderr = "error: unknown command 'plna'\n(Did you mean plan?)\n";
  expect(await stack.lotse.exec(['plna'])).toEqual({ code: 1, stdout: '', stderr });
  expect(await stack.lotse.exec(['version'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^\d+\.\d+\.\d+\n$/),
  });
});

test('errors do not steer the terminal', async () => {
  for (const args of [['a\u009b\u202e'], ['status', 'a/b/c/d\u009b\u202e']])
    expect((await stack.lotse.exec(args)).stderr).toContain('\\u009b\\u202e');
});

test('status exits 1 without a Temporal, and says where to run it', slow, async () => {
  expect(await stack.lotse.exec(['status'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("leader's pod"),
  });
});

describe('plan', () => {
  test('exits 0 with nothing to change', async () => {
    const stdout = 'Nothing to change. Blocked objects: 0.\n';
    const stderr = `Looking at context "lotse-stack" (https://127.0.0.1:${stack.cluster.port})\n`;
    expect(await stack.lotse.exec(['plan', ...readOnly])).toEqual({ code: 0, stdout, stderr });
  });

  test('shows changes, removals, cures, orphans and what HCCM would mishandle, and writes nothing', async () => {
    const { sim, kube, network, lotse } = stack;
    await stack.join('new');
    const server = sim.servers.add({ name: 'other-name', networks: [network.id] });
    await kube.createNode('renamed', { tainted: false, providerID: `hcloud://${server.id}`, podCIDR: '10.244.9.0/24' });
    const dead = { tainted: false, providerID: 'hcloud://404', ready: false, podCIDR: '10.244.8.0/24' };
    await kube.createNode('dead', dead);
    sim.networks.addRoute(network.id, { destination: dead.podCIDR, gateway: '10.0.0.199' });
    sim.networks.addRoute(network.id, { destination: '10.244.200.0/24', gateway: '10.0.0.200' });
    await kube.createService('web', { annotations: { 'lotse/retain': 'true' } });
    await kube.createService('odd', { annotations: { 'load-balancer.hetzner.cloud/algorithm-type': 'random' } });
    const cluster = (await kube.get('/api/v1/namespaces/kube-system'))!.metadata!.uid!;
    const owner = { 'hcloud-ccm/service-uid': 'gone' };
    const orphan = sim.loadBalancers.add({ name: 'orphan', labels: { ...owner, 'lotse/cluster': cluster } });
    const unsure = sim.loadBalancers.add({ name: 'unsure', labels: owner });
    sim.loadBalancers.add({ name: 'foreign', labels: { ...owner, 'lotse/cluster': 'another' } });
    const state = async () => [await clusterVersions(stack), await kube.get(`${leases}/lotse-robot`)];
    const before = await state();

    const { code, stdout } = await lotse.exec(['plan', ...lotse.args], robot);
    expect(stdout).toMatch(/^node\/new\n( {2}.*\n)* {2}\+ initialise as hcloud:.*\n {2}\+ add the route /m);
    expect(stdout).toContain('- remove the route to 10.244.8.0/24 via 10.0.0.199  [REMOVAL]');
    expect(stdout).toMatch(/^node\/dead\n {2}- .*\[REMOVAL\]$/m);
    expect(stdout).toContain('- remove the route to 10.244.200.0/24 via 10.0.0.200  [REMOVAL]');
    expect(stdout).toMatch(/^service\/default\/web\n( {2}.*\n)* {2}\+ create .* 2 targets/m);
    expect(stdout).toMatch(/! blocked \(InvalidAnnotation\): .*"random": it must be one of/);
    expect(stdout).toContain(`unsure (${unsure.id}), unless it is another cluster's`);
    expect(stdout).toMatch(/of which removals: 3\. Blocked objects: 1\.\n$/);
    expect(code).toBe(2);
    expect(await state()).toEqual(before);

    const { data } = await json(lotse, ['plan', ...readOnly], robot);
    expect(data.orphans).toEqual([
      { id: orphan.id, name: 'orphan', certain: true },
      { id: unsure.id, name: 'unsure', certain: false },
    ]);
    expect(data.handback).toEqual([
      { object: 'settings', message: expect.stringContaining('both Robot and routes') },
      { object: 'node/renamed', message: expect.stringContaining('rename server "other-name" to "renamed"') },
      { object: 'service/default/web', message: expect.stringContaining('HCCM ignores lotse/retain') },
    ]);
  });

  test('tries a wrong Robot password once', async () => {
    const env = { ...robot, ROBOT_PASSWORD: 'wrong', LOTSE_STATE_DIR: `${stack.dir}/wrong-password` };
    stack.sim.log.clear();
    for (const text of ['Robot refused the login: correct', 'Robot refused the login in an earlier run'])
      expect(await stack.lotse.exec(['plan', ...readOnly], env)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(text),
      });
    expect(stack.sim.log.requests({ api: 'robot' })).toHaveLength(1);
  });

  test.each([
    ['plan', { HCLOUD_TOKEN: 'f'.repeat(64) }, 'Hetzner refuses HCLOUD_TOKEN'],
    ['run', { HCLOUD_TOKEN: 'f'.repeat(64) }, 'Hetzner refuses HCLOUD_TOKEN'],
    ['plan', { HCLOUD_NETWORK: 'nowhere' }, 'HCLOUD_NETWORK is "nowhere"'],
  ])('%s exits 1 with %j', async (command, env, message) => {
    const { code, stdout, stderr } = await stack.lotse.exec([command, ...readOnly], env);
    expect(stdout + stderr).toContain(message);
    expect(code).toBe(1);
  });
});

describe('doctor', () => {
  const finding = (check: string, level: string, text: string) => ({
    check,
    level,
    message: expect.stringContaining(text),
  });

  test('exits 0 if no check fails, and neither writes nor calls Robot', async () => {
    const before = await clusterVersions(stack);
    stack.sim.log.clear();
    const { code, stdout } = await stack.lotse.exec(['doctor', ...stack.lotse.args], robot);
    for (const check of ['settings', 'rbac', 'hccm', 'temporal', 'kubernetes', 'token', 'network', 'limits', 'robot'])
      expect(stdout).toMatch(new RegExp(`^${check} +ok +\\S`, 'm'));
    expect(stdout).toMatch(/^cluster-cidr +warning .*not inside the network's range/m);
    expect(code).toBe(0);
    expect(stack.sim.log.requests({ api: 'robot' })).toEqual([]);
    expect(await clusterVersions(stack)).toEqual(before);
  });

  test('names missing permissions, and says that it cannot look for HCCM', async () => {
    const { code, data } = await json(stack.lotse, ['doctor', ...readOnly], { HCLOUD_TOKEN: 'f'.repeat(64) });
    expect(data).toContainEqual(
      finding('rbac', 'failed', 'may not watch nodes, patch nodes, delete nodes, patch nodes/'),
    );
    expect(data).toContainEqual(finding('rbac', 'warning', 'create events'));
    expect(data).toContainEqual(finding('hccm', 'warning', 'may not list deployments and daemonsets'));
    expect(data).toContainEqual(finding('token', 'failed', 'Hetzner refuses HCLOUD_TOKEN'));
    expect(code).toBe(2);
  });

  test('fails while no agent would answer for an address', async () => {
    const { kube, lotse } = stack;
    await kube.createService('dns', { annotations: { 'lotse/floating-ip': 'auto' } });
    const doctor = () => json(lotse, ['doctor', ...lotse.args]);
    const without = await doctor();
    expect(without.data).toContainEqual(finding('addresses', 'failed', 'No address agent runs'));
    expect(without.code).toBe(2);
    const reader = await json(lotse, ['doctor', ...readOnly]);
    expect(reader.data).toContainEqual(finding('addresses', 'warning', 'watch leases in kube-node-lease'));

    const containers = [{ name: 'agent', image: 'lotse', args: ['address-agent'] }];
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } };
    const spec = { nodeName: 'new', hostNetwork: true, containers };
    await kube.apply([account, { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'agent' }, spec }], {
      namespace: 'kube-system',
    });
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    await kube.patch('/api/v1/namespaces/kube-system/pods/agent/status', { status });
    expect((await doctor()).data).toContainEqual(finding('addresses', 'ok', 'answers for every address'));
  });

  test('finds a running HCCM, a spent budget and a Robot back-off, which plan obeys', slow, async () => {
    const { sim, kube, lotse } = stack;
    const labels = { app: 'hccm' };
    const containers = [{ name: 'hccm', image: 'docker.io/hetznercloud/hcloud-cloud-controller-manager:v1.33.0' }];
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
    const annotations = { 'lotse/not-before': '2099-01-01T00:00:00Z' };
    await kube.apply(
      [
        { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'hccm' }, spec },
        { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'stopped' }, spec: { ...spec, replicas: 0 } },
        { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'lotse-robot', annotations } },
      ],
      { namespace: 'kube-system' },
    );
    sim.log.clear();
    const planned = await json(lotse, ['plan', ...readOnly], robot);
    expect(planned.data.warnings).toEqual([expect.stringContaining('2099-01-01')]);
    expect(sim.log.requests({ api: 'robot' })).toEqual([]);

    sim.budget.set({ remaining: 6 });
    const { code, data } = await json(lotse, ['doctor', ...lotse.args], robot);
    expect(data.filter(({ check }: { check: string }) => check === 'hccm')).toEqual([
      finding('hccm', 'failed', 'scale deployment/hccm --replicas=0'),
    ]);
    expect(data).toContainEqual(finding('limits', 'warning', 'of 3600 hourly requests are used'));
    expect(data).toContainEqual(finding('robot', 'warning', '2099-01-01'));
    expect(code).toBe(2);
  });
});
