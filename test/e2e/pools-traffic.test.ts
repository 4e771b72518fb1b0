// Kubernetes' own scheduler and controllers move the pods, and the simulator counts what clients would notice.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { healthyTargets } from '../../simulator/index.js';
import { groupsFile, poolEnv, poolValues, serversOfPool, setGroups } from '../../testkit/pools/groups.js';
import { startKubelets, type KubeletPod } from '../../testkit/pools/kubelets.js';
import { startControllerManager, startScheduler } from '../../testkit/stack/controller-manager.js';
import { loadBalancerOf, statusOf, targetsOf } from '../support/observe.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const SIZE = 5;
const labels = { app: 'web' };

const deployment = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web' },
  spec: {
    replicas: SIZE,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web' }] } },
  },
};

const budget = (maxUnavailable: number) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name: 'web' },
  spec: { selector: { matchLabels: labels }, maxUnavailable },
});

describe('a pool of five, with a real scheduler and kube-controller-manager', slow, () => {
  // Open connections end by themselves here. What a removal does to them is the subject of the traffic tests.
  const simulator = { healthSecondMs: 20, removalCutsConnections: false };
  const stack = useStack({ chartValues: poolValues, simulator, lotse: { env: poolEnv } });

  const setPool = (changes: object) => setGroups(stack, groupsFile({ name: 'web', min: SIZE, ...changes }));
  const status = () => statusOf(stack, 'pool/web');
  const runningPods = async () =>
    (await stack.kube.list<KubeletPod>('/api/v1/pods')).filter(
      ({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp,
    );

  let stop: () => Promise<void>;
  afterAll(() => stop());
  beforeAll(async () => {
    const names = ['serviceaccount', 'deployment', 'replicaset', 'disruption', 'node-lifecycle', 'endpointslice'];
    const servers = await Promise.all([
      startControllerManager(
        stack,
        names.map((name) => `${name}-controller`),
      ),
      startScheduler(stack),
    ]);
    const stopKubelets = startKubelets(stack, { runsPods: true });
    await stack.lotse.start();
    stop = async () => {
      await stopKubelets();
      await Promise.all(servers.map((server) => server.close()));
    };
  });

  it('fills, and serves a Deployment', async () => {
    await setPool({});
    await expect.poll(status, { interval: 300 }).toMatchObject({ state: 'ready', health: { status: 'True' } });
    await stack.kube.apply([deployment, budget(1)]);
    await stack.kube.createService('web', { spec: { selector: labels } });
    await expect.poll(runningPods).toHaveLength(SIZE);
    await expect.poll(() => targetsOf(stack, 'web')).toHaveLength(SIZE);
  });

  it.for(['replace', 'rebuild'])('moves to a new image by %s with no failed connection', async (rollout) => {
    const { sim, kube } = stack;
    const image = sim.fleet.addSnapshot().id;
    const { id } = (await loadBalancerOf(stack, 'web'))!;
    await expect.poll(() => healthyTargets(sim.loadBalancers.get(id), 80)).toHaveLength(SIZE);
    const stream = sim.loadBalancers.connect(id);
    await kube.apply([budget(0)]);
    await setPool({ image, rollout });
    const heldUp = { reason: 'DrainHeldUp', message: expect.stringContaining('default/web-') };
    await expect
      .poll(async () => (await status())?.problems, { interval: 300 })
      .toContainEqual(expect.objectContaining(heldUp));
    expect(await runningPods()).toHaveLength(SIZE);

    await kube.apply([budget(1)]);
    let fewestPods = SIZE;
    const isDone = async () => {
      fewestPods = Math.min(fewestPods, (await runningPods()).length);
      const { state, problems } = (await status()) ?? {};
      return state === 'ready' && problems?.length === 0;
    };
    await expect.poll(isDone, { interval: 300, timeout: 100_000 }).toBe(true);

    const { total, failed } = stream.stop();
    expect([total > 100, failed, fewestPods >= SIZE - 1]).toEqual([true, 0, true]);
    expect(serversOfPool(stack, 'web')).toMatchObject(Array(SIZE).fill({ image: { id: image } }));
    expect(await targetsOf(stack, 'web')).toHaveLength(SIZE);
    expect((await kube.listNodes()).map(({ spec }) => spec?.unschedulable)).toEqual(Array(SIZE).fill(undefined));
  });
});
