import { WorkflowNotFoundError, type Client, type WorkflowHandle } from '@temporalio/client';
import { kinds } from '../activities/kinds.js';
import { monotonicNow, pause } from '../lib/time.js';
import { parseWorkflowId } from '../lib/workflow-ids.js';
import { signalWithStart } from '../starter/waker.js';
import { duration } from '../worker/settings/declare.js';
import { promptly, runningWorkflows } from '../worker/temporal-client.js';
import type { ClusterChoice } from './local.js';
import { print, type OutputOptions } from './output.js';
import { showProgress } from './progress.js';
import { show } from './status.js';
import { openTemporal } from './temporal.js';
import { noSuchWorkflow, readRows, workflowIdOf, type Row } from './workflows.js';

export interface ResyncOptions extends OutputOptions, ClusterChoice {
  all?: boolean;
  replace?: boolean;
  wait?: boolean;
  timeout: string;
}

export async function resync(object: string | undefined, options: ResyncOptions): Promise<number> {
  if ((object === undefined) === !options.all) throw new Error('name one object, such as node/<name>, or pass --all');
  if (options.all && options.replace) throw new Error('--replace takes one object: name it in place of --all');
  const { parse, accepts } = duration('0');
  const timeout = parse(options.timeout);
  if (timeout === undefined) throw new Error(`--timeout is ${JSON.stringify(options.timeout)}: it must be ${accepts}`);
  const id = object === undefined ? 'sweep' : workflowIdOf(object);
  const client = await openTemporal(options);
  if (options.replace) await replace(client, id);

  // The sweep passes a resync on to every other workflow.
  const ids =
    id === 'sweep' && options.wait ? [...new Set([id, ...(await runningWorkflows(client)).keys()])].sort() : [id];
  const before = options.wait ? await readRows(client, ids) : [];
  await onWorkflow(client, id, (workflow) => workflow.signal('resync'));
  if (options.wait) return show(await nextResults(client, before, monotonicNow() + timeout), ids.length === 1, options);
  print({ signalled: id }, options, () => [options.replace ? `Replaced ${id}` : `Sent resync to ${id}`]);
  return 0;
}

/** Needs no worker. The new workflow reads both sides afresh, so only the history is left behind. */
async function replace(client: Client, id: string): Promise<void> {
  await onWorkflow(client, id, (workflow) => workflow.terminate('lotse resync --replace'));
  const summary = kinds.find(({ type }) => type === parseWorkflowId(id).type)?.summary;
  await promptly(client, () => signalWithStart(client, { workflowId: id, summary }, 'wake', []));
}

async function onWorkflow(
  client: Client,
  id: string,
  call: (workflow: WorkflowHandle) => Promise<unknown>,
): Promise<void> {
  try {
    await promptly(client, () => call(client.workflow.getHandle(id)));
  } catch (error) {
    throw error instanceof WorkflowNotFoundError ? noSuchWorkflow(id) : error;
  }
}

async function nextResults(client: Client, before: Row[], deadline: number): Promise<Row[]> {
  const results = new Map<string, Row>();
  for (;;) {
    const open = before.filter(({ object }) => !results.has(object));
    if (open.length === 0) return before.flatMap(({ object }) => results.get(object) ?? []);
    if (monotonicNow() > deadline)
      throw new Error(`${open[0]?.object} is still at work: try "lotse status", or a longer --timeout`);
    showProgress(`Waiting for ${open.length} of ${before.length} workflows to finish their pass`);
    await pause(200);
    const ids = open.map(({ object }) => object);
    for (const [index, row] of (await readRows(client, ids)).entries()) {
      const hasPassed = !['working', 'unknown'].includes(row.state) && row.lastResyncAt !== open[index]?.lastResyncAt;
      if (hasPassed || row.state === 'gone') results.set(row.object, row);
    }
  }
}
