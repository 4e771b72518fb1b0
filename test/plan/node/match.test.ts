import { describe, expect, test } from 'vitest';
import type { Machine } from '../../../plan/node/machine.js';
import { matchByAddress, matchByName } from '../../../plan/node/match.js';
import { cloud, dedicated, newNode, node, policy, withNodeIp } from './fixtures.js';

const problem = (text: RegExp) => ({ problem: expect.objectContaining({ message: expect.stringMatching(text) }) });
const holder = node({ name: 'old' });

describe('by name', () => {
  const match = (machines: Machine[], settings = policy()) => matchByName(newNode(), machines, [], settings);

  test('takes the exact name, also with LOTSE_SERVER_DOMAIN', () => {
    const qualified = cloud({ name: 'worker-1.example.com' });
    expect(match([cloud({ id: 2, name: 'worker-10' }), cloud()])).toEqual({ machine: cloud() });
    expect(match([qualified, cloud({ name: 'Worker-1' })])).toBeUndefined();
    expect(match([qualified], policy({ serverDomain: 'example.com' }))).toEqual({ machine: qualified });
  });

  test('does not choose between a Cloud and a Robot server', () => {
    expect(match([cloud(), dedicated()])).toEqual(problem(/hcloud:\/\/1.*hrobot:\/\/321.*lotse\/server/));
  });

  test('passes over a server that another Node has, under either form of its ID', () => {
    expect(matchByName(newNode(), [cloud()], [holder], policy())).toBeUndefined();
    const legacy = node({ name: 'old', providerId: 'hcloud://bm-321' });
    expect(matchByName(newNode(), [cloud(), dedicated()], [legacy], policy())).toEqual({ machine: cloud() });
  });
});

describe('by address', () => {
  const match = (ip: string, machines: Machine[]) => matchByAddress(newNode(withNodeIp(ip)), machines, [], policy());
  const similar = cloud({ name: 'Worker-1.example.com' });
  const unrelated = cloud({ name: 'db' });

  test.each(['203.0.113.1', '2001:db8:1::77'])('the public address %s is enough', (ip) => {
    expect(match(ip, [unrelated, dedicated({ name: 'other' })])).toEqual({ machine: unrelated });
  });

  test("the kubelet's status counts like its --node-ip", () => {
    const reporting = newNode({ addresses: [{ type: 'InternalIP', address: '203.0.113.1' }] });
    expect(matchByAddress(reporting, [unrelated], [], policy())).toEqual({ machine: unrelated });
  });

  test('a private address and a similar name count only together', () => {
    expect(match('10.0.0.2', [similar, unrelated])).toEqual({ machine: similar });
    expect(match('10.0.0.2', [unrelated])).toEqual(problem(/^No server is named "worker-1"/));
    expect(match('10.0.0.3', [similar])).toEqual(problem(/^No server is named "worker-1"/));
  });

  test('two equally good servers are named, and neither is taken', () => {
    expect(match('10.0.0.2', [similar, cloud({ id: 2, name: 'worker-1.example.org' })])).toEqual(
      problem(/^Several servers.*example\.com.*example\.org/),
    );
  });

  test('names the Node that already has the server', () => {
    expect(matchByAddress(newNode(), [cloud()], [holder], policy())).toEqual(problem(/already belongs to Node old/));
  });

  test('suggests Robot only while it is not asked', () => {
    const withoutUser = policy({ robot: { ...policy().robot, enabled: true } });
    const withRobot = policy({ robot: { ...withoutUser.robot, hasCredentials: true } });
    expect(matchByAddress(newNode(), [], [], withoutUser)).toEqual(problem(/ROBOT_USER/));
    expect(matchByAddress(newNode(), [], [], policy())).toEqual(problem(/ROBOT_ENABLED/));
    expect(matchByAddress(newNode(), [], [], withRobot)).toEqual(problem(/^(?!.*ROBOT_ENABLED)/));
  });
});
