import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { table } from '../cli/output.js';
import { Arena, median } from './arena.js';
import { lotseOn, peerOn } from './contender.js';
import { scenarios } from './scenarios.js';

function parseRuns(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 on.');
  return Number(text);
}

const { peer, runs, only } = new Command('npm run bench --')
  .description('Measures Lotse, and HCCM beside it, on one API server and one simulator. Needs Linux.')
  .option('--peer <path>', 'an HCCM binary', (path) => resolve(path))
  .option('--runs <count>', 'runs to take the median of', parseRuns, 3)
  .addOption(new Option('--only <scenarios...>', 'scenarios to run').choices(Object.keys(scenarios)))
  .parse()
  .opts<{ peer?: string; runs: number; only?: string[] }>();

/** Every run's value, by figure and then by controller. */
const results = new Map<string, Partial<Record<string, number[]>>>();

for (const [name, scenario] of Object.entries(scenarios).filter(([key]) => only?.includes(key) ?? true)) {
  for (let run = 1; run <= runs; run++) {
    const arena = await Arena.open();
    try {
      for (const contender of [lotseOn(arena.stack), ...(peer ? [peerOn(arena.stack, peer)] : [])]) {
        const figures = await scenario(arena, contender).catch((error: unknown) => {
          throw new Error(`${contender.name} failed in ${name}. Its log ends:\n${contender.process.tail()}`, {
            cause: error,
          });
        });
        console.error(`${name}, run ${run}, ${contender.name}: ${JSON.stringify(figures)}`);
        for (const [figure, value] of Object.entries(figures)) {
          const row = results.get(figure) ?? {};
          results.set(figure, { ...row, [contender.name]: [...(row[contender.name] ?? []), value] });
        }
        await contender.reset();
        await arena.clear();
      }
    } finally {
      await arena.close();
    }
  }
}

const round = (value: number): number => Number(value.toPrecision(3));
const cell = (values?: number[]): string =>
  values ? `${round(median(values))} (${round(Math.min(...values))}-${round(Math.max(...values))})` : '-';
const rows = [...results].map(([figure, { Lotse, HCCM }]) => [figure, cell(Lotse), cell(HCCM)]);
console.log(table([[`Median of ${runs} runs (least-most)`, 'Lotse', 'HCCM'], ...rows]).join('\n'));
