// The questions of an operator on call, each answered by one command.
import { beforeAll, describe, expect, test } from 'vitest';
import type { WriteRecord } from '../../activities/report.js';
import { HOUR } from '../../lib/time.js';
import { waitFor } from '../../testkit/stack/index.js';
import { listPages, PageWriter, readRecords } from '../../worker/journal/pages.js';
import {
  areListed,
  currentStatus,
  eventReasons,
  loadBalancerOf,
  nextSweep,
  reaches,
  resync,
  routesOf,
  statusOf,
  targetsOf,
} from '../support/observe.js';
import { isServed, json } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack();
const web = 'service/default/web';
const workflows = ['node/w1', 'node/w2', 'node/w3', web];
const selector = 'load-balancer.hetzner.cloud/node-selector';

const records = () => readRecords(stack.temporal.client);
const recorded = (record: Partial<Record<keyof WriteRecord, unknown>>) =>
  expect.poll(records).toContainEqual(expect.objectContaining(record));
const condition = async () =>
  (await stack.kube.getService('web'))?.status?.conditions?.find(({ type }) => type === 'lotse/Healthy');

beforeAll(async () => {
  await stack.lotse.start();
  for (const name of ['w1', 'w2', 'w3']) await stack.join(name, { labels: { edge: 'true' } });
  await waitFor('the routes', async () => Object.keys(routesOf(stack)).length === 3);
  await stack.kube.createService('web', { annotations: { [selector]: 'edge' } });
  for (const id of workflows) await waitFor(id, async () => (await statusOf(stack, id))?.state === 'ready');
});

describe('does it serve?', () => {
  test('status exits 2 and says why while no target is healthy, for no request beyond the sweep', async () => {
    const { sim, lotse } = stack;
    const requestsOfSweep = async () => {
      const before = sim.log.requests().length;
      await nextSweep(stack);
      return sim.log.requests().length - before;
    };
    await areListed(stack, workflows);
    await nextSweep(stack);
    const idle = await requestsOfSweep();
    const { lastPassAt, targets } = await reaches(stack, web);
    expect(targets).toEqual({ healthy: 3, total: 3 });
    expect(await condition()).toMatchObject({ status: 'True' });

    const firewall = sim.loadBalancers.failChecks(() => true, { detail: 'layer4_timeout' });
    expect(await requestsOfSweep()).toBe(idle);
    const { code, stdout } = await lotse.exec(['status']);
    expect(stdout).toMatch(/^service\/default\/web +ready .*Port 80 has no healthy target.*w1, w2, w3.*firewall/m);
    expect(code).toBe(2);
    expect(await currentStatus(stack, web)).toMatchObject({ lastPassAt, targets: { healthy: 0, total: 3 } });
    expect(await condition()).toMatchObject({ status: 'False', reason: 'NoHealthyTarget' });

    await nextSweep(stack);
    firewall.clear();
    const after = await json(lotse, ['resync', web, '--wait']);
    expect(after).toMatchObject({ code: 0, data: [{ targets: { healthy: 3, total: 3 } }] });
    const reasons = (await eventReasons(stack, 'Service', 'web')).filter((reason) => reason?.includes('Healthy'));
    expect(reasons.sort()).toEqual(['HealthyTargetBack', 'NoHealthyTarget']);
  });

  test('status shows a Node whose server is off', async () => {
    stack.sim.servers.update('w1', { status: 'off' });
    await stack.kube.setReady('w1', 'Unknown');
    await expect.poll(() => statusOf(stack, 'node/w1')).toMatchObject({ problems: [{ reason: 'ServerShutDown' }] });
    expect((await stack.lotse.exec(['status', 'w1'])).stdout).toMatch(/^node\/w1 .* is off: power it on/m);
    stack.sim.servers.update('w1', { status: 'running' });
    await stack.kube.setReady('w1', true);
    await expect.poll(() => statusOf(stack, 'node/w1')).toMatchObject({ state: 'ready', problems: [] });
  });
});

