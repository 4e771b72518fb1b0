// The pods of one Service under `externalTrafficPolicy: Local`, without a kubelet: their EndpointSlice, and what
// kube-proxy would answer to the simulator's checks and connections.
import type { Probe } from '../../simulator/index.js';
import type { Stack } from './stack.js';

export interface Pod {
  node: string;
  /** `stopped`: it no longer answers, but its kubelet has yet to say so. `silent`: its Node is known to be dead. */
  state: 'ready' | 'terminating' | 'stopped' | 'silent';
  address: string;
}

export class LocalPods {
  private pods: Pod[] = [];
  private started = 0;
  private published: Promise<unknown> = Promise.resolve();

  /** `service` is in the namespace default. Its Nodes must have their servers' names. */
  constructor(
    private readonly stack: Pick<Stack, 'kube' | 'sim'>,
    private readonly service: string,
  ) {}

  get all(): Pod[] {
    return [...this.pods];
  }

  /** Makes the checks of the load balancer with this ID or name follow the pods, until cleared. */
  answerChecksOf(loadBalancer: number | string): { clear(): void } {
    return this.stack.sim.loadBalancers.failChecks((probe) => {
      if (![probe.loadBalancer.id, probe.loadBalancer.name].includes(loadBalancer)) return false;
      const isNodePort = probe.listener.health_check.port === probe.listener.destination_port;
      return isNodePort ? !this.answers(probe) : !this.has(probe, ['ready']);
    });
  }

  /** The node port falls back to terminating pods. The health port counts only ready ones. */
  readonly answers = (probe: Probe): boolean => this.has(probe, ['ready', 'terminating']);

  async start(...nodes: string[]): Promise<void> {
    this.pods.push(...nodes.map((node): Pod => ({ node, state: 'ready', address: `10.244.0.${++this.started}` })));
    await this.publish();
  }

  async set(pod: Pod, state: Pod['state']): Promise<void> {
    pod.state = state;
    await this.publish();
  }

  async remove(pod: Pod): Promise<void> {
    this.pods = this.pods.filter((one) => one !== pod);
    await this.publish();
  }

  private has({ server }: Probe, states: Pod['state'][]): boolean {
    return this.pods.some(({ node, state }) => node === server?.name && states.includes(state));
  }

  /** One write after the other, so that an older state cannot overtake a newer one. */
  private publish(): Promise<unknown> {
    const endpoints = this.pods.map(({ node, state, address }) => ({
      addresses: [address],
      nodeName: node,
      conditions: {
        ready: state === 'ready',
        serving: state !== 'silent',
        terminating: state === 'terminating' || state === 'stopped',
      },
    }));
    const metadata = { name: this.service, labels: { 'kubernetes.io/service-name': this.service } };
    const slice = {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata,
      addressType: 'IPv4',
      endpoints,
    };
    return (this.published = this.published.then(() => this.stack.kube.apply([slice])));
  }
}
