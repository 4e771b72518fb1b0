// How Services, and what Hetzner has for them, differ from the intent.
import type { LoadBalancer } from '../../../simulator/index.js';
import type { Service } from '../../stack/index.js';
import { targetName, type Exposure } from '../intent.js';
import { OWNER_LABEL, REPLACES_LABEL, RETAINED_LABEL, SERVICE_LABEL } from '../labels.js';
import { ROLES } from '../operations/roles.js';
import { addressesOf, mayHold } from '../rules/addresses.js';
import { compare, type State } from './state.js';
import { mayStay, requiredTargets } from './targets.js';

const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';

export function serviceDifferences(state: State, services: Service[]): string[] {
  const { stack, intent, bystanders } = state;
  const balancers = stack.sim.loadBalancers.list().filter(({ id }) => id !== bystanders.loadBalancerId);
  return [
    ...[...intent.exposures].flatMap((exposure) => {
      const service = services.find(({ metadata }) => metadata?.uid === exposure.uid);
      return statusDifferences(state, exposure, service ?? {}, balancers);
    }),
    ...balancers.flatMap((balancer) =>
      intent.usersOf(balancer).some((user) => !user.address) || balancer.id === bystanders.host.id
        ? balancerDifferences(state, balancer)
        : unusedBalancerDifferences(state, balancer, balancers),
    ),
    ...certificateDifferences(state),
    ...addressDifferences(state),
  ];
}

function statusDifferences(state: State, exposure: Exposure, service: Service, balancers: LoadBalancer[]): string[] {
  const subject = `Service ${exposure.name}`;
  const ips = (service.status?.loadBalancer?.ingress ?? []).flatMap(({ ip }) => ip ?? []);
  const actual = [...(service.metadata?.finalizers ?? []), ...ips];
  if (exposure.state !== 'exposed') {
    const owners = [...balancers.map(({ labels }) => labels[OWNER_LABEL]), ...addressesOf(state).map((a) => a.owner)];
    return compare(subject, actual, isInGraceHour(exposure) && owners.includes(exposure.uid) ? [FINALIZER] : []);
  }
  if (exposure.intrudes || exposure.address === 'foreign') return compare(subject, ips, []);
  if (exposure.address) {
    const own = addressesOf(state).flatMap(({ ip, user }) => (user === exposure ? ip : []));
    // An announcer writes the status itself, and those of this run do not.
    return own.length > 0 ? compare(subject, ips, exposure.announcer ? [] : own) : [`${subject} has no address`];
  }
  const [balancer, second] = balancers.filter((one) => state.intent.usersOf(one).includes(exposure));
  if (!balancer || second) return [`${subject} has ${second ? 'two load balancers' : 'no load balancer'}`];
  const { public_net, private_net } = balancer;
  const addresses = [public_net.ipv4, public_net.ipv6, ...private_net].flatMap(({ ip }) => ip ?? []);
  return compare(subject, actual, [FINALIZER, ...addresses]);
}

/** What it had before a change of type is kept for an hour. */
function isInGraceHour({ state, leftAt, retain }: Exposure): boolean {
  return state !== 'deleted' && leftAt !== undefined && retain === undefined;
}

function isKeptFor({ intent }: State, owner: string | undefined): boolean {
  return [...intent.exposures].some((exposure) => exposure.uid === owner && isInGraceHour(exposure));
}

function unusedBalancerDifferences(state: State, balancer: LoadBalancer, all: LoadBalancer[]): string[] {
  const { id, labels, services, targets, protection } = balancer;
  const subject = `The unused load balancer ${id}`;
  const name = labels[SERVICE_LABEL];
  const contents = [...services.map(listenerName), ...targets.map(targetName)];
  if (isKeptFor(state, labels[OWNER_LABEL]) && !protection.delete)
    return compare(subject, [...contents, ...Object.keys(labels).filter(isRetainedLabel)], [RETAINED_LABEL]);
  if (id === state.bystanders.installersId) return compare(subject, [...contents, ...Object.keys(labels)], []);
  if (!protection.delete && ROLES.find((role) => role.name === name)?.retain !== 'for ever')
    return [`Load balancer ${id} serves no Service`];
  if (all.some((other) => other !== balancer && other.labels[SERVICE_LABEL] === name))
    return [`Service ${name} did not get load balancer ${id} back`];
  return protection.delete ? [] : compare(subject, contents, []);
}

const isRetainedLabel = (key: string): boolean => key === RETAINED_LABEL;

function balancerDifferences({ intent, bystanders: { host } }: State, balancer: LoadBalancer): string[] {
  const [first] = intent.usersOf(balancer);
  const own = balancer.id === host.id ? host : undefined;
  const users = first?.shared ? intent.exposed.filter(({ shared }) => shared) : intent.usersOf(balancer);
  const targets = [...(first ? requiredTargets(intent, first) : []), ...(own?.targets.map(targetName) ?? [])];
  const actual = [
    ...settingsOf(balancer),
    ...[REPLACES_LABEL, RETAINED_LABEL].filter((key) => key in balancer.labels),
    ...balancer.services.map(listenerName),
    ...balancer.targets.filter((target) => !first || !mayStay(intent, first, target)).map(targetName),
  ];
  const wanted = [
    ...settingsOf(balancer, first),
    ...users.flatMap(({ ports, proxyProtocol: proxyprotocol }) =>
      ports.map(({ port, nodePort }) => listenerName({ listen_port: port, destination_port: nodePort, proxyprotocol })),
    ),
    ...(own?.services.map(listenerName) ?? []),
    ...targets,
  ];
  return compare(`Load balancer ${balancer.id} of ${first?.name ?? 'no guest'}`, actual, wanted);
}

/** As they are, or as a Service wants them. */
function settingsOf(balancer: LoadBalancer, exposure?: Exposure): string[] {
  const { name, algorithm, location, private_net, protection } = balancer;
  return [
    `the name ${exposure?.balancerName ?? name}`,
    `the algorithm ${exposure?.algorithm ?? algorithm.type}`,
    `the location ${exposure ? (exposure.location ?? 'fsn1') : location.name}`,
    `the private address ${exposure?.privateIp ?? private_net[0]?.ip}`,
    `delete protection ${(exposure?.protect ?? protection.delete) ? 'on' : 'off'}`,
  ];
}

function listenerName(listener: { listen_port: number; destination_port: number; proxyprotocol?: boolean }): string {
  const { listen_port, destination_port, proxyprotocol } = listener;
  return `listener ${listen_port}:${destination_port}${proxyprotocol ? ' with the PROXY protocol' : ''}`;
}

function certificateDifferences({ stack, intent, bystanders }: State): string[] {
  // A certificate is kept with the load balancer.
  const isKept = (owner?: string): boolean =>
    !intent.exposed.some(({ uid }) => uid === owner) &&
    stack.sim.loadBalancers.list().some(({ labels }) => owner && labels[OWNER_LABEL] === owner);
  const ours = stack.sim.certificates
    .list()
    .filter(({ id, labels }) => id !== bystanders.certificateId && !isKept(labels[OWNER_LABEL]));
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

function addressDifferences(state: State): string[] {
  return addressesOf(state).flatMap(({ ip, holder, owner, user }) => {
    if (!user && isKeptFor(state, owner)) return holder ? `The kept address ${ip} is still assigned` : [];
    if (!user) return owner ? `The address ${ip} serves no Service` : [];
    const member = state.intent.living.find(({ serverId }) => serverId === holder);
    return member && mayHold(member, user) ? [] : `The address of ${user.name} is on ${member?.name ?? 'no Node'}`;
  });
}
