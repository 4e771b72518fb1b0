// Names, pod ranges and private addresses come from small pools, so that each is soon used again.
import { podCidrsOf, POOL, providerIdOf, routeName, SIDE_LABEL, type Member } from '../intent.js';
import { unless, type Operation, type OperationContext, type Step } from './operation.js';

const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const SCALE_DOWN_TAINT = 'ToBeDeletedByClusterAutoscaler';

export function join(context: OperationContext, kind: Member['kind'], given: Partial<Member> = {}): Step | undefined {
  const { stack, intent, random } = context;
  const members = [...intent.members];
  const names = podCidrsOf(kind).map((_, index) => `${kind}-${index}`);
  const name = given.name ?? random.pick(names.filter((one) => !members.some((other) => other.name === one)));
  const podCidr =
    given.podCidr ?? random.pick(podCidrsOf(kind).filter((one) => !members.some((other) => other.podCidr === one)));
  if (!name || !podCidr) return undefined;

  const { serverId, address, isOpaque } =
    given.serverId && given.address ? (given as Member) : addServer(context, kind, name);
  const side = given.side ?? random.pick(['left', 'right'] as const);
  const permanent = given.permanent ?? false;
  const member: Member = {
    name,
    kind,
    serverId,
    address,
    podCidr,
    side,
    permanent,
    isOpaque,
    server: 'running',
    ready: true,
    initialized: false,
  };
  intent.members.add(member);
  const providerID = random.oneIn(4) ? providerIdOf(member) : undefined;
  return {
    about: `${name} as ${providerIdOf(member)} at ${address} with ${podCidr}`,
    async tell() {
      const created = stack.kube.createNode(name, { podCIDR: podCidr, providerID, labels: { [SIDE_LABEL]: side } });
      member.uid = ((await unless(409, created)) ?? (await stack.kube.getNode(name)))?.metadata?.uid;
    },
  };
}

function addServer(
  { stack: { sim, network }, random }: OperationContext,
  kind: Member['kind'],
  name: string,
): Pick<Member, 'serverId' | 'address' | 'isOpaque'> {
  if (kind === 'robot') {
    const isOpaque = random.oneIn(3);
    const server = sim.robot.add({ server_name: name, operating_status: isOpaque ? 'not supported' : 'running' });
    return { serverId: server.server_number, address: server.server_ip ?? '', isOpaque };
  }
  const server = sim.servers.add({ name, networks: [network.id], labels: { [POOL.key]: POOL.value } });
  return { serverId: server.id, address: server.private_net[0]?.ip ?? '' };
}

function removeServer({ stack: { sim } }: OperationContext, member: Member): void {
  const { failovers } = sim.robot;
  for (const { ip } of failovers.list()) if (failovers.holder(ip) === member.serverId) failovers.route(ip, null);
  if (member.kind === 'cloud') sim.servers.remove(member.serverId);
  else sim.robot.remove(member.serverId);
  member.server = 'gone';
}

function renameServer({ stack: { sim } }: OperationContext, { kind, serverId }: Member, name: string): void {
  if (kind === 'cloud') sim.servers.update(serverId, { name });
  else sim.robot.update(serverId, { server_name: name });
}

export function switchServer({ stack: { sim } }: OperationContext, member: Member, state: 'running' | 'off'): void {
  if (member.server === state) return;
  member.switchedAt = Date.now();
  if (member.kind === 'cloud') sim.servers.update(member.serverId, { status: state });
  else sim.robot.update(member.serverId, { operating_status: state === 'off' ? 'shut off' : 'running' });
}

export function setReady({ stack }: OperationContext, member: Member, ready: boolean): Step {
  member.ready = ready;
  if (!ready) member.diedAt = Date.now();
  return { about: member.name, tell: () => unless(404, stack.kube.setReady(member.name, ready || 'Unknown')) };
}

