// Other tools spend the project's requests as fast as Hetzner gives them back, which is one a second.
import { waitFor } from '../../stack/index.js';
import { AMPLE_BUDGET } from '../settings.js';
import type { FaultContext, FaultKind } from './fault.js';

const LEFT_BY_OTHERS = 5;
/** Enough for a repair's requests at one a second, and for a server that hangs in a power action meanwhile. */
const POWER_ON_WITHIN_MS = 60_000;

async function starved({ stack, checker }: FaultContext, during: () => Promise<unknown>): Promise<void> {
  const { budget } = stack.sim;
  const spend = (): void => (budget.remaining > LEFT_BY_OTHERS ? budget.set({ remaining: LEFT_BY_OTHERS }) : undefined);
  checker.note('The budget is starved');
  budget.set({ limit: 3600, remaining: LEFT_BY_OTHERS, refillPerSecond: 1 });
  const spending = setInterval(spend, 100);
  await during().finally(() => {
    clearInterval(spending);
    budget.set(AMPLE_BUDGET);
  });
}

/** The budget stays starved until the server is on again, so Lotse must put that before all else. */
async function starveRepair(context: FaultContext): Promise<boolean> {
  const { stack, intent, checker, nap } = context;
  const powerOff = stack.sim.faults.hold({ path: '/servers/*/poweroff', when: (one) => one.tookEffect }, 'after');
  await Promise.race([powerOff.reached, nap(12_000)]);
  powerOff.clear();
  const member = intent.living.find(({ kind, isOffByLotse }) => kind === 'cloud' && isOffByLotse);
  if (!member) return false;
  const isOver = (): unknown => !member.isOffByLotse || member.paused || !intent.living.includes(member);
  await starved(context, () => waitFor('a power-on', isOver, { timeoutMs: POWER_ON_WITHIN_MS })).catch(() =>
    checker.report(`The server of ${member.name} stayed off while the budget was starved`),
  );
  return true;
}

export const starvedBudgets: FaultKind[] = [
  { name: 'budget is starved', isOutage: true, strike: (context) => starved(context, () => context.nap(8000)) },
  { name: 'budget is starved in a repair', isOutage: true, strike: starveRepair },
];
