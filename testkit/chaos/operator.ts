// Plays the cluster's users: performs operations, and lets the checker know while one is under way.
import { waitFor } from '../stack/index.js';
import { KubeError } from '../stack/kube-rest.js';
import type { Checker } from './checker.js';
import type { Begin, OperationContext } from './operations/operation.js';
import { Random } from './random.js';
import type { Replica } from './replicas.js';
import { PATIENCE_MS } from './settings.js';
import { Tally } from './tally.js';

export class Operator {
  readonly performed = new Tally();
  readonly context: OperationContext;

  constructor(
    private readonly checker: Checker,
    private readonly replicas: Replica[],
    seed: number,
    private readonly goesOn: () => boolean,
  ) {
    let serial = 0;
    this.context = {
      stack: checker.stack,
      intent: checker.intent,
      random: new Random(seed, 'operations'),
      serial: () => ++serial,
      resync: (id) => this.resync(id),
    };
  }

  /** False if there was nothing to do it to. */
  async perform(name: string, begin: Begin): Promise<boolean> {
    const { checker } = this;
    const step = begin(this.context);
    if (!step) return false;
    checker.note(`Operation: ${name}: ${step.about}`);
    this.performed.add(name);
    const tell = async (): Promise<boolean> => {
      await step.tell?.().catch((error: unknown) => {
        checker.note(`Operation refused: ${String(error)}`);
        throw error;
      });
      return true;
    };
    const patiently = { timeoutMs: PATIENCE_MS, intervalMs: 250 };
    const isOver = async (): Promise<boolean> => (await tell().catch(ignoreOutage)) || !this.goesOn();
    await checker.whileTelling(() => waitFor(`the API server to take "${name}"`, isOver, patiently));
    return true;
  }

  private async resync(workflowId: string): Promise<void> {
    const leader = this.replicas.find(({ leads }) => leads);
    await leader
      ?.askTemporal((client) => client.workflow.getHandle(workflowId).signal('resync'))
      .catch(() => undefined);
  }
}

/** An API server that is starting refuses for a while. Only a refusal of the request itself is a mistake of ours. */
export function ignoreOutage(error: unknown): false {
  if (error instanceof KubeError && [400, 422].includes(error.status) && !error.message.includes('allocat'))
    throw error;
  return false;
}
