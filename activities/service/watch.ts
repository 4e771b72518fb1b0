import { isDeepStrictEqual } from 'node:util';
import type { Service } from '../../kube/objects.js';
import { DRIFT_AT_START } from '../../lib/causes.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { kubeVipCause } from '../../plan/service/address/announcers.js';
import { podsCause, serviceCause } from '../../plan/cause.js';
import { serviceChangeMatters } from '../../plan/service/relevance.js';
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
  endpointSlices.onChange((before, after) => {
    const key = (after ?? before)?.service ?? '';
    const hasMoved = !isDeepStrictEqual(before?.readyNodes ?? [], after?.readyNodes ?? []);
    if (hasMoved && followsPods(services.get(key))) wake(serviceWorkflowId(key), 'targets', podsCause(before, after));
  });
  for (const service of services.all.filter((one) => isHandled(one, policy))) {
    const isSettled =
      wantsLoadBalancer(service, policy) && service.finalizers.includes(FINALIZER) && service.ingress.length > 0;
    if (!isSettled) wake(serviceWorkflowId(service.key), 'drift', DRIFT_AT_START);
    watchEndpointsFor(service);
  }
}
