import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { read } from './support.js';

test('the standalone simulator serves its demo cluster and stops on SIGTERM', async () => {
  const env = { SIMULATOR_CLOUD_PORT: '0', SIMULATOR_ROBOT_PORT: '0', SIMULATOR_TOKEN: 'demo' };
  const child = spawn(process.execPath, ['--import', 'tsx', 'simulator/main.ts'], { env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [url] = /http:\/\/127\.0\.0\.1:\d+\/v1/.exec(String(await once(child.stdout, 'data')))!;

  const { body } = await read(await fetch(`${url}/networks`, { headers: { Authorization: 'Bearer demo' } }));
  expect(body.networks).toMatchObject([{ name: 'lotse-demo', ip_range: '10.0.0.0/16' }]);
  expect(body.networks[0].servers).toHaveLength(3);
  child.kill('SIGTERM');
  expect(await once(child, 'exit')).toEqual([0, null]);
});
