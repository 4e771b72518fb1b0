// No route, load balancer, listener, target or certificate is removed while somebody wants it.
import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import { mayBeDrained, routeName, targetName } from '../intent.js';
import { OWNER_LABEL } from '../labels.js';
import { describe, idIn, RACE_MS, type RuleContext, type Rule } from './rule.js';

interface Resource {
  isWanted: boolean;
  /** When it was last there without being wanted. */
  unwantedAt: number;
}

export class Removals implements Rule {
  private resources = new Map<string, Resource>();

  constructor(private readonly context: RuleContext) {}

  /** What the intent has just given up may go at once. What it asks for is protected once Kubernetes knows. */
  observe(balancers: LoadBalancer[]): void {
    const entries = this.survey(balancers).map(([name, isAskedFor]): [string, Resource] => {
      const before = this.resources.get(name);
      const wasUnwanted = before?.isWanted === false;
      const isWanted = isAskedFor && !(wasUnwanted && this.context.intent.isChanging);
      return [
        name,
        { isWanted, unwantedAt: wasUnwanted || !isWanted ? Date.now() : (before?.unwantedAt ?? -Infinity) },
      ];
    });
    this.resources = new Map(entries);
  }

  checkWrite(write: LoggedRequest, balancers: LoadBalancer[]): void {
    const { report, excuse } = this.context;
    const left = new Set(this.survey(balancers).map(([name]) => name));
    // What was on a load balancer goes with it.
    const deleted = write.method === 'DELETE' && idIn(write, 'load_balancers');
    for (const [name, { isWanted, unwantedAt }] of this.resources) {
      if (left.has(name) || !isWanted || (deleted && name !== `load balancer ${deleted}`)) continue;
      if (Date.now() - unwantedAt < RACE_MS) excuse('removals of what had only just become wanted again');
      else report(`The live ${name} was removed by ${describe(write)}`);
    }
  }

  /** Everything at Hetzner that Lotse could remove, and whether somebody wants it. */
  private survey(balancers: LoadBalancer[]): [string, boolean][] {
    const { stack, intent, bystanders } = this.context;
    const wantedRoutes = [...intent.routes, ...bystanders.routes];
    const routes = stack.sim.networks.get(stack.network.id).routes.map(routeName);
    return [
      ...routes.map((route): [string, boolean] => [route, wantedRoutes.includes(route)]),
      ...stack.sim.certificates
        .list()
        .map(({ id, labels, domain_names }): [string, boolean] => [
          `certificate ${id}`,
          intent.exposed.some(({ uid, domain }) => uid === labels[OWNER_LABEL] && domain === domain_names.join()),
        ]),
      ...balancers.flatMap((balancer) => this.partsOf(balancer, balancers)),
    ];
  }

  private partsOf(balancer: LoadBalancer, all: LoadBalancer[]): [string, boolean][] {
    const { intent, bystanders } = this.context;
    const users = intent.usersOf(balancer);
    const name = `load balancer ${balancer.id}`;
    const own = balancer.id === bystanders.host.id ? bystanders.host : { services: [], targets: [] };
    const destinations = [
      ...users.flatMap(({ ports }) => ports.map(({ nodePort }) => nodePort)),
      ...own.services.map(({ destination_port }) => destination_port),
    ];
    // Until a new guest has a listener, the targets that another guest takes with it carry none of its traffic.
    const served = users.filter(
      ({ guest, nodePorts }) => !guest || balancer.services.some((one) => nodePorts.includes(one.destination_port)),
    );
    const targets = [
      ...served.flatMap((user) => intent.targetsOf(user, (member) => !mayBeDrained(member, user))),
      ...own.targets.map(targetName),
    ];
    // These two are left to the rule on traffic: which of the two in a move goes, and a target on trial.
    const isMoving = all.some(
      (other) => other !== balancer && intent.usersOf(other).some((one) => users.includes(one)),
    );
    const isSwitching = users.some(({ hasSwitched }) => hasSwitched);
    return [
      [name, users.length > 0 && !isMoving],
      ...balancer.services.map(({ listen_port, destination_port }): [string, boolean] => [
        `listener ${listen_port} of ${name}`,
        destinations.includes(destination_port),
      ]),
      ...balancer.targets.map((target): [string, boolean] => [
        `${targetName(target)} of ${name}`,
        targets.includes(targetName(target)) && (target.type === 'ip' || !isSwitching),
      ]),
    ];
  }
}
