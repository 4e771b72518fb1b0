import { pause, SECOND } from '../../lib/time.js';
import type { Status } from '../../workflows/messages.js';
import { waitFor, type Stack } from '../../testkit/stack/index.js';
import type { LotseSettings } from '../../testkit/stack/lotse.js';
import { differences, showCluster } from './convergence.js';
import { heading, note } from './print.js';

export const HCCM = 'load-balancer.hetzner.cloud';
const ROBOT_NODE = 'metal-1';
/** In place of an hour. */
const BACK_OFF_SECONDS = 25;
const CHANGE_TIMEOUT = '4s';

export const lotseSettings: LotseSettings = {
  env: {
    ROBOT_ENABLED: 'true',
    ROBOT_USER: '#ws+simulator',
    ROBOT_PASSWORD: 'simulator',
    ROBOT_RATE_LIMIT_WAIT_TIME: `${BACK_OFF_SECONDS}s`,
  },
};

const steps: [title: string, act: (stack: Stack) => Promise<void>][] = [
  ['Three Nodes join: each gets its provider ID, labels and addresses, and a route', joinNodes],
  ['A Service asks for a load balancer', createService],
  ['An edit would cut the traffic: Lotse tries it on one target, and puts that back', rollBack],
  ['A Node is drained and rebooted: its target leaves first, so no connection fails', rebootNode],
  ['Someone deletes a route at Hetzner, and a resync signal restores it', repairDrift],
  ['A server is deleted: its Node, route and target go too', loseServer],
  ['A Robot Node joins just as Robot answers "rate limit exceeded"', hitRateLimit],
  ['Another Node joins, and Lotse is killed in the middle of the change', killMidChange],
  ['Lotse starts again: the change is finished, and the Robot back-off still holds', restart],
  ['The back-off ends, and the Robot Node goes on by itself', outwaitBackOff],
];

/** Resolves only if the cluster has converged. */
export async function tellStory(stack: Stack): Promise<void> {
  await stack.lotse.start();
  for (const [index, [title, act]] of steps.entries()) {
    heading(`${index + 1}. ${title}`);
    await act(stack);
    await showCluster(stack);
  }
}

async function joinNodes(stack: Stack): Promise<void> {
  for (const [index, location] of ['fsn1', 'nbg1', 'hel1'].entries()) {
    await stack.join(`node-${index + 1}`, { server: { location } });
  }
  await converged(stack);
}

async function createService(stack: Stack): Promise<void> {
  await stack.kube.createService('web', { annotations: { [`${HCCM}/name`]: 'web' } });
  await converged(stack);
}

async function rollBack(stack: Stack): Promise<void> {
  const { sim, kube, lotse } = stack;
  const annotate = (annotations: object): Promise<unknown> => kube.patchService('web', { metadata: { annotations } });
  sim.loadBalancers.failChecks(({ network }) => network !== undefined);
  note('A firewall shuts the private network, and the Service is set to use-private-ip.');
  note(`Lotse waits ${CHANGE_TIMEOUT} for health. By default it would be 5 minutes.`);
  await annotate({ [`${HCCM}/use-private-ip`]: 'true', 'lotse/change-timeout': CHANGE_TIMEOUT });
  await showStatus(stack, 'service/default/web', ['blocked']);

  note('$ lotse history default/web');
  const { code, stdout, stderr } = await lotse.exec(['history', 'default/web']);
  if (code !== 0) throw new Error(stderr);
  for (const line of stdout.trimEnd().split('\n')) note(line);
  await annotate({ [`${HCCM}/use-private-ip`]: null });
  await converged(stack);
}

