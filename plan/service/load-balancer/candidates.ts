// Which Nodes should be targets, and by which address.
import type { Target } from '../../../hetzner/load-balancer.js';
import type { Node } from '../../../kube/objects.js';
import { addressesOf, cloudServerIds, EXCLUDE_LABEL } from '../../node/marks.js';
import { blocked, quote, some, warning, type Problem } from '../../problem.js';
import { firstHost, isIpv4 } from '../../syntax/ip.js';
import { selector, selects } from '../../syntax/labels.js';
import { annotations, type Options } from '../annotations.js';
import { targetKey } from '../changes.js';
import type { BalancerView } from '../world.js';
import { listedIps, rosterOf, type Roster, type RosterEntry } from './roster.js';
import { faultOf, mostLookBad, type Fault } from './traffic/fitness.js';

export interface Candidate {
  node?: string;
  target: Target;
  /** Keys of targets that reach the same Node another way. */
  alternatives: string[];
  /** What Kubernetes knows of its Node. */
  fault?: Fault;
  isReady?: boolean;
  isCordoned?: boolean;
}

export interface Candidates {
  wanted: Candidate[];
  /** Keys of targets that are neither added nor removed. */
  untouched: Set<string>;
  /** By target key, the Nodes that may stay a target until another is healthy. */
  holders: Roster['holders'];
  /** Some Robot Node's address is unknown, so any IP target may be its. */
  robotInDoubt: boolean;
  /** The wanted selector reaches no Node, so it replaces no other. */
  selectorInDoubt: boolean;
  problems: Problem[];
}

/** What is known of the Nodes and their servers. `network` is the one that the load balancer is to be in. */
export type Fleet = Pick<BalancerView, 'nodes' | 'server' | 'robotServers' | 'policy'> & { network?: { id: number } };

/** `hccmMade` load balancers get no target that HCCM would not have given them. A new one has no `current` targets. */
export function findCandidates(options: Options, world: Fleet, hccmMade: boolean, current?: Target[]): Candidates {
  const { usePrivateIp = false, targetSelector } = options;
  const selectorInDoubt = !!targetSelector && missesEveryNode(targetSelector, world);
  const { entries, holders } = rosterOf(world);
  const result: Candidates = {
    wanted: [],
    untouched: new Set(),
    holders,
    robotInDoubt: false,
    selectorInDoubt,
    problems: [],
  };
  const skipped = new Map<string, string[]>();
  const notes = new Map<string, string[]>();
  const add = (map: Map<string, string[]>, key: string, { name }: Node): void => {
    const names = map.get(key) ?? [];
    names.push(name);
    map.set(key, names);
  };

  if (targetSelector) {
    result.wanted.push({
      target: { kind: 'selector', selector: targetSelector, private: usePrivateIp },
      alternatives: [],
    });
  }
  if (selectorInDoubt) {
    for (const id of cloudServerIds(world.nodes)) result.untouched.add(`server ${id}`);
    const message = `${annotations.targetSelector.key} is ${quote(targetSelector)}, which matches no Node's server, so the present targets stay: correct it, or label the servers at Hetzner`;
    result.problems.push(blocked('UnAvailableLoadBalancer', message));
  }
  const seen = new Set<string>();
  const present = new Set(current?.map(targetKey));
  for (const entry of entries) {
    const { node, server, keys: known } = entry;
    const exclusion = whyExcluded(entry, options, present);
    if (entry.isUnmanaged) for (const key of known) result.untouched.add(key);
    else if (exclusion) add(skipped, exclusion, node);
    else if (!server) {
      add(skipped, 'no Hetzner provider ID', node);
      if (node.providerId) add(notes, 'foreign', node);
    } else if (server.kind === 'robot' || !targetSelector) {
      const way =
        server.kind === 'cloud'
          ? cloudTarget(server.id, usePrivateIp, world)
          : robotTarget(node, server.id, options, world, hccmMade);
      if (way.note) add(notes, way.note, node);
      if (!way.target) {
        for (const key of known) result.untouched.add(key);
        result.robotInDoubt ||= server.kind === 'robot';
        continue;
      }
      const key = targetKey(way.target);
      if (!seen.has(key))
        result.wanted.push({
          node: node.name,
          target: way.target,
          alternatives: known.filter((other) => other !== key),
          fault: faultOf(node, server.kind === 'cloud' ? statusOf(server.id, world) : undefined),
          isReady: node.ready,
          isCordoned: node.cordoned,
        });
      seen.add(key);
    }
  }

  // On a load balancer that exists, traffic/drain.ts decides about Nodes with a fault.
  if (!current && !mostLookBad(result.wanted))
    result.wanted = result.wanted.filter(
      ({ fault }) => !fault || (fault === 'cordoned' && options.drainCordoned === false),
    );

  for (const [note, names] of notes) {
    const [reason, cause] = explanations[note as Note];
    result.problems.push(warning(reason, `${some(names)}: ${cause}`));
  }
  // A Node that cannot become a target, such as one without a public address, serves only if it is one already.
  if (result.wanted.length === 0 && (result.untouched.size === 0 || !current?.length)) {
    const reasons = [
      ...[...skipped].map(([why, names]) => `${some(names)}: ${why}`),
      ...result.problems.map(({ message }) => message),
    ];
    result.problems.push(
      blocked('UnAvailableLoadBalancer', `No Node can be a target. ${reasons.join('. ') || 'Add a Node'}`),
    );
  }
  return result;
}

