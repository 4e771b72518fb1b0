// A running Lotse: its commands, its metrics and its secrets.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { metricsIn, queries } from '../packaging/queries.js';
import { areListed, loadBalancerOf, nextSweep, reaches, resync, routesOf } from '../support/observe.js';
import { isServed, json, metric, probe } from '../support/operate.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack();
const algorithm = 'load-balancer.hetzner.cloud/algorithm-type';
const secrets: string[] = [];

/** In one step, as the kubelet updates a mounted Secret. */
function mount(name: string, value: string): string {
  const file = join(stack.dir, name);
  writeFileSync(`${file}.new`, `${value}\n`);
  renameSync(`${file}.new`, file);
  if (value) secrets.push(value);
  return file;
}

async function dropRoute(name: string) {
  const destination = (await stack.kube.getNode(name))!.spec!.podCIDR!;
  stack.sim.networks.removeRoute(stack.network.id, { destination, gateway: routesOf(stack)[destination]! });
  return destination;
}

beforeAll(async () => {
  const { sim, kube, lotse } = stack;
  sim.robot.password = 'first-robot-password';
  await stack.join('node-1');
  await kube.createService('web');
  const files = {
    HCLOUD_TOKEN_FILE: mount('token', sim.token),
    ROBOT_PASSWORD_FILE: mount('password', sim.robot.password),
  };
  const robot = { ROBOT_ENABLED: 'true', ROBOT_USER: sim.robot.user };
  await lotse.start({ env: { HCLOUD_TOKEN: undefined, ...files, ...robot, LOTSE_LOG_LEVEL: 'trace' } });
});

describe('status', () => {
  test('lists Nodes, Services and Robot, and exits 0 while all are well', async () => {
    const objects = ['node/node-1', 'robot', 'service/default/web', 'sweep'];
    for (const id of objects) await reaches(stack, id);
    await areListed(stack, objects);
    // The first sweep may have seen the load balancer before it had a target.
    await nextSweep(stack);
    const { code, data } = await json(stack.lotse, ['status']);
    expect(data.map(({ object }: { object: string }) => object)).toEqual(objects);
    expect(data[0].server).toBe(`hcloud://${stack.sim.servers.get('node-1').id}`);
    expect(code).toBe(0);
  });

  test('shows the last error and the next attempt, and exits 2', async () => {
    await stack.join('detached', { server: { networks: [] } });
    await stack.kube.createService('odd', { annotations: { [algorithm]: 'ran\u009b2Jdom' } });
    await reaches(stack, 'node/detached', 'failed');
    await reaches(stack, 'service/default/odd', 'blocked');
    await areListed(stack, ['node/detached', 'service/default/odd']);
    // The listing of all workflows lags a moment.
    await vi.waitFor(async () => {
      const { code, stdout } = await stack.lotse.exec(['status']);
      expect(stdout).toMatch(/^OBJECT +STATE +HEALTH +SERVER +NEXT ATTEMPT +MESSAGE$/m);
      expect(stdout).toMatch(
        /^node\/detached +(failed +\S+ +hcloud:\S+ +20\S+Z|working .*) +Server "detached" .*attach it$/m,
      );
      expect(stdout).toMatch(
        /^service\/default\/odd +blocked +(-|unknown.*ago\)) +- +- +.*algorithm-type is "ran\\u009b2Jdom"/m,
      );
      expect(code).toBe(2);
    }, 30_000);
  });

  test('shows one object with its last changes', async () => {
    const { code, stdout } = await stack.lotse.exec(['status', 'node-1']);
    expect(stdout).toMatch(/^node\/node-1 .*Last pass: 20.*Last changes:\n {2}\w/ms);
    expect(code).toBe(0);
  });
});

describe('resync', () => {
  test('--wait returns once the object is repaired', async () => {
    const destination = await dropRoute('node-1');
    const { code, data } = await json(stack.lotse, ['resync', 'node/node-1', '--wait']);
    expect(routesOf(stack)).toHaveProperty([destination]);
    expect([data[0].state, data[0].lastChanges.at(-1)]).toEqual(['ready', expect.stringContaining(destination)]);
    expect(code).toBe(0);
  });

  test('--all --wait returns once every object has been looked at, with 2 if one is not ready', async () => {
    const { id } = (await loadBalancerOf(stack, 'web'))!;
    stack.sim.loadBalancers.act(id, 'delete_service', { listen_port: 80 });
    const { code, data } = await json(stack.lotse, ['resync', '--all', '--wait']);
    expect(stack.sim.loadBalancers.get(id).services).toHaveLength(1);
    expect(data).toHaveLength(6);
    expect(code).toBe(2);
  });

  test('--wait gives up at its timeout', async () => {
    const held = stack.sim.faults.hold({ path: '/servers*' });
    const { code, stderr } = await stack.lotse.exec(['resync', 'node-1', '--wait', '--timeout=500ms']);
    held.clear();
    expect(stderr).toContain('node/node-1 is still at work');
    expect(code).toBe(1);
  });
});

