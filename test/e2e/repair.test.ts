import { beforeAll, describe, expect, it } from 'vitest';
import { pause } from '../../lib/time.js';
import { eventReasons, joined, reaches, resync, statusOf, timeline } from '../support/observe.js';
import { json, metric } from '../support/operate.js';
import {
  becomesFenced,
  hasFence,
  phaseOf,
  podOn,
  powerRequests,
  reachesPhase,
  repairEnv,
  repairValues,
} from '../support/repair.js';
import { initialized, robotEnv } from '../support/robot.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ chartValues: repairValues, lotse: { env: repairEnv } });

const says = (name: string, text: string) =>
  expect.poll(async () => JSON.stringify((await statusOf(stack, `node/${name}`))?.problems)).toContain(text);
const hasEvents = (name: string, ...reasons: string[]) =>
  expect.poll(() => eventReasons(stack, 'Node', name)).toEqual(expect.arrayContaining(reasons));
const hasHealth = (name: string, status: string, reason: string) =>
  expect.poll(async () => (await statusOf(stack, `node/${name}`))?.health).toMatchObject({ status, reason });
const annotate = (name: string, annotations: object) => stack.kube.patchNode(name, { metadata: { annotations } });

async function dies(name: string) {
  const { server } = await joined(stack, name);
  const evict = await podOn(stack, name);
  await stack.kube.setReady(name, 'Unknown');
  return { id: server.id, evict };
}

async function recovers(name: string) {
  await reachesPhase(stack, name, 'booting');
  await stack.kube.setReady(name, true);
  await reachesPhase(stack, name, 'recovered');
}

beforeAll(async () => {
  // With these, two Nodes may be unhealthy at once.
  for (const name of ['a', 'b', 'c', 'd'])
    await stack.kube.createNode(name, { tainted: false, labels: { 'lotse/unmanaged': 'true' } });
  await stack.lotse.start();
});

it('fences a Node whose server is off, and lifts the taint once that runs and the pods have gone', async () => {
  const { server } = await joined(stack, 'halted');
  const evict = await podOn(stack, 'halted');
  stack.sim.servers.update(server.id, { status: 'off' });
  await stack.kube.setReady('halted', 'Unknown');
  await becomesFenced(stack, 'halted');
  await hasHealth('halted', 'False', 'ServerOff');
  await expect.poll(() => metric(stack.lotse, 'lotse_node_repair_state', { name: 'halted', state: 'fenced' })).toBe(1);

  stack.sim.servers.update(server.id, { status: 'running' });
  await stack.kube.setReady('halted', true);
  await says('halted', 'Waiting for pod default/on-halted to go');
  expect(await hasFence(stack, 'halted')).toBe(true);
  await evict();
  await becomesFenced(stack, 'halted', false);
  await hasHealth('halted', 'True', 'Ready');
  await hasEvents('halted', 'NodeFenced', 'FenceLifted');
  expect(powerRequests(stack, server.id)).toEqual([]);
  await expect.poll(async () => (await reaches(stack, 'node/halted')).nextAttemptAt).toBeUndefined();
});

it('repairs two Nodes that die together one after the other, although replies are lost', async () => {
  const names = ['one', 'two'];
  const [servers, evictions] = [new Map<string, number>(), new Map<string, () => Promise<void>>()];
  for (const name of names) {
    servers.set(name, (await joined(stack, name)).server.id);
    evictions.set(name, await podOn(stack, name));
  }
  for (const action of ['poweroff', 'poweron'])
    stack.sim.faults.drop({ path: `/servers/*/${action}`, times: 1 }, 'after');
  await Promise.all(names.map((name) => stack.kube.setReady(name, 'Unknown')));
  await expect.poll(async () => Promise.all(names.map((name) => hasFence(stack, name)))).toContain(true);
  const [first, second] = ((await hasFence(stack, 'one')) ? names : names.toReversed()) as [string, string];
  await says(second, `Node ${first} is being repaired`);
  expect(powerRequests(stack, servers.get(second)!)).toEqual([]);

  for (const name of [first, second]) {
    await says(name, `Waiting for pod default/on-${name} to go`);
    expect(stack.sim.servers.get(name).status).toBe('off');
    await evictions.get(name)!();
    await becomesFenced(stack, name, false);
    await recovers(name);
    expect(powerRequests(stack, servers.get(name)!)).toEqual(['poweroff', 'poweron']);
  }
  await hasEvents(second, 'RepairStarted', 'NodeFenced', 'PoweringOn', 'FenceLifted', 'NodeRepaired');
  await expect.poll(() => metric(stack.lotse, 'lotse_node_repairs_total', { result: 'repaired' })).toBe(2);
  expect((await timeline(stack, `node/${second}`)).filter((row) => !/^(check|initialise)/.test(row))).toEqual(
    expect.arrayContaining([
      `power off server hcloud://${servers.get(second)} to repair the Node`,
      'fence the Node with the out-of-service taint',
      `power on server hcloud://${servers.get(second)}`,
      'lift the out-of-service taint',
    ]),
  );
});

