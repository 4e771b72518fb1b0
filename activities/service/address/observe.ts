// Reads what the address planner looks at. Nothing is asked for a Service that uses no address.
import type { Announcement, WatchedAnnouncer } from '../../../kube/announcers.js';
import type { Node, Service } from '../../../kube/objects.js';
import type { Store } from '../../../kube/store.js';
import { messageOf } from '../../../lib/errors.js';
import { ANY_AGE, monotonicNow, toWallTime } from '../../../lib/time.js';
import { serverOf } from '../../../plan/node/marks.js';
import type { LoadBalancerPolicy } from '../../../plan/policy.js';
import type { Problem } from '../../../plan/problem.js';
import { announcerOf, mayClaim, usesFailoverIps, usesFloatingIps } from '../../../plan/service/address/address.js';
import { chosenNode, namespaceOf, unreadable, VIP_HOST_ANNOTATION } from '../../../plan/service/address/announcers.js';
import type { AddressChange } from '../../../plan/service/address/changes.js';
import type { Announcer } from '../../../plan/service/address/record.js';
import { OWNER_LABEL } from '../../../plan/service/labels.js';
import { wantsLoadBalancer, type Spec } from '../../../plan/service/spec.js';
import type { KnownAddresses } from '../../../plan/service/world.js';
import type { Clients } from '../../context.js';
import { knownFailoverIps, readFailoverIps } from './failover.js';
import { addressMemoryOf } from './memory.js';

export class AddressObserver {
  /** Why an announcer's objects could not be listed. */
  private readonly errors = new Map<WatchedAnnouncer, string>();

  constructor(
    private readonly clients: Clients,
    private readonly policy: LoadBalancerPolicy,
    private readonly isRoutine: boolean,
  ) {}

  get world(): KnownAddresses {
    const { floatingIps } = this.clients.project();
    return {
      floatingIps: floatingIps.known,
      isGone: (id) => floatingIps.peek(id) === 'gone',
      failoverIps: knownFailoverIps(this.clients),
      announcedOn: (announcer, service) => this.announcedOn(announcer, service),
      whyDown: (node) => this.whyDown(node),
      movingTo: (range) => addressMemoryOf(this.clients.cluster).movingTo.get(range),
    };
  }

  /** Robot's few reads go by the sweep's interval, or by `catalogSince` if a `resync` has set that. */
  async load(spec: Spec, since: number, catalogSince: number): Promise<void> {
    const { clients, policy } = this;
    const isLeaving = !wantsLoadBalancer(spec.service, policy);
    if (!isLeaving && !mayClaim(spec, policy)) return;
    const announcer = isLeaving ? undefined : announcerOf(spec);
    const robotSince = toWallTime(Math.max(catalogSince, monotonicNow() - clients.controllers.sweepInterval));
    await Promise.all([
      usesFloatingIps(spec) && this.loadFloatingIps(spec, since),
      !isLeaving && usesFailoverIps(spec) && readFailoverIps(clients, robotSince, this.isRoutine),
      announcer && announcer !== 'kube-vip' && this.loadAnnouncer(announcer),
    ]);
  }

  /** Goes on from a `load` as of `since`: the Floating IP itself, and then Kubernetes. */
  async readAfresh({ service }: Spec, change: AddressChange, since: number): Promise<void> {
    const { cluster, project } = this.clients;
    const { floatingIps } = project();
    if (change.kind === 'createAddress') await floatingIps.search({ label_selector: `${OWNER_LABEL}=${service.uid}` });
    else if (change.address.floatingIp !== undefined) await floatingIps.byId(change.address.floatingIp, since);
    // Whose an address is may depend on any Service. Where it goes depends on two Nodes, and cannot wait for a list.
    if (change.kind !== 'assignAddress') return cluster.services.refresh();
    const nodes = [change.node, change.from].filter((name) => name !== undefined);
    await Promise.all([cluster.readService(service.key), ...nodes.map((name) => cluster.readNode(name))]);
  }

  private async loadFloatingIps({ addressRecord }: Spec, since: number): Promise<void> {
    const { floatingIps } = this.clients.project();
    await floatingIps.all(since);
    // A listing can miss a live one.
    const ids = addressRecord.addresses.flatMap(({ floatingIp }) => floatingIp ?? []);
    await Promise.all(ids.map((id) => floatingIps.byId(id, ANY_AGE)));
  }

  private async loadAnnouncer(announcer: WatchedAnnouncer): Promise<void> {
    const store = storeOf(this.clients, this.policy, announcer);
    if (store.aliveAt === undefined)
      await store.refresh().catch((error: unknown) => this.errors.set(announcer, messageOf(error)));
  }

  private announcedOn(announcer: Announcer, service: Service): string | undefined | Problem {
    if (announcer === 'kube-vip') return service.annotations[VIP_HOST_ANNOTATION] || undefined;
    const store = storeOf(this.clients, this.policy, announcer);
    if (!store.isLoaded) return unreadable(announcer, this.policy, this.errors.get(announcer) ?? 'not yet read');
    // A Lease that Lotse has just seen renewed is current, however far its holder's clock is behind ours.
    const asSeen = (one: Announcement): Announcement =>
      one.renewedAt === undefined
        ? one
        : { ...one, renewedAt: Math.max(one.renewedAt, toWallTime(store.changedAt(one.key))) };
    return chosenNode(service, store.all.map(asSeen), Date.now());
  }

  private whyDown(node: Node): string | undefined {
    const { cluster, project } = this.clients;
    const memory = addressMemoryOf(cluster);
    if (memory.silentNodes.includes(node.name)) return 'its heartbeats have stopped';
    const ref = serverOf(node);
    if (ref?.kind !== 'cloud') return undefined;
    const { servers } = project();
    const server = servers.peek(ref.id);
    const isOff = typeof server === 'object' && server.status === 'off';
    // A reading from before the Node came up says nothing about its server now.
    const cameUpAt = memory.cameUpAt.get(node.name) ?? cluster.nodes.arrivedAt(node.key);
    return isOff && (servers.readAt(ref.id) ?? 0) > cameUpAt ? 'its server is off' : undefined;
  }
}

export function storeOf(
  { cluster }: Clients,
  policy: LoadBalancerPolicy,
  announcer: WatchedAnnouncer,
): Store<Announcement> {
  return cluster.announcers.storeOf(announcer, namespaceOf(announcer, policy));
}
