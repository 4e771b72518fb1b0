import type { V1DaemonSet } from '@kubernetes/client-node';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import type { KubeApi } from '../../kube/api.js';
import { controllerPods } from '../../kube/controllers.js';
import { renderChart } from '../../testkit/stack/chart.js';
import { checkout } from './support.js';
import { everything } from './values.js';

const addressAgent = { enabled: true, interface: 'eth1' };
const ofAgent = async (values: object) =>
  (await renderChart(values)).filter(({ metadata }) => metadata!.name!.endsWith('-address-agent'));

it.each([{}, { addressAgent, mode: 'observe' }])('is not installed with %j', async (values) => {
  expect(await ofAgent(values)).toEqual([]);
});

it('gets NET_ADMIN and a view of Nodes and Services, and nothing of the controller', async () => {
  const objects = await ofAgent({ ...everything, addressAgent });
  expect(objects.find(({ kind }) => kind === 'ClusterRole')).toHaveProperty('rules', [
    { apiGroups: [''], resources: ['nodes', 'services'], verbs: ['list', 'watch'] },
  ]);
  const pod = (objects.find(({ kind }) => kind === 'DaemonSet') as V1DaemonSet).spec!.template.spec!;
  expect(pod).toMatchObject({ hostNetwork: true, serviceAccountName: 'lotse-address-agent' });
  expect([pod.volumes, pod.nodeSelector]).toEqual([undefined, undefined]);
  expect(pod.containers).toMatchObject([
    {
      args: ['address-agent', '--node=$(NODE_NAME)', '--interface=eth1'],
      env: [{ name: 'NODE_NAME' }],
      securityContext: { runAsUser: 0, capabilities: { drop: ['ALL'], add: ['NET_ADMIN'] } },
    },
  ]);
});

it('is not taken for a controller, whose image it has', async () => {
  const workloads = (await renderChart({ addressAgent })).filter(({ apiVersion }) => apiVersion === 'apps/v1');
  const items = (workloads as V1DaemonSet[]).map(({ metadata, spec }) => ({ ...spec!.template, metadata, status: {} }));
  const reply = { body: { text: async () => JSON.stringify({ items }) } };
  const api = { client: () => ({ listNamespacedPodWithHttpInfo: async () => reply }) } as unknown as KubeApi;
  expect(items).toHaveLength(2);
  expect(await controllerPods(api, 'kube-system')).toMatchObject([{ owner: 'lotse' }]);
});

it("loads neither Temporal nor Hetzner's client", async () => {
  const options = { bundle: true, packages: 'external', platform: 'node', metafile: true, write: false } as const;
  const { metafile } = await build({ ...options, entryPoints: ['cli/address-agent.ts'], absWorkingDir: checkout });
  const loaded = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(loaded).toContain('kube/store.ts');
  expect(loaded.filter((path) => /temporal|hetzner/.test(path))).toEqual([]);
});
