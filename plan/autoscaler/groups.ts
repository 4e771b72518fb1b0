// Reads groups files: Lotse's own format, kops' manifests, or both.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Problem } from '../problem.js';
import { isCidr, isIpv4 } from '../syntax/ip.js';
import { goBoolean, matching } from '../syntax/values.js';
import { readDocuments } from './documents.js';
import * as fields from './fields.js';
import { field, isMapping, labels, mapping, optional, read, reference } from './fields.js';
import { kopsPools, type Manifest } from './kops.js';
import { refusal, type Groups, type Images, type Pool } from './pool.js';
import { checkPools } from './rules.js';

export interface GroupsFile {
  name: string;
  bytes: Uint8Array;
}

const KOPS_KINDS: unknown[] = ['InstanceGroup', 'Cluster', 'SSHCredential'];

const subnet = optional(field(matching('an IPv4 range such as 10.0.1.0/24', (text) => isCidr(text) && isIpv4(text))));
const imageFields = {
  image: optional(reference),
  imagesForArch: optional(mapping({ amd64: optional(reference), arm64: optional(reference) })),
};

const poolSchema = mapping({
  name: field(fields.poolName),
  min: fields.size,
  max: fields.size,
  serverType: fields.serverType,
  location: fields.location,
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
}).transform(withImages);

const documentSchema = mapping({
  ...imageFields,
  defaultSubnetIPRange: subnet,
  fileOnly: optional(field(goBoolean)),
  pools: optional(z.array(z.unknown())),
}).transform(withImages);

/** `image` serves each architecture that `imagesForArch` leaves out. */
function withImages<T extends { image?: string; imagesForArch?: Images }>({ image, ...rest }: T): Omit<T, 'image'> {
  const { amd64 = image, arm64 = image } = rest.imagesForArch ?? {};
  return { ...rest, imagesForArch: (amd64 ?? arm64) ? { amd64, arm64 } : undefined };
}

/** `groups` is absent if anything was refused. */
export function readGroups(files: GroupsFile[]): { groups?: Groups; problems: Problem[] } {
  const problems: Problem[] = [];
  const groups: Groups = { file: files.map(({ name }) => name).join(', '), pools: [] };
  const manifests: Manifest[] = [];
  for (const { name: file, bytes } of files) {
    const result = readDocuments(bytes);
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
    const pool: Omit<Pool, 'file'> | undefined = read(poolSchema, entry, place, problems);
    if (pool) groups.pools.push({ ...pool, file });
  }
}
