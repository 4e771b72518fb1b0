import type { google } from '@temporalio/proto';
import { SECOND } from '../lib/time.js';

/** A time in Temporal's raw API, as `Date.now()` counts. */
export function millisecondsOf(time: google.protobuf.ITimestamp | null | undefined): number | undefined {
  return time ? Number(time.seconds ?? 0) * SECOND + (time.nanos ?? 0) / 1e6 : undefined;
}
