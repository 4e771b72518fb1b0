// What must hold at every moment. It shares no code with the controller: it compares the simulator and the API
// server with what the operations asked for.
import type { LoggedRequest } from '../../simulator/index.js';
import { isTainted, type Service, type Stack } from '../stack/index.js';
import type { Bystanders } from './bystanders.js';
import type { WallClock } from './clock.js';
import { providerIdOf, type Intent } from './intent.js';
import { watchNodes } from './node-watch.js';
import { Addresses } from './rules/addresses.js';
import { Drains } from './rules/drains.js';
import { Ownership } from './rules/ownership.js';
import { Pauses } from './rules/pauses.js';
import { Pools } from './rules/pools.js';
import { PowerRule } from './rules/power.js';
import { History } from './rules/record.js';
import { Removals } from './rules/removals.js';
import { Retention } from './rules/retention.js';
import { RobotLimits } from './rules/robot.js';
import { describe, type RuleContext, type Rule } from './rules/rule.js';
import { SourceRanges } from './rules/source-ranges.js';
import { Traffic } from './rules/traffic.js';
import { Tally } from './tally.js';

export class Checker implements RuleContext {
  readonly violations = new Set<string>();
  readonly excused = new Tally();
  readonly outcomes = new Tally();
  readonly history: History;
  private readonly power = new PowerRule(this);
  private readonly robot = new RobotLimits(this);
  private readonly rules: Rule[];

  constructor(
    readonly stack: Stack,
    readonly intent: Intent,
    readonly bystanders: Bystanders,
    clocks: WallClock[],
    readonly note: (line: string) => void,
  ) {
    this.history = new History(this, clocks);
    // Pools comes first, because it tells the intent of a server that Lotse has deleted.
    const rules = [Pools, Removals, Ownership, Retention, SourceRanges, Traffic, Drains, Pauses, Addresses];
    this.rules = [...rules.map((SomeRule) => new SomeRule(this)), this.power];
    this.observe();
    stack.sim.log.onEffect((write) => this.checkWrite(write));
  }

  readonly report = (violation: string): void => {
    if (!this.violations.has(violation)) this.note(`VIOLATION ${violation}`);
    this.violations.add(violation);
  };

  readonly excuse = (what: string): void => {
    this.note(`Excused: one of the ${what}`);
    this.excused.add(what);
  };

  readonly count = (what: string): void => {
    this.note(`Seen: ${what}`);
    this.outcomes.add(what);
  };

  watchTaints(until: AbortSignal): Promise<void> {
    return watchNodes(this.stack, (node, notBefore) => this.power.checkNode(node, notBefore), until);
  }

  /** To be called right after each change that is not Lotse's, or the next write would be blamed for it. */
  observe(): void {
    const balancers = this.stack.sim.loadBalancers.list();
    for (const rule of this.rules) rule.observe?.(balancers);
  }

  async whileTelling(tell: () => Promise<unknown>): Promise<void> {
    this.intent.isChanging = true;
    this.observe();
    await tell();
    this.intent.isChanging = false;
    this.observe();
  }

  async poll(): Promise<void> {
    this.robot.check();
    await Promise.all([this.checkNodes(), this.followServices()]).finally(() => this.observe());
  }

  private checkWrite(write: LoggedRequest): void {
    this.note(`Lotse: ${describe(write)} ${write.body === undefined ? '' : JSON.stringify(write.body)}`);
    const balancers = this.stack.sim.loadBalancers.list();
    for (const rule of this.rules) rule.checkWrite?.(write, balancers);
    for (const rule of this.rules) rule.observe?.(balancers);
  }

  /** A deletion and a provider ID both last, so a listing now and then misses neither. */
  private async checkNodes(): Promise<void> {
    const expected = [...this.intent.members].filter(({ uid }) => uid !== undefined);
    const nodes = await this.stack.kube.listNodes();
    for (const member of expected.filter((one) => this.intent.members.has(one))) {
      const node = nodes.find(({ metadata }) => metadata?.uid === member.uid);
      const providerId = node?.spec?.providerID ?? providerIdOf(member);
      if (providerId !== providerIdOf(member))
        this.report(`Node ${member.name} got ${providerId}, not ${providerIdOf(member)}`);
      if (!node && member.server !== 'gone') this.report(`Node ${member.name} was deleted while its server exists`);
      member.node = node;
      if (member.pool && node?.spec?.unschedulable) member.pool.wasCordoned = true;
      if (node) member.initialized = !isTainted(node);
      else this.intent.depart(member);
    }
    const { name, resourceVersion } = this.bystanders.node;
    if (!nodes.some(({ metadata }) => metadata?.name === name && metadata.resourceVersion === resourceVersion))
      this.report(`Node ${name}, which is another provider's, was changed or deleted`);
  }

  private async followServices(): Promise<void> {
    const { exposures } = this.intent;
    const expected = [...exposures].filter(({ uid }) => uid !== undefined);
    const services = await this.stack.kube.list<Service>('/api/v1/services');
    for (const exposure of expected) {
      const service = services.find(({ metadata }) => metadata?.uid === exposure.uid);
      const published = service?.status?.loadBalancer?.ingress?.flatMap(({ ip }) => ip ?? []) ?? [];
      if (published.join() !== exposure.published.join())
        Object.assign(exposure, { published, publishedAt: Date.now() });
      if (!service && exposure.state === 'deleted') exposures.delete(exposure);
    }
  }
}
