import { describe, expect, it } from 'vitest';
import type { LoadBalancer, Target } from '../../../hetzner/load-balancer.js';
import type { Certificate, Network } from '../../../hetzner/resources.js';
import type { Change } from '../../../plan/service/changes.js';
import { balancer, large, listener, node, plan, server, service, small } from './fixtures.js';

const OWNER = 'hcloud-ccm/service-uid';
const on = (rest: Partial<LoadBalancer>) => ({ loadBalancers: [balancer(rest)] });
const nodes = (...ids: number[]) => ({ nodes: ids.map((id) => node(id)) });
const selector = (text: string, isPrivate = false): Target => ({
  kind: 'selector',
  selector: text,
  private: isPrivate,
});
const refusing = (change: Change, code = 'invalid_input') => ({ refusals: [{ change, code, message: 'no' }] });
const network = { id: 9, subnets: [{ type: 'cloud', range: '10.0.0.0/16' }], serverIds: [] } as unknown as Network;
const attached = { networks: [{ id: 9, ip: '10.0.0.5' }] };
const certificate = (rest: Partial<Certificate> = {}): Certificate => ({
  id: 7,
  name: 'ccm-managed-certificate-uid-web',
  labels: { [OWNER]: 'uid-web' },
  managed: true,
  domains: ['a.example'],
  state: 'ready',
  createdAt: 0,
  usedBy: [],
  ...rest,
});

describe('targets', () => {
  it('make way first only at the limit', () => {
    const full = on({ targets: [1, 2, 3].map((id) => server(id)) });
    expect(plan(service(), { ...full, ...nodes(1, 2, 4) }).writes).toEqual([
      'remove target server 3',
      'add target server 4 (n4)',
    ]);
  });

  it('that exist stay over the limit, whatever their names', () => {
    const { writes, problems } = plan(service(), {
      ...on({ targets: [3, 4, 5].map((id) => server(id)) }),
      ...nodes(1, 2, 3, 4, 5),
    });
    expect(writes).toEqual([]);
    expect(problems).toMatchObject([{ reason: 'MaxTargetsReached', message: expect.stringContaining('n1, n2') }]);
  });

  it("of others stay if they are selectors or an unmanaged Node's, and go otherwise", () => {
    const targets = [server(1), server(2), server(3), selector('theirs'), { kind: 'ip', ip: '192.0.2.9' } as const];
    const world = {
      ...on({ type: large, targets }),
      nodes: [node(1), node(2, { labels: { 'lotse/unmanaged': 'true' } })],
    };
    expect(plan(service(), world).writes).toEqual(['remove target server 3', 'remove target ip 192.0.2.9']);
  });

  it("skip another provider's Node with HCCM's reason", () => {
    const { writes, reasons } = plan(service(), { nodes: [node(1), node(2, { providerId: 'aws:///i-2' })] });
    expect([writes, reasons]).toEqual([[], ['UnknownProviderIDPrefix']]);
  });

  it('stay as they are under a bad node-selector', () => {
    expect(plan(service({ 'node-selector': 'a in (' }), nodes(2)).writes).toEqual([]);
  });

  it('stay while the selector that replaces them is refused, and the other way round', () => {
    const toSelector = refusing({ kind: 'addTarget', id: 1, target: selector('a=b'), node: undefined });
    expect(plan(service({ 'lotse/target-selector': 'a=b' })).writes).toEqual([
      'add target selector a=b',
      'remove target server 1',
    ]);
    expect(plan(service({ 'lotse/target-selector': 'a=b' }), {}, toSelector).writes).toEqual([]);

    const back = [service({}, { record: { targets: ['selector a=b'] } }), on({ targets: [selector('a=b')] })] as const;
    const add = { kind: 'addTarget', id: 1, target: server(1), node: 'n1' } as const;
    expect(plan(...back, refusing(add)).writes).toEqual([]);
    expect(plan(...back, refusing(add, 'resource_limit_exceeded')).writes).toEqual(['remove target selector a=b']);
  });
});

