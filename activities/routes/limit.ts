import type { Network } from '../../hetzner/resources.js';
import { MINUTE, monotonicNow } from '../../lib/time.js';
import type { Problem } from '../../plan/problem.js';
import { routeLimitReached } from '../../plan/routes.js';

const HOLDS_FOR = 10 * MINUTE;

/** Hetzner does not say how many routes a network takes. One refusal tells every other Node that it is full. */
export class RouteLimit {
  /** `since` is a date, to be shown. `refusedAt` is a reading of `monotonicNow()`. */
  private known?: { routes: number; since: number; refusedAt: number };

  get wasMet(): boolean {
    return this.known !== undefined;
  }

  noteRefusal({ routes }: Network): void {
    this.known = { routes: routes.length, since: this.known?.since ?? Date.now(), refusedAt: monotonicNow() };
  }

  forget(): void {
    this.known = undefined;
  }

  /** The wait, if a refusal after `since` met the network as full as it is now. */
  problem(network: Network, since: number = monotonicNow() - HOLDS_FOR): Problem | undefined {
    const { known } = this;
    const holds = known?.routes === network.routes.length && known.refusedAt >= since;
    return holds ? routeLimitReached(network, known.since, Date.now()) : undefined;
  }
}
