import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export interface TempDir {
  path: string;
  remove(): Promise<void>;
}

// Standard input closes however this process ends. A second try covers a dying server that was still writing.
const removeOnEndOfInput = 'read _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }';

/** A private directory that is removed on request, or else when this process ends, even by `kill -9`. */
export async function createTempDir(label: string): Promise<TempDir> {
  const path = await mkdtemp(join(tmpdir(), `lotse-${label}-`));
  const janitor = spawn('/bin/sh', ['-c', removeOnEndOfInput, 'sh', path], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const removed = once(janitor, 'exit');
  janitor.unref();
  return {
    path,
    async remove(): Promise<void> {
      janitor.ref();
      janitor.stdin.destroy();
      await removed;
    },
  };
}
