// What must hold once the faults have stopped.
import type { Client } from '@temporalio/client';
import type { LoadBalancer } from '../../simulator/index.js';
import type { Node, Service } from '../stack/index.js';
import { OWNER_LABEL, providerIdOf, routeName, targetName, type Exposure } from './intent.js';
import { isReady } from './machines.js';
import { configuredPool } from './operations/autoscaler.js';
import type { Replica } from './replicas.js';
import { addressesOf, mayHold } from './rules/addresses.js';
import { REPLACES_LABEL } from './rules/holdings.js';
import { isFenced, REPAIR_ANNOTATION } from './rules/power.js';
import type { Court } from './rules/rule.js';

const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';

type Outlook = Pick<Court, 'stack' | 'intent' | 'bystanders'>;

/** How the cluster and Hetzner differ from the intent. Empty once Lotse has converged. */
export async function differences(outlook: Outlook, leader: Replica): Promise<string[]> {
  const { stack, intent } = outlook;
  const [nodes, services, pool] = await Promise.all([
    stack.kube.listNodes(),
    stack.kube.list<Service>('/api/v1/services'),
    configuredPool(stack),
  ]);
  const found = [
    ...nodeDifferences(outlook, nodes),
    ...routeDifferences(outlook),
    ...serviceDifferences(outlook, services),
    ...certificateDifferences(outlook),
    ...addressDifferences(outlook),
    ...compare('The autoscaler', pool, [`--nodes=0:${intent.pool.max}:cpx32:hel1:workers`, intent.pool.bootScript]),
  ];
  if (found.length > 0) return found;
  return leader
    .askTemporal((client) => workflowDifferences(outlook, client))
    .catch((error: unknown) => [String(error)]);
}

function compare(subject: string, actual: string[], wanted: string[]): string[] {
  return [
    ...wanted.filter((one) => !actual.includes(one)).map((one) => `${subject} lacks ${one}`),
    ...actual.filter((one) => !wanted.includes(one)).map((one) => `${subject} still has ${one}`),
  ];
}

function nodeDifferences({ intent }: Outlook, nodes: Node[]): string[] {
  const mayFence = nodes.filter((node) => !isReady(node)).length <= Math.ceil(nodes.length / 5);
  return [...intent.members].flatMap((member) => {
    if (member.server === 'gone') return [`Node ${member.name} outlives its server`];
    if (member.server === 'changing' || member.isOffByLotse) return [`The server of ${member.name} is left off`];
    const node = nodes.find(({ metadata }) => metadata?.uid === member.uid) ?? {};
    const { metadata, spec, status } = node;
    const isOff = member.server === 'off';
    const taints = spec?.taints?.flatMap(({ key }) => /^node\.cloudprovider\..*\/(.*)/.exec(key)?.[1] ?? []) ?? [];
    const network = status?.conditions?.filter(({ type }) => type === 'NetworkUnavailable') ?? [];
    const actual = [
      spec?.providerID ?? 'no provider ID',
      ...taints.map((taint) => `the ${taint} taint`),
      ...(isFenced(node) && (mayFence || !isOff) ? ['the out-of-service taint'] : []),
      ...(metadata?.annotations?.[REPAIR_ANNOTATION] && !isOff ? [REPAIR_ANNOTATION] : []),
      `Ready=${isReady(node)}`,
      ...network.map((condition) => `NetworkUnavailable=${condition.status}`),
    ];
    const wanted = [
      providerIdOf(member),
      `Ready=${!isOff}`,
      ...(isOff ? ['the shutdown taint'] : []),
      ...(isOff && mayFence ? ['the out-of-service taint'] : []),
      ...(member.kind === 'cloud' ? ['NetworkUnavailable=False'] : []),
    ];
    return compare(`Node ${member.name}`, actual, wanted);
  });
}

function routeDifferences({ stack: { sim, network }, intent, bystanders }: Outlook): string[] {
  const wanted = [...intent.routes, ...bystanders.routes];
  const gateways = sim.servers.list().flatMap(({ private_net }) => private_net.map(({ ip }) => ip));
  // Routes have no labels. One to a live server, of a Node that no workflow remembers, looks like somebody else's.
  const routes = sim.networks
    .get(network.id)
    .routes.filter(
      (route) =>
        wanted.includes(routeName(route)) ||
        !intent.unrecordedCidrs.has(route.destination) ||
        !gateways.includes(route.gateway),
    );
  return compare('The network', routes.map(routeName), wanted);
}

function serviceDifferences(outlook: Outlook, services: Service[]): string[] {
  const { stack, intent, bystanders } = outlook;
  const balancers = stack.sim.loadBalancers.list().filter(({ id }) => id !== bystanders.loadBalancerId);
  const found = [...intent.exposures].flatMap((exposure) => {
    const { metadata, status } = services.find((service) => service.metadata?.uid === exposure.uid) ?? {};
    const actual = [
      ...(metadata?.finalizers ?? []),
      ...(status?.loadBalancer?.ingress ?? []).flatMap(({ ip }) => ip ?? []),
    ];
    const subject = `Service ${exposure.name}`;
    if (exposure.state !== 'exposed') return compare(subject, actual, []);
    if (exposure.address) {
      const own = addressesOf(outlook).flatMap(({ ip, user }) => (user === exposure ? ip : []));
      return own.length > 0 || exposure.address === 'foreign'
        ? compare(
            subject,
            actual.filter((one) => one !== FINALIZER),
            own,
          )
        : [`${subject} has no address`];
    }
    const [balancer, second] = balancers.filter((one) => intent.usersOf(one).includes(exposure));
    if (!balancer || second) return [`${subject} has ${second ? 'two load balancers' : 'no load balancer'}`];
    const { public_net, private_net } = balancer;
    const addresses = [public_net.ipv4, public_net.ipv6, ...private_net].flatMap(({ ip }) => ip ?? []);
    return compare(subject, actual, [FINALIZER, ...addresses]);
  });
  return [...found, ...balancers.flatMap((balancer) => balancerDifferences(outlook, balancer))];
}

