// One line that says what a command is doing, for a person at a terminal. Pipes and log files never get it.
import { printable } from '../lib/text.js';
import { monotonicNow, SECOND } from '../lib/time.js';

const startedAt = monotonicNow();
let ticker: NodeJS.Timeout | undefined;

/** Replaces the line. It is drawn at once, because planning can keep timers from firing for a while. */
export function showProgress(text: string): void {
  if (!process.stderr.isTTY) return;
  const draw = (): void => {
    const line = `${printable(text)} (${Math.floor((monotonicNow() - startedAt) / SECOND)}s)`;
    eraseLine();
    // A line that wraps could not be erased.
    process.stderr.write(line.slice(0, (process.stderr.columns || Infinity) - 1));
  };
  clearInterval(ticker);
  ticker = setInterval(draw, SECOND).unref();
  draw();
}

/** Call this before writing anything else to the terminal. */
export function clearProgress(): void {
  if (ticker) eraseLine();
  clearInterval(ticker);
  ticker = undefined;
}

function eraseLine(): void {
  process.stderr.cursorTo(0);
  process.stderr.clearLine(1);
}
