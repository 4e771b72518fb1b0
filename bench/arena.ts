// One API server and one simulator, with the means to set a scene on them and to time it.
import { pino } from 'pino';
import { KubeApi } from '../kube/api.js';
import { Cluster } from '../kube/cluster.js';
import { loadKubeConfig } from '../kube/config.js';
import { isUninitialized } from '../plan/node/marks.js';
import { poolValues } from '../testkit/pools/groups.js';
import { startStack, waitFor, type Stack } from '../testkit/stack/index.js';
import type { NodeOptions } from '../testkit/stack/manifests.js';
import type { Contender } from './contender.js';

export const REALISTIC = { latencyMs: 30, actionMs: 500 };
export const INSTANT = { latencyMs: 0, actionMs: 0 };

const PATIENCE = { timeoutMs: 240_000, intervalMs: 5 };
/** Longer than any gap between the requests of one piece of work, in either controller. */
const QUIET_MS = 3000;

export class Arena {
  private readonly stopping = new AbortController();
  /** Watches, since polling a thousand Nodes would load the machine that is being measured. */
  readonly seen: Cluster;

  private constructor(readonly stack: Stack) {
    this.seen = new Cluster(
      new KubeApi(loadKubeConfig({ kubeconfig: stack.cluster.kubeconfig }, {})),
      pino({ enabled: false }),
    );
    void this.seen.nodes.watch(this.stopping.signal);
    void this.seen.services.watch(this.stopping.signal);
  }

  static async open(): Promise<Arena> {
    // Only the working tree has to send bodies that fit Hetzner's API description, and the tests see to that.
    const simulator = { maxNetworkMembers: 2000, maxLoadBalancers: 200, checkBodies: false };
    // Only the permissions come from these. The features stay off unless a scenario sets their variables.
    const chartValues = { ...poolValues, repair: { enabled: true } };
    return new Arena(await startStack({ embedded: true, simulator, chartValues }));
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await this.stack.stop();
  }

  pace(timings: typeof REALISTIC): void {
    Object.assign(this.stack.sim.settings, timings);
  }

  /** Starts counting requests, with a full budget. */
  startCounting(): void {
    this.stack.sim.log.clear();
    this.stack.sim.budget.set({ remaining: 3600 });
  }

  get requests(): number {
    return this.stack.sim.log.requests().length;
  }

  get routes(): number {
    return this.stack.sim.networks.get(this.stack.network.id).routes.length;
  }

  addServers(prefix: string, count: number): string[] {
    const { sim, network } = this.stack;
    return Array.from(
      { length: count },
      (_, n) => sim.servers.add({ name: `${prefix}-${n}`, networks: [network.id] }).name,
    );
  }

  /** Registers the Nodes at once, and waits until none is tainted. */
  async join(names: string[], options: (index: number) => NodeOptions = () => ({})): Promise<void> {
    const queue = [...names.entries()];
    const register = async (): Promise<void> => {
      for (let next = queue.shift(); next; next = queue.shift())
        await this.stack.kube.createNode(next[1], options(next[0]));
    };
    await Promise.all(Array.from({ length: 20 }, register));
    await this.until('the taints to go', () =>
      names.map((name) => this.seen.nodes.get(name)).every((node) => node && !isUninitialized(node)),
    );
  }

  /** Starts a controller, and proves it ready with a Node that comes and goes. */
  async warmUp(contender: Contender, env?: NodeJS.ProcessEnv): Promise<void> {
    await contender.start(env);
    const [name = ''] = this.addServers('warm-up', 1);
    await this.join([name]);
    await this.stack.kube.deleteNode(name);
    await this.quiet();
    this.stack.sim.servers.remove(name);
  }

  async until(what: string, check: () => boolean, intervalMs: number = PATIENCE.intervalMs): Promise<void> {
    await waitFor(what, check, { ...PATIENCE, intervalMs });
  }

  /** Waits until Hetzner has had no request for a while. */
  async quiet(): Promise<void> {
    const calledAt = Date.now();
    const busyAt = (): number => Math.max(calledAt, this.stack.sim.log.requests().at(-1)?.time ?? 0);
    await this.until('Hetzner to be left alone', () => Date.now() - busyAt() >= QUIET_MS, 100);
  }

  /** Deletes every Service, and waits until the controller has cleaned up after them. */
  async removeServices(): Promise<void> {
    const { kube, sim } = this.stack;
    const services = await kube.listServices();
    for (const { metadata } of services) await kube.deleteService(metadata?.name ?? '');
    await this.until('no load balancer', () => sim.loadBalancers.list().length === 0, 100);
    await this.until('no Service', () => this.seen.services.all.every(({ ingress }) => ingress.length === 0), 100);
    if (services.length > 0) await this.quiet();
  }

  /** So that a replica with leader election stands by. */
  async holdLease(): Promise<void> {
    await this.stack.kube.apply([
      {
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { name: 'cloud-controller-manager', namespace: 'kube-system' },
        spec: { holderIdentity: 'benchmark', leaseDurationSeconds: 3600 },
      },
    ]);
  }

  /** Leaves both sides empty for the next controller. */
  async clear(): Promise<void> {
    const { kube, sim, network } = this.stack;
    for (const { metadata } of await kube.listServices()) {
      await kube.patchService(metadata?.name ?? '', { metadata: { finalizers: null } });
      await kube.deleteService(metadata?.name ?? '');
    }
    await kube.delete('/api/v1/nodes');
    for (const kind of [sim.loadBalancers, sim.certificates, sim.servers])
      for (const { id } of kind.list()) kind.remove(id);
    sim.networks.edit(network.id, (stored) => (stored.routes = []));
    this.startCounting();
  }
}

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}
