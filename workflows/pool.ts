import { initialState, runLoop, type LoopState } from './loop.js';

/**
 * `pool/<name>` fills a pool to its minimum and rolls its servers. It lives as long as the groups file has the pool.
 * The phases of a rollout are the tables in plan/pool/replace.ts and plan/pool/rebuild.ts.
 */
export function pool(input?: Partial<LoopState>): Promise<void> {
  return runLoop(initialState(input), { main: (sync) => sync.converge('syncPool', 'check the pool') });
}
