// The leader's wall clock is set wrong, and some seconds later right again. Each fault is thus a step in both directions.
import { leaderOf } from '../replicas.js';
import type { FaultKind } from './fault.js';

const TWO_HOURS = 2 * 3_600_000;

function clockStep(name: string, direction: 1 | -1): FaultKind {
  return {
    name,
    restMs: 12_000,
    async strike({ replicas, random, checker, nap }, isFirst) {
      // Two steps at the same moment would cancel out.
      await nap(random.below(12_000));
      const { clock } = await leaderOf(replicas);
      const by = direction * (isFirst ? TWO_HOURS : random.pick([15_000, TWO_HOURS]));
      checker.note(`The leader's clock steps by ${by} ms`);
      clock.step(by);
      await nap(2000 + random.below(6000));
      clock.step(-by);
    },
  };
}

export const clockSteps = [clockStep('clock steps forwards', 1), clockStep('clock steps back', -1)];
