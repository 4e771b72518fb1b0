// Ways to watch a stack that most end-to-end tests share.
import type { History } from '@temporalio/common/lib/proto-utils.js';
import { expect } from 'vitest';
import { isTainted, waitFor, type JoinOptions, type Stack } from '../../testkit/stack/index.js';
import { runningWorkflows } from '../../worker/temporal-client.js';
import type { Status } from '../../workflows/messages.js';

/** A query costs several times what a read of Kubernetes does, and slows down the pass that it waits for. */
const QUERY_INTERVAL = 300;

/** Undefined while the workflow does not exist or no worker answers. */
export function statusOf({ temporal: { client } }: Stack, workflowId: string): Promise<Status | undefined> {
  const query = () => client.workflow.getHandle(workflowId).query<Status>('status');
  return client.withDeadline(Date.now() + 5000, query).catch(() => undefined);
}

/** For a workflow that exists. A single query may time out on a busy machine. */
export function currentStatus(stack: Stack, workflowId: string): Promise<Status> {
  return waitFor(`${workflowId} to answer`, () => statusOf(stack, workflowId));
}

/** Waits for a pass to end in `state`. */
export async function reaches(stack: Stack, workflowId: string, state: Status['state'] = 'ready'): Promise<Status> {
  let status: Status | undefined;
  const read = async () => (status = await statusOf(stack, workflowId));
  await expect.poll(read, { interval: QUERY_INTERVAL }).toMatchObject({ state });
  return status!;
}

/** Sends `resync`, and waits for the end of the pass that it causes. */
export async function resync(stack: Stack, workflowId: string): Promise<Status> {
  const { lastResyncAt: before } = await currentStatus(stack, workflowId);
  await stack.temporal.client.workflow.getHandle(workflowId).signal('resync');
  return passEnds(stack, workflowId, (status) => status.lastResyncAt !== before);
}

/** Waits for the end of a sweep that began after this call. It resyncs nothing, so caches and waits stay in force. */
export async function nextSweep(stack: Stack): Promise<Status> {
  let status = await passEnds(stack, 'sweep', () => true);
  const { lastPassAt } = status;
  await stack.temporal.client.workflow.getHandle('sweep').signal('wake', { urgent: true });
  status = await passEnds(stack, 'sweep', (next) => next.lastPassAt !== lastPassAt);
  return status;
}

function passEnds(stack: Stack, workflowId: string, isIt: (status: Status) => boolean): Promise<Status> {
  const ended = async () => {
    const status = await statusOf(stack, workflowId);
    return status && status.state !== 'working' && isIt(status) && status;
  };
  return waitFor(`a pass of ${workflowId} to end`, ended, { intervalMs: QUERY_INTERVAL });
}

export async function hasEnded({ temporal: { client } }: Stack, workflowId: string): Promise<void> {
  await expect.poll(async () => (await client.workflow.getHandle(workflowId).describe()).status.name).toBe('COMPLETED');
}

/** Temporal's list of workflows lags. `lotse status` shows only what is on it, and a sweep wakes what is not. */
export async function areListed({ temporal: { client } }: Stack, workflowIds: string[]): Promise<void> {
  const listed = async () => [...(await runningWorkflows(client)).keys()];
  await expect.poll(listed).toEqual(expect.arrayContaining(workflowIds));
}

/** Joins a Node, and waits for its taint to go. */
export async function joined(stack: Stack, name: string, options?: JoinOptions) {
  const { server } = await stack.join(name, options);
  await expect.poll(async () => isTainted(await stack.kube.getNode(name))).toBe(false);
  return { server, node: (await stack.kube.getNode(name))! };
}

/** Gateways by destination. */
export function routesOf({ sim, network }: Stack): Record<string, string> {
  return Object.fromEntries(
    sim.networks.get(network.id).routes.map(({ destination, gateway }) => [destination, gateway]),
  );
}

/** The load balancer with this Service's owner label. */
export async function loadBalancerOf({ sim, kube }: Stack, serviceKey: string) {
  const uid = (await kube.getService(serviceKey))?.metadata?.uid;
  return sim.loadBalancers.list().find(({ labels }) => uid !== undefined && labels['hcloud-ccm/service-uid'] === uid);
}

/** Server IDs, addresses and selectors, sorted. */
export async function targetsOf(stack: Stack, serviceKey: string) {
  const targets = (await loadBalancerOf(stack, serviceKey))?.targets;
  return targets?.map((one) => one.server?.id ?? one.ip?.ip ?? one.label_selector?.selector).sort();
}

export async function eventReasons({ kube }: Stack, kind: string, key: string) {
  return (await kube.events(kind, key)).map(({ reason }) => reason);
}

/** Changes with any write to a Node or a Service, and with any new Event. */
export async function clusterVersions({ kube }: Stack) {
  const events = await kube.list<{ metadata?: { name?: string; resourceVersion?: string } }>('/api/v1/events');
  const objects = [...(await kube.listNodes()), ...(await kube.listServices()), ...events];
  return objects.map(({ metadata }) => `${metadata?.name}@${metadata?.resourceVersion}`);
}

type HistoryEvents = NonNullable<History['events']>;

/** The events of each run of a workflow, oldest first, for it may continue as new at any moment of a test. */
export async function runsOf(stack: Stack, workflowId: string, runId?: string): Promise<HistoryEvents[]> {
  const events = (await stack.temporal.client.workflow.getHandle(workflowId, runId).fetchHistory()).events!;
  const previous = events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  return [...(previous ? await runsOf(stack, workflowId, previous) : []), events];
}

/** A workflow's activities as the UI shows them: each one's summary, and its error code if it failed. */
export async function timeline(stack: Stack, workflowId: string): Promise<string[]> {
  return (await runsOf(stack, workflowId)).flatMap(rowsOf);
}

function rowsOf(events: HistoryEvents): string[] {
  const rows = new Map<string, string>();
  for (const event of events) {
    const summary = event.userMetadata?.summary?.data;
    if (event.activityTaskScheduledEventAttributes && summary)
      rows.set(String(event.eventId), JSON.parse(Buffer.from(summary).toString()));
    const { scheduledEventId, failure } = event.activityTaskFailedEventAttributes ?? {};
    const id = String(scheduledEventId);
    if (failure) rows.set(id, `${rows.get(id)}: FAILED ${failure.applicationFailureInfo?.type}`);
  }
  return [...rows.values()];
}
