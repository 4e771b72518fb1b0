import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../lib/time.js';
import { isTainted } from '../../testkit/stack/index.js';
import { eventReasons, joined, nextSweep, reaches, resync, statusOf, targetsOf } from '../support/observe.js';
import { initialized, robotCalls, robotEnv, robotJoined, robotLease } from '../support/robot.js';
import { sized, slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ lotse: { env: robotEnv } });
const workflow = () => stack.temporal.client.workflow.getHandle('robot');
const notBefore = async () => (await stack.kube.get(robotLease))?.metadata?.annotations?.['lotse/not-before'];
const setNotBefore = (time: string | null) =>
  stack.kube.patch(robotLease, { metadata: { annotations: { 'lotse/not-before': time } } });
const warnings = (about: string) =>
  stack.kube
    .events('Lease', 'kube-system/lotse-robot')
    .then((all) => all.filter((one) => one.message?.includes(about)));

let target: string;

describe('after a refused login', () => {
  const names = ['new-1', 'new-2', 'new-3', 'new-4', 'new-5'];
  const passwordFile = () => join(stack.dir, 'password');
  let until: string;

  async function expectTheWaitToHold() {
    expect(await resync(stack, 'robot')).toMatchObject({ state: 'waiting', nextAttemptAt: until });
    expect(robotCalls(stack).map(({ status }) => status)).toEqual([401]);
  }

  it('five Nodes that join cost one failed login', async () => {
    await writeFile(passwordFile(), robotEnv.ROBOT_PASSWORD);
    await stack.lotse.start({ env: { ROBOT_PASSWORD: undefined, ROBOT_PASSWORD_FILE: passwordFile() } });
    target = (await robotJoined(stack, 'metal')).server.server_ip!;
    await stack.kube.createService('web');
    await expect.poll(() => targetsOf(stack, 'web')).toEqual([target]);

    stack.sim.log.clear();
    stack.sim.robot.password = 'rotated';
    for (const name of names) {
      stack.sim.robot.add({ server_name: name });
      await stack.kube.createNode(name);
    }
    until = (await reaches(stack, 'robot', 'waiting')).nextAttemptAt!;
    await expectTheWaitToHold();
  });

  it('the status, the Temporal UI, the Lease and Events show the cause and the time', async () => {
    expect(Date.parse(until) - robotCalls(stack)[0]!.time).toBeGreaterThan(10 * MINUTE);
    expect(await notBefore()).toBe(until);
    const metadata = await workflow().query<{ currentDetails: string }>('__temporal_workflow_metadata');
    expect(metadata.currentDetails).toMatch(new RegExp(`refused the login.*${until.slice(11, 19)}`, 's'));
    const message = expect.stringMatching(`refused the login.*ROBOT_PASSWORD.*${until}`) as string;
    expect(await warnings('login')).toMatchObject([{ type: 'Warning', reason: 'RobotBackoff', message }]);
    for (const name of names) {
      expect(await reaches(stack, `node/${name}`, 'waiting')).toMatchObject({ nextAttemptAt: until });
      expect(await stack.kube.events('Node', name)).toMatchObject([{ reason: 'WaitingForRobot', message }]);
    }
    // One waiting Node is enough for the restarts, each of which replays its history.
    for (const name of names.splice(1)) await stack.kube.deleteNode(name);
    await nextSweep(stack);
  });

  it('the wait holds through resync and continue-as-new', async () => {
    await resync(stack, 'node/new-1');
    const { runId } = await workflow().describe();
    while ((await workflow().describe()).runId === runId)
      await Promise.all(Array.from({ length: 50 }, () => workflow().signal('resync')));
    await expectTheWaitToHold();
  });

  it(
    'restarts in a row send Robot no request',
    slow,
    async () => {
      for (let restarts = 0; restarts < sized(2, 10); restarts++) {
        await stack.lotse.kill();
        await stack.lotse.start();
        await resync(stack, 'robot');
      }
      await expectTheWaitToHold();
    },
    300_000,
  );

  it('the wait holds through kill -9 of the worker and Temporal, and the loss of the Lease', slow, async () => {
    await stack.lotse.kill();
    await stack.temporal.restart();
    await stack.kube.delete(robotLease);
    await stack.lotse.start();
    await expectTheWaitToHold();
    expect(await notBefore()).toBe(until);
  });

  it('the wait holds for a new pod with an empty Temporal, and for lotse plan', async () => {
    await stack.lotse.kill();
    await stack.temporal.wipe();
    await stack.lotse.start();
    expect(JSON.stringify(await stack.lotse.exec(['plan', ...stack.lotse.args]))).toContain(until);
    await expectTheWaitToHold();
  });

  it('Cloud Nodes and load balancers carry on, and Robot Nodes and targets stay', async () => {
    await stack.kube.setReady('metal', 'Unknown');
    const { server } = await joined(stack, 'cloud-1');
    await expect.poll(() => targetsOf(stack, 'web')).toContain(server.id);
    await nextSweep(stack);
    await resync(stack, 'service/default/web');
    expect(await resync(stack, 'node/metal')).toMatchObject({ state: 'waiting' });
    expect(await targetsOf(stack, 'web')).toEqual([server.id, target].sort());
    await stack.kube.setReady('metal', true);
  });

  it('waiting Nodes resume as soon as the password file is corrected', async () => {
    await writeFile(passwordFile(), 'rotated\n');
    for (const name of names) await initialized(stack, name);
    expect(await notBefore()).toBeUndefined();
    expect(robotCalls(stack).filter(({ status }) => status === 401)).toHaveLength(1);
    for (const name of names) await stack.kube.deleteNode(name);
  });
});

