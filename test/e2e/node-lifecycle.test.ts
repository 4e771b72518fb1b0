import { beforeAll, describe, expect, it } from 'vitest';
import { SHUTDOWN_TAINT } from '../../plan/node/marks.js';
import {
  clusterVersions,
  eventReasons,
  hasEnded,
  joined,
  nextSweep,
  reaches,
  resync,
  routesOf,
  statusOf,
  targetsOf,
  timeline,
} from '../support/observe.js';
import { robotCalls, robotEnv, robotJoined } from '../support/robot.js';
import { useStack } from '../support/use-stack.js';

// No sweep and no routine list comes by itself, so what happens is the doing of a Node's own workflow.
const stack = useStack({ lotse: { env: { LOTSE_SWEEP_INTERVAL: '1h', ROBOT_CACHE_TIMEOUT: '1h' } } });

const exists = async (name: string) => (await stack.kube.getNode(name)) !== undefined;
const isDeleted = (name: string) => expect.poll(() => exists(name), { message: `${name} exists` }).toBe(false);
const isShutDown = async (name: string) =>
  (await stack.kube.getNode(name))?.spec?.taints?.some(({ key }) => key === SHUTDOWN_TAINT) ?? false;

/** Turns the Node not Ready, and waits for the end of a check. */
async function fails(name: string) {
  await stack.kube.setReady(name, 'Unknown');
  return resync(stack, `node/${name}`);
}

/** A pass may report one failure while its check is still under way. */
const shows = (name: string, problem: object) =>
  expect
    .poll(async () => (await statusOf(stack, `node/${name}`))?.problems)
    .toContainEqual(expect.objectContaining(problem));

let anchor: number;

beforeAll(() => stack.lotse.start());

it('sets no timer for a Node that is Ready', async () => {
  anchor = (await joined(stack, 'anchor')).server.id;
  await stack.kube.createService('web');
  await reaches(stack, 'service/default/web');
  expect((await reaches(stack, 'node/anchor')).nextAttemptAt).toBeUndefined();
});

describe('a Cloud Node', () => {
  it('has the shutdown taint from when it is not Ready and off until it is Ready', async () => {
    stack.sim.servers.update(anchor, { status: 'off' });
    await resync(stack, 'node/anchor');
    expect(await isShutDown('anchor')).toBe(false);
    await stack.kube.setReady('anchor', false);
    await expect.poll(() => isShutDown('anchor')).toBe(true);
    stack.sim.servers.update(anchor, { status: 'running' });
    await resync(stack, 'node/anchor');
    expect(await isShutDown('anchor')).toBe(true);
    await stack.kube.setReady('anchor', true);
    await expect.poll(() => isShutDown('anchor')).toBe(false);
    expect((await reaches(stack, 'node/anchor')).nextAttemptAt).toBeUndefined();
    expect(await eventReasons(stack, 'Node', 'anchor')).toEqual(
      expect.arrayContaining(['ServerShutDown', 'ServerRunning']),
    );
  });

  it('whose server is gone stays while Ready, then goes with its route', async () => {
    const { server, node } = await joined(stack, 'gone');
    await reaches(stack, 'node/gone');
    expect(routesOf(stack)).toHaveProperty([node.spec!.podCIDR!]);
    stack.sim.servers.remove(server.id);
    await resync(stack, 'node/gone');
    expect(await exists('gone')).toBe(true);

    await stack.kube.setReady('gone', 'Unknown');
    await isDeleted('gone');
    const rows = await timeline(stack, 'node/gone');
    expect(rows).toContain('delete the Node, whose server is gone');
    expect(rows, 'a server that is known to be gone needs no look before that').not.toContain(
      'check the server of gone',
    );
    await expect.poll(() => routesOf(stack)).not.toHaveProperty([node.spec!.podCIDR!]);
    await expect.poll(() => eventReasons(stack, 'Node', 'gone')).toContain('DeletingNode');
    expect(await targetsOf(stack, 'web')).toEqual([anchor]);
  });

  it('whose server is deleted just after it turned not Ready goes too', async () => {
    const { server } = await joined(stack, 'late');
    stack.sim.servers.update(server.id, { status: 'off' });
    await stack.kube.setReady('late', false);
    await expect.poll(() => isShutDown('late')).toBe(true);
    stack.sim.servers.remove(server.id);
    await isDeleted('late');
  });

  it('stays through API errors and absence from lists, and goes once the API answers', async () => {
    const { server } = await joined(stack, 'doubt');
    const hidden = stack.sim.faults.hideFromList({ path: '/servers' }, server.id);
    await fails('doubt');
    await nextSweep(stack);
    hidden.clear();
    for (const reply of [{ status: 404, envelope: false }, { status: 401 }]) {
      const fault = stack.sim.faults.error({ path: `/servers/${server.id}` }, reply);
      expect(await resync(stack, 'node/doubt')).toMatchObject({ state: 'failed' });
      expect(await exists('doubt')).toBe(true);
      fault.clear();
    }
    stack.sim.servers.remove(server.id);
    await isDeleted('doubt');
  });

  it('that is replaced during its check is not taken for the old one', async () => {
    const { server } = await joined(stack, 'reborn');
    await reaches(stack, 'node/reborn');
    stack.sim.servers.remove(server.id);
    const lookUp = stack.sim.faults.hold({ path: `/servers/${server.id}` }, 'after');
    await stack.kube.setReady('reborn', false);
    await lookUp.reached;
    await stack.kube.deleteNode('reborn');
    const { node } = await stack.join('reborn', { ready: false });
    lookUp.clear();
    await expect.poll(async () => (await stack.kube.getNode('reborn'))?.spec?.providerID).toBeDefined();
    await resync(stack, 'node/reborn');
    expect((await stack.kube.getNode('reborn'))?.metadata?.uid).toBe(node.metadata?.uid);
    await stack.kube.deleteNode('reborn');
  });
});

