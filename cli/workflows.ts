// The names of workflows as users type them, and the query for their status.
import { QueryRejectedError, WorkflowNotFoundError, type Client } from '@temporalio/client';
import type { Kind } from '../activities/kind.js';
import { kinds } from '../activities/kinds.js';
import { messageOf } from '../lib/errors.js';
import { SECOND } from '../lib/time.js';
import { nodeWorkflowId, serviceWorkflowId } from '../lib/workflow-ids.js';
import type { Status } from '../workflows/messages.js';
import { showProgress } from './progress.js';

const DEADLINE = 10 * SECOND;
const QUERIES_AT_ONCE = 16;

/** A workflow's status. A row that comes from a listing lacks the last changes and the times of passes. */
export interface Row extends Omit<Status, 'state' | 'lastChanges'> {
  object: string;
  /** `gone`: the workflow has ended. `unknown`: no worker answered. */
  state: Status['state'] | 'gone' | 'unknown';
  lastChanges?: string[];
}

/** Also takes a bare Node name, and `namespace/name` for a Service. */
export function workflowIdOf(object: string): string {
  const [type, ...parts] = object.split('/');
  const isId = (kind: Kind): boolean => kind.type === type && (kind.key?.split('/').length ?? 0) === parts.length;
  if (kinds.some(isId) && !parts.includes('')) return object;
  if (/^[^/]+$/.test(object)) return nodeWorkflowId(object);
  if (/^[^/]+\/[^/]+$/.test(object)) return serviceWorkflowId(object.replace(/^(service|svc)\//, 'default/'));
  const forms = kinds.map(({ type, key }) => [type, ...(key?.split('/').map((part) => `<${part}>`) ?? [])].join('/'));
  throw new Error(`${JSON.stringify(object)} names no object: write ${forms.join(' or ')}`);
}

export function noSuchWorkflow(id: string): Error {
  return new Error(`no workflow ${JSON.stringify(id)} is running: "lotse status" lists those that are`);
}

export async function readRows(client: Client, ids: string[]): Promise<Row[]> {
  const rows: Row[] = [];
  for (let start = 0; start < ids.length; start += QUERIES_AT_ONCE) {
    showProgress(`Asking the workflows for their status: ${start} of ${ids.length}`);
    rows.push(...(await Promise.all(ids.slice(start, start + QUERIES_AT_ONCE).map((id) => readRow(client, id)))));
    if (rows.every(({ state }) => state === 'unknown')) {
      throw new Error(
        `no worker answers (${rows[0]?.problems[0]?.message}): check that "lotse run" is running. If it is, try "lotse resync ${rows[0]?.object} --replace"`,
      );
    }
  }
  return rows;
}

async function readRow(client: Client, object: string): Promise<Row> {
  const query = (): Promise<Status> => client.workflow.getHandle(object).query('status');
  try {
    return { object, ...(await client.withDeadline(Date.now() + DEADLINE, query)) };
  } catch (error) {
    const isGone = error instanceof WorkflowNotFoundError || error instanceof QueryRejectedError;
    const problems = isGone ? [] : [{ severity: 'failed', reason: 'NoAnswer', message: messageOf(error) } as const];
    return { object, state: isGone ? 'gone' : 'unknown', problems };
  }
}
