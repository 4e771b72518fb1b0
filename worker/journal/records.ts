import { z } from 'zod';
import type { WriteRecord } from '../../activities/report.js';

/** Twice what Lotse writes itself. A longer text is somebody else's, and might not fit on a page. */
const text = z.string().max(2000);

export const recordSchema: z.ZodType<WriteRecord> = z.object({
  id: text,
  at: z.iso.datetime(),
  object: text,
  change: text,
  cause: text,
  result: text,
  also: text.optional(),
});

export function byTime(a: WriteRecord, b: WriteRecord): number {
  return Date.parse(a.at) - Date.parse(b.at);
}
