// Faults that stop a process or all its work, one at a time.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../stack/index.js';
import { findOnPath } from '../tools/programs.js';
import { addressWrite, powerAction, type FaultKind, type Match, type Stage } from './faults.js';
import { podCidrsOf } from './operations/nodes.js';
import { leaderOf, type Replica } from './replicas.js';
import { RACE_MS } from './rules/rule.js';

type Act = (stage: Stage, leader: Replica) => Promise<unknown>;

interface Traits extends Pick<FaultKind, 'temporal'> {
  losesDatabase?: boolean;
  /** It waits for such a write, and does not strike without one. */
  aim?: Match;
}

/** Stops a process, by preference just as one of Lotse's writes has taken effect and is not yet answered. */
function outage(name: string, act: Act, { temporal, losesDatabase, aim }: Traits = {}): FaultKind {
  async function strike(stage: Stage): Promise<boolean> {
    const { stack, intent, checker, replicas } = stage;
    await leaderOf(replicas);
    const readAt = losesDatabase ? await readHistory(stage) : undefined;
    const when: Match = (request) => request.tookEffect && (aim?.(request) ?? true);
    const reply = stack.sim.faults.hold({ when, times: 1 }, 'after');
    await Promise.race([reply.reached, stage.nap(aim ? 12_000 : 2000)]);
    void sleep(200).then(() => reply.clear());
    if (aim && reply.hits === 0) return false;

    // Another replica has another embedded Temporal, and the direct path initialises Nodes without their workflows.
    const forgets = temporal !== undefined || stack.lotse.env.TEMPORAL_ADDRESS === undefined;
    if (forgets) {
      intent.forgottenAt = Infinity;
      for (const cidr of podCidrsOf('cloud')) intent.unrecordedCidrs.add(cidr);
    }
    checker.note(`Outage strikes: ${name}`);
    await act(stage, await leaderOf(replicas));
    if (forgets) intent.forgottenAt = Date.now();
    if (readAt !== undefined) checker.history.noteLoss(readAt);
    return true;
  }
  return { name, isOutage: true, temporal, strike };
}

/** Hands `lotse history` to the checker, and gives the time at which it was asked. */
export function readHistory({ checker, replicas }: Stage): Promise<number> {
  return waitFor('lotse history', async () => {
    const askedAt = Date.now();
    const entries = await (await leaderOf(replicas)).history().catch(() => undefined);
    checker.history.take(entries ?? []);
    return entries && askedAt;
  });
}

/** Only a workflow's activity lists load balancers. One that was under way at first may do so without Temporal. */
export function workflowsRun({ stack }: Stage, after = Date.now()): Promise<unknown> {
  const match = { method: 'GET', path: '/load_balancers', when: ({ time }: { time: number }) => time > after };
  return waitFor('workflows to run again', () => stack.sim.log.requests(match).length > 0, { intervalMs: 250 });
}

async function freeze({ replicas, checker }: Stage, leader: Replica): Promise<void> {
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

async function killWhilePaused(stage: Stage, leader: Replica): Promise<void> {
  const { stack, intent } = stage;
  const annotate = (value: string | null): Promise<unknown> =>
    stack.kube.patch('/api/v1/namespaces/kube-system', { metadata: { annotations: { 'lotse/paused': value } } });
  await annotate('true');
  intent.isClusterPaused = true;
  await leader.process.kill();
  await leaderOf(stage.replicas);
  await workflowsRun(stage);
  await sleep(2000);
  intent.isClusterPaused = false;
  stage.checker.look();
  await annotate(null);
}

/** There every server seems gone, and every load balancer missing. */
async function swapToken({ stack: { sim }, checker, nap }: Stage, leader: Replica): Promise<void> {
  const other = sim.addProject(`other-${Date.now()}`);
  leader.giveToken(other.token);
  await nap(8000);
  leader.giveToken(sim.token);
  if ([other.loadBalancers, other.certificates, other.floatingIps].some((kind) => kind.list().length > 0))
    checker.report('Lotse made something in another project');
}

/** Overwrites the whole file, or its second half, under the running server. */
async function damage(stage: Stage, leader: Replica): Promise<void> {
  const { serverPid } = leader;
  const file = join(leader.stateDir, 'temporal.db');
  process.kill(serverPid, 'SIGSTOP');
  const bytes = readFileSync(file);
  const from = stage.random.pick([0, bytes.length / 2]);
  writeFileSync(file, bytes.fill(randomBytes(4096), from));
  for (const suffix of ['-wal', '-shm']) rmSync(file + suffix, { force: true });
  process.kill(serverPid, 'SIGKILL');
  await outlast(stage, leader);
}

/** No file of the leader's can take another byte, for as long as that process lives. */
async function fillDisk(stage: Stage, leader: Replica): Promise<void> {
  for (const pid of [leader.process.pid, leader.serverPid]) execFileSync('prlimit', [`--pid=${pid}`, '--fsize=0']);
  await outlast(stage, leader);
}

/** Lotse must get back to work by itself. If it does so in memory, its operator restarts it. */
async function outlast(stage: Stage, leader: Replica): Promise<void> {
  try {
    await workflowsRun(stage, Date.now() + 3000);
    if (!leader.log.includes('keeps its state in memory')) return;
  } catch (error) {
    stage.checker.report(String(error));
  }
  await leader.handOver(stage.replicas);
}

export const outages: FaultKind[] = [
  outage('kill -9 of the leader', (_, leader) => leader.process.kill()),
  outage('kill -9 in a power action', (_, leader) => leader.process.kill(), { aim: powerAction }),
  outage('kill -9 in a change of an address', (_, leader) => leader.process.kill(), { aim: addressWrite }),
  outage("kill -9 of a paused cluster's leader", killWhilePaused),
  outage('leader hands over', ({ replicas }, leader) => leader.handOver(replicas)),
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
    losesDatabase: true,
  }),
  outage(
    'kill -9 of the embedded Temporal',
    (_, leader) => Promise.resolve(process.kill(leader.serverPid, 'SIGKILL')),
    {
      temporal: 'embedded',
    },
  ),
  outage("embedded Temporal's database is damaged", damage, { temporal: 'embedded', losesDatabase: true }),
  // Only Linux has this program.
  ...(findOnPath('prlimit', process.env)
    ? [outage("embedded Temporal's disk is full", fillDisk, { temporal: 'embedded', losesDatabase: true })]
    : []),
];
