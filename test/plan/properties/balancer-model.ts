// A cluster and a Hetzner project in memory, to which load balancer plans are applied.
import { expect } from 'vitest';
import type { Listener, LoadBalancer, LoadBalancerType, Target } from '../../../hetzner/load-balancer.js';
import type { Node, Service } from '../../../kube/objects.js';
import type {
  BalancerChange,
  Change,
  NewLoadBalancer,
  SyncProgress,
  ServiceChange,
} from '../../../plan/service/changes.js';
import { planService } from '../../../plan/service/plan.js';
import { isHandled, parseSpec } from '../../../plan/service/spec.js';
import type { World } from '../../../plan/service/world.js';
import { server } from '../node/fixtures.js';

/** Small, so that their limits are often met. */
const types: LoadBalancerType[] = [
  { id: 1, name: 'lb11', maxTargets: 3, maxListeners: 3 },
  { id: 2, name: 'lb21', maxTargets: 5, maxListeners: 6 },
];
const policy = {
  defaults: { 'load-balancer.hetzner.cloud/location': 'fsn1' },
  classOnly: false,
  sharedNamespaces: [],
  robotEnabled: true,
};
const network = {
  id: 7,
  name: 'cluster',
  range: '10.0.0.0/8',
  subnets: [{ type: 'cloud', range: '10.0.0.0/16' }],
  routes: [],
  serverIds: [],
  exposesRoutesToVSwitch: false,
};
const MOST_STEPS = 300;
let clock = 0;

export interface State {
  services: Service[];
  nodes: Node[];
  loadBalancers: LoadBalancer[];
  lastId: number;
  /** What differs from a project whose servers all have a public and a private address. */
  world?: Partial<World>;
  /** Called after each change that was made. */
  onChange?: (change: Change) => void;
}

/** Ends a pass after its step number `after`, counted over all passes. A `lostReply` is taken for a refusal instead. */
export interface Interruption {
  after: number;
  lostReply: boolean;
}

export function worldOf({ services, nodes, loadBalancers, world }: State): World {
  return {
    policy,
    // A step that depended on the clock would never be recognised in the next plan.
    now: clock++,
    clusterId: 'cluster-uid',
    specs: services.filter((service) => isHandled(service, policy)).map((service) => parseSpec(service, policy)),
    serviceWithUid: (uid) => services.find((service) => service.uid === uid)?.key,
    nodes,
    endpoints: () => [],
    projectConfirmed: true,
    loadBalancers: structuredClone(loadBalancers),
    types,
    certificates: [],
    primaryIp: () => undefined,
    network,
    server: (id) => server({ id }),
    robotServers: [6, 7].map((number) => ({
      number,
      name: `node-${number}`,
      product: 'AX41',
      datacenter: 'FSN1-DC14',
      ipv4: `203.0.113.${number}`,
    })),
    ...world,
  };
}

/** Makes passes for each Service in turn, until a whole round changes nothing. Returns the changes that were made. */
export function converge(state: State, interruption?: Interruption): Change[] {
  const made: Change[] = [];
  for (let before = -1; before < made.length;) {
    before = made.length;
    for (const { uid } of [...state.services]) while (!pass(state, uid, made, interruption));
  }
  return made;
}

/** False if it was interrupted, and so is to be repeated. */
function pass(state: State, uid: string, made: Change[], interruption?: Interruption): boolean {
  const progress: SyncProgress = { done: [], refusals: [], nodesOnly: false, retryNow: false };
  let isWhole = true;
  for (;;) {
    const world = worldOf(state);
    const spec = world.specs.find(({ service }) => service.uid === uid);
    const change = spec && planService(spec, world, progress).changes[0];
    if (!change) return isWhole;
    expect(made.length + progress.refusals.length, `still going after ${JSON.stringify(made.slice(-4))}`).toBeLessThan(
      MOST_STEPS,
    );
    const code = apply(state, spec.service, structuredClone(change));
    if (code) {
      progress.refusals.push({ change, code, message: code });
      continue;
    }
    state.onChange?.(change);
    if (made.push(change) !== interruption?.after) progress.done.push(change);
    else if (!interruption.lostReply || 'patch' in change) return false;
    else {
      progress.refusals.push({ change, code: 'unknown', message: 'no reply' });
      isWhole = false;
    }
  }
}

/** Gives Hetzner's error code for what a planner may rightly try in vain. Any other mistake fails the test. */
function apply(state: State, service: Service, change: Change): string | undefined {
  if ('patch' in change) return void patchService(state, service, change);
  const name = change.kind === 'create' ? change.loadBalancer.name : change.kind === 'update' ? change.name : undefined;
  if (state.loadBalancers.some((other) => other.name === name)) return 'uniqueness_error';
  if (change.kind === 'create')
    return void state.loadBalancers.push(checked(newLoadBalancer(++state.lastId, change.loadBalancer)));
  if (!('id' in change)) throw new Error(`Nothing asked for ${change.kind}`);

  const index = state.loadBalancers.findIndex(({ id }) => id === change.id);
  const before = state.loadBalancers[index]!;
  if (change.kind === 'delete') return void state.loadBalancers.splice(index, 1);
  const after = { ...before, ...edits(before, change) };
  if (change.kind === 'changeType' && !fits(after)) return 'invalid_input';
  state.loadBalancers[index] = checked(after);
  return undefined;
}

