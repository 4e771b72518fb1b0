// Nothing that is wanted is removed, nothing is made twice, and what is somebody else's is left alone.
import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import { OWNER_LABEL, routeName, targetName } from '../intent.js';
import { describe, idIn, RACE_MS, type Court, type Rule } from './rule.js';

const SHARED_LABEL = 'lotse/shared';
export const REPLACES_LABEL = 'lotse/replaces';

interface Holding {
  isWanted: boolean;
  /** When it was last there without being wanted. */
  doomedAt: number;
}

export class Holdings implements Rule {
  private holdings = new Map<string, Holding>();

  constructor(private readonly court: Court) {}

  /** What the intent has just given up is doomed at once. What it asks for is protected once Kubernetes knows. */
  look(balancers: LoadBalancer[]): void {
    const entries = this.survey(balancers).map(([name, isAskedFor]): [string, Holding] => {
      const before = this.holdings.get(name);
      const wasDoomed = before?.isWanted === false;
      const isWanted = isAskedFor && !(wasDoomed && this.court.intent.isChanging);
      return [name, { isWanted, doomedAt: wasDoomed || !isWanted ? Date.now() : (before?.doomedAt ?? -Infinity) }];
    });
    this.holdings = new Map(entries);
  }

  judge(write: LoggedRequest, balancers: LoadBalancer[]): void {
    const { report, excuse } = this.court;
    const left = new Set(this.survey(balancers).map(([name]) => name));
    // What was on a load balancer goes with it.
    const deleted = write.method === 'DELETE' && idIn(write, 'load_balancers');
    for (const [name, { isWanted, doomedAt }] of this.holdings) {
      if (left.has(name) || !isWanted || (deleted && name !== `load balancer ${deleted}`)) continue;
      if (Date.now() - doomedAt < RACE_MS) excuse('removals of what had only just become wanted again');
      else report(`The live ${name} was removed by ${describe(write)}`);
    }
    if (this.isForeign(write)) report(`What is somebody else's was changed by ${describe(write)}`);
    this.checkTwins(balancers);
  }

  private isForeign(write: LoggedRequest): boolean {
    const { loadBalancerId, certificateId, host } = this.court.bystanders;
    const balancer = idIn(write, 'load_balancers');
    const isGuestsWork = /\/(add_service|update_service|delete_service|add_target|remove_target)$/.test(write.path);
    return (
      balancer === loadBalancerId ||
      (balancer === host.id && !isGuestsWork) ||
      idIn(write, 'certificates') === certificateId
    );
  }

  /** Hetzner itself refuses a second route, listener or target. */
  private checkTwins(balancers: LoadBalancer[]): void {
    const isSecondOfMove = ({ labels }: LoadBalancer): boolean =>
      balancers.some(({ id }) => labels[REPLACES_LABEL] === String(id));
    const made = [
      ...balancers.flatMap((balancer) => {
        const owner = balancer.labels[SHARED_LABEL] ?? balancer.labels[OWNER_LABEL];
        return owner ? `${isSecondOfMove(balancer) ? 'new ' : ''}load balancers for ${owner}` : [];
      }),
      ...this.court.stack.sim.certificates
        .list()
        .map(({ labels, domain_names }) => `certificates for ${domain_names.join()} of ${labels[OWNER_LABEL]}`),
    ];
    const twice = made.find((one, index) => made.indexOf(one) !== index);
    if (twice) this.court.report(`There are two ${twice}`);
  }

  /** Everything at Hetzner that Lotse could remove, and whether somebody wants it. */
  private survey(balancers: LoadBalancer[]): [string, boolean][] {
    const { stack, intent, bystanders } = this.court;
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
    const { intent, bystanders } = this.court;
    const users = intent.usersOf(balancer);
    const name = `load balancer ${balancer.id}`;
    const own = balancer.id === bystanders.host.id ? bystanders.host : { services: [], targets: [] };
    const destinations = [
      ...users.flatMap(({ ports }) => ports.map(({ nodePort }) => nodePort)),
      ...own.services.map(({ destination_port }) => destination_port),
    ];
    const targets = [...users.flatMap((user) => intent.targetsOf(user)), ...own.targets.map(targetName)];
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
