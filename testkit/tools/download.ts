import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { chmod, mkdir, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Installer } from './cache.js';
import { currentPlatform, type Release, type Tool } from './catalog.js';
import { runProgram } from './programs.js';

export function downloadInstaller(tool: Tool, env: NodeJS.ProcessEnv): Installer {
  if (env.LOTSE_TOOLS_DOWNLOAD === 'false') throw new Error('turned off by LOTSE_TOOLS_DOWNLOAD');
  const release = tool.release(currentPlatform());
  return async (prefix) => {
    const scratch = dirname(prefix);
    const download = join(scratch, 'download');
    await downloadVerified(release, download);
    if (release.member) await runProgram('tar', ['-xf', download, '-C', scratch, release.member]);

    const program = join(prefix, 'bin', tool.name);
    await mkdir(dirname(program), { recursive: true });
    await rename(release.member ? join(scratch, release.member) : download, program);
    await chmod(program, 0o755);
  };
}

async function downloadVerified(release: Release, file: string): Promise<void> {
  const expected = await publishedChecksum(release);
  const hash = createHash(expected.length === 128 ? 'sha512' : 'sha256');
  const { body } = await get(release.url);
  await pipeline(async function* () {
    for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
      hash.update(chunk);
      yield chunk;
    }
  }, createWriteStream(file));
  const actual = hash.digest('hex');
  if (actual !== expected) throw new Error(`${release.url} has the checksum ${actual}, not the published ${expected}`);
}

async function publishedChecksum({ url, checksumUrl }: Release): Promise<string> {
  const wanted = basename(url);
  const text = await (await get(checksumUrl)).text();
  // A star before the name is the mark of sha256sum's binary mode.
  for (const [, sum, file] of text.matchAll(/^([0-9a-f]{128}|[0-9a-f]{64})(?:[ \t]+\*?(\S+))?[ \t\r]*$/gm)) {
    if (sum && (file === undefined || basename(file) === wanted)) return sum;
  }
  throw new Error(`${checksumUrl} has no checksum for ${wanted}`);
}

async function get(url: string): Promise<Response> {
  const response = await fetch(url).catch((error: unknown) => {
    // fetch's own message is only "fetch failed".
    throw new Error(`cannot reach ${url}: ${String((error as Error).cause ?? error)}`, { cause: error });
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}