it('does not believe a kubelet that says it has been dead for an hour', async () => {
  const { server } = await joined(stack, 'late');
  stack.sim.servers.update(server.id, { extra: { iso: { id: 1, name: 'installer.iso' } } });
  const lastTransitionTime = new Date(Date.now() - 3_600_000).toISOString();
  const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime }];
  const diedAt = Date.now();
  await stack.kube.patch('/api/v1/nodes/late/status', { status: { conditions } }, 'strategic');
  await says('late', 'has an ISO attached');
  expect(Date.now() - diedAt).toBeGreaterThanOrEqual(1000);
  await hasHealth('late', 'False', 'NodeNotReady');
  expect(powerRequests(stack, server.id)).toEqual([]);
  await stack.kube.deleteNode('late');
});

it('still sees to a Node whose server Hetzner has called gone by mistake', async () => {
  const { server } = await joined(stack, 'missed');
  stack.sim.servers.update(server.id, { extra: { iso: { id: 1, name: 'installer.iso' } } });
  const mistake = stack.sim.faults.error({ path: `/servers/${server.id}` }, { status: 404, code: 'not_found' });
  await resync(stack, 'node/missed');
  mistake.clear();
  await stack.kube.setReady('missed', 'Unknown');
  await says('missed', 'has an ISO attached');
  await stack.kube.deleteNode('missed');
});

it('says that a server stays off through a pause, and when its Node is deleted', async () => {
  const { id } = await dies('left');
  await becomesFenced(stack, 'left');
  await annotate('left', { 'lotse/paused': 'true' });
  await says('left', 'ServerLeftOff');
  await stack.kube.deleteNode('left');
  const messages = async () => (await stack.kube.events('Node', 'left')).map(({ message }) => message).join();
  await expect.poll(messages).toContain('because its Node was deleted');
  expect(powerRequests(stack, id)).toEqual(['poweroff']);

  const isOff = () => metric(stack.lotse, 'lotse_node_repair_state', { name: 'left', state: 'powered_off' });
  expect(await isOff()).toBe(1);
  stack.sim.servers.update(id, { status: 'running' });
  await expect.poll(isOff).toBeFalsy();
});

