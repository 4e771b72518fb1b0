// Floating and failover IPs: which may be deleted or moved, and where to.
import type { LoggedRequest } from '../../../simulator/index.js';
import { OWNER_LABEL, type Exposure, type Member } from '../intent.js';
import { isReady } from '../machines.js';
import { REPAIR_ANNOTATION } from './power.js';
import { checkUnpublished, describe, idIn, Spells, type Court, type Rule } from './rule.js';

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
}: Pick<Court, 'stack' | 'intent' | 'bystanders'>): Address[] {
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
export function mayHold(member: Member, { address, side }: Exposure): boolean {
  const { kind, ready, cordoned, scalingDown } = member;
  const isOfProduct = kind === (address === 'failover' ? 'robot' : 'cloud');
  return isOfProduct && ready && !cordoned && !scalingDown && member.side === (side ?? member.side);
}

export class Addresses implements Rule {
  private addresses: Address[] = [];
  private readonly wanted = new Spells<string>();
  private readonly fit = new Spells<string>();
  private readonly unfit = new Spells<string>();

  constructor(private readonly court: Court) {}

  look(): void {
    const { living, isChanging } = this.court.intent;
    this.addresses = addressesOf(this.court);
    const [fit, unfit]: [string[], string[]] = [[], []];
    for (const { ip, user } of this.addresses) {
      for (const member of user ? living : []) {
        const { node, initialized, serverId } = member;
        // Kubernetes learns of a kubelet's state later than the intent does.
        if (!user || !node || !initialized || isReady(node) !== member.ready) continue;
        if (!mayHold(member, user)) unfit.push(`${ip} ${serverId}`);
        else if (!node.metadata?.annotations?.[REPAIR_ANNOTATION]) fit.push(`${ip} ${serverId}`);
      }
    }
    this.fit.update(fit, !isChanging);
    this.unfit.update(unfit, !isChanging);
    this.wanted.update(
      this.addresses.flatMap(({ ip, user }) => (user ? ip : [])),
      !isChanging,
    );
  }

  judge(write: LoggedRequest): void {
    const { report, bystanders } = this.court;
    const now = addressesOf(this.court);
    if (idIn(write, 'floating_ips') === bystanders.foreignAddressId)
      report(`An address that is another's was changed by ${describe(write)}`);
    const owners = now.flatMap(({ owner }) => owner ?? []);
    if (new Set(owners).size < owners.length) report(`A second address was bought by ${describe(write)}`);

    for (const before of this.addresses) {
      const { ip } = before;
      const after = now.find((one) => one.ip === ip);
      if (!after) this.judgeDeletion(write, before);
      if (!after || after.holder === before.holder) continue;
      if (this.fit.isSteady(`${ip} ${before.holder}`))
        report(`${describe(write)} took ${ip} from a healthy holder, ${before.holder}`);
      if (this.unfit.isSteady(`${ip} ${after.holder}`))
        report(`${describe(write)} gave ${ip} to ${after.holder}, which is no candidate`);
    }
  }

  private judgeDeletion(write: LoggedRequest, { ip, owner }: Address): void {
    if (!owner) this.court.report(`${describe(write)} deleted ${ip}, which Lotse did not make`);
    else if (this.wanted.isSteady(ip)) this.court.report(`The live address ${ip} was removed by ${describe(write)}`);
    else void checkUnpublished(this.court, owner, ip);
  }
}
