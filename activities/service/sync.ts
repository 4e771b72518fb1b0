// The Service's own activity: creates, updates or deletes its load balancer, a step at a time.
import { metrics } from '../../lib/metrics.js';
import { monotonicNow } from '../../lib/time.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { stateOf } from '../../plan/problem.js';
import { affectedByPass } from '../../plan/service/address/claims.js';
import type { Change } from '../../plan/service/changes.js';
import { awaitsHealth } from '../../plan/service/hand-over.js';
import { planServiceUnlessPaused } from '../../plan/service/pause.js';
import { isUnderWay } from '../../plan/service/record.js';
import { RETAINED } from '../../plan/service/retention.js';
import { recordAt, recordedBalancers, wantsLoadBalancer, type Spec } from '../../plan/service/spec.js';
import type { ServiceSteps } from '../../plan/service/steps.js';
import type { Step } from '../../plan/step.js';
import type { HealthNote } from '../../workflows/messages.js';
import type { Workflows } from '../activity.js';
import { oldestUsable, type Context } from '../context.js';
import { announce, reportProblems, subjectOf } from '../events.js';
import type { Report, StepRequest } from '../report.js';
import { isFirstLook, readingFor, refTo } from '../steps.js';
import type { Task } from '../task.js';
import { Applier } from './apply.js';
import { recheckHealth } from './health-recheck.js';
import { lastHealth, publishHealth } from './health.js';
import { removeLeftovers, updatePending, type PendingCreates } from './leftovers.js';
import type { Observer } from './observe.js';
import { wording, type Wording } from './wording.js';

/** All who wait for health within this time share one listing. */
const HEALTH_MAX_AGE = 500;

export interface ServiceRequest extends StepRequest<Change> {
  key: string;
  nodesOnly?: boolean;
  pendingCreates?: PendingCreates;
}

export interface ServiceReport extends Report {
  pendingCreates?: PendingCreates;
  health?: HealthNote;
}

export async function syncLoadBalancer(
  parts: { context: Context; observer: Observer; workflows: Workflows },
  request: ServiceRequest,
  task: Task,
): Promise<ServiceReport> {
  const { context, observer } = parts;
  const { cluster, controllers } = context;
  const { key, nodesOnly = false } = request;
  if (isFirstLook(request)) await Promise.all([cluster.readService(key), observer.readRobot()]);
  const first = observer.spec(key);
  const isLeaving = first && !wantsLoadBalancer(first.service, observer.policy);
  const words = wording[nodesOnly ? 'targets' : isLeaving ? 'release' : 'ensure'];
  if (first && !request.step) metrics.operations.inc({ op: words.operation });

  const isWaiting = first && (isUnderWay(first.record) || awaitsHealth(first));
  const healthSince = isWaiting ? monotonicNow() - HEALTH_MAX_AGE : 0;
  const since = Math.max(cluster.services.changedAt(key), healthSince);
  const reading = readingFor(request, oldestUsable(controllers, request.fresh, since));
  const applier: Applier = new Applier(context, observer, task, {
    key,
    request,
    reading,
    nodesOnly,
    planner: planServiceUnlessPaused,
    goesFirst: true,
    beforeWrite: (spec, step) => announceStart(context, request, spec, step, applier),
  });
  const {
    steps,
    problems,
    loadBalancer,
    holdings = [],
    watches = [],
  } = await applier
    .run()
    .catch((error: unknown): ServiceSteps => ({ steps: [], problems: [task.problemFrom(words.failure, error)] }));

  const report: ServiceReport = {
    changes: [],
    // Until the last step, only the waits matter to the workflow.
    problems: steps.length > 0 ? problems.filter(({ wait }) => wait) : problems,
    steps: steps.slice(0, 1).map(refTo),
    waits: watches.flatMap(({ wait }) => wait ?? []),
    nextAt: watches.length > 0 ? Math.min(...watches.map(({ retryAt = 0 }) => retryAt)) : undefined,
    reading,
    ...applier.result,
    pendingCreates: updatePending(request.pendingCreates, applier.lastSpec),
  };
  if (steps.length > 0) return report;
  const knowsHealth = loadBalancer !== undefined || holdings.length > 0;
  if (knowsHealth) await publishHealth(context, key, loadBalancer, observer.world);
  report.health = isLeaving ? notServed() : lastHealth(context, cluster.services.get(key));
  if (first) await announceEnd(context, request, first, report, words);
  const hasWritten = Boolean(report.made || request.done?.length);
  if (hasWritten && loadBalancer) recheckHealth(parts, key);
  if (first) wakeOthersWithWork(context, observer, first, hasWritten, request.cause);
  if (stateOf(problems) === 'failed' || isSuspended(report)) return report;
  return removeLeftovers(context, observer, request, { ...report, absent: !observer.spec(key) }, task);
}

