// What `lotse history` takes for 100 Nodes that are replaced daily: `npx tsx bench/history-size.ts`.
// It feeds a week of records, worded as the real ones are, into a real Temporal.
import { randomBytes } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { WriteRecord } from '../activities/report.js';
import { HOUR } from '../lib/time.js';
import { createTempDir } from '../testkit/stack/temp-dir.js';
import { startTemporal } from '../testkit/stack/temporal.js';
import { listPages, PageWriter, readRecords } from '../worker/journal/pages.js';

const NODES = 7 * 100;
const SERVICES = ['ingress/ingress-nginx', 'default/web'];

/** The batches of one Node's life. Nodes are replaced one at a time, so no two share a batch. */
function lifeOf(index: number): WriteRecord[][] {
  const name = `workers-fsn1-${randomBytes(8).toString('hex')}`;
  const server = 110_000_000 + index;
  const route = `the route to 10.244.${index % 250}.0/24 via 10.0.0.${index % 250}`;
  const write = (change: string, cause: string, service?: string): WriteRecord => ({
    id: `${randomBytes(7).toString('base64url')}.1.0`,
    at: new Date().toISOString(),
    object: `node/${name}`,
    change,
    cause: `Node ${name} ${cause}`,
    result: 'done',
    also: service && `service/${service}`,
  });
  const targets = (verb: string, preposition: string, cause: string): WriteRecord[] =>
    SERVICES.map((key) => write(`${verb} private target server ${server} (${name}) ${preposition} ${key}`, cause, key));
  return [
    [
      write(`set addresses to Hostname ${name}, ExternalIP 203.0.113.100, InternalIP 10.0.0.100`, 'joined'),
      write(`initialise as hcloud://${server}`, 'joined'),
    ],
    [write(`add ${route}`, 'joined'), write('set NetworkUnavailable to False', 'joined')],
    targets('add', 'to', 'joined'),
    [write('add the shutdown taint', 'is no longer Ready')],
    [write('delete the Node, whose server is gone', 'is no longer Ready')],
    [write(`remove ${route}`, 'was deleted'), ...targets('remove', 'from', 'was deleted')],
  ];
}

const dir = await createTempDir('history-size');
const database = join(dir.path, 'temporal.db');
const temporal = await startTemporal({ args: [`--db-filename=${database}`] });
try {
  const { client } = temporal;
  const writer = new PageWriter(client, 7 * 24 * HOUR);
  const batches = Array.from({ length: NODES }, (_, index) => lifeOf(index)).flat();
  for (const batch of batches) await writer.append(batch);

  const pages = await listPages(client);
  const mebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
  console.log(`${(await readRecords(client)).length} records, in ${batches.length} batches on ${pages.length} pages`);
  console.log(`Event history: ${mebibytes(pages.reduce((sum, { bytes }) => sum + bytes, 0))}`);
  await temporal.stop();
  console.log(`SQLite file, with all else in it: ${mebibytes((await stat(database)).size)}`);
} finally {
  await temporal.close();
  await dir.remove();
}
