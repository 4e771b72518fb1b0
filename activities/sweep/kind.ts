import type { Kind } from '../kind.js';
import type { StepRequest } from '../report.js';
import { sweep, type SweepReport } from './sweep.js';

export const sweepKind: Kind<{ sweepCluster: (request: StepRequest) => Promise<SweepReport> }> = {
  type: 'sweep',
  summary: 'Looks for drift, and wakes the workflows that have work.',
  isEnabled: () => true,
  // Anything may have happened while Lotse was down.
  watch: ({ wake }) => wake('sweep', 'change'),
  activities: (context, runner, kinds) => ({
    sweepCluster: runner.reporting((request, task) => sweep(context, kinds, runner.workflows, request, task)),
  }),
};
