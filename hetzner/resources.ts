// The parts of the Cloud API's resources that Lotse reads. Load balancers have a file of their own.
import { z } from 'zod';

export type Labels = Record<string, string>;
export const labelsSchema = z.record(z.string(), z.string()).default({});

export interface Server {
  id: number;
  name: string;
  status: string;
  type: string;
  location: string;
  labels: Labels;
  ipv4?: string;
  /** A /64 prefix. */
  ipv6Range?: string;
  networks: { id: number; ip: string; aliases: string[] }[];
}

const named = z.object({ name: z.string() });
const address = z.object({ ip: z.string().nullish() }).nullish();

export const serverSchema: z.ZodType<Server> = z
  .object({
    id: z.number(),
    name: z.string(),
    status: z.string(),
    labels: labelsSchema,
    server_type: named,
    location: named,
    public_net: z.object({ ipv4: address, ipv6: address }),
    private_net: z.array(z.object({ network: z.number(), ip: z.string(), alias_ips: z.array(z.string()).nullish() })),
  })
  .transform(({ server_type, location, public_net, private_net, ...rest }) => ({
    ...rest,
    type: server_type.name,
    location: location.name,
    ipv4: public_net.ipv4?.ip ?? undefined,
    ipv6Range: public_net.ipv6?.ip ?? undefined,
    networks: private_net.map(({ network, ip, alias_ips }) => ({ id: network, ip, aliases: alias_ips ?? [] })),
  }));

export interface Route {
  destination: string;
  gateway: string;
}

export interface Network {
  id: number;
  name: string;
  range: string;
  subnets: { type: string; range: string }[];
  routes: Route[];
  /** Unlike a listing of servers, this comes in one piece. */
  serverIds: number[];
  exposesRoutesToVSwitch: boolean;
}

export const networkSchema: z.ZodType<Network> = z
  .object({
    id: z.number(),
    name: z.string(),
    ip_range: z.string(),
    subnets: z.array(z.object({ type: z.string(), ip_range: z.string() })),
    routes: z.array(z.object({ destination: z.string(), gateway: z.string() })),
    servers: z.array(z.number()),
    expose_routes_to_vswitch: z.boolean().default(false),
  })
  .transform(({ ip_range, subnets, servers, expose_routes_to_vswitch, ...rest }) => ({
    ...rest,
    range: ip_range,
    subnets: subnets.map((subnet) => ({ type: subnet.type, range: subnet.ip_range })),
    serverIds: servers,
    exposesRoutesToVSwitch: expose_routes_to_vswitch,
  }));

export interface Certificate {
  id: number;
  name: string;
  labels: Labels;
  managed: boolean;
  domains: string[];
  createdAt: number;
  state: 'ready' | 'pending' | 'failed';
  /** Hetzner's reason for a failed issue. */
  error?: string;
  /** IDs of load balancers. */
  usedBy: number[];
}

export const certificateSchema: z.ZodType<Certificate> = z
  .object({
    id: z.number(),
    name: z.string(),
    labels: labelsSchema,
    type: z.string().optional(),
    domain_names: z.array(z.string()).nullish(),
    created: z.string(),
    status: z
      .object({ issuance: z.string(), error: z.object({ code: z.string(), message: z.string() }).nullish() })
      .nullish(),
    used_by: z.array(z.object({ id: z.number() })).default([]),
  })
  .transform(({ type, domain_names, created, status, used_by, ...rest }) => ({
    ...rest,
    managed: type === 'managed',
    domains: domain_names ?? [],
    createdAt: Date.parse(created),
    state: !status || status.issuance === 'completed' ? 'ready' : status.issuance === 'failed' ? 'failed' : 'pending',
    error: status?.error ? `${status.error.message} (${status.error.code})` : undefined,
    usedBy: used_by.map(({ id }) => id),
  }));

export interface PrimaryIp {
  id: number;
  name: string;
}

export const primaryIpSchema: z.ZodType<PrimaryIp> = z.object({ id: z.number(), name: z.string() });
