// A cluster and a project in memory, to which the planner's steps are applied one by one.
import type { FloatingIp } from '../../../hetzner/floating-ips.js';
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Server } from '../../../hetzner/resources.js';
import type { Node, Service } from '../../../kube/objects.js';
import type { Address, World } from '../../../plan/service/world.js';
import { isServiceChange, type Change, type SyncProgress } from '../../../plan/service/changes.js';
import { planServiceUnlessPaused } from '../../../plan/service/pause.js';
import { firstLook } from '../../../plan/service/plan.js';
import { isHandled, parseSpec } from '../../../plan/service/spec.js';
import type { LoadBalancerPolicy } from '../../../plan/policy.js';
import type { Problem } from '../../../plan/problem.js';
import { balancer, node, policy, service, small, worldWith } from '../load-balancer/fixtures.js';

/** What `buy` puts on a Floating IP, unless it is given other labels. */
export const allowed = { 'lotse/allow': 'default' };

export class Site {
  now = 10_000_000;
  policy: LoadBalancerPolicy = {
    ...policy,
    addressNamespaces: ['*'],
    defaults: { ...policy.defaults, 'load-balancer.hetzner.cloud/type': 'small' },
  };
  nodes: Node[] = [1, 2, 3].map((id) => node(id, { ready: true }));
  services: Service[] = [];
  floatingIps: FloatingIp[] = [];
  failoverIps: Address[] | Problem = [];
  loadBalancers: LoadBalancer[] = [];
  servers: Record<number, Partial<Server>> = {};
  pods: Record<string, string[]> = {};
  announced: Record<string, string> = {};
  rest: Partial<World> = {};
  /** The kinds of the changes made at Hetzner. */
  writes: string[] = [];
  /** Hetzner's error code for a change that it is to refuse. */
  refuses: (change: Change) => string | undefined = () => undefined;
  private lastId = 100;
  private created = 0;

  /** Each is younger than the one before. Annotation keys without a slash get `lotse/`, but for `node-selector`. */
  add(name: string, annotations: Record<string, string>, rest: Parameters<typeof service>[1] = {}): this {
    const { namespace = 'default' } = rest;
    const seed = { name, createdAt: this.lastId++, key: `${namespace}/${name}`, finalizers: [], ...rest };
    this.services.push(service({}, seed));
    return this.annotate(name, annotations);
  }

  annotate(name: string, changes: Record<string, string | null>): this {
    const full = (key: string) => (key === 'node-selector' ? `load-balancer.hetzner.cloud/${key}` : `lotse/${key}`);
    const all = [
      ...Object.entries(this.get(name).annotations),
      ...Object.entries(changes).map(([key, value]) => [key.includes('/') ? key : full(key), value]),
    ];
    const annotations = Object.entries(Object.fromEntries(all)).filter(([, value]) => value !== null);
    return this.edit(name, { annotations: Object.fromEntries(annotations) as Record<string, string> });
  }

  edit(name: string, changes: Partial<Service>): this {
    this.services = this.services.map((one) => (one.name === name ? { ...one, ...changes } : one));
    return this;
  }

  editNode(name: string, changes: Partial<Node>): this {
    this.nodes = this.nodes.map((one) => (one.name === name ? { ...one, ...changes } : one));
    return this;
  }

  buy(name: string, rest: Partial<FloatingIp> = {}): FloatingIp {
    const id = this.lastId++;
    const ip = rest.family === 'ipv6' ? `2001:db8:${id}::/64` : `203.0.113.${id}`;
    const home = { location: 'fsn1', networkZone: 'eu-central' };
    const made = {
      id,
      name,
      ip,
      family: 'ipv4' as const,
      labels: { ...allowed } as Record<string, string>,
      blocked: false,
      protected: false,
      ...home,
      ...rest,
    };
    this.floatingIps.push(made);
    return made;
  }

  get(name: string): Service {
    return this.services.find((one) => one.name === name)!;
  }

  status(name: string) {
    return this.get(name).ingress.map(({ ip }) => ip);
  }

  condition(name: string) {
    return this.get(name).conditions.find(({ type }) => type === 'lotse/Served');
  }

  get world(): World {
    const server = (id: number): Server => ({
      ...{ id, name: `n${id}`, status: 'running', type: 'cx', labels: {}, networks: [] },
      ...{ location: 'fsn1', networkZone: 'eu-central', ipv4: `192.0.2.${id}`, ipv6Range: `2001:db8:f${id}::/64` },
      ...this.servers[id],
    });
    const handled = this.services.filter((one) => isHandled(one, this.policy));
    return worldWith(this.services, {
      ...{ now: this.now, policy: this.policy, nodes: this.nodes, loadBalancers: this.loadBalancers, server },
      specs: handled.map((one) => parseSpec(one, this.policy)),
      endpoints: (key) => this.pods[key] ?? [],
      addresses: {
        floatingIps: this.floatingIps,
        isGone: () => true,
        failoverIps: this.failoverIps,
        announcedOn: (_, { name }) => this.announced[name],
      },
      ...this.rest,
    });
  }

