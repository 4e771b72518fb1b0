// What the cluster's users have asked for. Operations change it, and Lotse is judged by it.
import type { LoadBalancer } from '../../simulator/index.js';
import type { Node } from '../stack/index.js';
import { OWNER_LABEL } from './labels.js';

export const SIDE_LABEL = 'example.com/side';
/** Every Cloud Node's server has this label. */
export const POOL = { key: 'pool', value: 'nodes', selector: 'pool=nodes' };
/** The name of the load balancer that has guests. */
export const HOST = 'kube-api';
/** The name of an empty load balancer, which an installer has made for a Service to adopt. */
export const INSTALLERS = 'installer';
/** The name of a load balancer that no Service is allowed to use. */
export const FOREIGN = 'terraform';

export type Side = 'left' | 'right';

/** A Node and its server. */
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
  cordonedAt?: number;
  /** It has the label that keeps it out of all load balancers. */
  excluded?: boolean;
  /** It has the autoscaler's taint. */
  scalingDown?: boolean;
  /** Set if Lotse has created its server. Lotse then cordons and replaces it, and no operation touches it. */
  pool?: { pod: string; wasCordoned?: boolean; isEmpty?: boolean };
  /** When a pool's server registered its Node. */
  joinedAt?: number;
}

/** A Service, and how it asks to be served. */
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
  announcer?: 'kube-vip' | 'cilium' | 'metallb';
  /** The name of the Node that the announcer has chosen. */
  announcedOn?: string;
  /** It names the installer's load balancer. */
  adopts?: boolean;
  /** It names a load balancer that it must not get. */
  intrudes?: boolean;
  /** A number is in milliseconds. */
  retain?: 'for ever' | number;
  protect?: boolean;
  /** By the name of their Node. Only a Service with `externalTrafficPolicy: Local` has these. */
  pods?: Partial<Record<string, 'ready' | 'terminating'>>;
  hasSourceRanges?: boolean;
  /** One of its annotations has a misspelt key, which must change nothing. */
  isMisspelt?: boolean;
  paused?: boolean;
  balancerName?: string;
  side?: Side;
  privateTargets?: boolean;
  /** One label selector stands for all Cloud Nodes. */
  bySelector?: boolean;
  privateIp?: string;
  /** It has asked for one of the last three, so Lotse may take a wanted Cloud target out to try or to undo that. */
  hasSwitched?: boolean;
  /** When it was first deleted or changed to ClusterIP. */
  leftAt?: number;
  proxyProtocol?: boolean;
  location?: string;
  /** Of its managed certificate. */
  domain?: string;
  algorithm: 'round_robin' | 'least_connections';
  /** The addresses in its status, as the checker last saw them. */
  published: string[];
  /** When the checker last saw them change. */
  publishedAt?: number;
}

/** The one pool of the groups file. It is empty until it is given an image. */
export interface Pool {
  min: number;
  max: number;
  bootScript: string;
  rollout: 'replace' | 'rebuild';
  /** The ID of a snapshot. */
  image?: number;
  /** A server with one of these never joins. */
  badImages: Set<number>;
}

export class Intent {
  readonly members = new Set<Member>();
  readonly exposures = new Set<Exposure>();
  readonly pool: Pool = { min: 0, max: 5, bootScript: '', rollout: 'replace', badImages: new Set() };
  isClusterPaused = false;
  /** The faults are over, and every kubelet that has power works. */
  isCalm = false;
  /** Kubernetes has yet to confirm the latest change. */
  isChanging = false;
  /** Ranges of Nodes that left while no workflow can have had them on record. */
  readonly unrecordedCidrs = new Set<string>();
  /** When the workflows last lost what they knew. */
  private forgottenAt = -Infinity;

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

  /** Whether it is to be a target in its own right, and not through a label selector, as long as it can serve. */
  selects({ side, bySelector }: Exposure, member: Member): boolean {
    const { initialized, excluded, kind } = member;
    return initialized && !excluded && member.side === (side ?? member.side) && !(bySelector && kind === 'cloud');
  }

  /** The label selector, and the targets of those selected members that pass `filter`. */
  targetsOf(exposure: Exposure, filter: (member: Member) => boolean): string[] {
    const { privateTargets: use_private_ip, bySelector } = exposure;
    const members = this.living.filter((member) => this.selects(exposure, member) && filter(member));
    const own = members.map(({ kind, serverId, address }) =>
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

  /** For an outage after which the workflows may not know the Nodes that they knew before. */
  async whileWorkflowsMayForget(outage: () => Promise<unknown>): Promise<void> {
    this.forgottenAt = Infinity;
    for (const cidr of podCidrsOf('cloud')) this.unrecordedCidrs.add(cidr);
    await outage();
    this.forgottenAt = Date.now();
  }

  depart(member: Member): void {
    this.members.delete(member);
    const mayLackWorkflow = !member.initialized || Date.now() - this.forgottenAt < RECORD_REBUILT_AFTER;
    if (mayLackWorkflow) this.unrecordedCidrs.add(member.podCidr);
    else this.unrecordedCidrs.delete(member.podCidr);
  }
}

const RECORD_REBUILT_AFTER = 30_000;

const MAX_NODES = { cloud: 7, robot: 3 };

export function podCidrsOf(kind: Member['kind']): string[] {
  return Array.from({ length: MAX_NODES[kind] }, (_, index) => `10.244.${index + (kind === 'cloud' ? 0 : 100)}.0/24`);
}

/** Under `externalTrafficPolicy: Local`, a Node that is being drained serves for as long as its pod does. */
export function cannotServe({ name, server, cordoned, scalingDown }: Member, { pods }: Exposure): boolean {
  return server !== 'running' || scalingDown === true || (pods ? pods[name] !== 'ready' : cordoned === true);
}

/**
 * Whether Lotse may have reason to take its target out. That a Node is not Ready is none, unless its server was off. A
 * pool cordons its Nodes by itself, and the checker learns of that too late.
 */
export function mayBeDrained(member: Member, exposure: Exposure): boolean {
  const { ready, offUntil = -Infinity, diedAt = 0 } = member;
  return member.pool !== undefined || cannotServe(member, exposure) || (!ready && offUntil >= diedAt);
}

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
