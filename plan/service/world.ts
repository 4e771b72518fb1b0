// What the Service planners look at. Each takes the narrowest of these views, so its signature shows what it can depend on.
import type { FloatingIp } from '../../hetzner/floating-ips.js';
import type { LoadBalancer, LoadBalancerType } from '../../hetzner/load-balancer.js';
import type { Location } from '../../hetzner/locations.js';
import type { Certificate, Network, PrimaryIp, Server } from '../../hetzner/resources.js';
import type { RobotServer } from '../../hetzner/robot.js';
import type { EndpointSlice, Node, Service } from '../../kube/objects.js';
import type { Pauses } from '../pause.js';
import type { LoadBalancerPolicy } from '../policy.js';
import type { Problem } from '../problem.js';
import type { Announcer } from './address/record.js';
import type { Spec } from './spec.js';

export interface ServiceView {
  policy: LoadBalancerPolicy;
  now: number;
  /** By how many ms `now` is ahead of Hetzner's clock, if one of the two is plainly wrong. */
  clockAhead?: number;
  clusterId?: string;
  /** Every Service that Lotse handles. */
  specs: Spec[];
}

export interface NodeView {
  nodes: Node[];
  /** Names of the Nodes with a ready endpoint of a Service. */
  endpoints: (serviceKey: string) => string[];
  /** Undefined where nothing is known. */
  server: (id: number) => Server | 'gone' | undefined;
  /** `unavailable` while Robot has not answered, `none` without credentials. */
  robotServers: RobotServer[] | 'unavailable' | 'none';
}

/** For deciding whose a load balancer is. */
export interface OwnershipView extends ServiceView {
  /** The key of any Service in the cluster, handled or not. */
  serviceWithUid: (uid: string) => string | undefined;
  loadBalancers: LoadBalancer[];
  network?: Network;
}

/** For creating or changing a load balancer. */
export interface BalancerView extends OwnershipView, NodeView {
  /** Whether the token is known to belong to the cluster's project. */
  projectConfirmed: boolean;
  pauses?: Pauses;
  types: LoadBalancerType[];
  /** Read only when `needsLocations` says so. */
  locations?: Location[];
  certificates: Certificate[];
  /** By name or ID. */
  primaryIp: (reference: string) => PrimaryIp | undefined;
  /** A Service's EndpointSlices. Undefined while they have not been listed, or may not be. */
  endpointSlices?: (serviceKey: string) => EndpointSlice[] | undefined;
  /** What is left of a Service's share of Hetzner's request budget, from 1 down to 0. */
  shareLeft?: (serviceKey: string) => number;
}

/** For Floating and failover IPs. */
export interface AddressView extends ServiceView, NodeView, Pick<BalancerView, 'projectConfirmed'> {
  addresses?: KnownAddresses;
}

/** For the planners that put both frontends together. */
export type World = BalancerView & AddressView;

export interface Address {
  /** An address, or a subnet that moves as a whole. */
  range: string;
  /** The ID of a Cloud server, or the number of a Robot server. */
  holder?: number;
  /** Absent for a failover IP. */
  floatingIp?: FloatingIp;
  /** A switch may be under way until then. */
  busyUntil?: number;
}

/** What has been read for the Services that use addresses. */
export interface KnownAddresses {
  floatingIps: FloatingIp[];
  /** Whether Hetzner, asked by ID, said so. */
  isGone: (floatingIp: number) => boolean;
  failoverIps: Address[] | Problem;
  /** The name of the Node that the announcer has chosen, if any. */
  announcedOn: (announcer: Announcer, service: Service) => string | undefined | Problem;
  /** Why a Node serves nothing although Kubernetes may still call it Ready, such as "its server is off". */
  whyDown?: (node: Node) => string | undefined;
  /** The server to which an address is being assigned at this moment, by its range. */
  movingTo?: (range: string) => number | undefined;
}
