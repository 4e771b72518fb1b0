// Where `lotse history` gets the record of writes from.
import { isKubeError } from '../kube/api.js';
import { literal, type Controller } from '../kube/controllers.js';
import { forwardPort } from '../kube/port-forward.js';
import { fetchHistory, readHistory, type History } from '../worker/journal/history.js';
import { readAll } from '../worker/settings/read.js';
import { variables } from '../worker/settings/variables.js';
import { isListening, namesCluster, type ClusterChoice } from './local.js';
import { remark } from './output.js';
import {
  commandInPod,
  leaderAmong,
  leaseOf,
  openInstallation,
  runningPods,
  whyNotForwarded,
  type Installation,
} from './pods.js';
import { showProgress } from './progress.js';

/** A Lotse on this machine comes first, because it also has the writes of the last second, which are not stored yet. */
export async function loadHistory(options: ClusterChoice): Promise<History> {
  const local = `127.0.0.1:${metricsPort(process.env.HCLOUD_METRICS_ADDRESS)}`;
  if (namesCluster(options) || !(await isListening(local))) return loadFromCluster(options);
  remark(`Looking at the Lotse at ${local}`);
  return fetchHistory(local).catch((error: unknown) => {
    // Temporal's own UI has this port by default, and so has HCCM.
    throw new Error(`${local} does not answer as Lotse does. Pass --context to read the cluster`, { cause: error });
  });
}

async function loadFromCluster(options: ClusterChoice): Promise<History> {
  const installation = openInstallation(options, "or run this in Lotse's pod");
  const { api, namespace } = installation;
  showProgress('Reading the history');
  const pods = (await unlessForbidden(runningPods(installation))) ?? [];
  const { namespace: home } = leaseOf(pods[0]);
  const stored = await unlessForbidden(readHistory(api, home));
  if (stored && (stored.records.length > 0 || pods.length === 0)) return stored;

  // A Lotse that may not write ConfigMaps has its records only in the leader's memory.
  const leader = await leaderAmong(pods, api);
  const instead = `Instead, run: ${commandInPod(namespace, leader)}`;
  if (!leader) {
    const cause = stored
      ? 'no history is stored in Kubernetes'
      : `this account may not get the ConfigMaps lotse-history-* in ${home}`;
    throw new Error(`${cause}. ${instead}`);
  }
  return fetchFromPod(installation, leader).catch((error: unknown) => {
    throw new Error(`${leader.owner} does not answer through port-forwarding (${whyNotForwarded(error)}). ${instead}`);
  });
}

async function fetchFromPod({ config }: Installation, pod: Controller): Promise<History> {
  const port = metricsPort(literal(pod, 'HCLOUD_METRICS_ADDRESS'));
  const tunnel = await forwardPort(config, pod.namespace, pod.owner, port);
  return Promise.race([tunnel.broken, fetchHistory(tunnel.address)]).finally(tunnel.close);
}

function metricsPort(address: string | undefined): number {
  const { HCLOUD_METRICS_ADDRESS } = variables;
  return readAll({ HCLOUD_METRICS_ADDRESS }, { HCLOUD_METRICS_ADDRESS: address }, []).HCLOUD_METRICS_ADDRESS.port;
}

function unlessForbidden<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (!isKubeError(error, 403)) throw error;
    return undefined;
  });
}
