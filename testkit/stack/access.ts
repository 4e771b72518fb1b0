// Who Lotse is to the API server.
import { isInstalled } from '../tools/find.js';
import { renderChart } from './chart.js';
import type { KubeObject } from './kube-rest.js';
import type { Kube } from './kube.js';

export interface AccessOptions {
  /**
   * `chart`: the chart's ServiceAccount and roles, which takes helm. `hccm`: what HCCM's ClusterRole allows.
   * By default `chart` if helm is installed, as it is for the tests, and otherwise `admin`.
   */
  access?: 'chart' | 'hccm' | 'admin';
  /** Only the RBAC is taken from the chart: Lotse's flags and variables do not follow these values. */
  chartValues?: object;
}

export interface ServiceAccount {
  namespace: string;
  name: string;
}

const rbacGroup = 'rbac.authorization.k8s.io';
const apiVersion = `${rbacGroup}/v1`;

/** Creates Lotse's ServiceAccount and roles. The admin needs none. */
export async function grantAccess(kube: Kube, options: AccessOptions): Promise<ServiceAccount | undefined> {
  const { chartValues, access = chartValues || isInstalled('helm') ? 'chart' : 'admin' } = options;
  if (access === 'admin') return undefined;
  const objects = access === 'hccm' ? hccmObjects() : (await renderChart(chartValues)).filter(isAboutAccess);
  for (const name of new Set(objects.flatMap(({ metadata }) => metadata?.namespace ?? []))) {
    await kube.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }]);
  }
  const account = (await kube.apply(objects)).find(({ kind }) => kind === 'ServiceAccount')?.metadata;
  if (!account?.namespace || !account.name) throw new Error('The chart has no ServiceAccount');
  return { namespace: account.namespace, name: account.name };
}

function isAboutAccess(object: KubeObject): boolean {
  return object.kind === 'ServiceAccount' || object.apiVersion === apiVersion;
}

function hccmObjects(): KubeObject[] {
  const name = 'hcloud-cloud-controller-manager';
  const account = { namespace: 'kube-system', name };
  const allow = (resource: string, verbs: string, group = ''): object => ({
    apiGroups: [group],
    resources: [resource],
    verbs: verbs.split(' '),
  });
  const rules = [
    allow('nodes', '*'),
    allow('nodes/status', 'patch'),
    allow('services', 'list watch'),
    allow('services/status', 'patch update'),
    allow('events', 'create patch update'),
    allow('configmaps', 'get list watch'),
    allow('serviceaccounts', 'create'),
    allow('leases', 'create get list watch update', 'coordination.k8s.io'),
  ];
  const binding = {
    roleRef: { apiGroup: rbacGroup, kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', ...account }],
  };
  const objects = [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: account },
    { apiVersion, kind: 'ClusterRole', metadata: { name }, rules },
    { apiVersion, kind: 'ClusterRoleBinding', metadata: { name }, ...binding },
  ];
  return objects;
}
