// Fencing and repair: whose power Lotse may switch, and when a Node may get the out-of-service taint.
import type { LoggedRequest } from '../../../simulator/index.js';
import type { Node } from '../../stack/index.js';
import type { Member } from '../intent.js';
import { isReady } from '../machines.js';
import { REPAIR_AFTER_MS } from '../settings.js';
import { describe, idIn, RACE_MS, Timeline, type RuleContext, type Rule } from './rule.js';

export const REPAIR_ANNOTATION = 'lotse/repair-state';
const MAX_ATTEMPTS = 2;
/** By which the watch may tell of a taint later than the simulator tells of the power-on that follows it. */
const WATCH_LAG_MS = 2000;

interface Power {
  /** When Lotse cut the power, as long as that gives it the right to power the server on. */
  cutAt?: number;
  /** Since the Node last stayed Ready for a while. */
  cuts: number;
  /** The UID of the Node that `cuts` counts for. */
  uid?: string;
  /** The last time at which Lotse must have known the Node to be Ready. */
  readyAt?: number;
}

export function isFenced({ spec }: Node): boolean {
  return spec?.taints?.some(({ key }) => key === 'node.kubernetes.io/out-of-service') ?? false;
}

/** The note stays for a while after a repair, with one of these phases. */
export function isUnderRepair({ metadata }: Node): boolean {
  const { phase = 'running' } = JSON.parse(metadata?.annotations?.[REPAIR_ANNOTATION] ?? '{}') as { phase?: string };
  return !['off', 'running', 'recovered'].includes(phase);
}

/** The server, if the request is about its power. */
export function serverIn(request: LoggedRequest): number | undefined {
  if (request.method !== 'POST') return undefined;
  return /\/power(on|off)$/.test(request.path) ? idIn(request, 'servers') : idIn(request, 'reset');
}

export class PowerRule implements Rule {
  /** By server, for a server can outlast its Node. */
  private readonly servers = new Map<number, Power>();
  private readonly fenced = new Set<string | undefined>();
  private readonly present = new Timeline<Member>();
  private readonly ready = new Timeline<Member>();
  /** Ready, cordoned or being removed. */
  private readonly spared = new Timeline<Member>();

  constructor(private readonly context: RuleContext) {}

  observe(): void {
    const { living, isChanging } = this.context.intent;
    const isSpared = ({ node, ready, cordoned, scalingDown }: Member): unknown =>
      node && ((ready && isReady(node)) || cordoned || scalingDown);
    this.present.update(living, !isChanging);
    this.spared.update(living.filter(isSpared), !isChanging);
    this.ready.update(living.filter(({ node }) => node && isReady(node)));
    for (const member of living) {
      const power = this.powerOf(member);
      if (this.ready.isSteady(member) || power.uid !== member.uid) Object.assign(power, { cuts: 0, uid: member.uid });
      if (this.ready.isSteady(member) && member.ready) power.readyAt = Date.now();
      if (member.server === 'running') member.isOffByLotse = false;
      const isOver = member.node && !isUnderRepair(member.node);
      if (isOver && member.server === 'running' && Date.now() - (power.cutAt ?? 0) > RACE_MS) power.cutAt = undefined;
    }
  }

  /** The server shows the effect already: a Cloud server that is not changing has had no use for the request. */
  checkWrite(write: LoggedRequest): void {
    const member = this.context.intent.living.find(({ serverId }) => serverId === serverIn(write));
    if (!member) return;
    const action = (write.body as { type?: string } | undefined)?.type ?? write.path.split('/').at(-1);
    const isStart = action === 'poweron' || action === 'power';
    const isInVain = member.kind === 'cloud' ? member.server !== 'changing' : isStart && member.server === 'off';
    if (isInVain)
      this.reportUnlessOvertaken(write, member, `found the server of ${member.name} ${isStart ? 'on' : 'off'} already`);
    if (isStart) this.checkStart(write, member, isInVain);
    else this.checkCut(write, member);
  }

  checkNode(node: Node, notBefore: number): void {
    const uid = node.metadata?.uid;
    const isNew = isFenced(node) && !this.fenced.has(uid);
    this.fenced[isFenced(node) ? 'add' : 'delete'](uid);
    const member = this.context.intent.living.find((one) => one.uid === uid);
    if (!isNew || !member) return;
    this.context.count('Node is fenced');
    if (member.server === 'off') return;
    const { offUntil = -Infinity, switchedAt = -Infinity } = member;
    const wasStartedByHand = Math.abs(offUntil - switchedAt) < 100;
    if (wasStartedByHand && offUntil > notBefore - RACE_MS) this.context.excuse('taints that a start by hand overtook');
    else if (offUntil < notBefore - WATCH_LAG_MS)
      this.context.report(`Node ${member.name} was fenced while its server ran`);
  }

  private checkStart(write: LoggedRequest, member: Member, isInVain: boolean): void {
    const power = this.powerOf(member);
    if (power.cutAt === undefined && !isInVain)
      this.context.report(`${describe(write)} started the server of ${member.name}, which Lotse had not powered off`);
    power.cutAt = undefined;
  }

  private checkCut(write: LoggedRequest, member: Member): void {
    const { intent, report } = this.context;
    const power = this.powerOf(member);
    const other = intent.living.find((one) => one !== member && one.isOffByLotse && one.server !== 'running');
    if (other) report(`${describe(write)} began a repair of ${member.name} while that of ${other.name} was under way`);
    if (this.spared.isSteady(member))
      report(`${describe(write)} cut the power of ${member.name}, which was Ready, cordoned or being removed`);
    else if (Date.now() - (power.readyAt ?? -Infinity) < REPAIR_AFTER_MS)
      report(`${describe(write)} cut the power of ${member.name}, which had only just been Ready`);
    if (++power.cuts > MAX_ATTEMPTS) report(`${describe(write)} was attempt ${power.cuts} to repair ${member.name}`);
    power.cutAt = Date.now();
    // If the request was meant for the Node that the server had before, nobody is left to finish that repair.
    member.isOffByLotse = this.present.isSteady(member);
  }

  private reportUnlessOvertaken(write: LoggedRequest, { switchedAt = -Infinity }: Member, finding: string): void {
    if (Date.now() - switchedAt < RACE_MS) this.context.excuse('power actions that a person overtook');
    else this.context.report(`${describe(write)} ${finding}`);
  }

  private powerOf({ serverId }: Member): Power {
    const power = this.servers.get(serverId) ?? { cuts: 0 };
    this.servers.set(serverId, power);
    return power;
  }
}
