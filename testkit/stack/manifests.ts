import type { V1Node, V1NodeAddress, V1NodeCondition, V1Service, V1ServicePort } from '@kubernetes/client-node';
import type { Wire } from './kube-rest.js';

export type Node = Wire<V1Node>;
export type Service = Wire<V1Service>;

/** 'Unknown' is what the control plane reports for a silent kubelet. */
export type Readiness = boolean | 'Unknown';

export const uninitializedTaint = 'node.cloudprovider.kubernetes.io/uninitialized';

export interface NodeOptions {
  /** One range, or one for each family. */
  podCIDR?: string | string[];
  providerID?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** The kubelet's `--node-ip`: one address, or two with a comma between. */
  nodeIP?: string;
  /** By default the `nodeIP` addresses and the host name. */
  addresses?: Wire<V1NodeAddress>[];
  /** True by default. */
  ready?: Readiness;
  /** False leaves out the uninitialized taint. */
  tainted?: boolean;
}

export interface ServiceOptions {
  annotations?: Record<string, string>;
  labels?: Record<string, string>;
  /** Port 80 by default. */
  ports?: (number | Wire<V1ServicePort>)[];
  /** Further fields, or another `type`. */
  spec?: Service['spec'];
}

/** A Node as a kubelet with `--cloud-provider=external` registers it. */
export function nodeManifest(name: string, options: NodeOptions): Node {
  const { podCIDR = [], providerID, labels, annotations, nodeIP, ready = true, tainted = true } = options;
  const podCIDRs = [podCIDR].flat();
  const internalAddresses = (nodeIP?.split(',') ?? []).map((address) => ({ type: 'InternalIP', address }));
  return {
    metadata: {
      name,
      labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64', ...labels },
      annotations: { ...(nodeIP !== undefined && { 'alpha.kubernetes.io/provided-node-ip': nodeIP }), ...annotations },
    },
    spec: {
      providerID,
      podCIDR: podCIDRs[0],
      podCIDRs,
      taints: tainted ? [{ key: uninitializedTaint, value: 'true', effect: 'NoSchedule' }] : [],
    },
    status: {
      addresses: options.addresses ?? [...internalAddresses, { type: 'Hostname', address: name }],
      conditions: [readyCondition(ready)],
    },
  };
}

export function readyCondition(ready: Readiness): Wire<V1NodeCondition> {
  const now = new Date().toISOString();
  const times = { lastHeartbeatTime: now, lastTransitionTime: now };
  if (ready === 'Unknown') return { type: 'Ready', status: 'Unknown', reason: 'NodeStatusUnknown', ...times };
  return {
    type: 'Ready',
    status: ready ? 'True' : 'False',
    reason: ready ? 'KubeletReady' : 'KubeletNotReady',
    ...times,
  };
}

export function serviceManifest(name: string, { annotations, labels, ports = [80], spec }: ServiceOptions): Service {
  return {
    metadata: { name, annotations, labels },
    spec: {
      type: 'LoadBalancer',
      ports: ports
        .map((port) => (typeof port === 'number' ? { port } : port))
        .map((port) => ({ name: `${(port.protocol ?? 'tcp').toLowerCase()}-${port.port}`, ...port })),
      ...spec,
    },
  };
}
