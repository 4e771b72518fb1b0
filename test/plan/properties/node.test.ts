import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Node } from '../../../kube/objects.js';
import { planLifecycle } from '../../../plan/node/lifecycle.js';
import { planNode, withChange } from '../../../plan/node/node.js';
import { cloud, dedicated, node, policy, taint } from '../node/fixtures.js';
import { check, defined, maybe, seldom } from './check.js';

const ZONE = 'topology.kubernetes.io/zone';
const REGION = 'topology.kubernetes.io/region';
const foreignTaint = { key: 'example.com/dedicated', effect: 'NoSchedule' };
const shutdownTaint = { key: 'node.cloudprovider.kubernetes.io/shutdown', effect: 'NoSchedule' };

const machines = fc.oneof(
  fc
    .record({
      type: fc.constantFrom('cx23', 'cax11'),
      location: fc.constantFrom('fsn1', 'ash', 'new1'),
      ipv4: maybe('203.0.113.1'),
      ipv6Range: maybe('2001:db8:1::/64'),
      labels: fc
        .record({
          role: maybe('db', 'web'),
          'team/a': maybe('x'),
          'hcloud/node-group': seldom('pool'),
          [ZONE]: seldom('forged'),
        })
        .map(defined),
    })
    .map(cloud),
  fc.record({ ipv4: maybe('203.0.113.1'), name: fc.constantFrom('worker-1', 'Other', '') }).map(dedicated),
);

const nodes = fc
  .record({
    isNew: fc.boolean(),
    taints: fc.subarray([foreignTaint, shutdownTaint]),
    ready: fc.boolean(),
    labels: fc
      .record({
        'example.com/own': maybe('kept'),
        role: seldom('old'),
        [ZONE]: seldom('first-zone'),
        [REGION]: seldom('first'),
        'failure-domain.beta.kubernetes.io/zone': seldom('first-zone'),
        'node.kubernetes.io/instance-type': maybe('cx11'),
        'beta.kubernetes.io/instance-type': seldom('cx11'),
        'instance.hetzner.cloud/provided-by': maybe('cloud'),
      })
      .map(defined),
    annotations: fc
      .record({
        'example.com/own': maybe('kept'),
        'alpha.kubernetes.io/provided-node-ip': maybe(
          '10.0.0.2',
          '10.0.0.200',
          '203.0.113.1',
          '10.0.0.2,2001:db8:1::5',
          '100.64.0.1',
          'bad',
        ),
        'instance.hetzner.cloud/external-ipv6': seldom('2001:db8:1::9', 'bad'),
        'lotse/server-labels': seldom('role', 'role,team/a'),
      })
      .map(defined),
    addresses: fc.subarray([
      { type: 'InternalIP', address: '10.0.0.2' },
      { type: 'InternalIP', address: '203.0.113.1' },
      { type: 'Hostname', address: 'worker-1' },
    ]),
  })
  .map(({ isNew, taints, ...rest }) =>
    node({ ...rest, ...(isNew && { providerId: undefined }), taints: isNew ? [...taints, taint] : taints }),
  );

const policies = fc
  .record({
    addressFamily: fc.constantFrom('ipv4', 'ipv6', 'dualstack'),
    zoneLabel: fc.boolean(),
    nodeIpRanges: fc.subarray(['100.64.0.0/10']),
    serverLabels: fc.subarray(['role', 'team/*', 'topology.kubernetes.io/*']),
  })
  .map(policy);

const network = {
  id: 7,
  name: 'cluster',
  range: '10.0.0.0/8',
  subnets: [],
  routes: [],
  serverIds: [1],
  exposesRoutesToVSwitch: false,
};
const cases = fc.record({ start: nodes, machine: machines, policy: policies, network: maybe(network) });
type Case = typeof cases extends fc.Arbitrary<infer T> ? T : never;

const plan = (current: Node, { machine, policy, network }: Case) => planNode(current, machine, policy, network);
const settled = (current: Node, one: Case) => plan(current, one).changes.reduce(withChange, current);

test('after a plan, a Node is initialised or has a problem, and planning again gives nothing', () => {
  check(cases, (one) => {
    const end = settled(one.start, one);
    const { changes, problems } = plan(end, one);
    expect(changes).toEqual([]);
    expect(end.taints.includes(taint)).toBe(end.providerId === undefined);
    if (end.providerId === undefined) expect(problems.filter(({ severity }) => severity !== 'warning')).not.toEqual([]);
  });
});

test("others' labels, annotations and taints stay, as do the provider ID, zone and region once set", () => {
  check(cases, (one) => {
    const { start } = one;
    const end = settled(start, one);
    const followsRole = one.policy.serverLabels.includes('role');
    const fixed = ['example.com/own', ...(followsRole ? [] : ['role'])];
    if (start.providerId) fixed.push(...[ZONE, REGION].filter((key) => key in start.labels));
    for (const key of fixed) expect(end.labels[key]).toBe(start.labels[key]);
    expect(end.labels[ZONE]).not.toBe('forged');
    expect({ ...end.annotations, 'lotse/server-labels': '' }).toEqual({
      ...start.annotations,
      'lotse/server-labels': '',
    });
    expect(end.taints.filter((other) => other !== taint)).toEqual(start.taints.filter((other) => other !== taint));
    if (start.providerId) expect(end.providerId).toBe(start.providerId);
  });
});

test('stopping after any step and planning again reaches the same end', () => {
  check(cases, (one) => {
    const { changes } = plan(one.start, one);
    for (const steps of changes.keys()) {
      expect(settled(changes.slice(0, steps).reduce(withChange, one.start), one)).toEqual(settled(one.start, one));
    }
  });
});

test('only a silent Hetzner Node whose server is gone is deleted, and one change of taints is enough', () => {
  const states = fc.constantFrom('running', 'off', 'gone', 'unknown');
  const providerIds = fc.constantFrom(undefined, 'hcloud://1', 'hrobot://1', 'aws:///i-1');
  check(fc.tuple(nodes, providerIds, states), ([generated, providerId, state]) => {
    const start = { ...generated, providerId };
    const change = planLifecycle(start, state);
    expect(change?.kind === 'deleteNode').toBe(
      state === 'gone' && !start.ready && providerId?.startsWith('h') === true,
    );
    if (!change || change.kind === 'deleteNode') return;
    expect(planLifecycle({ ...start, taints: change.taints }, state)).toBeUndefined();
    expect(change.taints.includes(foreignTaint)).toBe(start.taints.includes(foreignTaint));
  });
});
