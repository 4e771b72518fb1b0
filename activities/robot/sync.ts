// The activity `syncRobot`: lists the servers if that is due, and tells the Nodes that depend on Robot of any news.
import { nodeWorkflowId } from '../../lib/workflow-ids.js';
import { isUninitialized, serverOf } from '../../plan/node/marks.js';
import type { Problem } from '../../plan/problem.js';
import type { Hold } from '../../plan/robot-ledger.js';
import type { Context } from '../context.js';
import { emptyReport, type Report, type StepRequest } from '../report.js';
import type { Task } from '../task.js';
import { failureOf, type RobotMemory } from './caller.js';

export interface RobotRequest extends StepRequest {
  changed?: boolean;
  robotMemory?: RobotMemory;
}

export interface RobotReport extends Report {
  robotMemory?: RobotMemory;
}

export async function syncRobot(context: Context, request: RobotRequest, task: Task): Promise<RobotReport> {
  const { robotCaller: robot } = context;
  if (!robot) return { ...emptyReport(), absent: true };
  robot.recall(request.robotMemory);

  // During a back-off, only another try finds out whether a person or new credentials have lifted it.
  const isDue = request.changed === true || robot.holds.length > 0 || robot.listDueIn <= 0;
  const reply = isDue ? await task.waitFor('Robot', () => robot.list(!request.fresh)) : undefined;
  task.failure = reply && failureOf(reply);

  const { servers } = robot.last;
  const changes = robot.hasNews && servers ? [`list ${servers.length} servers`] : [];
  if (robot.hasNews) wakeRobotUsers(context);
  robot.hasNews = false;

  // A hold that has just refused the list stays, even if it is over by now: its timer brings the next try.
  const refusal = reply?.kind === 'unknown' ? reply : undefined;
  const problems = robot.holds
    .filter(({ until }) => until > Date.now() || until === refusal?.wait.until)
    .map((hold) => waiting('RobotBackoff', hold));
  if (refusal?.brief) problems.push(waiting('RobotBudgetSpent', refusal.wait));
  const nextAt = refusal ? undefined : Date.now() + robot.listDueIn;
  return { changes, problems, nextAt, robotMemory: robot.memory };
}

function waiting(reason: string, { cause, until }: Hold): Problem {
  return { severity: 'waiting', reason, message: cause, retryAt: until };
}

function wakeRobotUsers({ cluster, wake }: Context): void {
  for (const node of cluster.nodes.all) {
    if (isUninitialized(node) || serverOf(node)?.kind === 'robot')
      wake(nodeWorkflowId(node.name), 'change', "Robot's server list changed, or its back-off ended");
  }
}
