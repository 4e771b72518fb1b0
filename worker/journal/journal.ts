// Keeps the record of each write in Kubernetes, where it outlasts the pod. No activity waits for that.
import { EventEmitter, once } from 'node:events';
import { Mutex } from 'async-mutex';
import type { Logger } from 'pino';
import type { WriteRecord } from '../../activities/report.js';
import { isKubeError } from '../../kube/api.js';
import { messageOf } from '../../lib/errors.js';
import { MINUTE, pause, SECOND } from '../../lib/time.js';
import { historyOf, type History } from './history.js';
import { recordsOn, type Page, type Pages } from './pages.js';

/** How long a batch fills. */
const BATCH_TIME = SECOND;
/** What is kept in memory while it cannot be stored. The log has the older records. */
const MAX_UNSAVED = 10_000;

export interface Saved {
  /** Those of the newest page. */
  records: WriteRecord[];
  /** Records are stored in order, so all before this time have been. */
  until: number;
}

export class Journal {
  /** In the order in which they are to be stored. */
  private unsaved = new Set<WriteRecord>();
  private readonly events = new EventEmitter();
  private readonly saving = new Mutex();
  private readonly startedAt = new Date().toISOString();
  private lastError?: unknown;
  /** The time of the oldest record that was kept when older ones had to be dropped. */
  private completeSince?: string;

  constructor(
    private readonly pages: Pages,
    readonly retention: number,
    private readonly log: Logger,
  ) {}

  add(record: WriteRecord): void {
    this.unsaved.add(record);
    this.events.emit('added');
  }

  /** For the records of an earlier process, which go before this one's. */
  addEarlier(records: WriteRecord[]): void {
    this.unsaved = new Set([...records, ...this.unsaved]);
    this.events.emit('added');
  }

  async read(): Promise<History> {
    // First, or a record that is stored meanwhile would be in neither place.
    const unsaved = [...this.unsaved];
    const { records, knownSince = this.startedAt } = await historyOf(await this.readPages(), unsaved, this.retention);
    return { records, knownSince: this.completeSince ?? knownSince };
  }

  async lastSaved(): Promise<Saved> {
    const page = (await this.readPages()).at(-1);
    const records = page ? await recordsOn(page) : [];
    const last = records.at(-1);
    // Lotse's clock dates the record and the API server's the page. Either may have been set wrong.
    return { records, until: page && last ? Math.min(Date.parse(last.at), page.writtenAt) : 0 };
  }

  /** Stores in batches until `stop`. While nothing is added, it does nothing. */
  async run(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      if (this.unsaved.size === 0) await once(this.events, 'added', { signal: stop }).catch(() => undefined);
      await pause(isKubeError(this.lastError, 403) ? MINUTE : BATCH_TIME, stop);
      await this.save();
    }
  }

  /** Whether all that has been added so far is now stored. */
  save(): Promise<boolean> {
    return this.saving.runExclusive(async () => {
      try {
        for (let batch = [...this.unsaved]; batch.length > 0;) {
          const stored = await this.pages.append(batch, this.retention);
          for (const record of stored) this.unsaved.delete(record);
          batch = batch.slice(stored.length);
        }
        this.lastError = undefined;
      } catch (error) {
        if (this.lastError === undefined) this.warnOf(error);
        this.lastError = error;
        if (this.unsaved.size > MAX_UNSAVED) this.dropOldest();
      }
      return this.lastError === undefined;
    });
  }

  private dropOldest(): void {
    const kept = [...this.unsaved].slice(-MAX_UNSAVED);
    this.unsaved = new Set(kept);
    this.completeSince = kept[0]?.at;
  }

  private warnOf(error: unknown): void {
    if (isKubeError(error, 403))
      this.log.warn('Lotse may not write the ConfigMaps lotse-history-*, so its history ends with the pod: grant that');
    else this.log.warn({ error: messageOf(error) }, 'Could not store the record of writes, and will try again');
  }

  private readPages(): Promise<Page[]> {
    return this.pages.list().catch((error: unknown) => {
      if (isKubeError(error, 403)) return [];
      throw error;
    });
  }
}
