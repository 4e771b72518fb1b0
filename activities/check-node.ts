import { isKubeError } from '../kube/api.js';
import type { Node } from '../kube/objects.js';
import { messageOf } from '../lib/errors.js';
import { metrics } from '../lib/metrics.js';
import { SECOND } from '../lib/time.js';
import { describeLifecycleChange, isRenamed, planLifecycle, type ServerState } from '../plan/node/lifecycle.js';
import { serverOf } from '../plan/node/marks.js';
import { failed, wrongProject, type Problem } from '../plan/problem.js';
import type { Context, Sides } from './context.js';
import { announce, reportProblems, subjectOf } from './events.js';
import type { NodeRequest } from './initialize-node.js';
import { confirmProject } from './project-check.js';
import { emptyReport, type Report } from './report.js';
import { waitingForRobot, type RobotView } from './robot-view.js';

/** Nodes that fail together share a look-up this new. A deletion never rests on it. */
const SHARED_LOOK_UP = 2 * SECOND;

/** Taints a Node whose server is off, and deletes one whose server is gone. */
export async function checkNode(context: Context, { name, fresh }: NodeRequest, signal: AbortSignal): Promise<Report> {
  const { cluster } = context;
  const report = emptyReport();
  const before = await cluster.readNode(name);
  if (!before || !serverOf(before) || !context.duties.nodeLifecycle) return report;

  const subject = subjectOf('Node', before);
  let failure = 'InstanceLookupFailed';
  try {
    const finding = before.ready ? 'running' : await serverState(context, before, fresh);
    const state = typeof finding === 'string' ? finding : 'unknown';
    if (typeof finding !== 'string') report.problems.push(finding);

    // Hetzner first, then Kubernetes: the Node may have come back, or been replaced, in the meantime.
    const node = before.ready ? before : await cluster.readNode(name);
    if (node?.uid !== before.uid) return report;
    const change = planLifecycle(node, state);
    signal.throwIfAborted();
    if (change?.kind === 'deleteNode') {
      failure = 'DeletingNodeFailed';
      await cluster.deleteNode(node);
      await announce(
        context,
        subject,
        'DeletingNode',
        `Deleting Node ${name}, because its server ${node.providerId} is gone`,
      );
    } else if (change) await cluster.patchNode(node, { taints: change.taints });
    if (change) report.changes.push(describeLifecycleChange(change));
    report.recheck = !node.ready && state !== 'gone';
  } catch (error) {
    if (isKubeError(error, 404, 409))
      return { ...report, problems: [failed(failure, 'The Node changed during the check')] };
    report.problems.push(failed(failure, messageOf(error)));
  }
  await reportProblems(context, subject, report.problems);
  return report;
}

async function serverState(sides: Sides, node: Node, fresh: boolean): Promise<ServerState | Problem> {
  metrics.operations.inc({ op: 'hcloud/instancesv2.InstanceExists' });
  const { kind, id = 0 } = serverOf(node) ?? {};
  if (kind === 'robot') return sides.robot ? robotState(sides, sides.robot, node, id) : 'unknown';

  const { servers } = sides.project();
  const startedAt = Date.now();
  const server =
    (await servers.byId(id, fresh ? startedAt : startedAt - SHARED_LOOK_UP)) ?? (await servers.byId(id, startedAt));
  if (server) return server.status === 'off' ? 'off' : 'running';
  return (await confirmProject(sides)) && servers === sides.project().servers ? 'gone' : wrongProject;
}

async function robotState(
  { duties, cluster }: Sides,
  robot: RobotView,
  node: Node,
  number: number,
): Promise<ServerState | Problem> {
  const goesByName = duties.nodes.robot.nameMismatch === 'delete';
  const power = await robot.ask({ kind: 'power', number });
  if (power.kind === 'unknown') return waitingForRobot(power);
  const state = power.kind === 'power' && power.off ? 'off' : 'running';
  if (power.kind === 'power' && !goesByName) return state;

  const reply = await robot.ask({ kind: 'server', number });
  if (reply.kind === 'unknown') return waitingForRobot(reply);
  if (reply.kind === 'server') return goesByName && isRenamed(node, reply.server.name, duties.nodes) ? 'gone' : state;

  const seen = reply.kind === 'gone' ? reply.seen : [];
  const isRightAccount = cluster.nodes.all
    .map(serverOf)
    .some((server) => server?.kind === 'robot' && seen.includes(server.id));
  const message =
    "ROBOT_USER shows none of this cluster's Robot servers, so no Robot Node is deleted: check that it belongs to their account";
  return isRightAccount ? 'gone' : failed(wrongProject.reason, message);
}
