import { newSync } from '../../workflows/schedule.js';
import type { LoopState } from '../../workflows/state.js';

/** The input of a run that follows so many failures, with its next attempt due. */
export function afterFailures(failures: number, revision?: string): Partial<LoopState> {
  return { revision, syncs: { main: { ...newSync, failures, schedule: { is: 'due', trigger: 'timer' } } } };
}