/** The workflow goes on while a load balancer is retained, and must not show the health that it had before. */
function notServed(): HealthNote {
  const now = new Date().toISOString();
  const health = { status: 'Unknown', reason: 'NoListener', message: 'Nothing serves this Service any more' };
  return { targets: { healthy: 0, total: 0 }, health: { ...health, since: now, checkedAt: now } };
}

function isSuspended({ problems }: Report): boolean {
  return problems.some(({ suspends }) => suspends);
}

/** Steps that write to the Service alone are not what HCCM's Events are about. */
function isAtHetzner({ kind }: { kind: string }): boolean {
  return !['claim', 'publish', 'release', 'rollBack', 'switchOver'].includes(kind);
}

async function announceStart(
  context: Context,
  { done = [], refusals = [], nodesOnly }: ServiceRequest,
  { service }: Spec,
  { change }: Step<Change>,
  applier: Applier,
): Promise<void> {
  const subject = subjectOf('Service', service);
  // What a create takes for granted, such as the type, no later plan shows.
  if (change.kind === 'create') {
    const warnings = applier.plan().problems.filter(({ severity }) => severity === 'warning');
    await reportProblems(context, subject, warnings);
  }
  if (nodesOnly || done.some(isAtHetzner) || refusals.length > 0) return;
  const verb = change.kind === 'delete' ? 'Deleting' : 'Ensuring';
  await announce(context, subject, `${verb}LoadBalancer`, `${verb} load balancer`);
}

async function announceEnd(
  context: Context,
  { done = [], step, nodesOnly }: ServiceRequest,
  { service }: Spec,
  report: Report,
  { failure, success }: Wording,
): Promise<void> {
  const { problems, made } = report;
  const subject = subjectOf('Service', service);
  await reportProblems(context, subject, nodesOnly ? problems.filter(({ reason }) => reason === failure) : problems);
  // What is retained has not been deleted, and has an Event of its own.
  if (isSuspended(report) || problems.some(({ reason }) => reason === RETAINED)) return;
  const all = made && step ? [...done, step] : done;
  if (stateOf(problems) !== 'failed' && all.some((one) => isAtHetzner(one) || one.kind === 'release'))
    await announce(context, subject, success, all.map(({ summary }) => summary).join('; '));
}

/** On a load balancer or an address with several Services, one's pass can leave work for another, such as a port that is now free. */
function wakeOthersWithWork(
  { wake }: Context,
  observer: Observer,
  before: Spec,
  hasWritten: boolean,
  cause?: string,
): void {
  const { world } = observer;
  const { key } = before.service;
  const after = observer.spec(key);
  const ids = [before, after].flatMap((spec) => (spec ? recordedBalancers(spec) : []));
  const onSameAddress = affectedByPass(before, after, hasWritten, world);
  for (const spec of world.specs.filter(({ service }) => service.key !== key)) {
    const sharesName = before.options.shared !== undefined && spec.options.shared === before.options.shared;
    const sharesAddress = onSameAddress.includes(spec);
    if (
      (sharesName || sharesAddress || ids.some((id) => recordAt(spec, id))) &&
      planServiceUnlessPaused(spec, world).steps.length > 0
    )
      wake(
        serviceWorkflowId(spec.service.key),
        'drift',
        // Only a pass that has changed something is the cause of another's work.
        hasWritten && cause
          ? `Service ${key}, on the same ${sharesAddress ? 'address' : 'load balancer'}: ${cause}`
          : undefined,
      );
  }
}
