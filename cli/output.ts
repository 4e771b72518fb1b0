export interface OutputOptions {
  json?: boolean;
}

/** Prints `data` as JSON, or else the lines that `render` makes of it. */
export function print<T>(data: T, { json }: OutputOptions, render: (data: T) => string[]): void {
  // Messages quote what users wrote, which must not steer the terminal.
  const lines = json ? [JSON.stringify(data, undefined, 2)] : render(data).map((line) => line.replace(/\p{Cc}/gu, ' '));
  process.stdout.write(`${lines.join('\n')}\n`);
}

export function table(rows: string[][]): string[] {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => width(column)) ?? [];
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
