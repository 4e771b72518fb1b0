// Floating and failover IPs: which may be deleted or moved, and where to.
import type { LoggedRequest } from '../../../simulator/index.js';
import type { Exposure, Member } from '../intent.js';
import { OWNER_LABEL } from '../labels.js';
import { isReady } from '../machines.js';
import { isUnderRepair } from './power.js';
import { checkUnpublished, describe, idIn, Timeline, type RuleContext, type Rule } from './rule.js';

export interface Address {
  /** Of a Floating IP. */
  id?: number;
  ip: string;
  holder?: number;
  /** The Service that asks for it. */
  user?: Exposure;
  /** The UID of the Service that Lotse bought it for. */
  owner?: string;
}

/** All but the one that is another's. */
export function addressesOf({
  stack: { sim },
  intent,
  bystanders,
}: Pick<RuleContext, 'stack' | 'intent' | 'bystanders'>): Address[] {
  const userOf = (kind: Exposure['address'], owner?: string): Exposure | undefined =>
    intent.exposed.find(({ address, uid }) => address === kind && (kind !== 'auto' || uid === owner));
  const floating = sim.floatingIps.list().filter(({ id }) => id !== bystanders.foreignAddressId);
  return [
    ...floating.map(({ id, ip, server, labels: { [OWNER_LABEL]: owner } }) => ({
      id,
      ip,
      holder: server ?? undefined,
      owner,
      user: userOf(owner ? 'auto' : 'named', owner),
    })),
    ...sim.robot.failovers
      .list()
      .map(({ ip }) => ({ ip, holder: sim.robot.failovers.holder(ip), user: userOf('failover') })),
  ];
}

/** By what its users have asked for. */
export function mayHold(member: Member, { address, side, announcer, announcedOn }: Exposure): boolean {
  const { kind, ready, cordoned, scalingDown } = member;
  if (announcer) return member.name === announcedOn;
  const isOfProduct = kind === (address === 'failover' ? 'robot' : 'cloud');
  return isOfProduct && ready && !cordoned && !scalingDown && member.side === (side ?? member.side);
}

export class Addresses implements Rule {
  private addresses: Address[] = [];
  private readonly wanted = new Timeline<string>();
  private readonly fit = new Timeline<string>();
  private readonly unfit = new Timeline<string>();

  constructor(private readonly context: RuleContext) {}

  observe(): void {
    const { living, isChanging } = this.context.intent;
    this.addresses = addressesOf(this.context);
    const [fit, unfit]: [string[], string[]] = [[], []];
    for (const { ip, user } of this.addresses) {
      for (const member of user ? living : []) {
        const { node, initialized, serverId } = member;
        // Kubernetes learns of a kubelet's state later than the intent does.
        if (!user || !node || !initialized || isReady(node) !== member.ready) continue;
        // Cilium and MetalLB may still name the Node that they chose for an earlier Service of this name.
        if (user.announcer && !user.announcedOn) continue;
        if (!mayHold(member, user)) unfit.push(`${ip} ${serverId}`);
        else if (!isUnderRepair(node) && !member.pool) fit.push(`${ip} ${serverId}`);
      }
    }
    this.fit.update(fit, !isChanging);
    this.unfit.update(unfit, !isChanging);
    this.wanted.update(
      this.addresses.flatMap(({ ip, user }) => (user ? ip : [])),
      !isChanging,
    );
  }

  checkWrite(write: LoggedRequest): void {
    const { report, bystanders } = this.context;
    const now = addressesOf(this.context);
    if (idIn(write, 'floating_ips') === bystanders.foreignAddressId)
      report(`An address that is another's was changed by ${describe(write)}`);
    const owners = now.flatMap(({ owner }) => owner ?? []);
    if (new Set(owners).size < owners.length) report(`A second address was bought by ${describe(write)}`);

    for (const before of this.addresses) {
      const { ip } = before;
      const after = now.find((one) => one.ip === ip);
      if (!after) this.checkDeletion(write, before);
      if (!after || after.holder === before.holder) continue;
      if (this.fit.isSteady(`${ip} ${before.holder}`))
        report(`${describe(write)} took ${ip} from a healthy holder, ${before.holder}`);
      if (this.unfit.isSteady(`${ip} ${after.holder}`))
        report(`${describe(write)} gave ${ip} to ${after.holder}, which is no candidate`);
    }
  }

  private checkDeletion(write: LoggedRequest, { ip, owner }: Address): void {
    if (!owner) this.context.report(`${describe(write)} deleted ${ip}, which Lotse did not make`);
    else if (this.wanted.isSteady(ip)) this.context.report(`The live address ${ip} was removed by ${describe(write)}`);
    else void checkUnpublished(this.context, owner, ip);
  }
}
