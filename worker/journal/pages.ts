// Where the record of writes is kept: a ring of ConfigMaps, `lotse-history-0` to `-15`, each a gzipped file of JSON lines.
// When the last is full, the oldest is overwritten. The chart's Role names each of them.
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { CoreV1Api } from '@kubernetes/client-node';
import { z } from 'zod';
import type { WriteRecord } from '../../activities/report.js';
import { asApply, ifFound, parseReply, type KubeApi } from '../../kube/api.js';
import { recordSchema } from './records.js';

const PAGES = 16;
/** Before compression. With the record that fills a page, even random text stays under the 1 MiB of a ConfigMap. */
const PAGE_BYTES = 900_000;
const FIELD_MANAGER = 'lotse';
const FILE = 'records.jsonl.gz';

export interface Page {
  /** Counts up for ever. The page is in the ConfigMap of this number modulo `PAGES`. */
  number: number;
  resourceVersion: string;
  /** LOTSE_HISTORY_RETENTION of the Lotse that wrote it, for readers that do not have its settings. */
  retention: number;
  file: Buffer;
  /** By the API server's clock. */
  writtenAt: number;
}

const pageSchema: z.ZodType<Page> = z
  .object({
    metadata: z.object({
      resourceVersion: z.string(),
      managedFields: z.array(z.object({ manager: z.string().optional(), time: z.string().optional() })).default([]),
    }),
    data: z.object({ number: z.coerce.number().int().min(0), retention: z.coerce.number() }),
    binaryData: z.object({ [FILE]: z.string() }),
  })
  .transform(({ metadata, data, binaryData }) => ({
    resourceVersion: metadata.resourceVersion,
    writtenAt: Date.parse(metadata.managedFields.find(({ manager }) => manager === FIELD_MANAGER)?.time ?? '') || 0,
    ...data,
    file: Buffer.from(binaryData[FILE], 'base64'),
  }));

const nameOf = (pageNumber: number): string => `lotse-history-${pageNumber % PAGES}`;

export class Pages {
  private readonly core: CoreV1Api;
  /** The newest page, as this process last wrote it. */
  private newest?: Page;

  constructor(
    api: KubeApi,
    private readonly namespace: string,
    private readonly pageBytes: number = PAGE_BYTES,
  ) {
    this.core = api.client(CoreV1Api);
  }

  /** Oldest first. A ConfigMap that is no page, as after an edit by hand, is passed over. */
  async list(): Promise<Page[]> {
    const read = (slot: number): Promise<Page | undefined> => {
      const reply = this.core.readNamespacedConfigMapWithHttpInfo({ namespace: this.namespace, name: nameOf(slot) });
      return ifFound(parseReply(reply, pageSchema.optional().catch(undefined)));
    };
    const pages = await Promise.all(Array.from({ length: PAGES }, (_, slot) => read(slot)));
    return pages.filter((page) => page !== undefined).sort((a, b) => a.number - b.number);
  }

  /** Stores as many of the first records as fit on one page, and returns those. */
  async append(records: WriteRecord[], retention: number): Promise<WriteRecord[]> {
    const newest = this.newest ?? (await this.list()).at(-1);
    // After a failure, the page may have been written all the same, or by another replica.
    this.newest = undefined;
    const present = newest ? await textOf(newest) : Buffer.alloc(0);
    const open = present.length < this.pageBytes ? newest : undefined;
    const lines = open ? [present] : [];
    let bytes = open ? present.length : 0;
    const stored: WriteRecord[] = [];
    for (const record of records) {
      if (bytes >= this.pageBytes) break;
      const line = Buffer.from(`${JSON.stringify(record)}\n`);
      lines.push(line);
      bytes += line.length;
      stored.push(record);
    }

    const number = open?.number ?? (newest ? newest.number + 1 : 0);
    const file = await promisify(gzip)(Buffer.concat(lines));
    this.newest = await this.write({ number, retention, file }, open?.resourceVersion);
    return stored;
  }

  /** Unlike a POST, server-side apply names what it creates, which lets the Role allow these ConfigMaps alone. */
  private write(
    { number, retention, file }: Pick<Page, 'number' | 'retention' | 'file'>,
    resourceVersion?: string,
  ): Promise<Page> {
    const name = nameOf(number);
    const body = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, resourceVersion, labels: { 'app.kubernetes.io/managed-by': 'lotse' } },
      data: { number: String(number), retention: String(retention) },
      binaryData: { [FILE]: file.toString('base64') },
    };
    const request = { namespace: this.namespace, name, body, fieldManager: FIELD_MANAGER, force: true };
    return parseReply(this.core.patchNamespacedConfigMapWithHttpInfo(request, asApply), pageSchema);
  }
}

/** A line that is no record is passed over, so that it does not hide the others. */
export async function recordsOn(page: Page): Promise<WriteRecord[]> {
  const lines = (await textOf(page)).toString().split('\n').slice(0, -1);
  return lines.flatMap((line) => {
    try {
      return recordSchema.parse(JSON.parse(line));
    } catch {
      return [];
    }
  });
}

/** A file that is damaged counts as empty, or nothing could ever be stored again. */
function textOf({ file }: Page): Promise<Buffer> {
  return promisify(gunzip)(file, { maxOutputLength: 2 * PAGE_BYTES }).catch(() => Buffer.alloc(0));
}
