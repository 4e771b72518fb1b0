import type { Service } from '../../kube/objects.js';
import { DRIFT_AT_START } from '../../lib/causes.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { kubeVipCause } from '../../plan/service/address/announcers.js';
import { podsCause, serviceCause } from '../../plan/cause.js';
import { nodeChangeMatters } from '../../plan/node/relevance.js';
import { faultOf, FAULTS } from '../../plan/service/load-balancer/traffic/fitness.js';
import { LEAST_SHARE } from '../../plan/service/load-balancer/traffic/standing.js';
import { readRecord } from '../../plan/service/record.js';
import { podsChangeMatters, serviceChangeMatters } from '../../plan/service/relevance.js';
import { FINALIZER, isHandled, needsEndpoints, parseSpec, wantsLoadBalancer } from '../../plan/service/spec.js';
import { watchAddresses } from './address/watch.js';
import type { Context } from '../context.js';
import { startWatching } from '../watching.js';

export async function watchServices(context: Context, stop: AbortSignal): Promise<void> {
  const { cluster, controllers, wake } = context;
  const { services, endpointSlices } = cluster;
  const policy = controllers.loadBalancers;
  if (!policy) return;
  await startWatching(services, stop);
  watchAddresses(context, policy, stop);

  const followsPods = (service: Service | undefined): boolean =>
    service !== undefined && isHandled(service, policy) && needsEndpoints(parseSpec(service, policy));
  const watchEndpointsFor = (service: Service | undefined): void => {
    if (endpointSlices.aliveAt === undefined && followsPods(service)) void endpointSlices.watch(stop);
  };

  services.onChange((before, after) => {
    const handled = [after, before].find((service) => service && isHandled(service, policy));
    if (handled && serviceChangeMatters(before, after))
      wake(serviceWorkflowId(handled.key), 'change', kubeVipCause(before, after) ?? serviceCause(before, after));
    watchEndpointsFor(after);
  });
  // Whether a target must leave depends on its health at this moment, not on what the last sweep saw.
  const forgetHealth = (): void => context.project().loadBalancers.expire();
  endpointSlices.onChange((before, after) => {
    const service = services.get((after ?? before)?.service ?? '');
    if (!service || !podsChangeMatters(before, after, readRecord(service)) || !followsPods(service)) return;
    const workflowId = serviceWorkflowId(service.key);
    const hasLostPod = before?.readyNodes.some((node) => !after?.readyNodes.includes(node));
    if (hasLostPod && context.project().transport.budget.shares.left(workflowId) >= LEAST_SHARE) forgetHealth();
    wake(workflowId, 'targets', podsCause(before, after));
  });
  cluster.nodes.onChange((before, after) => {
    const fault = after && faultOf(after);
    if (!before || !fault || fault === faultOf(before)) return;
    forgetHealth();
    // Lotse's own shutdown taint does not wake the Node's workflow, which would otherwise see to its targets.
    if (nodeChangeMatters(before, after)) return;
    for (const { key } of services.all.filter((one) => wantsLoadBalancer(one, policy)))
      wake(serviceWorkflowId(key), 'targets', `Node ${after.name} can no longer serve, because ${FAULTS[fault]}`);
  });
  for (const service of services.all.filter((one) => isHandled(one, policy))) {
    const isSettled =
      wantsLoadBalancer(service, policy) && service.finalizers.includes(FINALIZER) && service.ingress.length > 0;
    if (!isSettled) wake(serviceWorkflowId(service.key), 'drift', DRIFT_AT_START);
    watchEndpointsFor(service);
  }
}
