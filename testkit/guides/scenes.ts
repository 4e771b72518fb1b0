// What happens between a guide's commands: time passes, or something breaks.
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor, type Stack, type StackOptions } from '../stack/index.js';
import { addHccmDeployment } from './hccm.js';
import { poolScene } from './pool-scene.js';

export interface Scene {
  /** Under docs/, if the page is not `guides/<the scene's name>.md`. */
  page?: string;
  env?: NodeJS.ProcessEnv;
  stack?: StackOptions;
  withRobot?: boolean;
  /** Runs before each command. It may give variables for that command. */
  before?: (command: string, stack: Stack) => Promise<NodeJS.ProcessEnv | undefined>;
}

/** A person takes this long to type the next command, which is enough for Lotse to finish what the last one began. */
const TYPING_MS = 3000;

async function type(command: string): Promise<undefined> {
  if (command.startsWith('lotse')) await sleep(TYPING_MS);
}

const plain: Scene = { env: { ROBOT_ENABLED: 'false' }, before: type };

export const scenes: Record<string, Scene> = {
  'first-service': plain,
  migration: { ...plain, page: 'migration.md', before: serveUnderHccm },
  'ingress-proxy-protocol': plain,
  'private-load-balancer': plain,
  'shared-load-balancer': plain,
  'udp-floating-ip': { ...plain, before: nameHolder },
  'robot-vswitch': { env: { HCLOUD_NETWORK_ROUTES_ENABLED: 'false' }, withRobot: true, before: type },
  pool: poolScene,
  'dead-node': { ...plain, stack: { chartValues: { repair: { enabled: true } } }, before: killNodes },
  uninstall: { ...plain, before: leaveThingsBehind },
};

/** Lotse stands in for HCCM, since the two leave Hetzner in the same state. */
async function serveUnderHccm(command: string, stack: Stack): Promise<undefined> {
  if (command.startsWith('lotse doctor')) {
    await addHccmDeployment(stack);
    await stack.kube.createService('web');
  }
  return type(command);
}

async function nameHolder(command: string, { sim }: Stack): Promise<NodeJS.ProcessEnv> {
  await type(command);
  const [assignment] = sim.log.writes({ path: '/floating_ips/*/actions/assign' });
  const { server } = (assignment?.body ?? {}) as { server?: number };
  return { HOLDER: server === undefined ? undefined : sim.servers.get(server).name };
}

async function killNodes(command: string, { sim, kube, lotse }: Stack): Promise<undefined> {
  if (command === 'lotse status') {
    sim.servers.edit('node-2', (server) => void (server.status = 'off'));
    // Kubernetes takes far longer to notice than Lotse remembers a server's status.
    await sleep(10_000);
    await kube.setReady('node-2', 'Unknown');
  } else if (command.startsWith('lotse history')) {
    sim.servers.edit('node-2', (server) => void (server.status = 'running'));
    await kube.setReady('node-2', true);
    await lotse.restart({ env: { LOTSE_REPAIR: 'true', LOTSE_REPAIR_AFTER: '2s' } });
    await kube.setReady('node-3', 'Unknown');
    await waitFor('the power to come back', () => sim.log.writes({ path: '/servers/*/actions/poweron' }).length > 0);
    await kube.setReady('node-3', true);
  }
  return type(command);
}

/** One Service goes in good order. The other is retained, and is still there when the cluster has gone. */
async function leaveThingsBehind(command: string, { sim, kube }: Stack): Promise<NodeJS.ProcessEnv> {
  if (sim.loadBalancers.list().length === 0) {
    const named = (name: string): Record<string, string> => ({ 'load-balancer.hetzner.cloud/name': name });
    await kube.createService('web', { annotations: named('web') });
    await kube.createService('mail', { annotations: { ...named('mail'), 'lotse/retain': 'true' } });
  }
  await type(command);
  return { CLUSTER_ID: sim.loadBalancers.list()[0]?.labels['lotse/cluster'] };
}
