// The parts of the Cloud API's resources that Lotse reads. Load balancers have a file of their own.
import { z } from 'zod';
import type { Price } from './prices.js';
import { serverTypeSchema, type ServerType } from './server-types.js';

export type Labels = Record<string, string>;
export const labelsSchema = z.record(z.string(), z.string()).default({});

export interface Image {
  id: number;
  /** Snapshots have none. */
  name?: string;
  labels: Labels;
  createdAt: number;
}

export const imageSchema: z.ZodType<Image> = z
  .object({
    id: z.number(),
    name: z.string().nullish(),
    labels: labelsSchema,
    created: z.iso.datetime({ offset: true }),
  })
  .transform(({ id, name, labels, created }) => ({
    id,
    name: name ?? undefined,
    labels,
    createdAt: Date.parse(created),
  }));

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
  // Few decisions need these, so a record in which they are odd is still read, and they are unknown.
  networkZone?: string;
  locked?: boolean;
  /** The next boot enters the rescue system. */
  rescueEnabled?: boolean;
  /** The next boot starts from an attached ISO. */
  hasIso?: boolean;
  /** Against deletion or a rebuild. */
  protected?: boolean;
  /** What its disk was written from. Hetzner may show none. */
  image?: Image;
  /** What a server of its type costs there today. An old server may have kept a lower price. */
  monthlyPrice?: Price;
  /** Set once its type is deprecated in its location. */
  typeUnavailableAfter?: number;
}

const named = z.object({ name: z.string() });
const flag = z.boolean().optional().catch(undefined);
const address = z.object({ ip: z.string().nullish() }).nullish();

const attachment = z.object({
  network: z.number().nullish(),
  ip: z.string().nullish(),
  alias_ips: z.array(z.string()).nullish(),
});
type Attachment = z.infer<typeof attachment>;

const rawServer = z.object({
  id: z.number(),
  name: z.string(),
  status: z.string(),
  labels: labelsSchema,
  server_type: serverTypeSchema.or(named.transform(({ name }) => ({ name, locations: [] }))),
  image: imageSchema.optional().catch(undefined),
  protection: z.object({ delete: z.boolean(), rebuild: z.boolean() }).optional().catch(undefined),
  location: named.extend({ network_zone: z.string().optional().catch(undefined) }),
  locked: flag,
  rescue_enabled: flag,
  iso: z.unknown().optional(),
  public_net: z.object({ ipv4: address, ipv6: address }),
  private_net: z.array(attachment),
});

/**
 * The API may show an attachment without its address or network. One to a network that `isClusterNetwork` rules out is
 * passed over. Any other makes the server unreadable: passed over, it would cost the Node its InternalIP and its route.
 */
export function serverSchema(isClusterNetwork: (id?: number) => boolean): z.ZodType<Server> {
  const isInDoubt = ({ network, ip }: Attachment): boolean =>
    !(network && ip) && isClusterNetwork(network ?? undefined);
  return rawServer
    .refine(({ private_net }) => !private_net.some(isInDoubt), {
      path: ['private_net'],
      error: 'an attachment lacks its address or network',
    })
    .transform(({ server_type, location, rescue_enabled, iso, protection, public_net, private_net, ...rest }) => ({
      ...rest,
      type: server_type.name,
      location: location.name,
      networkZone: location.network_zone,
      rescueEnabled: rescue_enabled,
      hasIso: Boolean(iso),
      protected: protection && (protection.delete || protection.rebuild),
      ...termsOf(server_type, location.name),
      ipv4: public_net.ipv4?.ip ?? undefined,
      ipv6Range: public_net.ipv6?.ip ?? undefined,
      networks: private_net.flatMap(({ network, ip, alias_ips }) =>
        network && ip ? { id: network, ip, aliases: alias_ips ?? [] } : [],
      ),
    }));
}

function termsOf({ locations }: ServerType, location: string): Pick<Server, 'monthlyPrice' | 'typeUnavailableAfter'> {
  const here = locations.find((one) => one.location === location);
  return { monthlyPrice: here?.monthlyPrice, typeUnavailableAfter: here?.unavailableAfter };
}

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
    subnets: z.array(z.object({ type: z.string(), ip_range: z.string().nullish() })),
    routes: z.array(z.object({ destination: z.string(), gateway: z.string() })),
    servers: z.array(z.number()),
    expose_routes_to_vswitch: z.boolean().default(false),
  })
  .transform(({ ip_range, subnets, servers, expose_routes_to_vswitch, ...rest }) => ({
    ...rest,
    range: ip_range,
    subnets: subnets.flatMap(({ type, ip_range: range }) => (range ? { type, range } : [])),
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
    certificate: z.string().nullish(),
    status: z
      .object({
        issuance: z.string().nullish(),
        error: z
          .object({ code: z.string().default('unknown'), message: z.string().default('no reason given') })
          .nullish(),
      })
      .nullish(),
    used_by: z.array(z.object({ id: z.number() })).default([]),
  })
  .transform(({ type, domain_names, created, certificate, status, used_by, ...rest }) => ({
    ...rest,
    managed: type === 'managed',
    domains: domain_names ?? [],
    createdAt: Date.parse(created),
    state: status ? issuanceState(status.issuance, !!certificate, !!status.error) : 'ready',
    error: status?.error ? `${status.error.message} (${status.error.code})` : undefined,
    usedBy: used_by.map(({ id }) => id),
  }));

/** The API may leave `issuance` out, and then the rest of the record tells. */
function issuanceState(
  issuance: string | null | undefined,
  isIssued: boolean,
  hasError: boolean,
): Certificate['state'] {
  if (issuance ? issuance === 'completed' : isIssued) return 'ready';
  return (issuance ? issuance === 'failed' : hasError) ? 'failed' : 'pending';
}

export interface PrimaryIp {
  id: number;
  name: string;
  labels: Labels;
}

export const primaryIpSchema: z.ZodType<PrimaryIp> = z.object({
  id: z.number(),
  name: z.string(),
  labels: labelsSchema,
});
