import type { Installer } from './cache.js';
import type { Tool } from './catalog.js';
import { findOnPath, isExecutable, runProgram } from './programs.js';

export function condaInstaller(tool: Tool, env: NodeJS.ProcessEnv): Installer {
  // After `shell init` these programs are shell functions, and only the two variables say where they are.
  const candidates = [
    ...['micromamba', 'mamba', 'conda'].map((name) => findOnPath(name, env)),
    env.MAMBA_EXE,
    env.CONDA_EXE,
  ];
  const conda = candidates.find((path) => path !== undefined && isExecutable(path));
  if (!conda) throw new Error('none of micromamba, mamba and conda is installed');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  return (prefix) =>
    runProgram(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, tool.condaPackage], env);
}
