import { parseSelector } from './labels.js';
import type { Project } from './project.js';
import type { Health, LoadBalancerRecord, ServerRecord, Target } from './records.js';

/** Flat, not a union, so that a test can read `target.server?.id` without narrowing. */
export interface TargetView {
  type: Target['type'];
  server?: { id: number; ip: string };
  label_selector?: { selector: string };
  ip?: { ip: string };
  use_private_ip?: boolean;
  health_status?: (Health & { listen_port: number })[];
  targets?: TargetView[];
}

/** Where the load balancer would send this server's traffic, if it can reach it at all. */
export function addressOf(
  balancer: LoadBalancerRecord,
  server: ServerRecord,
  usePrivateIp: boolean,
): string | undefined {
  if (server.location.network_zone !== balancer.location.network_zone) return undefined;
  if (!usePrivateIp) return server.ipv4?.ip;
  return server.privateNet.find(({ network }) => network === balancer.attachment?.network)?.ip;
}

export function targetsServer(balancer: LoadBalancerRecord, server: ServerRecord): boolean {
  return balancer.targets.some((target) =>
    target.type === 'label_selector'
      ? parseSelector(target.label_selector.selector)(server.labels)
      : target.type === 'server' && target.server.id === server.id,
  );
}

/** A label selector stands for the reachable servers that it matches; any other target for itself. */
export function expand(project: Project, balancer: LoadBalancerRecord, target: Target): Target[] {
  if (target.type !== 'label_selector') return [target];
  const { use_private_ip } = target;
  const selects = parseSelector(target.label_selector.selector);
  return project.servers.all().flatMap((server) => {
    const ip = addressOf(balancer, server, use_private_ip);
    return ip && selects(server.labels) ? [{ type: 'server', server: { id: server.id, ip }, use_private_ip }] : [];
  });
}

export function targetView(project: Project, balancer: LoadBalancerRecord, target: Target): TargetView {
  if (target.type === 'label_selector') {
    return {
      ...target,
      targets: expand(project, balancer, target).map((match) => targetView(project, balancer, match)),
    };
  }
  const key = target.type === 'server' ? target.server.id : target.ip.ip;
  const health_status = balancer.services.map(({ listen_port }) => {
    const rule = balancer.health.findLast(
      (candidate) => (candidate.target ?? key) === key && (candidate.listen_port ?? listen_port) === listen_port,
    );
    const { status, detail, http_status_code }: Health = rule ?? { status: 'healthy' };
    return { listen_port, status, detail, http_status_code };
  });
  return { ...target, health_status };
}
