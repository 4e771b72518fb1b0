import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
  type WorkflowExecutionInfo,
} from '@temporalio/client';
import { z } from 'zod';
import { SECOND } from '../lib/time.js';
import { SEARCH_ATTRIBUTES, TASK_QUEUE } from '../lib/workflow-ids.js';
import type { TemporalSettings } from './settings/temporal.js';

const DEADLINE = 5 * SECOND;
/** The embedded server is back within seconds, and growing delays would add one more. */
const EMBEDDED_RETRY = 100;
const pausedMemo = z.array(z.string()).catch([]);

/** Connects on first use, so that Temporal may be down at the start. */
export function createClient(address: string, { namespace, connection }: TemporalSettings, isEmbedded = false): Client {
  const channelArgs = {
    // gRPC would wait up to two minutes before it tries again.
    'grpc.initial_reconnect_backoff_ms': 100,
    'grpc.max_reconnect_backoff_ms': isEmbedded ? EMBEDDED_RETRY : SECOND,
    // HTTPS_PROXY is meant for Hetzner.
    'grpc.enable_http_proxy': 0,
  };
  const metadata = { ...connection.metadata, 'temporal-namespace': namespace };
  const workflow = { queryRejectCondition: 'NOT_OPEN' } as const;
  const retries = isEmbedded ? { maxIntervalMs: () => EMBEDDED_RETRY, maxAttempts: DEADLINE / EMBEDDED_RETRY } : {};
  const interceptors = [makeGrpcRetryInterceptor(defaultGrpcRetryOptions(retries))];
  return new Client({
    namespace,
    workflow,
    connection: Connection.lazy({ ...connection, address, metadata, channelArgs, interceptors }),
  });
}

/** Without a deadline, a call to a server that has gone silent never ends. */
export function promptly<T>(client: Client, call: () => Promise<T>): Promise<T> {
  return client.withDeadline(Date.now() + DEADLINE, call);
}

export function succeeds(client: Client, call: () => Promise<unknown>): Promise<boolean> {
  return promptly(client, call).then(
    () => true,
    () => false,
  );
}

/** Fails unless the server answers and has the namespace. */
export async function ping(client: Client): Promise<void> {
  await promptly(client, () => client.workflowService.describeNamespace({ namespace: client.options.namespace }));
}

/** Listing them needs an operator's rights, so this tries a search by them. */
export function hasSearchAttributes(client: Client): Promise<boolean> {
  return succeeds(client, () => client.workflow.count(SEARCH_ATTRIBUTES.map((name) => `${name} = '-'`).join(' AND ')));
}

/** The list may lag by a moment. */
export function listRuns(client: Client, query: string): Promise<WorkflowExecutionInfo[]> {
  return client.withDeadline(Date.now() + 30 * SECOND, async () => {
    const runs = [];
    for await (const run of client.workflow.list({ query })) runs.push(run);
    return runs;
  });
}

/** Lotse's running workflows. */
export function listRunning(client: Client): Promise<WorkflowExecutionInfo[]> {
  return listRuns(client, `TaskQueue = '${TASK_QUEUE}' AND ExecutionStatus = 'Running'`);
}

/** The same by ID, with the pauses and held steps that each shows. */
export async function runningWorkflows(client: Client): Promise<Map<string, string[]>> {
  const running = await listRunning(client);
  return new Map(running.map(({ workflowId, memo }) => [workflowId, pausedMemo.parse(memo?.paused)]));
}
