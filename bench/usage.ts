// What a process and its descendants use, from Linux's /proc.
import { readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;

/** Memory is in MB. */
export interface Usage {
  cpuSeconds: number;
  /** Mapped program files included. */
  resident: number;
  /** The part of it that the kernel cannot drop and read again. */
  anonymous: number;
  /** The sum of each process's highest resident size. */
  peak: number;
}

export function usageOf(pid: number | undefined): Usage {
  const read = (file: string): string => readFileSync(`/proc/${String(pid)}/${file}`, 'utf8');
  const [user, system] = read('stat').replace(/.*\) /s, '').split(' ').slice(11, 13);
  const status = read('status');
  const megabytes = (key: string): number =>
    (Number(new RegExp(`${key}:\\s*(\\d+)`).exec(status)?.[1] ?? 0) * 1024) / 1e6;
  // Node.js starts programs from its main thread. Its other threads come and go too quickly to be read.
  const children = (read(`task/${String(pid)}/children`).match(/\d+/g) ?? []).map((child) => usageOf(Number(child)));
  const total = (key: keyof Usage, own: number): number => children.reduce((sum, usage) => sum + usage[key], own);
  return {
    cpuSeconds: total('cpuSeconds', (Number(user) + Number(system)) / TICKS_PER_SECOND),
    resident: total('resident', megabytes('VmRSS')),
    anonymous: total('anonymous', megabytes('RssAnon')),
    peak: total('peak', megabytes('VmHWM')),
  };
}
