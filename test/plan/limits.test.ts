// No value from a cluster object may stall or flood the controller. The texts are so long that work which grows with
// the square of their length takes many minutes, against milliseconds otherwise, and so fails by the test's timeout.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { declared } from '../../plan/service/annotations.js';
import { isMeantForUs } from '../../plan/service/keys.js';
import { quote, summarize, waiting } from '../../plan/problem.js';
import { canonical, isCidr } from '../../plan/syntax/ip.js';
import { isLabelKey, selector, toLabelValue } from '../../plan/syntax/labels.js';
import { isHostName } from '../../plan/syntax/names.js';
import { parseProviderId } from '../../plan/syntax/provider-id.js';
import { goDuration } from '../../plan/syntax/values.js';
import { pool, read } from './autoscaler/support.js';
import { plan, service } from './load-balancer/fixtures.js';
import { check } from './properties/check.js';

const LENGTH = 1_000_000;
const pieces = fc.constantFrom(...'a1,.:/-_=!()* "\'#{[\n\\', 's', ' in (', '/*', 'hcloud://');
const short = (minLength: number) => fc.array(pieces, { minLength, maxLength: 2 }).map((parts) => parts.join(''));
const long = ([start, unit, end]: string[]) => start + unit!.repeat(LENGTH / unit!.length) + end;
const shapes = fc.tuple(short(0), short(1), short(0));
const count = (length: number) => Array.from({ length }, (_, index) => index + 1);

describe('a million characters', () => {
  const parsers = new Set([
    ...declared.map(([, { parser }]) => parser.parse),
    ...[goDuration.parse, parseProviderId, canonical, isCidr, isLabelKey, toLabelValue, isHostName, isMeantForUs],
  ]);
  const survives = (shape: string[]) => {
    const text = long(shape);
    for (const parse of parsers) expect(parse(text)).not.toBeNaN();
  };

  test('stall no parser', () => {
    survives(['', 'a,', 'a']);
    check(shapes, survives, 8);
  });

  test('stall no reading of a groups file, as the file or as any field', () => {
    const fields = fc.constantFrom('name', 'min', 'serverType', 'location', 'image', 'cloudInitSecret', 'taints');
    const isRefused = ([shape, field]: [string[], string]) => {
      const text = long(shape);
      expect(read(text).groups).toBeUndefined();
      expect(read({ pools: [{ ...pool, [field]: field === 'taints' ? [text] : text }] }).groups).toBeUndefined();
    };
    check(fc.tuple(shapes, fields), isRefused, 5);
  });
});

test.each([
  ['node-selector', 'a,'.repeat(100_000) + 'a', 'has 200001 characters: it must have at most 32768'],
  ['node-selector', count(101).join(), 'at most 100 terms'],
  ['node-selector', `a in (${count(1001).join()})`, '1000 values'],
  ['http-status-codes', count(21).join(), 'at most 20 items'],
  ['lotse/labels', count(101).join(), 'at most 100 items'],
])('%s past its limit is refused, with the limit (%#)', (key, text, limit) => {
  expect(plan(service({ 'health-check-protocol': 'http', [key]: text }))).toMatchObject({
    writes: [],
    problems: [{ severity: 'blocked', message: expect.stringContaining(limit) }],
  });
});

test('a selector at its limits is taken', () => {
  expect(selector.parse(count(100).join())).toHaveLength(100);
  expect(selector.parse(`a in (${count(1000).join()})`)?.[0]?.values).toHaveLength(1000);
});

test('too many annotations or ports change nothing', () => {
  const keys = Object.fromEntries(count(20_000).map((index) => [`lotse/${index}`, '']));
  expect(plan(service(keys, { ports: [81] }))).toMatchObject({ writes: [], reasons: ['TooManyAnnotations'] });
  expect(plan(service({}, { ports: count(20_000) }))).toMatchObject({ writes: [], reasons: ['TooManyPorts'] });
});

test.each([
  ['no room', {}, 'TCP', 'and 495 more are not served'],
  ['no certificate', { protocol: 'https' }, 'TCP', 'and 499 more like this'],
  ['UDP', {}, 'UDP', 'and 499 more like this'],
])('500 ports with %s get one summary and a short status', (_, annotations, protocol, summary) => {
  const wide = service({ 'uses-proxyprotocol': 'true', ...annotations }, { ports: count(500) });
  for (const port of wide.ports) port.protocol = protocol;
  const { problems, changes } = plan(wide);
  expect(problems.filter(({ reason }) => reason !== 'NoUsablePort')).toMatchObject([
    { message: expect.stringContaining(summary) },
  ]);
  expect(JSON.stringify(changes.filter((change) => 'patch' in change)).length).toBeLessThan(1500);
});

test('a summary keeps the wait that ends first', () => {
  const waits = count(9).map((index) => waiting({}, 'Pending', `wait ${index}`, 100 - index));
  expect(summarize(waits)).toMatchObject([{ retryAt: 91, message: 'wait 9 (and 8 more like this)' }]);
});

test('no character that steers a terminal reaches a message, a change or the record', () => {
  expect(quote('a\u009b\u202e\n')).toBe('"a\\u009b\\u202e\\n"');
  for (const [, { key }] of declared) {
    const { problems, writes, changes } = plan(service({ protocol: 'http', [key]: 'a\u009b\u202eb' }));
    const conditions = changes.filter((change) => 'patch' in change);
    expect(JSON.stringify([problems, writes, conditions])).not.toMatch(/[\u009b\u202e]/);
  }
});
