// Node takes over a second to load the thousand files of Lotse's packages, and keeps their text in memory.
import { fileURLToPath } from 'node:url';
import { build, type Metafile, type Plugin } from 'esbuild';

/** Temporal's worker loads native code and looks for files beside itself, so it stays a package, as do those that share its state. */
export const UNBUNDLED = ['@temporalio/activity', '@temporalio/client', '@temporalio/proto', '@temporalio/worker'];

/** Bundles the `lotse` command and the simulator. Each `import()` becomes a chunk, so a command loads only what it uses. */
export async function bundle(outdir: string, plugins: Plugin[] = []): Promise<Metafile> {
  const { metafile } = await build({
    absWorkingDir: fileURLToPath(new URL('../..', import.meta.url)),
    entryPoints: ['cli/main.ts', 'simulator/main.ts'],
    outdir,
    chunkNames: 'chunks/[name]-[hash]',
    bundle: true,
    splitting: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    minify: true,
    // For `node --enable-source-maps`.
    sourcemap: true,
    sourcesContent: false,
    legalComments: 'linked',
    metafile: true,
    // Only tests make the simulator load ajv.
    external: [...UNBUNDLED, 'ajv'],
    // node-fetch would load this polyfill, whose Unicode tables take 5 MB, and then use Node's own URL.
    alias: { 'whatwg-url': 'node:url' },
    // For the CommonJS packages.
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
    plugins,
  });
  return metafile;
}
