// A command goes out at most once, and a rate limit holds back only the calls that share it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { earlierReset } from '../../activities/robot/command.js';
import { failoverIps } from '../../activities/robot/failover.js';
import { reaches, resync, timeline } from '../support/observe.js';
import { metric } from '../support/operate.js';
import { callerProgram, startCaller } from '../support/robot-caller.js';
import { initialized, robotCalls, robotEnv, robotJoined, robotLease } from '../support/robot.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

// With `delete`, a check asks /server too, so it has the most to lose from a limit there.
const stack = useStack({ lotse: { env: { ...robotEnv, LOTSE_ROBOT_NAME_MISMATCH: 'delete' } } });
const notBefore = async () => (await stack.kube.get(robotLease))?.metadata?.annotations?.['lotse/not-before'];
const statuses = (path: string) => robotCalls(stack, path).map(({ status }) => status);
const limit = (path: string) => stack.sim.faults.error({ api: 'robot', path, times: 1 }, { status: 403 });
const isShutDown = async (name: string) => JSON.stringify((await stack.kube.getNode(name))?.spec).includes('shutdown');

async function switchOff(name: string) {
  const { server_number } = stack.sim.robot.list().find(({ server_name }) => server_name === name)!;
  stack.sim.robot.update(server_number, { operating_status: 'shut off' });
  await stack.kube.setReady(name, false);
}

async function lift() {
  await stack.kube.patch(robotLease, { metadata: { annotations: { 'lotse/not-before': null } } });
  expect(await resync(stack, 'robot')).toMatchObject({ state: 'ready' });
}

const posts = (path = '*') => stack.sim.log.writes({ api: 'robot', path });
const site = () => ({
  temporal: stack.temporal.address,
  kubeconfig: stack.lotseKubeconfig,
  robotUrl: stack.sim.robotUrl,
});

/** A press of a new server's reset button, and the switch of a new failover IP to that server. */
function newCommands() {
  const [old, next] = [stack.sim.robot.add(), stack.sim.robot.add()];
  const { ip } = stack.sim.robot.failovers.add({ server: old.server_number });
  stack.sim.robot.failovers.switchHours = 0;
  return {
    press: { kind: 'reset', number: next.server_number, type: 'hw', id: `press ${next.server_number}` } as const,
    move: { kind: 'switch', ip, from: old.server_ip!, to: next.server_ip! } as const,
  };
}

async function forgetCommands() {
  const { robot, log, faults } = stack.sim;
  for (const { server_number } of robot.list()) robot.remove(server_number);
  for (const { ip } of robot.failovers.list()) robot.failovers.remove(ip);
  faults.clear();
  log.clear();
  await stack.kube.delete(robotLease);
}

