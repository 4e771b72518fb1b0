// Finds the fields of a Service that the API server does not have. kubectl refuses these too: if `Type:` were
// ignored, the Service would count as ClusterIP, and the plan would delete its load balancer.
import type { V1ObjectMeta, V1Service, V1ServicePort, V1ServiceSpec } from '@kubernetes/client-node';
import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { quote } from '../problem.js';

/** The compiler checks each list against Kubernetes' own types, so a new field cannot be missed. */
type Fields<T> = Record<keyof T, z.ZodType>;

/** Values are not judged here. */
const any = z.unknown();

function only(shape: Record<string, z.ZodType>): z.ZodType {
  const known = Object.keys(shape);
  const describe = (key: string): string => {
    const nearest = closest(key.slice(0, 100), known);
    const isTypo = distance(key.slice(0, 100).toLowerCase(), nearest.toLowerCase()) <= 2;
    return `has the unknown field ${quote(key)}: ${isTypo ? `write ${nearest}` : 'remove it, or check its indentation'}`;
  };
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 3).map(describe).join(', and ') : ''),
  });
}

const metadata = only({
  name: any,
  generateName: any,
  namespace: any,
  labels: any,
  annotations: any,
  finalizers: any,
  ownerReferences: any,
  uid: any,
  resourceVersion: any,
  generation: any,
  creationTimestamp: any,
  deletionTimestamp: any,
  deletionGracePeriodSeconds: any,
  managedFields: any,
  selfLink: any,
} satisfies Fields<V1ObjectMeta>);

const port = only({
  name: any,
  protocol: any,
  appProtocol: any,
  port: any,
  targetPort: any,
  nodePort: any,
} satisfies Fields<V1ServicePort>);

const spec = only({
  type: any,
  ports: z.array(port),
  selector: any,
  clusterIP: any,
  clusterIPs: any,
  externalIPs: any,
  externalName: any,
  externalTrafficPolicy: any,
  internalTrafficPolicy: any,
  trafficDistribution: any,
  healthCheckNodePort: any,
  allocateLoadBalancerNodePorts: any,
  loadBalancerClass: any,
  loadBalancerIP: any,
  loadBalancerSourceRanges: any,
  ipFamilies: any,
  ipFamilyPolicy: any,
  publishNotReadyAddresses: any,
  sessionAffinity: any,
  sessionAffinityConfig: any,
} satisfies Fields<V1ServiceSpec>);

const service = only({ apiVersion: any, kind: any, metadata, spec, status: any } satisfies Fields<V1Service>);

/** One sentence for each part of the Service that has unknown fields. */
export function unknownFieldsOf(manifest: unknown): string[] {
  const issues = service.safeParse(manifest).error?.issues ?? [];
  return issues
    .filter(({ code }) => code === 'unrecognized_keys')
    .map(({ path, message }) => `${z.core.toDotPath(path) || 'it'} ${message}`);
}
