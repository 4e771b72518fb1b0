import { expect, test } from 'vitest';
import { asSummary, describeWait, details, isWorthListing } from '../../workflows/show.js';

const message = '[x](http://a.test) ![i](/i.png) <b>b</b>\n\n# **s** `c` &amp; \\';
const problems = [
  { severity: 'warning', reason: 'Minor', message: 'minor' },
  { severity: 'failed', reason: 'Major', message },
] as const;
const status = { state: 'failed' as const, problems: [...problems], lastChanges: [] };

test('what a user wrote stays one line of text in the Markdown', () => {
  const [, text = ''] = details(status).split('**Major:** ');
  expect(text).toMatch(/^([a-z ]|&#\d+;)+$/);
  expect(text.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(message.replace('\n\n', ' '));
});

test('a timer is labelled with the problem that it waits out', () => {
  expect(describeWait(status)).toBe('failed: Major');
});

test('a listing leaves brief work out, but never an outage or a delay behind it', () => {
  const working = { ...status, state: 'working' as const, problems: [] };
  const withHealth = (health: string) => ({
    ...working,
    health: { status: health, reason: '', message: '', since: '' },
  });
  const delayed = { ...working, problems: [{ severity: 'waiting' as const, reason: 'Delayed', message: '' }] };
  expect([working, withHealth('True')].map((one) => isWorthListing(one))).toEqual([false, false]);
  expect([status, delayed, withHealth('False')].map((one) => isWorthListing(one))).toEqual([true, true, true]);
  expect(isWorthListing(withHealth('True'), withHealth('False'))).toBe(true);
});

test('a row of the timeline stays readable, makes no link, and fits 400 bytes', () => {
  const row = 'add the route to 10.244.1.0/24: 10.0.0.2 -> 10.0.0.3, least_connections';
  expect(asSummary(row)).toBe(row);
  expect(asSummary('set the status to [192.0.2.1]')).toBe('set the status to (192.0.2.1)');
  expect(asSummary(`${message} www.a.test`)).not.toMatch(/[<[\]`*\\\n]|http:|www\./);
  expect(Buffer.byteLength(JSON.stringify(asSummary('€'.repeat(500))))).toBeLessThanOrEqual(400);
});
