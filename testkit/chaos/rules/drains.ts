// Taking out the targets of Nodes that cannot serve never leaves a port with fewer than half of the targets that served.
import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import { mayBeDrained, targetName, type Exposure, type Member, type TargetLike } from '../intent.js';
import { describe, idIn, Timeline, type Rule, type RuleContext } from './rule.js';

/** After five minutes, pods count as having moved for good. */
const COUNTS_FOR_MS = 4 * 60_000;

/** A healthy target that Lotse has taken out, and that is expected back but has had no reason to come yet. */
interface Drained {
  balancer: number;
  port: number;
  member: Member;
  at: number;
  /** How many targets were healthy just before, this one included. */
  served: number;
}

export class Drains implements Rule {
  /** Oldest first. */
  private drained: Drained[] = [];
  private readonly healthy = new Timeline<string>();
  /** Pairs of a load balancer and a server that its Service selects. */
  private readonly selected = new Timeline<string>();

  constructor(private readonly context: RuleContext) {}

  observe(balancers: LoadBalancer[]): void {
    const { intent } = this.context;
    this.healthy.update(balancers.flatMap(healthyKeys));
    const selected = balancers.flatMap((balancer) => {
      const user = this.userOf(balancer);
      const members = intent.living.filter((member) => user && intent.selects(user, member));
      return members.map(({ serverId }) => `${balancer.id} ${serverId}`);
    });
    this.selected.update(selected, !intent.isChanging);
    this.drained = this.drained.filter(({ balancer: id, port, member, at }) => {
      const balancer = balancers.find((one) => one.id === id);
      const user = balancer && this.userOf(balancer);
      return (
        user?.ports.some((one) => one.port === port) &&
        mayBeDrained(member, user) &&
        !member.scalingDown &&
        !member.pool &&
        this.selected.holds(`${id} ${member.serverId}`) &&
        !balancer?.targets.some((target) => intent.memberBehind(target) === member) &&
        Date.now() - at < COUNTS_FOR_MS
      );
    });
  }

  checkWrite(write: LoggedRequest, balancers: LoadBalancer[]): void {
    const balancer = balancers.find(({ id }) => id === idIn(write, 'load_balancers'));
    if (!balancer || !write.path.endsWith('/remove_target')) return;
    const member = this.context.intent.memberBehind(write.body as TargetLike);
    const isDrain = member && this.selected.isSteady(`${balancer.id} ${member.serverId}`);
    for (const { listen_port: port } of balancer.services) {
      const key = keyOf(balancer, port, write.body as TargetLike);
      if (isDrain && this.healthy.isSteady(key)) this.checkPort(write, balancer, port, member);
      this.healthy.forget(key);
    }
  }

  private checkPort(write: LoggedRequest, { id }: LoadBalancer, port: number, member: Member): void {
    // Lotse may have seen any recent state of health, so each count is the one that is in its favour.
    const seenHealthy = this.healthy.recent.filter((key) => key.startsWith(`${id}:${port} `));
    const healthy = seenHealthy.filter((key) => this.healthy.isSteady(key)).length;
    const left = seenHealthy.length - 1;
    // A target that has failed or been deselected since is not Lotse's doing, and no longer counts as having served.
    const earlier = this.drained.filter((one) => one.balancer === id && one.port === port).reverse();
    const served = Math.max(healthy, ...earlier.map((one, later) => Math.min(one.served, healthy + later + 1)));

    this.drained.push({ balancer: id, port, member, at: Date.now(), served: healthy });
    this.context.count('a port loses the target of a Node that cannot serve');
    if (left < served / 2)
      this.context.report(`${describe(write)} left port ${port} with ${left} of the ${served} targets that served`);
  }

  /** A switch of targets removes them too, and is left to the rule on the last healthy target. */
  private userOf(balancer: LoadBalancer): Exposure | undefined {
    const [user, other] = this.context.intent.usersOf(balancer);
    return other || user?.hasSwitched || user?.guest || user?.shared ? undefined : user;
  }
}

function healthyKeys(balancer: LoadBalancer): string[] {
  return balancer.targets.flatMap((target) =>
    (target.health_status ?? []).flatMap(({ status, listen_port }) =>
      status === 'healthy' ? keyOf(balancer, listen_port, target) : [],
    ),
  );
}

/** A request to remove a target does not say whether that is private. */
function keyOf({ id }: LoadBalancer, port: number, { server, ip }: TargetLike): string {
  return `${id}:${port} ${targetName({ server, ip })}`;
}
