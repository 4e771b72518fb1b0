// What the load balancer planner is shown, against the simulator.
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import type { Clients } from '../../activities/context.js';
import { Observer } from '../../activities/service/observe.js';
import { Project } from '../../hetzner/project.js';
import { Transport } from '../../hetzner/transport.js';
import { Cached } from '../../lib/cached.js';
import { startSimulator, type Simulator } from '../../simulator/index.js';
import { node, policy, service } from '../plan/load-balancer/fixtures.js';

const listing = { path: '/load_balancers', times: 1 };

/** Loads a Service. Its load balancer is read at once, and `spoil`'s listing comes while a server is still looked up. */
async function loadBesideListing(spoil: (sim: Simulator, id: number) => unknown) {
  const sim = await startSimulator();
  onTestFinished(() => sim.close());
  const { id } = sim.loadBalancers.add({ name: 'front' });
  const server = sim.servers.add({ name: 'n1' });
  const project = new Project(new Transport(sim.cloudUrl, sim.token, pino({ enabled: false })), {});
  const web = service({}, { record: { loadBalancer: id } });
  const cluster = {
    nodes: { all: [node(server.id)] },
    services: { all: [web], get: () => web },
    kubeSystem: new Map(),
    id: new Cached(() => Promise.resolve('us')),
  };
  const observer = new Observer({ cluster, controllers: {}, project: () => project } as unknown as Clients, policy);
  await Promise.all([project.loadBalancers.all(1), project.loadBalancerTypes.get(1), project.locations.get(1)]);

  const lookUp = sim.faults.hold({ path: '/servers*' });
  const loading = observer.load(observer.spec(web.key)!, 1);
  await lookUp.reached;
  spoil(sim, id);
  project.loadBalancers.expire(id);
  await project.loadBalancers.all(Date.now());
  expect(observer.world.loadBalancers).toEqual([]);
  lookUp.clear();
  await loading;
  return observer.world.loadBalancers.map(({ name }) => name);
}

test("a recorded load balancer is not absent because another activity's listing has missed it", async () => {
  expect(await loadBesideListing((sim, id) => sim.faults.hideFromList(listing, id))).toEqual(['front']);
});

test('nor because that listing could not be read', async () => {
  const spoil = (sim: Simulator) => sim.faults.editReply(listing, (body) => (body.load_balancers[0].targets = 'none'));
  await expect(loadBesideListing(spoil)).rejects.toThrow(/targets/);
});
