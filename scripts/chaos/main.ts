// `npm run chaos -- --seed N [--faults N]`
import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { RACE_MS } from './checker.js';
import { runChaos, type ChaosResult } from './run.js';

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number, such as 7.');
  return Number(text);
}

function table(title: string, counts: Map<string, number>): string {
  const rows = [...counts].sort(([, a], [, b]) => b - a);
  const total = rows.reduce((sum, [, count]) => sum + count, 0);
  return [`${total} ${title}`, ...rows.map(([name, count]) => `${String(count).padStart(6)}  ${name}`), ''].join('\n');
}

async function keepLogs(timeline: string[], { logs }: ChaosResult): Promise<string> {
  const dir = await mkdtemp(join(tmpdir(), 'lotse-chaos-'));
  await writeFile(join(dir, 'timeline.log'), timeline.join('\n'));
  for (const [index, log] of logs.entries()) await writeFile(join(dir, `replica-${index + 1}.log`), log);
  return dir;
}

const { seed, faults, verbose } = new Command('npm run chaos --')
  .description('Runs two replicas of Lotse under random operations and faults, and checks what they do.')
  .option('--seed <number>', 'chooses the operations and faults', wholeNumber, 1)
  .option('--faults <number>', 'how many faults strike', wholeNumber, 100)
  .option('--verbose', 'prints each operation, fault and write')
  .parse()
  .opts<{ seed: number; faults: number; verbose?: true }>();

const startedAt = Date.now();
const timeline: string[] = [];
console.log(`Seed ${seed}, ${faults} faults\n`);
const result = await runChaos({
  seed,
  faults,
  note(line) {
    timeline.push(`${new Date().toISOString()} ${line}`);
    if (verbose) console.log(timeline.at(-1));
  },
});

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
console.log(table('faults', result.faults));
console.log(table('operations', result.operations));
console.log(`${result.requests} requests to Hetzner, of which ${result.writes} changed something`);
console.log(`${result.excusedRemovals} removals of what had been wanted again for under ${seconds(RACE_MS)}`);
if (result.convergedAfterMs !== undefined)
  console.log(`Converged ${seconds(result.convergedAfterMs)} after the last fault`);
console.log(`${result.violations.length} violations in ${seconds(Date.now() - startedAt)}`);
for (const violation of result.violations) console.log(`  ${violation}`);
if (result.violations.length > 0) console.log(`The logs are in ${await keepLogs(timeline, result)}`);
process.exit(result.violations.length > 0 ? 1 : 0);
