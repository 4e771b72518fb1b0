// The one table: each figure and its unit.
import { format } from 'prettier';
import { median } from './arena.js';
import type { Role } from './contender.js';

const rows = {
  oneNode: 'one Node until untainted, ms',
  untainted: '100 Nodes until untainted, s',
  routed: 'the same until routed, s',
  routeRequests: 'requests a route, look-ups included',
  peak: 'peak memory meanwhile, MB',
  hundred: '100 Nodes without routes, s',
  hundredMemory: 'memory just after that, MB',
  thousand: '1,000 Nodes without routes, s',
  thousandPeak: 'peak memory meanwhile, MB',
  balancer: 'a load balancer with 25 targets, s',
  balancerRequests: 'the same, requests',
  fewServices: '20 Services on 100 Nodes, s',
  fewServicesRequests: 'the same, requests',
  manyServices: '200 Services on 100 Nodes, s',
  manyServicesRequests: 'the same, requests',
  lateNode: 'a Node joins 20 load balancers, s †',
  lateNodeRequests: 'the same, requests †',
  failoverAtRest: 'a failover, s',
  failoverInBurst: 'the same while 500 Nodes join, s',
  targetAtRest: 'an excluded Node leaves its load balancer, s',
  targetInBurst: 'the same while 500 Nodes join, s',
  powerOnAtRest: 'a repair powers its server on, s',
  powerOnInBurst: 'the same while 500 Nodes join, s',
  leave: '500 Nodes leave, s',
  leaveRequests: 'the same, requests a Node',
  burstPeak: 'peak memory meanwhile, MB',
  smallPool: 'a pool of 10 fills, s',
  smallPoolRequests: 'the same, requests without polls of actions',
  largePool: 'a pool of 100 fills, s',
  largePoolRequests: 'the same, requests without polls of actions',
  requestsPerCreation: 'such requests for a server that is created',
  requestsPerRebuild: 'such requests for a server that is rebuilt',
  restartRequests: 'restart, requests †',
  restartWrites: 'restart, writes †',
  resume: 'work resumes after `kill -9`, s',
  idleRequests: 'idle, requests an hour †',
  idleCpu: 'idle, % of a core †',
  idleResident: 'idle, resident memory, MB †',
  idleAnonymous: 'of which anonymous, MB †',
  standby: 'a standby replica, resident memory, MB',
};

export type Figures = Partial<Record<keyof typeof rows, number>>;

export class Results {
  private readonly names = new Map<Role, string>();
  private readonly values = new Map<string, number[]>();

  add({ role, name }: { role: Role; name: string }, figures: Figures): void {
    this.names.set(role, name);
    for (const [figure, value] of Object.entries(figures))
      this.values.set(`${role} ${figure}`, [...(this.values.get(`${role} ${figure}`) ?? []), value]);
  }

  /** As docs/performance.md has it. */
  markdown(): Promise<string> {
    const lookup = (role: Role, figure: string): number => median(this.values.get(`${role} ${figure}`) ?? []);
    const roles = (['lotse', 'release', 'peer'] as const).filter((role) => this.names.has(role));
    const cell = (value: number): string => (Number.isNaN(value) ? '' : String(Number(value.toPrecision(3))));
    const heading = ['Work', ...roles.map((role) => this.names.get(role))];
    const body = Object.entries(rows)
      .filter(([figure]) => roles.some((role) => this.values.has(`${role} ${figure}`)))
      .map(([figure, label]) => [label, ...roles.map((role) => cell(lookup(role, figure)))]);
    const lines = [heading, heading.map(() => '-'), ...body].map((cells) => `| ${cells.join(' | ')} |`);
    return format(`${lines.join('\n')}\n\n† With 100 Nodes and 20 load balancers.`, { parser: 'markdown' });
  }
}
