import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { Report } from '../activities/report.js';
import { activities } from './activities.js';
import { attempt, newLoop, runLoop, type LoopState, type Occasion, type Outcome } from './loop.js';

const { initializeNode, checkNode, syncRoutes, syncLoadBalancerTargets } = activities;

type Step = 'node' | 'check' | 'routes' | 'targets';

export interface NodeState {
  loop: LoopState;
  /** Pod ranges that may have a route. Once the Node is gone, nothing else knows whose that route was. */
  podRanges: string[];
  /** Those that the Node has now. */
  currentRanges: string[];
  /** The last report of each step that applies. */
  reports: Partial<Record<Step, Report>>;
}

/** `node/<name>` lives as long as its Node, and cleans up after it. */
export async function node(
  state: NodeState = { loop: newLoop(), podRanges: [], currentRanges: [], reports: {} },
): Promise<void> {
  const name = workflowInfo().workflowId.slice('node/'.length);
  if (!(await runLoop(state.loop, (occasion) => pass(name, state, occasion)))) await continueAsNew<typeof node>(state);
}

async function pass(name: string, state: NodeState, { woken, fresh }: Occasion): Promise<Outcome> {
  const { reports } = state;
  // A timer repeats only the steps that asked for it.
  let due = {
    check: wantsRepeat(reports.check),
    routes: wantsRepeat(reports.routes),
    targets: wantsRepeat(reports.targets),
  };
  let server: string | undefined;
  const changes: string[] = [];

  if (woken || !reports.node || wantsRepeat(reports.node)) {
    state.reports = {};
    const found = await initializeNode({ name, fresh });
    state.reports.node = found;
    state.currentRanges = found.podRanges ?? [];
    state.podRanges = found.unmanaged ? [] : [...new Set([...state.podRanges, ...state.currentRanges])];
    due = {
      check: found.needsCheck,
      routes: !!found.podRanges && state.podRanges.length > 0,
      targets: found.hasLoadBalancers && (woken || found.absent === true || found.providerId !== undefined),
    };
    server = found.providerId;
    changes.push(...found.changes);
  }

  const run = async (step: Step, work: Promise<Report>): Promise<void> => {
    const report = await attempt(work);
    state.reports[step] = report;
    changes.push(...report.changes);
  };
  await Promise.all([
    due.check && run('check', checkNode({ name, fresh, repeated: !woken })),
    due.routes && run('routes', syncRoutes({ name, podRanges: state.podRanges, fresh })),
    due.targets && run('targets', syncLoadBalancerTargets({ name, fresh })),
  ]);
  if (due.routes && !wantsRepeat(state.reports.routes)) state.podRanges = state.currentRanges;

  const { absent, searchable } = state.reports.node ?? {};
  const problems = Object.values(state.reports).flatMap((report) => report.problems);
  return { changes, problems, absent, searchable, server, recheck: state.reports.check?.recheck };
}

function wantsRepeat(report: Report | undefined): boolean {
  return (
    !!report &&
    (!!report.recheck || report.problems.some(({ severity }) => severity === 'failed' || severity === 'waiting'))
  );
}
