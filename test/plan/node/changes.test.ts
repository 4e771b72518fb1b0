import { describe, expect, test } from 'vitest';
import { describeNodeChange, isNodeRemoval } from '../../../plan/node/changes.js';
import { annotatedServer } from '../../../plan/node/match.js';
import { planNode } from '../../../plan/node/node.js';
import { cloud, dedicated, network, newNode, node, policy, withNodeIp } from './fixtures.js';

const addresses = (...entries: string[]) =>
  entries.map((entry) => ({ type: entry.split(' ')[0]!, address: entry.split(' ')[1]! }));
const usual = addresses('Hostname worker-1', 'ExternalIP 203.0.113.1', 'InternalIP 10.0.0.2');
const settled = node({ addresses: usual });

function plan(...args: Parameters<typeof planNode>) {
  const { changes, problems } = planNode(...args);
  return {
    lines: changes.map((change) => `${isNodeRemoval(change) ? '-' : '+'} ${describeNodeChange(change)}`),
    problems: problems.map(({ severity, reason, message }) => `${severity} ${reason}: ${message}`),
  };
}

describe('addresses', () => {
  test('that are only gained are an addition', () => {
    expect(plan(node({ addresses: usual.slice(0, 1) }), cloud(), policy(), network())).toEqual({
      lines: ['+ set addresses to Hostname worker-1, ExternalIP 203.0.113.1, InternalIP 10.0.0.2'],
      problems: [],
    });
  });

  test.each([
    [{ ipv4: '203.0.113.7' }, '- set addresses: ExternalIP 203.0.113.1 -> 203.0.113.7'],
    [{ networks: [{ id: 7, ip: '10.0.0.3', aliases: [] }] }, '- set addresses: InternalIP 10.0.0.2 -> 10.0.0.3'],
    [{ name: 'renamed' }, '+ set addresses: Hostname worker-1 -> renamed'],
  ])('show as old -> new after %j', (changes, line) => {
    expect(plan(settled, cloud(changes), policy(), network())).toEqual({ lines: [line], problems: [] });
  });

  test('that only change their type are not lost', () => {
    const reporting = node({ addresses: addresses('Hostname worker-1', 'InternalIP 203.0.113.1') });
    expect(plan(reporting, cloud(), policy())).toEqual({
      lines: ['+ set addresses: ExternalIP none -> 203.0.113.1, InternalIP 203.0.113.1 -> none'],
      problems: [],
    });
  });

  test('without HCLOUD_NETWORK, a Node keeps the InternalIP that its server still has', () => {
    expect(plan(settled, cloud(), policy())).toEqual({ lines: [], problems: [] });
  });

  const noForwarding = policy({ robot: { ...policy().robot, forwardInternalIps: false } });

  test.each([
    ['the server is detached', cloud({ networks: [] }), policy(), /attach the server/],
    ['Robot addresses are not forwarded', dedicated({ ipv4: '203.0.113.1' }), noForwarding, /ROBOT_FORWARD/],
  ])('a lost InternalIP is a removal with a cure if %s', (_, machine, settings, cure) => {
    const { lines, problems } = plan(settled, machine, settings);
    expect(lines).toEqual(['- set addresses: InternalIP 10.0.0.2 -> none']);
    expect(problems).toEqual([expect.stringMatching(/^warning InternalIPRemoved: .*"10\.0\.0\.2"/)]);
    expect(problems[0]).toMatch(cure);
  });
});

describe('labels', () => {
  const copied = node({ addresses: usual, labels: { pool: 'db' }, annotations: { 'lotse/server-labels': 'pool' } });

  test.each([
    [{ pool: 'web' }, '+ relabel: pool db -> web'],
    [{}, '- relabel: pool db -> none, lotse/server-labels-'],
  ])('show as old -> new when the server has %j', (labels, line) => {
    expect(plan(copied, cloud({ labels }), policy({ serverLabels: ['pool'] }), network()).lines).toEqual([line]);
  });

  test('that initialisation overwrites show too', () => {
    const preset = newNode({ addresses: usual, labels: { 'node.kubernetes.io/instance-type': 'k3s' } });
    expect(plan(preset, cloud(), policy(), network()).lines).toEqual([
      '+ initialise as hcloud://1, node.kubernetes.io/instance-type k3s -> cx23',
    ]);
  });
});

test('a Node without taint and provider ID is not changed, and is told of the flag if the server is its', () => {
  const bare = (ip: string) => node({ providerId: undefined, ...withNodeIp(ip) });
  expect(plan(bare('10.0.0.2'), cloud(), policy(), network())).toEqual({
    lines: [],
    problems: [expect.stringMatching(/^warning ProviderIDMissing: .*--cloud-provider=external/)],
  });
  expect(plan(bare('10.0.0.3'), cloud(), policy(), network())).toEqual({ lines: [], problems: [] });
});

describe("a Node's own text", () => {
  const annotated = (key: string, text: string) => newNode({ annotations: { [key]: text } });

  test.each([
    ['alpha.kubernetes.io/provided-node-ip', '10.0.0.2', 'blocked InvalidNodeIP', 256],
    ['instance.hetzner.cloud/external-ipv6', '2001:db8::1', 'warning InvalidExternalIPv6', 256],
    ['lotse/server-labels', 'pool', 'warning InvalidAnnotation', 32_768],
  ])('%s is read up to its limit, and refused past it', (key, value, verdict, limit) => {
    const problemsAt = (length: number) => plan(annotated(key, value.padEnd(length)), cloud(), policy()).problems;
    expect(problemsAt(limit)).toEqual([]);
    expect(problemsAt(limit + 1)).toEqual([
      expect.stringMatching(`^${verdict}: .*${limit + 1} characters long \\(the limit is ${limit}\\)`),
    ]);
  });

  test('so is lotse/server', () => {
    const serverAt = (length: number) => annotatedServer(annotated('lotse/server', 'hcloud://1'.padEnd(length)));
    expect(serverAt(256)).toEqual({ kind: 'cloud', id: 1 });
    expect(serverAt(257)).toMatchObject({ problem: { message: expect.stringContaining('the limit is 256') } });
  });

  test('in its status makes one short message, without control characters', () => {
    const odd = Array.from({ length: 500 }, (_, n) => ({ type: 'InternalIP', address: `\u001b[2J:${n}` }));
    const { lines, problems } = plan(node({ addresses: odd }), dedicated(), policy());
    expect(problems.filter((text) => text.includes('MisconfiguredInternalIP'))).toHaveLength(1);
    for (const text of [...lines, ...problems]) expect(text).toMatch(/^[ -~]{1,400}$/);
  });
});
