// Reads the record of writes, for `lotse history`.
import axios from 'axios';
import { z } from 'zod';
import type { WriteRecord } from '../../activities/report.js';
import { LOST_WORKER } from '../../activities/task.js';
import type { KubeApi } from '../../kube/api.js';
import { MINUTE } from '../../lib/time.js';
import { Pages, recordsOn, type Page } from './pages.js';
import { byTime, recordSchema } from './records.js';

export interface History {
  /** Oldest first. */
  records: WriteRecord[];
  /** Nothing is known of the time before this. Absent if nothing is known at all. */
  knownSince?: string;
}

const historySchema: z.ZodType<History> = z.object({
  records: z.array(recordSchema),
  knownSince: z.string().optional(),
});

/** What Kubernetes has. That takes no running Lotse. */
export async function readHistory(api: KubeApi, namespace: string): Promise<History> {
  const pages = await new Pages(api, namespace).list();
  return historyOf(pages, [], pages.at(-1)?.retention ?? Infinity);
}

/** The same with what a running Lotse has not stored yet, or may not store. `address` is its metrics port, on loopback. */
export async function fetchHistory(address: string): Promise<History> {
  const { data } = await axios.get<unknown>(`http://${address}/history`, {
    proxy: false,
    maxRedirects: 0,
    timeout: MINUTE,
  });
  return historySchema.parse(data);
}

export async function historyOf(pages: Page[], unsaved: WriteRecord[], retention: number): Promise<History> {
  // A batch whose reply was lost is stored again, and the retry of an activity may doubt a write that is on record.
  const byId = new Map<string, WriteRecord>();
  for (const record of [...(await Promise.all(pages.map(recordsOn))).flat(), ...unsaved])
    if (!byId.has(record.id) || record.result !== LOST_WORKER) byId.set(record.id, record);

  const all = [...byId.values()].sort(byTime);
  const oldestListed = Date.now() - retention;
  return {
    records: all.filter(({ at }) => Date.parse(at) >= oldestListed),
    knownSince: all[0] && new Date(Math.max(Date.parse(all[0].at), oldestListed)).toISOString(),
  };
}
