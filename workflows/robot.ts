import { setHandler } from '@temporalio/workflow';
import { runActivity } from './activity.js';
import { initialState, runLoop, type LoopState } from './loop.js';
import { callSignal } from './messages.js';
import { isUrgent } from './schedule.js';

/** `robot` makes the calls to Robot: it keeps the list of servers current, and waits out Robot's back-offs. */
export function robot(input?: Partial<LoopState>): Promise<void> {
  // Other activities ask for single calls. Each is tried once, because Robot's limits count attempts.
  setHandler(callSignal, async (call) => {
    await runActivity('callRobot', { ticket: call?.ticket }, String(call?.summary), { retry: { maximumAttempts: 1 } });
  });

  return runLoop(initialState(input), {
    main: (sync) => sync.converge('syncRobot', 'list servers', { changed: isUrgent(sync.trigger) }),
  });
}
