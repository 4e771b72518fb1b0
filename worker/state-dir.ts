// The embedded Temporal's files.
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { TemporalSettings } from './settings/temporal.js';

const ADDRESS_FILE = 'address';

/** Returns the database's path. Throws if the directory cannot be written. */
export function prepareStateDir(dir: string, address: string): string {
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  writeFileSync(join(dir, ADDRESS_FILE), address);
  return join(dir, 'temporal.db');
}

/** Whether `prepareStateDir` would succeed, found out without writing. */
export function isWritable(dir: string): boolean {
  if (!existsSync(dir)) return isWritable(dirname(resolve(dir)));
  try {
    accessSync(dir, constants.W_OK);
    return statSync(dir).isDirectory();
  } catch {
    return false;
  }
}

/** Keeps the last damaged database, and only that one, for whoever wants to look at it. */
export function setAside(database: string): void {
  for (const suffix of ['', '-wal', '-shm']) {
    const kept = `${database}.damaged${suffix}`;
    rmSync(kept, { force: true });
    if (existsSync(database + suffix)) renameSync(database + suffix, kept);
  }
}

/** Where a command finds the Temporal of a `lotse run` with the same settings. */
export function findTemporal({ address, embedded }: TemporalSettings): string {
  const file = join(embedded.stateDir, ADDRESS_FILE);
  return address ?? (existsSync(file) ? readFileSync(file, 'utf8').trim() : `127.0.0.1:${embedded.port}`);
}
