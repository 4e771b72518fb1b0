// The share of the route plan that one workflow makes.
import type { Condition } from '../kube/objects.js';
import { nodeWorkflowId } from '../lib/workflow-ids.js';
import { holdBack, holding, routePauses, type Pauses } from './pause.js';
import { failed, type Problem } from './problem.js';
import {
  describeCondition,
  describeRouteChange,
  planNetworkCondition,
  planRoutes,
  type RouteChange,
  type RoutePlan,
  type RouteWorld,
} from './routes.js';
import { inOrder, refusalOf, stepFor, type Refusal, type Step, type StepPlan } from './step.js';

export type RouteStepChange = RouteChange | { kind: 'setCondition'; condition: Condition };

export interface RouteShare {
  /** Absent for the sweep, which removes the routes of no Node. */
  node?: string;
  /** The pod ranges that the Node's workflow has on record. Only these are added, so none can be forgotten. */
  podRanges: string[];
  refusals: Refusal<RouteStepChange>[];
  /** Why no route can be added at present, and why none may be removed. */
  noAdding?: Problem;
  noRemoving?: Problem;
}

function planRouteSteps(plan: RoutePlan, world: RouteWorld, share: RouteShare): StepPlan<RouteStepChange> {
  const owner = share.node === undefined ? 'sweep' : nodeWorkflowId(share.node);
  const problems = [...(plan.problems.get(share.node ?? '') ?? [])];
  const steps: Step<RouteStepChange>[] = [];
  for (const change of plan.changes.filter((one) => isShareOf(one, share))) {
    const obstacle = obstacleTo(change, share);
    if (obstacle) problems.push(obstacle);
    // A route that is added may need the range of one that is removed.
    if (obstacle && share.node !== undefined) break;
    const removal = change.kind === 'removeRoute';
    if (!obstacle) steps.push(stepFor(change, { owner, description: describeRouteChange(change), removal }));
  }

  const node = world.nodes.find(({ name }) => name === share.node);
  const condition = node && planNetworkCondition(node, world, problems);
  if (condition)
    steps.push(stepFor({ kind: 'setCondition', condition }, { owner, description: describeCondition(condition) }));
  return { steps: inOrder(steps), problems };
}

/** The same as far as no pause holds it back. */
export function planRoutesUnlessPaused(
  world: RouteWorld,
  share: RouteShare,
  pauses: Pauses,
): StepPlan<RouteStepChange> {
  const plan = planRouteSteps(planRoutes(world), world, share);
  if (plan.steps.length === 0) return plan;
  const node = world.nodes.find(({ name }) => name === share.node);
  const pauseOf = routePauses(pauses, world.nodes);
  const held = plan.steps.flatMap((step, index) => {
    const pause = pauseOf(step.change, node);
    return pause ? { step, index, pause } : [];
  });
  const [first] = held;
  if (!first) return plan;
  if (share.node === undefined) {
    const steps = inOrder(plan.steps.filter((step) => !held.some((one) => one.step === step)));
    return { steps, problems: [...held.map(({ pause, step }) => holding(pause, [step])), ...plan.problems] };
  }

  const rest = holdBack(plan, first.pause, first.index);
  // Pods must stay off a new Node until it has its route.
  const isNew = node && node.networkUnavailable?.status !== 'False' && !pauseOf({ kind: 'setCondition' }, node);
  const condition = isNew && rest.steps.length === 0 && planNetworkCondition(node, world, rest.problems);
  if (!condition || condition.status === 'False') return rest;
  const details = { owner: first.step.owner, description: describeCondition(condition) };
  return { ...rest, steps: [stepFor({ kind: 'setCondition', condition }, details)] };
}

function isShareOf({ kind, node, destination }: RouteChange, share: RouteShare): boolean {
  if (share.node === undefined) return node === undefined;
  const isOnRecord = share.podRanges.includes(destination);
  return kind === 'addRoute'
    ? node === share.node && isOnRecord
    : node === share.node || (node === undefined && isOnRecord);
}

function obstacleTo(change: RouteChange, { refusals, noAdding, noRemoving }: RouteShare): Problem | undefined {
  const [standing, reason] =
    change.kind === 'addRoute' ? [noAdding, 'FailedToCreateRoute'] : [noRemoving, 'FailedToDeleteRoute'];
  const refusal = refusalOf(change, refusals);
  return standing ?? (refusal && failed(reason, `Could not ${describeRouteChange(change)}: ${refusal.message}`));
}
