import { z } from 'zod';
import { addressAt, contains, covers, isIpv4, isPrefix, isPrivate, overlaps, prefixLength } from '../ip.js';
import { membersOf } from './attachments.js';
import type { Endpoints } from './call.js';
import { ApiError, invalid, overLimit, parse } from './errors.js';
import type { Operation, Project } from './project.js';
import type { NetworkRecord, Route } from './records.js';
import { actionEndpoints, readEndpoints, updateEndpoint, type Kind } from './resource-endpoints.js';

export interface Network extends NetworkRecord {
  servers: number[];
  load_balancers: number[];
}

const defaultRoute = '0.0.0.0/0';
const publicGateway = '172.31.1.1';
const maxSubnets = 50;

export const prefixSchema = z.string().refine(isPrefix, 'must be an IPv4 prefix without host bits');
export const ipv4Schema = z.string().refine(isIpv4, 'must be an IPv4 address');
const routeSchema = z.object({ destination: prefixSchema, gateway: ipv4Schema });
const subnetSchema = z.object({
  type: z.enum(['cloud', 'server', 'vswitch']),
  ip_range: prefixSchema,
  network_zone: z.enum(['eu-central', 'us-east', 'us-west', 'ap-southeast']),
  vswitch_id: z.int().optional(),
});

export type SubnetRequest = z.input<typeof subnetSchema>;

export const networks: Kind<NetworkRecord, Network> = {
  name: 'network',
  of: (project) => project.networks,
  view: (project, network) => ({ ...network, ...membersOf(project, network.id) }),
};

export function vswitchRanges(network: NetworkRecord): string[] {
  return network.subnets.filter(({ type }) => type === 'vswitch').map((subnet) => subnet.ip_range);
}

function requireUnused(network: NetworkRecord, field: string, prefix: string): void {
  const destinations = network.routes.map((route) => route.destination).filter((used) => used !== defaultRoute);
  const clash = [...network.subnets.map((subnet) => subnet.ip_range), ...destinations].find((used) =>
    overlaps(used, prefix),
  );
  if (clash) throw invalid(field, `overlaps ${clash}`);
}

function checkDestination(network: NetworkRecord, destination: string): void {
  if (network.routes.some((route) => route.destination === destination))
    throw invalid('destination', 'is already routed');
  if (destination === defaultRoute) return;
  if (!isPrivate(destination)) throw invalid('destination', 'must be a private range');
  if (contains(destination, publicGateway)) throw invalid('destination', `overlaps ${publicGateway}`);
  requireUnused(network, 'destination', destination);
}

function checkGateway(network: NetworkRecord, gateway: string): void {
  if (!contains(network.ip_range, gateway)) throw invalid('gateway', "is outside the network's range");
  const reserved = [addressAt(network.ip_range, 0), addressAt(network.ip_range, 1), publicGateway];
  if (reserved.includes(gateway)) throw invalid('gateway', 'is reserved');
  if (vswitchRanges(network).some((range) => contains(range, gateway))) throw invalid('gateway', 'is behind a vSwitch');
}

function checkVswitch(project: Project, { vswitch_id, network_zone }: SubnetRequest): void {
  if (vswitch_id === undefined) throw invalid('vswitch_id', 'is required');
  if (network_zone !== 'eu-central') throw invalid('network_zone', 'a vSwitch needs eu-central');
  const subnets = project.account.projects.flatMap((other) => other.networks.all()).flatMap((other) => other.subnets);
  if (subnets.some((subnet) => subnet.vswitch_id === vswitch_id)) {
    throw new ApiError('vswitch_id_already_used', 'the vSwitch is already part of a network');
  }
}

function sameRoute(a: Route, b: Route): boolean {
  return a.destination === b.destination && a.gateway === b.gateway;
}

export const networkOperations = {
  add_route(project, network, body) {
    const route = parse(routeSchema, body);
    checkDestination(network, route.destination);
    checkGateway(network, route.gateway);
    if (network.routes.length >= project.account.settings.maxRoutes) throw overLimit('routes');
    return () => network.routes.push(route);
  },

  delete_route(_project, network, body) {
    const route = parse(routeSchema, body);
    if (!network.routes.some((other) => sameRoute(other, route))) throw new ApiError('not_found', 'route not found');
    return () => (network.routes = network.routes.filter((other) => !sameRoute(other, route)));
  },

  add_subnet(project, network, body) {
    const subnet = parse(subnetSchema, body);
    if (!covers(network.ip_range, subnet.ip_range)) throw invalid('ip_range', "is outside the network's range");
    if (prefixLength(subnet.ip_range) > 30) throw invalid('ip_range', 'must be a /30 or bigger');
    requireUnused(network, 'ip_range', subnet.ip_range);
    if (network.subnets.some((other) => other.network_zone !== subnet.network_zone)) {
      throw invalid('network_zone', 'all subnets must share a zone');
    }
    if (subnet.type === 'vswitch') checkVswitch(project, subnet);
    if (network.subnets.length >= maxSubnets) throw overLimit('subnets');
    const gateway = addressAt(subnet.type === 'vswitch' ? subnet.ip_range : network.ip_range, 1);
    return () => network.subnets.push({ ...subnet, gateway, vswitch_id: subnet.vswitch_id ?? null });
  },
} satisfies Record<string, Operation<NetworkRecord>>;

export const networkEndpoints: Endpoints = {
  ...readEndpoints(networks),
  ...updateEndpoint(networks, { fields: { expose_routes_to_vswitch: z.boolean() }, conflictsWhenBusy: true }),
  ...actionEndpoints(networks, networkOperations, 'conflict'),
};
