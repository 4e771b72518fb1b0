import { randomUUID } from 'node:crypto';
import type { Context } from '../activities/context.js';
import { announce, theCluster } from '../activities/events.js';
import { syncNode } from '../activities/node/initialize.js';
import { pausesOf } from '../activities/pause.js';
import type { RobotView } from '../activities/robot/view.js';
import { Routes } from '../activities/routes/sync.js';
import { Task } from '../activities/task.js';
import type { Node } from '../kube/objects.js';
import { messageOf } from '../lib/errors.js';
import { metrics } from '../lib/metrics.js';
import { HOUR, MINUTE, monotonicNow, SECOND } from '../lib/time.js';
import { withPriority } from '../lib/work.js';
import { nodeWorkflowId } from '../lib/workflow-ids.js';
import { isUninitialized, isUnmanaged } from '../plan/node/marks.js';
import { nodePause } from '../plan/pause.js';
import { isRouted, podRanges } from '../plan/routes.js';

/**
 * Temporal may itself be waiting for Nodes. While it is unreachable, this initialises Cloud Nodes and adds
 * their routes with the activities' own code. It removes nothing.
 */
export class DirectPath {
  isActive = false;
  /** By Node UID and pause, so that the end of a pause starts the delays afresh. */
  private readonly attempts = new Map<string, { count: number; notBefore: number }>();
  private readonly context: Context;
  private readonly routes: Routes;

  constructor(context: Context) {
    this.context = { ...context, robot: context.robot && withoutWorkflow };
    this.routes = new Routes(this.context);
  }

  /** To be called every second or so. */
  tick(isNeeded: boolean, stop: AbortSignal): void {
    if (isNeeded !== this.isActive) this.switchTo(isNeeded);
    for (const node of isNeeded ? this.context.cluster.nodes.all : []) {
      const key = `${node.uid} ${nodePause(pausesOf(this.context), node, 'addRoute')?.message}`;
      const { count, notBefore } = this.attempts.get(key) ?? { count: 0, notBefore: 0 };
      if (!this.hasWork(node) || notBefore > monotonicNow()) continue;
      this.attempts.set(key, { count, notBefore: Infinity });
      void withPriority('urgent', () => this.serve(node, stop))
        .catch((error: unknown) =>
          this.context.log.warn({ node: node.name, error: messageOf(error) }, 'The direct path failed'),
        )
        .finally(() =>
          this.attempts.set(key, {
            count: count + 1,
            notBefore: monotonicNow() + Math.min(SECOND * 2 ** count, 5 * MINUTE),
          }),
        );
    }
  }

  private switchTo(isActive: boolean): void {
    this.isActive = isActive;
    this.attempts.clear();
    metrics.directPath.set(Number(isActive));
    const [reason, message] = isActive
      ? [
          'DirectPathStarted',
          'Temporal is unreachable, so Cloud Nodes are initialised and routed without it. Everything else waits',
        ]
      : ['DirectPathEnded', 'Temporal is back'];
    void announce(this.context, theCluster, reason, message);
  }

  private hasWork(node: Node): boolean {
    const { initializeNodes, routes } = this.context.controllers;
    const lacksRoute = routes !== undefined && isRouted(node) && node.networkUnavailable?.reason !== 'RouteCreated';
    return lacksRoute || (initializeNodes && isUninitialized(node) && !isUnmanaged(node));
  }

  private async serve({ name }: Node, stop: AbortSignal): Promise<void> {
    const { log, keep } = this.context;
    const cause = `Node ${name} joined, and Temporal is unreachable`;
    const origin = { id: randomUUID().slice(-12), attempt: 1, object: nodeWorkflowId(name), cause, keep };
    const task = new Task(log.child({ node: name }), stop, origin);
    const { node } = await syncNode(this.context, { name, fresh: false, isNew: true }, task);
    const request = { name, podRanges: node && isRouted(node) ? podRanges(node) : [], fresh: false };
    // A Node has one IPv4 range. If its route takes more than one step, that waits for Temporal.
    const { steps: [step] = [], reading } = await this.routes.sync(request, task);
    if (step && step.kind !== 'removeRoute') await this.routes.sync({ ...request, step, reading }, task);
    this.context.wake(nodeWorkflowId(name), 'change', `Node ${name} joined`);
  }
}

/** Only the `robot` workflow calls Robot, so Robot Nodes wait. The time is rounded to keep their Event the same. */
const withoutWorkflow: RobotView = {
  snapshot: () => Promise.resolve(undefined),
  ask: () => {
    const wait = {
      cause: 'Robot is not called while Temporal is unreachable',
      until: Math.ceil(Date.now() / HOUR) * HOUR,
    };
    return Promise.resolve({ kind: 'unknown', wait });
  },
};
