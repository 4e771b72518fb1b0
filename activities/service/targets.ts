// A Node's share of the load balancers: its own target in each.
import { Batcher } from '../../lib/batcher.js';
import { DRIFT } from '../../lib/causes.js';
import { metrics } from '../../lib/metrics.js';
import { ANY_AGE } from '../../lib/time.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { isPause } from '../../plan/pause.js';
import type { Problem } from '../../plan/problem.js';
import type { Change } from '../../plan/service/changes.js';
import { targetKeysOf } from '../../plan/service/load-balancer/roster.js';
import { planTargetsUnlessPaused } from '../../plan/service/pause.js';
import { firstLook, planService } from '../../plan/service/plan.js';
import { isDraining } from '../../plan/service/record.js';
import { hasOnlyAddresses, wantsLoadBalancer, type Spec } from '../../plan/service/spec.js';
import type { ServiceSteps, TargetOwner } from '../../plan/service/steps.js';
import { isReady } from '../../plan/step.js';
import type { Workflows } from '../activity.js';
import { oldestUsable, type Context } from '../context.js';
import { announce, reportProblems, subjectOf } from '../events.js';
import { emptyReport, type Reading, type Report, type StepRef, type StepRequest } from '../report.js';
import { isFirstLook, readingFor, refTo } from '../steps.js';
import type { Task } from '../task.js';
import { Applier } from './apply.js';
import { recheckHealth } from './health-recheck.js';
import type { Observer } from './observe.js';
import { wording } from './wording.js';

export interface TargetsRequest extends StepRequest<Change> {
  name: string;
  /** The keys of the targets that a Node of this name has, or had without their being removed yet. */
  targets?: string[];
  /** The key of a Service. Without one, it looks at all. */
  service?: string;
}

/** What a Service's load balancer lacks, whichever Node asks. */
export interface Lack {
  spec: Spec;
  /** Absent if it could not be read. */
  changes?: Change[];
}

export class Targets {
  /** Nodes that join together share one reading and one round of plans. */
  private readonly looks = new Batcher((readings: Reading[]) =>
    this.lookAtAll(Math.max(...readings.map(({ since }) => since))),
  );

  constructor(
    private readonly context: Context,
    private readonly observer: Observer,
    private readonly workflows: Workflows,
  ) {}

  keysOf(name: string): string[] {
    const node = this.context.cluster.nodes.get(name);
    return node?.providerId === undefined ? [] : targetKeysOf(node, this.observer.world);
  }

  async sync(request: TargetsRequest, task: Task): Promise<Report> {
    if (request.service !== undefined) return this.syncOne(request.service, request, task);
    return { ...emptyReport(), followUps: this.followUpsFrom(request, await this.observe(request)) };
  }

  async observe(request: TargetsRequest): Promise<{ reading: Reading; lacks: Lack[] }> {
    const { cluster, controllers } = this.context;
    // A Node that has no server yet can be no target, however often it is tried.
    const isUnmatched = cluster.nodes.get(request.name) && this.keysOf(request.name).length === 0;
    const reading = readingFor(request, isUnmatched ? ANY_AGE : oldestUsable(controllers, request.fresh));
    return { reading, lacks: this.served.length > 0 ? await this.looks.submit(reading) : [] };
  }

  /** A sync for each load balancer in which the Node has a step. Whatever else it has changed is the Service's to do. */
  followUpsFrom(request: TargetsRequest, { reading, lacks }: { reading: Reading; lacks: Lack[] }): Report['followUps'] {
    const followUps: Report['followUps'] = {};
    for (const { spec, changes } of lacks) {
      const sync = `targets/${spec.service.key}`;
      // What cannot be read is the Service's to retry. It must not fail every Node.
      if (!changes) this.wakeService(spec, 'drift');
      if (!changes?.length) continue;
      const plan = planTargetsUnlessPaused(spec, this.observer.world, firstLook, ownerOf(request));
      const steps = nextOf(plan);
      const problems = plan.problems.filter(isPause);
      if (steps.length + problems.length > 0) followUps[sync] = { changes: [], problems, steps, reading };
      else if (this.isLeftToService(request, plan, changes))
        this.wakeService(spec, 'targets', changes.some((change) => 'target' in change) ? request.cause : DRIFT);
    }
    return followUps;
  }

