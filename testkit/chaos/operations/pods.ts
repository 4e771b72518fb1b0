// The pods of a Service with `externalTrafficPolicy: Local`, as its EndpointSlice shows them. Hetzner's checks do not
// notice them in this run, as with slow inherited checks, so it is up to Lotse to take a Node without one out.
import type { Exposure } from '../intent.js';
import type { Operation, OperationContext, Step } from './operation.js';

export function publishPods({ stack }: OperationContext, { name, pods = {} }: Exposure): Promise<unknown> {
  const endpoints = Object.entries(pods).map(([nodeName, state], index) => ({
    addresses: [`10.244.250.${index + 1}`],
    nodeName,
    conditions: { ready: state === 'ready', serving: true, terminating: state === 'terminating' },
  }));
  const metadata = { name, labels: { 'kubernetes.io/service-name': name } };
  return stack.kube.apply([
    { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', metadata, addressType: 'IPv4', endpoints },
  ]);
}

export function setPods(context: OperationContext, exposure: Exposure, pods: Exposure['pods']): Step {
  exposure.pods = pods;
  return { about: `${exposure.name} ${JSON.stringify(pods)}`, tell: () => publishPods(context, exposure) };
}

/** A pod that is ready begins to terminate, one that terminates is gone, and a Node without one gets one. */
function advancePod(context: OperationContext): Step | undefined {
  const { intent, random } = context;
  const exposure = intent.exposed.find(({ pods }) => pods);
  const member = random.pick(intent.living);
  if (!exposure?.pods || !member) return undefined;
  const { [member.name]: state, ...others } = exposure.pods;
  if (state === 'terminating' || (state && random.oneIn(2))) return setPods(context, exposure, others);
  return setPods(context, exposure, { ...others, [member.name]: state ? 'terminating' : 'ready' });
}

export const podOperations: Operation[] = [
  { name: 'pod starts, terminates or is gone', weight: 30, begin: advancePod },
];
