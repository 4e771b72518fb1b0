import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { isTainted } from '../../testkit/stack/index.js';
import { joined, reaches, resync, routesOf, runsOf, statusOf, targetsOf } from '../support/observe.js';
import { json } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const namespace = 'scaling';
const core = `/api/v1/namespaces/${namespace}`;
const secretPath = `${core}/secrets/hcloud-autoscaler-config`;
const deploymentPath = `/apis/apps/v1/namespaces/${namespace}/deployments/autoscaler`;
const rolePath = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/roles`;

const credential = 'abcdef.0123456789abcdef';
const script = readFileSync(new URL('../fixtures/autoscaler/boot.sh', import.meta.url), 'utf8');
const pool = { name: 'workers', min: 0, max: 5, serverType: 'cpx32', location: 'hel1', serverLabels: { team: 'shop' } };

const variable = 'HCLOUD_CLUSTER_CONFIG';
const fromSecret = { name: variable, valueFrom: { secretKeyRef: { name: 'hcloud-autoscaler-config', key: variable } } };

const stack = useStack({
  chartValues: {
    autoscaler: {
      enabled: true,
      namespace,
      configMap: 'groups',
      bootScriptSecrets: ['workers-cloud-init'],
      deployment: 'autoscaler',
    },
  },
  lotse: {
    env: {
      LOTSE_AUTOSCALER_NAMESPACE: namespace,
      LOTSE_AUTOSCALER_CONFIGMAP: 'groups',
      LOTSE_AUTOSCALER_DEPLOYMENT: 'autoscaler',
    },
  },
});

interface Stored {
  metadata: { name: string; resourceVersion: string; generation: number };
  data: Record<string, string>;
  spec: { template: { spec: { containers: { command: string[]; image: string }[] } } };
}

const decode = (text: string) => Buffer.from(text, 'base64').toString();
const apply = (kind: string, name: string, rest: object) =>
  stack.kube.apply([{ apiVersion: 'v1', kind, metadata: { name }, ...rest }], { namespace });
const setGroups = (text: string) => apply('ConfigMap', 'groups', { data: { 'groups.yaml': text } });
const setPools = (...pools: object[]) => setGroups(stringify({ image: 'ubuntu-24.04', pools }));
const setScript = (text: string) =>
  apply('Secret', 'workers-cloud-init', { data: { 'boot.sh': Buffer.from(text).toString('base64') } });

const secret = () => stack.kube.get<Stored>(secretPath);
const deployment = async () => (await stack.kube.get<Stored>(deploymentPath))!;
const generation = async () => (await deployment()).metadata.generation;
const command = async () => (await deployment()).spec.template.spec.containers[0]!.command;
async function editPod(container: object, pod = {}) {
  const containers = [{ ...(await deployment()).spec.template.spec.containers[0], ...container }];
  await stack.kube.patch(deploymentPath, { spec: { template: { spec: { containers, ...pod } } } });
}
const problems = async () => (await statusOf(stack, 'autoscaler'))?.problems.map(({ message }) => message).join('\n');
const events = () => stack.kube.events('ConfigMap', `${namespace}/groups`);
const plan = () => stack.lotse.exec(['plan', ...stack.lotse.args]);
const workflow = () => stack.temporal.client.workflow.getHandle('autoscaler');

/** As the autoscaler reads it from its environment. */
async function config() {
  const value = (await secret())?.data.HCLOUD_CLUSTER_CONFIG;
  return value && JSON.parse(decode(decode(value)));
}
const publishedScript = async () => (await config())?.nodeConfigs.workers.cloudInit;

async function cloud(method: string, path: string, body?: object) {
  const headers = { Authorization: `Bearer ${stack.sim.token}`, 'Content-Type': 'application/json' };
  const reply = await fetch(stack.sim.cloudUrl + path, { method, headers, body: JSON.stringify(body) });
  expect(reply.ok).toBe(true);
}

beforeAll(async () => {
  const labels = { app: 'autoscaler' };
  const flags = ['--cloud-provider=hetzner', '--nodes=0:1:cx23:fsn1:old', '--v=2'];
  const containers = [
    { name: 'main', image: 'cluster-autoscaler', command: ['./cluster-autoscaler', ...flags], env: [fromSecret] },
  ];
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
  await apply('Deployment', 'autoscaler', { apiVersion: 'apps/v1', spec });
  await stack.lotse.start();
});

// Each test goes on from where the one before it ended.
describe('the autoscaler workflow', () => {
  it('waits for the groups and then for a boot script, across a crash, and says which, as does lotse plan', async () => {
    await expect.poll(problems).toContain('Waiting for ConfigMap scaling/groups');
    await setPools(pool);
    await expect
      .poll(problems)
      .toContain('pool "workers": waiting for its boot script: create Secret scaling/workers-');
    expect(await reaches(stack, 'autoscaler', 'waiting')).not.toHaveProperty('nextAttemptAt');
    expect((await events()).map(({ reason }) => reason)).toContain('BootScriptMissing');
    const { runId } = await workflow().describe();

    await stack.lotse.kill();
    expect((await plan()).stdout).toMatch(/^autoscaler\n {2}! waiting \(BootScriptMissing\): .*pool "workers"/);
    await setScript(script);
    expect(await plan()).toEqual({
      code: 2,
      stderr: expect.stringMatching(/^Looking at .*\n$/),
      stdout: [
        'autoscaler',
        '  + write Secret scaling/hcloud-autoscaler-config',
        '  + set --nodes=0:5:cpx32:hel1:workers in Deployment scaling/autoscaler',
        '  - remove --nodes=0:1:cx23:fsn1:old from Deployment scaling/autoscaler  [REMOVAL]',
        '  + roll Deployment scaling/autoscaler',
        '',
        'Changes: 4, of which removals: 1. Blocked objects: 0.\n',
      ].join('\n'),
    });
    const { data: planned } = await json(stack.lotse, ['plan', ...stack.lotse.args]);
    const changes = Array(4).fill({ description: expect.any(String), removal: expect.any(Boolean) });
    expect(planned.objects).toEqual([{ kind: 'Autoscaler', key: 'scaling/groups', changes, problems: [] }]);
    await stack.kube.delete(`${core}/secrets/workers-cloud-init`);

    await stack.lotse.start();
    expect(await resync(stack, 'autoscaler')).toMatchObject({ state: 'waiting' });
    expect(await secret()).toBeUndefined();
    expect(await generation()).toBe(1);

    await setScript(script);
    await reaches(stack, 'autoscaler');
    expect(await publishedScript()).toBe(script);
    expect(JSON.parse(decode((await secret())!.data['cluster-config.json']!))).toEqual(await config());
    expect((await deployment()).spec.template.spec.containers).toMatchObject([
      {
        image: 'cluster-autoscaler',
        command: ['./cluster-autoscaler', '--cloud-provider=hetzner', '--v=2', '--nodes=0:5:cpx32:hel1:workers'],
      },
    ]);
    expect(await workflow().describe()).toMatchObject({ runId });
  });

  it('gives a server that joins, serves, and leaves nothing behind', async () => {
    const { sim, kube } = stack;
    const { server: fixed } = await joined(stack, 'fixed');
    await kube.createService('web');
    await expect.poll(() => targetsOf(stack, 'web')).toEqual([fixed.id]);
    await reaches(stack, 'node/fixed');
    const routesBefore = routesOf(stack);

    // What the autoscaler does with its flag and its configuration, and then the kubelet.
    const [, , server_type, location, group] = (await command()).at(-1)!.split(':');
    const { imagesForArch, nodeConfigs } = await config();
    const { cloudInit: user_data, serverLabels } = nodeConfigs[group!];
    const name = `${group}-5f3a9c0e1b2d4a67`;
    const labels = { ...serverLabels, 'hcloud/node-group': group };
    const networks = [stack.network.id];
    await cloud('POST', '/servers', {
      name,
      server_type,
      location,
      image: imagesForArch.amd64,
      user_data,
      labels,
      networks,
    });
    await expect.poll(() => sim.servers.get(name).status).toBe('running');
    const server = sim.servers.get(name);
    expect(sim.servers.userData(name)).toBe(script);
    expect(server.labels).toEqual({ team: 'shop', 'hcloud/node-group': 'workers' });
    await kube.createNode(name, { podCIDR: '10.244.200.0/24' });

    await expect.poll(async () => isTainted(await kube.getNode(name))).toBe(false);
    expect((await kube.getNode(name))?.metadata?.labels).toMatchObject({
      'hcloud/node-group': 'workers',
      'node.kubernetes.io/instance-type': 'cpx32',
      'topology.kubernetes.io/region': 'hel1',
    });
    const both = [fixed.id, server.id].sort();
    await expect.poll(() => routesOf(stack)['10.244.200.0/24']).toBe(server.private_net[0]!.ip);
    await expect.poll(() => targetsOf(stack, 'web')).toEqual(both);

    // It begins to scale down, thinks better of it, and then does.
    const taint = { key: 'ToBeDeletedByClusterAutoscaler', value: '1', effect: 'NoSchedule' };
    for (const taints of [[taint], [], [taint]]) {
      await kube.patchNode(name, { spec: { taints } });
      await expect.poll(() => targetsOf(stack, 'web')).toEqual(taints.length > 0 ? [fixed.id] : both);
    }
    await cloud('DELETE', `/servers/${server.id}`);
    await kube.setReady(name, 'Unknown');
    await expect.poll(() => kube.getNode(name)).toBeUndefined();
    await expect.poll(() => routesOf(stack)).toEqual(routesBefore);
    expect(await targetsOf(stack, 'web')).toEqual([fixed.id]);
  });

  it('writes nothing and asks Hetzner nothing once it has converged', async () => {
    const snapshot = async () => [await secret(), await deployment(), await events()];
    const before = await snapshot();
    stack.sim.log.clear();
    const status = await resync(stack, 'autoscaler');
    expect(status).toMatchObject({ state: 'ready', problems: [] });
    expect(status).not.toHaveProperty('nextAttemptAt');
    expect((await plan()).stdout).not.toContain('autoscaler');
    expect(await snapshot()).toEqual(before);
    expect(stack.sim.log.requests({ path: '/server_types' })).toEqual([]);
  });

  it("satisfies lotse doctor with the chart's Role", async () => {
    const { data } = await json(stack.lotse, ['doctor', ...stack.lotse.args]);
    expect(data).toContainEqual(expect.objectContaining({ check: 'rbac', level: 'ok' }));
  });

  it('leaves the last good Secret while the input is bad', async () => {
    const before = [await secret(), await deployment()];
    const mistakes: [() => Promise<unknown>, string][] = [
      [() => setGroups(`pools:\n  - "${credential}\n`), 'is not valid YAML or JSON'],
      [() => setPools({ ...pool, serverType: 'cpx33' }), 'serverType is "cpx33": in hel1 it must be one of'],
      [() => setPools({ ...pool, cloudInitSecret: 'other' }), 'Lotse may not read Secret scaling/other'],
      [() => setScript(script.repeat(300)).then(() => setPools(pool)), "is over Hetzner's limit of 32 KiB"],
    ];
    for (const [make, text] of mistakes) {
      await make();
      await expect.poll(problems).toContain(text);
      await reaches(stack, 'autoscaler', 'blocked');
    }
    await setScript(script);
    await reaches(stack, 'autoscaler');
    expect([await secret(), await deployment()]).toEqual(before);
  });

  it('restores a deleted Secret without a roll, and rolls for a new size without a write', async () => {
    const before = await generation();
    await stack.kube.delete(secretPath);
    await expect.poll(publishedScript).toBe(script);
    const restored = await secret();
    await setPools({ ...pool, max: 8 });
    await expect.poll(command).toContain('--nodes=0:8:cpx32:hel1:workers');
    expect(await generation()).toBe(before + 1);
    expect(await secret()).toEqual(restored);
  });

  it('rolls the Deployment after a crash between the two writes', slow, async () => {
    const before = await generation();
    // Taking the permission away holds the workflow between them.
    const [role] = await stack.kube.list<Stored & { rules: { resources: string[] }[] }>(rolePath);
    const setRules = (rules: object[]) => stack.kube.patch(`${rolePath}/${role!.metadata.name}`, { rules });
    await setRules(
      role!.rules.map((rule) => (rule.resources[0] === 'deployments' ? { ...rule, verbs: ['get'] } : rule)),
    );
    await setScript(`${script}reboot\n`);
    await expect.poll(problems).toContain('write of Deployment scaling/autoscaler with HTTP 403');
    await stack.lotse.kill();
    expect(await publishedScript()).toBe(`${script}reboot\n`);
    expect(await generation()).toBe(before);

    await setRules(role!.rules);
    await stack.lotse.start();
    await expect.poll(generation).toBe(before + 1);
  });

  it('leaves a Deployment alone that has a configuration of its own', async () => {
    await editPod({ env: [{ name: variable, value: script }] });
    await setPools({ ...pool, max: 9 });
    await expect.poll(problems).toContain('does not take its configuration from Secret hcloud-autoscaler-config');
    expect(await resync(stack, 'autoscaler')).toMatchObject({ state: 'blocked' });
    expect(await command()).toContain('--nodes=0:8:cpx32:hel1:workers');
    await editPod({ env: [fromSecret] });
    await expect.poll(command).toContain('--nodes=0:9:cpx32:hel1:workers');
  });

  it('drops the key for the variable when only a file is wanted, once the pod can do without it', async () => {
    const before = [await secret(), await deployment()];
    await setGroups(stringify({ image: 'ubuntu-24.04', fileOnly: true, pools: [pool] }));
    await expect.poll(problems).toContain('needs the key HCLOUD_CLUSTER_CONFIG');
    expect([await secret(), await deployment()]).toEqual(before);

    const env = [{ name: 'HCLOUD_CLUSTER_CONFIG_FILE', value: '/config/cluster-config.json' }];
    const volumes = [{ name: 'config', secret: { secretName: 'hcloud-autoscaler-config' } }];
    await editPod({ env, volumeMounts: [{ name: 'config', mountPath: '/config' }] }, { volumes });
    await reaches(stack, 'autoscaler');
    await expect.poll(async () => Object.keys((await secret())!.data)).toEqual(['cluster-config.json']);
  });

  it('has put no boot script in a log, an Event or its history', async () => {
    const history = (await runsOf(stack, 'autoscaler')).flat();
    const payloads = history.flatMap((event) => event.activityTaskCompletedEventAttributes?.result?.payloads ?? []);
    const reports = payloads.map(({ data }) => Buffer.from(data!).toString());
    const [log, told] = [stack.lotse.output, JSON.stringify(await events())];
    for (const text of [reports.join(), log, told]) expect(text).toContain('write Secret scaling/');

    const encodings = [script, JSON.stringify(script)].map((text) => Buffer.from(text).toString('base64').slice(0, 40));
    const everything = [...reports, JSON.stringify(history), log, told].join();
    for (const needle of [credential, ...encodings]) expect(everything).not.toContain(needle);
  });

  it('ends when it is switched off, and leaves the Secret', slow, async () => {
    await stack.lotse.restart({ env: { LOTSE_AUTOSCALER_CONFIGMAP: undefined } });
    await expect.poll(async () => (await workflow().describe()).status.name).toBe('COMPLETED');
    expect(await secret()).toBeDefined();
  });
});
