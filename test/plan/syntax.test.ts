import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { declared } from '../../plan/service/annotations.js';
import { canonical, contains, firstHost, isIp, overlaps } from '../../plan/syntax/ip.js';
import { isLabelValue, selector, selects, toLabelValue } from '../../plan/syntax/labels.js';
import { formatProviderId, parseProviderId } from '../../plan/syntax/provider-id.js';
import { goBoolean, goDuration, seconds } from '../../plan/syntax/values.js';

const seeded = { seed: 20261225, numRuns: 500 };
const nearMisses = (...parts: string[]) =>
  fc.array(fc.constantFrom(...parts), { maxLength: 12 }).map((text) => text.join(''));
const anyText = fc.oneof(
  fc.string({ unit: 'binary' }),
  nearMisses(
    'a',
    'b/c',
    ',',
    ' ',
    '=',
    '!',
    '(',
    ')',
    ' in ',
    '>',
    '1',
    '.',
    's',
    '-',
    '/',
    ':',
    '*',
    '__proto__',
    '\n',
  ),
);

describe('durations', () => {
  test.each([
    ['0', 0],
    ['1h30m', 5_400_000],
    ['1.5s', 1500],
    ['.5s', 500],
    ['+2m', 120_000],
    ['-1s', -1000],
    ['1500µs', 1.5],
    ['10ms', 10],
  ])('%s is %d ms', (text, ms) => expect(goDuration.parse(text)).toBe(ms));

  test.each(['', '15', '1d', 's', '1 s', '1s ', '1S', '1e3s', '--1s', '1s5'])('%j is refused', (text) => {
    expect(goDuration.parse(text)).toBeUndefined();
  });

  test('parts add up', () => {
    fc.assert(
      fc.property(fc.nat(99), fc.nat(999), fc.nat(999), (h, m, s) => {
        expect(goDuration.parse(`${h}h${m}m${s}s`)).toBe(((h * 60 + m) * 60 + s) * 1000);
      }),
      seeded,
    );
  });

  test('any text gives a finite number or nothing', () => {
    const text = fc.oneof(anyText, nearMisses('9'.repeat(200), '1', '.', 'h', 'ms', '-'));
    fc.assert(
      fc.property(text, (one) => Number.isFinite(goDuration.parse(one) ?? 0)),
      seeded,
    );
  });

  test('seconds may be bare, are cut to whole ones, and keep to their range', () => {
    const texts = ['15', '15s', '15.9s', '1m', '2', '61', '1.5'];
    expect(texts.map(seconds(3, 60).parse)).toEqual([15, 15, 15, 60, undefined, undefined, undefined]);
  });
});

test("booleans are exactly Go's", () => {
  expect('1 t T TRUE true True'.split(' ').map(goBoolean.parse)).toEqual(Array(6).fill(true));
  expect('0 f F FALSE false False'.split(' ').map(goBoolean.parse)).toEqual(Array(6).fill(false));
  expect(['', 'yes', 'tRUE', ' true', 'true\n'].map(goBoolean.parse)).toEqual(Array(5).fill(undefined));
});

describe('selectors', () => {
  const labels = { role: 'ingress', 'example.com/size': '10', empty: '' };

  test.each([
    ['', true],
    ['role=ingress', true],
    ['role == ingress', true],
    ['role!=ingress', false],
    ['other!=x', true],
    ['role in (a, ingress),empty', true],
    ['role notin (ingress)', false],
    ['other notin (x)', true],
    ['other in (x)', false],
    ['!other, role', true],
    ['!role', false],
    ['empty=', true],
    ['example.com/size>9', true],
    ['example.com/size<10', false],
    ['role>1', false],
    ['constructor', false],
  ])('%j selects: %s', (text, expected) => expect(selects(selector.parse(text)!, labels)).toBe(expected));

  test.each(['=a', 'a=b=c', 'a in b', 'a in (b', '!a=b', 'a>b', 'a,', 'a b', 'a=b c', '-a', 'a=(b)', 'a=b,c)'])(
    '%j is refused',
    (text) => {
      expect(selector.parse(text)).toBeUndefined();
    },
  );

  test('a requirement and its opposite never agree', () => {
    const word = fc.constantFrom('a', 'b', 'c');
    fc.assert(
      fc.property(word, word, fc.dictionary(word, word), (key, value, set) => {
        const holds = (text: string) => selects(selector.parse(text)!, set);
        expect(holds(`${key}=${value}`)).toBe(set[key] === value);
        expect(holds(`${key}!=${value}`)).toBe(!holds(`${key}=${value}`));
        expect(holds(`${key} notin (${value},x)`)).toBe(!holds(`${key} in (${value},x)`));
        expect(holds(`!${key}`)).toBe(!holds(key));
      }),
      seeded,
    );
  });
});

describe('provider IDs', () => {
  test('are read back as they were written, above 2^32 too', () => {
    const ref = fc.record({
      kind: fc.constantFrom('cloud', 'robot'),
      id: fc.integer({ min: 1, max: Number.MAX_SAFE_INTEGER }),
    });
    fc.assert(
      fc.property(ref, fc.constantFrom('hrobot', 'hcloud-bm'), (server, format) => {
        expect(parseProviderId(formatProviderId(server, format))).toEqual({ ...server });
      }),
      seeded,
    );
  });

  test.each([
    'hcloud://',
    'hcloud://0',
    'hcloud://1x',
    'hcloud://-1',
    'hrobot://bm-1',
    'hetzner://1',
    'hcloud://1\n',
    'hcloud://9007199254740993',
  ])('%j names no server', (text) => expect(parseProviderId(text)).toBeUndefined());
});

test('no text makes the parser of an annotation throw, or give NaN', () => {
  fc.assert(
    fc.property(anyText, (text) => {
      for (const [, { parser }] of declared) expect(parser.parse(text)).not.toBeNaN();
    }),
    seeded,
  );
});

test('any text can be made a label value', () => {
  fc.assert(
    fc.property(fc.oneof(anyText, fc.string({ minLength: 70, maxLength: 200 })), (text) =>
      isLabelValue(toLabelValue(text)),
    ),
    seeded,
  );
  expect(toLabelValue('Dell PowerEdge™ R6515 (DX181)')).toBe('Dell-PowerEdge-R6515-DX181');
});

test('addresses compare as addresses', () => {
  expect(canonical('2001:0DB8:0:0::1')).toBe('2001:db8::1');
  expect(firstHost('2001:db8:1:2::/64')).toBe('2001:db8:1:2::1');
  expect(['10.1', '0x7f000001', 'fe80::1%eth0', ''].filter(isIp)).toEqual([]);
  expect(contains('10.244.0.0/16', '10.244.3.0/24')).toBe(true);
  expect(contains('10.244.0.0/16', '10.244.0.0/15')).toBe(false);
  expect(contains('10.244.0.0/16', '2001:db8::1')).toBe(false);
  expect(overlaps('10.244.3.0/24', '10.0.0.0/8')).toBe(true);
});
