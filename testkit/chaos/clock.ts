// The wall clock of one replica. Setting it changes what `Date` says in that process, and nothing else on the machine.
import { writeFileSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

/** How long a process may take to notice a step. */
const LAG_MS = 1000;

export class WallClock {
  private readonly periods = [{ offset: 0, from: -Infinity, until: Infinity }];

  private constructor(
    private readonly offsetFile: string,
    /** Makes Node use this clock. */
    readonly nodeFlag: string,
  ) {}

  /** `path` is the beginning of the names of two files. */
  static async create(path: string): Promise<WallClock> {
    const [offsetFile, outfile] = [`${path}.offset`, `${path}.mjs`];
    writeFileSync(offsetFile, '0');
    await build({
      entryPoints: [fileURLToPath(new URL('clock-preload.ts', import.meta.url))],
      outfile,
      format: 'esm',
      define: { OFFSET_FILE: JSON.stringify(offsetFile) },
    });
    return new WallClock(offsetFile, `--import=${pathToFileURL(outfile).href}`);
  }

  step(byMs: number): void {
    const [last] = this.periods;
    const offset = (last?.offset ?? 0) + byMs;
    if (last) last.until = Date.now();
    this.periods.unshift({ offset, from: Date.now(), until: Infinity });
    writeFileSync(this.offsetFile, String(offset));
  }

  /** The true times at which this clock showed `shown`. After a step back there can be two. */
  trueTimesOf(shown: number): number[] {
    return this.periods.flatMap(({ offset, from, until }) => {
      const time = shown - offset;
      return time >= from && time <= Math.min(until + LAG_MS, Date.now()) ? time : [];
    });
  }
}
