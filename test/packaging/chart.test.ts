import { readFileSync } from 'node:fs';
import type { V1Deployment } from '@kubernetes/client-node';
import { register } from 'prom-client';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import '../../activities/kinds.js';
import { helm, renderChart } from '../../testkit/stack/chart.js';
import { parseManifests } from '../../testkit/stack/kube-rest.js';
import { findTool } from '../../testkit/tools/find.js';
import { splitFlags } from '../../worker/settings/flags.js';
import { variables } from '../../worker/settings/variables.js';
import { labelsIn, metricsIn, queries } from './queries.js';
import { checkout, run } from './support.js';
import { everything, installers, prometheusOperator, unquoted } from './values.js';

const read = (path: string) => parse(readFileSync(checkout + path, 'utf8'));
const fromSecret = (key: string, more = {}) => ({ valueFrom: { secretKeyRef: { name: 'hcloud', key, ...more } } });

async function render(values: object = {}) {
  const objects = await renderChart(values);
  const workload = objects.find(({ apiVersion }) => apiVersion === 'apps/v1') as V1Deployment;
  const pod = workload.spec!.template.spec!;
  const container = pod.containers[0]!;
  const env = Object.fromEntries(container.env!.map(({ name, ...source }) => [name, source]));
  expect(Object.keys(env)).toHaveLength(container.env!.length);
  return { objects, workload, pod, container, env };
}

it('passes helm lint', async () => {
  for (const values of [{}, everything])
    expect(await helm(['lint', '--strict'], values)).toContain('0 chart(s) failed');
});

it("has the package's version", () => {
  const { version } = read('package.json');
  expect(read('chart/Chart.yaml')).toMatchObject({ version, appVersion: version });
});

const portForward = { rbac: { portForward: true } };

it.for([
  [{}, false],
  [{ replicaCount: 2 }, false],
  [{ kind: 'DaemonSet' }, false],
  [{ ...portForward, replicaCount: 2 }, true],
  [{ ...portForward, kind: 'DaemonSet' }, true],
  [{ ...portForward, replicaCount: 2, mode: 'observe' }, false],
  [{ ...portForward, replicaCount: 2, env: { TEMPORAL_ADDRESS: { value: 'temporal:7233' } } }, false],
] as const)('with %j, the right to port-forward is %s', async ([values, isGranted]) => {
  expect(JSON.stringify(await renderChart(values)).includes('pods/portforward')).toBe(isGranted);
});

describe('by default', () => {
  it("takes HCCM's Secret, with the token as a file", async () => {
    const { env, pod, container } = await render();
    expect(env).toEqual({
      HCLOUD_TOKEN_FILE: { value: '/etc/lotse/credentials/HCLOUD_TOKEN' },
      ROBOT_USER: fromSecret('robot-user', { optional: true }),
      ROBOT_PASSWORD: fromSecret('robot-password', { optional: true }),
    });
    const mount = container.volumeMounts!.find(({ mountPath }) => mountPath === '/etc/lotse/credentials');
    expect(pod.volumes!.find(({ name }) => name === mount?.name)?.projected?.sources).toEqual([
      { secret: { name: 'hcloud', items: [{ key: 'token', path: 'HCLOUD_TOKEN' }] } },
    ]);
  });

  it('can start on a new cluster, and rolls without needing a host port twice', async () => {
    const { pod, workload, container } = await render();
    expect(pod.tolerations!.map(({ key }) => key)).toEqual(
      expect.arrayContaining([
        'node.cloudprovider.kubernetes.io/uninitialized',
        'node.kubernetes.io/not-ready',
        'node.kubernetes.io/network-unavailable',
        'node-role.kubernetes.io/control-plane',
      ]),
    );
    expect(pod).toMatchObject({
      dnsPolicy: 'Default',
      enableServiceLinks: false,
      priorityClassName: 'system-cluster-critical',
    });
    expect(workload.spec!.strategy!.rollingUpdate).toEqual({ maxSurge: 0, maxUnavailable: 1 });
    expect(container.args).toEqual(['run']);
  });

  it('leaves a silent Node within seconds, and is not scheduled on one', async () => {
    const { pod } = await render();
    expect(pod.tolerations!.filter(({ key }) => key === 'node.kubernetes.io/unreachable')).toEqual([
      { key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 5 },
    ]);
  });

  it("has a read-only root, and an emptyDir where the image keeps Temporal's database", async () => {
    const { pod, container } = await render();
    const [, stateDir] = /LOTSE_STATE_DIR=(\S+)/.exec(readFileSync(`${checkout}Dockerfile`, 'utf8'))!;
    const mount = container.volumeMounts!.find(({ mountPath }) => mountPath === stateDir);
    expect(pod.volumes).toContainEqual({ name: mount?.name, emptyDir: {} });
    expect(container.securityContext!.readOnlyRootFilesystem).toBe(true);
  });
});

