import { z } from 'zod';
import { LookUps } from './look-ups.js';
import type { Project } from './project.js';
import type { Records } from './records.js';
import { labelsSchema, type Network } from './resources.js';
import { serverTypeSchema, type ServerType } from './server-types.js';
import { monotonicNow } from '../lib/time.js';

const NODE_GROUP_LABEL = 'hcloud/node-group';

/** What servers a project can create, and where. */
export interface Offer {
  readAt: number;
  serverTypes: ServerType[];
  /** The names of server types whose record cannot be read. */
  unreadableTypes: string[];
  locations: string[];
  /** The values of the label `hcloud/node-group` among the project's servers. */
  nodeGroups: string[];
  /** Absent unless a network is configured. */
  network?: Network;
}

const catalogues = new LookUps<Records<ServerType>>();

export function serverTypesOf(project: Project, since: number): Promise<Records<ServerType>> {
  return catalogues.get(project, 'server_types', since, () => project.transport.list('server_types', serverTypeSchema));
}

export async function readOffer(project: Project): Promise<Offer> {
  const { transport, network } = project;
  const types = await serverTypesOf(project, monotonicNow());
  const locations = await transport.list('locations', z.object({ name: z.string() }));
  const query = { label_selector: NODE_GROUP_LABEL };
  const members = await transport.list('servers', z.object({ labels: labelsSchema }), { query });
  return {
    readAt: Date.now(),
    serverTypes: types.values,
    unreadableTypes: types.unreadable.flatMap(({ name }) => name ?? []),
    locations: locations.values.map(({ name }) => name),
    nodeGroups: [...new Set(members.values.flatMap(({ labels }) => labels[NODE_GROUP_LABEL] ?? []))],
    network: await network?.get(monotonicNow()),
  };
}
