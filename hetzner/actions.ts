import { z } from 'zod';
import { MINUTE, monotonicNow, SECOND } from '../lib/time.js';
import { awaitedBy, currentWork, runAs, soleObjectOf, type Work } from '../lib/work.js';
import { CloudError } from './errors.js';
import type { Transport } from './transport.js';

export const actionSchema = z.object({
  id: z.number(),
  command: z.string(),
  status: z.string(),
  error: z.object({ code: z.string(), message: z.string() }).nullish(),
});
export type Action = z.infer<typeof actionSchema>;

/** An action that cannot be read counts as still running, and holds up no other. */
const pollSchema = z.object({ actions: z.array(actionSchema.optional().catch(undefined)) });

const IDS_PER_POLL = 25;
const FIRST_GUESS = 600;
const LONGEST_GAP = 5 * SECOND;
const PATIENCE = 3 * MINUTE;
/** A poll waits this long for other actions that are nearly due. */
const GATHER = 100;

interface Watched {
  action: Action;
  work: Work;
  startedAt: number;
  /** The age at which to ask next. */
  askAt: number;
  missed: boolean;
  patience: number;
  resolve: (action: Action) => void;
  reject: (error: unknown) => void;
}

/**
 * Waits for actions. Polls spend the request budget, so they are batched, and the first one is timed
 * by how long that command has taken so far.
 */
export class Actions {
  private readonly watched = new Set<Watched>();
  private readonly durations = new Map<string, { ms: number; settled: boolean }>();
  private timer?: NodeJS.Timeout;
  private polling = false;

  constructor(private readonly transport: Transport) {}

  /** Gives up on an action that is still running after `patience`. */
  async finish(action: Action, patience = PATIENCE): Promise<void> {
    const { status, error, command } = action.status === 'running' ? await this.outcomeOf(action, patience) : action;
    if (status !== 'success') {
      throw new CloudError(error?.code ?? 'action_failed', `${command} failed: ${error?.message ?? status}`);
    }
  }

  private outcomeOf(action: Action, patience: number): Promise<Action> {
    const describe = (): string => `action ${action.id} (${action.command}) is still running`;
    return this.transport.waits.during(this.watch(action, patience), { cause: `action ${action.id}`, describe });
  }

  private watch(action: Action, patience: number): Promise<Action> {
    return new Promise((resolve, reject) => {
      const askAt = this.durations.get(action.command)?.ms ?? FIRST_GUESS;
      const work = currentWork();
      this.watched.add({ action, work, startedAt: monotonicNow(), askAt, missed: false, patience, resolve, reject });
      this.schedule();
    });
  }

  private schedule(): void {
    clearTimeout(this.timer);
    if (this.polling || this.watched.size === 0) return;
    const times = [...this.watched].map(dueAt);
    const first = Math.min(...times);
    const at = Math.max(...times.filter((time) => time <= first + GATHER));
    this.timer = setTimeout(() => void this.poll(), at - monotonicNow());
  }

  private async poll(): Promise<void> {
    this.polling = true;
    const askedAt = monotonicNow();
    const batch = [...this.watched].sort((a, b) => dueAt(a) - dueAt(b)).slice(0, IDS_PER_POLL);
    // There is one poll at a time, so the actions that are not in this one wait for it too.
    const waiters = (): Work[] => Array.from(this.watched, ({ work }) => work);
    const call = { path: '/actions', query: { id: batch.map(({ action }) => action.id) } };
    try {
      const { actions } = await runAs(awaitedBy(waiters, soleObjectOf(batch.map(({ work }) => work))), () =>
        this.transport.send(call, pollSchema),
      );
      for (const entry of batch) {
        entry.action = actions.find((action) => action?.id === entry.action.id) ?? entry.action;
        this.review(entry, askedAt - entry.startedAt);
      }
    } catch (error) {
      for (const entry of batch) {
        this.watched.delete(entry);
        entry.reject(error);
      }
    }
    this.polling = false;
    this.schedule();
  }

  private review(entry: Watched, age: number): void {
    if (entry.action.status !== 'running') {
      this.watched.delete(entry);
      this.learn(entry);
      entry.resolve(entry.action);
    } else if (age > entry.patience) {
      this.watched.delete(entry);
      entry.reject(
        new CloudError('timeout', `${entry.action.command} is still running after ${entry.patience / SECOND} s`),
      );
    } else if (age + 1 >= entry.askAt) {
      entry.missed = true;
      entry.askAt = age + Math.min(Math.max(age * 0.35, 20), LONGEST_GAP);
    }
  }

  /** The guess halves until a poll first comes too early. From then on it creeps down, so that few polls miss. */
  private learn({ action, askAt, missed }: Watched): void {
    const known = this.durations.get(action.command);
    const settled = missed || known?.settled === true;
    // One slow action must not delay the many after it.
    const ms = missed ? Math.min(askAt, 2 * (known?.ms ?? askAt), LONGEST_GAP) : askAt * (settled ? 0.97 : 0.5);
    this.durations.set(action.command, { ms: Math.max(ms, 10), settled });
  }
}

function dueAt({ startedAt, askAt }: Watched): number {
  return startedAt + askAt;
}
