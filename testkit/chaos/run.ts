import { setTimeout as sleep } from 'node:timers/promises';
import { startStack, waitFor, type Stack, type StackOptions } from '../stack/index.js';
import { KubeError } from '../stack/kube-rest.js';
import { addBystanders } from './bystanders.js';
import { Checker } from './checker.js';
import { differences } from './convergence.js';
import { rareFaults, requestFaults, type FaultKind, type Stage } from './faults.js';
import { Havoc } from './havoc.js';
import { Intent } from './intent.js';
import { followPower, reportReadiness } from './machines.js';
import {
  autoscalerOperations,
  autoscalerValues,
  JOIN_TOKEN,
  deployAutoscaler,
  editBootScript,
  resizePool,
} from './operations/autoscaler.js';
import { calmingDown } from './operations/calm.js';
import { join, nodeOperations } from './operations/nodes.js';
import type { Begin, Operation, Scene } from './operations/operation.js';
import { createService, serviceOperations } from './operations/services.js';
import { outages, readHistory, workflowsRun } from './outages.js';
import { letLotseKeepUp } from './pace.js';
import { Random } from './random.js';
import { leaderOf, Replica } from './replicas.js';
import { kindOf } from './rules/record.js';
import { Tally } from './tally.js';

export const faultKinds = [...requestFaults, ...rareFaults, ...outages];
export const operations = [...nodeOperations, ...serviceOperations, ...autoscalerOperations];

export interface Director extends Stage {
  perform: (begin: Begin) => Promise<unknown>;
  converge: () => Promise<unknown>;
}

export interface ChaosOptions {
  seed: number;
  /** At least so many strike, and each kind at least once. */
  faults: number;
  /** The faults end after this long, however few have struck. */
  limitMs?: number;
  /** Between two operations, on a machine that has no time to spare. */
  longestGapMs?: number;
  /** How long Lotse may take to converge after the faults. */
  patienceMs?: number;
  /** The length of Robot's hour, for Lotse and the simulator alike. */
  robotHourMs?: number;
  /** Each replica runs its own Temporal. */
  embedded?: boolean;
  /** All by default. */
  kinds?: FaultKind[];
  operations?: Operation[];
  /** Plays on the converged cluster, in place of random operations and faults. */
  script?: (director: Director) => Promise<unknown>;
  /** The script to run as Lotse, in place of the one in dist/. */
  entry?: string;
  /** The run ends early once it has found so many. 1 by default. */
  maxViolations?: number;
  signal?: AbortSignal;
  /** Hears of each operation, fault, write and violation as it happens. */
  note?: (line: string) => void;
}

export interface ChaosResult {
  faults: Tally;
  operations: Tally;
  /** The requests that changed something. */
  writes: Tally;
  /** Roll-backs, moves, fencings and repairs. */
  outcomes: Tally;
  excused: Tally;
  violations: string[];
  requests: number;
  /** From the end of the last fault. Unset if Lotse did not converge. */
  convergedAfterMs?: number;
  /** Of each replica. */
  logs: string[];
}

/** Longer than the longest wait after a failure. */
const PATIENCE_MS = 6 * 60_000;

// Lotse's periods are shortened, so that minutes hold hours' worth of sweeps and Robot windows.
const stackOptions = ({ embedded, robotHourMs = 30_000 }: ChaosOptions): StackOptions => ({
  embedded,
  simulator: {
    latencyMs: 4,
    actionMs: (command) => (command.endsWith('_certificate') ? 500 : 20),
    healthSecondMs: 10,
    robotHourMs,
  },
  chartValues: { autoscaler: autoscalerValues, fence: { enabled: true }, repair: { enabled: true } },
  lotse: {
    env: {
      LOTSE_SWEEP_INTERVAL: '3s',
      HCLOUD_SERVER_CACHE_MAX_AGE: '2s',
      LOTSE_DIRECT_PATH_AFTER: '3s',
      LOTSE_KEEP_LAST_TARGETS: 'true',
      LOTSE_FENCE: 'true',
      LOTSE_FENCE_AFTER: '1s',
      LOTSE_REPAIR: 'true',
      LOTSE_REPAIR_AFTER: '2s',
      LOTSE_REPAIR_TIMEOUT: '6s',
      LOTSE_AUTOSCALER_CONFIGMAP: autoscalerValues.configMap,
      LOTSE_AUTOSCALER_DEPLOYMENT: autoscalerValues.deployment,
      ROBOT_ENABLED: 'true',
      ROBOT_USER: '#ws+simulator',
      ROBOT_PASSWORD: 'simulator',
      ROBOT_CACHE_TIMEOUT: '2s',
      ROBOT_RATE_LIMIT_WAIT_TIME: '2s',
      LOTSE_ROBOT_HOUR: `${robotHourMs}ms`,
    },
  },
});

