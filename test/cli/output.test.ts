import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { print, table } from '../../cli/output.js';
import { render } from '../../cli/plan.js';
import { blocked, failed, waiting, warning } from '../../plan/problem.js';
import { createLogger } from '../../worker/log.js';

const hostile = 'a\u001b[2J\u009b\u202e\u2028\u{e0041}\n\\\u007fü';
const harmless = /^[\n -~ü]*$/;

function printed(json: boolean) {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  print({ hostile }, { json }, (data) => [data.hostile]);
  const text = String(write.mock.calls[0]![0]);
  write.mockRestore();
  return text;
}

test('text shows what would steer a terminal, on one line and in aligned columns', () => {
  expect(printed(false)).toBe('a\\u001b[2J\\u009b\\u202e\\u2028\\udb40\\udc41 \\\\u007fü\n');
  expect(
    table([
      ['\u202e', 'x'],
      ['a', 'y'],
    ]),
  ).toEqual(['\\u202e  x', 'a       y']);
});

test('JSON is harmless, and keeps its value', () => {
  expect(printed(true)).toMatch(harmless);
  expect(JSON.parse(printed(true))).toEqual({ hostile });
});

test('so does a log line', ({ onTestFinished }) => {
  const dir = mkdtempSync(join(tmpdir(), 'lotse-log-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const fd = openSync(join(dir, 'log'), 'w');
  createLogger('info', new Set(['secret\u202eword']), fd as 1).info({ hostile }, 'secret\u202eword');
  closeSync(fd);
  const line = readFileSync(join(dir, 'log'), 'utf8');
  expect(line).toMatch(harmless);
  expect(line.endsWith('}\n')).toBe(true);
  expect(JSON.parse(line)).toMatchObject({ hostile, msg: '[redacted]' });
});

test('plan tells failed, waiting and blocked objects apart, and marks a removal', () => {
  const lost = { description: 'set the addresses: InternalIP 10.0.0.2 -> none', removal: true };
  const objects = [
    { key: 'a', changes: [lost], problems: [warning('W', 'note')] },
    { key: 'b', changes: [], problems: [blocked('B', 'edit it')] },
    { key: 'c', changes: [], problems: [failed('F', 'no luck')] },
    { key: 'd', changes: [], problems: [waiting({}, 'T', 'soon', 1)] },
  ].map((object) => ({ kind: 'Node' as const, ...object }));
  expect(render({ objects, refused: [], orphans: [], handback: [], warnings: [] }).filter(Boolean)).toEqual([
    'node/a',
    '  - set the addresses: InternalIP 10.0.0.2 -> none  [REMOVAL]',
    '  ! warning (W): note',
    'node/b',
    '  ! blocked (B): edit it',
    'node/c',
    '  ! failed (F): no luck',
    'node/d',
    '  ! waiting (T): soon',
    'Changes: 1, of which removals: 1. Blocked objects: 1. Failed objects: 1. Waiting objects: 1.',
  ]);
});
