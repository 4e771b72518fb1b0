// A pool fills from nothing, and is then rebuilt with a new image.
import { groupsFile, poolEnv, serversOfPool, setGroups } from '../testkit/pools/groups.js';
import { startKubelets } from '../testkit/pools/kubelets.js';
import { seconds, type Arena } from './arena.js';
import type { Scene } from './scene.js';

const REBUILT = 10;

interface Cost {
  time: number;
  /** Without the polls of actions. There are no routes and no targets to wait for. */
  requests: number;
}

async function costOf(arena: Arena, pool: object, isDone: () => boolean): Promise<Cost> {
  arena.startCounting();
  const time = await seconds(async () => {
    await setGroups(arena.stack, groupsFile(pool));
    await arena.until('the pool', isDone, 100);
  });
  await arena.quiet();
  return { time, requests: arena.stack.sim.log.requests().filter(({ path }) => path !== '/actions').length };
}

function fill(arena: Arena, name: string, size: number): Promise<Cost> {
  const joined = (): number => serversOfPool(arena.stack, name).filter(({ labels }) => 'lotse/joined' in labels).length;
  return costOf(arena, { name, min: size, max: size }, () => joined() === size);
}

export async function pools({ arena, contender, sized }: Scene): Promise<Record<string, number>> {
  const { stack } = arena;
  const stopKubelets = startKubelets(stack, { hasPodRange: false });
  await arena.warmUp(contender, { ...poolEnv, HCLOUD_NETWORK_ROUTES_ENABLED: 'false', LOTSE_SWEEP_INTERVAL: '1h' });
  await arena.join(arena.addServers('control-plane', 1));

  const size = sized(REBUILT);
  const small = await fill(arena, 'small', size);
  const image = stack.sim.fleet.addSnapshot().id;
  const oldNodes = new Set(arena.seen.nodes.all.map(({ uid }) => uid));
  const isRebuilt = (): boolean =>
    arena.seen.nodes.all.filter(({ uid, providerId }) => providerId && !oldNodes.has(uid)).length === size;
  const rebuilt = await costOf(arena, { name: 'small', min: size, max: size, image, rollout: 'rebuild' }, isRebuilt);
  const large = await fill(arena, 'large', 10 * size);
  await stopKubelets();

  return {
    smallPool: small.time,
    smallPoolRequests: small.requests,
    largePool: large.time,
    largePoolRequests: large.requests,
    requestsPerCreation: small.requests / size,
    requestsPerRebuild: rebuilt.requests / size,
  };
}
