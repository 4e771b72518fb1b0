// Turns a Service's changes into steps: who makes each, and after which other.
import { nodeWorkflowId, serviceWorkflowId } from '../../lib/workflow-ids.js';
import { after, inOrder, stepFor, type AuditEntry, type Step, type StepPlan } from '../step.js';
import type { Assignment } from './address/changes.js';
import { describeChange, isRemoval, targetKey, type Change, type SyncProgress } from './changes.js';
import { RETAINED_SINCE_LABEL, RETAINED_UNTIL_LABEL, without } from './labels.js';
import { rosterOf } from './load-balancer/roster.js';
import { isPrivate } from './load-balancer/traffic/health.js';
import { firstLook, planService, type ServicePlan } from './plan.js';
import { wantsLoadBalancer, type Spec } from './spec.js';
import type { World } from './world.js';

export type ServiceSteps = StepPlan<Change> & Omit<ServicePlan, 'changes'>;

/** A Node that may be gone, with the keys of the targets that its workflow has on record. */
export interface TargetOwner {
  name: string;
  targets: string[];
}

/** Replacing the labels, buying something or ending a rollout on stale knowledge does as much harm as a removal. */
const COSTLY: Change['kind'][] = [
  ...(['create', 'update', 'createCertificate', 'rollBack', 'switchOver'] as const),
  ...(['createAddress', 'labelAddress', 'assignAddress'] as const),
];

/** For the Service's workflow, which may make any of them, one after the other. */
export function planServiceSteps(spec: Spec, world: World, pass: SyncProgress = firstLook): ServiceSteps {
  const { changes, ...rest } = planService(spec, world, pass);
  return { ...rest, steps: inOrder(toSteps(changes, spec, world)) };
}

/**
 * For a Node's workflow, which adds and removes its own target whatever else the load balancer lacks. Each step waits
 * only for the one that keeps traffic flowing:
 *
 * | Plan                 | Why                     | Waits                  |
 * | -------------------- | ----------------------- | ---------------------- |
 * | add n2, add n3       | both have joined        | neither                |
 * | remove n1, add n2    | the type is full        | n2 for n1              |
 * | add n2, remove n1    | a label moved from n1   | n1 for n2              |
 * | add n2, remove n1    | Node n1 is deleted      | neither                |
 */
export function planTargetSteps(spec: Spec, world: World, pass: SyncProgress, node: TargetOwner): ServiceSteps {
  const { changes, ...rest } = planService(spec, world, { ...pass, nodesOnly: true });
  const isGone = !world.nodes.some(({ name }) => name === node.name);
  const all = toSteps(changes, spec, world, node);
  let lastAdd: Step | undefined;
  const steps = all.map((step, index) => {
    const previous = all[index - 1];
    if (step.change.kind !== 'addTarget') return isGone ? step : after(lastAdd, step);
    lastAdd = step;
    return previous?.change.kind === 'removeTarget' ? after(previous, step) : step;
  });
  const own = nodeWorkflowId(node.name);
  return { ...rest, steps: steps.filter(({ owner, change }) => owner === own || change.kind === 'note') };
}

function toSteps(changes: Change[], spec: Spec, world: World, departed?: TargetOwner): Step<Change>[] {
  const { key, namespace, name } = spec.service;
  const isServed = wantsLoadBalancer(spec.service, world.policy);
  const isRemoving = changes.some(({ kind }) => kind === 'removeTarget');
  const keysOf = (kind: Change['kind']): Set<string> =>
    new Set(changes.flatMap((change) => (change.kind === kind && 'target' in change ? targetKey(change.target) : [])));
  const [added, removed] = [keysOf('addTarget'), keysOf('removeTarget')];

  return changes.map((change) => {
    const details = {
      owner: serviceWorkflowId(key),
      description: describeChange(change),
      removal: isRemoval(change),
    };
    if (!('target' in change)) {
      const identity = identityOf(change);
      const audit = change.kind === 'assignAddress' ? auditEntryOf(change, key) : undefined;
      const step = stepFor(change, { ...details, ...(audit && { audit }) }, identity);
      return COSTLY.includes(change.kind) ? { ...step, needs: { freshReading: true } } : step;
    }

    const target = targetKey(change.target);
    const node = change.node ?? (isRemoving ? holderOf(target, world, departed) : undefined);
    // Switching a target between public and private, and clearing up after a Service, are the Service's doing.
    const isNodes = node !== undefined && isServed && !(added.has(target) && removed.has(target));
    const [verb, preposition] = change.kind === 'addTarget' ? ['add', 'to'] : ['remove', 'from'];
    const summary = `${verb} ${isPrivate(change.target) ? 'private ' : ''}target ${node ?? target} ${preposition} ${namespace === 'default' ? name : key}`;
    const audit = {
      change: `${describeChange({ ...change, node })} ${preposition} ${key}`,
      concerns: [serviceWorkflowId(key), ...(node === undefined ? [] : [nodeWorkflowId(node)])],
    };
    const step = stepFor(change, { ...details, summary, audit, ...(isNodes && { owner: nodeWorkflowId(node) }) });
    return change.reason === undefined ? step : { ...step, endsOutage: true };
  });
}

/** Conditions and the labels of a retention may hold the present time, which differs from one plan to the next. */
function identityOf(change: Change): unknown {
  if ('patch' in change) return { ...change, patch: change.patch.ingress };
  const labels = 'labels' in change ? change.labels : undefined;
  return labels ? { ...change, labels: without(labels, [RETAINED_SINCE_LABEL, RETAINED_UNTIL_LABEL]) } : change;
}

/** The Node that gets the address lists the write too. */
function auditEntryOf(change: Assignment, key: string): AuditEntry {
  return { change: `${describeChange(change)}, for ${key}`, concerns: [nodeWorkflowId(change.node)] };
}

/** A present Node outranks one that used to have the address. */
function holderOf(key: string, world: World, departed?: TargetOwner): string | undefined {
  return rosterOf(world).nodeNames.get(key) ?? (departed?.targets.includes(key) ? departed.name : undefined);
}
