import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { callRobot, type RobotAccess } from '../../activities/robot/call.js';
import { LedgerStore } from '../../activities/robot/ledger-store.js';
import { RobotClient } from '../../hetzner/robot.js';
import { Transport } from '../../hetzner/transport.js';
import { HOUR } from '../../lib/time.js';
import { startSimulator } from '../../simulator/index.js';
import { noEvents, observingRobot, refuseWrite } from '../../worker/observer.js';
import { z } from 'zod';

const log = pino({ level: 'silent' });

async function setUp(annotations: Record<string, string> = {}) {
  const sim = await startSimulator();
  onTestFinished(() => sim.close());
  const access: RobotAccess = observingRobot({
    client: new RobotClient(sim.robotUrl),
    lease: {
      namespace: 'kube-system',
      name: 'lotse-robot',
      read: () => Promise.resolve({ metadata: { annotations }, spec: {} }),
      write: () => refuseWrite(log),
    },
    credentials: () => ({ user: sim.robot.user, password: sim.robot.password, fingerprint: 'ours' }),
    hour: HOUR,
    listInterval: 0,
  });
  const store = new LedgerStore(access.lease, access.hour, { log, events: noEvents });
  const list = () => callRobot(access, store, { kind: 'list' }, false);
  return { sim, list };
}

test("an observer keeps to its share of Robot's limit without writing the Lease", async () => {
  const { sim, list } = await setUp();
  for (let calls = 0; calls < 30; calls++) await list();
  const refused = await list();
  expect(sim.log.requests({ api: 'robot' })).toHaveLength(30);
  // A leader could call again after 28 s.
  expect('wait' in refused && refused.wait.until - Date.now()).toBeGreaterThan(60_000);
});

test('an observer obeys a back-off on the Lease', async () => {
  const { sim, list } = await setUp({ 'lotse/not-before': new Date(Date.now() + HOUR).toISOString() });
  expect(await list()).toMatchObject({ held: true });
  expect(sim.log.requests()).toEqual([]);
});

test('a write that gets as far as the client is not sent', async () => {
  const { sim } = await setUp();
  const transport = new Transport(sim.cloudUrl, sim.token, log, () => refuseWrite(log));
  await expect(transport.send({ method: 'DELETE', path: '/load_balancers/1' }, z.unknown())).rejects.toThrow('observe');
  expect(sim.log.requests()).toEqual([]);
});
