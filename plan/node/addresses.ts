import type { Address, Node } from '../../kube/objects.js';
import type { NodePolicy } from '../policy.js';
import { blocked, failed, quote, warning, type Problem } from '../problem.js';
import { canonical, contains, firstHost, isIp, isIpv4, isPrivate } from '../syntax/ip.js';
import { holdsPrivately, holdsPublicly, type Machine } from './machine.js';
import { addressesOf, EXTERNAL_IPV6_ANNOTATION, NODE_IP_ANNOTATION, providedIps } from './marks.js';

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
    machine.kind === 'cloud'
      ? machine.networks.filter(({ id }) => id === networkId).map(({ ip }) => ip)
      : forwardedIps(node, external, policy, problems);
  const offered = [
    { type: 'Hostname', address: machine.name || node.name },
    ...external.map((address) => ({ type: 'ExternalIP', address })),
    ...internal.map((address) => ({ type: 'InternalIP', address })),
  ];

  const ips = providedIps(node);
  const annotation = `The kubelet's --node-ip (${NODE_IP_ANNOTATION}) is ${quote(ips.join(','))}`;
  if (!isOneOrDualStack(ips)) {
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

function publicIps(node: Node, machine: Machine, policy: NodePolicy, problems: Problem[]): string[] {
  let ipv6 = machine.ipv6Range && firstHost(machine.ipv6Range);
  const named = node.annotations[EXTERNAL_IPV6_ANNOTATION]?.trim();
  if (named && isIp(named) && !isIpv4(named)) ipv6 = canonical(named);
  else if (named) {
    const message = `${EXTERNAL_IPV6_ANNOTATION} is ${quote(named)} and is ignored: it must be an IPv6 address`;
    problems.push(warning('InvalidExternalIPv6', message));
  }
  const ips = machine.kind === 'cloud' ? [machine.ipv4, ipv6] : [ipv6, machine.ipv4];
  return ips.filter((ip) => ip !== undefined).filter((ip) => inFamily(ip, policy));
}

/** No API reveals a Robot server's vSwitch address, so the kubelet's word is taken for it. */
function forwardedIps(node: Node, external: string[], policy: NodePolicy, problems: Problem[]): string[] {
  if (!policy.robot.forwardInternalIps) return [];
  return addressesOf(node, 'InternalIP').filter((ip) => {
    if (inFamily(ip, policy) && !external.includes(ip)) return true;
    const why = external.includes(ip) ? 'is an ExternalIP too' : 'is outside HCLOUD_INSTANCES_ADDRESS_FAMILY';
    problems.push(warning('MisconfiguredInternalIP', `InternalIP ${ip} ${why}: set --node-ip to the vSwitch address`));
    return false;
  });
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
  return ips.every(isIp) && new Set(ips.map(isIpv4)).size === ips.length;
}
