import { fileURLToPath } from 'node:url';
import { runToEnd, type Launch } from '../../testkit/stack/child.js';

export const checkout = fileURLToPath(new URL('../..', import.meta.url));

/** Gives the standard output, and fails with all of it unless the program exits 0. */
export async function run(command: string, args: string[], options: Partial<Launch> = {}): Promise<string> {
  const { code, stdout, stderr } = await runToEnd({ command, args, env: process.env, ...options }, 540_000);
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} exited with ${code}:\n${stderr}${stdout}`);
  return stdout;
}

/** For `adapt`: starts the entry by its own first line and mode, as a shell would, rather than through Node. */
export function asCommand({ args: [command, ...args], ...rest }: Launch): Launch {
  return { ...rest, command: command!, args };
}
