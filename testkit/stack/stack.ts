import {
  startSimulator,
  type Network,
  type Server,
  type ServerSeed,
  type Simulator,
  type SimulatorOptions,
} from '../../simulator/index.js';
import { findTool } from '../tools/find.js';
import { grantAccess, type AccessOptions, type ServiceAccount } from './access.js';
import { startCluster, type Cluster } from './cluster.js';
import type { Kube } from './kube.js';
import { createLotse, type Lotse, type LotseSettings } from './lotse.js';
import type { Node, NodeOptions } from './manifests.js';
import { clusterCidr, PodCidrs } from './pod-cidrs.js';
import { loopback, reservePort } from './ports.js';
import { startProxy, type TcpProxy } from './proxy.js';
import { withTeardown, type Teardown } from './teardown.js';
import { createTempDir } from './temp-dir.js';
import { startTemporal, type Temporal, type TemporalOptions } from './temporal.js';

export const taskQueue = 'lotse';

export interface StackOptions extends AccessOptions {
  /** Start no Temporal: Lotse runs its own. */
  embedded?: boolean;
  simulator?: Omit<SimulatorOptions, 'host'>;
  temporal?: TemporalOptions;
  /** Changes to Lotse's defaults, for every start. */
  lotse?: LotseSettings;
}

export interface JoinOptions extends NodeOptions {
  /** By default the server has the Node's name and is in the stack's network. */
  server?: Partial<ServerSeed>;
}

export interface Stack {
  sim: Simulator;
  /** As it was created. `sim.networks.get(network.id)` has its routes. */
  network: Network;
  cluster: Cluster;
  kube: Kube;
  /** Throws in an `embedded` stack. */
  readonly temporal: Temporal;
  /** Not started until asked. */
  lotse: Lotse;
  lotseKubeconfig: string;
  /** For `cluster.writeKubeconfig`. Undefined if Lotse is the admin. */
  serviceAccount: ServiceAccount | undefined;
  /** For the caller's own files; removed with the stack. */
  dir: string;
  /** Adds a server, and its tainted, Ready Node with the next free pod CIDR (`podCIDR: []` for none). */
  join(name: string, options?: JoinOptions): Promise<{ server: Server; node: Node }>;
  /** A proxy to a loopback port, such as `cluster.port` or `temporal.port`; closed with the stack. */
  proxy(targetPort: number): Promise<TcpProxy>;
  stop(): Promise<void>;
}

/** Starts the simulator, Kubernetes and Temporal on loopback, and prepares a Lotse that is pointed at them. */
export function startStack(options: StackOptions = {}): Promise<Stack> {
  return withTeardown(async (teardown) => {
    const dir = await createTempDir('stack');
    teardown.add(() => dir.remove());
    const sim = await startSimulator({ ...options.simulator, host: loopback });
    teardown.add(() => sim.close());
    const network = sim.networks.add({ name: 'cluster', ip_range: '10.0.0.0/16' });
    const [cluster, temporal] = await startServers(options, teardown);

    const serviceAccount = await grantAccess(cluster.kube, options);
    const lotseKubeconfig = await cluster.writeKubeconfig({ serviceAccount });
    const defaults = { env: await lotseEnvironment(sim, network, temporal), args: lotseFlags(lotseKubeconfig) };
    const lotse = await createLotse(dir.path, defaults, options.lotse ?? {});
    teardown.add(() => lotse.close());

    const { kube } = cluster;
    const podCidrs = new PodCidrs(kube);
    return {
      sim,
      network,
      cluster,
      kube,
      get temporal() {
        if (!temporal) throw new Error('An embedded stack has no Temporal: Lotse runs one on LOTSE_TEMPORAL_PORT');
        return temporal;
      },
      lotse,
      lotseKubeconfig,
      serviceAccount,
      dir: dir.path,
      join: (name, { server: seed, ...node } = {}) =>
        podCidrs.assign(node.podCIDR, async (podCIDR) => ({
          server: sim.servers.add({ name, networks: [network.id], ...seed }),
          node: await kube.createNode(name, { ...node, podCIDR }),
        })),
      async proxy(targetPort) {
        const proxy = await startProxy(targetPort);
        teardown.add(() => proxy.close());
        return proxy;
      },
      stop: teardown.run,
    };
  });
}

async function startServers(options: StackOptions, teardown: Teardown): Promise<[Cluster, Temporal | undefined]> {
  const starts = [
    startCluster(),
    options.embedded ? Promise.resolve(undefined) : startTemporal(options.temporal),
  ] as const;
  // If one fails, the other must still be closed.
  for (const result of await Promise.allSettled(starts)) {
    if (result.status === 'fulfilled') teardown.add(() => result.value?.close());
  }
  return Promise.all(starts);
}

async function lotseEnvironment(sim: Simulator, network: Network, temporal?: Temporal): Promise<NodeJS.ProcessEnv> {
  return {
    HCLOUD_TOKEN: sim.token,
    HCLOUD_ENDPOINT: sim.cloudUrl,
    ROBOT_ENDPOINT: sim.robotUrl,
    HCLOUD_NETWORK: String(network.id),
    HCLOUD_LOAD_BALANCERS_LOCATION: 'fsn1',
    LOTSE_TEMPORAL_BIN: await findTool('temporal'),
    ...(temporal
      ? { TEMPORAL_ADDRESS: temporal.address }
      : { LOTSE_TEMPORAL_PORT: String(await reservePort()), LOTSE_TEMPORAL_UI_PORT: String(await reservePort()) }),
  };
}

function lotseFlags(kubeconfig: string): string[] {
  return [
    `--kubeconfig=${kubeconfig}`,
    '--cloud-provider=hcloud',
    '--allow-untagged-cloud',
    '--leader-elect=false',
    `--cluster-cidr=${clusterCidr}`,
  ];
}
