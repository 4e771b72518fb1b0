import { expect, test } from 'vitest';
import { planHostChanges, type Host } from '../../plan/service/address/host-changes.js';

const [four, six] = ['203.0.113.7', '2001:db8:f::1'];
const on = (ip: string, device = 'eth0') => ({ ip, device });
const ours = (ip: string, device?: string) => ({ ...on(ip, device), isOurs: true });
const theirs = (ip: string, device?: string) => ({ ...on(ip, device), isOurs: false });

test.each<[string, string[], Partial<Host>, object]>([
  [
    "adds each address to its family's interface",
    [four, six],
    { devices: { ipv4: 'eth0', ipv6: 'eth1' } },
    { add: [on(four), on(six, 'eth1')] },
  ],
  [
    'is silent once they are there, however spelt',
    [four, '2001:DB8:F:0::1'],
    { addresses: [ours(four), ours(six)] },
    {},
  ],
  ['removes only its own', [], { addresses: [ours(four), theirs(six)] }, { remove: [on(four)] }],
  ["does not take over somebody else's", [four], { addresses: [theirs(four)] }, {}],
  ['does not count one on another interface', [four], { addresses: [theirs(four, 'kube-ipvs0')] }, { add: [on(four)] }],
  [
    'follows a change of interface',
    [four],
    { addresses: [ours(four, 'old')] },
    { add: [on(four)], remove: [on(four, 'old')] },
  ],
  [
    'keeps an address whose default route is gone, and serves the other family',
    [four, six],
    { addresses: [ours(six)], devices: { ipv4: 'eth0' } },
    { add: [on(four)], unplaced: [six] },
  ],
])('the address agent %s', (_, wanted, host, changes) => {
  const planned = planHostChanges(wanted, { addresses: [], devices: { ipv4: 'eth0', ipv6: 'eth0' }, ...host });
  expect(planned).toEqual({ add: [], remove: [], unplaced: [], ...changes });
});
