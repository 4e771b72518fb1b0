// What shares the project and the cluster with Lotse, and is none of its business.
import type { LoadBalancer } from '../../simulator/index.js';
import type { Stack } from '../stack/index.js';
import { FOREIGN, HOST, INSTALLERS, routeName } from './intent.js';
import { ALLOW_LABEL, NODE_GROUP_LABEL } from './labels.js';

/** Puts the end of the first page of 50 among the Nodes' servers. */
const OTHER_SERVERS = 45;

export interface Bystanders {
  routes: string[];
  /** Another cluster's server, whose pool has the same name as this cluster's. */
  serverId: number;
  loadBalancerId: number;
  /** An empty load balancer, which a Service may adopt. */
  installersId: number;
  certificateId: number;
  /** A Floating IP on a server outside the cluster. */
  foreignAddressId: number;
  /** As it is without guests. */
  host: LoadBalancer;
  node: { name: string; resourceVersion?: string };
}

export async function addBystanders({ sim, network, kube }: Stack): Promise<Bystanders> {
  for (let index = 0; index < OTHER_SERVERS; index++) sim.servers.add({ name: `other-${index}` });
  const router = sim.servers.add({ name: 'router', networks: [network.id] });
  const gateway = router.private_net[0]?.ip ?? '';
  const routes = ['0.0.0.0/0', '10.99.0.0/24', '10.244.200.0/24'].map((destination) => ({ destination, gateway }));
  for (const route of routes) sim.networks.addRoute(network.id, route);
  const consent = { [ALLOW_LABEL]: 'default' };
  const addBalancer = (name: string, port: number, labels = {}): LoadBalancer =>
    sim.loadBalancers.add({
      name,
      labels,
      services: [{ protocol: 'tcp', listen_port: port, destination_port: port, proxyprotocol: false }],
      targets: [{ type: 'server', server: { id: router.id } }],
    });
  // These two are for Services to name.
  sim.floatingIps.add({ name: 'named', labels: consent });
  sim.robot.failovers.add({ server: sim.robot.add({ server_name: 'storage' }).server_number, holder: null });
  const name = 'elsewhere';
  const { metadata } = await kube.createNode(name, { providerID: 'aws:///i-1', ready: 'Unknown', tainted: false });
  return {
    routes: routes.map(routeName),
    serverId: sim.servers.add({ name: 'stranger', labels: { [NODE_GROUP_LABEL]: 'workers' } }).id,
    loadBalancerId: addBalancer(FOREIGN, 80).id,
    installersId: sim.loadBalancers.add({ name: INSTALLERS }).id,
    certificateId: sim.certificates.add({ name: 'terraform', type: 'managed' }).id,
    foreignAddressId: sim.floatingIps.add({ name: 'foreign', server: router.id }).id,
    host: addBalancer(HOST, 6443, consent),
    node: { name, resourceVersion: metadata?.resourceVersion },
  };
}
