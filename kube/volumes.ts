// PersistentVolumes, as far as they tell whose data lies on a Node's own disk.
import { z } from 'zod';
import type { KubeApi } from './api.js';
import { listAll } from './workload.js';

export interface NodeRequirement {
  key: string;
  operator: string;
  values: string[];
}

export interface Volume {
  name: string;
  isBound: boolean;
  /** Its data is meant to outlast its claim. */
  isRetained: boolean;
  /** It is of the type `local` or `hostPath`. */
  isOnHost: boolean;
  /** The `<namespace>/<name>` of its claim. */
  claim?: string;
  /** Its node affinity: a Node must meet every requirement of one term. */
  terms: NodeRequirement[][];
}

const requirements = z
  .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).default([]) }))
  .default([]);
const termSchema = z.object({ matchExpressions: requirements, matchFields: requirements });

const volumeSchema: z.ZodType<Volume> = z
  .object({
    metadata: z.object({ name: z.string() }),
    spec: z.object({
      persistentVolumeReclaimPolicy: z.string().optional(),
      local: z.object({}).optional(),
      hostPath: z.object({}).optional(),
      claimRef: z.object({ namespace: z.string().optional(), name: z.string().optional() }).optional(),
      nodeAffinity: z.object({ required: z.object({ nodeSelectorTerms: z.array(termSchema) }).optional() }).optional(),
    }),
    status: z.object({ phase: z.string().optional() }).optional(),
  })
  .transform(({ metadata, spec, status }) => ({
    name: metadata.name,
    // A volume that has just been provisioned has its claim before it has the phase.
    isBound: spec.claimRef !== undefined && status?.phase !== 'Released',
    isRetained: spec.persistentVolumeReclaimPolicy === 'Retain',
    isOnHost: (spec.local ?? spec.hostPath) !== undefined,
    claim: spec.claimRef && `${spec.claimRef.namespace}/${spec.claimRef.name}`,
    terms: (spec.nodeAffinity?.required?.nodeSelectorTerms ?? []).map((term) => [
      ...term.matchExpressions,
      ...term.matchFields,
    ]),
  }));

export function readVolumes(api: KubeApi): Promise<Volume[]> {
  return listAll(api, '/api/v1/persistentvolumes', volumeSchema);
}
