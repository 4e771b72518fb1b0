import pino from 'pino';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { KubeApi, type Query, type WatchListener } from '../../kube/api.js';
import { loadKubeConfig } from '../../kube/config.js';
import { nodeSchema } from '../../kube/objects.js';
import { Store } from '../../kube/store.js';
import { isTainted, waitFor } from '../../testkit/stack/index.js';
import type { TcpProxy } from '../../testkit/stack/proxy.js';
import { areListed, clusterVersions, hasEnded, nextSweep, reaches, routesOf, targetsOf } from '../support/observe.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

// Neither a routine sweep nor the direct path may stand in for a lost wake-up.
const stack = useStack({ lotse: { env: { LOTSE_SWEEP_INTERVAL: '1h', LOTSE_DIRECT_PATH_AFTER: '1h' } } });
let toKubernetes: TcpProxy;

/** Waits until the routes and targets are exactly those of the current Nodes, and gives the IDs of all workflows at work on them. */
async function converges() {
  await expect.poll(async () => (await stack.kube.listNodes()).some(isTainted)).toBe(false);
  const nodes = await stack.kube.listNodes();
  const serverOf = (node: (typeof nodes)[number]) => stack.sim.servers.get(node.metadata!.name!);
  const routes = nodes.map((node) => [node.spec?.podCIDR, serverOf(node).private_net[0]?.ip]);
  await expect.poll(() => routesOf(stack)).toEqual(Object.fromEntries(routes));
  await expect.poll(() => targetsOf(stack, 'web')).toEqual(nodes.map((node) => serverOf(node).id).sort());
  const workflows = [...nodes.map(({ metadata }) => `node/${metadata?.name}`), 'service/default/web'];
  for (const id of workflows) await reaches(stack, id);
  return workflows;
}

beforeAll(async () => {
  toKubernetes = await stack.proxy(stack.cluster.port);
  await stack.lotse.start({
    args: [`--kubeconfig=${await stack.cluster.writeKubeconfig({ port: toKubernetes.port })}`],
  });
  for (const name of ['a', 'b', 'c']) await stack.join(name);
  // A target that a Node adds is noted in the Service's history some time later.
  await waitFor('the taints to go', async () => !(await stack.kube.listNodes()).some(isTainted));
  await stack.kube.createService('web');
});

test('a converged cluster sees no write through heartbeats, sweeps and a restart', async () => {
  await areListed(stack, await converges());
  await nextSweep(stack);
  const workflows = await converges();
  const histories = () =>
    Promise.all(
      workflows.map(async (id) => (await stack.temporal.client.workflow.getHandle(id).describe()).historyLength),
    );
  const before = await histories();
  stack.sim.log.clear();

  const beats = await Promise.all(['a', 'b', 'c'].map((name) => stack.kube.heartbeat(name)));
  const versions = await clusterVersions(stack);
  expect(versions).toEqual(
    expect.arrayContaining(beats.map(({ metadata }) => `${metadata?.name}@${metadata?.resourceVersion}`)),
  );
  await nextSweep(stack);
  expect(await stack.lotse.stop()).toBe(0);
  await stack.lotse.start();
  await nextSweep(stack);
  await nextSweep(stack);

  expect(stack.sim.log.writes()).toEqual([]);
  expect(await clusterVersions(stack)).toEqual(versions);
  expect(await histories()).toEqual(before);
});

describe('the controller', () => {
  test('after kill -9 finishes its changes, catches up with Nodes that came and went, and repeats no write', async () => {
    stack.sim.log.clear();
    const holds = [
      stack.sim.faults.hold({ path: '/networks/*/add_route' }, 'after'),
      stack.sim.faults.hold({ path: '/load_balancers/*/add_target' }, 'after'),
    ];
    await Promise.all([stack.join('e'), stack.join('f')]);
    await Promise.all(holds.map(({ reached }) => reached));
    await stack.lotse.kill();
    stack.sim.faults.clear();
    await stack.join('d');
    // Its server stays, so only its workflow can tell that the route was this Node's.
    await stack.kube.deleteNode('c');
    await stack.lotse.start();
    await converges();
    const writes = stack.sim.log.writes().map(({ path }) => path.split('/').at(-1));
    const thrice = (write: string) => [write, write, write];
    expect(writes.sort()).toEqual([...thrice('add_route'), ...thrice('add_target'), 'delete_route', 'remove_target']);
  });

  test('exits with 0 on SIGTERM in the middle of a change, which its successor finishes', slow, async () => {
    const hold = stack.sim.faults.hold({ path: '/networks/*/delete_route' }, 'after');
    await stack.kube.deleteNode('f');
    await hold.reached;
    expect(await stack.lotse.stop()).toBe(0);
    expect(stack.lotse.output).not.toContain('FailedToCreateRoute');
    hold.clear();
    await stack.lotse.start();
    await converges();
  });
});

