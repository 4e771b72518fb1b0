import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import { activities } from './activities.js';
import { newLoop, runLoop, type LoopState } from './loop.js';

/** `service/<namespace>/<name>` lives as long as the Service's load balancer. */
export async function service(state: { loop: LoopState } = { loop: newLoop() }): Promise<void> {
  const key = workflowInfo().workflowId.slice('service/'.length);
  const isOver = await runLoop(state.loop, ({ fresh }) => activities.syncLoadBalancer({ key, fresh }));
  if (!isOver) await continueAsNew<typeof service>(state);
}
