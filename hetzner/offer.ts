import { z } from 'zod';
import type { Project } from './project.js';
import { labelsSchema, type Network } from './resources.js';
import { monotonicNow } from '../lib/time.js';

const NODE_GROUP_LABEL = 'hcloud/node-group';

/** A server type in one location. */
export interface Availability {
  location: string;
  /** False while Hetzner has none to give, which passes. */
  inStock: boolean;
  /** Set once the type is deprecated there. From then on it is gone for good. */
  unavailableAfter?: number;
}

/** What servers a project can create, and where. */
export interface Offer {
  readAt: number;
  serverTypes: { name: string; locations: Availability[] }[];
  /** The names of server types whose record cannot be read. */
  unreadableTypes: string[];
  locations: string[];
  /** The values of the label `hcloud/node-group` among the project's servers. */
  nodeGroups: string[];
  /** Absent unless a network is configured. */
  network?: Network;
}

const availabilitySchema: z.ZodType<Availability> = z
  .object({
    name: z.string(),
    available: z.boolean().nullish(),
    deprecation: z.object({ unavailable_after: z.string().transform(Date.parse).pipe(z.number()) }).nullish(),
  })
  .transform(({ name, available, deprecation }) => ({
    location: name,
    inStock: available ?? true,
    unavailableAfter: deprecation?.unavailable_after,
  }));

const serverTypeSchema = z.object({ name: z.string(), locations: z.array(availabilitySchema) });

export async function readOffer({ transport, network }: Project): Promise<Offer> {
  const types = await transport.list('server_types', serverTypeSchema);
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
