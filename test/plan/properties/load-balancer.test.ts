// Each case is a short story: Services and Nodes as they are at first, and after each of a few rounds of edits.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Service } from '../../../kube/objects.js';
import { planService } from '../../../plan/service/plan.js';
import { sized } from '../../support/scale.js';
import { node } from '../node/fixtures.js';
import { causes } from './balancer-causes.js';
import { converge, keyOf, newLoadBalancer, worldOf, type State } from './balancer-model.js';
import { check, defined, maybe, seldom } from './check.js';

const RUNS = sized(30, 300);
const H = 'load-balancer.hetzner.cloud/';
const OWNER = 'hcloud-ccm/service-uid';

/** Time stands still here, and nobody checks health. The hand-over's waits have tests of their own. */
const atOnce = { 'lotse/retain': '0s', 'lotse/move': 'true', 'lotse/move-overlap': '0s', 'lotse/change-timeout': '0s' };

const theirs = {
  type: 'lb11',
  public: true,
  network: 7,
  listeners: [{ port: 443, protocol: 'tcp', destinationPort: 8443, checkProtocol: 'tcp', checkPort: 8443 }],
  targets: [{ kind: 'server' as const, id: 1, private: false }],
};
/** One that Services may be guests on, and one of another cluster's. */
const host = newLoadBalancer(1, {
  ...theirs,
  name: 'host',
  labels: { made: 'by-terraform', 'lotse/allow': 'default' },
});
const stranger = newLoadBalancer(2, {
  ...theirs,
  name: 'stranger',
  labels: { [OWNER]: 'unknown', 'lotse/cluster': 'other' },
});

const places = fc.constantFrom<Record<string, string>[]>(
  {},
  { 'lotse/shared': 'one' },
  { 'lotse/shared': 'one' },
  { 'lotse/shared': 'two' },
  { 'lotse/guest': 'true', [`${H}name`]: 'host' },
  { [`${H}name`]: 'named' },
  { [`${H}name`]: 'stranger' },
);
const settings = fc.record({
  [`${H}type`]: seldom('lb11', 'lb21'),
  [`${H}algorithm-type`]: seldom('least_connections', 'round_robin', 'bad'),
  [`${H}use-private-ip`]: seldom('true'),
  [`${H}node-selector`]: seldom('side=left', 'side=right'),
  [`${H}protocol`]: seldom('http'),
  [`${H}health-check-retries`]: seldom('2'),
  'lotse/port.80.protocol': seldom('http', 'tcp'),
  'lotse/port.81.uses-proxyprotocol': seldom('true'),
  'lotse/port.82.health-check-interval': seldom('5s'),
  'lotse/max-type': seldom('lb21'),
  'lotse/labels': seldom('team=a', 'team=b,tier=1'),
});
const wishes = fc.record({
  place: places,
  settings: settings.map(defined),
  ports: fc.subarray([80, 81, 82, 83, 443], { minLength: 1, maxLength: 4 }),
  leaves: seldom('deleted', 'ClusterIP'),
});
const rounds = fc.record({
  /** Undefined leaves that Service as it is. */
  services: fc.tuple(...[0, 1, 2].map(() => fc.option(wishes, { nil: undefined, freq: 3 }))),
  clients: fc.tuple(...[1, 2, 3, 4, 5, 6, 7].map(() => maybe('left', 'right'))),
});
const stories = fc.array(rounds, { minLength: 1, maxLength: 3 });
type Round = typeof rounds extends fc.Arbitrary<infer T> ? T : never;

function edit(state: State, { services, clients }: Round, roundNumber: number): void {
  state.nodes = clients.flatMap((side, index) => {
    const id = index + 1;
    const providerId = `${id > 5 ? 'hrobot' : 'hcloud'}://${id}`;
    return side ? node({ name: `node-${id}`, providerId, labels: { side } }) : [];
  });
  for (const [index, wish] of services.entries()) {
    if (!wish) continue;
    const name = `service-${index}`;
    const fresh = {
      uid: `${name}-${roundNumber}`,
      createdAt: roundNumber,
      finalizers: [],
      ingress: [],
      conditions: [],
    };
    const service: Service = {
      ...(state.services.find((one) => one.name === name) ?? fresh),
      ...{ key: `default/${name}`, name, namespace: 'default', resourceVersion: '1', labels: {}, sourceRanges: [] },
      type: wish.leaves === 'ClusterIP' ? wish.leaves : 'LoadBalancer',
      deleting: wish.leaves === 'deleted',
      annotations: { ...wish.settings, ...wish.place, ...atOnce },
      ports: wish.ports.map((port) => ({ protocol: 'TCP', port, nodePort: 30_000 + 500 * index + port })),
    };
    const isGone = service.deleting && service.finalizers.length === 0;
    state.services = [...state.services.filter((one) => one.name !== name), ...(isGone ? [] : [service])];
  }
}

