// Counts the connections that clients lose while pods and Nodes leave, with Lotse and with HCCM. It mostly waits for
// Hetzner's checks in real time, so all cases, and both controllers, run side by side.
import { resolve } from 'node:path';
import { Command } from 'commander';
import { format } from 'prettier';
import { pause, SECOND } from '../../lib/time.js';
import type { ConnectionCount } from '../../simulator/cloud/connections.js';
import type { LoggedRequest } from '../../simulator/index.js';
import type { Stack } from '../../testkit/stack/index.js';
import { LocalPods } from '../../testkit/stack/local-pods.js';
import { Arena, INSTANT, REALISTIC } from '../arena.js';
import { lotseOn, peerOn, type Contender } from '../contender.js';
import { cases, type Case } from './cases.js';

const HCCM = 'load-balancer.hetzner.cloud';
const CLIENTS = { perSecond: 200, durationMs: 100 };
/** After a case, until the slowest check has turned. */
const AFTERMATH = 50;

const { peer, trial } = new Command('npm run bench:connections --')
  .description("Counts failed connections while pods and Nodes leave, against a simulator of Hetzner's checks.")
  .option('--peer <path>', 'an HCCM binary', (path) => resolve(path))
  .option('--trial', 'runs at ten times the speed, which shows that it works but measures nothing')
  .parse()
  .opts<{ peer?: string; trial?: boolean }>();
const secondMs = trial ? SECOND / 10 : SECOND;
const sleep = (seconds: number): Promise<void> => pause(seconds * secondMs);

interface Figures extends ConnectionCount {
  /** Those that name the case's load balancer or one of its actions. */
  requests: LoggedRequest[];
}

interface Result {
  figures: Figures[];
  /** Listings, which serve all cases, and requests about servers. */
  otherRequests: number;
}

/** Gives the case its Service and pods. Returns how to play it. */
async function prepare(arena: Arena, one: Case, name: string, nodes: string[]): Promise<() => Promise<Figures>> {
  const { kube, sim } = arena.stack;
  const pods = new LocalPods(arena.stack, name);
  const local = one.pods ? { externalTrafficPolicy: 'Local' } : {};
  const annotations = {
    [`${HCCM}/name`]: name,
    [`${HCCM}/node-selector`]: `case=${name}`,
    [`${HCCM}/uses-proxyprotocol`]: String(one.usesProxyProtocol ?? false),
  };
  await pods.start(...nodes.slice(0, one.pods ?? 0));
  if (one.pods) pods.answerChecksOf(name);
  await kube.createService(name, { annotations, spec: one.isInherited ? {} : local });
  await arena.until(`${name} to be served`, () => !!arena.seen.services.get(`default/${name}`)?.ingress.length, 200);
  await kube.patchService(name, { spec: local });
  const { id } = sim.loadBalancers.get(name);

  return async () => {
    const stream = sim.loadBalancers.connect(id, { ...CLIENTS, answers: one.pods ? pods.answers : undefined });
    await sleep(1);
    await one.play({ stack: arena.stack, nodes, pods, sleep });
    await sleep(AFTERMATH);
    return { ...stream.stop(), requests: requestsFor(arena.stack, id) };
  };
}

function requestsFor({ sim }: Stack, loadBalancer: number): LoggedRequest[] {
  const ids = [loadBalancer, ...sim.loadBalancers.actions(loadBalancer).map(({ id }) => id)].map(String);
  const named = sim.log.requests({ path: /^\/(load_balancers|actions)/ });
  return named.filter(({ path, query }) => [...path.split('/'), ...(query.id ?? [])].some((id) => ids.includes(id)));
}

/** Returns how to play all cases, once each is served. */
async function enter(arena: Arena, contender: Contender): Promise<() => Promise<Result>> {
  const groups = cases.map((one, index) => ({
    one,
    name: `case${index}`,
    nodes: arena.addServers(`case${index}`, one.nodes),
  }));
  arena.pace(INSTANT);
  await contender.start();
  await Promise.all(groups.map(({ name, nodes }) => arena.join(nodes, () => ({ labels: { case: name } }))));
  const plays = await Promise.all(groups.map(({ one, name, nodes }) => prepare(arena, one, name, nodes)));
  await arena.quiet();

  return async () => {
    arena.pace(REALISTIC);
    Object.assign(arena.stack.sim.settings, { healthSecondMs: secondMs, removalCutsConnections: true });
    arena.startCounting();
    // A second apart, since no two real updates begin in the same millisecond.
    const figures = await Promise.all(plays.map((play, index) => sleep(index).then(play)));
    return { figures, otherRequests: arena.requests - new Set(figures.flatMap(({ requests }) => requests)).size };
  };
}

function table(lotse: Result, hccm?: Result): Promise<string> {
  const uncut = (figures?: Figures): number | undefined => figures && figures.failed - figures.cut;
  const rows = cases.map(({ label }, index) => {
    const [own, other] = [lotse.figures[index], hccm?.figures[index]];
    return [label, own?.total, uncut(other), uncut(own), own?.failed, other?.requests.length, own?.requests.length];
  });
  const failures = ['Failed with HCCM', 'With Lotse', 'With Lotse, if a removal cuts'];
  const heading = ['Case', 'Connections', ...failures, "HCCM's requests", "Lotse's requests"];
  const shared = ['shared by all cases', '', '', '', '', hccm?.otherRequests, lotse.otherRequests];
  const lines = [heading, heading.map(() => '-'), ...rows, shared];
  return format(lines.map((cells) => `| ${cells.map((cell) => cell ?? '').join(' | ')} |`).join('\n'), {
    parser: 'markdown',
  });
}

const entrants = [lotseOn, ...(peer ? [(stack: Stack): Contender => peerOn(stack, peer)] : [])];
const sides: { arena: Arena; contender: Contender }[] = [];
try {
  for (const entrant of entrants) {
    const arena = await Arena.open();
    sides.push({ arena, contender: entrant(arena.stack) });
  }
  const games = await Promise.all(sides.map(({ arena, contender }) => enter(arena, contender)));
  console.error(`Prepared after ${Math.round(process.uptime())} s.`);
  const [lotse, hccm] = await Promise.all(games.map((play) => play()));
  if (lotse) console.log(await table(lotse, hccm));
} finally {
  for (const { arena, contender } of sides) {
    await contender.process.close();
    await arena.close();
  }
}
