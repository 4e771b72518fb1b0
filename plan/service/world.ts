import type { LoadBalancer, LoadBalancerType } from '../../hetzner/load-balancer.js';
import type { Location } from '../../hetzner/locations.js';
import type { Certificate, Network, Server } from '../../hetzner/resources.js';
import type { RobotServer } from '../../hetzner/robot.js';
import type { EndpointSlice, Node } from '../../kube/objects.js';
import type { AddressWorld } from './address/address.js';
import type { Pauses } from '../pause.js';
import type { LoadBalancerPolicy } from '../policy.js';
import type { Spec } from './spec.js';

/** Everything that the load balancer planner looks at. */
export interface World {
  policy: LoadBalancerPolicy;
  now: number;
  clusterId?: string;
  pauses?: Pauses;
  /** Every Service that Lotse handles. */
  specs: Spec[];
  /** The key of any Service in the cluster, handled or not. */
  serviceWithUid: (uid: string) => string | undefined;
  nodes: Node[];
  /** Names of the Nodes with a ready endpoint of a Service. */
  endpoints: (serviceKey: string) => string[];
  /** A Service's EndpointSlices. Undefined while they have not been listed, or may not be. */
  endpointSlices?: (serviceKey: string) => EndpointSlice[] | undefined;
  /** What is left of a Service's share of Hetzner's request budget, from 1 down to 0. */
  shareLeft?: (serviceKey: string) => number;
  /** Whether the token is known to belong to the cluster's project. */
  projectConfirmed: boolean;
  loadBalancers: LoadBalancer[];
  types: LoadBalancerType[];
  /** Read only when `needsLocations` says so. */
  locations?: Location[];
  certificates: Certificate[];
  primaryIpId: (name: string) => number | undefined;
  network?: Network;
  /** Undefined where nothing is known. */
  server: (id: number) => Server | 'gone' | undefined;
  /** `unavailable` while Robot has not answered, `none` without credentials. */
  robotServers: RobotServer[] | 'unavailable' | 'none';
  addresses?: AddressWorld;
}
