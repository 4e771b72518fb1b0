import { randomBytes } from 'node:crypto';
import type { Budget } from '../cloud/budget.js';
import type { Fleet } from '../cloud/fleet.js';
import { Project, type Account } from '../cloud/project.js';
import { Certificates } from './certificates.js';
import { FloatingIps } from './floating-ips.js';
import { LoadBalancers } from './load-balancers.js';
import { Networks } from './networks.js';
import { PrimaryIps } from './primary-ips.js';
import { Servers } from './servers.js';

export interface ProjectConsole {
  /** The project's first token, for reading and writing. */
  token: string;
  addToken(options?: { token?: string; readOnly?: boolean }): string;
  revokeToken(token: string): void;
  budget: Pick<Budget, 'remaining' | 'set'>;
  servers: Servers;
  fleet: Fleet;
  networks: Networks;
  loadBalancers: LoadBalancers;
  certificates: Certificates;
  primaryIps: PrimaryIps;
  floatingIps: FloatingIps;
}

export function openProject(account: Account, name: string, firstToken?: string): ProjectConsole {
  const project = new Project(name, account);
  account.projects.push(project);
  const addToken: ProjectConsole['addToken'] = ({ token = randomBytes(32).toString('hex'), readOnly = false } = {}) => {
    project.tokens.set(token, { readOnly });
    return token;
  };
  return {
    token: addToken({ token: firstToken }),
    addToken,
    revokeToken: (token) => void project.tokens.delete(token),
    budget: project.budget,
    servers: new Servers(project),
    fleet: project.fleet,
    networks: new Networks(project),
    loadBalancers: new LoadBalancers(project),
    certificates: new Certificates(project),
    primaryIps: new PrimaryIps(project),
    floatingIps: new FloatingIps(project),
  };
}
