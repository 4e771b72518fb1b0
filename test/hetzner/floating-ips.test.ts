import { beforeEach, expect, test } from 'vitest';
import { createFloatingIp, writeFloatingIp } from '../../hetzner/floating-ips.js';
import type { Project } from '../../hetzner/project.js';
import { sim, useSimulator } from '../simulator/support.js';
import { openProject, refuse, wanted } from './support.js';

useSimulator();

let project: Project;
let server: number;
beforeEach(() => {
  project = openProject();
  server = sim.servers.add({ name: 'a' }).id;
});

const create = () =>
  createFloatingIp(project, { name: 'dns', family: 'ipv4', location: 'nbg1', labels: { a: 'b' } }, wanted);
const all = () => project.floatingIps.all(0);

test('writes amend the listing, which is read once', async () => {
  await all();
  const { id } = await create();
  expect(await all()).toMatchObject([{ name: 'dns', family: 'ipv4', networkZone: 'eu-central', server: undefined }]);
  await writeFloatingIp(project, { id, kind: 'assign', server }, wanted);
  await writeFloatingIp(project, { id, kind: 'relabel', labels: { c: 'd' } }, wanted);
  expect(await all()).toEqual(await openProject().floatingIps.all(0));
  expect(await all()).toMatchObject([{ server, labels: { c: 'd' } }]);
  await writeFloatingIp(project, { id, kind: 'unassign' }, wanted);
  expect(await all()).toMatchObject([{ server: undefined }]);
  await writeFloatingIp(project, { id, kind: 'delete' }, wanted);
  expect([await all(), sim.floatingIps.list()]).toEqual([[], []]);
  // The second is the other client's.
  expect(sim.log.requests({ method: 'GET' })).toHaveLength(2);
});

test('after a lost reply the cache is not believed, and a repeat buys no second address', async () => {
  await all();
  sim.faults.drop({ method: 'POST', times: 1 }, 'after');
  await expect(create()).rejects.toMatchObject({ code: 'unreachable' });
  const { id } = (await all())[0]!;
  await expect(create()).rejects.toMatchObject({ code: 'uniqueness_error' });
  sim.faults.drop({ method: 'POST', times: 1 }, 'after');
  await expect(writeFloatingIp(project, { id, kind: 'assign', server }, wanted)).rejects.toThrow('did not answer');
  expect(await project.floatingIps.byId(id, 0)).toMatchObject({ server });
});

test.each([{ home_location: null }, { server: undefined }, { ip: 'soon' }])(
  'a record with %o blocks only itself, and never counts as absent',
  async (extra) => {
    const sound = sim.floatingIps.add({ name: 'sound' });
    const odd = sim.floatingIps.add({ name: 'odd' });
    sim.floatingIps.edit('odd', (record) => (record.extra = extra));
    expect(await project.floatingIps.all(0)).toMatchObject([{ id: sound.id }]);
    const unreadable = { code: 'unreadable_record' };
    expect(project.floatingIps.unreadable).toMatchObject([{ id: odd.id, error: unreadable }]);
    await expect(project.floatingIps.byName('odd', 0)).rejects.toMatchObject(unreadable);
    await expect(project.floatingIps.byId(odd.id, 0)).rejects.toMatchObject(unreadable);
  },
);

test('a process that may not write sends nothing', async () => {
  project = openProject(refuse);
  const { id } = sim.floatingIps.add({ name: 'theirs' });
  await expect(create()).rejects.toThrow('refused');
  await expect(writeFloatingIp(project, { id, kind: 'assign', server }, wanted)).rejects.toThrow('refused');
  expect(sim.log.requests()).toEqual([]);
});
