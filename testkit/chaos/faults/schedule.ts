// When faults strike: each ordinary kind in a loop of its own, and the outages in turns.
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../../stack/index.js';
import { workflowsRun, type FaultContext, type FaultKind } from './fault.js';
import { Tally } from '../tally.js';

/** Lotse gets so many writes through before the next outage. */
const WRITES_BETWEEN_OUTAGES = 20;

export class FaultSchedule {
  readonly struck = new Tally();
  readonly context: FaultContext;
  lastStruckAt = Date.now();
  private readonly stopping = new AbortController();
  private kinds: FaultKind[] = [];
  private goal = 0;
  private schedule = { startedAt: 0, lengthMs: Infinity };
  private loops: Promise<void>[] = [];

  constructor(setting: Omit<FaultContext, 'nap' | 'end'>) {
    const end = new Promise<void>((resolve) => this.stopping.signal.addEventListener('abort', () => resolve()));
    this.context = { ...setting, end, nap: (ms) => Promise.race([sleep(ms, undefined, { ref: false }), end]) };
  }

  get isDone(): boolean {
    return this.struck.total >= this.goal && this.kinds.every(({ name }) => this.struck.has(name));
  }

  start(kinds: FaultKind[], goal: number, limitMs: number): void {
    this.schedule = { startedAt: Date.now(), lengthMs: 0.9 * limitMs };
    [this.kinds, this.goal, this.lastStruckAt] = [kinds, goal, Date.now()];
    this.loops = [
      ...kinds.filter(({ isOutage }) => !isOutage).map((kind) => this.repeat(kind)),
      this.takeTurns(kinds.filter(({ isOutage }) => isOutage)),
    ];
  }

  /** Resolves once every fault is over. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.loops);
  }

  private isDue({ name }: FaultKind): boolean {
    return !this.stopping.signal.aborted && (this.struck.total < this.goal || !this.struck.has(name));
  }

  /** An outage costs as much time as hundreds of other faults, so a second of its kind waits until that is to spare. */
  private mustWait({ name }: FaultKind): boolean {
    const { startedAt, lengthMs } = this.schedule;
    return this.struck.has(name) && this.struck.total < (this.goal * (Date.now() - startedAt)) / lengthMs;
  }

  private async repeat(kind: FaultKind): Promise<void> {
    while (this.isDue(kind)) {
      await this.strike(kind);
      if (kind.restMs) await this.context.nap(kind.restMs);
    }
  }

  private async takeTurns(outages: FaultKind[]): Promise<void> {
    const { random, stack, checker, end } = this.context;
    while (outages.some((kind) => this.isDue(kind))) {
      for (const kind of random.shuffled(outages)) {
        while (this.isDue(kind) && this.mustWait(kind)) await this.context.nap(500);
        if (!this.isDue(kind) || !(await this.strike(kind))) continue;
        const enough = stack.sim.log.effects().length + (this.struck.total < this.goal ? WRITES_BETWEEN_OUTAGES : 5);
        const hasWorked = (): boolean => this.stopping.signal.aborted || stack.sim.log.effects().length >= enough;
        await Promise.race([workflowsRun(this.context), end])
          .then(() => waitFor('Lotse to get on with its work', hasWorked, { intervalMs: 250, timeoutMs: 120_000 }))
          .catch((error: unknown) => checker.report(`After "${kind.name}": ${String(error)}`));
      }
    }
  }

  private async strike({ name, strike }: FaultKind): Promise<boolean> {
    const { checker } = this.context;
    try {
      if ((await strike(this.context, !this.struck.has(name))) === false) return false;
      checker.note(`Fault over: ${name}`);
    } catch (error) {
      checker.report(`The fault "${name}" did not end: ${String(error)}`);
    }
    this.lastStruckAt = Date.now();
    this.struck.add(name);
    return true;
  }
}
