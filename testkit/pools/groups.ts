// Switches pools on for a stack, and edits its groups file.
import { stringify } from 'yaml';
import type { Server } from '../../simulator/index.js';
import type { Stack } from '../stack/index.js';

export const poolEnv = { LOTSE_POOLS: 'true', LOTSE_AUTOSCALER_CONFIGMAP: 'autoscaler-groups' };

export const poolValues = {
  pools: { enabled: true },
  autoscaler: { enabled: true, configMap: 'autoscaler-groups', bootScriptSecrets: ['boot'] },
};

export const JOIN_TOKEN = 'K10-secret-join-token';
export const bootScript = `#!/bin/sh\njoin --token ${JOIN_TOKEN}\n`;

export function groupsFile(...pools: object[]): string {
  const defaults = { min: 1, max: 5, serverType: 'cx23', location: 'fsn1', cloudInitSecret: 'boot' };
  return stringify({ image: 'debian-13', pools: pools.map((pool) => ({ ...defaults, ...pool })) });
}

export async function setGroups({ kube }: Pick<Stack, 'kube'>, text: string): Promise<void> {
  const objects = [
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'boot' }, stringData: { 'cloud-init': bootScript } },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'autoscaler-groups' }, data: { 'groups.yaml': text } },
  ];
  await kube.apply(objects, { namespace: 'kube-system' });
}

export function serversOfPool({ sim }: Pick<Stack, 'sim'>, pool: string): Server[] {
  return sim.servers.list().filter(({ labels }) => labels['hcloud/node-group'] === pool);
}
