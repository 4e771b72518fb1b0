// What only `lotse doctor` asks of Kubernetes.
import { z } from 'zod';
import { isKubeError, path, type KubeApi } from './api.js';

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
  /** Wanted or still there, whichever is more. */
  pods: number;
}

/** A review is a POST, but the API server stores nothing. */
export async function isPermitted(api: KubeApi, permission: Permission): Promise<boolean> {
  const { verb, group, resource, subresource, namespace, name } = permission;
  const body = { spec: { resourceAttributes: { verb, group, resource, subresource, namespace, name } } };
  const { status } = await api.send(
    { method: 'POST', path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', body },
    z.object({ status: z.object({ allowed: z.boolean() }) }),
  );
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
  const list = async (kind: Workload['kind']): Promise<Workload[]> => {
    const request = { path: path`/apis/apps/v1/namespaces/${namespace}/${kind}s` };
    const { items } = await api.send(request, z.object({ items: z.array(workloadSchema) }));
    return items.map(({ metadata, spec, status }) => ({
      kind,
      name: metadata.name,
      images: spec.template.spec.containers.map(({ image }) => image),
      pods: Math.max(spec.replicas, ...Object.values(status)),
    }));
  };
  try {
    return [...(await list('deployment')), ...(await list('daemonset'))];
  } catch (error) {
    if (isKubeError(error, 403)) return undefined;
    throw error;
  }
}