describe('at length', slow, () => {
  it('`lotse history` has each step', async () => {
    const history = async () => (await stack.lotse.exec(['history', 'node/two'])).stdout;
    await expect.poll(history).toMatch(/end the repair/);
    for (const step of ['power off', 'fence the Node', 'power on', 'lift the']) expect(await history()).toContain(step);
  });

  it('observe mode and `lotse plan` show what is due, and with both parts off nothing is', async () => {
    const { server } = await joined(stack, 'shown');
    const description = `power off server hcloud://${server.id} to repair the Node`;
    await stack.lotse.restart({ env: { LOTSE_FENCE: 'false', LOTSE_REPAIR: 'false' } });
    await stack.kube.setReady('shown', 'Unknown');
    await expect.poll(() => timeline(stack, 'node/shown')).toContain('check the server of shown');
    const plan = (env?: NodeJS.ProcessEnv) => json(stack.lotse, ['plan', ...stack.lotse.args], env);
    expect((await plan()).code).toBe(0);
    expect((await timeline(stack, 'node/shown')).join()).not.toContain('repair');
    expect(stack.sim.log.requests({ path: `/servers/${server.id}/actions` })).toEqual([]);
    expect((await plan(repairEnv)).data.objects).toMatchObject([{ key: 'shown', changes: [{ description }] }]);

    await stack.lotse.stop();
    await stack.temporal.wipe();
    await stack.lotse.start({ env: { LOTSE_MODE: 'observe' } });
    await says('shown', description);
    expect([await phaseOf(stack, 'shown'), powerRequests(stack, server.id)]).toEqual([undefined, []]);
    await stack.kube.deleteNode('shown');
    await stack.lotse.stop();
    await stack.temporal.wipe();
    await stack.lotse.start({ env: {} });
  });

  it('a repair that is switched off halfway gives the power back', async () => {
    const { id } = await dies('dropped');
    await becomesFenced(stack, 'dropped');
    await stack.lotse.restart({ env: { LOTSE_FENCE: 'false', LOTSE_REPAIR: 'false' } });
    await becomesFenced(stack, 'dropped', false);
    // With repair off, the note is removed as soon as the Node is back.
    await reachesPhase(stack, 'dropped', 'booting');
    await stack.kube.setReady('dropped', true);
    await hasEvents('dropped', 'NodeRepaired');
    expect(powerRequests(stack, id)).toEqual(['poweroff', 'poweron']);
  });

  it("starts the time anew after the API server's outage", async () => {
    const proxy = await stack.proxy(stack.cluster.port);
    const args = [`--kubeconfig=${await stack.cluster.writeKubeconfig({ port: proxy.port })}`];
    await stack.lotse.restart({ args, env: { LOTSE_REPAIR_AFTER: '1h', LOTSE_FENCE_AFTER: '1h' } });
    await dies('cut-off');
    const due = async () =>
      Date.parse(/at (\S+Z)/.exec(JSON.stringify((await resync(stack, 'node/cut-off')).problems))![1]!);
    const before = await due();
    proxy.cut();
    await pause(2000);
    proxy.restore();
    await expect.poll(due).toBeGreaterThan(before);
    await stack.kube.deleteNode('cut-off');
  });

  describe('with short deadlines', () => {
    beforeAll(() => stack.lotse.restart({ env: { ...robotEnv, LOTSE_ROBOT_HOUR: '60s', LOTSE_REPAIR_TIMEOUT: '5s' } }));

    it('a server that hangs gets no taint, and one that refuses to start is tried until it does', async () => {
      const { server } = await joined(stack, 'stuck');
      const [release, relent] = [
        stack.sim.servers.hang(server.id, 'poweroff'),
        stack.sim.servers.refuse(server.id, 'poweron'),
      ];
      await stack.kube.setReady('stuck', 'Unknown');
      await hasEvents('stuck', 'RepairStuck');
      expect([await hasFence(stack, 'stuck'), powerRequests(stack, server.id)]).toEqual([false, ['poweroff']]);
      release();
      await hasEvents('stuck', 'ServerLeftOff');
      relent();
      await recovers('stuck');
    });

    it('two attempts that do not help are the last', async () => {
      const { server } = await joined(stack, 'hopeless');
      await stack.kube.setReady('hopeless', 'Unknown');
      await says('hopeless', 'RepairGaveUp');
      expect(await metric(stack.lotse, 'lotse_node_repair_state', { name: 'hopeless', state: 'given_up' })).toBe(1);
      expect(powerRequests(stack, server.id)).toEqual(['poweroff', 'poweron', 'poweroff', 'poweron']);
      await stack.kube.deleteNode('hopeless');
    });

    it.for([
      ['running', ['power_long', 'power'], true],
      ['not supported', ['hw'], false],
    ] as const)('a Robot server whose power is %s gets %j', async ([operating_status, presses, isFenced]) => {
      const name = presses[0].replace('_', '-');
      const { server_number: number } = stack.sim.robot.add({ server_name: name, operating_status });
      await stack.kube.createNode(name);
      await initialized(stack, name);
      stack.sim.robot.update(number, { armed: 'linux' });
      await stack.kube.setReady(name, 'Unknown');
      await says(name, 'armed for an installation');
      stack.sim.robot.update(number, { armed: null });
      await recovers(name);
      const sent = stack.sim.log.writes({ api: 'robot', path: `/reset/${number}` });
      expect(sent.map(({ body }) => body)).toEqual(presses.map((type) => ({ type })));
      expect((await eventReasons(stack, 'Node', name)).includes('NodeFenced')).toBe(isFenced);
    });
  });
});