it('leaves Nodes from elsewhere and unmanaged Nodes untouched', async () => {
  const unmanaged = { providerID: 'hcloud://404', labels: { 'lotse/unmanaged': 'true' } };
  const nodes = { 'edge-1': {}, aws: { providerID: 'aws:///i-1' }, typo: { providerID: 'hcloud://4O4' }, unmanaged };
  await hasEnded(stack, 'node/reborn');
  const created = [];
  for (const [index, [name, options]] of Object.entries(nodes).entries()) {
    const podCIDR = `10.244.${100 + index}.0/24`;
    created.push(await stack.kube.createNode(name, { ...options, podCIDR, ready: false, tainted: false }));
  }
  await stack.kube.createNode('control', { providerID: 'hcloud://405', ready: false, tainted: false });
  await isDeleted('control');
  await nextSweep(stack);

  for (const name of Object.keys(nodes)) expect((await resync(stack, `node/${name}`)).nextAttemptAt).toBeUndefined();
  for (const { metadata } of created)
    expect(await clusterVersions(stack)).toContain(`${metadata?.name}@${metadata?.resourceVersion}`);
  expect(Object.keys(routesOf(stack))).toHaveLength(1);
  expect(await targetsOf(stack, 'web')).toEqual([anchor]);
});

it('tells an unmatched Node once how to match it or to enable Robot, and keeps it', async () => {
  await stack.kube.createNode('unmatched', { ready: false });
  await reaches(stack, 'node/unmatched', 'failed');
  await resync(stack, 'node/unmatched');
  const messages = (await stack.kube.events('Node', 'unmatched')).map(({ message }) => message);
  expect(messages).toEqual([expect.stringMatching(/lotse\/server.*ROBOT_ENABLED/)]);
  expect(await exists('unmatched')).toBe(true);
  await stack.kube.deleteNode('unmatched');
});

it("deletes no Node under another project's token", async () => {
  const other = stack.sim.addProject('other');
  other.servers.add({ name: 'anchor' });
  await stack.lotse.restart({ env: { HCLOUD_TOKEN: other.token, HCLOUD_NETWORK: undefined } });
  await fails('anchor');
  await shows('anchor', { reason: 'ProjectUnconfirmed', severity: 'failed' });
  expect(await eventReasons(stack, 'Node', 'anchor')).toContain('ProjectUnconfirmed');
  await stack.kube.setReady('anchor', true);

  // A namesake there must not become the proof that the project is right.
  other.servers.add({ name: 'namesake' });
  await stack.kube.createNode('namesake');
  expect((await reaches(stack, 'node/namesake', 'failed')).problems).toMatchObject([{ reason: 'ProjectUnconfirmed' }]);
  expect((await stack.kube.getNode('namesake'))?.spec?.providerID).toBeUndefined();
  await stack.kube.deleteNode('namesake');
});

