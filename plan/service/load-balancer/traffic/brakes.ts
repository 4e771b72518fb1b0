// Which targets may be taken out early. One that comes back needs a whole round of checks to serve again, so without
// brakes a quick rolling update would empty the load balancer.
import type { LoadBalancer, Target } from '../../../../hetzner/load-balancer.js';
import { isHealthyOn } from './health.js';

/** By port, how many targets served before the present removals began. */
export type Served = Record<string, number>;

/**
 * The stored counts hold only as far as targets are still missing. With 4 stored:
 *
 * | Healthy now | Missing | Served | Why                                         |
 * | ----------- | ------- | ------ | ------------------------------------------- |
 * | 2           | 2       | 4      | a rolling update has taken two out          |
 * | 4           | 2       | 4      | the pods have moved to two other Nodes      |
 * | 2           | 0       | 2      | the Service has run with two pods for long  |
 */
export function servedBefore({ listeners, targets }: LoadBalancer, stored: Served, missing: number): Served {
  return Object.fromEntries(
    listeners.map(({ port }) => {
      const healthy = healthyOn(port, targets).length;
      return [port, Math.min(Math.max(stored[port] ?? 0, healthy), healthy + missing)];
    }),
  );
}

/** As many of `leaving`, from the first on, as leave each port half of the targets that served, and one that is fit. */
export function withinBrakes(leaving: Target[], { listeners, targets }: LoadBalancer, served: Served): Target[] {
  const removed: Target[] = [];
  const canSpare = (target: Target, port: number): boolean => {
    const healthy = healthyOn(port, targets);
    if (!healthy.includes(target)) return true;
    const mostAreLeaving = healthyOn(port, leaving).length > healthy.length / 2;
    const left = healthy.length - healthyOn(port, removed).length - 1;
    return !mostAreLeaving && left >= (served[port] ?? 0) / 2;
  };
  for (const target of leaving) if (listeners.every(({ port }) => canSpare(target, port))) removed.push(target);
  return removed;
}

function healthyOn(port: number, targets: Target[]): Target[] {
  return targets.filter((target) => isHealthyOn(target, port));
}
