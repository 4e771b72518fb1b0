// What a history tells, and that any two steps can be torn apart.
import { describe, expect, it, onTestFinished } from 'vitest';
import { createLotse } from '../../../testkit/stack/lotse.js';
import { loopback, reservePort } from '../../../testkit/stack/ports.js';
import {
  hasEnded,
  loadBalancerOf,
  reaches,
  resync,
  routesOf,
  statusOf,
  targetsOf,
  timeline,
} from '../../support/observe.js';
import { sized, slow } from '../../support/scale.js';
import { backsOffLong, listenerOn, useLoadBalancers, workflowOf } from './support.js';

const { stack, user, servers } = useLoadBalancers();
const DOMAINS = 'http-managed-certificate-domains';
const managed = { 'lotse/port.443.protocol': 'https', 'certificate-type': 'managed', [DOMAINS]: 'a.example' };

describe('a history', () => {
  it("tells a Node's writes in order, a refused one as a failed activity, and a pass without changes in one row", async () => {
    await user.serve('web');
    const refusal = { status: 422, code: 'invalid_input' };
    stack.sim.faults.error({ path: '*/add_route', times: 1 }, refusal);
    const { node, server } = await stack.join('w3');
    const route = `the route to ${node.spec?.podCIDR} via ${server.private_net[0]?.ip}`;
    await expect.poll(() => routesOf(stack)).toHaveProperty([node.spec!.podCIDR!]);
    await reaches(stack, 'node/w3');
    const joining = await timeline(stack, 'node/w3');

    const startedAt = Date.now();
    await resync(stack, 'node/w3');
    // A look that takes two seconds leaves the route and the targets to activities of their own.
    const mayBeSplit = Date.now() - startedAt >= 2000;
    const idle = (await timeline(stack, 'node/w3')).slice(joining.length);
    expect(idle.filter((row) => !(mayBeSplit && /^check (routes|targets)/.test(row)))).toEqual(['check Node w3']);

    await user.leave('w3');
    await hasEnded(stack, 'node/w3');
    // The route and the target are seen to side by side.
    const [first, ...writes] = (await timeline(stack, 'node/w3')).filter((row) => !row.startsWith('check'));
    expect(first).toBe('initialise Node w3');
    expect(writes.filter((row) => row.includes('target'))).toEqual([
      'add target w3 to web',
      'remove target w3 from web',
    ]);
    expect(writes.filter((row) => !row.includes('target'))).toEqual([
      `add ${route}: FAILED invalid_input`,
      `add ${route}`,
      `remove ${route}`,
    ]);
  });

  it("tells a Service's, through both operations", async () => {
    await user.serve('told', { ...managed, name: 'front', 'http-managed-certificate-name': 'tls' }, { ports: [443] });
    stack.sim.settings.issuance = 'pending';
    await user.annotate('told', { [DOMAINS]: 'b.example' });
    await reaches(stack, workflowOf('told'), 'waiting');
    const { id } = stack.sim.certificates.complete(stack.sim.certificates.list()[1]!.id);
    await reaches(stack, workflowOf('told'));
    stack.sim.faults.error(
      { method: 'DELETE', path: '/load_balancers/*', times: 1 },
      { status: 423, code: 'protected' },
    );
    await user.remove('told');
    await hasEnded(stack, workflowOf('told'));

    const writes = (await timeline(stack, workflowOf('told'))).filter((row) => !row.startsWith('check'));
    expect(writes.filter((row) => !row.startsWith('set the status'))).toEqual([
      'add the finalizer',
      'create load balancer "front" (lb11, fsn1) with 0 listeners and 2 targets',
      'request certificate "tls" for a.example',
      expect.stringMatching(/^add listener 443/),
      expect.stringMatching(/^request certificate "tls-\w+" for b.example$/),
      'update listener 443: certificates',
      'delete certificate "tls"',
      `rename certificate ${id} to "tls"`,
      'delete load balancer "front": FAILED protected',
      'delete load balancer "front"',
      'delete certificate "tls"',
      'empty the status and remove the finalizer',
    ]);
  });
});

it('a Node whose target is refused fails, and so does the Service, until it is accepted', async () => {
  await user.serve('web');
  const fault = stack.sim.faults.error({ path: '*/add_target' }, { status: 422, code: 'invalid_input' });
  await user.join('refused');
  const { problems } = await reaches(stack, 'node/refused', 'failed');
  expect(problems).toMatchObject([
    { reason: 'UpdateLoadBalancerFailed', message: expect.stringMatching(/^default\/web: Could not add/) },
  ]);
  await user.told('web', 'SyncLoadBalancerFailed');
  expect(await timeline(stack, 'node/refused')).toContain('add target refused to web: FAILED invalid_input');

  fault.clear();
  await reaches(stack, 'node/refused');
  await user.told('web', 'Served');
});

it("a Node's wait after a refusal grows, although the checks of its server keep passing", async () => {
  await user.serve('web');
  stack.sim.faults.error({ path: '*/add_target' }, { status: 422, code: 'invalid_input' });
  await stack.join('silent', { ready: false });
  const waitAfterFailure = async () => {
    const { state, lastPassAt, nextAttemptAt } = (await statusOf(stack, 'node/silent')) ?? {};
    return state === 'failed' ? Date.parse(nextAttemptAt!) - Date.parse(lastPassAt!) : 0;
  };
  await expect.poll(waitAfterFailure).toBeGreaterThanOrEqual(4000);
});

