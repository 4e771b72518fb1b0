import { randomUUID } from 'node:crypto';
import { hostname, uptime } from 'node:os';
import type { Logger } from 'pino';
import { microTime, type Lease, type LeaseObject } from '../kube/lease.js';
import { messageOf } from '../lib/errors.js';
import { pause, SECOND } from '../lib/time.js';
import type { ElectionSettings } from './settings/settings.js';

const TICK = SECOND / 2;

/** Unlike `performance.now()`, this goes on while the machine is suspended. Unlike the date, it is never set. */
const sinceBoot = (): number => uptime() * SECOND;

/** Leader election by client-go's rules, so that an HCCM with election on and Lotse exclude each other. */
export class Leadership {
  private readonly identity = `${hostname()}_${randomUUID()}`;
  /** Clocks differ, so a Lease expires by how long this process has seen it unchanged. */
  private observed = { record: '', at: 0 };
  /** By `sinceBoot`. Absent until this process leads. */
  private renewedAt?: number;
  private announcedHolder?: string;
  /** Whether the last attempt found the Lease with another process, as opposed to failing. */
  isStandby = false;

  constructor(
    private readonly lease: Lease,
    private readonly settings: ElectionSettings,
    private readonly log: Logger,
    private readonly onLost: () => never,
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

  /**
   * To be called right before each write: a process that was frozen may get to one before any timer fires. Past the
   * deadline it throws, because a standby may be about to take over. Writes go on once a renewal has succeeded.
   */
  checkDeadline(): void {
    if (this.renewedAt !== undefined && sinceBoot() - this.renewedAt > this.settings.renewDeadline)
      throw new Error('Lotse is late in renewing its Lease, and writes nothing until it has');
  }

  /**
   * Renews until `stop` aborts. Calls `onLost` when another process has the Lease, or when renewals have failed for
   * the length of the deadline. Time in which this process could not run does not count: on a starved CPU, loading
   * Temporal's SDK can take that long, and a restart would only load it again.
   */
  async keep(stop: AbortSignal): Promise<void> {
    // An interval fires once after a stall, however long that was.
    let ticksSinceRenewal = 0;
    const ticking = setInterval(() => {
      if (++ticksSinceRenewal * TICK > this.settings.renewDeadline) this.onLost();
    }, TICK);
    for (;;) {
      await pause(this.settings.retryPeriod, stop);
      if (stop.aborted) break;
      const outcome = await this.tryToHold();
      if (outcome === 'taken') this.onLost();
      if (outcome === 'held') ticksSinceRenewal = 0;
    }
    clearInterval(ticking);
  }

  /** Lets a standby take over at once. */
  async release(): Promise<void> {
    const lease = await this.lease.read();
    if (lease.spec.holderIdentity !== this.identity) return;
    await this.lease.write({ ...lease, spec: { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1 } });
  }

  private async tryToHold(): Promise<'held' | 'taken' | 'unknown'> {
    const startedAt = sinceBoot();
    try {
      const lease = await this.lease.read();
      if (this.isHeldByAnother(lease)) {
        this.announce(lease.spec.holderIdentity);
        return 'taken';
      }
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

  private announce(holder: string | undefined): void {
    if (holder === this.announcedHolder || this.renewedAt !== undefined) return;
    this.announcedHolder = holder;
    this.log.info(
      { lease: `${this.lease.namespace}/${this.lease.name}`, holder },
      `${holder} holds the Lease, so this replica stands by and changes nothing. If that is HCCM, stop it`,
    );
  }

  private isHeldByAnother({ spec }: LeaseObject): boolean {
    const record = JSON.stringify(spec);
    if (record !== this.observed.record) this.observed = { record, at: performance.now() };
    const isCurrent = performance.now() - this.observed.at < (spec.leaseDurationSeconds ?? 0) * SECOND;
    return Boolean(spec.holderIdentity) && spec.holderIdentity !== this.identity && isCurrent;
  }
}
