import { contains, covers, hosts } from '../ip.js';
import type { Location } from './catalog.js';
import { ApiError, overLimit } from './errors.js';
import type { Project } from './project.js';
import type { Attachment, NetworkRecord } from './records.js';

export function membersOf(project: Project, network: number): { servers: number[]; load_balancers: number[] } {
  const servers = project.servers.all().filter(({ privateNet }) => privateNet.some((net) => net.network === network));
  const loadBalancers = project.loadBalancers.all().filter(({ attachment }) => attachment?.network === network);
  return { servers: servers.map(({ id }) => id), load_balancers: loadBalancers.map(({ id }) => id) };
}

export function requireRoom(project: Project, network: number): void {
  const { servers, load_balancers } = membersOf(project, network);
  if (servers.length + load_balancers.length >= project.account.settings.maxNetworkMembers) {
    throw overLimit('network_members');
  }
}

function takenAddresses(project: Project, network: NetworkRecord): Set<string> {
  const taken = new Set(network.subnets.map(({ gateway }) => gateway));
  for (const net of project.servers.all().flatMap(({ privateNet }) => privateNet)) {
    if (net.network === network.id) for (const ip of [net.ip, ...net.alias_ips]) taken.add(ip);
  }
  for (const { attachment } of project.loadBalancers.all()) {
    if (attachment?.network === network.id) taken.add(attachment.ip);
  }
  return taken;
}

/** Finds a place in the network: the wanted address, or else the lowest free one, so addresses are reused at once. */
export function findAttachment(
  project: Project,
  network: NetworkRecord,
  location: Location,
  wanted: { ip?: string; ip_range?: string } = {},
): Attachment {
  const ranges = network.subnets
    .filter((subnet) => subnet.type !== 'vswitch' && subnet.network_zone === location.network_zone)
    .map((subnet) => subnet.ip_range)
    .filter((range) => wanted.ip_range === undefined || covers(wanted.ip_range, range));
  const taken = takenAddresses(project, network);

  const { ip } = wanted;
  if (ip !== undefined && ranges.length > 0) {
    if (!taken.has(ip) && ranges.some((range) => contains(range, ip))) return { network: network.id, ip };
    throw new ApiError('ip_not_available', `IP ${ip} is not available`);
  }
  for (const range of ranges) {
    for (const host of hosts(range)) if (!taken.has(host)) return { network: network.id, ip: host };
  }
  throw new ApiError('no_subnet_available', 'no subnet or IP is available');
}
