// Keeps a second cluster, or an observer beside a leader, out of a Temporal namespace: each would run the other's activities.
import { hostname } from 'node:os';
import {
  Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type WorkflowClientInterceptor,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { z } from 'zod';
import { isKubeError } from '../kube/api.js';
import type { Cluster } from '../kube/cluster.js';
import { Cached } from '../lib/cached.js';
import { ANY_AGE, monotonicNow } from '../lib/time.js';
import { quote } from '../plan/problem.js';
import type { Connections } from './connections.js';
import { promptly, succeeds } from './temporal-client.js';

/** The ID, type and task queue of a workflow that never runs. Any client may start one, and only one can win. */
const CLAIM = 'lotse-cluster';

/** UIDs that last as long as a cluster. A role may allow only one: HCCM's may not read the Namespace. */
const identitySchema = z.object({ kubeSystem: z.string().optional(), kubernetesService: z.string().optional() });
type Identity = z.infer<typeof identitySchema>;

/** The Service counts only without the Namespace, for the API server makes it anew if somebody deletes it. */
export function isOtherCluster(ours: Identity, theirs: Identity): boolean {
  const key = (['kubeSystem', 'kubernetesService'] as const).find((one) => ours[one] && theirs[one]);
  return key !== undefined && ours[key] !== theirs[key];
}

export class NamespaceClaim {
  /** Wakes no workflow until the namespace is known to be this cluster's, and has been prepared. */
  readonly client: Client;
  private readonly identity = new Cached(() => identify(this.connections.cluster));
  private readonly preparation: Cached<void>;
  private readonly checks = new Cached(() => this.claimOrExit());

  constructor(
    private readonly temporal: Client,
    private readonly connections: Connections,
    /** Runs once the namespace is this cluster's, until it has succeeded once. */
    prepare: (temporal: Client) => Promise<void>,
  ) {
    this.preparation = new Cached(() => prepare(temporal));
    const gate: WorkflowClientInterceptor = {
      signalWithStart: async (input, next) => {
        await this.checks.get(ANY_AGE);
        return next(input);
      },
    };
    this.client = new Client({
      ...temporal.options,
      connection: temporal.connection,
      interceptors: { workflow: [gate] },
    });
  }

  /** Claims the namespace if it is free, and ends the process if it is another cluster's. Throws if it cannot tell. */
  check(): Promise<void> {
    return this.checks.get(monotonicNow()).then(() => undefined);
  }

  private async claimOrExit(): Promise<true> {
    const refusal = await this.claim();
    if (refusal === undefined) return this.preparation.get(ANY_AGE).then(() => true);
    this.connections.log.fatal(refusal);
    process.exit(1);
  }

  private async claim(): Promise<string | undefined> {
    const { temporal } = this;
    const identity = await this.identity.get(ANY_AGE);
    const claim = await this.describe();
    const held = claim?.status.name === 'RUNNING' ? claim : undefined;
    if (held && isOtherCluster(identity, identitySchema.catch({}).parse(held.memo))) return this.refusalFor(held);
    const observes = this.connections.settings.controllers.observe !== undefined;
    if (held && (held.memo?.observes === true) === observes) return undefined;
    // A leader takes the claim from an observer, which then exits. An observer takes it only from one that has stopped.
    if (observes && (this.checks.last ? held : await this.hasWorker())) return this.refusalForObserver();
    if (held)
      await promptly(temporal, () =>
        temporal.workflow.getHandle(CLAIM, held.runId).terminate('LOTSE_MODE has changed'),
      );

    try {
      await promptly(temporal, () =>
        temporal.workflow.start(CLAIM, {
          workflowId: CLAIM,
          taskQueue: CLAIM,
          startDelay: '36500 days',
          memo: { ...identity, observes, host: hostname() },
          staticSummary: 'Never runs. Its memo says which cluster this namespace serves.',
        }),
      );
      return undefined;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return this.claim();
      throw error;
    }
  }

  private async describe(): Promise<WorkflowExecutionDescription | undefined> {
    try {
      return await promptly(this.temporal, () => this.temporal.workflow.getHandle(CLAIM).describe());
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  /** Only a worker can answer a query, and this process starts its own only once it has the claim. */
  private hasWorker(): Promise<boolean> {
    return succeeds(this.temporal, () => this.temporal.workflow.getHandle('sweep').query('status'));
  }

  private refusalForObserver(): string {
    const { namespace } = this.connections.settings.temporal;
    return `LOTSE_MODE is observe, but another Lotse works in the Temporal namespace ${quote(namespace)}: give the observer its own TEMPORAL_NAMESPACE or LOTSE_STATE_DIR`;
  }

  private refusalFor({ memo, startTime }: WorkflowExecutionDescription): string {
    const { address, namespace, embedded } = this.connections.settings.temporal;
    const owner = `another cluster, whose Lotse claimed it on ${quote(String(memo?.host))} at ${startTime.toISOString()}`;
    return address === undefined
      ? `LOTSE_STATE_DIR is ${quote(embedded.stateDir)}, which serves ${owner}: give each cluster its own. If that cluster is gone or this one replaces it, delete temporal.db* there`
      : `The Temporal namespace ${quote(namespace)} serves ${owner}: give each cluster its own TEMPORAL_NAMESPACE. If that cluster is gone or this one replaces it, run "temporal workflow terminate --workflow-id ${CLAIM}" in that namespace`;
  }
}

async function identify(cluster: Cluster): Promise<Identity> {
  const service = cluster.readService('default/kubernetes').catch((error: unknown) => {
    if (isKubeError(error, 403)) return undefined;
    throw error;
  });
  const [kubeSystem, kubernetes] = await Promise.all([cluster.id.get(ANY_AGE), service]);
  return { kubeSystem, kubernetesService: kubernetes?.uid };
}