/** Ends once Lotse has converged after the last fault and stayed silent, and its history has been checked. */
export async function runChaos(options: ChaosOptions): Promise<ChaosResult> {
  const { embedded, entry, note = () => undefined } = options;
  const stack = await startStack(stackOptions(options));
  const replicas: Replica[] = [];
  try {
    stack.sim.budget.set({ refillPerSecond: 400 });
    const kinds = (options.kinds ?? faultKinds).filter(
      ({ temporal }) => temporal !== (embedded ? 'outside' : 'embedded'),
    );
    for (const name of kinds.some(({ isOutage }) => isOutage) ? ['first', 'second'] : ['only'])
      replicas.push(await Replica.create(stack, name, entry));
    const checker = new Checker(stack, new Intent(), await addBystanders(stack), note);
    return await new Run(options, kinds, checker, replicas).play();
  } finally {
    await Promise.all(replicas.map((replica) => replica.retire()));
    await stack.stop();
  }
}

class Run {
  private readonly operations = new Tally();
  private readonly scene: Scene;
  private readonly havoc: Havoc;
  private readonly stack: Stack;
  private readonly ending = new AbortController();

  constructor(
    private readonly options: ChaosOptions,
    private readonly kinds: FaultKind[],
    private readonly checker: Checker,
    private readonly replicas: Replica[],
  ) {
    const { stack, intent } = checker;
    let serial = 0;
    this.stack = stack;
    this.scene = {
      stack,
      intent,
      random: new Random(options.seed, 'operations'),
      serial: () => ++serial,
      resync: (id) => this.resync(id),
    };
    this.havoc = new Havoc({ stack, intent, checker, replicas, random: new Random(options.seed, 'faults') });
  }

  async play(): Promise<ChaosResult> {
    const { checker, stack, replicas } = this;
    for (const replica of replicas) void replica.supervise((log) => checker.report(`Lotse crashed:\n${log}`));
    followPower(this.havoc.stage);
    const watching = Promise.all([this.watch(), checker.watchTaints(this.ending.signal)]);
    let convergedAfterMs: number | undefined;
    try {
      await this.populate();
      await this.converge();
      const perform = (begin: Begin): Promise<boolean> => this.perform('script', begin);
      await (this.options.script?.({ ...this.havoc.stage, perform, converge: () => this.converge() }) ??
        this.wreakHavoc());
      await this.havoc.stop();
      for (const begin of calmingDown(checker.intent)) await this.perform('calming down', begin);
      convergedAfterMs = await this.converge(this.options.patienceMs);
      await this.expectSilence();
      await this.auditHistory();
    } catch (error) {
      checker.report(`The run could not go on: ${String(error)}`);
    }
    this.ending.abort();
    // A process that is half restarted would escape the teardown.
    await Promise.all([watching, this.havoc.stop()]);

    const logs = replicas.map(({ process }) => process.output);
    if ([...logs, JSON.stringify(checker.history.all)].some((text) => text.includes(JOIN_TOKEN)))
      checker.report('A boot script is in a log or in the history');
    const outcomes = Tally.of(checker.history.all.flatMap(({ change }) => OUTCOME.exec(change)?.[0] ?? []));
    return {
      faults: this.havoc.struck,
      operations: this.operations,
      writes: Tally.of(stack.sim.log.effects().map(kindOf)),
      outcomes: Tally.sum([outcomes, checker.outcomes]),
      excused: checker.excused,
      violations: [...checker.violations],
      requests: stack.sim.log.requests().length,
      convergedAfterMs,
      logs,
    };
  }

  private get goesOn(): boolean {
    const { maxViolations = 1, signal } = this.options;
    return this.checker.violations.size < maxViolations && !signal?.aborted;
  }

  private async watch(): Promise<void> {
    while (!this.ending.signal.aborted) {
      await this.checker
        .poll()
        .then(() => reportReadiness(this.scene))
        .catch(ignoreOutage);
      await sleep(400);
    }
  }

  private async populate(): Promise<void> {
    const first: Begin[] = [
      ...(['cloud', 'robot'] as const).map(
        (kind) => (scene: Scene) => join(scene, kind, { permanent: true, side: 'left' }),
      ),
      ...(['left', 'right', 'right'] as const).map((side) => (scene: Scene) => join(scene, 'cloud', { side })),
      ...['web', 'api'].map((name) => (scene: Scene) => createService(scene, { name })),
      resizePool,
      editBootScript,
      deployAutoscaler,
    ];
    for (const begin of first) await this.perform('set-up', begin);
    this.operations.clear();
  }

