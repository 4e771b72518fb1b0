import type { Node } from '../../kube/objects.js';
import { serverOf } from '../../plan/node/marks.js';
import { warning } from '../../plan/problem.js';
import { concernsRepair, planRepair } from '../../plan/repair/plan.js';
import { isBeingRepaired } from '../../plan/repair/record.js';
import { cloudFacts } from '../../plan/repair/server.js';
import type { RepairPlan } from '../../plan/repair/situation.js';
import type { Clients } from '../context.js';
import type { Finding } from '../kind.js';
import { readCloudServer, readingOf, situationOf } from './read.js';

const notAsked = warning(
  'NodeNotReady',
  'Whether the Node is fenced or repaired now depends on the power of its Robot server, which only its workflow asks for',
);

/** Adds the next step of fencing or repair to a Node's finding. `looksAhead` adds what is still to come. */
export async function surveyRepair(clients: Clients, node: Node, finding: Finding, looksAhead: boolean): Promise<void> {
  if (!concernsRepair(node, clients.controllers.repair)) return;
  const { step, problems, due, needsReading } = await planFor(clients, node, looksAhead);
  if (step) finding.changes.push({ description: step.description, removal: step.removal });
  for (const problem of problems) {
    const known = finding.problems.find(({ message }) => message === problem.message);
    if (!known) finding.problems.push(problem);
    else if (problem.heldBack) known.heldBack = [...(known.heldBack ?? []), ...problem.heldBack];
  }
  if (looksAhead) finding.problems.push(...(needsReading ? [notAsked] : []), ...(due?.notice ? [due.notice] : []));
}

async function planFor(clients: Clients, node: Node, looksAhead: boolean): Promise<RepairPlan> {
  const server = serverOf(node);
  const plan = planRepair(situationOf(clients, node));
  if (!plan.needsReading || server?.kind !== 'cloud') return plan;

  // A Node may be dead for weeks. While the sweep's list shows nothing to do about it, it costs no request of its own.
  const listed = clients.project().servers.peek(server.id);
  if (!looksAhead && typeof listed === 'object' && !isBeingRepaired(node)) {
    const byList = planRepair({ ...situationOf(clients, node), reading: { server: cloudFacts(node, listed, []) } });
    if (!byList.step && !byList.problems.some(({ heldBack }) => heldBack)) return byList;
  }
  const reading = await readingOf(clients, node, () => readCloudServer(clients, node, server.id));
  return planRepair({ ...situationOf(clients, node), reading });
}
