// What users do to Services.
import { targetName, type Exposure } from '../intent.js';
import { annotationsOf } from './annotations.js';
import { unless, type Operation, type OperationContext, type Step } from './operation.js';
import { publishPods } from './pods.js';
import { roleOf, ROLES, type Role } from './roles.js';

/** At a time. Each one adds to the cost of every Node's change, and of every takeover. */
const MAX_SERVICES = 7;
const LOCATIONS = ['fsn1', 'nbg1', 'hel1'];

/** Without a Node, it neither gets an address nor leaves one. */
export function needsCandidate(exposure: Exposure): boolean {
  return isExposed(exposure) && roleOf(exposure).address !== undefined;
}

function choosePorts(context: OperationContext, exposure: Exposure): void {
  const { random } = context;
  const { choices, https } = roleOf(exposure);
  const ports = [...random.shuffled(choices).slice(random.below(choices.length)), ...(https ? [443] : [])];
  exposure.ports = ports.map(
    (port) => exposure.ports.find((kept) => kept.port === port) ?? { port, nodePort: nextNodePort(context) },
  );
  exposure.nodePorts.push(...exposure.ports.map(({ nodePort }) => nodePort));
}

/** An API server that is killed, or that retries a write, can leak a node port. The next attempt then takes others. */
async function withFreeNodePorts<T>(context: OperationContext, exposure: Exposure, write: Promise<T>): Promise<T> {
  try {
    return await write;
  } catch (error) {
    if (String(error).includes('already allocated')) {
      exposure.ports = exposure.ports.map(({ port }) => ({ port, nodePort: nextNodePort(context) }));
      exposure.nodePorts.push(...exposure.ports.map(({ nodePort }) => nodePort));
    }
    throw error;
  }
}

function nextNodePort({ serial }: OperationContext): number {
  return 30_000 + (serial() % 2700);
}

export function createService(context: OperationContext, given: Partial<Exposure> = {}): Step | undefined {
  const { stack, intent, random, serial } = context;
  const free = ROLES.filter(({ name }) => ![...intent.exposures].some((other) => other.name === name));
  const role = free.find(({ name }) => name === given.name) ?? random.pick(free);
  if (!role) return undefined;
  const { name, shared, guest, https, address, retain, protect, adopts, intrudes } = role;
  const exposure: Exposure = {
    name,
    shared,
    guest,
    address,
    retain,
    protect,
    adopts,
    intrudes,
    announcer: role.announced ? random.pick(['kube-vip', 'cilium', 'metallb'] as const) : undefined,
    pods: role.isLocal ? Object.fromEntries(intent.living.map((member) => [member.name, 'ready'])) : undefined,
    state: 'exposed',
    ports: [],
    nodePorts: [],
    published: [],
    algorithm: 'round_robin',
    domain: https ? `${name}-${serial()}.example.com` : undefined,
    ...given,
  };
  choosePorts(context, exposure);
  intent.exposures.add(exposure);
  return {
    about: JSON.stringify(exposure),
    async tell() {
      if (exposure.pods) await publishPods(context, exposure);
      const annotations = annotationsOf(context, exposure) as Record<string, string>;
      const options = { annotations, ports: exposure.ports, spec: trafficPolicyOf(exposure) };
      const service =
        (await stack.kube.getService(name)) ??
        (await withFreeNodePorts(context, exposure, stack.kube.createService(name, options)));
      exposure.uid = service.metadata?.uid;
    },
  };
}

function trafficPolicyOf(exposure: Exposure): { externalTrafficPolicy?: string } {
  return exposure.pods && isExposed(exposure) ? { externalTrafficPolicy: 'Local' } : {};
}

function patchFor(context: OperationContext, exposure: Exposure): object {
  const ports = exposure.ports.map(({ port, nodePort }) => ({
    name: `tcp-${port}`,
    port,
    ...(isExposed(exposure) && { nodePort }),
  }));
  const annotations = Object.entries(annotationsOf(context, exposure)).map(
    ([key, value]) => [key, value ?? null] as const,
  );
  return {
    metadata: { annotations: Object.fromEntries(annotations) },
    spec: {
      type: isExposed(exposure) ? 'LoadBalancer' : 'ClusterIP',
      ports,
      ...trafficPolicyOf(exposure),
      loadBalancerSourceRanges: isExposed(exposure) && exposure.hasSourceRanges ? ['192.0.2.0/24'] : null,
    },
  };
}

