import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { expect, test } from 'vitest';
import { uninitializedTaint } from '../../testkit/stack/index.js';
import { retryOrphans } from '../../worker/takeover.js';
import { isServed, json } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

// The direct path must not stand in for a server that fails to start.
const stack = useStack({ embedded: true, lotse: { env: { LOTSE_DIRECT_PATH_AFTER: '1h' } } });
const onLinux = test.runIf(process.platform === 'linux');
const firstNodes = ['control-1', 'worker-1', 'worker-2'];

const database = () => join(stack.lotse.env.LOTSE_STATE_DIR!, 'temporal.db');
const serverPid = () => Number([...stack.lotse.output.matchAll(/"serverPid":(\d+)/g)].at(-1)![1]);

async function ask<T>(question: (client: Client) => Promise<T>): Promise<T> {
  const connection = Connection.lazy({ address: `127.0.0.1:${stack.lotse.env.LOTSE_TEMPORAL_PORT}` });
  return question(new Client({ connection })).finally(() => connection.close());
}

const runId = (id: string) => ask(async (client) => (await client.workflow.getHandle(id).describe()).runId);

async function retention() {
  const { config } = await ask((client) => client.workflowService.describeNamespace({ namespace: 'default' }));
  return Number(config?.workflowExecutionRetentionTtl?.seconds);
}

async function serves(name: string) {
  await stack.join(name);
  await isServed(stack, name);
}

/** Undefined from a port that does not speak HTTP. */
function statusFor(port: string | number, host: string) {
  return new Promise((resolve) => {
    const request = get({ host: '127.0.0.1', port, path: '/api/v1/namespaces', headers: { host } }, (reply) =>
      resolve(reply.resume().statusCode),
    );
    request.on('error', () => resolve(undefined));
  });
}

/** The addresses that a process listens on, in the kernel's hexadecimal. */
function listeners(pid: number): string[] {
  const target = (fd: string) => (existsSync(`/proc/${pid}/fd/${fd}`) ? readlinkSync(`/proc/${pid}/fd/${fd}`) : '');
  const sockets = readdirSync(`/proc/${pid}/fd`).map(target);
  return ['/proc/net/tcp', '/proc/net/tcp6']
    .filter(existsSync)
    .flatMap((table) => readFileSync(table, 'utf8').split('\n'))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === '0A' && sockets.includes(`socket:[${fields[9]}]`))
    .map((fields) => fields[1]!);
}

test('a cluster whose every Node is tainted, not Ready and without addresses comes up', async () => {
  for (const name of firstNodes) await stack.join(name, { ready: false, addresses: [] });
  await stack.lotse.start();
  for (const name of firstNodes) await isServed(stack, name);
});

test('history is kept for an hour, and the UI is served', async () => {
  await expect.poll(retention).toBe(3600);
  const page = await fetch(`http://127.0.0.1:${stack.lotse.env.LOTSE_TEMPORAL_UI_PORT}/`);
  expect(await page.text()).toContain('<html');
});

test.for([
  ['localhost:8234', 200],
  ['rebound.example:8234', 403],
  ['127.0.0.1.rebound.example', 403],
] as const)('the UI answers the Host %s with %i', async ([host, status]) => {
  expect(await statusFor(stack.lotse.env.LOTSE_TEMPORAL_UI_PORT!, host)).toBe(status);
});

onLinux("the server's HTTP API refuses a foreign Host too", async () => {
  const ports = listeners(serverPid()).map((address) => parseInt(address.split(':')[1]!, 16));
  const answers = (port: number) =>
    Promise.all([`127.0.0.1:${port}`, 'rebound.example'].map((host) => statusFor(port, host)));
  expect(await Promise.all(ports.map(answers))).toContainEqual([200, 403]);
});

