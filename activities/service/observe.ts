// Reads what the load balancer planner looks at.
import type { Service } from '../../kube/objects.js';
import { Cached } from '../../lib/cached.js';
import { ANY_AGE, HOUR, MINUTE, monotonicNow } from '../../lib/time.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { cloudServerIds, serverOf } from '../../plan/node/marks.js';
import type { LoadBalancerPolicy } from '../../plan/policy.js';
import { isAddressChange } from '../../plan/service/address/changes.js';
import { targetKey, type Change } from '../../plan/service/changes.js';
import { OWNER_LABEL } from '../../plan/service/labels.js';
import { targetKeysOf } from '../../plan/service/load-balancer/candidates.js';
import { usesCertificates } from '../../plan/service/load-balancer/certificates.js';
import { groupOf, type Group } from '../../plan/service/load-balancer/group.js';
import { needsLocations } from '../../plan/service/load-balancer/location.js';
import { usedBy } from '../../plan/service/load-balancer/ownership.js';
import {
  followsEndpoints,
  hasOnlyAddresses,
  isHandled,
  needsEndpoints,
  parseSpec,
  recordAt,
  recordedBalancers,
  usesAddresses,
  wantsLoadBalancer,
  type Spec,
} from '../../plan/service/spec.js';
import type { World } from '../../plan/service/world.js';
import type { Clients } from '../context.js';
import { pausesOf } from '../pause.js';
import { isProjectConfirmed } from '../project-check.js';
import type { Reading } from '../report.js';
import { AddressObserver } from './address/observe.js';
import { requireOwnRecordsReadable } from './unreadable.js';

/** Types and the IDs of Primary IPs hardly ever change. `resync` reads them anew. */
const CATALOG_MAX_AGE = 12 * HOUR;

/** Hetzner tells its time in whole seconds, and a reply may have been long under way. */
const CLOCK_TOLERANCE = MINUTE;

/** The newest known state, and the reads that bring it up to date. */
export class Observer {
  private readonly specs = new WeakMap<Service, Spec>();
  private readonly addresses: AddressObserver;
  private readonly nodeList = new Cached(() => this.clients.cluster.nodes.refresh());

  constructor(
    private readonly clients: Clients,
    readonly policy: LoadBalancerPolicy,
    /** For the sweep, whose reads give way to others. */
    isRoutine = false,
  ) {
    this.addresses = new AddressObserver(clients, policy, isRoutine);
  }

  /** Undefined if Lotse has nothing to do for this Service. */
  spec(key: string): Spec | undefined {
    const service = this.clients.cluster.services.get(key);
    return service && isHandled(service, this.policy) ? this.parse(service) : undefined;
  }

  get world(): World {
    const { cluster, robot, project: current } = this.clients;
    const project = current();
    const services = cluster.services.all;
    const slices = cluster.endpointSlices;
    const now = Date.now();
    const ahead = now - (project.transport.hetznerNow ?? now);
    let keysByUid: Map<string, string> | undefined;
    return {
      policy: this.policy,
      now,
      clockAhead: Math.abs(ahead) > CLOCK_TOLERANCE ? ahead : 0,
      clusterId: cluster.id.last,
      pauses: pausesOf(this.clients),
      specs: services.filter((service) => isHandled(service, this.policy)).map((service) => this.parse(service)),
      serviceWithUid: (uid) => (keysByUid ??= new Map(services.map((one) => [one.uid, one.key]))).get(uid),
      nodes: cluster.nodes.all,
      endpoints: (key) => slices.all.flatMap(({ service, readyNodes }) => (service === key ? readyNodes : [])),
      endpointSlices: (key) => (slices.isLoaded ? slices.all.filter(({ service }) => service === key) : undefined),
      shareLeft: (key) => project.transport.budget.shares.left(serviceWorkflowId(key)),
      projectConfirmed: isProjectConfirmed(this.clients),
      loadBalancers: project.loadBalancers.known,
      types: project.loadBalancerTypes.last ?? [],
      locations: project.locations.last,
      certificates: project.certificates.known,
      primaryIpId: (name) => project.primaryIp(name).last?.id,
      network: project.network?.last,
      server: (id) => project.servers.peek(id),
      robotServers: robot ? (robot.last?.servers ?? 'unavailable') : 'none',
      addresses: this.addresses.world,
    };
  }