describe("HCCM's values", () => {
  it("that give a literal replace the default's Secret", async () => {
    const { env, pod } = await render({
      networking: { enabled: true, network: { value: 'my-network' } },
      env: { HCLOUD_TOKEN: { value: 'my-token' } },
    });
    expect([env.HCLOUD_TOKEN, env.HCLOUD_NETWORK]).toEqual([{ value: 'my-token' }, { value: 'my-network' }]);
    expect(env).not.toHaveProperty('HCLOUD_TOKEN_FILE');
    expect(pod.volumes).toHaveLength(1);
  });

  it('switch on networking and Robot', async () => {
    const { pod, container, env } = await render({
      networking: { enabled: true, clusterCIDR: '10.42.0.0/16' },
      robot: { enabled: true },
      env: { ROBOT_ENABLED: { value: 'false' } },
    });
    expect(pod.hostNetwork).toBe(true);
    expect(container.args).toContain('--cluster-cidr=10.42.0.0/16');
    expect(env).toMatchObject({ HCLOUD_NETWORK: fromSecret('network'), ROBOT_ENABLED: { value: 'true' } });
  });

  it.each([
    [{}, undefined],
    [{ hostNetwork: true }, true],
    [{ hostNetwork: false, networking: { enabled: true } }, undefined],
  ])('%j give hostNetwork %s', async (values, expected) => {
    expect((await render(values)).pod.hostNetwork).toBe(expected);
  });

  it('give bare, valued and dropped flags', async () => {
    const args = { 'allow-untagged-cloud': '', 'cloud-provider': null, 'configure-cloud-routes': false, v: 0 };
    const { container } = await render({ args });
    expect(container.args).toEqual(['run', '--allow-untagged-cloud', '--configure-cloud-routes=false', '--v=0']);
  });

  it("are templates, which may call HCCM's helpers", async () => {
    const name = '{{ include "hcloud-cloud-controller-manager.name" $ }}';
    const { workload, env, container } = await render({
      nameOverride: 'ccm',
      selectorLabels: { 'app.kubernetes.io/name': null, 'app.kubernetes.io/instance': null, app: name },
      podLabels: { team: 'platform' },
      image: { repository: 'example.com/lotse', tag: 'v{{ $.Chart.Version }}' },
      env: { HCLOUD_NETWORK: { value: '{{ $.Release.Name }}-net' } },
    });
    expect(workload.spec!.selector.matchLabels).toEqual({ app: 'ccm' });
    expect(workload.spec!.template.metadata!.labels).toEqual({ app: 'ccm', team: 'platform' });
    expect(env.HCLOUD_NETWORK).toEqual({ value: 'lotse-net' });
    expect(container.image).toBe(`example.com/lotse:v${read('chart/Chart.yaml').version}`);
  });

  it('reach the pod as they are', async () => {
    const { pod, container, workload } = await render(everything);
    const { affinity, nodeSelector, dnsConfig, dnsPolicy, image, strategy } = everything;
    expect(pod).toMatchObject({ affinity, nodeSelector, dnsConfig, dnsPolicy, imagePullSecrets: image.pullSecrets });
    expect(workload.spec).toMatchObject({ replicas: 2, template: { metadata: { annotations: { a: 'b' } } } });
    expect(workload.spec!.strategy).toEqual(strategy);
    expect(pod.tolerations).toContainEqual(everything.additionalTolerations[0]);
    expect(pod.volumes).toContainEqual(everything.extraVolumes[0]);
    expect(container.volumeMounts).toContainEqual(everything.extraVolumeMounts[0]);
    expect(container.resources).toMatchObject(everything.resources);
  });

  it.each(Object.entries(installers))('as %s sets them give flags and variables that Lotse has', async (_, values) => {
    const { container, env, workload } = await render(values);
    const errors: string[] = [];
    splitFlags(container.args!.slice(1), errors);
    expect(errors).toEqual([]);
    expect(workload.kind).toBe('kind' in values ? values.kind : 'Deployment');
    expect(env).toMatchObject(values.env);
    const implied = Object.keys(env).filter((name) => !(name in values.env));
    expect(Object.keys(variables)).toEqual(expect.arrayContaining(implied.map((name) => name.replace(/_FILE$/, ''))));
  });
});

