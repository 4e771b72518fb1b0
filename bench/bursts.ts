// What ends an outage, at rest and while 500 Nodes join. Then those Nodes leave together.
import { EXCLUDE_LABEL, isUninitialized } from '../plan/node/marks.js';
import { OPT_OUT } from '../plan/repair/marks.js';
import { median, seconds, type Arena } from './arena.js';
import type { Scene } from './scene.js';
import { usageOf } from './usage.js';

const SELECTOR = 'load-balancer.hetzner.cloud/node-selector';
const ENV = { HCLOUD_NETWORK_ROUTES_ENABLED: 'false', LOTSE_REPAIR: 'true', LOTSE_REPAIR_AFTER: '1s' };
const BURST = 500;
const ROUNDS_AT_REST = 3;
/** One for each round at rest, one for the burst, and enough others that no brake holds a removal or a repair back. */
const NODES_PER_ROLE = 10;

/** Each prepares an outage, and gives the function that starts it and resolves when Hetzner is asked to end it. */
type Outage = (arena: Arena, round: number) => Promise<() => Promise<void>>;

const failover: Outage = async (arena) => {
  const { kube, sim } = arena.stack;
  const { name } = sim.servers.get(sim.floatingIps.list()[0]?.server ?? 0);
  await arena.quiet();
  // Not Ready would also start a repair.
  return () => untilRequest(arena, '/floating_ips/*/actions/assign', () => kube.deleteNode(name));
};

const targetLeaves: Outage = (arena, round) => {
  const exclude = (): Promise<unknown> =>
    arena.stack.kube.patchNode(`target-${round}`, { metadata: { labels: { [EXCLUDE_LABEL]: 'true' } } });
  return Promise.resolve(() => untilRequest(arena, '*/remove_target', exclude));
};

/** From the moment at which Hetzner accepts a repair's power-off. */
const powerOn: Outage = async (arena, round) => {
  const { kube, sim } = arena.stack;
  const powerOff = sim.faults.hold({ path: '*/poweroff' });
  await kube.setReady(`spare-${round}`, 'Unknown');
  await arena.until('a power-off', () => powerOff.hits > 0, 50);
  return () => untilRequest(arena, '*/poweron', () => powerOff.clear());
};

async function untilRequest(arena: Arena, path: string, cause: () => unknown): Promise<void> {
  const count = (): number => arena.stack.sim.log.writes({ path }).length;
  const before = count();
  await cause();
  await arena.until(`a request to ${path}`, () => count() > before, 10);
}

/** The seconds that each of the three takes, all at once. `meanwhile` starts the load under which they are timed. */
async function timeOutages(arena: Arena, round: number, meanwhile?: () => Promise<void>): Promise<number[]> {
  const starts = [await failover(arena, round), await targetLeaves(arena, round), await powerOn(arena, round)];
  await meanwhile?.();
  const times = await Promise.all(starts.map(seconds));
  await arena.until('the server to run', () => arena.stack.sim.servers.get(`spare-${round}`).status === 'running', 50);
  await arena.stack.kube.setReady(`spare-${round}`, true);
  return times;
}

export async function outagesInBurst({ arena, contender, sized }: Scene): Promise<Record<string, number>> {
  const { kube, sim } = arena.stack;
  await arena.warmUp(contender, ENV);
  for (const role of ['holder', 'target', 'spare'])
    await arena.join(arena.addServers(role, NODES_PER_ROLE), () => ({ labels: { role } }));
  await kube.createService('web', { annotations: { [SELECTOR]: 'role=target' } });
  await kube.createService('dns', { annotations: { [SELECTOR]: 'role=holder', 'lotse/floating-ip': 'auto' } });
  await arena.until(
    'addresses',
    () => arena.seen.services.all.filter(({ ingress }) => ingress.length > 0).length === 2,
  );

  const rounds: number[][] = [];
  for (let round = 0; round < ROUNDS_AT_REST; round++) rounds.push(await timeOutages(arena, round));
  const [failoverAtRest = NaN, targetAtRest = NaN, powerOnAtRest = NaN] = [0, 1, 2].map((index) =>
    median(rounds.map((times) => times[index] ?? NaN)),
  );

  const names = arena.addServers('burst', sized(BURST));
  const initialised = (): number =>
    arena.seen.nodes.all.filter((node) => node.name.startsWith('burst') && !isUninitialized(node)).length;
  let joining = Promise.resolve(0);
  const [failoverInBurst = NaN, targetInBurst = NaN, powerOnInBurst = NaN] = await timeOutages(
    arena,
    ROUNDS_AT_REST,
    () => {
      joining = seconds(() => arena.join(names, () => ({ annotations: { [OPT_OUT]: 'false' } })));
      return arena.until('the burst to be under way', () => initialised() >= names.length / 10, 20);
    },
  );
  const burstJoin = await joining;
  await arena.quiet();
  sim.log.clear();
  return { failoverAtRest, failoverInBurst, targetAtRest, targetInBurst, powerOnAtRest, powerOnInBurst, burstJoin };
}

/** The servers are deleted, and Kubernetes then calls their Nodes not Ready. */
export async function burstLeaves({ arena, contender }: Scene): Promise<Record<string, number>> {
  const { kube, sim } = arena.stack;
  const leaving = sim.servers.list().filter(({ name }) => name.startsWith('burst'));
  arena.startCounting();
  for (const { id } of leaving) sim.servers.remove(id);
  const leave = await seconds(async () => {
    for (const { name } of leaving) await kube.setReady(name, 'Unknown');
    await arena.until('the Nodes to go', () => leaving.every(({ name }) => !arena.seen.nodes.get(name)), 100);
  });
  await arena.quiet();
  const confirmed = new Set(sim.log.requests({ when: ({ status }) => status === 404 }).map(({ path }) => path));
  const unconfirmed = leaving.find(({ id }) => !confirmed.has(`/servers/${id}`));
  if (unconfirmed) throw new Error(`Node ${unconfirmed.name} was deleted although nobody asked for its server by ID`);
  return { leave, leaveRequests: arena.requests / leaving.length, burstPeak: usageOf(contender.process.pid).peak };
}