export function editService(context: OperationContext, exposure: Exposure, changes: Partial<Exposure>): Step {
  const { kube } = context.stack;
  const { name } = Object.assign(exposure, changes);
  exposure.hasSwitched ||= ['privateTargets', 'bySelector', 'privateIp'].some((key) => key in changes);
  if (!isExposed(exposure)) exposure.leftAt ??= Date.now();
  async function tell(): Promise<unknown> {
    if (changes.state === 'deleted') return unless(404, kube.deleteService(name));
    if (exposure.state !== 'deleted')
      return withFreeNodePorts(context, exposure, kube.patchService(name, patchFor(context, exposure)));
    // Only a pause keeps a deleted Service open to edits.
    return unless(404, kube.patchService(name, { metadata: { annotations: { 'lotse/paused': null } } }));
  }
  return { about: `${name} ${JSON.stringify(changes, (_, value: unknown) => value ?? null)}`, tell };
}

function onService(
  name: string,
  weight: number,
  fits: (exposure: Exposure, role: Role) => unknown,
  act: (context: OperationContext, exposure: Exposure) => Step | undefined,
): Operation {
  const begin = (context: OperationContext): Step | undefined => {
    const exposure = context.random.pick([...context.intent.exposures].filter((one) => fits(one, roleOf(one))));
    return exposure && act(context, exposure);
  };
  return { name, weight, begin };
}

function edit(
  name: string,
  weight: number,
  fits: (exposure: Exposure, role: Role) => unknown,
  change: (exposure: Exposure, context: OperationContext) => Partial<Exposure>,
): Operation {
  return onService(name, weight, fits, (context, exposure) =>
    editService(context, exposure, change(exposure, context)),
  );
}

const isExposed = ({ state }: Exposure): boolean => state === 'exposed';
const choosesNodes = (exposure: Exposure): boolean =>
  isExposed(exposure) && !exposure.shared && !exposure.guest && !exposure.intrudes && !exposure.announcer;
const isAlone = (exposure: Exposure): boolean => choosesNodes(exposure) && !exposure.address;
const exposedAnd =
  (trait: keyof Role) =>
  (exposure: Exposure, role: Role): unknown =>
    isExposed(exposure) && role[trait];

export const serviceOperations: Operation[] = [
  {
    name: 'Service is created',
    weight: 20,
    begin: (context) => (context.intent.exposures.size < MAX_SERVICES ? createService(context) : undefined),
  },
  edit(
    'Service is deleted',
    8,
    ({ state }) => state !== 'deleted',
    () => ({ state: 'deleted' }),
  ),
  edit('Service becomes a ClusterIP', 2, isExposed, () => ({ state: 'internal', isMisspelt: false })),
  edit(
    'Service becomes a LoadBalancer',
    8,
    ({ state }) => state === 'internal',
    () => ({ state: 'exposed' }),
  ),
  edit('ports change', 12, isExposed, (exposure, context) => {
    choosePorts(context, exposure);
    return { ports: exposure.ports };
  }),
  edit('node selector changes', 9, choosesNodes, (_, { random }) => ({
    side: random.pick([undefined, 'left', 'right'] as const),
  })),
  edit(
    'load balancer is renamed',
    3,
    (exposure) => isAlone(exposure) && !exposure.adopts,
    ({ name }, { serial }) => ({ balancerName: `${name}-${serial()}` }),
  ),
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
    (exposure, role) => isExposed(exposure) && role.address === 'auto' && !role.announced,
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
  edit('delete protection is switched', 4, exposedAnd('protect'), ({ protect }) => ({ protect: !protect })),
  edit('source ranges are set', 2, exposedAnd('restricts'), () => ({ hasSourceRanges: true })),
  edit(
    'source ranges are removed',
    3,
    (exposure) => isExposed(exposure) && exposure.hasSourceRanges,
    () => ({ hasSourceRanges: false }),
  ),
  edit(
    'key is misspelt or corrected',
    6,
    // Lotse can only go on with a value that it has served the Service with.
    ({ published, leftAt }, { fragileKey }) => fragileKey && published.length > 0 && leftAt === undefined,
    ({ isMisspelt }) => ({ isMisspelt: !isMisspelt }),
  ),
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
