import type { Kind } from '../kind.js';
import type { Report } from '../report.js';
import { surveyPools } from './survey.js';
import { syncPool, type PoolRequest } from './sync.js';
import { watchPools } from './watch.js';

export const poolKind: Kind<{ syncPool: (request: PoolRequest) => Promise<Report> }> = {
  type: 'pool',
  key: 'name',
  summary: 'Fills this pool to its minimum, and rolls the servers that are out of date.',
  activities: (context, runner) => ({
    syncPool: runner.reporting((request, task) => syncPool(context, request, task)),
  }),
  watch: watchPools,
  survey: surveyPools,
};
