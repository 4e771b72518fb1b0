import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, readdir, rename, rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Tool } from './catalog.js';
import { isExecutable, runProgram } from './programs.js';

/** Creates `prefix`, whose parent exists, with the program in `prefix/bin`. */
export type Installer = (prefix: string) => Promise<void>;

const stagingPrefix = '.partial-';
const abandonedAfterMs = 24 * 60 * 60 * 1000;

function cacheDirectory(env: NodeJS.ProcessEnv): string {
  return resolve(env.LOTSE_TOOLS_DIR || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'lotse', 'tools'));
}

/** Named for the pins, so that changing one installs afresh. */
function entryOf(tool: Tool, env: NodeJS.ProcessEnv): string {
  const pins = [tool.version, tool.condaPackage, process.platform, process.arch].join(' ');
  return join(cacheDirectory(env), `${tool.name}-${createHash('sha256').update(pins).digest('hex').slice(0, 8)}`);
}

export const cachedPath = (tool: Tool, env: NodeJS.ProcessEnv): string => join(entryOf(tool, env), 'bin', tool.name);

/**
 * Installs aside and renames the result into place once it runs. An entry is thus whole or absent, and concurrent
 * installs need no lock: the first rename wins.
 */
export async function installInCache(tool: Tool, env: NodeJS.ProcessEnv, install: Installer): Promise<void> {
  const cache = cacheDirectory(env);
  await mkdir(cache, { recursive: true });
  await removeAbandonedInstalls(cache);
  const staging = await mkdtemp(join(cache, stagingPrefix));
  try {
    const prefix = join(staging, 'prefix');
    await install(prefix);
    await runProgram(join(prefix, 'bin', tool.name), tool.probe);
    await rename(prefix, entryOf(tool, env)).catch((cause: unknown) => {
      if (isExecutable(cachedPath(tool, env))) return;
      throw new Error(`${entryOf(tool, env)} is damaged: remove it`, { cause });
    });
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

async function removeAbandonedInstalls(cache: string): Promise<void> {
  for (const name of await readdir(cache)) {
    if (!name.startsWith(stagingPrefix)) continue;
    const path = join(cache, name);
    // Its owner may remove it at any moment.
    const stats = await stat(path).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > abandonedAfterMs) await rm(path, { recursive: true, force: true });
  }
}
