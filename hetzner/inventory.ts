import type { z } from 'zod';
import { Batcher } from '../lib/batcher.js';
import { HOUR, monotonicNow, SECOND } from '../lib/time.js';
import { currentWork, type Priority } from '../lib/work.js';
import { isCloudError } from './errors.js';
import { requireReadable, UNREADABLE, type Records, type Unreadable } from './records.js';
import { PAGE_SIZE, type Transport } from './transport.js';

/** `since` is a reading of `monotonicNow()`, after which the answer must have been asked for. */
type Question = { since: number } & ({ id: number } | { name: string } | { all: true });

/** With neither a value nor an unreadable record, it is a resource that Hetzner, asked by ID, said is gone. */
interface Entry<T> {
  value?: T;
  unreadable?: Unreadable;
  at: number;
}

/** Single look-ups this close together count as one burst. */
const BURST = 10 * SECOND;

/**
 * What is known of one kind of resource. A miss is looked up at once. Misses share their look-ups, and
 * a burst that has cost as much as a listing would is served by one.
 *
 * A record that cannot be read is neither known nor gone. Whoever asks for that very resource gets an error.
 */
export class Inventory<T extends { id: number; name: string }> {
  /** Every ID that this token has ever shown. One that it never has may be new, and not shown yet. */
  readonly seen = new Set<number>();
  private readonly entries = new Map<number, Entry<T>>();
  /** Records of the last listing whose very ID is unreadable. */
  private unidentified: Unreadable[] = [];
  /** The IDs that an earlier answer showed and the newest listing did not, with the time of that listing. */
  private readonly vanished = new Map<number, number>();
  private listedAt = -Infinity;
  /** When each ID or name was last asked for singly. Asking for one again and again is no burst. */
  private readonly recentLookUps = new Map<number | string, number>();
  /** A queue for each priority, so that a failover or a new Node never stands behind hundreds of routine look-ups. */
  private readonly misses = new Map<Priority, Batcher<Question, Map<Question, unknown>>>();

  constructor(
    private readonly transport: Transport,
    private readonly kind: 'server' | 'load_balancer' | 'certificate' | 'floating_ip',
    private readonly schema: z.ZodType<T>,
    private readonly listsOnBursts: boolean = true,
  ) {}

  get known(): T[] {
    return [...this.entries.values()].map(({ value }) => value).filter((value) => value !== undefined);
  }

  /** What `known` and `all` leave out although it exists. */
  get unreadable(): Unreadable[] {
    return [...[...this.entries.values()].flatMap(({ unreadable }) => unreadable ?? []), ...this.unidentified];
  }

  /** What is known without asking. */
  peek(id: number): T | 'gone' | undefined {
    const entry = this.entries.get(id);
    return !entry || entry.unreadable ? undefined : (entry.value ?? 'gone');
  }

  /** When what `peek` answers was read, or last amended by a write. It is a reading of `monotonicNow()`. */
  readAt(id: number): number | undefined {
    const at = this.entries.get(id)?.at;
    return at === -Infinity ? undefined : at;
  }

  /** Prepares for `peek`. For those who look at many resources, so that an unreadable one does not fail them all. */
  async load(id: number, since: number): Promise<void> {
    await this.ask({ id, since }).catch((error: unknown) => {
      if (!isCloudError(error, UNREADABLE)) throw error;
    });
  }

  /** Undefined means that Hetzner was asked for this very ID and has no such resource. */
  async byId(id: number, since: number): Promise<T | undefined> {
    await this.ask({ id, since });
    return valueOf(this.entries.get(id));
  }

  async byName(name: string, since: number): Promise<T | undefined> {
    await this.ask({ name, since });
    return valueOf(this.named(name, since));
  }

  async all(since: number): Promise<T[]> {
    await this.ask({ all: true, since });
    return this.known;
  }

  /** Asks with a filter. The few results fit one page, which nothing can shift. Fails if one is unreadable. */
  async search(query: { name: string } | { label_selector: string }): Promise<T[]> {
    const at = monotonicNow();
    const found = await this.transport.list(`${this.kind}s`, this.schema, { query });
    this.rememberAll(found, at);
    return requireReadable(found);
  }

  async reload(id: number): Promise<void> {
    const at = monotonicNow();
    const call = { path: `/${this.kind}s/${id}` };
    const found = await this.transport.find(call, this.kind, this.schema);
    this.store(id, { value: found.values[0], unreadable: found.unreadable[0], at });
    requireReadable(found);
  }

  remember(id: number, value: T | undefined, at: number = monotonicNow()): void {
    this.store(id, { value, at });
  }

  /** After a write whose outcome is unknown, no listing from before it will do, nor what is known of `id`. */
  expire(id?: number): void {
    const entry = id === undefined ? undefined : this.entries.get(id);
    if (entry) entry.at = -Infinity;
    this.listedAt = -Infinity;
  }

