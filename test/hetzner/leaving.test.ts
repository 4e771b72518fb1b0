import { expect, test } from 'vitest';
import { monotonicNow } from '../../lib/time.js';
import { sim, useSimulator } from '../simulator/support.js';
import { openProject } from './support.js';

useSimulator();

async function known(count: number) {
  const ids = Array.from({ length: count }, (_, n) => sim.servers.add({ name: `server-${n}` }).id);
  const { servers } = openProject();
  await servers.all(monotonicNow());
  sim.log.clear();
  return { ids, servers };
}

test('servers that leave together are each confirmed gone by ID, once, however often they are asked for', async () => {
  const { ids, servers } = await known(100);
  for (const id of ids) sim.servers.remove(id);
  const leftAt = monotonicNow();
  for (const id of ids) {
    expect(await servers.byId(id, leftAt)).toBeUndefined();
    for (let step = 0; step < 2; step++) expect(await servers.byId(id, monotonicNow())).toBeUndefined();
  }
  expect(new Set(sim.log.requests({ path: '/servers/*' }).map(({ path }) => path)).size).toBe(ids.length);
  expect(sim.log.requests().length).toBeLessThanOrEqual(1.3 * ids.length);
});

test('neither a listing nor a 404 alone is the last word', async () => {
  const { ids, servers } = await known(2);
  const [unlisted, denied] = ids as [number, number];
  sim.faults.hideFromList({ path: '/servers' }, unlisted);
  await servers.all(monotonicNow());
  expect(await servers.byId(unlisted, monotonicNow())).toBeDefined();

  sim.faults.error({ path: `/servers/${denied}`, times: 1 }, { status: 404, code: 'not_found' });
  expect(await servers.byId(denied, monotonicNow())).toBeUndefined();
  expect(await servers.byId(denied, monotonicNow())).toBeDefined();
});

test('a server that was never seen may yet appear', async () => {
  const { ids, servers } = await known(1);
  const next = ids[0]! + 1;
  expect(await servers.byId(next, monotonicNow())).toBeUndefined();
  await servers.all(monotonicNow());
  sim.servers.add({ id: next, name: 'new' });
  expect(await servers.byId(next, monotonicNow())).toBeDefined();
});
