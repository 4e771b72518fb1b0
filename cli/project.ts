// A Hetzner project for a command that has a token and no cluster.
import { Project } from '../hetzner/project.js';
import { Transport } from '../hetzner/transport.js';
import { createLogger } from '../worker/log.js';

export function openProject(endpoint: string, token: string, network?: string): Project {
  const transport = new Transport(endpoint, token, createLogger('error', new Set([token]), 2));
  return new Project(transport, { network, listServersOnBursts: false });
}
