// Lays out Lotse's part of the container image under a directory, from a built checkout.
// The Dockerfile and the test of the image both call this, so they cannot disagree.
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const checkout = fileURLToPath(new URL('..', import.meta.url));

/** HCCM's DaemonSet names its program by path. On Debian, /bin is /usr/bin. */
const commands = ['lotse', 'hcloud-cloud-controller-manager'];

/** The Rust sources of Temporal's SDK and its builds for other platforms: most of node_modules by size. */
function isBallast(path: string): boolean {
  const cpu = process.arch === 'arm64' ? 'aarch64' : 'x86_64';
  const system = process.platform === 'darwin' ? 'apple-darwin' : 'unknown-linux-gnu';
  const [, part] = /@temporalio\/core-bridge\/(sdk-core|releases\/[^/]+)$/.exec(path) ?? [];
  return part !== undefined && part !== `releases/${cpu}-${system}`;
}

function productionPackages(): string[] {
  const { packages } = JSON.parse(readFileSync(join(checkout, 'package-lock.json'), 'utf8')) as {
    packages: Record<string, { dev?: boolean; optional?: boolean }>;
  };
  return Object.entries(packages)
    .filter(([path, { dev, optional }]) => path !== '' && !dev && (!optional || existsSync(join(checkout, path))))
    .map(([path]) => path);
}

function layOut(root: string): void {
  for (const part of ['LICENSE', 'package.json', 'dist', ...productionPackages()]) {
    const from = join(checkout, part);
    // A nested package has its own entry in the lock file.
    const filter = (path: string): boolean => relative(from, path) !== 'node_modules' && !isBallast(path);
    cpSync(from, join(root, 'opt/lotse', part), { recursive: true, filter });
  }
  mkdirSync(join(root, 'usr/bin'), { recursive: true });
  for (const name of commands) symlinkSync('../../opt/lotse/dist/cli/main.js', join(root, 'usr/bin', name));
}

const [root] = process.argv.slice(2);
if (root === undefined) throw new Error('Usage: tsx scripts/image-files.ts <empty directory>');
layOut(root);
