// The activity `initializeNode`. It goes on to look at the Node's route and targets, so that a pass with nothing to
// change is one activity, and a new Node's next ones are its writes.
import { pause, SECOND } from '../../lib/time.js';
import { hasTaint, isUnmanaged, serverOf, SHUTDOWN_TAINT } from '../../plan/node/marks.js';
import { ownPause } from '../../plan/pause.js';
import { concernsRepair } from '../../plan/repair/plan.js';
import { isRouted, podRanges } from '../../plan/routes.js';
import type { Context } from '../context.js';
import { reportProblems, subjectOf } from '../events.js';
import type { Targets } from '../service/targets.js';
import { emptyReport, type Report } from '../report.js';
import { routeWorld } from '../routes/observe.js';
import type { Routes } from '../routes/sync.js';
import type { Task } from '../task.js';
import { plannedDeletion } from './check.js';
import { healthNote, isServerKnownOff } from './health.js';
import { syncNode, type NodeRequest } from './initialize.js';
import type { RightOfWay } from './new-nodes.js';

/** A reading that takes longer, or fails, is left to its own activity, so that it holds up nothing else. */
const PATIENCE = 2 * SECOND;

export interface LookRequest extends NodeRequest {
  /** What the workflow has on record. */
  podRanges?: string[];
  targets?: string[];
  switchedOff?: object;
}

export interface NodeReport extends Report {
  providerId?: string;
  /** The pod ranges that may get a route. Absent while routes are off. */
  podRanges?: string[];
  /** The keys of the targets that reach it. */
  targets?: string[];
}

export async function initializeNode(
  context: Context,
  shares: { routes: Routes; targets?: Targets; rightOfWay: RightOfWay },
  request: LookRequest,
  task: Task,
): Promise<NodeReport> {
  const { controllers, project } = context;
  const { name, fresh, cause } = request;
  const { node, report } = await syncNode(context, request, task);
  if (report.steps?.length) return report;
  if (request.isNew && report.made) await shares.rightOfWay.giveWay();
  // A new Node is initialised without a step being asked for.
  if (task.isRetry && request.isNew && !request.step && !report.made && node?.providerId)
    task.recordLost({ change: `initialise as ${node.providerId}` });
  const paused = [ownPause('Node', node) ?? []].flat();
  if (node) await reportProblems(context, subjectOf('Node', node), paused);

  const network = project().network?.last;
  const ranges = node && isRouted(node, network && routeWorld(context, network)) ? podRanges(node) : [];
  const unmanaged = node !== undefined && isUnmanaged(node);
  const keys = shares.targets?.keysOf(name) ?? [];
  const union = (recorded: string[] = [], current: string[]): string[] =>
    unmanaged ? [] : [...new Set([...recorded, ...current])];
  const routesRequest = { name, fresh, podRanges: union(request.podRanges, ranges) };
  const targetsRequest = { name, fresh, cause, targets: union(request.targets, keys) };

  const hasRoutes = controllers.routes !== undefined && routesRequest.podRanges.length > 0;
  const [routePass, lacks] = await Promise.all([
    hasRoutes ? ifQuick(shares.routes.observe(routesRequest)) : undefined,
    shares.targets && ifQuick(shares.targets.observe(targetsRequest)),
  ]);
  const isServerOff = node !== undefined && (await isServerKnownOff(context, node));
  const needsCheck =
    controllers.nodeLifecycle && node && serverOf(node) && (!node.ready || hasTaint(node, SHUTDOWN_TAINT));
  const deletion = needsCheck ? plannedDeletion(context, node) : undefined;
  // No repair begins on a server that is gone. A fence or a repair that is under way still goes on.
  const needsRepair =
    request.switchedOff !== undefined || (node && concernsRepair(node, deletion ? undefined : controllers.repair));
  return {
    ...report,
    problems: [...paused, ...report.problems],
    absent: !node,
    health: node && healthNote(context, node, isServerOff),
    // Nothing in Kubernetes would tell that the server runs again.
    ...(isServerOff && node.ready && { recheck: true }),
    providerId: node?.providerId,
    // The routes and targets of a Node that is no longer Lotse's are not Lotse's either.
    ...(!unmanaged && { podRanges: controllers.routes && ranges, targets: keys }),
    followUps: {
      ...(needsRepair && { repair: null }),
      ...(needsCheck && { check: deletion ?? null }),
      ...(hasRoutes && { routes: routePass ? await shares.routes.report(routePass) : null }),
      ...(shares.targets && { targets: lacks ? emptyReport() : null }),
      ...(lacks && shares.targets?.followUpsFrom(targetsRequest, lacks)),
    },
  };
}

async function ifQuick<T>(reading: Promise<T>): Promise<T | undefined> {
  const done = new AbortController();
  const late = pause(PATIENCE, done.signal).then(() => undefined);
  return Promise.race([reading.catch(() => undefined), late]).finally(() => done.abort());
}