it('a Service that waits after a failure still removes a target whose removal is left to it', async () => {
  await user.join('leaving');
  await user.serve('web');
  stack.sim.faults.error({ path: '*/add_target' }, { status: 422, code: 'invalid_input' });
  await user.join('coming');
  await backsOffLong(stack, 'web');

  const labels = { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' };
  await stack.kube.patchNode('leaving', { metadata: { labels } });
  await expect.poll(() => targetsOf(stack, 'web')).toEqual(servers);
  expect(await timeline(stack, workflowOf('web'))).toContain('check the targets of default/web');
});

it('says what it waits for while an action does not end', async () => {
  await user.serve('web');
  const stalled = stack.sim.faults.stallAction({ path: '*/add_target' });
  await user.join('patient');
  await expect
    .poll(() => statusOf(stack, 'node/patient'))
    .toMatchObject({
      state: 'working',
      problems: [{ reason: 'Delayed', message: expect.stringContaining('add target') }],
    });
  expect(stack.lotse.output).toContain('Waiting for the end of: add target');

  stalled.clear();
  expect(await reaches(stack, 'node/patient')).toMatchObject({ problems: [] });
});

it('removing targets lists neither all Services nor all Nodes for each', async () => {
  const lists = async () => {
    const text = await stack.kube.request<string>('GET', '/metrics');
    const series =
      /^apiserver_request_total\{.*resource="(?:nodes|services)",scope="cluster".*verb="LIST".*\} (\d+)$/gm;
    return [...text.matchAll(series)].reduce((sum, [, count]) => sum + Number(count), 0);
  };
  const strangers = [1, 2, 3].map((index) => stack.sim.servers.add({ name: `stranger-${index}` }).id);
  const { id } = await user.serve('web');
  for (const server of strangers)
    stack.sim.loadBalancers.act(id, 'add_target', { type: 'server', server: { id: server } });
  // The Nodes of earlier tests have left, and the removal of a route takes a list too.
  await expect.poll(() => Object.keys(routesOf(stack))).toHaveLength(2);
  const before = await lists();

  await user.annotate('web', { 'node-selector': 'kubernetes.io/hostname=n1' });
  await expect.poll(() => stack.sim.loadBalancers.get(id).targets).toMatchObject([{ server: { id: servers[0] } }]);
  // One list tells that no Node has a stranger's server.
  expect((await lists()) - before).toBe(1);
});

it('deletes a load balancer whose create arrives after its Service has gone', async () => {
  const late = stack.sim.faults.hold({ method: 'POST', path: '/load_balancers', times: 1 }, 'before');
  await user.create('late');
  await late.reached;
  await stack.lotse.kill();
  await stack.kube.deleteService('late');
  await stack.lotse.start();
  await expect.poll(() => stack.kube.getService('late')).toBeUndefined();

  late.clear();
  await expect.poll(user.writes).toEqual(['POST load_balancers', 'DELETE load_balancers']);
  await expect.poll(() => stack.sim.loadBalancers.list()).toEqual([]);
});

// The writes of a certificate change and of a deletion, in order.
const writes = [
  'POST certificates',
  'update_service',
  'DELETE certificates',
  'PUT certificates',
  'DELETE load_balancers',
  'DELETE certificates',
];

it.for(sized([1], [...writes.keys()]))(
  'kill -9 after write %i of two operations loses nothing and repeats nothing',
  async (index) => {
    const { sim, lotse } = stack;
    await user.serve('web', managed, { ports: [443] });
    sim.log.clear();
    let seen = 0;
    const when = ({ method }: { method: string }) => method !== 'GET' && seen++ === index;
    const killed = sim.faults.hold({ when, times: 1 }, 'after').reached.then(async () => {
      await lotse.kill();
      await lotse.start();
    });

    await user.annotate('web', { [DOMAINS]: 'b.example' });
    await expect.poll(user.writes).toContain('PUT certificates');
    const [certificate, ...others] = sim.certificates.list();
    expect([certificate?.domain_names, others]).toEqual([['b.example'], []]);
    expect(listenerOn(await loadBalancerOf(stack, 'web'), 443)?.http?.certificates).toEqual([certificate?.id]);
    await user.remove('web');
    await killed;
    expect(user.writes()).toEqual(writes);
  },
);

it('two replicas without leader election converge', slow, async () => {
  const env = { ...stack.lotse.env, HCLOUD_METRICS_ADDRESS: `${loopback}:${await reservePort()}` };
  const second = await createLotse(stack.dir, { env, args: stack.lotse.args });
  onTestFinished(() => second.close());
  await second.start();

  await Promise.all([user.create('web'), user.create('api')]);
  const joined = await user.join('r1', 'r2', 'r3');
  await user.leave('r1');
  for (const key of ['web', 'api']) {
    await expect.poll(() => targetsOf(stack, key)).toEqual([...servers, ...joined.slice(1)].sort());
    await reaches(stack, workflowOf(key));
  }
  await expect.poll(() => Object.keys(routesOf(stack))).toHaveLength(4);
  for (const name of ['r2', 'r3']) await reaches(stack, `node/${name}`);
  expect(stack.sim.loadBalancers.list()).toHaveLength(2);
  await second.stop();
});
