import type { Logger } from 'pino';
import { z } from 'zod';
import { Batcher } from '../lib/batcher.js';
import { messageOf } from '../lib/errors.js';
import { monotonicNow, pause, SECOND, toMonotonicTime } from '../lib/time.js';
import { KubeError, type KubeApi, type WatchListener } from './api.js';
import type { KubeObject } from './objects.js';

/** The server ends each watch after this long, so one that outlives it has silently died. */
const WATCH_SECONDS = 15;
const WATCH_GRACE = 5 * SECOND;

const versioned = z.object({ metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }) });
const failureSchema = z.object({ message: z.string(), code: z.number() });

/** One of the two is absent when the object came or went. Not called for the objects of the first list. */
export type ChangeListener<T> = (before: T | undefined, after: T | undefined) => void;

interface Entry<T> {
  object: T;
  /** By our clock, a time when this object (this UID) already existed. */
  arrivedAt: number;
  changedAt: number;
}

/**
 * The newest known state of one kind of object, fed by list-and-watch, by fresh lists and by our own writes.
 * The library's informer will not do: it stays stopped after a lost connection, and never notices a silent one.
 * All of its times are readings of `monotonicNow()`.
 */
export class Store<T extends KubeObject> {
  private readonly entries = new Map<string, Entry<T>>();
  /** The objects of `entries`. Planners ask for them far more often than one changes. */
  private objects?: T[];
  private readonly listeners: ChangeListener<T>[] = [];
  /** Every change up to this resource version is in `entries`. */
  private version = -1n;
  private listed = false;
  private readonly lists = new Batcher<void, string>(() => this.list());
  /** When the watch last showed a sign of life. Absent until it is started. */
  aliveAt?: number;
  /** Since when the watch has run without an outage: infinite while it is broken, and 0 if it was never started. */
  watchedSince = 0;

  constructor(
    private readonly api: KubeApi,
    private readonly path: string,
    private readonly schema: z.ZodType<T>,
    private readonly log: Logger,
    private readonly fieldSelector?: string,
  ) {}

  get isLoaded(): boolean {
    return this.listed;
  }

  get all(): T[] {
    this.objects ??= [...this.entries.values()].map(({ object }) => object);
    return this.objects.slice();
  }

  get(key: string): T | undefined {
    return this.entries.get(key)?.object;
  }

  arrivedAt(key: string): number {
    return this.entries.get(key)?.arrivedAt ?? monotonicNow();
  }

  changedAt(key: string): number {
    return this.entries.get(key)?.changedAt ?? monotonicNow();
  }

  onChange(listener: ChangeListener<T>): void {
    this.listeners.push(listener);
  }

  /** Reads every object afresh, whatever the state of the watch. */
  async refresh(): Promise<void> {
    await this.lists.submit();
  }

  /** Takes in an object that a read or a write returned. */
  note(object: T): T {
    if (BigInt(object.resourceVersion) > this.version) this.put(object);
    return object;
  }

  async watch(signal: AbortSignal): Promise<void> {
    this.aliveAt = monotonicNow();
    this.watchedSince = Infinity;
    let failures = 0;
    let steadySince: number | undefined;
    while (!signal.aborted) {
      try {
        // After a restore of etcd, versions start again from below.
        if (failures > 0) this.version = -1n;
        let version = await this.lists.submit();
        // A proxy may cut watches all day. That is no outage if the next list succeeds, and soon.
        if (monotonicNow() - this.aliveAt >= WATCH_SECONDS * SECOND + WATCH_GRACE) steadySince = undefined;
        this.watchedSince = steadySince ??= monotonicNow();
        for (;;) {
          this.aliveAt = monotonicNow();
          version = await this.follow(version, signal);
          failures = 0;
        }
      } catch (error) {
        if (signal.reason !== undefined) return;
        if (this.watchedSince === Infinity) steadySince = undefined;
        this.watchedSince = Infinity;
        this.log.warn({ path: this.path, error: messageOf(error) }, 'Watch lost; listing again');
        this.api.dropIdleConnections();
        await pause(Math.min(250 * 2 ** failures++, 3 * SECOND), signal);
      }
    }
  }

