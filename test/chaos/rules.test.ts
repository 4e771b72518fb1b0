// Shows that the chaos checker's rules can fail. The test makes Lotse's writes itself, so it needs only the simulator.
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { addBystanders } from '../../testkit/chaos/bystanders.js';
import { Checker } from '../../testkit/chaos/checker.js';
import { poolDifferences } from '../../testkit/chaos/convergence/pool.js';
import { serviceDifferences } from '../../testkit/chaos/convergence/services.js';
import { Intent, type Exposure, type Member } from '../../testkit/chaos/intent.js';
import { followPower } from '../../testkit/chaos/machines.js';
import { Random } from '../../testkit/chaos/random.js';
import { RACE_MS } from '../../testkit/chaos/rules/rule.js';
import type { Stack } from '../../testkit/stack/index.js';
import { nodeManifest } from '../../testkit/stack/manifests.js';
import { cloud, serverTarget, sim, tcp, useSimulator } from '../simulator/support.js';

useSimulator();

let checker: Checker;

beforeEach(async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const network = sim.networks.add({ name: 'cluster', ip_range: '10.0.0.0/16' });
  const kube = { createNode: async () => ({}), getService: async () => undefined };
  const stack = { sim, network, kube } as unknown as Stack;
  checker = new Checker(stack, new Intent(), await addBystanders(stack), [], () => undefined);
  return () => vi.useRealTimers();
});

/** Changes the intent, and lets so much time pass that Lotse must know of it. */
function settle(change = () => {}) {
  change();
  checker.observe();
  vi.setSystemTime(Date.now() + RACE_MS);
  checker.observe();
}

/** Sends a write as Lotse would, and gives the violations that it causes. */
async function violationsBy(request: string, body?: object) {
  checker.violations.clear();
  expect((await cloud(request, body)).status).toBeLessThan(300);
  return [...checker.violations];
}

const one = (pattern: RegExp) => [expect.stringMatching(pattern)];

function addMember(name: string, serverId = sim.servers.add({ name }).id): Member {
  const member: Member = {
    ...{ name, uid: name, kind: 'cloud', serverId, address: '', podCidr: '', side: 'left', server: 'running' },
    ...{ ready: true, initialized: true, permanent: false, node: nodeManifest(name, {}) },
  };
  checker.intent.members.add(member);
  return member;
}

/** A Service with a published load balancer, whose targets are healthy. */
function addService(traits: Partial<Exposure> = {}, members: Member[] = []) {
  const { id, public_net } = sim.loadBalancers.add({
    name: 'web',
    labels: { 'hcloud-ccm/service-uid': 'uid', 'lotse/service': 'web' },
    services: [tcp(80)],
    targets: members.map(({ serverId }) => serverTarget(serverId)),
    protection: { delete: traits.protect ?? false },
  });
  sim.loadBalancers.setHealth(id, { status: 'healthy' });
  const service: Exposure = {
    ...{ name: 'web', uid: 'uid', state: 'exposed', algorithm: 'round_robin', published: [public_net.ipv4.ip!] },
    ...{ ports: [{ port: 80, nodePort: 30080 }], nodePorts: [30080], ...traits },
  };
  settle(() => checker.intent.exposures.add(service));
  return { service, id, path: `/load_balancers/${id}` };
}

