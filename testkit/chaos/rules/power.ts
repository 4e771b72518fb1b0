// Fencing and repair: whose power Lotse may switch, and when a Node may get the out-of-service taint.
import type { LoggedRequest } from '../../../simulator/index.js';
import type { Node } from '../../stack/index.js';
import type { Member } from '../intent.js';
import { isReady } from '../machines.js';
import { describe, idIn, RACE_MS, Spells, type Court, type Rule } from './rule.js';

export const REPAIR_ANNOTATION = 'lotse/repair-state';
const MAX_ATTEMPTS = 2;
/** By which the watch may tell of a taint later than the simulator tells of the power-on that follows it. */
const WATCH_LAG_MS = 2000;

interface Power {
  /** When Lotse cut the power, as long as that gives it the right to power the server on. */
  cutAt?: number;
  /** Since the Node was last Ready. */
  cuts: number;
}

export function isFenced({ spec }: Node): boolean {
  return spec?.taints?.some(({ key }) => key === 'node.kubernetes.io/out-of-service') ?? false;
}

/** The server, if the request is about its power. */
export function serverIn(request: LoggedRequest): number | undefined {
  return request.method === 'POST' ? (idIn(request, 'servers') ?? idIn(request, 'reset')) : undefined;
}

export class PowerRule implements Rule {
  /** By server, for a server can outlast its Node. */
  private readonly servers = new Map<number, Power>();
  private readonly fenced = new Set<string | undefined>();
  private readonly present = new Spells<Member>();
  /** Ready, cordoned or being removed. */
  private readonly spared = new Spells<Member>();

  constructor(private readonly court: Court) {}

  look(): void {
    const { living, isChanging } = this.court.intent;
    const isSpared = ({ node, ready, cordoned, scalingDown }: Member): unknown =>
      node && ((ready && isReady(node)) || cordoned || scalingDown);
    this.present.update(living, !isChanging);
    this.spared.update(living.filter(isSpared), !isChanging);
    for (const member of living) {
      const power = this.powerOf(member);
      if (member.ready) power.cuts = 0;
      if (member.server === 'running') member.isOffByLotse = false;
      const isOver = member.node && !member.node.metadata?.annotations?.[REPAIR_ANNOTATION];
      if (isOver && member.server === 'running' && Date.now() - (power.cutAt ?? 0) > RACE_MS) power.cutAt = undefined;
    }
  }

  /** The server shows the effect already: a Cloud server that is not changing has had no use for the request. */
  judge(write: LoggedRequest): void {
    const member = this.court.intent.living.find(({ serverId }) => serverId === serverIn(write));
    if (!member) return;
    const action = (write.body as { type?: string } | undefined)?.type ?? write.path.split('/').at(-1);
    const isStart = action === 'poweron' || action === 'power';
    const isInVain = member.kind === 'cloud' ? member.server !== 'changing' : isStart && member.server === 'off';
    if (isInVain) this.object(write, member, `found the server of ${member.name} ${isStart ? 'on' : 'off'} already`);
    if (isStart) this.judgeStart(write, member, isInVain);
    else this.judgeCut(write, member);
  }

  hear(node: Node, notBefore: number): void {
    const uid = node.metadata?.uid;
    const isNew = isFenced(node) && !this.fenced.has(uid);
    this.fenced[isFenced(node) ? 'add' : 'delete'](uid);
    const member = this.court.intent.living.find((one) => one.uid === uid);
    if (!isNew || !member) return;
    this.court.witness('Node is fenced');
    if (member.server === 'off') return;
    const { offUntil = -Infinity, switchedAt = -Infinity } = member;
    const wasStartedByHand = Math.abs(offUntil - switchedAt) < 100;
    if (wasStartedByHand && offUntil > notBefore - RACE_MS) this.court.excuse('taints that a start by hand overtook');
    else if (offUntil < notBefore - WATCH_LAG_MS)
      this.court.report(`Node ${member.name} was fenced while its server ran`);
  }

  private judgeStart(write: LoggedRequest, member: Member, isInVain: boolean): void {
    const power = this.powerOf(member);
    if (power.cutAt === undefined && !isInVain)
      this.court.report(`${describe(write)} started the server of ${member.name}, which Lotse had not powered off`);
    power.cutAt = undefined;
  }

  private judgeCut(write: LoggedRequest, member: Member): void {
    const { intent, report } = this.court;
    const power = this.powerOf(member);
    const other = intent.living.find((one) => one !== member && one.isOffByLotse && one.server !== 'running');
    if (other) report(`${describe(write)} began a repair of ${member.name} while that of ${other.name} was under way`);
    if (this.spared.isSteady(member))
      report(`${describe(write)} cut the power of ${member.name}, which was Ready, cordoned or being removed`);
    if (++power.cuts > MAX_ATTEMPTS) report(`${describe(write)} was attempt ${power.cuts} to repair ${member.name}`);
    power.cutAt = Date.now();
    // If the request was meant for the Node that the server had before, nobody is left to finish that repair.
    member.isOffByLotse = this.present.isSteady(member);
  }

  private object(write: LoggedRequest, { switchedAt = -Infinity }: Member, finding: string): void {
    if (Date.now() - switchedAt < RACE_MS) this.court.excuse('power actions that a person overtook');
    else this.court.report(`${describe(write)} ${finding}`);
  }

  private powerOf({ serverId }: Member): Power {
    const power = this.servers.get(serverId) ?? { cuts: 0 };
    this.servers.set(serverId, power);
    return power;
  }
}
