// The chart and HCCM's ClusterRole on a real API server.
import { readFileSync } from 'node:fs';
import type { V1Role } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { renderChart } from '../../testkit/stack/chart.js';
import { parseManifests, type KubeObject } from '../../testkit/stack/kube-rest.js';
import { useStack } from '../support/use-stack.js';
import { expectMainJob } from './main-job.js';
import { checkout } from './support.js';
import { everything, installers, unquoted } from './values.js';

const stack = useStack({ access: 'hccm' });

it("Lotse does the main job with HCCM's flags and ClusterRole", async () => {
  await stack.lotse.start({
    args: [
      '--feature-gates=CloudControllerManagerWatchBasedRoutesReconciliation=true',
      '--route-reconciliation-period=30s',
      '--webhook-secure-port=0',
      '--allocate-node-cidrs=true',
      '--leader-elect=true',
    ],
  });
  await expectMainJob(stack, 'swapped');
  expect(await stack.lotse.stop()).toBe(0);
  expect(stack.lotse.output).not.toMatch(/forbidden|HTTP 403/);
});

it("examples/image-swap/permissions.yaml gives HCCM's account all that the chart grants, and nothing else", async () => {
  /** Each verb on each object that these roles allow, as the attributes of a request. */
  const requestsIn = (objects: KubeObject[]) =>
    (objects as V1Role[]).flatMap(({ metadata, rules = [] }) =>
      rules.flatMap(({ apiGroups: [group] = [], resources = [], resourceNames = [undefined], verbs }) =>
        resources.flatMap((path) => {
          const [resource, subresource] = path.split('/');
          const { namespace } = metadata!;
          return resourceNames.flatMap((name) =>
            verbs.map((verb) => ({ namespace, group, resource, subresource, name, verb })),
          );
        }),
      ),
    );
  const ofChart = requestsIn(await renderChart({ repair: { enabled: true } }));
  const user = 'system:serviceaccount:kube-system:hcloud-cloud-controller-manager';
  const denied = async () => {
    const answers = await Promise.all(ofChart.map((request) => isAllowed(user, request)));
    return ofChart.filter((_, index) => !answers[index]);
  };
  expect(await denied()).not.toEqual([]);

  const manifest = parseManifests(readFileSync(`${checkout}examples/image-swap/permissions.yaml`, 'utf8'));
  expect(ofChart).toEqual(expect.arrayContaining(requestsIn(manifest)));
  await stack.kube.apply(manifest);
  await expect.poll(denied).toEqual([]);
});

it.each(Object.entries({ default: {}, everything, unquoted, ...installers }))(
  'the API server accepts the chart with the values "%s"',
  async (_, values) => {
    await createNamespace(everything.autoscaler.namespace);
    const accepted = await stack.kube.apply(await renderChart(values), { dryRun: true });
    expect(accepted.filter(({ apiVersion }) => apiVersion === 'apps/v1')).toHaveLength(1);
  },
);

it('the pod meets the restricted Pod Security Standard, unless it is on the host network', async () => {
  const namespace = 'restricted';
  await createNamespace(namespace, { 'pod-security.kubernetes.io/enforce': 'restricted' });
  await stack.kube.apply([{ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'lotse' } }], { namespace });
  const admit = async (values: object) => {
    const workload = (await renderChart(values)).find(({ kind }) => kind === 'Deployment');
    const { spec } = (workload as { spec: { template: { spec: object } } }).spec.template;
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'lotse' }, spec };
    return stack.kube.apply([pod], { namespace, dryRun: true });
  };
  await expect(admit({})).resolves.toHaveLength(1);
  await expect(admit({ hostNetwork: true })).rejects.toThrow(/violates PodSecurity/);
});

describe("the chart's ServiceAccount", () => {
  /** Each request is `<verb> <resource>[.<group>] <namespace>/<name>`. */
  async function allowedOf(account: string, values: object, requests: string[]) {
    await createNamespace(everything.autoscaler.namespace);
    await stack.kube.apply(await renderChart({ ...values, nameOverride: account }));
    const allowed = [];
    for (const request of requests) {
      const [, verb, resource, group, namespace, name] = /^(\w+) (\w+)\.?(\S*) (.*)\/(.*)$/.exec(request)!;
      const user = `system:serviceaccount:kube-system:${account}`;
      if (await isAllowed(user, { verb, resource, group, namespace, name })) allowed.push(request);
    }
    return allowed;
  }

  const neverAllowed = [
    'get secrets kube-system/hcloud',
    'get secrets scaling/other',
    'list secrets scaling/',
    'create secrets scaling/',
    'patch secrets scaling/workers',
    'get configmaps scaling/other',
    'patch deployments.apps scaling/other',
    'create configmaps kube-system/',
    'patch configmaps kube-system/coredns',
    'list pods default/',
    'create nodes /',
    'patch services default/web',
    'update leases.coordination.k8s.io kube-system/kube-scheduler',
    'create leases.coordination.k8s.io kube-node-lease/',
  ];
  const forAutoscaler = [
    'get configmaps scaling/node-groups',
    'get secrets scaling/workers',
    'create secrets scaling/hcloud-autoscaler-config',
    'patch secrets scaling/hcloud-autoscaler-config',
    'patch deployments.apps scaling/cluster-autoscaler',
  ];

  it("may write its own Leases, wherever the flags put them, and nothing of the autoscaler's", async () => {
    const args = { 'leader-elect-resource-name': 'mine', 'leader-elect-resource-namespace': 'default' };
    const leases = ['mine', 'lotse-robot'].map((name) => `update leases.coordination.k8s.io default/${name}`);
    const requests = [...leases, ...neverAllowed, ...forAutoscaler];
    await expect.poll(() => allowedOf('plain', { args }, requests)).toEqual(leases);
  });

  it('may watch the Namespace kube-system, and no other', async () => {
    const own = ['list namespaces /kube-system', 'watch namespaces /kube-system'];
    await expect
      .poll(() => allowedOf('pausing', {}, [...own, 'list namespaces /', 'watch namespaces /default']))
      .toEqual(own);
  });

  it("may use the autoscaler's objects by name, and no others", async () => {
    await expect
      .poll(() => allowedOf('scaler', everything, [...forAutoscaler, ...neverAllowed]))
      .toEqual(forAutoscaler);
  });

  it('may read no other Secret when the list of boot scripts is empty', async () => {
    const autoscaler = { enabled: true, namespace: 'scaling', configMap: 'node-groups' };
    await expect
      .poll(() => allowedOf('bare', { autoscaler }, [...forAutoscaler, ...neverAllowed]))
      .toEqual(forAutoscaler.filter((request) => /node-groups|hcloud-autoscaler-config/.test(request)));
  });
});

async function isAllowed(user: string, resourceAttributes: object) {
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  const review = { spec: { user, resourceAttributes } };
  return (await stack.kube.request<{ status: { allowed: boolean } }>('POST', path, review)).status.allowed;
}

function createNamespace(name: string, labels = {}) {
  return stack.kube.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } }]);
}
