// Health checks take their time here, and after every write the published address must still have a healthy target.
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { waitFor } from '../../../testkit/stack/index.js';
import { LocalPods } from '../../../testkit/stack/local-pods.js';
import { healthyTargets, type LoadBalancer } from '../../../simulator/index.js';
import { eventReasons, reaches, resync, statusOf, timeline } from '../../support/observe.js';
import { isSlowRun } from '../../support/scale.js';
import { listenerOn, useLoadBalancers, workflowOf, type Short } from './support.js';

const { stack, user, servers } = useLoadBalancers();
const only = (name: string) => ({ 'node-selector': `kubernetes.io/hostname=${name}` });
const all = () => stack.sim.loadBalancers.list();
const ways = ({ targets }: LoadBalancer) =>
  targets
    .map((one) => `${one.server?.id ?? one.label_selector?.selector} ${one.use_private_ip ? 'private' : 'public'}`)
    .sort();
const shown = () => statusOf(stack, workflowOf('web'));
const both = (way: string) => servers.map((id) => `${id} ${way}`);

beforeAll(() => {
  stack.sim.settings.healthSecondMs = 10;
  for (const id of servers) stack.sim.servers.update(id, { labels: { role: 'ingress' } });
});

/** Serves `web`, and from then on notes each write after which no load balancer that is or was published is healthy. */
async function serving(annotations: Record<string, string> = {}) {
  const first = await user.serve('web', annotations);
  await waitFor('healthy targets', () => all().every((one) => healthyTargets(one, 80).length >= one.targets.length));
  await resync(stack, workflowOf('web'));
  stack.sim.log.clear();
  const gaps: string[] = [];
  onTestFinished(
    stack.sim.onWrite((loadBalancers, { method, path }) => {
      // The first is published until it is replaced, and must serve for as long as it exists.
      const inUse = loadBalancers.find(({ id }) => id === first.id) ?? loadBalancers[0];
      if (!inUse || healthyTargets(inUse, 80).length === 0) gaps.push(`${method} ${path}`);
    }),
  );
  return gaps;
}

/** Kills Lotse and wipes Temporal after each write in the slow run, and else after the chosen one. */
function crashing(atWrite?: number) {
  const { sim, lotse, temporal } = stack;
  let [writes, isOver] = [0, false];
  let restarted = Promise.resolve();
  const isCrash = () => !isOver && (isSlowRun || writes++ === atWrite);
  const arm = () =>
    void sim.faults
      .hold({ when: ({ method }) => method !== 'GET' && isCrash(), times: 1 }, 'after')
      .reached.then(() => {
        restarted = restarted.then(async () => {
          await lotse.kill();
          await temporal.wipe();
          arm();
          await lotse.start();
        });
      });
  arm();
  return async () => {
    isOver = true;
    await restarted;
  };
}

const selector = { 'lotse/target-selector': 'role=ingress' };
const changes: [string, Record<string, string>, Short, (now: LoadBalancer) => unknown, () => unknown, number?][] = [
  ['other Nodes', only('n1'), only('n2'), ways, () => [`${servers[1]} public`]],
  ['private addresses', {}, { 'use-private-ip': 'true' }, ways, () => both('private'), 0],
  ['a label selector', {}, selector, ways, () => ['role=ingress public']],
  ['servers again', selector, { 'lotse/target-selector': null }, ways, () => both('public')],
  [
    'another private address',
    { 'use-private-ip': 'true' },
    { 'private-ipv4': '10.0.7.7' },
    (now) => [now.private_net[0]?.ip, ...ways(now)],
    () => ['10.0.7.7', ...both('private')],
  ],
  [
    'another location',
    {},
    { location: 'hel1', 'lotse/move': 'true', 'lotse/move-overlap': '1s' },
    (now) => now.location.name,
    () => 'hel1',
  ],
];

it.for(changes)(
  'a change to %s costs no traffic',
  { timeout: 300_000 },
  async ([, before, edit, read, wanted, crashAt]) => {
    const gaps = await serving(before);
    const calm = crashing(crashAt);
    await user.annotate('web', edit);
    await expect.poll(() => all().map(read), { timeout: 240_000 }).toEqual([wanted()]);
    await calm();
    await user.told('web', 'Served');
    await reaches(stack, workflowOf('web'));
    expect(all().map(read)).toEqual([wanted()]);
    expect(await user.address('web')).toBe(all()[0]?.public_net.ipv4.ip);
    expect(gaps).toEqual([]);
  },
);

it('an add that meets an outage removes nothing', async () => {
  const gaps = await serving(only('n1'));
  stack.sim.faults.error({ path: '*/add_target', times: 1 }, { status: 503 });
  await user.annotate('web', only('n2'));
  await expect.poll(() => all().map(ways)).toEqual([[`${servers[1]} public`]]);
  expect([user.writes(), gaps]).toEqual([['add_target', 'add_target', 'remove_target'], []]);
});

