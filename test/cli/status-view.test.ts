import { expect, test } from 'vitest';
import { detailLines, isWrong, overviewLines, withSweepTime, wrongFirst } from '../../cli/status-view.js';
import type { Row } from '../../cli/workflows.js';
import { blocked, failed, warning } from '../../plan/problem.js';

const at = (minute: number) => `2027-01-01T08:${String(minute).padStart(2, '0')}:00.000Z`;
const now = Date.parse(at(30));
const health = (status: string, message = 'why') => ({ status, reason: 'Reason', message, since: at(0) });
const row = (object: string, rest: Partial<Row> = {}): Row => ({ object, state: 'ready', problems: [], ...rest });
const cells = (lines: string[]) => lines.map((line) => line.split(/ {2,}/));

const web = row('service/default/web', { health: health('True'), targets: { healthy: 3, total: 3 } });
const dead = row('node/z', { health: health('False', 'it is off'), problems: [warning('W', 'a remark')] });
const stuck = row('service/default/odd', { state: 'blocked', problems: [blocked('B', 'edit it')] });

test('an outage comes first, then what is stuck, and both are wrong although Lotse has done its work', () => {
  const rows = wrongFirst([web, row('node/a', { state: 'working', health: health('Unknown') }), stuck, dead]);
  expect(cells(overviewLines(rows, now))).toEqual([
    ['OBJECT', 'STATE', 'HEALTH', 'SERVER', 'NEXT ATTEMPT', 'MESSAGE'],
    ['node/z', 'ready', 'unhealthy', '-', '-', 'it is off'],
    ['service/default/odd', 'blocked', '-', '-', '-', 'edit it'],
    ['node/a', 'working', 'unknown', '-', '-', '-'],
    ['service/default/web', 'ready', 'healthy (3/3, 30m ago)', '-', '-', '-'],
  ]);
  expect(rows.map(isWrong)).toEqual([true, true, false, false]);
});

test('the phase of a rollout gets a column', () => {
  const [header, line] = cells(overviewLines([{ ...web, state: 'waiting', phase: 'changeNetwork: bridge' }], now));
  expect(line![header!.indexOf('PHASE')]).toBe('changeNetwork: bridge');
});

test("a Service's health is as new as the last sweep that could read it", () => {
  const sweep = row('sweep', { lastPassAt: at(29) });
  const checkedAt = (service: Row, last?: Row) => withSweepTime(service, last).health?.checkedAt;
  expect(checkedAt(web, sweep)).toBe(at(29));
  expect(checkedAt({ ...web, health: { ...web.health!, checkedAt: at(30) } }, sweep)).toBe(at(30));
  expect(checkedAt(web, { ...sweep, problems: [failed('SweepFailed', '')] })).toBeUndefined();
  expect(checkedAt({ ...web, problems: [failed('SyncLoadBalancerFailed', '')] }, sweep)).toBeUndefined();
  expect([checkedAt(web), checkedAt(dead, sweep)]).toEqual([undefined, undefined]);
});

test('the last changes have their times', () => {
  const recentChanges = [{ at: at(5), change: 'add target server 1 (w1)' }];
  expect(detailLines({ ...web, recentChanges }, now).at(-1)).toBe('  2027-01-01T08:05:00Z  add target server 1 (w1)');
});
