import { targetStateOf, type TargetState } from '../../plan/service/load-balancer/node-target.js';
import { planService } from '../../plan/service/plan.js';
import { hasOnlyAddresses, wantsLoadBalancer } from '../../plan/service/spec.js';
import type { Clients } from '../context.js';
import { Observer } from './observe.js';

/** Where a Node stands in each load balancer that has a use for it, by what Hetzner has shown after `since`. */
export async function targetsOfNode(
  clients: Clients,
  nodeName: string,
  since: number,
): Promise<{ service: string; state: TargetState }[]> {
  const policy = clients.controllers.loadBalancers;
  const node = clients.cluster.nodes.get(nodeName);
  if (!policy || !node) return [];
  const observer = new Observer(clients, policy);
  const served = observer.world.specs.filter(
    (spec) => wantsLoadBalancer(spec.service, policy) && !hasOnlyAddresses(spec),
  );
  await Promise.all(served.map((spec) => observer.load(spec, since)));

  const { world } = observer;
  return served.flatMap((spec) => {
    const { loadBalancer, changes } = planService(spec, world);
    const state = loadBalancer && targetStateOf(node, spec, { loadBalancer, changes }, world);
    return state ? { service: spec.service.key, state } : [];
  });
}