describe('a command', () => {
  let caller: Awaited<ReturnType<typeof startCaller>>;
  beforeAll(async () => {
    caller = await startCaller(site());
  });
  beforeEach(() => stack.sim.log.clear());
  afterAll(async () => {
    stack.sim.faults.clear();
    await caller.stop();
    await forgetCommands();
  });

  it('goes out once, on record under its caller, however it is repeated', async () => {
    const { press } = newCommands();
    const results = await Promise.all([caller.send(press), caller.send(press)]);
    expect(await caller.send(press)).toMatchObject({ kind: 'done', records: [] });
    expect(results.flatMap(({ records }) => records)).toMatchObject([{ object: 'node/a', result: 'done' }]);

    const calls = async () => (await timeline(stack, 'robot')).filter((row) => row.startsWith('reset server'));
    const { events } = await caller.workflow.fetchHistory();
    const signal = events!.find((one) => one.workflowExecutionSignaledEventAttributes?.signalName === 'call')!;
    const { payloads } = signal.workflowExecutionSignaledEventAttributes!.input!;
    await caller.workflow.signal('call', JSON.parse(Buffer.from(payloads![0]!.data!).toString()));
    await expect.poll(calls).toHaveLength(4);
    await expect.poll(async () => (await caller.workflow.describe()).raw.pendingActivities).toEqual([]);
    expect(posts()).toMatchObject([{ body: { type: 'hw' } }]);
    expect(robotCalls(stack, '/failover*')).toEqual([]);
  });

  it('may go again after a refusal, but not after a lost reply', async () => {
    const { press } = newCommands();
    stack.sim.faults.error({ method: 'POST', times: 1 }, { status: 409, code: 'RESET_MANUAL_ACTIVE' });
    expect(await caller.send(press)).toMatchObject({
      kind: 'not-sent',
      failure: 'RESET_MANUAL_ACTIVE',
      records: [{ result: expect.stringMatching(/^refused/) }],
    });
    stack.sim.faults.drop({ method: 'POST', times: 1 }, 'after');
    const records = [{ result: expect.stringMatching(/^unconfirmed/) }];
    expect(await caller.send(press)).toMatchObject({ kind: 'unconfirmed', records });
    expect(await caller.send(press)).toMatchObject({ kind: 'unconfirmed', records: [] });
    expect(posts()).toHaveLength(2);
  });

  it('stays unsent if its caller gives up while it waits', async () => {
    const { press } = newCommands();
    const look = stack.sim.faults.hold({ path: '/reset/*' });
    const patience = new AbortController();
    const sending = caller.send(press, { signal: patience.signal });
    await look.reached;
    patience.abort();
    look.clear();
    expect(await sending).toMatchObject({ kind: 'not-sent', records: [] });
    expect([posts(), await earlierReset(caller.context, press.id)]).toEqual([[], undefined]);
  });

  it('to switch delays no other call, is not overtaken, and amends the list', async () => {
    const { press, move } = newCommands();
    const post = stack.sim.faults.hold({ method: 'POST', path: '/failover/*' });
    const switching = caller.send(move);
    await post.reached;
    expect(await failoverIps(caller.robot, Date.now())).toMatchObject({ switching: [{ ip: move.ip }] });
    expect(await caller.send(press)).toMatchObject({ kind: 'done' });
    expect(await caller.send(move)).toMatchObject({ kind: 'not-sent', cause: expect.stringContaining('may still be') });
    post.clear();
    expect(await switching).toMatchObject({ kind: 'done', records: [{ result: 'done' }] });
    const { ips, ...rest } = (await failoverIps(caller.robot, 0)) as { ips: object[] };
    expect([ips.at(-1), rest]).toMatchObject([{ holder: move.to }, { switching: [] }]);
    expect([statuses('/failover'), statuses('/failover/*')]).toEqual([[200, 200], [200]]);
  });

  it('that is under way holds back a new run of the workflow, but no question and no pass', slow, async () => {
    const { press, move } = newCommands();
    const { runId } = await caller.workflow.describe();
    const post = stack.sim.faults.hold({ method: 'POST' });
    const switching = caller.send(move);
    await post.reached;
    while ((await caller.workflow.describe()).historyLength < 520) await caller.workflow.signal('wake');
    expect(await caller.robot.ask({ kind: 'boot', number: press.number, routine: false })).toMatchObject({
      kind: 'boot',
    });
    expect(await resync(stack, 'robot')).toMatchObject({ state: 'ready' });
    expect(statuses('/server')).toContain(200);
    post.clear();
    expect(await switching).toMatchObject({ kind: 'done' });
    await expect.poll(async () => (await caller.workflow.describe()).runId).not.toBe(runId);
    expect(posts()).toHaveLength(1);
  });

  it('for each of three addresses costs one failed login between them', async () => {
    const moves = [1, 2, 3].map(() => newCommands().move);
    stack.sim.faults.error({ api: 'robot' }, { status: 401 });
    const results = await Promise.all(moves.map((move) => caller.send(move)));
    expect(results.map(({ kind }) => kind)).toEqual(['not-sent', 'not-sent', 'not-sent']);
    expect(statuses('*')).toEqual([401]);
  });
});

