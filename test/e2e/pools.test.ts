import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  bootScript,
  groupsFile,
  JOIN_TOKEN,
  poolEnv,
  poolValues,
  serversOfPool,
  setGroups,
} from '../../testkit/pools/groups.js';
import { startKubelets } from '../../testkit/pools/kubelets.js';
import { nextSweep, reaches, resync, runsOf, statusOf } from '../support/observe.js';
import { json, metric } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ chartValues: poolValues, lotse: { env: { ...poolEnv, LOTSE_SWEEP_INTERVAL: '1h' } } });

let badImage: number;
let stopKubelets: () => Promise<void>;
const setPools = (...pools: object[]) => setGroups(stack, groupsFile(...pools));
const imagesOf = (pool: string) => serversOfPool(stack, pool).map(({ image }) => image?.id);
const reasonsOf = async (pool: string) => (await statusOf(stack, `pool/${pool}`))?.problems.map(({ reason }) => reason);
const says = (pool: string, reason: string) => expect.poll(() => reasonsOf(pool), { interval: 300 }).toContain(reason);
const serverWrites = () => stack.sim.log.writes().filter(({ path }) => path.startsWith('/servers'));

async function settles(pool: string, images: unknown[]) {
  await expect.poll(() => imagesOf(pool)).toEqual(images);
  await expect
    .poll(() => statusOf(stack, `pool/${pool}`), { interval: 300 })
    .toMatchObject({ state: 'ready', problems: [] });
}

beforeAll(async () => {
  badImage = stack.sim.fleet.addSnapshot().id;
  stopKubelets = startKubelets(stack, { joins: ({ image }) => image !== badImage, runsPods: true });
  await stack.lotse.start();
  await stack.join('control-plane');
});
afterAll(() => stopKubelets());

it('fills a pool as the autoscaler would, past a type that is sold out and a reply that is lost', async () => {
  const { sim, network } = stack;
  const [sshKey, firewall, group] = (['sshKeys', 'firewalls', 'placementGroups'] as const).map(
    (kind) => sim.fleet.add(kind, 'ours').id,
  );
  const restock = sim.fleet.sellOut('cx23', 'fsn1');
  const subnet = network.subnets[0]!.ip_range;
  const extras = { sshKeys: ['ours'], firewalls: ['ours'], placementGroup: 'ours', serverLabels: { team: 'shop' } };
  const pool = { name: 'fill', fallback: [{ location: 'hel1' }], subnetIPRange: subnet, publicIPv6: false, ...extras };
  await setPools(pool);
  await settles('fill', [1001]);
  restock();
  sim.faults.drop({ method: 'POST', path: '/servers', times: 1 }, 'after');
  await setPools({ ...pool, min: 2 });
  await settles('fill', [1001, 1001]);

  const servers = serversOfPool(stack, 'fill');
  expect(servers.map(({ location }) => location.name)).toEqual(['hel1', 'fsn1']);
  for (const { id } of servers) {
    const labels = { team: 'shop', 'lotse/created': 'true', 'lotse/joined': 'true' };
    expect(sim.servers.get(id)).toMatchObject({
      labels,
      private_net: [{ network: network.id }],
      public_net: { ipv6: null },
    });
    const made = { userData: bootScript, sshKeys: [sshKey], firewalls: [firewall], placementGroup: group };
    sim.servers.edit(id, (record) => expect(record).toMatchObject(made));
  }
  const priorities = '/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-priority-expander';
  expect(await stack.kube.get(priorities)).toMatchObject({
    data: { priorities: expect.stringContaining('fill-hel1') },
  });
  expect(await metric(stack.lotse, 'lotse_pool_servers', { pool: 'fill', state: 'ready' })).toBe(2);
});

