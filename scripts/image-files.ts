// Lays out Lotse's part of the container image under a directory, from a built checkout.
// The Dockerfile and the test of the image both call this, so they cannot disagree.
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { UNBUNDLED } from './build/bundle.js';

const checkout = fileURLToPath(new URL('..', import.meta.url));

/** HCCM's DaemonSet names its program by path. On Debian, /bin is /usr/bin. */
const commands = ['lotse', 'hcloud-cloud-controller-manager'];

/** Temporal's SDK loads these only to compile workflows, which the build has done. */
const compilers = ['@swc/core', 'memfs', 'source-map-loader', 'swc-loader', 'unionfs', 'webpack'];

type Dependencies = Partial<Record<'dependencies' | 'optionalDependencies' | 'peerDependencies', object>>;
const { packages } = JSON.parse(readFileSync(join(checkout, 'package-lock.json'), 'utf8')) as {
  packages: Record<string, Dependencies & { dev?: boolean }>;
};

/** The folder in which Node finds `name` from the package at `from`. Optional packages may have none. */
function resolve(name: string, from: string): string | undefined {
  const path = join(from, 'node_modules', name);
  if (packages[path] && existsSync(join(checkout, path))) return path;
  return from === '' ? undefined : resolve(name, from.replace(/\/?node_modules\/(@[^/]+\/)?[^/]+$/, ''));
}

/** The folders of these packages, and of all that they depend on other than through the compilers. */
function withDependencies(roots: string[]): Set<string> {
  const found = new Set(roots.flatMap((name) => resolve(name, '') ?? []));
  // A Set's iterator also visits what is added on the way.
  for (const from of found) {
    const entry = packages[from];
    const names = Object.keys({ ...entry?.dependencies, ...entry?.optionalDependencies, ...entry?.peerDependencies });
    for (const name of names.filter((one) => !compilers.includes(one))) {
      const path = resolve(name, from);
      if (path !== undefined && !packages[path]?.dev) found.add(path);
    }
  }
  return found;
}

/** What licences and vulnerability scanners ask for. */
const isNotice = (file: string): boolean => /^(package\.json|(licen[sc]e|notice)[^/]*)$/i.test(file);

/** Types, source maps, manuals, and the Rust sources of Temporal's SDK with its builds for other platforms. */
function isBallast(file: string): boolean {
  const cpu = process.arch === 'arm64' ? 'aarch64' : 'x86_64';
  const system = process.platform === 'darwin' ? 'apple-darwin' : 'unknown-linux-gnu';
  if (/^releases\/[^/]+$/.test(file)) return file !== `releases/${cpu}-${system}`;
  // A nested package has its own entry in the lock file.
  return /^(node_modules|sdk-core)$|\.([cm]?ts|map|md)$/.test(file);
}

function layOut(root: string): void {
  const copy = (part: string, keeps: (file: string) => boolean = () => true): void => {
    const from = join(checkout, part);
    const filter = (path: string): boolean => path === from || keeps(relative(from, path));
    cpSync(from, join(root, 'opt/lotse', part), { recursive: true, filter });
  };
  for (const part of ['LICENSE', 'package.json', 'dist']) copy(part);
  // Of the packages that are bundled into dist/, only the notices are copied.
  const loaded = withDependencies(UNBUNDLED);
  for (const path of withDependencies(Object.keys(packages['']?.dependencies ?? {})))
    copy(path, (file) => isNotice(file) || (loaded.has(path) && !isBallast(file)));

  mkdirSync(join(root, 'usr/bin'), { recursive: true });
  for (const name of commands) symlinkSync('../../opt/lotse/dist/cli/main.js', join(root, 'usr/bin', name));
}

const [root] = process.argv.slice(2);
if (root === undefined) throw new Error('Usage: tsx scripts/image-files.ts <empty directory>');
layOut(root);
