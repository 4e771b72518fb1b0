// Nothing is written for what is paused.
import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import type { Exposure, Member, TargetLike } from '../intent.js';
import { OWNER_LABEL } from '../labels.js';
import { addressesOf } from './addresses.js';
import { serverIn } from './power.js';
import { describe, idIn, Timeline, type RuleContext, type Rule } from './rule.js';

export class Pauses implements Rule {
  private readonly paused = new Timeline<Member | Exposure | 'cluster'>();
  private balancers: LoadBalancer[] = [];

  constructor(private readonly context: RuleContext) {}

  observe(balancers: LoadBalancer[]): void {
    const { members, exposures, isClusterPaused, isChanging } = this.context.intent;
    const objects = [...members, ...exposures].filter(({ paused }) => paused);
    this.paused.update([...objects, ...(isClusterPaused ? ['cluster' as const] : [])], !isChanging);
    this.balancers = balancers;
  }

  checkWrite(write: LoggedRequest): void {
    const { intent, report } = this.context;
    const body = (write.body ?? {}) as TargetLike & { destination?: string; labels?: Record<string, string> };
    const balancer = this.balancers.find(({ id }) => id === idIn(write, 'load_balancers'));
    const owner = (balancer ?? body).labels?.[OWNER_LABEL];
    const concerned = [
      ...(balancer ? intent.usersOf(balancer) : []),
      ...[...intent.exposures].filter(({ uid }) => owner !== undefined && uid === owner),
      ...intent.living.filter(
        (one) =>
          one === intent.memberBehind(body) || one.podCidr === body.destination || one.serverId === serverIn(write),
      ),
      ...addressesOf(this.context).flatMap(({ id, ip, user }) =>
        user && write.path.includes(`/${id ?? ip}`) ? user : [],
      ),
    ];
    for (const one of [...concerned, 'cluster' as const].filter((each) => this.paused.isSteady(each)))
      report(`${describe(write)} was sent while ${one === 'cluster' ? 'the cluster' : one.name} was paused`);
  }
}
