import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Wake } from '../activities/context.js';
import type { Cluster } from '../kube/cluster.js';
import type { Node, Service } from '../kube/objects.js';
import { pause } from '../lib/time.js';
import { nodeWorkflowId, parseWorkflowId, serviceWorkflowId } from '../lib/workflow-ids.js';
import { FINALIZER, followsEndpoints, isHandled, parseSpec, wantsLoadBalancer } from '../plan/load-balancer/spec.js';
import { isUninitialized } from '../plan/node/marks.js';
import type { LoadBalancerPolicy } from '../plan/policy.js';
import {
  needsPassAtStart,
  nodeChangeMatters,
  nodeInputs,
  serviceChangeMatters,
  serviceInputs,
  succeeds,
} from './relevance.js';
import { Waker } from './waker.js';

export interface StarterOptions {
  cluster: Cluster;
  client: Client;
  log: Logger;
  /** Absent while load balancers are off. */
  policy?: LoadBalancerPolicy;
  /** Stands for the settings and credentials that bear on a type of workflow. It holds no secret. */
  settingsRevision: (workflowType: string) => string;
}

/** Watches Nodes and Services, and wakes their workflows. */
export class Starter {
  readonly wake: Wake;

  constructor(
    private readonly options: StarterOptions,
    private readonly stop: AbortSignal,
  ) {
    const subjects = { revision: (id: string) => this.revision(id), isPressing: (id: string) => this.isNewNode(id) };
    this.wake = new Waker(options.client, subjects, options.log, stop).wake;
  }

  /** Resolves once the cluster is known. The watches go on until `stop`. */
  async start(): Promise<void> {
    const { cluster, policy } = this.options;
    const stores = policy ? [cluster.nodes, cluster.services] : [cluster.nodes];
    for (const store of stores) void store.watch(this.stop);
    while (!stores.every(({ isLoaded }) => isLoaded) && !this.stop.aborted) await pause(10);

    this.followNodes();
    if (policy) this.followServices(policy);
  }

  private followNodes(): void {
    const { cluster } = this.options;
    const wake = ({ name }: Node): void => this.wake(nodeWorkflowId(name), 'change');
    cluster.nodes.onChange((before, after) => {
      if (after) {
        if (nodeChangeMatters(before, after, cluster.isSettingAddresses(after))) wake(after);
      } else if (before) {
        [before, ...cluster.nodes.all.filter((node) => succeeds(node, before))].forEach(wake);
      }
    });
    for (const { name } of cluster.nodes.all.filter(needsPassAtStart)) this.wake(nodeWorkflowId(name), 'drift');
  }

  private followServices(policy: LoadBalancerPolicy): void {
    const { services, endpointSlices } = this.options.cluster;
    const needsEndpoints = (service: Service | undefined): boolean =>
      service !== undefined && isHandled(service, policy) && followsEndpoints(parseSpec(service, policy));
    const watchEndpointsFor = (service: Service | undefined): void => {
      if (endpointSlices.aliveAt === undefined && needsEndpoints(service)) void endpointSlices.watch(this.stop);
    };

    services.onChange((before, after) => {
      const handled = [after, before].find((service) => service && isHandled(service, policy));
      if (handled && serviceChangeMatters(before, after)) this.wake(serviceWorkflowId(handled.key), 'change');
      watchEndpointsFor(after);
    });
    endpointSlices.onChange((before, after) => {
      const key = (after ?? before)?.service ?? '';
      const hasMoved = !isDeepStrictEqual(before?.readyNodes ?? [], after?.readyNodes ?? []);
      if (hasMoved && needsEndpoints(services.get(key))) this.wake(serviceWorkflowId(key), 'drift');
    });
    for (const service of services.all.filter((one) => isHandled(one, policy))) {
      const isSettled =
        wantsLoadBalancer(service, policy) && service.finalizers.includes(FINALIZER) && service.ingress.length > 0;
      if (!isSettled) this.wake(serviceWorkflowId(service.key), 'drift');
      watchEndpointsFor(service);
    }
  }

  private isNewNode(workflowId: string): boolean {
    const { type, key } = parseWorkflowId(workflowId);
    const node = type === 'node' ? this.options.cluster.nodes.get(key) : undefined;
    return node !== undefined && isUninitialized(node);
  }

  /** Lets a workflow that is waiting out a failure tell, even after a restart, whether anything has changed since. */
  private revision(workflowId: string): string {
    const { cluster, settingsRevision } = this.options;
    const { type, key } = parseWorkflowId(workflowId);
    const node = type === 'node' ? cluster.nodes.get(key) : undefined;
    const service = type === 'service' ? cluster.services.get(key) : undefined;
    const inputs = [settingsRevision(type), node && nodeInputs(node), service && serviceInputs(service)];
    return createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 12);
  }
}
