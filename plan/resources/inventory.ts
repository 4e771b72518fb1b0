// What a cluster has at Hetzner, who uses it and what it costs: the list behind `lotse resources` and `lotse cleanup`.
import type { FloatingIp } from '../../hetzner/floating-ips.js';
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Price } from '../../hetzner/prices.js';
import type { Pricing } from '../../hetzner/pricing.js';
import type { Certificate, Labels, Server } from '../../hetzner/resources.js';
import {
  CLUSTER_LABEL,
  CREATED_LABEL,
  keptUntil,
  NAMESPACE_LABEL,
  RETAINED_LABEL,
  SERVICE_LABEL,
} from '../service/labels.js';
import { NODE_GROUP_LABEL } from '../autoscaler/pool.js';
import { Users, type ClusterState } from './users.js';

export interface ProjectState {
  servers: Server[];
  loadBalancers: LoadBalancer[];
  floatingIps: FloatingIp[];
  certificates: Certificate[];
  pricing?: Pricing;
}

export interface Resource {
  kind: 'load-balancer' | 'floating-ip' | 'server' | 'certificate';
  id: number;
  name: string;
  /** The objects that use it, such as `service/shop/web`. If there is none, the one that its labels name. */
  owners: string[];
  /** `kept`: nothing uses it, and it stays on purpose. */
  status: 'in use' | 'kept' | 'orphaned';
  /** When Lotse will delete what it keeps. Absent if it never does. */
  keptUntil?: string;
  /** An object of the cluster still answers for it, even if it is only kept. */
  isClaimed: boolean;
  createdByLotse: boolean;
  /** Against deletion. */
  protected: boolean;
  /** What suggests that it still carries traffic. */
  signOfLife?: string;
  /** Absent if Hetzner names none. */
  monthlyPrice?: Price;
}

type Facts = Pick<Resource, 'kind' | 'signOfLife' | 'monthlyPrice'> & { users: string[] };
type Labelled = { id: number; name: string; labels: Labels; protected?: boolean };

const FREE: Price = { net: 0, gross: 0 };

/** What the cluster uses or has labelled as its own, in the order in which it can be deleted. */
export function listResources(project: ProjectState, cluster: ClusterState, now: number): Resource[] {
  const users = new Users(cluster);
  const isLabelled = ({ labels }: Labelled): boolean =>
    cluster.id !== undefined && labels[CLUSTER_LABEL] === cluster.id;
  const ours = <T extends Labelled>(all: T[], factsOf: (one: T) => Facts): Resource[] =>
    all
      .map((one) => ({ one, facts: factsOf(one) }))
      .filter(({ one, facts }) => facts.users.length > 0 || isLabelled(one))
      .map(({ one, facts }) => resourceOf(one, facts, now))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  const running = new Map(project.servers.filter(({ status }) => status !== 'off').map((one) => [one.id, one.name]));

  return [
    ...ours(project.loadBalancers, (one) => ({
      kind: 'load-balancer',
      users: users.ofLoadBalancer(one),
      signOfLife: hasHealthyTarget(one) ? 'has a healthy target' : undefined,
      monthlyPrice: one.type.monthlyPrices?.[one.location],
    })),
    ...ours(project.floatingIps, (one) => ({
      kind: 'floating-ip',
      users: users.ofFloatingIp(one),
      signOfLife: running.has(one.server ?? 0) ? `is on the running server ${running.get(one.server ?? 0)}` : undefined,
      monthlyPrice: project.pricing?.floatingIps[one.family]?.[one.location],
    })),
    ...ours(project.servers, (one) => ({
      kind: 'server',
      users: users.ofServer(one),
      signOfLife: running.has(one.id) ? 'is running' : undefined,
      monthlyPrice: priceOfServer(one, project.pricing),
    })),
    ...ours(project.certificates, (one) => ({
      kind: 'certificate',
      users: users.byUid(one.labels),
      monthlyPrice: FREE,
    })),
  ];
}

function resourceOf(one: Labelled, { kind, users, ...facts }: Facts, now: number): Resource {
  const { id, name, labels } = one;
  const until = keptUntil(labels);
  // A Service whose type has changed still holds what is kept for it, so the label outranks its users.
  const isKept = RETAINED_LABEL in labels && (users.length > 0 || until === undefined || until > now);
  return {
    kind,
    id,
    name,
    owners: users.length > 0 ? users : formerOwners(labels),
    status: isKept ? 'kept' : users.length > 0 ? 'in use' : 'orphaned',
    keptUntil: isKept && until !== undefined ? new Date(until).toISOString() : undefined,
    isClaimed: users.length > 0,
    createdByLotse: labels[CREATED_LABEL] === 'true',
    protected: one.protected === true,
    ...facts,
  };
}

function formerOwners(labels: Labels): string[] {
  const { [NAMESPACE_LABEL]: namespace, [SERVICE_LABEL]: service, [NODE_GROUP_LABEL]: pool } = labels;
  if (namespace && service) return [`service/${namespace}/${service}`];
  return pool ? [`pool/${pool}`] : [];
}

function hasHealthyTarget({ targets }: LoadBalancer): boolean {
  return targets.some(({ health = [] }) => health.some(({ status }) => status === 'healthy'));
}

function priceOfServer({ monthlyPrice, ipv4, location }: Server, pricing?: Pricing): Price | undefined {
  return monthlyPrice && sumOf([monthlyPrice, ipv4 ? pricing?.primaryIps.ipv4?.[location] : undefined]);
}

export function totalPrice(resources: Resource[]): Price {
  return sumOf(resources.map(({ monthlyPrice }) => monthlyPrice));
}

function sumOf(prices: (Price | undefined)[]): Price {
  // Sums of decimal fractions pick up binary noise, and Hetzner's prices have four places.
  const sum = (part: keyof Price): number =>
    Number(prices.reduce((total, one) => total + (one?.[part] ?? 0), 0).toFixed(4));
  return { net: sum('net'), gross: sum('gross') };
}

/** The IDs of the clusters that have labelled something in the project. */
export function clusterIdsIn({ servers, loadBalancers, floatingIps }: ProjectState): string[] {
  return [
    ...new Set([...loadBalancers, ...floatingIps, ...servers].flatMap(({ labels }) => labels[CLUSTER_LABEL] ?? [])),
  ];
}
