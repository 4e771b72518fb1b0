import { expect, test } from 'vitest';
import { isTainted } from '../../scripts/stack/index.js';
import { eventReasons, loadBalancerOf, nextSweep, reaches, routesOf } from '../support/observe.js';
import { isServed, metric, probe } from '../support/operate.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ lotse: { env: { LOTSE_DIRECT_PATH_AFTER: '1s' } } });
const isActive = () => metric(stack.lotse, 'lotse_direct_path_active');

test('a Temporal that waits for the first Nodes gets them, and then takes over', async () => {
  const { sim, kube, lotse, temporal } = stack;
  await temporal.kill();
  for (const name of ['first', 'leaving', 'dead']) await stack.join(name);
  sim.robot.add({ server_name: 'metal' });
  await kube.createNode('metal');
  const robot = { ROBOT_ENABLED: 'true', ROBOT_USER: sim.robot.user, ROBOT_PASSWORD: sim.robot.password };
  await lotse.start({ env: robot });

  for (const name of ['first', 'leaving', 'dead']) await isServed(stack, name);
  expect(await isActive()).toBe(1);
  expect([await probe(lotse, '/healthz'), await probe(lotse, '/readyz')]).toEqual([200, 200]);
  await expect.poll(() => eventReasons(stack, 'Namespace', 'kube-system')).toContain('DirectPathStarted');
  await expect.poll(() => eventReasons(stack, 'Node', 'metal')).toContain('WaitingForRobot');
  expect(sim.log.requests({ api: 'robot' })).toEqual([]);

  await temporal.start();
  await expect.poll(isActive).toBe(0);
  await expect.poll(() => eventReasons(stack, 'Namespace', 'kube-system')).toContain('DirectPathEnded');
  for (const name of ['first', 'leaving', 'dead', 'metal']) await reaches(stack, `node/${name}`);
  expect(isTainted(await kube.getNode('metal'))).toBe(false);
  expect(sim.log.writes()).toHaveLength(3);
});

test('in an outage it only adds, and the rest is done on the return', async () => {
  const { sim, kube, network, temporal } = stack;
  const rangeOf = async (name: string) => (await kube.getNode(name))!.spec!.podCIDR!;
  const doomed = [await rangeOf('leaving'), await rangeOf('dead')];
  await temporal.kill();
  await expect.poll(isActive).toBe(1);
  sim.log.clear();

  await stack.join('early');
  await isServed(stack, 'early');
  sim.networks.addRoute(network.id, { destination: '10.244.200.0/24', gateway: '10.0.0.200' });
  await kube.deleteNode('leaving');
  sim.servers.remove('dead');
  await kube.setReady('dead', 'Unknown');
  await kube.createService('web');
  await stack.join('late', {
    podCIDR: '10.244.100.0/24',
    server: { networks: [{ network: network.id, ip: '10.0.0.100' }] },
  });
  await isServed(stack, 'late');

  expect(sim.log.writes().map(({ path }) => path.split('/').at(-1))).toEqual(['add_route', 'add_route']);
  expect(await kube.getNode('dead')).toBeDefined();
  expect(await metric(stack.lotse, 'lotse_pending_wakeups')).toBeGreaterThan(0);

  await temporal.start();
  await expect.poll(() => kube.getNode('dead')).toBeUndefined();
  await expect.poll(() => doomed.filter((range) => range in routesOf(stack))).toEqual([]);
  await nextSweep(stack);
  expect(routesOf(stack)).not.toHaveProperty(['10.244.200.0/24']);
  await expect.poll(() => loadBalancerOf(stack, 'web')).toBeDefined();
  await reaches(stack, 'node/late');
  expect(await isActive()).toBe(0);
  await expect.poll(() => metric(stack.lotse, 'lotse_pending_wakeups')).toBe(0);
});
