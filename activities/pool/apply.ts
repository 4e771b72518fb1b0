// Makes the changes of one step. Boot scripts stay in here: no description, record or error holds one.
import { CloudError, isCloudError } from '../../hetzner/errors.js';
import { recentActions } from '../../hetzner/power.js';
import type { Server } from '../../hetzner/resources.js';
import * as hetzner from '../../hetzner/servers.js';
import { isKubeError } from '../../kube/api.js';
import type { Node } from '../../kube/objects.js';
import { evictPod } from '../../kube/workload.js';
import { monotonicNow, SECOND } from '../../lib/time.js';
import { nodeWorkflowId } from '../../lib/workflow-ids.js';
import { serverLabelsOf } from '../../plan/autoscaler/config.js';
import { NODE_GROUP_LABEL } from '../../plan/autoscaler/pool.js';
import { describeChange, type PoolChange } from '../../plan/pool/change.js';
import { DRAINED_BY_ANNOTATION, JOINED_LABEL, makerLabels } from '../../plan/pool/marks.js';
import { nodeFinder } from '../../plan/pool/members.js';
import { afterDeniedCreation, afterRebuild, beforeCreation, beforeRebuild } from '../../plan/pool/outcomes.js';
import type { PoolRecord } from '../../plan/pool/record.js';
import type { Situation } from '../../plan/pool/situation.js';
import type { Context } from '../context.js';
import { Superseded } from '../steps.js';
import type { Task } from '../task.js';
import type { PoolObserver } from './observe.js';

/** Hetzner replaces all labels at once. The reading that has just initialised the Node is new enough for that. */
const LABELS_HOLD = 10 * SECOND;

type Of<Kind> = Extract<PoolChange, { kind: Kind }>;

export interface Tools {
  context: Context;
  task: Task;
  observer: PoolObserver;
  /** What the step was planned from. */
  situation: Situation;
  /** Changes the pool's record, and stores it. */
  note: (change: (record: PoolRecord) => PoolRecord) => Promise<void>;
  /** Throws if a write that has waited for budget is no longer wanted. */
  guard: () => void;
}

/** One change that fails does not cut the others short, since nothing may go on after the activity has returned. */
export async function applyChanges(tools: Tools, changes: PoolChange[]): Promise<void> {
  const creations = changes.filter((change) => change.kind === 'createServer');
  await tools.note((record) => creations.reduce((noted, change) => beforeCreation(noted, change, Date.now()), record));
  for (const result of await Promise.allSettled(changes.map((change) => apply(tools, change))))
    if (result.status === 'rejected' && !(result.reason instanceof Superseded)) throw result.reason;
}

async function apply(tools: Tools, change: PoolChange): Promise<void> {
  const { context, guard } = tools;
  const project = context.project();
  switch (change.kind) {
    case 'createServer':
      return create(tools, change);
    case 'startServer':
      return withServer(tools, change, (server) => hetzner.startServer(project, server, attachmentOf(tools), guard));
    case 'noteJoined':
      await project.servers.byId(change.server.id, monotonicNow() - LABELS_HOLD);
      return withServer(tools, change, (server) =>
        hetzner.addServerLabels(project, server, { [JOINED_LABEL]: 'true' }, guard),
      );
    case 'rebuildServer':
      return rebuild(tools, change);
    case 'deleteServer':
      return withServer(tools, change, ({ id }) =>
        hetzner.deleteServer(project, id, guardOfDisk(tools, change.server)),
      );
    case 'cordon':
    case 'uncordon': {
      const cordoned = change.kind === 'cordon';
      const annotations = { [DRAINED_BY_ANNOTATION]: cordoned ? tools.situation.pool.name : null };
      return withNode(tools, change, (node) => context.cluster.patchNode(node, { cordoned, annotations }));
    }
    case 'deleteNode':
      return withNode(tools, change, async (node) => {
        await context.cluster.deleteNode(node);
        await context.cluster.readNode(node.name);
      });
    case 'evictPods':
      return evict(tools, change);
  }
}

async function create(tools: Tools, change: Of<'createServer'>): Promise<void> {
  const { context, task, observer, guard, note } = tools;
  const { pool, script } = observer;
  const project = context.project();
  const bootScript = bootScriptOf(tools);
  const labels = {
    ...serverLabelsOf(pool, bootScript),
    [NODE_GROUP_LABEL]: pool.name,
    ...makerLabels(observer.cluster),
  };
  const wanted = { ...pool, ...change, bootScript, labels, network: attachmentOf(tools) };
  try {
    await task.write(describeChange(change), () => hetzner.createServer(project, wanted, guard));
  } catch (error) {
    if (!isClearNo(error)) throw error;
    task.fail(error, describeChange(change));
    const mayBeFull = pool.placementGroup !== undefined && isCloudError(error, 'service_error', 'placement_error');
    const denial = {
      code: error.code,
      message: error.message,
      hasLeftServer: project.servers.known.some(({ name }) => name === change.name),
      isPlacementGroupFull: mayBeFull && (await hetzner.isPlacementGroupFull(project, pool.placementGroup ?? '')),
    };
    await note((record) => afterDeniedCreation(record, change, denial, { now: Date.now(), script: script.version }));
  }
}

