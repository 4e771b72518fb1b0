// Reads groups files: Lotse's own format, kops' manifests, or both.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Problem } from '../problem.js';
import { MIB, readDocuments, type Format, type InputFile } from '../syntax/documents.js';
import { isCidr, isIpv4 } from '../syntax/ip.js';
import { goBoolean, matching, oneOf } from '../syntax/values.js';
import * as fields from './fields.js';
import { field, isMapping, labels, mapping, optional, read, reference } from './fields.js';
import { kopsPools, type Manifest } from './kops.js';
import { refusal, type Groups, type Images, type Pool } from './pool.js';
import { checkPools } from './rules.js';

export const groupsFormat: Format = {
  // Every scalar but null stays text, so that quotes make no difference and the label value 1.10 keeps its zero.
  yaml: { schema: 'failsafe', customTags: ['null'] },
  allowsJsonComments: true,
  // Twice what a ConfigMap holds.
  maxBytes: 2 * MIB,
  // The search for repeated keys needs quadratic time for a long mapping. A pool has about 200 tokens.
  maxTokens: 100_000,
  cure: 'check that it is the right file',
};

const KOPS_KINDS: unknown[] = ['InstanceGroup', 'Cluster', 'SSHCredential'];

const subnet = optional(field(matching('an IPv4 range such as 10.0.1.0/24', (text) => isCidr(text) && isIpv4(text))));
const imageFields = {
  image: optional(reference),
  imagesForArch: optional(mapping({ amd64: optional(reference), arm64: optional(reference) })),
};

const accessFields = {
  sshKeys: optional(z.array(reference)),
  publicIPv4: optional(field(goBoolean)),
  publicIPv6: optional(field(goBoolean)),
};

const MAX_FALLBACKS = 20;
const fallback = z
  .array(
    mapping({ serverType: optional(fields.serverType), location: optional(fields.location) }).refine(
      ({ serverType, location }) => serverType ?? location,
      'is empty: give it a serverType, a location or both',
    ),
  )
  .max(MAX_FALLBACKS, `has over ${MAX_FALLBACKS} entries: keep the best`);

const poolSchema = mapping({
  name: field(fields.poolName),
  min: fields.size,
  max: fields.size,
  serverType: fields.serverType,
  location: optional(fields.locations),
  locations: optional(fields.locations),
  ...imageFields,
  labels: optional(labels),
  taints: optional(z.array(fields.taint)),
  serverLabels: optional(labels),
  placementGroup: optional(reference),
  firewalls: optional(z.array(reference)),
  subnetIPRange: subnet,
  cloudInit: z
    .string()
    .nullish()
    .transform((script) => script ?? undefined),
  cloudInitSecret: optional(fields.secretKey),
  ...accessFields,
  fallback: optional(fallback),
  maxMonthlyPrice: optional(fields.price),
  rollout: optional(field(oneOf('replace', 'rebuild'))),
  revision: optional(z.string()),
  joinTimeout: optional(fields.timeout),
}).transform(({ location, locations, ...pool }, context) => {
  if (location && locations) context.addIssue('has both location and locations: keep one');
  if (!location && !locations) context.addIssue({ code: 'custom', path: ['location'], message: 'is missing: add it' });
  return { ...withImages(pool), locations: location ?? locations ?? [] };
});

const documentSchema = mapping({
  ...imageFields,
  defaultSubnetIPRange: subnet,
  fileOnly: optional(field(goBoolean)),
  ...accessFields,
  pools: optional(z.array(z.unknown())),
}).transform(withImages);

/** `image` serves each architecture that `imagesForArch` leaves out. */
function withImages<T extends { image?: string; imagesForArch?: Images }>({ image, ...rest }: T): Omit<T, 'image'> {
  const { amd64 = image, arm64 = image } = rest.imagesForArch ?? {};
  return { ...rest, imagesForArch: (amd64 ?? arm64) ? { amd64, arm64 } : undefined };
}

/** `groups` is absent if anything was refused. */
export function readGroups(files: InputFile[]): { groups?: Groups; problems: Problem[] } {
  const problems: Problem[] = [];
  const groups: Groups = { file: files.map(({ name }) => name).join(', '), pools: [] };
  const manifests: Manifest[] = [];
  for (const { name: file, bytes } of files) {
    const result = readDocuments(bytes, groupsFormat);
    if ('error' in result) problems.push(refusal({ file }, result.error));
    for (const content of 'documents' in result ? result.documents.flatMap(itemsOf) : []) {
      if (isMapping(content) && KOPS_KINDS.includes(content.kind)) manifests.push({ file, content });
      else addDocument(groups, file, content, problems);
    }
  }
  groups.pools.push(...kopsPools(manifests, problems));
  if (problems.length === 0) problems.push(...checkPools(groups));
  return { groups: problems.length === 0 ? groups : undefined, problems };
}

/** `kops get -o json` prints an array, and kubectl a List. */
function itemsOf(document: unknown): unknown[] {
  const items = isMapping(document) && 'kind' in document ? document.items : document;
  const areManifests = Array.isArray(items) && items.every((item) => isMapping(item) && 'kind' in item);
  return areManifests ? items : [document];
}

function addDocument(groups: Groups, file: string, content: unknown, problems: Problem[]): void {
  if (!isMapping(content) || 'kind' in content) {
    const cure = 'each document must be a mapping with the key pools and no kind, or have exactly kind: InstanceGroup';
    problems.push(refusal({ file }, cure));
    return;
  }
  const { pools = [], ...settings } = read(documentSchema, content, { file }, problems) ?? {};
  for (const [key, value] of Object.entries<unknown>(settings).filter(([, one]) => one !== undefined)) {
    const earlier = groups[key as keyof Groups];
    if (earlier === undefined || isDeepStrictEqual(earlier, value)) Object.assign(groups, { [key]: value });
    else problems.push(refusal({ file }, `${key} differs between documents: set it once, or for each pool`));
  }
  for (const [index, entry] of pools.entries()) {
    const place = fields.placeOf(file, isMapping(entry) && entry.name, index);
    const pool = read(poolSchema, entry, place, problems);
    if (pool) groups.pools.push(...inEachLocation({ ...pool, file }));
  }
}

/** The autoscaler's pools have one location each. A list always gives the suffix, so that its growth renames none. */
function inEachLocation({ locations, ...pool }: Omit<Pool, 'location'> & { locations: string | string[] }): Pool[] {
  if (typeof locations === 'string') return [{ ...pool, location: locations }];
  return locations.map((location) => ({ ...pool, location, name: `${pool.name}-${location}`, group: pool.name }));
}
