import type { KubeApi } from '../../kube/api.js';
import { AutoscalerObjects, type DataObject, type Found } from '../../kube/autoscaler.js';
import { DRIFT_AT_START } from '../../lib/causes.js';
import { repeat, SECOND } from '../../lib/time.js';
import { SECRET_NAME } from '../../plan/autoscaler/config.js';
import type { Groups } from '../../plan/autoscaler/pool.js';
import { bootScriptSecrets, groupsIn, type AutoscalerPolicy } from '../../plan/autoscaler/sources.js';

const INTERVAL = 2 * SECOND;

/**
 * Calls `onChange` when the ConfigMap, a Secret or the Deployment comes, changes or goes. It polls, because its Role allows
 * no watch on the Deployment, and because a permission that is granted later must count as a change too.
 */
export async function followAutoscaler(
  api: KubeApi,
  policy: AutoscalerPolicy,
  stop: AbortSignal,
  onChange: (cause: string, groups: Groups | undefined) => void,
): Promise<void> {
  const objects = new AutoscalerObjects(api, policy.namespace);
  let named: { version?: string; groups?: Groups; secrets: string[] } = { secrets: [] };

  const versions = async (): Promise<string> => {
    const configMap = await objects.configMap(policy.configMap);
    if (typeof configMap !== 'object') return String(configMap);
    if (named.version !== configMap.resourceVersion) {
      const { groups } = groupsIn(configMap);
      named = { version: configMap.resourceVersion, groups, secrets: groups ? bootScriptSecrets(groups) : [] };
    }
    const secrets = await Promise.all([SECRET_NAME, ...named.secrets].map((name) => objects.secret(name)));
    const deployment = policy.deployment && (await objects.deployment(policy.deployment));
    const spec = typeof deployment === 'object' ? [deployment.uid, deployment.generation] : deployment;
    return JSON.stringify([[configMap, ...secrets].map(versionOf), spec]);
  };

  let seen: string | undefined;
  await repeat(INTERVAL, stop, async () => {
    // The workflow meets the same error, and reports it.
    const current = await versions().catch(() => 'unreadable');
    const cause = seen ? "the autoscaler's ConfigMap, a Secret or its Deployment changed" : DRIFT_AT_START;
    if (current !== seen) onChange(cause, named.groups);
    seen = current;
  });
}

function versionOf(found: Found<DataObject>): string | undefined {
  return typeof found === 'object' ? found.resourceVersion : found;
}