/** Calls `afterEdit` after each round of edits. It must converge the state. */
function play(story: Round[], afterEdit: (state: State) => void): State {
  const state: State = { services: [], nodes: [], loadBalancers: structuredClone([host, stranger]), lastId: 2 };
  for (const [index, round] of story.entries()) {
    edit(state, round, index);
    afterEdit(state);
  }
  return state;
}

test('passes converge, and leave each Service served, as far as no real problem prevents it, or released', () => {
  check(
    stories,
    (story) => {
      play(story, (state) => {
        converge(state);
        const world = worldOf(state);
        for (const spec of world.specs) {
          const { changes, problems, loadBalancer: published } = planService(spec, world);
          // Until a hand-over has switched, the load balancer that is published is not the one that is asked for.
          const loadBalancer = spec.handOver
            ? state.loadBalancers.find(({ id }) => spec.handOver!.to.includes(`${id}`))
            : published;
          // Only Hetzner knows whether it will take a smaller type, or a name.
          expect(changes.filter(({ kind }) => !['changeType', 'update', 'note'].includes(kind))).toEqual([]);
          expect(spec.service).toMatchObject({ deleting: false, type: 'LoadBalancer' });
          const outcome = { service: spec.service, loadBalancer, state };
          const reasons = problems.filter(({ severity }) => severity !== 'warning').map(({ reason }) => reason);
          const outcomes = [outcome, { ...outcome, loadBalancer: published }];
          expect(reasons.filter((reason) => !outcomes.some((one) => causes[reason]?.exists(one)))).toEqual([]);
          const due = spec.service.ports.filter(
            ({ port }) => !reasons.some((reason) => causes[reason]?.excuses?.(outcome, port)),
          );
          for (const { port, nodePort } of due) {
            expect(loadBalancer?.listeners).toContainEqual(
              expect.objectContaining({ port, destinationPort: nodePort }),
            );
          }
          // A Service that moves keeps its old address until the new load balancer serves all its ports.
          const isServed = reasons.every((one) => one === 'MaxTargetsReached');
          const homes = isServed ? [loadBalancer!] : state.loadBalancers;
          if (due.length > 0) expect(homes.map(({ ipv4 }) => ipv4.ip)).toContain(spec.service.ingress[0]?.ip);
        }
      });
    },
    RUNS,
  );
});

function leavesOthersAlone(story: Round[]): void {
  const state = play(story, (current) => {
    const made = converge(current);
    expect(made.filter((change) => 'id' in change && change.id === stranger.id)).toEqual([]);
    for (const change of made.filter((one) => 'id' in one && one.id === host.id)) {
      expect(change.kind).toMatch(/Listener|Target/);
      if ('target' in change) expect(keyOf(change.target)).not.toBe(1);
      else expect('listener' in change ? change.listener : change).not.toMatchObject({ port: 443 });
    }
  });
  state.services = state.services
    .map((service) => ({ ...service, deleting: true }))
    .filter(({ finalizers }) => finalizers.length > 0);
  converge(state);
  expect(state).toMatchObject({ services: [], loadBalancers: [host, stranger] });
}

test("nothing of others' is touched, and nothing of ours outlasts the Services", () => {
  check(stories, leavesOthersAlone, RUNS);
});

const wish = (place: Record<string, string>, port: number, settings = {}) => ({ place, settings, ports: [port] });
const roundOf = (...services: unknown[]) => ({ services, clients: [] }) as unknown as Round;

test('a guest that leaves its host and changes its port in one edit takes its listener along', () => {
  leavesOthersAlone([roundOf(wish({ 'lotse/guest': 'true', [`${H}name`]: 'host' }, 83)), roundOf(wish({}, 443))]);
});

test('the record of a hand-over comes to rest while the successor has labels to change', () => {
  const [shared, labels] = [{ 'lotse/shared': 'one' }, { 'lotse/labels': 'team=a' }];
  leavesOthersAlone([
    roundOf(wish(shared, 443, labels)),
    roundOf(undefined, wish({}, 83)),
    roundOf(wish({ [`${H}name`]: 'stranger' }, 443, labels), wish(shared, 83, labels)),
  ]);
});

test('a pass that stops after any step, or loses its reply, leads to the same end', () => {
  const end = ({ loadBalancers, services }: State) => ({
    addresses: services.map(({ ingress }) => ingress),
    loadBalancers: loadBalancers.map(({ listeners, targets, ...rest }) => ({
      ...rest,
      listeners: new Set(listeners),
      targets: new Set(targets),
    })),
  });
  check(
    fc.tuple(stories, fc.nat(), fc.boolean()),
    ([story, step, lostReply]) => {
      play(story, (state) => {
        const interrupted = structuredClone(state);
        const steps = converge(state).length;
        converge(interrupted, { after: 1 + (step % steps), lostReply });
        expect(end(interrupted)).toEqual(end(state));
      });
    },
    RUNS,
  );
});
