// Finds Lotse and HCCM in a cluster.
import { AppsV1Api, CoreV1Api, type HttpInfo } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { z } from 'zod';
import { parseReply, type KubeApi } from './api.js';
import { podSpecSchema, type SecretEntry } from './autoscaler-pod.js';
import { metadataSchema, type KubeObject } from './objects.js';
import { Store } from './store.js';

/** A container's name or the last part of its image. After an image swap, Lotse runs under HCCM's names. */
const CONTROLLER = /(^|\/)(lotse|hcloud-cloud-controller-manager)([:@][^/]*)?$/;
/** Syself's fork is called hetzner-cloud-controller-manager, and its test builds have a suffix. */
const HCCM_IMAGE = /(^|\/)(hcloud|hetzner)-cloud-controller-manager(-[\w-]+)?([:@][^/]*)?$/;

const words = z.array(z.string()).default([]);
const source = z.object({ name: z.string().default(''), optional: z.boolean().default(false) });
const entry = source.extend({ key: z.string() });

const containerSchema = z.object({
  name: z.string(),
  image: z.string().default(''),
  command: words,
  args: words,
  env: z
    .array(
      z.object({
        name: z.string(),
        value: z.string().default(''),
        valueFrom: z.object({ secretKeyRef: entry, configMapKeyRef: entry }).partial().optional(),
      }),
    )
    .default([]),
  envFrom: z.array(z.object({ prefix: z.string(), secretRef: source, configMapRef: source }).partial()).default([]),
});

export interface Controller extends z.output<typeof containerSchema> {
  namespace: string;
  /** Such as `deployment/lotse`, or the name of a pod. */
  owner: string;
  isRunning: boolean;
  /** The Node of a pod. */
  node?: string;
  /** By variable: where the file that it names comes from. */
  files: Map<string, SecretEntry[]>;
}

const specSchema = z.looseObject({ nodeName: z.string().optional(), containers: z.array(z.unknown()) });
const metadata = z.object({ name: z.string(), deletionTimestamp: z.string().nullish() });
const workloadSchema = z.object({
  metadata,
  spec: z.object({ replicas: z.number().default(1), template: z.object({ spec: specSchema }) }),
});
const podSchema = z.object({ metadata, spec: specSchema, status: z.object({ phase: z.string().default('') }) });

/** With `name`, the workload of that name, whatever its container is called. */
export async function controllerWorkloads(api: KubeApi, namespace: string, name?: string): Promise<Controller[]> {
  const apps = api.client(AppsV1Api);
  const ofKind = async (kind: string, reply: Promise<HttpInfo<unknown>>): Promise<Controller[]> => {
    const { items } = await parseReply(reply, z.object({ items: z.array(workloadSchema) }));
    return items
      .filter(({ metadata }) => name === undefined || metadata.name === name)
      .flatMap(({ metadata, spec }) => {
        const about = { namespace, owner: `${kind}/${metadata.name}`, isRunning: spec.replicas > 0 };
        return controllerIn(spec.template.spec, about, name !== undefined) ?? [];
      });
  };
  return [
    ...(await ofKind('deployment', apps.listNamespacedDeploymentWithHttpInfo({ namespace }))),
    ...(await ofKind('daemonset', apps.listNamespacedDaemonSetWithHttpInfo({ namespace }))),
  ];
}

export async function controllerPods(api: KubeApi, namespace: string): Promise<Controller[]> {
  const reply = api.client(CoreV1Api).listNamespacedPodWithHttpInfo({ namespace });
  const { items } = await parseReply(reply, z.object({ items: z.array(podSchema) }));
  return items.flatMap(({ metadata, spec, status }) => {
    const isRunning = !metadata.deletionTimestamp && !['Succeeded', 'Failed'].includes(status.phase);
    return controllerIn(spec, { namespace, owner: metadata.name, isRunning }) ?? [];
  });
}

/** A variable's value, if the pod spells it out. */
export function literal({ env }: Controller, variable: string): string | undefined {
  return env.findLast(({ name }) => name === variable)?.value || undefined;
}

/** By the image, for after an image swap Lotse has HCCM's other names. */
export function isHccm({ image }: { image: string }): boolean {
  return HCCM_IMAGE.test(image);
}

export interface RunningPod extends KubeObject {
  /** Set if the pod runs HCCM. `words` are that container's command and arguments. */
  hccm?: { nodeName: string; words: string[] };
}

const runningPodSchema: z.ZodType<RunningPod> = z
  .object({
    metadata: metadataSchema,
    spec: z.object({
      nodeName: z.string().default(''),
      containers: z.array(containerSchema.pick({ image: true, command: true, args: true })),
    }),
  })
  .transform(({ metadata, spec: { nodeName, containers } }) => {
    const found = containers.find(isHccm);
    const hccm = found && { nodeName, words: [...found.command, ...found.args] };
    // A large cluster has thousands of these pods, so nothing is kept that is not needed.
    return { ...metadata, labels: {}, annotations: {}, hccm };
  });

/** Every installer labels HCCM's pods in its own way, so no label selects them. */
export function runningPods(api: KubeApi, namespace: string, log: Logger): Store<RunningPod> {
  return new Store(api, `/api/v1/namespaces/${namespace}/pods`, runningPodSchema, log, 'status.phase=Running');
}

/** Those that run rather than those that do not, and of them those that act rather than only observe. */
export function mostActive(controllers: Controller[]): Controller[] {
  const rank = (one: Controller): number =>
    2 * Number(one.isRunning) + Number(literal(one, 'LOTSE_MODE') !== 'observe');
  return controllers.filter((one) => rank(one) === Math.max(...controllers.map(rank)));
}

function controllerIn(
  spec: z.output<typeof specSchema>,
  about: Pick<Controller, 'namespace' | 'owner' | 'isRunning'>,
  orFirst = false,
): Controller | undefined {
  // The address agent has the controller's image.
  const containers = z
    .array(containerSchema)
    .parse(spec.containers)
    .filter(({ args }) => args[0] !== 'address-agent');
  const found = containers.find(({ name, image }) => CONTROLLER.test(name) || CONTROLLER.test(image));
  const container = found ?? (orFirst ? containers[0] : undefined);
  if (!container) return undefined;
  const { variables = [] } = podSpecSchema.parse(spec).containers.find(({ name }) => name === container.name) ?? {};
  return {
    ...container,
    ...about,
    node: spec.nodeName,
    files: new Map(variables.map(({ name, files }) => [name, files])),
  };
}
