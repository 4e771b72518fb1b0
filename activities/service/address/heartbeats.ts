// Times the Nodes' heartbeats on Lotse's own clock, so that an address can leave a Node that has died without a word.
import type { NodeLease } from '../../../kube/node-leases.js';
import type { Node } from '../../../kube/objects.js';
import type { Store } from '../../../kube/store.js';
import { monotonicNow } from '../../../lib/time.js';
import { areManyLate, silentNodes, type Heartbeat } from '../../../plan/service/address/heartbeats.js';

type Leases = Pick<Store<NodeLease>, 'all' | 'changedAt' | 'watchedSince' | 'refresh'>;

export class HeartbeatMonitor {
  /** After trouble with the control plane, the kubelets come back one by one. Each gets its full time again. */
  private troubledAt = 0;
  private silent: string[] = [];

  constructor(
    private readonly leases: Leases,
    private readonly nodes: Pick<Store<Node>, 'get'>,
  ) {}

  /** The names of the Nodes that are Ready but silent. */
  async check(): Promise<string[]> {
    // A watch can fall behind or die unnoticed, so no Node is called silent before all Leases have been listed anew.
    if (this.judge().some((name) => !this.silent.includes(name))) {
      const askedAt = monotonicNow();
      await this.leases.refresh().catch(() => (this.troubledAt = monotonicNow()));
      this.silent = this.judge(askedAt);
    } else {
      this.silent = this.judge().filter((name) => this.silent.includes(name));
    }
    return this.silent;
  }

  private judge(now: number = monotonicNow()): string[] {
    const heartbeats = this.heartbeats(now);
    if (areManyLate(heartbeats)) this.troubledAt = now;
    // The trouble does not reset the ages themselves, or the same Nodes would no longer count as late.
    return silentNodes(heartbeats.map((one) => ({ ...one, age: Math.min(one.age, now - this.troubledAt) })));
  }

  private heartbeats(now: number): Heartbeat[] {
    const { leases, nodes } = this;
    return leases.all
      .filter(({ name }) => nodes.get(name)?.ready)
      .map(({ key, name, duration }) => ({
        node: name,
        duration,
        age: now - Math.max(leases.changedAt(key), leases.watchedSince),
      }));
  }
}
