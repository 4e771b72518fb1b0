import { cp, mkdtemp, readFile, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Plugin } from 'esbuild';
import { expect, onTestFailed, test } from 'vitest';
import { bundle } from '../../scripts/build/bundle.js';
import { faultKinds } from '../../testkit/chaos/faults/index.js';
import type { ChaosOptions } from '../../testkit/chaos/options.js';
import { runChaos } from '../../testkit/chaos/run.js';
import { waitFor } from '../../testkit/stack/index.js';
import { plantedBugs } from '../support/planted-bugs.js';
import { slow } from '../support/scale.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const patiently = { timeout: 900_000, ...slow };

async function survives(options: ChaosOptions) {
  const timeline: string[] = [];
  onTestFailed(() => console.error(timeline.join('\n')));
  const result = await runChaos({ ...options, note: (line) => timeline.push(line) });
  expect(result.violations).toEqual([]);
  expect(result.convergedAfterMs).toBeDefined();
  return [...result.faults.keys()].sort();
}

const namesOf = (kinds: { name: string }[]) => kinds.map(({ name }) => name).sort();

test.for(['outside', 'embedded'])(
  'Lotse survives one fault of each kind, with an %s Temporal',
  patiently,
  async (temporal) => {
    const kinds = faultKinds.filter((kind) => (kind.temporal ?? temporal) === temporal);
    expect(await survives({ seed: 1, faults: 0, embedded: temporal === 'embedded' })).toEqual(namesOf(kinds));
  },
);

test('the checker excuses a block by Robot that follows two lost refusals', patiently, async () => {
  const { violations, excused } = await runChaos({
    seed: 1,
    faults: 0,
    kinds: [],
    async script({ stack: { sim }, checker }) {
      const { password } = sim.robot;
      sim.faults.drop({ api: 'robot', when: ({ status }) => status === 401, times: 2 }, 'after');
      sim.robot.password += '!';
      await waitFor('a verdict', () => checker.excused.size + checker.violations.size > 0);
      sim.robot.password = password;
    },
  });
  expect(violations).toEqual([]);
  expect([...excused]).toEqual([['blocks by Robot after two refusals that were both lost', 1]]);
});

test.concurrent.for(plantedBugs)(
  'the checker catches a Lotse that $bug',
  patiently,
  async ({ file, sound, flawed, caught, ...scene }, { onTestFinished, onTestFailed }) => {
    const dir = await mkdtemp(join(tmpdir(), 'lotse-planted-'));
    onTestFinished(() => rm(dir, { recursive: true }));
    const source = await readFile(join(root, file), 'utf8');
    const plant: Plugin = {
      name: 'plant a bug',
      setup: (build) =>
        build.onLoad({ filter: /\.ts$/ }, ({ path }) =>
          path === join(root, file) ? { contents: source.replace(sound, flawed), loader: 'ts' } : undefined,
        ),
    };
    await bundle(join(dir, 'dist'), [plant]);
    await cp(join(root, 'dist/workflow-bundle.js'), join(dir, 'dist/workflow-bundle.js'));
    for (const name of ['node_modules', 'package.json']) await symlink(join(root, name), join(dir, name));

    const timeline: string[] = [];
    onTestFailed(() => console.error(timeline.join('\n')));
    const entry = join(dir, 'dist/cli/main.js');
    const note = (line: string) => timeline.push(line);
    const { violations } = await runChaos({ seed: 1, faults: 0, kinds: [], entry, note, ...scene });
    expect(violations).toContainEqual(expect.stringMatching(caught));
  },
);