describe('listeners', () => {
  it('make way first only at the limit, and those that exist keep their room', () => {
    const full = on({ listeners: [listener(81), listener(82)] });
    expect(plan(service({}, { ports: [81, 83] }), full).writes).toEqual([
      'remove listener 82',
      'add listener 83 (tcp, to 30083)',
    ]);
    expect(plan(service({}, { ports: [80, 81, 82] }), full)).toMatchObject({
      writes: [],
      reasons: ['MaxListenersReached'],
    });
  });

  it('lose only the settings that Lotse applied', () => {
    const world = on({ listeners: [listener(80, { proxyProtocol: true, checkRetries: 5 })] });
    expect(plan(service({}, { record: { ports: { 80: ['checkRetries'] } } }), world).writes).toEqual([
      'update listener 80: checkRetries',
    ]);
  });

  it('keep the check on the node port under local traffic with PROXY', () => {
    const local = service(
      { 'lotse/local-traffic': 'true', 'uses-proxyprotocol': 'true' },
      { healthCheckNodePort: 32000 },
    );
    expect(plan(local)).toMatchObject({
      writes: ['update listener 80: proxyProtocol'],
      reasons: ['HealthCheckNodePortUnused'],
    });
  });

  const https = { protocol: 'https', 'http-certificates': '7', 'http-redirect-http': 'true' };
  const redirecting = (port: number) => listener(port, { protocol: 'https', certificates: [7], redirectHttp: true });
  const certificates = [certificate({ managed: false })];

  it('leave the redirect on the one that has it', () => {
    const { changes } = plan(service(https, { ports: [443, 444] }), {
      ...on({ listeners: [redirecting(444)] }),
      certificates,
    });
    expect(changes.filter(({ kind }) => kind.endsWith('Listener'))).toMatchObject([
      { kind: 'addListener', listener: { port: 443, redirectHttp: false } },
    ]);
  });

  it('stay on port 80 beside a redirect where Hetzner has accepted both', () => {
    const world = { ...on({ listeners: [redirecting(80), redirecting(443)] }), certificates };
    expect(plan(service(https, { ports: [80, 443] }), world).writes).toEqual([]);
  });

  it("give an older member port 80 from a younger member's redirect", () => {
    const younger = service({ ...https, 'lotse/shared': 'edge' }, { name: 'young', ports: [443], createdAt: 1 });
    const { writes, reasons } = plan([younger, service({ 'lotse/shared': 'edge' })], {
      ...on({ listeners: [redirecting(443)] }),
      certificates,
    });
    expect(writes.slice(1)).toEqual(['update listener 443: redirectHttp', 'add listener 80 (tcp, to 30080)']);
    expect(reasons).toEqual(['PortConflict']);
  });
});

describe('the type', () => {
  it('grows before targets are added, and shrinks after they are removed', () => {
    expect(plan(service({ type: 'large' }), nodes(1, 2)).writes).toEqual([
      'change the type to large',
      'add target server 2 (n2)',
    ]);
    const shrinking = plan(service({ type: 'small' }), on({ type: large, targets: [server(1), server(2)] }));
    expect(shrinking.writes).toEqual(['remove target server 2', 'change the type to small']);
  });

  it("grows for the room that another's selector takes, but not past the ceiling", () => {
    const world = { ...on({ targets: [server(1), server(2), selector('theirs')] }), ...nodes(1, 2, 3) };
    expect(plan(service({ 'lotse/max-type': 'large' }), world).writes[0]).toBe('change the type to large');
    expect(plan(service({ 'lotse/max-type': 'small' }), world)).toMatchObject({
      writes: [],
      reasons: ['MaxTargetsReached'],
    });
  });

  it('must exist and be on sale, and a deprecated one is warned about', () => {
    const types = [small, { ...large, unavailableAfter: 1 }];
    expect(plan(service({ type: 'large' }), { types })).toMatchObject({
      writes: [],
      reasons: ['InvalidLoadBalancerType'],
    });
    expect(plan(service(), on({ type: types[1] })).reasons).toEqual(['LoadBalancerTypeDeprecated']);
  });
});

describe('the network', () => {
  it('is left alone without HCLOUD_NETWORK, and replaces another with it', () => {
    const elsewhere = on({ networks: [{ id: 8, ip: '10.1.0.5' }] });
    expect(plan(service(), elsewhere).writes).toEqual([]);
    expect(plan(service(), { ...elsewhere, network }).writes).toEqual(['detach from network 8', 'attach to network 9']);
  });

  it.each([
    ['without a public interface', { public: false }],
    ["with another's private selector", { targets: [server(1), selector('theirs', true)] }],
  ])('is not left by a load balancer %s', (_, state) => {
    const moving = plan(service({ 'private-ipv4': '10.0.0.6' }), { ...on({ ...attached, ...state }), network });
    expect(moving).toMatchObject({ writes: [], reasons: ['NetworkMoveRefused'] });
  });

  it('is needed for private targets, and the public ones stay until then', () => {
    expect(plan(service({ 'use-private-ip': 'true' }))).toMatchObject({
      writes: [],
      reasons: ['NetworkNotConfigured'],
    });
  });
});

