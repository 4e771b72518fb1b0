// What the cluster's users have asked for. Operations change it, and Lotse is judged by it.
import type { LoadBalancer } from '../../simulator/index.js';
import type { Node } from '../stack/index.js';

export const SIDE_LABEL = 'example.com/side';
export const OWNER_LABEL = 'hcloud-ccm/service-uid';
/** Every Cloud Node's server has this label. */
export const POOL = { key: 'pool', value: 'nodes', selector: 'pool=nodes' };
/** The name of the load balancer that has guests. */
export const HOST = 'kube-api';

export type Side = 'left' | 'right';

export interface Member {
  name: string;
  /** Unset until the API server has taken the Node. */
  uid?: string;
  kind: 'cloud' | 'robot';
  serverId: number;
  /** A Cloud server's private address, or a Robot server's public one. */
  address: string;
  podCidr: string;
  side: Side;
  server: 'running' | 'off' | 'changing' | 'gone';
  /** When a person last switched its server. */
  switchedAt?: number;
  /** When its server last ceased to be off. */
  offUntil?: number;
  /** When an operation last took its kubelet away. */
  diedAt?: number;
  /** Lotse has powered its server off, and so must power it on. */
  isOffByLotse?: boolean;
  /** A Robot server that cannot report its power. */
  isOpaque?: boolean;
  /** As the checker last saw it. */
  node?: Node;
  ready: boolean;
  /** The checker has seen it without its taint. */
  initialized: boolean;
  /** It never leaves. Lotse trusts "gone" only from credentials that show it some Node's server. */
  permanent: boolean;
  paused?: boolean;
  cordoned?: boolean;
  /** It has the label that keeps it out of all load balancers. */
  excluded?: boolean;
  /** It has the autoscaler's taint. */
  scalingDown?: boolean;
}

export interface Exposure {
  name: string;
  uid?: string;
  /** `internal` is of type ClusterIP. A `deleted` one keeps its name taken until its finalizer is off. */
  state: 'exposed' | 'internal' | 'deleted';
  ports: { port: number; nodePort: number }[];
  /** Every node port that it has had, by which its listeners can be told from those of other Services. */
  nodePorts: number[];
  shared?: string;
  guest?: boolean;
  /** It is served by an address, and by no load balancer. A `foreign` one it must not get. */
  address?: 'auto' | 'named' | 'failover' | 'foreign';
  paused?: boolean;
  balancerName?: string;
  side?: Side;
  privateTargets?: boolean;
  /** One label selector stands for all Cloud Nodes. */
  bySelector?: boolean;
  privateIp?: string;
  /** It has asked for one of the last three, so Lotse may take a wanted Cloud target out to try or to undo that. */
  hasSwitched?: boolean;
  /** It has at some time wanted no load balancer, which is then deleted before the status is emptied. */
  hasLeft?: boolean;
  proxyProtocol?: boolean;
  location?: string;
  /** Of its managed certificate. */
  domain?: string;
  algorithm: 'round_robin' | 'least_connections';
  /** The addresses in its status, as the checker last saw them. */
  published: string[];
}

export class Intent {
  readonly members = new Set<Member>();
  readonly exposures = new Set<Exposure>();
  readonly pool = { max: 5, bootScript: '' };
  isClusterPaused = false;
  /** The faults are over, and every kubelet that has power works. */
  isCalm = false;
  /** Kubernetes has yet to confirm the latest change. */
  isChanging = false;
  /** Ranges of Nodes that left while no workflow can have had them on record. */
  readonly unrecordedCidrs = new Set<string>();
  /** When the workflows last lost what they knew. */
  forgottenAt = -Infinity;

  get exposed(): Exposure[] {
    return [...this.exposures].filter(({ state }) => state === 'exposed');
  }

  /** The members whose server exists. */
  get living(): Member[] {
    return [...this.members].filter(({ server }) => server !== 'gone');
  }

  get routes(): string[] {
    const routed = this.living.filter(({ kind }) => kind === 'cloud');
    return routed.map(({ podCidr, address }) => routeName({ destination: podCidr, gateway: address }));
  }

  /** The members that are to be targets in their own right, and not through a label selector. */
  selectedBy({ side, bySelector }: Exposure): Member[] {
    return this.living.filter(
      (member) =>
        member.initialized &&
        !member.excluded &&
        !member.scalingDown &&
        member.side === (side ?? member.side) &&
        !(bySelector && member.kind === 'cloud'),
    );
  }

  targetsOf(exposure: Exposure): string[] {
    const { privateTargets: use_private_ip, bySelector } = exposure;
    const own = this.selectedBy(exposure).map(({ kind, serverId, address }) =>
      kind === 'cloud' ? { server: { id: serverId }, use_private_ip } : { ip: { ip: address } },
    );
    return [...own, ...(bySelector ? [{ label_selector: POOL, use_private_ip }] : [])].map(targetName);
  }

  /** The exposed Services that this load balancer is labelled for, forwards to, or is the host of. */
  usersOf({ name, labels, services }: LoadBalancer): Exposure[] {
    const served = this.exposed.filter(({ address }) => !address);
    return served.filter(({ uid, nodePorts, guest }) =>
      guest
        ? name === HOST
        : (uid !== undefined && labels[OWNER_LABEL] === uid) ||
          services.some(({ destination_port }) => nodePorts.includes(destination_port)),
    );
  }

  memberBehind({ server, ip }: TargetLike): Member | undefined {
    return this.living.find(({ kind, serverId, address }) =>
      kind === 'cloud' ? serverId === server?.id : address === ip?.ip,
    );
  }

  depart(member: Member): void {
    this.members.delete(member);
    const mayLackWorkflow = !member.initialized || Date.now() - this.forgottenAt < RECORD_REBUILT_AFTER;
    if (mayLackWorkflow) this.unrecordedCidrs.add(member.podCidr);
    else this.unrecordedCidrs.delete(member.podCidr);
  }
}

const RECORD_REBUILT_AFTER = 30_000;

export function providerIdOf({ kind, serverId }: Member): string {
  return `${kind === 'cloud' ? 'hcloud' : 'hrobot'}://${serverId}`;
}

export function routeName({ destination, gateway }: { destination: string; gateway: string }): string {
  return `route to ${destination} via ${gateway}`;
}

export interface TargetLike {
  server?: { id: number };
  ip?: { ip: string };
  label_selector?: { selector: string };
  use_private_ip?: boolean;
}

export function targetName({ server, ip, label_selector, use_private_ip }: TargetLike): string {
  if (ip) return `target ${ip.ip}`;
  return `${use_private_ip ? 'private' : 'public'} target ${label_selector?.selector ?? server?.id}`;
}
