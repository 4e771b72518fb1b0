// Reads a listing of the Cloud API, which has 50 records a page at most.
import type { Records } from './records.js';

/** 10,000 records. A listing that goes on would spend the project's budget. */
const MAX_PAGES = 200;
const PAGES_AT_ONCE = 10;

export interface Page<T> extends Records<T> {
  next?: number | null;
  /** Only a hint, for Hetzner may leave it out, and records may come or go meanwhile. */
  last?: number | null;
}

/** The first page tells how many follow, and those are read side by side. */
export async function readAllPages<T>(
  readPage: (page: number) => Promise<Page<T>>,
  endlessListingError: (fault: string) => Error,
): Promise<Records<T>> {
  const all: Records<T> = { values: [], unreadable: [] };
  for (let page = 1, lastPage = 1; ;) {
    const length = Math.max(1, Math.min(PAGES_AT_ONCE, Math.min(lastPage, MAX_PAGES) - page + 1));
    // After a failure, no page may still be retrying when the caller begins anew.
    const results = await Promise.allSettled(Array.from({ length }, (_, index) => readPage(page + index)));
    for (const result of results) {
      if (result.status === 'rejected') throw result.reason;
      const { values, unreadable, next, last } = result.value;
      all.values.push(...values);
      all.unreadable.push(...unreadable);
      if (!next) return all;
      if (next !== page + 1) throw endlessListingError(`page ${page} names ${next} as the next`);
      if (next > MAX_PAGES) throw endlessListingError(`it has over ${MAX_PAGES} pages`);
      page = next;
      lastPage = last ?? next;
    }
  }
}