  private async wreakHavoc(): Promise<void> {
    const { havoc, scene } = this;
    const { faults, limitMs = Infinity, operations: choices = operations } = this.options;
    const endAt = Date.now() + limitMs;
    havoc.start(this.kinds, faults, limitMs);
    while (this.goesOn && !havoc.isDone && Date.now() < endAt) {
      const { name, begin } = scene.random.weighted(choices);
      if (await this.perform(name, begin)) await letLotseKeepUp(this.stack.sim, this.options.longestGapMs);
      if (Date.now() - havoc.lastStruckAt > PATIENCE_MS) throw new Error('Lotse has stopped calling Hetzner');
    }
  }

  /** False if there was nothing to do it to. */
  private async perform(name: string, begin: Begin): Promise<boolean> {
    const { checker } = this;
    const step = begin(this.scene);
    if (!step) return false;
    checker.note(`Operation: ${name}: ${step.about}`);
    this.operations.add(name);
    const tell = async (): Promise<boolean> => {
      await step.tell?.().catch((error: unknown) => {
        checker.note(`Operation refused: ${String(error)}`);
        throw error;
      });
      return true;
    };
    const patiently = { timeoutMs: PATIENCE_MS, intervalMs: 250 };
    const isOver = async (): Promise<boolean> => (await tell().catch(ignoreOutage)) || !this.goesOn;
    await checker.whileTelling(() => waitFor(`the API server to take "${name}"`, isOver, patiently));
    return true;
  }

  private async resync(workflowId: string): Promise<void> {
    const leader = this.replicas.find(({ leads }) => leads);
    await leader
      ?.askTemporal((client) => client.workflow.getHandle(workflowId).signal('resync'))
      .catch(() => undefined);
  }

  /** How long it took, if it happened. */
  private async converge(patienceMs = PATIENCE_MS): Promise<number | undefined> {
    const { checker } = this;
    const startedAt = Date.now();
    for (let round = 1; this.goesOn; round++) {
      const left = await differences(checker, await leaderOf(this.replicas));
      if (left.length === 0) return Date.now() - startedAt;
      if (Date.now() - startedAt > patienceMs) throw new Error(`No convergence: ${left.join('; ')}`);
      if (round % 20 === 0) checker.note(`Waiting: ${JSON.stringify(left)}`);
      if (round % 8 === 0) await this.resyncThoseThatAsk();
      await sleep(250);
    }
    return undefined;
  }

  /** Only these three wait for a person. Any other resync could hide a workflow that has lost its way. */
  private async resyncThoseThatAsk(): Promise<void> {
    for (const { metadata, status } of await this.stack.kube.listServices()) {
      if (status?.conditions?.some(({ message }) => /was undone|could not issue|keeps moving/.test(message)))
        await this.resync(`service/default/${metadata?.name}`);
    }
  }

  /** A sweep that begins now has ended, and woken whatever it would, once another follows. */
  private async expectSilence(): Promise<void> {
    const { log } = this.stack.sim;
    const since = Date.now();
    const sweeps = (): number =>
      log.requests({
        path: '/servers',
        when: ({ time, query }) => time > since && query.sort !== undefined && query.page?.[0] === '1',
      }).length;
    await waitFor('two sweeps', () => !this.goesOn || sweeps() >= 2, { timeoutMs: PATIENCE_MS });
    if (!this.goesOn) return;
    for (const { method, path } of log.effects({ when: ({ time }) => time > since }))
      this.checker.report(`Lotse went on writing after it had converged: ${method} ${path}`);
  }

  /** The other replica's embedded Temporal has the rest, and tells it once that replica leads. */
  private async auditHistory(): Promise<void> {
    const { history } = this.checker;
    const { stage } = this.havoc;
    if (!this.goesOn) return;
    await readHistory(stage);
    if (this.options.embedded && this.replicas.length > 1 && !history.isWhole) {
      await (await leaderOf(this.replicas)).handOver(this.replicas);
      await workflowsRun(stage);
    }
    // An activity that lost its worker goes on record when it is tried again.
    for (let readings = 0; readings < 3 && !history.isWhole; readings++) {
      await sleep(2000);
      await readHistory(stage);
    }
    history.audit();
  }
}

const OUTCOME = /^(undo the (switch|move|edit|change of \w+)|publish the addresses|(end|give up|cancel) the repair)/;

/** An API server that is starting refuses for a while. Only a refusal of the request itself is a mistake of ours. */
function ignoreOutage(error: unknown): false {
  if (error instanceof KubeError && [400, 422].includes(error.status) && !error.message.includes('allocat'))
    throw error;
  return false;
}
