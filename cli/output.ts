import { printable } from '../lib/text.js';
import type { HeldStep, Problem } from '../plan/problem.js';
import { clearProgress } from './progress.js';

export interface OutputOptions {
  json?: boolean;
}

/** Prints `data` as JSON, or else the lines that `render` makes of it. */
export function print<T>(data: T, { json }: OutputOptions, render: (data: T) => string[]): void {
  clearProgress();
  process.stdout.write(
    json ? `${forTerminal(JSON.stringify(data, undefined, 2))}\n` : `${render(data).map(printable).join('\n')}\n`,
  );
}

/** Goes to standard error, so that standard output stays what scripts expect. */
export function remark(line: string): void {
  clearProgress();
  process.stderr.write(`${printable(line)}\n`);
}

/**
 * Messages quote what users wrote, which must not steer the terminal. This keeps the line breaks. JSON keeps its
 * value too, for the escapes are its own.
 */
export function forTerminal(text: string): string {
  return text.split('\n').map(printable).join('\n');
}

/** An ISO time without its milliseconds. */
export function toSeconds(time: string): string {
  return time.replace(/\.\d+Z/, 'Z');
}

export function perMonth(currency = "in the project's currency"): string {
  return `${currency} a month, before VAT`;
}

export function changeLine({ description, removal }: HeldStep): string {
  return removal ? `- ${description}  [REMOVAL]` : `+ ${description}`;
}

export function problemLines({ severity, reason, message, heldBack = [] }: Problem): string[] {
  return [`! ${severity} (${reason}): ${message}`, ...heldBack.map((step) => `  held back: ${changeLine(step)}`)];
}

export function table(cells: string[][]): string[] {
  const rows = cells.map((row) => row.map(printable));
  const width = (column: number): number => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0);
  const widths = rows[0]?.map((_, column) => width(column)) ?? [];
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
