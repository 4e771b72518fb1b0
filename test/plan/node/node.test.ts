import { describe, expect, test } from 'vitest';
import type { Node } from '../../../kube/objects.js';
import { planLabels } from '../../../plan/node/labels.js';
import { planNode } from '../../../plan/node/node.js';
import { cloud, network, newNode, node, policy, taint, withNodeIp } from './fixtures.js';

const edit = (current: Record<string, string>, edits: Record<string, string | null> = {}) =>
  Object.fromEntries(
    Object.entries({ ...current, ...edits }).filter((entry): entry is [string, string] => entry[1] !== null),
  );

/** The Node after its plan has been carried out. */
function converge(start: Node, machine = cloud(), settings = policy()): Node {
  return planNode(start, machine, settings, network()).changes.reduce((current, change) => {
    if (change.kind === 'setAddresses') return { ...current, addresses: change.addresses };
    const { labels, annotations, ...spec } = change.patch;
    return {
      ...current,
      ...spec,
      labels: edit(current.labels, labels),
      annotations: edit(current.annotations, annotations),
    };
  }, start);
}

const ZONE = 'topology.kubernetes.io/zone';

describe('a new Node', () => {
  test('gets its addresses, and then provider ID and labels in the write that takes only our taint', () => {
    const other = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };
    expect(planNode(newNode({ taints: [other, taint] }), cloud(), policy(), network()).changes).toEqual([
      expect.objectContaining({ kind: 'setAddresses' }),
      {
        kind: 'initialize',
        patch: {
          providerId: 'hcloud://1',
          taints: [other],
          labels: {
            'node.kubernetes.io/instance-type': 'cx23',
            'beta.kubernetes.io/instance-type': 'cx23',
            'topology.kubernetes.io/region': 'fsn1',
            'failure-domain.beta.kubernetes.io/region': 'fsn1',
            [ZONE]: 'fsn1-dc14',
            'failure-domain.beta.kubernetes.io/zone': 'fsn1-dc14',
            'instance.hetzner.cloud/provided-by': 'cloud',
          },
        },
      },
    ]);
  });

  test.each([
    ['nbg1', 'nbg1-dc3'],
    ['hel1', 'hel1-dc2'],
    ['ash', 'ash-dc1'],
    ['hil', 'hil-dc1'],
    ['sin', 'sin-dc1'],
    ['new1', 'new1'],
  ])('in %s is in zone %s', (location, zone) => {
    expect(converge(newNode(), cloud({ location })).labels[ZONE]).toBe(zone);
  });

  test('gets no zone when that is switched off, not even later', () => {
    const settings = policy({ zoneLabel: false });
    expect(converge(converge(newNode(), cloud(), settings), cloud(), settings).labels[ZONE]).toBeUndefined();
  });

  test('stays as it is if its node IP cannot be honoured', () => {
    expect(planNode(newNode(withNodeIp('192.0.2.1')), cloud(), policy(), network()).changes).toEqual([]);
  });

  test('whose server is outside the network is initialised with a warning, unless that check is off', () => {
    const plan = (checkAttachment: boolean) =>
      planNode(newNode(), cloud({ networks: [] }), policy({ checkAttachment }), network());
    expect(plan(true).changes.at(-1)?.kind).toBe('initialize');
    expect(plan(true).problems).toMatchObject([{ severity: 'warning', reason: 'ServerNotInNetwork' }]);
    expect(plan(false).problems).toEqual([]);
  });
});

describe('an initialised Node', () => {
  const initialised = converge(newNode());

  test.each(['ipv4', 'ipv6', 'dualstack'] as const)('needs no second pass (%s)', (addressFamily) => {
    const settings = policy({ addressFamily, serverLabels: ['pool'] });
    const machine = cloud({ labels: { pool: 'db', 'hcloud/node-group': 'a' } });
    const done = converge(newNode(), machine, settings);
    expect(planNode(done, machine, settings, network())).toEqual({ changes: [], problems: [] });
  });

  test('follows the type of its server, but never its location', () => {
    expect(planLabels(initialised, cloud({ type: 'cx43', location: 'hel1' }), policy()).labels).toEqual({
      'node.kubernetes.io/instance-type': 'cx43',
      'beta.kubernetes.io/instance-type': 'cx43',
    });
  });

  test('gets a lost zone back from its beta twin', () => {
    const stripped = { ...initialised, labels: edit(initialised.labels, { [ZONE]: null }) };
    expect(planLabels(stripped, cloud({ location: 'hel1' }), policy()).labels).toEqual({ [ZONE]: 'fsn1-dc14' });
  });

  test('that never had the taint gets no labels', () => {
    expect(planLabels(node(), cloud(), policy())).toEqual({});
  });

  test('keeps its addresses when its node IP leaves the server', () => {
    const pinned = converge(newNode(withNodeIp('10.0.0.2')));
    expect(converge(pinned, cloud({ networks: [] })).addresses).toEqual(pinned.addresses);
  });
});

describe('server labels', () => {
  const allowing = (...serverLabels: string[]) => policy({ serverLabels });
  const labelled = (labels: Record<string, string>) => cloud({ labels });

  test('are copied if allowed by key or prefix, and recorded', () => {
    const machine = labelled({ pool: 'db', pools: 'x', 'team.example/a': '', other: 'x' });
    expect(planLabels(node(), machine, allowing('pool', 'team.example/*'))).toEqual({
      labels: { pool: 'db', 'team.example/a': '' },
      annotations: { 'lotse/server-labels': 'pool,team.example/a' },
    });
  });

  test("go with the server's, while the Node's own stay", () => {
    const copied = converge(node({ labels: { mine: 'x' } }), labelled({ pool: 'db' }), allowing('*'));
    expect(planLabels(copied, labelled({}), allowing('*'))).toEqual({
      labels: { pool: null },
      annotations: { 'lotse/server-labels': null },
    });
  });

  test('stay on the Node when the setting no longer names them', () => {
    const copied = converge(node(), labelled({ pool: 'db' }), allowing('pool'));
    expect(converge(copied, labelled({}), policy()).labels).toEqual({ pool: 'db' });
  });

  test('never set the zone or lotse/unmanaged', () => {
    expect(planLabels(node(), labelled({ [ZONE]: 'x', 'lotse/unmanaged': 'true' }), allowing('*'))).toEqual({});
  });

  test('hcloud/node-group goes unasked to a new Node and then follows, but not to one that HCCM initialised', () => {
    const inGroup = (name: string) => labelled({ 'hcloud/node-group': name });
    const joined = converge(newNode(), inGroup('a'));
    expect(joined.labels['hcloud/node-group']).toBe('a');
    expect(planLabels(joined, inGroup('b'), policy()).labels).toEqual({ 'hcloud/node-group': 'b' });
    expect(planLabels(node(), inGroup('a'), policy())).toEqual({});
  });
});
