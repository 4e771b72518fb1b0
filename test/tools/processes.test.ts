import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { describe, expect, it, onTestFinished } from 'vitest';
import { runToEnd } from '../../testkit/stack/child.js';
import { Server } from '../../testkit/stack/daemon.js';

const shell = (script: string) => ({ command: 'sh', args: ['-c', script], env: { PATH: process.env.PATH } });
const moduleUrl = (name: string) => new URL(`../../testkit/stack/${name}.ts`, import.meta.url).href;

function isAlive(pid: number) {
  const state = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim();
  return state !== '' && !state.startsWith('Z');
}

describe('a child', () => {
  it('gives its exit code and output', async () => {
    expect(await runToEnd(shell('echo out; echo err >&2; exit 2'))).toEqual({
      code: 2,
      stdout: 'out\n',
      stderr: 'err\n',
    });
  });

  it('that exits before it is ready fails the start with its log', async () => {
    const server = new Server('broken', shell('echo bad flag; exit 3'), async () => false);
    onTestFinished(() => server.close());
    await expect(server.start()).rejects.toThrow(/broken did not get ready.*code 3.*bad flag/s);
  });

  it('goes, with its own children and its directory, when the harness is killed', async () => {
    const script = `
      import { Child } from '${moduleUrl('child')}';
      import { createTempDir } from '${moduleUrl('temp-dir')}';
      const { path } = await createTempDir('orphans');
      const child = new Child(${JSON.stringify(shell('sleep 300 & echo $!; wait'))}, (grandchild) =>
        console.log(JSON.stringify({ path, pids: [child.pid, Number(grandchild)] })));`;
    const harness = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', script], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void harness.kill('SIGKILL'));
    const [line] = await once(createInterface(harness.stdout), 'line');
    const { path, pids } = JSON.parse(line);
    const remains = () => [...pids.map(isAlive), existsSync(path)];
    expect(remains()).toEqual([true, true, true]);

    harness.kill('SIGKILL');
    await expect.poll(remains).toEqual([false, false, false]);
  });
});
