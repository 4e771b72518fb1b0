import { isDeepStrictEqual } from 'node:util';
import type { LoadBalancer, Target } from '../../hetzner/load-balancer.js';
import type { Condition, Ingress, Service } from '../../kube/objects.js';
import { describeHolding, type Holding } from './address/health.js';
import { quote, SEVERITIES, type Problem } from '../problem.js';
import type { ServiceChange } from './changes.js';
import { isListenerOf } from './ports.js';
import { recordCondition, type AppliedRecord } from './record.js';
import type { PortSpec, Spec } from './spec.js';

export const SERVED_CONDITION = 'lotse/Served';

/** The reason of a Service whose load balancer works, while its settings leave it no address to show. */
export const NO_ADDRESS = 'NoAddressToPublish';

export function ingressOf(loadBalancer: LoadBalancer, { options, ports, record }: Spec): Ingress[] {
  if (options.hostname !== undefined) return [options.hostname ? { hostname: options.hostname } : {}];
  const ips = [
    ...(loadBalancer.public ? [loadBalancer.ipv4.ip, options.disableIpv6 ? undefined : loadBalancer.ipv6.ip] : []),
    ...(options.disablePrivateIngress ? [] : loadBalancer.networks.map(({ ip }) => ip)),
  ];
  // Under VIP, kube-proxy takes a short cut past the load balancer, and so past its PROXY header.
  const isProxied = ({ port, options }: PortSpec): unknown => {
    const edit = record.edits?.[port];
    return edit?.undone ? edit.before.proxyProtocol : options.proxyProtocol;
  };
  const proxied = ports.length > 0 ? ports.some(isProxied) : options.proxyProtocol;
  return ips.flatMap((ip) => (ip ? { ip, ipMode: proxied ? 'Proxy' : 'VIP' } : []));
}

/** Says whether the Service is served, and why not or only in part. Its reason is that of the workflow's state. */
export function servedCondition(
  spec: Spec,
  loadBalancer: LoadBalancer | undefined,
  problems: Problem[],
  holdings: Holding[] = [],
): Condition {
  const listens = loadBalancer?.listeners.some(
    (listener) =>
      isListenerOf(spec, listener) && spec.service.ports.some(({ nodePort }) => nodePort === listener.destinationPort),
  );
  const lacksNodes = problems.some(({ reason }) => reason === 'UnAvailableLoadBalancer');
  const isEmpty = ({ kind, health }: Target): boolean => kind === 'selector' && lacksNodes && !health?.length;
  const isHidden = problems.some(({ reason }) => reason === NO_ADDRESS);
  const isBalanced = listens === true && !isHidden && !loadBalancer?.targets.every(isEmpty);
  const isServed = isBalanced || holdings.some(({ fault }) => !fault);
  const ranked = problems.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  const served = isBalanced && loadBalancer ? [`Served by load balancer ${quote(loadBalancer.name)}`] : [];
  return {
    type: SERVED_CONDITION,
    status: isServed ? 'True' : 'False',
    reason: ranked[0]?.reason ?? (isServed ? 'Served' : 'NotServed'),
    // Half of a surrogate pair would be stored as something else, and so be written again at every pass.
    message: [...served, ...holdings.map(describeHolding), ...ranked.map(({ message }) => message)]
      .join('. ')
      .slice(0, 4096)
      .replace(/\p{Cs}/gu, ''),
  };
}

export function isShownServed({ conditions }: Service): boolean {
  return conditions.some(({ type, status }) => type === SERVED_CONDITION && status === 'True');
}

/** `ingress` is undefined where the addresses should stay as they are. */
export function planStatus(service: Service, condition: Condition, ingress?: Ingress[]): ServiceChange[] {
  const setConditions = differs(service, condition) ? [condition] : [];
  // An API server older than 1.30 drops ipMode.
  const comparable = (entries: Ingress[]): unknown[] =>
    entries.map(({ ip, hostname, ipMode }, index) => [ip, hostname, service.ingress[index]?.ipMode && ipMode]);
  if (ingress && !isDeepStrictEqual(comparable(ingress), comparable(service.ingress))) {
    return [{ kind: 'publish', patch: { ingress, setConditions } }];
  }
  return setConditions.length > 0 ? [{ kind: 'note', patch: { setConditions } }] : [];
}

export function planRecord({ service, record: before }: Spec, record: AppliedRecord): ServiceChange[] {
  const condition = recordCondition(record);
  const isKnown = condition.message === recordCondition(before).message || !differs(service, condition);
  return isKnown ? [] : [{ kind: 'note', patch: { setConditions: [condition] } }];
}

function differs({ conditions }: Service, condition: Condition): boolean {
  return !conditions.some((current) => isDeepStrictEqual(current, condition));
}
