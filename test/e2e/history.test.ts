// The record of writes: where it is kept, and what it outlasts.
import { randomBytes } from 'node:crypto';
import { pino } from 'pino';
import { beforeAll, describe, expect, test } from 'vitest';
import type { WriteRecord } from '../../activities/report.js';
import { KubeApi } from '../../kube/api.js';
import { loadKubeConfig } from '../../kube/config.js';
import { HOUR } from '../../lib/time.js';
import { grantAccess } from '../../testkit/stack/access.js';
import { fetchHistory, readHistory } from '../../worker/journal/history.js';
import { Journal } from '../../worker/journal/journal.js';
import { Pages } from '../../worker/journal/pages.js';
import { nextSweep, reaches, targetsOf } from '../support/observe.js';
import { isServed } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack();
const web = 'service/default/web';
const configMaps = '/api/v1/namespaces/kube-system/configmaps';
let admin: KubeApi;

const apiOf = (kubeconfig: string) => new KubeApi(loadKubeConfig({ kubeconfig }, {}));
const stored = async (namespace = 'kube-system') => (await readHistory(admin, namespace)).records;
const isStored = (record: Partial<Record<keyof WriteRecord, unknown>>) =>
  expect.poll(() => stored()).toContainEqual(expect.objectContaining(record));
const routeOf = (name: string) => ({
  object: `node/${name}`,
  change: expect.stringMatching(/^add the route/),
  result: 'done',
});

function numbered(n: number, age = 0): WriteRecord {
  const at = new Date(Date.now() - age).toISOString();
  return { id: `n${n}`, at, object: 'sweep', change: `${n}`, cause: '', result: 'done' };
}

const storeAs020 = (records: WriteRecord[]) =>
  stack.temporal.client.workflow.signalWithStart('lotse-history', {
    workflowId: 'lotse-history/0',
    taskQueue: 'lotse-history',
    memo: { retention: 168 * HOUR },
    signal: 'writes',
    signalArgs: [{ records }],
  });

beforeAll(async () => {
  admin = apiOf(await stack.cluster.writeKubeconfig({}));
});

describe('the record of writes', () => {
  const of020 = [numbered(1, 30 * HOUR), numbered(2, HOUR)];

  test('takes over what 0.2.0 kept in Temporal, and ends those workflows', async () => {
    await storeAs020([numbered(0, 169 * HOUR), of020[0]!]);
    const page = await storeAs020([of020[1]!]);
    await stack.lotse.start();
    await expect.poll(() => readHistory(admin, 'kube-system')).toEqual({ records: of020, knownSince: of020[0]!.at });
    await expect.poll(async () => (await page.describe()).status.name).toBe('TERMINATED');
  });

  test('loses to kill -9 neither a write that is under way nor one that was not yet stored, and takes no forged one', async () => {
    const { kube, lotse, sim } = stack;
    await stack.join('w1', { labels: { edge: 'true' } });
    await stack.join('w2');
    await kube.createService('web', { annotations: { 'load-balancer.hetzner.cloud/node-selector': 'edge' } });
    for (const id of ['node/w1', 'node/w2', web]) await reaches(stack, id);
    const held = sim.faults.hold({ path: '*/add_target' }, 'after');
    await kube.patchNode('w2', { metadata: { labels: { edge: 'true' } } });
    await held.reached;
    const before = (await fetchHistory(lotse.env.HCLOUD_METRICS_ADDRESS!)).records.slice(of020.length);
    expect(before).toContainEqual(expect.objectContaining(routeOf('w1')));
    await lotse.kill();
    held.clear();
    // As if no batch had ever arrived.
    await kube.delete(`${configMaps}/lotse-history-0`);
    expect(await stored()).toEqual([]);
    // Any client of Temporal can pose as 0.2.0's store.
    await storeAs020([numbered(666)]);

    await lotse.start();
    const cause = 'Node w2 got the label edge=true';
    await isStored({ object: 'node/w2', also: web, cause, result: expect.stringMatching(/^unconfirmed/) });
    const after = await stored();
    expect(after).toEqual(expect.arrayContaining(before));
    expect(after).toHaveLength(before.length + 1);
    expect(await targetsOf(stack, 'web')).toHaveLength(2);
  });

  test('is stored when Lotse stops, and neither a restart nor a sweep writes to it', async () => {
    const { kube, lotse } = stack;
    await stack.join('w3');
    await isServed(stack, 'w3');
    await reaches(stack, 'node/w3');
    await lotse.stop();
    expect(await stored()).toContainEqual(expect.objectContaining(routeOf('w3')));

    const pages = await kube.list(configMaps);
    await lotse.start();
    await nextSweep(stack);
    await lotse.stop();
    expect(await kube.list(configMaps)).toEqual(pages);
  });

  test("outlasts Temporal's database, and has the direct path's writes while Temporal is away", slow, async () => {
    const { lotse, temporal } = stack;
    await temporal.kill();
    await lotse.start({ env: { LOTSE_DIRECT_PATH_AFTER: '1s' } });
    await stack.join('w4');
    await isStored({ ...routeOf('w4'), cause: 'Node w4 joined, and Temporal is unreachable' });
    await isStored(routeOf('w1'));
    await lotse.stop();
  });
});

