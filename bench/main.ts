import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { Stack } from '../testkit/stack/index.js';
import { Arena, REALISTIC } from './arena.js';
import { lotseOn, peerOn, type Contender, type Release, type Role } from './contender.js';
import { scenarios, type Stage } from './scenarios.js';
import { Results } from './table.js';

function parseRuns(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 on.');
  return Number(text);
}

function parseScale(text: string): number {
  if (!(Number(text) > 0 && Number(text) <= 1)) throw new InvalidArgumentError('It must be above 0, and at most 1.');
  return Number(text);
}

function parseRelease(folder: string): Release {
  const [entry, manifest] = [resolve(folder, 'dist/cli/main.js'), resolve(folder, 'package.json')];
  const missing = [entry, manifest].find((file) => !existsSync(file));
  if (missing) throw new InvalidArgumentError(`${missing} is missing. Name a checkout in which \`npm ci\` has run.`);
  const { version } = JSON.parse(readFileSync(manifest, 'utf8')) as { version: string };
  return { version, entry };
}

const { peer, release, runs, scale, only } = new Command('npm run bench --')
  .description('Measures Lotse, and a release or HCCM beside it, against a simulator of Hetzner. Needs Linux.')
  .option('--release <folder>', 'a built release of Lotse', parseRelease)
  .option('--peer <path>', 'an HCCM binary', (path) => resolve(path))
  .option('--runs <count>', 'runs to take the median of', parseRuns, 1)
  .option('--scale <factor>', 'a trial with fewer Nodes, Services and seconds than the table says', parseScale, 1)
  .addOption(new Option('--only <scenarios...>', 'scenarios to run').choices(Object.keys(scenarios)))
  .parse()
  .opts<{ peer?: string; release?: Release; runs: number; scale: number; only?: string[] }>();

/** Lotse comes last, so that it has rested least when all are measured idle. */
const entrants = new Map<Role, (stack: Stack) => Contender>();
if (peer) entrants.set('peer', (stack) => peerOn(stack, peer));
if (release) entrants.set('release', (stack) => lotseOn(stack, release));
entrants.set('lotse', (stack) => lotseOn(stack));

const results = new Results();
const sized = (count: number): number => Math.ceil(count * scale);

/** Takes one controller through its stages, and pauses before and after one that all go through together. */
async function* play(stages: Stage[], enter: (stack: Stack) => Contender): AsyncGenerator<'together' | 'in turn'> {
  const arena = await Arena.open();
  const contender = enter(arena.stack);
  try {
    arena.pace(REALISTIC);
    for (const { run, together } of stages) {
      if (together) yield 'together';
      const figures = await run({ arena, contender, sized });
      console.error(`${Math.round(process.uptime())} s, ${contender.name}: ${JSON.stringify(figures)}`);
      results.add(contender, figures);
      if (together) yield 'in turn';
    }
  } catch (error) {
    // The other figures of a long run are still worth having.
    console.error(`${contender.name} failed. Its log ends:\n${contender.process.tail()}\n`, error);
    process.exitCode = 1;
  } finally {
    await contender.process.close();
    await arena.close();
  }
}

for (const [, stages] of Object.entries(scenarios).filter(([name]) => only?.includes(name) ?? true)) {
  for (let run = 1; run <= runs; run++) {
    const players = [...entrants].flatMap(([role, enter]) => {
      const own = stages.filter(({ without = [] }) => !without.includes(role));
      return own.length > 0 ? [play(own, enter)] : [];
    });
    for (let mode: unknown = 'in turn'; mode !== undefined;) {
      const steps = [];
      if (mode === 'together') steps.push(...(await Promise.all(players.map((player) => player.next()))));
      else for (const player of players) steps.push(await player.next());
      mode = steps.find(({ done }) => !done)?.value;
    }
  }
}

if (scale < 1) console.log(`A trial at ${scale} times the sizes that are named here.\n`);
console.log(await results.markdown());
