import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { RobotServer } from '../../hetzner/robot.js';
import type { Node } from '../../kube/objects.js';
import { isGivenAway, isRenamed, planLifecycle } from '../../plan/node/lifecycle.js';
import { robotMachine } from '../../plan/node/machine.js';
import { SHUTDOWN_TAINT, UNINITIALIZED_TAINT } from '../../plan/node/marks.js';
import { planNode } from '../../plan/node/node.js';
import type { NodePolicy } from '../../plan/policy.js';

const policy: NodePolicy = {
  addressFamily: 'dualstack',
  zoneLabel: false,
  checkAttachment: true,
  nodeIpRanges: [],
  serverLabels: [],
  robot: {
    enabled: true,
    hasCredentials: true,
    forwardInternalIps: true,
    providerIdFormat: 'hrobot',
    nameMismatch: 'warn',
  },
};
const deleting: NodePolicy = { ...policy, robot: { ...policy.robot, nameMismatch: 'delete' } };

function node(changes: Partial<Node> = {}): Node {
  const metadata = { key: 'a', name: 'a', uid: 'u', resourceVersion: '1', createdAt: 0, deleting: false };
  const collections = { labels: {}, annotations: {}, finalizers: [], taints: [], addresses: [], podCidrs: [] };
  return { ...metadata, ...collections, ready: false, ...changes };
}

describe('the lifecycle', () => {
  const shutdown = { key: SHUTDOWN_TAINT, effect: 'NoSchedule' };
  const other = { key: 'other', effect: 'NoExecute' };
  const states = ['running', 'off', 'gone', 'unknown'] as const;
  const kinds = (changes: Partial<Node>) => states.map((state) => planLifecycle(node(changes), state)?.kind);
  const none = undefined;

  it.each(['hcloud://1', 'hrobot://1', 'hcloud://bm-1'])('of %s follows readiness and the server', (providerId) => {
    expect(kinds({ providerId })).toEqual([none, 'markShutDown', 'deleteNode', none]);
    expect(kinds({ providerId, taints: [shutdown] })).toEqual([none, none, 'deleteNode', none]);
    expect(kinds({ providerId, deleting: true })).toEqual([none, 'markShutDown', none, none]);
    expect(kinds({ providerId, ready: true })).toEqual(states.map(() => none));
    expect(kinds({ providerId, ready: true, taints: [shutdown] })).toEqual(states.map(() => 'markRunning'));
  });

  it.each<Partial<Node>>([
    {},
    ...['aws:///i-1', 'hcloud://', 'hcloud://0', 'hcloud://1x', 'hrobot://bm-1', 'hcloud://99999999999999999999'].map(
      (providerId) => ({ providerId }),
    ),
    ...['true', 'yes', ''].map((value) => ({ providerId: 'hcloud://1', labels: { 'lotse/unmanaged': value } })),
  ])('leaves %j alone', (changes) => {
    expect([...kinds(changes), ...kinds({ ...changes, ready: true, taints: [shutdown] })].filter(Boolean)).toEqual([]);
  });

  it('keeps other taints', () => {
    const providerId = 'hcloud://1';
    expect(planLifecycle(node({ providerId, taints: [other] }), 'off')).toMatchObject({ taints: [other, shutdown] });
    const back = node({ providerId, ready: true, taints: [shutdown, other] });
    expect(planLifecycle(back, 'running')).toMatchObject({ taints: [other] });
  });

  it('sees no renaming in case or in LOTSE_SERVER_DOMAIN', () => {
    const names = ['a', 'A', 'a.example.com', 'a.example.org', 'b', ''];
    const renamed = names.filter((name) => isRenamed(node(), name, { ...policy, serverDomain: 'Example.com' }));
    expect(renamed).toEqual(['a.example.org', 'b', '']);
  });

  it('takes a renamed server for given away only on request, and never one without a name', () => {
    expect(['a', 'b', ''].filter((name) => isGivenAway(node(), name, deleting))).toEqual(['b']);
    expect(isGivenAway(node(), 'b', policy)).toBe(false);
  });
});

