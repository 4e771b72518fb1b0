// Events, under the reasons and source components that HCCM's users have alerts for.
import type { Events, EventSubject, KubeEvent } from '../kube/events.js';
import type { KubeObject } from '../kube/objects.js';
import type { Problem } from '../plan/problem.js';

export interface EventSink {
  events: Pick<Events, 'record' | 'report'>;
}

const components: Partial<Record<string, string>> = {
  Synced: 'cloud-node-controller',
  DeletingNode: 'cloud-node-lifecycle-controller',
  DeletingNodeFailed: 'cloud-node-lifecycle-controller',
  ServerShutDown: 'cloud-node-lifecycle-controller',
  ServerRunning: 'cloud-node-lifecycle-controller',
  FailedToCreateRoute: 'route_controller',
  EnsuringLoadBalancer: 'service-controller',
  EnsuredLoadBalancer: 'service-controller',
  UpdatedLoadBalancer: 'service-controller',
  DeletingLoadBalancer: 'service-controller',
  DeletedLoadBalancer: 'service-controller',
  SyncLoadBalancerFailed: 'service-controller',
  UpdateLoadBalancerFailed: 'service-controller',
  DeleteLoadBalancerFailed: 'service-controller',
  UnAvailableLoadBalancer: 'service-controller',
};

function componentFor(reason: string): string {
  return components[reason] ?? 'hcloud-cloud-controller-manager';
}

/** What HCCM reports as a failed sync does so here too. The Service's condition has the finer reason. */
function eventReason({ kind }: EventSubject, { reason, severity }: Problem): string {
  const isFailedSync = kind === 'Service' && (severity === 'failed' || severity === 'blocked');
  return isFailedSync && !components[reason] && reason !== 'MaxTargetsReached' ? 'SyncLoadBalancerFailed' : reason;
}

/** For what concerns no single object. */
export const theCluster: EventSubject = { apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' };

export function subjectOf(kind: 'Node' | 'Service', { name, namespace, uid }: KubeObject): EventSubject {
  return { apiVersion: 'v1', kind, name, namespace, uid };
}

export async function announce(
  { events }: EventSink,
  subject: EventSubject,
  reason: string,
  message: string,
  type: KubeEvent['type'] = 'Normal',
): Promise<void> {
  await events.record(subject, { type, component: componentFor(reason), reason, message });
}

export async function reportProblems({ events }: EventSink, subject: EventSubject, problems: Problem[]): Promise<void> {
  for (const problem of problems) {
    const reason = eventReason(subject, problem);
    const type = ['waiting', 'paused'].includes(problem.severity) && !problem.alarming ? 'Normal' : 'Warning';
    await events.report(subject, { type, component: componentFor(reason), reason, message: problem.message });
  }
}