/** Its kubelet's clock is an hour behind, so the Node looks as if it had long been dead. */
export function failWithSlowClock({ stack }: OperationContext, member: Member): Step {
  Object.assign(member, { ready: false, diedAt: Date.now() });
  const lastTransitionTime = new Date(Date.now() - 3_600_000).toISOString();
  const status = { conditions: [{ type: 'Ready', status: 'False', lastTransitionTime }] };
  const path = `/api/v1/nodes/${member.name}/status`;
  return { about: member.name, tell: () => unless(404, stack.kube.patch(path, { status }, 'strategic')) };
}

function deleteNode({ stack, intent }: OperationContext, member: Member): Step {
  intent.depart(member);
  return { about: member.name, tell: () => unless(404, stack.kube.deleteNode(member.name)) };
}

type Marks = Partial<Pick<Member, 'side' | 'paused' | 'excluded' | 'cordoned'>>;

export function markNode({ stack }: OperationContext, member: Member, marks: Marks): Step {
  if (marks.cordoned) member.cordonedAt ??= Date.now();
  const { name, side, paused, excluded, cordoned = false } = Object.assign(member, marks);
  const metadata = {
    labels: { [SIDE_LABEL]: side, [EXCLUDE_LABEL]: excluded ? 'true' : null },
    annotations: { 'lotse/paused': paused ? 'true' : null },
  };
  return {
    about: `${name} ${JSON.stringify(marks)}`,
    tell: () => unless(404, stack.kube.patchNode(name, { metadata, spec: { unschedulable: cordoned } })),
  };
}

export function setScalingDown({ stack: { kube } }: OperationContext, member: Member, isScalingDown: boolean): Step {
  member.scalingDown = isScalingDown;
  async function tell(): Promise<void> {
    const node = await kube.getNode(member.name);
    const others = node?.spec?.taints?.filter(({ key }) => key !== SCALE_DOWN_TAINT) ?? [];
    const taints = isScalingDown ? [...others, { key: SCALE_DOWN_TAINT, effect: 'NoSchedule' }] : others;
    // The version keeps this from undoing a change that Lotse makes to the taints meanwhile.
    const metadata = { resourceVersion: node?.metadata?.resourceVersion };
    await unless(404, kube.patchNode(member.name, { metadata, spec: { taints } }));
  }
  return { about: member.name, tell };
}

/** A new Node takes the name before Lotse can have dealt with the old one. */
function reregister(context: OperationContext, member: Member, kept: Partial<Member>): Step {
  const leaving = deleteNode(context, member);
  const joining = join(context, member.kind, { name: member.name, ...kept });
  let isDeleted = false;
  return {
    about: joining?.about ?? member.name,
    async tell() {
      if (!isDeleted) await leaving.tell?.();
      isDeleted = true;
      await joining?.tell?.();
    },
  };
}

export function onMember(
  name: string,
  weight: number,
  fits: (member: Member, context: OperationContext) => boolean,
  act: (context: OperationContext, member: Member) => Step,
): Operation {
  const begin = (context: OperationContext): Step | undefined => {
    const member = context.random.pick(context.intent.living.filter((one) => !one.pool && fits(one, context)));
    return member && act(context, member);
  };
  return { name, weight, begin };
}

const any = (): boolean => true;
const mayLeave = ({ permanent }: Member): boolean => !permanent;
/** With many Nodes dead, a brake would keep Lotse from fencing and repairing any. */
const mayDie = (member: Member, { intent, random }: OperationContext): boolean =>
  isHealthy(member) && (intent.living.every(({ ready }) => ready) || random.oneIn(80));
/** Mostly after Lotse has had the time to fence or repair it. */
function mayRecover(
  { ready, server, diedAt = 0, isOffByLotse, cordoned, scalingDown }: Member,
  { random }: OperationContext,
): boolean {
  const isRepairable = !cordoned && !scalingDown && (server === 'running' || isOffByLotse);
  return !ready && server !== 'changing' && (Date.now() - diedAt > (isRepairable ? 15_000 : 4000) || random.oneIn(12));
}
const isHealthy = ({ ready, initialized }: Member): boolean => ready && initialized;

