import { expect, test } from 'vitest';
import type { Node } from '../../kube/objects.js';
import { nodeHandback, serviceHandback } from '../../plan/handback.js';
import { parseSpec } from '../../plan/service/spec.js';
import { FENCE } from '../../plan/repair/marks.js';
import { recordPatch } from '../../plan/repair/record.js';
import { policy, service } from './load-balancer/fixtures.js';
import { cloud, dedicated, network, newNode, node, withNodeIp } from './node/fixtures.js';

const notes = (...texts: string[]) => texts.map((text) => expect.stringContaining(text));
const routed = node({ podCidrs: ['10.244.0.0/24'] });
const bare = (ip: string) => node({ providerId: undefined, ...withNodeIp(ip) });
const repair = recordPatch({ phase: 'draining', since: 0, attempts: 1, uid: node().uid }) as Partial<Node>;

test.each([
  ['a plain Node', routed, cloud(), []],
  ['a renamed Cloud server', routed, cloud({ name: 'other' }), ['again and again']],
  ['a renamed Cloud server without a route', node(), cloud({ name: 'other' }), []],
  ['a renamed Robot server', node({ providerId: 'hrobot://321' }), dedicated({ name: 'other' }), ['delete this Node']],
  ['a private node IP', node(withNodeIp('10.0.0.2')), cloud(), []],
  ['an alias as node IP', node(withNodeIp('10.0.0.200')), cloud(), ['node IP 10.0.0.200']],
  ['a Node without a server', newNode(), undefined, ['no provider ID']],
  ['no taint and no provider ID, on its namesake', bare('10.0.0.2'), cloud(), []],
  ['the same, with a domain', bare('10.0.0.2'), cloud({ name: 'worker-1.example.com' }), ['delete this Node']],
  ['the same, beside a namesake', node({ providerId: undefined }), cloud(), ['give the Node its addresses']],
  ['the same, without a namesake', bare('10.0.0.2'), undefined, ['no server named "worker-1"']],
  ['a fenced Node', node({ taints: [FENCE] }), cloud(), ['never lift the taint']],
  ['a Node under repair', node({ ...repair, taints: [FENCE] }), cloud(), ['might stay off']],
  ['an unmanaged Node', node({ labels: { 'lotse/unmanaged': 'true' } }), undefined, ['lotse/unmanaged']],
])('%s', (_, subject, machine, texts) => {
  expect(nodeHandback(subject, machine, true, network())).toEqual(notes(...texts));
});

const hetzner = 'load-balancer.hetzner.cloud/';

test.each([
  [{ [`${hetzner}uses-proxyprotocol`]: 'true', [`${hetzner}health-check-interval`]: '15s' }, []],
  [{ [`${hetzner}uses-proxyprotocol`]: ' true' }, ['misread']],
  [{ [`${hetzner}health-check-interval`]: '15' }, ['misread']],
  [{ 'lotse/retain': 'true' }, ['delete the load balancer']],
  [{ 'lotse/retain': 'false' }, []],
  [{ 'lotse/shared': 'front' }, ['a new load balancer']],
  [{ 'lotse/shared': '0' }, ['a new load balancer']],
  [{ 'lotse/port.80.uses-proxyprotocol': 'false' }, ['the settings of the others']],
])('a Service with %j', (annotations, texts) => {
  expect(serviceHandback(parseSpec({ ...service(), annotations }, policy), policy)).toEqual(notes(...texts));
});