describe('what changed, and why?', () => {
  test('history says why a target went, under its Node and its Service, and so does the log', async () => {
    const { kube, lotse, sim } = stack;
    const { lastPassAt } = await reaches(stack, web);
    await kube.patchNode('w3', { metadata: { labels: { edge: null } } });
    const change = `remove target server ${sim.servers.get('w3').id} (w3) from default/web`;
    const entry = {
      at: expect.stringMatching(/^20.*Z$/),
      change,
      cause: 'Node w3 lost the label edge',
      result: 'done',
    };
    await recorded({ change });

    for (const object of ['node/w3', web])
      expect((await json(lotse, ['history', object, '--since', '2h'])).data.at(-1)).toEqual({ ...entry, object });
    const logged = lotse.output.split('\n').filter((line) => line.includes(change));
    expect(logged.map((line) => JSON.parse(line))).toMatchObject([{ ...entry, object: 'node/w3' }]);
    await expect
      .poll(() => statusOf(stack, web))
      .toMatchObject({ lastPassAt, lastChanges: expect.arrayContaining([change]) });
  });

  test('an edit, drift and resync are each named, and a retry keeps its cause', async () => {
    const { kube, sim } = stack;
    const { id } = (await loadBalancerOf(stack, 'web'))!;
    const key = 'load-balancer.hetzner.cloud/algorithm-type';
    const change = 'change the algorithm to least_connections';
    const cause = `annotation ${key} was set to least_connections`;
    sim.faults.error({ path: '*/change_algorithm', times: 1 }, { status: 422, code: 'invalid_input' });
    await kube.patchService('web', { metadata: { annotations: { [key]: 'least_connections' } } });
    await recorded({ change, cause, result: expect.stringMatching(/^refused: .*\(invalid_input\)$/) });
    await recorded({ change, cause, result: 'done' });

    await reaches(stack, web);
    sim.loadBalancers.act(id, 'change_algorithm', { type: 'round_robin' });
    await nextSweep(stack);
    await recorded({ change, cause: 'drift: changed at Hetzner' });

    await reaches(stack, web);
    sim.loadBalancers.act(id, 'change_algorithm', { type: 'round_robin' });
    await resync(stack, web);
    await recorded({ change, cause: 'resync' });
  });

  test('kill -9 loses neither a write that is under way nor one that was not yet copied', async () => {
    const { kube, lotse, sim, temporal } = stack;
    const held = sim.faults.hold({ path: '*/add_target' }, 'after');
    await kube.patchNode('w3', { metadata: { labels: { edge: 'true' } } });
    await held.reached;
    await lotse.kill();
    held.clear();
    // As if no batch had ever arrived.
    const before = await records();
    for (const { workflowId } of await listPages(temporal.client))
      await temporal.client.workflow.getHandle(workflowId).terminate();
    expect(await records()).toEqual([]);

    await lotse.start();
    const lost = {
      object: 'node/w3',
      also: web,
      cause: 'Node w3 got the label edge=true',
      result: expect.stringMatching(/^unconfirmed/),
    };
    await recorded(lost);
    const after = await records();
    expect(after).toEqual(expect.arrayContaining(before));
    expect(after).toHaveLength(before.length + 1);
    expect(await targetsOf(stack, 'web')).toHaveLength(3);
  });

  test("it outlasts the object, and has every write in Hetzner's log", async () => {
    const { kube, lotse, sim } = stack;
    await kube.deleteNode('w2');
    await recorded({ change: expect.stringMatching(/^remove the route/), cause: 'Node w2 was deleted' });
    await recorded({ change: expect.stringMatching(/^remove target .*w2/), cause: 'Node w2 was deleted' });
    await kube.patchService('web', {
      metadata: { annotations: { 'lotse/retain': '0s' } },
      spec: { type: 'ClusterIP' },
    });
    await recorded({ change: 'empty the status and remove the finalizer' });
    expect(await condition()).toBeUndefined();

    const { data } = await json(lotse, ['history']);
    const inKubernetes = /^(set addresses|initialise|set NetworkUnavailable)|the (shutdown taint|finalizer|status)/;
    expect(data.filter(({ change }: WriteRecord) => !inKubernetes.test(change))).toHaveLength(sim.log.writes().length);
    expect(data.map(({ at }: WriteRecord) => at)).toEqual(data.map(({ at }: WriteRecord) => at).sort());
    expect((await lotse.exec(['history', 'w2'])).stdout).toMatch(
      /initialise as .*\n +cause: Node w2 joined.*; result: done\n/,
    );
  });

  test("the direct path's writes are listed once Temporal is back", slow, async () => {
    const { lotse, temporal } = stack;
    await Promise.all([lotse.kill(), temporal.kill()]);
    await lotse.start({ env: { LOTSE_DIRECT_PATH_AFTER: '1s' } });
    await stack.join('w4');
    await isServed(stack, 'w4');
    await temporal.start();
    const cause = 'Node w4 joined, and Temporal is unreachable';
    await recorded({ object: 'node/w4', change: expect.stringMatching(/^add the route/), cause, result: 'done' });
  });

  test('a bad --since is refused', async () => {
    expect(await stack.lotse.exec(['history', '--since', '2'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--since is "2": it must be a duration with a unit'),
    });
  });
});

describe('the store', () => {
  const numbered = (n: number, age = 0): WriteRecord[] => [
    {
      id: `n${n}`,
      at: new Date(Date.now() - age).toISOString(),
      object: 'sweep',
      change: `${n}`,
      cause: '',
      result: '',
    },
  ];
  const changes = async (since?: number) =>
    (await readRecords(stack.temporal.client, since)).map(({ change }) => Number(change));

  beforeAll(() => stack.lotse.kill());

  test('drops its oldest page when it is full', async () => {
    const writer = new PageWriter(stack.temporal.client, HOUR, 1);
    for (let n = 0; n < 18; n++) await writer.append(numbered(n));
    expect(await changes()).toEqual(Array.from({ length: 16 }, (_, n) => n + 2));
  });

  test('hides what is too old, lists a batch that came twice once, and lets Temporal end an old page', async () => {
    const { client } = stack.temporal;
    const writer = new PageWriter(client, HOUR);
    const batch = [...numbered(100, 2 * HOUR), ...numbered(101, HOUR / 2)];
    await writer.append(batch);
    await writer.append(batch);
    expect((await changes()).filter((n) => n >= 100)).toEqual([101]);
    expect(await changes(Date.now() - HOUR / 4)).not.toContain(101);

    await new PageWriter(client, 1000).append(numbered(102));
    await expect.poll(async () => (await listPages(client)).length).toBe(15);
  });
});
