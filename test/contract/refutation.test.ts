// Each guess meets a simulator that behaves otherwise, so none is a check that cannot fail.
/* eslint-disable @typescript-eslint/no-explicit-any -- the faults reach into JSON of any shape */
import { expect, test } from 'vitest';
import { exitCode } from '../../testkit/contract/suite.js';
import { slow } from '../support/scale.js';
import { contents, only, output, run, sim, triedIds, useStoppedClock } from './support.js';

useStoppedClock();

/** Refuses the writes to a path, after letting `spared` of them pass. */
const refuse =
  (path: string, spared = 0, status = 422, code = 'unsupported_error') =>
  () => {
    const when = () => sim.log.writes({ path }).length > spared;
    sim.faults.error({ path, when }, { status, code });
  };
const edit = (path: string, change: (body: any) => void) => () => void sim.faults.editReply({ path }, change);
const editBalancer = (change: (balancer: any) => void) => () =>
  void sim.faults.editReply({ method: 'GET', path: '/load_balancers/*' }, (body) => change(body.load_balancer));
const editListeners = (change: (listener: any) => void) => editBalancer(({ services }) => services.forEach(change));
const set = (settings: object) => () => void Object.assign(sim.settings, settings);
/** Runs `change` right after each write to a path. */
const after = (path: RegExp, change: () => void) => () =>
  void sim.log.onEffect((request) => path.test(`${request.method} ${request.path}`) && change());
/** A refused creation leaves a load balancer behind. */
const halfCreated = edit('/load_balancers', (body) => {
  if (sim.log.writes({ path: '/load_balancers' }).length === 0 || sim.log.requests().at(-1)!.query.label_selector)
    return;
  body.load_balancers.push({ id: 1, name: 'half', labels: {} });
});

const otherwise: Record<string, () => void> = {
  'route-unused-gateway': refuse('*/add_route'),
  'route-duplicate': refuse('*/add_route', 1),
  'route-overlap': refuse('*/add_route', 1),
  'route-host-bits': refuse('*/add_route'),
  'route-foreign-gateway': refuse('*/add_route'),
  'route-missing': refuse('*/delete_route'),
  'route-default': () => void sim.faults.failAction({ path: '*/add_route' }),
  'route-limit': set({ maxRoutes: 200 }),
  'page-size': edit('/networks', (body) => (body.meta.pagination.per_page = 51)),
  'page-shift': () =>
    void sim.faults.editReply(
      { path: '/networks', when: ({ query }) => query.page?.[0] === '2' },
      (body) => (body.networks = sim.networks.list()),
    ),
  'selector-negation': () =>
    void sim.faults.editReply(
      { when: ({ query }) => String(query.label_selector).includes('notin') },
      (body) => (body.networks = []),
    ),
  'name-filter': () =>
    void sim.faults.editReply({ when: ({ query }) => 'name' in query }, (body) => (body.servers = sim.servers.list())),
  'name-uniqueness': () =>
    void sim.faults.error(
      { method: 'PUT', when: ({ body }: any) => body.name.startsWith('LOTSE') },
      { status: 409, code: 'uniqueness_error' },
    ),
  'type-limits': () => void (sim.catalog.loadBalancerTypes[2]!.max_targets = 100),
  'change-shows-at-once': edit('/networks/*', (body) => body?.network?.routes.pop()),
  'addresses-show-late': edit('/load_balancers', (body) => body.load_balancer?.private_net.push({ ip: '10.0.0.2' })),
  'busy-network': refuse('*/add_route', 1, 423, 'locked'),
  'busy-load-balancer': refuse('*/add_service', 1, 409, 'conflict'),
  'busy-update': () => void sim.faults.error({ method: 'PUT' }, { status: 423 }),
  'busy-alone': refuse('*/add_service', 0, 423, 'locked'),
  'actions-without-id': () => void sim.faults.error({ path: '/actions' }, { status: 422 }),
  'actions-cap': edit('/actions', (body) => body.actions.push({})),
  'check-defaults': editListeners((listener) => (listener.health_check.retries = 5)),
  'check-timeout': refuse('*/add_service'),
  'check-https': refuse('*/add_service'),
  'check-empty-domain': editListeners((listener) => (listener.health_check.http.domain = '')),
  'update-keeps-fields': editListeners((listener) => (listener.proxyprotocol = false)),
  'foreign-fields': refuse('*/add_service'),
  'listener-missing': refuse('*/delete_service'),
  'https-needs-certificate': refuse('*/add_service'),
  'redirect-port': refuse('*/add_service', 1),
  'certificate-in-use': () =>
    void sim.faults.error({ method: 'DELETE', path: '/certificates/*', times: 1 }, { status: 422 }),
  'certificate-twice': () =>
    void sim.faults.error(
      { method: 'POST', path: '/certificates', when: () => sim.certificates.list().length > 0 },
      { status: 409, code: 'uniqueness_error' },
    ),
  'target-missing': refuse('*/remove_target', 0, 422, 'load_balancer_target_not_found'),
  'selector-unreachable': refuse('*/add_target'),
  'selector-limit': after(/add_target/, () => void (sim.catalog.loadBalancerTypes[0]!.max_targets = 26)),
  'private-keeps-address': editBalancer(({ public_net }) => (public_net.ipv4.ip = null)),
  'health-after-update': after(/update_service/, () =>
    sim.loadBalancers.setHealth(sim.loadBalancers.list()[0]!.id, { status: 'unknown' }),
  ),
  'health-after-adding-again': set({ healthSecondMs: 0 }),
  'health-by-selector': set({ healthSecondMs: 0 }),
  'create-bad-target': halfCreated,
  'create-bad-listener': halfCreated,
  'primary-ip-survives': after(/POST \/load_balancers$/, () => {
    for (const { id } of sim.primaryIps.list()) sim.primaryIps.edit(id, (ip) => void (ip.auto_delete = true));
  }),
  'type-too-small': refuse('*/change_type', 1),
  'server-deletion': after(/DELETE \/servers/, () =>
    sim.networks.edit(sim.networks.list()[0]!.id, (network) => void (network.routes = [])),
  ),
  'detach-drops-targets': set({ detachLagMs: 3_600_000 }),
  'address-reuse': editBalancer(({ private_net }) => private_net.forEach((net: any) => (net.ip = '10.0.0.9'))),
  'detach-then-attach': refuse('*/attach_to_network', 0, 422, 'load_balancer_already_attached'),
  'power-shows-at-once': edit('/servers/*', (body) => Object.assign(body.server ?? {}, { status: 'stopping' })),
  'power-repeated': refuse('*/poweron'),
  'power-actions-listed': edit('/servers/*/actions', (body) => body.actions.shift()),
  'busy-server': refuse('*/poweron', 0, 409, 'conflict'),
};

/** These ask what happens to a body that the OpenAPI document forbids. All others are held to it. */
const offSpec = ['check-defaults', 'check-https'];

test.each(triedIds)('%s can be refuted', slow, async (id) => {
  sim.settings.checkBodies = !offSpec.includes(id);
  otherwise[id]!();
  const findings = await run(only(id));
  expect(findings).toMatchObject([{ verdict: 'refuted' }]);
  expect(output.join('\n')).toMatch(new RegExp(`^refuted +${id}: .*\\n +expected .+, saw .+$`, 'm'));
  expect(exitCode(findings)).toBe(2);
  expect(contents(sim)).toEqual([]);
});
