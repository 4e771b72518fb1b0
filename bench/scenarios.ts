import { setTimeout as sleep } from 'node:timers/promises';
import type { NodeOptions, ServiceOptions } from '../testkit/stack/manifests.js';
import { INSTANT, median, REALISTIC, seconds, type Arena } from './arena.js';
import { burstLeaves, outagesInBurst } from './bursts.js';
import type { Role } from './contender.js';
import { pools } from './pools.js';
import type { Scene } from './scene.js';
import type { Figures } from './table.js';
import { usageOf } from './usage.js';

export interface Stage {
  run: (scene: Scene) => Promise<Figures>;
  /** Who lacks the feature, or would take many times as long as the whole run. */
  without?: Role[];
  /** The controllers go through it at the same time, and not in turn. */
  together?: boolean;
}

const SELECTOR = 'load-balancer.hetzner.cloud/node-selector';
const TYPE = 'load-balancer.hetzner.cloud/type';
const ROUTES_OFF = { HCLOUD_NETWORK_ROUTES_ENABLED: 'false' };
/** Lotse's default sweep interval, so that the window holds exactly one sweep. */
const IDLE_SECONDS = 180;

const withPodRange = (index: number): NodeOptions => ({ podCIDR: `10.244.${index}.0/24` });

async function oneNode({ arena, contender }: Scene): Promise<Figures> {
  await arena.warmUp(contender);
  const times: number[] = [];
  for (let index = 0; index < 9; index++) {
    // Each server is new, so no cache can know it.
    const names = arena.addServers(`single-${index}`, 1);
    times.push(await seconds(() => arena.join(names, () => withPodRange(index))));
    await sleep(1000);
  }
  return { oneNode: median(times) * 1000 };
}

async function oneLoadBalancer({ arena, sized }: Scene): Promise<Figures> {
  await arena.join(arena.addServers('node', sized(25 - arena.seen.nodes.all.length)));
  await arena.until('the routes', () => arena.routes === 9, 50);
  await arena.quiet();
  arena.startCounting();
  const balancer = await seconds(() => serve(arena, 1, arena.seen.nodes.all.length));
  await arena.quiet();
  return { balancer, balancerRequests: arena.requests };
}

/** Creates Services with 2 ports, and waits until each has an address and a whole load balancer. */
async function serve(
  arena: Arena,
  count: number,
  targets: number,
  annotations?: ServiceOptions['annotations'],
): Promise<void> {
  const { kube, sim } = arena.stack;
  for (let index = 0; index < count; index++)
    await kube.createService(`web-${index}`, { ports: [80, 443], annotations });
  await arena.until(
    'addresses',
    () => arena.seen.services.all.filter(({ ingress }) => ingress.length > 0).length === count,
  );
  const isWhole = (): boolean =>
    sim.loadBalancers.list().every((one) => one.targets.length === targets && one.services.length === 2);
  await arena.until('whole load balancers', isWhole, 100);
}

async function recovery({ arena, contender, sized }: Scene): Promise<Figures> {
  // A load balancer would give a restarted controller other work to do first.
  await arena.removeServices();
  const times: number[] = [];
  for (let round = 0; round < sized(3); round++) {
    const first = arena.routes;
    await arena.join(arena.addServers(`crash-${round}`, 6), (index) => withPodRange(first + index));
    await arena.until('a few routes', () => arena.routes >= first + 3);
    await contender.process.kill();
    const before = arena.routes;
    const resume = async (): Promise<void> => {
      await contender.start();
      await arena.until('the next route', () => arena.routes > before);
    };
    times.push(await seconds(resume));
    await arena.until('the other routes', () => arena.routes === first + 6, 50);
  }
  return { resume: median(times) };
}

async function joinWithoutRoutes({ arena, contender, sized }: Scene, count: number): Promise<number> {
  await arena.warmUp(contender, ROUTES_OFF);
  const names = arena.addServers('node', sized(count));
  arena.startCounting();
  const time = await seconds(() => arena.join(names));
  await arena.quiet();
  return time;
}

async function hundredNodes(scene: Scene): Promise<Figures> {
  const hundred = await joinWithoutRoutes(scene, 100);
  return { hundred, hundredMemory: usageOf(scene.contender.process.pid).resident };
}

async function thousandNodes(scene: Scene): Promise<Figures> {
  const thousand = await joinWithoutRoutes(scene, 1000);
  return { thousand, thousandPeak: usageOf(scene.contender.process.pid).peak };
}