describe('a Robot Node', () => {
  beforeAll(() => stack.lotse.restart({ env: robotEnv }));

  it('gets the shutdown taint for "shut off" but not for "not supported", and loses it when Ready', async () => {
    const { number } = await robotJoined(stack, 'metal');
    stack.sim.robot.update(number, { operating_status: 'not supported' });
    await fails('metal');
    expect(robotCalls(stack, `/reset/${number}`)).not.toEqual([]);
    expect(await isShutDown('metal')).toBe(false);
    stack.sim.robot.update(number, { operating_status: 'shut off' });
    await expect.poll(() => isShutDown('metal')).toBe(true);
    await stack.kube.setReady('metal', true);
    await expect.poll(() => isShutDown('metal')).toBe(false);
    expect(robotCalls(stack, '/server/*')).toEqual([]);
  });

  it('whose server is gone is deleted, and its target follows', async () => {
    const { server, number } = await robotJoined(stack, 'cancelled');
    await expect.poll(() => targetsOf(stack, 'web')).toContain(server.server_ip);
    stack.sim.robot.remove(number);

    // An error about this one server proves nothing, and is no reason to stop calling Robot.
    const fault = stack.sim.faults.error({ api: 'robot', path: `/reset/${number}` }, { status: 500 });
    await fails('cancelled');
    await shows('cancelled', { reason: 'WaitingForRobot' });
    await reaches(stack, 'robot');
    const { stdout } = await stack.lotse.exec(['plan', ...stack.lotse.args]);
    expect(stdout).toMatch(/^node\/cancelled\n {2}- delete the Node/m);
    fault.clear();

    await stack.temporal.client.workflow.getHandle('node/cancelled').signal('resync');
    await isDeleted('cancelled');
    await expect.poll(() => targetsOf(stack, 'web')).not.toContain(server.server_ip);
    expect(await targetsOf(stack, 'web')).toHaveLength(2);
  });

  it('whose server is renamed stays with a warning, and is deleted on request', async () => {
    const { number } = await robotJoined(stack, 'a');
    stack.sim.robot.update(number, { server_name: 'b' });
    await fails('a');
    expect(await exists('a')).toBe(true);
    expect(await eventReasons(stack, 'Node', 'a')).toContain('PossibleNodeDeletion');
    await stack.lotse.restart({ env: { ...robotEnv, LOTSE_ROBOT_NAME_MISMATCH: 'delete' } });
    await isDeleted('a');
  });

  it('costs one call to /server even then, however often it is checked', async () => {
    await reaches(stack, 'robot');
    stack.sim.log.clear();
    await stack.kube.setReady('metal', false);
    await expect.poll(() => robotCalls(stack, '/reset/*').length).toBeGreaterThanOrEqual(2);
    await reaches(stack, 'node/metal');
    expect(robotCalls(stack, '/server*')).toHaveLength(1);
    await stack.kube.setReady('metal', true);
  });

  it("is not deleted under another account's user", async () => {
    // Its server was off in the test before, which took its target out.
    await expect.poll(() => isShutDown('metal')).toBe(false);
    await expect.poll(() => targetsOf(stack, 'web')).toHaveLength(2);
    await stack.lotse.stop();
    stack.sim.robot.user = '#ws+other';
    for (const { server_number } of stack.sim.robot.list()) stack.sim.robot.remove(server_number);
    stack.sim.robot.add({ server_name: 'metal' });
    await stack.lotse.start({ env: { ...robotEnv, ROBOT_USER: '#ws+other' } });
    stack.sim.log.clear();

    await fails('metal');
    await shows('metal', { reason: 'ProjectUnconfirmed' });
    expect(await exists('metal')).toBe(true);
    expect(await targetsOf(stack, 'web')).toHaveLength(2);
    expect(robotCalls(stack, '/server/*')).toEqual([]);
  });

  it('is not given a namesake in another account, which would pass for proof that the account is right', async () => {
    await stack.kube.setReady('metal', true);
    stack.sim.robot.add({ server_name: 'twin' });
    await stack.kube.createNode('twin');
    expect((await reaches(stack, 'node/twin', 'failed')).problems).toMatchObject([{ reason: 'ProjectUnconfirmed' }]);
    expect((await stack.kube.getNode('twin'))?.spec?.providerID).toBeUndefined();
  });
});
