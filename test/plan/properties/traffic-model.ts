// One Service on the in-memory project, with a clock and Hetzner's health checks. Every pass starts from the Service's
// record alone, as it would after `kill -9` with an empty Temporal.
import type { Listener, LoadBalancer, Target } from '../../../hetzner/load-balancer.js';
import type { EndpointSlice, Node } from '../../../kube/objects.js';
import { describeChange, isServiceChange } from '../../../plan/service/changes.js';
import { planService } from '../../../plan/service/plan.js';
import { service } from '../load-balancer/fixtures.js';
import { node, server } from '../node/fixtures.js';
import { converge, worldOf, type State } from './balancer-model.js';

export interface Probe {
  server: number;
  isPrivate: boolean;
  loadBalancer: LoadBalancer;
  listener: Listener;
}

export const MINUTE = 60_000;
const sideOf = (id: number) => (id <= 2 ? 'left' : 'right');

/** Nodes n1 and n2 are on the left, n3 and n4 on the right. lb11 takes three targets. */
export class Site {
  /** Hetzner's writes since the last edit, and those after which the published port had no healthy target. */
  writes: string[] = [];
  readonly gaps: string[] = [];
  readonly state: State;
  private fails: (probe: Probe) => boolean = () => false;
  private now = 0;

  constructor(
    private annotations: Record<string, string> = {},
    { keepLastTargets, isLocal }: { keepLastTargets?: boolean; isLocal?: boolean } = {},
  ) {
    const nodes = [1, 2, 3, 4].map((id) =>
      node({ name: `n${id}`, providerId: `hcloud://${id}`, labels: { side: sideOf(id) } }),
    );
    const lookUp = (id: number) => server({ id, labels: { side: sideOf(id) } });
    this.state = {
      services: [service({}, isLocal ? { healthCheckNodePort: 32000 } : {})],
      nodes,
      loadBalancers: [],
      lastId: 0,
    };
    this.state.world = { now: 0, server: lookUp, policy: { ...worldOf(this.state).policy, keepLastTargets } };
    this.edit({ 'node-selector': 'side=left', ...annotations }).pass(2 * MINUTE);
    this.writes = [];
    this.state.onChange = (change) => {
      if (!isServiceChange(change)) this.writes.push(describeChange(change));
      if (this.healthy.length === 0) this.gaps.push(describeChange(change));
    };
  }

  get published(): LoadBalancer {
    return this.state.loadBalancers.find(({ ipv4 }) => ipv4.ip === this.state.services[0]!.ingress[0]?.ip)!;
  }

  /** The servers that are healthy behind the published address. */
  get healthy(): number[] {
    const checks = this.published?.targets.flatMap(({ health = [] }) => health) ?? [];
    return checks.filter(({ status }) => status === 'healthy').map(({ server }) => server ?? 0);
  }

  /** Such as "1", "2 private" and "side=left". */
  get targets(): string[] {
    const name = (target: Target) =>
      target.kind === 'server' ? target.id : target.kind === 'ip' ? target.ip : target.selector;
    return this.published.targets
      .map((one) => `${name(one)}${one.kind !== 'ip' && one.private ? ' private' : ''}`)
      .sort();
  }

  get plan() {
    const world = worldOf(this.state);
    return planService(world.specs[0]!, world);
  }

  get record() {
    return worldOf(this.state).specs[0]!.record;
  }

  get reasons(): string[] {
    return this.plan.problems.map(({ reason }) => reason);
  }

  /** Null removes an annotation. */
  edit(changes: Record<string, string | null>): this {
    const entries = Object.entries({ ...this.annotations, ...changes });
    this.annotations = Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
    this.state.services[0] = { ...this.state.services[0]!, annotations: service(this.annotations).annotations };
    this.writes = [];
    converge(this.state);
    return this;
  }

  /** A Node joins on the left. Robot's servers are 6 and 7. */
  join(id: number): this {
    const providerId = `${id > 5 ? 'hrobot' : 'hcloud'}://${id}`;
    this.state.nodes.push(node({ name: `n${id}`, providerId, labels: { side: 'left' } }));
    return this.edit({});
  }

  /** The Service's ready pods, all on n1. */
  running(...readyPods: string[]): this {
    this.state.world!.endpointSlices = () => [{ readyPods, readyNodes: ['n1'], servingNodes: ['n1'] } as EndpointSlice];
    converge(this.state);
    return this;
  }

  /** The IDs of the Nodes with a ready pod, and of those whose pod is terminating but still answers. */
  podsOn(ready: number[], terminating: number[] = []): this {
    const names = (ids: number[]) => ids.map((id) => `n${id}`);
    const slice = { readyNodes: names(ready), servingNodes: names([...ready, ...terminating]) } as EndpointSlice;
    Object.assign(this.state.world!, { endpoints: () => slice.readyNodes, endpointSlices: () => [slice] });
    return this.wait(0);
  }

  editNode(id: number, changes: Partial<Node>): this {
    Object.assign(this.state.nodes[id - 1]!, changes);
    return this.wait(0);
  }

  /** Lets time pass in which Hetzner's checks reach no new verdict. */
  wait(ms: number): this {
    this.state.world!.now = this.now += ms;
    converge(this.state);
    return this;
  }

  /** Hetzner's checks fail for these from now on. */
  failing(fails: (probe: Probe) => boolean): this {
    this.fails = fails;
    return this;
  }

  /** Lets time pass, half a minute at a time. The checks have run by the end of each. */
  pass(ms: number): this {
    for (const end = this.now + ms; this.now < end;) {
      this.state.world!.now = this.now += MINUTE / 2;
      this.state.loadBalancers = this.state.loadBalancers.map((one) => this.checked(one));
      converge(this.state);
    }
    return this;
  }

  private checked(loadBalancer: LoadBalancer): LoadBalancer {
    const targets = loadBalancer.targets.map((target) => {
      const isPrivate = target.kind !== 'ip' && target.private;
      const servers =
        target.kind === 'selector'
          ? [1, 2, 3, 4].filter((id) => target.selector === `side=${sideOf(id)}`)
          : [target.kind === 'server' ? target.id : Number(target.ip.split('.')[3])];
      const health = loadBalancer.listeners.flatMap((listener) =>
        servers.map((id) => ({
          port: listener.port,
          status: this.fails({ server: id, isPrivate, loadBalancer, listener }) ? 'unhealthy' : 'healthy',
          ...(target.kind === 'selector' && { server: id }),
        })),
      );
      return { ...target, health };
    });
    return { ...loadBalancer, targets };
  }
}
