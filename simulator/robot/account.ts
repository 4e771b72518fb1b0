import type { Allocator } from '../allocator.js';
import { contains } from '../ip.js';

export interface RobotServer {
  server_number: number;
  server_name: string;
  server_ip: string | null;
  /** The base of a /64, ending in `::`. */
  server_ipv6_net: string | null;
  product: string;
  dc: string | null;
  traffic: string;
  status: string;
  cancelled: boolean;
  paid_until: string | null;
  /** Shown by `/reset/{n}` alone. Null makes that call answer `RESET_NOT_AVAILABLE`. */
  operating_status: string | null;
}

/** The dedicated servers and the webservice user of the customer who owns every project. */
export class RobotAccount {
  user = '#ws+simulator';
  password = 'simulator';
  maintenance = false;
  /** Calls an hour. Both `/server` calls draw on one counter. */
  readonly limits = { server: 200, reset: 500 };
  private readonly servers = new Map<number, RobotServer>();
  private lastNumber = 1_000_000;

  constructor(private readonly allocator: Allocator) {}

  add(seed: Partial<RobotServer> = {}): RobotServer {
    const server: RobotServer = {
      server_number: ++this.lastNumber,
      server_name: '',
      server_ip: this.allocator.ipv4(),
      server_ipv6_net: this.allocator.ipv6Net(),
      product: 'AX41-NVMe',
      dc: 'FSN1-DC14',
      traffic: 'unlimited',
      status: 'ready',
      cancelled: false,
      paid_until: '2099-12-31',
      operating_status: 'running',
      ...seed,
    };
    if (this.servers.has(server.server_number)) throw new Error(`Robot server ${server.server_number} exists`);
    this.servers.set(server.server_number, server);
    return { ...server };
  }

  update(number: number, changes: Partial<Omit<RobotServer, 'server_number'>>): RobotServer {
    const server = this.servers.get(number);
    if (!server) throw new Error(`no Robot server ${number}`);
    return { ...Object.assign(server, changes) };
  }

  remove(number: number): void {
    if (!this.servers.delete(number)) throw new Error(`no Robot server ${number}`);
  }

  get(number: number): RobotServer | undefined {
    return structuredClone(this.servers.get(number));
  }

  list(): RobotServer[] {
    return structuredClone([...this.servers.values()]);
  }

  owns(address: string): boolean {
    return [...this.servers.values()].some(
      ({ server_ip: ipv4, server_ipv6_net: net }) =>
        ipv4 === address || (net !== null && contains(`${net}/64`, address)),
    );
  }
}
