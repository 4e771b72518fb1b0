import { pause } from '../lib/time.js';

/** Resolves once `condition` holds, or `stop` aborts. It is asked often, because start-up waits on it. */
export async function until(condition: () => boolean, stop: AbortSignal): Promise<void> {
  while (!condition() && !stop.aborted) await pause(20, stop);
}
