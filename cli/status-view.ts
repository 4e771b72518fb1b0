// How `lotse status` shows its rows. The state says whether Lotse has done its work, and the health whether the object
// serves: a Node that has died is `ready` and `unhealthy`.
import { HOUR, MINUTE, SECOND } from '../lib/time.js';
import { problemLines, table, toSeconds } from './output.js';
import type { Row } from './workflows.js';

/** Health that is unknown is no outage. */
function isUnhealthy({ health }: Row): boolean {
  return health?.status === 'False';
}

export function isWrong(row: Row): boolean {
  return isUnhealthy(row) || !['ready', 'working', 'gone'].includes(row.state);
}

/** Outages, then what Lotse cannot finish, then the rest. */
export function wrongFirst(rows: Row[]): Row[] {
  const rank = (row: Row): number => (isUnhealthy(row) ? 0 : isWrong(row) ? 1 : 2);
  return rows.toSorted((a, b) => rank(a) - rank(b) || (a.object < b.object ? -1 : 1));
}

/**
 * Every sweep reads the health of every Service, but tells a workflow only if that has changed. So what a Service shows
 * is as new as the last sweep, provided that the sweep could read everything and that the workflow can be told.
 */
export function withSweepTime(row: Row, sweep: Row | undefined): Row {
  const { health, targets, state } = row;
  const hasFailed = (one?: Row): boolean => one?.problems.some(({ severity }) => severity === 'failed') ?? true;
  const sweptAt = hasFailed(sweep) || hasFailed(row) || state === 'unknown' ? undefined : sweep?.lastPassAt;
  if (!health || !targets || sweptAt === undefined || sweptAt < (health.checkedAt ?? health.since)) return row;
  return { ...row, health: { ...health, checkedAt: sweptAt } };
}

export function overviewLines(rows: Row[], now: number): string[] {
  const hasPhase = rows.some(({ phase }) => phase !== undefined);
  return table([
    ['OBJECT', 'STATE', 'HEALTH', ...(hasPhase ? ['PHASE'] : []), 'SERVER', 'NEXT ATTEMPT', 'MESSAGE'],
    ...rows.map((row) => [
      row.object,
      row.state,
      healthCell(row, now),
      ...(hasPhase ? [row.phase ?? '-'] : []),
      row.server ?? '-',
      row.nextAttemptAt ? toSeconds(row.nextAttemptAt) : '-',
      messageOf(row) ?? '-',
    ]),
  ]);
}

function healthCell({ health, targets }: Row, now: number): string {
  if (!health) return '-';
  const word = { True: 'healthy', False: 'unhealthy' }[health.status] ?? 'unknown';
  // Only a Service has targets. A Node's health follows a watch, and so has no age.
  return targets
    ? `${word} (${targets.healthy}/${targets.total}, ${ago(health.checkedAt ?? health.since, now)})`
    : word;
}

function messageOf(row: Row): string | undefined {
  const obstacle = row.problems.find(({ severity }) => severity !== 'warning');
  return (obstacle ?? (isUnhealthy(row) ? row.health : row.problems[0]))?.message;
}

export function detailLines(row: Row, now: number): string[] {
  const { problems, recentChanges = [], lastPassAt } = row;
  const changes = recentChanges.map(({ at, change }) => `  ${toSeconds(at)}  ${change}`);
  return [
    '',
    `Last pass: ${lastPassAt ? toSeconds(lastPassAt) : 'none yet'}`,
    ...healthLines(row, now),
    ...problems.flatMap(problemLines),
    ...(changes.length > 0 ? ['Last changes:', ...changes] : []),
  ];
}

function healthLines({ health, targets }: Row, now: number): string[] {
  if (!health) return [];
  if (!targets) return [`Health: ${health.message}`];
  const age = ago(health.checkedAt ?? health.since, now);
  return [`Targets: ${targets.healthy} of ${targets.total} healthy, read ${age}. ${health.message}`];
}

function ago(time: string, now: number): string {
  // Lotse's clock may be ahead of this machine's.
  const age = Math.max(now - Date.parse(time), 0);
  const [size, unit] = age < 2 * MINUTE ? [SECOND, 's'] : age < 2 * HOUR ? [MINUTE, 'm'] : [HOUR, 'h'];
  return `${Math.floor(age / size)}${unit} ago`;
}