  private get served(): Spec[] {
    const { world, policy } = this.observer;
    return world.specs.filter((spec) => wantsLoadBalancer(spec.service, policy) && !hasOnlyAddresses(spec));
  }

  private async lookAtAll(since: number): Promise<Lack[]> {
    const { observer } = this;
    // One failure of the listing is one failed activity, and not one for each Service.
    await Promise.all([observer.readRobot(), this.context.project().loadBalancers.all(since)]);
    const { served } = this;
    const loads = await Promise.allSettled(served.map((spec) => observer.load(spec, since)));
    const { world } = observer;
    return served.map((spec, index) => ({
      spec,
      changes: loads[index]?.status === 'fulfilled' ? planService(spec, world).changes : undefined,
    }));
  }

  private async syncOne(key: string, request: TargetsRequest, task: Task): Promise<Report> {
    const { context, observer } = this;
    const { operation, failure, success } = wording.targets;
    if (isFirstLook(request)) await observer.readRobot();
    if (request.step) metrics.operations.inc({ op: operation });
    const reading = readingFor(request, oldestUsable(context.controllers, request.fresh));
    const applier = new Applier(context, observer, task, {
      key,
      request,
      reading,
      nodesOnly: true,
      planner: (spec, world, pass) => planTargetsUnlessPaused(spec, world, pass, ownerOf(request)),
      goesFirst: false,
    });
    const plan = await applier.run().catch((error: unknown): ServiceSteps => ({
      steps: [],
      problems: [],
      refused: [task.problemFrom(failure, error)],
    }));

    const { spec } = applier;
    const steps = nextOf(plan);
    const problems = plan.refused ?? [];
    if (spec) {
      const subject = subjectOf('Service', spec.service);
      if (applier.result.made) recheckHealth({ context, observer, workflows: this.workflows }, key);
      for (const change of task.changes) await announce(context, subject, success, change);
      await reportProblems(context, subject, problems);
      // A refusal belongs in the Service's condition too.
      const isLeft = (): boolean => this.isLeftToService(request, plan, planService(spec, observer.world).changes);
      if (steps.length === 0 && problems.length > 0) this.wakeService(spec, 'drift', request.cause);
      // So do the timers of a drain.
      else if (steps.length === 0 && (isDraining(spec.record) || isLeft()))
        this.wakeService(spec, 'targets', request.cause);
    }
    const named = problems.map((problem): Problem => ({ ...problem, message: `${key}: ${problem.message}` }));
    const node = context.cluster.nodes.get(request.name);
    if (node) await reportProblems(context, subjectOf('Node', node), named);
    return { changes: [], problems: [...named, ...plan.problems.filter(isPause)], steps, reading, ...applier.result };
  }

  /** Other Nodes see to their own targets. */
  private isLeftToService({ name, targets = [] }: TargetsRequest, own: ServiceSteps, all: Change[]): boolean {
    const waitsForOthers = own.steps.some((step) => !isReady(step));
    const isForgotten = !this.context.cluster.nodes.get(name) && targets.length === 0;
    return (
      waitsForOthers || all.some((change) => isForgotten || !('target' in change) || change.target.kind === 'selector')
    );
  }

  /** Never as a change, which would cut the Service's wait after a failure short. */
  private wakeService({ service }: Spec, urgency: 'drift' | 'targets', cause?: string): void {
    this.context.wake(serviceWorkflowId(service.key), urgency, cause);
  }
}

function ownerOf({ name, targets = [] }: TargetsRequest): TargetOwner {
  return { name, targets };
}

function nextOf({ steps }: ServiceSteps): StepRef[] {
  const next = steps.find((step) => isReady(step) && step.change.kind !== 'note');
  return next ? [refTo(next)] : [];
}
