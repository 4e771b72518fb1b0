// Plays kube-vip, Cilium and MetalLB, each of which says in its own way which Node answers for a Service's address.
import type { Exposure, Member } from '../intent.js';
import { unless, type Operation, type OperationContext, type Step } from './operation.js';

export const announcerValues = { metallbNamespace: 'metallb-system', ciliumNamespace: 'kube-system' };

export function installAnnouncers({ stack }: OperationContext): Step {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const definition = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'servicel2statuses.metallb.io' },
    spec: {
      group: 'metallb.io',
      scope: 'Namespaced',
      names: { kind: 'ServiceL2Status', plural: 'servicel2statuses' },
      versions: [{ name: 'v1beta1', served: true, storage: true, schema }],
    },
  };
  return { about: 'MetalLB', tell: () => stack.kube.apply([definition]) };
}

export function announce({ stack: { kube } }: OperationContext, exposure: Exposure, { name: node }: Member): Step {
  const { name, announcer } = exposure;
  exposure.announcedOn = node;
  const lease = {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name: `cilium-l2announce-default-${name}`, namespace: announcerValues.ciliumNamespace },
    spec: { holderIdentity: node },
  };
  const l2Status = {
    apiVersion: 'metallb.io/v1beta1',
    kind: 'ServiceL2Status',
    metadata: { name: `l2-${name}`, namespace: announcerValues.metallbNamespace },
    status: { node, serviceName: name, serviceNamespace: 'default' },
  };
  const tell = (): Promise<unknown> =>
    announcer === 'kube-vip'
      ? unless(404, kube.patchService(name, { metadata: { annotations: { 'kube-vip.io/vipHost': node } } }))
      : kube.apply([announcer === 'cilium' ? lease : l2Status]);
  return { about: `${announcer} for ${name} on ${node}`, tell };
}

export const announcerOperations: Operation[] = [
  {
    name: 'announcer chooses a Node',
    weight: 12,
    begin(context) {
      const { intent, random } = context;
      const exposure = intent.exposed.find(({ announcer }) => announcer);
      const member = random.pick(intent.living.filter(({ kind, ready }) => kind === 'cloud' && ready));
      return exposure && member && announce(context, exposure, member);
    },
  },
];
