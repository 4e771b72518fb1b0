import { setTimeout as sleep } from 'node:timers/promises';
import type { Fault, FaultMatch, Simulator } from '../../simulator/index.js';
import { waitFor } from '../stack/index.js';
import { podCidrsOf } from './node-operations.js';
import type { Scene } from './operation.js';
import type { Random } from './random.js';
import { leaderOf, type Replica } from './replicas.js';

export interface Stage extends Pick<Scene, 'stack' | 'intent' | 'random'> {
  replicas: Replica[];
}

export interface FaultKind {
  name: string;
  weight: number;
  /** It stops a process, so only one such runs at a time. */
  isOutage?: boolean;
  /** Resolves once the fault has struck and is over. */
  strike: (stage: Stage) => Promise<unknown>;
}

/** Each kind once, as far as `count` allows, and the rest by weight. */
export function deal(count: number, kinds: FaultKind[], random: Random): FaultKind[] {
  const first = random.shuffled(kinds).slice(0, count);
  return random.shuffled([...first, ...Array.from({ length: count - first.length }, () => random.weighted(kinds))]);
}

const cloud: FaultMatch = { api: 'cloud' };
const write: FaultMatch = { ...cloud, when: ({ method }) => method !== 'GET' };
const effect: FaultMatch = { ...cloud, when: ({ tookEffect }) => tookEffect };
const lookUp: FaultMatch = { ...cloud, method: 'GET', path: /^\/(servers|load_balancers|networks)/ };
const robot: FaultMatch = { api: 'robot' };

/** A fault in the simulator, which waits for a request to hit. Three hits in a row outlast the client's own retries. */
function injected(
  name: string,
  weight: number,
  arm: (sim: Simulator, times: number, stage: Stage) => Fault,
): FaultKind {
  async function strike(stage: Stage): Promise<void> {
    const fault = arm(stage.stack.sim, stage.random.pick([1, 1, 3]), stage);
    await fault.reached;
    await sleep(1000);
    fault.clear();
  }
  return { name, weight, strike };
}

/** Stops a process, by preference just as one of Lotse's writes has taken effect and is not yet answered. */
function outage(name: string, weight: number, act: (stage: Stage, leader: Replica) => Promise<unknown>): FaultKind {
  async function strike(stage: Stage): Promise<void> {
    await leaderOf(stage.replicas);
    const reply = stage.stack.sim.faults.hold({ ...effect, times: 1 }, 'after');
    await Promise.race([reply.reached, sleep(5000)]);
    void sleep(200).then(() => reply.clear());
    await act(stage, await leaderOf(stage.replicas));
  }
  return { name, weight, isOutage: true, strike };
}

export const faultKinds: FaultKind[] = [
  injected('429', 20, (sim, times) => {
    // Another tool has just spent the budget, and the reply's headers say so.
    const drain = (): boolean => {
      sim.budget.set({ remaining: 0 });
      return true;
    };
    return sim.faults.error({ ...cloud, times, when: drain }, { status: 429 });
  }),
  injected('5xx to a read', 25, (sim, times, { random }) =>
    sim.faults.error(
      { ...cloud, method: 'GET', times },
      { status: random.pick([500, 502, 503, 504]), envelope: random.oneIn(2) },
    ),
  ),
  injected('5xx to a write', 15, (sim, times) => sim.faults.error({ ...write, times }, { status: 503 })),
  injected('5xx to a write that took effect', 15, (sim) =>
    sim.faults.error({ ...effect, times: 1 }, { status: 504 }, 'after'),
  ),
  injected('lost reply to a write that took effect', 20, (sim) => sim.faults.drop({ ...effect, times: 1 }, 'after')),
  injected('lost reply to a created load balancer', 3, (sim) =>
    sim.faults.drop({ ...effect, path: '/load_balancers', times: 1 }, 'after'),
  ),
  injected('cut connection', 15, (sim, times) => sim.faults.drop({ ...cloud, times })),
  injected('late reply to a read', 10, (sim) => sim.faults.hold({ ...lookUp, times: 1 }, 'after')),
  injected('404 from a gateway', 10, (sim, times) =>
    sim.faults.error({ ...lookUp, times }, { status: 404, envelope: false }),
  ),
  injected('failed action', 20, (sim, times) => sim.faults.failAction({ ...write, times })),
  injected('slow action', 8, (sim) => sim.faults.stallAction({ ...write, times: 1 })),
  injected('list shifts between pages', 10, (sim, times) => sim.faults.shiftList({ ...cloud, times })),
  injected('list misses a live server', 10, (sim, _, { intent, random }) => {
    const member = random.pick(intent.living.filter(({ kind }) => kind === 'cloud'));
    return sim.faults.hideFromList(unfiltered('/servers'), member?.serverId ?? 0);
  }),
  injected('list misses a live load balancer', 10, (sim, _, { random }) => {
    // The first is the bystander.
    const [first, ...ours] = sim.loadBalancers.list();
    return sim.faults.hideFromList(unfiltered('/load_balancers'), (random.pick(ours) ?? first)?.id ?? 0);
  }),
  injected('Robot 5xx', 5, (sim) => sim.faults.error({ ...robot, times: 1 }, { status: 503 })),
  injected('Robot cuts the connection', 3, (sim) => sim.faults.drop({ ...robot, times: 1 }, 'after')),
  injected('Robot rate limit', 2, (sim) => sim.faults.error({ ...robot, times: 1 }, { status: 403 })),
  {
    name: 'Robot refuses the password',
    weight: 1,
    async strike({ stack: { sim } }) {
      const refusals = (): number => sim.log.requests({ ...robot, when: ({ status }) => status === 401 }).length;
      const before = refusals();
      sim.robot.password += '!';
      await waitFor('a refused login', () => refusals() > before, { timeoutMs: Infinity, intervalMs: 250 });
      await sleep(2000);
      sim.robot.password = sim.robot.password.slice(0, -1);
    },
  },
  outage('kill -9 of the leader', 2, (_, leader) => leader.process.kill()),
  outage('leader hands over', 1, (_, leader) => {
    leader.process.signal('SIGTERM');
    return leader.process.exited();
  }),
  outage('leader is cut off from the API server', 1, async (_, leader) => {
    leader.link.blackhole();
    await waitFor('the leader to give up', () => !leader.leads);
    leader.link.restore();
  }),
  outage('kill -9 of Temporal', 1, ({ stack }) => stack.temporal.restart()),
  outage('Temporal loses its database', 1, async ({ stack, intent }) => {
    intent.wipedAt = Infinity;
    for (const cidr of podCidrsOf('cloud')) intent.unrecordedCidrs.add(cidr);
    await stack.temporal.wipe();
    intent.wipedAt = Date.now();
  }),
  outage('API server restarts', 1, ({ stack }) => stack.cluster.apiServer.restart()),
];

/** A search by name or label fits one page, which nothing can shift. */
function unfiltered(path: string): FaultMatch {
  return { ...cloud, path, when: ({ query }) => !query.name && !query.label_selector };
}
