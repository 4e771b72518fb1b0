import { continueAsNew } from '@temporalio/workflow';
import { activities } from './activities.js';
import { newLoop, runLoop, type LoopState } from './loop.js';

/** `sweep` looks for drift once an interval. The routes of no Node are its own to remove. */
export async function sweep(state: { loop: LoopState } = { loop: newLoop() }): Promise<void> {
  await runLoop(state.loop, async ({ fresh }) => {
    const report = await activities.sweepCluster({ fresh });
    if (!report.hasStrayRoutes) return report;
    const { changes, problems } = await activities.syncRoutes({ podRanges: [], fresh });
    // A route that cannot be removed waits for the next sweep: retrying would list the whole project each time.
    const warnings = problems.map((problem) => ({ ...problem, severity: 'warning' as const }));
    return { ...report, changes: [...report.changes, ...changes], problems: [...report.problems, ...warnings] };
  });
  await continueAsNew<typeof sweep>(state);
}
