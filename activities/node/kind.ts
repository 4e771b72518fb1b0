import { nodeInputs } from '../../plan/node/relevance.js';
import type { Kind } from '../kind.js';
import { Observer } from '../service/observe.js';
import { Targets, type TargetsRequest } from '../service/targets.js';
import { clearAbandoned } from '../repair/abandoned.js';
import { repairNode, type RepairReport, type RepairRequest } from '../repair/repair.js';
import { emptyReport, type Report } from '../report.js';
import { Routes, type RoutesRequest } from '../routes/sync.js';
import { checkNode } from './check.js';
import { initializeNode, type LookRequest, type NodeReport } from './look.js';
import { RightOfWay } from './new-nodes.js';
import { nodePriority } from './priority.js';
import type { CheckRequest } from './server-state.js';
import { surveyNodes } from './survey.js';
import { watchNodes } from './watch.js';

export const nodeKind: Kind<{
  initializeNode: (request: LookRequest) => Promise<NodeReport>;
  syncRoutes: (request: RoutesRequest) => Promise<Report>;
  syncLoadBalancerTargets: (request: TargetsRequest) => Promise<Report>;
  checkNode: (request: CheckRequest) => Promise<Report>;
  repairNode: (request: RepairRequest) => Promise<RepairReport>;
}> = {
  type: 'node',
  key: 'name',
  summary: 'Initialises this Node, keeps its routes and load balancer targets, and cleans up after it.',
  watch: watchNodes,
  survey: surveyNodes,
  publish(context) {
    clearAbandoned(context);
    return Promise.resolve();
  },
  priority: nodePriority,
  isGone: ({ cluster }, name) => !cluster.nodes.get(name),

  inputs({ cluster }, name) {
    const node = cluster.nodes.get(name);
    return node && nodeInputs(node);
  },

  activities(context, runner) {
    const policy = context.controllers.loadBalancers;
    const routes = new Routes(context);
    const rightOfWay = new RightOfWay(context);
    const targets = policy && new Targets(context, new Observer(context, policy), runner.workflows);
    return {
      initializeNode: runner.reporting(
        (request, task) => initializeNode(context, { routes, targets, rightOfWay }, request, task),
        ({ name }) => nodePriority(context, name),
      ),
      syncRoutes: runner.reporting((request, task) => routes.sync(request, task)),
      syncLoadBalancerTargets: runner.reporting(
        async (request, task) => targets?.sync(request, task) ?? emptyReport(),
        ({ name }) => nodePriority(context, name),
      ),
      checkNode: runner.reporting((request, task) => checkNode(context, request, task)),
      repairNode: runner.reporting(
        (request, task) => repairNode(context, request, task),
        ({ name, step }) => (step ? 'critical' : nodePriority(context, name)),
      ),
    };
  },
};
