// `npm run guides [name...]` runs the commands in the guides' `console` blocks, and writes their output into the pages.
// Each guide gets a cluster of its own on loopback. It needs kubectl on the PATH.
import { readFile, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { runToEnd } from '../stack/child.js';
import { startStack, type Stack } from '../stack/index.js';
import { guideSettings, joinGuideNodes } from './cluster.js';
import { scenes, type Scene } from './scenes.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const PROMPT = '$ ';
/** `lotse status` and `lotse plan` exit with 2 when they have something to show. */
const GOOD_CODES = [0, 2];

const chosen = process.argv.slice(2);
for (const [name, scene] of Object.entries(scenes)) {
  if (chosen.length === 0 || chosen.includes(name))
    await runGuide(`${root}/docs/${scene.page ?? `guides/${name}.md`}`, scene);
}

async function runGuide(path: string, scene: Scene): Promise<void> {
  const stack = await startStack({ ...scene.stack, lotse: { env: { ...guideSettings.env, ...scene.env } } });
  try {
    await stack.lotse.start();
    await joinGuideNodes(stack, scene);
    let page = '';
    // Every second part is the inside of a block.
    for (const [index, part] of (await readFile(path, 'utf8')).split(/(?<=```console\n)([^]*?)(?=```)/).entries()) {
      if (index % 2 === 0) page += part;
      else for (const line of part.split('\n').filter(isCommand)) page += await runCommand(line, stack, scene);
    }
    await writeFile(path, page);
  } finally {
    await stack.stop();
  }
}

function isCommand(line: string): boolean {
  return line.startsWith(PROMPT);
}

async function runCommand(line: string, stack: Stack, scene: Scene): Promise<string> {
  const command = line.slice(PROMPT.length);
  const variables = await scene.before?.(command, stack);
  const { code, stdout, stderr } = await runToEnd({
    command: 'bash',
    args: ['-c', `cd "$1"; lotse() { node dist/cli/main.js "$@"; }; ${command}`, 'bash', root],
    env: { ...stack.lotse.env, KUBECONFIG: stack.cluster.kubeconfig, ...variables },
  });
  if (!GOOD_CODES.includes(code ?? -1)) throw new Error(`${command} exited with ${code}:\n${stdout}${stderr}`);
  // Standard error only says where the command looks, which is a port of this run.
  console.log(`${line}\n${stdout}`);
  return `${line}\n${stdout}`;
}
