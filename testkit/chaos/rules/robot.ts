// Robot's limits on calls and on failed logins hold.
import type { RuleContext } from './rule.js';

export class RobotLimits {
  private wasBlocked = false;

  constructor(private readonly context: RuleContext) {}

  check(): void {
    const { sim } = this.context.stack;
    const calls = sim.log.requests({ api: 'robot' });
    if (calls.some(({ status, faults }) => status === 403 && faults.length === 0))
      this.context.report("Robot's hourly limit was crossed");

    const isBlocked = sim.robotBlocked();
    if (isBlocked && !this.wasBlocked) {
      const sinceAccepted = calls.slice(calls.findLastIndex(({ status }) => status === 200) + 1);
      const [first, second] = sinceAccepted.filter(({ status }) => status === 401);
      if (first?.dropped && second?.dropped)
        this.context.excuse('blocks by Robot after two refusals that were both lost');
      else this.context.report('Robot blocked the address after three failed logins');
    }
    this.wasBlocked = isBlocked;
  }
}
