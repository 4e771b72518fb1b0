import { expect, test } from 'vitest';
import { describeWait, details } from '../../workflows/show.js';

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
