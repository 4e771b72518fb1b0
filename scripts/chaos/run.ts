import { setTimeout as sleep } from 'node:timers/promises';
import { startStack, waitFor, type Stack, type StackOptions } from '../stack/index.js';
import { KubeError } from '../stack/kube-rest.js';
import { addBystanders } from './bystanders.js';
import { Checker } from './checker.js';
import { differences, type Outlook } from './convergence.js';
import { deal, faultKinds, type FaultKind, type Stage } from './faults.js';
import { Intent } from './intent.js';
import { join, nodeOperations } from './node-operations.js';
import type { Operation, Scene } from './operation.js';
import { Random } from './random.js';
import { Replica } from './replicas.js';
import { createService, serviceOperations } from './service-operations.js';

export interface ChaosOptions {
  seed: number;
  faults: number;
  /** All by default. */
  kinds?: FaultKind[];
  /** The script to run as Lotse, in place of the one in dist/. */
  entry?: string;
  /** Hears of each operation, fault, write and violation as it happens. */
  note?: (line: string) => void;
}

export interface ChaosResult {
  /** How often each kind struck. */
  faults: Map<string, number>;
  operations: Map<string, number>;
  violations: string[];
  excusedRemovals: number;
  requests: number;
  writes: number;
  /** From the end of the last fault. Unset if Lotse did not converge. */
  convergedAfterMs?: number;
  /** Of each replica. */
  logs: string[];
}

const FAULTS_AT_ONCE = 8;
/** Longer than the longest wait after a failure. */
const PATIENCE_MS = 6 * 60_000;
const ROBOT_HOUR_MS = 30_000;

// Lotse's periods are shortened, so that minutes hold hours' worth of sweeps and Robot windows.
const stackOptions: StackOptions = {
  simulator: { latencyMs: 4, actionMs: 20, robotHourMs: ROBOT_HOUR_MS },
  lotse: {
    env: {
      LOTSE_SWEEP_INTERVAL: '5s',
      ROBOT_ENABLED: 'true',
      ROBOT_USER: '#ws+simulator',
      ROBOT_PASSWORD: 'simulator',
      ROBOT_CACHE_TIMEOUT: '2s',
      ROBOT_RATE_LIMIT_WAIT_TIME: '2s',
      LOTSE_ROBOT_HOUR: `${ROBOT_HOUR_MS}ms`,
    },
  },
};

/** Ends at the first violation, or once Lotse has converged after the last fault and stayed silent. */
export async function runChaos(options: ChaosOptions): Promise<ChaosResult> {
  const stack = await startStack(stackOptions);
  const replicas: Replica[] = [];
  try {
    stack.sim.budget.set({ refillPerSecond: 100 });
    replicas.push(await Replica.create(stack, options.entry), await Replica.create(stack, options.entry));
    const bystanders = await addBystanders(stack);
    const intent = new Intent();
    const checker = new Checker(stack, intent, bystanders, options.note ?? (() => undefined));
    return await new Run(options, { stack, intent, checker, bystanders }, replicas).play();
  } finally {
    await Promise.all(replicas.map((replica) => replica.retire()));
    await stack.stop();
  }
}

class Run {
  private readonly faults = new Map<string, number>();
  private readonly operations = new Map<string, number>();
  private readonly underWay = new Map<Promise<void>, FaultKind>();
  private readonly scene: Scene;
  private readonly stage: Stage;
  private readonly stack: Stack;
  private readonly checker: Checker;
  private lastStruckAt = Date.now();
  private isOver = false;

  constructor(
    private readonly options: ChaosOptions,
    private readonly outlook: Outlook,
    private readonly replicas: Replica[],
  ) {
    const { stack, intent, checker } = outlook;
    let serial = 0;
    this.stack = stack;
    this.checker = checker;
    this.scene = { stack, intent, random: new Random(options.seed, 'operations'), serial: () => ++serial };
    this.stage = { stack, intent, replicas, random: new Random(options.seed, 'faults') };
  }

  async play(): Promise<ChaosResult> {
    const { checker, stack } = this;
    for (const replica of this.replicas) void replica.supervise((log) => checker.report(`Lotse crashed:\n${log}`));
    const watching = this.watch();
    let convergedAfterMs: number | undefined;
    try {
      await this.populate();
      await this.converge();
      await this.wreakHavoc();
      convergedAfterMs = await this.converge();
      await this.expectSilence();
    } finally {
      this.isOver = true;
      // A process that is half restarted would escape the teardown.
      await Promise.all([watching, ...[...this.underWay].flatMap(([end, { isOutage }]) => (isOutage ? end : []))]);
    }
    return {
      faults: this.faults,
      operations: this.operations,
      violations: [...checker.violations],
      excusedRemovals: checker.excusedRemovals,
      requests: stack.sim.log.requests().length,
      writes: stack.sim.log.effects().length,
      convergedAfterMs,
      logs: this.replicas.map(({ process }) => process.output),
    };
  }

