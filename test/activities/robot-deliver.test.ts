import { pino } from 'pino';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { RobotAccess } from '../../activities/robot/call.js';
import { RobotCaller, type RobotWorkflow } from '../../activities/robot/caller.js';
import { sendToRobot } from '../../activities/robot/command.js';
import { failoverIps } from '../../activities/robot/failover.js';
import { readLedger } from '../../activities/robot/lease.js';
import type { CallFailure } from '../../activities/robot/tickets.js';
import type { RobotQuestion, RobotView } from '../../activities/robot/view.js';
import { Task } from '../../activities/task.js';
import { RobotClient, type RobotCommand } from '../../hetzner/robot.js';
import type { LeaseObject } from '../../kube/lease.js';
import { HOUR, MINUTE } from '../../lib/time.js';
import { holdsOf } from '../../plan/robot-ledger.js';
import { startSimulator } from '../../simulator/index.js';
import { noEvents, observingRobot } from '../../worker/observer.js';

const log = pino({ level: 'silent' });
const { signal } = new AbortController();

/** With a stand-in for the workflow that takes up every ticket at once. */
function callerFor(access: RobotAccess, workflow?: Partial<RobotWorkflow>) {
  const failures: (CallFailure | undefined)[] = [];
  const link: RobotWorkflow = {
    call: async ({ ticket }) => void failures.push(await robot.tickets.redeem(ticket)),
    wake: async () => {},
    memory: async () => undefined,
    ...workflow,
  };
  const robot: RobotCaller = new RobotCaller(access, link, { log, events: noEvents });
  const send = (command: RobotCommand) => {
    const task = new Task(log, signal, { id: 'a', attempt: 1, object: 'node/a', cause: '', keep: () => {} });
    return sendToRobot({ robotCaller: robot }, task, command, { description: command.kind });
  };
  return { robot, send, failures };
}

async function setUp() {
  const sim = await startSimulator();
  onTestFinished(() => sim.close());
  let lease: LeaseObject = { metadata: {}, spec: {} };
  const access: RobotAccess = {
    client: new RobotClient(sim.robotUrl),
    lease: { namespace: 'a', name: 'b', read: async () => lease, write: async (next) => (lease = next) },
    credentials: () => ({ user: sim.robot.user, password: sim.robot.password, fingerprint: 'ours' }),
    hour: HOUR,
    listInterval: 0,
  };
  const [old, next] = [sim.robot.add(), sim.robot.add({ operating_status: 'not supported' })];
  const { ip } = sim.robot.failovers.add({ server: old.server_number });
  sim.robot.failovers.switchHours = 0;
  return {
    sim,
    access,
    next: next.server_number,
    press: { kind: 'reset', number: old.server_number, type: 'power_long', id: 'a' } as const,
    move: { kind: 'switch', ip, from: old.server_ip!, to: next.server_ip! } as const,
    ...callerFor(access),
  };
}

const allFailovers = { kind: 'failovers', since: 0, routine: false } as const;

test('nothing is sent that a fresh reading makes needless or wrong', async () => {
  const { sim, robot, next, press, move, send } = await setUp();
  expect(await send({ ...press, number: next })).toMatchObject({ kind: 'not-sent' });
  expect(await send({ ...press, type: 'power' })).toMatchObject({ cause: expect.stringMatching(/no longer off/) });
  await robot.ask(allFailovers);
  expect([await send({ ...move, ip: '198.18.9.9' }), robot.last.failovers]).toMatchObject([
    { kind: 'not-sent' },
    undefined,
  ]);
  await robot.ask(allFailovers);
  sim.robot.failovers.route(move.ip, null);
  expect([await send(move), robot.last.failovers?.ips]).toMatchObject([{ kind: 'not-sent' }, [{ holder: undefined }]]);
  sim.robot.failovers.route(move.ip, next);
  expect([await send(move), robot.last.failovers?.ips]).toMatchObject([{ kind: 'done' }, [{ holder: move.to }]]);
  expect(sim.log.writes()).toEqual([]);
});

test("a switch that ends in an error fails with Robot's code, and leaves the holder in doubt", async () => {
  const { sim, robot, move, send, failures } = await setUp();
  await robot.ask(allFailovers);
  sim.faults.error({ method: 'POST' }, { status: 500, code: 'FAILOVER_NOT_COMPLETE' }, 'after');
  expect(await send(move)).toMatchObject({ kind: 'unconfirmed' });
  await expect.poll(() => failures.at(-1)?.code).toBe('FAILOVER_NOT_COMPLETE');
  expect([robot.last.failovers, robot.holds]).toEqual([undefined, []]);
});

test('nothing is sent by an observer, or that the Lease does not take', async () => {
  const { sim, access, press } = await setUp();
  await expect(callerFor(observingRobot(access)).send(press)).rejects.toThrow('observe');
  const write: RobotAccess['lease']['write'] = (next) =>
    JSON.stringify(next).includes('resets') ? Promise.reject(new Error('full')) : access.lease.write(next);
  const { send } = callerFor({ ...access, lease: { ...access.lease, write } });
  expect(await send(press)).toMatchObject({ kind: 'not-sent', cause: expect.stringContaining('full') });
  expect(sim.log.writes()).toEqual([]);
});

