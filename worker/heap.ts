import { setFlagsFromString } from 'node:v8';

/**
 * On a machine with much memory, V8 lets garbage pile up. This saves about 70 MB at 100 Nodes, and costs no
 * measurable time. V8 undoes the first flag whenever a thread starts, so it must be set again after that.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=15');
}
