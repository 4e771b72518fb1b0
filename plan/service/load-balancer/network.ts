import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import { holdsPrivately } from '../../node/machine.js';
import { blocked, failed, quote, type Problem } from '../../problem.js';
import { contains } from '../../syntax/ip.js';
import { annotations, type Options } from '../annotations.js';
import { targetKey, type BalancerChange, type Refusal } from '../changes.js';
import type { BalancerView } from '../world.js';

type NetworkFacts = Pick<BalancerView, 'network' | 'server' | 'loadBalancers'>;

export interface NetworkPlan {
  changes: BalancerChange[];
  refusedIp?: string;
  problems: Problem[];
}

/** The problem, if an option needs a network and there is none. */
export function checkNetworkNeed(options: Options, hasNetwork: boolean): Problem[] {
  const needy = (['usePrivateIp', 'disablePublicNetwork', 'privateIpv4'] as const).find((name) => options[name]);
  if (hasNetwork || !needy) return [];
  return [
    blocked('NetworkNotConfigured', `${annotations[needy].key} needs a network: set HCLOUD_NETWORK, or remove it`),
  ];
}

/** The problem, if it is plain beforehand that the private address cannot be had. */
export function checkPrivateIp({ privateIpv4: ip, privateSubnet }: Options, world: NetworkFacts): Problem | undefined {
  const { network } = world;
  if (ip === undefined || !network) return undefined;
  const setting = `${annotations.privateIpv4.key} is ${quote(ip)}`;
  const subnets = network.subnets.filter(({ type }) => type !== 'vswitch').map(({ range }) => range);
  const missed = [subnets, ...(privateSubnet ? [[privateSubnet]] : [])].find(
    (ranges) => !ranges.some((range) => contains(range, ip)),
  );
  if (missed) return blocked('InvalidAnnotation', `${setting}: it must lie in ${missed.join(' or ')}`);
  const isTaken =
    network.serverIds
      .map(world.server)
      .some((server) => typeof server === 'object' && holdsPrivately(server, ip, network.id)) ||
    world.loadBalancers.some(({ networks }) => networks.some((one) => one.id === network.id && one.ip === ip));
  return isTaken ? failed('PrivateIPUnavailable', `${setting}, which is in use: choose a free address`) : undefined;
}

/** Where a load balancer is to be attached. */
export interface Attachment {
  id: number;
  ip?: string;
  range?: string;
  /** Why `ip` cannot be had, if that is plain beforehand. */
  obstacle?: Problem;
}

/** Undefined without HCLOUD_NETWORK, which leaves attachments alone. */
export function askedAttachment(options: Options, world: NetworkFacts): Attachment | undefined {
  const { privateIpv4: ip, privateSubnet: range } = options;
  return world.network && { id: world.network.id, ip, range, obstacle: checkPrivateIp(options, world) };
}

/** `refusedBefore` is an address that an earlier pass was refused. */
export function planNetwork(
  loadBalancer: LoadBalancer,
  { id: network, ip, range, obstacle: ipObstacle }: Attachment,
  options: Options,
  refusals: Refusal[],
  refusedBefore?: string,
): NetworkPlan {
  const { id, networks } = loadBalancer;
  const attachment = networks.find((one) => one.id === network);
  if (attachment && (ip === undefined || attachment.ip === ip)) return { changes: [], problems: [] };

  const refusal = refusals.find(
    ({ change, code }) =>
      change.kind === 'attach' &&
      change.ip !== undefined &&
      ['ip_not_available', 'no_subnet_available', 'invalid_input'].includes(code),
  );
  const refusedIp = refusal || refusedBefore === ip ? ip : undefined;
  const message = `Hetzner refused ${annotations.privateIpv4.key} ${quote(ip ?? '')}: choose a free address, or free it and send resync`;
  const problem = refusedIp === undefined ? ipObstacle : blocked('PrivateIPUnavailable', message);
  const problems = problem ? [problem] : [];
  if (attachment && problem) return { changes: [], refusedIp, problems };

  // Any address beats none, for private targets need the network.
  const attach = { kind: 'attach', id, network, ...(!problem && { ip, range }) } as const;
  const detaches = networks.map((one) => ({ kind: 'detach', id, network: one.id }) as const);
  const obstacle = detaches.length > 0 ? obstacleToLeaving(loadBalancer, options) : undefined;
  if (obstacle) return { changes: [], refusedIp, problems: [obstacle] };
  return { changes: [...detaches, attach], refusedIp, problems };
}

function obstacleToLeaving(
  { public: isPublic, networks, targets }: LoadBalancer,
  options: Options,
): Problem | undefined {
  const orStay = `or keep the address ${networks[0]?.ip}`;
  if (!isPublic && options.disablePublicNetwork !== false) {
    const cure = `set ${annotations.disablePublicNetwork.key} to "false" for the move, ${orStay}`;
    return blocked(
      'NetworkMoveRefused',
      `A load balancer without a public interface cannot leave its network: ${cure}`,
    );
  }
  // Private targets go with the network, and Lotse brings back only its own.
  const foreign = targets.find(
    (one) => one.kind === 'selector' && one.private && one.selector !== options.targetSelector,
  );
  const cure = `remove it for the move, ${orStay}`;
  return (
    foreign && failed('NetworkMoveRefused', `Leaving the network would drop the target ${targetKey(foreign)}: ${cure}`)
  );
}