it('obeys a time that a person sets on the Lease, mistypes, and removes', async () => {
  await reaches(stack, 'robot');
  await setNotBefore('2099-01-01T00:00:00Z');
  stack.sim.log.clear();
  expect(await resync(stack, 'robot')).toMatchObject({ state: 'waiting', nextAttemptAt: '2099-01-01T00:00:00.000Z' });
  await setNotBefore('tomorrow');
  expect((await resync(stack, 'robot')).problems[0]?.message).toContain(
    'lotse/not-before on the Lease lotse-robot is "tomorrow"',
  );
  expect([await notBefore(), robotCalls(stack)]).toEqual(['tomorrow', []]);
  await setNotBefore(null);
  expect(await resync(stack, 'robot')).toMatchObject({ state: 'ready' });
});

it('serves Cloud Nodes and load balancers while a call to Robot hangs', async () => {
  const hang = stack.sim.faults.hold({ api: 'robot' });
  await workflow().signal('resync');
  await hang.reached;
  const { server } = await joined(stack, 'cloud-2');
  await stack.kube.createService('second');
  await expect.poll(() => targetsOf(stack, 'second')).toEqual(expect.arrayContaining([server.id, target]));
  expect(hang.hits).toBe(1);
  hang.clear();
  await reaches(stack, 'robot');
});

it(
  'keeps the checks of many Nodes within the budget, and still has calls for one whose server is gone',
  slow,
  async () => {
    const rack = await Promise.all(Array.from({ length: 16 }, (_, index) => robotJoined(stack, `rack-${index}`)));
    const [last, ...others] = rack.map(({ node, number }) => ({ name: node.metadata!.name!, number }));
    stack.sim.log.clear();
    for (const { name } of others) await stack.kube.setReady(name, 'Unknown');
    // A delay this long comes after five checks, which for fifteen Nodes is more than a whole burst.
    for (const { name } of others) {
      const delay = async () => {
        const status = await statusOf(stack, `node/${name}`);
        return Date.parse(status?.nextAttemptAt ?? '') - Date.parse(status?.lastPassAt ?? '');
      };
      await expect.poll(delay, { interval: 500 }).toBeGreaterThan(10 * SECOND);
      expect(await eventReasons(stack, 'Node', name)).not.toContain('WaitingForRobot');
    }
    expect(robotCalls(stack, '/reset/*').length).toBeLessThan(45);

    stack.sim.robot.remove(last!.number);
    await stack.kube.setReady(last!.name, 'Unknown');
    await expect.poll(() => stack.kube.getNode(last!.name)).toBeUndefined();
    expect(await eventReasons(stack, 'Node', last!.name)).not.toContain('WaitingForRobot');
    for (const { name } of others) await stack.kube.deleteNode(name);
  },
);

describe('in an hour of six seconds', slow, () => {
  const hour = 6 * SECOND;
  const gaps = () =>
    robotCalls(stack).flatMap(({ time }, index, all) => (index > 0 ? time - all[index - 1]!.time : []));

  beforeAll(async () => {
    await stack.lotse.stop();
    await stack.kube.delete(robotLease);
    stack.sim.robot.password = robotEnv.ROBOT_PASSWORD;
    stack.sim.settings.robotHourMs = hour;
    await stack.lotse.start({ env: { LOTSE_ROBOT_HOUR: '6s' } });
  });

  it("a rate limit stops calls for the reply's interval with one warning, and the check then goes on", async () => {
    await resync(stack, 'robot');
    const metal = stack.sim.robot.list().find(({ server_name }) => server_name === 'metal')!;
    stack.sim.robot.update(metal.server_number, { operating_status: 'shut off' });
    stack.sim.log.clear();
    stack.sim.faults.error({ api: 'robot', path: '/reset/*', times: 1 }, { status: 403 });
    await stack.kube.setReady('metal', false);
    await expect.poll(async () => JSON.stringify((await stack.kube.getNode('metal'))?.spec)).toContain('shutdown');
    const [refused, next] = robotCalls(stack, '/reset/*');
    expect(refused?.status).toBe(403);
    expect(next!.time - refused!.time).toBeGreaterThanOrEqual(hour);
    expect(await warnings('rate limit')).toHaveLength(1);
    await stack.kube.setReady('metal', true);
  });

  it('a Node waits out maintenance, and resumes by itself', async () => {
    stack.sim.robot.maintenance = true;
    stack.sim.robot.add({ server_name: 'patient' });
    await stack.kube.createNode('patient');
    await expect.poll(async () => (await warnings('maintenance')).length).toBeGreaterThanOrEqual(3);
    expect(isTainted(await stack.kube.getNode('patient'))).toBe(true);
    stack.sim.robot.maintenance = false;
    await initialized(stack, 'patient');
  });

  it('a wrong password is never tried often enough to block the address', async () => {
    await reaches(stack, 'robot');
    stack.sim.robot.password = 'rotated';
    stack.sim.log.clear();
    await stack.kube.setReady('metal', false);
    await expect.poll(() => robotCalls(stack).length).toBeGreaterThanOrEqual(4);
    expect(Math.min(...gaps())).toBeGreaterThan(hour / 6);
    expect(stack.sim.robotBlocked()).toBe(false);
  });
});