test.each([
  [['status', 'nobody'], 'no workflow "node/nobody" is running'],
  [['resync', 'default/nothing'], 'no workflow "service/default/nothing" is running'],
  [['resync'], 'name one object'],
  [['resync', 'node-1', '--timeout=soon'], '--timeout is "soon"'],
  [['status', 'a/b/c/d'], 'names no object'],
])('lotse %j exits 1 and says why', async (args, message) => {
  expect(await stack.lotse.exec(args)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
});

describe('metrics and health', () => {
  const read = (name: string, labels?: Record<string, string>) => metric(stack.lotse, name, labels);

  test("keep HCCM's series", async () => {
    const addRoute = { code: '201', method: 'post', api_endpoint: '/networks/-/actions/add_route' };
    const routesAdded = stack.sim.log.effects({ path: '/networks/*/add_route' }).length;
    expect(await read('hcloud_api_requests_total', addRoute)).toBe(routesAdded);
    expect(await read('cloud_controller_manager_operations_total', { op: 'hcloud/CreateRoute' })).toBe(routesAdded);
    expect(await read('hcloud_api_request_duration_seconds_count', { method: 'post' })).toBeGreaterThan(0);
    await expect.poll(() => read('hcloud_api_in_flight_requests')).toBe(0);
    expect(await read('node_controller_cloud_provider_taint_removal_delay_seconds_count')).toBe(2);
    expect([await probe(stack.lotse, '/healthz'), await probe(stack.lotse, '/readyz')]).toEqual([200, 200]);
  });

  test("have all that the chart's dashboard and alerts ask for", async () => {
    const exposition = await (await fetch(`${stack.lotse.url}/metrics`)).text();
    const used = new Set(queries.flatMap(({ expr }) => metricsIn(expr)));
    expect(used).toContain('lotse_leader');
    expect([...used].filter((name) => !exposition.includes(`# TYPE ${name} `))).toEqual([]);
  });

  test('show budgets, objects by state, target health and drift', async () => {
    const { sim } = stack;
    await reaches(stack, 'node/node-1');
    const drift = (await read('lotse_drift_repairs_total', { kind: 'Node' })) ?? 0;
    sim.loadBalancers.setHealth((await loadBalancerOf(stack, 'web'))!.id, {
      target: sim.servers.get('node-1').id,
      status: 'unhealthy',
    });
    sim.budget.set({ remaining: 1000, refillPerSecond: 0.01 });
    await dropRoute('node-1');
    await nextSweep(stack);

    expect(await read('lotse_drift_repairs_total', { kind: 'Node' })).toBe(drift + 1);
    expect(await read('lotse_objects', { kind: 'Node', state: 'failed' })).toBe(1);
    expect(await read('lotse_objects', { kind: 'Service', state: 'blocked' })).toBe(1);
    expect(await read('lotse_load_balancer_targets', { service: 'web', port: '80', health: 'unhealthy' })).toBe(1);
    expect(await read('lotse_cloud_budget_remaining')).toSatisfy((left: number) => left > 900 && left <= 1000);
    expect(await read('lotse_cloud_budget_limit')).toBe(3600);
    expect(await read('lotse_robot_budget_remaining', { limit: 'server' })).toBeGreaterThan(0);
    expect(await read('lotse_robot_backoff_until_timestamp_seconds')).toBe(0);
    await isServed(stack, 'node-1');
  });
});

describe('secrets', () => {
  test('an emptied token file leaves the last good token in force', async () => {
    mount('token', '');
    await expect.poll(() => stack.lotse.output).toContain('A file of credentials is unusable');
    await stack.join('node-2');
    await isServed(stack, 'node-2');
  });

  test('a new token takes effect without a restart, and at once for a Node that the old one failed', async () => {
    const { sim, lotse } = stack;
    const { pid } = lotse;
    sim.revokeToken(sim.token);
    await stack.join('node-3');
    await reaches(stack, 'node/node-3', 'failed');
    mount('token', sim.addToken());
    await isServed(stack, 'node-3');
    expect(lotse.pid).toBe(pid);
  });

  test('a new Robot password ends the back-off that the old one caused', async () => {
    const { sim } = stack;
    const backoff = () => metric(stack.lotse, 'lotse_robot_backoff_until_timestamp_seconds');
    sim.robot.password = 'second-robot-password';
    await resync(stack, 'robot');
    expect(await backoff()).toBeGreaterThan(Date.now() / 1000);
    mount('password', sim.robot.password);
    await reaches(stack, 'robot');
    expect(await backoff()).toBe(0);
  });

  test('none is in a log, a history, an Event, a Lease or a metric, even if a reply quotes it', async () => {
    const { sim, kube, lotse, temporal } = stack;
    const token = secrets.findLast((secret) => secret.length === 64)!;
    const fault = sim.faults.error({ path: '/servers*' }, { status: 400, code: 'odd', message: `got ${token}` });
    expect(JSON.stringify(await resync(stack, 'node/node-1'))).toContain('got ');
    fault.clear();

    const places: Record<string, string> = {
      log: lotse.output,
      metrics: await (await fetch(`${lotse.url}/metrics`)).text(),
      events: JSON.stringify(await kube.list('/api/v1/events')),
      leases: JSON.stringify(await kube.list('/apis/coordination.k8s.io/v1/leases')),
    };
    const decode = (_: string, value: { type?: string; data?: number[] } | null) =>
      value?.type === 'Buffer' ? Buffer.from(value.data!).toString() : value;
    for await (const { workflowId, runId } of temporal.client.workflow.list()) {
      const { events } = await temporal.client.workflow.getHandle(workflowId, runId).fetchHistory();
      const plain = events!.map((event) => Object.getPrototypeOf(event).constructor.toObject(event));
      places[workflowId] = (places[workflowId] ?? '') + JSON.stringify(plain, decode);
    }
    expect(places['node/node-1']).toContain('add the route to');

    const passwords = secrets.filter((secret) => secret.includes('password'));
    const logins = passwords.map((password) => Buffer.from(`${sim.robot.user}:${password}`).toString('base64'));
    const leaks = Object.keys(places).filter((place) =>
      [...secrets, ...logins].some((secret) => places[place]!.includes(secret)),
    );
    expect(leaks).toEqual([]);
  });
});
