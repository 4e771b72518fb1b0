// `lotse doctor`: gathers the facts that plan/checkup/ judges. It writes nothing, and does not call Robot.
import { Observer } from '../activities/service/observe.js';
import { confirmProject, evidenceOf } from '../activities/project-check.js';
import { readLedger, ROBOT_LEASE } from '../activities/robot/lease.js';
import { isCloudError } from '../hetzner/errors.js';
import type { Server } from '../hetzner/resources.js';
import { isPermitted, listHostPods, listWorkloads } from '../kube/inspect.js';
import { Lease } from '../kube/lease.js';
import { NODE_LEASE_NAMESPACE } from '../kube/node-leases.js';
import { messageOf } from '../lib/errors.js';
import { ANY_AGE, monotonicNow } from '../lib/time.js';
import { withPriority } from '../lib/work.js';
import { usesAddresses } from '../plan/service/spec.js';
import { addressUsersOf, announcerRequirements, judgeAddresses } from '../plan/checkup/addresses.js';
import { judgeAnswering } from '../plan/checkup/answering.js';
import { judgeClusterCidr, judgeLimits, judgeNetwork, judgeRobot, judgeToken } from '../plan/checkup/hetzner.js';
import {
  heartbeatRequirements,
  judgeHccm,
  judgeKubelets,
  judgePermissions,
  requirements,
  type Requirement,
} from '../plan/checkup/kubernetes.js';
import { judgeEmbeddedTemporal, judgeOutsideTemporal } from '../plan/checkup/temporal.js';
import { fail, faultsOr, ok, warn, type Verdict } from '../plan/checkup/verdict.js';
import { OWNER_LABEL } from '../plan/service/labels.js';
import { refusalOf, type Connections } from '../worker/connections.js';
import { checkProgram } from '../worker/embedded-temporal.js';
import type { TemporalSettings } from '../worker/settings/temporal.js';
import { isWritable } from '../worker/state-dir.js';
import { createClient, hasSearchAttributes, ping } from '../worker/temporal-client.js';

export interface Diagnosis extends Verdict {
  check: string;
}

export async function checkup(connections: Connections): Promise<Diagnosis[]> {
  const { settings, cluster } = connections;
  const results = await Promise.all([
    diagnose('settings', () => faultsOr('Valid', settings.warnings.map(warn))),
    diagnose('rbac', () => checkPermissions(connections)),
    settings.controllers.observe
      ? []
      : diagnose('hccm', async () => judgeHccm(await listWorkloads(cluster.api, 'kube-system'))),
    diagnose('temporal', () => checkTemporal(settings.temporal)),
    checkCloud(connections),
    settings.robot ? diagnose('robot', () => checkRobot(connections)) : [],
  ]);
  return results.flat();
}

/** A check that breaks down fails, and keeps no other from running. */
async function diagnose(check: string, judge: () => Promise<Verdict[]> | Verdict[]): Promise<Diagnosis[]> {
  try {
    return (await judge()).map((verdict) => ({ check, ...verdict }));
  } catch (error) {
    const cure = isCloudError(error, 'unreachable', 'http_error', 'bad_reply')
      ? 'check HCLOUD_ENDPOINT, DNS and the way to the internet'
      : 'try again once that is mended';
    return [{ check, ...fail(refusalOf(error) ?? `Cannot be checked (${messageOf(error)}): ${cure}`) }];
  }
}

async function checkPermissions({ settings, cluster }: Connections): Promise<Verdict[]> {
  const { controllers, election, robot, leaseNamespace } = settings;
  const required = requirements({
    ...controllers,
    routes: controllers.routes !== undefined,
    loadBalancers: controllers.loadBalancers !== undefined,
    leaseNamespace,
    leases: [election?.name, robot && ROBOT_LEASE].filter((name) => name !== undefined),
  });
  return judgePermissions(await deniedOf(required, cluster));
}

async function deniedOf(required: Requirement[], { api }: Connections['cluster']): Promise<Requirement[]> {
  const answers = await Promise.all(required.map((one) => isPermitted(api, one)));
  return required.filter((_, index) => !answers[index]);
}