describe('the image', () => {
  const digest = `sha256:${'ab'.repeat(32)}`;
  const repository = 'example.com/lotse';

  it.each([
    [{ tag: '1' }, 'lotse:1', 'Never'],
    [{ tag: 'latest', pullPolicy: 'Always' }, 'lotse:latest', 'Never'],
    [{ repository, tag: 20261224 }, `${repository}:20261224`, undefined],
    [{ repository, digest, pullPolicy: 'Always' }, `${repository}@${digest}`, 'Always'],
  ])('%j is %s, with the pull policy %s', async (image, name, policy) => {
    const { pod } = await render({ image, persistence: { hostPath: '/state' } });
    for (const container of [pod.initContainers![0]!, pod.containers[0]!])
      expect([container.image, container.imagePullPolicy]).toEqual([name, policy]);
  });
});

it('takes bare values, numbers and booleans wherever Kubernetes wants text', async () => {
  const { env, container, workload, pod } = await render(unquoted);
  expect(env).toEqual({
    HCLOUD_TOKEN: { value: 'my-token' },
    HCLOUD_NETWORK: { value: '12345678' },
    HCLOUD_LOAD_BALANCERS_LOCATION: { value: 'hel1' },
    HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES: { value: '0' },
    HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP: { value: 'true' },
    HCLOUD_NETWORK_ROUTES_ENABLED: { value: 'false' },
    HCLOUD_METRICS_ADDRESS: { value: ':9100' },
  });
  expect(container.ports![0]!.containerPort).toBe(9100);
  expect(container.args).toContain('--kube-api-burst=1000000');
  expect(pod.nodeSelector).toEqual({ system: 'true' });
  expect(workload.spec!.template.metadata).toMatchObject({ labels: { tier: '1' }, annotations: { scrape: 'true' } });
});

describe("Temporal's database", () => {
  const hostPath = { hostPath: { path: '/srv/lotse', type: 'DirectoryOrCreate' } };
  const claim = { persistentVolumeClaim: { claimName: 'history' } };

  it.each([
    [{ persistence: { hostPath: '/srv/lotse' } }, hostPath],
    [{ persistence: { existingClaim: 'history' } }, claim],
    [{ extraVolumes: [{ name: 'lotse-state', ...hostPath }] }, hostPath],
    [
      { extraVolumes: [{ name: 'db', ...claim }], extraVolumeMounts: [{ name: 'db', mountPath: '/var/lib/lotse/' }] },
      claim,
    ],
  ])('is kept, writable and for one pod, with %j', async (values, source) => {
    const { pod, container } = await render(values);
    const mounts = container.volumeMounts!.filter(({ mountPath }) => mountPath.startsWith('/var/lib/lotse'));
    expect(mounts).toHaveLength(1);
    expect(pod.volumes!.filter(({ projected }) => !projected)).toEqual([{ name: mounts[0]!.name, ...source }]);
    expect(pod.securityContext!.fsGroup).toBe(source === claim ? 65532 : undefined);
    expect(pod.initContainers?.[0]!.volumeMounts).toEqual(source === claim ? undefined : mounts);
    expect(pod.affinity!.podAntiAffinity!.requiredDuringSchedulingIgnoredDuringExecution).toHaveLength(1);
  });
});

