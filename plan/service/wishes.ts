// What a Service asks for in ways that Lotse does not follow. Each gets one Warning, with the way that works.
import type { LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Service } from '../../kube/objects.js';
import { quote, warning, type Problem } from '../problem.js';
import { canonical } from '../syntax/ip.js';
import { annotations, type Options } from './annotations.js';
import { lookUpKey } from './keys.js';

/** How a Service asks AWS, Azure, OpenStack, Oracle or Google for a load balancer without a public address. */
const INTERNAL_ELSEWHERE: [key: RegExp, value: RegExp][] = [
  [/^service\.beta\.kubernetes\.io\/.*(load-balancer-internal|internal-load-balancer)$/, /^(true|0\.0\.0\.0\/0)$/i],
  [/^(service\.beta\.kubernetes\.io\/aws-load-balancer-scheme|.*\/load-balancer-type)$/, /^internal$/i],
];

/** The parts of a Service that only this file reads. A change of them is worth a look. */
export function wishInputs(service: Service): unknown {
  const { loadBalancerIp, sessionAffinity, ipFamilies } = service;
  return [loadBalancerIp, sessionAffinity, ipFamilies, internalElsewhere(service), settingsInLabels(service)];
}

/** `loadBalancer` is the one that serves the Service or is about to. Without it, Lotse is about to buy one. */
export function unmetLoadBalancerWishes(
  { service, options }: { service: Service; options: Options },
  loadBalancer: LoadBalancer | undefined,
): Problem[] {
  const { unusedId, unusedIpv4, unusedIpv6, primaryIpv4, primaryIpv6, disablePublicNetwork } = annotations;
  const own = loadBalancer ? [loadBalancer.ipv4, loadBalancer.ipv6, ...loadBalancer.networks] : [];
  const otherAddress = (setting: string, ip: string | undefined, primaryIp: string): string | false =>
    !!ip &&
    !own.some((one) => one.ip !== undefined && canonical(one.ip) === canonical(ip)) &&
    `${setting} is ${quote(ip)}, but it does not choose the load balancer's address: remove it, and name a Primary IP in ${primaryIp} or a Floating IP in ${annotations.floatingIp.key}`;
  const internal = internalElsewhere(service);
  const isPublic = loadBalancer?.public ?? !options.disablePublicNetwork;

  return warnings([
    !!options.unusedId &&
      options.unusedId !== String(loadBalancer?.id) &&
      `${unusedId.key} is ${quote(options.unusedId)}, but it does not choose the load balancer, so the Service ${loadBalancer ? `uses ${quote(loadBalancer.name)}` : 'gets a new one'}: remove it, and to use an existing load balancer set ${annotations.name.key} to its name`,
    otherAddress(unusedIpv4.key, options.unusedIpv4, primaryIpv4.key),
    otherAddress(unusedIpv6.key, options.unusedIpv6, primaryIpv6.key),
    // Before the purchase, the address of a Primary IP that is named is not known.
    (loadBalancer !== undefined || !(options.primaryIpv4 ?? options.primaryIpv6 ?? options.privateIpv4)) &&
      otherAddress('spec.loadBalancerIP', service.loadBalancerIp, primaryIpv4.key),
    internal !== undefined &&
      isPublic &&
      `${internal} is for another cloud, so the load balancer is public: set ${disablePublicNetwork.key} and ${annotations.usePrivateIp.key} to "true", or remove it`,
    service.sessionAffinity === 'ClientIP' &&
      !options.stickySessions &&
      `spec.sessionAffinity is ClientIP, but the load balancer hides clients' addresses and spreads their connections over all Nodes: set it to None, and for HTTP set ${annotations.stickySessions.key} to "true"`,
    service.ipFamilies?.includes('IPv4') === false &&
      options.robotTargetFamily !== 'ipv6' &&
      'spec.ipFamilies has only IPv6, but the load balancer reaches Cloud Nodes over IPv4: add IPv4 to it. Clients can use IPv6 either way',
    ...settingsInLabels(service).map(
      (key) => `${key} is a label, where it has no effect: move it to the Service's annotations`,
    ),
  ]);
}

function warnings(messages: (string | false)[]): Problem[] {
  return messages.flatMap((message) => (message ? warning('SettingIgnored', message) : []));
}

function internalElsewhere({ annotations: given }: Service): string | undefined {
  const isInternal = ([key, value]: [string, string]): boolean =>
    INTERNAL_ELSEWHERE.some(([keys, values]) => keys.test(key) && values.test(value));
  return Object.entries(given).find(isInternal)?.[0];
}

/** The keys of annotations that were written under `labels`, and not under `annotations` too. */
export function settingsInLabels({ labels, annotations: given }: Service): string[] {
  return Object.keys(labels).filter((key) => lookUpKey(key) && !(key in given));
}
