// The Services in files that are meant for `kubectl apply`. Other kinds may be Secrets, so nothing of them is shown.
import type { ScalarTag } from 'yaml';
import { z } from 'zod';
import { quote, some } from '../problem.js';
import { MIB, readDocuments, type Format, type InputFile } from '../syntax/documents.js';
import { unknownFieldsOf } from './unknown-fields.js';

/** Kubernetes reads YAML 1.1, in which these words are no text. */
const oldBooleans: ScalarTag = {
  tag: 'tag:yaml.org,2002:bool',
  default: true,
  test: /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/,
  resolve: (word) => /^(y|on)/i.test(word),
};

export const manifestFormat: Format = {
  // Charts often repeat a key. As with kubectl, the last one wins.
  yaml: { uniqueKeys: false, customTags: [oldBooleans] },
  // Within these, any file is read or refused in 2 s and 300 MB. They hold about 4,000 Services.
  maxBytes: 3 * MIB,
  maxTokens: 400_000,
  cure: 'give only the Services, or split it into several files',
};

/** A key without a value is as good as none. */
function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional());
}

const name = z.string().regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'at most 63 lower-case letters, digits and "-"');
const portNumber = (least: number): z.ZodType<number> => z.int('a port number without quotes').min(least).max(65535);

const manifestSchema = z.object({
  metadata: z.object({
    name,
    namespace: optional(name).optional(),
    labels: optional(z.record(z.string(), z.string().nullable())).optional(),
    annotations: optional(z.record(z.string(), z.string().nullable())).optional(),
  }),
  spec: z
    .object({
      type: optional(z.enum(['ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName'])),
      loadBalancerClass: optional(z.string()),
      loadBalancerIP: optional(z.string()),
      sessionAffinity: optional(z.enum(['None', 'ClientIP'])),
      externalTrafficPolicy: optional(z.enum(['Cluster', 'Local'])),
      ipFamilies: optional(z.array(z.enum(['IPv4', 'IPv6']))),
      ipFamilyPolicy: optional(z.enum(['SingleStack', 'PreferDualStack', 'RequireDualStack'])),
      healthCheckNodePort: optional(portNumber(0)),
      allocateLoadBalancerNodePorts: optional(z.boolean()),
      loadBalancerSourceRanges: optional(z.array(z.string())),
      ports: optional(
        z.array(
          z
            .object({
              name: optional(name),
              protocol: optional(z.enum(['TCP', 'UDP', 'SCTP'])),
              nodePort: optional(portNumber(0)),
            })
            .partial()
            .extend({ port: portNumber(1) }),
        ),
      ),
    })
    .partial(),
});

/** What Lotse reads of a Service, as its author wrote it. */
export type Manifest = z.output<typeof manifestSchema>;

export interface ServiceManifest extends Manifest {
  file: string;
}

/** A file of values, which a folder may hold too, has neither an apiVersion nor a kind. */
const objectSchema = z
  .looseObject({ kind: z.string().default(''), apiVersion: z.unknown().optional() })
  .refine(({ kind, apiVersion }) => kind || apiVersion);
type KubeDocument = z.output<typeof objectSchema>;

/** Lotse's own format or kops'. The chart's values have `pools` too, but not as a list. */
const groupsSchema = z.union([
  z.object({ pools: z.array(z.unknown()), kind: z.undefined().optional() }),
  z.object({ kind: z.literal('InstanceGroup') }),
]);

export interface FileContent {
  services: ServiceManifest[];
  /** Of every kind. */
  objects: number;
  /** It describes pools of servers. The pools' own reader takes it from here. */
  isGroupsFile: boolean;
}

export function readManifests(file: InputFile, errors: string[]): FileContent {
  const refuse = (text: string): [] => (errors.push(`${file.name}: ${text}`), []);
  const result = readDocuments(file.bytes, manifestFormat);
  const documents = 'error' in result ? refuse(result.error) : result.documents.flat();
  const objects = documents.flatMap(objectsIn);
  const services = objects.flatMap((object) => {
    if (object.kind === 'Kustomization' && String(object.apiVersion).startsWith('kustomize.config.k8s.io/')) {
      return refuse('it changes the files beside it: run "kustomize build" into "lotse plan -f -"');
    }
    if (!object.kind) return refuse('a document has no kind: give manifests as kubectl would get them');
    if (isList(object)) return refuse('a List holds another List: put the items of both in one');
    // Knative has a kind of this name too.
    if (object.kind.toLowerCase() !== 'service' || String(object.apiVersion).includes('/')) return [];
    const title = `Service ${quote(z.object({ name: z.string() }).safeParse(object.metadata).data?.name ?? '')}`;
    if (object.kind !== 'Service' || object.apiVersion !== 'v1') {
      return refuse(`${title} must have exactly apiVersion: v1 and kind: Service`);
    }
    const unknown = unknownFieldsOf(object);
    if (unknown.length > 0) return refuse(`${title}: ${some(unknown)}`);
    const { data, error } = manifestSchema.safeParse(object, { error: expectation, reportInput: true });
    return data ? { ...data, file: file.name } : refuse(`${title}: ${some(error.issues.map(describeIssue))}`);
  });
  const isGroupsFile = [...documents, ...objects].some((one) => groupsSchema.safeParse(one).success);
  return { services, objects: objects.length, isGroupsFile };
}

/** Undefined unless `json` is a Service. */
export function parseManifest(json: string): Manifest | undefined {
  try {
    return manifestSchema.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}

/** Unpacks a List, and the API server's ServiceList, whose items name no kind. */
function objectsIn(document: unknown): KubeDocument[] {
  const object = objectSchema.safeParse(document).data;
  if (!object || !isList(object)) return object ? [object] : [];
  const defaults = { apiVersion: object.apiVersion, kind: object.kind.slice(0, -'List'.length) };
  return object.items.flatMap((item) => objectSchema.safeParse({ ...defaults, ...item }).data ?? []);
}

function isList(object: KubeDocument): object is KubeDocument & { items: object[] } {
  return object.kind.endsWith('List') && Array.isArray(object.items);
}

function expectation(issue: z.core.$ZodRawIssue): string {
  if (issue.code === 'invalid_value') return `one of ${issue.values.join(', ')}`;
  if (issue.code !== 'invalid_type') return 'from 1 to 65535';
  const words: Partial<Record<string, string>> = {
    string: 'text, in quotes',
    boolean: 'true or false',
    array: 'a list',
  };
  return words[issue.expected] ?? 'a mapping of keys to values';
}

function describeIssue({ path, input, message }: z.core.$ZodIssue): string {
  const isScalar = typeof input === 'number' || typeof input === 'boolean';
  const value = typeof input === 'string' ? quote(input) : isScalar ? input : input ? 'of the wrong kind' : 'missing';
  return `${z.core.toDotPath(path)} is ${value}: it must be ${message}`;
}
