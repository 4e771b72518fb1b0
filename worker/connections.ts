import type { Logger } from 'pino';
import { isCloudError } from '../hetzner/errors.js';
import { Project } from '../hetzner/project.js';
import { Transport } from '../hetzner/transport.js';
import { KubeApi } from '../kube/api.js';
import { Cluster } from '../kube/cluster.js';
import { Credentials } from './credentials.js';
import { Journal } from './journal/journal.js';
import { Pages } from './journal/pages.js';
import { createLogger } from './log.js';
import type { Settings } from './settings/settings.js';

/** What every command that looks at a cluster needs. */
export interface Connections {
  settings: Settings;
  credentials: Credentials;
  log: Logger;
  cluster: Cluster;
  project: () => Project;
  journal: Journal;
}

/**
 * Sends no request yet. `beforeWrite` runs before each attempt at a write to either side, and may throw.
 * `leftToOthers` is the part of the Cloud API's budget that is not drawn on.
 */
export function connect(
  settings: Settings,
  logTo: 'stdout' | 'stderr',
  beforeWrite?: () => void,
  leftToOthers = 0,
): Connections {
  const credentials = new Credentials(settings.env);
  // It may come from a profile, which `credentials` does not read.
  const { apiKey } = settings.temporal.connection;
  if (apiKey) credentials.everHeld.add(apiKey);
  const log = createLogger(settings.logLevel, credentials.everHeld, logTo === 'stdout' ? 1 : 2);
  let current: { token: string; project: Project } | undefined;
  const project = (): Project => {
    const { token } = credentials;
    if (current?.token !== token) {
      const transport = new Transport(settings.cloud.endpoint, token, log, beforeWrite);
      transport.budget.leftToOthers = leftToOthers;
      current = { token, project: new Project(transport, settings.cloud) };
    }
    return current.project;
  };
  const api = new KubeApi(settings.kubeConfig, beforeWrite);
  return {
    settings,
    credentials,
    log,
    cluster: new Cluster(api, log),
    project,
    journal: new Journal(new Pages(api, settings.leaseNamespace), settings.historyRetention, log),
  };
}

/** The cause and the cure, if `error` means that the token or the network is wrong. */
export function refusalOf(error: unknown): string | undefined {
  if (isCloudError(error, 'network_not_found')) return error.message;
  if (!isCloudError(error, 'unauthorized')) return undefined;
  return `Hetzner refuses HCLOUD_TOKEN: ${error.message}. Give a token of the cluster's project`;
}
