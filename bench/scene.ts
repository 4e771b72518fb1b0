import type { Arena } from './arena.js';
import type { Contender } from './contender.js';

/** One controller, on an API server and a simulator of its own. */
export interface Scene {
  arena: Arena;
  contender: Contender;
  /** A count of Nodes, Services or seconds, which `--scale` may shrink. */
  sized: (count: number) => number;
}
