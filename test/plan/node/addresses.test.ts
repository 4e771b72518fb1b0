import { describe, expect, test } from 'vitest';
import { planAddresses } from '../../../plan/node/addresses.js';
import { cloud, newNode, policy, withNodeIp } from './fixtures.js';

const plan = (node = newNode(), settings = policy(), machine = cloud(), networkId: number | null = 7) => {
  const { addresses, problems } = planAddresses(node, machine, settings, networkId ?? undefined);
  return { addresses: addresses?.map(({ type, address }) => `${type} ${address}`), problems };
};
const [host, v4, v6, internal] = [
  'Hostname worker-1',
  'ExternalIP 203.0.113.1',
  'ExternalIP 2001:db8:1::1',
  'InternalIP 10.0.0.2',
];
const dualStack = policy({ addressFamily: 'dualstack' });

describe('without a node IP', () => {
  test.each([
    ['ipv4', [host, v4, internal]],
    ['ipv6', [host, v6, internal]],
    ['dualstack', [host, v4, v6, internal]],
  ] as const)("%s gives HCCM's addresses in HCCM's order", (addressFamily, addresses) => {
    expect(plan(newNode(), policy({ addressFamily }))).toEqual({ addresses, problems: [] });
  });

  test('a missing public address is left out', () => {
    const privateOnly = cloud({ ipv4: undefined, ipv6Range: undefined });
    expect(plan(newNode(), dualStack, privateOnly).addresses).toEqual([host, internal]);
  });

  test.each([null, 8])('only the configured network gives an InternalIP (network %s)', (networkId) => {
    expect(plan(newNode(), policy(), cloud(), networkId).addresses).toEqual([host, v4]);
  });

  test('an annotation names the IPv6 address, and a bad one is ignored with a warning', () => {
    const annotated = (ip: string) => newNode({ annotations: { 'instance.hetzner.cloud/external-ipv6': ip } });
    expect(plan(annotated('2001:DB8:1:0::5'), dualStack).addresses).toContain('ExternalIP 2001:db8:1::5');
    expect(plan(annotated('10.0.0.1'), dualStack)).toMatchObject({
      addresses: [host, v4, v6, internal],
      problems: [{ severity: 'warning', reason: 'InvalidExternalIPv6' }],
    });
  });
});

describe('with a node IP', () => {
  test.each([
    ['10.0.0.2', [internal, host, v4, v6]],
    ['203.0.113.1', [v4, host, internal]],
    ['2001:0DB8:1::0:1,203.0.113.1', [v6, v4, host, internal]],
    ['10.0.0.200', ['InternalIP 10.0.0.200', host, v4, v6]],
    ['10.0.0.2,2001:db8:1::99', [internal, 'ExternalIP 2001:db8:1::99', host]],
  ])('%s goes first and displaces the others of its type', (ip, addresses) => {
    expect(plan(newNode(withNodeIp(ip)), dualStack)).toEqual({ addresses, problems: [] });
  });

  test('a private address of the server counts without HCLOUD_NETWORK', () => {
    expect(plan(newNode(withNodeIp('10.0.0.2')), policy(), cloud(), null).addresses).toEqual([internal, host, v4]);
  });

  test('one that Hetzner does not know counts only inside LOTSE_NODE_IP_RANGES', () => {
    const node = newNode(withNodeIp('172.16.5.2'));
    expect(plan(node, policy({ nodeIpRanges: ['172.16.0.0/12'] })).addresses).toEqual([
      'InternalIP 172.16.5.2',
      host,
      v4,
    ]);
    const { addresses, problems } = plan(node, policy({ nodeIpRanges: ['172.17.0.0/16'] }));
    expect(addresses).toBeUndefined();
    expect(problems).toMatchObject([
      { severity: 'failed', message: expect.stringMatching(/172\.16\.5\.2.*LOTSE_NODE_IP_RANGES/) },
    ]);
  });

  test.each(['', 'eth0', '10.2', '10.0.0.2,203.0.113.1', '10.0.0.2,2001:db8:1::1,203.0.113.1'])(
    '%j waits for an edit',
    (ip) => {
      expect(plan(newNode(withNodeIp(ip)))).toMatchObject({
        addresses: undefined,
        problems: [{ severity: 'blocked', reason: 'InvalidNodeIP', message: expect.stringContaining(`"${ip}"`) }],
      });
    },
  );
});
