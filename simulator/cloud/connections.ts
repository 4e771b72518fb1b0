// Clients of one port of a load balancer. No packet is sent: each connection is only counted.
import type { Probe } from './check-faults.js';
import { healthOf, probeOf, reachesServer, runChecks } from './health.js';
import type { Project } from './project.js';
import type { LoadBalancerRecord } from './records.js';
import { expand } from './target-addresses.js';

const TICK_MS = 10;

export interface StreamOptions {
  port?: number;
  perSecond?: number;
  /** How long each connection stays open. */
  durationMs?: number;
  /** Whether a running target takes a new connection. By default it does unless its health check fails. */
  answers?: (probe: Probe) => boolean;
}

export interface ConnectionCount {
  total: number;
  /** The sum of the three below. */
  failed: number;
  /** No target was healthy, or the one that got it did not answer. */
  refused: number;
  /** It was open when its server stopped. */
  broken: number;
  /** It was open when its target was removed, and the setting `removalCutsConnections` is on. */
  cut: number;
}

/** Spreads new connections in turn over the targets that the checks call healthy, until it is stopped. */
export class ConnectionStream {
  private readonly counted = { total: 0, refused: 0, broken: 0, cut: 0 };
  private open: { probe: Probe; until: number }[] = [];
  private readonly startedAt = Date.now();
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();

  constructor(
    private readonly project: Project,
    private readonly loadBalancer: number,
    private readonly options: StreamOptions,
  ) {}

  get count(): ConnectionCount {
    const { refused, broken, cut } = this.counted;
    return { ...this.counted, failed: refused + broken + cut };
  }

  stop(): ConnectionCount {
    clearInterval(this.timer);
    return this.count;
  }

  private tick(): void {
    const { project, counted } = this;
    const { perSecond = 100, durationMs = 100, answers = (probe: Probe) => this.passesChecks(probe) } = this.options;
    const now = Date.now();
    const balancer = project.loadBalancers.find(this.loadBalancer);
    const targets = balancer ? this.targetsOf(balancer) : [];

    this.open = this.open.filter(({ probe, until }) => {
      if (until <= now) return false;
      const isRemoved = !targets.some((target) => target.probe.ip === probe.ip);
      if (!reachesServer(project, probe)) counted.broken++;
      else if (isRemoved && project.account.settings.removalCutsConnections) counted.cut++;
      else return true;
      return false;
    });

    const healthy = targets.filter(({ isHealthy }) => isHealthy);
    while (counted.total < ((now - this.startedAt) * perSecond) / 1000) {
      const probe = healthy[counted.total++ % healthy.length]?.probe;
      if (probe && reachesServer(project, probe) && answers(probe)) this.open.push({ probe, until: now + durationMs });
      else counted.refused++;
    }
  }

  private targetsOf(balancer: LoadBalancerRecord): { probe: Probe; isHealthy: boolean }[] {
    const { project, options } = this;
    const listener = balancer.services.find(({ listen_port }) => listen_port === (options.port ?? 80));
    if (!listener) return [];
    runChecks(project, balancer);
    return balancer.targets.flatMap((target) => {
      const selector = target.type === 'label_selector' ? target.label_selector.selector : undefined;
      return expand(project, balancer, target).map((member) => ({
        probe: probeOf(project, balancer, member, listener, selector),
        isHealthy: healthOf(project, balancer, member, listener, selector).status === 'healthy',
      }));
    });
  }

  private passesChecks(probe: Probe): boolean {
    return ![...this.project.checkFaults].some(({ fails }) => fails(probe));
  }
}
