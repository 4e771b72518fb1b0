// Whether the server of a Node that is not Ready is running, off or gone. A look may suspect that it is gone. The step
// that deletes the Node asks again, by ID.
import type { Node } from '../../kube/objects.js';
import { metrics } from '../../lib/metrics.js';
import { monotonicNow, SECOND } from '../../lib/time.js';
import { isGivenAway, type ServerState } from '../../plan/node/lifecycle.js';
import { serverOf } from '../../plan/node/marks.js';
import { failed, wrongProject, type Problem } from '../../plan/problem.js';
import type { Clients } from '../context.js';
import { confirmProject, isAccountConfirmed, isProjectConfirmed, whyUnconfirmed } from '../project-check.js';
import type { StepRequest } from '../report.js';
import { waitingForRobot, type RobotReply, type RobotView } from '../robot/view.js';
import { isFirstLook } from '../steps.js';

/** Nodes that fail together share a look-up this new. A deletion never rests on it. */
const SHARED_LOOK_UP = 2 * SECOND;
/** Robot's calls are scarce, so the shutdown taint rests on the look before it if that is this new. */
const POWER_STATE_HOLDS = 20 * SECOND;

const wrongAccount = failed(
  wrongProject.reason,
  "ROBOT_USER shows none of this cluster's Robot servers, so no Robot Node is deleted: check that it belongs to their account",
);

export interface CheckRequest extends StepRequest {
  name: string;
  /** Only a timer has fired since the last check. */
  repeated?: boolean;
}

type Finding = ServerState | Problem;

export async function serverState(clients: Clients, node: Node, request: CheckRequest): Promise<Finding> {
  const { step, reading, fresh, repeated = false } = request;
  const { robot } = clients;
  const ref = serverOf(node);
  const isDeleting = step?.kind === 'deleteNode';
  if (isFirstLook(request)) metrics.operations.inc({ op: 'hcloud/instancesv2.InstanceExists' });
  if (ref?.kind === 'cloud') return cloudState(clients, ref.id, step ? isDeleting : fresh);
  if (!ref || !robot) return 'unknown';
  if (isDeleting)
    return robotIdentity(clients, node, await robot.ask({ kind: 'server', number: ref.id, routine: false }), 'unknown');
  const wasJustOff =
    step?.kind === 'markShutDown' &&
    !isFirstLook(request) &&
    monotonicNow() - (reading?.startedAt ?? 0) < POWER_STATE_HOLDS;
  return wasJustOff ? 'off' : robotState(clients, robot, node, ref.id, repeated);
}

/** What Hetzner has last said of a Cloud server. It costs no request. */
export function knownCloudState(clients: Clients, id: number): ServerState {
  const server = clients.project().servers.peek(id);
  if (server === 'gone') return isProjectConfirmed(clients) ? 'gone' : 'unknown';
  return server ? (server.status === 'off' ? 'off' : 'running') : 'unknown';
}

async function cloudState(clients: Clients, id: number, fresh: boolean): Promise<Finding> {
  const { servers } = clients.project();
  const server = await servers.byId(id, monotonicNow() - (fresh ? 0 : SHARED_LOOK_UP));
  if (server) return server.status === 'off' ? 'off' : 'running';
  // The token that vouches for the project must be the one that was asked.
  return (await confirmProject(clients)) && servers === clients.project().servers ? 'gone' : whyUnconfirmed(clients);
}

/** Costs one call to /reset. The scarcer /server is called only when a deletion may rest on it. */
async function robotState(
  clients: Clients,
  robot: RobotView,
  node: Node,
  number: number,
  routine: boolean,
): Promise<Finding> {
  const policy = clients.controllers.nodes;
  // A repeated check that the budget refuses is skipped: the Node's growing delay is the wait.
  const isSkipped = (reply: RobotReply): boolean => routine && reply.kind === 'unknown' && reply.brief === true;

  const power = await robot.ask({ kind: 'power', number, routine });
  if (power.kind === 'gone') return isAccountConfirmed(clients, power.seen) ? 'gone' : wrongAccount;
  if (power.kind !== 'power') return isSkipped(power) ? 'unknown' : waitingForRobot(power);
  const state = power.off ? 'off' : 'running';
  if (policy.robot.nameMismatch !== 'delete') return state;
  const listed = routine ? (await robot.snapshot())?.servers?.find((one) => one.number === number) : undefined;
  if (listed && !isGivenAway(node, listed.name, policy)) return state;

  const reply = await robot.ask({ kind: 'server', number, routine: false });
  // A rate limit on /server delays only the look at the server's name. The power state stands.
  if (reply.kind === 'unknown' && reply.wait.limit === 'server') return state;
  return isSkipped(reply) ? 'unknown' : robotIdentity(clients, node, reply, state);
}

/** `gone` if Robot no longer has the server for this Node, else `state`. */
function robotIdentity(clients: Clients, node: Node, reply: RobotReply, state: ServerState): Finding {
  if (reply.kind === 'server') return isGivenAway(node, reply.server.name, clients.controllers.nodes) ? 'gone' : state;
  if (reply.kind === 'gone') return isAccountConfirmed(clients, reply.seen) ? 'gone' : wrongAccount;
  return waitingForRobot(reply);
}
