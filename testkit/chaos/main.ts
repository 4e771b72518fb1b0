// `npm run chaos -- --seed N [--seeds N] [--faults N]`
import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import type { ChaosResult } from './options.js';
import { runChaos } from './run.js';
import { Tally } from './tally.js';

/** A long run goes on after a violation, so that one does not hide the others. */
const MAX_VIOLATIONS = 20;

function positiveNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1, such as 7.');
  return Number(text);
}

function minutes(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a number above 0, such as 20 or 1.5.');
  return Number(text);
}

const options = new Command('npm run chaos --')
  .description('Runs two replicas of Lotse under random operations and faults, and checks what they do.')
  .option(
    '--seed <number>',
    'chooses the operations and faults; an even one uses the embedded Temporal',
    positiveNumber,
    1,
  )
  .option('--seeds <number>', 'how many seeds from that one on, each with a cluster of its own', positiveNumber, 1)
  .option('--jobs <number>', 'how many seeds run side by side', positiveNumber, 2)
  .option('--faults <number>', 'how many faults strike at least, over all seeds', positiveNumber, 100)
  .option('--minutes <number>', 'the time for the faults: outages are spaced to fit it', minutes)
  .option('--keep-logs', 'also of a seed that has passed')
  .option('--verbose', 'prints each operation, fault and write')
  .parse()
  .opts<{
    seed: number;
    seeds: number;
    jobs: number;
    faults: number;
    minutes?: number;
    keepLogs?: true;
    verbose?: true;
  }>();

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
// Several stacks share the cores, and Go's idle threads would spin on them.
process.env.GOMAXPROCS ??= '1';
const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => interruption.abort());

async function runSeed(seed: number): Promise<ChaosResult> {
  const startedAt = Date.now();
  const timeline: string[] = [];
  const embedded = seed % 2 === 0;
  const result = await runChaos({
    seed,
    embedded,
    faults: Math.ceil(options.faults / options.seeds),
    limitMs: options.minutes && (options.minutes * 60_000) / Math.ceil(options.seeds / options.jobs),
    maxViolations: MAX_VIOLATIONS,
    signal: interruption.signal,
    note(line) {
      timeline.push(`${new Date().toISOString()} ${line}`);
      if (options.verbose) console.log(`${seed} ${timeline.at(-1)}`);
    },
  });
  const { faults, violations, convergedAfterMs } = result;
  const end = convergedAfterMs === undefined ? 'did not converge' : `converged in ${seconds(convergedAfterMs)}`;
  console.log(
    `Seed ${seed}, ${embedded ? 'embedded' : 'outside'} Temporal: ${faults.total} faults in ${seconds(Date.now() - startedAt)}, ${end}`,
  );
  for (const violation of violations) console.log(`  ${violation}`);
  if (!hasPassed(result) || options.keepLogs) console.log(`  The logs are in ${await keepLogs(timeline, result)}`);
  return result;
}

function hasPassed({ violations }: ChaosResult): boolean {
  return violations.length === 0 && !interruption.signal.aborted;
}

async function keepLogs(timeline: string[], { logs }: ChaosResult): Promise<string> {
  const dir = await mkdtemp(join(tmpdir(), 'lotse-chaos-'));
  await writeFile(join(dir, 'timeline.log'), timeline.join('\n'));
  for (const [index, log] of logs.entries()) await writeFile(join(dir, `replica-${index + 1}.log`), log);
  return dir;
}

function printTable(title: string, tallies: Tally[]): void {
  const sum = Tally.sum(tallies);
  console.log(`\n${sum.total} ${title}`);
  for (const [name, count] of [...sum].sort(([, a], [, b]) => b - a))
    console.log(`${String(count).padStart(6)}  ${name}`);
}

const startedAt = Date.now();
const results: ChaosResult[] = [];
const seeds = Array.from({ length: options.seeds }, (_, index) => options.seed + index).values();
await Promise.all(
  Array.from({ length: Math.min(options.jobs, options.seeds) }, async () => {
    for (const seed of seeds) if (!interruption.signal.aborted) results.push(await runSeed(seed));
  }),
);

const requests = results.reduce((sum, result) => sum + result.requests, 0);
const titles = {
  faults: 'faults',
  operations: 'operations',
  writes: `writes that took effect, among ${requests} requests to Hetzner`,
  outcomes: 'roll-backs, moves, fencings and repairs',
  excused: 'excused',
};
for (const [key, title] of Object.entries(titles))
  printTable(
    title,
    results.map((result) => result[key as keyof typeof titles]),
  );
const violations = results.flatMap((result) => result.violations);
console.log(`\n${violations.length} violations in ${seconds(Date.now() - startedAt)}`);
if (interruption.signal.aborted) console.log('The run was interrupted, so its last checks were not made');
process.exit(results.every(hasPassed) ? 0 : 1);
