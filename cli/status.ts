// `lotse status`.
import type { Client } from '@temporalio/client';
import { parseWorkflowId } from '../lib/workflow-ids.js';
import type { ClusterChoice } from './local.js';
import { print, type OutputOptions } from './output.js';
import { showProgress } from './progress.js';
import { listSummaries } from './status-listing.js';
import { detailLines, isWrong, overviewLines, wrongFirst, withSweepTime } from './status-view.js';
import { openTemporal } from './temporal.js';
import { noSuchWorkflow, readRows, workflowIdOf, type Row } from './workflows.js';

export type StatusOptions = OutputOptions & ClusterChoice;

export async function status(object: string | undefined, options: StatusOptions): Promise<number> {
  const id = object === undefined ? undefined : workflowIdOf(object);
  const client = await openTemporal(options);
  return show(await (id === undefined ? readAll(client) : readOne(client, id)), id !== undefined, options);
}

/** Prints the rows, and returns the exit code that they call for. */
export function show(rows: Row[], inDetail: boolean, options: OutputOptions): number {
  const now = Date.now();
  const sorted = wrongFirst(rows);
  print(sorted, options, () => [
    ...overviewLines(sorted, now),
    ...(inDetail ? sorted.flatMap((row) => detailLines(row, now)) : []),
  ]);
  return rows.some(isWrong) ? 2 : 0;
}

/** One listing shows most workflows, for a query to each would take seconds in a large cluster. */
async function readAll(client: Client): Promise<Row[]> {
  showProgress('Listing the workflows');
  const summaries = await listSummaries(client);
  // A listing looks the same when Lotse is down, so two workflows are always asked. One of them could be stalled.
  const [another] = [...summaries.keys()].filter((id) => id !== 'sweep');
  const toAsk = [...summaries].filter(([id, summary]) => !summary || id === 'sweep' || id === another);
  const answers = await readRows(
    client,
    toAsk.map(([id]) => id),
  );
  const rows = new Map<string, Row>();
  for (const [object, summary] of summaries) if (summary) rows.set(object, { object, ...summary });
  for (const answer of answers) rows.set(answer.object, answer);

  const running = [...rows.values()].filter(({ state }) => state !== 'gone');
  if (running.length > 0) return running.map((row) => withSweepTime(row, rows.get('sweep')));
  throw new Error(
    'no workflow is running: check that "lotse run" is, with this TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, or pass --context',
  );
}

async function readOne(client: Client, id: string): Promise<Row[]> {
  const [row, sweep] = await readRows(client, parseWorkflowId(id).type === 'service' ? [id, 'sweep'] : [id]);
  if (!row || row.state === 'gone') throw noSuchWorkflow(id);
  return [withSweepTime(row, sweep)];
}
