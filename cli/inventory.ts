// Reads what `lotse resources` and `lotse cleanup` work on.
import { readPricing, type Pricing } from '../hetzner/pricing.js';
import type { Project } from '../hetzner/project.js';
import { AutoscalerObjects } from '../kube/autoscaler.js';
import { ANY_AGE, monotonicNow } from '../lib/time.js';
import { RECORDS_CONFIG_MAP } from '../plan/pool/record.js';
import { quote, some } from '../plan/problem.js';
import { clusterIdsIn, listResources, type ProjectState, type Resource } from '../plan/resources/inventory.js';
import type { ClusterState } from '../plan/resources/users.js';
import { refusalOf, type Connections } from '../worker/connections.js';
import { readAll, SettingsError } from '../worker/settings/read.js';
import { variables } from '../worker/settings/variables.js';
import { withCluster, type ClusterOptions } from './cluster.js';
import { remark } from './output.js';
import { showProgress } from './progress.js';
import { openProject } from './project.js';

export interface InventoryOptions extends ClusterOptions {
  clusterId?: string;
}

export interface Inventory {
  project: Project;
  clusterId: string;
  currency?: string;
  resources: Resource[];
  /** Reads one resource afresh, at Hetzner first and then in Kubernetes. Undefined if it is gone or no longer ours. */
  reread: (resource: Resource) => Promise<Resource | undefined>;
}

type ReadCluster = () => Promise<ClusterState & { id: string }>;

export async function withInventory<T>(
  flags: string[],
  options: InventoryOptions,
  work: (inventory: Inventory) => Promise<T> | T,
): Promise<T> {
  const { clusterId } = options;
  if (clusterId === undefined) {
    return withCluster(flags, options, async (connections) =>
      work(await readInventory(connections.project(), () => readLiveCluster(connections))),
    );
  }
  // A mistyped option would end up among the flags, and be ignored.
  if (flags.length > 0) throw new Error(`--cluster-id takes no other flags, such as ${quote(flags[0] ?? '')}`);
  const gone = { id: clusterId, nodes: [], services: [], pools: [] };
  try {
    return await work(await readInventory(projectOfToken(), () => Promise.resolve(gone)));
  } catch (error) {
    const refusal = refusalOf(error);
    throw refusal ? new Error(refusal) : error;
  }
}

function projectOfToken(): Project {
  const errors: string[] = [];
  const { HCLOUD_TOKEN, HCLOUD_ENDPOINT } = variables;
  const given = readAll({ HCLOUD_TOKEN, HCLOUD_ENDPOINT }, process.env, errors);
  if (errors.length > 0) throw new SettingsError(errors);
  if (given.HCLOUD_TOKEN === undefined)
    throw new Error("HCLOUD_TOKEN is not set: give a token of the cluster's project");
  return openProject(given.HCLOUD_ENDPOINT, given.HCLOUD_TOKEN);
}

async function readLiveCluster({ cluster, settings }: Connections): ReturnType<ReadCluster> {
  // The cluster's own record says which pools exist. This command's settings may differ from the controller's.
  const objects = new AutoscalerObjects(cluster.api, settings.controllers.autoscaler?.namespace ?? 'kube-system');
  const [id, records] = await Promise.all([
    cluster.id.get(ANY_AGE),
    objects.configMap(RECORDS_CONFIG_MAP),
    cluster.nodes.refresh(),
    cluster.services.refresh(),
  ]);
  if (id === undefined) {
    throw new Error("this account may not get the Namespace kube-system, whose UID marks the cluster's resources");
  }
  const pools = records === 'forbidden' ? 'unknown' : Object.keys(records?.data ?? {});
  return { id, nodes: cluster.nodes.all, services: cluster.services.all, pools };
}

/** Hetzner is read first. The other way round, what a new Service got between the two readings would seem orphaned. */
async function readInventory(project: Project, readCluster: ReadCluster): Promise<Inventory> {
  showProgress('Listing servers, load balancers, Floating IPs and certificates');
  const pricing = readPricing(project.transport).catch(() => undefined);
  const state = await readProject(project, monotonicNow(), pricing);
  showProgress('Reading Nodes and Services');
  const cluster = await readCluster();
  const resources = listResources(state, cluster, Date.now());

  for (const { unreadable } of Object.values(inventoriesOf(project))) {
    for (const { error } of unreadable) remark(`Left out, because it cannot be read: ${error.message}`);
  }
  const others = clusterIdsIn(state).filter((id) => id !== cluster.id);
  if (others.length > 0) remark(`The project also has resources of other clusters: ${some(others, 20)}`);

  const reread: Inventory['reread'] = async ({ kind, id }) => {
    await inventoriesOf(project)[kind].reload(id);
    const fresh = await readProject(project, ANY_AGE, pricing);
    return listResources(fresh, await readCluster(), Date.now()).find((one) => one.kind === kind && one.id === id);
  };
  return { project, clusterId: cluster.id, currency: state.pricing?.currency, resources, reread };
}

async function readProject(
  project: Project,
  since: number,
  prices: Promise<Pricing | undefined>,
): Promise<ProjectState> {
  const [servers, loadBalancers, floatingIps, certificates, pricing] = await Promise.all([
    project.servers.all(since),
    project.loadBalancers.all(since),
    project.floatingIps.all(since),
    project.certificates.all(since),
    prices,
  ]);
  return { servers, loadBalancers, floatingIps, certificates, pricing };
}

function inventoriesOf(project: Project): Record<Resource['kind'], Pick<Project['servers'], 'reload' | 'unreadable'>> {
  const { servers, loadBalancers, floatingIps, certificates } = project;
  return { server: servers, 'load-balancer': loadBalancers, 'floating-ip': floatingIps, certificate: certificates };
}