export const nodeOperations: Operation[] = [
  { name: 'Cloud Node joins', weight: 12, begin: (context) => join(context, 'cloud') },
  { name: 'Robot Node joins', weight: 3, begin: (context) => join(context, 'robot') },
  onMember('Node and server are deleted', 4, mayLeave, (context, member) => {
    removeServer(context, member);
    return deleteNode(context, member);
  }),
  // Without a provider ID, Lotse could not know that the server was this Node's.
  onMember(
    'server is deleted under its Node',
    4,
    (member) => mayLeave(member) && member.initialized,
    (context, member) => {
      removeServer(context, member);
      return setReady(context, member, false);
    },
  ),
  onMember('new server takes over a name and range', 3, mayLeave, (context, member) => {
    removeServer(context, member);
    return reregister(context, member, { podCidr: member.podCidr });
  }),
  onMember(
    'server registers again',
    2,
    (member) => mayLeave(member) && member.server !== 'changing',
    (context, member) => {
      switchServer(context, member, 'running');
      renameServer(context, member, member.name);
      return reregister(context, member, {
        serverId: member.serverId,
        address: member.address,
        isOpaque: member.isOpaque,
      });
    },
  ),
  onMember(
    'server is renamed',
    3,
    ({ initialized }) => initialized,
    (context, member) => {
      renameServer(context, member, `renamed-${context.serial()}`);
      return { about: member.name };
    },
  ),
  onMember(
    'server is switched off',
    4,
    (member, context) => mayDie(member, context) && !member.isOpaque,
    (context, member) => {
      switchServer(context, member, 'off');
      return setReady(context, member, false);
    },
  ),
  onMember('kubelet falls silent', 12, mayDie, (context, member) => setReady(context, member, false)),
  onMember('kubelet with a slow clock fails', 4, mayDie, failWithSlowClock),
  onMember('Node recovers', 12, mayRecover, (context, member) => {
    switchServer(context, member, 'running');
    return setReady(context, member, true);
  }),
  onMember('Node is relabelled', 12, any, (context, member) =>
    markNode(context, member, { side: member.side === 'left' ? 'right' : 'left' }),
  ),
  onMember('Node is excluded from load balancers', 3, isHealthy, (context, member) =>
    markNode(context, member, { excluded: true }),
  ),
  onMember(
    'Node is no longer excluded',
    8,
    ({ excluded = false }) => excluded,
    (context, member) => markNode(context, member, { excluded: false }),
  ),
  onMember('autoscaler marks a Node for removal', 3, isHealthy, (context, member) =>
    setScalingDown(context, member, true),
  ),
  onMember(
    'autoscaler spares a Node',
    8,
    ({ scalingDown = false }) => scalingDown,
    (context, member) => setScalingDown(context, member, false),
  ),
  onMember('Node is cordoned', 5, isHealthy, (context, member) => markNode(context, member, { cordoned: true })),
  onMember(
    'Node is uncordoned',
    8,
    ({ cordoned = false }) => cordoned,
    (context, member) => markNode(context, member, { cordoned: false }),
  ),
  onMember('Node is paused', 1, isHealthy, (context, member) => markNode(context, member, { paused: true })),
  {
    name: 'Node is resumed',
    weight: 6,
    begin(context) {
      const member = [...context.intent.members].find(({ paused }) => paused);
      return member && markNode(context, member, { paused: false });
    },
  },
  {
    name: 'route is deleted in the console',
    weight: 3,
    begin({ stack: { sim, network }, intent, random }) {
      const route = random.pick(
        sim.networks.get(network.id).routes.filter((one) => intent.routes.includes(routeName(one))),
      );
      if (!route) return undefined;
      sim.networks.removeRoute(network.id, route);
      return { about: routeName(route) };
    },
  },
];
