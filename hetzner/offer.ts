import { z } from 'zod';
import type { Project } from './project.js';
import type { Network } from './resources.js';

/** What servers a project can create, and where. */
export interface Offer {
  serverTypes: { name: string; locations: string[] }[];
  locations: string[];
  /** Absent unless a network is configured. */
  network?: Network;
}

const name = z.object({ name: z.string() }).transform((named) => named.name);
const serverTypeSchema = z.object({ name: z.string(), locations: z.array(name) });

export async function readOffer({ transport, network }: Project): Promise<Offer> {
  return {
    serverTypes: await transport.list('server_types', serverTypeSchema),
    locations: await transport.list('locations', name),
    network: await network?.get(Date.now()),
  };
}