async function createServices({ arena, sized }: Scene, count: number): Promise<[time: number, requests: number]> {
  await arena.removeServices();
  arena.startCounting();
  const time = await seconds(() => serve(arena, sized(count), sized(100), { [TYPE]: 'lb31' }));
  await arena.quiet();
  return [time, arena.requests];
}

async function twentyServices(scene: Scene): Promise<Figures> {
  const [fewServices, fewServicesRequests] = await createServices(scene, 20);
  return { fewServices, fewServicesRequests };
}

async function twoHundredServices(scene: Scene): Promise<Figures> {
  const [manyServices, manyServicesRequests] = await createServices(scene, 200);
  return { manyServices, manyServicesRequests };
}

/** Leaves 100 routed Nodes, and 20 load balancers that each take 10 of them. */
async function buildFleet({ arena, contender, sized }: Scene): Promise<Figures> {
  await arena.warmUp(contender);
  const names = arena.addServers('node', sized(100));
  const options = (index: number): NodeOptions => ({
    ...withPodRange(index),
    labels: index < sized(10) ? { edge: 'true' } : undefined,
  });
  arena.startCounting();
  const untainted = await seconds(() => arena.join(names, options));
  const routed = untainted + (await seconds(() => arena.until('the routes', () => arena.routes === names.length, 50)));
  await arena.quiet();
  const figures = {
    untainted,
    routed,
    routeRequests: arena.requests / names.length,
    peak: usageOf(contender.process.pid).peak,
  };

  arena.pace(INSTANT);
  await serve(arena, sized(20), sized(10), { [SELECTOR]: 'edge' });
  await arena.quiet();
  arena.pace(REALISTIC);
  return figures;
}

async function idle({ arena, contender, sized }: Scene): Promise<Figures> {
  await arena.holdLease();
  const standby = await contender.startStandby();
  try {
    // It checks its token first.
    const asked = arena.requests;
    await arena.until('the standby to start', () => arena.requests > asked, 100);
    await arena.quiet();
    // Kubelets report every five minutes if nothing changes.
    const rest = async (): Promise<void> => {
      for (let beat = 0; beat < sized(60); beat++)
        await Promise.all([arena.stack.kube.heartbeat(`node-${beat}`), sleep((IDLE_SECONDS * 1000) / 60)]);
    };
    // The window must not hold the clean-up after the set-up, and must hold what Temporal does after five idle minutes.
    await rest();
    arena.startCounting();
    const before = usageOf(contender.process.pid);
    const window = await seconds(rest);
    const after = usageOf(contender.process.pid);
    return {
      idleRequests: (arena.requests * 3600) / window,
      idleCpu: ((after.cpuSeconds - before.cpuSeconds) / window) * 100,
      idleResident: after.resident,
      idleAnonymous: after.anonymous,
      standby: usageOf(standby.pid).resident,
    };
  } finally {
    await standby.close();
  }
}

async function restartAndGrow({ arena, contender, sized }: Scene): Promise<Figures> {
  const { log } = arena.stack.sim;
  await contender.process.stop();
  arena.startCounting();
  await contender.start();
  await arena.until('the first look', () => log.requests({ path: '/load_balancers' }).length > 0, 50);
  await arena.quiet();
  const restart = { restartRequests: arena.requests, restartWrites: log.writes().length };

  // By then no cache is fresh.
  await sleep(sized(10) * 1000);
  const names = arena.addServers('late', 1);
  arena.startCounting();
  const time = await seconds(async () => {
    await arena.join(names, () => ({ labels: { edge: 'true' } }));
    await arena.until('the new targets', () => log.effects({ path: '*/add_target' }).length === sized(20));
  });
  await arena.quiet();
  // A target serves when its action has ended.
  return { ...restart, lateNode: time + REALISTIC.actionMs / 1000, lateNodeRequests: arena.requests };
}

/** Each stage goes on from the scene that the one before has left. */
export const scenarios: Record<string, Stage[]> = {
  small: [{ run: oneNode }, { run: oneLoadBalancer }, { run: recovery }],
  fleet: [{ run: buildFleet }, { run: idle, together: true }, { run: restartAndGrow }],
  thousand: [{ run: thousandNodes, without: ['peer', 'release'] }],
  hundred: [
    { run: hundredNodes },
    { run: twentyServices, without: ['peer'] },
    { run: twoHundredServices, without: ['peer'] },
  ],
  bursts: [outagesInBurst, burstLeaves].map((run) => ({ run, without: ['peer', 'release'] })),
  pools: [{ run: pools, without: ['peer', 'release'] }],
};
