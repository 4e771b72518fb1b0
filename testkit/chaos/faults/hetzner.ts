// Faults that stop no process. Each kind strikes again and again, beside all others.
import type { Fault, FaultMatch, Probe, Simulator } from '../../../simulator/index.js';
import { leaderOf } from '../replicas.js';
import { addressWrite, powerAction, type FaultContext, type FaultKind, type Match } from './fault.js';

const cloud: Match = ({ api }) => api === 'cloud';
const read: Match = (request) => cloud(request) && request.method === 'GET';
const write: Match = (request) => cloud(request) && request.method !== 'GET';
const effect: Match = (request) => cloud(request) && request.tookEffect;
const robot: Match = ({ api }) => api === 'robot';
/** A search by name or label fits one page, which nothing can shift. */
const listing =
  (path: string): Match =>
  (request) =>
    read(request) && request.path === path && !request.query.name && !request.query.label_selector;

interface Injection {
  /** It hits one in so many of the requests that match. These odds are what leaves Lotse room to work. */
  oneIn: number;
  of: Match;
  /** At times it hits three in a row, which outlasts the client's own retries. */
  bursts?: boolean;
  /** How long at most it goes on after the hit. */
  lastsMs?: number;
  arm: (faults: Simulator['faults'], match: FaultMatch, context: FaultContext) => Fault;
}

/** A fault in the simulator, which waits for a request to hit. */
function injected(name: string, { oneIn, of, bursts, lastsMs = 0, arm }: Injection): FaultKind {
  async function strike(context: FaultContext, isFirst: boolean): Promise<boolean> {
    const { stack, random, nap, end } = context;
    const times = bursts && random.oneIn(15) ? 3 : 1;
    const when: Match = (request) => of(request) && (isFirst || fault.hits > 0 || random.oneIn(oneIn));
    const fault: Fault = arm(stack.sim.faults, { when, times }, context);
    await Promise.race([fault.reached, end]);
    await nap(times > 1 ? 1000 : random.below(lastsMs + 1));
    fault.clear();
    return fault.hits > 0;
  }
  return { name, strike };
}

/** Health checks fail for longer than the Services' `lotse/change-timeout`. */
function failing(
  name: string,
  restMs: number,
  choose: (context: FaultContext) => (probe: Probe) => boolean,
): FaultKind {
  async function strike(context: FaultContext): Promise<boolean> {
    const fails = choose(context);
    const met = new Set<Probe['ip']>();
    const fault = context.stack.sim.loadBalancers.failChecks((probe) => fails(probe) && !!met.add(probe.ip));
    await context.nap(8000);
    fault.clear();
    return met.size > 0;
  }
  return { name, restMs, strike };
}

export const requestFaults: FaultKind[] = [
  injected('429', {
    oneIn: 80,
    of: cloud,
    bursts: true,
    arm(faults, match, { stack }) {
      const fault = faults.error(match, { status: 429 });
      // Another tool has just spent the budget.
      void fault.reached.then(() => stack.sim.budget.set({ remaining: 0 }));
      return fault;
    },
  }),
  injected('5xx to a read', {
    oneIn: 7,
    of: read,
    bursts: true,
    arm: (faults, match, { random }) =>
      faults.error(match, { status: random.pick([500, 502, 503, 504]), envelope: random.oneIn(2) }),
  }),
  injected('5xx to a write', {
    oneIn: 25,
    of: write,
    bursts: true,
    arm: (faults, match) => faults.error(match, { status: 503 }),
  }),
  injected('write meets a lock', {
    oneIn: 6,
    of: write,
    arm: (faults, match) => faults.error(match, { status: 423, code: 'locked' }),
  }),
  injected('5xx to a write that took effect', {
    oneIn: 20,
    of: effect,
    arm: (faults, match) => faults.error(match, { status: 504 }, 'after'),
  }),
  injected('lost reply to a write that took effect', {
    oneIn: 20,
    of: effect,
    arm: (faults, match) => faults.drop(match, 'after'),
  }),
  injected('cut connection in a read', {
    oneIn: 8,
    of: read,
    bursts: true,
    arm: (faults, match) => faults.drop(match),
  }),
  injected('cut connection in a write', { oneIn: 25, of: write, arm: (faults, match) => faults.drop(match) }),
  injected('late reply to a read', {
    oneIn: 4,
    of: read,
    lastsMs: 300,
    arm: (faults, match) => faults.hold(match, 'after'),
  }),
  injected('write arrives late', { oneIn: 4, of: write, lastsMs: 400, arm: (faults, match) => faults.hold(match) }),
  injected('late reply to a write', {
    oneIn: 4,
    of: effect,
    lastsMs: 400,
    arm: (faults, match) => faults.hold(match, 'after'),
  }),
  injected('404 from a gateway', {
    oneIn: 50,
    of: read,
    arm: (faults, match) => faults.error(match, { status: 404, envelope: false }),
  }),
  injected('failed action', { oneIn: 25, of: write, bursts: true, arm: (faults, match) => faults.failAction(match) }),
  injected('slow action', { oneIn: 6, of: write, lastsMs: 800, arm: (faults, match) => faults.stallAction(match) }),
  injected('list shifts between pages', { oneIn: 2, of: cloud, arm: (faults, match) => faults.shiftList(match) }),
  injected('list misses a live server', {
    oneIn: 2,
    of: listing('/servers'),
    arm: (faults, match, { intent, random }) =>
      faults.hideFromList(match, random.pick(intent.living.filter(({ kind }) => kind === 'cloud'))?.serverId ?? 0),
  }),
  injected('list misses a live load balancer', {
    oneIn: 3,
    of: listing('/load_balancers'),
    arm: (faults, match, { stack, random }) =>
      faults.hideFromList(match, random.pick(stack.sim.loadBalancers.list())?.id ?? 0),
  }),
];

