// Is this token the cluster's? Under another project's, every server looks gone and every load balancer missing.
import type { LoadBalancer } from '../hetzner/load-balancer.js';
import type { Server } from '../hetzner/resources.js';
import type { Node, Service } from '../kube/objects.js';
import { isOfCluster, OWNER_LABEL } from './service/labels.js';
import { readRecord } from './service/record.js';
import { holdsPublicly, type Machine } from './node/machine.js';
import { isUninitialized, knownIps, SERVER_ANNOTATION, serverOf } from './node/marks.js';
import { failed, quote, some, wrongProject, type Problem } from './problem.js';
import { canonical } from './syntax/ip.js';
import { formatProviderId, type ServerRef } from './syntax/provider-id.js';

/**
 * - `proved`: the credentials show something of this cluster's.
 * - `untested`: the cluster has nothing yet that they could show, so they are taken on trust.
 * - `doubted`: they show nothing, but only Nodes that were never initialised speak against them.
 * - `refuted`: they show nothing, although other credentials once did.
 */
export type Standing = 'proved' | 'untested' | 'doubted' | 'refuted';

export interface ProjectEvidence {
  nodes: Node[];
  /** Those that Lotse handles. */
  services: Service[];
  clusterId?: string;
  /** Every server that the token has ever shown. */
  seenServers: ReadonlySet<number>;
  servers: Server[];
  loadBalancers: LoadBalancer[];
}

/** IDs, UIDs and public addresses are unique across projects. Names and private addresses repeat in a staging twin. */
export function judgeProject(evidence: ProjectEvidence): Standing {
  const byNodes = judgeByNodes(evidence.nodes, 'cloud', evidence.seenServers);
  if (byNodes === 'proved' || showsLoadBalancer(evidence) || showsRestoredServer(evidence)) return 'proved';
  return publishedServices(evidence).length > 0 ? 'refuted' : byNodes;
}

/** The same for a Robot account. `seen` holds the numbers of the servers that its credentials have shown. */
export function judgeAccount(nodes: Node[], seen: number[]): Standing {
  return judgeByNodes(nodes, 'robot', new Set(seen));
}

/** Whether "gone" and "missing" may be believed. */
export function isTrusted(standing: Standing): boolean {
  return standing === 'proved' || standing === 'untested';
}

/** Why a token is not trusted, with the cure for when it is the right one after all. */
export function explainDistrust(evidence: ProjectEvidence): Problem {
  const nodes = nodesOf('cloud', evidence.nodes).map(({ name }) => name);
  const services = publishedServices(evidence).map(({ key }) => key);
  const cures = [
    nodes.length > 0 && `delete the Nodes whose servers are gone (${some(nodes.sort())})`,
    services.length > 0 &&
      `clear the status of the Services whose load balancers are gone (${some(services.sort())}) with kubectl patch --subresource=status -p '{"status":{"loadBalancer":null}}'`,
  ];
  return failed(wrongProject.reason, `${wrongProject.message}. If it does, ${cures.filter(Boolean).join(', and ')}`);
}

/**
 * The problem with a server that was found under refuted credentials. It may be another cluster's namesake, whose ID
 * would stay on the Node for good and from then on pass for proof of those credentials.
 */
export function checkMatchWhileRefuted(node: Node, machine: Machine): Problem | undefined {
  if (knownIps(node).some((ip) => holdsPublicly(machine, ip))) return undefined;
  const setting = machine.kind === 'cloud' ? 'HCLOUD_TOKEN' : 'ROBOT_USER';
  const message = `${setting} shows nothing else of this cluster, so server ${quote(machine.name)} may be another cluster's: check ${setting}. If it is right, annotate the Node with ${SERVER_ANNOTATION}=${formatProviderId(machine)}`;
  return failed(wrongProject.reason, message);
}

function judgeByNodes(all: Node[], kind: ServerRef['kind'], seen: ReadonlySet<number>): Standing {
  const nodes = nodesOf(kind, all);
  if (nodes.length === 0) return 'untested';
  if (nodes.some((node) => seen.has(serverOf(node)?.id ?? 0))) return 'proved';
  // One mistyped --provider-id must not keep the other Nodes of a new cluster from being matched.
  return nodes.every(isUninitialized) ? 'doubted' : 'refuted';
}

function nodesOf(kind: ServerRef['kind'], nodes: Node[]): Node[] {
  return nodes.filter((node) => serverOf(node)?.kind === kind);
}

function showsLoadBalancer(evidence: ProjectEvidence): boolean {
  const { services, loadBalancers } = evidence;
  const owners = new Set<string | undefined>(services.map(({ uid }) => uid));
  const ids = new Set(services.map((service) => readRecord(service).loadBalancer));
  const published = new Set(services.flatMap(({ ingress }) => ingress.flatMap(({ ip }) => ip ?? [])));
  return loadBalancers.some(
    (one) =>
      isOfCluster(one, evidence) ||
      owners.has(one.labels[OWNER_LABEL]) ||
      ids.has(one.id) ||
      [one.ipv4.ip, one.ipv6.ip].some((ip) => ip && published.has(ip)),
  );
}

/** A server restored from a snapshot has a new ID. The name must agree too, for a freed address goes to strangers. */
function showsRestoredServer({ nodes, servers }: ProjectEvidence): boolean {
  const byName = new Map(servers.map((server) => [server.name, server]));
  return nodes.some((node) => {
    // A Node's host name is that of its server.
    const hostName = node.addresses.find(({ type }) => type === 'Hostname')?.address;
    const server = byName.get(hostName ?? node.name) ?? byName.get(node.name);
    return server !== undefined && knownIps(node).some((ip) => holdsPublicly(server, ip));
  });
}

/** k3s's own ServiceLB publishes the addresses of Nodes, which tell of no load balancer. */
function publishedServices({ services, nodes }: ProjectEvidence): Service[] {
  if (services.length === 0) return [];
  const ofNodes = new Set(nodes.flatMap(knownIps));
  return services.filter(({ ingress }) =>
    ingress.some(({ ip, hostname }) => (ip ? !ofNodes.has(canonical(ip)) : Boolean(hostname))),
  );
}
