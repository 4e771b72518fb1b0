// Adds a Node's routes, removes those that it has given up, and sets its NetworkUnavailable condition.
import { isCloudError } from '../../hetzner/errors.js';
import type { Network } from '../../hetzner/resources.js';
import { writeRoute } from '../../hetzner/writes.js';
import { isKubeError } from '../../kube/api.js';
import { Cached } from '../../lib/cached.js';
import { metrics } from '../../lib/metrics.js';
import { MINUTE, monotonicNow } from '../../lib/time.js';
import { nodeWorkflowId } from '../../lib/workflow-ids.js';
import { cloudServerIds } from '../../plan/node/marks.js';
import { quote } from '../../plan/problem.js';
import { planRoutesUnlessPaused, type RouteStepChange } from '../../plan/route-steps.js';
import { planRoutes, routedServerId, type RouteChange } from '../../plan/routes.js';
import { isReady, type Refusal, type Step, type StepPlan } from '../../plan/step.js';
import { oldestUsable, type Context } from '../context.js';
import { reportProblems, subjectOf } from '../events.js';
import { pausesOf } from '../pause.js';
import { confirmProject, isProjectConfirmed, whyUnconfirmed } from '../project-check.js';
import { emptyReport, type Reading, type Report, type StepRequest } from '../report.js';
import { freshen, notShown, readingFor, refTo, refusalFrom, Superseded } from '../steps.js';
import type { Task } from '../task.js';
import { RouteLimit } from './limit.js';
import { readNetwork, routeWorld } from './observe.js';

export interface RoutesRequest extends StepRequest<RouteStepChange> {
  /** Absent for the sweep. */
  name?: string;
  /** Every pod range that a Node of this name has, or had without its route being removed yet. */
  podRanges: string[];
}

export interface RoutePass extends RoutesRequest, Pick<Report, 'made' | 'refusal'> {
  reading: Reading;
  refusals: Refusal<RouteStepChange>[];
}

export class Routes {
  private readonly limit = new RouteLimit();
  /** A write that failed may have taken effect all the same, so nobody plans from a reading before this. */
  private failedAt = 0;
  /** Hetzner first, then Kubernetes. Removals in a row share it. */
  private readonly bothSides = new Cached(async () => {
    await readNetwork(this.context, monotonicNow());
    await this.context.cluster.nodes.refresh();
  });

  constructor(private readonly context: Context) {}

  async sync(request: RoutesRequest, task: Task): Promise<Report> {
    if (!this.context.controllers.routes) return emptyReport();
    try {
      const pass = await this.observe(request);
      if (pass.step) await this.take(pass, task);
      return await this.report(pass);
    } catch (error) {
      const problems = [task.problemFrom('FailedToCreateRoute', error)];
      return this.tell(request.name, { changes: [], problems });
    }
  }

  async observe(request: RoutesRequest): Promise<RoutePass> {
    const { cluster, controllers, project } = this.context;
    const node = cluster.nodes.get(request.name ?? '');
    // Whether a Node that has left still has a route is never judged from a cache.
    const reading = readingFor(request, oldestUsable(controllers, request.fresh || !node));
    const serverSince = monotonicNow() - Math.max(MINUTE, controllers.cacheMaxAge);
    await Promise.all([
      readNetwork(this.context, Math.max(reading.since, this.failedAt)),
      ...cloudServerIds(node ? [node] : []).map((id) => project().servers.byId(id, serverSince)),
    ]);
    const pass = { ...request, reading, refusals: [...(request.refusals ?? [])] };
    if (this.isRemovalHeldBack(pass)) await confirmProject(this.context);
    return pass;
  }

  report(pass: RoutePass): Promise<Report> {
    const { steps, problems } = this.plan(pass);
    const { reading, made, refusal } = pass;
    return this.tell(pass.name, {
      changes: [],
      problems,
      steps: steps.slice(0, 1).filter(isReady).map(refTo),
      reading,
      made,
      refusal,
    });
  }

  private async tell(name: string | undefined, report: Report): Promise<Report> {
    const node = this.context.cluster.nodes.get(name ?? '');
    if (node && !report.steps?.length) await reportProblems(this.context, subjectOf('Node', node), report.problems);
    return report;
  }

  private plan(pass: RoutePass, mayRemove = isProjectConfirmed(this.context)): StepPlan<RouteStepChange> {
    const network = this.context.project().network?.last;
    if (!network) throw new Error('HCLOUD_TOKEN has changed in the meantime');
    const world = routeWorld(this.context, network, pass.podRanges);
    const share = {
      ...pass,
      node: pass.name,
      noAdding: this.limit.problem(network, pass.fresh ? pass.reading.startedAt : undefined),
      noRemoving: mayRemove ? undefined : whyUnconfirmed(this.context),
    };
    return planRoutesUnlessPaused(world, share, pausesOf(this.context));
  }

