// Puts a workflow's status where the Temporal UI and a listing of workflows show it.
import { defineSearchAttributeKey } from '@temporalio/common';
import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Problem } from '../activities/report.js';
import { RUN_FORMAT } from '../lib/workflow-ids.js';
import type { Status, StatusSummary } from './messages.js';

const stateKey = defineSearchAttributeKey('LotseState', 'KEYWORD');
const serverKey = defineSearchAttributeKey('LotseServer', 'KEYWORD');

/** A listing must stay small, however much is wrong. */
const MAX_PROBLEMS_LISTED = 3;

export function show(status: Status, isSearchable = false): void {
  setCurrentDetails(details(status));
  if (isWorthListing(status, workflowInfo().memo?.status as StatusSummary | undefined)) list(status, isSearchable);
}

/** Each update of the listing costs Temporal a write. Work that goes well is brief, and not worth one. */
export function isWorthListing({ state, problems, health }: Status, listed?: StatusSummary): boolean {
  const hasHealthChanged = (health?.status ?? 'True') !== (listed?.health?.status ?? 'True');
  return state !== 'working' || hasHealthChanged || problems.some(({ reason }) => reason === 'Delayed');
}

/** Updates what a listing of workflows shows, if that has changed. Setting an unknown search attribute would stall. */
function list(status: Status, isSearchable: boolean): void {
  const { memo = {}, typedSearchAttributes } = workflowInfo();
  // The sweep reads `paused`, and wakes this workflow once that is out of date.
  const paused = status.problems
    .filter(({ severity }) => severity === 'paused')
    .flatMap(({ message, heldBack = [] }) => [message, ...heldBack.map(({ description }) => description)]);
  const next = { format: RUN_FORMAT, status: summaryOf(status), paused };
  // A new reading that finds the same health is not worth a write.
  const timeless = (value: unknown): string =>
    JSON.stringify(value, (key, field: unknown) => (key === 'checkedAt' || key === 'since' ? undefined : field));
  if (timeless([memo.status, memo.paused]) !== timeless([next.status, next.paused])) upsertMemo(next);

  const changed = [
    { key: stateKey, value: status.state },
    ...(status.server === undefined ? [] : [{ key: serverKey, value: status.server }]),
  ].filter(({ key, value }) => typedSearchAttributes.get(key) !== value);
  if (isSearchable && changed.length > 0) upsertSearchAttributes(changed);
}

function summaryOf(status: Status): StatusSummary {
  const { state, server, phase, nextAttemptAt, targets, health } = status;
  // The problem that gives the state comes first, and warnings last.
  const rank = ({ severity }: Problem): number => (severity === state ? 0 : severity === 'warning' ? 2 : 1);
  const problems = [...status.problems]
    .sort((one, other) => rank(one) - rank(other))
    .slice(0, MAX_PROBLEMS_LISTED)
    .map((problem) => ({ ...problem, heldBack: undefined }));
  return { state, server, problems, phase, nextAttemptAt, targets, health };
}

/** The label of a timer in the timeline: the phase of the rollout that waits, or else the problem that is waited out. */
export function describeWait({ state, problems, phase }: Status): string {
  const cause = problems.find(({ severity }) => severity === state);
  return asSummary((state !== 'failed' && phase) || (cause ? `${state}: ${cause.reason}` : 'until the next look'));
}

/** Markdown. */
export function details(status: Status): string {
  const { state, server, phase, problems, recentChanges = [], lastPassAt, nextAttemptAt, targets, health } = status;
  const bullets = (items: string[]): string => items.map((item) => `- ${item}`).join('\n');
  const held = problems.flatMap(({ heldBack = [] }) => heldBack.map(({ description }) => literal(description)));
  const changes = recentChanges.map(({ at, change }) => `${time(at)}: ${literal(change)}`);
  const times = [lastPassAt && `Last pass: ${time(lastPassAt)}`, nextAttemptAt && `Next pass: ${time(nextAttemptAt)}`];
  return [
    `**${state}**${server ? `, on server ${literal(server)}` : ''}${phase ? `, in ${literal(phase)}` : ''}`,
    bullets(problems.map(({ reason, message }) => `**${reason}:** ${literal(message)}`)),
    held.length > 0 && `Held back:\n\n${bullets(held)}`,
    health &&
      literal(`${targets ? `${targets.healthy} of ${targets.total} targets are healthy. ` : ''}${health.message}`),
    times.filter(Boolean).join('\n'),
    changes.length > 0 && `Last changes:\n\n${bullets(changes)}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function time(iso: string): string {
  return `${iso.slice(0, 19).replace('T', ' ')} UTC`;
}

/**
 * Messages quote annotations and server names, which must not turn into links, images or HTML.
 * Character references, because the UI shows the backslash of most escapes.
 */
function literal(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[!-/:-@[-`{-~]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** A row of the timeline. Temporal takes 400 bytes of Markdown, which the timeline shows as it is, escapes included. */
export function asSummary(text: string): string {
  const safe = text
    .replace(/\s+/g, ' ')
    .replaceAll('[', '(')
    .replaceAll(']', ')')
    .replace(/(?<!-)>|[<`*~&\\@]|\b_|_\b|(?<=https?|ftp|mailto):|(?<=www)\./gi, (mark) => `&#${mark.charCodeAt(0)};`);
  return safe.length > 130 ? `${safe.slice(0, 129).replace(/&#?\d*$/, '')}…` : safe;
}
