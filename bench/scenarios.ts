import { setTimeout as sleep } from 'node:timers/promises';
import type { NodeOptions } from '../scripts/stack/manifests.js';
import { INSTANT, median, REALISTIC, seconds, type Arena } from './arena.js';
import type { Contender } from './contender.js';
import { usageOf } from './usage.js';

/** Figures by name, each name ending in its unit. */
export type Figures = Record<string, number>;
type Scenario = (arena: Arena, contender: Contender) => Promise<Figures>;

const SELECTOR = 'load-balancer.hetzner.cloud/node-selector';
/** Lotse's default sweep interval, so that the window holds exactly one sweep. */
const IDLE_SECONDS = 180;

const withPodRange = (index: number): NodeOptions => ({ podCIDR: `10.244.${index}.0/24` });

async function oneNode(arena: Arena, contender: Contender): Promise<Figures> {
  arena.pace(REALISTIC);
  await arena.warmUp(contender);
  const times: number[] = [];
  for (let index = 0; index < 9; index++) {
    // Each server is new, so no cache can know it.
    const names = arena.addServers(`single-${index}`, 1);
    times.push(await seconds(() => arena.join(names, () => withPodRange(index))));
    await sleep(1000);
  }
  return { 'one Node until untainted, ms': median(times) * 1000 };
}

async function hundredNodes(arena: Arena, contender: Contender): Promise<Figures> {
  arena.pace(REALISTIC);
  await arena.warmUp(contender);
  const names = arena.addServers('node', 100);
  arena.startCounting();
  const untainted = await seconds(() => arena.join(names, withPodRange));
  const routed = await seconds(() => arena.until('100 routes', () => arena.routes === 100, 50));
  await arena.quiet();
  return {
    '100 Nodes until untainted, s': untainted,
    '100 Nodes until routed, s': untainted + routed,
    'requests a route, look-ups included': arena.requests / 100,
  };
}

async function oneLoadBalancer(arena: Arena, contender: Contender): Promise<Figures> {
  arena.pace(REALISTIC);
  await arena.warmUp(contender);
  await arena.join(arena.addServers('node', 25));
  await arena.quiet();
  arena.startCounting();
  const time = await seconds(async () => {
    await arena.stack.kube.createService('web', { ports: [80, 443] });
    await arena.until('an address', () => Boolean(arena.seen.services.get('default/web')?.ingress.length));
  });
  await arena.quiet();
  const [{ targets, services } = { targets: [], services: [] }] = arena.stack.sim.loadBalancers.list();
  if (targets.length !== 25 || services.length !== 2) throw new Error('The load balancer is not whole');
  return { 'load balancer with 25 targets, s': time, 'load balancer with 25 targets, requests': arena.requests };
}

/** 100 routed Nodes, and 20 load balancers with 2 ports that each take 10 of them. The controller then runs anew. */
async function convergeFleet(arena: Arena, contender: Contender): Promise<void> {
  const { kube, sim } = arena.stack;
  arena.pace(INSTANT);
  await contender.start();
  await arena.join(arena.addServers('node', 100), (index) => ({
    ...withPodRange(index),
    labels: index < 10 ? { edge: 'true' } : undefined,
  }));
  for (let index = 0; index < 20; index++)
    await kube.createService(`web-${index}`, { ports: [80, 443], annotations: { [SELECTOR]: 'edge' } });
  const isServed = (): boolean => arena.seen.services.all.filter(({ ingress }) => ingress.length > 0).length === 20;
  const isRouted = (): boolean =>
    arena.seen.nodes.all.every(({ networkUnavailable }) => networkUnavailable?.status === 'False');
  await arena.until(
    'the fleet',
    () => isServed() && isRouted() && sim.loadBalancers.list().every(({ targets }) => targets.length === 10),
    200,
  );
  await arena.quiet();
  await contender.process.stop();

  arena.pace(REALISTIC);
  arena.startCounting();
  await contender.start();
  await arena.until('the first look', () => sim.log.requests({ path: '/load_balancers' }).length > 0, 50);
  await arena.quiet();
}

async function fleet(arena: Arena, contender: Contender): Promise<Figures> {
  const { sim } = arena.stack;
  await convergeFleet(arena, contender);
  const restart = { 'restart, requests': arena.requests, 'restart, writes': sim.log.writes().length };

  // By now no cache is fresh.
  await sleep(10_000);
  const names = arena.addServers('late', 1);
  arena.startCounting();
  const time = await seconds(async () => {
    await arena.join(names, () => ({ labels: { edge: 'true' } }));
    await arena.until('20 new targets', () => sim.log.effects({ path: '*/add_target' }).length === 20);
  });
  await arena.quiet();
  // A target serves when its action has ended.
  return {
    ...restart,
    'a Node joins 20 load balancers, s': time + REALISTIC.actionMs / 1000,
    'a Node joins 20 load balancers, requests': arena.requests,
  };
}

async function idle(arena: Arena, contender: Contender): Promise<Figures> {
  await convergeFleet(arena, contender);
  arena.startCounting();
  const before = usageOf(contender.process.pid);
  // Kubelets report every five minutes if nothing changes.
  for (let beat = 0; beat < 60; beat++)
    await Promise.all([arena.stack.kube.heartbeat(`node-${beat}`), sleep((IDLE_SECONDS * 1000) / 60)]);
  const after = usageOf(contender.process.pid);
  return {
    'idle, requests an hour': (arena.requests * 3600) / IDLE_SECONDS,
    'idle, % of a core': ((after.cpuSeconds - before.cpuSeconds) / IDLE_SECONDS) * 100,
    'idle at 100 Nodes, MB': after.megabytes,
  };
}

async function recovery(arena: Arena, contender: Contender): Promise<Figures> {
  const { log } = arena.stack.sim;
  const routesAdded = (): number => log.effects({ path: '*/add_route' }).length;
  arena.pace(REALISTIC);
  await arena.warmUp(contender);
  await arena.join(arena.addServers('node', 10), withPodRange);
  await arena.until('a few routes', () => routesAdded() >= 3);
  await contender.process.kill();
  const before = routesAdded();
  const time = await seconds(async () => {
    await contender.start();
    await arena.until('the next route', () => routesAdded() > before);
  });
  return { 'work resumes after kill -9, s': time };
}

function withoutRoutes(count: number): Scenario {
  return async (arena, contender) => {
    arena.pace(REALISTIC);
    await arena.warmUp(contender, { HCLOUD_NETWORK_ROUTES_ENABLED: 'false' });
    const names = arena.addServers('node', count);
    arena.startCounting();
    const time = await seconds(() => arena.join(names));
    await arena.quiet();
    return {
      [`${count} Nodes without routes, s`]: time,
      [`${count} Nodes just joined, MB`]: usageOf(contender.process.pid).megabytes,
    };
  };
}

export const scenarios: Record<string, Scenario> = {
  'one-node': oneNode,
  routes: hundredNodes,
  'load-balancer': oneLoadBalancer,
  fleet,
  idle,
  recovery,
  hundred: withoutRoutes(100),
  thousand: withoutRoutes(1000),
};
