// Faults that stop a process or all its work, one at a time.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../../stack/index.js';
import { findOnPath } from '../../tools/programs.js';
import { leaderOf, type Replica } from '../replicas.js';
import { RACE_MS } from '../rules/rule.js';
import { addressWrite, powerAction, workflowsRun, type FaultContext, type FaultKind, type Match } from './fault.js';

type Act = (context: FaultContext, leader: Replica) => Promise<unknown>;

interface Traits extends Pick<FaultKind, 'temporal'> {
  /** The leader gets the time to store its records. */
  isGraceful?: boolean;
  /** It waits for such a write, and does not strike without one. */
  aim?: Match;
}

/** Stops a process, by preference just as one of Lotse's writes has taken effect and is not yet answered. */
function outage(name: string, act: Act, { temporal, isGraceful, aim }: Traits = {}): FaultKind {
  async function strike(context: FaultContext): Promise<boolean> {
    const { stack, intent, checker, replicas } = context;
    await leaderOf(replicas);
    const when: Match = (request) => request.tookEffect && (aim?.(request) ?? true);
    const reply = stack.sim.faults.hold({ when, times: 1 }, 'after');
    await Promise.race([reply.reached, context.nap(aim ? 12_000 : 2000)]);
    void sleep(200).then(() => reply.clear());
    if (aim && reply.hits === 0) return false;

    checker.note(`Outage strikes: ${name}`);
    const leader = await leaderOf(replicas);
    const [struckAt, { pid }] = [Date.now(), leader.process];
    const isEmbedded = stack.lotse.env.TEMPORAL_ADDRESS === undefined;
    // Another replica has another embedded Temporal, and the direct path initialises Nodes without their workflows.
    if (isEmbedded || temporal) await intent.whileWorkflowsMayForget(() => act(context, leader));
    else await act(context, leader);
    if (isEmbedded && !isGraceful && leader.process.pid !== pid) checker.history.noteLoss(struckAt);
    return true;
  }
  return { name, isOutage: true, temporal, strike };
}

async function freeze({ replicas, checker }: FaultContext, leader: Replica): Promise<void> {
  const { process } = leader;
  process.signal('SIGSTOP');
  await leaderOf(replicas.filter((other) => other !== leader));
  await sleep(1000);
  const before = leader.writesSent;
  process.signal('SIGCONT');
  const hasExited = await Promise.race([process.exited().then(() => true), sleep(RACE_MS, false)]);
  const late = leader.writesSent - before;
  if (!hasExited) {
    checker.report('A leader that woke without its Lease went on running');
    await process.kill();
  } else if (late > 1) checker.report(`A leader that woke without its Lease sent ${late} writes`);
  else if (late === 1) checker.excuse('writes of a leader that froze after it had checked its Lease');
}

async function killWhilePaused(context: FaultContext, leader: Replica): Promise<void> {
  const { stack, intent } = context;
  const annotate = (value: string | null): Promise<unknown> =>
    stack.kube.patch('/api/v1/namespaces/kube-system', { metadata: { annotations: { 'lotse/paused': value } } });
  await annotate('true');
  intent.isClusterPaused = true;
  await leader.process.kill();
  await leaderOf(context.replicas);
  await workflowsRun(context);
  await sleep(2000);
  intent.isClusterPaused = false;
  context.checker.observe();
  await annotate(null);
}

/** There every server seems gone, and every load balancer missing. */
async function swapToken({ stack: { sim }, checker, nap }: FaultContext, leader: Replica): Promise<void> {
  const other = sim.addProject(`other-${Date.now()}`);
  leader.giveToken(other.token);
  await nap(8000);
  leader.giveToken(sim.token);
  if ([other.loadBalancers, other.certificates, other.floatingIps].some((kind) => kind.list().length > 0))
    checker.report('Lotse made something in another project');
}

/** Overwrites the whole file, or its second half, under the running server. */
async function damage(context: FaultContext, leader: Replica): Promise<void> {
  const { serverPid } = leader;
  const file = join(leader.stateDir, 'temporal.db');
  process.kill(serverPid, 'SIGSTOP');
  const bytes = readFileSync(file);
  const from = context.random.pick([0, bytes.length / 2]);
  writeFileSync(file, bytes.fill(randomBytes(4096), from));
  for (const suffix of ['-wal', '-shm']) rmSync(file + suffix, { force: true });
  process.kill(serverPid, 'SIGKILL');
  await outlast(context, leader);
}

/** No file of the leader's can take another byte, for as long as that process lives. */
async function fillDisk(context: FaultContext, leader: Replica): Promise<void> {
  for (const pid of [leader.process.pid, leader.serverPid]) execFileSync('prlimit', [`--pid=${pid}`, '--fsize=0']);
  await outlast(context, leader);
}

/** Lotse must get back to work by itself. If it does so in memory, its operator restarts it. */
async function outlast(context: FaultContext, leader: Replica): Promise<void> {
  try {
    await workflowsRun(context, Date.now() + 3000);
    if (!leader.log.includes('keeps its state in memory')) return;
  } catch (error) {
    context.checker.report(String(error));
  }
  await leader.handOver(context.replicas);
}

export const outages: FaultKind[] = [
  outage('kill -9 of the leader', (_, leader) => leader.process.kill()),
  outage('kill -9 in a power action', (_, leader) => leader.process.kill(), { aim: powerAction }),
  outage('kill -9 in a change of an address', (_, leader) => leader.process.kill(), { aim: addressWrite }),
  outage("kill -9 of a paused cluster's leader", killWhilePaused),
  outage('leader hands over', ({ replicas }, leader) => leader.handOver(replicas), { isGraceful: true }),
  outage('leader freezes, and wakes without its Lease', freeze),
  outage('leader is cut off from the API server', async (_, leader) => {
    leader.isCutOff = true;
    leader.link.blackhole();
    await waitFor('the leader to give up', () => !leader.leads);
    leader.link.restore();
    leader.isCutOff = false;
  }),
  outage("leader gets another project's token", swapToken),
  outage('API server restarts', ({ stack }) => stack.cluster.apiServer.restart()),
  outage('kill -9 of an outside Temporal', ({ stack }) => stack.temporal.restart(), { temporal: 'outside' }),
  outage('outside Temporal loses its database', ({ stack }) => stack.temporal.wipe(), {
    temporal: 'outside',
  }),
  outage(
    'kill -9 of the embedded Temporal',
    (_, leader) => Promise.resolve(process.kill(leader.serverPid, 'SIGKILL')),
    {
      temporal: 'embedded',
    },
  ),
  outage("embedded Temporal's database is damaged", damage, { temporal: 'embedded' }),
  // Only Linux has this program.
  ...(findOnPath('prlimit', process.env)
    ? [outage("embedded Temporal's disk is full", fillDisk, { temporal: 'embedded' })]
    : []),
];
