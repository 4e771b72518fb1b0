// Where MetalLB and Cilium say which Node answers for a Service's address.
import type { Logger } from 'pino';
import { z } from 'zod';
import type { KubeApi } from './api.js';
import { metadataSchema, type KubeObject } from './objects.js';
import { Store } from './store.js';

/** MetalLB's ServiceL2Status, or a Lease. */
export interface Announcement extends KubeObject {
  node?: string;
  /** The key of its Service. A Lease has that only in its name. */
  service?: string;
  renewedAt?: number;
}

const ANNOUNCER_RESOURCES = {
  metallb: { group: 'metallb.io', version: 'v1beta1', resource: 'servicel2statuses' },
  cilium: { group: 'coordination.k8s.io', version: 'v1', resource: 'leases' },
};

export type WatchedAnnouncer = keyof typeof ANNOUNCER_RESOURCES;

const text = z.string().optional();

const schemas: Record<WatchedAnnouncer, z.ZodType<Announcement>> = {
  // It is created first, and gets its status a moment later.
  metallb: z
    .object({
      metadata: metadataSchema,
      status: z.object({ node: text, serviceName: text, serviceNamespace: text }).optional(),
    })
    .transform(({ metadata, status }) => ({
      ...metadata,
      node: status?.node || undefined,
      service: status && `${status.serviceNamespace}/${status.serviceName}`,
    })),
  cilium: z
    .object({ metadata: metadataSchema, spec: z.object({ holderIdentity: text, renewTime: z.string().nullish() }) })
    .transform(({ metadata, spec }) => ({
      ...metadata,
      node: spec.holderIdentity || undefined,
      renewedAt: spec.renewTime ? Date.parse(spec.renewTime) : undefined,
    })),
};

/** Nothing is asked of the API server until a store is read or watched. */
export class Announcers {
  private readonly stores = new Map<string, Store<Announcement>>();

  constructor(
    private readonly api: KubeApi,
    private readonly log: Logger,
  ) {}

  /** Only the announcer's own namespace counts: elsewhere, anybody might make such an object. */
  storeOf(announcer: WatchedAnnouncer, namespace: string): Store<Announcement> {
    const { group, version, resource } = ANNOUNCER_RESOURCES[announcer];
    const path = `/apis/${group}/${version}/namespaces/${namespace}/${resource}`;
    const store = this.stores.get(path) ?? new Store(this.api, path, schemas[announcer], this.log);
    this.stores.set(path, store);
    return store;
  }
}