export const keyOf = (target: Target) =>
  target.kind === 'server' ? target.id : target.kind === 'ip' ? target.ip : target.selector;

function edits({ id, name, labels, listeners, targets }: LoadBalancer, change: BalancerChange): Partial<LoadBalancer> {
  const without = <T>(items: T[], isIt: (item: T) => boolean) => {
    expect(items.filter(isIt)).toHaveLength(1);
    return items.filter((item) => !isIt(item));
  };
  switch (change.kind) {
    case 'update':
      return { name: change.name ?? name, labels: change.labels ?? labels };
    case 'changeType':
      return { type: types.find((type) => type.name === change.type) };
    case 'changeAlgorithm':
      return { algorithm: change.algorithm };
    case 'changeProtection':
      return { protected: change.protect };
    case 'attach':
      return { networks: [{ id: change.network, ip: change.ip ?? `10.0.1.${id}` }] };
    case 'detach':
      return { networks: [], targets: targets.filter((target) => target.kind === 'ip' || !target.private) };
    case 'addListener':
      return { listeners: [...listeners, stored(change.listener)] };
    case 'updateListener':
      return {
        listeners: [...without(listeners, ({ port }) => port === change.listener.port), stored(change.listener)],
      };
    case 'removeListener':
      return { listeners: without(listeners, ({ port }) => port === change.port) };
    case 'addTarget':
      return { targets: [...targets, change.target] };
    case 'removeTarget':
      return { targets: without(targets, (target) => keyOf(target) === keyOf(change.target)) };
    default:
      throw new Error(`Nothing asked for ${change.kind}`);
  }
}

/** With Hetzner's defaults, and without the fields that its protocols lack. */
export function stored(given: Listener): Listener {
  const { port, protocol, destinationPort, checkProtocol, checkPort } = given;
  const { proxyProtocol = false, checkInterval = 15, checkTimeout = 10, checkRetries = 3 } = given;
  const { cookieName = 'HCLBSTICKY', cookieLifetime = 300, stickySessions = false, idleTimeout = 50 } = given;
  const { checkPath = '/', checkStatusCodes = ['2??', '3??'], checkTls = false } = given;
  return {
    ...{
      port,
      protocol,
      destinationPort,
      proxyProtocol,
      checkProtocol,
      checkPort,
      checkInterval,
      checkTimeout,
      checkRetries,
    },
    ...(protocol !== 'tcp' && {
      cookieName,
      cookieLifetime,
      stickySessions,
      idleTimeout,
      redirectHttp: false,
      certificates: [],
    }),
    ...(checkProtocol !== 'tcp' && {
      checkPath,
      checkStatusCodes,
      checkTls,
      ...(given.checkDomain && { checkDomain: given.checkDomain }),
    }),
  };
}

export function newLoadBalancer(id: number, wanted: NewLoadBalancer): LoadBalancer {
  return {
    id,
    name: wanted.name,
    labels: wanted.labels,
    type: types.find(({ name }) => name === wanted.type)!,
    location: wanted.location ?? 'fsn1',
    networkZone: 'eu-central',
    algorithm: wanted.algorithm ?? 'round_robin',
    protected: false,
    public: wanted.public,
    ipv4: { ip: `198.18.0.${id}` },
    ipv6: { ip: `2001:db8::${id}` },
    networks: wanted.network ? [{ id: wanted.network, ip: `10.0.1.${id}` }] : [],
    listeners: wanted.listeners.map(stored),
    targets: wanted.targets,
  };
}

const fits = ({ type, listeners, targets }: LoadBalancer) =>
  listeners.length <= type.maxListeners && targets.length <= type.maxTargets;

function checked(loadBalancer: LoadBalancer): LoadBalancer {
  const { listeners, targets, networks } = loadBalancer;
  expect(fits(loadBalancer), 'within the limits of its type').toBe(true);
  expect(new Set(listeners.map(({ port }) => port)).size).toBe(listeners.length);
  expect(new Set(targets.map(keyOf)).size).toBe(targets.length);
  if (targets.some((target) => target.kind !== 'ip' && target.private)) expect(networks).not.toEqual([]);
  return loadBalancer;
}

function patchService(state: State, service: Service, { patch }: ServiceChange): void {
  const { addFinalizer, removeFinalizer, ingress = service.ingress, setConditions = [], removeConditions = [] } = patch;
  const replaced = [...removeConditions, ...setConditions.map(({ type }) => type)];
  const patched = {
    ...service,
    ingress,
    finalizers: [
      ...service.finalizers.filter((one) => one !== removeFinalizer),
      ...(addFinalizer ? [addFinalizer] : []),
    ],
    conditions: [...service.conditions.filter(({ type }) => !replaced.includes(type)), ...setConditions],
  };
  state.services = state.services
    .map((one) => (one === service ? patched : one))
    .filter(({ deleting, finalizers }) => !deleting || finalizers.length > 0);
}