describe('a new Robot Node', () => {
  function initialize(server: Partial<RobotServer>, settings: Partial<NodePolicy> = {}, changes: Partial<Node> = {}) {
    const usual = { number: 321, name: 'a', product: 'AX41', datacenter: 'FSN1-DC14' };
    const machine = robotMachine({ ...usual, ipv4: '198.18.0.1', ipv6Range: '2001:db8::/64', ...server });
    const tainted = node({ taints: [{ key: UNINITIALIZED_TAINT, effect: 'NoSchedule' }], ...changes });
    const plan = planNode(tainted, machine, { ...policy, ...settings });
    return {
      ...plan.changes.flatMap((change) => ('patch' in change ? change.patch : []))[0],
      addresses: plan.changes
        .flatMap((change) => ('addresses' in change ? change.addresses : []))
        .map(({ type, address }) => `${type} ${address}`),
      reasons: plan.problems.map(({ reason }) => reason),
    };
  }

  it('gets either form of provider ID, and keeps one that it has', () => {
    const older = { robot: { ...policy.robot, providerIdFormat: 'hcloud-bm' } } as const;
    expect(initialize({}).providerId).toBe('hrobot://321');
    expect(initialize({}, older).providerId).toBe('hcloud://bm-321');
    expect(initialize({}, {}, { providerId: 'hcloud://bm-321' }).providerId).toBe('hcloud://bm-321');
  });

  it("stays tainted rather than be deleted at once for its server's name", () => {
    expect(initialize({ name: 'b' }, deleting)).toEqual({ addresses: [], reasons: ['InstanceLookupFailed'] });
    expect(initialize({ name: 'b' })).toMatchObject({ providerId: 'hrobot://321', reasons: ['PossibleNodeDeletion'] });
  });

  it.each([
    ['Server Auction', 'FSN1-DC14', 'Server-Auction', 'fsn1', 'fsn1-dc14'],
    ['Dell PowerEdge™ R6515 (DX182)', 'NBG1-DC3-COLO', 'Dell-PowerEdge-R6515-DX182', 'nbg1', 'nbg1-dc3-colo'],
    [' AX41 ', 'HEL1', 'AX41', 'hel1', 'hel1'],
    ['™', '', undefined, undefined, undefined],
  ])('of product %j in %j is labelled', (product, datacenter, ...expected) => {
    const { labels = {} } = initialize({ product, datacenter });
    const keys = ['node.kubernetes.io/instance-type', 'topology.kubernetes.io/region', 'topology.kubernetes.io/zone'];
    expect(keys.map((key) => labels[key])).toEqual(expected);
    expect(labels['instance.hetzner.cloud/provided-by']).toBe('robot');
  });

  it('gets valid label values from any text', () => {
    const text = fc.string({ unit: fc.constantFrom(...'aZ9 -_./™\n'.split('')), maxLength: 150, size: 'max' });
    fc.assert(
      fc.property(text, text, (product, datacenter) => {
        for (const value of Object.values(initialize({ product, datacenter }).labels!))
          expect(value).toMatch(/^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i);
      }),
    );
  });

  it.each([
    ['ipv4', {}, ['ExternalIP 198.18.0.1']],
    ['ipv6', {}, ['ExternalIP 2001:db8::1']],
    ['dualstack', {}, ['ExternalIP 2001:db8::1', 'ExternalIP 198.18.0.1']],
    ['dualstack', { ipv4: undefined }, ['ExternalIP 2001:db8::1']],
    ['dualstack', { ipv4: undefined, ipv6Range: undefined, name: '' }, []],
  ] as const)('has the %s addresses of %j', (addressFamily, server, external) => {
    expect(initialize(server, { addressFamily })).toMatchObject({ addresses: ['Hostname a', ...external], taints: [] });
  });

  it("takes its vSwitch address from the kubelet's node IP, unless told not to", () => {
    const kubelet = { annotations: { 'alpha.kubernetes.io/provided-node-ip': '10.0.1.2' } };
    expect(initialize({}, {}, kubelet).addresses[0]).toBe('InternalIP 10.0.1.2');
    const distrustful = { robot: { ...policy.robot, forwardInternalIps: false } };
    expect(initialize({}, distrustful, kubelet)).toEqual({ addresses: [], reasons: ['InvalidNodeIP'] });
  });

  it.each(['198.18.0.1', 'fd00::2'])('drops the InternalIP %s with a warning', (address) => {
    const plan = initialize({}, { addressFamily: 'ipv4' }, { addresses: [{ type: 'InternalIP', address }] });
    expect(plan).toMatchObject({
      addresses: ['Hostname a', 'ExternalIP 198.18.0.1'],
      reasons: ['MisconfiguredInternalIP'],
    });
  });
});
