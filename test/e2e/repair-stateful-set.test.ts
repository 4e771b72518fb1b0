// Kubernetes' own controllers evict the pod and detach the volume. The test plays the scheduler, kubelet and CSI driver.
import { beforeAll, describe, expect, it } from 'vitest';
import { SECOND } from '../../lib/time.js';
import { startControllerManager } from '../../testkit/stack/controller-manager.js';
import type { KubeObject } from '../../testkit/stack/kube-rest.js';
import { joined } from '../support/observe.js';
import { becomesFenced, repairEnv, repairValues } from '../support/repair.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const THRESHOLD = 5 * SECOND;
const attachments = '/apis/storage.k8s.io/v1/volumeattachments';
const driver = 'csi.hetzner.cloud';

function database(name: string): object[] {
  const metadata = { name };
  const storage = { storage: '1Gi' };
  const volume = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const spec = {
    containers: [{ name: 'db', image: 'db' }],
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: name } }],
  };
  return [
    {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata,
      spec: { ...volume, capacity: storage, csi: { driver, volumeHandle: name } },
    },
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata,
      spec: { ...volume, resources: { requests: storage }, volumeName: name },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata,
      spec: { selector: { matchLabels: metadata }, template: { metadata: { labels: metadata }, spec } },
    },
  ];
}

describe('with a real kube-controller-manager', slow, () => {
  const env = { ...repairEnv, LOTSE_FENCE_AFTER: `${THRESHOLD}ms`, LOTSE_REPAIR_AFTER: `${THRESHOLD}ms` };
  const stack = useStack({ chartValues: repairValues, lotse: { env } });

  beforeAll(async () => {
    const manager = await startControllerManager(
      stack,
      [
        // Taint eviction finds a Node's pods by an index that the node lifecycle controller adds.
        ...['serviceaccount', 'statefulset', 'node-lifecycle', 'taint-eviction', 'pod-garbage-collector'],
        ...['persistentvolume-binder', 'persistentvolume-attach-detach'],
      ].map((name) => `${name}-controller`),
    );
    await stack.lotse.start();
    return () => manager.close();
  });

  it.for([
    ['fenced', 'off'],
    ['repaired', 'running'],
  ] as const)(
    "a %s Node's pod is replaced and its volume freed within 60 s of the threshold",
    async ([name, status], { annotate }) => {
      const { kube, sim } = stack;
      const pod = `/api/v1/namespaces/default/pods/${name}-0`;
      const uidOfPod = async () => (await kube.get(pod))?.metadata?.uid;
      const attached = async () =>
        (await kube.list<KubeObject & { spec: { nodeName: string } }>(attachments)).filter(
          ({ spec }) => spec.nodeName === name,
        );
      const annotations = { 'volumes.kubernetes.io/controller-managed-attach-detach': 'true' };
      const { server } = await joined(stack, name, { annotations });

      await kube.apply(database(name));
      await expect.poll(uidOfPod).toBeDefined();
      const uid = await uidOfPod();
      await kube.request('POST', `${pod}/binding`, { metadata: { name: `${name}-0` }, target: { kind: 'Node', name } });
      await kube.patch(`${pod}/status`, { status: { phase: 'Running' } });
      await expect.poll(attached).toHaveLength(1);
      await kube.patch(`${attachments}/${(await attached())[0]!.metadata!.name}/status`, {
        status: { attached: true },
      });
      await expect.poll(async () => (await kube.getNode(name))?.status?.volumesAttached).toHaveLength(1);
      // Without the taint, Kubernetes would wait six minutes for the kubelet to take this back.
      await kube.patch(`/api/v1/nodes/${name}/status`, {
        status: { volumesInUse: [`kubernetes.io/csi/${driver}^${name}`] },
      });

      sim.servers.update(server.id, { status });
      const dueAt = Date.now() + THRESHOLD;
      await kube.setReady(name, 'Unknown');
      const isFree = async () => ![uid, undefined].includes(await uidOfPod()) && (await attached()).length === 0;
      await expect.poll(isFree, { timeout: THRESHOLD + 60 * SECOND }).toBe(true);
      await annotate(`Free ${((Date.now() - dueAt) / SECOND).toFixed(1)} s after the threshold`);

      if (status === 'off') sim.servers.update(server.id, { status: 'running' });
      await expect.poll(() => sim.servers.get(name).status).toBe('running');
      await kube.setReady(name, true);
      await becomesFenced(stack, name, false);
    },
  );
});
