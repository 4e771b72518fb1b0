// Whether a Service's load balancer has healthy targets, by Hetzner's own checks, and what to do if it has none.
import type { Listener, LoadBalancer, TargetHealth } from '../../../hetzner/load-balancer.js';
import { printable } from '../../../lib/text.js';
import { some } from '../../problem.js';
import { targetKey } from '../changes.js';
import { isListenerOf, type Spec } from '../spec.js';
import { HEALTHY_CONDITION, type Health } from '../status.js';
import type { BalancerView } from '../world.js';
import { rosterOf } from './roster.js';

/** A server or an address that gets traffic. A label selector stands for several. */
interface Member {
  name: string;
  isPrivate: boolean;
  checks: TargetHealth[];
}

const MOST_NAMED = 5;

/** `isChanging`: the load balancer has changes to come, so a lack of targets proves nothing yet. */
export function healthOf(
  spec: Spec,
  loadBalancer: LoadBalancer | undefined,
  world: BalancerView,
  isChanging = false,
): Health {
  const listeners = loadBalancer?.listeners.filter((listener) => isListenerOf(spec, listener)) ?? [];
  const members = loadBalancer && listeners.length > 0 ? membersOf(loadBalancer, world) : [];
  const is = (status: string, { checks }: Member, { port }: Listener): boolean =>
    checks.some((check) => check.port === port && check.status === status);

  const up = listeners.filter((listener) => members.some((member) => is('healthy', member, listener)));
  const isSettled = members.length > 0 || !isChanging;
  const down = listeners.filter(
    (listener) => isSettled && members.every((member) => is('unhealthy', member, listener)),
  );
  const healthy = members.filter((member) => listeners.every((listener) => is('healthy', member, listener)));
  const failing = members.filter((member) => listeners.some((listener) => is('unhealthy', member, listener)));

  const verdict = (): [status: string, reason: string, message: string] => {
    const [first] = down;
    if (first) {
      const why = members.length > 0 ? explainFailure(spec, first, members) : explainNoTargets(spec);
      return ['False', 'NoHealthyTarget', `${portsHave(portsOf(down))} no healthy target: ${why}`];
    }
    if (listeners.length === 0) return ['Unknown', 'NoListener', 'No load balancer listens for this Service'];
    if (up.length < listeners.length) return ['Unknown', 'HealthUnknown', 'Hetzner has yet to check the targets'];
    // Under Local, a Node without a pod is meant to fail, and pods move all the time.
    return failing.length === 0 || isLocal(spec)
      ? ['True', 'Healthy', 'Every port has a healthy target']
      : ['True', 'SomeTargetsUnhealthy', `Every port has a healthy target, but a check fails on ${namesOf(failing)}`];
  };
  const [status, reason, message] = verdict();
  return {
    targets: { healthy: healthy.length, total: members.length },
    condition: { type: HEALTHY_CONDITION, status, reason, message: printable(message) },
    up: portsOf(up),
    down: portsOf(down),
  };
}

/** "Port 80 has" or "Ports 80, 443 have". */
export function portsHave(ports: number[]): string {
  const list = some(ports.map(String), MOST_NAMED);
  return ports.length === 1 ? `Port ${list} has` : `Ports ${list} have`;
}

function portsOf(listeners: Listener[]): number[] {
  return listeners.map(({ port }) => port).sort((a, b) => a - b);
}

function namesOf(members: Member[]): string {
  return some(members.map(({ name }) => name).sort(), MOST_NAMED);
}

function isLocal({ service }: Spec): boolean {
  return service.healthCheckNodePort !== undefined;
}

function membersOf({ targets }: LoadBalancer, world: BalancerView): Member[] {
  const { nodeNames } = rosterOf(world);
  const members = new Map<string, Member>();
  const add = (key: string, isPrivate: boolean, checks: TargetHealth[]): void => {
    const earlier = members.get(key)?.checks ?? [];
    members.set(key, { name: nodeNames.get(key) ?? key, isPrivate, checks: [...earlier, ...checks] });
  };
  for (const target of targets) {
    const { health = [] } = target;
    if (target.kind !== 'selector') add(targetKey(target), target.kind === 'server' && target.private, health);
    else for (const check of health) add(`server ${check.server}`, target.private, [check]);
  }
  return [...members.values()];
}

function explainNoTargets({ options }: Spec): string {
  const cure = options.targetSelector
    ? 'a server has the labels that lotse/target-selector asks for'
    : "a Node is initialised, matches the Service's node selector and is not excluded from load balancers";
  return `the load balancer has no targets. Check that ${cure}`;
}

function explainFailure(spec: Spec, listener: Listener, members: Member[]): string {
  const { checkPort, checkProtocol, checkPath = '/', proxyProtocol } = listener;
  const checks = members.flatMap(({ checks }) => checks).filter(({ port }) => port === listener.port);
  const details = [
    ...new Set(checks.flatMap(({ detail, httpStatus }) => (httpStatus ? `HTTP ${httpStatus}` : (detail ?? [])))),
  ];
  // An answer over HTTP shows that the way to the Node is open.
  const isReached = checks.some(({ detail = '' }) => /^(layer7|unexpected_http)_/.test(detail));
  const way = members.some(({ isPrivate }) => isPrivate)
    ? `the Nodes' interface in the private network is up and their firewall lets it reach port ${checkPort}`
    : `no firewall keeps the load balancer's public address from port ${checkPort}`;
  const cures = [
    isLocal(spec)
      ? 'one of these Nodes has a ready pod (externalTrafficPolicy is Local)'
      : 'the Service has a ready pod',
    !isReached && way,
    proxyProtocol && 'the pods expect the PROXY protocol',
    isReached && checkProtocol !== 'tcp' && `they answer ${checkPath} as the health-check annotations expect`,
  ].filter(Boolean);
  const symptom = details.length > 0 ? ` (${some(details.sort())})` : '';
  return `the check of port ${checkPort} fails on ${namesOf(members)}${symptom}. Check that ${cures.join(', and that ')}`;
}
