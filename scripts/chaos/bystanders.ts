// What shares the project and the cluster with Lotse, and is none of its business.
import type { Stack } from '../stack/index.js';
import { routeName } from './intent.js';

/** Puts the end of the first page of 50 among the Nodes' servers. */
const OTHER_SERVERS = 46;

export interface Bystanders {
  routes: string[];
  loadBalancerId: number;
  node: { name: string; resourceVersion?: string };
}

export async function addBystanders({ sim, network, kube }: Stack): Promise<Bystanders> {
  for (let index = 0; index < OTHER_SERVERS; index++) sim.servers.add({ name: `other-${index}` });
  const router = sim.servers.add({ name: 'router', networks: [network.id] });
  const gateway = router.private_net[0]?.ip ?? '';
  const routes = ['0.0.0.0/0', '10.99.0.0/24', '10.244.200.0/24'].map((destination) => ({ destination, gateway }));
  for (const route of routes) sim.networks.addRoute(network.id, route);
  const { id } = sim.loadBalancers.add({
    name: 'terraform',
    services: [{ protocol: 'tcp', listen_port: 80, destination_port: 8080, proxyprotocol: false }],
    targets: [{ type: 'server', server: { id: router.id } }],
  });
  const name = 'elsewhere';
  const { metadata } = await kube.createNode(name, { providerID: 'aws:///i-1', ready: 'Unknown', tainted: false });
  return {
    routes: routes.map(routeName),
    loadBalancerId: id,
    node: { name, resourceVersion: metadata?.resourceVersion },
  };
}
