// Hetzner delivers a Floating or failover IP to a server, but the server answers only if something has put the address
// on it: Lotse's address agent, or an announcer such as MetalLB. `lotse doctor` checks that one of them is there.
import type { HostPod, HostPods } from '../../kube/inspect.js';
import type { Node, Service } from '../../kube/objects.js';
import { some } from '../problem.js';
import { addressesOnHost } from '../service/address/on-host.js';
import type { Announcer } from '../service/address/record.js';
import { fail, faultsOr, warn, type Verdict } from './verdict.js';

/** Before this version, the ServiceL2Status of a dead speaker stays, so the address is never moved off its Node. */
const OLDEST_METALLB = [0, 16];

/** A Service that asks for a Floating or failover IP. */
export interface AddressUser {
  service: Service;
  announcer?: Announcer;
  /** Whether the announcer has chosen a Node for it that is Ready. */
  isAnnounced: boolean;
}

/** `hostPods` is undefined if no pod may be listed. */
export function judgeAnswering(users: AddressUser[], nodes: Node[], hostPods: HostPods | undefined): Verdict[] {
  if (users.length === 0) return [];
  const ofAgent = users.filter(({ announcer }) => !announcer).map(({ service }) => service);
  const followsMetalLb = users.some(({ announcer }) => announcer === 'metallb');
  return faultsOr('An address agent or an announcer answers for every address', [
    ...users.map(
      ({ service, announcer, isAnnounced }) =>
        announcer !== undefined &&
        !isAnnounced &&
        fail(
          `Service ${service.key} follows ${announcer}, which has chosen no Node that is Ready, so nothing answers for its address: check that ${announcer} runs and handles this Service`,
        ),
    ),
    ofAgent.length > 0 && judgeAgents(ofAgent, nodes, hostPods),
    followsMetalLb && judgeMetalLb(hostPods?.pods ?? []),
  ]);
}

function judgeAgents(services: Service[], nodes: Node[], hostPods: HostPods | undefined): Verdict | false {
  const needing = `the addresses of Service ${some(services.map(({ key }) => key))}`;
  if (!hostPods) {
    return warn(
      `This account may not list pods, so it is unknown whether an address agent answers for ${needing}: run "lotse doctor --from-cluster" with your own kubeconfig`,
    );
  }
  const agents = hostPods.pods.filter(({ isReady, args }) => isReady && args.includes('address-agent'));
  if (agents.length === 0) {
    const where = hostPods.namespace ? ` in ${hostPods.namespace}, the only namespace that this account can see` : '';
    return fail(
      `No address agent runs${where}, so no Node answers for ${needing}: set the chart's addressAgent.enabled=true, or follow an announcer`,
    );
  }
  // Not only today's holder counts: a failover to a Node without an agent would go unanswered.
  const covered = new Set(agents.map(({ node }) => node));
  const bare = nodes.filter((node) => node.ready && !covered.has(node.name) && addressesOnHost(node, services).length);
  return (
    bare.length > 0 &&
    fail(
      `No address agent is ready on Node ${some(bare.map(({ name }) => name))}, where an address can be moved: check the agent's pods, and that addressAgent.nodeSelector matches every such Node`,
    )
  );
}

/** Only the image's tag tells the version, so a speaker that is pinned by digest alone passes. */
function judgeMetalLb(pods: HostPod[]): Verdict | false {
  const [oldestMajor = 0, oldestMinor = 0] = OLDEST_METALLB;
  const outdated = pods
    .flatMap(({ images }) => images)
    .find((image) => {
      const [, major, minor] = /metallb[/-]speaker:v?(\d+)\.(\d+)/.exec(image) ?? [];
      return (Number(major) - oldestMajor || Number(minor) - oldestMinor) < 0;
    });
  return (
    outdated !== undefined &&
    fail(
      `MetalLB runs ${outdated}, which goes on naming a dead Node, so an address would stay there: upgrade to ${OLDEST_METALLB.join('.')}.0 or later`,
    )
  );
}
