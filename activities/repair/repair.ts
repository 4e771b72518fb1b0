// The activity `repairNode`: reads a Node and its server afresh, makes the step that it was asked for if the plan still
// has it, and looks again.
import { isKubeError } from '../../kube/api.js';
import type { Node } from '../../kube/objects.js';
import { Locks } from '../../lib/locks.js';
import { serverOf } from '../../plan/node/marks.js';
import { warning } from '../../plan/problem.js';
import { isPowerKind, type RepairChange } from '../../plan/repair/change.js';
import { isFenced } from '../../plan/repair/marks.js';
import { planRepair } from '../../plan/repair/plan.js';
import { mayBeSwitchedOff } from '../../plan/repair/record.js';
import type { Reading, RepairPlan } from '../../plan/repair/situation.js';
import type { Step } from '../../plan/step.js';
import type { Context } from '../context.js';
import { announce, reportProblems, subjectOf } from '../events.js';
import { recheckLater } from '../node/recheck.js';
import { emptyReport, type Report, type StepRequest } from '../report.js';
import { refTo } from '../steps.js';
import type { Task } from '../task.js';
import { checkAbandoned, type SwitchedOff } from './abandoned.js';
import { countStep } from './metrics.js';
import { sendPower } from './power.js';
import { readCloudServer, readingOf, readRobotServer, situationOf, withBootConfiguration } from './read.js';

export interface RepairRequest extends StepRequest {
  name: string;
  switchedOff?: SwitchedOff;
}

export interface RepairReport extends Report {
  switchedOff?: SwitchedOff;
}

interface Look {
  node: Node;
  /** Plans from what was read, and from the other Nodes and the pauses as they are at that instant. */
  plan: () => RepairPlan;
}

/** Kubernetes taints a Node that has just failed, and its kubelet writes to one that is back. */
const CONFLICT_RETRIES = 5;

/** Two Nodes that are due together must not both find that no other is being repaired. */
const notes = new Locks();

export async function repairNode(context: Context, request: RepairRequest, task: Task): Promise<RepairReport> {
  const made = request.step && (await makeStep(context, request, task));
  const refusals = [...(request.refusals ?? []), ...(made?.refusal ? [made.refusal] : [])];
  const found = await look(context, { name: request.name, refusals });
  const report: RepairReport = { ...(found ? await reportOn(context, found) : emptyReport()), ...made };
  const { name, switchedOff } = request;
  if (!switchedOff || switchedOff.uid === found?.node.uid) return report;

  const alarm = await checkAbandoned(context, name, switchedOff);
  if (!alarm) return report;
  // A new Node of this name may have a server of its own that is off, which comes first.
  const remembered = report.switchedOff ?? { ...switchedOff, isAbandoned: true };
  return { ...report, problems: [alarm, ...report.problems], recheck: true, switchedOff: remembered };
}

async function look(
  context: Context,
  { name, step, refusals }: Omit<RepairRequest, 'fresh'>,
): Promise<Look | undefined> {
  const node = await context.cluster.readNode(name);
  if (!node) return undefined;
  const refusal = refusals?.find(({ change }) => change.kind !== 'powerOn')?.message;
  let reading: Reading | undefined;
  const plan = (): RepairPlan => planRepair({ ...situationOf(context, node), refusal, reading });

  const server = serverOf(node);
  if (!server || !plan().needsReading) return { node, plan };
  reading = await readingOf(context, node, () =>
    server.kind === 'cloud'
      ? readCloudServer(context, node, server.id)
      : readRobotServer(context, node, server.id, step !== undefined),
  );
  if (server.kind === 'robot' && isPowerKind(plan().step?.change.kind ?? ''))
    reading = { ...reading, server: await withBootConfiguration(context, server.id, reading.server) };
  return { node, plan };
}

async function reportOn(context: Context, { node, plan }: Look): Promise<RepairReport> {
  const { step, problems, due, needsReading } = plan();
  // The steps between them have Events, so the waits of a repair that goes well need none.
  const news = problems.filter(({ wait, alarming }) => !wait || alarming);
  await reportProblems(context, subjectOf('Node', node), news);
  return {
    changes: [],
    problems: due?.notice ? [...problems, due.notice] : problems,
    steps: step && [refTo(step)],
    // A threshold may have passed since the look.
    nextAt: needsReading ? Date.now() : due?.at,
    ...(node.ready ? { recheck: isFenced(node) } : recheckLater(context.cluster.nodes.all)),
    switchedOff: mayBeSwitchedOff(node) ? { uid: node.uid, providerId: node.providerId } : undefined,
  };
}

async function makeStep(
  context: Context,
  request: RepairRequest,
  task: Task,
): Promise<Pick<Report, 'made' | 'refusal'>> {
  const noted = await patchNode(context, request, task);
  if (!noted) return {};
  const { node, step } = noted;
  const { kind, event } = step.change;
  const subject = subjectOf('Node', node);
  countStep(step.change);
  if (event) await announce(context, subject, event.reason, event.message, event.type);
  const server = serverOf(node);
  if (!server || !isPowerKind(kind)) return { made: true };

  // A replica that runs without leader election has a lock of its own. Of two that note a repair, one sees the other's.
  if (kind !== 'powerOn') await context.cluster.nodes.refresh();
  const failure = await sendPower(context, { node, server, kind, description: step.description }, task);
  if (!failure) return { made: true };
  const { message, refusedWith: code } = failure;
  await reportProblems(context, subject, [warning('PowerActionFailed', `Could not ${step.description}: ${message}`)]);
  return code === undefined ? { made: true } : { refusal: { change: { kind }, code, message } };
}

/** The patch fails if the Node has changed since before its server was read, such as by turning Ready. */
async function patchNode(
  context: Context,
  request: RepairRequest,
  task: Task,
): Promise<{ node: Node; step: Step<RepairChange> } | undefined> {
  for (let conflicts = 0; ; conflicts++) {
    const found = await look(context, request);
    try {
      return await notes.hold(isPowerKind(request.step?.kind ?? '') ? ['power'] : [], async () => {
        const step = found?.plan().step;
        if (!found || !step || step.id !== request.step?.id) return undefined;
        const { kind, patch } = step.change;
        const isNote = isPowerKind(kind);
        const change = isNote ? `note the next step: ${step.description}` : step.description;
        const send = (): Promise<Node> => context.cluster.patchNode(found.node, patch);
        return { step, node: await task.write(change, send, { change, isNote }) };
      });
    } catch (error) {
      if (!isKubeError(error, 404, 409) || conflicts >= CONFLICT_RETRIES) throw error;
    }
  }
}