async function checkTemporal(settings: TemporalSettings): Promise<Verdict[]> {
  const { address, namespace } = settings;
  if (address === undefined) {
    const { stateDir } = settings.embedded;
    return judgeEmbeddedTemporal({ programErrors: checkProgram(settings), stateDir, isWritable: isWritable(stateDir) });
  }
  const client = createClient(address, settings);
  const error = await ping(client).then(() => undefined, messageOf);
  const isSearchable = error === undefined && (await hasSearchAttributes(client));
  return judgeOutsideTemporal({ address, namespace, error, isSearchable });
}

async function checkCloud(connections: Connections): Promise<Diagnosis[]> {
  const { settings, cluster } = connections;
  const project = connections.project();
  const { routes } = settings.controllers;
  const kubernetes = await diagnose('kubernetes', async () => {
    await Promise.all([cluster.nodes.refresh(), settings.controllers.loadBalancers && cluster.services.refresh()]);
    const { length } = cluster.nodes.all;
    return [ok(`Answers, and has ${length} ${length === 1 ? 'Node' : 'Nodes'}`)];
  });
  const nodes = cluster.nodes.all;
  if (cluster.nodes.isLoaded) kubernetes.push(...(await diagnose('kubelets', () => judgeKubelets(nodes))));

  let servers: Server[] | undefined;
  const token = await diagnose('token', async () => {
    // Urgent, or a budget that is nearly spent would hold back the very check that reports it.
    servers = await withPriority('urgent', () => project.servers.all(monotonicNow()));
    const clients = { controllers: settings.controllers, cluster, project: connections.project };
    await withPriority('urgent', () => confirmProject(clients));
    return judgeToken(evidenceOf(clients));
  });
  if (!servers) return [...kubernetes, ...token];

  const attachment = await diagnose('network', async () => {
    const network = await project.network?.get(ANY_AGE);
    return network ? judgeNetwork(network, nodes, servers ?? []) : [ok('HCLOUD_NETWORK is not set, so none is used')];
  });
  const network = project.network?.last;
  const cidr =
    routes && network ? await diagnose('cluster-cidr', () => judgeClusterCidr(routes.clusterCidr, network, nodes)) : [];
  const limits = await diagnose('limits', async () => {
    const uids = new Set<string | undefined>(cluster.services.all.map(({ uid }) => uid));
    return judgeLimits({
      loadBalancers: await withPriority('urgent', () => project.loadBalancers.all(monotonicNow())),
      isOurs: ({ labels }) => uids.has(labels[OWNER_LABEL]),
      budget: project.transport.budget,
      network,
      routesOn: routes !== undefined,
    });
  });
  const addresses = await diagnose('addresses', () => checkAddresses(connections));
  return [...kubernetes, ...token, ...attachment, ...cidr, ...limits, ...addresses];
}

/** Says nothing, and asks nothing, unless a Service uses a Floating or failover IP. */
async function checkAddresses({ settings: { controllers, robot }, cluster, project }: Connections): Promise<Verdict[]> {
  if (!controllers.loadBalancers) return [];
  const observer = new Observer({ controllers, cluster, project }, controllers.loadBalancers);
  await Promise.all(observer.world.specs.filter(usesAddresses).map((spec) => observer.load(spec, ANY_AGE)));
  const { world } = observer;
  const users = addressUsersOf(world);
  const heartbeats = users.length > 0 ? heartbeatRequirements(NODE_LEASE_NAMESPACE) : [];
  const denied = await deniedOf([...announcerRequirements(world), ...heartbeats], cluster);
  return [
    ...(denied.length > 0 ? judgePermissions(denied) : []),
    ...judgeAddresses(world, !!robot),
    ...judgeAnswering(users, cluster.nodes.all, users.length > 0 ? await listHostPods(cluster.api) : undefined),
  ];
}

async function checkRobot({ settings, credentials, cluster }: Connections): Promise<Verdict[]> {
  const lease = await new Lease(cluster.api, settings.leaseNamespace, ROBOT_LEASE).read();
  return judgeRobot(readLedger(lease), credentials.robot.fingerprint, Date.now());
}