it('a mistyped selector leaves the healthy targets, unless the Service allows it to be empty', async () => {
  await serving();
  await user.annotate('web', only('n01'));
  expect((await user.told('web', 'UnAvailableLoadBalancer')).message).toContain('lotse/allow-empty');
  expect(user.writes()).toEqual([]);

  await user.annotate('web', { 'lotse/allow-empty': 'true' });
  await expect.poll(() => all().map(ways)).toEqual([[]]);
  await expect.poll(shown).toMatchObject({ targets: { healthy: 0, total: 0 }, health: { portsDown: [80] } });
});

it("health is read again after a Node's own write, and says when", async () => {
  await serving();
  const joinedAt = new Date().toISOString();
  await user.join('n3');
  await expect.poll(shown, { timeout: 15_000 }).toMatchObject({ targets: { healthy: 3, total: 3 } });
  expect((await shown()).health!.checkedAt! > joinedAt).toBe(true);
});

it('a cordoned Node leaves, but not as the last healthy target', async () => {
  const cordon = (name: string, unschedulable: boolean) => stack.kube.patchNode(name, { spec: { unschedulable } });
  onTestFinished(async () => void (await Promise.all([cordon('n1', false), cordon('n2', false)])));
  const gaps = await serving();
  await cordon('n1', true);
  await expect.poll(() => all().map(ways)).toEqual([[`${servers[1]} public`]]);

  await cordon('n2', true);
  await expect.poll(() => eventReasons(stack, 'Service', 'web')).toContain('LastTargetsKept');
  await cordon('n1', false);
  await expect.poll(() => all().map(ways)).toEqual([[`${servers[0]} public`]]);
  expect(gaps).toEqual([]);
});

it('a pod that waits before it stops costs no connection, and lotse plan shows the removal', async () => {
  const { sim } = stack;
  const pods = new LocalPods(stack, 'web');
  await pods.start('n1', 'n2');
  const { id } = await user.serve(
    'web',
    { 'uses-proxyprotocol': 'true' },
    { spec: { externalTrafficPolicy: 'Local' } },
  );
  onTestFinished(pods.answerChecksOf(id).clear);
  const healthy = () => healthyTargets(sim.loadBalancers.get(id), 80).sort();
  await expect.poll(healthy).toEqual(servers);
  const clients = sim.loadBalancers.connect(id, { answers: pods.answers });

  const [pod] = pods.all;
  await user.annotate('web', { 'lotse/paused': 'true' });
  await reaches(stack, workflowOf('web'), 'paused');
  await pods.set(pod!, 'terminating');
  const { objects } = await user.plan();
  expect(JSON.stringify(objects)).toContain('(n1), because the Node has no ready pod');
  await user.annotate('web', { 'lotse/paused': null });
  await expect.poll(healthy).toEqual([servers[1]]);
  await pods.remove(pod!);
  await pods.start('n1');
  await expect.poll(healthy).toEqual(servers);

  const { total, refused, broken } = clients.stop();
  expect([total > 0, refused, broken]).toEqual([true, 0, 0]);
});

it('a switch that does not turn healthy is undone, as the history tells, and is tried again after an edit', async () => {
  const gaps = await serving();
  const firewall = stack.sim.loadBalancers.failChecks(({ network }) => network !== undefined);
  onTestFinished(firewall.clear);
  await user.annotate('web', { 'use-private-ip': 'true' });
  // The clock starts before the two writes, so a short timeout from the start could end between them.
  await expect.poll(() => all().flatMap(ways)).toContain(`${servers[0]} private`);
  await user.annotate('web', { 'lotse/change-timeout': '3s' });
  expect((await user.told('web', 'ChangeRolledBack')).message).toContain(
    'n1 was not healthy at its private address within 3s',
  );
  await reaches(stack, workflowOf('web'), 'blocked');
  expect([all().map(ways), gaps]).toEqual([[both('public')], []]);
  const writes = (await timeline(stack, workflowOf('web'))).filter((row) => !row.startsWith('check'));
  expect(writes.slice(-5)).toEqual([
    'remove target n1 from web',
    'add private target n1 to web',
    'undo the switch of n1 to its private address',
    'remove private target n1 from web',
    'add target n1 to web',
  ]);

  firewall.clear();
  await user.annotate('web', { 'lotse/change-timeout': '1m' });
  await expect.poll(() => all().map(ways)).toEqual([both('private')]);
  expect(gaps).toEqual([]);
});

it('an edit that makes a port unhealthy is undone', async () => {
  await serving();
  onTestFinished(stack.sim.loadBalancers.failChecks(({ listener }) => listener.proxyprotocol).clear);
  await user.annotate('web', { 'uses-proxyprotocol': 'true' });
  expect((await user.told('web', 'ChangeRolledBack')).message).toContain('uses-proxyprotocol from false to true');
  await reaches(stack, workflowOf('web'), 'blocked');
  expect(listenerOn(all()[0], 80)?.proxyprotocol).toBe(false);
  expect(await shown()).toMatchObject({ targets: { healthy: 2, total: 2 }, health: { status: 'True' } });
  expect((await user.ingress('web'))[0]?.ipMode).toBe('VIP');
});
