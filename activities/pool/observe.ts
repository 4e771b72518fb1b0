// Reads what the plan for a pool depends on. A pool at rest costs no request: its servers come from the shared cache.
import { randomBytes } from 'node:crypto';
import { serverTypesOf } from '../../hetzner/offer.js';
import { recentActions } from '../../hetzner/power.js';
import type { Image } from '../../hetzner/resources.js';
import { imageFor } from '../../hetzner/servers.js';
import type { Node } from '../../kube/objects.js';
import { readVolumes } from '../../kube/volumes.js';
import { readWorkload } from '../../kube/workload.js';
import { ANY_AGE, HOUR, monotonicNow } from '../../lib/time.js';
import { NODE_GROUP_LABEL, type Groups, type Pool } from '../../plan/autoscaler/pool.js';
import { checkRename } from '../../plan/autoscaler/rename.js';
import { cloudServerIds } from '../../plan/node/marks.js';
import { ANY_SERVICE } from '../../plan/pause.js';
import { memberBrake } from '../../plan/pool/brakes.js';
import { candidatesOf, startBrake } from '../../plan/pool/candidates.js';
import { followEdit, unresolvedImages, withDefaults } from '../../plan/pool/edits.js';
import { membersOf, nodeFinder } from '../../plan/pool/members.js';
import type { PoolRecord, RolloutRecord } from '../../plan/pool/record.js';
import { rollingOf } from '../../plan/pool/roll.js';
import type { Situation, Traffic } from '../../plan/pool/situation.js';
import { blocked, type Problem } from '../../plan/problem.js';
import { contains } from '../../plan/syntax/ip.js';
import type { Clients } from '../context.js';
import { pausesOf } from '../pause.js';
import { targetsOfNode } from '../service/node-targets.js';
import { correctedDate } from '../stored-times.js';
import type { Script, Sources } from './sources.js';

export class PoolObserver {
  readonly pool: Pool;
  script: Script = {};
  /** By pod, what the API server has answered to an eviction in this activity. */
  readonly refusedEvictions = new Map<string, string>();
  /** What changes by the second must have been read after this. */
  private since = monotonicNow();
  private clusterId = '';

  constructor(
    private readonly clients: Clients,
    private readonly sources: Sources,
    private readonly groups: Groups,
    pool: Pool,
  ) {
    this.pool = withDefaults(pool, groups);
  }

  get cluster(): string {
    return this.clusterId;
  }

  /** Makes sure that every server that may be a member is known. Returns what rules out any work on the pool. */
  async prepare(fresh: boolean): Promise<Problem[]> {
    const { cluster, project } = this.clients;
    const { servers, network } = project();
    const clusterId = await cluster.id.get(ANY_AGE);
    if (clusterId === undefined) {
      const message =
        "Lotse may not read the Namespace kube-system, whose UID marks this cluster's servers: grant that";
      return [blocked('ClusterIdUnknown', message)];
    }
    this.clusterId = clusterId;
    const since = fresh ? this.since : ANY_AGE;
    await Promise.all([servers.all(since), network?.get(since), serverTypesOf(project(), since)]);
    // A listing can miss a live server, and one that is not counted would be bought again.
    const unlisted = cloudServerIds(cluster.nodes.all).filter((id) => !servers.peek(id));
    await Promise.all(unlisted.map((id) => servers.load(id, since)));
    const odd = servers.unreadable.find(({ labels }) => labels[NODE_GROUP_LABEL] === this.pool.name);
    if (odd) throw odd.error;

    if (this.sources.records.has(this.pool.name)) return [];
    const nodeOf = nodeFinder(cluster.nodes.all);
    const withServers = servers.known.flatMap((server) => (nodeOf(server) && server.labels[NODE_GROUP_LABEL]) ?? []);
    return checkRename(this.pool, this.groups, { withServers });
  }

  /** The stored record, brought in line with the pool's entry. */
  currentRecord(): PoolRecord {
    const stored = this.sources.records.get(this.pool.name);
    return followEdit(stored, this.pool, this.membersNow(stored), this.clusterId);
  }

  /** An image that was looked up after `since` is not looked up again. */
  async resolveImages(record: PoolRecord, since: number): Promise<PoolRecord> {
    const images: Record<string, Image | undefined> = {};
    for (const { architecture, reference } of unresolvedImages(this.pool, record))
      images[architecture] = await imageFor(
        this.clients.project(),
        reference,
        architecture === 'arm64' ? 'arm' : 'x86',
        since,
      );
    return { ...record, images: { ...record.images, ...images } };
  }

