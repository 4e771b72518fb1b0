// `lotse pause` and `lotse resume`. They set an annotation, and so need neither Temporal nor Hetzner.
import { PAUSE_STARTED, readKubeSystem } from '../activities/pause.js';
import { annotate, eventsOnKubeSystem, type Annotated } from '../kube/annotate.js';
import { isKubeError, type KubeApi } from '../kube/api.js';
import { Cluster } from '../kube/cluster.js';
import { monotonicNow, pause as sleep, SECOND } from '../lib/time.js';
import { parseWorkflowId } from '../lib/workflow-ids.js';
import { PAUSED_ANNOTATION, pauseOn } from '../plan/pause.js';
import { pauseAnnotationOf } from '../plan/pool/marks.js';
import { quote } from '../plan/problem.js';
import { objectName } from '../plan/syntax/names.js';
import { createLogger } from '../worker/log.js';
import { findGroupsConfigMap, requirePool } from './groups-in-cluster.js';
import type { ClusterChoice } from './local.js';
import { print, type OutputOptions } from './output.js';
import { openInstallation, type Installation } from './pods.js';
import { workflowIdOf } from './workflows.js';

export type PauseOptions = ClusterChoice & OutputOptions;

const PATIENCE = 5 * SECOND;

const unconfirmed = `The Namespace kube-system has ${PAUSED_ANNOTATION}, but no controller has confirmed that it sees this, so writes may go on. Check that Lotse is running, and that it may list and watch that Namespace: under HCCM's ClusterRole it cannot see it. Until then, pause each Node and Service by name, or stop Lotse`;

export async function setPaused(name: string | undefined, paused: boolean, options: PauseOptions): Promise<number> {
  const id = name === undefined ? undefined : workflowIdOf(name);
  const installation = openInstallation(options, 'or set KUBECONFIG');
  const { api } = installation;
  const { object, annotation } = await placeOfPause(id, paused, installation);
  const isSeen = paused && id === undefined ? await confirmation(api) : undefined;
  await annotate(api, object, annotation, paused ? 'true' : null).catch((error: unknown) => {
    if (isKubeError(error, 404)) throw new Error(`there is no ${id}: "lotse status" lists the objects`);
    if (!isKubeError(error, 403)) throw error;
    throw new Error(`${error.message}. Run this with your own kubeconfig, and not in Lotse's pod`);
  });

  const confirmed = await isSeen?.();
  const done = paused
    ? `Paused ${id ?? 'the cluster'}. A change that Hetzner has already begun still completes`
    : `Resumed ${id ?? 'the cluster, except for Nodes, Services and pools that are paused themselves'}`;
  print({ object: id ?? 'cluster', paused, confirmed }, options, () => [confirmed === false ? unconfirmed : done]);
  return confirmed === false ? 2 : 0;
}

/** A pool is no object in Kubernetes, so its pause is an annotation of its own on the groups file's ConfigMap. */
async function placeOfPause(
  id: string | undefined,
  paused: boolean,
  installation: Installation,
): Promise<{ object: Annotated; annotation: string }> {
  const { type, key } = parseWorkflowId(id ?? '');
  if (type !== 'pool') return { object: objectOf(id), annotation: PAUSED_ANNOTATION };
  const object = await findGroupsConfigMap(installation);
  // The pause of a pool that has left the file can still be ended.
  if (paused) await requirePool(installation, object, key);
  return { object, annotation: pauseAnnotationOf(key) };
}

function objectOf(id: string | undefined): Annotated {
  if (id === undefined) return { kind: 'Namespace', name: 'kube-system' };
  const { type, key } = parseWorkflowId(id);
  const [first = '', second = ''] = key.split('/');
  if (key.split('/').every((part) => objectName.parse(part) !== undefined))
    return type === 'node' ? { kind: 'Node', name: first } : { kind: 'Service', namespace: first, name: second };
  throw new Error(
    `${quote(id)} is neither a Node nor a Service nor a pool: write node/<name>, service/<namespace>/<name>, pool/<name>, or nothing for the cluster`,
  );
}

/** To be called before the pause. What it returns waits for the Event by which the controller says that it sees it. */
async function confirmation(api: KubeApi): Promise<() => Promise<boolean>> {
  const cluster = new Cluster(api, createLogger('error', new Set(), 2));
  await readKubeSystem({ cluster });
  const read = async (): Promise<string[]> => {
    const events = await eventsOnKubeSystem(api).catch(() => []);
    return events.filter(({ reason }) => [PAUSE_STARTED, 'Paused'].includes(reason)).map(({ name }) => name);
  };
  // A pause that is in force already gets no new Event.
  const wasPaused = pauseOn('Namespace', cluster.kubeSystem.get('kube-system'))?.reason === 'Paused';
  const earlier = wasPaused ? [] : await read();

  return async () => {
    for (const deadline = monotonicNow() + PATIENCE; monotonicNow() < deadline;) {
      if ((await read()).some((name) => !earlier.includes(name))) return true;
      await sleep(SECOND / 5);
    }
    return false;
  };
}
