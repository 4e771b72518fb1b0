// Reads what the load balancer planner looks at.
import type { EndpointSlice, Service } from '../../kube/objects.js';
import { Cached } from '../../lib/cached.js';
import { rememberLast } from '../../lib/memo.js';
import { ANY_AGE, HOUR, MINUTE, monotonicNow } from '../../lib/time.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { cloudServerIds, serverOf } from '../../plan/node/marks.js';
import type { LoadBalancerPolicy } from '../../plan/policy.js';
import { isAddressChange } from '../../plan/service/address/changes.js';
import { targetKey, type Change } from '../../plan/service/changes.js';
import { once } from '../../plan/service/frontend.js';
import { OWNER_LABEL } from '../../plan/service/labels.js';
import { targetKeysOf } from '../../plan/service/load-balancer/roster.js';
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
import { freshen } from '../steps.js';
import { AddressObserver } from './address/observe.js';
import { requireOwnRecordsReadable } from './unreadable.js';

/** Types and the IDs of Primary IPs hardly ever change. `resync` reads them anew. */
const CATALOG_MAX_AGE = 12 * HOUR;

/** Hetzner tells its time in whole seconds, and a reply may have been long under way. */
const CLOCK_TOLERANCE = MINUTE;

/** The newest known state, and the reads that bring it up to date. */
export class Observer {
  private readonly specs = new WeakMap<Service, Spec | undefined>();
  private readonly addresses: AddressObserver;
  private readonly serverIdsOf = rememberLast(cloudServerIds);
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
    return service && this.parse(service);
  }

  /** What grows with the cluster is gathered only if it is read, because most callers read little of it. */
  get world(): World {
    const { clients, policy } = this;
    const { cluster, robot } = clients;
    const project = clients.project();
    const slices = cluster.endpointSlices;
    const now = Date.now();
    const ahead = now - (project.transport.hetznerNow ?? now);
    const services = once(() => cluster.services.all);
    const specs = once(() =>
      services()
        .map((service) => this.parse(service))
        .filter((spec) => spec !== undefined),
    );
    const keysByUid = once(() => new Map(services().map(({ uid, key }) => [uid, key])));
    const slicesByService = once(() => byService(slices.all));
    const nodes = once(() => cluster.nodes.all);
    const loadBalancers = once(() => project.loadBalancers.known);
    const isConfirmed = once(() => isProjectConfirmed(clients));
    const addresses = once(() => this.addresses.world);
    return {
      policy,
      now,
      clockAhead: Math.abs(ahead) > CLOCK_TOLERANCE ? ahead : 0,
      clusterId: cluster.id.last,
      pauses: pausesOf(clients),
      get specs() {
        return specs();
      },
      serviceWithUid: (uid) => keysByUid().get(uid),
      get nodes() {
        return nodes();
      },
      endpoints: (key) =>
        slicesByService()
          .get(key)
          ?.flatMap(({ readyNodes }) => readyNodes) ?? [],
      endpointSlices: (key) => (slices.isLoaded ? (slicesByService().get(key) ?? []) : undefined),
      shareLeft: (key) => project.transport.budget.shares.left(serviceWorkflowId(key)),
      get projectConfirmed() {
        return isConfirmed();
      },
      get loadBalancers() {
        return loadBalancers();
      },
      types: project.loadBalancerTypes.last ?? [],
      locations: project.locations.last,
      certificates: project.certificates.known,
      primaryIp: (reference) => project.primaryIp(reference).last,
      network: project.network?.last,
      server: (id) => project.servers.peek(id),
      robotServers: robot ? (robot.last?.servers ?? 'unavailable') : 'none',
      get addresses() {
        return addresses();
      },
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
    const unknownServers = this.serverIdsOf(cluster.nodes.all).filter((id) => project.servers.peek(id) === undefined);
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
    await Promise.all([
      project.loadBalancers.all(since),
      project.network?.get(ANY_AGE),
      project.loadBalancerTypes.get(catalogSince),
      (isLeaving || members.some(usesCertificates)) && project.certificates.all(since),
    ]);
    await this.requireRecorded(group);
    const hasOne = recordedBalancers(spec).some((id) => project.loadBalancers.peek(id) !== 'gone');
    const mayCreate = !isLeaving && (options.move === true || !hasOne || spec.handOver !== undefined);
    // A create turns on a Primary IP's labels. Otherwise only the ID behind a name matters.
    const references = [options.primaryIpv4, options.primaryIpv6].flatMap((reference) => reference || []);
    const primaryIps = references.filter((one) => mayCreate || !/^\d+$/.test(one)).map((one) => project.primaryIp(one));
    await Promise.all(primaryIps.map((ip) => ip.get(ip.last && hasOne ? catalogSince : since)));
    const { world } = this;
    if (mayCreate && needsLocations(groupOf(spec, world), world)) await project.locations.get(catalogSince);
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

  /** Reads what a change rests on: Hetzner, and then Kubernetes. */
  async readAfresh(spec: Spec, change: Change, reading: Reading): Promise<void> {
    const { cluster, project } = this.clients;
    if (change.kind === 'create') return this.readBeforeCreate(spec);
    const since = freshen(reading);
    await this.load(spec, since);
    if (isAddressChange(change)) return this.addresses.readAfresh(spec, change, since);
    if (change.kind === 'release') await this.searchOwned(spec);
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
      key !== undefined && nodes.length === 0 && this.nodeList.get(reading.startedAt),
    ]);
  }

  /**
   * A search by label finds a load balancer that the listing lacked, and Hetzner refuses a second one of the same name.
   * Listing all load balancers and Services for each create would make the work grow with the square of their number.
   */
  private async readBeforeCreate(spec: Spec): Promise<void> {
    const { cluster } = this.clients;
    await this.searchOwned(spec);
    // Any Service may have become a member of a shared one.
    await (spec.options.shared ? cluster.services.refresh() : cluster.readService(spec.service.key));
  }

  /** Asks by label, before anything rests on a Service having no load balancer. */
  private async searchOwned(spec: Spec): Promise<void> {
    const uids = groupOf(spec, this.world).members.map(({ service }) => service.uid);
    const selector = uids.length === 1 ? `${OWNER_LABEL}=${spec.service.uid}` : `${OWNER_LABEL} in (${uids.join(',')})`;
    await this.clients.project().loadBalancers.search({ label_selector: selector });
  }

  private parse(service: Service): Spec | undefined {
    const { specs, policy } = this;
    if (!specs.has(service)) specs.set(service, isHandled(service, policy) ? parseSpec(service, policy) : undefined);
    return specs.get(service);
  }
}

function byService(slices: EndpointSlice[]): Map<string | undefined, EndpointSlice[]> {
  const groups = new Map<string | undefined, EndpointSlice[]>();
  for (const slice of slices) groups.set(slice.service, [...(groups.get(slice.service) ?? []), slice]);
  return groups;
}
