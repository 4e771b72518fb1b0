import type { Labels } from '../../../hetzner/resources.js';
import { blocked, failed, quote, stateOf, type Problem } from '../../problem.js';
import { annotations } from '../annotations.js';
import type { NewLoadBalancer, Plan, Refusal } from '../changes.js';
import { allowCommand, CREATED_LABEL, isAllowedFor } from '../labels.js';
import type { BalancerView } from '../world.js';
import { findCandidates } from './candidates.js';
import type { Group } from './group.js';
import { fitListeners } from './listeners.js';
import { checkLocation, choosePlace, noPlace } from './location.js';
import { checkNetworkNeed, checkPrivateIp } from './network.js';
import { addOwnerLabels } from './ownership.js';
import type { WantedListeners } from './ports.js';
import { customLabels } from './settings.js';
import { chooseType } from './sizing.js';
import { chooseTargets } from './targets.js';

/** Refusals that say nothing about the listeners or targets in the request, so that leaving those out would not help. */
const UNRELATED_TO_TARGETS = ['uniqueness_error', 'resource_unavailable', 'unknown'];

/** Refusals that the same request would meet again, each with its cure. */
const CURES: Partial<Record<string, string>> = {
  invalid_input: 'correct the annotation or variable behind that field',
  source_port_already_used: `give up port 80, or ${annotations.redirectHttp.key}`,
  no_subnet_available: `choose a ${annotations.location.key} in the zone of HCLOUD_NETWORK, or add a subnet to it`,
  primary_ip_version_mismatch: `name an IPv4 address in ${annotations.primaryIpv4.key}, and an IPv6 one in ${annotations.primaryIpv6.key}`,
  primary_ip_location_mismatch: `set ${annotations.location.key} to the location of the Primary IP`,
};

/** One call with network, listeners and targets. Whatever it cannot carry follows as changes to the result. */
export function planCreation(
  { name, labels }: { name: string; labels?: Labels },
  group: Group,
  listeners: WantedListeners,
  world: BalancerView,
  refusals: Refusal[],
): Plan {
  const { options } = group;
  const candidates = findCandidates(options, world, false);
  const obstacles: Problem[] = [...checkNetworkNeed(options, world.network !== undefined)];
  const demand = { targets: candidates.wanted.length, listeners: listeners.wanted.size };
  const type = chooseType(options, undefined, demand, world, obstacles);
  const privateIpProblem = checkPrivateIp(options, world);
  if (privateIpProblem) obstacles.push(privateIpProblem);

  const reachesNobody = candidates.wanted.some(({ target }) => target.kind !== 'ip' && !target.private);
  if (options.disablePublicNetwork && reachesNobody && world.network) {
    const message = `A load balancer without a public interface cannot reach the Nodes' public addresses: set ${annotations.usePrivateIp.key} to "true"`;
    obstacles.push(blocked('PublicInterfaceDisabled', message));
  }

  const place = choosePlace(options, candidates.wanted, world);
  const locationProblem = checkLocation(group, world) ?? (place ? undefined : noPlace);
  if (locationProblem) obstacles.push(locationProblem);

  const [primaryIpv4, primaryIpv6] = (['primaryIpv4', 'primaryIpv6'] as const).map((option) =>
    choosePrimaryIp(option, group, world, obstacles),
  );
  const awaitsCertificate =
    listeners.untouched.size > 0 &&
    group.members.some(({ ports }) => ports.some((port) => port.options.certificateType === 'managed'));
  if (listeners.wanted.size === 0 && !awaitsCertificate) {
    obstacles.push(blocked('NoUsablePort', 'No port can be served, so no load balancer is created'));
  }
  if (!type || stateOf(obstacles) !== 'ready')
    return { changes: [], problems: obstacles.filter(({ severity }) => severity !== 'warning') };

  // The call cannot choose the private address, so such a load balancer is attached afterwards.
  const network = options.privateIpv4 || options.privateSubnet ? undefined : world.network?.id;
  const chosen = chooseTargets(candidates.wanted, [], type.maxTargets, group, world, []);
  const whole: NewLoadBalancer = {
    name,
    labels: addOwnerLabels({ ...labels, ...customLabels(options), [CREATED_LABEL]: 'true' }, group.oldest, world),
    type: type.name,
    ...place,
    algorithm: options.algorithm,
    public: !options.disablePublicNetwork || network === undefined,
    primaryIpv4,
    primaryIpv6,
    network,
    listeners: fitListeners(listeners, [], type.maxListeners, []).map(({ listener }) => listener),
    targets:
      (options.usePrivateIp || options.disablePublicNetwork) && network === undefined
        ? []
        : chosen.map(({ target }) => target),
  };

  // One bad target spoils the whole call. Added singly, it fails alone.
  const refused = refusals.filter(({ change }) => change.kind === 'create');
  const last = refused.at(-1);
  const isWorthAnotherTry =
    refused.length === 1 && last && !UNRELATED_TO_TARGETS.includes(last.code) && whole.targets.length > 0;
  if (last && !isWorthAnotherTry) {
    const cure = CURES[last.code];
    if (cure === undefined) return { changes: [last.change], problems: obstacles };
    const message = `Hetzner refused to create load balancer ${quote(name)}: ${last.message}: ${cure}`;
    return { changes: [], problems: [...obstacles, blocked('CreateRefused', message)] };
  }
  return { changes: [{ kind: 'create', loadBalancer: last ? { ...whole, targets: [] } : whole }], problems: obstacles };
}

/** Its ID. Like a Floating IP, it needs its owner's consent, unless a load balancer of these Services had it before. */
function choosePrimaryIp(
  option: 'primaryIpv4' | 'primaryIpv6',
  { subject, members, options }: Group,
  world: Pick<BalancerView, 'primaryIp'>,
  obstacles: Problem[],
): number | undefined {
  const reference = options[option];
  if (reference === undefined) return undefined;
  const setting = `${annotations[option].key} is ${quote(reference)}`;
  const ip = world.primaryIp(reference);
  if (!ip) {
    const message = `${setting}, but the project has no such Primary IP: create it, or correct the name`;
    obstacles.push(failed('PrimaryIPNotFound', message));
  } else if (!members.some((member) => isAllowedFor(ip, member) || member.record.primaryIps?.includes(ip.id))) {
    const message = `${setting}, but that Primary IP is not for this namespace: name another, or have its owner allow this namespace with "${allowCommand('primary-ip', ip.id, subject.service)}"`;
    obstacles.push(failed('AddressNotAllowed', message));
  }
  return ip?.id;
}