it('rebuilds and replaces a server, and lets no secret out', async () => {
  const [first, second] = [stack.sim.fleet.addSnapshot().id, stack.sim.fleet.addSnapshot().id];
  await setPools({ name: 'roll' });
  await settles('roll', [1001]);
  const { id } = serversOfPool(stack, 'roll')[0]!;
  await setPools({ name: 'roll', image: first, rollout: 'rebuild' });
  await settles('roll', [first]);
  expect(serversOfPool(stack, 'roll')).toMatchObject([{ id }]);
  await setPools({ name: 'roll', image: second, rollout: 'replace' });
  await settles('roll', [second]);
  expect(stack.sim.servers.find(id)).toBeUndefined();
  // The pool that was taken out of the file keeps its servers.
  expect(imagesOf('fill')).toHaveLength(2);

  const history = (await runsOf(stack, 'pool/roll'))
    .flat()
    .flatMap((event) => event.activityTaskCompletedEventAttributes?.result?.payloads ?? [])
    .map(({ data }) => Buffer.from(data!).toString())
    .join();
  const everything = [history, stack.lotse.output, JSON.stringify(await stack.kube.list('/api/v1/events'))];
  for (const text of everything) expect(text).toContain('rebuild it with image');
  expect(everything.join()).not.toMatch(new RegExp(`${JOIN_TOKEN}|root-password`));
});