describe('a load balancer that fails', () => {
  test('to be read keeps the sweep from no Node', async () => {
    const routes = routesOf(stack);
    const outage = stack.sim.faults.error({ method: 'GET', path: '/load_balancers*' }, { status: 403 });
    stack.sim.networks.edit(stack.network.id, (stored) => void stored.routes.pop());
    expect((await nextSweep(stack)).problems).toMatchObject([{ reason: 'SweepFailed' }]);
    await expect.poll(() => routesOf(stack)).toEqual(routes);
    outage.clear();
    await nextSweep(stack);
    await converges();
  });

  test('to finish an action keeps no Node from its next pass', async () => {
    const stalled = stack.sim.faults.stallAction({ path: '/load_balancers/*/add_target' });
    const { node } = await stack.join('patient');
    await stalled.reached;
    await stack.kube.deleteNode('patient');
    await stack.kube.createNode('patient', { podCIDR: node.spec?.podCIDR });
    await expect.poll(async () => isTainted(await stack.kube.getNode('patient'))).toBe(false);
    stalled.clear();
    await stack.kube.deleteNode('patient');
    await converges();
  });
});

describe('the starter', () => {
  test('survives a restart of the API server', async () => {
    const { pid } = stack.lotse;
    await stack.cluster.apiServer.restart();
    await stack.join('g');
    await stack.kube.deleteNode('e');
    await converges();
    expect(stack.lotse.pid).toBe(pid);
  });

  test('notices a connection that has silently died', slow, async () => {
    toKubernetes.blackhole();
    toKubernetes.restore();
    await stack.join('h');
    await stack.kube.deleteNode('g');
    await converges();
    expect(stack.lotse.output).toContain('the connection went silent');
  });

  test('answers a 410 with a new list, and reports what it missed', async () => {
    await stack.join('missed');
    await converges();
    // Lotse lists after every lost connection, so a real 410 takes a watch that is sent back in time.
    class Rewinding extends KubeApi {
      private watches = 0;
      override async watch(path: string, query: Query, listener: WatchListener, signal: AbortSignal) {
        if (this.watches++ === 0) {
          await stack.kube.deleteNode('missed');
          query = { ...query, resourceVersion: '1' };
        }
        await super.watch(path, query, listener, signal);
      }
    }
    const logged: string[] = [];
    const left: unknown[] = [];
    const api = new Rewinding(loadKubeConfig({ kubeconfig: stack.cluster.kubeconfig }, {}));
    const store = new Store(api, '/api/v1/nodes', nodeSchema, pino({}, { write: (line) => logged.push(line) }));
    store.onChange((before, after) => after ?? left.push(before?.name));
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    void store.watch(stop.signal);
    await expect.poll(() => left).toEqual(['missed']);
    expect(logged).toEqual([expect.stringContaining('too old resource version')]);
    // Its last Event comes after its target has gone.
    await hasEnded(stack, 'node/missed');
    await converges();
  });

  test('loses no wake-up while Temporal is down', slow, async () => {
    await stack.temporal.kill();
    await stack.join('i');
    await stack.kube.deleteNode('d');
    await expect.poll(() => stack.lotse.output).toContain('Wake-ups are waiting for Temporal');
    await stack.temporal.start();
    expect(await converges()).toEqual(['node/a', 'node/b', 'node/h', 'node/i', 'service/default/web']);
  });
});

test('a wiped Temporal harms nothing, and every workflow comes back', async () => {
  const versions = await clusterVersions(stack);
  stack.sim.log.clear();
  await stack.temporal.wipe();
  await converges();
  expect(stack.sim.log.writes()).toEqual([]);
  expect(await clusterVersions(stack)).toEqual(versions);

  await stack.kube.deleteNode('b');
  await converges();
});
