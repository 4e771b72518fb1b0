import { z } from 'zod';
import { path, type KubeApi } from './api.js';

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

/** One Lease. It is replaced, never patched: HCCM's ClusterRole has no `patch` on Leases. */
export class Lease {
  constructor(
    private readonly api: KubeApi,
    readonly namespace: string,
    readonly name: string,
    private readonly timeout?: number,
  ) {}

  /** A Lease that does not exist yet reads as an empty one. */
  async read(): Promise<LeaseObject> {
    const lease = await this.api.find(this.collection + path`/${this.name}`, leaseSchema, this.timeout);
    return lease ?? { metadata: {}, spec: {} };
  }

  /** Fails with 409 if somebody else has written since `lease` was read. */
  write({ metadata, spec }: LeaseObject): Promise<LeaseObject> {
    const body = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { ...metadata, name: this.name },
      spec,
    };
    const target =
      metadata.resourceVersion === undefined
        ? ({ method: 'POST', path: this.collection } as const)
        : ({ method: 'PUT', path: this.collection + path`/${this.name}` } as const);
    return this.api.send({ ...target, body, timeout: this.timeout }, leaseSchema);
  }

  private get collection(): string {
    return path`/apis/coordination.k8s.io/v1/namespaces/${this.namespace}/leases`;
  }
}

/** Lease times must have microseconds. */
export function microTime(at: Date): string {
  return at.toISOString().replace('Z', '000Z');
}
