import { z } from 'zod';
import { Cached } from '../lib/cached.js';
import { monotonicNow, pause, SECOND } from '../lib/time.js';
import { withPriority } from '../lib/work.js';
import { actionSchema, Actions } from './actions.js';
import { floatingIpSchema, type FloatingIp } from './floating-ips.js';
import { Inventory } from './inventory.js';
import {
  loadBalancerSchema,
  loadBalancerTypeSchema,
  type LoadBalancer,
  type LoadBalancerType,
} from './load-balancer.js';
import { locationSchema, type Location } from './locations.js';
import {
  certificateSchema,
  networkSchema,
  primaryIpSchema,
  serverSchema,
  type Certificate,
  type Network,
  type PrimaryIp,
  type Server,
} from './resources.js';
import { CloudError } from './errors.js';
import { requireReadable, type Records } from './records.js';
import type { Call, Transport } from './transport.js';

export interface ProjectOptions {
  /** HCLOUD_NETWORK: an ID or a name. */
  network?: string;
  listServersOnBursts: boolean;
}

/** Hetzner's Terraform provider allows a detach 20 s to show. */
const DETACH_PATIENCE = 30 * SECOND;

/** A Cloud project as one token sees it. Another token may see another project, so it gets a new instance. */
export class Project {
  readonly servers: Inventory<Server>;
  readonly loadBalancers: Inventory<LoadBalancer>;
  readonly certificates: Inventory<Certificate>;
  readonly floatingIps: Inventory<FloatingIp>;
  readonly loadBalancerTypes: Cached<LoadBalancerType[]>;
  readonly locations: Cached<Location[]>;
  /** Absent unless a network is configured. */
  readonly network?: Cached<Network>;
  private readonly primaryIps = new Map<string, Cached<PrimaryIp | undefined>>();
  readonly actions: Actions;

  constructor(
    readonly transport: Transport,
    { network, listServersOnBursts }: ProjectOptions,
  ) {
    this.actions = new Actions(transport);
    const isClusterNetwork = (id?: number): boolean => {
      const known = this.network?.last?.id;
      return network !== undefined && (id === undefined || known === undefined || id === known);
    };
    this.servers = new Inventory(transport, 'server', serverSchema(isClusterNetwork), listServersOnBursts);
    this.loadBalancers = new Inventory(transport, 'load_balancer', loadBalancerSchema);
    this.certificates = new Inventory(transport, 'certificate', certificateSchema);
    this.floatingIps = new Inventory(transport, 'floating_ip', floatingIpSchema);
    this.loadBalancerTypes = new Cached(
      async () => (await transport.list('load_balancer_types', loadBalancerTypeSchema)).values,
    );
    this.locations = new Cached(async () => (await transport.list('locations', locationSchema)).values);
    if (network !== undefined) this.network = new Cached(() => this.readNetwork(network));
  }

  /** Fails unless the token works and the configured network exists. */
  async verify(): Promise<void> {
    // No Node is initialised before this has passed.
    await withPriority('urgent', async () => {
      if (this.network) await this.network.get(monotonicNow());
      else await this.transport.send({ path: '/locations' }, z.unknown());
    });
  }

  /** By name or ID. */
  primaryIp(reference: string): Cached<PrimaryIp | undefined> {
    const read = (): Promise<Records<PrimaryIp>> =>
      /^\d+$/.test(reference)
        ? this.transport.find({ path: `/primary_ips/${reference}` }, 'primary_ip', primaryIpSchema)
        : this.transport.list('primary_ips', primaryIpSchema, { query: { name: reference } });
    const entry = this.primaryIps.get(reference) ?? new Cached(async () => requireReadable(await read())[0]);
    this.primaryIps.set(reference, entry);
    return entry;
  }

  /** Sends a write and waits for its action, if it has one. */
  async write(call: Call, patience?: number): Promise<void> {
    const reply = z.object({ action: actionSchema.nullish() }).or(z.literal(''));
    const sent = await this.transport.send({ method: 'POST', ...call }, reply);
    if (sent !== '' && sent.action) await this.actions.finish(sent.action, patience);
  }

  async createLoadBalancer(body: object, guard: () => void): Promise<void> {
    const { load_balancer, action } = await this.transport.send(
      { method: 'POST', path: '/load_balancers', body, guard },
      z.object({ load_balancer: z.object({ id: z.number() }), action: actionSchema }),
    );
    await this.actions.finish(action);
    await this.loadBalancers.reload(load_balancer.id);
  }

  /**
   * Reads a load balancer until it shows that it has left a network. Hetzner may show the old attachment and its
   * targets well after the action has ended, and a plan made from that would detach again.
   */
  async awaitDetached(id: number, network: number): Promise<void> {
    const stale = `load balancer ${id} has left network ${network}, but Hetzner still shows it attached`;
    const endWait = this.transport.waits.begin({ cause: `detach ${id}`, describe: () => stale });
    try {
      for (let waited = 0, delay = 250; ; waited += delay, delay = Math.min(2 * delay, 2 * SECOND)) {
        await this.loadBalancers.reload(id);
        const shown = this.loadBalancers.peek(id);
        if (typeof shown !== 'object' || !shown.networks.some((one) => one.id === network)) return;
        if (waited >= DETACH_PATIENCE) throw new CloudError('timeout', stale);
        await pause(delay);
      }
    } finally {
      endWait();
    }
  }

  /** Returns while the certificate is still being issued, which takes minutes. */
  async createCertificate(body: object, guard: () => void): Promise<void> {
    const { certificate } = await this.transport.send(
      { method: 'POST', path: '/certificates', body, guard },
      z.object({ certificate: certificateSchema }),
    );
    this.certificates.remember(certificate.id, certificate);
  }

  private async readNetwork(idOrName: string): Promise<Network> {
    const id = this.network?.last?.id ?? (/^\d+$/.test(idOrName) ? idOrName : undefined);
    const network =
      (id && requireReadable(await this.transport.find({ path: `/networks/${id}` }, 'network', networkSchema))[0]) ||
      requireReadable(await this.transport.list('networks', networkSchema, { query: { name: idOrName } }))[0];
    if (network) return network;
    throw new CloudError(
      'network_not_found',
      `HCLOUD_NETWORK is ${JSON.stringify(idOrName)}, but the token's project has no such network: give the name or ID of one that it has`,
    );
  }
}