  /** Follows one watch to its end, and returns the version to go on from. */
  private async follow(from: string, stop: AbortSignal): Promise<string> {
    stop.throwIfAborted();
    const watchdog = new AbortController();
    const abort = (): void => watchdog.abort();
    const timer = setTimeout(abort, WATCH_SECONDS * SECOND + WATCH_GRACE);
    stop.addEventListener('abort', abort);
    const startedAt = monotonicNow();
    const { fieldSelector } = this;
    const query = { fieldSelector, resourceVersion: from, allowWatchBookmarks: true, timeoutSeconds: WATCH_SECONDS };
    let version = from;
    const listener: WatchListener = (type, object) => {
      version = this.apply(type, object);
    };
    try {
      await this.api.watch(this.path, query, listener, watchdog.signal);
    } finally {
      clearTimeout(timer);
      stop.removeEventListener('abort', abort);
    }
    if (watchdog.signal.aborted) throw new KubeError('the connection went silent');
    if (monotonicNow() - startedAt < SECOND) throw new KubeError('the watch ended at once');
    return version;
  }

  private apply(type: string, object: unknown): string {
    if (type === 'ERROR') {
      const { message, code } = failureSchema.parse(object);
      throw new KubeError(message, code);
    }
    const { resourceVersion } = versioned.parse(object).metadata;
    const version = BigInt(resourceVersion);
    if (version > this.version) {
      if (type === 'DELETED') this.remove(this.schema.parse(object).key, version);
      else if (type !== 'BOOKMARK') this.put(this.schema.parse(object));
      this.version = version;
    }
    return resourceVersion;
  }

  private async list(): Promise<string> {
    const startedAt = monotonicNow();
    const pageSchema = versioned.extend({ items: z.array(this.schema) });
    const objects = new Map<string, T>();
    let metadata: z.infer<typeof versioned>['metadata'] | undefined;
    do {
      const query = { fieldSelector: this.fieldSelector, limit: 500, continue: metadata?.continue };
      const page = await this.api.list(this.path, query, pageSchema);
      for (const object of page.items) objects.set(object.key, object);
      metadata = page.metadata;
    } while (metadata.continue);

    // If the watch has overtaken this list, what it delivered is newer still.
    const version = BigInt(metadata.resourceVersion);
    if (version >= this.version) {
      for (const key of this.entries.keys()) if (!objects.has(key)) this.remove(key, version, startedAt);
      for (const object of objects.values()) this.put(object, startedAt);
      this.version = version;
      this.listed = true;
    }
    return metadata.resourceVersion;
  }

  /** Whether the entry holds later news than `version`. A list outranks all that we knew before it began. */
  private isAhead(entry: Entry<T>, version: bigint, listedAt: number): boolean {
    return BigInt(entry.object.resourceVersion) > version && entry.changedAt >= listedAt;
  }

  private put(object: T, listedAt = 0): void {
    const entry = this.entries.get(object.key);
    if (entry?.object.resourceVersion === object.resourceVersion) return;
    if (entry && this.isAhead(entry, BigInt(object.resourceVersion), listedAt)) return;
    // Creation times are cut to whole seconds.
    const now = this.listed ? monotonicNow() : Math.min(monotonicNow(), toMonotonicTime(object.createdAt + SECOND));
    const arrivedAt = entry?.object.uid === object.uid ? entry.arrivedAt : now;
    this.entries.set(object.key, { object, arrivedAt, changedAt: now });
    this.onChanged(entry?.object, object);
  }

  private remove(key: string, version: bigint, listedAt = 0): void {
    const entry = this.entries.get(key);
    if (!entry || this.isAhead(entry, version, listedAt)) return;
    this.entries.delete(key);
    this.onChanged(entry.object, undefined);
  }

  private onChanged(before: T | undefined, after: T | undefined): void {
    this.objects = undefined;
    if (this.listed) for (const listener of this.listeners) listener(before, after);
  }
}
