// The questions of an operator on call, each answered by one command.
import { beforeAll, describe, expect, test } from 'vitest';
import type { WriteRecord } from '../../activities/report.js';
import { waitFor } from '../../testkit/stack/index.js';
import { fetchHistory } from '../../worker/journal/history.js';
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
} from '../support/observe.js';
import { json } from '../support/operate.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack();
const web = 'service/default/web';
const workflows = ['node/w1', 'node/w2', 'node/w3', web];
const selector = 'load-balancer.hetzner.cloud/node-selector';

const records = async () => (await fetchHistory(stack.lotse.env.HCLOUD_METRICS_ADDRESS!)).records;
const recorded = (record: Partial<Record<keyof WriteRecord, unknown>>) =>
  expect.poll(records).toContainEqual(expect.objectContaining(record));
/** The listing that `lotse status` reads can lag by a moment, so poll this. */
const firstRow = async () => (await stack.lotse.exec(['status'])).stdout.split('\n')[1];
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
    await expect.poll(firstRow).toMatch(/^service\/default\/web +ready +unhealthy \(0\/3, \d+s ago\) /);
    const { code, stdout } = await lotse.exec(['status']);
    expect(stdout).toMatch(/Port 80 has no healthy target.*w1, w2, w3.*firewall/);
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
    await expect.poll(firstRow).toMatch(/^node\/w1 +ready +unhealthy .* is off: power it on/);
    expect(await json(stack.lotse, ['status', 'w1'])).toMatchObject({
      code: 2,
      data: [{ health: { status: 'False' } }],
    });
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

  test('from outside, it is read from Kubernetes, and says since when it knows', async () => {
    const fromCluster = () => stack.lotse.exec(['history', 'w2', `--kubeconfig=${stack.cluster.kubeconfig}`]);
    await stack.lotse.stop();
    expect(await fromCluster()).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Node w2 was deleted'),
      stderr: expect.stringMatching(/The history begins at 20\S+Z/),
    });
  });

  test('a bad --since is refused', async () => {
    expect(await stack.lotse.exec(['history', '--since', '2'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--since is "2": it must be a duration with a unit'),
    });
  });
});
