import type { Target } from '../../hetzner/load-balancer.js';
import type { BalancerChange, CertificateChange, HetznerChange, NewLoadBalancer } from '../../hetzner/writes.js';
import type { ServicePatch } from '../../kube/cluster.js';
import { quote, type Problem } from '../problem.js';
import type { Refusal as AnyRefusal } from '../step.js';
import { canonical } from '../syntax/ip.js';
import { describeAddressChange, isAddressChange, type AddressChange } from './address/changes.js';

export type { BalancerChange, CertificateChange, HetznerChange, NewLoadBalancer };

/** A write to the Service. `note` is Lotse's own bookkeeping, which `lotse plan` does not count. */
export type ServiceChange = { patch: ServicePatch } & (
  { kind: 'claim' | 'note' | 'publish' | 'release' } | { kind: 'rollBack' | 'switchOver'; what: string }
);

export type Change = (HetznerChange | AddressChange | ServiceChange) & {
  /** The target stands in for the private ones while the load balancer changes its network. */
  isBridge?: true;
  /** Why a target is removed, to follow the word "because". */
  reason?: string;
};

export interface Plan {
  changes: Change[];
  problems: Problem[];
}

/** With `retryAt`, it is Robot's limits that say when to try again. */
export type Refusal = AnyRefusal<Change> & { retryAt?: number };

/** What the planner is told about the pass that it plans for. */
export interface SyncProgress {
  /** Holds at least one of each kind of change that it has made. */
  done: { kind: string }[];
  refusals: Refusal[];
  /** Only Nodes have changed, so each frontend is asked for nothing but `followNodes`. */
  nodesOnly: boolean;
  /** An operator asks, so waits that only spare Hetzner do not apply. */
  retryNow: boolean;
}

export function mergePlans(plans: Plan[]): Plan {
  return { changes: plans.flatMap(({ changes }) => changes), problems: plans.flatMap(({ problems }) => problems) };
}

export function isServiceChange(change: Change): change is ServiceChange {
  return 'patch' in change;
}

export function isRemoval({ kind }: Change): boolean {
  const removals = ['removeTarget', 'removeListener', 'detach', 'delete', 'deleteCertificate', 'release'];
  return [...removals, 'unassignAddress', 'deleteAddress'].includes(kind);
}

/** What tells one target of a load balancer from the others. */
export function targetKey(target: Target): string {
  if (target.kind === 'server') return `server ${target.id}`;
  return target.kind === 'ip' ? `ip ${canonical(target.ip)}` : `selector ${target.selector}`;
}

export function removalOf(id: number, target: Target, node?: string): BalancerChange {
  return { kind: 'removeTarget', id, target: { ...target, health: undefined }, node };
}

export function describeChange(change: Change): string {
  if (isAddressChange(change)) return describeAddressChange(change);
  switch (change.kind) {
    case 'create': {
      const { name, type, location, networkZone, listeners, targets, primaryIpv4, primaryIpv6 } = change.loadBalancer;
      const primaryIps = [primaryIpv4, primaryIpv6].flatMap((id) => (id ? `, Primary IP ${id}` : [])).join('');
      return `create load balancer ${quote(name)} (${type}, ${location ?? networkZone}${primaryIps}) with ${count(listeners, 'listener')} and ${count(targets, 'target')}`;
    }
    case 'update': {
      const labels = Object.entries(change.labels ?? {}).map(([key, value]) => `${key}=${value}`);
      const parts = [
        change.name && `name to ${quote(change.name)}`,
        change.labels && `labels to {${labels.join(', ')}}`,
      ];
      return `set ${parts.filter(Boolean).join(' and ')}`;
    }
    case 'changeType':
      return `change the type to ${change.type}`;
    case 'changeAlgorithm':
      return `change the algorithm to ${change.algorithm}`;
    case 'changeProtection':
      return `switch delete protection ${change.protect ? 'on' : 'off'}`;
    case 'changeReverseDns':
      return `set the reverse DNS of ${change.ip} to ${change.name}`;
    case 'attach':
      return `attach to network ${change.network}${change.ip ? ` as ${change.ip}` : ''}`;
    case 'detach':
      return `detach from network ${change.network}`;
    case 'enablePublic':
    case 'disablePublic':
      return `switch the public interface ${change.kind === 'enablePublic' ? 'on' : 'off'}`;
    case 'addListener':
      return `add listener ${change.listener.port} (${change.listener.protocol}, to ${change.listener.destinationPort})`;
    case 'updateListener':
      return `update listener ${change.listener.port}: ${change.fields.join(', ')}`;
    case 'removeListener':
      return `remove listener ${change.port}`;
    case 'addTarget':
    case 'removeTarget': {
      const { kind, target, node } = change;
      const why = change.reason ? `, because ${change.reason}` : '';
      const way = target.kind !== 'ip' && target.private ? 'private ' : '';
      return `${kind === 'addTarget' ? 'add' : 'remove'} ${way}target ${targetKey(target)}${node ? ` (${node})` : ''}${why}`;
    }
    case 'delete':
      return `delete load balancer ${quote(change.name)}`;
    case 'createCertificate':
      return `request certificate ${quote(change.name)} for ${change.domains.join(', ')}`;
    case 'renameCertificate':
      return `rename certificate ${change.certificate} to ${quote(change.name)}`;
    case 'retryCertificate':
      return `ask again for certificate ${quote(change.name)}`;
    case 'deleteCertificate':
      return `delete certificate ${quote(change.name)}`;
    case 'claim':
      return 'add the finalizer';
    case 'note':
      return "update Lotse's conditions";
    case 'publish':
      return `set the status to [${change.patch.ingress?.map(({ ip, hostname }) => ip ?? hostname).join(', ')}]`;
    case 'rollBack':
      return `undo ${change.what}`;
    case 'switchOver':
      return `publish the addresses of ${change.what}`;
    case 'release':
      return change.patch.ingress ? 'empty the status and remove the finalizer' : 'remove the finalizer';
  }
}

function count({ length }: unknown[], noun: string): string {
  return `${length} ${noun}${length === 1 ? '' : 's'}`;
}
