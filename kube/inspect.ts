// What only `lotse doctor` asks of Kubernetes.
import {
  AppsV1Api,
  AuthorizationV1Api,
  CoreV1Api,
  V1SelfSubjectAccessReview,
  type HttpInfo,
} from '@kubernetes/client-node';
import { z } from 'zod';
import { isKubeError, parseReply, type KubeApi } from './api.js';
import { isHccm } from './controllers.js';

export interface Permission {
  verb: string;
  group?: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

export interface Workload {
  kind: 'deployment' | 'daemonset';
  name: string;
  images: string[];
  runsHccm: boolean;
  /** Wanted or still there, whichever is more. */
  pods: number;
}

/** A review is a POST, but the API server stores nothing. */
export async function isPermitted(api: KubeApi, permission: Permission): Promise<boolean> {
  const body = Object.assign(new V1SelfSubjectAccessReview(), { spec: { resourceAttributes: permission } });
  const reply = api.client(AuthorizationV1Api).createSelfSubjectAccessReviewWithHttpInfo({ body });
  const { status } = await parseReply(reply, z.object({ status: z.object({ allowed: z.boolean() }) }));
  return status.allowed;
}

const count = z.number().default(0);
const workloadSchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({
    replicas: count,
    template: z.object({ spec: z.object({ containers: z.array(z.object({ image: z.string().default('') })) }) }),
  }),
  status: z.object({ replicas: count, desiredNumberScheduled: count, currentNumberScheduled: count }),
});

/** Undefined if they may not be listed. */
export async function listWorkloads(api: KubeApi, namespace: string): Promise<Workload[] | undefined> {
  const apps = api.client(AppsV1Api);
  const workloads = async (kind: Workload['kind'], reply: Promise<HttpInfo<unknown>>): Promise<Workload[]> => {
    const { items } = await parseReply(reply, z.object({ items: z.array(workloadSchema) }));
    return items.map(({ metadata, spec, status }) => ({
      kind,
      name: metadata.name,
      images: spec.template.spec.containers.map(({ image }) => image),
      runsHccm: spec.template.spec.containers.some(isHccm),
      pods: Math.max(spec.replicas, ...Object.values(status)),
    }));
  };
  try {
    return [
      ...(await workloads('deployment', apps.listNamespacedDeploymentWithHttpInfo({ namespace }))),
      ...(await workloads('daemonset', apps.listNamespacedDaemonSetWithHttpInfo({ namespace }))),
    ];
  } catch (error) {
    if (isKubeError(error, 403)) return undefined;
    throw error;
  }
}

/** A running pod on its Node's own network, as an address agent and MetalLB's speaker are. */
export interface HostPod {
  node?: string;
  isReady: boolean;
  images: string[];
  /** The commands and arguments of all its containers. */
  args: string[];
}

export interface HostPods {
  pods: HostPod[];
  /** Set if only this namespace could be looked at. */
  namespace?: string;
}

const words = z.array(z.string()).default([]);
const hostPodSchema: z.ZodType<HostPod> = z
  .object({
    spec: z.object({
      nodeName: z.string().optional(),
      containers: z.array(z.object({ image: z.string().default(''), command: words, args: words })),
    }),
    status: z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]) }),
  })
  .transform(({ spec, status }) => ({
    node: spec.nodeName,
    isReady: status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True'),
    images: spec.containers.map(({ image }) => image),
    args: spec.containers.flatMap(({ command, args }) => [...command, ...args]),
  }));

/** Those of the whole cluster, or those of kube-system, which is all that Lotse's own account may list. */
export async function listHostPods(api: KubeApi): Promise<HostPods | undefined> {
  const core = api.client(CoreV1Api);
  const fieldSelector = 'spec.hostNetwork=true,status.phase=Running';
  for (const namespace of [undefined, 'kube-system']) {
    const reply = namespace
      ? core.listNamespacedPodWithHttpInfo({ namespace, fieldSelector })
      : core.listPodForAllNamespacesWithHttpInfo({ fieldSelector });
    try {
      return { pods: (await parseReply(reply, z.object({ items: z.array(hostPodSchema) }))).items, namespace };
    } catch (error) {
      if (!isKubeError(error, 403)) throw error;
    }
  }
  return undefined;
}
