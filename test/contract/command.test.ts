import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { startSimulator, type Simulator } from '../../simulator/index.js';
import { contents } from './support.js';

let sim: Simulator;
beforeEach(async () => {
  sim = await startSimulator({ actionMs: 0, checkBodies: false });
});
afterEach(() => sim.close());

/** Only PATH is inherited, so no real token or proxy can come into play. */
function start(args: string[], env: object = { CONTRACT_TOKEN: sim.token }) {
  const child = spawn(process.execPath, ['--import', 'tsx', 'testkit/contract/main.ts', ...args], {
    env: { PATH: process.env.PATH, ...env },
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const command = { child, output: '', status: once(child, 'close').then(([code, signal]) => code ?? signal) };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (command.output += chunk));
  return command;
}

/** Starts a run, and holds the request that creates its load balancer. By then it has servers and networks. */
async function startAndHold() {
  const held = sim.faults.hold({ method: 'POST', path: '/load_balancers' });
  const command = start(['run', '--endpoint', sim.cloudUrl]);
  await expect.poll(() => command.output).toMatch(/at most [\d.]+ EUR.*\nType "yes"/);
  expect(sim.log.writes()).toEqual([]);
  command.child.stdin.write('yes\n');
  await held.reached;
  expect(sim.servers.list()).toHaveLength(2);
  return { command, held };
}

test("it takes neither an endpoint nor a token from the controller's variables", async () => {
  const env = { HCLOUD_ENDPOINT: sim.cloudUrl, HCLOUD_TOKEN: sim.token };
  const noEndpoint = start(['run'], { ...env, CONTRACT_TOKEN: sim.token });
  const noToken = start(['run', '--endpoint', sim.cloudUrl], env);
  expect([await noEndpoint.status, await noToken.status]).toEqual([1, 1]);
  expect(noEndpoint.output).toContain("required option '--endpoint <url>'");
  expect(noToken.output).toContain('Set CONTRACT_TOKEN');
  expect(sim.log.requests()).toEqual([]);
});

test('it refuses an endpoint with a query', async () => {
  const command = start(['clean', '--endpoint', `${sim.cloudUrl}?page=2`]);
  expect(await command.status).toBe(1);
  expect(command.output).toContain('It must be an https URL');
  expect(sim.log.requests()).toEqual([]);
});

test('an input that ends is no consent', async () => {
  const command = start(['run', '--endpoint', sim.cloudUrl]);
  command.child.stdin.end();
  expect(await command.status).toBe(1);
  expect(command.output).toContain('Nothing was changed');
  expect(sim.log.writes()).toEqual([]);
});

test('SIGINT leaves nothing behind, though a creation is in flight, it comes twice and the output closes', async () => {
  const { command, held } = await startAndHold();
  for (const times of [1, 2]) {
    command.child.kill('SIGINT');
    await expect.poll(() => command.output.match(/Got SIGINT/g)).toHaveLength(times);
  }
  command.child.stdout.destroy();
  held.clear();
  expect(await command.status).toBe(130);
  expect(sim.log.effects({ method: 'POST', path: '/load_balancers' })).toHaveLength(1);
  expect(contents(sim)).toEqual([]);
});

test('after SIGKILL, clean removes what the run has made, and nothing else', async () => {
  const { command, held } = await startAndHold();
  command.child.kill('SIGKILL');
  await command.status;
  held.clear();
  sim.servers.add({ name: 'theirs' });

  const clean = start(['clean', '--endpoint', sim.cloudUrl]);
  expect(await clean.status).toBe(0);
  expect(clean.output).toMatch(/load_balancers\/\d+ \(lotse-contract-.*\): removed/);
  expect(contents(sim)).toEqual(['theirs']);
});
