// An address that clients have known outlasts its Service's use of it: for an hour after a change of type, for as long
// as `lotse/retain` says, and for as long as it has delete protection. No run lasts an hour.
import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import type { Exposure } from '../intent.js';
import { OWNER_LABEL, SERVICE_LABEL } from '../labels.js';
import { describe, idIn, Timeline, type Rule, type RuleContext } from './rule.js';

/** A load balancer or Floating IP that has an owner label. */
interface Owned {
  ip: string;
  owner: string;
}

export class Retention implements Rule {
  private owned: Owned[] = [];
  /** By UID. The intent forgets a Service once it is gone. */
  private readonly services = new Map<string | undefined, Exposure>();
  private readonly wasPublished = new Set<string>();
  /** The names of the Services that ask for no delete protection. */
  private readonly unprotected = new Timeline<string | undefined>();

  constructor(private readonly context: RuleContext) {}

  observe(balancers: LoadBalancer[]): void {
    const exposures = [...this.context.intent.exposures];
    this.owned = this.listOwned(balancers);
    for (const exposure of exposures) this.services.set(exposure.uid, exposure);
    for (const ip of exposures.flatMap(({ published }) => published)) this.wasPublished.add(ip);
    this.unprotected.update(exposures.flatMap(({ name, protect }) => (protect === false ? name : [])));
  }

  checkWrite(write: LoggedRequest, balancers: LoadBalancer[]): void {
    if (write.method === 'DELETE') this.checkDeletion(write, this.listOwned(balancers));
    const balancer = balancers.find(({ id }) => id === idIn(write, 'load_balancers'));
    const liftsProtection = write.path.endsWith('/change_protection') && balancer?.protection.delete === false;
    if (liftsProtection && !this.unprotected.recent.includes(balancer.labels[SERVICE_LABEL]))
      this.context.report(`${describe(write)} lifted a delete protection that was still asked for`);
  }

  private checkDeletion(write: LoggedRequest, left: Owned[]): void {
    // If the Service has another one left, this was the end of a move.
    const last = this.owned.find(({ owner }) => !left.some((one) => one.owner === owner));
    const exposure = last && this.wasPublished.has(last.ip) && this.services.get(last.owner);
    if (!exposure || exposure.state === 'exposed') return;
    const { name, state, leftAt = -Infinity, retain = state === 'internal' ? 'for an hour' : 0 } = exposure;
    if (typeof retain === 'string' || Date.now() < leftAt + retain)
      this.context.report(`${describe(write)} deleted ${last.ip}, which was to be kept for ${name}`);
  }

  private listOwned(balancers: LoadBalancer[]): Owned[] {
    const all = [
      ...balancers.map(({ public_net, labels }) => ({ ip: public_net.ipv4.ip ?? '', labels })),
      ...this.context.stack.sim.floatingIps.list(),
    ];
    return all.flatMap(({ ip, labels: { [OWNER_LABEL]: owner } }) => (owner ? { ip, owner } : []));
  }
}
