import { isDeepStrictEqual } from 'node:util';
import type { Network } from '../../hetzner/resources.js';
import type { NodePatch } from '../../kube/cluster.js';
import type { Address, Node } from '../../kube/objects.js';
import type { NodePolicy } from '../policy.js';
import { failed, quote, warning, type Problem } from '../problem.js';
import { formatProviderId } from '../syntax/provider-id.js';
import { planAddresses } from './addresses.js';
import { planLabels } from './labels.js';
import { isGivenAway, isRenamed } from './lifecycle.js';
import type { Machine } from './machine.js';
import { isUninitialized, UNINITIALIZED_TAINT } from './marks.js';

export type NodeChange =
  { kind: 'setAddresses'; addresses: Address[] } | { kind: 'initialize' | 'relabel'; patch: NodePatch };

export interface NodePlan {
  changes: NodeChange[];
  problems: Problem[];
}

/** Brings a Node in line with its server. Addresses come first, so that the Node is whole when its taint goes. */
export function planNode(node: Node, machine: Machine, policy: NodePolicy, network?: Network): NodePlan {
  // A new Node is seldom Ready yet, so with a provider ID it would be deleted before anyone could read a warning.
  if (node.providerId === undefined && machine.kind === 'robot' && isGivenAway(node, machine.name, policy)) {
    const message = `Server ${quote(machine.name)} is not named like its Node, which LOTSE_ROBOT_NAME_MISMATCH=delete would then delete: rename it in Robot`;
    return { changes: [], problems: [failed('InstanceLookupFailed', message)] };
  }

  const { addresses, problems } = planAddresses(node, machine, policy, network?.id);
  problems.push(...warnings(node, machine, policy, network));

  const changes: NodeChange[] = [];
  if (addresses && !isDeepStrictEqual(addresses, node.addresses)) changes.push({ kind: 'setAddresses', addresses });

  const patch = planLabels(node, machine, policy);
  if (!isUninitialized(node)) {
    if (patch.labels ?? patch.annotations) changes.push({ kind: 'relabel', patch });
  } else if (addresses) {
    const providerId = node.providerId ?? formatProviderId(machine, policy.robot.providerIdFormat);
    const taints = node.taints.filter(({ key }) => key !== UNINITIALIZED_TAINT);
    changes.push({ kind: 'initialize', patch: { ...patch, providerId, taints } });
  }
  return { changes, problems };
}

/** The Node as it will be once the change is made. */
export function withChange(node: Node, change: NodeChange): Node {
  if (change.kind === 'setAddresses') return { ...node, addresses: change.addresses };
  const { providerId = node.providerId, taints = node.taints, labels, annotations } = change.patch;
  const merge = (before: Node['labels'], edits: NodePatch['labels']): Node['labels'] =>
    Object.fromEntries(
      Object.entries({ ...before, ...edits }).filter((entry): entry is [string, string] => entry[1] !== null),
    );
  return {
    ...node,
    providerId,
    taints,
    labels: merge(node.labels, labels),
    annotations: merge(node.annotations, annotations),
  };
}

export function describeNodeChange(change: NodeChange): string {
  if (change.kind === 'setAddresses') {
    return `set addresses to ${change.addresses.map(({ type, address }) => `${type} ${address}`).join(', ')}`;
  }
  if (change.kind === 'initialize') return `initialise as ${change.patch.providerId}`;
  const edits = Object.entries({ ...change.patch.labels, ...change.patch.annotations });
  return `relabel: ${edits.map(([key, value]) => (value === null ? `${key}-` : `${key}=${value}`)).join(', ')}`;
}

function warnings(node: Node, machine: Machine, policy: NodePolicy, network?: Network): Problem[] {
  const server = `Server ${quote(machine.name)}`;
  if (machine.kind === 'robot') {
    if (!isRenamed(node, machine.name, policy)) return [];
    const outcome = isGivenAway(node, machine.name, policy)
      ? 'the Node will be deleted once it is not Ready'
      : 'the Node stays, but HCCM would delete it once it is not Ready';
    return [warning('PossibleNodeDeletion', `${server} is not named like its Node, so ${outcome}: rename it in Robot`)];
  }
  if (!network || !policy.checkAttachment || machine.networks.some(({ id }) => id === network.id)) return [];
  return [warning('ServerNotInNetwork', `${server} is not in network ${quote(network.name)}: attach it`)];
}
