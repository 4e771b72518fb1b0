// What the cluster's users have asked for. Operations change it, and Lotse is judged by it.

export const SIDE_LABEL = 'example.com/side';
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
  server: 'running' | 'off' | 'gone';
  ready: boolean;
  /** The checker has seen it without its taint. */
  initialized: boolean;
  /** It never leaves. Lotse trusts "gone" only from credentials that show it some Node's server. */
  permanent: boolean;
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
  balancerName?: string;
  side?: Side;
  privateTargets: boolean;
  algorithm: 'round_robin' | 'least_connections';
}

export class Intent {
  readonly members = new Set<Member>();
  readonly exposures = new Set<Exposure>();
  /** Ranges of Nodes that left while no workflow can have had them on record. */
  readonly unrecordedCidrs = new Set<string>();
  wipedAt = -Infinity;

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

  targetsOf({ side, privateTargets }: Exposure): string[] {
    const selected = this.living.filter((member) => member.initialized && member.side === (side ?? member.side));
    return selected.map(({ kind, serverId, address }) =>
      targetName(
        kind === 'cloud' ? { server: { id: serverId }, use_private_ip: privateTargets } : { ip: { ip: address } },
      ),
    );
  }

  depart(member: Member): void {
    this.members.delete(member);
    const mayLackWorkflow = !member.initialized || Date.now() - this.wipedAt < RECORD_REBUILT_AFTER;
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

export function targetName(target: { server?: { id: number }; ip?: { ip: string }; use_private_ip?: boolean }): string {
  return target.ip
    ? `target ${target.ip.ip}`
    : `${target.use_private_ip ? 'private' : 'public'} target ${target.server?.id}`;
}
