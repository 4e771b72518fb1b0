import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { isTainted, startStack, taskQueue } from '../../testkit/stack/index.js';
import { Kube } from '../../testkit/stack/kube.js';
import type { Lotse } from '../../testkit/stack/lotse.js';
import { useStack } from '../support/use-stack.js';

const entry = fileURLToPath(new URL('stand-in-lotse.js', import.meta.url));

async function howItWasCalled(lotse: Lotse) {
  await expect.poll(() => lotse.tail(1)).toContain(JSON.stringify(['run', ...lotse.args]));
  return JSON.parse(lotse.tail(1));
}

describe('a stack', () => {
  const stack = useStack({ lotse: { entry } });

  it('joins servers and Nodes, each with a pod CIDR of its own', async () => {
    await stack.join('chosen', { podCIDR: ['10.244.1.0/24', 'fd00:1::/64'], nodeIP: '10.0.0.9' });
    const joined = await Promise.all([stack.join('a'), stack.join('b', { server: { name: 'b.example.com' } })]);

    expect(joined.map(({ node }) => node.spec?.podCIDR)).toEqual(['10.244.0.0/24', '10.244.2.0/24']);
    expect(joined[1].server).toMatchObject({ name: 'b.example.com', private_net: [{ network: stack.network.id }] });
    expect((await stack.kube.listNodes()).map(isTainted)).toEqual([true, true, true]);
  });

  it('plays the kubelet', async () => {
    const { kube } = stack;
    const created = await kube.createNode('kubelet');
    expect(created.status?.conditions).toMatchObject([{ type: 'Ready', status: 'True' }]);
    const beats = [created, await kube.heartbeat('kubelet'), await kube.heartbeat('kubelet')];
    expect(new Set(beats.map((node) => node.metadata?.resourceVersion)).size).toBe(3);
    expect((await kube.setReady('kubelet', false)).status?.conditions).toMatchObject([{ status: 'False' }]);
    await kube.deleteNode('kubelet');
    expect(await kube.getNode('kubelet')).toBeUndefined();
  });

  it('manages Services and finds their Events', async () => {
    const { kube } = stack;
    await kube.createService('web', { ports: [80, { port: 443, targetPort: 8443 }] });
    await kube.patchService('default/web', { metadata: { annotations: { a: 'b' } } });
    expect(await kube.listServices()).toMatchObject([{ metadata: { name: 'web', annotations: { a: 'b' } } }]);

    const involvedObject = { kind: 'Service', namespace: 'default', name: 'web' };
    await kube.apply([{ apiVersion: 'v1', kind: 'Event', metadata: { name: 'e' }, involvedObject, reason: 'Seen' }]);
    expect(await kube.events('Service', 'web')).toMatchObject([{ reason: 'Seen' }]);
    expect(await kube.events('Node', 'web')).toEqual([]);

    await kube.deleteService('web');
    expect(await kube.getService('web')).toBeUndefined();
  });

  it('gives a ServiceAccount its own rights only, also through a proxy and after a restart', async () => {
    await stack.kube.apply(`
apiVersion: v1
kind: ServiceAccount
metadata: { name: reader }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: reader }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:node-proxier' }
subjects: [{ kind: ServiceAccount, namespace: default, name: reader }]
`);
    const { port } = await stack.proxy(stack.cluster.port);
    const file = await stack.cluster.writeKubeconfig({
      serviceAccount: { namespace: 'default', name: 'reader' },
      port,
    });
    const { clusters, users } = parse(readFileSync(file, 'utf8'));
    const { server: url, 'certificate-authority': caFile } = clusters[0].cluster;
    const reader = new Kube({ url, caFile, token: users[0].user.token });
    onTestFinished(() => reader.close());

    await stack.cluster.apiServer.restart();
    await expect.poll(() => reader.listNodes()).toEqual(await stack.kube.listNodes());
    await expect(reader.createNode('forbidden')).rejects.toMatchObject({ status: 403 });
  });

  it("keeps Temporal's state over a kill, and not over a wipe", async () => {
    const { temporal } = stack;
    const workflow = await temporal.client.workflow.start('node', { workflowId: 'node/a', taskQueue });
    await temporal.restart();
    const signal = await temporal.cli(['workflow', 'signal', '--workflow-id=node/a', '--name=resync']);
    expect(signal).toMatchObject({ code: 0 });
    await temporal.wipe();
    await expect(workflow.describe()).rejects.toThrow(/not found/);
  });

  it('runs Lotse in a clean environment, and restarts it with changes', async () => {
    const { lotse } = stack;
    vi.stubEnv('ROBOT_PASSWORD', 'inherited');
    onTestFinished(() => void vi.unstubAllEnvs());
    await lotse.start();
    const first = await howItWasCalled(lotse);
    expect(first.args).toContain(`--kubeconfig=${stack.lotseKubeconfig}`);
    expect(first.env).toMatchObject({ HCLOUD_ENDPOINT: stack.sim.cloudUrl, TEMPORAL_ADDRESS: stack.temporal.address });
    expect(first.env).not.toHaveProperty('ROBOT_PASSWORD');

    await lotse.kill();
    await lotse.start({ env: { HCLOUD_NETWORK: undefined }, args: ['--leader-elect=true'] });
    const second = await howItWasCalled(lotse);
    expect(second.args.filter((arg: string) => arg.startsWith('--leader-elect'))).toEqual(['--leader-elect=true']);
    expect(second.env).not.toHaveProperty('HCLOUD_NETWORK');
    expect(await lotse.stop()).toBe(0);

    const plan = await lotse.exec(['plan', '--json']);
    expect(plan.code).toBe(2);
    expect(JSON.parse(plan.stdout)).toEqual({ args: ['plan', '--json'], env: second.env });
  });

  it('refuses to run Lotse without an endpoint on loopback', async () => {
    await expect(stack.lotse.start({ env: { ROBOT_ENDPOINT: undefined } })).rejects.toThrow(/ROBOT_ENDPOINT must be/);
  });
});

it('leaves Temporal to an embedded Lotse, and nothing behind when stopped', async () => {
  const stack = await startStack({ embedded: true, lotse: { entry } });
  onTestFinished(() => stack.stop());
  await stack.lotse.start();
  const { env } = await howItWasCalled(stack.lotse);
  expect(env).not.toHaveProperty('TEMPORAL_ADDRESS');
  expect(env.LOTSE_TEMPORAL_PORT).toMatch(/^\d+$/);

  await stack.stop();
  const { lotse, cluster } = stack;
  expect([lotse.running, cluster.apiServer.running, cluster.etcd.running]).toEqual([false, false, false]);
  expect([stack.dir, cluster.kubeconfig].filter(existsSync)).toEqual([]);
});