async function rebootNode(stack: Stack): Promise<void> {
  const { sim, kube } = stack;
  const { id } = sim.servers.get('node-2');
  const isTarget = (): boolean => sim.loadBalancers.get('web').targets.some(({ server }) => server?.id === id);
  // Hetzner's checks take their real time, so they alone would send connections to the dead server for 45 s.
  sim.settings.healthSecondMs = SECOND;
  const clients = sim.loadBalancers.connect('web', { durationMs: 0 });

  note('$ kubectl cordon node-2');
  await kube.patchNode('node-2', { spec: { unschedulable: true } });
  await waitFor('node-2 to leave the load balancer', () => !isTarget());
  await showCluster(stack);
  sim.servers.update(id, { status: 'off' });
  await pause(SECOND);
  sim.servers.update(id, { status: 'running' });
  note('The server has rebooted.');
  note('$ kubectl uncordon node-2');
  await kube.patchNode('node-2', { spec: { unschedulable: false } });
  await converged(stack);

  const { total, failed } = clients.stop();
  sim.settings.healthSecondMs = 0;
  note(`Of ${total} new connections, ${failed} failed.`);
}

async function repairDrift(stack: Stack): Promise<void> {
  const { sim, network, temporal } = stack;
  const route = { destination: '10.244.0.0/24', gateway: sim.servers.get('node-1').private_net[0]?.ip ?? '' };
  sim.networks.removeRoute(network.id, route);
  note(`The route to ${route.destination} is gone.`);
  const command = ['workflow', 'signal', '--workflow-id', 'node/node-1', '--name', 'resync'];
  note(`$ temporal ${command.join(' ')}`);
  await temporal.cli(command);
  await converged(stack);
}

async function loseServer(stack: Stack): Promise<void> {
  stack.sim.servers.remove('node-3');
  await stack.kube.setReady('node-3', 'Unknown');
  await converged(stack);
}

async function hitRateLimit(stack: Stack): Promise<void> {
  const refusal = { status: 403, code: 'RATE_LIMIT_EXCEEDED', message: 'Rate limit exceeded' };
  stack.sim.faults.error({ api: 'robot', times: 1 }, refusal);
  stack.sim.robot.add({ server_name: ROBOT_NODE });
  await stack.kube.createNode(ROBOT_NODE);
  note(`Lotse backs off for ${BACK_OFF_SECONDS} s. In production it would be an hour.`);
  await showWait(stack);
}

async function killMidChange(stack: Stack): Promise<void> {
  const { sim, lotse } = stack;
  const route = sim.faults.hold({ path: '/networks/*/add_route' }, 'after');
  const target = sim.faults.error({ path: '/load_balancers/*/add_target' }, { status: 423, code: 'locked' });
  await stack.join('node-4');
  await waitFor('the route of node-4', () => route.hits > 0);
  note(`$ kill -9 ${lotse.pid}`);
  await lotse.kill();
  route.clear();
  target.clear();
  note('Hetzner has taken the route, but Lotse never saw the reply. The target is missing.');
}

async function restart(stack: Stack): Promise<void> {
  await stack.lotse.start();
  await showWait(stack);
  await converged(stack, ROBOT_NODE);
}

async function outwaitBackOff(stack: Stack): Promise<void> {
  await converged(stack);
  const calls = stack.sim.log.requests({ api: 'robot' });
  const refused = calls.findIndex(({ status }) => status === 403);
  const silence = ((calls[refused + 1]?.time ?? 0) - (calls[refused]?.time ?? 0)) / 1000;
  if (silence < BACK_OFF_SECONDS) throw new Error(`Robot was called again after only ${silence} s`);
  note(`Robot got no request for ${silence.toFixed(1)} s, the restart included.`);
}

async function converged(stack: Stack, excused?: string): Promise<void> {
  const hasConverged = async (): Promise<boolean> => (await differences(stack, excused)).length === 0;
  await waitFor('the cluster to converge', hasConverged, { intervalMs: 250 });
}

/** On a slow machine the Robot Node's wait may be over already. */
function showWait(stack: Stack): Promise<void> {
  return showStatus(stack, `node/${ROBOT_NODE}`, ['waiting', 'ready']);
}

/** Prints what a workflow says of itself, once it is in one of these states. */
async function showStatus({ temporal }: Stack, id: string, states: Status['state'][]): Promise<void> {
  const workflow = temporal.client.workflow.getHandle(id);
  const { state, problems } = await waitFor(`${id} to be ${states.join(' or ')}`, async () => {
    const status = await workflow.query<Status>('status').catch(() => undefined);
    return status && states.includes(status.state) && status;
  });
  note([`${id} is ${state}`, ...problems.map(({ message }) => message)].join(': '));
}
