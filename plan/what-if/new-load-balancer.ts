// What a load balancer or a listener that does not exist yet will look like, for `lotse plan`.
import type { Listener, Target } from '../../hetzner/load-balancer.js';
import type { Node } from '../../kube/objects.js';
import { serverOf } from '../node/marks.js';
import { some } from '../problem.js';
import { targetKey, type Change } from '../service/changes.js';

const MOST_TARGETS_NAMED = 20;

export interface Created {
  listeners: Listener[];
  /** Such as `w1 (server 4711)`. Absent if only a listener is added. */
  targets?: string[];
  /** Whether the targets are reached through the private network. */
  usesPrivateTargets?: boolean;
}

export function createdBy(change: Change, nodes: Node[]): Created | undefined {
  if (change.kind === 'addListener') return { listeners: [change.listener] };
  if (change.kind !== 'create') return undefined;
  const { listeners, targets } = change.loadBalancer;
  const nodeNames = nodeNamesByTarget(nodes);
  const describe = (target: Target): string => {
    const key = targetKey(target);
    return nodeNames.has(key) ? `${nodeNames.get(key)} (${key})` : key;
  };
  const usesPrivateTargets = targets.some((target) => target.kind !== 'ip' && target.private);
  return { listeners, targets: targets.map(describe), usesPrivateTargets };
}

/** A Cloud Node is a target by its server's ID, and a Robot Node by one of its addresses. */
function nodeNamesByTarget(nodes: Node[]): Map<string, string> {
  return new Map(
    nodes.flatMap((node) => {
      const server = serverOf(node);
      const targets: Target[] =
        server?.kind === 'cloud'
          ? [{ kind: 'server', id: server.id, private: false }]
          : node.addresses
              .filter(({ type }) => type.endsWith('IP'))
              .map(({ address }) => ({ kind: 'ip', ip: address }));
      return targets.map((target) => [targetKey(target), node.name] as const);
    }),
  );
}

export function describeCreated({ listeners, targets, usesPrivateTargets }: Created): string[] {
  const lines = listeners.flatMap((listener) => [describeListener(listener), `  ${describeCheck(listener)}`]);
  if (!targets) return lines;
  const title = usesPrivateTargets ? 'targets, by private address' : 'targets';
  return [...lines, `${title}: ${some(targets, MOST_TARGETS_NAMED) || 'none'}`];
}

function describeListener(listener: Listener): string {
  const { port, protocol, destinationPort, proxyProtocol, certificates = [], redirectHttp, stickySessions } = listener;
  return joined([
    `port ${port}: ${protocol} to node port ${destinationPort}`,
    proxyProtocol && 'with the PROXY protocol',
    certificates.length > 0 && `certificates ${certificates.join(' and ')}`,
    redirectHttp && 'port 80 redirects here',
    stickySessions && 'sticky sessions',
  ]);
}

function describeCheck(listener: Listener): string {
  const { checkProtocol, checkPort, checkDomain, checkPath, checkInterval, checkTimeout, checkRetries } = listener;
  return joined([
    `health check: ${listener.checkTls ? 'https' : checkProtocol} on port ${checkPort}`,
    checkDomain && `domain ${checkDomain}`,
    checkPath && `path ${checkPath}`,
    listener.checkStatusCodes && `status ${listener.checkStatusCodes.join(' or ')}`,
    checkInterval !== undefined && `every ${checkInterval}s`,
    checkTimeout !== undefined && `timeout ${checkTimeout}s`,
    checkRetries !== undefined && `${checkRetries} retries`,
  ]);
}

function joined(parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(', ');
}
