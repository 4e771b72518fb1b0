import { DRIFT, RESYNC } from '../lib/causes.js';
import { initialState, runLoop, type LoopState } from './loop.js';

/** `sweep` looks for drift once an interval. It also removes the routes that belong to no Node. */
export function sweep(input?: Partial<LoopState>): Promise<void> {
  return runLoop(initialState(input), {
    main: (sync) => sync.converge('sweepCluster', 'look for drift'),

    async strayRoutes(sync) {
      const cause = sync.trigger === 'resync' ? RESYNC : DRIFT;
      const report = await sync.converge('syncRoutes', 'check for routes of no Node', { cause });
      if (report.unfinished) return report;
      // A route that cannot be removed waits for the next sweep, because each retry would read every server again.
      return { ...report, problems: report.problems.map((problem) => ({ ...problem, severity: 'warning' })) };
    },
  });
}
