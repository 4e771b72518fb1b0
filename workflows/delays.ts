// How long a workflow waits before it looks again unasked. `earlier` counts the waits of that kind in a row.
const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** In seconds. Close together at first: a server is often deleted just after its kubelet stops. */
const FIRST_RECHECKS = [4, 4, 4, 8, 15, 30, 60, 120, 300];

export function retryDelay(earlier: number): number {
  return Math.min(SECOND * 2 ** earlier, 5 * MINUTE);
}

/** For a Node that is not Ready. */
export function recheckDelay(earlier: number): number {
  return (FIRST_RECHECKS[earlier] ?? 600) * SECOND;
}
