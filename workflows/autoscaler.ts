import { continueAsNew } from '@temporalio/workflow';
import { activities } from './activities.js';
import { newLoop, runLoop, type LoopState } from './loop.js';

/** `autoscaler` keeps the cluster-autoscaler's configuration current, and lives as long as that is switched on. */
export async function autoscaler(state: { loop: LoopState } = { loop: newLoop() }): Promise<void> {
  const isOver = await runLoop(state.loop, () => activities.syncAutoscaler());
  if (!isOver) await continueAsNew<typeof autoscaler>(state);
}
