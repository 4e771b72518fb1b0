// The groups file, the pools' records and the boot scripts, as Kubernetes has them.
import { AutoscalerObjects, textIn, type DataObject } from '../../kube/autoscaler.js';
import type { EventSubject } from '../../kube/events.js';
import { readBootScript } from '../../plan/autoscaler/boot-script.js';
import { bootScriptSecretOf, type Groups, type Pool } from '../../plan/autoscaler/pool.js';
import { groupsIn, scriptsIn, unreadable } from '../../plan/autoscaler/sources.js';
import { generalPause } from '../../plan/pause.js';
import { poolPause } from '../../plan/pool/marks.js';
import { parseRecord, RECORDS_CONFIG_MAP, type PoolRecord } from '../../plan/pool/record.js';
import { blocked, type Problem } from '../../plan/problem.js';
import type { Clients, EnabledControllers } from '../context.js';
import { pausesOf } from '../pause.js';

export type PoolPolicy = NonNullable<EnabledControllers['pools']>;

export interface Sources {
  policy: PoolPolicy;
  objects: AutoscalerObjects;
  configMap?: DataObject;
  /** Absent if the pools cannot be told from the file. `problems` says why, and nothing is changed meanwhile. */
  groups?: Groups;
  problems: Problem[];
  records: Map<string, PoolRecord>;
}

/** It holds a join credential, so `text` must reach no report. */
export interface Script {
  text?: string;
  version?: string;
  problem?: Problem;
}

export async function readSources({ cluster }: Clients, policy: PoolPolicy): Promise<Sources> {
  const { namespace } = policy;
  const objects = new AutoscalerObjects(cluster.api, namespace);
  const [configMap, stored] = await Promise.all(
    [policy.configMap, RECORDS_CONFIG_MAP].map((name) => objects.configMap(name)),
  );
  const records = new Map<string, PoolRecord>();
  const sources = { policy, objects, records };
  if (stored === 'forbidden') {
    const message = `Lotse may not read ConfigMap ${namespace}/${RECORDS_CONFIG_MAP}: set the chart's pools.enabled, which grants that`;
    return { ...sources, problems: [blocked('ConfigMapForbidden', message)] };
  }
  for (const name of Object.keys(stored?.data ?? {})) {
    const record = stored && parseRecord(textIn(stored, name));
    if (record) records.set(name, record);
  }
  if (typeof configMap !== 'object')
    return { ...sources, problems: [unreadable(namespace, 'ConfigMap', policy.configMap, configMap)] };
  return { ...sources, configMap, ...groupsIn(configMap) };
}

export async function readScript({ objects, policy }: Sources, pool: Pool): Promise<Script> {
  const { name } = bootScriptSecretOf(pool);
  const secret = await objects.secret(name);
  const found = scriptsIn({ pools: [pool] }, policy.namespace, new Map([[name, secret]]));
  const script = found.scripts.get(pool);
  const { text, problems } = script ? readBootScript(pool, script) : { text: undefined, problems: found.problems };
  const version = typeof secret === 'object' ? secret.resourceVersion : undefined;
  return { text, version, problem: text === undefined ? problems[0] : undefined };
}

/** Every write of a pool is held back alike, its own notes included. */
export function pauseOf(clients: Clients, { configMap }: Sources, pool: string): Problem | undefined {
  return (configMap && poolPause(pool, configMap)) ?? generalPause(pausesOf(clients), 'createServer');
}

/** A pool is no Kubernetes object, so its Events go on the groups ConfigMap. */
export function subjectOfPools({ policy, configMap }: Sources): EventSubject {
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    namespace: policy.namespace,
    name: policy.configMap,
    uid: configMap?.uid,
  };
}

/** All pools share the subject of their Events, so each message says which it is about. */
export function named(pool: string, problems: Problem[]): Problem[] {
  return problems.map((problem) => ({ ...problem, message: `Pool ${pool}: ${problem.message}` }));
}
