// What only `lotse pause` and `lotse resume` ask of Kubernetes.
import { CoreV1Api } from '@kubernetes/client-node';
import { z } from 'zod';
import { asMerge, parseReply, type KubeApi } from './api.js';

export type Annotated =
  { kind: 'Node' | 'Namespace'; name: string } | { kind: 'Service' | 'ConfigMap'; namespace: string; name: string };

/** A null value removes the annotation. */
export async function annotate(api: KubeApi, object: Annotated, key: string, value: string | null): Promise<void> {
  const core = api.client(CoreV1Api);
  const patch = { ...object, body: { metadata: { annotations: { [key]: value } } } };
  if (patch.kind === 'Service') await core.patchNamespacedService(patch, asMerge);
  else if (patch.kind === 'ConfigMap') await core.patchNamespacedConfigMap(patch, asMerge);
  else if (patch.kind === 'Node') await core.patchNode(patch, asMerge);
  else await core.patchNamespace(patch, asMerge);
}

const eventsSchema = z.object({
  items: z.array(z.object({ reason: z.string().default(''), metadata: z.object({ name: z.string() }) })),
});

export async function eventsOnKubeSystem(api: KubeApi): Promise<{ name: string; reason: string }[]> {
  const fieldSelector = 'involvedObject.kind=Namespace,involvedObject.name=kube-system';
  const reply = api.client(CoreV1Api).listNamespacedEventWithHttpInfo({ namespace: 'default', fieldSelector });
  const { items } = await parseReply(reply, eventsSchema);
  return items.map(({ reason, metadata }) => ({ name: metadata.name, reason }));
}