describe("the manual's `helm install`", () => {
  /** Renders each one of a page, with `values` in place of the reader's own file. */
  async function containersOf(page: string, values: object = {}) {
    const lines = readFileSync(checkout + page, 'utf8')
      .replaceAll('\\\n', '')
      .split('\n');
    const assignments = lines.filter((line) => /^(export )?[A-Z_]+=/.test(line) && !line.includes('docker'));
    const installs = lines.filter((line) => line.startsWith('helm install'));
    expect(installs).not.toEqual([]);
    const containerOf = async (install: string) => {
      const template = install.replace('helm install', 'echo "$1" | "$0" template').replace('values.yaml', '-');
      const script = [...assignments, template].join('\n');
      const args = ['-c', script, await findTool('helm'), JSON.stringify(values)];
      const objects = parseManifests(await run('sh', args, { cwd: checkout }));
      return (objects.find(({ kind }) => kind === 'Deployment') as V1Deployment).spec!.template.spec!.containers[0]!;
    };
    return Promise.all(installs.map(containerOf));
  }

  it('in docs/install.md turns on the network that the page sets', async () => {
    const [{ args, env } = {}] = await containersOf('docs/install.md');
    expect(args).toContain('--cluster-cidr=10.244.0.0/16');
    expect(env).toContainEqual({ name: 'HCLOUD_NETWORK', ...fromSecret('network') });
  });

  it.each([
    [{}, []],
    [{ networking: { enabled: true, clusterCIDR: '10.42.0.0/16' } }, ['--cluster-cidr=10.42.0.0/16']],
  ])("in docs/migration.md keeps the reader's values %j", async (values, flags) => {
    for (const { args, env } of await containersOf('docs/migration.md', values)) {
      expect(args!.filter((arg) => arg.startsWith('--cluster-cidr'))).toEqual(flags);
      expect(env!.some(({ name }) => name === 'HCLOUD_NETWORK')).toBe(flags.length > 0);
    }
  });
});

describe('an observer', () => {
  const values = {
    ...everything,
    nameOverride: 'ccm',
    selectorLabels: { 'app.kubernetes.io/name': null, 'app.kubernetes.io/instance': null, app: 'ccm' },
    args: { 'secure-port': 10288, 'leader-elect': true },
    env: { HCLOUD_METRICS_ADDRESS: '127.0.0.1:8233' },
  };

  it('shares no name, selector, port or directory with a controller that has the same values', async () => {
    const { objects, workload, pod, container, env } = await render({ ...values, mode: 'observe' });
    expect(objects.filter(({ metadata }) => !metadata!.name!.startsWith('ccm-observe'))).toEqual([]);
    expect(workload.spec!.template.metadata!.labels).not.toHaveProperty('app');
    expect(container.args).toEqual(['run', '--leader-elect=false', '--cluster-cidr=10.244.0.0/16']);
    expect(env).toMatchObject({
      LOTSE_MODE: { value: 'observe' },
      HCLOUD_METRICS_ADDRESS: { value: '127.0.0.1:8243' },
      LOTSE_TEMPORAL_PORT: { value: '7243' },
      LOTSE_TEMPORAL_UI_PORT: { value: '8244' },
    });
    expect(container.ports).toEqual([{ name: 'metrics', containerPort: 8243 }]);
    expect(pod.volumes![0]!.hostPath!.path).toBe('/var/lib/lotse-observe');
  });

  it('may only read', async () => {
    const roles = (await renderChart({ ...values, mode: 'observe' })) as { rules?: { verbs: string[] }[] }[];
    const verbs = roles.flatMap(({ rules = [] }) => rules.flatMap((rule) => rule.verbs));
    expect(new Set(verbs)).toEqual(new Set(['get', 'list', 'watch']));
  });

  it('is never turned into a writer by a mistyped mode', async () => {
    await expect(renderChart({ mode: 'observer' })).rejects.toThrow('mode is "observer"');
  });
});

