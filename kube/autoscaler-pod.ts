// Which Secrets a pod reads. A variable's literal value may be a boot script, so none outlives the parsing.
import { posix } from 'node:path';
import { z } from 'zod';

export interface SecretEntry {
  secret: string;
  key: string;
}

export interface Variable {
  name: string;
  isEmpty: boolean;
  /** Where its value comes from, if from a Secret. */
  from?: SecretEntry;
  /** What its value names, if that is a path in a Secret's volume. A projected volume may offer several. */
  files: SecretEntry[];
}

export interface Invocation {
  name: string;
  command: string[];
  args: string[];
}

export interface Container extends Invocation {
  variables: Variable[];
  /** The Secrets whose keys all become variables of the same names. */
  importedSecrets: string[];
}

export interface Pod {
  containers: Container[];
  /** Without one of these, the pod does not start. */
  requiredEntries: SecretEntry[];
}

function list<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(item).default([]);
}

const name = z.string().default('');
const optional = z.boolean().default(false);
const items = list(z.object({ key: z.string(), path: z.string() }));

const containerSchema = z.object({
  name,
  command: list(z.string()),
  args: list(z.string()),
  env: list(
    z.object({
      name,
      value: z.string().default(''),
      valueFrom: z.object({ secretKeyRef: z.object({ name, key: z.string(), optional }).optional() }).optional(),
    }),
  ),
  envFrom: list(z.object({ prefix: z.string().optional(), secretRef: z.object({ name }).optional() })),
  volumeMounts: list(z.object({ name, mountPath: z.string(), subPath: z.string().default('') })),
});

const volumeSchema = z
  .object({
    name,
    secret: z.object({ secretName: name, items, optional }).optional(),
    projected: z
      .object({ sources: list(z.object({ secret: z.object({ name, items, optional }).optional() })) })
      .optional(),
  })
  .transform(({ name, secret, projected }) => ({
    name,
    secrets: secret
      ? [{ name: secret.secretName, items: secret.items, optional: secret.optional }]
      : (projected?.sources.flatMap((source) => source.secret ?? []) ?? []),
  }));

type ContainerSpec = z.output<typeof containerSchema>;
type Volume = z.output<typeof volumeSchema>;

export const podSpecSchema: z.ZodType<Pod> = z
  .object({ containers: list(containerSchema), initContainers: list(containerSchema), volumes: list(volumeSchema) })
  .transform(({ containers, initContainers, volumes }) => ({
    containers: containers.map((container) => containerOf(container, volumes)),
    requiredEntries: requiredEntries([...containers, ...initContainers], volumes),
  }));

function containerOf({ env, envFrom, volumeMounts, ...invocation }: ContainerSpec, volumes: Volume[]): Container {
  return {
    ...invocation,
    variables: env.map(({ name, value, valueFrom }) => ({
      name,
      isEmpty: value === '' && !valueFrom,
      from: valueFrom?.secretKeyRef && { secret: valueFrom.secretKeyRef.name, key: valueFrom.secretKeyRef.key },
      files: posix.isAbsolute(value) ? entriesAt(value, volumeMounts, volumes) : [],
    })),
    importedSecrets: envFrom.flatMap(({ prefix, secretRef }) => (secretRef && !prefix ? secretRef.name : [])),
  };
}

function entriesAt(path: string, mounts: ContainerSpec['volumeMounts'], volumes: Volume[]): SecretEntry[] {
  // The innermost mount hides the others.
  const [mount] = mounts
    .map((one) => ({ ...one, rest: posix.relative(posix.join('/', one.mountPath), path) }))
    .filter(({ rest }) => rest.split('/')[0] !== '..')
    .sort((a, b) => a.rest.length - b.rest.length);
  if (!mount) return [];
  const file = posix.join(mount.subPath, mount.rest);
  return (volumes.find(({ name }) => name === mount.name)?.secrets ?? []).flatMap(({ name, items }) => {
    const key = items.length > 0 ? items.find((item) => posix.normalize(item.path) === file)?.key : file;
    return key === undefined ? [] : { secret: name, key };
  });
}

function requiredEntries(containers: ContainerSpec[], volumes: Volume[]): SecretEntry[] {
  const inVariables = containers.flatMap(({ env }) => env.flatMap(({ valueFrom }) => valueFrom?.secretKeyRef ?? []));
  const inVolumes = volumes
    .flatMap(({ secrets }) => secrets)
    .flatMap(({ name, items, optional }) => items.map(({ key }) => ({ name, key, optional })));
  return [...inVariables, ...inVolumes].filter((one) => !one.optional).map(({ name, key }) => ({ secret: name, key }));
}