describe('consent', () => {
  it('an adopted load balancer may be changed, but not deleted', async () => {
    const path = `/load_balancers/${checker.bystanders.installersId}`;
    expect(await violationsBy(`POST ${path}/actions/add_service`, tcp(80))).toEqual([]);
    expect(await violationsBy(`DELETE ${path}`)).toEqual(one(/somebody else's/));
  });

  it('the label lotse/allow is neither added nor removed', async () => {
    const [named, { path }] = [sim.floatingIps.get('named'), addService()];
    expect(await violationsBy(`PUT /floating_ips/${named.id}`, { labels: {} })).toEqual(one(/lotse\/allow/));
    expect(await violationsBy(`PUT ${path}`, { labels: { 'lotse/allow': 'default' } })).toEqual(one(/lotse\/allow/));
  });

  it('no port is opened for a Service with source ranges', async () => {
    const { service, path } = addService();
    expect(await violationsBy(`POST ${path}/actions/add_service`, tcp(81))).toEqual([]);
    settle(() => (service.hasSourceRanges = true));
    expect(await violationsBy(`POST ${path}/actions/add_service`, tcp(82))).toEqual(one(/opened port 82/));
  });
});

describe('retention', () => {
  it.for([
    { state: 'deleted', retain: undefined, isKept: false },
    { state: 'internal', retain: undefined, isKept: true },
    { state: 'deleted', retain: 'for ever', isKept: true },
    { state: 'deleted', retain: 2 * RACE_MS, isKept: true },
    { state: 'internal', retain: RACE_MS / 2, isKept: false },
  ] as const)('$state with retain $retain: kept is $isKept', async ({ state, retain, isKept }) => {
    const { service, path } = addService({ retain });
    settle(() => Object.assign(service, { state, leftAt: Date.now() }));
    expect(await violationsBy(`DELETE ${path}`)).toEqual(isKept ? one(/was to be kept/) : []);
  });

  it.for([true, false])('delete protection that is asked to be %s', async (protect) => {
    const { service, path } = addService({ protect: true });
    settle(() => (service.protect = protect));
    const violations = await violationsBy(`POST ${path}/actions/change_protection`, { delete: false });
    expect(violations).toEqual(protect ? one(/lifted a delete protection/) : []);
  });

  it('a load balancer that is kept must be emptied and marked', () => {
    const { service, id } = addService();
    Object.assign(service, { state: 'internal', leftAt: Date.now() });
    const ofBalancer = serviceDifferences(checker, []).filter((text) => text.includes(String(id)));
    expect(ofBalancer).toEqual([...one(/lacks lotse\/retained/), ...one(/still has listener 80/)]);
  });
});

describe('the target of a Node that cannot serve', () => {
  const four = () => ['a', 'b', 'c', 'd'].map((name) => addMember(name));
  const remove = (path: string, { serverId }: Member) =>
    violationsBy(`POST ${path}/actions/remove_target`, serverTarget(serverId));

  it('may leave, down to half of those that served', async () => {
    const members = four();
    const { path } = addService({}, members);
    const violations = [];
    for (const member of members.slice(0, 3)) {
      settle(() => (member.cordoned = true));
      violations.push(await remove(path, member));
    }
    expect(violations).toEqual([[], [], one(/left port 80 with 1 of the 4 targets that served/)]);
  });

  it('stays if it is the last', async () => {
    const member = addMember('a');
    const { path } = addService({ pods: {} }, [member]);
    expect(await remove(path, member)).toContainEqual(expect.stringMatching(/lost its last healthy target/));
  });

  it('stays under Local while the cordoned Node has a ready pod', async () => {
    const members = four();
    const { path } = addService({ pods: { a: 'ready', b: 'terminating', c: 'ready', d: 'ready' } }, members);
    settle(() => (members[0]!.cordoned = true));
    expect(await remove(path, members[1]!)).toEqual([]);
    expect(await remove(path, members[0]!)).toEqual(one(/^The live public target/));
  });
});

it('the power of a Node that has only just been Ready is not cut', async () => {
  const member = addMember('a');
  followPower({ ...checker, random: new Random(1, '') });
  settle(() => (sim.settings.actionMs = 60_000));
  member.ready = false;
  checker.observe();
  expect(await violationsBy(`POST /servers/${member.serverId}/actions/poweroff`)).toEqual(one(/only just been Ready/));
});

describe('a pool', () => {
  const labels = { 'hcloud/node-group': 'workers' };
  const create = (name: string) => violationsBy('POST /servers', { name, server_type: 'cx23', image: 1001, labels });
  beforeEach(() => void Object.assign(checker.intent.pool, { min: 1, image: 1001 }));

  it('has at most one server too many', async () => {
    expect([await create('a'), await create('b'), await create('c')]).toEqual([[], [], one(/server 3 of a pool of 1/)]);
  });

  it.for([
    { wasCordoned: true, isEmpty: true },
    { wasCordoned: true, isEmpty: false },
    { wasCordoned: false, isEmpty: true },
  ])('deletes only a drained server: %o', async (drain) => {
    await create('a');
    const member = addMember('a', sim.servers.get('a').id);
    settle(() => (member.pool = { pod: 'a', ...drain }));
    const violations = await violationsBy(`DELETE /servers/${member.serverId}`);
    expect(violations).toEqual(drain.wasCordoned && drain.isEmpty ? [] : one(/before it was drained/));
  });

  it("leaves another cluster's server alone", async () => {
    const violations = await violationsBy(`DELETE /servers/${checker.bystanders.serverId}`);
    expect(violations).toContainEqual(expect.stringMatching(/not the pool's/));
  });

  it('has not converged while a server is leaked', async () => {
    await create('workers-a');
    const { node } = addMember('workers-a', sim.servers.get('workers-a').id);
    expect(poolDifferences(checker, [node!])).toEqual([]);
    await create('workers-b');
    expect(poolDifferences(checker, [node!])).toContain('The pool has 2 servers instead of 1');
  });
});
