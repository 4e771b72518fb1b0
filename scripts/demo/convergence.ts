// Judges the cluster by what Kubernetes and Hetzner show, not by what Lotse says.
import { isDeepStrictEqual } from 'node:util';
import { isTainted, type Node, type Stack } from '../../testkit/stack/index.js';
import { note, table } from './print.js';

/** A Node, with what its server calls for. Both are absent while it has none. */
interface Member {
  node: Node;
  route?: string;
  target?: string;
}

async function members({ kube, sim }: Stack): Promise<Member[]> {
  return (await kube.listNodes()).map((node) => {
    const [scheme, id] = node.spec?.providerID?.split('://') ?? [];
    if (scheme === 'hrobot') return { node, target: sim.robot.get(Number(id))?.server_ip ?? undefined };
    const server = scheme === 'hcloud' ? sim.servers.find(Number(id)) : undefined;
    if (!server) return { node };
    return { node, route: `${node.spec?.podCIDR} via ${server.private_net[0]?.ip}`, target: `server ${server.id}` };
  });
}

function routes({ sim, network }: Stack): string[] {
  return sim.networks.get(network.id).routes.map(({ destination, gateway }) => `${destination} via ${gateway}`);
}

function targets({ sim }: Stack): string[] {
  return sim.loadBalancers
    .list()
    .flatMap((loadBalancer) => loadBalancer.targets)
    .flatMap((target) => (target.server ? `server ${target.server.id}` : (target.ip?.ip ?? [])));
}

/** What keeps the cluster from being converged. The Node named `excused` may still be tainted. */
export async function differences(stack: Stack, excused?: string): Promise<string[]> {
  const all = (await members(stack)).filter(({ node }) => !(node.metadata?.name === excused && isTainted(node)));
  const services = await stack.kube.listServices();
  const compare = (what: string, actual: string[], wanted: string[]): string[] =>
    isDeepStrictEqual(actual.sort(), wanted.sort()) ? [] : [`${what} are [${actual.join()}], not [${wanted.join()}]`];
  const wantedRoutes = all.flatMap(({ route }) => route ?? []);
  const wantedTargets = services.flatMap(() => all.flatMap(({ target }) => target ?? []));
  return [
    ...all
      .filter(({ node, target }) => isTainted(node) || !target)
      .map(({ node }) => `Node ${node.metadata?.name} is tainted or has no server`),
    ...services
      .filter(({ status }) => !status?.loadBalancer?.ingress)
      .map(({ metadata }) => `Service ${metadata?.name} has no address`),
    ...compare('The routes', routes(stack), wantedRoutes),
    ...compare('The targets', targets(stack), wantedTargets),
  ];
}

export async function showCluster(stack: Stack): Promise<void> {
  const ifAmong = (actual: string[], wanted = ''): string => (actual.includes(wanted) ? wanted : '-');
  const rows = (await members(stack)).map(({ node, route, target }) => [
    node.metadata?.name ?? '',
    isTainted(node) ? '(tainted)' : (node.spec?.providerID ?? ''),
    node.metadata?.labels?.['topology.kubernetes.io/zone'] ?? '-',
    ifAmong(routes(stack), route),
    ifAmong(targets(stack), target),
  ]);
  table(['NODE', 'PROVIDER ID', 'ZONE', 'ROUTE', 'TARGET'], rows);
  for (const { metadata, status } of await stack.kube.listServices()) {
    note(`Service ${metadata?.name} is at ${status?.loadBalancer?.ingress?.[0]?.ip ?? '(pending)'}`);
  }
}
