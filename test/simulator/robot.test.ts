import { expect, test } from 'vitest';
import { read, sim, useSimulator } from './support.js';

useSimulator();

async function robot(path: string, password = sim.robot.password) {
  const headers = { Authorization: `Basic ${btoa(`${sim.robot.user}:${password}`)}` };
  return read(await fetch(sim.robotUrl + path, { headers }));
}
const status = async (path: string, password?: string) => (await robot(path, password)).status;

test('an empty account answers 404', async () => {
  expect((await robot('/server')).body.error).toMatchObject({ status: 404, code: 'SERVER_NOT_FOUND' });
});

test('addresses can be null, and only /reset tells the power state', async () => {
  sim.robot.add({ server_number: 321, server_ip: null, operating_status: 'shut off' });
  const [{ server }] = (await robot('/server')).body;
  expect(server).toMatchObject({ server_number: 321, server_ip: null, ip: null, subnet: [{ mask: '64' }] });
  expect(server).not.toHaveProperty('operating_status');
  expect((await robot('/reset/321')).body.reset.operating_status).toBe('shut off');
  sim.robot.update(321, { operating_status: null });
  expect((await robot('/reset/321')).body.error.code).toBe('RESET_NOT_AVAILABLE');
  sim.robot.remove(321);
  expect((await robot('/server/321')).body.error.code).toBe('SERVER_NOT_FOUND');
});

test('both /server calls draw on one hourly counter', async () => {
  sim.robot.add({ server_number: 321 });
  sim.robot.limits.server = 2;
  expect([await status('/server'), await status('/server/321'), await status('/reset/321')]).toEqual([200, 200, 200]);
  expect((await robot('/server')).body.error).toMatchObject({
    status: 403,
    code: 'RATE_LIMIT_EXCEEDED',
    max_request: 2,
    interval: 3600,
  });
  sim.settings.robotHourMs = 50;
  await expect.poll(() => status('/server')).toBe(200);
});

test('the third failed login blocks even the right password, for a sixth of an hour', async () => {
  sim.robot.add();
  sim.settings.robotHourMs = 6000;
  expect([await status('/server', 'x'), await status('/server', 'x'), await status('/server')]).toEqual([
    401, 401, 200,
  ]);
  await status('/server', 'x');
  expect([sim.robotBlocked(), await status('/server')]).toEqual([true, 401]);
  await expect.poll(() => status('/server'), { timeout: 4000 }).toBe(200);
});

test('maintenance answers 503, and a 403 can be injected', async () => {
  sim.robot.maintenance = true;
  expect(await status('/server')).toBe(503);
  sim.faults.error({ api: 'robot' }, { status: 403 });
  expect((await robot('/reset/1')).body.error).toMatchObject({ code: 'RATE_LIMIT_EXCEEDED', max_request: 500 });
});
