// Plays the kubelets of the servers that Lotse creates and rebuilds. Each registers a Node with one pod, and the Node
// becomes a member of the intent, so every rule for Nodes holds for it too.
import type { Boot } from '../../simulator/cloud/fleet.js';
import type { Stack } from '../stack/index.js';
import { SIDE_LABEL, type Intent, type Member } from './intent.js';
import { unless } from './operations/operation.js';

const PODS = '/api/v1/namespaces/default/pods';

export class PoolKubelets {
  private boots = 0;
  /** The pods that were terminating at the last call of `work`. */
  private terminating: (string | undefined)[] = [];

  constructor(
    private readonly stack: Stack,
    private readonly intent: Intent,
  ) {
    stack.sim.fleet.onBoot((boot) => this.boot(boot));
  }

  /** Registers the Nodes that are due, and ends the pods that have been evicted. */
  async work(): Promise<void> {
    for (const member of this.intent.living) if (member.pool && member.uid === undefined) await this.register(member);
    if (this.boots > 0) await this.endPods();
  }

  private boot({ id, name, image }: Boot): void {
    const { intent, stack } = this;
    const erased = intent.living.find(({ serverId }) => serverId === id);
    if (erased) intent.depart(erased);
    if (intent.pool.badImages.has(image)) return;
    const number = ++this.boots;
    intent.members.add({
      name,
      kind: 'cloud',
      serverId: id,
      address: stack.sim.servers.get(id).private_net[0]?.ip ?? '',
      podCidr: `10.244.${20 + (number % 70)}.0/24`,
      side: number % 2 === 0 ? 'left' : 'right',
      server: 'running',
      ready: true,
      initialized: false,
      permanent: false,
      pool: { pod: `${name}-${number}` },
    });
  }

  /** As with k3s, an erased host gets in only once its old Node has been deleted. */
  private async register(member: Member): Promise<void> {
    const { kube } = this.stack;
    const { name, podCidr, side, pool } = member;
    const present = await kube.getNode(name);
    if (present && present.spec?.podCIDR !== podCidr) return;
    // The pod comes first, or a drain could be over before there was anything to evict.
    const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'app', uid: 'app', controller: true };
    const spec = { nodeName: name, containers: [{ name: 'app', image: 'app' }] };
    await kube.apply([
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
      { apiVersion: 'v1', kind: 'Pod', metadata: { name: pool?.pod, ownerReferences: [owner] }, spec },
    ]);
    const node = present ?? (await kube.createNode(name, { podCIDR: podCidr, labels: { [SIDE_LABEL]: side } }));
    Object.assign(member, { uid: node.metadata?.uid, joinedAt: Date.now() });
  }

  /** A pod takes a moment to stop, so that a drain that does not wait for it shows. */
  private async endPods(): Promise<void> {
    const { kube } = this.stack;
    const pods = await kube.list(PODS);
    const terminating = pods
      .filter(({ metadata }) => metadata?.deletionTimestamp)
      .map(({ metadata }) => metadata?.name);
    for (const name of terminating.filter((one) => this.terminating.includes(one))) {
      for (const { pool } of this.intent.members) if (pool && pool.pod === name) pool.isEmpty = true;
      await unless(404, kube.delete(`${PODS}/${name}?gracePeriodSeconds=0`));
    }
    this.terminating = terminating;
  }
}
