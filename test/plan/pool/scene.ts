// A pool in a cluster with a control plane, a Hetzner that does as it is told, and a Lotse that takes the planner's steps.
import type { ServerAction } from '../../../hetzner/power.js';
import type { Image, Server } from '../../../hetzner/resources.js';
import type { Node } from '../../../kube/objects.js';
import type { Volume } from '../../../kube/volumes.js';
import type { Pod } from '../../../kube/workload.js';
import { MINUTE, SECOND } from '../../../lib/time.js';
import { stepsFor, type PoolChange } from '../../../plan/pool/change.js';
import { afterResync, followEdit, unresolvedImages, withDefaults } from '../../../plan/pool/edits.js';
import { DRAINED_BY_ANNOTATION, JOINED_LABEL, makerLabels } from '../../../plan/pool/marks.js';
import { membersOf } from '../../../plan/pool/members.js';
import * as outcomes from '../../../plan/pool/outcomes.js';
import { planPool } from '../../../plan/pool/plan.js';
import { formatRecord, parseRecord, type PoolRecord } from '../../../plan/pool/record.js';
import type { Situation, Traffic } from '../../../plan/pool/situation.js';
import { groupsOf } from '../autoscaler/support.js';
import { node, server } from '../node/fixtures.js';
import { pod } from '../repair/scene.js';

export const image = (id: number, labels = {}): Image => ({ id, labels, createdAt: id });

const priced = (name: string, net: number) => ({
  name,
  locations: ['fsn1', 'hel1'].map((location) => ({ location, inStock: true, monthlyPrice: { net, gross: net } })),
});

/** `lost`: Lotse dies between its note and its request. `unheard`: between the request and the reply. */
export type Mishap = 'lost' | 'unheard';

export class Scene {
  now = 1000 * MINUTE;
  entry: object = { name: 'web', min: 3, max: 5, serverType: 'cx23', location: 'fsn1', image: '1' };
  images = [image(1), image(2)];
  servers: Server[] = [];
  nodes: Node[] = [1, 2, 3].map((id) => node({ name: `cp-${id}`, uid: `cp-${id}`, providerId: `hcloud://${id}` }));
  pods = new Map<string, Pod[]>();
  attachments = new Map<string, string[]>();
  traffic = new Map<string, Traffic[]>();
  volumes: Volume[] = [];
  extra: Partial<Situation> = {};
  /** Servers with these images never join. */
  badImages: number[] = [];
  /** Hetzner's answer to a creation, if it is no. */
  deny: (change: Extract<PoolChange, { kind: 'createServer' }>) => outcomes.Denial | undefined = () => undefined;
  rebuildRefusal?: string;
  /** Pods whose PodDisruptionBudget forbids an eviction. */
  guarded: string[] = [];
  /** Every change that took effect, oldest first. */
  made: PoolChange[] = [];
  mostServers = 0;
  stored?: string;
  private actions = new Map<number, ServerAction[]>();
  private booting = new Set<number>();
  private refusedEvictions = new Map<string, string>();
  private serial = 100;
  private definition?: { entry: object; pool: Situation['pool'] };

  /** With members that the autoscaler has made, named old-1 and so on. */
  constructor(members = 0, changes: object = {}) {
    this.edit(changes);
    for (let count = 1; count <= members; count++) this.join(this.addServer({ name: `old-${count}` }));
  }

  edit(changes: object): this {
    this.entry = { ...this.entry, ...changes };
    return this;
  }

  addServer(changes: Partial<Server>): Server {
    const labels = { 'hcloud/node-group': 'web', ...changes.labels };
    const added = server({ id: this.serial++, image: image(1), protected: false, ...changes, labels });
    this.mostServers = Math.max(this.mostServers, this.servers.push(added));
    return added;
  }

  join({ id, name }: Server): void {
    this.nodes.push(node({ name, uid: `uid-${this.serial++}`, providerId: `hcloud://${id}` }));
    this.pods.set(name, [pod({ key: `default/on-${name}`, name: `on-${name}` })]);
  }

  server = (name: string) => this.servers.find((one) => one.name === name)!;
  node = (name: string) => this.nodes.find((one) => one.name === name)!;
  count = (kind: PoolChange['kind']) => this.made.filter((change) => change.kind === kind).length;

  get kinds() {
    return this.made.map(({ kind }) => kind);
  }

  get imageIds() {
    return this.servers.map((one) => one.image?.id);
  }

  get reasons() {
    return this.plan().problems.map(({ reason }) => reason);
  }

  get record(): PoolRecord {
    return parseRecord(this.stored)!;
  }

  resync(): this {
    this.stored = formatRecord(afterResync(this.record));
    return this;
  }

