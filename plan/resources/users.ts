// Which objects of a cluster use a resource at Hetzner. `lotse cleanup` deletes what has no user, so any tie counts:
// a label, a Service's own record, or an annotation that only asks for the resource.
import type { FloatingIp } from '../../hetzner/floating-ips.js';
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Labels, Server } from '../../hetzner/resources.js';
import type { Node, Service } from '../../kube/objects.js';
import { nodeWorkflowId, serviceWorkflowId } from '../../lib/workflow-ids.js';
import { NODE_GROUP_LABEL } from '../autoscaler/pool.js';
import { nodeFinder } from '../pool/members.js';
import { readAddressRecord } from '../service/address/record.js';
import { annotations } from '../service/annotations.js';
import { CLUSTER_LABEL, OWNER_LABEL, SHARED_LABEL } from '../service/labels.js';
import { readRecord } from '../service/record.js';
import { FINALIZER } from '../service/spec.js';
import { contains, isIp } from '../syntax/ip.js';

/** A cluster that is gone has only its ID. */
export interface ClusterState {
  id?: string;
  nodes: Node[];
  services: Service[];
  /** The pools that Lotse keeps. If they cannot be read, any pool may exist. */
  pools: string[] | 'unknown';
}

interface ServiceTies {
  owner: string;
  uid: string;
  loadBalancer?: number;
  floatingIps: (number | undefined)[];
  loadBalancerName?: string;
  sharedName?: string;
  /** The names, IDs or addresses that its annotation gives. */
  floatingIpNames: string[];
}

export class Users {
  private readonly services: ServiceTies[];
  private readonly nodeOf: (server: Server) => Node | undefined;

  constructor(private readonly cluster: ClusterState) {
    this.services = cluster.services
      .filter(({ type, finalizers }) => type === 'LoadBalancer' || finalizers.includes(FINALIZER))
      .map(tiesOf);
    this.nodeOf = nodeFinder(cluster.nodes);
  }

  byUid(labels: Labels): string[] {
    return this.servicesThat(({ uid }) => uid === labels[OWNER_LABEL]);
  }

  ofLoadBalancer({ id, name, labels }: LoadBalancer): string[] {
    const isAskedFor = ({ loadBalancerName, sharedName }: ServiceTies): boolean =>
      loadBalancerName === name || (sharedName !== undefined && sharedName === labels[SHARED_LABEL]);
    return this.servicesThat(
      (ties) =>
        ties.uid === labels[OWNER_LABEL] || ties.loadBalancer === id || (this.isLabelled(labels) && isAskedFor(ties)),
    );
  }

  ofFloatingIp({ id, name, ip, labels }: FloatingIp): string[] {
    const isMeant = (given: string): boolean =>
      [name, String(id), ip].includes(given) || (isIp(given) && ip.includes('/') && contains(ip, given));
    return this.servicesThat(
      ({ uid, floatingIps, floatingIpNames }) =>
        uid === labels[OWNER_LABEL] ||
        floatingIps.includes(id) ||
        (this.isLabelled(labels) && floatingIpNames.some(isMeant)),
    );
  }

  /** A pool's server has no Node while it joins or is rebuilt. The pool deletes it if it never does. */
  ofServer(server: Server): string[] {
    const { pools } = this.cluster;
    const node = this.nodeOf(server);
    const pool = this.isLabelled(server.labels) ? server.labels[NODE_GROUP_LABEL] : undefined;
    const isInPool = pool !== undefined && (pools === 'unknown' || pools.includes(pool));
    return [...(node ? [nodeWorkflowId(node.name)] : []), ...(isInPool ? [`pool/${pool}`] : [])];
  }

  /** Asking for what belongs to another cluster, or to a person, does not make it this cluster's. */
  private isLabelled(labels: Labels): boolean {
    return this.cluster.id !== undefined && labels[CLUSTER_LABEL] === this.cluster.id;
  }

  private servicesThat(uses: (ties: ServiceTies) => boolean): string[] {
    return this.services.filter(uses).map(({ owner }) => owner);
  }
}

function tiesOf(service: Service): ServiceTies {
  const given = (key: string): string | undefined => service.annotations[key]?.trim();
  return {
    owner: serviceWorkflowId(service.key),
    uid: service.uid,
    loadBalancer: readRecord(service).loadBalancer,
    floatingIps: readAddressRecord(service).addresses.map(({ floatingIp }) => floatingIp),
    loadBalancerName: given(annotations.name.key),
    sharedName: given(annotations.shared.key),
    floatingIpNames: given(annotations.floatingIp.key)?.split(/\s*,\s*/) ?? [],
  };
}
