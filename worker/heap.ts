import { setFlagsFromString } from 'node:v8';

/** On a machine with much memory, V8 lets garbage pile up. Starting a thread would undo the first flag. */
export function limitHeapGrowth(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=15');
  // The young generation is then too small to be worth waking other threads for.
  setFlagsFromString('--no-parallel-scavenge');
  // Most code runs once at the start, or rarely. V8 would keep 5 MB of compiled copies of it. Hot code is still optimised.
  setFlagsFromString('--no-sparkplug');
}
