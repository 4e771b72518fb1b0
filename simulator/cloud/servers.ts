import { z } from 'zod';
import type { Endpoints } from './call.js';
import type { Location, ServerType } from './catalog.js';
import { ApiError } from './errors.js';
import { viewImage } from './fleet-endpoints.js';
import { assignedTo, setHolder } from './floating-ips.js';
import { releasePrimaryIps } from './primary-ips.js';
import type { Project } from './project.js';
import type { Resource, ServerRecord, ServerStatus } from './records.js';
import { readEndpoints, updateEndpoint, type Kind } from './resource-endpoints.js';
import { targetsServer } from './target-addresses.js';

export interface Server extends Resource {
  status: ServerStatus;
  locked: boolean;
  rescue_enabled: boolean;
  server_type: ServerType;
  location: Location;
  public_net: {
    ipv4: { id: number; ip: string; blocked: boolean; dns_ptr: string } | null;
    ipv6: { id: number; ip: string; blocked: boolean; dns_ptr: never[] } | null;
    floating_ips: number[];
  };
  private_net: { network: number; ip: string; alias_ips: string[]; mac_address: string }[];
  load_balancers: number[];
  primary_disk_size: number;
  image: { id: number } | null;
}

export const hostName = z.hostname().regex(/[^.]$/);

const unmodelledFields = {
  iso: null,
  backup_window: null,
  outgoing_traffic: 0,
  ingoing_traffic: 0,
  included_traffic: 0,
  volumes: [],
  placement_group: null,
};

export function defaultPointer(ipv4: string): string {
  return `static.${ipv4.split('.').reverse().join('.')}.clients.example`;
}

function macAddress(ip: string): string {
  return ['86', '00', ...ip.split('.').map((octet) => Number(octet).toString(16).padStart(2, '0'))].join(':');
}

export const servers: Kind<ServerRecord, Server> = {
  name: 'server',
  of: (project) => project.servers,
  view(project, server) {
    const { id, name, labels, created, status, type, location, ipv4, ipv6 } = server;
    const balancers = project.loadBalancers.all().filter((balancer) => targetsServer(balancer, server));
    return {
      id,
      name,
      labels,
      created,
      status,
      locked: server.locked ?? false,
      rescue_enabled: server.rescueEnabled ?? false,
      location,
      primary_disk_size: type.disk,
      server_type: type,
      image: server.image ? viewImage(project, server.image) : null,
      protection: { delete: server.protected ?? false, rebuild: server.protected ?? false },
      public_net: {
        ipv4: ipv4 && { ...ipv4, blocked: false, dns_ptr: defaultPointer(ipv4.ip) },
        ipv6: ipv6 && { ...ipv6, blocked: false, dns_ptr: [] },
        floating_ips: assignedTo(project, id).map((floatingIp) => floatingIp.id),
      },
      private_net: server.privateNet.map((net) => ({ ...net, mac_address: macAddress(net.ip) })),
      load_balancers: balancers.map((balancer) => balancer.id),
      ...unmodelledFields,
      ...server.extra,
    };
  },
};

export function newAddress({ account: { allocator } }: Project, family: 'ipv4' | 'ipv6'): { id: number; ip: string } {
  return { id: allocator.id(), ip: family === 'ipv4' ? allocator.ipv4() : `${allocator.ipv6Net()}/64` };
}

/** Its targets go with it. Routes through its address stay, and so do its Floating IPs, unassigned. */
export function removeServer(project: Project, server: ServerRecord): void {
  project.servers.remove(server.id);
  for (const floatingIp of assignedTo(project, server.id)) setHolder(project, floatingIp, null);
  releasePrimaryIps(project, [server.ipv4, server.ipv6]);
  for (const balancer of project.loadBalancers.all()) {
    balancer.targets = balancer.targets.filter((target) => target.type !== 'server' || target.server.id !== server.id);
  }
}

export const serverEndpoints: Endpoints = {
  ...readEndpoints(servers, ['status']),
  ...updateEndpoint(servers, { fields: { name: hostName } }),

  'DELETE /servers/{id}': (call) => {
    const server = call.project.servers.get(call.id);
    const subject = { id: server.id, type: 'server' };
    if (server.protected) throw new ApiError('protected', 'the server is protected against deletion');
    call.requireIdle(subject, 'locked');
    const action = call.act({ command: 'delete_server', subject }, () => removeServer(call.project, server));
    return { status: 200, body: { action } };
  },
};
