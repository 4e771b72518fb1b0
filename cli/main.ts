#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { messageOf } from '../lib/errors.js';
import { forTerminal } from './output.js';
import { createProgram } from './program.js';
import { clearProgress } from './progress.js';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};
const [, executable = '', firstWord = ''] = process.argv;
const isKubectlPlugin = basename(executable) === 'kubectl-lotse';
// A pod that was HCCM's gives only flags. A first word that is no command, such as `plna`, is a mistake.
const runsByDefault = !isKubectlPlugin && !/^[^-]/.test(firstWord);

try {
  await createProgram({ version, isKubectlPlugin, runsByDefault }).parseAsync();
} catch (error) {
  clearProgress();
  process.stderr.write(`lotse: ${forTerminal(messageOf(error))}\n`);
  process.exitCode = 1;
}
// Idle connections would keep the process alive, and exiting at once would cut piped output short.
process.stdout.write('', () => process.exit());
