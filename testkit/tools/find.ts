import { resolve } from 'node:path';
import { cachedPath, installInCache } from './cache.js';
import { catalog, type Tool, type ToolName } from './catalog.js';
import { condaInstaller } from './conda.js';
import { downloadInstaller } from './download.js';
import { findOnPath, isExecutable } from './programs.js';

export interface FindOptions {
  env?: NodeJS.ProcessEnv;
  /** Told of each install, which can take minutes. By default that goes to standard error. */
  report?: (message: string) => void;
}

const sources = [
  { name: 'conda-forge', installer: condaInstaller },
  { name: 'its release download', installer: downloadInstaller },
];

/** The absolute path of a tool: from its variable, PATH or the cache, else after installing it into the cache. */
export async function findTool(wanted: ToolName | Tool, options: FindOptions = {}): Promise<string> {
  const { env = process.env, report = console.error } = options;
  const tool: Tool = typeof wanted === 'string' ? catalog[wanted] : wanted;
  const installed = findInstalled(tool, env);
  if (installed) return installed;

  const failures: string[] = [];
  for (const source of sources) {
    try {
      const install = source.installer(tool, env);
      report(`Installing ${tool.name} from ${source.name}`);
      await installInCache(tool, env, install);
      return cachedPath(tool, env);
    } catch (error) {
      failures.push(`  ${source.name}: ${(error as Error).message.trim()}`);
    }
  }
  throw new Error(
    [
      `${tool.name} is not on PATH and could not be installed.`,
      ...failures,
      `Install ${tool.name} ${tool.version} (${tool.homepage}) and put it on PATH or set ${tool.variable}.`,
      'Or install micromamba, and it will be fetched from conda-forge.',
    ].join('\n'),
  );
}

/** Whether `findTool` would have nothing to install. */
export function isInstalled(name: ToolName): boolean {
  return findInstalled(catalog[name], process.env) !== undefined;
}

function findInstalled(tool: Tool, env: NodeJS.ProcessEnv): string | undefined {
  const chosen = env[tool.variable];
  if (chosen) {
    const path = chosen.includes('/') ? resolve(chosen) : findOnPath(chosen, env);
    if (path && isExecutable(path)) return path;
    throw new Error(`${tool.variable} is ${chosen}, which is not an executable file.`);
  }
  return findOnPath(tool.name, env) ?? [cachedPath(tool, env)].find(isExecutable);
}
