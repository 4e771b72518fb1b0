// Stands in for running the image: its files, on a tree that cannot be written, as a user who owns none of them.
import {
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { bundle } from '../../scripts/build/bundle.js';
import type { Launch } from '../../testkit/stack/child.js';
import { createTempDir, type TempDir } from '../../testkit/stack/temp-dir.js';
import { catalog } from '../../testkit/tools/catalog.js';
import { findTool } from '../../testkit/tools/find.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';
import { expectMainJob } from './main-job.js';
import { asCommand, checkout, run } from './support.js';

const dockerfile = readFileSync(`${checkout}Dockerfile`, 'utf8');
const [uid, gid] = /^USER (\d+):(\d+)$/m.exec(dockerfile)!.slice(1).map(Number);
// Anybody but root is held back by the tree's modes alone.
const user = process.getuid?.() === 0 ? { uid, gid } : {};

const stack = useStack({ embedded: true, access: 'hccm' });
let root: TempDir;
const inImage = (path: string) => join(root.path, path);

beforeAll(async () => {
  root = await createTempDir('image');
  await run(process.execPath, ['--import=tsx', 'scripts/image-files.ts', root.path], { cwd: checkout });
  for (const dir of ['usr/local/bin', 'var/lib/lotse', 'emptydir']) mkdirSync(inImage(dir), { recursive: true });
  for (const [name, from] of Object.entries({ node: process.execPath, temporal: await findTool('temporal') })) {
    copyFileSync(realpathSync(from), inImage(`usr/local/bin/${name}`), constants.COPYFILE_FICLONE);
  }
  const kubeconfig = parse(readFileSync(stack.lotseKubeconfig, 'utf8'));
  copyFileSync(kubeconfig.clusters[0].cluster['certificate-authority'], inImage('ca.crt'));
  kubeconfig.clusters[0].cluster['certificate-authority'] = inImage('ca.crt');
  writeFileSync(inImage('kubeconfig'), stringify(kubeconfig));
  await run('chmod', ['-R', 'a+rX,a-w', root.path]);
  chmodSync(inImage('emptydir'), 0o777);
});

afterAll(async () => {
  await stack.lotse.close();
  await run('chmod', ['-R', 'u+w', root.path]);
  await root.remove();
});

/** `words` go before the flags. */
function start(command: string, words: string[], stateDir: string) {
  const home = inImage('var/lib/lotse');
  const adapt = (launch: Launch) => {
    const { args, ...rest } = asCommand(launch);
    return { ...rest, ...user, cwd: root.path, args: args[0] === 'run' ? [...words, ...args.slice(1)] : args };
  };
  return stack.lotse.restart({
    entry: inImage(`usr/bin/${command}`),
    adapt,
    args: [`--kubeconfig=${inImage('kubeconfig')}`],
    env: {
      PATH: inImage('usr/local/bin'),
      HOME: home,
      TMPDIR: home,
      NODE_ENV: 'production',
      LOTSE_STATE_DIR: inImage(stateDir),
      LOTSE_TEMPORAL_BIN: undefined,
    },
  });
}

it('has the Temporal that the tests ask for', () => {
  expect(dockerfile).toContain(`=temporalio/temporal:${catalog.temporal.version}\n`);
});

it("holds no compiler, and of native code only Temporal's for this platform", () => {
  const files = readdirSync(inImage('opt/lotse/node_modules'), { recursive: true, encoding: 'utf8' });
  expect(files.filter((file) => /^(@swc|webpack|typescript|esbuild)$|\.(node|bare|so|dll|exe)$/.test(file))).toEqual([
    expect.stringMatching(/^@temporalio\/core-bridge\/releases\/[^/]+\/index.node$/),
  ]);
});

it('is built from a context with every folder that the bundle is made of', async () => {
  const allowed = readFileSync(`${checkout}.dockerignore`, 'utf8').match(/(?<=^!).+/gm);
  const { inputs } = await bundle(inImage('emptydir/bundle'));
  const folders = new Set(Object.keys(inputs).map((file) => file.split('/')[0]));
  folders.delete('node_modules');
  expect(allowed).toEqual(expect.arrayContaining([...folders]));
});

it("does the main job as the chart runs it, with Temporal's database on an emptyDir", async () => {
  await start('lotse', ['run'], 'emptydir');
  await expectMainJob(stack, 'charted');
  expect(existsSync(inImage('emptydir/temporal.db'))).toBe(true);
  expect(stack.lotse.output).not.toContain('in memory');
});

it("does it as HCCM's manifest runs it: by HCCM's name, with flags only and no volume", slow, async () => {
  await start('hcloud-cloud-controller-manager', [], 'var/lib/lotse');
  await expectMainJob(stack, 'swapped');
  expect(stack.lotse.output).toContain('in memory');
  expect((await stack.lotse.exec(['status', 'sweep'])).stdout).toContain('sweep');
});
