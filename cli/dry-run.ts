// `lotse plan`: the sweep's survey and the autoscaler's, without Temporal and without a single write.
import type { Clients } from '../activities/context.js';
import { findMachine } from '../activities/node/find-machine.js';
import type { RobotSnapshot, RobotView } from '../activities/robot/view.js';
import type { Finding } from '../activities/kind.js';
import { kinds } from '../activities/kinds.js';
import { pausesOf, readKubeSystem } from '../activities/pause.js';
import { surveyCluster } from '../activities/sweep/survey.js';
import type { Location } from '../hetzner/locations.js';
import { readPricing, type Pricing } from '../hetzner/pricing.js';
import type { Project } from '../hetzner/project.js';
import { clusterOf } from '../kube/config.js';
import { ANY_AGE, monotonicNow } from '../lib/time.js';
import type { Service } from '../kube/objects.js';
import { nodeHandback, serviceHandback, settingsHandback } from '../plan/handback.js';
import { orphans } from '../plan/service/load-balancer/ownership.js';
import { CLUSTER_LABEL, OWNER_LABEL } from '../plan/service/labels.js';
import type { World } from '../plan/service/world.js';
import { pauseOn } from '../plan/pause.js';
import { describeHold } from '../plan/robot-ledger.js';
import { effectsOf, type Effects } from '../plan/what-if/effects.js';
import { createdBy, type Created } from '../plan/what-if/new-load-balancer.js';
import type { Connections } from '../worker/connections.js';
import { pretendApplied, type Edits } from './edits.js';
import { showProgress } from './progress.js';
import { readRobot } from './robot-list.js';

export interface ExplainedChange extends Effects {
  description: string;
  removal: boolean;
  creates?: Created;
}

export interface DryRun {
  cluster: { context: string; server?: string };
  /** Only those with a change or a problem. */
  objects: (Pick<Finding, 'kind' | 'key' | 'problems'> & { changes: ExplainedChange[] })[];
  /** The objects from the files, such as `service/shop/web`, that would be blocked, or could not be planned. */
  refused: string[];
  /** Of the monthly prices, if there are any. */
  currency?: string;
  /** `certain` is false where the load balancer may be another cluster's. */
  orphans: { id: number; name: string; certain: boolean }[];
  /** What a return to HCCM would mishandle. */
  handback: { object: string; message: string }[];
  warnings: string[];
}