  plan(name: string, pass: Partial<SyncProgress> = {}) {
    const { world } = this;
    const spec = world.specs.find((one) => one.service.name === name);
    return spec ? planServiceUnlessPaused(spec, world, { ...firstLook, ...pass }) : { steps: [], problems: [] };
  }

  /** One pass of one Service, or as many steps of it. Returns the reasons of the problems that are left. */
  pass(name: string, state: Partial<SyncProgress> = {}, most = Infinity): string[] {
    const refusals: SyncProgress['refusals'] = [];
    for (let count = 0; count < 40; count++) {
      const { steps, problems } = this.plan(name, { ...state, refusals });
      const change = steps[0]?.change;
      if (!change || count >= most) return problems.map(({ reason }) => reason);
      const code = this.refuses(change);
      if (code) refusals.push({ change, code, message: code });
      else this.apply(name, change);
    }
    throw new Error(`The plan of ${name} never ends: ${this.plan(name).steps[0]?.description}`);
  }

  /** Passes until no Service has a step. Returns the writes to Hetzner that this took. */
  settle(): string[] {
    this.writes = [];
    for (let round = 0; round < 10; round++) {
      const busy = this.services.filter(({ name }) => this.plan(name).steps.length > 0);
      if (busy.length === 0) return this.writes;
      for (const { name } of busy) this.pass(name);
    }
    throw new Error(`The Services never settle: ${this.writes.join(', ')}`);
  }

  /** Makes every target of every load balancer healthy. */
  heal(): this {
    for (const one of this.loadBalancers) {
      const health = one.listeners.map(({ port }) => ({ port, status: 'healthy' as const }));
      one.targets = one.targets.map((target) => ({ ...target, health }));
    }
    return this;
  }

  private apply(name: string, change: Change): void {
    if (isServiceChange(change)) return this.patch(this.get(name), change.patch);
    this.writes.push(change.kind);
    if (change.kind === 'createAddress') return void this.buy(change.wanted.name, change.wanted);
    if (change.kind === 'create') {
      const { name, labels, listeners, targets, location } = change.loadBalancer;
      const ipv4 = { ip: `192.0.2.${++this.created}` };
      return void this.loadBalancers.push(
        balancer({ id: this.lastId++, type: small, name, labels, listeners, targets, location, ipv4 }),
      );
    }
    if ('address' in change) {
      const floatingIp = this.floatingIps.find(({ id }) => id === change.address.floatingIp)!;
      const failoverIp = [this.failoverIps].flat().find((one) => 'range' in one && one.range === change.address.range);
      if (change.kind === 'assignAddress' && failoverIp) Object.assign(failoverIp, { holder: change.server });
      else if (change.kind === 'assignAddress') floatingIp.server = change.server;
      else if (change.kind === 'labelAddress') floatingIp.labels = change.labels;
      else if (change.kind === 'unassignAddress') floatingIp.server = undefined;
      else if (floatingIp.server !== undefined) throw new Error('must_be_unassigned');
      else this.floatingIps = this.floatingIps.filter((one) => one !== floatingIp);
      return;
    }
    const own = this.loadBalancers.find(({ id }) => 'id' in change && id === change.id)!;
    if (change.kind === 'delete') this.loadBalancers = this.loadBalancers.filter((one) => one !== own);
    else if (change.kind === 'update')
      Object.assign(own, { labels: change.labels ?? own.labels, name: change.name ?? own.name });
    else if (change.kind === 'changeProtection') own.protected = change.protect;
    else if (change.kind === 'addListener') own.listeners = [...own.listeners, change.listener];
    else if (change.kind === 'removeListener') own.listeners = own.listeners.filter(({ port }) => port !== change.port);
    else if (change.kind === 'addTarget') own.targets = [...own.targets, change.target];
    else if (change.kind === 'removeTarget')
      own.targets = own.targets.filter((one) => !('id' in one && 'id' in change.target && one.id === change.target.id));
    else throw new Error(`Cannot ${change.kind}`);
  }

  private patch(before: Service, patch: Extract<Change, { patch: object }>['patch']): void {
    const {
      addFinalizer,
      removeFinalizer,
      ingress = before.ingress,
      setConditions = [],
      removeConditions = [],
    } = patch;
    const gone = [...removeConditions, ...setConditions.map(({ type }) => type)];
    const conditions = [...before.conditions.filter(({ type }) => !gone.includes(type)), ...setConditions];
    const finalizers = removeFinalizer ? [] : addFinalizer ? [addFinalizer] : before.finalizers;
    this.edit(before.name, { ingress, conditions, finalizers });
    if (removeFinalizer && before.deleting) this.services = this.services.filter(({ uid }) => uid !== before.uid);
  }
}

/** A Service `web` that is served by the Floating IP `edge`, on n1. */
export function named(annotations: Record<string, string> = {}, rest: Parameters<typeof service>[1] = {}) {
  const site = new Site();
  const edge = site.buy('edge', { server: 1 });
  site.add('web', { 'floating-ip': 'edge', ...annotations }, rest).settle();
  return { site, edge };
}

/** A Service `web` that is served by a Floating IP that it has bought. */
export function bought(annotations: Record<string, string> = {}) {
  const site = new Site();
  site.add('web', { 'floating-ip': 'auto', ...annotations }).settle();
  return { site, own: site.floatingIps[0]! };
}
