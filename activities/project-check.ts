// Gathers what plan/project.ts judges a token or a Robot account by.
import type { Project } from '../hetzner/project.js';
import { ANY_AGE, MINUTE, monotonicNow } from '../lib/time.js';
import { showsAddresses } from '../plan/service/address/address.js';
import { isHandled } from '../plan/service/spec.js';
import type { Problem } from '../plan/problem.js';
import {
  explainDistrust,
  isTrusted,
  judgeAccount,
  judgeProject,
  type ProjectEvidence,
  type Standing,
} from '../plan/project.js';
import type { Clients } from './context.js';

/** A token never changes its project, so a proof stays valid. If the only load balancer is deleted, it is made again. */
const proved = new WeakSet<Project>();

/** Whether "gone" and "missing" may be believed, going by what has been read so far. */
export function isProjectConfirmed(clients: Clients): boolean {
  return isTrusted(standingOf(clients));
}

/** The same, but it looks for proof before it says no. */
export async function confirmProject(clients: Clients): Promise<boolean> {
  const { cluster, project } = clients;
  const since = monotonicNow() - MINUTE;
  if (!isProjectConfirmed(clients)) await project().servers.all(since);
  if (!isProjectConfirmed(clients)) await Promise.all([project().loadBalancers.all(since), cluster.id.get(ANY_AGE)]);
  return isProjectConfirmed(clients);
}

/** Whether a server that is found by name may well be another cluster's. */
export async function isProjectRefuted(clients: Clients): Promise<boolean> {
  return standingOf(clients) === 'refuted' && !(await confirmProject(clients));
}

/** The cause and the cure, for a project that is not confirmed. */
export function whyUnconfirmed(clients: Clients): Problem {
  return explainDistrust(evidenceOf(clients));
}

/** `seen` holds the numbers of the servers that Robot's credentials have shown. */
export function isAccountConfirmed({ cluster }: Clients, seen: number[]): boolean {
  return judgeAccount(cluster.nodes.all, seen) === 'proved';
}

export function isAccountRefuted({ cluster }: Clients, seen: number[]): boolean {
  return judgeAccount(cluster.nodes.all, seen) === 'refuted';
}

export function evidenceOf({ cluster, controllers: { loadBalancers: policy }, project }: Clients): ProjectEvidence {
  const { servers, loadBalancers } = project();
  return {
    nodes: cluster.nodes.all,
    services: policy
      ? cluster.services.all.filter((service) => isHandled(service, policy) && !showsAddresses(service))
      : [],
    clusterId: cluster.id.last,
    seenServers: servers.seen,
    servers: servers.known,
    loadBalancers: loadBalancers.known,
  };
}

function standingOf(clients: Clients): Standing {
  const project = clients.project();
  const standing = proved.has(project) ? 'proved' : judgeProject(evidenceOf(clients));
  if (standing === 'proved') proved.add(project);
  return standing;
}
