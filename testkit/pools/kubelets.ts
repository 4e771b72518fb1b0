// Plays the kubelets of the servers that the simulator boots: each registers its Node, starts its pods and ends them.
import { randomUUID } from 'node:crypto';
import { pause, repeat } from '../../lib/time.js';
import type { Boot } from '../../simulator/cloud/fleet.js';
import type { Stack } from '../stack/index.js';
import { KubeError } from '../stack/kube-rest.js';
import { nodeManifest } from '../stack/manifests.js';

export interface KubeletOptions {
  /** False for a server that never joins, as with a bad image. */
  joins?: (boot: Boot) => boolean;
  /** Without pods, nothing needs to be polled. */
  runsPods?: boolean;
  /** Without a pod range, a Node gets no route. */
  hasPodRange?: boolean;
}

export interface KubeletPod {
  metadata: { name: string; namespace: string; deletionTimestamp?: string };
  spec: { nodeName?: string };
  status: { phase: string };
}

const INTERVAL = 150;

/** Returns how to stop. That fails if a kubelet has met an error that it did not expect. */
export function startKubelets(
  { sim, kube }: Pick<Stack, 'sim' | 'kube'>,
  options: KubeletOptions = {},
): () => Promise<void> {
  const { joins = () => true, runsPods = false, hasPodRange = true } = options;
  const stop = new AbortController();
  const work: Promise<void>[] = [];
  const track = (job: Promise<void>): void => {
    job.catch(() => undefined);
    work.push(job);
  };
  const latestBoots = new Map<number, Boot>();
  let ranges = 0;

  /** As with k3s, an erased host gets in only once its old Node has been deleted. */
  async function register(boot: Boot): Promise<void> {
    // From the top, because the stack hands out ranges from the bottom.
    const podCIDR = hasPodRange ? `10.244.${255 - (ranges++ % 200)}.0/24` : [];
    const node = nodeManifest(boot.name, { podCIDR });
    const resources = { cpu: '4', memory: '8Gi', pods: '110' };
    const status = { ...node.status, capacity: resources, allocatable: resources, nodeInfo: { bootID: randomUUID() } };
    while (!stop.signal.aborted && latestBoots.get(boot.id) === boot && sim.servers.find(boot.id)) {
      if (await unless(409, kube.request('POST', '/api/v1/nodes', { ...node, status }))) return;
      await pause(INTERVAL);
    }
  }

  async function runPods(): Promise<void> {
    for (const { metadata, spec, status } of await kube.list<KubeletPod>('/api/v1/pods')) {
      const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
      const running = { status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } };
      if (metadata.deletionTimestamp) await unless(404, kube.delete(`${path}?gracePeriodSeconds=0`));
      else if (spec.nodeName && status.phase === 'Pending')
        await unless(404, kube.patch(`${path}/status`, running, 'strategic'));
    }
  }

  const stopListening = sim.fleet.onBoot((boot) => {
    latestBoots.set(boot.id, boot);
    if (joins(boot)) track(register(boot));
  });
  if (runsPods) track(repeat(INTERVAL, stop.signal, runPods));
  return async () => {
    stopListening();
    stop.abort();
    await Promise.all(work);
  };
}

/** Whether the request succeeded, if it did not fail with that status. */
async function unless(status: number, request: Promise<unknown>): Promise<boolean> {
  try {
    await request;
    return true;
  } catch (error) {
    if (error instanceof KubeError && error.status === status) return false;
    throw error;
  }
}