  private get isSound(): boolean {
    return this.checker.violations.size === 0;
  }

  private async watch(): Promise<void> {
    while (!this.isOver) {
      this.checker.checkRobot();
      await Promise.all([this.checker.checkNodes(), this.freeServiceNames()]).catch(ignoreOutage);
      await sleep(250);
    }
  }

  private async freeServiceNames(): Promise<void> {
    const { exposures } = this.scene.intent;
    for (const exposure of exposures) {
      if (exposure.state === 'deleted' && !(await this.stack.kube.getService(exposure.name)))
        exposures.delete(exposure);
    }
  }

  private async populate(): Promise<void> {
    const first = [
      ...(['cloud', 'robot'] as const).map((kind) => (scene: Scene) => join(scene, kind, { permanent: true })),
      ...Array.from({ length: 4 }, () => (scene: Scene) => join(scene, 'cloud')),
      createService,
      createService,
    ];
    for (const begin of first) await this.perform({ name: 'set-up', begin });
    this.operations.clear();
  }

  private async wreakHavoc(): Promise<void> {
    const { seed, faults, kinds = faultKinds } = this.options;
    const deck = deal(faults, kinds, new Random(seed, 'deck'));
    this.lastStruckAt = Date.now();
    while (this.isSound && deck.length + this.underWay.size > 0) {
      while (this.underWay.size < FAULTS_AT_ONCE) {
        const isInOutage = [...this.underWay.values()].some(({ isOutage }) => isOutage);
        const next = deck.findIndex(({ isOutage }) => !(isOutage && isInOutage));
        if (next < 0) break;
        for (const kind of deck.splice(next, 1)) this.launch(kind);
      }
      while (!(await this.perform(this.scene.random.weighted([...nodeOperations, ...serviceOperations]))));
      await this.letLotseStart();
      if (Date.now() - this.lastStruckAt > PATIENCE_MS) this.checker.report('Lotse has stopped calling Hetzner');
    }
  }

  /** Operations that outran Lotse would cancel out, and leave the faults few writes to strike. */
  private async letLotseStart(): Promise<void> {
    const { log } = this.stack.sim;
    const [before, startedAt] = [log.requests().length, Date.now()];
    do await sleep(200);
    while (log.requests().length < before + 4 && Date.now() - startedAt < 2000);
  }

  private launch(kind: FaultKind): void {
    if (kind.isOutage) this.options.note?.(`Outage begins: ${kind.name}`);
    const end: Promise<void> = kind
      .strike(this.stage)
      .then(() => {
        this.options.note?.(`Fault over: ${kind.name}`);
        this.lastStruckAt = Date.now();
        count(this.faults, kind.name);
      })
      .catch((error: unknown) => this.checker.report(`The fault "${kind.name}" did not end: ${String(error)}`))
      .finally(() => this.underWay.delete(end));
    this.underWay.set(end, kind);
  }

  /** False if there was nothing to do it to. */
  private async perform({ name, begin }: Omit<Operation, 'weight'>): Promise<boolean> {
    const step = begin(this.scene);
    if (!step) return false;
    this.options.note?.(`Operation: ${name}: ${step.about}`);
    count(this.operations, name);
    const tell = async (): Promise<boolean> => {
      await step.tell?.().catch((error: unknown) => {
        this.options.note?.(`Operation refused: ${String(error)}`);
        throw error;
      });
      return true;
    };
    const patiently = { timeoutMs: PATIENCE_MS, intervalMs: 250 };
    const isOver = async (): Promise<boolean> => (await tell().catch(ignoreOutage)) || !this.isSound;
    await this.checker.whileTelling(() => waitFor(`the API server to take "${name}"`, isOver, patiently));
    return true;
  }

  /** How long it took, if it happened. */
  private async converge(): Promise<number | undefined> {
    const startedAt = Date.now();
    while (this.isSound) {
      const left = await differences(this.outlook);
      if (left.length === 0) return Date.now() - startedAt;
      if (Date.now() - startedAt > PATIENCE_MS) for (const one of left) this.checker.report(`No convergence: ${one}`);
      if (Date.now() - startedAt > 30_000) this.options.note?.(`Waiting: ${left.join('; ')}`);
      await sleep(500);
    }
    return undefined;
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
    await waitFor('two sweeps', () => !this.isSound || sweeps() >= 2, { timeoutMs: PATIENCE_MS, intervalMs: 250 });
    if (!this.isSound) return;
    for (const { method, path } of log.effects({ when: ({ time }) => time > since }))
      this.checker.report(`Lotse went on writing after it had converged: ${method} ${path}`);
  }
}

function count(counts: Map<string, number>, name: string): void {
  counts.set(name, (counts.get(name) ?? 0) + 1);
}

/** An API server that is starting refuses for a while. Only a refusal of the request itself is a mistake of ours. */
function ignoreOutage(error: unknown): false {
  if (error instanceof KubeError && [400, 422].includes(error.status) && !error.message.includes('allocat'))
    throw error;
  return false;
}
