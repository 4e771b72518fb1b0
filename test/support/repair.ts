// Dead Nodes, and what Kubernetes' own controllers would do about them.
import { expect } from 'vitest';
import { FENCE, isOurFence } from '../../plan/repair/marks.js';
import { RECORD_ANNOTATION } from '../../plan/repair/record.js';
import type { Stack } from '../../testkit/stack/index.js';

export const repairEnv = {
  LOTSE_FENCE: 'true',
  LOTSE_FENCE_AFTER: '1s',
  LOTSE_REPAIR: 'true',
  LOTSE_REPAIR_AFTER: '1s',
  LOTSE_SWEEP_INTERVAL: '1h',
  HCLOUD_LOAD_BALANCERS_ENABLED: 'false',
  HCLOUD_NETWORK_ROUTES_ENABLED: 'false',
};

export const repairValues = { fence: { enabled: true }, repair: { enabled: true } };

export async function hasFence({ kube }: Stack, name: string): Promise<boolean> {
  return (await kube.getNode(name))?.spec?.taints?.some(isOurFence) ?? false;
}

export function becomesFenced(stack: Stack, name: string, isFenced = true): Promise<void> {
  return expect.poll(() => hasFence(stack, name), { message: `${name} has ${FENCE.key}` }).toBe(isFenced);
}

export async function phaseOf({ kube }: Stack, name: string): Promise<string | undefined> {
  return JSON.parse((await kube.getNode(name))?.metadata?.annotations?.[RECORD_ANNOTATION] ?? '{}').phase;
}

export function reachesPhase(stack: Stack, name: string, phase: string | undefined): Promise<void> {
  return expect.poll(() => phaseOf(stack, name), { message: `the phase of ${name}` }).toBe(phase);
}

/** The power actions that a Cloud server was asked for. */
export function powerRequests({ sim }: Stack, server: number): string[] {
  return sim.log.writes({ path: `/servers/${server}/actions/*` }).map(({ path }) => path.replace(/.*\//, ''));
}

/** Puts a pod on a Node, and gives what evicts it. */
export async function podOn({ kube }: Stack, nodeName: string): Promise<() => Promise<void>> {
  const spec = { nodeName, containers: [{ name: 'db', image: 'db' }] };
  await kube.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
    { apiVersion: 'v1', kind: 'Pod', metadata: { name: `on-${nodeName}` }, spec },
  ]);
  return () => kube.delete(`/api/v1/namespaces/default/pods/on-${nodeName}?gracePeriodSeconds=0`);
}
