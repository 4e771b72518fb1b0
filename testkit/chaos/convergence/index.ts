// What must hold once the faults have stopped.
import type { Client } from '@temporalio/client';
import type { Node, Service } from '../../stack/index.js';
import { providerIdOf, routeName } from '../intent.js';
import { isReady } from '../machines.js';
import { configuredPool } from '../operations/autoscaler.js';
import type { Replica } from '../replicas.js';
import { isFenced, REPAIR_ANNOTATION } from '../rules/power.js';
import { poolDifferences } from './pool.js';
import { serviceDifferences } from './services.js';
import { compare, type State } from './state.js';

/** How the cluster and Hetzner differ from the intent. Empty once Lotse has converged. */
export async function differences(state: State, leader: Replica): Promise<string[]> {
  const { stack, intent } = state;
  const [nodes, services, pool] = await Promise.all([
    stack.kube.listNodes(),
    stack.kube.list<Service>('/api/v1/services'),
    configuredPool(stack),
  ]);
  const found = [
    ...nodeDifferences(state, nodes),
    ...routeDifferences(state),
    ...serviceDifferences(state, services),
    ...poolDifferences(state, nodes),
    ...compare('The autoscaler', pool, [
      `--nodes=${intent.pool.min}:${intent.pool.max}:cpx32:hel1:workers`,
      intent.pool.bootScript,
    ]),
  ];
  if (found.length > 0) return found;
  return leader
    .askTemporal((client) => workflowDifferences(state, services, client))
    .catch((error: unknown) => [String(error)]);
}

function nodeDifferences({ intent }: State, nodes: Node[]): string[] {
  const mayFence = nodes.filter((node) => !isReady(node)).length <= Math.ceil(nodes.length / 5);
  return [...intent.members].flatMap((member) => {
    if (member.server === 'gone') return [`Node ${member.name} outlives its server`];
    if (member.server === 'changing' || member.isOffByLotse) return [`The server of ${member.name} is left off`];
    const node = nodes.find(({ metadata }) => metadata?.uid === member.uid) ?? {};
    const { metadata, spec, status } = node;
    const isOff = member.server === 'off';
    const taints = spec?.taints?.flatMap(({ key }) => /^node\.cloudprovider\..*\/(.*)/.exec(key)?.[1] ?? []) ?? [];
    const network = status?.conditions?.filter(({ type }) => type === 'NetworkUnavailable') ?? [];
    const actual = [
      spec?.providerID ?? 'no provider ID',
      ...taints.map((taint) => `the ${taint} taint`),
      ...(isFenced(node) && (mayFence || !isOff) ? ['the out-of-service taint'] : []),
      ...(metadata?.annotations?.[REPAIR_ANNOTATION] && !isOff ? [REPAIR_ANNOTATION] : []),
      `Ready=${isReady(node)}`,
      ...network.map((condition) => `NetworkUnavailable=${condition.status}`),
    ];
    const wanted = [
      providerIdOf(member),
      `Ready=${!isOff}`,
      ...(isOff ? ['the shutdown taint'] : []),
      ...(isOff && mayFence ? ['the out-of-service taint'] : []),
      ...(member.kind === 'cloud' ? ['NetworkUnavailable=False'] : []),
    ];
    return compare(`Node ${member.name}`, actual, wanted);
  });
}

function routeDifferences({ stack: { sim, network }, intent, bystanders }: State): string[] {
  const wanted = [...intent.routes, ...bystanders.routes];
  const gateways = sim.servers.list().flatMap(({ private_net }) => private_net.map(({ ip }) => ip));
  // Routes have no labels. One to a live server, of a Node that no workflow remembers, looks like somebody else's.
  const routes = sim.networks
    .get(network.id)
    .routes.filter(
      (route) =>
        wanted.includes(routeName(route)) ||
        !intent.unrecordedCidrs.has(route.destination) ||
        !gateways.includes(route.gateway),
    );
  return compare('The network', routes.map(routeName), wanted);
}

async function workflowDifferences(
  { intent, bystanders }: State,
  services: Service[],
  client: Client,
): Promise<string[]> {
  const claimed = services.filter(
    ({ metadata, spec }) => spec?.type === 'LoadBalancer' || metadata?.finalizers?.length,
  );
  const wanted = [
    'sweep',
    'robot',
    'autoscaler',
    'pool/workers',
    ...[...intent.members].map(({ name }) => `node/${name}`),
    ...claimed.map(({ metadata }) => `service/default/${metadata?.name}`),
  ];
  const running: string[] = [];
  for await (const { workflowId } of client.workflow.list({
    query: "TaskQueue = 'lotse' AND ExecutionStatus = 'Running'",
  })) {
    const isSpare = !wanted.includes(workflowId);
    if (isSpare && (workflowId === `node/${bystanders.node.name}` || (await awaitsCreate(client, workflowId))))
      continue;
    running.push(workflowId);
  }
  return compare('Temporal', running, wanted);
}

/** A Service's workflow outlives it by a quarter of an hour, if a create that got no reply may yet arrive. */
async function awaitsCreate(client: Client, workflowId: string): Promise<boolean> {
  if (!workflowId.startsWith('service/')) return false;
  const status = await client.workflow.getHandle(workflowId).query<{ state: string; nextAttemptAt?: string }>('status');
  return status.state === 'ready' && status.nextAttemptAt !== undefined;
}
