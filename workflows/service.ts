import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { ServiceReport } from '../activities/service/sync.js';
import type { StepRequest } from '../activities/report.js';
import { run } from './activities.js';
import { converge } from './converge.js';
import { newLoop, runLoop, type LoopState } from './loop.js';
import * as operations from './operations/index.js';
import { Pass } from './pass.js';

export interface ServiceState extends Pick<ServiceReport, 'pendingCreates'> {
  loop: LoopState;
}

/** `service/<namespace>/<name>` lives as long as the Service's load balancer. */
export async function service(state: ServiceState = { loop: newLoop() }): Promise<void> {
  const key = workflowInfo().workflowId.slice('service/'.length);
  const { loop } = state;

  const isOver = await runLoop(loop, async ({ fresh, only }) => {
    const targetsOnly = only === 'targets';
    const sync = async (request: StepRequest, summary: string): Promise<ServiceReport> => {
      const { pendingCreates } = state;
      const report: ServiceReport = await run(
        'syncLoadBalancer',
        { ...request, key, targetsOnly, pendingCreates },
        summary,
      );
      state.pendingCreates = report.pendingCreates ?? pendingCreates;
      return report;
    };
    const pass = new Pass(sync, `check the ${targetsOnly ? 'targets' : 'load balancer'} of ${key}`, fresh);
    await pass.look();
    // An operation's waits belong to whole passes: one here would end the wait after a failure.
    await converge(pass, targetsOnly ? undefined : { loop, byName: operations });
    return pass.outcome();
  });
  if (!isOver) await continueAsNew<typeof service>(state);
}
