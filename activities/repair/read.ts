// Reads what a plan for a dead Node asks for. An error becomes a fact, for a repair must still say that its server is off.
import { isCloudError } from '../../hetzner/errors.js';
import { recentActions } from '../../hetzner/power.js';
import type { Node } from '../../kube/objects.js';
import { readWorkload } from '../../kube/workload.js';
import { messageOf } from '../../lib/errors.js';
import { monotonicNow } from '../../lib/time.js';
import { failed, warning, type Problem } from '../../plan/problem.js';
import { isBeingRepaired, recordOf } from '../../plan/repair/record.js';
import { cloudFacts, robotFacts, robotObstacle, type ServerFacts } from '../../plan/repair/server.js';
import type { Reading, Situation } from '../../plan/repair/situation.js';
import type { Clients, Context } from '../context.js';
import { seenUnchangedSince } from '../node/health.js';
import { pausesOf } from '../pause.js';
import { earlierReset } from '../robot/command.js';
import { waitingForRobot } from '../robot/view.js';
import { correctedDate } from '../stored-times.js';

/** As the watches have it at this instant. */
export function situationOf(clients: Clients, node: Node): Situation {
  const { cluster, controllers } = clients;
  return {
    node,
    nodes: cluster.nodes.all,
    policy: controllers.repair,
    pauses: pausesOf(clients),
    watchedSince: seenUnchangedSince(clients, node),
    now: Date.now(),
    dateOf: correctedDate,
  };
}

/** The server comes last, so that as little time as can be lies between "off" and the taint. */
export async function readingOf(
  clients: Clients,
  node: Node,
  readServer: () => Promise<ServerFacts>,
): Promise<Reading> {
  const workload =
    clients.controllers.repair &&
    (await readWorkload(clients.cluster.api, node.name).catch((error: unknown) => ({ error: messageOf(error) })));
  const server = await readServer().catch((error: unknown) =>
    unknown(failed('InstanceLookupFailed', messageOf(error))),
  );
  return { server, workload };
}

export async function readCloudServer(clients: Clients, node: Node, id: number): Promise<ServerFacts> {
  const project = clients.project();
  // An action that ends between the two is then still under way, which proves nothing.
  const actions = await recentActions(project, id).catch((error: unknown) => {
    if (isCloudError(error, 'not_found')) return undefined;
    throw error;
  });
  const server = actions && (await project.servers.byId(id, monotonicNow()));
  const notedAt = recordOf(node)?.request?.at;
  // Deleting its Node is left to the Node lifecycle.
  return server
    ? cloudFacts(node, server, actions, notedAt && Date.now() - correctedDate(notedAt))
    : unknown(warning('ServerNotFound', `The project has no server ${node.providerId}`));
}

export async function readRobotServer(
  context: Context,
  node: Node,
  number: number,
  isStep: boolean,
): Promise<ServerFacts> {
  const { robot } = context;
  if (!robot)
    return unknown(warning('RepairHeldBack', 'A Robot Node is fenced or repaired only with Robot credentials'));
  const id = pressId(node);
  const press = id === undefined ? undefined : await earlierReset(context, id);
  const reply = await robot.ask({ kind: 'power', number, routine: !isStep && !isBeingRepaired(node) });
  if (reply.kind === 'power') return robotFacts(reply, press);
  return unknown(
    reply.kind === 'gone'
      ? warning('ServerNotFound', `Robot has no server ${node.providerId}`)
      : waitingForRobot(reply),
  );
}

/** Adds what the next boot would start. That is worth a call only before a power action. */
export async function withBootConfiguration(
  { robot }: Clients,
  number: number,
  server: ServerFacts,
): Promise<ServerFacts> {
  const reply = await robot?.ask({ kind: 'boot', number, routine: false });
  if (reply?.kind === 'boot') return { ...server, obstacle: robotObstacle(reply) };
  return reply?.kind === 'unknown'
    ? unknown(waitingForRobot(reply))
    : { ...server, obstacle: 'does not show what it would boot' };
}

/** Names the press of a button that is noted on the Node. Robot's Lease sees to it that none goes out twice. */
export function pressId(node: Node): string | undefined {
  const { request } = recordOf(node) ?? {};
  return request && `${node.uid}/${request.at}`;
}

function unknown(problem: Problem): ServerFacts {
  return { power: 'unknown', problem };
}
