import type { Address, Node } from '../../kube/objects.js';
import type { NodePolicy } from '../policy.js';
import { blocked, failed, quote, some, warning, type Problem } from '../problem.js';
import { canonical, contains, firstHost, isIp, isIpv4, isPrivate } from '../syntax/ip.js';
import { holdsPrivately, holdsPublicly, type Machine } from './machine.js';
import {
  addressesOf,
  EXTERNAL_IPV6_ANNOTATION,
  NODE_IP_ANNOTATION,
  providedIps,
  readAnnotation,
  showAnnotation,
} from './marks.js';

export interface AddressPlan {
  /** Absent if the kubelet's node IP cannot be honoured. */
  addresses?: Address[];
  problems: Problem[];
}

/** The Node's addresses, in HCCM's order. */
export function planAddresses(node: Node, machine: Machine, policy: NodePolicy, networkId?: number): AddressPlan {
  const problems: Problem[] = [];
  const external = publicIps(node, machine, policy, problems);
  const internal =
    machine.kind === 'cloud' ? privateIps(node, machine, networkId) : forwardedIps(node, external, policy, problems);
  const offered = [
    { type: 'Hostname', address: machine.name || node.name },
    ...external.map((address) => ({ type: 'ExternalIP', address })),
    ...internal.map((address) => ({ type: 'InternalIP', address })),
  ];

  const ips = providedIps(node);
  const annotation = `The kubelet's --node-ip (${NODE_IP_ANNOTATION}) is ${showAnnotation(node, NODE_IP_ANNOTATION)}`;
  if (NODE_IP_ANNOTATION in node.annotations && !isOneOrDualStack(ips)) {
    const message = `${annotation}: it must be one address, or one IPv4 and one IPv6 address`;
    return { problems: [...problems, blocked('InvalidNodeIP', message)] };
  }
  const chosen: Address[] = [];
  for (const address of ips) {
    const type = offered.find((entry) => entry.address === address)?.type ?? typeOf(address, machine, policy);
    if (type === undefined) {
      const message = `${annotation}, but server ${quote(machine.name)} has no address ${address}: correct --node-ip, or add its range to LOTSE_NODE_IP_RANGES`;
      return { problems: [...problems, failed('InvalidNodeIP', message)] };
    }
    chosen.push({ type, address });
  }
  const rest = offered.filter(({ type }) => !chosen.some((entry) => entry.type === type));
  return { addresses: [...chosen, ...rest], problems };
}

/** The IP addresses that the Node would no longer have under any type. */
export function lostAddresses(before: Address[], after: Address[]): Address[] {
  const kept = new Set(after.map(({ address }) => canonical(address)));
  return before.filter(({ type, address }) => type.endsWith('IP') && !kept.has(canonical(address)));
}

/** The API server and most CNIs prefer a Node's InternalIP, and a firewall often bars the address that is left. */
export function checkInternalIp(
  node: Node,
  after: Address[],
  machine: Machine,
  policy: NodePolicy,
): Problem | undefined {
  const isInternal = ({ type }: Address): boolean => type === 'InternalIP';
  const lost = lostAddresses(node.addresses, after).find(isInternal);
  // An address that could have been forwarded has a warning of its own.
  const isExplained = machine.kind === 'robot' && policy.robot.forwardInternalIps;
  if (!lost || after.some(isInternal) || isExplained) return undefined;
  const cure =
    machine.kind === 'robot'
      ? 'set ROBOT_FORWARD_INTERNAL_IPS=true'
      : "attach the server to the network in HCLOUD_NETWORK, or give the address as the kubelet's --node-ip and its range in LOTSE_NODE_IP_RANGES";
  return warning(
    'InternalIPRemoved',
    `The Node loses its InternalIP ${quote(lost.address)}, and gets no other: ${cure}`,
  );
}

/**
 * The server's address in HCLOUD_NETWORK. If that is not set, or the server is outside it, the Node keeps each
 * InternalIP that its server still has in any network, because the API server and the CNI are using it.
 */
function privateIps(node: Node, machine: Machine, networkId?: number): string[] {
  const inNetwork = machine.networks.filter(({ id }) => id === networkId).map(({ ip }) => ip);
  if (inNetwork.length > 0) return inNetwork;
  return [...new Set(addressesOf(node, 'InternalIP'))].filter((ip) => holdsPrivately(machine, ip));
}

function publicIps(node: Node, machine: Machine, policy: NodePolicy, problems: Problem[]): string[] {
  let ipv6 = machine.ipv6Range && firstHost(machine.ipv6Range);
  const named = readAnnotation(node, EXTERNAL_IPV6_ANNOTATION)?.trim();
  if (named && isIp(named) && !isIpv4(named)) ipv6 = canonical(named);
  else if (node.annotations[EXTERNAL_IPV6_ANNOTATION]?.trim()) {
    const message = `${EXTERNAL_IPV6_ANNOTATION} is ${showAnnotation(node, EXTERNAL_IPV6_ANNOTATION)} and is ignored: it must be an IPv6 address`;
    problems.push(warning('InvalidExternalIPv6', message));
  }
  const ips = machine.kind === 'cloud' ? [machine.ipv4, ipv6] : [ipv6, machine.ipv4];
  return ips.filter((ip) => ip !== undefined).filter((ip) => inFamily(ip, policy));
}

/** No API reveals a Robot server's vSwitch address, so the kubelet's word is taken for it. */
function forwardedIps(node: Node, external: string[], policy: NodePolicy, problems: Problem[]): string[] {
  if (!policy.robot.forwardInternalIps) return [];
  const ips = addressesOf(node, 'InternalIP');
  const refusals = {
    'is an ExternalIP too': ips.filter((ip) => external.includes(ip)),
    'is outside HCLOUD_INSTANCES_ADDRESS_FAMILY': ips.filter((ip) => !inFamily(ip, policy)),
  };
  for (const [why, refused] of Object.entries(refusals)) {
    const named = some(refused.map((ip) => (isIp(ip) ? ip : quote(ip))));
    const message = `InternalIP ${named} ${why}: set --node-ip to the vSwitch address`;
    if (named) problems.push(warning('MisconfiguredInternalIP', message));
  }
  return ips.filter((ip) => inFamily(ip, policy) && !external.includes(ip));
}

/** The type of a node IP that the Node would not be given unasked, if it counts at all. */
function typeOf(ip: string, machine: Machine, policy: NodePolicy): string | undefined {
  if (holdsPublicly(machine, ip)) return 'ExternalIP';
  const onVSwitch = machine.kind === 'robot' && policy.robot.forwardInternalIps && isPrivate(ip);
  const allowed = policy.nodeIpRanges.some((range) => contains(range, ip));
  return holdsPrivately(machine, ip) || onVSwitch || allowed ? 'InternalIP' : undefined;
}

function inFamily(ip: string, { addressFamily }: NodePolicy): boolean {
  return addressFamily !== (isIpv4(ip) ? 'ipv6' : 'ipv4');
}

function isOneOrDualStack(ips: string[]): boolean {
  return ips.length > 0 && ips.every(isIp) && new Set(ips.map(isIpv4)).size === ips.length;
}
