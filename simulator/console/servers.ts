import type { Action } from '../cloud/actions.js';
import { findAttachment } from '../cloud/attachments.js';
import { choose } from '../cloud/catalog.js';
import { chooseImage } from '../cloud/fleet-endpoints.js';
import type { Labels } from '../cloud/labels.js';
import { setStatus } from '../cloud/power.js';
import type { Project } from '../cloud/project.js';
import type { PowerCall, PowerFault, ServerRecord, ServerStatus } from '../cloud/records.js';
import { newAddress, removeServer, servers, type Server } from '../cloud/servers.js';
import { Resources, type Ref } from './resources.js';

/** A network's id, or that with addresses. A given `ip` is taken as it is; otherwise the lowest free one is used. */
export type AttachmentSeed = number | { network: number; ip?: string; aliasIps?: string[] };

export interface ServerChanges {
  name?: string;
  labels?: Labels;
  status?: ServerStatus;
  locked?: boolean;
  rescueEnabled?: boolean;
  protected?: boolean;
  /** An image's ID or name. Without one, the API shows none. */
  image?: number | string;
  type?: string;
  location?: string;
  /** Null for none. */
  ipv4?: string | null;
  /** A /64 prefix, or null for none. */
  ipv6?: string | null;
  /** Replaces all attachments. */
  networks?: AttachmentSeed[];
  /** Further top-level JSON fields. */
  extra?: Record<string, unknown>;
}

export interface ServerSeed extends ServerChanges {
  name: string;
  id?: number;
}

export class Servers extends Resources<ServerRecord, Server> {
  constructor(project: Project) {
    super(project, servers);
  }

  /** By default a running dual-stack cx23 in fsn1, in no network. */
  add(seed: ServerSeed): Server {
    const { project } = this;
    const server: ServerRecord = {
      ...project.identity(project.servers, seed.name),
      status: seed.status ?? 'running',
      type: choose(project.account.catalog.serverTypes, 'cx23', 'type'),
      location: choose(project.account.catalog.locations, 'fsn1', 'location'),
      ipv4: newAddress(project, 'ipv4'),
      ipv6: newAddress(project, 'ipv6'),
      privateNet: [],
      extra: {},
    };
    this.apply(server, seed);
    return this.store(server, seed.id);
  }

  update(ref: Ref, changes: ServerChanges): Server {
    return this.edit(ref, (server) => this.apply(server, changes));
  }

  remove(ref: Ref): void {
    removeServer(this.project, this.record(ref));
  }

  /** What the server was created with. The API never shows it. */
  userData(ref: Ref): string | undefined {
    return this.record(ref).userData;
  }

  /** Oldest first. */
  actions(ref: Ref): Action[] {
    return structuredClone(this.project.actions.of({ id: this.record(ref).id, type: 'server' }));
  }

  /** Its power actions go on until the returned function is called. */
  hang(ref: Ref, only?: PowerCall): () => void {
    let release: () => void;
    const clear = this.arm(ref, { only, until: new Promise((resolve) => (release = resolve)) });
    return () => {
      clear();
      release();
    };
  }

  /** Its power actions fail, and change nothing, until the returned function is called. */
  refuse(ref: Ref, only?: PowerCall): () => void {
    return this.arm(ref, { only, error: { code: 'action_failed', message: 'Action failed' } });
  }

  /** Calls `hear` as soon as a server's status has changed, by a request or by `update`. Returns how to stop. */
  onStatus(hear: (server: Server, before: ServerStatus) => void): () => void {
    const listener = (record: ServerRecord, before: ServerStatus): void => hear(this.show(record), before);
    this.project.events.on('status', listener);
    return () => void this.project.events.off('status', listener);
  }

  private arm(ref: Ref, fault: PowerFault): () => void {
    const server = this.record(ref);
    (server.powerFaults ??= []).push(fault);
    return () => void (server.powerFaults = server.powerFaults?.filter((other) => other !== fault));
  }

  private apply(server: ServerRecord, changes: ServerChanges): void {
    const { catalog, allocator } = this.project.account;
    this.relabel(server, changes);
    server.locked = changes.locked ?? server.locked;
    server.rescueEnabled = changes.rescueEnabled ?? server.rescueEnabled;
    server.protected = changes.protected ?? server.protected;
    server.extra = changes.extra ?? server.extra;
    if (changes.type) server.type = choose(catalog.serverTypes, changes.type, 'type');
    if (changes.image) server.image = chooseImage(this.project, changes.image, server.type.architecture);
    if (changes.location) server.location = choose(catalog.locations, changes.location, 'location');
    for (const family of ['ipv4', 'ipv6'] as const) {
      const ip = changes[family];
      if (ip !== undefined) server[family] = ip === null ? null : { id: allocator.id(), ip };
    }
    if (changes.networks) server.privateNet = changes.networks.map((seed) => this.attach(server, seed));
    if (changes.status) setStatus(this.project, server, changes.status);
  }

  private attach(server: ServerRecord, seed: AttachmentSeed): ServerRecord['privateNet'][number] {
    const { network: id, ip, aliasIps = [] } = typeof seed === 'number' ? { network: seed } : seed;
    const network = this.project.networks.get(id);
    const kept = server.privateNet.find((net) => net.network === id)?.ip;
    return {
      network: id,
      ip: ip ?? kept ?? findAttachment(this.project, network, server.location).ip,
      alias_ips: aliasIps,
    };
  }
}
