import { HOST, POOL, SIDE_LABEL, targetName, type Exposure } from '../intent.js';
import { unless, type Operation, type Scene, type Step } from './operation.js';

interface Role extends Pick<Exposure, 'name' | 'shared' | 'guest' | 'address'> {
  /** The ports that it chooses from. */
  choices: number[];
  /** Its targets change between public and private addresses, and between servers and a label selector. */
  switches?: boolean;
  /** It takes turns between these. That rules out a move. */
  privateIps?: [string, string];
  moves?: boolean;
  /** It also has port 443, with a managed certificate. */
  https?: boolean;
}

const ROLES: Role[] = [
  { name: 'web', choices: [80, 81, 82], switches: true, privateIps: ['10.0.9.1', '10.0.9.2'] },
  { name: 'api', choices: [80, 81, 82], switches: true, moves: true },
  { name: 'shop', choices: [80, 81], moves: true, https: true },
  { name: 'smtp', choices: [25, 587], shared: 'mail' },
  { name: 'imap', choices: [143, 993], shared: 'mail' },
  { name: 'logs', choices: [514, 601], guest: true },
  { name: 'metrics', choices: [9090, 9093], guest: true },
  { name: 'dns', choices: [53, 853], address: 'auto' },
  { name: 'vpn', choices: [1194], address: 'named' },
  { name: 'game', choices: [7777], address: 'failover' },
  { name: 'squatter', choices: [80], address: 'foreign' },
];

/** At a time. Each one adds to the cost of every Node's change, and of every takeover. */
const MAX_SERVICES = 6;
const LOCATIONS = ['fsn1', 'nbg1', 'hel1'];

function roleOf({ name }: Pick<Exposure, 'name'>): Role {
  return ROLES.find((role) => role.name === name) as Role;
}

/** Without a Node, it neither gets an address nor leaves one. */
export function needsCandidate(exposure: Exposure): boolean {
  return isExposed(exposure) && roleOf(exposure).address !== undefined;
}

function annotationsOf({ stack }: Scene, exposure: Exposure): Record<string, string | undefined> {
  const { shared, guest, side, domain, address } = exposure;
  const hccm = (annotations: Record<string, string | undefined>): object =>
    Object.fromEntries(
      Object.entries(annotations).map(([key, value]) => [`load-balancer.hetzner.cloud/${key}`, value]),
    );
  const common = { 'lotse/paused': exposure.paused ? 'true' : undefined };
  if (shared) return { ...common, 'lotse/shared': shared };
  if (guest) return { ...common, 'lotse/guest': 'true', ...hccm({ name: HOST }) };
  return {
    ...common,
    'lotse/change-timeout': '4s',
    'lotse/roll-back': 'true',
    'lotse/move': 'true',
    'lotse/move-overlap': '2s',
    'lotse/target-selector': exposure.bySelector ? POOL.selector : undefined,
    'lotse/floating-ip': address === 'failover' ? undefined : address,
    'lotse/failover-ip': address === 'failover' ? stack.sim.robot.failovers.list()[0]?.ip : undefined,
    'lotse/port.443.protocol': domain && 'https',
    ...hccm({
      name: exposure.balancerName,
      location: exposure.location,
      'node-selector': side && `${SIDE_LABEL}=${side}`,
      'use-private-ip': String(exposure.privateTargets ?? false),
      'private-ipv4': exposure.privateIp,
      'algorithm-type': exposure.algorithm,
      'uses-proxyprotocol': String(exposure.proxyProtocol ?? false),
      'certificate-type': domain && 'managed',
      'http-managed-certificate-domains': domain,
    }),
  };
}

