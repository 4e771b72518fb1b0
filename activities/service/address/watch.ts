// Wakes the Services whose addresses may have to move: because of a Node's health or heartbeat, because an announcer has
// chosen another Node, or because the Cloud API is back after an outage.
import { isDeepStrictEqual } from 'node:util';
import type { WatchedAnnouncer } from '../../../kube/announcers.js';
import { nodeLeaseStore } from '../../../kube/node-leases.js';
import type { KubeObject, Node, Service } from '../../../kube/objects.js';
import type { Store } from '../../../kube/store.js';
import { monotonicNow, pause, repeat, SECOND } from '../../../lib/time.js';
import { withPriority } from '../../../lib/work.js';
import { serviceWorkflowId } from '../../../lib/workflow-ids.js';
import { nodeCause } from '../../../plan/cause.js';
import type { LoadBalancerPolicy } from '../../../plan/policy.js';
import { announcerOf, mayClaim, usesFloatingIps } from '../../../plan/service/address/address.js';
import { isAbout, nodeOf } from '../../../plan/service/address/announcers.js';
import { holderInputs, whyUnfit } from '../../../plan/service/address/candidates.js';
import { isAnyAddressStranded } from '../../../plan/service/address/health.js';
import {
  hasOnlyAddresses,
  parseSpec,
  usesAddresses,
  wantsLoadBalancer,
  type Spec,
} from '../../../plan/service/spec.js';
import { isShownServed } from '../../../plan/service/status.js';
import type { Context } from '../../context.js';
import { Observer } from '../observe.js';
import { HeartbeatMonitor } from './heartbeats.js';
import { addressMemoryOf } from './memory.js';
import { storeOf } from './observe.js';

const RETRY_LISTING_EVERY = 10 * SECOND;
const CHECK_HEARTBEATS_EVERY = SECOND / 2;
const PROBE_CLOUD_API_EVERY = 3 * SECOND;

/** Services must have been listed. */
export function watchAddresses(context: Context, policy: LoadBalancerPolicy, stop: AbortSignal): void {
  new AddressWatch(context, policy, stop).start();
}

class AddressWatch {
  /** The Services that use addresses, by key. */
  private readonly users = new Map<string, Spec>();
  /** Nothing of this is watched before a Service needs it. */
  private readonly followed = new Set<WatchedAnnouncer | 'heartbeats' | 'cloudApi'>();

  constructor(
    private readonly context: Context,
    private readonly policy: LoadBalancerPolicy,
    private readonly stop: AbortSignal,
  ) {}

  start(): void {
    const { services, nodes } = this.context.cluster;
    for (const service of services.all) this.note(service.key, service);
    services.onChange((before, after) => this.note((after ?? before)?.key ?? '', after));
    const { cameUpAt } = addressMemoryOf(this.context.cluster);
    nodes.onChange((before, after) => {
      if (!after) cameUpAt.delete(before?.name ?? '');
      else if (after.ready && (!before?.ready || before.bootId !== after.bootId))
        cameUpAt.set(after.name, monotonicNow());
      if (this.users.size > 0 && !isDeepStrictEqual(holderInputs(before), holderInputs(after)))
        this.wakeEach(this.affectedBy(before), causeOf(before, after));
    });
  }

  private note(key: string, service: Service | undefined): void {
    const { policy, followed } = this;
    const spec = service && wantsLoadBalancer(service, policy) ? parseSpec(service, policy) : undefined;
    if (!spec || !usesAddresses(spec) || !mayClaim(spec, policy)) return void this.users.delete(key);
    this.users.set(key, spec);
    const announcer = announcerOf(spec);
    if (announcer && announcer !== 'kube-vip' && !followed.has(announcer)) void this.followAnnouncer(announcer);
    if (!followed.has('heartbeats')) void this.followHeartbeats();
    if (!followed.has('cloudApi')) void this.followCloudApi();
  }

  /** Like a change of targets, this gets through to a Service that is waiting out a failure. */
  private wakeEach(specs: Iterable<Spec>, cause: string): void {
    for (const { service } of specs) this.context.wake(serviceWorkflowId(service.key), 'targets', cause);
  }

  /** A Node that was no good holder before, such as one of hundreds that join, is news only to a Service in need. */
  private affectedBy(before: Node | undefined): Spec[] {
    const all = [...this.users.values()];
    if (before?.ready && before.providerId !== undefined) return all;
    return all.filter((spec) => !hasOnlyAddresses(spec) || !isShownServed(spec.service));
  }

