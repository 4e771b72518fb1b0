import { CustomObjectsApi } from '@kubernetes/client-node';
import { z } from 'zod';
import { ifFound, type KubeApi } from './api.js';

const leaseSchema = z.object({
  metadata: z.looseObject({
    uid: z.string().optional(),
    resourceVersion: z.string().optional(),
    annotations: z.record(z.string(), z.string()).optional(),
  }),
  spec: z
    .looseObject({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.number().optional(),
      acquireTime: z.string().optional(),
      renewTime: z.string().optional(),
      leaseTransitions: z.number().optional(),
    })
    .default({}),
});

export type LeaseObject = z.infer<typeof leaseSchema>;

const leases = { group: 'coordination.k8s.io', version: 'v1', plural: 'leases' };

/** One Lease. It is replaced, never patched: HCCM's ClusterRole has no `patch` on Leases. */
export class Lease {
  /** Not CoordinationV1Api, which leaves out of a write the fields that it does not know. */
  private readonly client: CustomObjectsApi;

  constructor(
    api: KubeApi,
    readonly namespace: string,
    readonly name: string,
    timeout?: number,
  ) {
    this.client = api.client(CustomObjectsApi, timeout);
  }

  /** A Lease that does not exist yet reads as an empty one. */
  async read(): Promise<LeaseObject> {
    const { client, namespace, name } = this;
    const lease: unknown = await ifFound(client.getNamespacedCustomObject({ ...leases, namespace, name }));
    return leaseSchema.parse(lease ?? { metadata: {} });
  }

  /** Fails with 409 if somebody else has written since `lease` was read. */
  async write({ metadata, spec }: LeaseObject): Promise<LeaseObject> {
    const { client, namespace, name } = this;
    const body = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { ...metadata, name }, spec };
    const written =
      metadata.resourceVersion === undefined
        ? client.createNamespacedCustomObject({ ...leases, namespace, body })
        : client.replaceNamespacedCustomObject({ ...leases, namespace, name, body });
    return leaseSchema.parse(await written);
  }
}

/** Lease times must have microseconds. */
export function microTime(at: Date): string {
  return at.toISOString().replace('Z', '000Z');
}
