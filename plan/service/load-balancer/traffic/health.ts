// What Hetzner's health checks say. A target without health data is neither healthy nor unhealthy.
import type { Listener, LoadBalancer, Target } from '../../../../hetzner/load-balancer.js';
import { SECOND } from '../../../../lib/time.js';

/** The ports on which at least one of these targets is healthy. */
export function healthyPorts(...targets: (Target | undefined)[]): number[] {
  const ports = new Set<number>();
  for (const target of targets)
    for (const { port, status } of target?.health ?? []) if (status === 'healthy') ports.add(port);
  return [...ports].sort((a, b) => a - b);
}

export function isHealthyOn({ health = [] }: Target, port: number): boolean {
  return health.some((check) => check.status === 'healthy' && check.port === port);
}

export function isHealthy({ health = [] }: Target): boolean {
  return health.some(({ status }) => status === 'healthy');
}

/** Whether each of these ports has a healthy target. */
export function serves(targets: (Target | undefined)[], ports: number[]): boolean {
  const healthy = healthyPorts(...targets);
  return ports.every((port) => healthy.includes(port));
}

/** Whether no port would lose its last healthy target with this one. */
export function isDispensable(target: Target, all: Target[]): boolean {
  const others = all.filter((other) => other !== target);
  return serves(others, healthyPorts(target));
}

/** Hetzner has yet to finish its first checks. */
export function isUndecided({ health }: Target): boolean {
  return !health || health.some(({ status }) => status === 'unknown');
}

export function isPrivate(target: Target): boolean {
  return target.kind !== 'ip' && target.private;
}

/** Those of the ports that still have a listener. */
export function withListener(ports: number[], { listeners }: LoadBalancer): number[] {
  return ports.filter((port) => listeners.some((listener) => listener.port === port));
}

/** The time in ms within which Hetzner's checks surely reach a verdict on a target. */
export function roundOfChecks({ checkInterval = 15, checkRetries = 3, checkTimeout = 10 }: Listener): number {
  return (checkInterval * (checkRetries + 1) + checkTimeout) * SECOND;
}
