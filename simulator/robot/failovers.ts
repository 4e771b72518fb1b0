import type { Allocator } from '../allocator.js';

export interface Failover {
  ip: string;
  netmask: string;
  /** These three are of the server that it was ordered for, wherever it is routed. */
  server_ip: string | null;
  server_ipv6_net: string | null;
  server_number: number;
  active_server_ip: string | null;
}

export interface FailoverSeed {
  server: number;
  family?: 'ipv4' | 'ipv6';
  /** By default `server`. Null leaves it unrouted. */
  holder?: number | null;
}

type ServerAddresses = Pick<Failover, 'server_ip' | 'server_ipv6_net' | 'server_number'>;
type Subscriber = (failover: Failover, holder: number | undefined) => void;

export class Failovers {
  /** How long a switch takes, as a part of Robot's hour: 90 s. */
  switchHours = 1 / 40;
  /** The addresses that are being switched. */
  readonly locked = new Set<string>();
  private readonly byIp = new Map<string, Failover>();
  private readonly subscribers = new Set<Subscriber>();

  constructor(
    private readonly allocator: Allocator,
    private readonly servers: () => ServerAddresses[],
  ) {}

  add({ server, family = 'ipv4', holder = server }: FailoverSeed): Failover {
    const { server_ip, server_ipv6_net, server_number } = this.server(server);
    const { ip, netmask } =
      family === 'ipv4'
        ? { ip: this.allocator.ipv4(), netmask: '255.255.255.255' }
        : { ip: this.allocator.ipv6Net(), netmask: 'ffff:ffff:ffff:ffff::' };
    const active_server_ip = holder === null ? null : addressFor(ip, this.server(holder));
    const failover = { ip, netmask, server_ip, server_ipv6_net, server_number, active_server_ip };
    this.byIp.set(ip, failover);
    return { ...failover };
  }

  get(ip: string): Failover | undefined {
    return structuredClone(this.byIp.get(ip));
  }

  list(): Failover[] {
    return structuredClone([...this.byIp.values()]);
  }

  remove(ip: string): void {
    if (!this.byIp.delete(ip)) throw new Error(`no failover IP ${ip}`);
  }

  /** The number of the server that it is routed to. */
  holder(ip: string): number | undefined {
    const active = this.byIp.get(ip)?.active_server_ip;
    return active ? this.serverAt(ip, active) : undefined;
  }

  /** The number of the server that `address` names as a holder of `ip`. */
  serverAt(ip: string, address: string): number | undefined {
    return this.servers().find((server) => addressFor(ip, server) === address)?.server_number;
  }

  /** Takes effect at once. */
  route(ip: string, server: number | null): void {
    const failover = this.byIp.get(ip);
    if (!failover) throw new Error(`no failover IP ${ip}`);
    failover.active_server_ip = server === null ? null : addressFor(ip, this.server(server));
    for (const subscriber of this.subscribers) subscriber({ ...failover }, server ?? undefined);
  }

  /** Returns how to stop. */
  onSwitch(subscriber: Subscriber): () => void {
    this.subscribers.add(subscriber);
    return () => void this.subscribers.delete(subscriber);
  }

  private server(number: number): ServerAddresses {
    const server = this.servers().find(({ server_number }) => server_number === number);
    if (!server) throw new Error(`no Robot server ${number}`);
    return server;
  }
}

function addressFor(ip: string, server: ServerAddresses): string | null {
  return ip.includes(':') ? server.server_ipv6_net : server.server_ip;
}
