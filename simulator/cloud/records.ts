import type { LoadBalancerType, Location, ServerType } from './catalog.js';
import type { Labels } from './labels.js';

export interface Resource {
  id: number;
  name: string;
  labels: Labels;
  created: string;
}

export interface Image {
  id: number;
  type: 'system' | 'snapshot';
  /** Snapshots have none. */
  name: string | null;
  architecture: 'x86' | 'arm';
  labels: Labels;
  created: string;
}

export type ServerStatus =
  'initializing' | 'starting' | 'running' | 'stopping' | 'off' | 'deleting' | 'migrating' | 'rebuilding' | 'unknown';

export interface Attachment {
  network: number;
  ip: string;
}

export type PowerCall = 'poweroff' | 'poweron';

/** A power action that is accepted, and then fails or goes on. */
export interface PowerFault {
  only?: PowerCall;
  error?: Failure;
  until?: Promise<void>;
}

export interface ServerRecord extends Resource {
  status: ServerStatus;
  type: ServerType;
  location: Location;
  ipv4: { id: number; ip: string } | null;
  /** `ip` is a /64 prefix. */
  ipv6: { id: number; ip: string } | null;
  privateNet: (Attachment & { alias_ips: string[] })[];
  image?: Image;
  userData?: string;
  /** Its disk is new, so its next start runs the user data. */
  isUnbooted?: boolean;
  sshKeys?: number[];
  firewalls?: number[];
  placementGroup?: number;
  /** Against both deletion and a rebuild, as Hetzner requires. */
  protected?: boolean;
  locked?: boolean;
  rescueEnabled?: boolean;
  powerFaults?: PowerFault[];
  /** Further top-level JSON fields. */
  extra: Record<string, unknown>;
}

export interface Subnet {
  type: 'cloud' | 'server' | 'vswitch';
  ip_range: string;
  network_zone: string;
  gateway: string;
  vswitch_id: number | null;
}

export interface Route {
  destination: string;
  gateway: string;
}

export interface NetworkRecord extends Resource {
  ip_range: string;
  subnets: Subnet[];
  routes: Route[];
  expose_routes_to_vswitch: boolean;
  protection: { delete: boolean };
}

export interface HealthCheck {
  protocol: 'tcp' | 'http';
  port: number;
  interval: number;
  timeout: number;
  retries: number;
  http?: { domain: string | null; path: string; response: string; status_codes: string[]; tls: boolean };
}

export interface Listener {
  protocol: 'tcp' | 'http' | 'https';
  listen_port: number;
  destination_port: number;
  proxyprotocol: boolean;
  health_check: HealthCheck;
  http?: {
    cookie_name: string;
    cookie_lifetime: number;
    timeout_idle: number;
    sticky_sessions: boolean;
    certificates?: number[];
    redirect_http?: boolean;
  };
}

export type Target =
  | { type: 'server'; server: { id: number; ip: string }; use_private_ip: boolean }
  | { type: 'label_selector'; label_selector: { selector: string }; use_private_ip: boolean }
  | { type: 'ip'; ip: { ip: string } };

/** A target that is checked: any but a label selector, which stands for its matches. */
export type Member = Exclude<Target, { type: 'label_selector' }>;

export interface Health {
  status: 'healthy' | 'unhealthy' | 'unknown';
  detail?: string;
  http_status_code?: number;
}

/** The state of one target's health check on one port. */
export interface Check {
  shown: Health;
  /** How the latest attempt ended. It is shown from `turnsAt` on. */
  latest: Health;
  turnsAt: number;
}

export interface HealthRule extends Health {
  /** A server id or an IP target's address. Without it, every target. */
  target?: number | string;
  /** Without it, every listener. */
  listen_port?: number;
}

export interface PublicAddress {
  /** Null unless it is a Primary IP. */
  id: number | null;
  ip: string | null;
  dns_ptr: string | null;
  blocked: boolean;
}

export interface LoadBalancerRecord extends Resource {
  type: LoadBalancerType;
  location: Location;
  algorithm: { type: 'round_robin' | 'least_connections' };
  protection: { delete: boolean };
  publicNet: { enabled: boolean; ipv4: PublicAddress; ipv6: PublicAddress };
  attachment: Attachment | null;
  services: Listener[];
  targets: Target[];
  /** What a detach has dropped, and until when reads still show it. */
  detached?: { attachment: Attachment; targets: Target[]; checks?: Map<string, Check>; shownUntil: number };
  /** The last rule that matches wins. */
  health: HealthRule[];
  /** Absent while checks take no time, and for a seeded load balancer: whatever is there then has settled. */
  checks?: Map<string, Check>;
  /** False hides the addresses, until the create action ends. */
  provisioned: boolean;
}

export interface Failure {
  code: string;
  message: string;
}

export interface CertificateRecord extends Resource {
  type: 'uploaded' | 'managed';
  certificate: string | null;
  domain_names: string[];
  fingerprint: string | null;
  not_valid_before: string | null;
  not_valid_after: string | null;
  status: {
    issuance: 'pending' | 'completed' | 'failed';
    renewal: 'scheduled' | 'unavailable';
    error: Failure | null;
  } | null;
}

export interface FloatingIpRecord extends Resource {
  description: string | null;
  type: 'ipv4' | 'ipv6';
  /** For IPv6 a /64 prefix. */
  ip: string;
  server: number | null;
  home_location: Location;
  blocked: boolean;
  protection: { delete: boolean };
  /** Further top-level JSON fields. */
  extra?: Record<string, unknown>;
}

export interface PrimaryIpRecord extends Resource {
  type: 'ipv4' | 'ipv6';
  ip: string;
  location: Location;
  blocked: boolean;
  auto_delete: boolean;
}