function choosePorts(scene: Scene, exposure: Exposure): void {
  const { random } = scene;
  const { choices, https } = roleOf(exposure);
  const ports = [...random.shuffled(choices).slice(random.below(choices.length)), ...(https ? [443] : [])];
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

export function createService(scene: Scene, given: Partial<Exposure> = {}): Step | undefined {
  const { stack, intent, random, serial } = scene;
  const free = ROLES.filter(({ name }) => ![...intent.exposures].some((other) => other.name === name));
  const role = free.find(({ name }) => name === given.name) ?? random.pick(free);
  if (!role) return undefined;
  const { name, shared, guest, https, address } = role;
  const exposure: Exposure = {
    name,
    shared,
    guest,
    address,
    state: 'exposed',
    ports: [],
    nodePorts: [],
    published: [],
    algorithm: 'round_robin',
    domain: https ? `${name}-${serial()}.example.com` : undefined,
    ...given,
  };
  choosePorts(scene, exposure);
  intent.exposures.add(exposure);
  return {
    about: JSON.stringify(exposure),
    async tell() {
      const options = { annotations: annotationsOf(scene, exposure) as Record<string, string>, ports: exposure.ports };
      const service =
        (await stack.kube.getService(name)) ??
        (await withFreeNodePorts(scene, exposure, stack.kube.createService(name, options)));
      exposure.uid = service.metadata?.uid;
    },
  };
}

function patchFor(scene: Scene, exposure: Exposure): object {
  const ports = exposure.ports.map(({ port, nodePort }) => ({
    name: `tcp-${port}`,
    port,
    ...(isExposed(exposure) && { nodePort }),
  }));
  const annotations = Object.entries(annotationsOf(scene, exposure)).map(
    ([key, value]) => [key, value ?? null] as const,
  );
  return {
    metadata: { annotations: Object.fromEntries(annotations) },
    spec: { type: isExposed(exposure) ? 'LoadBalancer' : 'ClusterIP', ports },
  };
}

export function editService(scene: Scene, exposure: Exposure, changes: Partial<Exposure>): Step {
  const { kube } = scene.stack;
  const { name } = Object.assign(exposure, changes);
  exposure.hasSwitched ||= ['privateTargets', 'bySelector', 'privateIp'].some((key) => key in changes);
  exposure.hasLeft ||= !isExposed(exposure);
  async function tell(): Promise<unknown> {
    if (changes.state === 'deleted') return unless(404, kube.deleteService(name));
    if (exposure.state !== 'deleted')
      return withFreeNodePorts(scene, exposure, kube.patchService(name, patchFor(scene, exposure)));
    // Only a pause keeps a deleted Service open to edits.
    return unless(404, kube.patchService(name, { metadata: { annotations: { 'lotse/paused': null } } }));
  }
  return { about: `${name} ${JSON.stringify(changes, (_, value: unknown) => value ?? null)}`, tell };
}

function onService(
  name: string,
  weight: number,
  fits: (exposure: Exposure, role: Role) => unknown,
  act: (scene: Scene, exposure: Exposure) => Step | undefined,
): Operation {
  const begin = (scene: Scene): Step | undefined => {
    const exposure = scene.random.pick([...scene.intent.exposures].filter((one) => fits(one, roleOf(one))));
    return exposure && act(scene, exposure);
  };
  return { name, weight, begin };
}

function edit(
  name: string,
  weight: number,
  fits: (exposure: Exposure, role: Role) => unknown,
  change: (exposure: Exposure, scene: Scene) => Partial<Exposure>,
): Operation {
  return onService(name, weight, fits, (scene, exposure) => editService(scene, exposure, change(exposure, scene)));
}

const isExposed = ({ state }: Exposure): boolean => state === 'exposed';
const choosesNodes = (exposure: Exposure): boolean => isExposed(exposure) && !exposure.shared && !exposure.guest;
const isAlone = (exposure: Exposure): boolean => choosesNodes(exposure) && !exposure.address;
const exposedAnd =
  (trait: keyof Role) =>
  (exposure: Exposure, role: Role): unknown =>
    isExposed(exposure) && role[trait];

export const serviceOperations: Operation[] = [
  {
    name: 'Service is created',
    weight: 20,
    begin: (scene) => (scene.intent.exposures.size < MAX_SERVICES ? createService(scene) : undefined),
  },
  edit(
    'Service is deleted',
    8,
    ({ state }) => state !== 'deleted',
    () => ({ state: 'deleted' }),
  ),
  edit('Service becomes a ClusterIP', 1, isExposed, () => ({ state: 'internal' })),
  edit(
    'Service becomes a LoadBalancer',
    8,
    ({ state }) => state === 'internal',
    () => ({ state: 'exposed' }),
  ),
  edit('ports change', 12, isExposed, (exposure, scene) => {
    choosePorts(scene, exposure);
    return { ports: exposure.ports };
  }),
  edit('node selector changes', 9, choosesNodes, (_, { random }) => ({
    side: random.pick([undefined, 'left', 'right'] as const),
  })),
  edit('load balancer is renamed', 3, isAlone, ({ name }, { serial }) => ({ balancerName: `${name}-${serial()}` })),
  edit('algorithm changes', 4, isAlone, ({ algorithm }) => ({
    algorithm: algorithm === 'round_robin' ? 'least_connections' : 'round_robin',
  })),
  edit('PROXY protocol is switched', 3, isAlone, ({ proxyProtocol }) => ({ proxyProtocol: !proxyProtocol })),
  edit('targets switch between public and private', 4, exposedAnd('switches'), ({ privateTargets }) => ({
    privateTargets: !privateTargets,
  })),
  edit('targets switch between servers and a label selector', 2, exposedAnd('switches'), ({ bySelector }) => ({
    bySelector: !bySelector,
  })),
  edit('private address changes', 2, exposedAnd('privateIps'), (exposure) => ({
    privateIp: roleOf(exposure).privateIps?.find((ip) => ip !== exposure.privateIp),
  })),
  edit('load balancer is moved', 3, exposedAnd('moves'), ({ location = 'fsn1' }, { random }) => ({
    location: random.pick(LOCATIONS.filter((other) => other !== location)),
  })),
  edit("certificate's domain changes", 3, exposedAnd('https'), ({ name }, { serial }) => ({
    domain: `${name}-${serial()}.example.com`,
  })),
  edit(
    'Service changes between a Floating IP and a load balancer',
    2,
    (exposure, role) => isExposed(exposure) && role.address === 'auto',
    ({ address }) => ({ address: address ? undefined : 'auto' }),
  ),
  {
    name: 'Floating IP is unassigned in the console',
    weight: 1,
    begin({ stack: { sim }, random }) {
      const address = random.pick(sim.floatingIps.list().filter(({ name, server }) => name !== 'foreign' && server));
      return address && { about: sim.floatingIps.update(address.id, { server: null }).ip };
    },
  },
  edit('Service is paused', 1, isExposed, () => ({ paused: true })),
  edit(
    'Service is resumed',
    6,
    ({ paused }) => paused,
    () => ({ paused: false }),
  ),
  onService('Service is resynced', 6, isExposed, ({ resync }, { name }) => {
    void resync(`service/default/${name}`);
    return { about: name };
  }),
  onService('target is removed in the console', 3, isAlone, ({ stack: { sim }, intent, random }, exposure) => {
    const balancer = sim.loadBalancers.list().find((one) => intent.usersOf(one).includes(exposure));
    const target = random.pick(balancer?.targets ?? []);
    if (!balancer || !target) return undefined;
    sim.loadBalancers.act(balancer.id, 'remove_target', target);
    return { about: `${targetName(target)} of load balancer ${balancer.id}` };
  }),
];
