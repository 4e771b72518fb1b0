import type { Node } from '../../kube/objects.js';
import { messageOf } from '../../lib/errors.js';
import { toWallTime } from '../../lib/time.js';
import { nodeWorkflowId } from '../../lib/workflow-ids.js';
import { nodeHealth } from '../../plan/node/health.js';
import { isGivenAway, planLifecycle, type ServerState } from '../../plan/node/lifecycle.js';
import { cloudServerIds, isUninitialized, serverOf } from '../../plan/node/marks.js';
import { describeNodeChange, isNodeRemoval, withChange } from '../../plan/node/node.js';
import { lifecycleStep } from '../../plan/node/steps.js';
import { nodePause, ownPause } from '../../plan/pause.js';
import { failed, warning, type HeldStep } from '../../plan/problem.js';
import type { Clients } from '../context.js';
import { subjectOf } from '../events.js';
import type { Finding, Survey } from '../kind.js';
import { addChange, pausesOf } from '../pause.js';
import { isAccountConfirmed } from '../project-check.js';
import { surveyRepair } from '../repair/survey.js';
import { surveyRoutes } from '../routes/survey.js';
import { findMachine } from './find-machine.js';
import { planWithServer } from './initialize.js';
import { knownCloudState } from './server-state.js';

export async function surveyNodes(clients: Clients, survey: Survey): Promise<void> {
  const { cluster, robot } = clients;
  const { servers, network } = clients.project();
  await servers.all(survey.startedAt);
  const { serverIds = [] } = (await network?.get(survey.startedAt)) ?? {};
  await robot?.snapshot();
  // A listing can miss a live server.
  const unlisted = [...cloudServerIds(cluster.nodes.all), ...serverIds].filter((id) => !servers.peek(id));
  await Promise.all(unlisted.map((id) => servers.load(id, survey.startedAt)));

  const results = await Promise.all(cluster.nodes.all.map((node) => surveyNode(clients, node, survey.looksAhead)));
  survey.nodes = survey.looksAhead ? results.flatMap(({ outcome }) => outcome ?? []) : cluster.nodes.all;
  const findings = results.map(({ finding }) => finding);
  survey.findings.push(...findings, ...surveyRoutes(clients, findings, survey.nodes));
}

/** `outcome` is the Node once its changes are made, unless they delete it. */
async function surveyNode(
  clients: Clients,
  node: Node,
  looksAhead: boolean,
): Promise<{ finding: Finding; outcome?: Node }> {
  const state = knownState(clients, node);
  const lifecycle = clients.controllers.nodeLifecycle ? planLifecycle(node, state) : undefined;
  const step = lifecycle && lifecycleStep(node, lifecycle);
  const finding: Finding = {
    workflowId: nodeWorkflowId(node.name),
    kind: 'Node',
    key: node.name,
    subject: subjectOf('Node', node),
    changes: [],
    problems: [ownPause('Node', node) ?? []].flat(),
    isNew: isUninitialized(node),
    lacksCondition: true,
  };
  // A new problem wakes the Node's workflow, which then shows the health.
  if (state === 'off' && node.ready) finding.problems.push(warning('ServerShutDown', nodeHealth(node, true).message));
  const add = (kind: string, { description, removal }: HeldStep): void =>
    addChange(finding, { description, removal }, nodePause(pausesOf(clients), node, kind));
  if (step) add(step.change.kind, step);
  let outcome = finding.changes.some(({ removal }) => removal) ? undefined : node;
  if (outcome) await surveyRepair(clients, node, finding, looksAhead);
  if (!clients.controllers.initializeNodes) return { finding, outcome };
  try {
    // A server that Hetzner has said is gone is not asked for again at every sweep.
    const controllers = { ...clients.controllers, cacheMaxAge: Infinity };
    const match = await findMachine({ ...clients, controllers }, node, false);
    if (match && 'problem' in match) finding.problems.push(match.problem);
    else if (match) {
      const { changes, problems } = await planWithServer(clients, node, match.machine);
      for (const change of changes)
        add(change.kind, { description: describeNodeChange(change), removal: isNodeRemoval(change) });
      finding.problems.push(...problems);
      outcome &&= changes.reduce(withChange, node);
    }
  } catch (error) {
    finding.problems.push(failed('InstanceLookupFailed', messageOf(error)));
  }
  return { finding, outcome };
}

/** What the lists say. A Node's own workflow confirms it by ID, and asks for a Robot server's power state. */
function knownState(clients: Clients, node: Node): ServerState {
  const ref = serverOf(node);
  if (!ref) return 'unknown';
  return ref.kind === 'robot' ? listedRobotState(clients, node, ref.id) : knownCloudState(clients, ref.id);
}

function listedRobotState(clients: Clients, node: Node, number: number): ServerState {
  const { robot, cluster, controllers } = clients;
  const { servers = [], listedAt = 0 } = robot?.last ?? {};
  if (listedAt < toWallTime(cluster.nodes.arrivedAt(node.name))) return 'unknown';
  const server = servers.find((one) => one.number === number);
  if (server) return isGivenAway(node, server.name, controllers.nodes) ? 'gone' : 'unknown';
  const seen = servers.map((one) => one.number);
  return isAccountConfirmed(clients, seen) ? 'gone' : 'unknown';
}