describe('credentials', () => {
  const optional = { ROBOT_USER: null, ROBOT_PASSWORD: null };

  it.each([
    ['in a file of your own', { HCLOUD_TOKEN: null, HCLOUD_TOKEN_FILE: { value: '/vault/token' } }],
    ['as a value', { HCLOUD_TOKEN: { value: 'literal', valueFrom: null } }],
  ])('%s are left as they are', async (_, given) => {
    const { env, pod } = await render({ env: { ...optional, ...given } });
    expect(Object.values(env)).toEqual([{ value: expect.stringMatching(/^(\/vault\/token|literal)$/) }]);
    expect(pod.volumes!.map(({ name }) => name)).toEqual(['lotse-state']);
  });

  it('for Robot become files once they are not optional', async () => {
    const required = { valueFrom: { secretKeyRef: { name: 'robot', optional: false } } };
    const { env, pod } = await render({ env: { ROBOT_USER: required, ROBOT_PASSWORD: required } });
    expect(Object.keys(env)).toEqual(['HCLOUD_TOKEN_FILE', 'ROBOT_PASSWORD_FILE', 'ROBOT_USER_FILE']);
    expect(pod.volumes![1]!.projected!.sources).toContainEqual({
      secret: { name: 'robot', items: [{ key: 'robot-user', path: 'ROBOT_USER' }] },
    });
  });

  it('stay variables without reloadCredentials', async () => {
    expect((await render({ reloadCredentials: false })).env.HCLOUD_TOKEN).toEqual(fromSecret('token'));
  });
});

describe('the probes', () => {
  const at = (value: string, more = {}) => ({ env: { HCLOUD_METRICS_ADDRESS: { value } }, ...more });

  it.each([
    [{}, 8233, undefined],
    [at(':9100'), 9100, undefined],
    [at('[::]:9100'), 9100, undefined],
    [at('127.0.0.1:9100', { hostNetwork: true }), 9100, '127.0.0.1'],
  ])('follow %j', async (values, containerPort, host) => {
    const { container } = await render(values);
    expect(container.ports).toEqual([{ name: 'metrics', containerPort }]);
    expect(container.livenessProbe!.httpGet).toEqual({ path: '/healthz', port: 'metrics', host });
    expect(container.readinessProbe!.httpGet).toEqual({ path: '/readyz', port: 'metrics', host });
  });

  it.each([
    { monitoring: { enabled: false } },
    { env: { HCLOUD_METRICS_ENABLED: { value: 'False' } } },
    { env: { HCLOUD_METRICS_ADDRESS: fromSecret('metrics') } },
    at('127.0.0.1:9100'),
  ])('are dropped where they might not reach the port: %j', async (values) => {
    expect(Object.keys((await render(values)).container).filter((field) => field.endsWith('Probe'))).toEqual([]);
  });
});

it('gives the autoscaler its variables', async () => {
  expect((await render(everything)).env).toMatchObject({
    LOTSE_AUTOSCALER_CONFIGMAP: { value: 'node-groups' },
    LOTSE_AUTOSCALER_NAMESPACE: { value: 'scaling' },
    LOTSE_AUTOSCALER_DEPLOYMENT: { value: 'cluster-autoscaler' },
    LOTSE_AUTOSCALER_VERSION: { value: '1.36.0' },
  });
});

describe('pools', () => {
  const values = { autoscaler: everything.autoscaler, pools: { enabled: true } };

  it('are switched on with the name of their own Node, also beside repair', async () => {
    const { env } = await render({ ...values, repair: { enabled: true } });
    expect(env).toMatchObject({ LOTSE_POOLS: { value: 'true' }, NODE_NAME: { valueFrom: { fieldRef: {} } } });
  });

  it.each([
    [{ autoscaler: values.autoscaler }, []],
    [values, ['pods/eviction', 'persistentvolumes', 'lotse-pools']],
    [{ ...values, mode: 'observe' }, ['persistentvolumes', 'lotse-pools']],
  ])('with %j grant %j', async (given, granted) => {
    const text = JSON.stringify(await renderChart(given));
    expect(['pods/eviction', 'persistentvolumes', 'lotse-pools'].filter((name) => text.includes(name))).toEqual(
      granted,
    );
  });
});

