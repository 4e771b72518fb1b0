import type { Server } from '../../hetzner/resources.js';
import type { RobotServer } from '../../hetzner/robot.js';
import type { Node } from '../../kube/objects.js';
import { monotonicNow, pause, SECOND, toWallTime } from '../../lib/time.js';
import { cloudMachine, robotMachine, type Machine } from '../../plan/node/machine.js';
import { isSelfInitialized, isUninitialized, isUnmanaged, UNMANAGED_LABEL } from '../../plan/node/marks.js';
import {
  annotatedServer,
  exactNames,
  explainMissingServer,
  explainWaitForRobot,
  hasAddressOf,
  matchByAddress,
  matchByName,
  type Match,
} from '../../plan/node/match.js';
import { blocked, failed, quote, warning, type Problem } from '../../plan/problem.js';
import { checkMatchWhileRefuted } from '../../plan/project.js';
import { formatProviderId, parseProviderId, type ServerRef } from '../../plan/syntax/provider-id.js';
import { oldestUsable, type Clients } from '../context.js';
import {
  confirmProject,
  isAccountRefuted,
  isProjectConfirmed,
  isProjectRefuted,
  whyUnconfirmed,
} from '../project-check.js';
import { waitingForRobot, type RobotView } from '../robot/view.js';

/** How long a Cloud Node waits for Robot's very first list, to rule out a Robot server of the same name. */
const FIRST_LIST_PATIENCE = 2 * SECOND;

/** The server of a Node, or why there is none. Undefined for a Node that is not Lotse's to look after. */
export async function findMachine(clients: Clients, node: Node, fresh: boolean): Promise<Match | undefined> {
  if (isUnmanaged(node)) return undefined;
  if (isSelfInitialized(node)) return findNamesake(clients, node, fresh);
  const server = parseProviderId(node.providerId);
  if (!isUninitialized(node)) {
    const isKnowable = server?.kind === 'cloud' || (server && clients.robot);
    return isKnowable ? byId(clients, node, server, fresh) : undefined;
  }
  if (server) return byId(clients, node, server, fresh);
  if (node.providerId !== undefined) {
    const message = `Provider ID ${quote(node.providerId)} is not Hetzner's, so Lotse leaves the taint to that provider. If there is none, label the Node ${UNMANAGED_LABEL}=true and remove the taint`;
    return { problem: blocked('UnknownProviderIDPrefix', message) };
  }

  const annotated = annotatedServer(node);
  if (!annotated) return unlessOfAnotherProject(clients, node, await byNameOrAddress(clients, node, fresh));
  return 'problem' in annotated ? annotated : byId(clients, node, annotated, fresh);
}

/** For `RouteWorld`. It asks nothing: `findMachine` or any listing has. Another project's namesakes do not count. */
export function knownNamesakes(clients: Clients): (node: Node) => Server[] {
  let byName: Map<string, Server> | undefined;
  return (node) => {
    byName ??= new Map(
      isProjectConfirmed(clients) ? clients.project().servers.known.map((one) => [one.name, one]) : [],
    );
    return exactNames(node, clients.controllers.nodes).flatMap((name) => byName?.get(name) ?? []);
  };
}

/** The server named like a Node that will never have a provider ID. Only a route is worth a request for it. */
async function findNamesake(clients: Clients, node: Node, fresh: boolean): Promise<Match | undefined> {
  const { servers } = clients.project();
  const names = exactNames(node, clients.controllers.nodes);
  const isNamesake = ({ name }: { name: string }): boolean => names.includes(name);
  if (clients.controllers.routes && node.podCidrs.length > 0) {
    const since = oldestUsableFor(clients, node, fresh);
    await Promise.all(servers.known.filter(isNamesake).map(({ id }) => servers.byId(id, since)));
    if (!servers.known.some(isNamesake)) await servers.all(oldestListingFor(clients, node, fresh));
    if (servers.known.some(isNamesake)) await confirmProject(clients);
  }
  const named = [
    ...knownNamesakes(clients)(node).map(cloudMachine),
    ...(clients.robot?.last?.servers ?? []).filter(isNamesake).map(robotMachine),
  ];
  const machine = named.find((one) => hasAddressOf(node, one)) ?? named[0];
  return machine && { machine };
}

/** A server exists before its Node does, so only an answer from after the Node's arrival is about that server. */
function oldestUsableFor({ controllers, cluster }: Clients, node: Node, fresh: boolean): number {
  return oldestUsable(controllers, fresh, cluster.nodes.arrivedAt(node.name));
}

/** The sweep's listing will do for a Node that stays unmatched, which would otherwise cost one at every pass. */
function oldestListingFor({ controllers, cluster }: Clients, node: Node, fresh: boolean): number {
  return fresh
    ? monotonicNow()
    : Math.max(cluster.nodes.arrivedAt(node.name), monotonicNow() - controllers.sweepInterval);
}

