import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { runToEnd } from '../../testkit/stack/child.js';
import { createTempDir } from '../../testkit/stack/temp-dir.js';

test('without a terminal the demo tells its story, exits with 0 and leaves nothing behind', async () => {
  const dir = await createTempDir('demo');
  onTestFinished(() => dir.remove());
  const args = ['--import', 'tsx', 'scripts/demo/main.ts'];
  const env = { ...process.env, TMPDIR: dir.path };
  const { code, stdout, stderr } = await runToEnd({ command: process.execPath, args, env }, 240_000);

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/Temporal UI: http:\/\/127\.0\.0\.1:\d+/);
  expect(stdout).toMatch(/web is blocked: .* undone.*lotse history.*remove target.*cause: .*use-private-ip/s);
  expect(stdout).toMatch(/cordon node-2.*Of [1-9]\d* new connections, 0 failed/s);
  expect(stdout).toMatch(/metal-1 is waiting.*kill -9.*Robot got no request for/s);
  const lastStep = stdout.slice(stdout.lastIndexOf('NODE'));
  expect(lastStep).toMatch(/metal-1 +hrobot:\/\/\d+/);
  expect(lastStep).toMatch(/node-4 +hcloud:\/\/(\d+) .* via 10\.0\.0\.\d+ +server \1/);

  // Every program that the demo starts has a path under its TMPDIR on its command line.
  const processes = () => execFileSync('ps', ['-Aww', '-o', 'args'], { encoding: 'utf8' }).split('\n');
  await expect.poll(() => processes().filter((line) => line.includes(`${dir.path}/`))).toEqual([]);
  expect(readdirSync(dir.path).filter((name) => name.startsWith('lotse-'))).toEqual([]);
}, 300_000);