describe('monitoring', () => {
  it("is rendered only where the Prometheus Operator's resources exist", async () => {
    const monitoring = async (flags: string[]) =>
      (await renderChart(everything, flags)).filter(({ apiVersion }) => apiVersion === 'monitoring.coreos.com/v1');
    expect(await monitoring([])).toEqual([]);
    const matchLabels = (await render(everything)).workload.spec!.selector.matchLabels;
    expect(await monitoring(prometheusOperator)).toMatchObject([
      {
        kind: 'PodMonitor',
        metadata: { labels: { release: 'prometheus' } },
        spec: { podMetricsEndpoints: [{ port: 'metrics' }], selector: { matchLabels } },
      },
      { kind: 'PrometheusRule', spec: read('chart/alerts.yaml') },
    ]);
  });

  it("has a dashboard that Grafana's sidecar finds, on request", async () => {
    const configMaps = async (values: object) => (await renderChart(values)).filter(({ kind }) => kind === 'ConfigMap');
    expect(await configMaps({})).toEqual([]);
    expect(await configMaps(everything)).toMatchObject([
      {
        metadata: { labels: { grafana_dashboard: '1' } },
        data: { 'lotse.json': readFileSync(`${checkout}chart/dashboard.json`, 'utf8') },
      },
    ]);
  });

  it.each(queries)('names only labels that its metrics have: $expr', (query) => {
    const declared = metricsIn(query.expr).flatMap((name) =>
      Reflect.get(register.getSingleMetric(name)!, 'labelNames'),
    );
    expect(declared).toEqual(expect.arrayContaining(labelsIn(query)));
  });
});

describe('values that cannot work', () => {
  it('are refused all at once', async () => {
    const refusal = renderChart({
      kind: 'StatefulSet',
      image: { repository: 'docker.io/hetznercloud/hcloud-cloud-controller-manager' },
      resources: { limits: { memory: '192Mi' } },
      autoscaler: { enabled: true, bootScriptSecrets: 'workers', version: 1.3 },
    });
    await expect(refusal).rejects.toThrow(
      /kind is "StatefulSet".*which is HCCM.*memory is 192Mi.*configMap is empty.*is "workers".*number 1.3/s,
    );
  });

  it.each([
    [{ image: { repository: '', digest: 'abc' } }, /repository is empty.*digest is "abc"/s],
    [{ env: [{ name: 'A', value: 'b' }] }, /env is a list/],
    [{ env: { A: ['b'], B: { vaule: 'c' }, C: { valueFrom: 'd' } } }, /A is \["b"\].*key "vaule".*C.valueFrom/s],
    [{ networking: { enabled: 'false' } }, /networking.enabled is the text "false"/],
    [{ pools: { enabled: true } }, /pools.enabled is true, but autoscaler.enabled is not/],
    [{ rbac: { portForward: 'false' } }, /rbac.portForward is the text "false"/],
    [{ persistence: { hostPath: 'state', existingClaim: 'a' } }, /several volumes.*absolute path/s],
    [{ persistence: { existingClaim: 'a' }, replicaCount: 2 }, /one pod only/],
  ])('%j is refused with %s', async (values, message) => {
    await expect(renderChart(values)).rejects.toThrow(message);
  });

  it.each([
    ['400Mi', true],
    ['0.5Gi', true],
    ['1e9', true],
    [1_000_000_000, true],
    ['400M', false],
    [100_000_000, false],
  ])('a memory limit of %s passes: %s', async (memory, passes) => {
    const outcome = await renderChart({ resources: { limits: { memory } } }).then(() => 'passes', String);
    expect(outcome).toContain(passes ? 'passes' : 'too little');
  });
});
