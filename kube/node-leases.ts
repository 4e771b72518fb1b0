// The Leases that kubelets renew as their heartbeat. Each has the name of its Node.
import type { Logger } from 'pino';
import { z } from 'zod';
import { SECOND } from '../lib/time.js';
import type { KubeApi } from './api.js';
import { metadataSchema, type KubeObject } from './objects.js';
import { Store } from './store.js';

export const NODE_LEASE_NAMESPACE = 'kube-node-lease';

export interface NodeLease extends KubeObject {
  /** In milliseconds. */
  duration: number;
}

const KUBELET_DEFAULT_SECONDS = 40;

const nodeLeaseSchema: z.ZodType<NodeLease> = z
  .object({ metadata: metadataSchema, spec: z.object({ leaseDurationSeconds: z.number().nullish() }).optional() })
  .transform(({ metadata, spec }) => ({
    ...metadata,
    duration: (spec?.leaseDurationSeconds ?? KUBELET_DEFAULT_SECONDS) * SECOND,
  }));

export function nodeLeaseStore(api: KubeApi, log: Logger): Store<NodeLease> {
  return new Store(api, `/apis/coordination.k8s.io/v1/namespaces/${NODE_LEASE_NAMESPACE}/leases`, nodeLeaseSchema, log);
}
