// Taints a Node whose server is off, and deletes one whose server is gone.
import { isKubeError } from '../../kube/api.js';
import type { Node } from '../../kube/objects.js';
import { monotonicNow } from '../../lib/time.js';
import { planLifecycle, type LifecycleChange } from '../../plan/node/lifecycle.js';
import { hasTaint, serverOf, SHUTDOWN_TAINT } from '../../plan/node/marks.js';
import { lifecycleStep } from '../../plan/node/steps.js';
import { holding, nodePause } from '../../plan/pause.js';
import { failed, warning } from '../../plan/problem.js';
import { concernsRepair } from '../../plan/repair/plan.js';
import { isBeingRepaired } from '../../plan/repair/record.js';
import type { Step } from '../../plan/step.js';
import type { Context } from '../context.js';
import { announce, reportProblems, subjectOf } from '../events.js';
import { pausesOf } from '../pause.js';
import { emptyReport, type Report } from '../report.js';
import { readingFor, refTo } from '../steps.js';
import type { Task } from '../task.js';
import { healthNote } from './health.js';
import { recheckLater } from './recheck.js';
import { knownCloudState, serverState, type CheckRequest } from './server-state.js';

export async function checkNode(context: Context, request: CheckRequest, task: Task): Promise<Report> {
  const { cluster } = context;
  const before = await cluster.readNode(request.name);
  if (!before || !serverOf(before) || !context.controllers.nodeLifecycle) return emptyReport();

  const report: Report = { ...emptyReport(), reading: readingFor(request, monotonicNow()) };
  let failure = 'InstanceLookupFailed';
  let isOff = false;
  try {
    const finding = before.ready ? 'running' : await serverState(context, before, request);
    const state = typeof finding === 'string' ? finding : 'unknown';
    if (typeof finding !== 'string') report.problems.push(finding);

    // Hetzner first, then Kubernetes: the Node may have come back, or been replaced, in the meantime.
    const node = before.ready ? before : await cluster.readNode(request.name);
    if (node?.uid !== before.uid) return report;
    if (state === 'off' || state === 'running')
      report.health = healthNote(context, node, state === 'off' && !node.ready);
    // The look that planned a deletion has left the repair out.
    if (request.step?.kind === 'deleteNode' && state !== 'gone' && concernsRepair(node, context.controllers.repair))
      report.followUps = { repair: null };
    const change = planLifecycle(node, state);
    const planned = change && lifecycleStep(node, change);
    const pause = planned && nodePause(pausesOf(context), node, planned.change.kind);
    if (pause) report.problems.push(holding(pause, [planned]));
    const step = pause ? undefined : planned;
    if (step && step.id !== request.step?.id) return { ...report, steps: [refTo(step)] };
    if (step?.removal) failure = 'DeletingNodeFailed';
    if (step) await apply(context, node, step, task);
    report.made = step !== undefined;
    isOff =
      !node.ready &&
      !isBeingRepaired(node) &&
      (state === 'off' || (state === 'unknown' && hasTaint(node, SHUTDOWN_TAINT)));
    const canLookUp = serverOf(node)?.kind === 'cloud' || context.robot !== undefined;
    if (!node.ready && state !== 'gone' && canLookUp) Object.assign(report, recheckLater(cluster.nodes.all));
  } catch (error) {
    const problem = task.problemFrom(failure, error);
    if (isKubeError(error, 404, 409))
      return { ...report, problems: [failed(failure, 'The Node changed during the check')] };
    report.problems.push(problem);
  }
  await reportProblems(context, subjectOf('Node', before), report.problems);
  // For `lotse status` alone: the taint came with an Event.
  if (isOff)
    report.problems.push(warning('ServerShutDown', `Server ${before.providerId} is off: power it on, or delete it`));
  return report;
}

/** The step that deletes a Node whose Cloud server is known to be gone, which saves `checkNode` its look. */
export function plannedDeletion(context: Context, node: Node): Report | undefined {
  const ref = serverOf(node);
  const change = ref?.kind === 'cloud' ? planLifecycle(node, knownCloudState(context, ref.id)) : undefined;
  if (change?.kind !== 'deleteNode' || nodePause(pausesOf(context), node, change.kind)) return undefined;
  return { ...emptyReport(), steps: [refTo(lifecycleStep(node, change))] };
}

async function apply(
  context: Context,
  node: Node,
  { change, description }: Step<LifecycleChange>,
  task: Task,
): Promise<void> {
  const { cluster } = context;
  const server = `its server ${node.providerId}`;
  const tell = (reason: string, message: string): Promise<void> =>
    announce(context, subjectOf('Node', node), reason, message);
  if (change.kind === 'deleteNode') {
    await task.write(description, () => cluster.deleteNode(node));
    return tell('DeletingNode', `Deleting Node ${node.name}, because ${server} is gone`);
  }
  await task.write(description, () => cluster.patchNode(node, { taints: change.taints }));
  return change.kind === 'markShutDown'
    ? tell(
        'ServerShutDown',
        `Node ${node.name} gets the taint ${SHUTDOWN_TAINT}, because ${server} is off: power it on, or delete it`,
      )
    : tell('ServerRunning', `Node ${node.name} is Ready again, and loses the taint ${SHUTDOWN_TAINT}`);
}
