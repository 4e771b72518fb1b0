import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { Task } from '../../activities/task.js';
import { CloudError } from '../../hetzner/errors.js';
import { Project } from '../../hetzner/project.js';
import { Transport } from '../../hetzner/transport.js';
import { writeChange } from '../../hetzner/writes.js';
import { startSimulator } from '../../simulator/index.js';

const log = pino({ level: 'silent' });

test.for([
  { failing: 'the write', method: 'POST', path: '*', tookEffect: false, result: 'refused' },
  { failing: 'the poll of its action', method: 'GET', path: '/actions', tookEffect: true, result: 'unconfirmed' },
  {
    failing: 'the reading after it',
    method: 'GET',
    path: '/load_balancers/*',
    tookEffect: true,
    result: 'unconfirmed',
  },
])('a 4xx to $failing puts it on record as $result', async ({ method, path, tookEffect, result }) => {
  const sim = await startSimulator();
  onTestFinished(() => sim.close());
  const project = new Project(new Transport(sim.cloudUrl, sim.token, log), { listServersOnBursts: true });
  const { id } = sim.loadBalancers.add({ name: 'web' });
  const origin = { id: 'a', attempt: 1, object: 'service/default/web', cause: 'resync', keep: () => undefined };
  const task = new Task(log, new AbortController().signal, origin);
  sim.faults.error({ method, path }, { status: 404, envelope: false });

  const send = () => writeChange(project, { kind: 'changeProtection', id, protect: true }, () => undefined);
  await expect(task.write('protect it', send)).rejects.toThrow('HTTP 404');
  expect(sim.loadBalancers.get(id).protection.delete).toBe(tookEffect);
  expect(task.records).toMatchObject([{ result: `${result}: HTTP 404 (http_error)` }]);
});

test("a lost step has the ID of the step's own write, and not that of a note or a refusal before it", async () => {
  const attempt = (attempt: number) =>
    new Task(log, new AbortController().signal, { id: 'a', attempt, object: 'node/a', cause: '', keep: () => {} });
  const [first, second] = [attempt(1), attempt(2)];
  await first.write('note it', async () => {}, { change: 'note it', isNote: true });
  await first.write('power off', () => Promise.reject(new CloudError('locked', 'Locked', 423))).catch(() => {});
  await first.write('power off', async () => {});
  await first.write('tell of it', async () => {});
  second.recordLost({ change: 'power off' });

  const ids = first.records.map(({ id }) => id);
  expect([new Set(ids).size, ids.indexOf(second.records[0]!.id)]).toEqual([4, 2]);
});

test('each write of a lost batch has the ID of its own record, in whatever order they ended', async () => {
  const parts = ['create server a', 'create server b', 'create server c'];
  const origin = { id: 'a', parts, object: 'pool/a', cause: '', keep: () => {} };
  const [first, second] = [1, 2].map((attempt) => new Task(log, new AbortController().signal, { ...origin, attempt }));
  for (const part of parts.toReversed()) await first!.write(part, async () => {});
  second!.recordLost({ change: 'create server a and 2 more', parts });

  const idsOf = ({ records }: Task) => Object.fromEntries(records.map(({ change, id }) => [change, id]));
  expect(idsOf(second!)).toEqual(idsOf(first!));
  expect(new Set(Object.values(idsOf(second!))).size).toBe(3);
});
