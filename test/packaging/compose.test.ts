import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { declared } from '../../plan/service/annotations.js';
import { Child, cleanEnvironment } from '../../testkit/stack/child.js';
import { isTainted, reservePort } from '../../testkit/stack/index.js';
import { parseManifests } from '../../testkit/stack/kube-rest.js';
import { Kube } from '../../testkit/stack/kube.js';
import { createLotse } from '../../testkit/stack/lotse.js';
import { createTempDir } from '../../testkit/stack/temp-dir.js';
import { startTemporal } from '../../testkit/stack/temporal.js';
import { answersOk } from '../../testkit/stack/wait.js';
import { findTool } from '../../testkit/tools/find.js';
import { cloudVariables, lotseVariables, robotVariables } from '../../worker/settings/variables.js';
import { slow } from '../support/scale.js';
import { checkout, run } from './support.js';

interface Service {
  entrypoint: string[];
  command: string[];
  environment?: Record<string, string>;
  ports?: { host_ip?: string }[];
}

async function services(profile: string, env = {}): Promise<Record<string, Service>> {
  const args = [`--file=${checkout}docker-compose.yml`, '--env-file=/dev/null', `--profile=${profile}`];
  const options = { env: { PATH: process.env.PATH, ...env } };
  return JSON.parse(await run(await findTool('docker-compose'), [...args, 'config', '--format=json'], options))
    .services;
}

it('publishes ports on loopback only', async () => {
  const ports = Object.values(await services('*')).flatMap((service) => service.ports ?? []);
  expect(new Set(ports.map(({ host_ip }) => host_ip))).toEqual(new Set(['127.0.0.1']));
});

it('gives your token and cluster to the profile hetzner, and never to the profile simulated', async () => {
  const env = { HCLOUD_TOKEN: 'my-token', LOTSE_KUBECONFIG: '/my/kubeconfig', LOTSE_CLUSTER_CIDR: '10.42.0.0/16' };
  const real = await services('hetzner', env);
  expect(Object.keys(real).sort()).toEqual([
    'postgres',
    'temporal',
    'temporal-namespace',
    'temporal-schemas',
    'temporal-ui',
    'worker',
  ]);
  expect(real.worker).toMatchObject({
    command: expect.arrayContaining(['--cluster-cidr=10.42.0.0/16']),
    environment: { HCLOUD_TOKEN: 'my-token', TEMPORAL_ADDRESS: 'temporal:7233' },
    volumes: [{ source: '/my/kubeconfig', read_only: true }],
  });
  expect(JSON.stringify(await services('simulated', env))).not.toMatch(/my-token|my\/kubeconfig/);
});

it('hands the worker every variable that bears on what it does', async () => {
  const names = [
    ...Object.keys({ ...cloudVariables, ...robotVariables, ...lotseVariables }),
    ...declared.flatMap(([, { variable }]) => variable ?? []),
  ].filter((name) => !name.startsWith('HCLOUD_METRICS_'));
  const env = Object.fromEntries(names.map((name) => [name, 'mine']));
  expect((await services('hetzner', env)).worker?.environment).toMatchObject(env);
});

// Temporal's dev server stands in for the one on PostgreSQL, and plain requests for kubectl.
it("the profile simulated does the main job when its services' command lines run as processes", slow, async () => {
  const dir = await createTempDir('compose');
  onTestFinished(() => dir.remove());
  const temporal = await startTemporal();
  onTestFinished(() => temporal.close());
  const ports: Record<string, number> = { 7233: temporal.port };
  for (const port of [2379, 2380, 4000, 4001, 6443]) ports[port] = await reservePort();
  const onLoopback = (text: string) =>
    text
      .replace(/0\.0\.0\.0|\b(etcd|kubernetes|simulator|temporal)(?=:\d)/g, '127.0.0.1')
      .replace(/(?<=[:="])\d{4}\b/g, (port) => String(ports[port] ?? port))
      .replaceAll('=/compose/kubeconfig.yaml', `=${dir.path}/kubeconfig.yaml`)
      .replaceAll('=/compose/', `=${checkout}compose/`)
      .replaceAll('=/scratch/', `=${dir.path}/`)
      .replaceAll('"/opt/lotse/', `"${checkout}`);
  const read = (name: string) => readFileSync(`${checkout}compose/${name}`, 'utf8');
  writeFileSync(join(dir.path, 'kubeconfig.yaml'), onLoopback(read('kubeconfig.yaml')));
  const all: Record<string, Service> = JSON.parse(onLoopback(JSON.stringify(await services('simulated'))));

  let output = '';
  for (const name of ['simulator', 'etcd', 'kubernetes']) {
    const { entrypoint, command, environment } = all[name]!;
    const [program, ...args] = [...entrypoint, ...(command ?? [])];
    const path = program === 'node' ? process.execPath : await findTool(program as 'etcd' | 'kube-apiserver');
    const env = { ...cleanEnvironment(dir.path), ETCD_UNSUPPORTED_ARCH: process.arch, ...environment };
    const child = new Child({ command: path, args, env }, (text) => (output += text));
    onTestFinished(() => child.destroy());
    if (name === 'etcd') await expect.poll(() => answersOk(`http://127.0.0.1:${ports[2379]}/health`)).toBe(true);
  }
  onTestFinished(({ task }) => void (task.result?.state === 'fail' && console.error(output.slice(-4000))));

  const caFile = join(dir.path, 'certs/apiserver.crt');
  const kube = new Kube({ url: `https://127.0.0.1:${ports[6443]}`, token: 'simulated', caFile });
  onTestFinished(() => kube.close());
  await expect.poll(() => kube.request('GET', '/readyz')).toBe('ok');
  await expect.poll(() => kube.get('/api/v1/namespaces/default')).toBeDefined();
  for (const object of parseManifests(read('cluster.yaml'))) {
    await kube.request(
      'POST',
      object.kind === 'Node' ? '/api/v1/nodes' : '/api/v1/namespaces/default/services',
      object,
    );
  }

  const { command, environment } = all['simulated-worker']!;
  const lotse = await createLotse(dir.path, { args: command.slice(1), env: environment });
  onTestFinished(() => lotse.close());
  await lotse.start();
  await expect.poll(async () => (await kube.listNodes()).map(isTainted)).toEqual([false, false, false]);
  await expect.poll(async () => (await kube.getService('web'))?.status?.loadBalancer?.ingress).toBeDefined();
  await expect.poll(async () => (await lotse.exec(['plan', ...lotse.args])).code).toBe(0);
});
