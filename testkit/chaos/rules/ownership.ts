// What is somebody else's is left alone, consent comes only from a person, and nothing is made twice.
import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import { ALLOW_LABEL, OWNER_LABEL, REPLACES_LABEL, SHARED_LABEL } from '../labels.js';
import { describe, idIn, type Rule, type RuleContext } from './rule.js';

const GUESTS_WORK = /\/(add_service|update_service|delete_service|add_target|remove_target)$/;

export class Ownership implements Rule {
  private consents: string;

  constructor(private readonly context: RuleContext) {
    this.consents = this.listConsents();
  }

  checkWrite(write: LoggedRequest, balancers: LoadBalancer[]): void {
    const { report } = this.context;
    if (this.isForeign(write)) report(`What is somebody else's was changed by ${describe(write)}`);
    const consents = this.listConsents();
    if (consents !== this.consents) report(`A label ${ALLOW_LABEL} was changed by ${describe(write)}`);
    this.consents = consents;
    this.checkDuplicates(balancers);
  }

  private listConsents(): string {
    const { loadBalancers, floatingIps } = this.context.stack.sim;
    const resources = [...loadBalancers.list(), ...floatingIps.list()];
    return resources.flatMap(({ id, labels }) => (ALLOW_LABEL in labels ? `${id} ${labels[ALLOW_LABEL]}` : [])).join();
  }

  private isForeign(write: LoggedRequest): boolean {
    const { loadBalancerId, installersId, certificateId, serverId, host } = this.context.bystanders;
    const balancer = idIn(write, 'load_balancers');
    return (
      balancer === loadBalancerId ||
      (balancer === host.id && !GUESTS_WORK.test(write.path)) ||
      (balancer === installersId && write.method === 'DELETE') ||
      idIn(write, 'servers') === serverId ||
      idIn(write, 'certificates') === certificateId
    );
  }

  /** Hetzner itself refuses a second route, listener or target. */
  private checkDuplicates(balancers: LoadBalancer[]): void {
    const isSecondOfMove = ({ labels }: LoadBalancer): boolean =>
      balancers.some(({ id }) => labels[REPLACES_LABEL] === String(id));
    const made = [
      ...balancers.flatMap((balancer) => {
        const owner = balancer.labels[SHARED_LABEL] ?? balancer.labels[OWNER_LABEL];
        return owner ? `${isSecondOfMove(balancer) ? 'new ' : ''}load balancers for ${owner}` : [];
      }),
      ...this.context.stack.sim.certificates
        .list()
        .map(({ labels, domain_names }) => `certificates for ${domain_names.join()} of ${labels[OWNER_LABEL]}`),
    ];
    const twice = made.find((one, index) => made.indexOf(one) !== index);
    if (twice) this.context.report(`There are two ${twice}`);
  }
}
