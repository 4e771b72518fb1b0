import { gzipSync } from 'node:zlib';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { HOUR } from '../../lib/time.js';
import { Journal } from '../../worker/journal/journal.js';
import { recordsOn, type Page, type Pages } from '../../worker/journal/pages.js';

const start = Date.now() - HOUR / 2;
const numbered = (n: number) => ({
  id: `n${n}`,
  at: new Date(start + n).toISOString(),
  object: 'sweep',
  change: '',
  cause: '',
  result: 'done',
});
const pageOf = (lines: string[]) => ({ file: gzipSync(`${lines.join('\n')}\n`) }) as Page;

test('a damaged line hides no other record', async () => {
  const lines = [JSON.stringify(numbered(1)), '{"id":', '{"id":"x"}', JSON.stringify(numbered(2))];
  expect(await recordsOn(pageOf(lines))).toEqual([numbered(1), numbered(2)]);
});

test('when records had to be dropped, the history is known only since then, although older ones are stored', async () => {
  const pages = {
    list: async () => [pageOf([JSON.stringify(numbered(0))])],
    append: () => Promise.reject(new Error('down')),
  };
  const journal = new Journal(pages as unknown as Pages, HOUR, pino({ enabled: false }));
  for (let n = 1; n <= 10_002; n++) journal.add(numbered(n));
  expect(await journal.save()).toBe(false);
  const { records, knownSince } = await journal.read();
  expect([records.length, records[0], knownSince]).toEqual([10_001, numbered(0), numbered(3).at]);
});