/** Lotse must count such a record as neither known nor gone. */
function unreadable(kind: 'server' | 'load_balancer'): FaultKind {
  return injected(`unreadable ${kind.replace('_', ' ')} in a list`, {
    oneIn: 8,
    of: listing(`/${kind}s`),
    arm: (faults, match, { random }) =>
      faults.editReply(match, (body: Record<string, object[]>) => {
        Object.assign(random.pick(body[`${kind}s`] ?? []) ?? {}, { private_net: 'none' });
      }),
  });
}

export const rareFaults: FaultKind[] = [
  unreadable('server'),
  unreadable('load_balancer'),
  injected("list's next page does not advance", {
    oneIn: 20,
    of: listing('/servers'),
    arm: (faults, match) =>
      faults.editReply(match, ({ meta }: { meta: { pagination: { page: number; next_page: number } } }) => {
        meta.pagination.next_page = meta.pagination.page;
      }),
  }),
  injected('token is refused', {
    oneIn: 100,
    // A process that starts asks for the network, and rightly exits if that is refused.
    of: (request) => cloud(request) && !request.path.startsWith('/networks'),
    arm: (faults, match) => faults.error(match, { status: 401, code: 'unauthorized' }),
  }),
  injected('token may not write', {
    oneIn: 60,
    of: write,
    arm: (faults, match) => faults.error(match, { status: 403, code: 'forbidden' }),
  }),
  injected('lost reply to a create', {
    oneIn: 4,
    of: (request) => effect(request) && /^\/\w+$/.test(request.path),
    arm: (faults, match) => faults.drop(match, 'after'),
  }),
  injected('lost reply to a power action', {
    oneIn: 4,
    of: (request) => powerAction(request) && request.tookEffect,
    arm: (faults, match) => faults.drop(match, 'after'),
  }),
  injected('server hangs in a power action', {
    oneIn: 6,
    of: powerAction,
    lastsMs: 12_000,
    arm: (faults, match) => faults.stallAction(match),
  }),
  injected('server refuses a power action', {
    oneIn: 6,
    of: powerAction,
    arm: (faults, match) => faults.failAction(match),
  }),
  injected('500 to a change of an address that took effect', {
    oneIn: 5,
    of: (request) => addressWrite(request) && request.tookEffect,
    arm: (faults, match) => faults.error(match, { status: 500 }, 'after'),
  }),
  {
    name: 'certificate is not issued',
    restMs: 15_000,
    async strike({ stack: { sim }, end }) {
      sim.settings.issuance = 'failed';
      const when: Match = (request) => effect(request) && request.method === 'POST';
      const order = sim.faults.hold({ path: '/certificates*', when, times: 1 }, 'after');
      await Promise.race([order.reached, end]);
      order.clear();
      sim.settings.issuance = 'completed';
      return order.hits > 0;
    },
  },
  failing('a server fails its health checks', 0, ({ intent, random }) => {
    const member = random.pick(intent.living);
    return ({ server, ip }) => intent.memberBehind({ server, ip: { ip } }) === member;
  }),
  failing("one side's Nodes fail their health checks", 12_000, ({ intent, random }) => {
    const side = random.pick(['left', 'right']);
    return ({ server, ip }) => intent.memberBehind({ server, ip: { ip } })?.side === side;
  }),
  failing('a firewall shuts the private or the public way', 14_000, ({ random }) => {
    const isPrivate = !random.oneIn(4);
    return ({ network }) => (network !== undefined) === isPrivate;
  }),
  failing("one location's health checks fail", 10_000, ({ random }) => {
    const location = random.pick(['nbg1', 'hel1']);
    return ({ loadBalancer }) => loadBalancer.location === location;
  }),
  failing('back ends do not speak the PROXY protocol', 18_000, () => (probe) => probe.listener.proxyprotocol),
  {
    name: 'connections to the API server are reset',
    restMs: 16_000,
    async strike({ replicas }) {
      const leader = await leaderOf(replicas);
      if (leader.isCutOff) return false;
      leader.link.cut();
      leader.link.restore();
      return true;
    },
  },
  injected('Robot 5xx', { oneIn: 8, of: robot, arm: (faults, match) => faults.error(match, { status: 503 }) }),
  injected('Robot cuts the connection', { oneIn: 10, of: robot, arm: (faults, match) => faults.drop(match, 'after') }),
  injected('Robot rate limit', { oneIn: 25, of: robot, arm: (faults, match) => faults.error(match, { status: 403 }) }),
  {
    name: 'Robot refuses the password',
    restMs: 45_000,
    async strike({ stack: { sim }, nap, end }) {
      const { password } = sim.robot;
      const refusal = sim.faults.hold({ api: 'robot', when: ({ status }) => status === 401, times: 1 }, 'after');
      sim.robot.password += '!';
      await Promise.race([refusal.reached, end]);
      refusal.clear();
      await nap(2000);
      sim.robot.password = password;
      return refusal.hits > 0;
    },
  },
];
