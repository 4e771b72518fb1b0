// Finds the server of a Node that has no provider ID yet. That ID can never be changed, so nothing is guessed.
import type { Node } from '../../kube/objects.js';
import type { NodePolicy } from '../policy.js';
import { failed, quote, some, type Problem } from '../problem.js';
import { formatProviderId, parseProviderId } from '../syntax/provider-id.js';
import { holdsPrivately, holdsPublicly, type Machine } from './machine.js';
import { knownIps, SERVER_ANNOTATION, UNMANAGED_LABEL } from './marks.js';

export type Match = { machine: Machine } | { problem: Problem };

const REASON = 'InstanceLookupFailed';
const ANNOTATE = `annotate the Node with ${SERVER_ANNOTATION}=hcloud://<id> or hrobot://<number>`;

export function exactNames(node: Node, { serverDomain }: NodePolicy): string[] {
  return serverDomain === undefined ? [node.name] : [node.name, `${node.name}.${serverDomain}`];
}

/** Undefined if no free server has the name. */
export function matchByName(node: Node, machines: Machine[], nodes: Node[], policy: NodePolicy): Match | undefined {
  const names = exactNames(node, policy);
  const named = machines.filter(({ name }) => names.includes(name));
  return choose(node, named, nodes);
}

/** For when no server has the exact name. `machines` must hold every server of every enabled API. */
export function matchByAddress(node: Node, machines: Machine[], nodes: Node[], policy: NodePolicy): Match {
  const ips = knownIps(node);
  const byPublicAddress = machines.filter((machine) => ips.some((ip) => holdsPublicly(machine, ip)));
  const bySimilarName = machines.filter(
    (machine) => hostName(machine.name) === hostName(node.name) && ips.some((ip) => holdsPrivately(machine, ip)),
  );
  const match = choose(node, byPublicAddress, nodes) ?? choose(node, bySimilarName, nodes);
  if (match) return match;

  const names = exactNames(node, policy);
  const taken = [...machines.filter(({ name }) => names.includes(name)), ...byPublicAddress, ...bySimilarName][0];
  const conflict = taken && checkFree(node, taken, nodes);
  if (conflict) return { problem: conflict };
  const robot =
    policy.robot.enabled && policy.robot.hasCredentials
      ? ''
      : ' For a Robot server, set ROBOT_ENABLED=true, ROBOT_USER and ROBOT_PASSWORD.';
  const message = `No server is named ${names.map(quote).join(' or ')} or has an address of this Node. Name the server like the Node, set LOTSE_SERVER_DOMAIN, or ${ANNOTATE}.${robot} If it is no Hetzner server, label the Node ${UNMANAGED_LABEL}=true and remove its taint.`;
  return { problem: failed(REASON, message) };
}

/** The problem, if another Node already has this server. */
export function checkFree(node: Node, machine: Machine, nodes: Node[]): Problem | undefined {
  // Comparing the digits first spares parsing a thousand IDs for each Node that joins.
  const digits = String(machine.id);
  const holder = nodes.find((other) => {
    const server = other.providerId?.endsWith(digits) ? parseProviderId(other.providerId) : undefined;
    return other.name !== node.name && server?.kind === machine.kind && server.id === machine.id;
  });
  return (
    holder &&
    failed(REASON, `${describe(machine)} already belongs to Node ${holder.name}: delete that Node, or ${ANNOTATE}`)
  );
}

function choose(node: Node, candidates: Machine[], nodes: Node[]): Match | undefined {
  const [machine, ...others] = candidates.filter((candidate) => !checkFree(node, candidate, nodes));
  if (others.length === 0 || !machine) return machine && { machine };
  const all = [machine, ...others].map(describe).sort();
  return {
    problem: failed(REASON, `Several servers fit this Node (${some(all)}): rename all but one, or ${ANNOTATE}`),
  };
}

function describe(machine: Machine): string {
  return `server ${quote(machine.name)} at ${formatProviderId(machine)}`;
}

function hostName(name: string): string {
  return name.toLowerCase().replace(/\..*/s, '');
}
