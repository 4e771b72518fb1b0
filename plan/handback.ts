// What HCCM would mishandle if it took over again.
import type { Network } from '../hetzner/resources.js';
import type { Node } from '../kube/objects.js';
import { usesAddresses, wantsLoadBalancer, type Spec } from './service/spec.js';
import { annotations, declared, HETZNER_PREFIX, LOTSE_PREFIX } from './service/annotations.js';
import type { Machine } from './node/machine.js';
import { isSelfInitialized, isUnmanaged, providedIps } from './node/marks.js';
import { hasAddressOf } from './node/match.js';
import type { LoadBalancerPolicy, NodePolicy } from './policy.js';
import { quote } from './problem.js';
import { FENCE, isFenced } from './repair/marks.js';
import { isBeingRepaired } from './repair/record.js';
import { isRouted } from './routes.js';
import { firstHost, isIp } from './syntax/ip.js';
import { goBoolean, goDuration, type Parser } from './syntax/values.js';

export function settingsHandback(
  policy: NodePolicy,
  routesOn: boolean,
  defaults: Record<string, string> = {},
): string[] {
  const variables = declared.flatMap(([, { key, variable }]) =>
    key.startsWith(LOTSE_PREFIX) && key in defaults ? (variable ?? []) : [],
  );
  return [
    ...(policy.robot.enabled && routesOn
      ? ['HCCM refuses to start with both Robot and routes: set HCLOUD_NETWORK_ROUTES_ENABLED=false for it']
      : []),
    ...variables.map((variable) => `HCCM ignores ${variable}, and would undo what it did`),
  ];
}

export function nodeHandback(node: Node, machine: Machine | undefined, routesOn: boolean, network?: Network): string[] {
  return [...repairHandback(node), ...identityHandback(node, machine, routesOn, network)];
}

function repairHandback(node: Node): string[] {
  if (isBeingRepaired(node))
    return ['HCCM would not finish its repair, and its server might stay off: let it end first'];
  return isFenced(node) ? [`HCCM would never lift the taint ${FENCE.key}: remove it once the server runs`] : [];
}

function identityHandback(node: Node, machine: Machine | undefined, routesOn: boolean, network?: Network): string[] {
  // Without a provider ID, HCCM goes by the exact name alone.
  if (node.providerId === undefined && !machine)
    return [
      `It has no provider ID, so if HCCM finds no server named ${quote(node.name)}, it would delete this Node once it is not Ready`,
    ];
  if (isUnmanaged(node)) return ['HCCM ignores the label lotse/unmanaged'];
  if (!machine) return [];
  const notes: string[] = [];
  const rename = `rename server ${quote(machine.name)} to ${quote(node.name)}`;
  if (isSelfInitialized(node) && !hasAddressOf(node, machine) && machine.name === node.name)
    notes.push(`HCCM would take server ${quote(machine.name)} for this Node's, and give the Node its addresses`);
  if (machine.name !== node.name) {
    if (machine.kind === 'robot' || isSelfInitialized(node))
      notes.push(`HCCM would delete this Node once it is not Ready: ${rename}`);
    else if (routesOn && isRouted(node)) notes.push(`HCCM would delete and add its route again and again: ${rename}`);
  }
  const known = [
    machine.ipv4,
    machine.ipv6Range && firstHost(machine.ipv6Range),
    machine.networks.find(({ id }) => id === network?.id)?.ip,
  ];
  const unknown = machine.kind === 'cloud' ? providedIps(node).filter((ip) => !known.includes(ip)) : [];
  return [
    ...notes,
    ...unknown.map(
      (ip) => `HCCM does not accept the node IP ${isIp(ip) ? ip : quote(ip)}, and would stop updating the addresses`,
    ),
  ];
}

const consequences: Partial<Record<string, string>> = {
  [annotations.shared.key]: 'give each other member a new load balancer, and remove their listeners from this one',
  [annotations.guest.key]:
    'adopt the load balancer, remove its other listeners and targets, and delete it with the Service',
  [annotations.paused.key]: 'undo what is changed by hand',
  [annotations.retain.key]: 'delete the load balancer with the Service',
  [annotations.targetSelector.key]: 'add a target for each server',
  [annotations.maxType.key]: 'shrink the load balancer to any type that is set',
  [annotations.localTraffic.key]: 'check the node port again',
  [annotations.robotTargetFamily.key]: 'replace IPv6 targets',
  [annotations.strictSourceRanges.key]: 'open listeners to every source',
};

export function serviceHandback(spec: Spec, policy: LoadBalancerPolicy): string[] {
  const { service } = spec;
  if (!wantsLoadBalancer(service, policy)) return [];
  if (usesAddresses(spec)) {
    const unmoved = 'HCCM moves no Floating or failover IP, so the address would stay on a Node that fails';
    const balanced = `It would also make a load balancer for this Service, without UDP, and publish that one's address`;
    return [service.loadBalancerClass === undefined ? `${unmoved}. ${balanced}` : unmoved];
  }
  if (service.loadBalancerClass !== undefined)
    return ['HCCM serves no loadBalancerClass, so its targets would no longer follow Nodes'];
  return Object.entries(service.annotations).flatMap(([key, text]) => {
    const consequence = key.startsWith('lotse/port.') ? 'give that port the settings of the others' : consequences[key];
    if (consequence && parserOf(key)?.parse(text) !== false) return `HCCM ignores ${key}, and would ${consequence}`;
    return key.startsWith(HETZNER_PREFIX) && !hccmReads(key, text)
      ? `HCCM would misread ${key} ${quote(text)}: write it in its strict form`
      : [];
  });
}

/** Lotse also takes spaces, any letter case and bare seconds. */
function hccmReads(key: string, text: string): boolean {
  const goType = parserOf(key)?.goType;
  if (goType === 'bool') return goBoolean.parse(text) !== undefined;
  if (goType === 'duration') return goDuration.parse(text) !== undefined;
  if (key === annotations.certificateType.key) return text === 'managed' || text.trim().toLowerCase() !== 'managed';
  return key === annotations.nodeSelector.key || !/^\s|\s$|\s,|,\s/.test(text);
}

function parserOf(key: string): Parser<unknown> | undefined {
  return declared.find(([, annotation]) => annotation.key === key)?.[1].parser;
}