it.each([false, true])('no command goes out again after kill -9 (Temporal wiped: %s)', slow, async (isWiped) => {
  const { press, move } = newCommands();
  stack.sim.faults.hold({ api: 'robot', method: 'POST' }, 'after');
  const input = JSON.stringify({ site: site(), commands: [press, move] });
  const child = spawn(process.execPath, ['--import', 'tsx', callerProgram, input], { stdio: 'inherit' });
  onTestFinished(() => void child.kill('SIGKILL'));
  await expect.poll(() => stack.sim.log.effects({ api: 'robot' }).length).toBe(2);
  child.kill('SIGKILL');
  await once(child, 'exit');
  stack.sim.faults.clear();
  if (isWiped) await stack.temporal.wipe();

  const caller = await startCaller(site());
  onTestFinished(() => caller.stop().then(forgetCommands));
  expect(await caller.send(press)).toMatchObject({ kind: 'unconfirmed' });
  const back = { ...move, from: move.to, to: move.from };
  expect(await caller.send(back)).toMatchObject({ kind: 'not-sent', cause: expect.stringContaining('may still be') });
  await expect.poll(async () => (await caller.workflow.describe()).raw.pendingActivities).toEqual([]);
  expect(await failoverIps(caller.robot, 0)).toMatchObject({
    ips: [{ holder: move.to }],
    switching: [{ ip: move.ip }],
  });
  expect(posts()).toHaveLength(2);
});

describe('a rate limit on /reset', () => {
  let number: number;
  let until: string;

  async function expectTheWaitToHold() {
    const problem = { reason: 'RobotBackoff', message: expect.stringContaining('/reset'), retryAt: Date.parse(until) };
    expect(await resync(stack, 'robot')).toMatchObject({ state: 'waiting', problems: [problem] });
    expect(await resync(stack, 'node/first')).toMatchObject({ state: 'waiting', nextAttemptAt: until });
    expect(await metric(stack.lotse, 'lotse_robot_backoff_until_timestamp_seconds')).toBe(Date.parse(until) / 1000);
    expect([await notBefore(), statuses('/reset/*')]).toEqual([until, [403]]);
  }

  it('lets a new Node join', async () => {
    await stack.lotse.start();
    ({ number } = await robotJoined(stack, 'first'));
    limit('/reset/*');
    await switchOff('first');
    await reaches(stack, 'robot', 'waiting');
    until = (await notBefore())!;
    await robotJoined(stack, 'second');
    await expectTheWaitToHold();
    expect(await stack.kube.events('Lease', 'kube-system/lotse-robot')).toMatchObject([
      { reason: 'RobotBackoff', message: expect.stringContaining(`next call to /reset is at ${until}`) },
    ]);
  });

  it("is one failed activity, with a summary and Robot's code", async () => {
    const failures = (await timeline(stack, 'robot')).filter((row) => row.includes('FAILED'));
    expect(failures).toEqual([`power state of ${number}: FAILED RATE_LIMIT_EXCEEDED`]);
  });

  it('outlasts the loss of the Lease, and kill -9 with an empty Temporal', slow, async () => {
    await stack.kube.delete(robotLease);
    await expectTheWaitToHold();
    await stack.lotse.kill();
    await stack.temporal.wipe();
    await stack.lotse.start();
    await expectTheWaitToHold();
  });

  it('ends when a person lifts it, and the check goes on', async () => {
    await lift();
    await expect.poll(() => isShutDown('first')).toBe(true);
    await stack.kube.deleteNode('first');
  });
});

it('a rate limit on /server lets power checks go on, and lotse plan obeys it', async () => {
  await reaches(stack, 'robot');
  limit('/server');
  const { nextAttemptAt: until } = await resync(stack, 'robot');
  stack.sim.log.clear();
  stack.sim.robot.add({ server_name: 'third' });
  await stack.kube.createNode('third');
  await switchOff('second');
  await expect.poll(() => isShutDown('second')).toBe(true);
  expect(await reaches(stack, 'node/third', 'waiting')).toMatchObject({ nextAttemptAt: until });
  expect(JSON.stringify(await stack.lotse.exec(['plan', ...stack.lotse.args]))).toContain(`/server is at ${until}`);
  expect(statuses('/server*')).toEqual([]);
  await lift();
  await initialized(stack, 'third');
});
