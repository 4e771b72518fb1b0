// The parts of Kubernetes objects that Lotse reads. Keeping only these keeps a large cluster small in memory.
import { z } from 'zod';

export interface KubeObject {
  /** `name`, or `namespace/name`. */
  key: string;
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  createdAt: number;
  deleting: boolean;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  finalizers: string[];
}

const strings = z.record(z.string(), z.string()).default({});

function list<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

export const metadataSchema: z.ZodType<KubeObject> = z
  .object({
    name: z.string(),
    namespace: z.string().optional(),
    uid: z.string(),
    resourceVersion: z.string(),
    creationTimestamp: z.string(),
    deletionTimestamp: z.string().nullish(),
    labels: strings,
    annotations: strings,
    finalizers: list(z.string()),
  })
  .transform(({ creationTimestamp, deletionTimestamp, ...rest }) => ({
    ...rest,
    key: rest.namespace ? `${rest.namespace}/${rest.name}` : rest.name,
    createdAt: Date.parse(creationTimestamp),
    deleting: Boolean(deletionTimestamp),
  }));

export interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
}

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().default(''),
  message: z.string().default(''),
});
const conditions: z.ZodType<Condition[]> = list(condition);
const timedConditions = list(condition.extend({ lastTransitionTime: z.string().nullish() }));

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Address {
  type: string;
  address: string;
}

export interface Node extends KubeObject {
  providerId?: string;
  podCidrs: string[];
  taints: Taint[];
  addresses: Address[];
  ready: boolean;
  /** When its condition Ready last changed, if it has one that is not true. */
  notReadySince?: number;
  cordoned?: boolean;
  /** Changes with each boot of its server. */
  bootId?: string;
  /** The kubelet is ending its pods, for its server shuts down. */
  isShuttingDown?: boolean;
  networkUnavailable?: Condition;
}

export const nodeSchema: z.ZodType<Node> = z
  .object({
    metadata: metadataSchema,
    spec: z.object({
      providerID: z.string().optional(),
      podCIDRs: list(z.string()),
      unschedulable: z.boolean().optional(),
      // Taints are written back as a whole, so their other fields must survive.
      taints: list(z.looseObject({ key: z.string(), value: z.string().optional(), effect: z.string() })),
    }),
    status: z.object({
      addresses: list(z.object({ type: z.string(), address: z.string() })),
      conditions: timedConditions,
      nodeInfo: z.object({ bootID: z.string().optional() }).optional(),
    }),
  })
  .transform(({ metadata, spec, status }) => ({
    ...metadata,
    providerId: spec.providerID || undefined,
    podCidrs: spec.podCIDRs,
    taints: spec.taints,
    cordoned: spec.unschedulable,
    bootId: status.nodeInfo?.bootID || undefined,
    isShuttingDown: status.conditions.some(saysShuttingDown) || undefined,
    addresses: status.addresses,
    ready: status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True'),
    notReadySince: notReadySince(status.conditions),
    networkUnavailable: condition.optional().parse(status.conditions.find(({ type }) => type === 'NetworkUnavailable')),
  }));

/** The kubelet's graceful shutdown shows only in this text. */
function saysShuttingDown({ type, status, message }: Condition): boolean {
  return type === 'Ready' && status === 'False' && message.includes('node is shutting down');
}

function notReadySince(all: z.infer<typeof timedConditions>): number | undefined {
  const time = all.find(({ type, status }) => type === 'Ready' && status !== 'True')?.lastTransitionTime;
  return time ? Date.parse(time) : undefined;
}

export interface ServicePort {
  name?: string;
  protocol: string;
  port: number;
  nodePort?: number;
}

export interface Ingress {
  ip?: string;
  hostname?: string;
  ipMode?: string;
}

export interface Service extends KubeObject {
  namespace: string;
  type: string;
  loadBalancerClass?: string;
  ports: ServicePort[];
  sourceRanges: string[];
  ipFamilies?: string[];
  loadBalancerIp?: string;
  sessionAffinity?: string;
  /** Set under `externalTrafficPolicy: Local`. */
  healthCheckNodePort?: number;
  ingress: Ingress[];
  conditions: Condition[];
}

const text = z.string().optional();

export const serviceSchema: z.ZodType<Service> = z
  .object({
    metadata: metadataSchema,
    spec: z.object({
      type: z.string().default('ClusterIP'),
      loadBalancerClass: text,
      ports: list(
        z.object({
          name: text,
          protocol: z.string().default('TCP'),
          port: z.number(),
          nodePort: z.number().optional(),
        }),
      ),
      loadBalancerSourceRanges: list(z.string()),
      ipFamilies: z.array(z.string()).optional(),
      loadBalancerIP: text,
      sessionAffinity: text,
      healthCheckNodePort: z.number().optional(),
    }),
    status: z.object({
      loadBalancer: z.object({ ingress: list(z.object({ ip: text, hostname: text, ipMode: text })) }).optional(),
      conditions,
    }),
  })
  .transform(({ metadata, spec: { loadBalancerSourceRanges, loadBalancerIP, ...spec }, status }) => ({
    ...metadata,
    ...spec,
    namespace: metadata.namespace ?? 'default',
    sourceRanges: loadBalancerSourceRanges,
    loadBalancerIp: loadBalancerIP,
    ingress: status.loadBalancer?.ingress ?? [],
    conditions: status.conditions,
  }));

export interface EndpointSlice extends KubeObject {
  /** The key of its Service. */
  service: string;
  /** Names of the Nodes that have a ready endpoint, sorted. */
  readyNodes: string[];
  /** The same with endpoints that are terminating, but still answer. */
  servingNodes: string[];
  /** The UIDs of the ready pods, sorted. An endpoint that is no pod has its address here. */
  readyPods: string[];
}

const endpointSchema = z.object({
  nodeName: text,
  addresses: list(z.string()),
  targetRef: z.object({ uid: text }).nullish(),
  conditions: z.object({ ready: z.boolean().nullish(), serving: z.boolean().nullish() }).optional(),
});

export const endpointSliceSchema: z.ZodType<EndpointSlice> = z
  .object({
    metadata: metadataSchema,
    endpoints: list(endpointSchema),
  })
  .transform(({ metadata, endpoints }) => {
    const ready = endpoints.filter(({ conditions }) => conditions?.ready !== false);
    const serving = endpoints.filter(({ conditions }) => (conditions?.serving ?? conditions?.ready) !== false);
    const nodesOf = (some: typeof endpoints): string[] =>
      [...new Set(some.flatMap(({ nodeName }) => nodeName ?? []))].sort();
    return {
      ...metadata,
      service: `${metadata.namespace}/${metadata.labels['kubernetes.io/service-name']}`,
      readyNodes: nodesOf(ready),
      servingNodes: nodesOf(serving),
      readyPods: ready.flatMap(({ targetRef, addresses }) => targetRef?.uid ?? addresses[0] ?? []).sort(),
    };
  });
