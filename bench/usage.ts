// What a process and its descendants use, from Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;

export interface Usage {
  cpuSeconds: number;
  /** Resident memory, mapped program files included. */
  megabytes: number;
}

export function usageOf(pid: number | undefined): Usage {
  const read = (file: string): string => readFileSync(`/proc/${String(pid)}/${file}`, 'utf8');
  const [user, system] = read('stat').replace(/.*\) /s, '').split(' ').slice(11, 13);
  const own = {
    cpuSeconds: (Number(user) + Number(system)) / TICKS_PER_SECOND,
    megabytes: (Number(/VmRSS:\s*(\d+)/.exec(read('status'))?.[1] ?? 0) * 1024) / 1e6,
  };
  const children = readdirSync(`/proc/${String(pid)}/task`).flatMap(
    (task) => read(`task/${task}/children`).match(/\d+/g) ?? [],
  );
  return children
    .map((child) => usageOf(Number(child)))
    .reduce(
      (sum, usage) => ({ cpuSeconds: sum.cpuSeconds + usage.cpuSeconds, megabytes: sum.megabytes + usage.megabytes }),
      own,
    );
}
