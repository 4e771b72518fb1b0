import { initialState, runLoop, type LoopState } from './loop.js';

/** `autoscaler` keeps the cluster-autoscaler's configuration current, and lives as long as that is switched on. */
export function autoscaler(input?: Partial<LoopState>): Promise<void> {
  return runLoop(initialState(input), { main: (sync) => sync.converge('syncAutoscaler', 'check the configuration') });
}
