// What the leader runs.
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { RobotAccess } from '../activities/robot/call.js';
import { ActivityRunner } from '../activities/activity.js';
import { Boundary } from '../activities/boundary.js';
import type { Context } from '../activities/context.js';
import { kinds } from '../activities/kinds.js';
import { watchPauses } from '../activities/pause.js';
import { RobotCaller } from '../activities/robot/caller.js';
import { ROBOT_LEASE } from '../activities/robot/lease.js';
import { robotWorkflow } from '../activities/robot/workflow-link.js';
import { Seals } from '../activities/seals.js';
import { Turns } from '../activities/turns.js';
import { RobotClient } from '../hetzner/robot.js';
import { Events } from '../kube/events.js';
import { Lease } from '../kube/lease.js';
import { monotonicNow, repeat, SECOND } from '../lib/time.js';
import { Starter } from '../starter/starter.js';
import type { Connections } from './connections.js';
import { DirectPath } from './direct-path.js';
import type { EmbeddedTemporal } from './embedded-temporal.js';
import { watchEmbedded } from './embedded-watchdog.js';
import { stuckParts } from './health.js';
import type { Probes } from './http.js';
import { keepJournal } from './journal/recover.js';
import { MIGRATION_LEASE, migrateRuns } from './migration.js';
import { NamespaceClaim } from './namespace-claim.js';
import { noEvents, observingRobot, robotNotAsked } from './observer.js';
import { ServiceNotes } from './service-notes.js';
import { retryOrphans } from './takeover.js';
import { createClient, promptly, runningWorkflows } from './temporal-client.js';
import { TemporalMonitor } from './temporal-monitor.js';
import { TemporalWorker } from './temporal-worker.js';
import { until } from './until.js';

/** Runs until `stop`. `probes` is filled in as the parts come up. */
export async function runController(
  connections: Connections,
  embedded: EmbeddedTemporal | undefined,
  probes: Probes,
  stop: AbortSignal,
): Promise<void> {
  const { settings, credentials, cluster, project, journal, log } = connections;
  const { controllers, temporal } = settings;
  const address = embedded?.address ?? temporal.address ?? '';
  const { observe } = controllers;
  const seals = new Seals(() => credentials.token);
  const lease = observe ? undefined : new Lease(cluster.api, settings.leaseNamespace, MIGRATION_LEASE);
  const claim = new NamespaceClaim(createClient(address, temporal, embedded !== undefined), connections, (claimed) =>
    migrateRuns(claimed, { kinds, seals, lease, log }),
  );
  const { client } = claim;
  if (embedded) void watchEmbedded(embedded, client, stop);

  const settingsRevision = (type: string): string =>
    JSON.stringify(
      type === 'robot'
        ? [settings.robot, credentials.robot.fingerprint]
        : [controllers, settings.cloud, credentials.tokenFingerprint],
    );
  const events = observe ? noEvents : new Events(cluster.api, log);
  const access = robotAccess(connections);
  const robotCaller = access && new RobotCaller(access, robotWorkflow(client, seals), { events, log });
  const robot = settings.robot && (robotCaller ?? robotNotAsked);
  const parts = { controllers, cluster, project, log, robot, robotCaller };
  const notes = new ServiceNotes(client);
  const keep: Context['keep'] = (record) => {
    journal.add(record);
    notes.add(record);
  };
  const starter = new Starter({ ...parts, events, turns: new Turns(), keep }, kinds, client, settingsRevision, stop);
  const { context } = starter;

  const monitor = new TemporalMonitor(client, starter.singletons, context.wake, log, () => claim.check());
  const directPath = new DirectPath(context);
  const runner = new ActivityRunner(context, {
    running: () => runningWorkflows(client),
    isSearchable: () => monitor.isSearchable,
    tellDelay: (id, delay) => promptly(client, () => client.workflow.getHandle(id).signal('delay', delay)),
    tell: (id, note) => promptly(client, () => client.workflow.getHandle(id).signal('note', note)),
    statusOf: (id) => promptly(client, () => client.workflow.getHandle(id).query('status')),
  });
  const activities = new Boundary(seals).guard(kinds.map((kind) => kind.activities(context, runner, kinds)));
  const worker = new TemporalWorker(address, temporal, activities, log);

  const watches = { Nodes: cluster.nodes, Services: cluster.services, Namespaces: cluster.kubeSystem };
  probes.liveness = () => stuckParts({ watches, temporal: monitor }, monotonicNow());
  probes.readiness = () => {
    const isWorking = directPath.isActive || (worker.isRunning && monitor.unreachableSince === undefined);
    return isWorking ? [] : ['waiting for Kubernetes or Temporal'];
  };

  // No activity may run before the cluster is known, for an empty one would look like one whose Nodes have left.
  await starter.start();
  // Nor before it is known whether the cluster is paused, or HCCM still runs.
  await watchPauses(context, settings.election && `${settings.leaseNamespace}/${settings.leaseName}`, stop);
  const isTemporalLost = (): boolean =>
    monotonicNow() - (monitor.unreachableSince ?? Infinity) >= settings.directPathAfter;
  void monitor.run(stop);
  const isReachable = (): boolean => monitor.unreachableSince === undefined;
  if (lease) void keepJournal(journal, { client, isReachable, seals, migrationLease: lease }, log, stop);
  if (!observe) void repeat(SECOND, stop, () => directPath.tick(isTemporalLost(), stop));
  void followCredentials(connections, context, stop);
  if (embedded) void resumeAfterCrash(client, isReachable, log, stop);
  await worker.run(isReachable, stop);
  await journal.save();
}

/** An embedded Temporal ends with its Lotse, so whoever worked on this database before this process began is dead. */
async function resumeAfterCrash(
  client: Client,
  isReachable: () => boolean,
  log: Logger,
  stop: AbortSignal,
): Promise<void> {
  await until(isReachable, stop);
  const count = await retryOrphans(client, performance.timeOrigin).catch(() => 0);
  if (count > 0) log.info({ count }, 'Retrying the activities that the last process left unfinished');
}

function robotAccess({ settings, credentials, cluster }: Connections): RobotAccess | undefined {
  const { observe } = settings.controllers;
  if (!settings.robot || observe?.callsRobot === false) return undefined;
  const access = {
    ...settings.robot,
    client: new RobotClient(settings.robot.endpoint),
    lease: new Lease(cluster.api, settings.leaseNamespace, ROBOT_LEASE),
    credentials: () => credentials.robot,
  };
  return observe ? observingRobot(access) : access;
}

async function followCredentials(
  { credentials, settings, log }: Connections,
  { wake }: Context,
  stop: AbortSignal,
): Promise<void> {
  let complaints = '';
  await repeat(SECOND, stop, () => {
    const { token, robot } = credentials;
    const errors = credentials.reload().join('; ');
    if (errors && errors !== complaints)
      log.warn({ errors }, 'A file of credentials is unusable, so the last good ones stay');
    complaints = errors;
    if (credentials.token !== token) {
      log.info('The Cloud token has changed');
      wake('sweep', 'change');
    }
    if (credentials.robot !== robot && settings.robot) {
      log.info('The Robot credentials have changed');
      wake('robot', 'change');
    }
  });
}
