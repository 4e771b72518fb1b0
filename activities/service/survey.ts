import { isCloudError } from '../../hetzner/errors.js';
import { UNREADABLE } from '../../hetzner/records.js';
import { messageOf } from '../../lib/errors.js';
import { metrics } from '../../lib/metrics.js';
import { HOUR, monotonicNow, SECOND } from '../../lib/time.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { failed, quote, warning, type Problem } from '../../plan/problem.js';
import { orphanWarnings } from '../../plan/service/address/release.js';
import { describeExpiry, planExpiries, type Expiry } from '../../plan/service/expired.js';
import { orphans } from '../../plan/service/load-balancer/ownership.js';
import { planServiceUnlessPaused } from '../../plan/service/pause.js';
import { usesAddresses, type Spec } from '../../plan/service/spec.js';
import type { ServiceSteps } from '../../plan/service/steps.js';
import type { Clients } from '../context.js';
import { subjectOf } from '../events.js';
import type { Finding, Survey } from '../kind.js';
import { measureTargets } from './health.js';
import { measureAddresses } from './address/metrics.js';
import { Observer } from './observe.js';

export async function surveyServices(clients: Clients, survey: Survey): Promise<void> {
  if (!clients.controllers.loadBalancers) return;
  const observer = new Observer(clients, clients.controllers.loadBalancers, survey.priority === 'background');
  const unreadable = new Map<string, Problem>();
  const load = (spec: Spec): Promise<void> =>
    observer.load(spec, survey.startedAt).catch((error: unknown) => {
      // That Floating IPs cannot be read holds up no load balancer.
      if (!isCloudError(error, UNREADABLE) && !usesAddresses(spec)) throw error;
      unreadable.set(spec.service.key, failed('SyncLoadBalancerFailed', messageOf(error)));
    });
  try {
    await clients.project().loadBalancers.all(survey.startedAt);
    await Promise.all([...observer.world.specs.map(load), listRetainedFloatingIps(clients)]);
  } catch (error) {
    // That holds up no Node.
    const failure = failed('SweepFailed', `The load balancers could not be read: ${messageOf(error)}`);
    survey.problems.push(failure);
    survey.findings.push(...observer.world.specs.map((spec) => findingOf(spec, { steps: [], problems: [failure] })));
    return;
  }

  const world = (survey.world = { ...observer.world, ...(survey.looksAhead && { nodes: survey.nodes }) });
  for (const spec of world.specs) {
    const problem = unreadable.get(spec.service.key);
    survey.findings.push(
      findingOf(spec, problem ? { steps: [], problems: [problem] } : planServiceUnlessPaused(spec, world)),
    );
  }
  survey.findings.push(...planExpiries(world).map(expiryFinding));
  survey.problems.push(...orphans(world).map(orphanWarning), ...orphanWarnings(world));
}

/**
 * A Floating IP may be retained for a Service that is gone, so that nothing else would list it. Most clusters have
 * none, so this asks only once an hour, and not at the start. A failure is made up for by the next sweep.
 */
async function listRetainedFloatingIps({ project }: Clients): Promise<void> {
  if (process.uptime() * SECOND < HOUR) return;
  await project()
    .floatingIps.all(monotonicNow() - HOUR)
    .catch(() => undefined);
}

function expiryFinding({ key, change }: Expiry): Finding {
  const changes = [{ description: describeExpiry(change), removal: true }];
  return { workflowId: serviceWorkflowId(key), kind: 'Service', key, changes, problems: [] };
}

function findingOf({ service }: Spec, { steps, problems, loadBalancer }: ServiceSteps): Finding {
  const changes = steps.filter(({ change }) => change.kind !== 'note');
  return {
    workflowId: serviceWorkflowId(service.key),
    kind: 'Service',
    key: service.key,
    subject: subjectOf('Service', service),
    changes: changes.map(({ description, removal, change }) => ({ description, removal, change })),
    needsNote: changes.length < steps.length,
    problems,
    loadBalancer,
  };
}

function orphanWarning({ name }: { name: string }): Problem {
  const message = `Load balancer ${quote(name)} serves no Service and is still billed: delete it, or name it in a Service`;
  return warning('OrphanedLoadBalancer', message);
}

export function measureServices({ findings, world }: Survey): void {
  metrics.orphans.set(world ? orphans(world).length : 0);
  if (world) measureAddresses(world);
  metrics.targetHealth.reset();
  for (const { key, loadBalancer } of findings) measureTargets(key, loadBalancer);
}
