import type { Kind } from '../kind.js';
import type { Report, StepRequest } from '../report.js';
import { surveyAutoscaler } from './survey.js';
import { syncAutoscaler } from './sync.js';
import { followAutoscaler } from './watch.js';

export const autoscalerKind: Kind<{ syncAutoscaler: (request: StepRequest) => Promise<Report> }> = {
  type: 'autoscaler',
  summary: "Keeps the cluster-autoscaler's configuration current.",
  isEnabled: ({ controllers }) => controllers.autoscaler !== undefined,
  activities: (context, runner) => ({
    syncAutoscaler: runner.reporting((request, task) => syncAutoscaler(context, request, task)),
  }),

  watch({ cluster, controllers, wake }, stop) {
    if (controllers.autoscaler)
      void followAutoscaler(cluster.api, controllers.autoscaler, stop, (cause) => wake('autoscaler', 'change', cause));
  },

  // Its watch sees every change, so the sweep need not look.
  async survey(clients, { looksAhead, findings, groupsFile }) {
    const policy = clients.controllers.autoscaler;
    if (!policy || !looksAhead) return;
    const key = `${policy.namespace}/${policy.configMap}`;
    findings.push({
      workflowId: 'autoscaler',
      kind: 'Autoscaler',
      key,
      ...(await surveyAutoscaler(clients, policy, groupsFile)),
    });
  },
};
