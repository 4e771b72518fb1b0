import { DRIFT, DRIFT_AT_START, RESYNC } from '../../lib/causes.js';
import { metrics } from '../../lib/metrics.js';
import { SECOND } from '../../lib/time.js';
import { parseWorkflowId } from '../../lib/workflow-ids.js';
import { clusterPause, observeMode } from '../../plan/pause.js';
import { stateOf, type Problem } from '../../plan/problem.js';
import type { Workflows } from '../activity.js';
import type { Context } from '../context.js';
import { reportProblems, theCluster } from '../events.js';
import type { Finding, Kind } from '../kind.js';
import { pausesOf } from '../pause.js';
import { isProjectConfirmed, whyUnconfirmed } from '../project-check.js';
import type { Report, StepRequest } from '../report.js';
import type { Task } from '../task.js';
import { logLastingDifferences, measureHeldBack, outdatedPauses } from './held-back.js';
import { surveyCluster } from './survey.js';

export interface SweepReport extends Report {
  /** Gives the sweep a receipt, by whose seal it can tell that the token has been replaced. */
  hasSwept?: boolean;
}

const MOST_CHANGES_TOLD = 20;

/** The messages of the problems that the last sweep found, by workflow ID. */
const lastProblems = new WeakMap<Context, Map<string, string[]>>();

/** Finds drift and wakes the workflows that have work, lack a run, or have lost their object. It repairs nothing itself. */
export async function sweep(
  context: Context,
  kinds: readonly Kind[],
  workflows: Workflows,
  request: StepRequest,
  task: Task,
): Promise<SweepReport> {
  const { wake, log } = context;
  const { fresh, hasOldReceipts } = request;
  const running = await workflows.running();
  // One that was switched off may have no timer by which to notice.
  for (const { type, isEnabled } of kinds) if (running.has(type) && !isEnabled?.(context)) wake(type, 'change');
  const others = [...running.keys()].filter((id) => id !== 'sweep');
  if (fresh) for (const id of others) wake(id, 'resync');
  // A new token may see other things, and each workflow needs receipts that it has sealed. This is no resync, which
  // would also try again what has been rolled back or halted.
  else if (hasOldReceipts) for (const id of others) wake(id, 'drift', 'the Cloud token changed');
  const survey = await surveyCluster(context, kinds, { priority: fresh ? 'normal' : 'background', looksAhead: false });
  task.signal.throwIfAborted();

  const objects = survey.findings.filter(({ workflowId }) => workflowId !== 'sweep');
  const own = survey.findings.filter(({ workflowId }) => workflowId === 'sweep');
  const pauses = pausesOf(context);
  const { observing } = pauses;
  const problems = [
    ...[clusterPause(pauses) ?? []].flat(),
    ...(observing ? [{ ...observeMode, severity: 'warning' as const }] : []),
    ...(isProjectConfirmed(context) ? [] : [{ ...whyUnconfirmed(context), severity: 'warning' as const }]),
    ...survey.problems,
    ...own.flatMap((finding) => finding.problems),
  ];
  const cause = fresh ? RESYNC : lastProblems.has(context) ? DRIFT : DRIFT_AT_START;
  const changes = wakeThoseWithWork(context, kinds, objects, running, cause).slice(0, MOST_CHANGES_TOLD);
  for (const change of changes) log.info({ workflowId: 'sweep' }, change);

  // An object that is blocked, or only has warnings, has no timer, so its Events would expire for good.
  await reportProblems(context, theCluster, problems.filter(isStanding));
  for (const { subject, problems } of objects)
    if (subject) await reportProblems(context, subject, problems.filter(isStanding));

  if (observing) logLastingDifferences(context, survey.findings);
  measure(objects);
  measureHeldBack(survey.findings);
  for (const kind of kinds) kind.measure?.(survey);
  for (const kind of kinds) await kind.publish?.(context, survey, workflows);
  const hasStrayRoutes = own.some((finding) => finding.changes.length > 0);
  const nextAt = Date.now() + context.controllers.sweepInterval;
  return { changes, problems, nextAt, hasSwept: true, followUps: hasStrayRoutes ? { strayRoutes: null } : {} };
}

function wakeThoseWithWork(
  context: Context,
  kinds: readonly Kind[],
  objects: Finding[],
  running: Map<string, string[]>,
  cause: string,
): string[] {
  const { wake } = context;
  const told: string[] = [];
  const withoutObject = new Set(running.keys());
  const isOutdated = outdatedPauses(objects);
  for (const finding of objects) {
    const { workflowId, kind, changes, problems, needsNote, isNew, lacksCondition } = finding;
    const hasRun = withoutObject.delete(workflowId);
    // A problem that arose at Hetzner may leave nothing to change, but its object must still say so.
    const known = lastProblems.get(context)?.get(workflowId);
    const hasNews = lacksCondition && known && problems.some(({ message }) => !known.includes(message));
    if (changes[0]) told.push(`wake ${workflowId}: ${changes[0].description}`);
    if (changes[0] && hasRun && !isNew) metrics.drift.inc({ kind });
    const showsOldPause = isOutdated(finding, running.get(workflowId) ?? []);
    if (changes.length > 0 || needsNote || hasNews || showsOldPause || !hasRun) wake(workflowId, 'drift', cause);
  }
  const withObjects = kinds.filter(({ key }) => key !== undefined).map(({ type }) => type);
  for (const id of withoutObject) if (withObjects.includes(parseWorkflowId(id).type)) wake(id, 'drift', cause);
  lastProblems.set(
    context,
    new Map(objects.map((one) => [one.workflowId, one.problems.map(({ message }) => message)])),
  );
  return told;
}

function isStanding({ severity }: Problem): boolean {
  return severity === 'blocked' || severity === 'warning' || severity === 'paused';
}

function measure(objects: Finding[]): void {
  metrics.objects.reset();
  for (const { kind, changes, problems } of objects) {
    const state = stateOf(problems);
    metrics.objects.inc({ kind, state: state === 'ready' && changes.length > 0 ? 'working' : state });
  }
  metrics.lastSweep.set(Date.now() / SECOND);
}
