// Images, firewalls, placement groups and SSH keys. They can be read, and only a test adds them.
import type { Endpoints } from './call.js';
import { ApiError, invalid } from './errors.js';
import { listReply } from './listing.js';
import type { Project } from './project.js';
import type { Image, Resource } from './records.js';

export function viewImage(project: Project, image: Image): Image & Record<string, unknown> {
  const isDeleted = !project.fleet.images.includes(image);
  return {
    ...image,
    status: 'available',
    description: image.name ?? 'snapshot',
    image_size: null,
    disk_size: 5,
    created_from: null,
    bound_to: null,
    os_flavor: 'unknown',
    os_version: null,
    protection: { delete: false },
    deprecated: null,
    deleted: isDeleted ? image.created : null,
  };
}

/** A name stands for one image of each architecture. */
export function chooseImage(project: Project, reference: number | string, architecture: Image['architecture']): Image {
  const image = project.fleet.images.find(
    (one) => one.architecture === architecture && (one.name === reference || String(one.id) === String(reference)),
  );
  if (!image) throw invalid('image', `there is no image ${reference} for ${architecture}`);
  return image;
}

export function membersOfGroup(project: Project, placementGroup: number): number[] {
  return project.servers.all().flatMap((server) => (server.placementGroup === placementGroup ? server.id : []));
}

function viewPlacementGroup(project: Project, group: Resource): object {
  return { ...group, type: 'spread', servers: membersOfGroup(project, group.id) };
}

function found<Item extends { id: number }>(items: Item[], id: number, kind: string): Item {
  const item = items.find((one) => one.id === id);
  if (!item) throw new ApiError('not_found', `${kind} not found`);
  return item;
}

export const fleetEndpoints: Endpoints = {
  'GET /images': (call) => {
    const passes = (image: Image): boolean =>
      (['type', 'architecture'] as const).every((field) => call.request.query[field]?.includes(image[field]) ?? true);
    const listed = call.project.fleet.images
      .filter(passes)
      .map((image) => ({ ...image, name: image.name ?? '', image }));
    return listReply(call, 'images', listed, ({ image }) => viewImage(call.project, image));
  },
  'GET /images/{id}': ({ project, id }) => ({
    status: 200,
    body: { image: viewImage(project, found(project.fleet.images, id, 'image')) },
  }),
  'GET /firewalls': (call) =>
    listReply(call, 'firewalls', call.project.fleet.firewalls, (one) => ({ ...one, rules: [], applied_to: [] })),
  'GET /ssh_keys': (call) =>
    listReply(call, 'ssh_keys', call.project.fleet.sshKeys, (one) => ({ ...one, fingerprint: '', public_key: '' })),
  'GET /placement_groups': (call) =>
    listReply(call, 'placement_groups', call.project.fleet.placementGroups, (one) =>
      viewPlacementGroup(call.project, one),
    ),
  'GET /placement_groups/{id}': ({ project, id }) => ({
    status: 200,
    body: { placement_group: viewPlacementGroup(project, found(project.fleet.placementGroups, id, 'placement group')) },
  }),
};
