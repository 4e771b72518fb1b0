// The pods and volumes of one Node. They are listed only for a Node that is dead or due for a rollout, and never watched.
import { CoreV1Api, V1Eviction } from '@kubernetes/client-node';
import { z } from 'zod';
import type { KubeApi, Query } from './api.js';
import { metadataSchema, type KubeObject } from './objects.js';

const text = z.string().optional();
const tolerationSchema = z.object({ key: text, operator: text, value: text, effect: text });
export type Toleration = z.infer<typeof tolerationSchema>;

export interface Pod extends Pick<KubeObject, 'key' | 'name' | 'uid' | 'createdAt' | 'deleting' | 'annotations'> {
  isMirror: boolean;
  /** It has succeeded or failed, and runs no more. */
  isFinished: boolean;
  /** It has one of Kubernetes' two system priorities. */
  isCritical: boolean;
  /** The kind of the object that would start it again. */
  controller?: string;
  /** When a pod that is being deleted is due to be killed. */
  graceEndsAt?: number;
  nodeSelector?: Record<string, string>;
  tolerations: Toleration[];
  /** One entry for each PersistentVolumeClaim that it uses. */
  claims: string[];
}

export interface Workload {
  pods: Pod[];
  attachments: Pick<KubeObject, 'name' | 'deleting'>[];
}

const volumeSchema = z.object({
  name: z.string(),
  persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
  ephemeral: z.object({}).optional(),
});

const CRITICAL_PRIORITY = 2_000_000_000;

const lifeSchema = z.object({
  deletionTimestamp: z.string().nullish(),
  ownerReferences: z.array(z.object({ kind: z.string(), controller: z.boolean().optional() })).default([]),
});

const podSchema: z.ZodType<Pod> = z
  .object({
    metadata: z.unknown().transform((input) => ({ ...metadataSchema.parse(input), ...lifeSchema.parse(input) })),
    spec: z.object({
      tolerations: z.array(tolerationSchema).default([]),
      volumes: z.array(volumeSchema).default([]),
      nodeSelector: z.record(z.string(), z.string()).optional(),
      priority: z.number().default(0),
    }),
    status: z.object({ phase: text }).optional(),
  })
  .transform(
    ({ metadata: { key, name, namespace, uid, createdAt, deleting, annotations, ...life }, spec, status }) => ({
      key,
      name,
      uid,
      createdAt,
      deleting,
      annotations,
      isMirror: 'kubernetes.io/config.mirror' in annotations,
      isFinished: status?.phase === 'Succeeded' || status?.phase === 'Failed',
      isCritical: spec.priority >= CRITICAL_PRIORITY,
      controller: life.ownerReferences.find(({ controller }) => controller)?.kind,
      graceEndsAt: life.deletionTimestamp ? Date.parse(life.deletionTimestamp) : undefined,
      nodeSelector: spec.nodeSelector,
      tolerations: spec.tolerations,
      claims: spec.volumes.flatMap(({ name: volume, persistentVolumeClaim: claim, ephemeral }) =>
        claim ? `${namespace}/${claim.claimName}` : ephemeral ? `${key}-${volume}` : [],
      ),
    }),
  );

const attachmentSchema = z.object({ metadata: metadataSchema, spec: z.object({ nodeName: z.string() }) });

export async function readWorkload(api: KubeApi, node: string): Promise<Workload> {
  const [pods, attachments] = await Promise.all([
    listAll(api, '/api/v1/pods', podSchema, { fieldSelector: `spec.nodeName=${node}` }),
    // The API server cannot select these by Node.
    listAll(api, '/apis/storage.k8s.io/v1/volumeattachments', attachmentSchema),
  ]);
  return {
    pods,
    attachments: attachments.filter(({ spec }) => spec.nodeName === node).map(({ metadata }) => metadata),
  };
}

/** Through the Eviction API, which obeys PodDisruptionBudgets: it fails with 429 if one forbids it. */
export async function evictPod(api: KubeApi, { key, name, uid }: Pod): Promise<void> {
  const [namespace = ''] = key.split('/');
  const body = Object.assign(new V1Eviction(), {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  });
  await api.client(CoreV1Api).createNamespacedPodEviction({ name, namespace, body });
}

export async function listAll<T>(api: KubeApi, path: string, schema: z.ZodType<T>, query: Query = {}): Promise<T[]> {
  const pageSchema = z.object({ metadata: z.object({ continue: text }), items: z.array(schema) });
  const all: T[] = [];
  let next: string | undefined;
  do {
    const page = await api.list(path, { ...query, limit: 500, continue: next }, pageSchema);
    all.push(...page.items);
    next = page.metadata.continue;
  } while (next);
  return all;
}
