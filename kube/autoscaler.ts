// The ConfigMap, the Secrets and the Deployment of the `autoscaler` workflow. Its Role grants each by name.
import { AppsV1Api, CoreV1Api, type HttpInfo } from '@kubernetes/client-node';
import { z } from 'zod';
import {
  asApply,
  asMerge,
  asStrategicMerge,
  ifFound,
  isKubeError,
  KubeError,
  parseReply,
  type KubeApi,
} from './api.js';
import { podSpecSchema, type Invocation, type Pod } from './autoscaler-pod.js';
import { metadataSchema, type KubeObject } from './objects.js';

/** Undefined if there is no such object. */
export type Found<T> = T | 'forbidden' | undefined;

/** A ConfigMap or a Secret. */
export interface DataObject extends KubeObject {
  /** In base64. */
  data: Record<string, string>;
}

export interface Deployment extends KubeObject, Pod {
  /** Unlike the resource version, it ignores the status. */
  generation: number;
  podAnnotations: Record<string, string>;
}

export interface Rollout {
  container: Invocation;
  podAnnotations: Record<string, string>;
}

/** Each round is won by one of the pools that write at the same time. */
const CONFLICT_RETRIES = 50;

const MANAGED_BY = 'app.kubernetes.io/managed-by';
const OWN_LABELS = { [MANAGED_BY]: 'lotse' };

export function isManagedByLotse({ labels }: KubeObject): boolean {
  return labels[MANAGED_BY] === OWN_LABELS[MANAGED_BY];
}

/** The text under one key of a ConfigMap or Secret. */
export function textIn({ data }: DataObject, key: string): string | undefined {
  return Object.hasOwn(data, key) ? Buffer.from(data[key] ?? '', 'base64').toString() : undefined;
}

const strings = z.record(z.string(), z.string()).default({});

const secretSchema: z.ZodType<DataObject> = z
  .object({ metadata: metadataSchema, data: strings })
  .transform(({ metadata, data }) => ({ ...metadata, data }));

// kubectl puts a file that is not UTF-8 under binaryData.
const configMapSchema: z.ZodType<DataObject> = z
  .object({ metadata: metadataSchema, data: strings, binaryData: strings })
  .transform(({ metadata, data, binaryData }) => {
    const encoded = Object.entries(data).map(([key, text]) => [key, Buffer.from(text).toString('base64')] as const);
    return { ...metadata, data: { ...Object.fromEntries(encoded), ...binaryData } };
  });

const podSchema = z.object({ metadata: z.object({ annotations: strings }), spec: podSpecSchema });

const deploymentSchema: z.ZodType<Deployment> = z
  .object({ metadata: z.looseObject({ generation: z.number() }), spec: z.object({ template: podSchema }) })
  .transform(({ metadata, spec: { template } }) => ({
    ...metadataSchema.parse(metadata),
    generation: metadata.generation,
    podAnnotations: template.metadata.annotations,
    ...template.spec,
  }));

export class AutoscalerObjects {
  private readonly core: CoreV1Api;
  private readonly apps: AppsV1Api;

  constructor(
    api: KubeApi,
    private readonly namespace: string,
  ) {
    this.core = api.client(CoreV1Api);
    this.apps = api.client(AppsV1Api);
  }

  configMap(name: string): Promise<Found<DataObject>> {
    return find(this.core.readNamespacedConfigMapWithHttpInfo({ namespace: this.namespace, name }), configMapSchema);
  }

  secret(name: string): Promise<Found<DataObject>> {
    return find(this.core.readNamespacedSecretWithHttpInfo({ namespace: this.namespace, name }), secretSchema);
  }

  deployment(name: string): Promise<Found<Deployment>> {
    return find(this.apps.readNamespacedDeploymentWithHttpInfo({ namespace: this.namespace, name }), deploymentSchema);
  }

  /** Removes the keys whose value is undefined, and leaves those that it is not given. */
  async writeSecret(name: string, current: DataObject | undefined, data: Partial<DataObject['data']>): Promise<void> {
    const edits = Object.fromEntries(Object.entries(data).map(([key, value]) => [key, value ?? null]));
    const metadata = { name, labels: OWN_LABELS };
    // Unlike a POST, server-side apply names what it creates, which lets the Role allow creating this Secret alone.
    const [body, strategy] = current
      ? [{ metadata: { resourceVersion: current.resourceVersion }, data: edits }, asMerge]
      : [{ apiVersion: 'v1', kind: 'Secret', metadata, data }, asApply];
    const { namespace } = this;
    await withoutQuotes(
      this.core.patchNamespacedSecret({ namespace, name, body, fieldManager: 'lotse' }, strategy),
      `Secret ${namespace}/${name}`,
      "Lotse's Role, admission policies, and that the Secret is not immutable",
    );
  }

  /**
   * Sets one key, or removes it if `text` is null. Fails with 409 unless `isAsRead` accepts the key's present text.
   * Writers of other keys do not get in each other's way.
   */
  async writeConfigMapKey(
    name: string,
    key: string,
    text: string | null,
    isAsRead: (present?: string) => boolean = () => true,
  ): Promise<void> {
    const target = { namespace: this.namespace, name, fieldManager: 'lotse' };
    const empty = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, labels: OWN_LABELS } };
    for (let conflicts = 0; ; conflicts++) {
      const current =
        (await ifFound(parseReply(this.core.readNamespacedConfigMapWithHttpInfo(target), configMapSchema))) ??
        (await parseReply(
          this.core.patchNamespacedConfigMapWithHttpInfo({ ...target, body: empty }, asApply),
          configMapSchema,
        ));
      if (!isAsRead(textIn(current, key)))
        throw new KubeError(`Somebody else has changed ${key} in ConfigMap ${current.key}`, 409);
      const body = { metadata: { resourceVersion: current.resourceVersion }, data: { [key]: text } };
      try {
        await this.core.patchNamespacedConfigMap({ ...target, body }, asMerge);
        return;
      } catch (error) {
        if (!isKubeError(error, 409) || conflicts >= CONFLICT_RETRIES) throw error;
      }
    }
  }

  /** Fails with 409 if the Deployment has changed since it was read. */
  async roll({ name, resourceVersion }: Deployment, { container, podAnnotations }: Rollout): Promise<void> {
    const template = { metadata: { annotations: podAnnotations }, spec: { containers: [container] } };
    const body = { metadata: { resourceVersion }, spec: { template } };
    const { namespace } = this;
    await withoutQuotes(
      this.apps.patchNamespacedDeployment({ namespace, name, body }, asStrategicMerge),
      `Deployment ${namespace}/${name}`,
      "Lotse's Role and admission policies",
    );
  }
}

async function find<T>(reply: Promise<HttpInfo<unknown>>, schema: z.ZodType<T>): Promise<Found<T>> {
  try {
    return await ifFound(parseReply(reply, schema));
  } catch (error) {
    if (isKubeError(error, 403)) return 'forbidden';
    throw error;
  }
}

/** An admission policy may quote the object that it refuses, boot scripts included, so its words go no further. */
async function withoutQuotes(write: Promise<unknown>, object: string, checks: string): Promise<void> {
  try {
    await write;
  } catch (error) {
    if (!(error instanceof KubeError) || error.status === undefined) throw error;
    const cure = error.status === 409 ? 'it changed meanwhile, and Lotse tries again' : `check ${checks}`;
    throw new KubeError(`Kubernetes answered the write of ${object} with HTTP ${error.status}: ${cure}`, error.status);
  }
}
