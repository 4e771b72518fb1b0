// What the look-ups conclude and cost, against the simulator.
import { pino } from 'pino';
import { afterEach, beforeEach, expect, test } from 'vitest';
import type { Clients } from '../../activities/context.js';
import { findMachine } from '../../activities/node/find-machine.js';
import { confirmProject, isProjectConfirmed } from '../../activities/project-check.js';
import { Project } from '../../hetzner/project.js';
import { Transport } from '../../hetzner/transport.js';
import type { Node, Service } from '../../kube/objects.js';
import { Cached } from '../../lib/cached.js';
import { monotonicNow } from '../../lib/time.js';
import { addressCondition } from '../../plan/service/address/record.js';
import { startSimulator, type Simulator } from '../../simulator/index.js';
import { policy as balancerPolicy, service } from '../plan/load-balancer/fixtures.js';
import { newNode, node, policy, withNodeIp } from '../plan/node/fixtures.js';

let sim: Simulator;
beforeEach(async () => void (sim = await startSimulator()));
afterEach(() => sim.close());

/** As after a restart. */
function start(nodes: Node[], services: Service[] = []): Clients {
  const transport = new Transport(sim.cloudUrl, sim.token, pino({ enabled: false }));
  const project = new Project(transport, { listServersOnBursts: true });
  const startedAt = monotonicNow();
  const cluster = {
    nodes: { all: nodes, arrivedAt: () => startedAt },
    services: { all: services },
    id: new Cached(() => Promise.resolve('us')),
  };
  const controllers = {
    nodes: policy(),
    routes: { clusterCidr: '10.244.0.0/16' },
    loadBalancers: balancerPolicy,
    cacheMaxAge: 60_000,
    sweepInterval: 180_000,
  };
  return { cluster, controllers, project: () => project } as unknown as Clients;
}

const requests = () => sim.log.requests().length;
const lost = (changes: Partial<Node> = {}) => node({ name: 'old', providerId: 'hcloud://404', ...changes });
const joining = newNode();

test('the first Node of a new cluster costs one request', async () => {
  const { id } = sim.servers.add({ name: joining.name });
  expect(await findMachine(start([joining], [service()]), joining, false)).toMatchObject({ machine: { id } });
  expect(requests()).toBe(1);
});

test("a sweep's listing answers for every Node, with or without a provider ID or a server", async () => {
  const bare = (name: string) => node({ name, providerId: undefined, podCidrs: ['10.244.1.0/24'] });
  const [first, second] = [sim.servers.add({ name: 'a' }), sim.servers.add({ name: 'b' })];
  const nodes = [node({ providerId: `hcloud://${first.id}` }), bare('b'), bare('elsewhere')];
  const clients = start(nodes);
  await clients.project().servers.all(monotonicNow());
  expect(await Promise.all(nodes.map((one) => findMachine(clients, one, false)))).toMatchObject([
    { machine: { id: first.id } },
    { machine: { id: second.id } },
    undefined,
  ]);
  expect(await confirmProject(clients)).toBe(true);
  expect(requests()).toBe(1);
});

test('a namesake is not taken although no Node is Ready', async () => {
  sim.servers.add({ name: joining.name });
  const clients = start([lost({ ready: false }), joining]);
  expect(await findMachine(clients, joining, false)).toMatchObject({ problem: { reason: 'ProjectUnconfirmed' } });
  expect(await confirmProject(clients)).toBe(false);
});

test("another project's namesake gets no route", async () => {
  sim.servers.add({ name: 'bare' });
  const bare = node({ name: 'bare', providerId: undefined, podCidrs: ['10.244.1.0/24'] });
  expect(await findMachine(start([lost(), bare]), bare, false)).toBeUndefined();
});

test('after a restore, a load balancer vouches for the project', async () => {
  const { id } = sim.servers.add({ name: joining.name });
  sim.loadBalancers.add({ name: 'front', labels: { 'lotse/cluster': 'us' } });
  const clients = start([lost(), joining]);
  expect(await findMachine(clients, joining, false)).toMatchObject({ machine: { id } });
  expect(await findMachine(clients, lost(), false)).toMatchObject({
    problem: { severity: 'blocked', message: expect.stringMatching(/kubectl delete node old.*restart its kubelet/) },
  });
});

test('the proof outlasts the only load balancer, but not a restart', async () => {
  const web = service({}, { ingress: [{ ip: '192.0.2.1' }] });
  const { id } = sim.loadBalancers.add({ name: 'front', labels: { 'hcloud-ccm/service-uid': web.uid } });
  const clients = start([], [web]);
  expect(await confirmProject(clients)).toBe(true);
  sim.loadBalancers.remove(id);
  await clients.project().loadBalancers.reload(id);
  expect(isProjectConfirmed(clients)).toBe(true);
  expect(await confirmProject(start([], [web]))).toBe(false);
});

test('a Floating or failover IP in a status is no sign of a missing load balancer', () => {
  const ingress = [{ ip: '198.51.100.9' }];
  const asked = { 'lotse/failover-ip': '198.51.100.9' };
  const isConfirmedWith = (one: Service) => isProjectConfirmed(start([], [one]));
  expect(isConfirmedWith(service(asked, { ingress, conditions: [addressCondition({ addresses: ingress })] }))).toBe(
    true,
  );
  expect(isConfirmedWith(service({ ...asked, 'lotse/address-follows': 'metallb' }, { ingress }))).toBe(true);
  // Until the address is accepted, the status is that of a load balancer.
  expect(isConfirmedWith(service(asked, { ingress }))).toBe(false);
});

test("a Robot back-off does not hide a Cloud Node's own problem", async () => {
  const hold = { cause: 'Robot is rate limited', until: Date.now() + 3_600_000 };
  const robot = {
    snapshot: () => Promise.resolve({ listedAt: 0, hold }),
    ask: () => Promise.resolve({ kind: 'unknown' as const, wait: hold }),
  };
  const { id } = sim.servers.add({ name: 'taken', ipv4: '203.0.113.50' });
  const find = async (subject: Node, ...others: Node[]) => {
    const clients = { ...start([subject, ...others]), robot };
    await clients.project().servers.all(monotonicNow());
    return findMachine(clients, subject, false);
  };
  const problem = (severity: string, text: RegExp) => ({ problem: { severity, message: expect.stringMatching(text) } });

  expect(await find(newNode({ name: 'taken' }), lost({ providerId: `hcloud://${id}` }))).toMatchObject(
    problem('failed', /already belongs to Node old/),
  );
  expect(await find(joining)).toMatchObject(problem('waiting', /rate limited.*No Cloud server is named "worker-1"/));
  expect(await find(newNode(withNodeIp('203.0.113.50')))).toMatchObject(
    problem('waiting', new RegExp(`rate limited.*lotse/server=hcloud://${id}`)),
  );
});