export async function dryRun(connections: Connections, edits?: Edits): Promise<DryRun> {
  const { settings, cluster, project } = connections;
  const { controllers } = settings;
  showProgress('Reading Nodes and Services');
  await Promise.all([
    cluster.nodes.refresh(),
    controllers.loadBalancers && cluster.services.refresh(),
    cluster.id.get(monotonicNow()),
    readKubeSystem(connections),
  ]);
  const { services: given = [], warnings: editWarnings = [] } = edits ? pretendApplied(cluster, edits) : {};
  if (given.length > 0 && !controllers.loadBalancers)
    editWarnings.push('Load balancers are switched off, so no Service is planned');
  showProgress(
    `Reading Hetzner, and planning ${cluster.nodes.all.length} Nodes and ${cluster.services.all.length} Services`,
  );
  const robot = await readRobot(connections);
  const clients: Clients = {
    controllers: { ...controllers, cacheMaxAge: Infinity, observe: undefined },
    cluster,
    project,
    robot: robot && viewOf(robot),
  };
  const scope = { priority: 'normal', looksAhead: true, groupsFile: edits?.groupsFile } as const;
  const { findings, world, problems } = await surveyCluster(clients, kinds, scope);
  const failure = problems.find(({ severity }) => severity === 'failed');
  if (failure) throw new Error(failure.message);

  const notes = (object: string, messages: string[]): DryRun['handback'] =>
    messages.map((message) => ({ object, message }));
  const handback = notes(
    'settings',
    settingsHandback(controllers.nodes, !!controllers.routes, controllers.loadBalancers?.defaults),
  );
  for (const node of cluster.nodes.all) {
    const match = await findMachine(clients, node, false);
    const machine = match && 'machine' in match ? match.machine : undefined;
    handback.push(
      ...notes(`node/${node.name}`, nodeHandback(node, machine, !!controllers.routes, project().network?.last)),
    );
  }
  for (const spec of world?.specs ?? [])
    handback.push(...notes(`service/${spec.service.key}`, serviceHandback(spec, (world as World).policy)));

  const { locations, pricing } = findings.some(movesMoney) ? await readPriceContext(project()) : {};
  const explain = ({ key, changes }: Finding): ExplainedChange[] => {
    const service = cluster.services.get(key);
    const plan = changes.flatMap(({ change }) => change ?? []);
    return changes.map(({ description, removal, change, monthlyPrice }) => ({
      description,
      removal,
      monthlyPrice: monthlyPrice && { from: monthlyPrice.from ?? null, to: monthlyPrice.to ?? null },
      creates: change && world && createdBy(change, world.nodes),
      ...(change && service && world && effectsOf(change, plan, service, { ...world, locations }, pricing)),
    }));
  };

  return {
    cluster: clusterOf(settings.kubeConfig),
    currency: pricing?.currency,
    refused: refusedAmong(findings, given, edits?.groupsFile !== undefined),
    objects: findings
      .filter(({ changes, problems }) => changes.length + problems.length > 0)
      .map((one) => ({ kind: one.kind, key: one.key, changes: explain(one), problems: one.problems })),
    orphans: world ? findOrphans(world, findings) : [],
    handback,
    warnings: [
      ...settings.warnings,
      ...editWarnings,
      // Orphaned load balancers have a section of their own.
      ...problems.filter(({ reason }) => reason !== 'OrphanedLoadBalancer').map(({ message }) => message),
      ...[pauseOn('Namespace', pausesOf(clients).kubeSystem)?.message ?? []].flat(),
      ...(robot?.hold ? [`Robot Nodes are not planned for: ${describeHold(robot.hold)}`] : []),
    ],
  };
}

function refusedAmong(findings: Finding[], given: Service[], hasGroupsFile: boolean): string[] {
  const keys = new Set(given.map(({ key }) => key));
  return findings
    .filter(({ kind, key }) =>
      kind === 'Service' ? keys.has(key) : hasGroupsFile && ['Pool', 'Autoscaler'].includes(kind),
    )
    .filter(({ problems }) => problems.some(({ severity }) => severity === 'blocked' || severity === 'failed'))
    .map(({ workflowId }) => workflowId);
}

function movesMoney({ changes }: Finding): boolean {
  const kinds = ['create', 'changeType', 'delete', 'createAddress', 'deleteAddress'];
  return changes.some(({ change, monthlyPrice }) => monthlyPrice ?? kinds.includes(change?.kind ?? ''));
}

/** A plan is of use without these too. */
async function readPriceContext(project: Project): Promise<{ locations?: Location[]; pricing?: Pricing }> {
  const [locations, pricing] = await Promise.all([
    project.locations.get(ANY_AGE).catch(() => undefined),
    readPricing(project.transport).catch(() => undefined),
  ]);
  return { locations, pricing };
}

function findOrphans(world: World, findings: Finding[]): DryRun['orphans'] {
  const certain = orphans(world);
  return world.loadBalancers
    .filter(({ id }) => !findings.some(({ loadBalancer }) => loadBalancer?.id === id))
    .filter((one) => {
      const owner = one.labels[OWNER_LABEL];
      return (
        certain.includes(one) || (owner !== undefined && !(CLUSTER_LABEL in one.labels) && !world.serviceWithUid(owner))
      );
    })
    .map((one) => ({ id: one.id, name: one.name, certain: certain.includes(one) }));
}

function viewOf(snapshot: RobotSnapshot): RobotView {
  const wait = snapshot.hold ?? { cause: 'lotse plan asks Robot only for its list', until: Date.now() };
  return {
    last: snapshot,
    snapshot: () => Promise.resolve(snapshot),
    ask: () => Promise.resolve({ kind: 'unknown', wait }),
  };
}
