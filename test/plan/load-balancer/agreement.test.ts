// The state of a Service's workflow, which decides the exit code of `lotse status`, and its condition agree.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { planService } from '../../../plan/service/plan.js';
import { stateOf } from '../../../plan/problem.js';
import { server } from '../node/fixtures.js';
import { converge, worldOf, type State } from '../properties/balancer-model.js';
import { check, defined, seldom } from '../properties/check.js';
import { node, service } from './fixtures.js';

const privateOnly = server({ ipv4: undefined, ipv6Range: undefined });
const servers = [server(), privateOnly, server({ networks: [] }), 'gone' as const];
const nodes = [
  node(1),
  node(2),
  node(3, { labels: { 'lotse/unmanaged': 'true' } }),
  node(4, { providerId: 'aws:///i-4' }),
  node(5, { providerId: 'hrobot://99' }),
];
const rounds = fc.record({
  annotations: fc.record({
    'use-private-ip': seldom('true'),
    'node-selector': seldom('role=none'),
    'algorithm-type': seldom('bad'),
    protocol: seldom('https'),
    type: seldom('lb99'),
    name: seldom('front'),
  }),
  protocols: fc.array(fc.constantFrom('TCP', 'TCP', 'UDP'), { minLength: 1, maxLength: 4 }),
  nodes: fc.subarray(nodes, { maxLength: 2 }),
  server: fc.constantFrom(...servers),
});

test('a Service that is ready is served, and one that is not gives the reason in its condition', () => {
  const play = (story: (typeof rounds extends fc.Arbitrary<infer T> ? T : never)[]) => {
    const state: State = { services: [service()], nodes: [], loadBalancers: [], lastId: 0 };
    for (const round of story) {
      const ports = round.protocols.map((protocol, index) => ({ protocol, port: 80 + index, nodePort: 30080 + index }));
      const { annotations } = service(defined(round.annotations));
      Object.assign(state, { nodes: round.nodes, world: { server: () => round.server } });
      state.services = [{ ...state.services[0]!, annotations, ports }];
      converge(state);

      const world = worldOf(state);
      const { problems, loadBalancer } = planService(world.specs[0]!, world);
      const condition = state.services[0]?.conditions.find(({ type }) => type === 'lotse/Served');
      const severity = stateOf(problems);
      if (severity === 'ready') {
        expect(condition?.status).toBe('True');
        expect(loadBalancer?.targets.length).toBeGreaterThan(0);
      } else expect(problems).toContainEqual(expect.objectContaining({ severity, reason: condition?.reason }));
    }
  };
  check(fc.array(rounds, { minLength: 1, maxLength: 3 }), play, 200);
});

test('one Node without a public address blocks a plain Service, and the cure is named', () => {
  const state: State = { services: [service()], nodes: [node(1)], loadBalancers: [], lastId: 0 };
  state.world = { server: () => privateOnly };
  converge(state);
  expect(state.services[0]?.conditions.find(({ type }) => type === 'lotse/Served')).toMatchObject({
    status: 'False',
    reason: 'UnAvailableLoadBalancer',
    message: expect.stringContaining('use-private-ip'),
  });
});