describe('finding the load balancer', () => {
  it('says nothing about a default location that differs from its own', () => {
    expect(plan(service(), on({ location: 'hel1' })).problems).toEqual([]);
  });

  it('buys nothing with a token that may be for another project, nor without a place', () => {
    const none = { loadBalancers: [] };
    expect(plan(service({ type: 'small' }), { ...none, projectConfirmed: false })).toMatchObject({
      writes: [],
      reasons: ['ProjectUnconfirmed'],
    });
    expect(plan(service({ type: 'small', location: '' }), none)).toMatchObject({
      writes: [],
      reasons: ['LocationMissing'],
    });
  });

  it('chooses between two with the same label only by the status', () => {
    const loadBalancers = [balancer(), balancer({ id: 2, name: 'twin', ipv4: { ip: '192.0.2.2' }, targets: [] })];
    expect(plan(service(), { loadBalancers })).toMatchObject({
      writes: [],
      reasons: ['LoadBalancerConflict', 'LoadBalancerKept', 'LoadBalancerKept'],
    });
    expect(plan(service({}, { ingress: [{ ip: '192.0.2.2' }] }), { loadBalancers }).writes).toEqual([
      'add target server 1 (n1)',
    ]);
  });

  it('adopts one of this cluster whose Service is gone, and touches nothing else until it has the label', () => {
    const world = {
      ...on({ labels: { [OWNER]: 'gone', 'lotse/cluster': 'ours', 'lotse/namespace': 'default' } }),
      ...nodes(1, 2),
    };
    const { changes, writes } = plan(service({ name: 'front' }), world);
    expect(writes).toEqual([expect.stringContaining(`${OWNER}=uid-web`), 'add target server 2 (n2)']);
    const relabel = changes.find(({ kind }) => kind === 'update')!;
    expect(plan(service({ name: 'front' }), world, refusing(relabel, 'forbidden')).writes).toEqual([]);
  });

  it('asks before it takes back a retained one when the cluster has no ID, rather than buy another', () => {
    const labels = { [OWNER]: 'gone', 'lotse/retained': 'true', 'lotse/namespace': 'default', 'lotse/service': 'web' };
    const world = { ...on({ labels }), clusterId: undefined };
    expect(plan(service({ type: 'small' }), world)).toMatchObject({ writes: [], reasons: ['LoadBalancerConflict'] });
    expect(plan(service({ 'lotse/take-over': 'true' }), world).writes).toEqual([expect.stringContaining('uid-web')]);
  });

  it('gives one that HCCM made only the labels that are asked for', () => {
    expect(plan(service({ 'lotse/labels': 'team=web' })).writes).toEqual([
      `set labels to {${OWNER}=uid-web, team=web}`,
    ]);
  });
});

describe('a managed certificate', () => {
  const managed = { protocol: 'https', 'certificate-type': 'managed', 'http-managed-certificate-domains': 'a.example' };

  it('is asked for again when its wait is over, and the next wait is twice as long', () => {
    const due = service(managed, { record: { certificate: { failures: 1, retryAt: 999 } } });
    const world = { certificates: [certificate({ state: 'failed' })] };
    const { changes } = plan(due, world);
    const done = changes.filter(({ kind }) => kind === 'retryCertificate');
    expect(done).toHaveLength(1);
    expect(plan(due, world, { done })).toMatchObject({ writes: [], problems: [{ retryAt: 1_000_000 + 30 * 60_000 }] });
  });

  it("that a predecessor left under the wanted name is used, and one of other domains isn't touched", () => {
    const named = service({ ...managed, 'http-managed-certificate-name': 'site' });
    const left = (domains: string[]) => ({
      certificates: [certificate({ name: 'site', labels: { [OWNER]: 'gone' }, domains })],
    });
    expect(plan(named, left(['a.example'])).writes).toEqual(['update listener 80: protocol, certificates']);
    expect(plan(named, left(['z.example'])).writes).toEqual([
      expect.stringMatching(/^request certificate "site-\w{8}"/),
    ]);
  });
});
