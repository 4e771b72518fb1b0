import { describe, expect, test } from 'vitest';
import type { Server } from '../../hetzner/resources.js';
import { isHccm } from '../../kube/controllers.js';
import type { Node } from '../../kube/objects.js';
import { addressUsersOf, judgeAddresses } from '../../plan/checkup/addresses.js';
import { judgeAnswering } from '../../plan/checkup/answering.js';
import { judgeClusterCidr, judgeLimits, judgeNetwork, judgeRobot, judgeToken } from '../../plan/checkup/hetzner.js';
import { judgeHccm, judgeKubelets, judgePermissions, requirements } from '../../plan/checkup/kubernetes.js';
import { judgeEmbeddedTemporal } from '../../plan/checkup/temporal.js';
import { ledgerSchema } from '../../plan/robot-ledger.js';
import { named } from './address/site.js';
import { balancer, server as target } from './load-balancer/fixtures.js';
import { evidence, network, newNode, node, server, withNodeIp } from './node/fixtures.js';

const says = (level: string, text = '') => ({ level, message: expect.stringContaining(text) });
const fine = [says('ok')];

describe('permissions', () => {
  const off = { initializeNodes: false, nodeLifecycle: false, routes: false, loadBalancers: false };
  const needed = (changes: object) =>
    requirements({ ...off, leaseNamespace: 'ns', leases: [], ...changes })
      .filter(({ loss }) => !loss)
      .map(({ verb, resource, subresource, name }) => [verb, resource, subresource, name].filter(Boolean).join(' '));
  const autoscaler = { namespace: 'ns', configMap: 'groups', deployment: 'scaler' };

  test.each([
    [{}, []],
    [{ routes: true }, ['patch nodes status']],
    [{ nodeLifecycle: true }, ['patch nodes', 'delete nodes']],
    [{ loadBalancers: true }, ['list services', 'watch services', 'patch services status']],
    [
      { pools: {} },
      [
        'patch nodes',
        'delete nodes',
        'list pods',
        'list volumeattachments',
        'list persistentvolumes',
        'create pods eviction',
      ],
    ],
    [{ leases: ['one'] }, ['create leases', 'get leases one', 'update leases one']],
  ])('follow the settings: %j', (changes, more) => {
    expect(needed(changes)).toEqual(['get nodes', 'list nodes', 'watch nodes', ...more]);
  });

  test("cover the autoscaler's objects by name", () => {
    expect(needed({ autoscaler }).slice(needed({}).length)).toEqual([
      'get configmaps groups',
      'get secrets hcloud-autoscaler-config',
      'create secrets hcloud-autoscaler-config',
      'patch secrets hcloud-autoscaler-config',
      'get deployments scaler',
      'patch deployments scaler',
    ]);
  });

  test('one that Lotse can do without is a warning', () => {
    const denied = [
      { verb: 'update', resource: 'leases', name: 'one', namespace: 'ns' },
      { verb: 'create', resource: 'events', loss: 'silence' },
    ];
    expect(judgePermissions(denied)).toEqual([
      says('failed', 'update leases one in ns: grant it'),
      says('warning', 'create events, so silence: grant it'),
    ]);
  });
});

test.each([
  ['docker.io/hetznercloud/hcloud-cloud-controller-manager:v1.33.0', 1, 'failed'],
  ['ghcr.io/syself/hetzner-cloud-controller-manager@sha256:abc', 1, 'failed'],
  ['hetznercloud/hcloud-cloud-controller-manager', 0, 'ok'],
  ['example.com/hcloud-cloud-controller-manager/lotse:1', 1, 'ok'],
  ['ghcr.io/siderolabs/talos-cloud-controller-manager:v1', 1, 'ok'],
])("the image %s in %i pods under HCCM's name is %s", (image, pods, level) => {
  const name = 'hcloud-cloud-controller-manager';
  expect(judgeHccm([{ kind: 'daemonset', name, images: [image], runsHccm: isHccm({ image }), pods }])).toEqual([
    says(level),
  ]);
});

test("a token fails if it shows no Node's server, unless no Node has one yet", () => {
  const judge = (subject: Node, servers: Server[]) => judgeToken(evidence({ nodes: [subject], servers }));
  expect(judge(node(), [server({ id: 2 })])).toEqual([says('failed', "the cluster's project")]);
  expect(judge(node(), [server()])).toEqual(fine);
  expect(judge(newNode(), [])).toEqual(fine);
  expect(judge(node(withNodeIp('203.0.113.1')), [server({ id: 2 })])).toEqual([says('warning', 'were replaced')]);
});

test('a kubelet that lacks its flag is named', () => {
  const bare = node({ name: 'w2', providerId: undefined });
  expect(judgeKubelets([node(), newNode(), { ...bare, labels: { 'lotse/unmanaged': 'true' } }])).toEqual(fine);
  expect(judgeKubelets([node(), bare])).toEqual([
    { level: 'warning', message: expect.stringMatching(/on w2\..*--cloud-provider=external/) },
  ]);
});

test("only a Node's server must be in the network", () => {
  const servers = [server(), server({ id: 2, name: 'database' })];
  expect(judgeNetwork(network({ serverIds: [1] }), [node()], servers)).toEqual(fine);
  expect(judgeNetwork(network(), [node()], servers)).toEqual([says('warning', 'worker-1: attach')]);
});

