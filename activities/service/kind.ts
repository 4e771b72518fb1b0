import { serviceInputs } from '../../plan/service/relevance.js';
import type { Kind } from '../kind.js';
import { emptyReport } from '../report.js';
import { addressPriority } from './address/priority.js';
import { publishAllHealth } from './health.js';
import { Observer } from './observe.js';
import { measureServices, surveyServices } from './survey.js';
import { syncLoadBalancer, type ServiceReport, type ServiceRequest } from './sync.js';
import { watchServices } from './watch.js';

export const serviceKind: Kind<{ syncLoadBalancer: (request: ServiceRequest) => Promise<ServiceReport> }> = {
  type: 'service',
  key: 'namespace/name',
  summary: "Creates, updates and deletes this Service's load balancer, or moves its Floating or failover IPs.",
  watch: watchServices,
  survey: surveyServices,
  measure: measureServices,
  publish: publishAllHealth,

  inputs({ cluster }, key) {
    const service = cluster.services.get(key);
    return service && serviceInputs(service);
  },

  activities(context, runner) {
    const policy = context.controllers.loadBalancers;
    const observer = policy && new Observer(context, policy);
    return {
      syncLoadBalancer: runner.reporting(
        async (request, task) =>
          observer
            ? syncLoadBalancer({ context, observer, workflows: runner.workflows }, request, task)
            : { ...emptyReport(), absent: true },
        ({ key, nodesOnly, step }) => {
          const priority = observer ? addressPriority(observer.spec(key), () => observer.world) : 'normal';
          // A pod or a Node has gone, so a target may have to leave.
          if (priority === 'normal' && nodesOnly && (!step || step.kind === 'removeTarget')) return 'urgent';
          return priority;
        },
      ),
    };
  },
};
