// Reads and writes the ledger for the calls of one process, and shows its back-offs as metrics and Events.
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { LeaseObject } from '../../kube/lease.js';
import { messageOf } from '../../lib/errors.js';
import { metrics } from '../../lib/metrics.js';
import { monotonicNow, SECOND, toWallTime } from '../../lib/time.js';
import { warning } from '../../plan/problem.js';
import { afterClockStep, describeHold, holdsOf, LIMITS, longest, remaining } from '../../plan/robot-ledger.js';
import type { Hold, Ledger } from '../../plan/robot-ledger.js';
import { reportProblems, type EventSink } from '../events.js';
import { hasRecorded, readLedger, withLedger, type LedgerLease } from './lease.js';

/** Less than this is no step, but the difference between two clocks that are both right. */
const SMALLEST_STEP = SECOND;

export type Outputs = EventSink & { log: Logger };

/** One moment, on the wall clock and on the monotonic one. */
interface Clocks {
  at: number;
  monotonicAt: number;
}

function readClocks(): Clocks {
  return { at: Date.now(), monotonicAt: monotonicNow() };
}

/** Only one call may use it at a time. */
export class LedgerStore {
  /** As of the last call. They restore a Lease that somebody has deleted. */
  holds: Hold[] = [];
  private stored: LeaseObject = { metadata: {}, spec: {} };
  private lastRead = readClocks();
  /** The last write of this process. */
  private written?: Clocks;

  constructor(
    private readonly lease: LedgerLease,
    private readonly hour: number,
    private readonly outputs: Outputs,
  ) {}

  /**
   * The time by the clock as it was set at the last read. All times in one ledger must be by one clock, even if that is
   * set during a call. The next read then moves them together.
   */
  get now(): number {
    return Math.round(this.lastRead.at + monotonicNow() - this.lastRead.monotonicAt);
  }

  /** If so, the times in `holds` are wrong until the next call has corrected them. */
  get hasClockStepped(): boolean {
    return Math.abs(this.clockStepSince(this.written?.at)) >= SMALLEST_STEP;
  }

  /** `lost` are the holds that a deleted Lease no longer has. */
  async read(): Promise<{ ledger: Ledger; lost: Hold[] }> {
    const stored = await this.lease.read();
    const ledger = readLedger(stored);
    [this.stored, this.lastRead] = [stored, readClocks()];
    const step = this.clockStepSince(ledger.writtenAt);
    return {
      ledger: Math.abs(step) < SMALLEST_STEP ? ledger : afterClockStep(ledger, step),
      lost: this.holds.filter((hold) => !hasRecorded(stored, hold)),
    };
  }

  async write(ledger: Ledger): Promise<void> {
    this.holds = holdsOf(ledger);
    const { writtenAt } = readLedger(this.stored);
    if (isDeepStrictEqual(withLedger(this.stored, { ...ledger, writtenAt }), this.stored)) return;
    const written = { at: this.now, monotonicAt: monotonicNow() };
    this.stored = await this.lease.write(withLedger(this.stored, { ...ledger, writtenAt: written.at }));
    this.written = written;
  }

  /** Does not fail: the caller must learn of an outcome, and obey a new hold, even if the Lease cannot keep it. */
  async writeOutcome(ledger: Ledger): Promise<void> {
    await this.write(ledger).catch((error: unknown) =>
      this.outputs.log.warn({ error: messageOf(error) }, 'Could not update the Robot Lease'),
    );
    for (const limit of LIMITS) metrics.robotBudget.set({ limit }, remaining(ledger, limit, this.now, this.hour));
    metrics.robotBackoff.set((longest(this.holds)?.until ?? 0) / SECOND);
    const { name, namespace } = this.lease;
    const subject = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      name,
      namespace,
      uid: this.stored.metadata.uid,
    };
    const warnings = this.holds.map((hold) => warning('RobotBackoff', describeHold(hold)));
    await reportProblems(this.outputs, subject, warnings);
  }

  /** This process knows how long ago its own write was. Another's shows a step only by lying in the future. */
  private clockStepSince(writtenAt?: number): number {
    if (writtenAt === undefined) return 0;
    if (writtenAt === this.written?.at) return toWallTime(this.written.monotonicAt) - writtenAt;
    return Math.min(Date.now() - writtenAt, 0);
  }
}