  /** Makes what bears on this Service at least as new as `since`. Asks only for what is not. */
  async load(spec: Spec, since: number, catalogSince: number = monotonicNow() - CATALOG_MAX_AGE): Promise<void> {
    const { cluster, project: current } = this.clients;
    const project = current();
    const group = groupOf(spec, this.world);
    const isLeaving = !wantsLoadBalancer(spec.service, this.policy);
    // The move of an address must not depend on what a load balancer would need.
    const needsBalancers = isLeaving || !hasOnlyAddresses(spec) || usedBy(spec, this.world).length > 0;
    const unknownServers = cloudServerIds(cluster.nodes.all).filter((id) => project.servers.peek(id) === undefined);
    await Promise.all([
      cluster.id.get(cluster.id.last === undefined ? catalogSince : ANY_AGE),
      // Without the permission to list them, no Node has a pod.
      group.members.some(needsEndpoints) &&
        !cluster.endpointSlices.isLoaded &&
        cluster.endpointSlices.refresh().catch(() => undefined),
      ...unknownServers.map((id) => project.servers.load(id, since)),
      usesAddresses(spec) && this.addresses.load(spec, since, catalogSince),
      needsBalancers && this.loadBalancers(group, isLeaving, since, catalogSince),
    ]);
    // Last, for meanwhile another activity's listing may have replaced ours.
    if (needsBalancers) await this.requireRecorded(group);
  }

  private async loadBalancers(group: Group, isLeaving: boolean, since: number, catalogSince: number): Promise<void> {
    const project = this.clients.project();
    const { subject: spec, members, options } = group;
    const primaryIps = [options.primaryIpv4, options.primaryIpv6].flatMap((name) =>
      name && !/^\d+$/.test(name) ? project.primaryIp(name) : [],
    );
    await Promise.all([
      project.loadBalancers.all(since),
      project.network?.get(ANY_AGE),
      project.loadBalancerTypes.get(catalogSince),
      (isLeaving || members.some(usesCertificates)) && project.certificates.all(since),
      ...primaryIps.map((ip) => ip.get(ip.last ? catalogSince : since)),
    ]);
    await this.requireRecorded(group);
    const { world } = this;
    if (!isLeaving && needsLocations(groupOf(spec, world), world)) await project.locations.get(catalogSince);
  }

  /** A listing can miss a live load balancer, and the planner would take it for gone. */
  private async requireRecorded(group: Group): Promise<void> {
    const project = this.clients.project();
    const { loadBalancers } = project;
    const ids = group.members.flatMap(recordedBalancers);
    do await Promise.all(ids.map((id) => loadBalancers.byId(id, ANY_AGE)));
    while (ids.some((id) => loadBalancers.peek(id) === undefined));
    requireOwnRecordsReadable(project, group);
  }

  /** Takes the newest list from the `robot` workflow, if any Node needs it. That is no call to Robot. */
  async readRobot(): Promise<void> {
    const { cluster, robot } = this.clients;
    if (cluster.nodes.all.some((node) => serverOf(node)?.kind === 'robot')) await robot?.snapshot();
  }

  /** Reads what a change rests on: Hetzner as of `since`, and then Kubernetes. */
  async readAfresh(spec: Spec, change: Change, { startedAt }: Reading, since: number): Promise<void> {
    const { cluster, project } = this.clients;
    await this.load(spec, since);
    if (isAddressChange(change)) return this.addresses.readAfresh(spec, change, since);
    if (change.kind === 'create' || change.kind === 'release') await this.searchOwned(spec);
    // Whose a load balancer is may depend on any Service. Its listeners and targets depend on those that use it.
    if (change.kind !== 'removeTarget' && change.kind !== 'removeListener') return cluster.services.refresh();

    const { world } = this;
    const key = change.kind === 'removeTarget' ? targetKey(change.target) : undefined;
    const nodes = key === undefined ? [] : world.nodes.filter((node) => targetKeysOf(node, world).includes(key));
    if (change.kind === 'removeTarget') {
      // Switching to the private IP removes the target and adds it again. Check first that its server still exists,
      // or the add would fail.
      const switched = cloudServerIds(nodes.filter(({ name }) => name === change.node));
      await Promise.all(switched.map((id) => project().servers.load(id, since)));
      if (change.target.kind === 'ip') await this.readRobot();
    }
    const users = new Set([
      ...groupOf(spec, world).members,
      ...world.specs.filter((user) => recordAt(user, change.id)),
    ]);
    await Promise.all([
      ...[...users].map(({ service }) => cluster.readService(service.key)),
      ...nodes.map(({ name }) => cluster.readNode(name)),
      ...(cluster.endpointSlices.isLoaded ? [...users].filter(followsEndpoints) : []).map(({ service }) =>
        cluster.readEndpointSlices(service),
      ),
      // That no Node has this target takes a list to tell. One serves a whole pass, and all Nodes that left before it.
      key !== undefined && nodes.length === 0 && this.nodeList.get(startedAt),
    ]);
  }

  /** Asks by label, before anything rests on a Service having no load balancer. */
  private async searchOwned(spec: Spec): Promise<void> {
    const uids = groupOf(spec, this.world).members.map(({ service }) => service.uid);
    const selector = uids.length === 1 ? `${OWNER_LABEL}=${spec.service.uid}` : `${OWNER_LABEL} in (${uids.join(',')})`;
    await this.clients.project().loadBalancers.search({ label_selector: selector });
  }

  private parse(service: Service): Spec {
    const spec = this.specs.get(service) ?? parseSpec(service, this.policy);
    this.specs.set(service, spec);
    return spec;
  }
}