  private store(id: number, entry: Entry<T>): void {
    if (entry.at < (this.entries.get(id)?.at ?? 0)) return;
    this.entries.set(id, entry);
    if (isGone(entry)) return;
    this.vanished.delete(id);
    this.seen.add(id);
  }

  private rememberAll({ values, unreadable: oddOnes }: Records<T>, at: number): void {
    for (const value of values) this.store(value.id, { value, at });
    for (const unreadable of oddOnes) if (unreadable.id !== undefined) this.store(unreadable.id, { unreadable, at });
  }

  private named(name: string, since: number): Entry<T> | undefined {
    for (const entry of this.entries.values()) {
      if ((entry.value ?? entry.unreadable)?.name === name && entry.at >= since) return entry;
    }
    return undefined;
  }

  private isAnswered(question: Question): boolean {
    if ('id' in question)
      return (this.readAt(question.id) ?? -Infinity) >= question.since || this.isGoneForGood(question.id);
    return 'name' in question ? !!this.named(question.name, question.since) : this.listedAt >= question.since;
  }

  /**
   * It existed, a listing has since lacked it, and Hetzner has said so for its very ID. IDs are never used again, so
   * asking once more for each step that cleans up after 500 Nodes would only spend the budget.
   */
  private isGoneForGood(id: number): boolean {
    return this.vanished.has(id) && this.peek(id) === 'gone';
  }

  private async ask(question: Question): Promise<void> {
    if (this.isAnswered(question)) return;
    const priority = currentWork().priority();
    const queue = this.misses.get(priority) ?? new Batcher((questions: Question[]) => this.answer(questions));
    this.misses.set(priority, queue);
    const failures = await queue.submit(question);
    if (failures.has(question)) throw failures.get(question);
  }

  private async answer(questions: Question[]): Promise<Map<Question, unknown>> {
    const open = (): Question[] => questions.filter((question) => !this.isAnswered(question));
    if (this.isListingCheaper(open())) await this.list();

    // What a listing lacks is asked for singly, once for all who want it.
    const lookUps = new Map<number | string, Promise<unknown>>();
    const failures = new Map<Question, unknown>();
    await Promise.all(
      open().map(async (question) => {
        if ('all' in question) return;
        const key = keyOf(question);
        if (!lookUps.has(key)) {
          if (typeof key === 'string' || !this.vanished.has(key)) this.recentLookUps.set(key, monotonicNow());
          lookUps.set(key, typeof key === 'number' ? this.reload(key) : this.search({ name: key }));
        }
        await lookUps.get(key)?.catch((error: unknown) => failures.set(question, error));
      }),
    );
    return failures;
  }

  private isListingCheaper(questions: Question[]): boolean {
    for (const [key, at] of this.recentLookUps) if (at <= monotonicNow() - BURST) this.recentLookUps.delete(key);
    // Another listing would only lack what has vanished again.
    const unlisted = questions.filter(
      (one) => one.since > this.listedAt && !('id' in one && this.vanished.has(one.id)),
    );
    if (unlisted.some((question) => 'all' in question)) return true;
    if (unlisted.length === 0 || !this.listsOnBursts) return false;
    const pages = Math.max(1, Math.ceil(this.known.length / PAGE_SIZE));
    // A look-up is part of the burst only if a listing in its place would have been new enough for these questions.
    const oldest = Math.min(...unlisted.map(({ since }) => since));
    const earlier = [...this.recentLookUps].flatMap(([key, at]) => (at >= oldest ? key : []));
    return new Set([...earlier, ...unlisted.flatMap((one) => ('all' in one ? [] : keyOf(one)))]).size > pages;
  }

  private async list(): Promise<void> {
    const at = monotonicNow();
    const listed = await this.transport.list(`${this.kind}s`, this.schema, { query: { sort: 'id:asc' } });
    this.rememberAll(listed, at);
    this.unidentified = listed.unreadable.filter(({ id }) => id === undefined);
    // What the listing lacks becomes unknown, not gone: a deletion between two pages can hide a live resource.
    for (const [id, entry] of this.entries) {
      if (entry.at >= at) continue;
      if (this.seen.has(id)) this.vanished.set(id, this.vanished.get(id) ?? at);
      if (!isGone(entry) || entry.at < at - HOUR) this.entries.delete(id);
    }
    for (const [id, since] of this.vanished) if (since < at - HOUR) this.vanished.delete(id);
    this.listedAt = Math.max(this.listedAt, at);
    this.recentLookUps.clear();
  }
}

function keyOf(question: { id: number } | { name: string }): number | string {
  return 'id' in question ? question.id : question.name;
}

function isGone({ value, unreadable }: Entry<unknown>): boolean {
  return value === undefined && unreadable === undefined;
}

function valueOf<T>(entry: Entry<T> | undefined): T | undefined {
  if (entry?.unreadable) throw entry.unreadable.error;
  return entry?.value;
}
