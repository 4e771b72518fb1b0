// Where one Node stands in one load balancer, for a pool that must not take a Node away while traffic depends on it.
import type { LoadBalancer, Target } from '../../../hetzner/load-balancer.js';
import type { Node } from '../../../kube/objects.js';
import { targetKey, type Change } from '../changes.js';
import type { Spec } from '../spec.js';
import type { BalancerView } from '../world.js';
import { targetKeysOf } from './roster.js';
import { faultOf } from './traffic/fitness.js';
import { healthyPorts, isHealthy } from './traffic/health.js';

/**
 * - `joining`: it is about to be added, or is not yet healthy on a port on which another target is.
 * - `serving`: it is a target, and stays one.
 * - `leaving`: it is about to be removed.
 * - `staying`: the Node is cordoned or going down, but its target gets traffic and cannot leave at present.
 */
export type TargetState = 'joining' | 'serving' | 'leaving' | 'staying';

/** Undefined if the load balancer has no use for the Node. `changes` are those that the Service's plan has. */
export function targetStateOf(
  node: Node,
  { service }: Spec,
  { loadBalancer: { targets }, changes }: { loadBalancer: LoadBalancer; changes: Change[] },
  world: Pick<BalancerView, 'robotServers' | 'endpoints'>,
): TargetState | undefined {
  const keys = targetKeysOf(node, world);
  const isPlanned = (kind: Change['kind']): boolean =>
    changes.some((change) => change.kind === kind && 'target' in change && keys.includes(targetKey(change.target)));
  if (isPlanned('removeTarget') && !isPlanned('addTarget')) return 'leaving';

  // A label selector counts with the checks of this Node's server alone.
  const own = targets.flatMap((target): Target[] => {
    if (target.kind !== 'selector') return keys.includes(targetKey(target)) ? [target] : [];
    const health = target.health?.filter(({ server }) => keys.includes(`server ${server}`)) ?? [];
    return health.length > 0 ? [{ ...target, health }] : [];
  });
  if (faultOf(node)) return own.some(isHealthy) ? 'staying' : undefined;
  if (service.healthCheckNodePort !== undefined && !world.endpoints(service.key).includes(node.name)) return undefined;
  if (own.length === 0) return isPlanned('addTarget') ? 'joining' : undefined;
  return healthyPorts(...own).length < healthyPorts(...targets).length ? 'joining' : 'serving';
}
