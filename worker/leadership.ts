import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { microTime, type Lease, type LeaseObject } from '../kube/lease.js';
import { messageOf } from '../lib/errors.js';
import { pause, SECOND } from '../lib/time.js';
import type { ElectionSettings } from './settings/settings.js';

/** Leader election by client-go's rules, so that an HCCM with election on and Lotse exclude each other. */
export class Leadership {
  private readonly identity = `${hostname()}_${randomUUID()}`;
  /** Clocks differ, so a Lease expires by how long this process has seen it unchanged. */
  private observed = { record: '', at: 0 };
  private renewedAt = 0;
  /** Whether the last attempt found the Lease with another process, as opposed to failing. */
  isStandby = false;

  constructor(
    private readonly lease: Lease,
    private readonly settings: ElectionSettings,
    private readonly log: Logger,
  ) {}

  /** Resolves once this process leads, or when `stop` aborts. */
  async acquire(stop: AbortSignal): Promise<void> {
    this.log.info({ lease: this.lease.name, identity: this.identity }, 'Waiting for the Lease');
    while (!stop.aborted) {
      const outcome = await this.tryToHold();
      this.isStandby = outcome === 'taken';
      if (outcome === 'held') return;
      await pause(this.settings.retryPeriod, stop);
    }
  }

  /** Renews until `stop` aborts. Calls `onLost` on time even if a request hangs. */
  async keep(stop: AbortSignal, onLost: () => void): Promise<void> {
    const deadline = setInterval(() => {
      if (performance.now() - this.renewedAt > this.settings.renewDeadline) onLost();
    }, 100);
    for (;;) {
      await pause(this.settings.retryPeriod, stop);
      if (stop.aborted) break;
      if ((await this.tryToHold()) === 'taken') onLost();
    }
    clearInterval(deadline);
  }

  /** Lets a standby take over at once. */
  async release(): Promise<void> {
    const lease = await this.lease.read();
    if (lease.spec.holderIdentity !== this.identity) return;
    await this.lease.write({ ...lease, spec: { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1 } });
  }

  private async tryToHold(): Promise<'held' | 'taken' | 'unknown'> {
    const startedAt = performance.now();
    try {
      const lease = await this.lease.read();
      if (this.isHeldByAnother(lease)) return 'taken';
      const { holderIdentity, acquireTime, leaseTransitions = -1 } = lease.spec;
      const isNew = holderIdentity !== this.identity;
      const now = microTime(new Date());
      const spec = {
        ...lease.spec,
        holderIdentity: this.identity,
        leaseDurationSeconds: Math.ceil(this.settings.leaseDuration / SECOND),
        acquireTime: isNew ? now : acquireTime,
        renewTime: now,
        leaseTransitions: Math.max(0, leaseTransitions + Number(isNew)),
      };
      await this.lease.write({ ...lease, spec });
      this.renewedAt = startedAt;
      return 'held';
    } catch (error) {
      this.log.warn({ lease: this.lease.name, error: messageOf(error) }, 'Could not read or write the Lease');
      return 'unknown';
    }
  }

  private isHeldByAnother({ spec }: LeaseObject): boolean {
    const record = JSON.stringify(spec);
    if (record !== this.observed.record) this.observed = { record, at: performance.now() };
    const isCurrent = performance.now() - this.observed.at < (spec.leaseDurationSeconds ?? 0) * SECOND;
    return Boolean(spec.holderIdentity) && spec.holderIdentity !== this.identity && isCurrent;
  }
}
