import { describe, expect, test } from 'vitest';
import type { LoadBalancer, Target, TargetHealth } from '../../../hetzner/load-balancer.js';
import { HOUR, MINUTE } from '../../../lib/time.js';
import { announcedBy, planHealthEvents, type Announced } from '../../../plan/service/health-events.js';
import { healthOf } from '../../../plan/service/load-balancer/health.js';
import { balancer, listener, node, server, service, worldWith } from './fixtures.js';

const check = (status: string, rest: Partial<TargetHealth> = {}) => ({ port: 80, status, ...rest });
const target = (id: number, ...health: TargetHealth[]): Target => ({ ...server(id), health });

function health(rest: Partial<LoadBalancer>, subject = service(), isChanging = false) {
  const world = worldWith(subject, { nodes: [node(1), node(2)] });
  return healthOf(world.specs[0]!, balancer(rest), world, isChanging);
}

const withStatuses = (...statuses: string[]) =>
  health({ targets: statuses.map((status, index) => target(index + 1, check(status))) });

test.for([
  [['healthy', 'healthy'], 'True', 'Healthy', 2],
  [['healthy', 'unhealthy'], 'True', 'SomeTargetsUnhealthy', 1],
  [['unhealthy', 'unhealthy'], 'False', 'NoHealthyTarget', 0],
  [['unhealthy', 'unknown'], 'Unknown', 'HealthUnknown', 0],
  [[], 'False', 'NoHealthyTarget', 0],
] as const)('targets that are %j give %s', ([statuses, status, reason, healthy]) => {
  expect(withStatuses(...statuses)).toMatchObject({
    condition: { type: 'lotse/Healthy', status, reason },
    targets: { healthy, total: statuses.length },
  });
});

test('a target that was just added, or is still to be added, is no failure', () => {
  expect(health({ targets: [server(1)] }).condition.status).toBe('Unknown');
  expect(health({ targets: [] }, service(), true).condition.status).toBe('Unknown');
});

test("one port that is down is a failure, unless it is another Service's", () => {
  const shared = {
    listeners: [listener(80), listener(443)],
    targets: [target(1, check('healthy'), check('unhealthy', { port: 443 }))],
  };
  expect(health(shared)).toMatchObject({ up: [80], down: [], targets: { healthy: 1, total: 1 } });
  expect(health(shared, service({}, { ports: [80, 443] }))).toMatchObject({
    condition: { status: 'False', message: expect.stringMatching(/^Port 443 has no healthy target/) },
    targets: { healthy: 0, total: 1 },
  });
});

test('a label selector counts as the servers that it matches', () => {
  const matches = [
    check('healthy', { server: 1 }),
    check('unhealthy', { server: 2 }),
    check('unhealthy', { server: 9 }),
  ];
  expect(health({ targets: [{ kind: 'selector', selector: 'a=b', private: false, health: matches }] })).toMatchObject({
    targets: { healthy: 1, total: 3 },
    condition: { message: expect.stringContaining('fails on n2, server 9') },
  });
});

describe('the message', () => {
  const timeout = check('unhealthy', { detail: 'layer4_timeout' });
  const targets = [target(1, timeout), target(2, timeout)];

  test('names the port, the Nodes and the firewall', () => {
    expect(health({ targets }).condition.message).toBe(
      "Port 80 has no healthy target: the check of port 30080 fails on n1, n2 (layer4_timeout). Check that the Service has a ready pod, and that no firewall keeps the load balancer's public address from port 30080",
    );
  });

  test('names the private network, the PROXY protocol and Local only where they apply', () => {
    const cures = (...args: Parameters<typeof health>) =>
      health(...args).condition.message.match(/private network|PROXY|Local/g);
    expect(cures({ targets: [{ ...server(1, true), health: [timeout] }] })).toEqual(['private network']);
    expect(cures({ targets, listeners: [listener(80, { proxyProtocol: true })] })).toEqual(['PROXY']);
    expect(cures({ targets }, service({}, { healthCheckNodePort: 31000 }))).toEqual(['Local']);
  });

  test('blames no firewall for an answer over HTTP', () => {
    const { message } = health({
      listeners: [listener(80, { checkProtocol: 'http', checkPath: '/ready' })],
      targets: [target(1, check('unhealthy', { detail: 'unexpected_http_status', httpStatus: 503 }))],
    }).condition;
    expect(message).toMatch(/HTTP 503.*answer \/ready/);
    expect(message).not.toContain('firewall');
  });
});

describe('Events', () => {
  /** The reasons of the Events of one sweep after the other. */
  function follow(statuses: string[], interval = MINUTE, announced: Announced = { down: [], losses: [] }) {
    return statuses.flatMap((status, index) => {
      const plan = planHealthEvents(announced, withStatuses(status), index * interval);
      announced = plan.announced;
      return plan.events.map(({ reason }) => reason);
    });
  }
  const pair = ['NoHealthyTarget', 'HealthyTargetBack'];

  test('tell a loss and a return once each, and nothing of unknown health', () => {
    expect(follow(['unknown', 'healthy', 'unhealthy', 'unknown', 'unhealthy', 'healthy', 'healthy'])).toEqual(pair);
  });

  test('tell a port that flaps twice an hour, and then that it has stayed down', () => {
    const flapping = Array.from({ length: 40 }, (_, index) => (index % 2 ? 'healthy' : 'unhealthy'));
    expect(follow(flapping)).toEqual([...pair, ...pair]);
    expect(follow([...flapping, ...Array(30).fill('unhealthy')])).toEqual([...pair, ...pair, 'NoHealthyTarget']);
    expect(follow(flapping, HOUR)).toHaveLength(40);
  });

  test('go on after a restart from what the condition says', () => {
    const after = (status: string) =>
      follow([status], MINUTE, announcedBy(withStatuses('unhealthy').condition, withStatuses(status)));
    expect([after('unhealthy'), after('healthy')]).toEqual([[], ['HealthyTargetBack']]);
  });
});