test.each(['goes out', 'is needless'])('a lifted back-off does not come back after a command that %s', async (what) => {
  const { sim, robot, access, next, press, move, send } = await setUp();
  sim.faults.error({ api: 'robot', times: 1 }, { status: 403 });
  await robot.list(false);
  delete (await access.lease.read()).metadata.annotations!['lotse/not-before'];
  if (what === 'is needless') sim.robot.failovers.route(move.ip, next);

  for (const command of [move, press]) await send(command);
  expect([robot.holds, holdsOf(readLedger(await access.lease.read())), robot.hasNews]).toEqual([[], [], true]);
});

test('questions are answered while a reset is not, and a back-off that begins meanwhile outlasts it', async () => {
  const { sim, robot, press, send } = await setUp();
  const post = sim.faults.hold({ method: 'POST' });
  const sending = send(press);
  await post.reached;
  expect(await robot.ask({ kind: 'power', number: press.number, routine: false })).toMatchObject({ kind: 'power' });
  sim.faults.error({ path: '/server', times: 1 }, { status: 403 });
  await robot.list(false);
  post.clear();
  expect([await sending, robot.holds]).toMatchObject([{ kind: 'done' }, [{ limit: 'server' }]]);
});

test('a command goes out once although Temporal is lost, and not again when its ticket arrives late', async () => {
  const { sim, access, press } = await setUp();
  const late: string[] = [];
  const { robot, send } = callerFor(access, { call: ({ ticket }) => Promise.reject(late.push(ticket)) });
  expect(await send(press)).toEqual({ kind: 'done' });
  const requests = sim.log.requests().length;
  await robot.tickets.redeem(late[0]!);
  expect(await send(press)).toEqual({ kind: 'done' });
  expect([sim.log.writes().length, sim.log.requests().length]).toEqual([1, requests]);
});

describe('when the clock is set', () => {
  const setClock = (step: number) => {
    const now = Date.now.bind(Date);
    vi.spyOn(Date, 'now').mockImplementation(() => now() + step);
  };
  afterEach(() => vi.restoreAllMocks());

  test.for([-2 * HOUR, 2 * HOUR])('by %i ms, the wait after a refused login keeps its length', async (step) => {
    const { sim, robot } = await setUp();
    sim.faults.error({ api: 'robot', times: 1 }, { status: 401 });
    await robot.list(false);
    setClock(step);
    const reply = await robot.ask({ kind: 'list', since: 0 });
    expect(reply.kind === 'unknown' && Math.round((reply.wait.until - Date.now()) / MINUTE)).toBe(11);
    expect(sim.log.requests()).toHaveLength(1);
  });

  test.for([-2 * HOUR, 2 * HOUR])('by %i ms during a call, the ledger stays right', async (step) => {
    const { sim, robot, access } = await setUp();
    const slowCall = sim.faults.hold({ path: '/server', times: 1 });
    const listing = robot.list(false);
    await slowCall.reached;
    setClock(step);
    slowCall.clear();
    await listing;
    await robot.list(false);
    const { paidAt } = readLedger(await access.lease.read());
    // Two of 130 calls an hour.
    expect(Math.round((paidAt.server - Date.now()) / MINUTE)).toBe(1);
  });

  test('back, a ledger of 0.2.0, which has no date of its own, bars calls for less than a minute', async () => {
    const { robot, access } = await setUp();
    const ledger = JSON.stringify({ paidAt: { server: Date.now() + 2 * HOUR, reset: 0 } });
    await access.lease.write({ metadata: { annotations: { 'lotse/ledger': ledger } }, spec: {} });
    const reply = await robot.list(false);
    expect(reply.kind === 'unknown' && reply.wait.until - Date.now()).toBeLessThan(MINUTE);
    expect(readLedger(await access.lease.read()).paidAt.server - Date.now()).toBeLessThan(15 * MINUTE);
  });

  test('back, a new process still has its budget, and takes the remembered list for an old one', async () => {
    const { sim, robot: before, access } = await setUp();
    await before.list(false);
    const { memory } = before;
    setClock(-2 * HOUR);
    const { robot } = callerFor(access, { memory: async () => memory });
    expect((await robot.snapshot()).servers).toHaveLength(2);
    expect(await robot.ask({ kind: 'list', since: Date.now() - MINUTE })).toMatchObject({ kind: 'list' });
    expect(sim.log.requests()).toHaveLength(2);
  });

  test('a date that a person has named stays', async () => {
    const { robot, access } = await setUp();
    const until = Date.now() + 24 * HOUR;
    await access.lease.write({
      metadata: { annotations: { 'lotse/not-before': new Date(until).toISOString() } },
      spec: {},
    });
    await robot.list(false);
    setClock(2 * HOUR);
    expect(await robot.list(false)).toMatchObject({ wait: { until } });
  });
});

test('a list of failover IPs that was read during a switch is read again once its time is over', async () => {
  const asked: RobotQuestion[] = [];
  const listWith = (until: number) => {
    const failovers = { ips: [], switching: [{ ip: 'a', to: 'b', until }], readAt: 1 };
    const ask: RobotView['ask'] = async (question) => (asked.push(question), { kind: 'failovers', failovers });
    return failoverIps({ snapshot: async () => ({ listedAt: 0, failovers }), ask }, 0);
  };
  await listWith(Date.now() + HOUR);
  await listWith(2);
  expect(asked).toEqual([{ kind: 'failovers', since: 2, routine: false }]);
});
