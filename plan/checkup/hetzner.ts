// What `lotse doctor` makes of the Hetzner side.
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Network, Server } from '../../hetzner/resources.js';
import type { Node } from '../../kube/objects.js';
import { cloudServerIds, serverOf } from '../node/marks.js';
import { quote, some } from '../problem.js';
import { explainDistrust, isTrusted, judgeProject, type ProjectEvidence } from '../project.js';
import { activeHold, describeHold, type Ledger } from '../robot-ledger.js';
import { podRanges } from '../routes.js';
import { contains, overlaps } from '../syntax/ip.js';
import { fail, faultsOr, ok, warn, type Verdict } from './verdict.js';

/** Hetzner's documented limits for one network. The API does not tell them. */
const MOST_ROUTES = 100;
const MOST_MEMBERS = 100;
const NEARLY_FULL = 0.8;

export function judgeToken(evidence: ProjectEvidence): Verdict[] {
  if (!isTrusted(judgeProject(evidence))) return [fail(explainDistrust(evidence).message)];
  const ids = cloudServerIds(evidence.nodes);
  const shown = ids.filter((id) => evidence.seenServers.has(id)).length;
  const summary = `shows the servers of ${shown} of ${ids.length} Cloud Nodes`;
  if (shown === ids.length || shown > 0) return [ok(`Accepted, and ${summary}. Write access is not tried`)];
  const cure = 'if the servers were replaced, delete each Node and restart its kubelet';
  return [warn(`The project is this cluster's, but ${summary}: ${cure}`)];
}

export function judgeNetwork(network: Network, nodes: Node[], servers: Server[]): Verdict[] {
  const [ids, attached] = [new Set(cloudServerIds(nodes)), new Set(network.serverIds)];
  const outside = servers.filter(({ id }) => ids.has(id) && !attached.has(id));
  return faultsOr(`${quote(network.name)} (${network.range}) holds the server of every Cloud Node`, [
    outside.length > 0 &&
      warn(
        `Network ${quote(network.name)} lacks the servers ${some(outside.map(({ name }) => name))}: attach them, or correct HCLOUD_NETWORK`,
      ),
  ]);
}

export function judgeClusterCidr(clusterCidr: string, network: Network, nodes: Node[]): Verdict[] {
  const flag = `--cluster-cidr=${clusterCidr}`;
  const cloudNodes = nodes.filter((node) => serverOf(node)?.kind === 'cloud');
  const namesOf = (isAtFault: (ranges: string[]) => boolean): string =>
    some(cloudNodes.filter((node) => isAtFault(podRanges(node))).map(({ name }) => name));
  const subnetUnder = (range: string): string | undefined =>
    network.subnets.find((subnet) => overlaps(subnet.range, range))?.range;

  const subnet = subnetUnder(clusterCidr);
  const clashing = namesOf((ranges) => ranges.some(subnetUnder));
  const outside = namesOf((ranges) => ranges.some((range) => !contains(clusterCidr, range)));
  const without = namesOf((ranges) => ranges.length === 0);
  return faultsOr(`${clusterCidr} holds every pod range, and overlaps no subnet`, [
    clashing !== '' &&
      fail(`The pod range of ${clashing} overlaps a subnet, so Hetzner refuses its route: move the pods or the subnet`),
    subnet !== undefined &&
      warn(`${flag} overlaps the subnet ${subnet}, where no pod range can be routed: choose ranges that are apart`),
    !contains(network.range, clusterCidr) &&
      warn(
        `${flag} is not inside the network's range ${network.range}, which is all that servers send there by default: extend that range, or route the pods' range on each server`,
      ),
    outside !== '' &&
      warn(
        `The pod range of ${outside} is outside ${flag}: set the flag to the range that Nodes are given theirs from`,
      ),
    without !== '' &&
      warn(
        `There is no IPv4 pod range, and so no route, for ${without}: run kube-controller-manager with --allocate-node-cidrs`,
      ),
  ]);
}

export interface Usage {
  budget: { limit: number; remaining: number };
  network?: Network;
  routesOn: boolean;
  /** All of the project's, for any of them takes a place in the network. */
  loadBalancers: LoadBalancer[];
  isOurs: (loadBalancer: LoadBalancer) => boolean;
}

interface Gauge {
  what: string;
  used: number;
  limit: number;
  cure: string;
}

export function judgeLimits(usage: Usage): Verdict[] {
  const reading = ({ what, used, limit }: Gauge): string => `${used} of ${limit} ${what}`;
  const general = [budgetGauge(usage), ...networkGauges(usage)];
  const targets = usage.loadBalancers.filter(usage.isOurs).map(targetGauge);
  return faultsOr(
    general.map(reading).join(', '),
    [...general, ...targets].map(
      (gauge) => gauge.used >= NEARLY_FULL * gauge.limit && warn(`${reading(gauge)} are used: ${gauge.cure}`),
    ),
  );
}

function budgetGauge({ budget: { limit, remaining } }: Usage): Gauge {
  const cure = "find what else draws on the project's budget, or raise LOTSE_SWEEP_INTERVAL";
  return { what: 'hourly requests', used: limit - Math.floor(remaining), limit, cure };
}

function networkGauges({ network, routesOn, loadBalancers }: Usage): Gauge[] {
  if (!network) return [];
  const attached = loadBalancers.filter(({ networks }) => networks.some(({ id }) => id === network.id));
  const members = {
    what: 'places in the network',
    used: network.serverIds.length + attached.length,
    limit: MOST_MEMBERS,
    cure: 'detach servers and load balancers that do not need it, or use larger servers',
  };
  const routes = {
    what: 'routes',
    used: network.routes.length,
    limit: MOST_ROUTES,
    cure: 'delete those that are not needed, or let the CNI carry pod traffic and set HCLOUD_NETWORK_ROUTES_ENABLED=false',
  };
  return routesOn ? [routes, members] : [members];
}

function targetGauge({ name, targets, type }: LoadBalancer): Gauge {
  const cure = 'choose a larger type, or fewer Nodes with load-balancer.hetzner.cloud/node-selector';
  return { what: `targets of load balancer ${quote(name)}`, used: targets.length, limit: type.maxTargets, cure };
}

/** Goes by the Lease alone: a call with a wrong password would be one of three before Robot blocks the address. */
export function judgeRobot(ledger: Ledger, credentials: string, now: number): Verdict[] {
  const hold = activeHold([ledger.hold], credentials, now);
  if (hold?.credentials !== undefined) return [fail(describeHold(hold))];
  if (hold) return [warn(`${describeHold(hold)}. Wait until then: neither a resync nor a restart shortens it`)];
  return [
    ledger.accepted === credentials
      ? ok('No back-off is in force, and Robot last accepted these credentials')
      : ok('No back-off is in force. These credentials are untried: "lotse plan" tries them once'),
  ];
}
