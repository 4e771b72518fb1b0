import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { isTainted, reservePort } from '../../testkit/stack/index.js';
import { createLotse, type Lotse } from '../../testkit/stack/lotse.js';
import { startTemporal } from '../../testkit/stack/temporal.js';
import { clusterVersions, loadBalancerOf, targetsOf } from '../support/observe.js';
import { isServed, json, metric, probe, sumOf } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

// As in the chart, each replica has a Temporal of its own, so a new leader inherits no history.
const timing = ['lease-duration=7s', 'renew-deadline=6s', 'retry-period=200ms'].map((flag) => `--leader-elect-${flag}`);
const stack = useStack({ embedded: true, lotse: { args: ['--leader-elect=true', ...timing] } });
const leasePath = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cloud-controller-manager';
const replicas: Lotse[] = [];
let leader: Lotse;

afterAll(() => Promise.all(replicas.map((replica) => replica.close())));

async function startReplica(env: NodeJS.ProcessEnv = {}, args: string[] = [], wait = true): Promise<Lotse> {
  const dir = join(stack.dir, `replica-${replicas.length}`);
  mkdirSync(dir);
  const own = {
    HCLOUD_METRICS_ADDRESS: `127.0.0.1:${await reservePort()}`,
    LOTSE_TEMPORAL_PORT: String(await reservePort()),
    LOTSE_TEMPORAL_UI_PORT: '0',
    LOTSE_STATE_DIR: dir,
  };
  const replica = await createLotse(dir, stack.lotse, { env: { ...own, ...env }, args });
  replicas.push(replica);
  await replica.start({ wait });
  return replica;
}

const holder = async () => (await stack.kube.get<{ spec: { holderIdentity: string } }>(leasePath))!.spec.holderIdentity;
const leads = (replica: Lotse) => expect.poll(() => metric(replica, 'lotse_leader')).toBe(1);

const giveLeaseTo = (holderIdentity: string) =>
  stack.kube.apply([
    {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'cloud-controller-manager', namespace: 'kube-system' },
      spec: { holderIdentity, leaseDurationSeconds: 3600 },
    },
  ]);

test('a standby is ready and writes nothing, and takes over with the newest token', async () => {
  const { sim, kube } = stack;
  await giveLeaseTo('hccm');
  await stack.join('node-1');
  await kube.createService('first');
  const before = await clusterVersions(stack);
  const [file, oldToken] = [join(stack.dir, 'token'), sim.addToken()];
  writeFileSync(file, oldToken);
  leader = await startReplica({ HCLOUD_TOKEN: undefined, HCLOUD_TOKEN_FILE: file });

  const leaseReads = async () =>
    sumOf(await kube.request('GET', '/metrics'), 'apiserver_request_total', { resource: 'leases', verb: 'GET' }) ?? 0;
  const reads = await leaseReads();
  await expect.poll(leaseReads, { interval: 500 }).toBeGreaterThan(reads + 5);
  expect(await holder()).toBe('hccm');
  expect(leader.output.match(/hccm holds the Lease.*If that is HCCM, stop it/g)).toHaveLength(1);
  expect(await clusterVersions(stack)).toEqual(before);
  expect(isTainted(await kube.getNode('node-1'))).toBe(true);
  expect(sim.log.writes()).toEqual([]);
  expect(leader.output).not.toContain('embedded Temporal');
  expect([await metric(leader, 'lotse_leader'), await probe(leader, '/healthz')]).toEqual([0, 200]);

  writeFileSync(file, sim.token);
  sim.revokeToken(oldToken);
  await giveLeaseTo('');
  await isServed(stack, 'node-1');
  await expect.poll(() => targetsOf(stack, 'first')).toHaveLength(1);
  expect(leader.output).not.toMatch(/token has changed|unauthorized/);
});

test(
  'a leader that dies while creating a load balancer leaves the standby one to finish, not one to repeat',
  slow,
  async () => {
    const { sim, kube } = stack;
    const standby = await startReplica();
    sim.log.clear();
    const unanswered = sim.faults.hold({ method: 'POST', path: '/load_balancers', times: 1 }, 'after');
    await kube.createService('web');
    await unanswered.reached;
    await leader.kill();
    unanswered.clear();
    await stack.join('node-2');

    await leads((leader = standby));
    await isServed(stack, 'node-2');
    await expect.poll(() => targetsOf(stack, 'web')).toHaveLength(2);
    const ip = (await loadBalancerOf(stack, 'web'))!.public_net.ipv4.ip;
    await expect.poll(async () => (await kube.getService('web'))?.status?.loadBalancer?.ingress?.[0]?.ip).toBe(ip);
    expect(sim.log.writes({ path: '/load_balancers' })).toHaveLength(1);
    expect(sim.log.writes({ method: 'DELETE' })).toEqual([]);
  },
);

test('a leader that is stopped gives the Lease up', slow, async () => {
  expect(await leader.stop()).toBe(0);
  expect(await holder()).toBe('');
});

