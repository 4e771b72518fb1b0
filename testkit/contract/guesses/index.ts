import type { Guess } from '../guess.js';
import { actionGuesses } from './actions.js';
import { certificateGuesses } from './certificates.js';
import { healthGuesses } from './health.js';
import { lifecycleGuesses } from './lifecycle.js';
import { listenerGuesses } from './listeners.js';
import { listGuesses } from './lists.js';
import { powerGuesses } from './power.js';
import { routeGuesses } from './routes.js';
import { targetGuesses } from './targets.js';
import { untriedGuesses } from './untried.js';

/** In the order of a run. Those that delete, detach or switch off a shared part come last. */
export const guesses: Guess[] = [
  ...routeGuesses,
  ...listGuesses,
  ...actionGuesses,
  ...listenerGuesses,
  ...certificateGuesses,
  ...targetGuesses,
  ...healthGuesses,
  ...lifecycleGuesses,
  ...powerGuesses,
  ...untriedGuesses,
];
