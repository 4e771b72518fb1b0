// Puts the health of a Service's targets in its condition, its Events, its metric and its workflow. It asks Hetzner for nothing.
import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Service } from '../../kube/objects.js';
import { messageOf } from '../../lib/errors.js';
import { metrics } from '../../lib/metrics.js';
import { toWallTime } from '../../lib/time.js';
import { pauseOn } from '../../plan/pause.js';
import { wrongProject } from '../../plan/problem.js';
import { addressHealth } from '../../plan/service/address/health.js';
import { announcedBy, planHealthEvents, type Announced } from '../../plan/service/health-events.js';
import { healthOf } from '../../plan/service/load-balancer/health.js';
import { FINALIZER, usesAddresses, wantsLoadBalancer } from '../../plan/service/spec.js';
import { HEALTHY_CONDITION } from '../../plan/service/status.js';
import type { World } from '../../plan/service/world.js';
import type { HealthNote } from '../../workflows/messages.js';
import type { Workflows } from '../activity.js';
import type { Context } from '../context.js';
import { announce, subjectOf } from '../events.js';
import type { Survey } from '../kind.js';
import { pausesOf } from '../pause.js';

interface Known {
  note: HealthNote;
  announced: Announced;
  /** Whether the Service's workflow is known to show the note. */
  isShown?: boolean;
}

/** The reasons with which a sweep says that it could not see a Service's load balancer. */
const READ_FAILURES = ['SweepFailed', 'SyncLoadBalancerFailed', wrongProject.reason];

/** By the UID of the Service. */
const memories = new WeakMap<Context, Map<string, Known>>();

function memoryOf(context: Context): Map<string, Known> {
  const memory = memories.get(context) ?? new Map<string, Known>();
  memories.set(context, memory);
  return memory;
}

/** What Lotse last found. Every pass reports it, for its workflow may be a new one. */
export function lastHealth(context: Context, service: Service | undefined): HealthNote | undefined {
  return service && memoryOf(context).get(service.uid)?.note;
}

/** After a sweep. A workflow is told only what it does not show yet, so a quiet one's history does not grow. */
export async function publishAllHealth(context: Context, survey: Survey, workflows: Workflows): Promise<void> {
  const { world } = survey;
  if (!world) return;
  const memory = memoryOf(context);
  const uids = new Set(context.cluster.services.all.map(({ uid }) => uid));
  for (const uid of memory.keys()) if (!uids.has(uid)) memory.delete(uid);

  // A load balancer that could not be read is not one that is missing.
  const services = survey.findings.filter(
    ({ subject, loadBalancer, problems }) =>
      subject?.kind === 'Service' && (loadBalancer ?? !problems.some(({ reason }) => READ_FAILURES.includes(reason))),
  );
  await Promise.all(
    services.map(async ({ workflowId, key, loadBalancer, changes }) => {
      const known = await publishHealth(context, key, loadBalancer, world, changes.length > 0);
      if (!known || known.isShown) return;
      try {
        const shown = await workflows.statusOf(workflowId);
        if (!isSame(shown, known.note)) await workflows.tell(workflowId, { health: known.note });
        known.isShown = true;
      } catch (error) {
        // Such as a workflow that has yet to start. The next sweep tries again.
        context.log.debug(
          { workflowId, error: messageOf(error) },
          'Could not tell a workflow the health of its targets',
        );
      }
    }),
  );
}

/** From the newest reading of the load balancer. Undefined for a Service that is not served, or is on its way out. */
export async function publishHealth(
  context: Context,
  key: string,
  loadBalancer: LoadBalancer | undefined,
  world: World,
  isChanging = false,
): Promise<Known | undefined> {
  const { cluster, log } = context;
  // The newest state, or the condition could come back after it has gone with the finalizer.
  const service = cluster.services.get(key);
  const spec = world.specs.find((one) => one.service.uid === service?.uid);
  if (!service || !spec || !wantsLoadBalancer(service, world.policy) || !service.finalizers.includes(FINALIZER))
    return undefined;

  const isByAddresses = usesAddresses(spec) && !loadBalancer;
  const health = isByAddresses ? addressHealth(spec, world) : healthOf(spec, loadBalancer, world, isChanging);
  const { condition, targets } = health;
  const { status, reason, message } = condition;
  const current = service.conditions.find(({ type }) => type === HEALTHY_CONDITION);
  const before = memoryOf(context).get(service.uid);
  const { events, announced } = planHealthEvents(before?.announced ?? announcedBy(current, health), health, Date.now());
  const readAt = loadBalancer && !isByAddresses ? context.project().loadBalancers.readAt(loadBalancer.id) : undefined;
  const checkedAt = new Date(readAt === undefined ? Date.now() : toWallTime(readAt)).toISOString();
  const portsDown = health.down.length > 0 ? { portsDown: health.down } : {};
  const note = { targets, health: { status, reason, message, ...portsDown, since: checkedAt, checkedAt } };
  const unchanged = before && isSame(before.note, note) ? before : undefined;
  note.health.since = unchanged?.note.health.since ?? checkedAt;
  const known = { note, announced, isShown: unchanged?.isShown };
  memoryOf(context).set(service.uid, known);
  measureTargets(key, loadBalancer);

  const isHeldBack = pausesOf(context).observing || pauseOn('Service', service) !== undefined;
  if (!isHeldBack && !isDeepStrictEqual(current, condition)) {
    await cluster.patchService(service, { setConditions: [condition] }).catch((error: unknown) => {
      log.warn({ service: key, error: messageOf(error) }, `Could not set the condition ${HEALTHY_CONDITION}`);
    });
  }
  for (const event of events)
    await announce(context, subjectOf('Service', service), event.reason, event.message, event.type);
  return known;
}

/** A port without targets has the value 0 for each kind of health, so that an alert can tell it from no port. */
export function measureTargets(key: string, loadBalancer: LoadBalancer | undefined): void {
  const [namespace, service] = key.split('/');
  const checks = loadBalancer?.targets.flatMap(({ health = [] }) => health) ?? [];
  for (const { port } of loadBalancer?.listeners ?? []) {
    for (const health of ['healthy', 'unhealthy', 'unknown']) {
      const count = checks.filter((check) => check.port === port && check.status === health).length;
      metrics.targetHealth.set({ namespace, service, port, health }, count);
    }
  }
}

function isSame(one: Partial<HealthNote>, other: HealthNote): boolean {
  const timeless = ({ targets, health }: Partial<HealthNote>): unknown => [
    targets,
    { ...health, since: '', checkedAt: '' },
  ];
  return isDeepStrictEqual(timeless(one), timeless(other));
}
