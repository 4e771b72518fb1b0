import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const source = ['plan', 'activities', 'workflows', 'worker', 'starter']
  .flatMap((dir) => readdirSync(dir, { recursive: true, encoding: 'utf8' }).map((file) => `${dir}/${file}`))
  .filter((file) => file.endsWith('.ts'))
  .map((file) => readFileSync(file, 'utf8'))
  .join('\n');
const listed = readFileSync('docs/reasons.md', 'utf8')
  .split('## All reasons')[1]!
  .split('\n')
  .flatMap((row) => row.split('|')[2]?.match(/(?<=`)\w+(?=`)/g) ?? []);

test('the table has every reason that the source gives to a problem or an Event', () => {
  const given = /(?:\b(?:warning|blocked|failed|wait|problemFrom)\(|\bwaiting\(\{[^}]*\},|\breason:)\s*'([A-Z]\w+)'/g;
  const reasons = [...new Set([...source.matchAll(given)].map(([, reason]) => reason!))];
  expect(reasons.length).toBeGreaterThan(50);
  expect(reasons.filter((reason) => !listed.includes(reason))).toEqual([]);
});

test('it has each reason once, and none that the source lacks', () => {
  // A few are put together from a word and an ending, as in `${verb}LoadBalancer`.
  const stemOf = (reason: string) => reason.replace(/((?<=ing)LoadBalancer|Missing|Forbidden)$/, '');
  const isInSource = (reason: string) => [reason, stemOf(reason)].some((word) => source.includes(`'${word}'`));
  expect(listed.filter((reason, index) => listed.indexOf(reason) !== index)).toEqual([]);
  expect(listed.filter((reason) => !isInSource(reason))).toEqual([]);
});
