// One chaos run from start to end: build a cluster, change it at random under faults, and see Lotse converge.
import { setTimeout as sleep } from 'node:timers/promises';
import { startStack } from '../stack/index.js';
import { addBystanders } from './bystanders.js';
import { Checker } from './checker.js';
import { Ending } from './ending.js';
import type { FaultKind } from './faults/fault.js';
import { faultKinds } from './faults/index.js';
import { FaultSchedule } from './faults/schedule.js';
import { Intent } from './intent.js';
import { followPower, reportReadiness } from './machines.js';
import { JOIN_TOKEN } from './operations/autoscaler.js';
import { calmingDown } from './operations/calm.js';
import { firstOperations, openingOperations, operations } from './operations/index.js';
import { ignoreOutage, Operator } from './operator.js';
import type { ChaosOptions, ChaosResult } from './options.js';
import { letLotseKeepUp } from './pace.js';
import { PoolKubelets } from './pool-kubelets.js';
import { Random } from './random.js';
import { Replica } from './replicas.js';
import { kindOf } from './rules/record.js';
import { AMPLE_BUDGET, PATIENCE_MS, stackOptions } from './settings.js';
import { Tally } from './tally.js';

export async function runChaos(options: ChaosOptions): Promise<ChaosResult> {
  const { embedded, entry, note = () => undefined } = options;
  const stack = await startStack(stackOptions(embedded, options.robotHourMs));
  const replicas: Replica[] = [];
  try {
    stack.sim.budget.set(AMPLE_BUDGET);
    const kinds = (options.kinds ?? faultKinds).filter(
      ({ temporal }) => temporal !== (embedded ? 'outside' : 'embedded'),
    );
    for (const name of kinds.some(({ isOutage }) => isOutage) ? ['first', 'second'] : ['only'])
      replicas.push(await Replica.create(stack, name, { entry }));
    const clocks = replicas.map(({ clock }) => clock);
    const checker = new Checker(stack, new Intent(), await addBystanders(stack), clocks, note);
    return await new Run(options, kinds, checker, replicas).play();
  } finally {
    await Promise.all(replicas.map((replica) => replica.retire()));
    await stack.stop();
  }
}

class Run {
  private readonly operator: Operator;
  private readonly faults: FaultSchedule;
  private readonly ending: Ending;

  constructor(
    private readonly options: ChaosOptions,
    private readonly kinds: FaultKind[],
    private readonly checker: Checker,
    private readonly replicas: Replica[],
  ) {
    const { stack, intent } = checker;
    this.operator = new Operator(checker, replicas, options.seed, this.goesOn);
    this.faults = new FaultSchedule({ stack, intent, checker, replicas, random: new Random(options.seed, 'faults') });
    this.ending = new Ending(checker, replicas, this.operator.context.resync, this.goesOn);
  }

  async play(): Promise<ChaosResult> {
    const { options, checker, operator, faults, ending } = this;
    for (const replica of this.replicas) void replica.supervise((log) => checker.report(`Lotse crashed:\n${log}`));
    followPower(faults.context);
    const over = new AbortController();
    const watching = Promise.all([this.watch(over.signal), checker.watchTaints(over.signal)]);
    let convergedAfterMs: number | undefined;
    try {
      for (const begin of firstOperations) await operator.perform('set-up', begin);
      operator.performed.clear();
      await ending.converge();

      await (options.script?.({
        ...faults.context,
        perform: (begin) => operator.perform('script', begin),
        converge: () => ending.converge(),
      }) ?? this.operateUnderFaults());
      await faults.stop();

      for (const begin of calmingDown(checker.intent)) await operator.perform('calming down', begin);
      convergedAfterMs = await ending.converge(options.patienceMs);
      await ending.expectSilence();
      await ending.auditHistory(options.embedded);
    } catch (error) {
      checker.report(`The run could not go on: ${String(error)}`);
    }
    over.abort();
    // A process that is half restarted would escape the teardown.
    await Promise.all([watching, faults.stop()]);
    return this.result(convergedAfterMs);
  }

  private readonly goesOn = (): boolean => {
    const { maxViolations = 1, signal } = this.options;
    return this.checker.violations.size < maxViolations && !signal?.aborted;
  };

  private async watch(until: AbortSignal): Promise<void> {
    const kubelets = new PoolKubelets(this.checker.stack, this.checker.intent);
    while (!until.aborted) {
      await this.checker
        .poll()
        .then(() => reportReadiness(this.checker))
        .then(() => kubelets.work())
        .catch(ignoreOutage);
      await sleep(400);
    }
  }

  private async operateUnderFaults(): Promise<void> {
    const { options, faults, operator } = this;
    const { limitMs = Infinity, operations: choices = operations } = options;
    const endAt = Date.now() + limitMs;
    faults.start(this.kinds, options.faults, limitMs);
    for (const begin of openingOperations) await operator.perform('opening', begin);
    while (this.goesOn() && !faults.isDone && Date.now() < endAt) {
      const { name, begin } = operator.context.random.weighted(choices);
      if (await operator.perform(name, begin)) await letLotseKeepUp(this.checker.stack.sim);
      if (Date.now() - faults.lastStruckAt > PATIENCE_MS) throw new Error('Lotse has stopped calling Hetzner');
    }
  }

  private result(convergedAfterMs: number | undefined): ChaosResult {
    const { checker } = this;
    const { log } = checker.stack.sim;
    const logs = this.replicas.map(({ process }) => process.output);
    if ([...logs, JSON.stringify(checker.history.entries)].some((text) => text.includes(JOIN_TOKEN)))
      checker.report('A boot script is in a log or in the history');
    return {
      faults: this.faults.struck,
      operations: this.operator.performed,
      writes: Tally.of(log.effects().map(kindOf)),
      outcomes: Tally.sum([checker.history.outcomes, checker.outcomes]),
      excused: checker.excused,
      violations: [...checker.violations],
      requests: log.requests().length,
      convergedAfterMs,
      logs,
    };
  }
}
