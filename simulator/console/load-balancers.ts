import type { Action } from '../cloud/actions.js';
import type { CheckFailure, Probe } from '../cloud/check-faults.js';
import { ConnectionStream, type StreamOptions } from '../cloud/connections.js';
import { withChecks } from '../cloud/health.js';
import type { ListenerRequest } from '../cloud/listeners.js';
import { loadBalancerOperations } from '../cloud/load-balancer-operations.js';
import {
  draftLoadBalancer,
  loadBalancers,
  removeLoadBalancer,
  type LoadBalancer,
  type LoadBalancerRequest,
} from '../cloud/load-balancers.js';
import type { Project } from '../cloud/project.js';
import type { HealthRule, LoadBalancerRecord, Resource } from '../cloud/records.js';
import type { TargetRequest } from '../cloud/targets.js';
import { Resources, type Ref } from './resources.js';

/** The body of `POST /load_balancers`, with an id and protection if wanted. By default an lb11 in fsn1. */
export interface LoadBalancerSeed extends Partial<LoadBalancerRequest> {
  name: string;
  id?: number;
  services?: ListenerRequest[];
  targets?: TargetRequest[];
  protection?: { delete: boolean };
}

export class LoadBalancers extends Resources<LoadBalancerRecord, LoadBalancer> {
  constructor(project: Project) {
    super(project, loadBalancers);
  }

  add(seed: LoadBalancerSeed): LoadBalancer {
    const location = seed.network_zone ? undefined : 'fsn1';
    const balancer = draftLoadBalancer(this.project, { load_balancer_type: 'lb11', location, ...seed });
    return this.store(
      { ...balancer, provisioned: true, checks: undefined, protection: { ...balancer.protection, ...seed.protection } },
      seed.id,
    );
  }

  update(ref: Ref, changes: Partial<Pick<Resource, 'name' | 'labels'>>): LoadBalancer {
    return this.edit(ref, (balancer) => this.relabel(balancer, changes));
  }

  /** Does what `POST /load_balancers/{id}/actions/<action>` does with `body`, under the same rules. */
  act(ref: Ref, action: keyof typeof loadBalancerOperations, body: object = {}): LoadBalancer {
    return this.edit(ref, (balancer) => loadBalancerOperations[action](this.project, balancer, body)());
  }

  /** Fails each health check for which `fails` is true, on every load balancer of the project, until cleared. */
  failChecks(
    fails: (probe: Probe) => boolean,
    failure: CheckFailure = { detail: 'layer4_no_connection' },
  ): { clear(): void } {
    const { project } = this;
    const fault = { fails, failure };
    withChecks(project, () => project.checkFaults.add(fault));
    return { clear: () => withChecks(project, () => project.checkFaults.delete(fault)) };
  }

  /** Sets what is reported, at once and whatever the checks say. */
  setHealth(ref: Ref, rule: HealthRule): LoadBalancer {
    return this.edit(ref, (balancer) => balancer.health.push(rule));
  }

  /** Starts counting the connections of clients. */
  connect(ref: Ref, options: StreamOptions = {}): ConnectionStream {
    return new ConnectionStream(this.project, this.record(ref).id, options);
  }

  /** Oldest first. */
  actions(ref: Ref): Action[] {
    return structuredClone(this.project.actions.of({ id: this.record(ref).id, type: 'load_balancer' }));
  }

  /** Also removes a protected one. */
  remove(ref: Ref): void {
    removeLoadBalancer(this.project, this.record(ref));
  }
}