test('a replica that cannot get at the Lease is not ready', slow, async () => {
  const replica = await startReplica({}, ['--leader-elect-resource-namespace=missing'], false);
  await expect.poll(() => replica.output).toContain('Could not read or write the Lease');
  expect([await probe(replica, '/healthz'), await probe(replica, '/readyz')]).toEqual([200, 503]);
  await replica.stop();
});

test('a leader whose Lease is taken exits 1', slow, async () => {
  await leads((leader = await startReplica()));
  await giveLeaseTo('usurper');
  expect(await leader.exited()).toBe(1);
  expect(leader.output).toContain('The Lease is lost');
  expect(await holder()).toBe('usurper');
});

test('a leader whose requests go unanswered exits 1', slow, async () => {
  await giveLeaseTo('');
  const proxy = await stack.proxy(stack.cluster.port);
  const kubeconfig = await stack.cluster.writeKubeconfig({ port: proxy.port });
  await leads((leader = await startReplica({}, [`--kubeconfig=${kubeconfig}`])));
  proxy.blackhole();
  expect(await leader.exited()).toBe(1);
  expect(leader.output).toContain('The Lease is lost');
});

/** Lets a replica and its embedded Temporal run in turn, for `share` of one core together, as a CPU limit would. */
async function throttle(replica: Lotse, share: number, stop: AbortSignal) {
  const PERIOD = 200;
  const pids = () => [
    replica.pid,
    ...[...replica.output.matchAll(/"serverPid":(\d+)/g)].slice(-1).map(([, pid]) => Number(pid)),
  ];
  // One that has exited is for the test's assertions to report.
  const signal = (pid: number | undefined, name: NodeJS.Signals) => {
    try {
      if (pid) process.kill(pid, name);
    } catch {
      return;
    }
  };
  while (!stop.aborted) {
    for (const pid of pids()) signal(pid, 'SIGSTOP');
    await sleep(PERIOD * (1 - share));
    for (const pid of pids()) {
      signal(pid, 'SIGCONT');
      await sleep((PERIOD * share) / pids().length);
      signal(pid, 'SIGSTOP');
    }
  }
  for (const pid of pids()) signal(pid, 'SIGCONT');
}

test(
  'a leader on 7% of a core keeps its Lease while it starts, and initialises a Node',
  { ...slow, timeout: 360_000 },
  async () => {
    await Promise.all(replicas.map((replica) => replica.close()));
    await giveLeaseTo('');
    await stack.join('starved');
    const defaults = ['lease-duration=15s', 'renew-deadline=10s', 'retry-period=2s'].map(
      (flag) => `--leader-elect-${flag}`,
    );
    const replica = await startReplica({ LOTSE_DIRECT_PATH_AFTER: '1h' }, defaults, false);
    const stop = new AbortController();
    const throttling = throttle(replica, 0.07, stop.signal);
    onTestFinished(() => (stop.abort(), throttling));
    const isLost = () => replica.output.includes('The Lease is lost');
    const isOver = async () => isLost() || !isTainted(await stack.kube.getNode('starved'));
    await expect.poll(isOver, { timeout: 300_000, interval: 1000 }).toBe(true);
    expect(isLost()).toBe(false);
  },
);

async function twoOnOneTemporal() {
  await Promise.all(replicas.map((replica) => replica.close()));
  const temporal = await startTemporal();
  onTestFinished(() => temporal.close());
  await giveLeaseTo('');
  const frozen = await startReplica({ TEMPORAL_ADDRESS: temporal.address });
  await leads(frozen);
  return { temporal, frozen, standby: await startReplica({ TEMPORAL_ADDRESS: temporal.address }) };
}

test(
  "on a shared Temporal, a frozen leader's successor does the work, and the leader exits when it thaws",
  slow,
  async () => {
    const { temporal, frozen, standby } = await twoOnOneTemporal();
    const sweep = temporal.client.workflow.getHandle('sweep');
    await expect.poll(() => sweep.query('status')).toMatchObject({ state: 'ready' });
    frozen.signal('SIGSTOP');
    await leads(standby);
    await stack.join('after-freeze');
    await isServed(stack, 'after-freeze');
    frozen.signal('SIGCONT');
    expect(await frozen.exited()).toBe(1);
  },
);

test('a write in which the leader froze is on record, although its polls swallow the next attempts', slow, async () => {
  const { frozen, standby } = await twoOnOneTemporal();
  const unanswered = stack.sim.faults.hold({ path: '*/add_route', times: 1 }, 'after');
  await stack.join('frozen-in-write');
  await unanswered.reached;
  frozen.signal('SIGSTOP');
  unanswered.clear();

  await leads(standby);
  await expect
    .poll(async () => (await json(standby, ['history', 'node/frozen-in-write'])).data, { interval: 1000 })
    .toContainEqual(expect.objectContaining({ change: expect.stringMatching(/^add the route/) }));
  await frozen.kill();
});
