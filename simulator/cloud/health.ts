// Health checks. Nothing runs in the background: they are brought up to date around each change and each look.
import type { Probe } from './check-faults.js';
import type { Project } from './project.js';
import type { Check, Health, Listener, LoadBalancerRecord, Member } from './records.js';
import { expand, isPrivateTarget } from './target-addresses.js';

/** What Hetzner reports. `selector` is the label selector that brought the member in. */
export function healthOf(
  project: Project,
  balancer: LoadBalancerRecord,
  member: Member,
  listener: Listener,
  selector?: string,
): Health {
  const key = member.type === 'server' ? member.server.id : member.ip.ip;
  const port = listener.listen_port;
  const rule = balancer.health.findLast((one) => (one.target ?? key) === key && (one.listen_port ?? port) === port);
  if (rule) return { status: rule.status, detail: rule.detail, http_status_code: rule.http_status_code };
  return (
    balancer.checks?.get(keyOf(member, listener, selector))?.shown ??
    outcome(project, balancer, member, listener, selector)
  );
}

export function runAllChecks(project: Project): void {
  for (const balancer of project.loadBalancers.all()) runChecks(project, balancer);
}

/** A check turns once it has had the other outcome for `retries` intervals in a row. A new one starts as unknown. */
export function runChecks(project: Project, balancer: LoadBalancerRecord): void {
  const { healthSecondMs } = project.account.settings;
  const before = balancer.checks;
  balancer.checks = healthSecondMs > 0 ? new Map() : undefined;
  if (!balancer.checks) return;

  const now = Date.now();
  for (const target of balancer.targets) {
    const selector = target.type === 'label_selector' ? target.label_selector.selector : undefined;
    for (const member of expand(project, balancer, target)) {
      for (const listener of balancer.services) {
        const key = keyOf(member, listener, selector);
        const latest = outcome(project, balancer, member, listener, selector);
        const { interval, retries } = listener.health_check;
        const turnsAt = now + interval * retries * healthSecondMs;
        const first: Check = { shown: before ? { status: 'unknown' } : latest, latest, turnsAt };
        const last = before?.get(key) ?? first;
        balancer.checks.set(key, {
          shown: now >= last.turnsAt ? last.latest : last.shown,
          latest,
          turnsAt: latest.status === last.latest.status ? last.turnsAt : turnsAt,
        });
      }
    }
  }
}

/** Makes a change that may bear on health, so that its effect is timed from this moment. */
export function withChecks(project: Project, change: () => void): void {
  runAllChecks(project);
  change();
  runAllChecks(project);
}

/** The same server is checked anew at another address, or as the match of another selector. */
function keyOf(member: Member, { listen_port }: Listener, selector?: string): string {
  return JSON.stringify([member, listen_port, selector]);
}

/** How a single check would end right now. */
function outcome(
  project: Project,
  balancer: LoadBalancerRecord,
  member: Member,
  listener: Listener,
  selector?: string,
): Health {
  const probe = probeOf(project, balancer, member, listener, selector);
  if (!reachesServer(project, probe)) return { status: 'unhealthy', detail: 'layer4_timeout' };
  const fault = [...project.checkFaults].find(({ fails }) => fails(probe));
  return fault ? { status: 'unhealthy', ...fault.failure } : { status: 'healthy' };
}

export function probeOf(
  project: Project,
  balancer: LoadBalancerRecord,
  member: Member,
  listener: Listener,
  selector?: string,
): Probe {
  return {
    loadBalancer: { id: balancer.id, name: balancer.name, location: balancer.location.name },
    listener,
    server: member.type === 'server' ? project.servers.find(member.server.id) : undefined,
    ip: member.type === 'server' ? member.server.ip : member.ip.ip,
    network: isPrivateTarget(member) ? balancer.attachment?.network : undefined,
    selector,
  };
}

/** Whether the server is running at this moment. An IP target's always is. */
export function reachesServer(project: Project, { server }: Probe): boolean {
  return !server || ['running', 'migrating'].includes(project.servers.find(server.id)?.status ?? 'deleted');
}
