// Which changes to a Service are worth a pass. Lotse's own writes are not.
import { isDeepStrictEqual } from 'node:util';
import type { EndpointSlice, Service } from '../../kube/objects.js';
import { VIP_HOST_ANNOTATION } from './address/announcers.js';
import { annotations as known } from './annotations.js';
import { isMeantForUs } from './keys.js';
import { SOURCE_RANGES_ANNOTATION } from './source-ranges.js';
import type { AppliedRecord } from './record.js';
import { FINALIZER } from './spec.js';
import { wishInputs } from './wishes.js';

/** What others write to a Service and Lotse reads. */
export function serviceInputs(service: Service): unknown {
  const { uid, deleting, type, loadBalancerClass, ports, sourceRanges, healthCheckNodePort } = service;
  const annotations = Object.entries(service.annotations).filter(
    ([key]) => isMeantForUs(key) || key === SOURCE_RANGES_ANNOTATION,
  );
  const hasAddresses = known.floatingIp.key in service.annotations || known.failoverIp.key in service.annotations;
  const isAnnounced = known.addressFollows.key in service.annotations;
  return {
    ...{ uid, deleting, type, loadBalancerClass, ports, sourceRanges, healthCheckNodePort, annotations },
    wishes: wishInputs(service),
    ...(hasAddresses && { families: service.ipFamilies }),
    ...(isAnnounced && { ingress: service.ingress, host: service.annotations[VIP_HOST_ANNOTATION] }),
  };
}

export function serviceChangeMatters(before: Service | undefined, after: Service | undefined): boolean {
  // A Service that was being deleted goes because Lotse has released it.
  if (!before || !after) return before?.deleting !== true;
  const isStripped = before.finalizers.includes(FINALIZER) && !after.finalizers.includes(FINALIZER);
  return (
    (isStripped && after.type === 'LoadBalancer' && !after.deleting) ||
    !isDeepStrictEqual(serviceInputs(before), serviceInputs(after))
  );
}

/** On which Nodes the pods are always matters. Which pods they are matters only after an edit of a listener. */
export function podsChangeMatters(
  before: EndpointSlice | undefined,
  after: EndpointSlice | undefined,
  { edits }: AppliedRecord,
): boolean {
  const differs = (field: 'readyNodes' | 'servingNodes' | 'readyPods'): boolean =>
    !isDeepStrictEqual(before?.[field] ?? [], after?.[field] ?? []);
  return differs('readyNodes') || differs('servingNodes') || (edits !== undefined && differs('readyPods'));
}
