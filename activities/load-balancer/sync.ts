import { Batcher } from '../../lib/batcher.js';
import { messageOf } from '../../lib/errors.js';
import { Locks } from '../../lib/locks.js';
import { metrics } from '../../lib/metrics.js';
import { pause, SECOND } from '../../lib/time.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { describeChange, isServiceChange } from '../../plan/load-balancer/changes.js';
import { planService } from '../../plan/load-balancer/plan.js';
import { wantsLoadBalancer, type Spec } from '../../plan/load-balancer/spec.js';
import { serverOf } from '../../plan/node/marks.js';
import type { LoadBalancerPolicy } from '../../plan/policy.js';
import { failed, stateOf, warning } from '../../plan/problem.js';
import type { Context } from '../context.js';
import { announce, reportProblems, subjectOf } from '../events.js';
import { emptyReport, type Report } from '../report.js';
import { Observer } from './observe.js';
import { Pass } from './pass.js';

/** A slow load balancer must not keep a Node from its next pass. Its queue goes on, and a sweep follows a restart. */
const NODE_PATIENCE = 10 * SECOND;

interface Request {
  targetsOnly: boolean;
  fresh: boolean;
  signal: AbortSignal;
}

/** One queue for each Service, whose next pass serves everyone waiting: a hundred Nodes share a few passes. */
export class LoadBalancerSync {
  private readonly observer: Observer;
  private readonly queues = new Map<string, { batcher: Batcher<Request, Report>; users: number }>();
  private readonly locks = new Locks();

  constructor(
    private readonly context: Context,
    policy: LoadBalancerPolicy,
  ) {
    this.observer = new Observer(context, policy);
  }

  /** Creates, updates or deletes the load balancer of a Service. */
  async service(key: string, fresh: boolean, signal: AbortSignal): Promise<Report> {
    await this.context.cluster.readService(key);
    return this.enqueue(key, { targetsOnly: false, fresh, signal });
  }

  /** Brings the targets of every load balancer in line with the Nodes. A failure is the Service's to retry, not the Node's. */
  async targets(nodeName: string, fresh: boolean, signal: AbortSignal): Promise<Report> {
    const keys = this.observer.world.specs.map(({ service }) => service.key);
    const results: (Report & { key: string })[] = [];
    const passes = keys.map(async (key) =>
      results.push({ key, ...(await this.enqueue(key, { targetsOnly: true, fresh, signal })) }),
    );
    const patience = new AbortController();
    await Promise.race([Promise.all(passes), pause(NODE_PATIENCE, patience.signal)]).finally(() => patience.abort());
    const isOwn = (text: string): boolean => text.includes(`(${nodeName})`);
    // A pass that many Nodes share is told in each Node's history only as far as it concerns that Node.
    const concerns = (text: string): boolean => isOwn(text) || (text.startsWith('remove') && !text.includes('('));
    return {
      changes: results.flatMap(({ key, changes }) => changes.filter(concerns).map((change) => `${key}: ${change}`)),
      problems: results.flatMap(({ key, problems }) =>
        problems
          .filter(({ message }) => isOwn(message))
          .map(({ reason, message }) => warning(reason, `${key}: ${message}`)),
      ),
    };
  }

  private async enqueue(key: string, request: Request): Promise<Report> {
    const queue = this.queues.get(key) ?? {
      batcher: new Batcher((requests: Request[]) => this.pass(key, requests)),
      users: 0,
    };
    this.queues.set(key, queue);
    queue.users++;
    try {
      return await queue.batcher.submit(request);
    } finally {
      if (--queue.users === 0) this.queues.delete(key);
    }
  }

  private async pass(key: string, requests: Request[]): Promise<Report> {
    const { context, observer } = this;
    const spec = observer.spec(key);
    if (!spec) return { ...emptyReport(), absent: true };
    const targetsOnly = requests.every((request) => request.targetsOnly);
    const isLeaving = !wantsLoadBalancer(spec.service, observer.policy);
    if (targetsOnly && isLeaving) return emptyReport();
    const { operation, failure, success } = wording[targetsOnly ? 'targets' : isLeaving ? 'release' : 'ensure'];
    metrics.operations.inc({ op: `hcloud/loadBalancers.${operation}` });

    const isAbandoned = (): boolean => requests.every(({ signal }) => signal.aborted);
    const pass = new Pass(context, observer, this.locks, spec, {
      targetsOnly,
      isAbandoned,
      fresh: requests.some(({ fresh }) => fresh),
    });
    if (context.cluster.nodes.all.some((node) => serverOf(node)?.kind === 'robot')) await context.robot?.snapshot();
    const problems = await pass.run().catch((error: unknown) => [failed(failure, messageOf(error))]);
    const changes = pass.done.filter(({ kind }) => kind !== 'note').map(describeChange);
    const hasFailed = stateOf(problems) === 'failed';

    const subject = subjectOf('Service', spec.service);
    if (!isAbandoned())
      await reportProblems(
        context,
        subject,
        targetsOnly ? problems.filter(({ reason }) => reason === failure) : problems,
      );
    const hasWritten = pass.done.some((change) => !isServiceChange(change) || change.kind === 'release');
    if (hasWritten && !hasFailed) await announce(context, subject, success, changes.slice(0, 10).join('; '));

    if (targetsOnly && hasFailed) context.wake(serviceWorkflowId(key), pass.refusals.length > 0 ? 'change' : 'drift');
    this.wakeThoseWithWork(spec, targetsOnly);
    return { changes, problems, absent: !hasFailed && !observer.spec(key) };
  }

  /** A pass can leave work that only a Service's own workflow does, such as its status. */
  private wakeThoseWithWork(before: Spec, includingItself: boolean): void {
    const { world } = this.observer;
    const { key } = before.service;
    const ids = [before, this.observer.spec(key)].flatMap((spec) => spec?.record.loadBalancer ?? []);
    for (const spec of world.specs) {
      const sharesName = before.options.shared !== undefined && spec.options.shared === before.options.shared;
      const isConcerned =
        spec.service.key === key ? includingItself : sharesName || ids.includes(spec.record.loadBalancer ?? 0);
      if (isConcerned && planService(spec, world).changes.length > 0)
        this.context.wake(serviceWorkflowId(spec.service.key), 'drift');
    }
  }
}

const wording = {
  ensure: { operation: 'EnsureLoadBalancer', failure: 'SyncLoadBalancerFailed', success: 'EnsuredLoadBalancer' },
  targets: { operation: 'UpdateLoadBalancer', failure: 'UpdateLoadBalancerFailed', success: 'UpdatedLoadBalancer' },
  release: {
    operation: 'EnsureLoadBalancerDeleted',
    failure: 'DeleteLoadBalancerFailed',
    success: 'DeletedLoadBalancer',
  },
};
