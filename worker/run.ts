import { once, setMaxListeners } from 'node:events';
import { KubeApi } from '../kube/api.js';
import { clusterOf } from '../kube/config.js';
import { Events } from '../kube/events.js';
import { Lease } from '../kube/lease.js';
import { messageOf } from '../lib/errors.js';
import { metrics } from '../lib/metrics.js';
import { pause, SECOND } from '../lib/time.js';
import { connect, refusalOf, type Connections } from './connections.js';
import { checkProgram, EmbeddedTemporal } from './embedded-temporal.js';
import { serveHttp, serveHttps, type Probes } from './http.js';
import { Leadership } from './leadership.js';
import { LEFT_TO_OTHERS, refuseWrite } from './observer.js';
import { watchForReplicas } from './replicas.js';
import { readSettings } from './settings/settings.js';

/** Well inside a pod's default grace period. */
const SHUTDOWN_LIMIT = 10 * SECOND;

/** `lotse run`. Returns the exit code. */
export async function run(args: string[]): Promise<number> {
  const settings = readSettings(args, process.env, checkProgram);
  const connections: Connections = settings.controllers.observe
    ? connect(settings, 'stdout', () => refuseWrite(log), LEFT_TO_OTHERS)
    : connect(settings, 'stdout', () => leadership?.checkDeadline());
  const leadership: Leadership | undefined = electionOf(connections);
  const { log, cluster, journal } = connections;
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  for (const signal of ['SIGTERM', 'SIGINT'] as const) process.once(signal, () => stopping.abort());
  const die = (error: unknown): never => {
    log.fatal({ error: messageOf(error), stack: error instanceof Error ? error.stack : undefined }, 'Lotse stops');
    process.exit(1);
  };
  process.on('uncaughtException', die);
  // Temporal's SDK listens too, and would blame a workflow. Their sandbox has its own `Promise`.
  process.on('unhandledRejection', (error, promise) => {
    if (promise instanceof Promise) die(error);
  });
  log.info(clusterOf(settings.kubeConfig), 'Cluster');
  for (const warning of settings.warnings) log.warn(warning);

  const probes: Probes = { liveness: () => [], readiness: () => ['starting'] };
  const sources = { probes, nodes: () => cluster.nodes.all, history: () => journal.read() };
  if (settings.listen) serveHttp(settings.listen, sources, log);
  if (settings.securePort) void serveHttps(settings.securePort, probes, log);
  const stopped = once(stopping.signal, 'abort').then(() => undefined);
  const overdue = stopped.then(() => pause(SHUTDOWN_LIMIT));
  const refusal = await Promise.race([verifyToken(connections), stopped]);
  if (refusal) {
    log.fatal(refusal);
    return 1;
  }
  await Promise.race([lead(connections, leadership, probes, stopping.signal), overdue]).catch(die);
  log.info('Stopped');
  return 0;
}

/** The reason not to start, if the token or the network is wrong. An outage is none: the workflows outwait it. */
async function verifyToken({ project, log }: Connections): Promise<string | undefined> {
  try {
    await Promise.race([project().verify(), pause(5 * SECOND)]);
  } catch (error) {
    const refusal = refusalOf(error);
    if (refusal) return refusal;
    log.warn({ error: messageOf(error) }, 'The Cloud API is unavailable; starting all the same');
  }
  return undefined;
}

function electionOf({ settings: { election, leaseNamespace, kubeConfig }, log }: Connections): Leadership | undefined {
  if (!election) return undefined;
  // A client of its own, so that a renewal waits behind no other request, and passes when other writes are refused.
  const api = new KubeApi(kubeConfig);
  // A renewal on a dead connection must fail while there is still time for another.
  const lease = new Lease(api, leaseNamespace, election.name, Math.ceil(election.renewDeadline / 2));
  return new Leadership(lease, election, log, () => {
    // Only ending the process stops every write at once.
    log.fatal('The Lease is lost');
    process.exit(1);
  });
}

async function lead(
  connections: Connections,
  leadership: Leadership | undefined,
  probes: Probes,
  stop: AbortSignal,
): Promise<void> {
  const { settings, credentials, cluster, log } = connections;
  // A standby is ready, or a rolling update would wait for it for ever.
  if (leadership) probes.readiness = () => (leadership.isStandby ? [] : ['neither leading nor standing by']);
  await leadership?.acquire(stop);

  const done = new AbortController();
  const keeping = leadership?.keep(done.signal);
  const { observe } = settings.controllers;
  if (!leadership && !observe) {
    const lease = new Lease(cluster.api, settings.leaseNamespace, settings.leaseName);
    void watchForReplicas(lease, new Events(cluster.api, log), log, stop);
  }
  if (!stop.aborted) {
    // They may have changed during the wait, and an old password would waste one of Robot's three logins.
    credentials.load();
    metrics.leader.set(observe ? 0 : 1);
    log.info(observe ? 'Observing: nothing is written' : 'Leading');
    await work(connections, probes, stop);
  }
  done.abort();
  await keeping;
  await leadership
    ?.release()
    .catch((error: unknown) => log.warn({ error: messageOf(error) }, 'Could not release the Lease'));
}

async function work(connections: Connections, probes: Probes, stop: AbortSignal): Promise<void> {
  const { temporal } = connections.settings;
  const embedded =
    temporal.address === undefined ? await EmbeddedTemporal.prepare(temporal, connections.log) : undefined;
  // The server stops last, so that the worker can hand its work back.
  const workerStopped = new AbortController();
  const server = embedded?.run(workerStopped.signal);
  // Only now, so that a standby is spared the memory of Temporal's SDK, and so that the server starts meanwhile.
  const { runController } = await import('./controller.js');
  if (!stop.aborted) await runController(connections, embedded, probes, stop);
  workerStopped.abort();
  await server;
}
