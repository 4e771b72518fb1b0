import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { declared } from '../../../plan/service/annotations.js';
import { readRecord, RECORD_CONDITION } from '../../../plan/service/record.js';
import { parseSpec } from '../../../plan/service/spec.js';
import { readLoadBalancerDefaults } from '../../../worker/settings/load-balancer-defaults.js';
import { plan, policy, service } from './fixtures.js';

const parse = (annotations: Record<string, string>) => parseSpec(service(annotations), policy);

describe('a bad value', () => {
  it.each([
    ['health-check-interval', '2s', '3 to 60 seconds'],
    ['health-check-timeout', '1d', '1 to 60 seconds'],
    ['health-check-port', '70000', 'from 1 to 65535'],
    ['protocol', 'udp', 'tcp, http, https'],
    ['private-ipv4', '10.0.0.256', 'an IPv4 address'],
    ['use-private-ip', '', 'true or false'],
    ['lotse/labels', 'lotse/cluster=theirs', 'not under lotse/'],
    ['lotse/port.80.protocol', 'quic', 'tcp, http, https'],
  ])('of %s is named with what is accepted, and nothing is written', (key, value, accepted) => {
    const { writes, problems } = plan(service({ 'algorithm-type': 'least_connections', [key]: value }));
    expect(writes).toEqual([]);
    expect(problems).toMatchObject([{ severity: 'blocked', reason: 'InvalidAnnotation' }]);
    expect(problems[0]?.message).toContain(`${key} is "${value}"`);
    expect(problems[0]?.message).toContain(accepted);
  });

  it('that HCCM ignores is only a warning', () => {
    const { invalid, problems } = parse({
      'certificate-type': 'bought',
      'http-managed-certificate-acme-staging': 'no',
    });
    expect(invalid).toEqual([]);
    expect(problems.map(({ severity }) => severity)).toEqual(['warning', 'warning']);
  });

  it('never keeps a Service from being deleted', () => {
    const keys = fc.constantFrom(...declared.map(([, { key }]) => key));
    fc.assert(
      fc.property(fc.dictionary(keys, fc.string()), (annotations) => {
        expect(plan(service(annotations, { deleting: true })).changes.at(-1)?.kind).toBe('release');
      }),
    );
  });

  it('of lotse/retain or lotse/guest is read the way that deletes nothing', () => {
    const writes = (annotations: Record<string, string>) => plan(service(annotations, { deleting: true })).writes;
    const deletion = 'delete load balancer "front"';
    expect(writes({ 'lotse/retain': 'false' })).toContain(deletion);
    expect(writes({ 'lotse/retain': 'yes' })).not.toContain(deletion);
    expect(writes({ 'lotse/guest': 'yes', name: 'front' })).not.toContain(deletion);
  });
});

it.each([
  ['http-redirect-https', 'http-redirect-http?'],
  ['algorithm', 'algorithm-type?'],
  ['lotse/port.80.protocl', 'lotse/port.80.protocol?'],
  ['lotse/port.81.protocol', 'the Service has no port 81'],
])('warns about the unknown key %s', (key, hint) => {
  expect(parse({ [key]: 'http' }).problems).toMatchObject([
    { severity: 'warning', message: expect.stringContaining(hint) },
  ]);
});

it("lets a port's number beat its name, and its name the Service's annotation", () => {
  const annotations = {
    'health-check-retries': '1',
    'lotse/port.a.health-check-retries': '2',
    'lotse/port.b.health-check-retries': '3',
    'lotse/port.81.health-check-retries': '4',
  };
  const named = service(annotations, { ports: [80, 81, 82] });
  named.ports.forEach((port, index) => (port.name = 'abc'[index]));
  expect(parseSpec(named, policy).ports.map(({ options }) => options.checkRetries)).toEqual([2, 4, 1]);
});

it('keeps the listed certificates under a certificate-type that HCCM read as uploaded', () => {
  expect(parse({ 'certificate-type': 'Managed', 'http-certificates': '1' }).options.certificateType).toBeUndefined();
});

it.each([
  ['RETAIN', '36h', { retain: 36 * 3_600_000 }],
  ['RETAIN', 'true', { retain: true }],
  ['DELETE_PROTECTION', 'true', { deleteProtection: true }],
  ['LABELS', 'team=web', { labels: [['team', 'web']] }],
  ['MAX_TYPE', 'lb31', { maxType: 'lb31' }],
  ['TARGET_SELECTOR', 'role=ingress', { targetSelector: 'role=ingress' }],
  ['ROBOT_TARGET_FAMILY', 'ipv6', { robotTargetFamily: 'ipv6' }],
  ['CHANGE_TIMEOUT', '90s', { changeTimeout: 90_000 }],
  ['ALLOW_EMPTY', 'true', { allowEmpty: true }],
  ['DRAIN_CORDONED', 'false', { drainCordoned: false }],
  ['ROLL_BACK', 'false', { rollBack: false }],
  ['MOVE', 'true', { move: true }],
  ['MOVE_OVERLAP', '2h', { moveOverlap: 7_200_000 }],
  ['LOCAL_TRAFFIC', 'true', { localTraffic: true }],
  ['STRICT_SOURCE_RANGES', 'false', { strictSourceRanges: false }],
])('takes LOTSE_LOAD_BALANCERS_%s=%s for a Service without that annotation', (key, text, options) => {
  const errors: string[] = [];
  const defaults = readLoadBalancerDefaults({ [`LOTSE_LOAD_BALANCERS_${key}`]: text }, errors);
  expect(errors).toEqual([]);
  expect(parseSpec(service(), { ...policy, defaults }).options).toEqual(options);
});

it('reads a damaged record as empty', () => {
  const conditions = [{ type: RECORD_CONDITION, status: 'True', reason: 'Recorded', message: '{"ports":7' }];
  expect(readRecord(service({}, { conditions }))).toEqual({ ports: {}, targets: [], labels: [] });
});
