import { styleText } from 'node:util';

const hasColours = process.stdout.isTTY && process.stdout.hasColors();

function styled(style: 'bold' | 'dim', text: string): string {
  return hasColours ? styleText(style, text) : text;
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function heading(text: string): void {
  print(`\n${styled('bold', text)}`);
}

export function note(text: string): void {
  print(`   ${text}`);
}

export function table(header: string[], rows: string[][]): void {
  const widths = header.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]): string =>
    cells
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd();
  print('');
  note(styled('dim', line(header)));
  for (const row of rows) note(line(row));
}
