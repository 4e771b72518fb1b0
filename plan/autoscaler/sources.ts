// Where the workflow finds the groups and the boot scripts.
import type { DataObject, Found } from '../../kube/autoscaler.js';
import { blocked, quote, some, waiting, type Problem } from '../problem.js';
import type { BootScript } from './boot-script.js';
import { readGroups } from './groups.js';
import { at, bootScriptSecretOf, refusal, type Groups, type Pool } from './pool.js';
import type { Version } from './version.js';

const DEFAULT_KEY = 'cloud-init';

export interface AutoscalerPolicy {
  namespace: string;
  configMap: string;
  deployment?: string;
  version?: Version;
}

/** It has no time to look again: the object's arrival wakes the workflow. */
export function awaiting(reason: string, message: string): Problem {
  return waiting({}, reason, message);
}

/** Why an object that the chart's Role names could not be read. */
export function unreadable(namespace: string, kind: string, name: string, found: 'forbidden' | undefined): Problem {
  const object = `${kind} ${namespace}/${name}`;
  return found
    ? blocked(`${kind}Forbidden`, `Lotse may not read ${object}: set the chart's autoscaler values, which grant that`)
    : awaiting(`${kind}Missing`, `Waiting for ${object}: create it`);
}

/** Each key of the ConfigMap is a groups file. */
export function groupsIn({ key, data }: DataObject): ReturnType<typeof readGroups> {
  const files = Object.entries(data).map(([name, value]) => ({
    name: `ConfigMap ${key}, key ${name}`,
    bytes: Buffer.from(value, 'base64'),
  }));
  return readGroups(files.length > 0 ? files : [{ name: `ConfigMap ${key}`, bytes: Buffer.of() }]);
}

export function bootScriptSecrets({ pools }: Groups): string[] {
  return [...new Set(pools.map((pool) => bootScriptSecretOf(pool).name))];
}

export function scriptsIn(
  { pools }: Pick<Groups, 'pools'>,
  namespace: string,
  secrets: ReadonlyMap<string, Found<DataObject>>,
): { scripts: Map<Pool, BootScript>; problems: Problem[] } {
  const scripts = new Map<Pool, BootScript>();
  const problems: Problem[] = [];
  for (const pool of pools) {
    const found = scriptOf(pool, namespace, secrets.get(bootScriptSecretOf(pool).name));
    if ('bytes' in found) scripts.set(pool, found);
    else problems.push(found);
  }
  return { scripts, problems };
}

function scriptOf(pool: Pool, namespace: string, secret: Found<DataObject>): BootScript | Problem {
  const { name, key: named } = bootScriptSecretOf(pool);
  const origin = `Secret ${namespace}/${name}`;
  if (pool.cloudInit !== undefined) {
    return refusal(pool, `cloudInit holds a credential that does not belong in a ConfigMap: move it to ${origin}`);
  }
  if (secret === 'forbidden') {
    const cure = `add ${name} to the chart's autoscaler.bootScriptSecrets`;
    return blocked('BootScriptForbidden', at(pool, `Lotse may not read ${origin}: ${cure}`));
  }
  if (!secret) return awaiting('BootScriptMissing', at(pool, `waiting for its boot script: create ${origin}`));

  const keys = Object.keys(secret.data);
  const key = named ?? (keys.length === 1 ? keys[0] : undefined) ?? DEFAULT_KEY;
  const value = keys.includes(key) ? secret.data[key] : undefined;
  if (value !== undefined) return { origin: `${origin}, key ${key}`, bytes: Buffer.from(value, 'base64') };
  const cure = `add the key ${quote(key)} to ${origin}, which has ${some(keys) || 'none'}`;
  return awaiting('BootScriptMissing', at(pool, `waiting for its boot script: ${cure}`));
}