  private async followAnnouncer(announcer: WatchedAnnouncer): Promise<void> {
    this.followed.add(announcer);
    const store = storeOf(this.context, this.policy, announcer);
    const followers = (): Spec[] => [...this.users.values()].filter((spec) => announcerOf(spec) === announcer);
    const listed = await this.listWhenAllowed(store, () => followers().length > 0);
    if (listed === 'never') return void this.followed.delete(announcer);

    store.onChange((before, after) => {
      // By the announcer's own clock, which may be far from ours.
      const now = (after ?? before)?.renewedAt ?? 0;
      const [was, is] = [nodeOf(before, now), nodeOf(after, now)];
      if (was === is) return;
      const concerned = followers().filter(({ service }) =>
        [before, after].some((one) => one && isAbout(service, one)),
      );
      this.wakeEach(concerned, is ? `${announcer} chose Node ${is}` : `${announcer} left Node ${was}`);
    });
    for (const { service } of listed === 'late' ? followers() : [])
      this.context.wake(serviceWorkflowId(service.key), 'change', `${announcer}'s objects became readable`);
    await store.watch(this.stop);
  }

  /** Without the permission, an address moves once Kubernetes calls its Node not Ready. `lotse doctor` says so. */
  private async followHeartbeats(): Promise<void> {
    this.followed.add('heartbeats');
    const { cluster, log } = this.context;
    const leases = nodeLeaseStore(cluster.api, log);
    const listed = await this.listWhenAllowed(leases, () => this.users.size > 0);
    if (listed === 'never') return void this.followed.delete('heartbeats');

    void leases.watch(this.stop);
    const monitor = new HeartbeatMonitor(leases, cluster.nodes);
    const memory = addressMemoryOf(cluster);
    await repeat(CHECK_HEARTBEATS_EVERY, this.stop, async () => {
      const before = memory.silentNodes;
      const after = await monitor.check();
      memory.silentNodes = after;
      for (const name of after.filter((one) => !before.includes(one)))
        this.wakeEach(this.users.values(), `Node ${name} stopped sending heartbeats`);
      for (const name of before.filter((one) => !after.includes(one) && cluster.nodes.get(one)?.ready))
        this.wakeEach(this.users.values(), `Node ${name} no longer counts as silent`);
    });
  }

  /**
   * A failover that met an outage of the Cloud API waits on a timer whose delay grows. One request, for all Services,
   * finds out sooner that the API is back.
   */
  private async followCloudApi(): Promise<void> {
    this.followed.add('cloudApi');
    const observer = new Observer(this.context, this.policy);
    let answeredAt = 0;
    let wasDown = false;
    await repeat(PROBE_CLOUD_API_EVERY, this.stop, async () => {
      const { transport, floatingIps } = this.context.project();
      if (transport.lastOutageAt <= answeredAt) return;
      const { world } = observer;
      // If reads work and only the move fails, each wake-up is another failed try. Half of a share is enough for that.
      const isWorthATry = ({ service }: Spec): boolean =>
        wasDown || transport.budget.shares.left(serviceWorkflowId(service.key)) > 1 / 2;
      const stranded = [...this.users.values()].filter(
        (spec) => usesFloatingIps(spec) && isAnyAddressStranded(spec, world) && isWorthATry(spec),
      );
      const askedAt = monotonicNow();
      wasDown = stranded.length > 0 && !(await succeeds(withPriority('critical', () => floatingIps.all(askedAt))));
      if (wasDown) return;
      answeredAt = askedAt;
      this.wakeEach(stranded, 'the Cloud API answers again');
    });
  }

  /** A CRD or a permission may come later, so this keeps trying for as long as the objects are needed. */
  private async listWhenAllowed<T extends KubeObject>(
    store: Store<T>,
    isNeeded: () => boolean,
  ): Promise<'atOnce' | 'late' | 'never'> {
    if (await succeeds(store.refresh())) return 'atOnce';
    for (;;) {
      await pause(RETRY_LISTING_EVERY, this.stop);
      if (this.stop.aborted || !isNeeded()) return 'never';
      if (await succeeds(store.refresh())) return 'late';
    }
  }
}

function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}

function causeOf(before: Node | undefined, after: Node | undefined): string {
  const isAsReady = before && after && before.ready === after.ready && whyUnfit(before) !== whyUnfit(after);
  return isAsReady
    ? `Node ${after.name} is ${whyUnfit(after) ?? `no longer ${whyUnfit(before)}`}`
    : nodeCause(before, after);
}
