// Load balancers as the planners see them, and their translation from and to the API's shapes.
import { z } from 'zod';
import { monthlyPricesSchema, type Price } from './prices.js';
import { labelsSchema, type Labels } from './resources.js';

/** What the API calls a load balancer's service, flat so that settings compare one by one. */
export interface Listener {
  port: number;
  protocol: string;
  destinationPort: number;
  proxyProtocol?: boolean;
  cookieName?: string;
  cookieLifetime?: number;
  idleTimeout?: number;
  stickySessions?: boolean;
  redirectHttp?: boolean;
  certificates?: number[];
  checkProtocol: string;
  checkPort: number;
  checkInterval?: number;
  checkTimeout?: number;
  checkRetries?: number;
  checkDomain?: string;
  checkPath?: string;
  checkResponse?: string;
  checkStatusCodes?: string[];
  checkTls?: boolean;
}

/** What Hetzner's check says of one target on one listener. */
export interface TargetHealth {
  port: number;
  /** `healthy`, `unhealthy`, or `unknown` until the first checks have run. */
  status: string;
  /** For a label selector, the ID of the matching server that this is about. */
  server?: number;
  /** Why it is unhealthy, such as `layer4_timeout`. */
  detail?: string;
  httpStatus?: number;
}

export type Target = (
  | { kind: 'server'; id: number; private: boolean; ip?: string }
  | { kind: 'ip'; ip: string }
  | { kind: 'selector'; selector: string; private: boolean }
) & { health?: TargetHealth[] };

export interface LoadBalancerType {
  id: number;
  name: string;
  maxTargets: number;
  maxListeners: number;
  /** Set once the type is deprecated. */
  unavailableAfter?: number;
  /** By the name of the location. */
  monthlyPrices?: Partial<Record<string, Price>>;
}

export interface PublicAddress {
  ip?: string;
  reverseDns?: string;
  primaryIpId?: number;
}

export interface LoadBalancer {
  id: number;
  name: string;
  labels: Labels;
  type: LoadBalancerType;
  location: string;
  networkZone: string;
  algorithm: string;
  protected: boolean;
  public: boolean;
  ipv4: PublicAddress;
  ipv6: PublicAddress;
  networks: { id: number; ip?: string }[];
  listeners: Listener[];
  targets: Target[];
}

function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return schema.nullish().transform((value) => value ?? undefined);
}

const listenerSchema: z.ZodType<Listener> = z
  .object({
    listen_port: z.number(),
    protocol: z.string(),
    destination_port: z.number(),
    proxyprotocol: z.boolean(),
    http: optional(
      z.object({
        cookie_name: optional(z.string()),
        cookie_lifetime: optional(z.number()),
        timeout_idle: optional(z.number()),
        sticky_sessions: optional(z.boolean()),
        redirect_http: optional(z.boolean()),
        certificates: optional(z.array(z.number())),
      }),
    ),
    health_check: z.object({
      protocol: z.string(),
      port: z.number(),
      interval: optional(z.number()),
      timeout: optional(z.number()),
      retries: optional(z.number()),
      http: optional(
        z.object({
          domain: optional(z.string()),
          path: optional(z.string()),
          response: optional(z.string()),
          status_codes: optional(z.array(z.string())),
          tls: optional(z.boolean()),
        }),
      ),
    }),
  })
  .transform(({ http, health_check: check, ...service }) => ({
    port: service.listen_port,
    protocol: service.protocol,
    destinationPort: service.destination_port,
    proxyProtocol: service.proxyprotocol,
    cookieName: http?.cookie_name,
    cookieLifetime: http?.cookie_lifetime,
    idleTimeout: http?.timeout_idle,
    stickySessions: http?.sticky_sessions,
    redirectHttp: http?.redirect_http,
    certificates: http?.certificates,
    checkProtocol: check.protocol,
    checkPort: check.port,
    checkInterval: check.interval,
    checkTimeout: check.timeout,
    checkRetries: check.retries,
    checkDomain: check.http?.domain,
    checkPath: check.http?.path,
    checkResponse: check.http?.response,
    checkStatusCodes: check.http?.status_codes,
    checkTls: check.http?.tls,
  }));

/** Creating a load balancer requires every field, so one that is unset gets Hetzner's default. */
export function listenerBody(listener: Listener): object {
  const { checkInterval: interval = 15 } = listener;
  const https = { redirect_http: listener.redirectHttp ?? false, certificates: listener.certificates ?? [] };
  const http = {
    cookie_name: listener.cookieName ?? 'HCLBSTICKY',
    cookie_lifetime: listener.cookieLifetime ?? 300,
    timeout_idle: listener.idleTimeout ?? 50,
    sticky_sessions: listener.stickySessions ?? false,
    ...(listener.protocol === 'https' && https),
  };
  const httpCheck = {
    // Null is documented too, but Hetzner's own clients never send it.
    domain: listener.checkDomain ?? '',
    path: listener.checkPath ?? '/',
    response: listener.checkResponse || undefined,
    status_codes: listener.checkStatusCodes,
    tls: listener.checkTls,
  };
  return {
    listen_port: listener.port,
    protocol: listener.protocol,
    destination_port: listener.destinationPort,
    proxyprotocol: listener.proxyProtocol ?? false,
    http: listener.protocol === 'tcp' ? undefined : http,
    health_check: {
      protocol: listener.checkProtocol,
      port: listener.checkPort,
      interval,
      timeout: listener.checkTimeout ?? Math.min(10, interval),
      retries: listener.checkRetries ?? 3,
      http: listener.checkProtocol === 'tcp' ? undefined : httpCheck,
    },
  };
}

