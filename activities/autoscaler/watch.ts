import type { KubeApi } from '../../kube/api.js';
import { AutoscalerObjects, type DataObject, type Found } from '../../kube/autoscaler.js';
import { DRIFT_AT_START } from '../../lib/causes.js';
import { repeat, SECOND } from '../../lib/time.js';
import { SECRET_NAME } from '../../plan/autoscaler/config.js';
import type { Groups } from '../../plan/autoscaler/pool.js';
import { bootScriptSecrets, groupsIn, type AutoscalerPolicy } from '../../plan/autoscaler/sources.js';

const INTERVAL = 2 * SECOND;
const GROUPS_FILE = 'the groups file';

/** By what each object is called in `lotse history`. */
type Versions = Record<string, string | undefined>;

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

  const versions = async (): Promise<Versions> => {
    const configMap = await objects.configMap(policy.configMap);
    if (typeof configMap !== 'object') return { [GROUPS_FILE]: configMap };
    if (named.version !== configMap.resourceVersion) {
      const { groups } = groupsIn(configMap);
      named = { version: configMap.resourceVersion, groups, secrets: groups ? bootScriptSecrets(groups) : [] };
    }
    const [output, ...scripts] = await Promise.all([SECRET_NAME, ...named.secrets].map((name) => objects.secret(name)));
    const deployment = policy.deployment && (await objects.deployment(policy.deployment));
    const spec = typeof deployment === 'object' ? [deployment.uid, deployment.generation] : deployment;
    return {
      [GROUPS_FILE]: versionOf(configMap),
      'a boot script': scripts.map(versionOf).join(),
      "the autoscaler's Secret": versionOf(output),
      "the autoscaler's Deployment": JSON.stringify(spec),
    };
  };

  let seen: Versions | undefined;
  await repeat(INTERVAL, stop, async () => {
    // The workflow meets the same error, and reports it.
    const current = await versions().catch((): Versions => ({ [GROUPS_FILE]: 'unreadable' }));
    const changed = Object.keys(current).find((name) => current[name] !== seen?.[name]);
    if (!seen) onChange(DRIFT_AT_START, named.groups);
    else if (changed) onChange(`${changed} changed`, named.groups);
    seen = current;
  });
}

function versionOf(found: Found<DataObject>): string | undefined {
  return typeof found === 'object' ? found.resourceVersion : found;
}