  /** From what is known already. */
  async glance(record: PoolRecord): Promise<Situation> {
    const { clients, pool, groups, sources, refusedEvictions, script } = this;
    const siblings = groups.pools.flatMap(({ name, group }) => {
      const theirs = group !== undefined && group === pool.group && name !== pool.name && sources.records.get(name);
      return theirs ? [[name, theirs] as const] : [];
    });
    // Prices and retirements matter only to a pool that is about to buy.
    const types = await serverTypesOf(clients.project(), record.orders.length > 0 ? monotonicNow() - HOUR : ANY_AGE);
    return {
      pool,
      record,
      siblings: new Map(siblings),
      members: this.membersNow(record),
      nodes: clients.cluster.nodes.all,
      serverTypes: types.values,
      network: clients.project().network?.last,
      hasRoutes: clients.controllers.routes !== undefined,
      script: { version: script.version, problem: script.problem },
      self: sources.policy.self,
      workloads: new Map(),
      traffic: new Map(),
      volumes: [],
      refusedEvictions,
      now: Date.now(),
      dateOf: correctedDate,
      resumedAt: pausesOf(clients).endedAt?.get(ANY_SERVICE),
      randomSuffix: () => randomBytes(8).toString('hex'),
    };
  }

  /** With all that the next step depends on: Hetzner first, then Kubernetes. */
  async observe(record: PoolRecord): Promise<Situation> {
    await this.readUnfinished(record);
    const situation = await this.glance(record);
    if (record.orders.some(({ failure }) => failure)) situation.volumes = await readVolumes(this.clients.cluster.api);
    if (record.rollout) await this.readRollout(situation, record.rollout);
    else if (!startBrake(situation)) await this.readCandidates(situation, 'untilOneIsFree');
    return { ...situation, now: Date.now() };
  }

  /** With the brakes of every member that is due for a rollout. */
  async lookAhead(record: PoolRecord): Promise<Situation> {
    const situation = await this.glance(record);
    await this.readCandidates(situation, 'all');
    return situation;
  }

  /** Before anything is erased or deleted. A watch may lag, and a Node that it has missed must not cost its server. */
  async freshen(serverIds: number[]): Promise<void> {
    const { cluster, project } = this.clients;
    await Promise.all(serverIds.map((id) => project().servers.byId(id, this.since)));
    await cluster.nodes.refresh();
  }

  /** After a write, what was read before it no longer counts. */
  expire(): void {
    this.since = monotonicNow();
  }

  private membersNow(record: PoolRecord | undefined): Situation['members'] {
    const { cluster, project } = this.clients;
    const inventory = { clusterId: this.clusterId, servers: project().servers.known, nodes: cluster.nodes.all };
    return membersOf(this.pool, inventory, record?.cluster === this.clusterId ? record : undefined);
  }

  /** These are asked for singly, because absence from a listing proves nothing. */
  private async readUnfinished({ orders, rollout }: PoolRecord): Promise<void> {
    const { servers } = this.clients.project();
    const running = new Set(servers.known.filter(({ status }) => status === 'running').map(({ name }) => name));
    const byName = new Map(servers.known.map((server) => [server.name, server]));
    await Promise.all([
      rollout && servers.byId(rollout.server.id, ANY_AGE),
      ...orders
        .filter(({ name, sentAt }) => sentAt !== undefined && !running.has(name))
        .map(({ name }) => {
          const known = byName.get(name);
          return known ? servers.byId(known.id, this.since) : servers.byName(name, this.since);
        }),
    ]);
  }

  private async readRollout(situation: Situation, rollout: RolloutRecord): Promise<void> {
    const { cluster, project } = this.clients;
    const { member, node, successor } = rollingOf(situation, rollout);
    const { phase, request } = rollout;
    if (member && phase === 'rebuild' && request && !request.isDone && request.refusal === undefined)
      situation.actions = await recentActions(project(), rollout.server.id);

    const joining = phase === 'join' ? (successor?.node ?? node) : undefined;
    const watched = joining?.ready ? joining : node?.cordoned && phase !== 'join' ? node : undefined;
    if (watched) situation.traffic.set(watched.name, await this.readTraffic(watched));
    if (!node) return;
    const [workload, volumes] = await Promise.all([readWorkload(cluster.api, node.name), readVolumes(cluster.api)]);
    situation.workloads.set(node.name, workload);
    situation.volumes = volumes;
  }

  private async readCandidates(situation: Situation, extent: 'all' | 'untilOneIsFree'): Promise<void> {
    const { api } = this.clients.cluster;
    const candidates = candidatesOf(situation);
    if (candidates.length > 0) situation.volumes = await readVolumes(api);
    for (const { member } of candidates) {
      if (!member.node || memberBrake(member, situation)) continue;
      situation.workloads.set(member.node.name, await readWorkload(api, member.node.name));
      if (extent === 'untilOneIsFree' && !memberBrake(member, situation)) return;
    }
  }

  private async readTraffic(node: Node): Promise<Traffic[]> {
    const { cluster, project } = this.clients;
    const [server] = cloudServerIds([node]);
    const held = node.cordoned ? project().floatingIps.known.filter((address) => address.server === server) : [];
    const addresses = cluster.services.all
      .filter(({ ingress }) =>
        ingress.some(({ ip }) => ip && held.some((address) => address.ip === ip || contains(address.ip, ip))),
      )
      .map(({ key }): Traffic => ({ service: key, state: 'leaving' }));
    return [...(await targetsOfNode(this.clients, node.name, this.since)), ...addresses];
  }
}
