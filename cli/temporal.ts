// Finds the Temporal of a running Lotse.
import type { Client } from '@temporalio/client';
import { SettingsError } from '../worker/settings/read.js';
import { readTemporalSettings } from '../worker/settings/temporal.js';
import { findTemporal } from '../worker/state-dir.js';
import { createClient, ping } from '../worker/temporal-client.js';
import { isListening, namesCluster, type ClusterChoice } from './local.js';
import { remark } from './output.js';

/** TEMPORAL_ADDRESS, else the Temporal of a Lotse on this machine, else the leader's. A flag asks for the leader's. */
export async function openTemporal(options: ClusterChoice): Promise<Client> {
  const errors: string[] = [];
  const settings = readTemporalSettings(process.env, errors);
  if (errors.length > 0) throw new SettingsError(errors);
  const address = findTemporal(settings);
  if (settings.address === undefined) {
    const isLocal = await isListening(address);
    const leader =
      namesCluster(options) || !isLocal ? await (await import('./leader.js')).openLeader(options, isLocal) : undefined;
    if (leader) return leader;
  } else if (namesCluster(options)) {
    remark('The settings name a Temporal, so --context, --kubeconfig and --namespace have no effect');
  }
  remark(`Looking at the Temporal at ${address}, namespace ${settings.namespace}`);
  const client = createClient(address, settings);
  await ping(client).catch((error: unknown) => {
    const cure = "Set TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, or run this in the leader's pod";
    throw new Error(`Temporal at ${address} does not answer. ${cure}`, { cause: error });
  });
  return client;
}
