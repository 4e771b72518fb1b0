// When a problem is justified, worked out from the state alone. A planner that cries wolf fails these.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import type { Service } from '../../../kube/objects.js';
import type { State } from './balancer-model.js';

const H = 'load-balancer.hetzner.cloud/';

export interface Outcome {
  service: Service;
  loadBalancer: LoadBalancer | undefined;
  state: State;
}

interface Cause {
  exists: (outcome: Outcome) => boolean;
  /** Whether it leaves this port without a listener. By default it leaves none so. */
  excuses?: (outcome: Outcome, port: number) => boolean;
}

const isInvalid = ({ annotations }: Service) => annotations[`${H}algorithm-type`] === 'bad';
const isFull = ({ loadBalancer }: Outcome) =>
  loadBalancer !== undefined && loadBalancer.listeners.length === loadBalancer.type.maxListeners;

/** The other Services that ask for the same shared load balancer, or for the same host. */
function fellows({ service, state }: Outcome): Service[] {
  const placeOf = ({ annotations }: Service) => annotations['lotse/shared'] ?? annotations['lotse/guest'];
  return state.services.filter((other) => other !== service && placeOf(other) && placeOf(other) === placeOf(service));
}

function isTaken(outcome: Outcome, port: number): boolean {
  const { nodePort } = outcome.service.ports.find((one) => one.port === port)!;
  return (
    fellows(outcome).some(({ ports }) => ports.some((one) => one.port === port)) ||
    !!outcome.loadBalancer?.listeners.some((one) => one.port === port && one.destinationPort !== nodePort)
  );
}

function selectsNoNode(outcome: Outcome): boolean {
  return [outcome.service, ...fellows(outcome)].some(({ annotations }) => {
    const selector = annotations[`${H}node-selector`];
    return !outcome.state.nodes.some(({ labels }) => selector === undefined || selector === `side=${labels.side}`);
  });
}

/** By the problem's reason. */
export const causes: Record<string, Cause | undefined> = {
  InvalidAnnotation: { exists: ({ service }) => isInvalid(service), excuses: () => true },
  SharedSettingInvalid: { exists: (outcome) => fellows(outcome).some(isInvalid), excuses: () => true },
  SharedSettingConflict: {
    exists: (outcome) =>
      fellows(outcome).some(({ annotations }) =>
        // A member without a node selector selects all Nodes, which is a wish too.
        Object.entries(outcome.service.annotations).some(
          ([key, value]) => (annotations[key] ?? (key === `${H}node-selector` ? '' : value)) !== value,
        ),
      ),
  },
  LoadBalancerConflict: {
    exists: ({ service, loadBalancer, state }) =>
      state.loadBalancers.some(({ id, name }) => name === service.annotations[`${H}name`] && id !== loadBalancer?.id),
    excuses: ({ loadBalancer }) => loadBalancer === undefined,
  },
  PortConflict: {
    exists: (outcome) => outcome.service.ports.some(({ port }) => isTaken(outcome, port)),
    excuses: isTaken,
  },
  MaxListenersReached: { exists: isFull, excuses: isFull },
  // A successor that has no room for every port does not take over.
  Moving: { exists: isFull },
  MaxTargetsReached: {
    exists: ({ loadBalancer }) =>
      loadBalancer !== undefined && loadBalancer.targets.length === loadBalancer.type.maxTargets,
  },
  UnAvailableLoadBalancer: { exists: selectsNoNode },
};
