// The ways in which pods and Nodes leave, each played on Nodes and a load balancer of its own. Times are in seconds.
import { SCALE_DOWN_TAINT } from '../../plan/node/marks.js';
import type { Stack } from '../../testkit/stack/index.js';
import type { LocalPods, Pod } from '../../testkit/stack/local-pods.js';

/** From a pod's creation until it is ready, and from its exit until the EndpointSlice shows that. */
const POD_START = 10;
const POD_EXIT_SHOWN = 1;
/** From a cordon or taint until the Node is empty. */
const EVICTION = 15;
const REBOOT = 30;
/** From the moment when a deleted server stops until Hetzner drops its targets. */
const DELETION = 5;
/** Until Kubernetes calls a silent Node not Ready. */
const NODE_GRACE = 45;

export interface Scene {
  stack: Stack;
  nodes: string[];
  pods: LocalPods;
  sleep: (seconds: number) => Promise<void>;
}

export interface Case {
  label: string;
  nodes: number;
  /** How many of them have a pod at first. Absent under `externalTrafficPolicy: Cluster`. */
  pods?: number;
  usesProxyProtocol?: boolean;
  /** The listener is older than the policy Local, so it has Hetzner's default check, as one from HCCM does. */
  isInherited?: boolean;
  play: (scene: Scene) => Promise<void>;
}

async function stopPod({ pods, sleep }: Scene, pod: Pod, wait: number): Promise<void> {
  await pods.set(pod, wait > 0 ? 'terminating' : 'stopped');
  await sleep(wait);
  await pods.set(pod, 'stopped');
  await sleep(POD_EXIT_SHOWN);
  await pods.remove(pod);
}

/** With `maxUnavailable: 1`: a Node's new pod is created once its old one has gone. */
function updateDaemonSet(wait: number): Case['play'] {
  return async (scene) => {
    for (const pod of scene.pods.all) {
      await stopPod(scene, pod, wait);
      await scene.sleep(POD_START);
      await scene.pods.start(pod.node);
    }
  };
}

/** With `maxSurge: 1` and `maxUnavailable: 0`: an old pod is deleted once a new one is ready, on another Node. */
function updateDeployment(wait: number): Case['play'] {
  return async (scene) => {
    const old = scene.pods.all;
    const stops = [];
    for (const [index, pod] of old.entries()) {
      await scene.sleep(POD_START);
      await scene.pods.start(scene.nodes[old.length + index] ?? '');
      stops.push(stopPod(scene, pod, wait));
    }
    await Promise.all(stops);
  };
}

/** As kured does it. A DaemonSet's pod is not evicted, but ended by the kubelet's graceful shutdown. */
async function rebootInTurn(scene: Scene): Promise<void> {
  const { stack, pods, sleep } = scene;
  for (const node of scene.nodes) {
    const pod = pods.all.find((one) => one.node === node);
    await stack.kube.patchNode(node, { spec: { unschedulable: true } });
    if (pod) {
      const conditions = [{ type: 'Ready', status: 'False', message: 'node is shutting down' }];
      await stack.kube.patch(`/api/v1/nodes/${node}/status`, { status: { conditions } }, 'strategic');
      await stopPod(scene, pod, 15);
    } else await sleep(EVICTION);

    // Hetzner shows a server that reboots as running.
    const outage = stack.sim.loadBalancers.failChecks(({ server }) => server?.name === node);
    await sleep(REBOOT);
    outage.clear();
    await stack.kube.setReady(node, true);
    if (pod) await pods.start(node);
    await stack.kube.patchNode(node, { spec: { unschedulable: false } });
  }
}

async function scaleDown({ stack: { kube, sim }, nodes: [node = ''], sleep }: Scene): Promise<void> {
  await kube.patchNode(node, { spec: { taints: [{ key: SCALE_DOWN_TAINT, effect: 'NoSchedule' }] } });
  await sleep(EVICTION);
  sim.servers.update(node, { status: 'deleting' });
  await sleep(DELETION);
  sim.servers.remove(node);
  await kube.deleteNode(node);
}

async function die({ stack: { kube, sim }, nodes: [node = ''], pods, sleep }: Scene): Promise<void> {
  sim.servers.update(node, { status: 'off' });
  await sleep(NODE_GRACE);
  await kube.setReady(node, 'Unknown');
  for (const pod of pods.all.filter((one) => one.node === node)) await pods.set(pod, 'silent');
}

const daemonSet = { name: 'DaemonSet', nodes: 4, pods: 4, update: updateDaemonSet };
const deployment = { name: 'Deployment', nodes: 6, pods: 3, update: updateDeployment };
const singleReplica = { name: 'single replica', nodes: 2, pods: 1, update: updateDeployment };

/** One case with pods that wait 15 s before they stop, and one with pods that do not. */
function updates({ name, update, ...size }: typeof daemonSet, variant: string, rest: Partial<Case>): Case[] {
  return [15, 0].map((wait) => ({
    label: `${name}${variant}, ${wait > 0 ? `waits ${wait} s` : 'stops at once'}`,
    play: update(wait),
    ...size,
    ...rest,
  }));
}

export const cases: Case[] = [
  ...[daemonSet, deployment].flatMap((workload) => [
    ...updates(workload, '', {}),
    ...updates(workload, ', PROXY', { usesProxyProtocol: true }),
  ]),
  { label: 'reboot each Node, Cluster', nodes: 4, play: rebootInTurn },
  { label: 'reboot each Node, Local, PROXY', nodes: 4, pods: 4, usesProxyProtocol: true, play: rebootInTurn },
  { label: 'scale-down, Cluster', nodes: 4, play: scaleDown },
  ...updates(singleReplica, ', PROXY', { usesProxyProtocol: true }),
  ...[daemonSet, deployment].flatMap((workload) => updates(workload, ', inherited check', { isInherited: true })),
  { label: 'sudden death, Cluster', nodes: 4, play: die },
  { label: 'sudden death, Local', nodes: 4, pods: 4, play: die },
];
