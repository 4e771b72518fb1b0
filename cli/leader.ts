// Reaches the embedded Temporal from outside the leader's pod. Only a leader runs one, so the pod that answers is the
// leader. That holds without leader election too, and takes no right to read the Lease.
import type { Client } from '@temporalio/client';
import { literal, type Controller } from '../kube/controllers.js';
import { forwardPort } from '../kube/port-forward.js';
import { messageOf } from '../lib/errors.js';
import { quote, some } from '../plan/problem.js';
import { readTemporalSettings } from '../worker/settings/temporal.js';
import { createClient, ping } from '../worker/temporal-client.js';
import type { ClusterChoice } from './local.js';
import { remark } from './output.js';
import {
  commandInPod,
  leaderAmong,
  openInstallation,
  runningPods,
  whyNotForwarded,
  type Installation,
} from './pods.js';

const OTHER_WAYS = "set TEMPORAL_ADDRESS, or run this in the leader's pod";
const OUTSIDE_TEMPORAL = ['TEMPORAL_ADDRESS', 'TEMPORAL_CONFIG_FILE', 'TEMPORAL_PROFILE'];

interface Leader {
  pod: string;
  client: Client;
}

/** `mayRunHere`: a Lotse may serve the cluster from this machine. Then it is no error if the cluster has no pod. */
export async function openLeader(options: ClusterChoice, mayRunHere: boolean): Promise<Client | undefined> {
  const installation = openInstallation(options, OTHER_WAYS);
  const { namespace } = installation;
  const leader = await reachLeader(installation);
  if (leader) remark(`The leader is pod ${namespace}/${leader.pod}`);
  else if (mayRunHere) remark(`No pod of Lotse runs in its namespace ${quote(namespace)}`);
  else throw new Error(`no pod of Lotse runs in the namespace ${quote(namespace)}: pass --namespace, ${OTHER_WAYS}`);
  return leader?.client;
}

async function reachLeader(installation: Installation): Promise<Leader | undefined> {
  const { api, namespace } = installation;
  const pods = await runningPods(installation).catch((error: unknown) => {
    throw new Error(`Lotse's pods cannot be listed (${messageOf(error)}). Instead, run: ${commandInPod(namespace)}`);
  });
  const [first] = pods;
  if (!first) return undefined;
  if (first.env.some(({ name, value, valueFrom }) => OUTSIDE_TEMPORAL.includes(name) && (value || valueFrom))) {
    const cure = `Set TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, or run: ${commandInPod(namespace, first)}`;
    throw new Error(`Lotse uses an outside Temporal. ${cure}`);
  }
  return Promise.any(pods.map((pod) => reach(installation, pod))).catch(async (error: unknown) => {
    const { errors } = error as AggregateError;
    const cure = `Instead, run: ${commandInPod(namespace, await leaderAmong(pods, api))}`;
    throw new Error(`no pod's Temporal answers through port-forwarding (${some(errors.map(messageOf))}). ${cure}`);
  });
}

async function reach({ config }: Installation, pod: Controller): Promise<Leader> {
  const env = Object.fromEntries(['LOTSE_TEMPORAL_PORT', 'TEMPORAL_NAMESPACE'].map((key) => [key, literal(pod, key)]));
  const settings = readTemporalSettings(env, []);
  const tunnel = await forwardPort(config, pod.namespace, pod.owner, settings.embedded.port);
  const client = createClient(tunnel.address, settings);
  try {
    await Promise.race([ping(client), tunnel.broken]);
    return { pod: pod.owner, client };
  } catch (error) {
    tunnel.close();
    throw new Error(`${pod.owner}: ${whyNotForwarded(error)}`, { cause: error });
  }
}