  private isRemovalHeldBack(pass: RoutePass): boolean {
    return !isProjectConfirmed(this.context) && this.plan(pass, true).steps.some(({ removal }) => removal);
  }

  /** The step that was asked for, if it is still the next. */
  private wanted(pass: RoutePass): Step<RouteStepChange> | undefined {
    const [next] = this.plan(pass).steps;
    return next?.id === pass.step?.id ? next : undefined;
  }

  private async take(pass: RoutePass, task: Task): Promise<void> {
    const { context } = this;
    const kind = pass.step?.kind;
    if (kind !== 'setCondition') {
      const name = `network ${quote((await readNetwork(context, 0)).name)}`;
      // Removals go first, for they free slots.
      await context.turns.take(task, { locks: ['network'], name, isPressing: kind === 'removeRoute' }, async () => {
        const network = await readNetwork(context, this.failedAt);
        if (this.wanted(pass)?.needs.freshReading) await this.readAfresh(pass, network);
        const step = this.wanted(pass);
        if (step && step.change.kind !== 'setCondition') await this.write(pass, step, step.change, network, task);
      });
    }
    // The condition only tells what has become of the route, so it needs no activity of its own.
    const [next] = this.plan(pass).steps;
    const node = context.cluster.nodes.get(pass.name ?? '');
    if (next?.change.kind !== 'setCondition' || !node) return;
    if (kind === 'setCondition' && pass.repeats) throw new Error('Kubernetes took the condition, but does not show it');
    const { condition } = next.change;
    await task.write(next.description, () => context.cluster.setNodeCondition(node, condition)).catch(unlessGone);
    pass.made ||= kind === 'setCondition';
  }

  private async readAfresh({ name, reading }: RoutePass, network: Network): Promise<void> {
    const { cluster, project } = this.context;
    const since = freshen(reading);
    // A correction rests on one server's address, and the removal of a stray route on those of all.
    const node = cluster.nodes.get(name ?? '');
    const own = node && routedServerId(node, routeWorld(this.context, network));
    const ids =
      name === undefined ? (await readNetwork(this.context, since)).serverIds : own === undefined ? [] : [own];
    await Promise.all(ids.map((id) => project().servers.load(id, since)));
    await this.bothSides.get(ids.length > 0 ? monotonicNow() : since);
  }

  private async write(pass: RoutePass, step: Step, change: RouteChange, network: Network, task: Task): Promise<void> {
    const project = this.context.project();
    const guard = (): void => {
      if (task.signal.aborted || project !== this.context.project() || !this.wanted(pass)) throw new Superseded();
    };
    const routable = step.removal ? this.routableNodes(network) : [];
    metrics.operations.inc({ op: step.removal ? 'hcloud/DeleteRoute' : 'hcloud/CreateRoute' });
    try {
      if (pass.repeats) throw notShown();
      await task.write(step.description, () => writeRoute(project, network.id, change, guard));
      pass.made = true;
      if (step.removal) this.wakeThoseItMadeWayFor(routable, project.network?.last ?? network, pass.name);
    } catch (error) {
      if (error instanceof Superseded) return;
      this.failedAt = monotonicNow();
      task.fail(error, step.description);
      const refusal = refusalFrom(error, change, pass.refusals);
      const current = await readNetwork(this.context, this.failedAt);
      if (isCloudError(error, 'resource_limit_exceeded')) this.limit.noteRefusal(current);
      pass.refusals.push((pass.refusal = refusal));
    }
  }

  private routableNodes(network: Network): string[] {
    const { changes } = planRoutes(routeWorld(this.context, network));
    return changes.flatMap(({ kind, node }) => (kind === 'addRoute' && node) || []);
  }

  /** Nodes may have been waiting for the slot or for the range. */
  private wakeThoseItMadeWayFor(before: string[], network: Network, except?: string): void {
    const routable = this.routableNodes(network);
    for (const name of routable.filter((one) => one !== except)) {
      if (!before.includes(name))
        this.context.wake(nodeWorkflowId(name), 'change', 'a route that overlapped its pod range was removed');
      else if (this.limit.wasMet)
        this.context.wake(nodeWorkflowId(name), 'drift', 'the network has room for a route again');
    }
    if (routable.length === 0) this.limit.forget();
  }
}

function unlessGone(error: unknown): void {
  if (!isKubeError(error, 404)) throw error;
}