const healthSchema: z.ZodType<TargetHealth> = z
  .object({
    listen_port: z.number(),
    status: z.string(),
    detail: z.string().optional().catch(undefined),
    http_status_code: z.number().optional().catch(undefined),
  })
  .transform(({ listen_port, http_status_code, ...rest }) => ({
    ...rest,
    port: listen_port,
    httpStatus: http_status_code,
  }));
const health = optional(z.array(healthSchema));

/** Gives undefined for a kind of target that Lotse does not know, which is thereby left alone. */
const targetSchema: z.ZodType<Target | undefined> = z
  .object({
    type: z.string(),
    server: optional(z.object({ id: z.number(), ip: optional(z.string()) })),
    ip: optional(z.object({ ip: z.string() })),
    label_selector: optional(z.object({ selector: z.string() })),
    use_private_ip: optional(z.boolean()),
    health_status: health,
    targets: optional(z.array(z.object({ server: optional(z.object({ id: z.number() })), health_status: health }))),
  })
  .transform((target): Target | undefined => {
    const { type, server, ip, label_selector, use_private_ip = false } = target;
    const ofMatches = (target.targets ?? []).flatMap((match) =>
      (match.health_status ?? []).map((entry) => ({ ...entry, server: match.server?.id })),
    );
    const health = type === 'label_selector' ? ofMatches : (target.health_status ?? []);
    // A call that omits the address means the server's IPv4 one, so only another is worth keeping.
    const ipv6 = server?.ip?.includes(':') ? { ip: server.ip } : {};
    if (type === 'server' && server) return { kind: 'server', id: server.id, private: use_private_ip, ...ipv6, health };
    if (type === 'ip' && ip) return { kind: 'ip', ip: ip.ip, health };
    if (type !== 'label_selector' || !label_selector) return undefined;
    return { kind: 'selector', selector: label_selector.selector, private: use_private_ip, health };
  });

/** What `remove_target` takes. */
export function targetReference(target: Target): object {
  if (target.kind === 'ip') return { type: 'ip', ip: { ip: target.ip } };
  if (target.kind === 'server') return { type: 'server', server: { id: target.id, ip: target.ip } };
  return { type: 'label_selector', label_selector: { selector: target.selector } };
}

export function targetBody(target: Target): object {
  return { ...targetReference(target), ...(target.kind !== 'ip' && { use_private_ip: target.private }) };
}

export const loadBalancerTypeSchema: z.ZodType<LoadBalancerType> = z
  .object({
    id: z.number(),
    name: z.string(),
    max_targets: z.number(),
    max_services: z.number(),
    deprecation: optional(z.object({ unavailable_after: z.string() })),
    prices: monthlyPricesSchema,
  })
  .transform(({ max_targets, max_services, deprecation, prices, ...rest }) => ({
    ...rest,
    maxTargets: max_targets,
    maxListeners: max_services,
    unavailableAfter: deprecation && Date.parse(deprecation.unavailable_after),
    monthlyPrices: prices,
  }));

const publicAddress = optional(
  z.object({ ip: optional(z.string()), dns_ptr: optional(z.string()), id: optional(z.number()) }),
).transform((address): PublicAddress => ({ ip: address?.ip, reverseDns: address?.dns_ptr, primaryIpId: address?.id }));

export const loadBalancerSchema: z.ZodType<LoadBalancer> = z
  .object({
    id: z.number(),
    name: z.string(),
    labels: labelsSchema,
    load_balancer_type: loadBalancerTypeSchema,
    location: z.object({ name: z.string(), network_zone: z.string() }),
    algorithm: z.object({ type: z.string() }),
    protection: z.object({ delete: z.boolean() }),
    public_net: z.object({ enabled: z.boolean(), ipv4: publicAddress, ipv6: publicAddress }),
    private_net: z.array(z.object({ network: z.number(), ip: optional(z.string()) })),
    services: z.array(listenerSchema),
    targets: z.array(targetSchema),
  })
  .transform((raw) => ({
    id: raw.id,
    name: raw.name,
    labels: raw.labels,
    type: raw.load_balancer_type,
    location: raw.location.name,
    networkZone: raw.location.network_zone,
    algorithm: raw.algorithm.type,
    protected: raw.protection.delete,
    public: raw.public_net.enabled,
    ipv4: raw.public_net.ipv4,
    ipv6: raw.public_net.ipv6,
    networks: raw.private_net.map(({ network, ip }) => ({ id: network, ip })),
    listeners: raw.services,
    targets: raw.targets.filter((target) => target !== undefined),
  }));