/** A server that is not known may match. */
function missesEveryNode(text: string, world: Fleet): boolean {
  const requirements = selector.parse(text) ?? [];
  const servers = cloudServerIds(world.nodes).map((id) => world.server(id));
  return servers.length > 0 && servers.every((one) => one === 'gone' || (one && !selects(requirements, one.labels)));
}

function statusOf(id: number, world: Fleet): string | undefined {
  const server = world.server(id);
  return typeof server === 'object' ? server.status : undefined;
}

/** Nodes that are not Ready or of the control plane stay targets. One that the autoscaler removes is drained first. */
function whyExcluded(entry: RosterEntry, { nodeSelector = [] }: Options, present: Set<string>): string | undefined {
  const { node, keys } = entry;
  if (node.deleting || (entry.isScalingDown && !keys.some((key) => present.has(key)))) return 'being removed';
  if (entry.isExpelled) return EXPELLED;
  return selects(nodeSelector, node.labels) ? undefined : NOT_SELECTED;
}

const EXPELLED = `has the label ${EXCLUDE_LABEL}`;
const NOT_SELECTED = `not selected by ${annotations.nodeSelector.key}`;

const explanations = {
  foreign: [
    'UnknownProviderIDPrefix',
    `the provider ID is not Hetzner's, so it is no target: label it ${EXCLUDE_LABEL}`,
  ],
  gone: ['ServerNotFound', 'the server is gone, so it is no target'],
  detached: ['ServerNotInNetwork', 'the server is not in HCLOUD_NETWORK, so it is no private target: attach it'],
  private: [
    'NoPublicAddress',
    `the server has no public address, so it is no target: set ${annotations.usePrivateIp.key}`,
  ],
  robotOff: ['ServerNotFound', 'Robot servers become targets only with ROBOT_ENABLED=true'],
  robotUnknown: [
    'ServerNotFound',
    'no address of the Robot server is known, so targets by address stay as they are: check ROBOT_USER and the Node',
  ],
  noInternalIp: [
    'InternalIPNotConfigured',
    "no InternalIP, so the public address is the target: set the kubelet's --node-ip to the vSwitch address",
  ],
  otherFamily: [
    'NoPublicAddress',
    `the Robot server has no public address of that family: set ${annotations.robotTargetFamily.key}`,
  ],
} as const;

type Note = keyof typeof explanations;

interface Way {
  target?: Target;
  note?: Note;
}

function cloudTarget(id: number, usePrivateIp: boolean, world: Fleet): Way {
  const server = world.server(id);
  const target = { kind: 'server', id, private: usePrivateIp } as const;
  if (server === undefined) return { target };
  if (server === 'gone') return { note: 'gone' };
  if (usePrivateIp) {
    const isReachable = !world.network || server.networks.some((network) => network.id === world.network?.id);
    return isReachable ? { target } : { note: 'detached' };
  }
  if (server.ipv4) return { target };
  return server.ipv6Range ? { target: { ...target, ip: firstHost(server.ipv6Range) } } : { note: 'private' };
}

function robotTarget(node: Node, number: number, options: Options, world: Fleet, hccmMade: boolean): Way {
  if (!world.policy.robotEnabled) return { note: 'robotOff' };
  const internal = addressesOf(node, 'InternalIP').find(isIpv4);
  if (options.usePrivateIp && internal) return { target: { kind: 'ip', ip: internal } };

  // Without credentials, the Node's own word for its public address has to do.
  const mayTrustNode = world.robotServers === 'none' && (!hccmMade || options.robotTargetFamily !== undefined);
  const ips = listedIps(number, world) ?? (mayTrustNode ? addressesOf(node, 'ExternalIP') : []);
  const ip = ips.find((address) => isIpv4(address) === (options.robotTargetFamily !== 'ipv6'));
  if (ip === undefined) return { note: ips.length > 0 ? 'otherFamily' : 'robotUnknown' };
  return { target: { kind: 'ip', ip }, note: options.usePrivateIp ? 'noInternalIp' : undefined };
}
