import { readFileSync } from 'node:fs';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { isTainted } from '../../testkit/stack/index.js';
import { eventReasons, loadBalancerOf, nextSweep, reaches, routesOf } from '../support/observe.js';
import { isServed, json, metric, probe } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { issueCertificates, startTlsFront, type Certificates, type FrontOptions } from '../support/tls-front.js';
import { useStack } from '../support/use-stack.js';

// The direct path must not stand in for a connection that fails.
const stack = useStack({ lotse: { env: { LOTSE_DIRECT_PATH_AFTER: '1h' } } });
let certificates: Certificates;
let front: Awaited<ReturnType<typeof startTlsFront>> | undefined;

beforeAll(() => {
  certificates = issueCertificates(stack.dir);
});

async function startBehind(options: FrontOptions, env: NodeJS.ProcessEnv = {}) {
  front = await startTlsFront(stack.temporal.address, certificates, options);
  const tls = { TEMPORAL_TLS_SERVER_CA_CERT_PATH: certificates.ca, TEMPORAL_TLS_SERVER_NAME: 'temporal.test' };
  await stack.lotse.start({ env: { TEMPORAL_ADDRESS: front.address, ...tls, ...env } });
}

async function search(query: string) {
  const ids = [];
  for await (const { workflowId } of stack.temporal.client.workflow.list({ query })) ids.push(workflowId);
  return ids;
}

describe('a secured Temporal', () => {
  afterEach(async () => {
    await stack.lotse.stop();
    front?.close();
  });

  test('with an API key, on a server that refuses to register search attributes, Nodes are served', async () => {
    const apiKey = 'temporal-api-key-0123456789';
    await startBehind({ apiKey, lockedDown: true }, { TEMPORAL_API_KEY: apiKey });
    await stack.join('keyed');
    await isServed(stack, 'keyed');
    await reaches(stack, 'node/keyed');
    await expect(search("LotseState = 'ready'")).rejects.toThrow();
    expect(await metric(stack.lotse, 'lotse_direct_path_active')).toBe(0);

    const { data } = await json(stack.lotse, ['doctor', ...stack.lotse.args]);
    const message = expect.stringContaining('lacks the search attributes LotseState and LotseServer');
    expect(data).toContainEqual({ check: 'temporal', level: 'warning', message });

    const refused = await stack.lotse.exec(['status'], { TEMPORAL_API_KEY: 'another-key-0123456789' });
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('UNAUTHENTICATED') });
    expect(refused.stderr + stack.lotse.output).not.toMatch(/key-0123456789/);
  });

  test('with TLS, the attributes are registered, and a Node is found by name, server and state', async () => {
    await startBehind({});
    const { server } = await stack.join('encrypted');
    await stack.kube.createNode('serverless');
    await isServed(stack, 'encrypted');
    await expect.poll(() => search("WorkflowId = 'node/encrypted'")).toEqual(['node/encrypted']);
    await expect.poll(() => search(`LotseServer = 'hcloud://${server.id}'`)).toEqual(['node/encrypted']);
    await expect.poll(() => search("LotseState != 'ready'")).toEqual(['node/serverless']);
  });

  test('with mTLS, Nodes are served, and a command without the certificate is refused', slow, async () => {
    const { cert, key } = certificates.client;
    const pair = { TEMPORAL_TLS_CLIENT_CERT_PATH: cert, TEMPORAL_TLS_CLIENT_KEY_DATA: readFileSync(key, 'utf8') };
    await startBehind({ clientCertificate: true }, pair);
    await stack.join('mutual');
    await isServed(stack, 'mutual');
    expect((await json(stack.lotse, ['status', 'mutual'])).data).toMatchObject([{ object: 'node/mutual' }]);

    const without = { TEMPORAL_TLS_CLIENT_CERT_PATH: undefined, TEMPORAL_TLS_CLIENT_KEY_DATA: undefined };
    const { code, data } = await json(stack.lotse, ['doctor', ...stack.lotse.args], without);
    expect(code).toBe(2);
    expect(data).toContainEqual({
      check: 'temporal',
      level: 'failed',
      message: expect.stringContaining('TLS settings'),
    });
  });
});

describe('the direct path', () => {
  const isActive = () => metric(stack.lotse, 'lotse_direct_path_active');

  test('a Temporal that waits for the first Nodes gets them, and then takes over', async () => {
    const { sim, kube, lotse, temporal } = stack;
    await temporal.kill();
    for (const name of ['first', 'leaving', 'dead']) await stack.join(name);
    sim.robot.add({ server_name: 'metal' });
    await kube.createNode('metal');
    const robot = { ROBOT_ENABLED: 'true', ROBOT_USER: sim.robot.user, ROBOT_PASSWORD: sim.robot.password };
    sim.log.clear();
    await lotse.start({ env: { ...robot, LOTSE_DIRECT_PATH_AFTER: '1s' } });

    for (const name of ['first', 'leaving', 'dead']) await isServed(stack, name);
    expect(await isActive()).toBe(1);
    expect([await probe(lotse, '/healthz'), await probe(lotse, '/readyz')]).toEqual([200, 200]);
    await expect.poll(() => eventReasons(stack, 'Namespace', 'kube-system')).toContain('DirectPathStarted');
    await expect.poll(() => eventReasons(stack, 'Node', 'metal')).toContain('WaitingForRobot');
    expect(sim.log.requests({ api: 'robot' })).toEqual([]);

    await temporal.start();
    await expect.poll(isActive).toBe(0);
    await expect.poll(() => eventReasons(stack, 'Namespace', 'kube-system')).toContain('DirectPathEnded');
    for (const name of ['first', 'leaving', 'dead', 'metal']) await reaches(stack, `node/${name}`);
    expect(isTainted(await kube.getNode('metal'))).toBe(false);
    expect(sim.log.writes()).toHaveLength(3);
  });

  test('in an outage it only adds, and the rest is done on the return', async () => {
    const { sim, kube, network, temporal } = stack;
    const rangeOf = async (name: string) => (await kube.getNode(name))!.spec!.podCIDR!;
    const doomed = [await rangeOf('leaving'), await rangeOf('dead')];
    await temporal.kill();
    await expect.poll(isActive).toBe(1);
    sim.log.clear();

    await stack.join('early');
    await isServed(stack, 'early');
    sim.networks.addRoute(network.id, { destination: '10.244.200.0/24', gateway: '10.0.0.200' });
    await kube.deleteNode('leaving');
    sim.servers.remove('dead');
    await kube.setReady('dead', 'Unknown');
    await kube.createService('web');
    await stack.join('late', {
      podCIDR: '10.244.100.0/24',
      server: { networks: [{ network: network.id, ip: '10.0.0.100' }] },
    });
    await isServed(stack, 'late');

    expect(sim.log.writes().map(({ path }) => path.split('/').at(-1))).toEqual(['add_route', 'add_route']);
    expect(await kube.getNode('dead')).toBeDefined();
    expect(await metric(stack.lotse, 'lotse_pending_wakeups')).toBeGreaterThan(0);

    await temporal.start();
    await expect.poll(() => kube.getNode('dead')).toBeUndefined();
    await expect.poll(() => doomed.filter((range) => range in routesOf(stack))).toEqual([]);
    await nextSweep(stack);
    expect(routesOf(stack)).not.toHaveProperty(['10.244.200.0/24']);
    await expect.poll(() => loadBalancerOf(stack, 'web')).toBeDefined();
    await reaches(stack, 'node/late');
    await expect.poll(isActive).toBe(0);
    await expect.poll(() => metric(stack.lotse, 'lotse_pending_wakeups')).toBe(0);
  });
});