function balancerDifferences({ intent, bystanders: { host } }: Outlook, balancer: LoadBalancer): string[] {
  const [first] = intent.usersOf(balancer);
  const own = balancer.id === host.id ? host : undefined;
  if (!first && !own) return [`Load balancer ${balancer.id} serves no Service`];
  const users = first?.shared ? intent.exposed.filter(({ shared }) => shared) : intent.usersOf(balancer);
  const targets = [...(first ? intent.targetsOf(first) : []), ...(own?.targets.map(targetName) ?? [])];
  // While no Node is selected, the last healthy targets stay.
  const isKept = (target: LoadBalancer['targets'][number]): boolean => {
    const member = intent.memberBehind(target);
    return !!first && intent.targetsOf(first).length === 0 && !!member && !member.excluded;
  };
  const actual = [
    ...settingsOf(balancer),
    ...(REPLACES_LABEL in balancer.labels ? ['the label of a move'] : []),
    ...balancer.services.map((one) => listenerName(one.listen_port, one.destination_port, one.proxyprotocol)),
    ...balancer.targets.filter((target) => !isKept(target)).map(targetName),
  ];
  const wanted = [
    ...settingsOf(balancer, first),
    ...users.flatMap((user) =>
      user.ports.map(({ port, nodePort }) => listenerName(port, nodePort, user.proxyProtocol)),
    ),
    ...(own?.services.map((one) => listenerName(one.listen_port, one.destination_port)) ?? []),
    ...targets,
  ];
  return compare(`Load balancer ${balancer.id} of ${first?.name ?? 'no guest'}`, actual, wanted);
}

/** As they are, or as a Service wants them. */
function settingsOf({ name, algorithm, location, private_net }: LoadBalancer, exposure?: Exposure): string[] {
  return [
    `the name ${exposure?.balancerName ?? name}`,
    `the algorithm ${exposure?.algorithm ?? algorithm.type}`,
    `the location ${exposure ? (exposure.location ?? 'fsn1') : location.name}`,
    `the private address ${exposure?.privateIp ?? private_net[0]?.ip}`,
  ];
}

function listenerName(port: number, destination: number, proxyProtocol = false): string {
  return `listener ${port}:${destination}${proxyProtocol ? ' with the PROXY protocol' : ''}`;
}

function certificateDifferences({ stack, intent, bystanders }: Outlook): string[] {
  const ours = stack.sim.certificates.list().filter(({ id }) => id !== bystanders.certificateId);
  return compare(
    'The project',
    ours.map(
      ({ name, labels, domain_names, used_by }) =>
        `${used_by.length > 0 ? '' : 'the unused '}${name} of ${labels[OWNER_LABEL]} for ${domain_names.join()}`,
    ),
    intent.exposed.flatMap(({ uid, domain }) =>
      domain ? `ccm-managed-certificate-${uid} of ${uid} for ${domain}` : [],
    ),
  );
}

function addressDifferences(outlook: Outlook): string[] {
  return addressesOf(outlook).flatMap(({ ip, holder, owner, user }) => {
    if (!user) return owner ? `The address ${ip} serves no Service` : [];
    const member = outlook.intent.living.find(({ serverId }) => serverId === holder);
    return member && mayHold(member, user) ? [] : `The address of ${user.name} is on ${member?.name ?? 'no Node'}`;
  });
}

async function workflowDifferences({ intent, bystanders }: Outlook, client: Client): Promise<string[]> {
  const wanted = [
    'sweep',
    'robot',
    'autoscaler',
    ...[...intent.members].map(({ name }) => `node/${name}`),
    ...intent.exposed.map(({ name }) => `service/default/${name}`),
  ];
  const running: string[] = [];
  for await (const { workflowId } of client.workflow.list({
    query: "TaskQueue = 'lotse' AND ExecutionStatus = 'Running'",
  })) {
    const isSpare = !wanted.includes(workflowId);
    if (isSpare && (workflowId === `node/${bystanders.node.name}` || (await awaitsCreate(client, workflowId))))
      continue;
    running.push(workflowId);
  }
  return compare('Temporal', running, wanted);
}

/** A Service's workflow outlives it by a quarter of an hour, if a create that got no reply may yet arrive. */
async function awaitsCreate(client: Client, workflowId: string): Promise<boolean> {
  if (!workflowId.startsWith('service/')) return false;
  const status = await client.workflow.getHandle(workflowId).query<{ state: string; nextAttemptAt?: string }>('status');
  return status.state === 'ready' && status.nextAttemptAt !== undefined;
}
