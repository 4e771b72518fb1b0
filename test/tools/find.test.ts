import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { createTempDir, type TempDir } from '../../testkit/stack/temp-dir.js';
import { catalog, type Release, type Tool } from '../../testkit/tools/catalog.js';
import { findTool } from '../../testkit/tools/find.js';

const program = '#!/bin/sh\necho widget 1.2.3\n';
const sum = (content: string | Buffer, algorithm = 'sha256') => createHash(algorithm).update(content).digest('hex');

let dir: TempDir;
let base: string;
let served: Record<string, string | Buffer>;
let requests: string[];

const server = createServer((request, response) => {
  requests.push(request.url!);
  const body = served[request.url!];
  response.writeHead(body === undefined ? 404 : 200, { connection: 'close' }).end(body);
});

beforeEach(async () => {
  dir = await createTempDir('finder');
  served = {};
  requests = [];
  await once(server.listen(0, '127.0.0.1'), 'listening');
  base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
});

afterEach(async () => {
  await once(server.close(), 'close');
  await dir.remove();
});

function install(path: string, content = program) {
  const file = join(dir.path, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content, { mode: 0o755 });
  return file;
}

function find(env: NodeJS.ProcessEnv = {}, release: Partial<Release> = {}) {
  const widget: Tool = {
    name: 'widget',
    variable: 'LOTSE_WIDGET_BIN',
    version: '1.2.3',
    condaPackage: 'widget-cli=1.2',
    probe: ['--version'],
    homepage: 'the widget page',
    release: () => ({ url: `${base}/widget`, checksumUrl: `${base}/sums`, ...release }),
  };
  const defaults = { PATH: join(dir.path, 'bin'), LOTSE_TOOLS_DIR: join(dir.path, 'cache') };
  return findTool(widget, { env: { ...defaults, ...env }, report: () => {} });
}

const cacheEntries = () => readdirSync(join(dir.path, 'cache'));
const run = (path: string) => execFileSync(path, { encoding: 'utf8' });

function serveProgram() {
  served = { '/widget': program, '/sums': sum(program) };
}

describe('a tool that is installed', () => {
  it('is found on PATH', async () => {
    const onPath = install('bin/widget');
    expect(await find()).toBe(onPath);
  });

  it('is taken from its variable before PATH', async () => {
    install('bin/widget');
    const chosen = install('elsewhere/my-widget');
    expect(await find({ LOTSE_WIDGET_BIN: chosen })).toBe(chosen);
  });

  it('is not replaced by another when its variable is wrong', async () => {
    install('bin/widget');
    await expect(find({ LOTSE_WIDGET_BIN: dir.path })).rejects.toThrow(/LOTSE_WIDGET_BIN is .* not an executable/);
  });
});

describe('conda-forge', () => {
  function installConda(name: string, exitCode = 0) {
    const script = `#!/bin/sh
      PATH='${process.env.PATH}'
      echo "$@" >> '${dir.path}/calls'
      mkdir -p "$5/bin" && cp '${install('package/widget')}' "$5/bin/"
      echo 'no such package' >&2
      exit ${exitCode}`;
    install(`bin/${name}`, script);
  }

  it.each(['micromamba', 'mamba', 'conda'])('is asked once, and no other channel, through %s', async (name) => {
    installConda(name);
    const path = await find();
    expect(run(path)).toBe('widget 1.2.3\n');
    expect(await find()).toBe(path);
    expect(readFileSync(join(dir.path, 'calls'), 'utf8')).toMatch(
      /^create .* --override-channels --channel conda-forge widget-cli=1.2\n$/,
    );
    expect(requests).toEqual([]);
  });

  it('gives way to the download when it fails', async () => {
    installConda('micromamba', 1);
    serveProgram();
    expect(run(await find())).toBe('widget 1.2.3\n');
    expect(requests).toEqual(['/sums', '/widget']);
  });

  it('leaves nothing of a half-finished install, and the error says what to do', async () => {
    installConda('micromamba', 1);
    await expect(find()).rejects.toThrow(/no such package.*answered 404.*Install widget 1.2.3.*LOTSE_WIDGET_BIN/s);
    expect(cacheEntries()).toEqual([]);
  });
});

describe('a release download', () => {
  it.each([
    ['a bare sum', sum(program)],
    ['a list', `${sum('a')}  widget.sbom\n${sum(program)}  widget\n${sum('b')}  other-widget\n`],
    ['binary mode', `${sum(program)} *widget\n`],
    ['SHA-512 with a path', `${sum(program, 'sha512')}  /widget\n`],
  ])('is verified against %s', async (_, sums) => {
    served = { '/widget': program, '/sums': sums };
    expect(run(await find())).toBe('widget 1.2.3\n');
  });

  it('is unpacked', async () => {
    install('release/widget-1.2.3/widget');
    const archive = execFileSync('tar', ['-czf', '-', '-C', join(dir.path, 'release'), 'widget-1.2.3']);
    served = { '/widget.tar.gz': archive, '/sums': `${sum(archive)}  widget.tar.gz\n` };
    const path = await find({}, { url: `${base}/widget.tar.gz`, member: 'widget-1.2.3/widget' });
    expect(run(path)).toBe('widget 1.2.3\n');
  });

  it.each([
    ['a wrong checksum', program, sum('something else'), /not the published/],
    ['no checksum of its own', program, `${sum(program)}  other\n`, /has no checksum for widget/],
    ['a program that does not run', '#!/bin/sh\nexit 3\n', sum('#!/bin/sh\nexit 3\n'), /Command failed/],
  ])('is refused with %s', async (_, content, sums, message) => {
    served = { '/widget': content, '/sums': sums };
    await expect(find()).rejects.toThrow(message);
    expect(cacheEntries()).toEqual([]);
  });

  it('can be turned off', async () => {
    serveProgram();
    await expect(find({ LOTSE_TOOLS_DOWNLOAD: 'false' })).rejects.toThrow(/turned off/);
    expect(requests).toEqual([]);
  });

  it.each(Object.values(catalog))('of $name differs by platform and names its version', (tool) => {
    const urls = (['linux', 'darwin'] as const).flatMap((os) =>
      (['amd64', 'arm64'] as const).map((arch) => tool.release({ os, arch }).url),
    );
    expect(new Set(urls).size).toBe(4);
    for (const url of urls) expect(url).toMatch(new RegExp(`^https://.*v${tool.version}`));
  });
});

describe('the cache', () => {
  it('ends with one copy after concurrent installs', async () => {
    serveProgram();
    const paths = await Promise.all([find(), find(), find(), find()]);
    expect(new Set(paths).size).toBe(1);
    expect(cacheEntries()).toHaveLength(1);
  });

  it('drops an abandoned install but not one under way', async () => {
    serveProgram();
    install('cache/.partial-running/prefix/bin/widget');
    install('cache/.partial-abandoned/prefix/bin/widget');
    utimesSync(join(dir.path, 'cache/.partial-abandoned'), 0, 0);
    await find();
    expect(cacheEntries().filter((name) => name.startsWith('.partial'))).toEqual(['.partial-running']);
  });
});