describe('the store', () => {
  async function namespace(name: string) {
    await stack.kube.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }]);
    return name;
  }
  const changesIn = async (name: string) => (await stored(name)).map(({ change }) => Number(change));
  const journalOn = (pages: Pages) => new Journal(pages, HOUR, pino({ enabled: false }));

  test('drops its oldest page when it is full, and then says since when it knows', async () => {
    const journal = journalOn(new Pages(admin, await namespace('ring'), 1));
    const records = Array.from({ length: 18 }, (_, n) => numbered(n, 1000 - n));
    for (const record of records) journal.add(record);
    expect(await journal.save()).toBe(true);
    expect(await readHistory(admin, 'ring')).toEqual({ records: records.slice(2), knownSince: records[2]!.at });
  });

  test('hides what is too old, and lists a batch that came twice once', async () => {
    const pages = new Pages(admin, await namespace('twice'));
    const batch = [numbered(100, 2 * HOUR), numbered(101, HOUR / 2)];
    await pages.append(batch, HOUR);
    await pages.append(batch, HOUR);
    expect(await changesIn('twice')).toEqual([101]);
  });

  test('does not take a record from a clock that is ahead for proof that all until then is stored', async () => {
    const journal = journalOn(new Pages(admin, await namespace('ahead')));
    journal.add(numbered(1, -2 * HOUR));
    await journal.save();
    expect(Math.abs((await journal.lastSaved()).until - Date.now())).toBeLessThan(HOUR);
  });

  test('has room on a page for the longest records that cannot be compressed', async () => {
    const journal = journalOn(new Pages(admin, await namespace('noise')));
    const noise = () => randomBytes(750).toString('base64');
    for (let n = 0; n < 500; n++) journal.add({ ...numbered(n), cause: noise(), result: noise() });
    expect(await journal.save()).toBe(true);
    expect(await stored('noise')).toHaveLength(500);
  });

  test('loses nothing when two replicas write, or somebody has edited a page', async () => {
    const metadata = { name: 'lotse-history-0', namespace: await namespace('two') };
    await stack.kube.apply([{ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { number: 'x' } }]);
    const journals = [0, 1].map(() => journalOn(new Pages(admin, 'two')));
    for (let n = 0; n < 4; n++) {
      journals[n % 2]!.add(numbered(n, 1000 - n));
      await expect.poll(() => journals[n % 2]!.save()).toBe(true);
    }
    expect(await changesIn('two')).toEqual([0, 1, 2, 3]);
  });

  test("is the process's memory under HCCM's ClusterRole", async () => {
    const serviceAccount = await grantAccess(stack.kube, { access: 'hccm' });
    const api = apiOf(await stack.cluster.writeKubeconfig({ serviceAccount }));
    const journal = journalOn(new Pages(api, await namespace('swapped')));
    expect(await journal.read()).toEqual({ records: [], knownSince: expect.any(String) });
    const record = numbered(1);
    journal.add(record);
    expect(await journal.save()).toBe(false);
    expect(await journal.read()).toEqual({ records: [record], knownSince: record.at });
  });
});
