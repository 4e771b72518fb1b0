// What building an image or a guest needs of the machine.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findOnPath } from '../../testkit/tools/programs.js';

export const checkout = fileURLToPath(new URL('../..', import.meta.url));
export const { version } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8')) as { version: string };

export const cacheDir = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'lotse');
export const debianSuite = 'trixie';

/** Shows the program's output, and throws unless it exits 0. */
export function run(command: string, args: string[]): void {
  execFileSync(command, args, { stdio: ['ignore', 'inherit', 'inherit'] });
}

export function outputOf(command: string, args: string[]): string {
  return execFileSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();
}

/** `programs` gives each one's package. */
export function requirePrograms(programs: Record<string, string>): void {
  const missing = Object.entries(programs).filter(([name]) => !findOnPath(name, process.env));
  if (missing.length > 0)
    throw new Error(`Install these first: ${missing.map(([name, source]) => `${name} (${source})`).join(', ')}`);
}

/** Names a thing for what it is made from, so that a changed recipe makes it afresh. */
export function fingerprint(recipe: unknown): string {
  return createHash('sha256').update(JSON.stringify(recipe)).digest('hex').slice(0, 8);
}

/** A directory in the cache, which is whole or absent. `fill` runs only the first time. */
export function cached(name: string, recipe: unknown, fill: (dir: string) => void): string {
  const dir = join(cacheDir, `${name}-${fingerprint(recipe)}`);
  if (existsSync(dir)) return dir;
  const partial = `${dir}.partial`;
  rmSync(partial, { recursive: true, force: true });
  mkdirSync(partial, { recursive: true });
  fill(partial);
  renameSync(partial, dir);
  return dir;
}

/** A folder with these packages of conda-forge, made to be copied to /usr/local. */
export function condaPrefix(name: string, packages: string[]): string {
  const dir = cached(name, packages, (partial) => {
    const where = [`--prefix=${join(partial, 'prefix')}`, '--relocate-prefix=/usr/local'];
    run('micromamba', [
      'create',
      '--yes',
      '--quiet',
      ...where,
      '--override-channels',
      '-c',
      'conda-forge',
      ...packages,
    ]);
  });
  return join(dir, 'prefix');
}

/** Options with which mmdebstrap leaves out what Debian's slim images do. */
export const slim = [
  ...['doc', 'info', 'locale', 'man'].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`),
  '--dpkgopt=path-include=/usr/share/doc/*/copyright',
];

/** Runs a script's work, and ends a failure with its message rather than a stack trace. */
export async function reportFailure(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    console.error(`error: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
