import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Simulator } from '../../simulator/index.js';

/** For an operation that calls for no request, or that finds no leader. */
const QUIET_GAP_MS = 800;

/** For a machine that has no time to spare. */
const LONGEST_GAP_MS = 3000;

function cpuTimes(): { idle: number; total: number } {
  const times = cpus().map((cpu) => cpu.times);
  return {
    idle: times.reduce((sum, { idle }) => sum + idle, 0),
    total: times.reduce((sum, { idle, user, nice, sys }) => sum + idle + user + nice + sys, 0),
  };
}

/**
 * Waits until Lotse has begun on the last operation, and the machine has time for another. Operations that outran it
 * would cancel out, and leave the faults few writes to strike.
 */
export async function letLotseKeepUp({ log }: Simulator): Promise<void> {
  const [requests, startedAt] = [log.requests().length, Date.now()];
  while (Date.now() - startedAt < LONGEST_GAP_MS) {
    const before = cpuTimes();
    await sleep(120);
    const { idle, total } = cpuTimes();
    const hasBegun = log.requests().length > requests || Date.now() - startedAt > QUIET_GAP_MS;
    if (hasBegun && idle - before.idle >= (total - before.total) / 10) return;
  }
}
