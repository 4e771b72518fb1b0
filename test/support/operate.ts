// What an operator sees of a Lotse process: its metrics, its log and its commands.
import { expect } from 'vitest';
import { isTainted, type Stack } from '../../testkit/stack/index.js';
import type { Lotse } from '../../testkit/stack/lotse.js';
import { routesOf } from './observe.js';

/** The sum of the series of `name` that have these labels, or undefined if there is none. */
export function sumOf(exposition: string, name: string, labels: Record<string, string> = {}): number | undefined {
  const values = exposition
    .split('\n')
    .filter((line) => line.split(/[{ ]/)[0] === name)
    .filter((line) => Object.entries(labels).every(([key, value]) => line.includes(`${key}="${value}"`)))
    .map((line) => Number(line.split(' ').at(-1)));
  return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
}

export async function metric(lotse: Lotse, name: string, labels?: Record<string, string>) {
  return sumOf(await (await fetch(`${lotse.url}/metrics`)).text(), name, labels);
}

export async function probe(lotse: Lotse, path: '/healthz' | '/readyz'): Promise<number> {
  return (await fetch(lotse.url + path)).status;
}

/** Runs a command with `--json`. */
export async function json(lotse: Lotse, args: string[], env?: NodeJS.ProcessEnv) {
  const { code, stdout, stderr } = await lotse.exec([...args, '--json'], env);
  expect(stdout, stderr).not.toBe('');
  return { code, data: JSON.parse(stdout) };
}

/** Waits until the Node has lost its taint, and its pod range is routed to its server. */
export async function isServed(stack: Stack, name: string): Promise<void> {
  await expect.poll(async () => isTainted(await stack.kube.getNode(name))).toBe(false);
  const podCidr = (await stack.kube.getNode(name))!.spec!.podCIDR!;
  await expect.poll(() => routesOf(stack)[podCidr]).toBe(stack.sim.servers.get(name).private_net[0]!.ip);
}

/** A kubeconfig for a new ServiceAccount that has only these rules. */
export async function accountWith({ kube, cluster }: Stack, name: string, rules: object[]): Promise<string> {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name } };
  await kube.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
    { ...rbac, kind: 'ClusterRole', rules },
    {
      ...rbac,
      kind: 'ClusterRoleBinding',
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name, namespace: 'default' }],
    },
  ]);
  return cluster.writeKubeconfig({ serviceAccount: { namespace: 'default', name } });
}