test.each([
  ['10.244.0.0/16', ['10.244.1.0/24', 'fd00::/64'], fine],
  ['10.244.0.0/16', ['10.42.0.0/24'], [says('warning', 'outside --cluster-cidr')]],
  ['10.244.0.0/16', [], [says('warning', '--allocate-node-cidrs')]],
  ['192.168.0.0/16', ['192.168.1.0/24'], [says('warning', "not inside the network's range")]],
  ['10.0.0.0/15', ['10.0.1.0/24'], [says('failed', 'refuses its route'), says('warning', 'subnet 10.0.0.0/16')]],
])('--cluster-cidr=%s with the pod ranges %j', (clusterCidr, podCidrs, verdicts) => {
  const nodes = [node({ podCidrs }), node({ name: 'metal', providerId: 'hrobot://1' })];
  expect(judgeClusterCidr(clusterCidr, network(), nodes)).toEqual(verdicts);
});

describe('limits', () => {
  const many = (length: number) => Array.from({ length }, (_, index) => index);
  const routes = (length: number) =>
    many(length).map((i) => ({ destination: `10.244.${i}.0/24`, gateway: '10.0.0.2' }));
  const full = balancer({ targets: [1, 2, 3].map((id) => target(id)), networks: [{ id: 7 }] });
  const usage = { budget: { limit: 3600, remaining: 3600 }, routesOn: true, loadBalancers: [], isOurs: () => true };

  test.each([
    ['79 routes', { network: network({ routes: routes(79) }) }, fine],
    ['80 routes', { network: network({ routes: routes(80) }) }, [says('warning', '80 of 100 routes')]],
    ['routes that are off', { network: network({ routes: routes(100) }), routesOn: false }, fine],
    ['a low budget', { budget: { limit: 3600, remaining: 100.5 } }, [says('warning', '3500 of 3600')]],
    ['a full load balancer', { loadBalancers: [full] }, [says('warning', '3 of 3 targets of load balancer "front"')]],
    [
      "another's load balancer, which takes a place",
      { network: network({ serverIds: many(79) }), loadBalancers: [full], isOurs: () => false },
      [says('warning', '80 of 100 places')],
    ],
  ])('%s', (_, changes, verdicts) => {
    expect(judgeLimits({ ...usage, ...changes })).toEqual(verdicts);
  });
});

test.each([
  [{ hold: { until: 2, cause: 'refused', credentials: 'ours' } }, says('failed', 'refused')],
  [{ hold: { until: 2, cause: 'refused', credentials: 'older' } }, says('ok', 'untried')],
  [{ hold: { until: 2, cause: 'rate limit' } }, says('warning', 'rate limit')],
  [{ hold: { until: 0, cause: 'over' }, accepted: 'ours' }, says('ok', 'accepted')],
])("Robot's Lease with %j", (ledger, verdict) => {
  expect(judgeRobot(ledgerSchema.parse(ledger), 'ours', 1)).toEqual([verdict]);
});

test('an embedded Temporal without a writable directory is a warning', () => {
  const facts = { programErrors: [], stateDir: '/state', isWritable: false };
  expect(judgeEmbeddedTemporal(facts)).toEqual([says('warning', 'LOTSE_STATE_DIR /state')]);
});

describe('who answers for an address', () => {
  const agent = (node: string, isReady = true) => ({ node, isReady, images: ['lotse'], args: ['address-agent'] });
  const { site } = named();
  const judge = (...pods: ReturnType<typeof agent>[]) =>
    judgeAnswering(addressUsersOf(site.world), site.nodes, { pods });

  test('fails without an agent, and unless one is ready on every Node that can get the address', () => {
    expect(judge()).toEqual([says('failed', 'default/web')]);
    expect(judge(agent('n1'), agent('n2', false))).toEqual([says('failed', 'Node n2, n3')]);
    expect(judge(agent('n1'), agent('n2'), agent('n3'))).toEqual(fine);
  });

  test('is a warning if pods cannot be listed, and is not asked if no Service has an address', () => {
    expect(judgeAnswering(addressUsersOf(site.world), site.nodes, undefined)).toEqual([says('warning')]);
    expect(judgeAnswering([], site.nodes, undefined)).toEqual([]);
  });

  test.each([
    [false, 'v0.16.0', 'failed'],
    [true, 'v0.16.0', 'ok'],
    [true, 'v1.2.0', 'ok'],
    [true, 'v0.15.3', 'failed'],
    [true, 'main', 'ok'],
  ])('announced: %s, by MetalLB %s, is %s', (isAnnounced, tag, level) => {
    const users = [{ service: site.get('web'), announcer: 'metallb' as const, isAnnounced }];
    const pods = [{ isReady: true, images: [`quay.io/metallb/speaker:${tag}`], args: [] }];
    expect(judgeAnswering(users, site.nodes, { pods })).toEqual([says(level)]);
  });

  test('an announcer counts only while the Node that it names is Ready', () => {
    const followed = named({ 'address-follows': 'kube-vip' }).site;
    const isAnnounced = (name: string) => {
      followed.announced.web = name;
      return addressUsersOf(followed.world)[0]!.isAnnounced;
    };
    followed.editNode('n2', { ready: false });
    expect(['n1', 'n2', 'deleted'].map(isAnnounced)).toEqual([true, false, false]);
  });

  test('an address that is stuck on a dead Node fails', () => {
    const dead = named().site;
    for (const { name } of dead.nodes) dead.editNode(name, { ready: false });
    expect(judgeAddresses(dead.world, false)).toContainEqual(says('failed'));
  });
});
