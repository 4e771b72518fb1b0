import { metrics } from '../lib/metrics.js';
import { SECOND } from '../lib/time.js';
import { nodeWorkflowId, parseWorkflowId, serviceWorkflowId } from '../lib/workflow-ids.js';
import { orphans } from '../plan/load-balancer/ownership.js';
import { serverOf } from '../plan/node/marks.js';
import { quote, stateOf, warning, wrongProject, type Problem } from '../plan/problem.js';
import type { Context } from './context.js';
import { reportProblems, subjectOf } from './events.js';
import { isProjectConfirmed } from './project-check.js';
import type { Report } from './report.js';
import { survey, type Finding } from './survey.js';

export interface SweepReport extends Report {
  hasStrayRoutes: boolean;
}

const MOST_CHANGES_TOLD = 20;

/** Finds drift and wakes the workflows that have work, lack a run, or have lost their object. It writes nothing itself. */
export async function sweep(
  context: Context,
  runningWorkflows: () => Promise<Set<string>>,
  fresh: boolean,
): Promise<SweepReport> {
  const { wake, duties } = context;
  const running = await runningWorkflows();
  if (fresh) for (const id of running) if (id !== 'sweep') wake(id, 'resync');
  const { findings, world } = await survey(context, fresh ? 'normal' : 'background');

  const changes: string[] = [];
  const objects = findings.filter(({ kind }) => kind !== 'Network');
  for (const { kind, key, changes: work, needsNote } of objects) {
    const id = kind === 'Node' ? nodeWorkflowId(key) : serviceWorkflowId(key);
    const hasRun = running.delete(id);
    if (work.length > 0 && hasRun) metrics.drift.inc({ kind });
    if (work.length > 0) changes.push(`wake ${id}: ${work[0]?.description}`);
    if (work.length > 0 || needsNote || !hasRun) wake(id, 'drift');
  }
  for (const id of running) if (['node', 'service'].includes(parseWorkflowId(id).type)) wake(id, 'drift');

  const orphaned = world ? orphans(world) : [];
  const network = findings.find(({ kind }) => kind === 'Network');
  const problems = [
    ...(isProjectConfirmed(context) ? [] : [warning(wrongProject.reason, wrongProject.message)]),
    ...orphaned.map(({ name }) =>
      warning(
        'OrphanedLoadBalancer',
        `Load balancer ${quote(name)} serves no Service and is still billed: delete it, or name it in a Service`,
      ),
    ),
  ];
  await warnOnce(context, problems, network?.problems ?? []);
  measure(objects, orphaned.length);
  return {
    changes: changes.slice(0, MOST_CHANGES_TOLD),
    problems: [...problems, ...(network?.problems ?? [])],
    hasStrayRoutes: Boolean(network?.changes.length),
    nextAt: Date.now() + duties.sweepInterval,
  };
}

const warned = new WeakMap<Context, Set<string>>();

/** These have no object of their own, so their Events go to a Node that they bear on, or to kube-system. */
async function warnOnce(context: Context, general: Problem[], aboutNetwork: Problem[]): Promise<void> {
  const known = warned.get(context) ?? new Set();
  warned.set(context, new Set([...general, ...aboutNetwork].map(({ message }) => message)));
  const isNew = ({ message }: Problem): boolean => !known.has(message);
  const namespace = { apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' };
  const robotNode = context.cluster.nodes.all.find((node) => serverOf(node)?.kind === 'robot');
  await reportProblems(context, namespace, general.filter(isNew));
  await reportProblems(context, robotNode ? subjectOf('Node', robotNode) : namespace, aboutNetwork.filter(isNew));
}

function measure(objects: Finding[], orphaned: number): void {
  metrics.objects.reset();
  metrics.targetHealth.reset();
  for (const { kind, key, changes, problems, loadBalancer } of objects) {
    const state = stateOf(problems);
    metrics.objects.inc({ kind, state: state === 'ready' && changes.length > 0 ? 'working' : state });
    const [namespace, service] = key.split('/');
    const checks = loadBalancer?.targets.flatMap(({ health = [] }) => health) ?? [];
    for (const { port } of loadBalancer?.listeners ?? []) {
      for (const health of ['healthy', 'unhealthy', 'unknown']) {
        const count = checks.filter((check) => check.port === port && check.status === health).length;
        metrics.targetHealth.set({ namespace, service, port, health }, count);
      }
    }
  }
  metrics.orphans.set(orphaned);
  metrics.lastSweep.set(Date.now() / SECOND);
}
