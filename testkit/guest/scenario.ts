// From a tainted Node to an upgraded Lotse, as an operator would go about it.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import type { V1Pod } from '@kubernetes/client-node';
import type { Simulator } from '../../simulator/index.js';
import { checkout } from '../../scripts/image/host.js';
import { isTainted, type Kube } from '../stack/kube.js';
import { clusterCIDR, networkRange, nodeIP, nodeName, ports } from './addresses.js';
import { cniPod, webPod } from './pods.js';

export interface World {
  kube: Kube;
  sim: Simulator;
  /** These two give the standard output, and reject unless the program exits 0. */
  helm: (args: string[]) => Promise<string>;
  kubectl: (args: string[]) => Promise<string>;
  /** Waits for `check` to give something truthy, and reports `claim` as true. */
  until: <T>(claim: string, check: () => T | false | undefined | Promise<T | false | undefined>) => Promise<T>;
}

const chart = ['lotse', join(checkout, 'chart'), '--namespace=kube-system'];

export async function runScenario(world: World): Promise<void> {
  const network = world.sim.networks.add({ name: 'my-network', ip_range: networkRange });
  const server = world.sim.servers.add({ name: nodeName, networks: [{ network: network.id, ip: nodeIP }] });
  await install(world, server.id, network.id);
  await serve(world, server.id);
  await rotateToken(world);
  await upgrade(world);
  await deletePod(world);
}

async function install(world: World, serverId: number, networkId: number): Promise<void> {
  const { kube, sim, helm, until } = world;
  await until('the kubelet registers its Node, tainted', async () => isTainted(await kube.getNode(nodeName)));
  await putSecret(kube, sim.token);
  const values = [
    ...['networking.enabled=true', `networking.clusterCIDR=${clusterCIDR}`, 'env.HCLOUD_LOAD_BALANCERS_LOCATION=fsn1'],
    ...[`env.HCLOUD_ENDPOINT=${sim.cloudUrl}`, `env.ROBOT_ENDPOINT=${sim.robotUrl}`],
    // Emulation is some twenty times slower than a server, and could stall a renewal for longer than the default allows.
    ...['args.leader-elect-lease-duration=60s', 'args.leader-elect-renew-deadline=45s'],
  ];
  await helm(['install', ...chart, ...values.map((value) => `--set=${value}`)]);

  const node = await until('Lotse initialises the Node', async () => {
    const current = await kube.getNode(nodeName);
    return !isTainted(current) && current;
  });
  assert.equal(node.spec?.providerID, `hcloud://${serverId}`);
  await until('the Node has its private address', async () =>
    (await kube.getNode(nodeName))?.status?.addresses?.some(
      (one) => one.type === 'InternalIP' && one.address === nodeIP,
    ),
  );
  await until('its pod range is routed', async () => (await conditionOf(kube, 'NetworkUnavailable')) === 'False');
  assert.deepEqual(sim.networks.get(networkId).routes, [{ destination: node.spec.podCIDR, gateway: nodeIP }]);
  await until('the pod passes its probes', () => readyPod(kube));
  assert.equal(await conditionOf(kube, 'Ready'), 'False', 'all this must happen before there is a CNI');
}

async function serve({ kube, sim, until }: World, serverId: number): Promise<void> {
  await kube.apply([webPod]);
  const port = { port: 80, targetPort: 8080, nodePort: ports.nodePort };
  await kube.createService('web', { ports: [port], spec: { selector: { app: 'web' } } });
  const balancer = await until('a Service gets a load balancer with the Node as its target', async () => {
    const ip = (await kube.getService('web'))?.status?.loadBalancer?.ingress?.[0]?.ip;
    const isIt = (target: { server?: { id: number } }): boolean => target.server?.id === serverId;
    return sim.loadBalancers.list().find((one) => one.public_net.ipv4.ip === ip && one.targets.some(isIt));
  });
  // The simulator forwards no traffic, so this plays the load balancer's part.
  const url = `http://${nodeIP}:${balancer.services[0]?.destination_port}`;
  await until("the load balancer's destination port leads to the Service's pod", () =>
    fetch(url, { signal: AbortSignal.timeout(5_000) }).then(
      async (response) => (await response.text()) === 'hello\n',
      () => false,
    ),
  );
}

