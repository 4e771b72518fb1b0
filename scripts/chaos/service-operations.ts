import { SIDE_LABEL, type Exposure } from './intent.js';
import { unless, type Operation, type Scene, type Step } from './operation.js';

/** The ports that each Service chooses from. The last two Services share a load balancer. */
const SERVICES = [
  { name: 'web', choices: [80, 81, 82] },
  { name: 'api', choices: [80, 81, 82] },
  { name: 'git', choices: [22, 80, 81] },
  { name: 'smtp', choices: [25, 587], shared: 'mail' },
  { name: 'imap', choices: [143, 993], shared: 'mail' },
];

function annotationsOf({
  shared,
  balancerName,
  side,
  privateTargets,
  algorithm,
}: Exposure): Record<string, string | null> {
  if (shared) return { 'lotse/shared': shared };
  return {
    'load-balancer.hetzner.cloud/name': balancerName ?? null,
    'load-balancer.hetzner.cloud/node-selector': side ? `${SIDE_LABEL}=${side}` : null,
    'load-balancer.hetzner.cloud/use-private-ip': String(privateTargets),
    'load-balancer.hetzner.cloud/algorithm-type': algorithm,
  };
}

function choosePorts(scene: Scene, exposure: Exposure): void {
  const { random } = scene;
  const choices = SERVICES.find(({ name }) => name === exposure.name)?.choices ?? [];
  const ports = random.shuffled(choices).slice(random.below(choices.length));
  exposure.ports = ports.map(
    (port) => exposure.ports.find((kept) => kept.port === port) ?? { port, nodePort: nextNodePort(scene) },
  );
  exposure.nodePorts.push(...exposure.ports.map(({ nodePort }) => nodePort));
}

/** An API server that is killed, or that retries a write, can leak a node port. The next attempt then takes others. */
async function withFreeNodePorts<T>(scene: Scene, exposure: Exposure, write: Promise<T>): Promise<T> {
  try {
    return await write;
  } catch (error) {
    if (String(error).includes('already allocated')) {
      exposure.ports = exposure.ports.map(({ port }) => ({ port, nodePort: nextNodePort(scene) }));
      exposure.nodePorts.push(...exposure.ports.map(({ nodePort }) => nodePort));
    }
    throw error;
  }
}

function nextNodePort({ serial }: Scene): number {
  return 30_000 + (serial() % 2700);
}

export function createService(scene: Scene): Step | undefined {
  const { stack, intent, random } = scene;
  const free = random.pick(SERVICES.filter(({ name }) => ![...intent.exposures].some((other) => other.name === name)));
  if (!free) return undefined;
  const { name, shared } = free;
  const exposure: Exposure = {
    name,
    shared,
    state: 'exposed',
    ports: [],
    nodePorts: [],
    privateTargets: false,
    algorithm: 'round_robin',
  };
  choosePorts(scene, exposure);
  intent.exposures.add(exposure);
  const given = Object.entries(annotationsOf(exposure)).filter((entry): entry is [string, string] => entry[1] !== null);
  return {
    about: JSON.stringify(exposure),
    async tell() {
      const options = { annotations: Object.fromEntries(given), ports: exposure.ports };
      const service =
        (await stack.kube.getService(name)) ??
        (await withFreeNodePorts(scene, exposure, stack.kube.createService(name, options)));
      exposure.uid = service.metadata?.uid;
    },
  };
}

function patchFor(exposure: Exposure): object {
  const ports = exposure.ports.map(({ port, nodePort }) => ({
    name: `tcp-${port}`,
    port,
    ...(isExposed(exposure) && { nodePort }),
  }));
  return {
    metadata: { annotations: annotationsOf(exposure) },
    spec: { type: isExposed(exposure) ? 'LoadBalancer' : 'ClusterIP', ports },
  };
}

function edit(
  name: string,
  weight: number,
  fits: (exposure: Exposure) => boolean,
  change: (exposure: Exposure, scene: Scene) => void,
): Operation {
  const begin = (scene: Scene): Step | undefined => {
    const { kube } = scene.stack;
    const exposure = scene.random.pick(
      [...scene.intent.exposures].filter((one) => one.state !== 'deleted' && fits(one)),
    );
    if (!exposure) return undefined;
    change(exposure, scene);
    return {
      about: JSON.stringify({ ...exposure, nodePorts: undefined }),
      tell: () =>
        exposure.state === 'deleted'
          ? unless(404, kube.deleteService(exposure.name))
          : withFreeNodePorts(scene, exposure, kube.patchService(exposure.name, patchFor(exposure))),
    };
  };
  return { name, weight, begin };
}

const any = (): boolean => true;
const isExposed = ({ state }: Exposure): boolean => state === 'exposed';
const isAlone = (exposure: Exposure): boolean => isExposed(exposure) && exposure.shared === undefined;

export const serviceOperations: Operation[] = [
  { name: 'Service is created', weight: 8, begin: createService },
  edit('Service is deleted', 3, any, (exposure) => (exposure.state = 'deleted')),
  edit('Service becomes a ClusterIP', 1, isExposed, (exposure) => (exposure.state = 'internal')),
  edit(
    'Service becomes a LoadBalancer',
    3,
    ({ state }) => state === 'internal',
    (exposure) => (exposure.state = 'exposed'),
  ),
  edit('ports change', 6, isExposed, (exposure, scene) => choosePorts(scene, exposure)),
  edit(
    'node selector changes',
    2,
    isAlone,
    (exposure, { random }) => (exposure.side = random.pick([undefined, 'left', 'right'] as const)),
  ),
  edit(
    'targets switch between public and private',
    1,
    isAlone,
    (exposure) => (exposure.privateTargets = !exposure.privateTargets),
  ),
  edit(
    'load balancer is renamed',
    2,
    isAlone,
    (exposure, { serial }) => (exposure.balancerName = `${exposure.name}-${serial()}`),
  ),
  edit('algorithm changes', 2, isAlone, (exposure) => {
    exposure.algorithm = exposure.algorithm === 'round_robin' ? 'least_connections' : 'round_robin';
  }),
];
