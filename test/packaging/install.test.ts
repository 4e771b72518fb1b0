// Lotse as npm installs it, far from this checkout's node_modules. These two need npm's registry and take
// minutes, so they have a command of their own: npm run test:install.
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, expect, it } from 'vitest';
import { useStack } from '../support/use-stack.js';
import { expectMainJob } from './main-job.js';
import { asCommand, checkout, run } from './support.js';

const timeout = 600_000;
const stack = useStack({ embedded: true });
afterEach(() => stack.lotse.stop());

/** The sources as they are now, committed or not, and unbuilt. */
function copySources(name: string): string {
  const filter = (path: string) => !['.git', 'dist', 'node_modules'].includes(relative(checkout, path));
  cpSync(checkout, join(stack.dir, name), { recursive: true, filter });
  return join(stack.dir, name);
}

async function installAndRun(name: string, source: string): Promise<void> {
  const cwd = join(stack.dir, `${name}-user`);
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'package.json'), '{}');
  await run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', source], { cwd });
  expect(readdirSync(join(cwd, 'node_modules'))).not.toContain('tsx');

  await stack.lotse.start({
    entry: join(cwd, 'node_modules/.bin/lotse'),
    adapt: (one) => ({ ...asCommand(one), cwd }),
  });
  await expectMainJob(stack, name);
  expect(readdirSync(join(cwd, 'node_modules/.bin'))).toContain('kubectl-lotse');
  const { version } = JSON.parse(readFileSync(`${checkout}package.json`, 'utf8'));
  expect((await stack.lotse.exec(['--version'])).stdout).toBe(`${version}\n`);
}

it('does the main job when installed from npm pack', { timeout }, async () => {
  const cwd = copySources('packed');
  symlinkSync(join(checkout, 'node_modules'), join(cwd, 'node_modules'));
  await run('npm', ['pack'], { cwd });
  const tarball = readdirSync(cwd).find((file) => file.endsWith('.tgz'))!;
  await installAndRun('packed', join(cwd, tarball));
});

it('does the main job when installed from a git URL', { timeout }, async () => {
  const cwd = copySources('cloned');
  // Nothing is inherited: in a git hook, GIT_DIR would point these commands at the real repository.
  const git = (...args: string[]) => run('git', args, { cwd, env: { PATH: process.env.PATH } });
  await git('init');
  await git('add', '.');
  await git('-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--message=Test');
  await installAndRun('cloned', `git+${pathToFileURL(cwd).href}`);
});