async function rotateToken(world: World): Promise<void> {
  const { kube, sim } = world;
  const pod = await world.until('the pod is ready', () => readyPod(kube));
  await putSecret(kube, sim.addToken());
  sim.revokeToken(sim.token);
  await changeService(world, 'it follows a rotated Secret', 'least_connections');
  await assertNoRestart(world, pod);
}

async function upgrade({ kube, helm, until }: World): Promise<void> {
  await kube.apply([cniPod((await kube.getNode(nodeName))?.spec?.podCIDR ?? '')]);
  await until('a CNI makes the Node Ready', async () => (await conditionOf(kube, 'Ready')) === 'True');
  await helm(['upgrade', ...chart, '--reuse-values', '--set=hostNetwork=false,persistence.hostPath=/var/lib/lotse']);
  await until('an upgrade moves Lotse to the pod network and a host path', async () => {
    const pod = await readyPod(kube);
    return pod !== undefined && !pod.spec?.hostNetwork;
  });
}

async function deletePod(world: World): Promise<void> {
  const { kube, sim, kubectl, until } = world;
  const inPod = (command: string): Promise<string | undefined> =>
    kubectl(['--namespace=kube-system', 'exec', 'deployment/lotse', '--', ...command.split(' ')]).catch(
      () => undefined,
    );
  const firstRun = async (): Promise<string | undefined> =>
    /"firstRunId": "(.+)"/.exec((await inPod(`temporal workflow describe -w node/${nodeName} -o json`)) ?? '')?.[1];
  const atHetzner = (): unknown => [sim.networks.list(), sim.loadBalancers.list().map(({ id }) => id)];

  const run = await until("Temporal's CLI works in the pod", firstRun);
  const before = atHetzner();
  const old = await until('the pod is ready', () => readyPod(kube));
  await assertNoRestart(world, old);
  await kube.delete(`/api/v1/namespaces/kube-system/pods/${old.metadata?.name}`);
  const pod = await until('a deleted pod is replaced', async () => {
    const next = await readyPod(kube);
    return next?.metadata?.uid !== old.metadata?.uid && next;
  });
  await changeService(world, 'its successor works', 'round_robin');
  assert.deepEqual(atHetzner(), before);
  assert.equal(await until("it has the Node's workflow", firstRun), run, "Temporal's database must outlast the pod");
  await until('`lotse history` knows what the first pod wrote', async () =>
    (await inPod('lotse history'))?.includes('initialise as'),
  );
  console.log(await inPod('lotse doctor'));
  console.log(await until('`lotse status` exits 0 in the pod', () => inPod('lotse status')));
  await assertNoRestart(world, pod);
}

async function changeService({ kube, sim, until }: World, claim: string, algorithm: string): Promise<void> {
  const annotations = { 'load-balancer.hetzner.cloud/algorithm-type': algorithm };
  await kube.patchService('web', { metadata: { annotations } });
  await until(claim, () => sim.loadBalancers.list()[0]?.algorithm.type === algorithm);
}

async function putSecret(kube: Kube, token: string): Promise<void> {
  const data = { token: btoa(token), network: btoa('my-network') };
  await kube.apply([
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'hcloud', namespace: 'kube-system' }, data },
  ]);
}

async function conditionOf(kube: Kube, type: string): Promise<string | undefined> {
  return (await kube.getNode(nodeName))?.status?.conditions?.find((one) => one.type === type)?.status;
}

const lotsePods = (kube: Kube): Promise<V1Pod[]> => kube.list('/api/v1/namespaces/kube-system/pods');

async function readyPod(kube: Kube): Promise<V1Pod | undefined> {
  const pods = await lotsePods(kube);
  return pods.find(({ metadata, status }) => !metadata?.deletionTimestamp && status?.containerStatuses?.[0]?.ready);
}

async function assertNoRestart({ kube }: World, pod: V1Pod): Promise<void> {
  const current = (await lotsePods(kube)).find(({ metadata }) => metadata?.uid === pod.metadata?.uid);
  assert.equal(current?.status?.containerStatuses?.[0]?.restartCount, 0, `${pod.metadata?.name} must not restart`);
}