async function byId(clients: Clients, node: Node, ref: ServerRef, fresh: boolean): Promise<Match> {
  const id = formatProviderId(ref);
  const isNew = isUninitialized(node);
  const missing = (message: string): Match => ({
    problem: isNew ? failed('InstanceLookupFailed', message) : warning('ServerNotFound', message),
  });

  if (ref.kind === 'cloud') {
    const server = await clients.project().servers.byId(ref.id, oldestUsableFor(clients, node, fresh));
    if (server) return { machine: cloudMachine(server) };
    if (isNew && !isProjectConfirmed(clients))
      return missing(`The project has no server ${id}: check HCLOUD_TOKEN, or delete the Node`);
    if (await confirmProject(clients)) return { problem: explainMissingServer(node, id) };
    return { problem: { ...whyUnconfirmed(clients), severity: 'warning' } };
  }
  if (!clients.robot) return missing(`${id} is a Robot server: set ROBOT_ENABLED=true, ROBOT_USER and ROBOT_PASSWORD`);
  const isIt = ({ number }: RobotServer): boolean => number === ref.id;
  const known = fresh ? undefined : (await clients.robot.snapshot())?.servers?.find(isIt);
  const listed = known ? [known] : await currentRobotList(clients, clients.robot, node, fresh);
  if (!Array.isArray(listed)) return { problem: listed };
  const server = listed.find(isIt);
  return server
    ? { machine: robotMachine(server) }
    : missing(`Robot lists no server ${id}: check ROBOT_USER, or delete the Node`);
}

async function byNameOrAddress(clients: Clients, node: Node, fresh: boolean): Promise<Match> {
  const { controllers, cluster, robot } = clients;
  const { servers } = clients.project();
  const since = oldestUsableFor(clients, node, fresh);
  const byName = (machines: Machine[]): Match | undefined =>
    matchByName(node, machines, cluster.nodes.all, controllers.nodes);

  const [named, snapshot] = await Promise.all([
    Promise.all(exactNames(node, controllers.nodes).map((name) => servers.byName(name, since))),
    robot && listWithoutWaiting(robot),
  ]);
  const cloud = named.filter((server) => server !== undefined).map(cloudMachine);
  const match = byName([...cloud, ...(snapshot ?? []).map(robotMachine)]);
  // A provider ID is for good, and the name may still be on the server that this Node's has replaced:
  // on a Robot server in an old list, or on a Cloud server that is off.
  const isRunning = named.every((server) => server?.status !== 'off');
  if (match && ('problem' in match || (match.machine.kind === 'cloud' && isRunning))) return match;

  const listed = robot ? await currentRobotList(clients, robot, node, fresh) : [];
  if (!Array.isArray(listed)) {
    const known = servers.known.map(cloudMachine);
    return { problem: explainWaitForRobot(node, known, cluster.nodes.all, controllers.nodes, listed) };
  }
  const dedicated = listed.map(robotMachine);
  const listedSince = fresh ? since : oldestListingFor(clients, node, false);
  const everyServer = async (): Promise<Machine[]> => [
    ...(await servers.all(listedSince)).map(cloudMachine),
    ...dedicated,
  ];
  const found =
    byName([...cloud, ...dedicated]) ?? matchByAddress(node, await everyServer(), cluster.nodes.all, controllers.nodes);
  if ('problem' in found || found.machine.kind !== 'robot') return found;
  const seen = listed.map(({ number }) => number);
  return isAccountRefuted(clients, seen) ? whileRefuted(node, found.machine) : found;
}

async function unlessOfAnotherProject(clients: Clients, node: Node, match: Match): Promise<Match> {
  if ('problem' in match || match.machine.kind !== 'cloud') return match;
  return (await isProjectRefuted(clients)) ? whileRefuted(node, match.machine) : match;
}

function whileRefuted(node: Node, machine: Machine): Match {
  const problem = checkMatchWhileRefuted(node, machine);
  return problem ? { problem } : { machine };
}

async function listWithoutWaiting(robot: RobotView): Promise<RobotServer[] | undefined> {
  const snapshot = await robot.snapshot();
  if (snapshot?.servers ?? snapshot?.hold) return snapshot.servers;
  const reply = await Promise.race([robot.ask({ kind: 'list', since: 0 }), pause(FIRST_LIST_PATIENCE)]);
  return reply?.kind === 'list' ? reply.servers : undefined;
}

/** A list from after the Node's arrival. So each Node causes one early refresh at most, however often it is retried. */
async function currentRobotList(
  { cluster }: Clients,
  robot: RobotView,
  node: Node,
  fresh: boolean,
): Promise<RobotServer[] | Problem> {
  const since = fresh ? Date.now() : toWallTime(cluster.nodes.arrivedAt(node.name));
  const snapshot = await robot.snapshot();
  if (snapshot?.servers && snapshot.listedAt >= since) return snapshot.servers;
  const reply = await robot.ask({ kind: 'list', since });
  return reply.kind === 'list' ? reply.servers : waitingForRobot(reply);
}
