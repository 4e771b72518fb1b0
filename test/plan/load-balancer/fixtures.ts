import type { Listener, LoadBalancer, Target } from '../../../hetzner/load-balancer.js';
import type { Node, Service } from '../../../kube/objects.js';
import { describeChange, isServiceChange, type SyncProgress } from '../../../plan/service/changes.js';
import { planService } from '../../../plan/service/plan.js';
import { recordCondition, type AppliedRecord } from '../../../plan/service/record.js';
import { FINALIZER, parseSpec } from '../../../plan/service/spec.js';
import type { World } from '../../../plan/service/world.js';
import { node as anyNode } from '../node/fixtures.js';

const full = (key: string) => (key.includes('/') ? key : `load-balancer.hetzner.cloud/${key}`);
const inFull = (short: Record<string, string>) =>
  Object.fromEntries(Object.entries(short).map(([key, value]) => [full(key), value]));

export const policy = {
  defaults: inFull({ location: 'fsn1' }),
  classOnly: false,
  sharedNamespaces: [],
  robotEnabled: false,
};
export const small = { id: 1, name: 'small', maxTargets: 3, maxListeners: 2 };
export const large = { id: 2, name: 'large', maxTargets: 6, maxListeners: 4 };

export function node(id: number, rest: Partial<Node> = {}): Node {
  return anyNode({ name: `n${id}`, providerId: `hcloud://${id}`, ...rest });
}

type ServiceSeed = Partial<Omit<Service, 'ports'>> & { ports?: number[]; record?: Partial<AppliedRecord> };

/** Annotation keys without a slash get HCCM's prefix. Port p has the node port 30000 + p. */
export function service(
  short: Record<string, string> = {},
  { name = 'web', ports = [80], record, ...rest }: ServiceSeed = {},
): Service {
  return {
    name,
    uid: `uid-${name}`,
    resourceVersion: '1',
    createdAt: 0,
    deleting: false,
    labels: {},
    key: `default/${name}`,
    namespace: 'default',
    type: 'LoadBalancer',
    annotations: inFull(short),
    finalizers: [FINALIZER],
    ports: ports.map((port) => ({ port, protocol: 'TCP', nodePort: 30000 + port })),
    sourceRanges: [],
    ingress: [],
    conditions: record ? [recordCondition({ loadBalancer: 1, ports: {}, targets: [], labels: [], ...record })] : [],
    ...rest,
  };
}

export function listener(port: number, rest: Partial<Listener> = {}): Listener {
  return {
    port,
    protocol: 'tcp',
    destinationPort: 30000 + port,
    checkProtocol: 'tcp',
    checkPort: 30000 + port,
    ...rest,
  };
}

export const server = (id: number, isPrivate = false): Target => ({ kind: 'server', id, private: isPrivate });

/** As HCCM makes it for `service()` and one Node. */
export function balancer(rest: Partial<LoadBalancer> = {}): LoadBalancer {
  return {
    id: 1,
    name: 'front',
    labels: { 'hcloud-ccm/service-uid': 'uid-web' },
    type: small,
    location: 'fsn1',
    networkZone: 'eu-central',
    algorithm: 'round_robin',
    protected: false,
    public: true,
    ipv4: { ip: '192.0.2.1' },
    ipv6: {},
    networks: [],
    listeners: [listener(80)],
    targets: [server(1)],
    ...rest,
  };
}

export function worldWith(services: Service | Service[], rest: Partial<World> = {}): World {
  const all = [services].flat();
  const specs = all.map((one) => parseSpec(one, policy));
  return {
    policy,
    now: 1_000_000,
    clusterId: 'ours',
    specs,
    serviceWithUid: (uid) => all.find((one) => one.uid === uid)?.key,
    nodes: [node(1)],
    endpoints: () => [],
    projectConfirmed: true,
    loadBalancers: [balancer()],
    types: [small, large],
    certificates: [],
    primaryIp: () => undefined,
    server: () => undefined,
    robotServers: 'none',
    ...rest,
  };
}

/** Plans for the first Service. `writes` are the changes to Hetzner, in words. */
export function plan(services: Service | Service[], rest: Partial<World> = {}, pass: Partial<SyncProgress> = {}) {
  const world = worldWith(services, rest);
  const { changes, problems } = planService(world.specs[0]!, world, {
    done: [],
    refusals: [],
    nodesOnly: false,
    retryNow: false,
    ...pass,
  });
  return {
    changes,
    problems,
    reasons: problems.map(({ reason }) => reason),
    writes: changes.filter((change) => !isServiceChange(change)).map(describeChange),
  };
}

/** The first Service with the record that its next pass would write first. */
export function recorded(services: Service | Service[], rest: Partial<World> = {}): Service {
  const before = [services].flat()[0]!;
  const written = plan(services, rest).changes.find(isServiceChange)?.patch.setConditions ?? [];
  const others = before.conditions.filter(({ type }) => !written.some((one) => one.type === type));
  return { ...before, conditions: [...others, ...written] };
}
