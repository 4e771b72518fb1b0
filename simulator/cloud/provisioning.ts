// Creating a server, attaching it to a subnet, and rebuilding it.
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { findAttachment, requireRoom } from './attachments.js';
import type { Endpoints } from './call.js';
import { choose, idOrName } from './catalog.js';
import { ApiError, invalid, overLimit, parse } from './errors.js';
import { chooseImage, membersOfGroup } from './fleet-endpoints.js';
import { labelsSchema } from './labels.js';
import { requireUnlocked, setStatus } from './power.js';
import { assignablePrimaryIp } from './primary-ips.js';
import type { Project } from './project.js';
import type { ServerRecord } from './records.js';
import { hostName, newAddress, servers } from './servers.js';

const maxUserDataBytes = 32 * 1024;
const placementGroupSize = 10;

const userData = z
  .string()
  .refine((data) => Buffer.byteLength(data) <= maxUserDataBytes, 'is over 32 KiB')
  .optional();

const createSchema = z.object({
  name: hostName,
  server_type: idOrName,
  image: idOrName,
  location: idOrName.default('fsn1'),
  start_after_create: z.boolean().default(true),
  user_data: userData,
  labels: labelsSchema.optional(),
  networks: z.array(z.int()).max(3).default([]),
  ssh_keys: z.array(idOrName).default([]),
  firewalls: z.array(z.object({ firewall: z.int() })).default([]),
  placement_group: z.int().nullish(),
  public_net: z
    .object({
      enable_ipv4: z.boolean().default(true),
      enable_ipv6: z.boolean().default(true),
      ipv4: z.int().nullish(),
      ipv6: z.int().nullish(),
    })
    .prefault({}),
});

function draftServer(project: Project, request: z.output<typeof createSchema>): ServerRecord {
  const { fleet, account } = project;
  const type = choose(account.catalog.serverTypes, request.server_type, 'server_type');
  const location = choose(account.catalog.locations, request.location, 'location');
  const offer = type.locations.find(({ id }) => id === location.id);
  if (!offer) throw invalid('server_type', `is not offered in ${location.name}`);
  if (!offer.available || fleet.isSoldOut(type.name, location.name))
    throw new ApiError('resource_unavailable', `${type.name} is unavailable in ${location.name}`);
  if (project.servers.all().length >= fleet.maxServers) throw overLimit('server');

  const placementGroup = request.placement_group
    ? choose(fleet.placementGroups, request.placement_group, 'placement_group').id
    : undefined;
  // The code that users report. Hetzner documents none.
  if (placementGroup && membersOfGroup(project, placementGroup).length >= placementGroupSize)
    throw new ApiError('service_error', 'placement group contains already 10 servers');

  const address = (family: 'ipv4' | 'ipv6'): ServerRecord['ipv4'] => {
    if (!request.public_net[`enable_${family}`]) return null;
    const id = request.public_net[family];
    return id ? { id, ip: assignablePrimaryIp(project, id, family, location).ip } : newAddress(project, family);
  };
  const [ipv4, ipv6] = [address('ipv4'), address('ipv6')];
  const privateNet = [...new Set(request.networks)].map((id) => {
    requireRoom(project, id);
    return { ...findAttachment(project, project.networks.get(id), location), alias_ips: [] };
  });
  if (request.start_after_create && !ipv4 && !ipv6 && privateNet.length === 0) {
    throw invalid('public_net', 'a server needs a network interface to start');
  }
  return {
    ...project.identity(project.servers, request.name, request.labels),
    status: 'initializing',
    type,
    location,
    ipv4,
    ipv6,
    privateNet,
    image: chooseImage(project, request.image, type.architecture),
    userData: request.user_data,
    isUnbooted: true,
    sshKeys: request.ssh_keys.map((key) => choose(fleet.sshKeys, key, 'ssh_keys').id),
    firewalls: request.firewalls.map(({ firewall }) => choose(fleet.firewalls, firewall, 'firewalls').id),
    placementGroup,
    extra: {},
  };
}

/** Its prefix lets a test look for it in logs and histories. */
function rootPassword({ sshKeys = [] }: ServerRecord): string | null {
  return sshKeys.length > 0 ? null : `root-password-${randomBytes(6).toString('hex')}`;
}

export const provisioningEndpoints: Endpoints = {
  'POST /servers': (call) => {
    const { project } = call;
    const request = parse(createSchema, call.body);
    const server = draftServer(project, request);
    const error = project.fleet.failedCreations.shift();
    const starts = request.start_after_create && !error;
    const onEnd = (): void => setStatus(project, server, starts ? 'running' : 'off');
    const subject = { id: server.id, type: 'server' };
    const action = call.act({ command: 'create_server', subject, error, onEnd }, () => project.servers.add(server));
    const next_actions = starts ? [project.actions.start({ command: 'start_server', subject })] : [];
    const body = { server: servers.view(project, server), action, next_actions, root_password: rootPassword(server) };
    return { status: 201, body };
  },

  'POST /servers/{id}/actions/attach_to_network': (call) => {
    const { project } = call;
    const server = project.servers.get(call.id);
    const subject = { id: server.id, type: 'server' };
    const schema = z.object({ network: z.int(), ip: z.string().optional(), ip_range: z.string().optional() });
    const { network, ...wanted } = parse(schema, call.body);
    call.requireIdle(subject, 'locked');
    if (server.privateNet.some((one) => one.network === network))
      throw new ApiError('server_already_attached', 'the server is already attached to the network');
    requireRoom(project, network);
    const attachment = findAttachment(project, project.networks.get(network), server.location, wanted);
    const attach = (): void => void server.privateNet.push({ ...attachment, alias_ips: [] });
    return { status: 201, body: { action: call.act({ command: 'attach_to_network', subject }, attach) } };
  },

  'POST /servers/{id}/actions/rebuild': (call) => {
    const { project } = call;
    const server = project.servers.get(call.id);
    const subject = { id: server.id, type: 'server' };
    const request = parse(z.object({ image: idOrName, user_data: userData }), call.body);
    const image = chooseImage(project, request.image, server.type.architecture);
    if (server.protected) throw new ApiError('protected', 'the server is protected against a rebuild');
    requireUnlocked(server);
    call.requireIdle(subject, 'locked');
    const onEnd = (): void => setStatus(project, server, 'running');
    const action = call.act({ command: 'rebuild_server', subject, onEnd }, () => {
      Object.assign(server, { image, userData: request.user_data ?? server.userData, isUnbooted: true });
      setStatus(project, server, 'rebuilding');
    });
    return { status: 201, body: { action, root_password: rootPassword(server) } };
  },
};
