// Finds the ConfigMap with the groups file, on which a pool is paused.
import type { Annotated } from '../kube/annotate.js';
import { AutoscalerObjects } from '../kube/autoscaler.js';
import { literal } from '../kube/controllers.js';
import { groupsIn } from '../plan/autoscaler/sources.js';
import { quote, some } from '../plan/problem.js';
import { readAll, SettingsError } from '../worker/settings/read.js';
import { variables } from '../worker/settings/variables.js';
import { runningPods, type Installation } from './pods.js';

const { LOTSE_AUTOSCALER_CONFIGMAP, LOTSE_AUTOSCALER_NAMESPACE } = variables;
const placeVariables = { LOTSE_AUTOSCALER_CONFIGMAP, LOTSE_AUTOSCALER_NAMESPACE };

type GroupsConfigMap = Annotated & { namespace: string };

/** By this command's variables, or else by those of Lotse's pod. */
export async function findGroupsConfigMap(installation: Installation): Promise<GroupsConfigMap> {
  const [pod] = process.env.LOTSE_AUTOSCALER_CONFIGMAP ? [] : await runningPods(installation);
  const env = pod
    ? Object.fromEntries(Object.keys(placeVariables).map((key) => [key, literal(pod, key)]))
    : process.env;
  const errors: string[] = [];
  const place = readAll(placeVariables, env, errors);
  if (errors.length > 0) throw new SettingsError(errors);
  const { LOTSE_AUTOSCALER_CONFIGMAP: name, LOTSE_AUTOSCALER_NAMESPACE: namespace } = place;
  if (name !== undefined) return { kind: 'ConfigMap', namespace, name };
  throw new Error(
    `no pod of Lotse in ${quote(installation.namespace)} names a groups file: pass --namespace, or set LOTSE_AUTOSCALER_CONFIGMAP`,
  );
}

/** Pausing a misspelt name would seem to succeed. While the file is broken, no name can be checked, so any will do. */
export async function requirePool({ api }: Installation, configMap: GroupsConfigMap, pool: string): Promise<void> {
  const found = await new AutoscalerObjects(api, configMap.namespace).configMap(configMap.name);
  const groups = typeof found === 'object' ? groupsIn(found).groups : undefined;
  const names = groups?.pools.map(({ name }) => name) ?? [pool];
  if (!names.includes(pool)) throw new Error(`there is no pool ${quote(pool)}: the groups file has ${some(names, 10)}`);
}
