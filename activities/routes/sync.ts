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

/** A request, with what its activity has read and done so far. */
export interface RouteState extends RoutesRequest, Pick<Report, 'made' | 'refusal'> {
  reading: Reading;
  refusals: Refusal<RouteStepChange>[];
}

export class Routes {
  private readonly limit = new RouteLimit();
  /** A write that failed may have taken effect all the same, so nobody plans from a reading before this. */
  private failedAt = 0;
  /** A fresh reading of Hetzner and then of Kubernetes. Removals that follow each other share one. */
  private readonly bothSides = new Cached(async () => {
    await readNetwork(this.context, monotonicNow());
    await this.context.cluster.nodes.refresh();
  });

  constructor(private readonly context: Context) {}

  async sync(request: RoutesRequest, task: Task): Promise<Report> {
    if (!this.context.controllers.routes) return emptyReport();
    try {
      const state = await this.observe(request);
      if (state.step) await this.take(state, task);
      return await this.report(state);
    } catch (error) {
      const problems = [task.problemFrom('FailedToCreateRoute', error)];
      return this.withEvents(request.name, { changes: [], problems });
    }
  }

  async observe(request: RoutesRequest): Promise<RouteState> {
    const { cluster, controllers, project } = this.context;
    const node = cluster.nodes.get(request.name ?? '');
    // Whether a Node that has left still has a route is never judged from a cache.
    const reading = readingFor(request, oldestUsable(controllers, request.fresh || !node));
    const serverSince = monotonicNow() - Math.max(MINUTE, controllers.cacheMaxAge);
    await Promise.all([
      readNetwork(this.context, Math.max(reading.since, this.failedAt)),
      ...cloudServerIds(node ? [node] : []).map((id) => project().servers.byId(id, serverSince)),
    ]);
    const state = { ...request, reading, refusals: [...(request.refusals ?? [])] };
    if (this.isRemovalHeldBack(state)) await confirmProject(this.context);
    return state;
  }

  report(state: RouteState): Promise<Report> {
    const { steps, problems } = this.plan(state);
    const { reading, made, refusal } = state;
    return this.withEvents(state.name, {
      changes: [],
      problems,
      steps: steps.slice(0, 1).filter(isReady).map(refTo),
      reading,
      made,
      refusal,
    });
  }

  private async withEvents(name: string | undefined, report: Report): Promise<Report> {
    const node = this.context.cluster.nodes.get(name ?? '');
    if (node && !report.steps?.length) await reportProblems(this.context, subjectOf('Node', node), report.problems);
    return report;
  }

  private plan(state: RouteState, mayRemove = isProjectConfirmed(this.context)): StepPlan<RouteStepChange> {
    const network = this.context.project().network?.last;
    if (!network) throw new Error('HCLOUD_TOKEN has changed in the meantime');
    const world = routeWorld(this.context, network, state.podRanges);
    const share = {
      ...state,
      node: state.name,
      noAdding: this.limit.problem(network, state.fresh ? state.reading.startedAt : undefined),
      noRemoving: mayRemove ? undefined : whyUnconfirmed(this.context),
    };
    return planRoutesUnlessPaused(world, share, pausesOf(this.context));
  }

  private isRemovalHeldBack(state: RouteState): boolean {
    return !isProjectConfirmed(this.context) && this.plan(state, true).steps.some(({ removal }) => removal);
  }

  /** The step that was asked for, if it is still the next. */
  private wanted(state: RouteState): Step<RouteStepChange> | undefined {
    const [next] = this.plan(state).steps;
    return next?.id === state.step?.id ? next : undefined;
  }

  private async take(state: RouteState, task: Task): Promise<void> {
    const { context } = this;
    const kind = state.step?.kind;
    if (kind !== 'setCondition') {
      const name = `network ${quote((await readNetwork(context, 0)).name)}`;
      // Removals go first, for they free slots.
      await context.turns.take(task, { locks: ['network'], name, goesFirst: kind === 'removeRoute' }, async () => {
        const network = await readNetwork(context, this.failedAt);
        if (this.wanted(state)?.needs.freshReading) await this.readAfresh(state, network);
        const step = this.wanted(state);
        if (step && step.change.kind !== 'setCondition') await this.write(state, step, step.change, network, task);
      });
    }
    // The condition only tells what has become of the route, so it needs no activity of its own.
    const [next] = this.plan(state).steps;
    const node = context.cluster.nodes.get(state.name ?? '');
    if (next?.change.kind !== 'setCondition' || !node) return;
    if (kind === 'setCondition' && state.repeats)
      throw new Error('Kubernetes took the condition, but does not show it');
    const { condition } = next.change;
    await task.write(next.description, () => context.cluster.setNodeCondition(node, condition)).catch(unlessGone);
    state.made ||= kind === 'setCondition';
  }

  private async readAfresh({ name, reading }: RouteState, network: Network): Promise<void> {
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

  private async write(state: RouteState, step: Step, change: RouteChange, network: Network, task: Task): Promise<void> {
    const project = this.context.project();
    const guard = (): void => {
      if (task.signal.aborted || project !== this.context.project() || !this.wanted(state)) throw new Superseded();
    };
    const routable = step.removal ? this.routableNodes(network) : [];
    metrics.operations.inc({ op: step.removal ? 'hcloud/DeleteRoute' : 'hcloud/CreateRoute' });
    try {
      if (state.repeats) throw notShown();
      await task.write(step.description, () => writeRoute(project, network.id, change, guard));
      state.made = true;
      if (step.removal) this.wakeUnblockedNodes(routable, project.network?.last ?? network, state.name);
    } catch (error) {
      if (error instanceof Superseded) return;
      this.failedAt = monotonicNow();
      task.fail(error, step.description);
      const refusal = refusalFrom(error, change, state.refusals);
      const current = await readNetwork(this.context, this.failedAt);
      if (isCloudError(error, 'resource_limit_exceeded')) this.limit.noteRefusal(current);
      state.refusals.push((state.refusal = refusal));
    }
  }

  private routableNodes(network: Network): string[] {
    const { changes } = planRoutes(routeWorld(this.context, network));
    return changes.flatMap(({ kind, node }) => (kind === 'addRoute' && node) || []);
  }

  /** Other Nodes may have been waiting for room in the network's table of routes, or for the range that is now free. */
  private wakeUnblockedNodes(before: string[], network: Network, except?: string): void {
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