  get situation(): Situation {
    if (this.definition?.entry !== this.entry) {
      const groups = groupsOf({ pools: [this.entry] });
      this.definition = { entry: this.entry, pool: withDefaults(groups.pools[0]!, groups) };
    }
    const { pool } = this.definition;
    const { servers, nodes, now, volumes, refusedEvictions } = this;
    const stored = parseRecord(this.stored);
    const members = membersOf(pool, { clusterId: 'us', servers, nodes }, stored);
    const record = followEdit(stored, pool, members, 'us');
    for (const { architecture, reference } of unresolvedImages(pool, record))
      record.images[architecture] = this.images.findLast((one) => `${one.id}` === reference || reference in one.labels);
    const workloadOf = (name: string) => ({
      pods: this.pods.get(name) ?? [],
      attachments: (this.attachments.get(name) ?? []).map((one) => ({ name: one, deleting: false })),
    });
    return {
      ...{ pool, record, members, nodes, now, volumes, refusedEvictions },
      siblings: new Map(),
      serverTypes: [priced('cx23', 5), priced('cx33', 8), priced('cpx32', 35)],
      hasRoutes: false,
      script: { version: '1' },
      self: { host: 'lotse' },
      workloads: new Map(nodes.map(({ name }) => [name, workloadOf(name)])),
      traffic: new Map(nodes.map(({ name }) => [name, this.traffic.get(name) ?? []])),
      actions: record.rollout?.phase === 'rebuild' ? (this.actions.get(record.rollout.server.id) ?? []) : undefined,
      dateOf: (date) => date,
      randomSuffix: () => `${this.serial++}`,
      ...this.extra,
    };
  }

  plan() {
    for (let round = 0; round < 10; round++) {
      const { situation } = this;
      const plan = planPool(situation);
      this.stored = formatRecord(plan.record);
      if (this.stored === formatRecord(situation.record)) return plan;
    }
    throw new Error('The record does not come to rest');
  }

  step(mishap?: Mishap): boolean {
    const [step] = stepsFor('web', this.plan().changes);
    for (const change of step?.change.changes ?? []) this.apply(change, mishap);
    return step !== undefined;
  }

  /** Takes steps while the time passes and servers boot. */
  run(time = 0): this {
    for (const end = this.now + time; ; this.now = Math.min(this.now + Math.max(time / 40, 10 * SECOND), end)) {
      this.refusedEvictions.clear();
      for (let steps = 0; this.step(); steps++) if (steps > 50) throw new Error('The plan does not come to rest');
      if (this.now === end) return this;
      this.boot();
    }
  }

  /** As with k3s, a kubelet does not get in while an old Node has its name. */
  boot(): void {
    for (const one of this.servers) {
      if (!this.booting.has(one.id) || this.badImages.includes(one.image!.id) || this.node(one.name)) continue;
      this.booting.delete(one.id);
      this.join(one);
    }
  }

  private note(change: (record: PoolRecord) => PoolRecord): void {
    this.stored = formatRecord(change(this.record));
  }

  private apply(change: PoolChange, mishap?: Mishap): void {
    const actions = 'server' in change ? (this.actions.get(change.server.id) ?? []) : [];
    if (change.kind === 'createServer') this.note((record) => outcomes.beforeCreation(record, change, this.now));
    if (change.kind === 'rebuildServer')
      this.note((record) =>
        outcomes.beforeRebuild(record, this.node(change.server.name), actions[0]?.id ?? 0, this.now),
      );
    if (mishap === 'lost') return;

    if (change.kind === 'createServer') {
      const denial = this.deny(change);
      const { name, serverType: type, location } = change;
      const created = { name, type, location, labels: makerLabels('us'), image: image(change.image) };
      if (!denial) this.booting.add(this.addServer(created).id);
      else if (denial.hasLeftServer) this.addServer({ ...created, status: 'off' });
      if (denial)
        return this.note((record) =>
          outcomes.afterDeniedCreation(record, change, denial, { now: this.now, script: '1' }),
        );
    } else if (change.kind === 'rebuildServer') {
      this.requireDrained(change.server);
      if (!mishap) this.note((record) => outcomes.afterRebuild(record, this.rebuildRefusal));
      if (this.rebuildRefusal) return;
      const action = { id: this.serial++, command: 'rebuild_server', status: 'success', startedAt: this.now };
      this.actions.set(change.server.id, [action, ...actions]);
      this.server(change.server.name).image = image(change.image.id);
      this.booting.add(change.server.id);
    } else if (change.kind === 'deleteServer') {
      this.requireDrained(change.server);
      this.servers = this.servers.filter(({ id }) => id !== change.server.id);
    } else if ('server' in change) {
      const target = this.server(change.server.name);
      if (change.kind === 'noteJoined') target.labels[JOINED_LABEL] = 'true';
      else this.booting.add(Object.assign(target, { status: 'running' }).id);
    } else if (change.kind === 'evictPods') {
      for (const key of change.pods) if (this.guarded.includes(key)) this.refusedEvictions.set(key, 'its budget');
      const stays = ({ key }: Pod) => !change.pods.includes(key) || this.guarded.includes(key);
      this.pods.set(change.node, this.pods.get(change.node)!.filter(stays));
    } else if (change.kind === 'deleteNode') this.nodes = this.nodes.filter(({ name }) => name !== change.node);
    else {
      const cordoned = change.kind === 'cordon';
      const { annotations } = Object.assign(this.node(change.node), { cordoned });
      if (cordoned) annotations[DRAINED_BY_ANNOTATION] = 'web';
      else Reflect.deleteProperty(annotations, DRAINED_BY_ANNOTATION);
    }
    this.made.push(change);
  }

  private requireDrained({ name }: { name: string }): void {
    const left = this.pods.get(name)?.filter((one) => one.controller === 'StatefulSet' && !one.deleting) ?? [];
    if (this.node(name) && (!this.node(name).cordoned || left.length > 0)) throw new Error(`${name} was not drained`);
  }
}
