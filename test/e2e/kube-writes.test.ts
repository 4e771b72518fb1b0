// On a real API server, with HCCM's ClusterRole.
import pino from 'pino';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { KubeApi } from '../../kube/api.js';
import { Cluster as KubeCluster } from '../../kube/cluster.js';
import { loadKubeConfig } from '../../kube/config.js';
import { Events } from '../../kube/events.js';
import { MINUTE } from '../../lib/time.js';
import { blocked } from '../../plan/problem.js';
import { grantAccess, type ServiceAccount } from '../../testkit/stack/access.js';
import { startCluster, type Cluster } from '../../testkit/stack/cluster.js';
import { waitFor } from '../../testkit/stack/index.js';
import { skipAhead } from '../kube/support.js';

let cluster: Cluster;
let hccm: string;

beforeAll(async () => {
  cluster = await startCluster();
  hccm = await kubeconfigOf((await grantAccess(cluster.kube, { access: 'hccm' }))!);
});
afterAll(() => cluster?.close());

const problem = { type: 'Warning', component: 'test', reason: 'Blocked', message: 'It is blocked' } as const;
const subject = (name: string) => ({ apiVersion: 'v1', kind: 'Node', name, uid: name });

/** The API server takes a moment to learn of a new role. */
async function kubeconfigOf(serviceAccount: ServiceAccount) {
  const user = `system:serviceaccount:${serviceAccount.namespace}:${serviceAccount.name}`;
  const spec = { user, resourceAttributes: { verb: 'create', resource: 'events', namespace: 'default' } };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  await waitFor(`the role of ${user}`, async () => {
    const { status } = await cluster.kube.request<{ status: { allowed: boolean } }>('POST', path, { spec });
    return status.allowed;
  });
  return cluster.writeKubeconfig({ serviceAccount });
}

/** A process that has just started. */
function start(kubeconfig = hccm) {
  const logged: string[] = [];
  const writes = vi.fn();
  const api = new KubeApi(loadKubeConfig({ kubeconfig }, {}), writes);
  const events = new Events(api, pino({}, { write: (line) => logged.push(JSON.parse(line).msg) }));
  return { api, events, logged, writes };
}

async function onlyEventOf(name: string) {
  const events = await cluster.kube.events('Node', name);
  expect(events).toHaveLength(1);
  return events[0]!;
}

test("a standing problem's one Event is written to before it expires, also after a restart", async () => {
  await start().events.report(subject('a'), problem);
  const made = await onlyEventOf('a');
  const minutesKept = async () => {
    const { metadata, firstTimestamp, lastTimestamp } = await onlyEventOf('a');
    expect([metadata.uid, firstTimestamp]).toEqual([made.metadata.uid, made.firstTimestamp]);
    return Math.floor((Date.parse(lastTimestamp!) - Date.parse(firstTimestamp!)) / MINUTE);
  };

  skipAhead(55 * MINUTE);
  const { events, writes } = start();
  await events.report(subject('a'), problem);
  expect(await minutesKept()).toBe(55);

  writes.mockClear();
  skipAhead(10 * MINUTE);
  await events.report(subject('a'), problem);
  expect(writes).not.toHaveBeenCalled();

  skipAhead(10 * MINUTE);
  await events.report(subject('a'), problem);
  expect(await minutesKept()).toBe(75);
});

test('under a role that may only create Events, it is made again as soon as it has expired', async () => {
  const group = 'rbac.authorization.k8s.io';
  const account = { namespace: 'default', name: 'creator' };
  const role = { apiVersion: `${group}/v1`, metadata: account };
  const objects = [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: account },
    { ...role, kind: 'Role', rules: [{ apiGroups: [''], resources: ['events'], verbs: ['create'] }] },
    {
      ...role,
      kind: 'RoleBinding',
      roleRef: { apiGroup: group, kind: 'Role', name: account.name },
      subjects: [{ kind: 'ServiceAccount', ...account }],
    },
  ];
  await cluster.kube.apply(objects);
  await start().events.report(subject('b'), problem);
  const { events, logged } = start(await kubeconfigOf(account));
  await events.report(subject('b'), problem);

  await cluster.kube.delete(`/api/v1/namespaces/default/events/${(await onlyEventOf('b')).metadata.name}`);
  await events.report(subject('b'), problem);
  expect(await onlyEventOf('b')).toMatchObject({ message: problem.message });
  expect(logged).not.toContain('Could not write an Event');
});

test.each(['record', 'report'] as const)('%s shows control characters as escapes', async (method) => {
  const { events, logged } = start();
  await events[method](subject(method), { ...problem, message: 'a\u009b2J\u202eb\nc' });
  const message = 'a\\u009b2J\\u202eb c';
  expect(await onlyEventOf(method)).toMatchObject({ message });
  expect(logged).toEqual([message]);
});

test("a condition shows control characters as escapes, and a problem's message reads back unchanged", async () => {
  const objects = new KubeCluster(start().api, pino({ enabled: false }));
  await cluster.kube.createNode('c');
  await cluster.kube.createService('web');
  const [node, service] = [(await objects.readNode('c'))!, (await objects.readService('default/web'))!];
  const stored = async (message: string) => {
    const condition = { type: 'NetworkUnavailable', status: 'True', reason: 'Test', message };
    return [
      (await objects.setNodeCondition(node, condition)).networkUnavailable?.message,
      (await objects.patchService(service, { setConditions: [condition] })).conditions[0]?.message,
    ];
  };
  expect(await stored('a\u009b\nb')).toEqual(['a\\u009b b', 'a\\u009b b']);
  const { message } = blocked('Test', 'a\u202e\nb');
  expect(await stored(message)).toEqual([message, message]);
});

test('a Node that has changed since it was read is not deleted', async () => {
  const objects = new KubeCluster(start().api, pino({ enabled: false }));
  await cluster.kube.createNode('d');
  const stale = (await objects.readNode('d'))!;
  await cluster.kube.heartbeat('d');
  await expect(objects.deleteNode(stale)).rejects.toMatchObject({ status: 409 });
  await objects.deleteNode((await objects.readNode('d'))!);
  expect(await objects.readNode('d')).toBeUndefined();
});