async function rebuild(tools: Tools, change: Of<'rebuildServer'>): Promise<void> {
  const { context, task, situation, note } = tools;
  const project = context.project();
  const wanted = { image: { ...change.image, labels: {} }, bootScript: bootScriptOf(tools) };
  const [last] = await recentActions(project, change.server.id);
  const node = situation.members.find(({ server }) => server.id === change.server.id)?.node;
  await note((record) => beforeRebuild(record, node, last?.id ?? 0, Date.now()));
  try {
    await withServer(tools, change, (server) =>
      hetzner.rebuildServer(project, server, wanted, guardOfDisk(tools, server)),
    );
    await note((record) => afterRebuild(record));
  } catch (error) {
    if (!isClearNo(error)) throw error;
    task.fail(error, describeChange(change));
    // An action that failed has no HTTP status. It may have erased the disk, and the next look finds it.
    if (error.status !== undefined) await note((record) => afterRebuild(record, error.message));
  }
}

/** An eviction that is refused is a wait and no failure, so it goes on no record. */
async function evict(
  { context, task, situation, observer }: Tools,
  { node, pods: keys }: Of<'evictPods'>,
): Promise<void> {
  const pods = situation.workloads.get(node)?.pods.filter(({ key }) => keys.includes(key)) ?? [];
  const evictions = pods.map((pod) => {
    const description = `evict pod ${pod.key} from Node ${node}`;
    const send = (): Promise<void> =>
      evictPod(context.cluster.api, pod).catch((error: unknown) => {
        // 500 is also the answer for a pod that two budgets select.
        if (isKubeError(error, 429, 500)) observer.refusedEvictions.set(pod.key, error.message);
        throw isKubeError(error, 404, 409, 429, 500) ? new Superseded() : error;
      });
    return task.write(description, send, { change: description, concerns: [nodeWorkflowId(node)] });
  });
  for (const result of await Promise.allSettled(evictions))
    if (result.status === 'rejected' && !(result.reason instanceof Superseded)) throw result.reason;
}

async function withServer(
  { context, task }: Tools,
  change: PoolChange & { server: { id: number } },
  write: (server: Server) => Promise<void>,
): Promise<void> {
  const server = context.project().servers.peek(change.server.id);
  if (typeof server !== 'object') throw new Superseded();
  await task.write(describeChange(change), () => write(server));
}

/** The write fails if the Node has changed since the plan saw it, and the next plan then sees the change. */
async function withNode(
  { context, task, situation }: Tools,
  change: PoolChange & { node: string },
  write: (node: Node) => Promise<unknown>,
): Promise<void> {
  const node = situation.nodes.find(({ name }) => name === change.node);
  if (!node) throw new Superseded();
  const description = describeChange(change);
  const send = (): Promise<unknown> =>
    write(node).catch(async (error: unknown) => {
      if (!isKubeError(error, 404, 409)) throw error;
      await context.cluster.readNode(node.name);
      throw new Superseded();
    });
  await task.write(description, send, { change: description, concerns: [nodeWorkflowId(node.name)] });
}

/** A request may wait long for budget. Meanwhile a late server may join, or a person may uncordon its Node. */
function guardOfDisk({ context, situation, guard }: Tools, server: Pick<Server, 'id' | 'name'>): () => void {
  const planned = nodeFinder(situation.nodes)(server);
  return () => {
    guard();
    const node = nodeFinder(context.cluster.nodes.all)(server);
    if (node && (node.uid !== planned?.uid || !node.cordoned)) throw new Superseded();
  };
}

function attachmentOf({ situation: { network, pool } }: Tools): hetzner.Attachment | undefined {
  return network && { id: network.id, subnet: pool.subnetIPRange };
}

function bootScriptOf({ observer: { script } }: Tools): string {
  if (script.text === undefined) throw new Superseded();
  return script.text;
}

/** Hetzner has answered this very request, and trying it again as it is would not help. */
function isClearNo(error: unknown): error is CloudError {
  if (!(error instanceof CloudError) || ['timeout', 'bad_reply'].includes(error.code)) return false;
  return !error.isOutage && !error.isOfRead && !error.isBusy && !error.affectsEveryRequest;
}
