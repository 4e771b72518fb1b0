// Creates, rebuilds and deletes the servers of pools. A reply may hold a root password, which no schema here lets through.
import { z } from 'zod';
import { MINUTE, monotonicNow } from '../lib/time.js';
import { actionSchema } from './actions.js';
import { CloudError, isCloudError } from './errors.js';
import { LookUps } from './look-ups.js';
import type { Project } from './project.js';
import { requireReadable } from './records.js';
import { imageSchema, serverSchema, type Image, type Labels, type Server } from './resources.js';

export interface NewServer {
  name: string;
  serverType: string;
  location: string;
  image: number;
  bootScript: string;
  labels: Labels;
  /** These three are IDs or names. */
  sshKeys?: string[];
  firewalls?: string[];
  placementGroup?: string;
  publicIPv4?: boolean;
  publicIPv6?: boolean;
  network?: Attachment;
}

export interface Attachment {
  id: number;
  subnet?: string;
}

type Guard = () => void;

/** Writing a large snapshot to a disk takes minutes. */
const IMAGE_PATIENCE = 15 * MINUTE;
/** How long the ID of a firewall or placement group is remembered, so that the servers of one batch share a look-up. */
const ID_HOLDS = 10 * MINUTE;
const PLACEMENT_GROUP_SIZE = 10;

const ids = new LookUps<number>();
const images = new LookUps<Image | undefined>();

export function imageFor(
  project: Project,
  reference: string,
  architecture: 'x86' | 'arm',
  since: number,
): Promise<Image | undefined> {
  return images.get(project, `${architecture}/${reference}`, since, () => findImage(project, reference, architecture));
}

/** As the autoscaler reads it: an ID, a name, or else a label selector for the newest snapshot. */
async function findImage(
  { transport }: Project,
  reference: string,
  architecture: 'x86' | 'arm',
): Promise<Image | undefined> {
  if (isId(reference))
    return requireReadable(await transport.find({ path: `/images/${reference}` }, 'image', imageSchema))[0];
  const newest = async (filter: Record<string, string>): Promise<Image | undefined> => {
    const query = { ...filter, architecture, status: 'available', sort: 'created:desc', per_page: 1 };
    return (await transport.send({ path: '/images', query }, z.object({ images: z.array(imageSchema) }))).images[0];
  };
  const named = /^[\w.-]+$/.test(reference) ? await newest({ name: reference }) : undefined;
  return (
    named ??
    newest({ type: 'snapshot', label_selector: reference }).catch((error: unknown) => {
      if (isCloudError(error, 'invalid_input')) return undefined;
      throw error;
    })
  );
}

/** Resolves once the server runs. If it fails after Hetzner's 201, `project.servers` has the server that is left. */
export async function createServer(project: Project, wanted: NewServer, guard: Guard): Promise<void> {
  const {
    name,
    serverType,
    location,
    image,
    bootScript,
    labels,
    sshKeys,
    firewalls = [],
    placementGroup,
    network,
  } = wanted;
  // Creation cannot choose a subnet, so such a server is created off, attached, and then started.
  const isAttachedLater = network?.subnet !== undefined;
  const body = {
    name,
    server_type: serverType,
    location,
    image: String(image),
    user_data: bootScript,
    labels,
    ssh_keys: sshKeys,
    firewalls: await Promise.all(firewalls.map(async (one) => ({ firewall: await idOf(project, 'firewalls', one) }))),
    placement_group: placementGroup && (await idOf(project, 'placement_groups', placementGroup)),
    public_net: { enable_ipv4: wanted.publicIPv4 ?? true, enable_ipv6: wanted.publicIPv6 ?? true },
    networks: network && !isAttachedLater ? [network.id] : [],
    start_after_create: !isAttachedLater,
  };
  const sentAt = monotonicNow();
  const { server, action, next_actions } = await project.transport.send(
    { method: 'POST', path: '/servers', body, guard, secret: bootScript },
    z.object({
      server: serverSchema(() => false),
      action: actionSchema,
      next_actions: z.array(actionSchema).default([]),
    }),
  );
  project.servers.remember(server.id, server, sentAt);
  // Placement can fail after the 201, in any of these.
  await Promise.all([action, ...next_actions].map((one) => project.actions.finish(one, IMAGE_PATIENCE)));
  if (isAttachedLater) await attachAndStart(project, server, network, guard);
  project.servers.remember(server.id, { ...server, status: 'running' }, sentAt);
}

/** Finishes a creation that was interrupted. */
export async function startServer(
  project: Project,
  server: Server,
  network: Attachment | undefined,
  guard: Guard,
): Promise<void> {
  await attachAndStart(project, server, network, guard);
  await project.servers.reload(server.id);
}

/** Erases the server's disk. */
export async function rebuildServer(
  project: Project,
  server: Server,
  { image, bootScript }: { image: Image; bootScript: string },
  guard: Guard,
): Promise<void> {
  const body = { image: String(image.id), user_data: bootScript };
  const sentAt = monotonicNow();
  await project.write(
    { path: `/servers/${server.id}/actions/rebuild`, body, guard, secret: bootScript },
    IMAGE_PATIENCE,
  );
  project.servers.remember(server.id, { ...server, image }, sentAt);
}

export async function deleteServer(project: Project, id: number, guard: Guard): Promise<void> {
  await project.write({ method: 'DELETE', path: `/servers/${id}`, guard }).catch((error: unknown) => {
    // An earlier request whose reply was lost has done it.
    if (!isCloudError(error, 'not_found') || error.isOfRead) throw error;
  });
  project.servers.remember(id, undefined);
}

/** Hetzner replaces all labels at once, so `server` must have been read just before. */
export async function addServerLabels(project: Project, server: Server, labels: Labels, guard: Guard): Promise<void> {
  const body = { labels: { ...server.labels, ...labels } };
  const sentAt = monotonicNow();
  await project.write({ method: 'PUT', path: `/servers/${server.id}`, body, guard });
  project.servers.remember(server.id, { ...server, ...body }, sentAt);
}

/** Hetzner has no error code of its own for this. */
export async function isPlacementGroupFull(project: Project, reference: string): Promise<boolean> {
  const path = `/placement_groups/${await idOf(project, 'placement_groups', reference)}`;
  const schema = z.object({ placement_group: z.object({ servers: z.array(z.number()) }) });
  return (await project.transport.send({ path }, schema)).placement_group.servers.length >= PLACEMENT_GROUP_SIZE;
}

async function attachAndStart(
  project: Project,
  server: Server,
  network: Attachment | undefined,
  guard: Guard,
): Promise<void> {
  const actions = `/servers/${server.id}/actions`;
  if (network && !server.networks.some(({ id }) => id === network.id)) {
    const body = { network: network.id, ip_range: network.subnet };
    await project.write({ path: `${actions}/attach_to_network`, body, guard });
  }
  await project.write({ path: `${actions}/poweron`, body: {}, guard });
}

async function idOf(project: Project, kind: 'firewalls' | 'placement_groups', reference: string): Promise<number> {
  if (isId(reference)) return Number(reference);
  const lookUp = async (): Promise<number> => {
    const query = { name: reference };
    const [found] = requireReadable(await project.transport.list(kind, z.object({ id: z.number() }), { query }));
    if (found) return found.id;
    throw new CloudError(
      'not_found',
      `the project has no ${JSON.stringify(reference)} among its ${kind.replace('_', ' ')}`,
      404,
    );
  };
  return ids.get(project, `${kind}/${reference}`, monotonicNow() - ID_HOLDS, lookUp);
}

function isId(reference: string): boolean {
  return /^\d+$/.test(reference);
}