test("the UI can search by state, and show a workflow's call stack", async () => {
  const query = "LotseState = 'ready' AND WorkflowType = 'node'";
  await expect.poll(() => ask(async (client) => (await client.workflow.count(query)).count)).toBe(firstNodes.length);
  const callStack = () => ask((client) => client.workflow.getHandle('node/worker-1').query('__stack_trace'));
  await expect.poll(callStack).toMatch(/\w+ \(.*workflows\/[\w/-]+\.ts:\d+/);
});

test("a dead process's activity is retried before it times out", async () => {
  const unanswered = stack.sim.faults.hold({ path: '/networks/*/add_route', times: 1 }, 'after');
  await stack.join('orphaned');
  await unanswered.reached;
  // Lotse still sends heartbeats, so only this can end the attempt.
  await expect.poll(() => ask((client) => retryOrphans(client, Date.now()))).toBeGreaterThan(0);
  unanswered.clear();
  const retries = async () => {
    const { events } = await ask((client) => client.workflow.getHandle('node/orphaned').fetchHistory());
    return events?.filter((event) => Number(event.activityTaskStartedEventAttributes?.attempt) > 1);
  };
  await expect.poll(retries).not.toEqual([]);
  await isServed(stack, 'orphaned');
});

onLinux('the server listens on loopback alone, Lotse on two ports, and the server is given no secret', () => {
  const hosts = listeners(serverPid()).map((address) => address.split(':')[0]);
  expect(new Set(hosts)).toEqual(new Set(['0100007F']));
  expect(listeners(stack.lotse.pid!)).toHaveLength(2);
  expect(readFileSync(`/proc/${serverPid()}/environ`, 'utf8')).not.toContain(stack.sim.token);
});

test('a server that dies is started again, on its database', async () => {
  const [pid, run] = [serverPid(), await runId('node/worker-1')];
  process.kill(pid, 'SIGKILL');
  await serves('after-crash');
  expect(serverPid()).not.toBe(pid);
  expect(await runId('node/worker-1')).toBe(run);
});

test('the server dies with a kill -9 of Lotse', async () => {
  const isUp = async () => {
    const socket = connect(Number(stack.lotse.env.LOTSE_TEMPORAL_PORT), '127.0.0.1');
    const [{ status }] = await Promise.allSettled([once(socket, 'connect')]);
    socket.destroy();
    return status === 'fulfilled';
  };
  expect(await isUp()).toBe(true);
  await stack.lotse.kill();
  await expect.poll(isUp).toBe(false);
});

test('the cluster comes up again after a restart of everything, with Lotse ahead of the API server', slow, async () => {
  const { kube, cluster, lotse } = stack;
  const taints = [{ key: uninitializedTaint, value: 'true', effect: 'NoSchedule' }];
  for (const name of firstNodes) await kube.patchNode(name, { spec: { taints } });
  await cluster.apiServer.kill();
  await cluster.etcd.restart();
  const logged = lotse.output.length;
  await lotse.start({ wait: false });
  await expect.poll(() => lotse.output.slice(logged)).toContain('the Kubernetes API server did not answer');
  await cluster.apiServer.start();
  for (const name of firstNodes) await isServed(stack, name);
});

test('a damaged database is set aside', slow, async () => {
  expect(await stack.lotse.stop()).toBe(0);
  const garbage = 'not a database '.repeat(1000);
  for (const suffix of ['-wal', '-shm']) rmSync(database() + suffix, { force: true });
  writeFileSync(database(), garbage);
  stack.sim.log.clear();
  await stack.lotse.start();
  await serves('after-damage');
  expect(readFileSync(`${database()}.damaged`, 'utf8')).toBe(garbage);
  expect(readFileSync(database(), 'latin1')).toMatch(/^SQLite format 3/);
  await expect.poll(() => runId('node/worker-1')).toBeDefined();
  await expect.poll(retention).toBe(3600);
  expect(stack.sim.log.writes().map(({ path }) => path)).toEqual([expect.stringMatching(/add_route$/)]);
});

test('without a writable directory it runs in memory, and says so', slow, async () => {
  // Not even root can make a directory inside a file.
  const stateDir = join(stack.lotseKubeconfig, 'state');
  await stack.lotse.restart({ env: { LOTSE_STATE_DIR: stateDir } });
  await serves('in-memory');
  expect(stack.lotse.output).toContain(`LOTSE_STATE_DIR ${stateDir} cannot be written`);
  expect((await json(stack.lotse, ['status', 'in-memory'])).data).toMatchObject([{ object: 'node/in-memory' }]);
});

test('a missing program is an error that names the setting and the cure', async () => {
  const { code, stderr } = await stack.lotse.exec(stack.lotse.args, { LOTSE_TEMPORAL_BIN: join(stack.dir, 'none') });
  expect(code).toBe(1);
  expect(stderr).toMatch(/LOTSE_TEMPORAL_BIN is ".*none".*set TEMPORAL_ADDRESS/);
});
