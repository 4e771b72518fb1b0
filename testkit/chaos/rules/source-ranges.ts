// Hetzner cannot enforce `loadBalancerSourceRanges`, so no new port is opened for a Service that has them.
import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import type { Exposure } from '../intent.js';
import { describe, Timeline, type Rule, type RuleContext } from './rule.js';

export class SourceRanges implements Rule {
  private readonly restricted = new Timeline<Exposure>();
  private balancers: LoadBalancer[] = [];

  constructor(private readonly context: RuleContext) {}

  observe(balancers: LoadBalancer[]): void {
    const { exposed, isChanging } = this.context.intent;
    this.balancers = balancers;
    this.restricted.update(
      exposed.filter(({ hasSourceRanges }) => hasSourceRanges),
      !isChanging,
    );
  }

  checkWrite(write: LoggedRequest, balancers: LoadBalancer[]): void {
    const { intent, report } = this.context;
    for (const balancer of balancers) {
      const open = this.balancers.find(({ id }) => id === balancer.id)?.services ?? [];
      const opened = balancer.services.find((one) => !open.some(({ listen_port }) => listen_port === one.listen_port));
      const user = opened && intent.usersOf(balancer).find((one) => this.restricted.isSteady(one));
      if (user) report(`${describe(write)} opened port ${opened.listen_port} of ${user.name}, which has source ranges`);
    }
  }
}
