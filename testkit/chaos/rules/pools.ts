// A pool erases no server before its drain, touches only its own, and never has more than one server too many.
import type { LoggedRequest, Server } from '../../../simulator/index.js';
import type { Member } from '../intent.js';
import { NODE_GROUP_LABEL } from '../labels.js';
import { describe, idIn, RACE_MS, type Rule, type RuleContext } from './rule.js';

/** Those with the pool's label, but for the one that is another cluster's. */
export function serversOfPool({ stack, bystanders }: Pick<RuleContext, 'stack' | 'bystanders'>): Server[] {
  return stack.sim.servers.list().filter(({ id, labels }) => NODE_GROUP_LABEL in labels && id !== bystanders.serverId);
}

export class Pools implements Rule {
  /** The servers that Lotse has created. */
  private readonly created = new Set<number | undefined>();

  constructor(private readonly context: RuleContext) {}

  checkWrite(write: LoggedRequest): void {
    const id = idIn(write, 'servers');
    if (write.method === 'POST' && write.path === '/servers') this.checkCreation(write);
    if (id !== undefined && (write.method === 'DELETE' || write.path.endsWith('/rebuild')))
      this.checkErasure(write, id);
  }

  private checkErasure(write: LoggedRequest, id: number): void {
    const { intent, report } = this.context;
    const member = intent.living.find(({ serverId }) => serverId === id);
    if (!this.created.has(id)) report(`${describe(write)} erased a server that is not the pool's`);
    else if (member?.uid !== undefined) this.checkDrained(write, member);
    if (member && write.method === 'DELETE') this.markGone(member);
  }

  private checkCreation(write: LoggedRequest): void {
    const { intent, report } = this.context;
    const servers = serversOfPool(this.context);
    for (const { id } of servers) this.created.add(id);
    if (servers.length > intent.pool.min + 1)
      report(`${describe(write)} made server ${servers.length} of a pool of ${intent.pool.min}`);
  }

  private checkDrained(write: LoggedRequest, { name, pool, joinedAt = 0 }: Member): void {
    const { report, excuse, count } = this.context;
    if (pool?.wasCordoned && pool.isEmpty) count('a drained server is erased');
    else if (write.method === 'DELETE' && !pool?.wasCordoned && Date.now() - joinedAt < RACE_MS)
      excuse('deletions of a new server whose Node had only just registered');
    else report(`${describe(write)} erased the server of ${name} before it was drained`);
  }

  /** Its kubelet stops with it. */
  private markGone(member: Member): void {
    Object.assign(member, { server: 'gone', ready: false });
    if (member.uid === undefined) this.context.intent.depart(member);
  }
}