describe('at length', slow, () => {
  it('a broken, empty or missing groups file deletes nothing', async () => {
    const before = serverWrites().length;
    for (const text of ['pools: [', '']) {
      await setGroups(stack, text);
      expect((await resync(stack, 'pool/roll')).state).toBe('blocked');
    }
    await stack.kube.delete('/api/v1/namespaces/kube-system/configmaps/autoscaler-groups');
    await says('roll', 'ConfigMapMissing');
    expect(serverWrites()).toHaveLength(before);
  });

  it('a sweep makes no request for a pool, and does not wake it', async () => {
    await setPools({ name: 'idle' });
    await settles('idle', [1001]);
    // Its Node's route is news to the pool.
    for (const { name } of stack.sim.servers.list().filter(({ name }) => name.startsWith('idle-')))
      await reaches(stack, `node/${name}`);
    await nextSweep(stack);
    const [before, { lastPassAt }] = [stack.sim.log.requests().length, await reaches(stack, 'pool/idle')];
    await nextSweep(stack);
    const kinds = stack.sim.log
      .requests()
      .slice(before)
      .map(({ path }) => path.split('/')[1]);
    expect(kinds.filter((kind) => ['servers', 'images', 'server_types'].includes(kind!))).toEqual(['servers']);
    expect((await reaches(stack, 'pool/idle')).lastPassAt).toBe(lastPassAt);
  });

  it('`lotse plan -f` shows what an edit would create, erase and cost', async () => {
    const file = join(stack.dir, 'groups.yaml');
    await writeFile(file, groupsFile({ name: 'idle', min: 2, serverType: 'cx33', rollout: 'replace' }));
    const before = serverWrites().length;
    const { code, data } = await json(stack.lotse, ['plan', '-f', file, ...stack.lotse.args]);
    const changes = [
      { removal: false, monthlyPrice: { to: { net: 12 } } },
      { removal: true, monthlyPrice: { from: { net: 6 }, to: { net: 12 } } },
    ];
    expect([code, data.objects.find(({ kind }: { kind: string }) => kind === 'Pool')]).toMatchObject([
      2,
      { key: 'idle', changes },
    ]);
    expect(serverWrites()).toHaveLength(before);
  });

  it.for(['pause pool/idle', 'pause'])('nothing starts after `lotse %s`', async (command) => {
    const target = [...command.split(' ').slice(1), `--kubeconfig=${stack.cluster.kubeconfig}`];
    const min = imagesOf('idle').length + 1;
    expect((await stack.lotse.exec(['pause', ...target])).code).toBe(0);
    await setPools({ name: 'idle', min });
    await expect
      .poll(async () => (await statusOf(stack, 'pool/idle'))?.problems)
      .toMatchObject([{ severity: 'paused', heldBack: { length: 1 } }]);
    expect(imagesOf('idle')).toHaveLength(min - 1);
    await stack.lotse.exec(['resume', ...target]);
    await settles('idle', Array(min).fill(1001));
  });

  it('a quota blocks, and a failure after the 201 leaves no server behind', async () => {
    const { fleet, servers } = stack.sim;
    fleet.maxServers = servers.list().length;
    await setPools({ name: 'quota', fallback: [{ location: 'nbg1' }] });
    await says('quota', 'QuotaExceeded');
    fleet.maxServers = Infinity;
    fleet.failedCreations.push({ code: 'placement_error', message: 'no host' });
    await resync(stack, 'pool/quota');
    await settles('quota', [1001]);
    expect(serversOfPool(stack, 'quota')).toMatchObject([{ location: { name: 'nbg1' } }]);
  });

  it('two servers that never join stop the pool', async () => {
    const before = serverWrites().length;
    await setPools({ name: 'never', image: badImage, joinTimeout: '1s' });
    await says('never', 'ServersDoNotJoin');
    await expect
      .poll(() =>
        serverWrites()
          .slice(before)
          .map(({ method }) => method),
      )
      .toEqual(['POST', 'DELETE', 'POST', 'DELETE']);
  });

  it.for(['replace', 'rebuild'])('a bad image halts a %s, and costs no Node', async (rollout) => {
    const pool = { name: `bad-${rollout}`, min: 2, rollout };
    await setPools(pool);
    await settles(pool.name, [1001, 1001]);
    await setPools({ ...pool, image: badImage, joinTimeout: '8s' });
    await says(pool.name, 'RolloutHalted');
    expect(imagesOf(pool.name)).toEqual([1001, 1001]);
    expect(
      (await stack.kube.listNodes()).filter(
        ({ metadata, spec }) => metadata!.name!.startsWith(pool.name) && !spec?.unschedulable,
      ),
    ).toHaveLength(2);
  });

  it('a volume and a pod hold their members back, and the third is rolled', async () => {
    await setPools({ name: 'held', min: 3 });
    await settles('held', [1001, 1001, 1001]);
    const [withVolume, withPod] = serversOfPool(stack, 'held').map(({ name }) => name);
    const term = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [withVolume] }] };
    const volume = { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], local: { path: '/data' } };
    await stack.kube.apply([
      {
        apiVersion: 'v1',
        kind: 'PersistentVolume',
        metadata: { name: 'data' },
        spec: { ...volume, nodeAffinity: { required: { nodeSelectorTerms: [term] } } },
      },
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
      {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'bare' },
        spec: { nodeName: withPod, containers: [{ name: 'a', image: 'a' }] },
      },
    ]);
    const image = stack.sim.fleet.addSnapshot().id;
    await setPools({ name: 'held', min: 3, image, rollout: 'rebuild' });
    await expect.poll(() => reasonsOf('held')).toEqual(['RolloutHeldBack', 'RolloutHeldBack', 'OutOfDate']);
    expect(imagesOf('held')).toEqual([1001, 1001, image]);
  });

  it.for([
    ['replace', 'POST', '/servers'],
    ['replace', 'DELETE', '/servers/*'],
    ['rebuild', 'POST', '/servers/*/actions/rebuild'],
  ] as const)('a %s finishes after kill -9 in %s %s, with Temporal wiped', async ([rollout, method, path]) => {
    const { sim, lotse, temporal } = stack;
    const pool = { name: `${rollout}-${method.toLowerCase()}`, rollout };
    await setPools(pool);
    await settles(pool.name, [1001]);
    const [image, before] = [sim.fleet.addSnapshot().id, sim.log.writes({ method, path }).length];
    const killed = new Promise((resolve) => {
      const stop = sim.onWrite(
        () => sim.log.writes({ method, path }).length > before && (stop(), resolve(lotse.kill())),
      );
    });
    await setPools({ ...pool, image });
    await killed;
    await temporal.wipe();
    await lotse.start();
    await settles(pool.name, [image]);
    expect(sim.log.writes({ method, path })).toHaveLength(before + 1);
  });
});
